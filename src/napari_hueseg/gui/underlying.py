"""The images that a layer may lie on. napari tells readers and writers nothing of the viewer."""

import napari
from napari.layers import Layer

from napari_hueseg.gui.inputs import Choice, choices
from napari_hueseg.gui.placement import Placement


def layers_on_screen() -> list[Layer]:
    """The layers of the viewer that is in front, or none if there is no viewer."""
    viewer = napari.current_viewer()
    return [] if viewer is None else list(viewer.layers)


def choices_on_screen() -> list[Choice]:
    """The open images: the visible ones from the top down, and then the hidden ones."""
    layers = layers_on_screen()
    found = [choice for _, choice in choices(layers)]
    return sorted(found, key=lambda c: (not c.layers[0].visible, -layers.index(c.layers[0])))


def images_on_screen() -> list[Placement]:
    """Where those lie."""
    return [choice.picture().placement for choice in choices_on_screen()]

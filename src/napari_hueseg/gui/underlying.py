"""The images that a layer may lie on. napari tells readers and writers nothing of the viewer."""

import napari
from napari.layers import Layer

from napari_hueseg.gui.inputs import choices
from napari_hueseg.gui.placement import Placement


def layers_on_screen() -> list[Layer]:
    """The layers of the viewer that is in front, or none if there is no viewer."""
    viewer = napari.current_viewer()
    return [] if viewer is None else list(viewer.layers)


def images_on_screen() -> list[Placement]:
    """Where the open images lie: the visible ones from the top down, and then the hidden ones."""
    layers = layers_on_screen()
    found = [choice for _, choice in choices(layers)]
    found.sort(key=lambda choice: (not choice.layers[0].visible, -layers.index(choice.layers[0])))
    return [choice.picture().placement for choice in found]

"""The image layer in which a study shows one slide after another."""

from typing import Any

from napari import Viewer
from napari.layers import Image

from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui.outputs import OF_IMAGE, fits
from napari_hueseg.gui.placement import Placement


def can_show(viewer: Viewer, layer: Image, data: AnyArray, looks: dict[str, Any]) -> bool:
    """Whether the layer can be used again. napari takes far longer to replace one.

    It cannot if Segment or Compare has results for it, or if the units of the world change.
    """
    place = Placement.of(layer)
    is_moved = place.translate.any() or (place.rotate != [[1, 0], [0, 1]]).any()
    return (
        fits(layer, data if isinstance(data, list) else [data])
        and (place.pixel_size is None) == (looks["units"] == "pixel")
        and not (is_moved or any(other.metadata.get(OF_IMAGE) for other in viewer.layers))
    )


def show(viewer: Viewer, layer: Image | None, data: AnyArray, looks: dict[str, Any]) -> Image:
    """Put a slide in the layer, or in a new one under all others, and bring it into view."""
    if layer is None:
        layer, selected = Image(data, **looks), viewer.layers.selection.active
        viewer.layers.insert(0, layer)
        viewer.layers.selection.active = layer if selected is None else selected
    else:
        layer.data, layer.metadata = data, looks["metadata"]
        for name in ("name", "scale"):
            setattr(layer, name, looks[name])
        if tuple(layer.contrast_limits_range) != looks["contrast_limits"]:
            layer.contrast_limits_range = layer.contrast_limits = looks["contrast_limits"]
        layer.visible = True
    low, high = layer.extent.world
    viewer.scene.camera.center = (0, *(low + high) / 2)
    viewer.scene.camera.zoom = 0.95 * min(viewer.canvas.size / (high - low + layer.scale))
    return layer

"""From the coordinates in which a program draws to the upright pixels of an image."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tifffile

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array
from napari_hueseg.image.slide import sides
from napari_hueseg.io.rois.drawings import Frame
from napari_hueseg.io.slides.layout import upright_points
from napari_hueseg.io.slides.opening import scenes_in
from napari_hueseg.io.slides.scenes import chosen

#: An NDPI's tags for the middle of the scan, in nanometres from the middle of the glass.
_OFFSETS = 65422, 65423


def to_pixels(frame: Frame, image: Path | None, scene: str | None) -> Callable[[Array], Array]:
    """The function that places (n, 2) points of x and y."""
    if frame is Frame.GLASS:
        return _from_glass(image)
    if frame is Frame.STORED and image is not None:
        scenes = scenes_in(image)
        if any(each.orientation != 1 for each in scenes):
            found = chosen(scenes, scene, image)
            return lambda points: upright_points(points, found.shape, found.orientation)
    return lambda points: points


def _from_glass(image: Path | None) -> Callable[[Array], Array]:
    if image is None or image.suffix.lower() != ".ndpi" or not image.is_file():
        raise HuesegError("only its own .ndpi can place these ROIs. Keep the two side by side.")
    (scene,) = scenes_in(image)
    with tifffile.TiffFile(image) as file:
        offsets = [file.pages.first.tags.valueof(tag) for tag in _OFFSETS]
    if scene.pixel_size is None or None in offsets:
        raise HuesegError(f"{image.name} does not say where on the glass its pixels lie.")
    nanometres = np.multiply(sides(scene.pixel_size)[::-1], 1000)
    return lambda points: (points - offsets) / nanometres + np.divide(scene.shape[::-1], 2)

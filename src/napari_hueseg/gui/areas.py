"""Shapes and Labels layers as areas of an image, matched in world coordinates."""

from collections.abc import Collection
from typing import Any

import numpy as np
import shapely
from napari.layers import Shapes

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.gui.inputs import levels_of
from napari_hueseg.gui.placement import Placement
from napari_hueseg.pixels.lazy import LazyArray, cut
from napari_hueseg.pixels.polygons import Roi, area_of, joined
from napari_hueseg.pixels.windows import Window, whole

_ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)[:, None]


def rois_of(layer: Any, image: Placement, only: Collection[int] | None = None) -> list[Roi]:
    """The closed shapes of a layer, or ``only`` some, in an image's pixels."""
    matrix, found = Placement.of(layer).onto(image), []
    names = dict(enumerate(layer.features.get("name", [])))
    for index, (points, kind) in enumerate(zip(layer.data, layer.shape_type, strict=True)):
        points = np.asarray(points, float)[:, -2:]
        if kind in ("line", "path") or len(points) < 3 or (only is not None and index not in only):
            continue
        if kind == "ellipse":  # given by the corners of its box
            across, down = (points[1] - points[0]) / 2, (points[3] - points[0]) / 2
            points = points.mean(axis=0) + across * np.cos(_ANGLES) + down * np.sin(_ANGLES)
        # napari counts from the first pixel's centre, and a ROI from its corner.
        outline = (points @ matrix[:2, :2].T + matrix[:2, 2] + 0.5)[:, ::-1]
        if not (area := area_of(shapely.Polygon(outline))).is_empty:
            found.append(Roi(names.get(index) or f"ROI {index + 1}", area))
    return found


def mask_of(layer: Any, image: Placement) -> AnyArray:
    """A Shapes or Labels layer as a mask on an image's grid."""
    if not isinstance(layer, Shapes):
        return labels_on(layer, image)
    if not (rois := rois_of(layer, image)):
        raise HuesegError(f"{layer.name} has no closed shape. Draw one, or choose no mask.")
    return joined(rois).mask(image.shape[-2:], image.shape[-2:])


def labels_on(layer: Any, image: Placement) -> AnyArray:
    """A Labels layer on an image's grid, read lazily from its coarsest level that will do."""
    levels = levels_of(layer)
    own = Placement.of(layer, tuple(levels[0].shape))
    matrices = [image.onto(own.resampled(tuple(level.shape))) for level in levels]
    fine = [i for i, m in enumerate(matrices) if abs(np.linalg.det(m)) > 0.9] or [0]
    data, matrix = levels[fine[-1]], matrices[fine[-1]]
    if data.shape[:-2] not in ((), image.shape[:-2]):
        raise HuesegError(f"{layer.name} has other planes than the image. Choose another layer.")
    if data.shape[-2:] == image.shape[-2:] and np.allclose(matrix, np.eye(3), atol=1e-6):
        return data

    def compute(window: Window) -> Array:
        y, x = np.ogrid[window.slices]
        rows, columns = (np.floor(a * y + b * x + c + 0.5).astype(int) for a, b, c in matrix[:2])
        box = Window(rows.min(), rows.max() + 1, columns.min(), columns.max() + 1, window.plane)
        box = box.clipped(whole(data.shape))
        part = np.pad(cut(data, box), 1)  # whatever lies outside the layer is 0
        rows, columns = rows - box.top + 1, columns - box.left + 1
        return np.asarray(part[rows.clip(0, len(part) - 1), columns.clip(0, part.shape[1] - 1)])

    return LazyArray((*data.shape[:-2], *image.shape[-2:]), data.dtype, compute, block=(512, 512))

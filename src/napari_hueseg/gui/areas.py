"""Shapes and Labels layers as areas of an image, matched in world coordinates."""

import numpy as np
import shapely
from napari.layers import Labels, Shapes

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.gui.inputs import levels_of
from napari_hueseg.gui.placement import Placement
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.polygons import Roi, area_of, joined
from napari_hueseg.image.windows import Window, whole

_ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)[:, None]


def geometry_of(corners: Array, form: str) -> shapely.Geometry:
    """One of napari's shapes, from its (n, 2) corners in an image's pixels. It may be empty."""
    if form == "ellipse":  # given by the corners of its box
        across, down = (corners[1] - corners[0]) / 2, (corners[3] - corners[0]) / 2
        corners = corners.mean(axis=0) + across * np.cos(_ANGLES) + down * np.sin(_ANGLES)
    points = (corners + 0.5)[:, ::-1]  # napari counts from a pixel's centre, a ROI from its corner
    if form in ("line", "path"):
        return shapely.LineString(points)
    return area_of(shapely.Polygon(points if len(points) > 2 else None))


def one_outline(area: shapely.Geometry) -> Array:
    """A napari polygon has one outline. It reaches holes and further parts and then comes back."""
    parts = shapely.get_parts(shapely.orient_polygons(area))
    first, *rest = map(shapely.get_coordinates, shapely.get_rings(parts))
    points = np.vstack([first, *(part for ring in rest for part in (ring, first[:1]))])[:-1]
    return np.asarray(points[:, ::-1] - 0.5)


def rois_of(layer: Shapes, image: Placement) -> list[Roi]:
    """The closed shapes of a layer, in an image's pixels. One with no name gets its number."""
    matrix, names = Placement.of(layer).onto(image), dict(enumerate(layer.features.get("name", [])))
    rois = []
    for index, (points, form) in enumerate(zip(layer.data, layer.shape_type, strict=True)):
        corners = np.asarray(points, float)[:, -2:] @ matrix[:2, :2].T + matrix[:2, 2]
        if (area := geometry_of(corners, form)).area:
            rois.append(Roi(str(names.get(index) or f"ROI {index + 1}"), area))
    return rois


def mask_of(layer: Shapes | Labels, image: Placement) -> AnyArray:
    """A Shapes or Labels layer as a mask on an image's grid."""
    if not isinstance(layer, Shapes):
        return labels_on(layer, image)
    if not (rois := rois_of(layer, image)):
        raise HuesegError(f"{layer.name} has no closed shape. Draw one, or choose no mask.")
    return joined(rois).mask(image.shape[-2:], image.shape[-2:])


def labels_on(layer: Labels, image: Placement) -> AnyArray:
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

"""Regions of interest as polygons, and as masks at any resolution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.windows import Window, whole

if TYPE_CHECKING:
    from shapely import Geometry, MultiPolygon

#: No image reaches this far from its corner, in pixels.
MAX_COORDINATE = 2**31


class Roi(NamedTuple):
    """A named Shapely area: (x, y) in full-resolution pixels, from the image's top-left corner.

    Examples
    --------
    >>> import shapely
    >>> roi = Roi("metaphysis", shapely.box(0, 0, 4, 2))
    >>> int(roi.mask((8, 8), (8, 8))[...].sum())
    8
    """

    name: str
    geometry: Geometry

    def __repr__(self) -> str:
        return f"<Roi {self.name!r} of {self.geometry.area:,.0f} px²>"

    def mask(self, base: tuple[int, ...], shape: tuple[int, ...]) -> LazyArray:
        """The pixels of an (h, w) copy of an image of shape ``base`` whose centres are inside."""
        import shapely

        check_corners(shapely.get_coordinates(self.geometry))
        rings = shapely.get_rings(shapely.get_parts(self.geometry))
        points, ring = shapely.get_coordinates(rings, return_index=True)
        points = points * (shape[1] / base[1], shape[0] / base[0])
        edges = np.hstack([points[:-1], points[1:]])[ring[:-1] == ring[1:]]

        def compute(window: Window) -> Array:
            out = np.zeros(window.shape, bool)
            _fill(edges, window.top, window.left, out)
            return out

        return LazyArray(tuple(shape), np.dtype(bool), compute)

    def is_mostly_outside(self, base: tuple[int, ...]) -> bool:
        """Whether under half lies on an image of this shape, without being drawn around it."""
        import shapely

        image, area = shapely.box(0, 0, base[1], base[0]), self.geometry
        return bool(
            area.intersection(image).area < area.area / 2 and not area.envelope.covers(image)
        )

    def window(self, base: tuple[int, ...], shape: tuple[int, ...]) -> Window:
        """The part of that copy that holds the area."""
        if self.geometry.is_empty:
            return Window(0, 0, 0, 0)
        check_corners(np.array(self.geometry.bounds))
        bounds = np.reshape(self.geometry.bounds, (2, 2)) * (shape[1] / base[1], shape[0] / base[0])
        (left, top), (right, bottom) = np.floor(bounds[0]), np.ceil(bounds[1])
        return Window(int(top), int(bottom), int(left), int(right)).clipped(whole(shape))


def check_corners(coordinates: Array) -> None:
    """Refuse coordinates that are not numbers, or that lie beyond any image."""
    wrong = coordinates[~(np.abs(coordinates) <= MAX_COORDINATE)]
    if wrong.size:
        raise HuesegError(
            f"A shape has a corner at {wrong[0]:g}, which is no place in an image. "
            "Draw that shape again."
        )


def without(rois: Sequence[Roi], exclusions: Sequence[Roi | Geometry]) -> list[Roi]:
    """ROIs with the exclusions cut out. With no ROI, they are cut out of the whole image."""
    import shapely

    rois = rois or [Roi("whole image", shapely.box(0, 0, MAX_COORDINATE, MAX_COORDINATE))]
    excluded = shapely.union_all([e.geometry if isinstance(e, Roi) else e for e in exclusions])
    return [Roi(roi.name, area_of(roi.geometry.difference(excluded))) for roi in rois]


def joined(rois: Sequence[Roi]) -> Roi:
    """All that any of the ROIs covers."""
    import shapely

    return Roi("ROIs", shapely.union_all([roi.geometry for roi in rois]))


def area_of(geometry: Geometry) -> MultiPolygon:
    """The valid area that a drawn shape encloses, even if its outline crosses itself."""
    import shapely

    check_corners(shapely.get_coordinates(geometry))
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(geometry, method="structure")))
    return shapely.MultiPolygon([part for part in parts if part.geom_type == "Polygon"])


@kernel
def _fill(edges: Array, top: int, left: int, out: Array) -> None:
    """Even-odd fill: flip the first pixel past each crossing, then carry the flips along."""
    height, width = out.shape
    starts, stops = np.full(height, width), np.zeros(height, np.int64)  # of each row's flips
    for i in range(len(edges)):
        x0, y0, x1, y1 = edges[i, 0], edges[i, 1], edges[i, 2], edges[i, 3]
        first = max(int(np.ceil(min(y0, y1) - 0.5)), top)
        for y in range(first, min(int(np.ceil(max(y0, y1) - 0.5)), top + height)):
            x = max(int(np.ceil(x0 + (y + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5)) - left, 0)
            if x < width:
                out[y - top, x] ^= True
                if x > 0:
                    starts[y - top] = min(starts[y - top], x)
                    stops[y - top] = max(stops[y - top], x + 1)
    for y in range(height):
        row, inside = out[y], out[y, 0]
        row[: starts[y]] = inside
        for x in range(starts[y], stops[y]):
            inside ^= row[x]
            row[x] = inside
        row[max(starts[y], stops[y]) :] = inside

"""The part of a slide that a recipe works on, read without touching the rest."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely

from napari_hueseg.core.types import Array
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.source import Source, Tile
from napari_hueseg.image.windows import Window, whole

#: Pixels this near the area are read too, for the texture along its edge.
_MARGIN = 48
#: What to read is decided for blocks of at least this side, and at most this many across.
_BLOCK, _MOST_BLOCKS = 256, 192
#: An image with up to this many pixels is read whole if it could have transparent ones.
_SMALL = 1 << 26


@dataclass(frozen=True, eq=False)
class Tissue:
    """A slide at one resolution, and an area of it."""

    source: Source = field(repr=False)
    #: (x, y) in the pixels of ``source``.
    area: shapely.Geometry = field(repr=False)
    mask: LazyArray
    block: int
    #: For each block: whether it is read, and whether all of it is in the area.
    needed: Array = field(repr=False)
    covered: Array = field(repr=False)

    @classmethod
    def of(cls, source: Source, area: shapely.Geometry, base: tuple[int, ...]) -> Tissue:
        """From an area in the pixels of the full-resolution image, whose shape is ``base``."""
        height, width = source.shape
        area = shapely.transform(area, lambda xy: xy * (width / base[1], height / base[0]))
        block = _BLOCK * math.ceil(max(height, width) / _MOST_BLOCKS / _BLOCK)
        top, left = np.mgrid[:height:block, :width:block]
        bottom, right = np.minimum(top + block, height), np.minimum(left + block, width)
        shapely.prepare(area)
        near = shapely.box(left - _MARGIN, top - _MARGIN, right + _MARGIN, bottom + _MARGIN)
        needed = shapely.intersects(area, near)
        covered = shapely.covers(
            area, shapely.box(left + 0.1, top + 0.1, right - 0.1, bottom - 0.1)
        )
        shapely.destroy_prepared(area)
        opaque = source.data.shape[-1] != 4 and source.data.dtype.kind != "f"
        if (not opaque or source.mask is not None) and height * width <= _SMALL:
            needed[:] = True
        mask = Roi("tissue", area).mask(source.shape, source.shape)
        return cls(source, area, mask, block, needed, covered)

    @cached_property
    def bounds(self) -> Window:
        return Roi("tissue", self.area).window(self.source.shape, self.source.shape)

    def needed_in(self, window: Window) -> Window | None:
        """The smallest part of a window outside which nothing is read, if anything is."""
        rows, columns = window.in_cells(self.block).slices
        ys, xs = np.nonzero(self.needed[rows, columns])
        if not len(ys):
            return None
        top, bottom = rows.start + ys.min(), rows.start + ys.max() + 1
        left, right = columns.start + xs.min(), columns.start + xs.max() + 1
        return self._window(top, bottom, left, right).clipped(window)

    def counted(self, window: Window, tile: Tile) -> Array | None:
        """Which pixels of a window's tile are valid and in the area, or None if all are."""
        if self.covered[window.in_cells(self.block).slices].all():
            return tile.valid
        inside = self.mask.compute(window)
        return inside if tile.valid is None else inside & tile.valid

    def read(self, window: Window) -> tuple[Tile, Array | None]:
        """A window's colours, black where they are not needed, and the pixels that count."""
        rows, columns = window.in_cells(self.block).slices
        needed = self.needed[rows, columns]
        if needed.all() or not self.source.lazy:
            tile = self.source.read(window)
        else:
            rgb, valid = np.zeros((*window.shape, 3), np.uint8), None
            for top, bottom, left, right in _rectangles(needed) + np.repeat(
                [rows.start, columns.start], 2
            ):
                part = self._window(top, bottom, left, right).clipped(window)
                piece, place = self.source.read(part), part.within(window).slices
                rgb[place] = piece.rgb
                if piece.valid is not None:
                    valid = np.ones(window.shape, bool) if valid is None else valid
                    valid[place] = piece.valid
            tile = Tile(rgb, valid)
        return tile, self.counted(window, tile)

    def _window(self, top: int, bottom: int, left: int, right: int) -> Window:
        edges = (int(edge) * self.block for edge in (top, bottom, left, right))
        return Window(*edges).clipped(whole(self.source.shape))  # type: ignore[arg-type]


def _rectangles(mask: Array) -> Array:
    """(n, 4) tops, bottoms, lefts and rights that cover a mask. Equal rows share theirs."""
    starts = [0, *(np.flatnonzero((mask[1:] != mask[:-1]).any(axis=1)) + 1)]
    found = [
        (top, bottom, left, right)
        for top, bottom in zip(starts, [*starts[1:], len(mask)], strict=True)
        for left, right in np.flatnonzero(np.diff(mask[top], prepend=0, append=0)).reshape(-1, 2)
    ]
    return np.array(found, int).reshape(-1, 4)

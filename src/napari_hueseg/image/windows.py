"""Rectangles of pixels, and grids of them."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import Array


class Window(NamedTuple):
    """Rows ``top:bottom`` and columns ``left:right`` of one plane of a stack."""

    top: int
    bottom: int
    left: int
    right: int
    plane: tuple[int, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def key(self) -> tuple[int | slice, ...]:
        """The index that cuts this window out of an array."""
        return *self.plane, *self.slices

    def grown(self, halo: int, shape: tuple[int, ...], align: int = 1) -> Window:
        """With a margin, out to multiples of ``align``, but within an image of ``shape``."""
        return Window(
            max((self.top - halo) // align * align, 0),
            min(-((-self.bottom - halo) // align) * align, shape[-2]),
            max((self.left - halo) // align * align, 0),
            min(-((-self.right - halo) // align) * align, shape[-1]),
            self.plane,
        )

    def within(self, outer: Window) -> Window:
        """The same pixels, counted from the corner of ``outer``."""
        y, x = outer.top, outer.left
        return Window(self.top - y, self.bottom - y, self.left - x, self.right - x)

    def moved(self, down: int, across: int) -> Window:
        return self.within(Window(-down, 0, -across, 0))

    def in_cells(self, side: int) -> Window:
        """The cells of a grid that it meets."""
        bottom, right = -(-self.bottom // side), -(-self.right // side)
        return Window(self.top // side, bottom, self.left // side, right)

    def clipped(self, other: Window) -> Window:
        """The part that ``other`` covers too, which may be empty."""
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom, right = min(self.bottom, other.bottom), min(self.right, other.right)
        return Window(top, max(bottom, top), left, max(right, left), self.plane)

    def split(self, block: tuple[int, int]) -> list[Window]:
        """Cut along the multiples of ``block``, row by row."""
        rows, columns = block
        across = _spans(self.left, self.right, columns)
        return [
            Window(*y, *x, self.plane) for y in _spans(self.top, self.bottom, rows) for x in across
        ]


def _spans(start: int, stop: int, step: int) -> list[tuple[int, int]]:
    return [(max(i, start), min(i + step, stop)) for i in range(start // step * step, stop, step)]


def whole(shape: tuple[int, ...], plane: tuple[int, ...] = ()) -> Window:
    """The window over all of one plane of an (..., H, W) array."""
    return Window(0, shape[-2], 0, shape[-1], plane)


def grid(shape: tuple[int, ...], block: tuple[int, int]) -> list[Window]:
    """Windows that cover every plane of an (..., H, W) array."""
    return [part for plane in np.ndindex(shape[:-2]) for part in whole(shape, plane).split(block)]


def by_tile(pixels: Array, tile: tuple[int, int]) -> list[Array]:
    """For each tile of a grid that holds some of (n, 2) rows and columns: which ones it holds.

    >>> by_tile(np.array([[0, 9], [70, 0], [9, 0]]), (64, 64))
    [array([0, 2]), array([1])]
    """
    keys = (pixels // tile).astype(np.int64) @ (1 << 32, 1)
    order = keys.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else []

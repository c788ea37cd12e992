"""Streaming pixels into the levels of a pyramid, for any tiled format."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from napari_hueseg.core.threads import THREADS, thread_map
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import BLOCK, cut
from napari_hueseg.image.resample import halvings
from napari_hueseg.image.windows import Window, grid

TILE = 512
#: How many times a block can be halved and still be whole tiles.
_HALVINGS = (BLOCK[0] // TILE).bit_length() - 1

#: How a level is sliced: the indices of a plane, then rows and columns.
type Key = tuple[Any, ...]


def level_shapes(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """The (..., H, W) shape of each level, largest first."""
    return [tuple(shape), *halvings(tuple(shape))]


def axis_letters(shape: tuple[int, ...]) -> str:
    """OME's names for the axes of an (H, W) plane or a stack of up to two more."""
    return "TZYX"[-len(shape) :]


def fill(
    levels: Sequence[AnyArray], pixels: AnyArray, shape: tuple[int, ...], first: int = 0
) -> None:
    """Assign lazy (*shape, *channels) ``pixels`` to ``levels[first:]``, computing each block once.

    Levels are arrays that threads can assign whole tiles to. Coarser ones take every second pixel.
    """

    def of_block(window: Window) -> None:
        part = cut(pixels, window)
        for depth, level in enumerate(levels[: _HALVINGS + 1]):
            if depth:
                part = _halved(part)
            if depth >= first:
                top, left = window.top >> depth, window.left >> depth
                rows, columns = part.shape[:2]
                level[Window(top, top + rows, left, left + columns, window.plane).key] = part

    def of_column(column: Window) -> None:
        for window in column.split(BLOCK):
            of_block(window)

    # A thread that goes down a column has just decoded the tiles under its next block's halo.
    # Columns stay short enough that no thread waits long for the last one to finish.
    run = max(math.isqrt(len(grid(shape, BLOCK)) // (2 * THREADS)), 1)
    for _ in thread_map(of_column, grid(shape, (run * BLOCK[0], BLOCK[1]))):
        pass
    if len(levels) > _HALVINGS + 1:
        fill(levels[_HALVINGS:], levels[_HALVINGS], level_shapes(shape)[_HALVINGS], first=1)


def window_of(key: Key) -> Window:
    """The window that a level's slices stand for."""
    *plane, rows, columns = key
    return Window(rows.start, rows.stop, columns.start, columns.stop, tuple(plane))


def padded_tiles(
    key: Key, block: Array, side: int, dtype: np.dtype[np.generic]
) -> Iterator[tuple[tuple[int, ...], Array]]:
    """The place in the grid and the pixels of each tile of a block, all in one reused array."""
    window, padded = window_of(key), np.empty((side, side, *block.shape[2:]), dtype)
    for tile in window.split((side, side)):
        if tile.shape != (side, side):
            padded[:] = 0
        padded[: tile.shape[0], : tile.shape[1]] = block[tile.within(window).slices]
        yield (*tile.plane, tile.top // side, tile.left // side), padded


def _halved(part: Array) -> Array:
    """Every second pixel of every second row."""
    if (
        part.dtype == np.uint8
        and part.ndim == 2
        and part.flags.c_contiguous
        and not part.shape[1] % 2
    ):
        return part[::2].view("<u2").astype(np.uint8)  # the first byte of each pair, twice as quick
    return np.ascontiguousarray(part[::2, ::2])

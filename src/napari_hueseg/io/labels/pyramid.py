"""Streaming pixels into the levels of a pyramid, for any tiled format."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, cast

import numpy as np

from napari_hueseg.core.threads import THREADS, thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.lazy import BLOCK
from napari_hueseg.image.resample import halvings
from napari_hueseg.image.windows import Window, grid

TILE = 512
#: How many times a block can be halved and still be whole tiles.
_HALVINGS = (BLOCK[0] // TILE).bit_length() - 1

#: How a level is sliced: the indices of a plane, then rows and columns.
type Key = tuple[int | slice, ...]


class Level(Protocol):
    """An array that threads can assign whole tiles to."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, key: Key) -> Array: ...
    def __setitem__(self, key: Key, block: Array) -> None: ...


def level_shapes(shape: tuple[int, ...], count: int | None = None) -> list[tuple[int, ...]]:
    """The (..., H, W) shape of each level, largest first. By default the last is quick to show."""
    count = count or 1 + len(halvings(tuple(shape)))
    return [(*shape[:-2], *(-(-side >> depth) for side in shape[-2:])) for depth in range(count)]


def axis_letters(shape: tuple[int, ...]) -> str:
    """OME's names for the axes of an (H, W) plane or a stack of up to two more."""
    return "TZYX"[-len(shape) :]


def fill(levels: Sequence[Level], read: Callable[[Window], Array], first: int = 0) -> None:
    """Assign what ``read`` gives to ``levels[first:]``, reading each block once.

    Coarser levels take every second pixel.
    """
    shape = levels[0].shape

    def of_block(window: Window) -> None:
        part = read(window)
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
        fill(levels[_HALVINGS:], lambda window: levels[_HALVINGS][window.key], first=1)


def window_of(key: Key) -> Window:
    """The window that a level's slices stand for."""
    *plane, rows, columns = cast("tuple[*tuple[int, ...], slice, slice]", key)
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

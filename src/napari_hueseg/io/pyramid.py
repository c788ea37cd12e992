"""Streaming pixels into the levels of a pyramid, for any tiled format."""

from collections.abc import Sequence

import numpy as np

from napari_hueseg.base.threads import thread_map
from napari_hueseg.base.types import AnyArray
from napari_hueseg.pixels.lazy import BLOCK, cut
from napari_hueseg.pixels.resample import halvings
from napari_hueseg.pixels.windows import Window, grid

TILE = 512
#: How many times a block can be halved and still be whole tiles.
_HALVINGS = (BLOCK[0] // TILE).bit_length() - 1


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
                part = np.ascontiguousarray(part[::2, ::2])
            if depth >= first:
                top, left = window.top >> depth, window.left >> depth
                rows, columns = part.shape[:2]
                level[Window(top, top + rows, left, left + columns, window.plane).key] = part

    for _ in thread_map(of_block, grid(shape, BLOCK)):
        pass
    if len(levels) > _HALVINGS + 1:
        fill(levels[_HALVINGS:], levels[_HALVINGS], level_shapes(shape)[_HALVINGS], first=1)

"""Streaming labels into the levels of a pyramid, for any tiled format."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_hueseg.base.threads import thread_map
from napari_hueseg.base.types import AnyArray
from napari_hueseg.pixels.lazy import BLOCK, cut
from napari_hueseg.pixels.resample import halvings
from napari_hueseg.pixels.windows import Window, grid

TILE = 512
#: How many times a block can be halved and still be whole tiles.
_HALVINGS = (BLOCK[0] // TILE).bit_length() - 1


def level_shapes(labels: AnyArray) -> list[tuple[int, ...]]:
    """The shape of each level, largest first."""
    return [tuple(labels.shape), *halvings(tuple(labels.shape))]


def fill(levels: Sequence[Any], labels: AnyArray, first: int = 0) -> None:
    """Assign lazy ``labels`` to ``levels[first:]``, computing each block only once.

    Levels are arrays that threads can assign whole tiles to. Coarser ones take every second pixel.
    """

    def of_block(window: Window) -> None:
        part = cut(labels, window)
        for depth, level in enumerate(levels[: _HALVINGS + 1]):
            if depth:
                part = np.ascontiguousarray(part[::2, ::2])
            if depth >= first:
                top, left = window.top >> depth, window.left >> depth
                level[top : top + part.shape[0], left : left + part.shape[1]] = part

    for _ in thread_map(of_block, grid(labels.shape, BLOCK)):
        pass
    if len(levels) > _HALVINGS + 1:
        fill(levels[_HALVINGS:], levels[_HALVINGS], first=1)

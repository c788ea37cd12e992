"""A straight band whose edges show only here and there, as those of a fold over fatty marrow do.

Pieces of edge that lie on one line vote for it, however long the gaps between them.
"""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.section.bands import Band

_DIRECTIONS = 240


def straight_band(values: Array, valid: Array, widest: int) -> Band:
    """The band of (h, w) values with most edge. Its score and length are its shorter edge's."""
    length, direction, start, stop = _facing_pair(_edges(values, valid), widest)
    angle, (height, width) = 2 * np.pi * direction / _DIRECTIONS, valid.shape
    y, x = np.ogrid[:height, :width]
    across = (x - width / 2) * np.cos(angle) + (y - height / 2) * np.sin(angle)
    return Band(length, length, stop - start, across - (start + stop) / 2)


@kernel
def _edges(values: Array, valid: Array) -> Array:
    """(directions, lines): along how much of each straight line the values rise that way."""
    height, width = values.shape
    half, directions = int(np.hypot(height, width) / 2) + 2, _DIRECTIONS
    angles = np.arange(directions) * (2 * np.pi / directions)
    cosines, sines, middle = np.cos(angles), np.sin(angles), half + 0.5
    votes = np.zeros((directions, 2 * half + 1), np.float32)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            right = down = 0.0
            for i in range(-1, 2):
                right += values[y + i, x + 1] - values[y + i, x - 1]
                down += values[y + 1, x + i] - values[y - 1, x + i]
            if right * right + down * down < 0.7**2 or not valid[y, x]:
                continue
            facing = int(np.arctan2(down, right) / (2 * np.pi) * directions + directions + 0.5)
            across, along = x - width / 2, y - height / 2
            for i in range(facing - directions // 16, facing + directions // 16 + 1):
                way = np.uint32(i) % np.uint32(directions)
                line = np.uint32(across * cosines[way] + along * sines[way] + middle)
                votes[way, line] += np.float32(0.5)  # a step shows in the cells on both its sides
    return votes


@kernel
def _facing_pair(edges: Array, widest: int) -> Array:
    """The longest rise with a fall behind it: the shorter's length, the direction, both places."""
    directions, lines = edges.shape
    best = np.zeros(4)
    for i in range(directions):
        for a in range(1, lines - 1):
            rise = edges[i, a - 1] + edges[i, a] + edges[i, a + 1]
            if rise <= best[0]:
                continue
            for turn in range(-1, 2):
                back = edges[(i + directions // 2 + turn) % directions, ::-1]
                for b in range(a + 3, min(a + widest, lines - 1)):
                    length = min(rise, back[b - 1] + back[b] + back[b + 1])
                    if length > best[0]:
                        best[0], best[1] = length, i + turn / 2
                        best[2], best[3] = a - lines // 2, b - lines // 2
    return best

"""A fold: a band between two straight edges, in which the section lies two or three deep.

A trabecula can be as straight and as dark, but it differs from the tissue beside it in colour, or
is smoother. A fold is the same tissue over again: the same hue, twice the stain, and more grain.
"""

import numpy as np

from napari_hueseg.base.jit import kernel
from napari_hueseg.base.types import Array
from napari_hueseg.section import masks
from napari_hueseg.section.result import Marks

#: How many times as dense as the tissue beside it a fold is.
LEAST_DEPTH, MOST_DEPTH = 1.45, 3.7
#: The largest angle between the stain in a fold and that beside it, in degrees.
MOST_TURN = 13
#: How many times as grainy it is.
LEAST_GRAIN = 1.3
#: As shares of the picture's shorter side: the length of each edge that raises a doubt, the length
#: that has the fold left out, and its width.
LEAST_EDGE, SURE_EDGE = 0.5, 0.75
LEAST_WIDTH, MOST_WIDTH = 0.025, 0.3
#: A fold as wide as this spoils so much that weaker signs raise a doubt. The user decides on it.
WIDE = 0.2

_DIRECTIONS = 240


def find_fold(through: Array, tissue: Array) -> Marks:
    """The plainest fold in a coarse view, from (3, h, w) shares of the light."""
    none, side = np.zeros_like(tissue), min(tissue.shape)
    if side < 48:
        return Marks(none, none)
    density = -np.log(through.mean(axis=0).clip(0.03, 1))
    edges = _edges(np.log(density + 0.05), tissue, _DIRECTIONS)
    length, direction, start, stop = _facing_pair(edges, int(MOST_WIDTH * side))
    is_wide = stop - start > WIDE * side
    least = LEAST_EDGE * (2 / 3 if is_wide else 1)
    if length < least * side or stop - start < LEAST_WIDTH * side:
        return Marks(none, none)
    angle, (y, x) = 2 * np.pi * direction / _DIRECTIONS, np.indices(tissue.shape)
    across = (x - tissue.shape[1] / 2) * np.cos(angle) + (y - tissue.shape[0] / 2) * np.sin(angle)
    outside = np.maximum(start - across, across - stop)  # how far from the band, negative in it
    core, beside = (outside < -1) & tissue, (outside > 2) & (outside < 8) & tissue
    sides = beside & (across < start), beside & (across > stop)
    if not all(part.any() for part in (core, *sides)):
        return Marks(none, none)
    low, high = sorted(density[core].mean() / max(density[part].mean(), 0.01) for part in sides)
    inner, outer = (-np.log(through[:, p].clip(0.03, 0.999)).mean(axis=1) for p in (core, beside))
    cosine = inner @ outer / np.sqrt((inner @ inner) * (outer @ outer))
    grain = np.abs(density - masks.smoothed(density))
    least_grain = LEAST_GRAIN**0.5 if is_wide else LEAST_GRAIN
    is_alike = (
        LEAST_DEPTH < low <= high < MOST_DEPTH
        and not (is_wide and np.median(density[core]) > MOST_DEPTH * np.median(density[beside]))
        and cosine > np.cos(np.radians(MOST_TURN))
        and np.median(grain[core]) > least_grain * np.median(grain[beside])
    )
    band, is_sure = (
        (outside < 2) & tissue & is_alike,
        length > SURE_EDGE * side and high < 3 and not is_wide,
    )
    return Marks(band & is_sure, band & (is_sure or is_wide or high < 1.4 * low))


@kernel
def _edges(values: Array, tissue: Array, directions: int) -> Array:
    """(directions, lines): along how much of each straight line the values rise that way."""
    height, width = values.shape
    half = int(np.hypot(height, width) / 2) + 2
    angles = np.arange(-directions, 2 * directions) * (2 * np.pi / directions)
    cosines, sines = np.cos(angles), np.sin(angles)
    votes = np.zeros((directions, 2 * half + 1), np.float32)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            right = down = 0.0
            for i in range(-1, 2):
                right += values[y + i, x + 1] - values[y + i, x - 1]
                down += values[y + 1, x + i] - values[y - 1, x + i]
            if right * right + down * down < 0.7**2 or not tissue[y, x]:
                continue
            facing = int(np.arctan2(down, right) / (2 * np.pi) * directions + directions + 0.5)
            for i in range(facing - directions // 16, facing + directions // 16 + 1):
                line = int((x - width / 2) * cosines[i] + (y - height / 2) * sines[i] + half + 0.5)
                votes[i % directions, line] += 0.5  # a step shows in the cells on both its sides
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

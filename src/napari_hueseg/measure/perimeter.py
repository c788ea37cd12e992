"""The areas of labels, and the length of bone's surface.

The surface is a chain of pixel edges. Each edge counts as its projection on the direction that the
chain takes around it, which undoes the staircase at any angle. The image is never blurred, so a
seam one pixel wide keeps both of its sides.
"""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

UNSCANNED, MARROW, BONE = 0, 1, 2

_REACH = 7
_WEIGHTS = np.exp(-0.5 * (np.arange(1, _REACH + 1) / 2.8) ** 2)
HALO = _REACH + 2
#: Lengths are summed as whole multiples of this, so that the order of the tiles does not matter.
UNIT = 2.0**-24
#: A chain is followed for up to this many edges each way at a time.
_STRETCH = 512
_MIDDLE = _STRETCH + _REACH


def tally(
    labels: Array, codes: Array, counted: Array, inner: tuple[int, ...], aspect: float
) -> Array:
    """(2, 256): each label's pixels, and its length along bone's surface in ``UNIT`` pixel widths.

    ``codes`` has one of the three codes above for each label, and ``aspect`` is a pixel's height
    over its width. Pixels count if they are ``counted`` and lie in the ``inner`` (top, bottom,
    left, right). An edge between bone and marrow counts for the labels on its two sides, if both
    pixels are ``counted`` and the upper or left one is inner. Where the frame, a ROI or an
    unscanned area cuts bone there is no such edge, so a cut is never surface.
    """
    return _tally(labels, codes, counted, inner, aspect, _WEIGHTS)


@kernel
def _tally(
    labels: Array,
    codes: Array,
    counted: Array,
    inner: tuple[int, ...],
    aspect: float,
    weights: Array,
) -> Array:
    totals = np.zeros((2, 256), np.int64)
    height, width = labels.shape
    top, bottom, left, right = inner
    # Few pixels differ from a neighbour. They are marked in a vectorised pass, and the rest are
    # skipped eight at a time.
    words = np.zeros((right - left + 7) // 8, np.uint64)
    differs = words.view(np.uint8)
    differs[right - left - 1] = 1
    # Bits 0 and 1: the edge to a pixel's right, and the one below it, have been counted.
    done, chain = np.zeros(labels.shape, np.uint8), np.empty((2 * _MIDDLE + 1, 4), np.int64)
    for y in range(top, bottom):
        row, below = labels[y, left:right], labels[min(y + 1, height - 1), left:right]
        wanted, start = counted[y, left:right], 0
        for i in range(row.size - 1):
            differs[i] = (row[i] != row[i + 1]) | (row[i] != below[i]) | (wanted[i] ^ wanted[i + 1])
        for word in range(words.size):
            if not words[word]:
                continue
            for i in range(8 * word, 8 * word + 8):
                if not differs[i]:
                    continue
                totals[0, row[i]] += (i + 1 - start) * wanted[i]
                start, x = i + 1, left + i
                for down in range(2):
                    other_y, other_x = y + down, x + 1 - down
                    if other_y == height or other_x == width:
                        continue
                    here, there = row[i], labels[other_y, other_x]
                    if codes[here] + codes[there] != MARROW + BONE:
                        continue
                    if done[y, x] >> down & 1 or not (wanted[i] and counted[other_y, other_x]):
                        continue
                    edge = y, x, down, 1 - down
                    if codes[here] == MARROW:
                        edge = other_y, other_x, -down, down - 1
                    done[y, x] |= 1 << down
                    last = _follow(labels, codes, counted, inner, done, edge, 1, chain)
                    first = _follow(labels, codes, counted, inner, done, edge, -1, chain)
                    _add_lengths(chain, first, last, aspect, weights, totals[1])
    return totals


@kernel
def _follow(
    labels: Array,
    codes: Array,
    counted: Array,
    inner: tuple[int, ...],
    done: Array,
    edge: tuple[int, int, int, int],
    hand: int,
    chain: Array,
) -> int:
    """Walk one way from the edge of a bone pixel (y, x) that faces (out y, out x).

    Each edge's direction and two labels are written outwards from the middle of ``chain``. Edges
    are claimed while they count and are not done, and the index of the last of those is returned.
    The directions of ``_REACH`` more follow, or zeros where the surface ends.
    """
    (height, width), (top, bottom, left, right) = labels.shape, inner
    y, x, out_y, out_x = edge
    place = claimed = _MIDDLE
    while True:
        chain[place, 0], chain[place, 1] = out_x, -out_y
        chain[place, 2], chain[place, 3] = labels[y, x], labels[y + out_y, x + out_x]
        if place == claimed + hand * _REACH:
            return claimed
        step_y, step_x = hand * out_x, -hand * out_y
        next_y, next_x = y + step_y, x + step_x
        if not (0 <= next_y < height and 0 <= next_x < width):
            break
        ahead, across = codes[labels[next_y, next_x]], codes[labels[next_y + out_y, next_x + out_x]]
        if min(ahead, across) == UNSCANNED:
            break
        if across == BONE:
            y, x, out_y, out_x = next_y + out_y, next_x + out_x, -step_y, -step_x
        elif ahead == BONE:
            y, x = next_y, next_x
        else:
            out_y, out_x = step_y, step_x
        if place == claimed and abs(place - _MIDDLE) < _STRETCH:
            row, column, bit = y + min(out_y, 0), x + min(out_x, 0), 1 << abs(out_y)
            is_inner = top <= row < bottom and left <= column < right
            counts = is_inner and counted[y, x] and counted[y + out_y, x + out_x]
            if counts and not done[row, column] & bit:
                done[row, column] |= bit
                claimed += hand
        place += hand
    for beyond in range(place + hand, claimed + hand * (_REACH + 1), hand):
        chain[beyond, 0] = chain[beyond, 1] = 0
    return claimed


@kernel
def _add_lengths(
    chain: Array, first: int, last: int, aspect: float, weights: Array, totals: Array
) -> None:
    """Add the length of each of the edges from ``first`` to ``last`` to both of its labels."""
    for i in range(np.uint64(first), np.uint64(last + 1)):
        step_y, step_x = chain[i, 0] * aspect, float(chain[i, 1])
        along_y, along_x = step_y, step_x
        for reach in range(_REACH):
            before, after = i - np.uint64(reach + 1), i + np.uint64(reach + 1)
            along_y += weights[reach] * aspect * (chain[before, 0] + chain[after, 0])
            along_x += weights[reach] * (chain[before, 1] + chain[after, 1])
        norm = max(np.sqrt(along_y**2 + along_x**2), 1e-9)
        length = int(abs(step_y * along_y + step_x * along_x) / norm / UNIT + 0.5)
        totals[chain[i, 2]] += length
        totals[chain[i, 3]] += length

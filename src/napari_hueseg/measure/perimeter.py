"""The areas of labels, and the length of bone's surface.

The surface is a chain of pixel edges. Each edge counts as its projection on the direction that the
chain takes around it, which undoes the staircase at any angle. The image is never blurred, so a
seam one pixel wide keeps both of its sides.
"""

import numpy as np

from napari_hueseg.base.jit import kernel
from napari_hueseg.base.types import Array

UNSCANNED, MARROW, BONE = 0, 1, 2

_REACH = 7
_WEIGHTS = np.exp(-0.5 * (np.arange(1, _REACH + 1) / 2.8) ** 2)
HALO = _REACH + 2
#: Lengths are summed as whole multiples of this, so that the order of the tiles does not matter.
UNIT = 2.0**-24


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
                    if not (wanted[i] and counted[other_y, other_x]):
                        continue
                    out_y, out_x, solid_y, solid_x = down, 1 - down, y, x
                    if codes[here] == MARROW:
                        out_y, out_x, solid_y, solid_x = -down, down - 1, other_y, other_x
                    ay, ax = _walk(labels, codes, solid_y, solid_x, out_y, out_x, 1, weights)
                    by, bx = _walk(labels, codes, solid_y, solid_x, out_y, out_x, -1, weights)
                    step_y, step_x = out_x * aspect, -out_y
                    along_y, along_x = step_y + (ay - by) * aspect, step_x + ax - bx
                    norm = max(np.sqrt(along_y**2 + along_x**2), 1e-9)
                    length = int(abs(step_y * along_y + step_x * along_x) / norm / UNIT + 0.5)
                    totals[1, here] += length
                    totals[1, there] += length
    return totals


@kernel
def _walk(
    labels: Array, codes: Array, y: int, x: int, out_y: int, out_x: int, hand: int, weights: Array
) -> tuple[float, float]:
    """The weighted sum of the next steps along the surface, from the edge that faces ``out``."""
    height, width = labels.shape
    sum_y = sum_x = 0.0
    for weight in weights:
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
        sum_y, sum_x = sum_y + weight * hand * out_x, sum_x - weight * hand * out_y
    return sum_y, sum_x

"""From each cell's scores for every shade to each pixel's own, by bilinear interpolation."""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

#: A word holds a label of four bits for each of so many shades.
SHADES = 16


@kernel
def pick_labels(
    scores: Array,
    shades: Array,
    first_row: int,
    first_column: int,
    top: Array,
    bottom: Array,
    down: Array,
    left: Array,
    right: Array,
    across: Array,
    out: Array,
) -> None:
    """Most pixels lie between four cells that agree on their shade, and need no arithmetic."""
    classes, width = len(scores), out.shape[1]
    agreed, words = np.empty(width, np.uint64), np.zeros(width // 8 + 1, np.uint64)
    is_open = words.view(np.uint8)
    for y in range(len(out)):
        if y == 0 or top[y] != top[y - 1]:
            by_cell = _agreed(scores, top[y], bottom[y])
            for x in range(width):
                agreed[x] = by_cell[left[x]]
        row, found = shades[first_row + y, first_column:], out[y]
        for x in range(width):
            label = np.uint8((agreed[x] >> np.uint64(4 * row[x])) & np.uint64(15))
            found[x], is_open[x] = label, label == 0
        for word in range(len(words)):
            if not words[word]:
                continue
            for x in range(8 * word, 8 * word + 8):
                if not is_open[x]:
                    continue
                label, most = np.uint8(classes + 1), np.float32(0)
                for index in range(classes):
                    shade, y0, y1, x0, x1 = row[x], top[y], bottom[y], left[x], right[x]
                    upper, lower = scores[index, shade, y0, x0], scores[index, shade, y1, x0]
                    upper += across[x] * (scores[index, shade, y0, x1] - upper)
                    lower += across[x] * (scores[index, shade, y1, x1] - lower)
                    score = upper + down[y] * (lower - upper)
                    label, most = np.uint8(index + 1) if score > most else label, max(score, most)
                found[x] = label


@kernel
def _agreed(scores: Array, top: int, bottom: int) -> Array:
    """For each cell, a word with the label of each shade if four cells agree on one under 16."""
    classes, count, _, width = scores.shape
    winners, best = np.empty((2, width + 1), np.uint8), np.empty(width, np.float32)
    out = np.zeros(width, np.uint64)
    for shade in range(count):
        for side in range(2):
            winner = winners[side]
            for x in range(width):
                best[x], winner[x] = 0, classes + 1
            for index in range(classes):
                values, label = scores[index, shade, bottom if side else top], np.uint8(index + 1)
                for x in range(width):
                    value, so_far, old = values[x], best[x], winner[x]
                    winner[x] = label if value > so_far else old
                    best[x] = max(value, so_far)
            winner[width] = winner[width - 1]
        a, b, c, d = winners[0], winners[0, 1:], winners[1], winners[1, 1:]
        for x in range(width):
            same = (a[x] == b[x]) & (a[x] == c[x]) & (a[x] == d[x]) & (a[x] < 16)
            out[x] |= np.uint64(a[x] * same) << np.uint64(4 * shade)
    return out


@kernel
def pick_doubts(
    scores: Array,
    shades: Array,
    first_row: int,
    first_column: int,
    top: Array,
    bottom: Array,
    down: Array,
    left: Array,
    right: Array,
    across: Array,
    out: Array,
) -> None:
    """The uncertainty of each pixel, from the same arguments."""
    for y in range(len(out)):
        row = shades[first_row + y, first_column:]
        for x in range(out.shape[1]):
            best, second = np.float32(0), np.float32(-np.inf)
            for index in range(len(scores)):
                shade, y0, y1, x0, x1 = row[x], top[y], bottom[y], left[x], right[x]
                upper, lower = scores[index, shade, y0, x0], scores[index, shade, y1, x0]
                upper += across[x] * (scores[index, shade, y0, x1] - upper)
                lower += across[x] * (scores[index, shade, y1, x1] - lower)
                score = upper + down[y] * (lower - upper)
                best, second = max(best, score), max(second, min(best, score))
            out[y, x] = max(1 - float(best - second), 0.0) ** 2

"""The majority filter for labels, which stands in for Lucchese and Mitra's median of indices."""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

RADIUS = 2


def majority(labels: Array, count: int, radius: int = RADIUS, favoured: int = 0) -> Array:
    """Give each pixel the commonest of the classes 1 to ``count`` in the square around it.

    A tie goes to the pixel's own class. Label 0 neither votes nor changes. A pixel of the
    ``favoured`` class keeps it if two rows' worth of the square agree, which spares a thin seam.
    """
    out = np.empty(labels.shape, np.uint8)
    # The narrowest counters that hold twice the votes: bytes are twice as quick as words.
    best = np.empty(labels.shape[1], np.min_scalar_type(2 * (2 * radius + 1) ** 2 + 2))
    _majority(labels, count, radius, favoured, best, out)
    return out


def borders(labels: Array) -> Array:
    """Pixels whose right or lower neighbour belongs to another class."""
    found = np.zeros(labels.shape, bool)
    found[:-1] = (labels[:-1] != labels[1:]) & (labels[1:] > 0)
    found[:, :-1] |= (labels[:, :-1] != labels[:, 1:]) & (labels[:, 1:] > 0)
    return np.asarray(found & (labels > 0))


@kernel
def _majority(
    labels: Array, count: int, radius: int, favoured: int, best: Array, out: Array
) -> None:
    # One vectorised pass for each class is many times quicker than a histogram for each pixel.
    height, width = labels.shape
    narrow = best.dtype.type
    columns = np.zeros((count + 1, width + 2 * radius), best.dtype)
    totals = np.empty(width, best.dtype)
    nothing = np.zeros(width, np.uint8)
    seam, certain = narrow(4 * radius + 2), narrow(2 * (2 * radius + 1) ** 2 + 2)
    for y in range(-2 * radius, height):
        entering = labels[min(max(y + radius, 0), height - 1)]
        leaving = labels[max(y - radius - 1, 0)] if y > 0 else nothing
        own, result = labels[max(y, 0)], out[max(y, 0)]
        for x in range(width):
            best[x] = certain if own[x] == 0 else narrow(0)
            result[x] = 0
        for index in range(1, count + 1):
            c, padded = np.uint8(index), columns[index]
            votes = padded[radius:]
            for x in range(width):
                votes[x] += narrow(entering[x] == c) - narrow(leaving[x] == c)
                totals[x] = votes[x]
            for step in range(1, radius + 1):
                padded[radius - step], votes[width - 1 + step] = votes[0], votes[width - 1]
                left, right = padded[radius - step :], padded[radius + step :]
                for x in range(width):
                    totals[x] += left[x] + right[x]
            enough = seam if index == favoured else certain
            for x in range(width):
                total, mine, so_far, winner = totals[x], own[x] == c, best[x], result[x]
                score = narrow(total + total + narrow(mine))
                score = certain if mine & (total >= enough) else score
                result[x] = c if score > so_far else winner
                best[x] = max(score, so_far)

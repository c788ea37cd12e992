"""The majority filter for labels, which stands in for Lucchese and Mitra's median of indices."""

import numpy as np

from napari_hueseg.base.jit import kernel
from napari_hueseg.base.types import Array

RADIUS = 2


def majority(labels: Array, count: int, favoured: int = 0) -> Array:
    """Give each pixel the commonest of the classes 1 to ``count`` in its 5×5 neighbourhood.

    A tie goes to the pixel's own class. Label 0 neither votes nor changes. A pixel of the
    ``favoured`` class starts a row of votes ahead, which keeps a seam 2 px wide.
    """
    out = np.empty(labels.shape, np.uint8)
    _majority(labels, count, favoured, out)
    return out


def borders(labels: Array) -> Array:
    """Pixels whose right or lower neighbour belongs to another class."""
    found = np.zeros(labels.shape, bool)
    found[:-1] = (labels[:-1] != labels[1:]) & (labels[1:] > 0)
    found[:, :-1] |= (labels[:, :-1] != labels[:, 1:]) & (labels[:, 1:] > 0)
    return np.asarray(found & (labels > 0))


@kernel
def _majority(labels: Array, count: int, favoured: int, out: Array) -> None:
    # One byte-wide pass for each class: many times quicker than a histogram for each pixel.
    height, width = labels.shape
    padded = np.empty(width + 4, np.uint8)
    p0, p1, votes, p3, p4 = padded[0:], padded[1:], padded[2:], padded[3:], padded[4:]
    best = np.empty(width, np.uint8)
    for y in range(height):
        r0, r1, own = labels[max(y - 2, 0)], labels[max(y - 1, 0)], labels[y]
        r3, r4 = labels[min(y + 1, height - 1)], labels[min(y + 2, height - 1)]
        result = out[y]
        for x in range(width):
            best[x] = 255 if own[x] == 0 else 0
            result[x] = 0
        for index in range(1, count + 1):
            c = np.uint8(index)
            lead = np.uint8(11 if index == favoured else 1)
            for x in range(width):
                above = np.uint8(r0[x] == c) + np.uint8(r1[x] == c) + np.uint8(own[x] == c)
                votes[x] = above + np.uint8(r3[x] == c) + np.uint8(r4[x] == c)
            padded[0] = padded[1] = votes[0]
            padded[width + 2] = padded[width + 3] = votes[width - 1]
            for x in range(width):
                total = np.uint8(p0[x] + p1[x] + votes[x] + p3[x] + p4[x])
                score = np.uint8(total + total + (lead if own[x] == c else np.uint8(0)))
                so_far, winner = best[x], result[x]
                result[x] = c if score > so_far else winner
                best[x] = max(score, so_far)

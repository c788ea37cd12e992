"""k-means in one dimension, solved exactly on a line and on a circle, so it needs no seed."""

from itertools import pairwise

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.image.color import circle


def kmeans_line(values: Array, weights: Array, count: int) -> Array:
    """The rising centres of the best ``count`` clusters of rising, positively weighted values.

    There are fewer centres if there are fewer values.
    """
    if len(values) <= count:
        return values.astype(float)
    _, cuts = _best_cuts(_running_sums(values, weights), 0, len(values), count)
    moments = np.add.reduceat(values * weights, cuts[:-1])
    return np.asarray(moments / np.add.reduceat(weights, cuts[:-1]))


def kmeans_circle(hues: Array, weights: Array, count: int) -> Array:
    """The same on the hue circle, with Zhang and Wang's distance and centre."""
    if len(hues) <= count:
        return hues.astype(float)
    hues, weights = np.concatenate([hues, hues + circle.TURN]), np.tile(weights, 2)
    cuts = _best_cuts_on_circle(_running_sums(hues, weights), len(hues) // 2, count)
    arcs = [slice(start, stop) for start, stop in pairwise(cuts)]
    return np.sort([circle.centre(hues[a], weights[a], hues[a][0], hues[a][-1]) for a in arcs])


def _running_sums(values: Array, weights: Array) -> Array:
    sums = np.zeros((3, len(values) + 1))
    np.cumsum([weights, weights * values, weights * values**2], axis=1, out=sums[:, 1:])
    return sums


@kernel
def _best_cuts_on_circle(sums: Array, size: int, count: int) -> Array:
    # Optimal cuts interleave with those of the circle opened anywhere, so one of them lies in
    # the shortest cluster of that opening. Only those starts need to be tried.
    least, opened = _best_cuts(sums, 0, size, count)
    best, shortest = opened, 0
    for i in range(count):
        if opened[i + 1] - opened[i] < opened[shortest + 1] - opened[shortest]:
            shortest = i
    for start in range(opened[shortest], opened[shortest + 1] + 1):
        cost, cuts = _best_cuts(sums, start, size, count)
        if cost < least:
            least, best = cost, cuts
    return best


@kernel
def _best_cuts(sums: Array, start: int, size: int, count: int) -> tuple[float, Array]:
    """Dynamic programming. The best last cut never moves left, so each row is found by halving."""
    weight, moment, square = sums[0, start:], sums[1, start:], sums[2, start:]
    cost, before = np.empty(size + 1), np.empty(size + 1)
    last_cut = np.zeros((count, size + 1), np.int64)
    todo = np.empty((64, 4), np.int64)
    for k in range(count):
        cost, before = before, cost
        todo[0, 0], todo[0, 1] = size if k == count - 1 else k + 1, size
        todo[0, 2], todo[0, 3] = k, size - 1 if k else 0
        depth = 1
        while depth:
            depth -= 1
            first, last, low, high = todo[depth, 0], todo[depth, 1], todo[depth, 2], todo[depth, 3]
            stop = (first + last) // 2
            least, best = np.inf, low
            for cut in range(low, min(high, stop - 1) + 1):
                pull = (moment[stop] - moment[cut]) ** 2 / (weight[stop] - weight[cut])
                total = (before[cut] if k else 0.0) + square[stop] - square[cut] - pull
                if total < least:
                    least, best = total, cut
            cost[stop], last_cut[k, stop] = least, best
            for half in ((first, stop - 1, low, best), (stop + 1, last, best, high)):
                if half[0] <= half[1]:
                    todo[depth, 0], todo[depth, 1], todo[depth, 2], todo[depth, 3] = half
                    depth += 1
    cuts = np.empty(count + 1, np.int64)
    cuts[count] = start + size
    for k in range(count - 1, -1, -1):
        cuts[k] = start + last_cut[k, cuts[k + 1] - start]
    return cost[size], cuts

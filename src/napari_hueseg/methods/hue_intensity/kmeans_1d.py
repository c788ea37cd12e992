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
    cuts = _best_cuts(_running_sums(values, weights), [0], len(values), count)
    moments = np.add.reduceat(values * weights, cuts[:-1])
    return np.asarray(moments / np.add.reduceat(weights, cuts[:-1]))


def kmeans_circle(hues: Array, weights: Array, count: int) -> Array:
    """The same on the hue circle, with Zhang and Wang's distance and centre."""
    if len(hues) <= count:
        return hues.astype(float)
    hues, weights = np.concatenate([hues, hues + circle.TURN]), np.tile(weights, 2)
    sums, size = _running_sums(hues, weights), len(hues) // 2
    # Optimal cuts interleave with those of the circle opened anywhere, so one of them lies in
    # the shortest cluster of that opening. Only those starts need to be tried.
    opened = _best_cuts(sums, [0], size, count)
    shortest = np.diff(opened).argmin()
    cuts = _best_cuts(sums, [0, *range(opened[shortest], opened[shortest + 1] + 1)], size, count)
    arcs = [slice(start, stop) for start, stop in pairwise(cuts)]
    return np.sort([circle.centre(hues[a], weights[a], hues[a][0], hues[a][-1]) for a in arcs])


def _running_sums(values: Array, weights: Array) -> Array:
    sums = np.zeros((3, len(values) + 1))
    np.cumsum([weights, weights * values, weights * values**2], axis=1, out=sums[:, 1:])
    return sums


def _best_cuts(sums: Array, starts: list[int], size: int, count: int) -> Array:
    """The edges of the best ``count`` clusters of ``size`` values from any of the ``starts``."""
    costs = np.empty((len(starts), count, size + 1))
    last_cuts = np.empty(costs.shape, np.int64)
    _fill_costs(sums, np.array(starts), costs, last_cuts)
    best, cuts = costs[:, -1, size].argmin(), [size]
    for row in last_cuts[best, ::-1]:
        cuts.append(row[cuts[-1]])
    return np.array([starts[best] + cut for cut in reversed(cuts)])


@kernel
def _fill_costs(sums: Array, starts: Array, costs: Array, last_cuts: Array) -> None:
    """Dynamic programming: the least error of the first ``stop`` values in ``k + 1`` clusters.

    The best last cut never moves left, so each is sought between those of two earlier stops.
    """
    count, size = costs.shape[1], costs.shape[2] - 1
    for trial in range(len(starts)):
        start = starts[trial]
        weight, moment, square = sums[0, start:], sums[1, start:], sums[2, start:]
        for k in range(count):
            cost, before, last_cut = costs[trial, k], costs[trial, k - 1], last_cuts[trial, k]
            first, step = size if k == count - 1 else k + 1, 1
            while first + 2 * step - 1 <= size:
                step *= 2
            while step:
                for stop in range(first + step - 1, size + 1, 2 * step):
                    low = last_cut[stop - step] if stop - step >= first else k
                    high = last_cut[stop + step] if stop + step <= size else size
                    least, best = np.inf, low
                    for cut in range(low, min(high + 1, stop) if k else 1):
                        pull = (moment[stop] - moment[cut]) ** 2 / (weight[stop] - weight[cut])
                        total = (before[cut] if k else 0.0) + square[stop] - square[cut] - pull
                        if total < least:
                            least, best = total, cut
                    cost[stop], last_cut[stop] = least, best
                step //= 2

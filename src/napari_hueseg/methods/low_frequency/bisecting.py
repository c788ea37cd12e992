"""Bisecting k-means: clustering by cutting in two, again and again.

Each cut follows from a cluster's mean and spread, which a few pixels more or fewer hardly move.
Points are (d, n) float32 arrays with (n,) weights, and centres are (k, d).
"""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.methods.kmeans import class_means
from napari_hueseg.methods.linear import Linear

#: Rounds of 2-means after a cut. The number is fixed, since a rule for stopping could tip too.
_ROUNDS = 4


def split_while_apart(points: Array, weights: Array, gap: float, least: float) -> Array:
    """The centres of clusters whose halves are under ``gap`` apart, if they weigh ``least``."""
    centres, todo = [], [(np.ascontiguousarray(points, np.float32), weights)]
    while todo:
        points, weights = todo.pop()
        if (total := weights.sum()) < least or not total:
            continue
        side, apart = _halves(points, weights)
        if apart < gap or total < 2 * least:
            centres.append(points @ weights / total)
        else:
            todo += [(points.compress(half, axis=1), weights[half]) for half in (side, ~side)]
    return np.reshape(centres, (-1, len(points)))


def split_to_count(points: Array, weights: Array, centres: Array, count: int) -> Array:
    """Cut the cluster with the largest squared error until there are ``count``, if any can be."""
    while True:
        labels = Linear.nearest(centres).classify(points)
        used = np.bincount(labels, minlength=len(centres)) > 0
        if used.sum() >= count:
            return np.asarray(centres[used])
        gaps = ((points - centres.T.astype(np.float32).take(labels, axis=1)) ** 2).sum(axis=0)
        errors = np.bincount(labels, weights * gaps, len(centres))
        for worst in np.argsort(-errors, kind="stable"):
            inside = labels == worst
            members = points.compress(inside, axis=1)
            side, apart = _halves(members, weights[inside])
            if apart:
                break
        else:
            return np.asarray(centres[used])
        used[worst] = False
        halves = class_means(members, weights[inside], side.view(np.uint8))[0]
        centres = np.vstack([centres[used], halves])


def _halves(points: Array, weights: Array) -> tuple[Array, float]:
    """Which side of the cut each point is on, and how far apart the two sides' means are."""
    if len(weights) < 2:
        return np.zeros(len(weights), bool), 0.0
    mean = points @ weights / weights.sum()
    away = points - mean[:, None]
    longest = np.linalg.eigh((away * weights) @ away.T)[1][:, -1]
    return _two_means(away, weights, np.ascontiguousarray(longest))


@kernel
def _two_means(points: Array, weights: Array, direction: Array) -> tuple[Array, float]:
    """For points whose mean is 0, starting with the cut through 0 across ``direction``."""
    side, along = np.empty(weights.size, np.bool_), np.empty(weights.size)
    cut, square = 0.0, 0.0
    for _ in range(_ROUNDS + 1):
        along[:] = 0
        for axis in range(len(points)):
            for i in range(weights.size):
                along[i] += direction[axis] * points[axis, i]
        upper = lower = 0.0
        for i in range(weights.size):
            side[i] = along[i] > cut
            along[i] = weights[i] * side[i]
            upper, lower = upper + along[i], lower + (weights[i] - along[i])
        if upper == 0 or lower == 0:
            return side, 0.0
        cut = square = 0.0
        for axis in range(len(points)):
            moment = 0.0
            for i in range(weights.size):
                moment += along[i] * points[axis, i]
            direction[axis] = moment / upper + moment / lower
            cut += direction[axis] * (moment / upper - moment / lower) / 2
            square += direction[axis] ** 2
    return side, square**0.5

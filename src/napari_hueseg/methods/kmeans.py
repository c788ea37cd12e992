"""Weighted k-means with no random numbers.

Points are (d, n) float32 arrays and centres are (k, d).
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.methods.linear import Linear, best_class, scratch

#: Where the candidates for a further seed are drawn, as shares of the summed squared error.
_DRAWS = (np.arange(8) + 0.5) / 8
_MAX_ROUNDS = 50
_TOLERANCE = 1e-3


class Clusters(NamedTuple):
    """The centres that have points, those points' weights, and their squared error."""

    centres: Array
    mass: Array
    error: float


class Partition:
    """Weighted points in classes. Its sums are updated only for the points that change class."""

    def __init__(self, points: Array, weights: Array, labels: Array, count: int = 0) -> None:
        self.points, self.weights = np.ascontiguousarray(points, np.float32), weights
        count = count or int(labels.max()) + 1
        #: For each class: its points' weighted sum along each axis, their weight and their number.
        self._sums = np.zeros((count + 1, len(points) + 2))
        self.labels = np.full(len(weights), count, np.uint8)
        self.relabel(labels)

    def relabel(self, labels: Array) -> None:
        _move_points(self.points, self.weights, self.labels, labels, self._sums)
        self.labels = labels
        #: The classes that have a point.
        self.used = self._sums[:-1, -1].nonzero()[0].astype(np.uint8)

    def reclassify(self, model: Linear) -> None:
        """Label the points with a model that has a class for each of those in use."""
        labels = model.classify(self.points)
        self.relabel(self.used.take(labels) if self.used[-1] >= len(self.used) else labels)

    def means(self) -> tuple[Array, Array]:
        """The mean and the total weight of each class in use."""
        sums = self._sums.take(self.used, axis=0)
        return sums[:, :-2] / sums[:, -2:-1], sums[:, -2]


def kmeans(points: Array, weights: Array, count: int) -> Array:
    """At most ``count`` centres; fewer if there are fewer distinct points."""
    points = np.ascontiguousarray(points, np.float32)
    return lloyd(points, weights, seeds(points, weights, count)).centres


def seeds(points: Array, weights: Array, count: int, given: Array | None = None) -> Array:
    """Greedy k-means++ with evenly spaced draws, adding to the ``given`` centres if any."""
    if given is None:
        mean = points @ weights / weights.sum()
        given = points[:, ((points - mean[:, None]) ** 2).sum(axis=0).argmin()][None]
    if len(given) >= count:
        return given
    centres, gaps = list(given), _squared_gaps(points, given).min(axis=0)
    while len(centres) < count and (errors := np.cumsum(weights * gaps))[-1] > 1e-9:
        candidates = points.T[errors.searchsorted(_DRAWS * errors[-1], "right")]
        trials = np.minimum(_squared_gaps(points, candidates), gaps)
        best = (trials @ weights).argmin()
        centres.append(candidates[best])
        gaps = trials[best]
    return np.array(centres)


def lloyd(
    points: Array,
    weights: Array,
    centres: Array,
    rounds: int = _MAX_ROUNDS,
    tolerance: float = _TOLERANCE,
) -> Clusters:
    """Move the centres until a round gains at most ``tolerance`` of the error."""
    points, centres = np.ascontiguousarray(points, np.float32), np.array(centres, float, order="C")
    (count, axes), size = centres.shape, len(weights)
    sums, labels = np.zeros((count + 1, axes + 2)), np.full((2, size), count, np.uint8)
    model = np.empty((count, axes), np.float32), np.empty(count, np.float32)
    total = (np.square(points, dtype=float) @ weights).sum()
    error = _lloyd(
        points, weights, centres, *model, scratch(), labels, sums, total, rounds, float(tolerance)
    )
    used = sums[:-1, -1] > 0
    return Clusters(centres[used], sums[:-1, -2][used], error)


def class_means(points: Array, weights: Array, labels: Array) -> tuple[Array, Array]:
    """The mean and the total weight of each class that occurs in uint8 ``labels``."""
    return Partition(points, weights, labels).means()


def _squared_gaps(points: Array, centres: Array) -> Array:
    gaps = np.zeros((len(centres), points.shape[1]), np.float32)
    _add_squared_gaps(points, np.ascontiguousarray(centres, np.float32), gaps)
    return gaps


@kernel
def _add_squared_gaps(points: Array, centres: Array, gaps: Array) -> None:
    for j in range(len(centres)):
        for axis in range(len(points)):
            at = centres[j, axis]
            for i in range(points.shape[1]):
                gaps[j, i] += (points[axis, i] - at) * (points[axis, i] - at)


@kernel
def _move_points(points: Array, weights: Array, old: Array, new: Array, sums: Array) -> None:
    axes = np.uint64(len(points))
    for i in range(new.size):
        source, target, weight = old[i], new[i], weights[i]
        if source != target and weight > 0:
            for axis in range(axes):
                sums[source, axis] -= weight * points[axis, i]
                sums[target, axis] += weight * points[axis, i]
            sums[source, -2] -= weight
            sums[target, -2] += weight
            sums[source, -1] -= 1
            sums[target, -1] += 1


@kernel
def _lloyd(
    points: Array,
    weights: Array,
    centres: Array,
    slopes: Array,
    offsets: Array,
    scores: Array,
    labels: Array,
    sums: Array,
    total: float,
    rounds: int,
    tolerance: float,
) -> float:
    """Only the first three arrays hold anything. A kernel that allocates compiles slowly."""
    count, axes = centres.shape
    error = np.inf
    for turn in range(rounds):
        for j in range(count):
            square = 0.0
            for axis in range(axes):
                slopes[j, axis] = centres[j, axis]
                square += centres[j, axis] * centres[j, axis]
            offsets[j] = -0.5 * square
        best_class(points, slopes, offsets, scores, labels[turn & 1])
        _move_points(points, weights, labels[1 - (turn & 1)], labels[turn & 1], sums)
        previous, error = error, total
        for j in range(count):
            for axis in range(axes if sums[j, -1] > 0 else 0):
                centres[j, axis] = sums[j, axis] / sums[j, -2]
                error -= sums[j, axis] * centres[j, axis]
        if previous - error <= tolerance * abs(error):
            break
    return error

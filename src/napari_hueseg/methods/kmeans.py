"""Weighted k-means with no random numbers, and the discriminant rounds that refine it.

Points are (d, n) float32 arrays and centres are (k, d).
"""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.methods.linear import Linear, best_class

_TRIALS = 8
_MAX_ROUNDS = 50
#: Lloyd's rounds stop when one gains less than this share of the error.
_TOLERANCE = 1e-3
#: How far the covariance is drawn towards a sphere. Without this, a direction that compression
#: has flattened would decide, and two encodings of one slide would get different classes.
_SHRINKAGE = 0.05


def kmeans(points: Array, weights: Array, count: int) -> Array:
    """At most ``count`` centres; fewer if there are fewer distinct points."""
    points = np.ascontiguousarray(points, np.float32)
    return lloyd(points, weights, seeds(points, weights, count))[0]


def seeds(points: Array, weights: Array, count: int, given: Array | None = None) -> Array:
    """Greedy k-means++ with evenly spaced draws, adding to the ``given`` centres if any."""
    if given is None:
        mean = (points * weights).sum(axis=1, keepdims=True) / weights.sum()
        given = points[:, ((points - mean) ** 2).sum(axis=0).argmin()][None]
    return _add_seeds(points, weights, np.ascontiguousarray(given, np.float64), count)


def lloyd(points: Array, weights: Array, centres: Array) -> tuple[Array, float]:
    """Move the centres to a local optimum. Returns those still in use, and the squared error."""
    centres = np.array(centres, np.float64, order="C")
    mass, error = _lloyd(points, weights, centres)
    return centres[mass > 0], error


def lloyd_rounds(points: Array, weights: Array, centres: Array, rounds: int) -> tuple[Array, Array]:
    """Exactly so many of Lloyd's rounds. Returns the centres still in use, and their weights."""
    for _ in range(rounds):
        centres, mass = class_means(points, weights, Linear.nearest(centres).classify(points))
    return centres, mass


def class_means(points: Array, weights: Array, labels: Array) -> tuple[Array, Array]:
    """The mean and the total weight of each class that occurs in ``labels``."""
    sums, mass = _class_sums(points, weights, labels, int(labels.max()) + 1)
    used = mass > 0
    return sums[used] / mass[used, None], mass[used]


def discriminant_rounds(
    points: Array, weights: Array, labels: Array, rounds: int, floor: float
) -> Linear:
    """Alternate between fitting a discriminant to the labels and labelling with it.

    ``floor`` is the least variance in any direction.
    """
    weights = weights / weights.sum()
    second_moment = (points * weights) @ points.T
    for _ in range(rounds):
        means, shares = class_means(points, weights, labels)
        covariance = second_moment - (means.T * shares) @ means
        even = np.eye(len(points)) * (floor + _SHRINKAGE * covariance.diagonal().mean())
        covariance = (1 - _SHRINKAGE) * covariance + even
        model = Linear.discriminant(means, covariance, shares)
        labels = model.classify(points)
    return model


@kernel
def _class_sums(points: Array, weights: Array, labels: Array, count: int) -> tuple[Array, Array]:
    sums, mass = np.zeros((count, len(points))), np.zeros(count)
    for i in range(labels.size):
        label, weight = labels[i], weights[i]
        mass[label] += weight
        for axis in range(len(points)):
            sums[label, axis] += weight * points[axis, i]
    return sums, mass


@kernel
def _lloyd(points: Array, weights: Array, centres: Array) -> tuple[Array, float]:
    count, axes = centres.shape
    total = 0.0
    for axis in range(axes):
        for i in range(weights.size):
            total += weights[i] * points[axis, i] * points[axis, i]
    slopes, offsets = np.empty((count, axes), np.float32), np.empty(count, np.float32)
    error = np.inf
    for _ in range(_MAX_ROUNDS):
        for j in range(count):
            square = 0.0
            for axis in range(axes):
                slopes[j, axis] = centres[j, axis]
                square += centres[j, axis] ** 2
            offsets[j] = -0.5 * square
        sums, mass = _class_sums(points, weights, best_class(points, slopes, offsets), count)
        previous, error = error, total
        for j in range(count):
            for axis in range(axes if mass[j] > 0 else 0):
                centres[j, axis] = sums[j, axis] / mass[j]
                error -= sums[j, axis] * centres[j, axis]
        if previous - error <= _TOLERANCE * abs(error):
            break
    return mass, error


@kernel
def _add_seeds(points: Array, weights: Array, given: Array, count: int) -> Array:
    axes, size = points.shape
    centres = np.empty((max(count, len(given)), axes))
    gaps, trial = np.full(size, np.inf, np.float32), np.empty(size, np.float32)
    candidate = np.empty(axes)
    total = 0.0
    for j in range(len(centres)):
        if j < len(given):
            for axis in range(axes):
                centres[j, axis] = given[j, axis]
        elif total <= 1e-9:
            return centres[:j]
        else:
            least, i, running = np.inf, -1, 0.0
            for draw in range(_TRIALS):
                while running <= (draw + 0.5) / _TRIALS * total and i < size - 1:
                    i += 1
                    running += weights[i] * gaps[i]
                for axis in range(axes):
                    candidate[axis] = points[axis, i]
                error = _error_with(points, weights, gaps, candidate, trial)
                if error < least:
                    least = error
                    for axis in range(axes):
                        centres[j, axis] = candidate[axis]
        total = _error_with(points, weights, gaps, centres[j], trial)
        gaps, trial = trial, gaps
    return centres


@kernel
def _error_with(points: Array, weights: Array, gaps: Array, centre: Array, out: Array) -> float:
    """Write each point's squared gap to its nearest centre, counting a new one, and sum them."""
    for i in range(out.size):
        out[i] = 0
    for axis in range(centre.size):
        values, at = points[axis], np.float32(centre[axis])
        for i in range(out.size):
            out[i] += (values[i] - at) * (values[i] - at)
    error = 0.0
    for i in range(out.size):
        out[i] = min(out[i], gaps[i])
        error += weights[i] * out[i]
    return error

"""Distances between places, and a few places that stand for many."""

import numpy as np

from napari_hueseg.core.types import Array


def squared_distances(first: Array, second: Array) -> Array:
    """The (..., m, n) squared distances between (..., m, d) and (..., n, d) points."""
    lengths = [np.sum(points * points, axis=-1) for points in (first, second)]
    products = first @ np.swapaxes(-2 * second, -1, -2)
    return products + lengths[0][..., :, None] + lengths[1][..., None, :]  # type: ignore[no-any-return]


def similarity(first: Array, second: Array) -> Array:
    """The Cauchy kernel: from 1 for equal points to 0 for distant ones."""
    return 1 / (1 + squared_distances(first, second))  # type: ignore[no-any-return]


def farthest_points(points: Array, weights: Array, most: int) -> Array:
    """The indices of up to ``most`` of (n, d) points that lie far apart and have much weight."""
    if len(points) <= most:
        return np.arange(len(points))
    nearest, chosen = np.full(len(points), 1e9), []
    lengths = (points * points).sum(axis=1)
    for _ in range(most):
        chosen.append(index := int((nearest * weights).argmax()))
        np.minimum(nearest, lengths + lengths[index] - 2 * (points @ points[index]), out=nearest)
    return np.unique(chosen)


def principal_axes(points: Array, weights: Array, count: int) -> Array:
    """(d, ``count``): the directions in which weighted (n, d) points lie furthest from 0."""
    return np.asarray(np.linalg.eigh((points.T * weights) @ points)[1][:, -count:])

"""How far apart two contexts are. The examples decide which parts of a context count most."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.base.types import Array
from napari_hueseg.bone import context
from napari_hueseg.bone.texture import COLOUR, GRAIN, PLANES, SHARES

#: What each scale, and each kind of plane, counts for before the examples have had their say.
SCALE_WEIGHTS = (0.7, 0.8, 0.5, 1.0)
KIND_WEIGHTS = (1.0, 0.9, 1.0)
#: Within a group of planes, variances are evened out by this power.
WHITENING = 0.65
#: The share of a group's weight that follows how well it tells the classes apart.
RELEVANCE = 0.7
#: Distances are measured along this many principal axes.
AXES = 32
#: Differences of about this many units are noise, however even a slide is.
_NOISE = 2.0

_GROUPS = [
    slice(scale * PLANES + kind.start, scale * PLANES + kind.stop)
    for scale in range(context.SCALES)
    for kind in (SHARES, COLOUR, GRAIN)
]


class Metric(NamedTuple):
    """Coordinates in which two places of a slide are a squared distance of about 1 apart."""

    projection: Array
    origin: Array

    @classmethod
    def of(
        cls,
        mean: Array,
        covariance: Array,
        contexts: Array,
        labels: Array,
        scale_weights: tuple[float, ...],
    ) -> "Metric":
        """From the spread of unmarked contexts, and the (n, 96) contexts and labels of dabs."""
        covariance = covariance + _NOISE**2 * np.eye(context.SIZE)
        whitening = np.zeros_like(covariance)
        for group in _GROUPS:
            variances, axes = np.linalg.eigh(covariance[group, group])
            gains = (variances + 0.01 * variances.max()) ** (-WHITENING / 2)
            whitening[group, group] = (axes * gains).T / np.sqrt(variances @ gains**2)
        points = contexts @ whitening.T
        merits = np.array([separation(points[:, group], labels, 1.0) for group in _GROUPS])
        weights = np.outer(scale_weights, KIND_WEIGHTS).ravel()
        weights *= 1 - RELEVANCE + RELEVANCE * (merits + 1e-9) / (merits.mean() + 1e-9)
        for group, weight in zip(_GROUPS, weights / weights.sum() / 2, strict=True):
            whitening[group] *= np.sqrt(weight)
        offsets = (contexts - mean) @ whitening.T
        spread = whitening @ covariance @ whitening.T + offsets.T @ offsets / len(offsets)
        projection = np.linalg.eigh(spread)[1][:, -AXES:].T @ whitening
        return cls(projection, -projection @ mean)

    def __call__(self, contexts: Array) -> Array:
        return np.asarray(contexts @ self.projection.T + self.origin)


def separation(points: Array, labels: Array, variance: float) -> float:
    """The squared distance between classes of (n, d) points over their spread, and the slide's."""
    classes = [points[labels == label] for label in np.unique(labels)]
    between = np.var([members.mean(axis=0) for members in classes], axis=0).sum()
    within = np.mean([members.var(axis=0).sum() for members in classes])
    return float(4 * between / (2 * within + variance))


def squared_gaps(first: Array, second: Array) -> Array:
    """The (m, n) squared distances between (m, d) and (n, d) points."""
    gaps = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.asarray(np.maximum(gaps, 0))

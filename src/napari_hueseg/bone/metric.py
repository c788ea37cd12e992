"""How far apart two contexts are. The examples decide which parts of a context count most."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.base.types import Array
from napari_hueseg.bone import context
from napari_hueseg.bone.colours import opponent
from napari_hueseg.bone.dabs import Dabs
from napari_hueseg.bone.lessons import PARTS
from napari_hueseg.bone.texture import COLOUR, GRAIN, PLANES, SHARES

#: What each scale, and each kind of plane, counts for before the examples have had their say.
SCALE_WEIGHTS = (0.6, 0.8, 0.7, 1.0)
KIND_WEIGHTS = (1.0, 0.9, 1.0)
#: On a strange slide those of colour count for less, since a stain changes them most.
STRANGE_KINDS = (0.35, 0.6, 1.0)
#: Within a group of planes, variances are evened out by this power.
WHITENING = 0.8
#: The share of a group's weight that follows how well it tells the classes apart.
RELEVANCE = 0.8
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
    #: The factor that does the same for I, C1 and C2, and what a pixel's colour counts for.
    colour_unit: float
    colour_merit: float

    @classmethod
    def of(
        cls, dabs: Dabs, colours: Array, contexts: Array, typical: Array, strangeness: float = 0.0
    ) -> "Metric":
        """From dabs, a sample of the slide's RGB and contexts, and the taught slides' contexts."""
        mean = (contexts.mean(axis=0) + typical.mean(axis=0)) / 2
        covariance = _NOISE**2 * np.eye(context.SIZE)
        for offsets in (contexts - mean, typical - mean):
            covariance += offsets.T @ offsets / len(offsets) / 2
        whitening = np.zeros_like(covariance)
        for group in _GROUPS:
            variances, axes = np.linalg.eigh(covariance[group, group])
            gains = (variances + 0.01 * variances.max()) ** (-WHITENING / 2)
            whitening[group, group] = (axes * gains).T / np.sqrt(variances @ gains**2)
        marked = opponent(dabs.colours.reshape(-1, 3))
        variance = (opponent(colours).var(axis=0).sum() + marked.var(axis=0).sum()) / 2 + 25
        starts = [group.start for group in _GROUPS]
        merits = np.append(
            _separation(dabs.contexts @ whitening.T, dabs.labels, starts),
            _separation(marked / np.sqrt(variance), dabs.labels.repeat(PARTS), [0]),
        )
        merits = (merits + 1e-9) / (merits[:-1].mean() + 1e-9)
        merits = 1 - RELEVANCE + RELEVANCE * np.minimum(merits, 4)
        kinds = np.power(STRANGE_KINDS, strangeness) * KIND_WEIGHTS
        weights = np.outer(SCALE_WEIGHTS, kinds).ravel() * merits[:-1]
        for group, weight in zip(_GROUPS, weights / weights.sum() / 2, strict=True):
            whitening[group] *= np.sqrt(weight)
        offsets = (dabs.contexts - mean) @ whitening.T
        spread = whitening @ covariance @ whitening.T + offsets.T @ offsets / len(offsets)
        projection = np.linalg.eigh(spread)[1][:, -AXES:].T @ whitening
        return cls(projection, -projection @ mean, (2 * variance) ** -0.5, merits[-1])

    def __call__(self, contexts: Array) -> Array:
        return np.asarray(contexts @ self.projection.T + self.origin)

    def scaled(self, rate: float) -> "Metric":
        """With the squared distances between contexts multiplied."""
        return self._replace(projection=self.projection * rate**0.5, origin=self.origin * rate**0.5)


def _separation(points: Array, labels: Array, starts: list[int]) -> Array:
    """For groups of axes: the squared gap between classes, over their spread and the slide's."""
    classes = [points[labels == label] for label in np.unique(labels)]
    between = np.add.reduceat(np.var([members.mean(axis=0) for members in classes], axis=0), starts)
    within = np.add.reduceat(np.mean([members.var(axis=0) for members in classes], axis=0), starts)
    return np.asarray(4 * between / (2 * within + 1))


def likeness(first: Array, second: Array) -> Array:
    """(m, n) values from 1 for equal points to 0 for distant ones."""
    gaps = squared_gaps(first, second)
    gaps += 1
    return np.asarray(np.reciprocal(gaps, out=gaps))


def squared_gaps(first: Array, second: Array) -> Array:
    """The (m, n) squared distances between (m, d) and (n, d) points."""
    gaps = first @ (-2.0 * second.T)
    gaps += (first**2).sum(axis=1)[:, None]
    gaps += (second**2).sum(axis=1)
    return np.asarray(np.maximum(gaps, 0, out=gaps))

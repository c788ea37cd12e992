"""How far apart two contexts are. The examples decide which parts of a context count most."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.classify import context
from napari_hueseg.classify.colours import opponent
from napari_hueseg.classify.dabs import Dabs
from napari_hueseg.classify.lessons import PARTS
from napari_hueseg.classify.sample import Seen
from napari_hueseg.classify.settings import Settings
from napari_hueseg.classify.texture import COLOUR, GRAIN, PLANES, SHAPES, SHARES
from napari_hueseg.core.types import Array

#: Within a group of planes, variances are evened out by this power.
WHITENING = 0.67
#: The share of a group's weight that follows how well it tells the classes apart.
RELEVANCE = 0.63
#: Added to the spread within classes, and to the variances in the fit of the best direction.
LEAST_SPREAD, DIRECTION_RIDGE = 0.33, 0.03
#: Distances are measured along this many principal axes.
AXES = 28
#: Differences of about this many units are noise, however even a slide is.
_NOISE = 2.0

#: The planes of one scale that are weighed together. Each shape stands alone.
_KINDS = [SHARES, COLOUR, GRAIN, *(slice(i, i + 1) for i in range(SHAPES.start, SHAPES.stop))]
_STARTS = [scale * PLANES + kind.start for scale in range(context.SCALES) for kind in _KINDS]
_SIZES = np.diff([*_STARTS, context.SIZE])


class Spread(NamedTuple):
    """How contexts vary over a slide and the taught ones, before any dab has had its say."""

    mean: Array
    covariance: Array
    #: Takes each group of planes to a total variance of 1.
    whitening: Array

    @classmethod
    def of(cls, seen: Seen, typical: Seen) -> Spread:
        mean = (seen.contexts.mean(axis=0) + typical.contexts.mean(axis=0)) / 2
        covariance = _NOISE**2 * np.eye(context.SIZE)
        for offsets in (seen.contexts - mean, typical.contexts - mean):
            covariance += offsets.T @ offsets / len(offsets) / 2
        whitening = np.diag(covariance.diagonal() ** -0.5)
        for start, size in zip(_STARTS, _SIZES, strict=True):
            if size > 1:
                group = np.s_[start : start + size, start : start + size]
                variances, axes = np.linalg.eigh(covariance[group])
                gains = (variances + 0.01 * variances.max()) ** (-WHITENING / 2)
                whitening[group] = (axes * gains).T / np.sqrt(variances @ gains**2)
        return cls(mean, covariance, whitening)

    def projection(self, settings: Settings, merits: Array | float = 1.0) -> Array:
        """Takes two places of a slide to a squared distance of about 1."""
        weights = _weights(settings) * merits
        factors = np.sqrt(weights / weights.sum() / 2).repeat(_SIZES)
        return np.asarray(self.whitening * factors[:, None])


class Metric(NamedTuple):
    """Coordinates in which two places of a slide are a squared distance of about 1 apart."""

    projection: Array
    origin: Array
    #: The factor that does the same for I, C1 and C2, and what a pixel's colour counts for.
    colour_unit: float
    colour_merit: float

    @classmethod
    def of(cls, dabs: Dabs, seen: Seen, spread: Spread, settings: Settings) -> Metric:
        offsets, unit = dabs.contexts - spread.mean, colour_unit(dabs.colours, seen)
        marked = opponent(dabs.colours.reshape(-1, 3)) * unit * np.sqrt(2)
        merits = np.append(
            _separation(offsets @ spread.whitening.T, dabs.labels, _STARTS),
            _separation(marked, dabs.labels.repeat(PARTS), [0]),
        )
        merits /= np.average(merits[:-1], weights=_weights(settings)) + 1e-6
        merits = 1 - RELEVANCE + RELEVANCE * np.minimum(merits, 4)
        axes = spread.projection(settings, merits[:-1])
        best = _directions(offsets @ axes.T, dabs.labels) @ axes
        axes = np.vstack([axes, np.sqrt(settings.direction) * best])
        covariance = spread.covariance + offsets.T @ offsets / len(offsets)
        projection = np.linalg.eigh(axes @ covariance @ axes.T)[1][:, -AXES:].T @ axes
        return cls(projection, -projection @ spread.mean, unit, merits[-1])

    def __call__(self, contexts: Array) -> Array:
        return np.asarray(contexts @ self.projection.T + self.origin)

    def with_colour(self, contexts: Array, rgb: Array) -> Array:
        """The coordinates of n places, followed by those of their (n, 3) colours."""
        return np.hstack([self(contexts), opponent(rgb) * self.colour_unit])

    def scaled(self, rate: float) -> Metric:
        """With the squared distances between contexts multiplied."""
        return self._replace(projection=self.projection * rate**0.5, origin=self.origin * rate**0.5)


def colour_unit(marked: Array, seen: Seen) -> float:
    """What takes I, C1 and C2 to a squared distance of about 1, given (..., 3) ``marked`` RGB."""
    variances = (opponent(rgb.reshape(-1, 3)).var(axis=0).sum() for rgb in (marked, seen.colours))
    return float((sum(variances) + 50) ** -0.5)


def _weights(settings: Settings) -> Array:
    """What each group of planes counts for before the dabs have had their say."""
    kinds = [settings.shares, settings.colour, settings.grain]
    kinds += [settings.shape] * (len(_KINDS) - len(kinds))
    return np.outer(settings.scales, kinds).ravel()


def _directions(points: Array, labels: Array) -> Array:
    """For each class, the linear function of (n, d) points that best tells it from the rest."""
    points = points - points.mean(axis=0)
    members = labels[:, None] == np.unique(labels)
    normal = points.T @ points / len(points) + DIRECTION_RIDGE * np.eye(points.shape[1])
    return np.asarray(np.sqrt(2) * np.linalg.solve(normal, points.T @ members / len(points)).T)


def _separation(points: Array, labels: Array, starts: list[int]) -> Array:
    """For groups of axes: the squared gap between classes, over their spread and the slide's."""
    classes = [points[labels == label] for label in np.unique(labels)]
    between = np.add.reduceat(np.var([members.mean(axis=0) for members in classes], axis=0), starts)
    within = np.add.reduceat(np.mean([members.var(axis=0) for members in classes], axis=0), starts)
    return np.asarray(4 * between / (2 * within + LEAST_SPREAD))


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

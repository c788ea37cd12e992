"""Kernel ridge regression by the subset of regressors. Scores are leads over the last class."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.lessons import PARTS
from napari_hueseg.classify.metric import likeness
from napari_hueseg.core.types import Array


class Basis(NamedTuple):
    """The functions that scores are sums of: one for each colour of each centre."""

    #: The parts of likeness: colour alone, context alone, and both together.
    mix: tuple[float, ...]
    centres: Array
    #: For each function: its (n, 3) colour, and the index of its centre.
    colours: Array
    owners: Array

    def at(self, points: Array, colours: Array) -> Array:
        """The value of each function at places with these coordinates and colours."""
        alone, context, both = self.mix
        by_colour = likeness(colours, self.colours)
        by_context = likeness(points, self.centres)[:, self.owners]
        return np.asarray(alone * by_colour + by_context * (context + both * by_colour) + 1)

    def penalty(self) -> Array:
        """The matrix that keeps a solution smooth."""
        among = self.at(self.centres[self.owners], self.colours)
        return np.asarray(among + 1e-4 * np.eye(len(among)))

    def weights(self, solution: Array, shades: Array) -> Array:
        """(classes - 1, shades, centres + 1): what likeness to a centre adds, then a constant."""
        alone, context, both = self.mix
        alike = likeness(shades, self.colours) * solution.T[:, None]
        owned = self.owners[:, None] == np.arange(len(self.centres))
        by_centre = (both * alike + context * solution.T[:, None]) @ owned
        return np.dstack([by_centre, alone * alike.sum(axis=2) + solution.sum(axis=0)[:, None]])


class Equations(NamedTuple):
    """The normal equations of some weighted places."""

    left: Array
    right: Array

    @classmethod
    def of(cls, rows: Array, weights: Array | float, leads: Array) -> Equations:
        """From the basis at n places, their weights, and their (n, classes - 1) wanted scores."""
        weighted = rows.T * weights
        return cls(weighted @ rows, weighted @ leads)

    def plus(self, other: Equations) -> Equations:
        return Equations(self.left + other.left, self.right + other.right)

    def solved(self, penalty: Array) -> Array:
        return np.linalg.solve(self.left + penalty, self.right)


def leads_of(chances: Array) -> Array:
    """The (n, classes - 1) scores that stand for (n, classes) chances."""
    return np.asarray(chances[:, :-1] - chances[:, -1:])


def chances_of(leads: Array, sharpness: float) -> Array:
    """(n, classes) chances from (n, classes - 1) scores."""
    scores = np.pad(leads, ((0, 0), (0, 1)))
    odds = np.exp(sharpness * (scores - scores.max(axis=1, keepdims=True)))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def left_out_leads(rows: Array, weights: Array, one_hot: Array, penalty: Array) -> Array:
    """By how much each dab's class leads in a fit without it, from the hat matrix's 3×3 blocks.

    ``rows`` is the basis at the thirds of n dabs, whose weights are (n, 3).
    """
    count, targets = len(weights), leads_of(one_hot).repeat(PARTS, axis=0)
    weighted = rows.T * weights.ravel()
    inverse = np.linalg.solve(weighted @ rows + penalty, weighted)
    hat = rows.reshape(count, PARTS, -1) @ inverse.reshape(-1, count, PARTS).transpose(1, 0, 2)
    residuals = (targets - rows @ (inverse @ targets)).reshape(count, PARTS, -1)
    thirds = targets.reshape(residuals.shape) - np.linalg.solve(np.eye(PARTS) - hat, residuals)
    scores = (thirds * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    scores = np.pad(scores, ((0, 0), (0, 1)))
    return np.asarray((scores * one_hot).sum(axis=1) - (scores - 1e3 * one_hot).max(axis=1))


def far_apart(points: Array, claims: Array, most: int) -> Array:
    """The sorted indices of points that lie far apart and have strong claims."""
    if len(points) <= most:
        return np.arange(len(points))
    gaps, chosen = np.full(len(points), 1e9), []
    lengths = (points**2).sum(axis=1)
    for _ in range(most):
        chosen.append(index := int((gaps * claims).argmax()))
        np.minimum(gaps, lengths + lengths[index] - 2 * (points @ points[index]), out=gaps)
    return np.unique(chosen)

"""Classifiers that give each class a linear score. Every model in the package ends in one.

Points are (d, n) float32 arrays. Scores are summed in a fixed order rather than by BLAS, so a
point's class never depends on which other points it is classified with.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array


class Linear(NamedTuple):
    """Class ``j`` scores ``slopes[j] @ point + offsets[j]``, and the highest score wins."""

    slopes: Array
    offsets: Array

    @classmethod
    def nearest(cls, centres: Array) -> Linear:
        """Assign points to the nearest of (k, d) centres."""
        return cls(centres, -0.5 * np.vecdot(centres, centres))

    @classmethod
    def discriminant(cls, centres: Array, covariance: Array, priors: Array) -> Linear:
        """Linear discriminant analysis: Gaussian classes that share one covariance."""
        slopes = np.linalg.solve(covariance, centres.T).T
        return cls(slopes, np.log(priors) - 0.5 * np.vecdot(slopes, centres))

    def classify(self, points: Array) -> Array:
        """The uint8 index of each point's class."""
        labels = np.empty(points.shape[1], np.uint8)
        best_class(np.ascontiguousarray(points, np.float32), *self._single(), scratch(), labels)
        return labels

    def posterior(self, points: Array) -> Array:
        """(k, n) probabilities that sum to 1, taking the scores as log-likelihoods."""
        slopes, offsets = self._single()
        scores = np.repeat(offsets[:, None], points.shape[1], axis=1)
        for slope, values in zip(slopes.T, points, strict=True):
            scores += slope[:, None] * values
        scores -= scores.max(axis=0)
        np.exp(np.maximum(scores, -60, out=scores), out=scores)
        scores /= scores.sum(axis=0)
        return scores

    def take(self, classes: Array) -> Linear:
        """Keep these classes, in this order."""
        return Linear(self.slopes[classes], self.offsets[classes])

    def _single(self) -> tuple[Array, Array]:
        return np.ascontiguousarray(self.slopes, np.float32), self.offsets.astype(np.float32)


def scratch() -> Array:
    """Room for the scores that ``best_class`` works on at a time."""
    return np.empty((2, 1024), np.float32)


def rgb_labeller(model: Linear) -> Callable[[Array], Array]:
    """From a classifier of RGB, the function from (h, w, 3) uint8 colours to labels from 1.

    Scores are 32-bit integers with the label in their lowest seven bits, so that the highest score
    names its class.
    """
    slopes: Array
    offsets: Array
    slopes, offsets = (part - part.mean(axis=0) for part in model)
    scale = 2**23 / max((255 * np.abs(slopes).sum(axis=1) + np.abs(offsets)).max(), 1e-9)
    slopes, offsets = (np.rint(part * scale).astype(np.int32) << 7 for part in (slopes, offsets))
    offsets += np.arange(1, len(offsets) + 1, dtype=np.int32)

    def label(rgb: Array) -> Array:
        out = np.empty(rgb.shape[:2], np.uint8)
        _label_rgb(rgb.reshape(-1), slopes, offsets, out.reshape(-1))
        return out

    return label


@kernel
def _label_rgb(rgb: Array, slopes: Array, offsets: Array, out: Array) -> None:
    red, green, blue = np.empty(1024, np.uint8), np.empty(1024, np.uint8), np.empty(1024, np.uint8)
    best = np.empty(1024, np.int32)
    for start in range(0, out.size, 1024):
        labels, pixels = out[start : start + 1024], rgb[3 * start :]
        for i in range(labels.size):
            red[i], green[i], blue[i] = pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2]
        for i in range(labels.size):
            best[i] = -(2**31)
        for j in range(len(offsets)):
            r, g, b, offset = slopes[j, 0], slopes[j, 1], slopes[j, 2], offsets[j]
            for i in range(labels.size):
                best[i] = max(best[i], np.int32(offset + r * red[i] + g * green[i] + b * blue[i]))
        for i in range(labels.size):
            labels[i] = best[i] & 127


@kernel
def best_class(points: Array, slopes: Array, offsets: Array, scores: Array, out: Array) -> None:
    """``Linear.classify`` for other kernels."""
    score, best = scores[0], scores[1]
    for start in range(0, out.size, score.size):
        labels = out[start : start + score.size]
        for j in range(len(offsets)):
            offset = offsets[j]
            for i in range(labels.size):
                score[i] = offset
            for axis in range(len(points)):
                values, factor = points[axis, start:], slopes[j, axis]
                for i in range(labels.size):
                    score[i] += factor * values[i]
            for i in range(labels.size):
                new, old, label = score[i], best[i], labels[i]
                wins = (new > old) | (j == 0)
                labels[i] = np.uint8(j) if wins else label
                best[i] = new if wins else old

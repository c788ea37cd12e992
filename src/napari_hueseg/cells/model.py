"""From lessons to detectors: the size of each class, and a logistic regression for its centres."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from napari_hueseg.cells import features
from napari_hueseg.cells.lessons import DIAMETERS, CellLesson
from napari_hueseg.core.types import Array

#: A cell's diameter, as a share of that at which ``features.BLOB`` answers most.
_OF_BLOB = 0.76
#: Classes whose diameters are within this ratio are searched for together.
_ALIKE = 2.4
#: The total weights of a class's dabs and of each kind of counterexample.
_CELLS, _NOT_CELLS = 40.0, 60.0
#: The ridge penalty for one dab. It falls with the root of their number.
_RIDGE = 18.0


class Detector(NamedTuple):
    """For the k classes of about one size."""

    #: In full-resolution pixels of the slide that is searched.
    diameter: float
    labels: Array
    #: (k, features + 1): weights and intercept of the log odds that a place is a cell's centre.
    centres: Array
    #: The same for each class against the others.
    classes: Array
    #: (k,): the median log odds of each class's dabs.
    dabbed: Array


class _Dabs:
    """All lessons' dabs. Diameters are in pixels of the finest of the taught slides."""

    def __init__(self, lessons: Sequence[CellLesson]) -> None:
        # Sorted, so that the lessons' order changes no sum.
        self.lessons = sorted(lessons, key=lambda lesson: (lesson.dabs, lesson.labels))
        self.labels = np.concatenate([lesson.labels for lesson in self.lessons])
        self.pixel_size = min((i.pixel_size for i in lessons if i.pixel_size), default=None)

    def in_pixels(self, diameter: float, pixel_size: float | None) -> float:
        """A diameter on another slide. If either scale is not known, they count as the same."""
        return diameter * (self.pixel_size / pixel_size if self.pixel_size and pixel_size else 1)

    def at(self, diameter: float) -> tuple[Array, Array]:
        """The features of the dabs, and of the unmarked places."""
        found = [i.at(self.in_pixels(diameter, i.pixel_size)) for i in self.lessons]
        return np.vstack([dabs for dabs, _ in found]), np.vstack([rest for _, rest in found])


@lru_cache(4)
def detectors(
    lessons: tuple[CellLesson, ...], cells: tuple[int, ...], pixel_size: float | None
) -> list[Detector]:
    """For the labels ``cells`` that have dabs, on a slide with pixels of a size. Largest first."""
    taught = sorted({label for lesson in lessons for label in lesson.labels} & set(cells))
    if not taught:
        return []
    dabs, found = _Dabs(lessons), []
    by_diameter = np.array([dabs.at(diameter)[0] for diameter in DIAMETERS])
    sizes = {label: _diameter(by_diameter[:, dabs.labels == label]) for label in taught}
    while sizes:
        alike = [label for label in sizes if sizes[label] * _ALIKE > max(sizes.values())]
        diameter = math.prod(sizes.pop(label) for label in alike) ** (1 / len(alike))
        fitted = _fitted(*dabs.at(diameter), dabs.labels, alike)
        found.append(Detector(dabs.in_pixels(diameter, pixel_size), np.array(alike), *fitted))
    return found


def _diameter(by_diameter: Array) -> float:
    """Lindeberg's scale selection, on the (diameters, n, features) of a class's dabs.

    The first strong peak counts, because a later one is the tissue that the cells lie in.
    """
    strength = np.linalg.norm(by_diameter[:, :, features.BLOB].mean(axis=1), axis=1)
    best = np.argmax((np.diff(strength, append=0) <= 0) & (strength >= 0.6 * strength.max()))
    offset = 0.0
    if 0 < best < len(strength) - 1:
        before, peak, after = strength[best - 1 : best + 2]
        offset = (after - before) / (2 * (2 * peak - before - after))
    return float(max(_OF_BLOB * DIAMETERS[best] * 2 ** (offset / 2), DIAMETERS[0]))


def _fitted(
    dabs: Array, unmarked: Array, labels: Array, alike: list[int]
) -> tuple[Array, Array, Array]:
    """Unmarked places count as examples of no cell, since few of them are a cell's centre."""
    scale, is_alike = unmarked.std(axis=0) + 0.01, np.isin(labels, alike)
    centres, classes, dabbed = [], [], []
    for label in alike:
        own, rivals = dabs[labels == label], dabs[is_alike & (labels != label)]
        others = dabs[~is_alike & (labels > 0)]
        centres.append(_logistic(scale, own, (others, _NOT_CELLS), (unmarked, _NOT_CELLS)))
        classes.append(_logistic(scale, own, (rivals, _CELLS)))
        dabbed.append(np.median(own @ centres[-1][:-1]) + centres[-1][-1])
    return np.array(centres), np.array(classes), np.array(dabbed)


def _logistic(scale: Array, own: Array, *against: tuple[Array, float]) -> Array:
    """Ridge logistic regression, by Newton's method. Each group of rows has a total weight."""
    groups = [(own, _CELLS), *against]
    rows = np.vstack([values for values, _ in groups]) / scale
    rows = np.column_stack([rows, np.ones(len(rows))])
    weights = np.concatenate(
        [np.full(len(some), total / max(len(some), 1)) for some, total in groups]
    )
    wanted, fit = np.arange(len(rows)) < len(own), np.zeros(rows.shape[1])
    ridge = np.diag([_RIDGE / math.sqrt(len(own))] * len(scale) + [1e-3])
    for _ in range(10):
        chance = expit(rows @ fit)
        curvature = (rows.T * (weights * chance * (1 - chance))) @ rows + ridge
        fit -= np.linalg.solve(curvature, rows.T @ (weights * (chance - wanted)) + ridge @ fit)
    return np.asarray(fit / np.append(scale, 1), np.float32)

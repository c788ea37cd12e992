"""Labelling pixels with a recipe's classes, as fitted for one slide.

The classes are layers. The lowest fills the tissue, and each further one takes the pixels that it
wins against those below it. A layer never sees the dabs of a higher one, so teaching fat cannot
move the border between bone and osteoid. Those two are found together and then told apart, so that
neither a gap nor a rim of bone appears beside a seam.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.features.columns import PLANES
from napari_hueseg.classify.features.context import Contexts, Scales, doubled
from napari_hueseg.classify.features.density import Stain, density_of
from napari_hueseg.classify.fit.regression import TERMS, Scorer, fitted
from napari_hueseg.classify.stain.adaptation import Adapted, Comparison
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.roles import Role, Roles
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.windows import Window

#: The order of the layers. Classes with one role lie in the order of their labels.
_ORDER: dict[Role, int] = {"background": 0, "bone": 1, "osteoid": 2, "fat": 4, "cells": 5}
_OTHER_ROLES = 3
#: In a larger batch, BLAS rounds a row by its place in it, which would depend on the tile.
_BATCH = 8
_DENSITY = density_of(np.arange(256))


class Layer(NamedTuple):
    label: int
    #: The only class that it may take pixels from, or 0 for all.
    within: int
    scorer: Scorer
    adapted: Adapted


@dataclass(frozen=True, eq=False)
class Classifier:
    """A pixel depends on those within ``scales.halo``, on the grid of ``scales.align``."""

    stain: Stain = field(repr=False)
    scales: Scales
    #: The label of the lowest class, and the layers over it.
    base: int
    layers: tuple[Layer, ...] = field(repr=False)

    @classmethod
    def of(cls, comparison: Comparison, roles: Sequence[Role], scales: Scales) -> Classifier:
        taught = {label for lesson in comparison.lessons for label in lesson.labels}
        background = {label for label, role in enumerate(roles, 1) if role == "background"}
        order = sorted(
            taught | background, key=lambda i: (_ORDER.get(roles[i - 1], _OTHER_ROLES), i)
        )
        ids, layers = Roles.of(roles), []
        bone = [label for label in (ids.bone, ids.osteoid) if label in taught]
        for count, label in enumerate(order[1:], 1):
            within = bone[0] if label in bone[1:] else 0
            wanted = bone if label in bone[:1] else [label]
            # Fat is never taken for osteoid, whose dabs would only shift its other borders.
            below = [i for i in order[:count] if (label, i) != (ids.fat, ids.osteoid)]
            adapted = Adapted.of(comparison, bone if within else below + wanted)
            scorer = fitted(adapted, wanted, with_glass=bool(background) and not within)
            layers.append(Layer(label, within, scorer, adapted))
        return cls(comparison.sample.stain, scales, order[0], tuple(layers))

    def scores(self, features: Array) -> Array:
        """The (layers, n) scores of (n, ``SIZE``) features."""
        return np.reshape([layer.scorer(features) for layer in self.layers], (-1, len(features)))

    def decided(self, scores: Array, skipped: Sequence[int] = ()) -> Array:
        """uint8 labels from (layers, ...) scores, as if there were no ``skipped`` labels."""
        labels = np.full(scores.shape[1:], self.base, np.uint8)
        for layer, score in zip(self.layers, scores, strict=True):
            if layer.label not in skipped:
                taken = (score > 0) & (labels == layer.within) if layer.within else score > 0
                labels += taken.view(np.uint8) * (np.uint8(layer.label) - labels)
        return labels

    def uncertainty(self, scores: Array) -> Array:
        """From (layers, ...) scores: 0 where the class is certain, up to 1 for a toss-up."""
        margin, labels = np.ones(scores.shape[1:], np.float32), self.decided(scores)
        for layer, score in zip(self.layers, scores, strict=True):
            if layer.within:
                either = np.isin(labels, (layer.within, layer.label))
                margin = np.where(either, np.minimum(margin, np.abs(score)), margin)
            else:
                margin = np.where(score > 0, score, np.minimum(margin, -score))
        return np.asarray(np.square(1 - np.minimum(margin, 1)), np.float32)

    def scored(self, contexts: Contexts, parts: Sequence[Window]) -> Iterator[tuple[Window, Array]]:
        """The (layers, h, w) scores of some parts of a tile."""
        scorers, (smooth, cell, *_) = [_Quick.of(layer.scorer) for layer in self.layers], contexts

        def score(part: Window) -> tuple[Window, Array]:
            around = part.grown(cell // 2, smooth.shape[:2], cell)
            cells = [slice(each.start // cell, -(-each.stop // cell)) for each in around.slices]
            out = np.empty((len(scorers), *part.shape), np.float32)
            rows = smooth.reshape(len(smooth), -1)[part.top : part.bottom]
            place = part.top - around.top, part.left - around.left, part.left, cell
            for scorer, scores in zip(scorers, out, strict=True):
                slopes = scorer.slopes_at(contexts, *cells)
                _score(rows, slopes, *place, _DENSITY, scorer.colour, scorer.quadratic, scores)
            return part, out

        return thread_map(score, parts)


class _Quick(NamedTuple):
    """A ``Scorer`` in single precision, rearranged to score many cells by two matrix products."""

    colour: Array
    quadratic: Array
    #: Take the finest scale, and the others, to their coordinates. The last is a sum of both.
    fine: Array
    coarse: Array
    origin: Array
    #: Takes all those, their squared length and 1 to 1 + the squared distance to each centre.
    distances: Array
    slopes: Array

    @classmethod
    def of(cls, scorer: Scorer) -> _Quick:
        centres = scorer.centres
        lengths, projection = np.square(centres).sum(axis=1), scorer.projection
        parts = (
            np.vstack([scorer.colour_matrix, scorer.colour_offset]),
            scorer.quadratic,
            projection[:PLANES, [*range(PLANES), -1]],
            projection[PLANES:, PLANES:],
            np.insert(scorer.origin, PLANES, 0),
            np.vstack([-2 * centres.T, np.ones_like(lengths), 1 + lengths]),
            scorer.slopes,
        )
        return cls(*(np.ascontiguousarray(part, np.float32) for part in parts))

    def slopes_at(self, contexts: Contexts, rows: slice, columns: slice) -> Array:
        """The (h, w, ``TERMS``) coefficients of some cells."""
        top, left = (max(cells.start // 2 - 1, 0) for cells in (rows, columns))
        fine = _product(contexts.fine[rows, columns], self.fine) + self.origin[: PLANES + 1]
        coarse = contexts.coarse[top : rows.stop // 2 + 1, left : columns.stop // 2 + 1]
        coarse = doubled(_product(coarse, self.coarse) + self.origin[PLANES + 1 :])
        coarse = coarse[rows.start - 2 * top :, columns.start - 2 * left :]
        points = np.empty((*fine.shape[:2], len(self.distances)), np.float32)
        points[..., :PLANES], points[..., PLANES:-2] = (
            fine[..., :-1],
            coarse[: len(fine), : fine.shape[1]],
        )
        points[..., -3] += fine[..., -1]
        points[..., -2], points[..., -1] = np.vecdot(points[..., :-2], points[..., :-2]), 1
        alike = _product(points, self.distances)
        return _product(np.reciprocal(alike, out=alike), self.slopes)


def _product(cells: Array, matrix: Array) -> Array:
    """``cells @ matrix`` in batches of one size, so that no value depends on its tile.

    BLAS multiplies so small a batch on the calling thread, and leaves the others to their work.
    """
    rows = cells.reshape(-1, len(matrix))
    whole, rest = divmod(len(rows), _BATCH)
    out = np.empty((whole + 1, _BATCH, matrix.shape[1]), np.float32)
    np.matmul(rows[: whole * _BATCH].reshape(whole, _BATCH, len(matrix)), matrix, out=out[:-1])
    last = np.zeros((_BATCH, len(matrix)), np.float32)
    last[:rest] = rows[whole * _BATCH :]
    out[-1] = last @ matrix
    return out.reshape(-1, matrix.shape[1])[: len(rows)].reshape(*cells.shape[:-1], -1)


@kernel
def _score(
    rows: Array,
    slopes: Array,
    top: int,
    left: int,
    start: int,
    cell: int,
    table: Array,
    colour: Array,
    quadratic: Array,
    out: Array,
) -> None:
    """``Scorer`` for the pixels of (h, 3 W) ``rows`` from column ``start`` on.

    The first lies at ``top`` and ``left`` in the grid of ``slopes``, which are interpolated.
    """
    height, width = out.shape
    one = np.float32(1)
    firsts, parts = np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        place = min(max((left + x + 0.5) / cell - 0.5, 0), slopes.shape[1] - 1)
        firsts[x], parts[x] = int(place), place - int(place)
    wide, work = np.empty((2, TERMS, width), np.float32), np.empty((4, width), np.float32)
    reds, greens, blues, line, widened = work[0], work[1], work[2], work[3], -1
    (m0, m1, m2), (m3, m4, m5), (m6, m7, m8), (o0, o1, o2) = (
        colour[0],
        colour[1],
        colour[2],
        colour[3],
    )
    q0, q1, q2, q3, q4, q5, q6, q7, q8, q9, q10, q11, q12, q13, q14 = quadratic
    for y in range(height):
        place = min(max((top + y + 0.5) / cell - 0.5, 0), len(slopes) - 1)
        first, down = int(place), np.float32(place - int(place))
        for row in range(max(widened + 1, first), first + 2):
            cells, last = slopes[min(row, len(slopes) - 1)], np.uint32(slopes.shape[1] - 1)
            for x in range(width):
                before, after = firsts[x], min(np.uint32(firsts[x] + 1), last)
                for i in range(TERMS):
                    value = cells[before, i]
                    wide[row % 2, i, x] = value + parts[x] * (cells[after, i] - value)
            widened = row
        pixels, scores = rows[y, 3 * start :], out[y]
        for x in range(width):
            reds[x] = table[pixels[3 * x]]
            greens[x] = table[pixels[3 * x + 1]]
            blues[x] = table[pixels[3 * x + 2]]
        for x in range(width):
            red, green, blue = reds[x], greens[x], blues[x]
            a = red * m0 + green * m3 + blue * m6 + o0
            b = red * m1 + green * m4 + blue * m7 + o1
            c = red * m2 + green * m5 + blue * m8 + o2
            scale = (one + one) / (one + a * a + b * b + c * c)
            a, b, c, d = a * scale, b * scale, c * scale, scale - one
            reds[x], greens[x], blues[x], line[x] = a, b, c, d
            total = q0 + a * (q1 + a * q5 + b * q6 + c * q7 + d * q8)
            total += b * (q2 + b * q9 + c * q10 + d * q11) + c * (q3 + c * q12 + d * q13)
            scores[x] = total + d * (q4 + d * q14)
        upper, lower = wide[first % 2, 0], wide[1 - first % 2, 0]
        for x in range(width):
            scores[x] += upper[x] + down * (lower[x] - upper[x])
        for i in range(1, TERMS):
            upper, lower, terms = wide[first % 2, i], wide[1 - first % 2, i], work[i - 1]
            for x in range(width):
                scores[x] += terms[x] * (upper[x] + down * (lower[x] - upper[x]))

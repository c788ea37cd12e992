"""A fit's score for every pixel: coefficients for each cell of a grid, then each pixel's colour.

Every sum is added in a fixed order. BLAS would round a value by its place in the tile.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.features.columns import PLANES, SCALES
from napari_hueseg.classify.features.context import Contexts, either_side
from napari_hueseg.classify.features.density import density_of
from napari_hueseg.classify.fit.regression import TERMS, Scorer
from napari_hueseg.classify.patch import Patch
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.image.windows import Window

_DENSITY = density_of(np.arange(256))


class PixelScorer(NamedTuple):
    """A ``Scorer`` in single precision, whose coordinates are found scale by scale."""

    colour: Array
    quadratic: Array
    #: (``SCALES``, coordinates, ``PLANES``).
    projections: Array
    #: Takes the coordinates, their squared length and 1 to 1 + the squared distance to each centre.
    distances: Array
    slopes: Array

    @classmethod
    def of(cls, scorer: Scorer) -> PixelScorer:
        centres = scorer.centres - scorer.origin
        lengths = np.square(centres).sum(axis=1)
        parts = (
            np.vstack([scorer.colour_matrix, scorer.colour_offset]),
            scorer.quadratic,
            scorer.projection.reshape(SCALES, PLANES, -1).swapaxes(1, 2),
            np.column_stack([-2 * centres, np.ones_like(lengths), 1 + lengths]),
            scorer.slopes.T,
        )
        return cls(*(np.ascontiguousarray(part, np.float32) for part in parts))

    def score(self, patch: Patch, contexts: Contexts, part: Window, out: Array) -> None:
        """Write the (h, w) scores of a part of a patch."""
        shape, own = contexts.grids[0].shape[1:], part.within(patch.window)
        cells, weights = _interpolation(part.within(contexts.window), contexts.cell, shape)
        rows = patch.smooth.reshape(len(patch.smooth), -1)[own.top : own.bottom]
        slopes = self._slopes(contexts, cells)
        _score(rows, own.left, slopes, *weights, _DENSITY, self.colour, self.quadratic, out)

    def _slopes(self, contexts: Contexts, cells: Window) -> Array:
        """The (``TERMS``, h, w) coefficients of some of the finest cells."""
        points = np.zeros((self.distances.shape[1], *cells.shape), np.float32)
        for scale, grid in enumerate(contexts.grids):
            own, weights = _interpolation(cells, 1 << scale, grid.shape[1:])
            _add_enlarged(_product(self.projections[scale], grid[:, *own.slices]), *weights, points)
        points[-2], points[-1] = np.square(points[:-2]).sum(axis=0), 1
        apart = _product(self.distances, points)
        return _product(self.slopes, np.reciprocal(apart, out=apart))


def _interpolation(
    window: Window, step: int, shape: tuple[int, ...]
) -> tuple[Window, tuple[Array, Array, Array, Array]]:
    """The cells of an (h, w) grid around a window ``step`` times as fine, and ``either_side``."""
    top, bottom, rows, down = _along(window.top, window.bottom, step, shape[0])
    left, right, columns, across = _along(window.left, window.right, step, shape[1])
    return Window(top, bottom, left, right), (rows, down, columns, across)


@lru_cache(256)
def _along(start: int, stop: int, step: int, count: int) -> tuple[int, int, Array, Array]:
    """``_interpolation`` along one axis. It is the same for a whole row or column of parts."""
    cells, weights = either_side((np.arange(start, stop) + 0.5) / step, count)
    return int(cells[0, 0]), int(cells[1, -1]) + 1, cells - cells[0, 0], weights


def _product(matrix: Array, planes: Array) -> Array:
    """(m, n) by (n, h, w)."""
    out = np.zeros((len(matrix), *planes.shape[1:]), np.float32)
    rows = np.ascontiguousarray(planes).reshape(len(planes), -1)
    _add_product(matrix, rows, out.reshape(len(out), -1))
    return out


@kernel
def _add_product(matrix: Array, rows: Array, out: Array) -> None:
    count = len(rows)
    for start in range(0, rows.shape[1], 512):
        stop = min(start + 512, rows.shape[1])
        first, last = np.uint64(start), np.uint64(stop)
        for k in range(0, count - 3, 4):
            for i in range(len(matrix)):
                a, b, c, d = matrix[i, k], matrix[i, k + 1], matrix[i, k + 2], matrix[i, k + 3]
                for x in range(first, last):
                    pair = a * rows[k, x] + b * rows[k + 1, x]
                    out[i, x] += pair + (c * rows[k + 2, x] + d * rows[k + 3, x])
        for k in range(count - count % 4, count):
            for i in range(len(matrix)):
                a = matrix[i, k]
                for x in range(first, last):
                    out[i, x] += a * rows[k, x]


@kernel
def _widen(line: Array, columns: Array, across: Array, out: Array) -> None:
    for x in range(len(out)):
        before = line[columns[0, x]]
        out[x] = before + across[x] * (line[columns[1, x]] - before)


@kernel
def _add_enlarged(
    planes: Array, rows: Array, down: Array, columns: Array, across: Array, out: Array
) -> None:
    """Add planes to the first of ``out``, by bilinear interpolation."""
    wide = np.empty((planes.shape[1], len(across)), np.float32)
    for i in range(len(planes)):
        for y in range(len(wide)):
            _widen(planes[i, y], columns, across, wide[y])
        for y in range(len(down)):
            upper, lower, share = rows[0, y], rows[1, y], down[y]
            for x in range(len(across)):
                out[i, y, x] += wide[upper, x] + share * (wide[lower, x] - wide[upper, x])


@kernel
def _score(
    pixels: Array,
    start: int,
    slopes: Array,
    rows: Array,
    down: Array,
    columns: Array,
    across: Array,
    table: Array,
    colour: Array,
    quadratic: Array,
    out: Array,
) -> None:
    """For (h, 3 W) ``pixels`` from column ``start`` on, with the ``slopes`` interpolated."""
    height, width = out.shape
    wide, work = np.empty((2, TERMS, width), np.float32), np.empty((4, width), np.float32)
    one, widened = np.float32(1), -1
    m0, m1, m2, m3, m4, m5, m6, m7, m8, o0, o1, o2 = colour.ravel()
    q0, q1, q2, q3, q4, q5, q6, q7, q8, q9, q10, q11, q12, q13, q14 = quadratic
    for y in range(height):
        while widened < rows[1, y]:
            widened += 1
            for i in range(TERMS):
                _widen(slopes[i, widened], columns, across, wide[widened % 2, i])
        line, share, upper, lower = pixels[y, 3 * start :], down[y], rows[0, y] % 2, rows[1, y] % 2
        for x in range(width):
            work[0, x] = table[line[3 * x]]
            work[1, x] = table[line[3 * x + 1]]
            work[2, x] = table[line[3 * x + 2]]
        for x in range(width):
            red, green, blue = work[0, x], work[1, x], work[2, x]
            a = red * m0 + green * m3 + blue * m6 + o0
            b = red * m1 + green * m4 + blue * m7 + o1
            c = red * m2 + green * m5 + blue * m8 + o2
            scale = (one + one) / (one + a * a + b * b + c * c)
            a, b, c, d = a * scale, b * scale, c * scale, scale - one
            work[0, x], work[1, x], work[2, x], work[3, x] = a, b, c, d
            total = q0 + a * (q1 + a * q5 + b * q6 + c * q7 + d * q8)
            total += b * (q2 + b * q9 + c * q10 + d * q11) + c * (q3 + c * q12 + d * q13)
            out[y, x] = total + d * (q4 + d * q14)
        for x in range(width):
            out[y, x] += wide[upper, 0, x] + share * (wide[lower, 0, x] - wide[upper, 0, x])
        for i in range(1, TERMS):
            for x in range(width):
                slope = wide[upper, i, x] + share * (wide[lower, i, x] - wide[upper, i, x])
                out[y, x] += work[i - 1, x] * slope

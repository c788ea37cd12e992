"""Labelling pixels by their shade and their context.

The costly step is done once for each cell of 8 × 8 pixels or more, and scores every shade that
a pixel there could have. A pixel then looks up its own shade's score, so edges stay sharp.
"""

from dataclasses import dataclass

import numpy as np

from napari_hueseg.classify.colours import Tables
from napari_hueseg.classify.context import SCALES, Scales, described
from napari_hueseg.classify.labelling import bands
from napari_hueseg.classify.picking import pick_doubts, pick_labels
from napari_hueseg.classify.planes import between, blurred, enlarged, mix_chunk, mixed
from napari_hueseg.classify.texture import SHARES, WEIGHT, look_up, texture_of
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image import lowpass
from napari_hueseg.image.source import LocalFilter, Source, Tile
from napari_hueseg.image.windows import Window

#: Scores are averaged over nearby cells that hold the shade, up to this many cells away.
SMOOTHING = 1
_BAND_CELLS = 1 << 12
_CHUNK = 256


def doubt_of(scores: Array) -> Array:
    """From (classes, ...) scores: 0 where one class leads by a dab's worth, and 1 at a tie."""
    second, best = np.sort(scores, axis=0)[-2:]
    return np.asarray((1 - (best - second)).clip(0, 1) ** 2, np.float32)


@dataclass(frozen=True, eq=False, repr=False)
class ColourClassifier:
    """For examples that colour alone tells apart."""

    #: The shade of each 18-bit colour, and the (classes, shades) scores.
    shade_table: Array
    scores: Array
    halo: int = lowpass.RADIUS
    align: int = 1

    def labels(self, tile: Tile, counted: Array | None, inner: Window) -> Array:
        """uint8 labels, counted from 1, for a part of a tile."""
        table = (self.scores.argmax(axis=0) + 1).astype(np.uint8).take(self.shade_table)
        return self._looked_up(tile, table, inner)

    def uncertainty(self, tile: Tile, counted: Array | None, inner: Window) -> Array:
        return doubt_of(self.scores).take(self._looked_up(tile, self.shade_table, inner))

    def _looked_up(self, tile: Tile, table: Array, inner: Window) -> Array:
        def of_strip(strip: Tile) -> Array:
            out = np.empty(strip.rgb.shape[:2], np.uint8)
            look_up(lowpass.lowpass(strip, lowpass.KEEP_EDGES).reshape(len(out), -1), table, out)
            return out

        return Source(tile.rgb, 255, tile.valid).map(LocalFilter(of_strip, self.halo))[inner.slices]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ContextClassifier:
    """Kernel regression on shade and context. Scores are leads over the last class."""

    scales: Scales
    tables: Tables
    shade_table: Array
    #: (d, 108) and (d,): a context's coordinates are ``projection @ context + origin``.
    projection: Array
    origin: Array
    #: The (m, d) coordinates of the centres: dabs and typical places.
    centres: Array
    #: (classes - 1, shades, m + 1): what likeness to each centre adds to a score, then a constant.
    weights: Array
    #: (shades, 16): how much a cell that is all of a palette colour has to say on a shade.
    presence: Array

    @property
    def align(self) -> int:
        return self.scales.align

    @property
    def halo(self) -> int:
        return self.scales.halo + SMOOTHING * self.scales.cells[0]

    def labels(self, tile: Tile, counted: Array | None, inner: Window) -> Array:
        """uint8 labels, counted from 1, for the counted pixels in a part of a tile."""
        return self._run(tile, counted, inner, np.uint8)

    def uncertainty(self, tile: Tile, counted: Array | None, inner: Window) -> Array:
        return self._run(tile, counted, inner, np.float32)

    def _run(self, tile: Tile, counted: Array | None, inner: Window, dtype: type) -> Array:
        cells, shades = texture_of(tile, counted, self.tables, self.shade_table)
        (fine, middle, wide), cell = self.scales.pooled(cells), self.scales.cells[0]
        # Coarse scales are projected on their own grids, and summed on the finer of those.
        matrix, *others = (
            np.ascontiguousarray(part, np.float32) for part in np.split(self.projection, SCALES, 1)
        )
        coarse, widest = mixed(others[0], described(middle)), mixed(others[1], described(wide))
        coarse += enlarged(widest, 2, range(coarse.shape[1]), range(coarse.shape[2]))
        del middle, wide, widest
        out: Array = np.zeros(inner.shape, dtype)

        def fill(band: Window) -> None:
            weights = fine[WEIGHT, band.top // cell : -(-band.bottom // cell)]
            if not len(used := np.flatnonzero(weights.any(axis=0))):
                return
            band = band.clipped(
                band._replace(left=int(used[0]) * cell, right=int(used[-1] + 1) * cell)
            )
            if not band.shape[1]:
                return
            around = band.grown(cell // 2 + SMOOTHING * cell, shades.shape, cell)
            rows, columns = (range(s.start // cell, -(-s.stop // cell)) for s in around.slices)
            near = np.ascontiguousarray(
                fine[:, rows.start : rows.stop, columns.start : columns.stop]
            )
            scores = self._scores(described(near), matrix, enlarged(coarse, 2, rows, columns))
            scores = self._smoothed(scores, near)
            place = band.within(around)
            ys = between(np.arange(place.top, place.bottom), cell, len(rows))
            xs = between(np.arange(place.left, place.right), cell, len(columns))
            found: Array = np.empty(band.shape, dtype)
            pick = pick_labels if dtype is np.uint8 else pick_doubts
            pick(scores, shades, band.top, band.left, *ys, *xs, found)
            out[band.within(inner).slices] = found

        height = max(_BAND_CELLS * cell // inner.shape[1], 32) * cell
        for _ in thread_map(fill, bands(inner, height)):
            pass
        return out

    def _scores(self, contexts: Array, matrix: Array, start: Array) -> Array:
        """(classes - 1, shades, h, w), given what the coarse scales add to the coordinates."""
        weights = self.weights.reshape(-1, self.weights.shape[2]).astype(np.float32)
        out = np.empty((len(weights), contexts[0].size), np.float32)
        _regress(
            contexts.reshape(len(contexts), -1),
            matrix,
            start.reshape(len(start), -1),
            self.origin.astype(np.float32),
            np.ascontiguousarray(-2 * self.centres, np.float32),
            (1 + (self.centres**2).sum(axis=1)).astype(np.float32),
            weights,
            out,
        )
        return out.reshape(*self.weights.shape[:2], *contexts.shape[1:])

    def _smoothed(self, scores: Array, sums: Array) -> Array:
        say = mixed(self.presence, sums[SHARES])
        total = blurred(say, SMOOTHING)
        total += np.float32(1e-30)
        for planes in scores:
            planes *= say
            np.divide(blurred(planes, SMOOTHING, out=planes), total, out=planes)
        return scores


@kernel
def _regress(
    contexts: Array,
    matrix: Array,
    start: Array,
    origin: Array,
    slopes: Array,
    offsets: Array,
    weights: Array,
    out: Array,
) -> None:
    """Likeness to a dab is 1 / (1 + squared distance)."""
    points = np.empty((len(matrix), _CHUNK), np.float32)
    likeness, lengths = np.ones((len(slopes) + 1, _CHUNK), np.float32), np.empty(_CHUNK, np.float32)
    for first in range(0, out.shape[1], _CHUNK):
        size = min(_CHUNK, out.shape[1] - first)
        mix_chunk(matrix, contexts, first, points, 0, size)
        lengths[:] = 0
        for axis in range(len(points)):
            values, coarse, constant = points[axis], start[axis, first:], origin[axis]
            for x in range(size):
                values[x] += coarse[x] + constant
                lengths[x] += values[x] * values[x]
        mix_chunk(slopes, points, 0, likeness, 0, size)
        for dab in range(len(slopes)):
            values, constant = likeness[dab], offsets[dab]
            for x in range(size):
                values[x] = np.float32(1) / max(values[x] + lengths[x] + constant, np.float32(1))
        mix_chunk(weights, likeness, 0, out, first, size)

"""Labelling pixels by their shade and their context.

The costly step is done once for each square of 8 × 8 pixels, and gives a score for every shade that
a pixel there could have. A pixel then looks up its own shade's score, so edges stay sharp.
"""

from dataclasses import dataclass, field

import numpy as np

from napari_hueseg.base.jit import kernel
from napari_hueseg.base.threads import thread_map
from napari_hueseg.base.types import Array
from napari_hueseg.bone.colours import Tables
from napari_hueseg.bone.context import Scales, described
from napari_hueseg.bone.labelling import bands
from napari_hueseg.bone.planes import between, blurred, enlarged, mix_chunk, mixed
from napari_hueseg.bone.texture import PLANES, SHARES, SQUARE, WEIGHT, look_up, texture_of
from napari_hueseg.pixels import lowpass
from napari_hueseg.pixels.source import LocalFilter, Source, Tile
from napari_hueseg.pixels.windows import Window

#: Scores are averaged over nearby squares that hold the shade, up to this many squares away.
SMOOTHING = 3
_BAND_SQUARES = 1 << 13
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
    #: (d, 96) and (d,): a context's coordinates are ``projection @ context + origin``.
    projection: Array
    origin: Array
    #: The (m, d) coordinates of dabs.
    centres: Array
    #: (classes - 1, shades, m + 1): what likeness to each dab adds to a score, and then a constant.
    weights: Array
    #: (shades, 16): how much a square that is all of a palette colour has to say on a shade.
    presence: Array = field(repr=False)

    @property
    def align(self) -> int:
        return self.scales.align

    @property
    def halo(self) -> int:
        return self.scales.halo + (SMOOTHING + 1) * SQUARE

    def labels(self, tile: Tile, counted: Array | None, inner: Window) -> Array:
        """uint8 labels, counted from 1, for the counted pixels in a part of a tile."""
        return self._run(tile, counted, inner, np.uint8)

    def uncertainty(self, tile: Tile, counted: Array | None, inner: Window) -> Array:
        return self._run(tile, counted, inner, np.float32)

    def _run(self, tile: Tile, counted: Array | None, inner: Window, dtype: type) -> Array:
        squares, shades = texture_of(tile, counted, self.tables, self.shade_table)
        pooled, factors = self.scales.pooled(squares), self.scales.factors
        parts = np.split(self.projection, len(pooled), axis=1)
        # Coarse scales are projected on their own grids, and summed on the finest of those.
        coarse = mixed(parts[-1], described(pooled[-1], len(pooled) - 1))
        for scale in reversed([i for i, factor in enumerate(factors[:-1]) if factor > 1]):
            here = mixed(parts[scale], described(pooled[scale], scale))
            coarse = here + enlarged(coarse, 2, range(here.shape[1]), range(here.shape[2]))
        fine = factors.count(1)
        del pooled[fine:]
        matrix = np.ascontiguousarray(self.projection[:, : fine * PLANES], np.float32)
        out: Array = np.zeros(inner.shape, dtype)

        def fill(band: Window) -> None:
            used = np.flatnonzero(
                squares[WEIGHT, band.top // SQUARE : -(-band.bottom // SQUARE)].any(axis=0)
            )
            if len(used):
                band = band.clipped(
                    band._replace(left=int(used[0]) * SQUARE, right=int(used[-1] + 1) * SQUARE)
                )
            if not len(used) or not band.shape[1]:
                return
            around = band.grown(SQUARE // 2 + SMOOTHING * SQUARE, shades.shape, SQUARE)
            rows, columns = (range(s.start // SQUARE, -(-s.stop // SQUARE)) for s in around.slices)
            cut = np.s_[:, rows.start : rows.stop, columns.start : columns.stop]
            near = [np.ascontiguousarray(pooled[scale][cut]) for scale in range(fine)]
            contexts = np.concatenate([described(sums, i) for i, sums in enumerate(near)])
            scores = self._scores(contexts, matrix, enlarged(coarse, factors[fine], rows, columns))
            scores = self._smoothed(scores, near[0])
            place = band.within(around)
            ys = between(np.arange(place.top, place.bottom), SQUARE, len(rows))
            xs = between(np.arange(place.left, place.right), SQUARE, len(columns))
            found: Array = np.empty(band.shape, dtype)
            pick = _pick_labels if dtype is np.uint8 else _pick_doubts
            pick(scores, shades, band.top, band.left, *ys, *xs, found)
            out[band.within(inner).slices] = found

        height = max(_BAND_SQUARES * SQUARE // inner.shape[1], 48) * SQUARE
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

    def _smoothed(self, scores: Array, squares: Array) -> Array:
        say = mixed(self.presence, squares[SHARES])
        say *= squares[WEIGHT]
        total = blurred(say, SMOOTHING)
        total += np.float32(1e-30)
        for planes in scores:
            planes *= say
            np.divide(blurred(planes, SMOOTHING), total, out=planes)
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


@kernel
def _pick_labels(
    scores: Array,
    shades: Array,
    first_row: int,
    first_column: int,
    top: Array,
    bottom: Array,
    down: Array,
    left: Array,
    right: Array,
    across: Array,
    out: Array,
) -> None:
    """Most pixels lie between four squares that agree on their shade, and need no arithmetic."""
    classes, count, _, width = scores.shape
    winners, agreed = np.empty((2, width + 1), np.uint8), np.empty((count, width), np.uint8)
    best, ready = np.empty(width, np.float32), (np.int64(-1), np.int64(-1))
    for y in range(len(out)):
        if ready != (np.int64(top[y]), np.int64(bottom[y])):
            ready = (np.int64(top[y]), np.int64(bottom[y]))
            for shade in range(count):
                for side in range(2):
                    winner = winners[side]
                    for x in range(width):
                        best[x], winner[x] = 0, classes + 1
                    for index in range(classes):
                        values, label = scores[index, shade, ready[side]], np.uint8(index + 1)
                        for x in range(width):
                            value, so_far, old = values[x], best[x], winner[x]
                            winner[x] = label if value > so_far else old
                            best[x] = max(value, so_far)
                    winner[width] = winner[width - 1]
                a, b, c, d, same = (
                    winners[0],
                    winners[0, 1:],
                    winners[1],
                    winners[1, 1:],
                    agreed[shade],
                )
                for x in range(width):
                    one = a[x]
                    same[x] = one if (one == b[x]) & (one == c[x]) & (one == d[x]) else np.uint8(0)
        row, found = shades[first_row + y, first_column:], out[y]
        for x in range(len(found)):
            label = agreed[row[x], left[x]]
            if label == 0:
                label, most = np.uint8(classes + 1), np.float32(0)
                for index in range(classes):
                    shade, y0, y1, x0, x1 = row[x], top[y], bottom[y], left[x], right[x]
                    upper, lower = scores[index, shade, y0, x0], scores[index, shade, y1, x0]
                    upper += across[x] * (scores[index, shade, y0, x1] - upper)
                    lower += across[x] * (scores[index, shade, y1, x1] - lower)
                    score = upper + down[y] * (lower - upper)
                    label, most = np.uint8(index + 1) if score > most else label, max(score, most)
            found[x] = label


@kernel
def _pick_doubts(
    scores: Array,
    shades: Array,
    first_row: int,
    first_column: int,
    top: Array,
    bottom: Array,
    down: Array,
    left: Array,
    right: Array,
    across: Array,
    out: Array,
) -> None:
    for y in range(len(out)):
        row = shades[first_row + y, first_column:]
        for x in range(out.shape[1]):
            best, second = np.float32(0), np.float32(-np.inf)
            for index in range(len(scores)):
                shade, y0, y1, x0, x1 = row[x], top[y], bottom[y], left[x], right[x]
                upper, lower = scores[index, shade, y0, x0], scores[index, shade, y1, x0]
                upper += across[x] * (scores[index, shade, y0, x1] - upper)
                lower += across[x] * (scores[index, shade, y1, x1] - lower)
                score = upper + down[y] * (lower - upper)
                best, second = max(best, score), max(second, min(best, score))
            out[y, x] = max(1 - float(best - second), 0.0) ** 2

"""What each square of 8 × 8 pixels is like: its palette shares, colour, grain and shapes.

The shares use Lucchese and Mitra's palette as texture: marrow is a mixture of colours that bone is
not. All are found after the colours have been adapted, by one table.
"""

import numpy as np
from scipy.ndimage import minimum_filter

from napari_hueseg.classify.colours import Tables
from napari_hueseg.classify.planes import blurred
from napari_hueseg.classify.spots import KINDS, add_means, spots_of
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image import lowpass
from napari_hueseg.image.source import Tile

SQUARE = 8
PALETTE_SIZE = 16
#: The planes of a texture. Grain is the mean size of the detail at 1 px, then of intensity and of
#: chroma at 2 px, and of the same at 4 px. Shapes are those of ``spots`` at 2, 4 and 8 px. The
#: weight is the share of the square that counts.
SHARES, COLOUR, GRAIN, SHAPES = slice(0, 16), slice(16, 19), slice(19, 24), slice(24, 36)
PLANES = WEIGHT = 36
#: How far beyond its square a texture looks.
_HALO = 4 * SQUARE
#: The weight of a square that counts but lies beside one that does not.
_BESIDE = 0.01
_STRIP_PIXELS, _LEAST_ROWS = 1 << 19, 256


def texture_of(
    tile: Tile, counted: Array | None, tables: Tables, shade_table: Array | None = None
) -> tuple[Array, Array]:
    """A tile's blurred (37, h / 8, w / 8) texture, and the (h, w) entries of a ``shade_table``.

    Pixels that are not ``counted`` have no weight, and each plane is multiplied by the weight.
    """
    height, width = tile.rgb.shape[:2]
    out = np.empty((PLANES + 1, -(-height // SQUARE), -(-width // SQUARE)), np.float32)
    shades = np.empty((0, 0) if shade_table is None else (height, width), np.uint8)
    step = max(_STRIP_PIXELS // width, _LEAST_ROWS) // SQUARE * SQUARE

    def fill(top: int) -> None:
        start, stop = max(top - _HALO, 0), min(top + step, height)
        rows = slice(start, stop + _HALO)
        raw = tile.rgb[rows]
        valid = None if tile.valid is None else tile.valid[rows]
        smooth = lowpass.lowpass(Tile(raw, valid), lowpass.KEEP_EDGES).reshape(len(raw), -1)
        first, last = max(top // SQUARE - 1, 0), -(-min(stop + SQUARE, height) // SQUARE)
        squares = np.empty((PLANES + 1, last - first, -(-width // SQUARE)), np.float32)
        _describe(
            raw.reshape(smooth.shape), smooth, tables.texture, first - start // SQUARE, squares
        )
        squares[GRAIN.start] *= np.float32(tables.gain)
        covered = np.ones((-(-len(raw) // SQUARE), squares.shape[2]), np.float32)
        if counted is not None:
            _cover(counted[rows].view(np.uint8), covered)
        squares[WEIGHT] = _weights(covered)[first - start // SQUARE :][: last - first]
        squares[:PLANES] *= squares[WEIGHT]
        own = blurred(squares, out=squares)[:, top // SQUARE - first : -(-stop // SQUARE) - first]
        out[:, top // SQUARE : -(-stop // SQUARE)] = own
        if shade_table is not None:
            look_up(smooth[top - start : stop - start], shade_table, shades[top:stop])

    for _ in thread_map(fill, range(0, height, step)):
        pass
    return out, shades


@kernel
def look_up(rows: Array, table: Array, out: Array) -> None:
    """Write the entries of a table of 18-bit colours for (h, 3 w) ``rows`` of RGB."""
    keys = np.empty(out.shape[1], np.uint32)
    for y in range(len(rows)):
        _keys(rows[y], keys)
        found = out[y]
        for x in range(len(keys)):
            found[x] = table[keys[x]]


@kernel
def _keys(row: Array, keys: Array) -> None:
    top = np.uint8(252)
    for x in range(len(row) // 3):
        red, green = np.uint32(row[3 * x] & top), np.uint32(row[3 * x + 1] & top)
        keys[x] = np.uint32(red << 10) | np.uint32(green << 4) | np.uint32(row[3 * x + 2] >> 2)


@kernel
def _describe(raw: Array, smooth: Array, table: Array, first: int, out: Array) -> None:
    """Fill ``out`` with a strip's rows of squares from ``first`` on."""
    height, width, columns = len(raw), raw.shape[1] // 3, out.shape[2]
    last = first + out.shape[1]
    rows = -(-height // SQUARE)
    # Every other pixel is enough after the low-pass filter. The frame is repeated outwards.
    half = np.empty((3, 4 * rows, 4 * columns), np.float32)
    keys, entries = np.empty(width, np.uint32), np.empty(4 * columns, np.uint32)
    counts = np.empty((PALETTE_SIZE, columns), np.uint8)
    for y in range(4 * rows):
        _keys(smooth[min(2 * y, height - 1)], keys)
        for x in range((width + 1) // 2):
            entries[x] = table[keys[2 * x]]
        entries[(width + 1) // 2 :] = table[keys[width - 1]]
        intensity, c1, c2 = half[0, y], half[1, y], half[2, y]
        for x in range(4 * columns):
            entry = np.int32(entries[x])
            red, green = np.float32(np.uint8(entry)), np.float32(np.uint8(entry >> 8))
            blue = np.float32(np.uint8(entry >> 16))
            intensity[x] = (red + green + blue) * np.float32(1 / 3)
            c1[x] = red - (green + blue) * np.float32(0.5)
            c2[x] = (blue - green) * np.float32(0.8660254)
        if y % 4 == 0:
            counts[:] = 0
        for x in range(4 * columns):
            counts[entries[x] >> 24, np.uint64(x) >> np.uint64(2)] += 1
        if y % 4 == 3 and first <= y // 4 < last:
            for i in range(PALETTE_SIZE):
                shares, counted = out[i, y // 4 - first], counts[i]
                for x in range(columns):
                    shares[x] = np.float32(counted[x]) * np.float32(1 / 16)

    quarter = np.empty((2 * rows, 2 * columns), np.float32)
    out[16:24] = 0
    for channel in range(3):
        for y in range(2 * rows):
            _mean_of_four(half[channel, 2 * y], half[channel, 2 * y + 1], quarter[y])
        for y in range(first, last):
            _mean_of_four(quarter[2 * y], quarter[2 * y + 1], out[16 + channel, y - first])
        _add_detail(half[channel], 4, first, out[20 + min(channel, 1)])
        _add_detail(quarter, 2, first, out[22 + min(channel, 1)])
        if channel == 0:
            _add_shapes(half[0], quarter, first, out[24:])

    sums = np.empty(3 * SQUARE * columns, np.uint16)
    for y in range(first, last):
        sums[:] = 0
        lines = min(SQUARE, height - SQUARE * y)
        for line in range(SQUARE * y, SQUARE * y + lines):
            a, b = raw[line], smooth[line]
            for x in range(3 * width):
                sums[x] += np.uint8(max(a[x], b[x]) - min(a[x], b[x]))
        row = out[19, y - first]
        for x in range(columns):
            whole = np.uint16(0)
            for i in range(3 * SQUARE):
                whole = np.uint16(whole + sums[np.uint64(3 * SQUARE * x + i)])
            row[x] = whole / np.float32(3 * lines * min(SQUARE, width - SQUARE * x))


@kernel
def _add_shapes(half: Array, quarter: Array, first: int, out: Array) -> None:
    eighth = np.empty((len(quarter) // 2, out.shape[2]), np.float32)
    for y in range(len(eighth)):
        _mean_of_four(quarter[2 * y], quarter[2 * y + 1], eighth[y])
    spots_of(half, 4, first, out)
    spots_of(quarter, 2, first, out[KINDS:])
    spots_of(eighth, 1, first, out[2 * KINDS :])


@kernel
def _mean_of_four(upper: Array, lower: Array, out: Array) -> None:
    for x in range(len(out)):
        total = (upper[2 * x] + upper[2 * x + 1]) + (lower[2 * x] + lower[2 * x + 1])
        out[x] = total * np.float32(0.25)


@kernel
def _add_detail(plane: Array, side: int, first: int, out: Array) -> None:
    """Add, for each square of ``side``, the mean of what a 3×3 binomial filter would remove."""
    height, width = plane.shape
    padded, sums = np.empty(width + 2, np.float32), np.empty(width, np.float32)
    down, ahead = padded[1:], padded[2:]
    for row in range(len(out)):
        sums[:] = 0
        for y in range((first + row) * side, (first + row + 1) * side):
            above, own, below = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)]
            for x in range(width):
                down[x] = (above[x] + below[x]) + (own[x] + own[x])
            padded[0], padded[width + 1] = down[0], down[width - 1]
            for x in range(width):
                around = (padded[x] + ahead[x]) + (down[x] + down[x])
                sums[x] += abs(own[x] - around * np.float32(1 / 16))
        add_means(sums, side, out[row])


def _weights(covered: Array) -> Array:
    """A square on or beside the edge of what counts shows mostly that edge, so it counts little.

    The frame is such an edge too, so that a field gives the same alone as on glass.
    """
    covered = np.square(np.square(covered))
    return np.asarray(np.maximum(minimum_filter(covered, 3, mode="constant"), _BESIDE * covered))


@kernel
def _cover(counted: Array, out: Array) -> None:
    height, width = counted.shape
    sums = np.empty(SQUARE * out.shape[1], np.uint8)
    for y in range(len(out)):
        sums[:] = 0
        lines = min(SQUARE, height - SQUARE * y)
        for line in range(SQUARE * y, SQUARE * y + lines):
            row = counted[line]
            for x in range(width):
                sums[x] += row[x]
        for x in range(out.shape[1]):
            total = 0
            for i in range(SQUARE):
                total += sums[np.uint64(SQUARE * x + i)]
            out[y, x] = total / (lines * min(SQUARE, width - SQUARE * x))

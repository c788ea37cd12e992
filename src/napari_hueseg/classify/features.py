"""What a recipe sees at a pixel: the low-passed colour as I, C1 and C2, and the roughness.

Roughness is what the low-pass filter leaves out. On H&E it tells smooth bone from cellular marrow
of the same pink. Features are (4, n) float32 arrays.
"""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.image import lowpass
from napari_hueseg.image.color import hsi
from napari_hueseg.image.sampling import Sample, sample
from napari_hueseg.image.source import Source, Tile

#: Roughness is measured on squares of this side, and is the median over 5 × 5 of them. A median
#: ignores the line of high values along an edge, so the rim of smooth bone stays smooth.
SQUARE = 4
HALO = 3 * SQUARE
SAMPLE_SIZE = 1 << 13

#: Brings log roughness to about the spread of the colour channels.
_ROUGHNESS_SCALE = 20.0
_FROM_RGB = hsi.opponent(np.eye(3))


def of_tile(tile: Tile) -> Array:
    """The features of every pixel, row by row. The tile starts at a multiple of ``SQUARE``."""
    smooth = lowpass.lowpass(tile, lowpass.KEEP_EDGES)
    return _planes(smooth.reshape(len(smooth), -1), _roughness(tile.rgb, smooth), _FROM_RGB)


def at_points(tile: Tile, points: Array) -> Array:
    """The features at (n, 2) points of such a tile."""
    smooth = lowpass.lowpass(tile, lowpass.KEEP_EDGES)
    roughness = _roughness(tile.rgb, smooth)[*(points.T // SQUARE)]
    return from_rgb(smooth[*points.T].T, roughness)


def from_rgb(rgb: Array, roughness: Array) -> Array:
    """Features from (3, ...) colours and their roughness."""
    return np.concatenate([hsi.opponent(rgb.astype(np.float32)), roughness[None]], dtype=np.float32)


def to_rgb(features: Array) -> Array:
    """The (3, n) colours of features."""
    return np.linalg.solve(_FROM_RGB, features[:3])


def sample_features(source: Source) -> Sample:
    """The features at a fixed sample of pixels."""

    def probe(tile: Tile, points: Array, bounds: Array) -> Array:
        out = np.empty((len(points), 4), np.float32)
        corners = bounds[:, 0] << 32 | bounds[:, 2]
        order = corners.argsort(kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(corners[order])) + 1):
            if len(members):
                top, bottom, left, right = bounds[members[0]]
                rgb = tile.rgb[top:bottom, left:right].copy()
                valid = None if tile.valid is None else tile.valid[top:bottom, left:right].copy()
                out[members] = at_points(Tile(rgb, valid), points[members] - (top, left)).T
        return out

    return sample(source, SAMPLE_SIZE, probe)


def _roughness(rgb: Array, smooth: Array) -> Array:
    means = _square_means(rgb.reshape(len(rgb), -1), smooth.reshape(len(rgb), -1))
    median = _median_of_five(np.ascontiguousarray(_median_of_five(means).T)).T
    return np.ascontiguousarray(_ROUGHNESS_SCALE * np.log1p(median))


@kernel
def _square_means(raw: Array, smooth: Array) -> Array:
    height, size = raw.shape
    span = 3 * SQUARE
    out = np.empty((-(-height // SQUARE), -(-size // span)), np.float32)
    sums = np.zeros(out.shape[1] * span, np.uint16)
    for y in range(len(out)):
        sums[:] = 0
        rows = min(SQUARE, height - y * SQUARE)
        for row in range(y * SQUARE, y * SQUARE + rows):
            a, b = raw[row], smooth[row]
            for i in range(size):
                sums[i] += np.uint8(max(a[i], b[i]) - min(a[i], b[i]))
        for x in range(out.shape[1]):
            total = 0
            for i in range(span):
                total += sums[np.uint64(x * span + i)]
            out[y, x] = total / (rows * min(span, size - x * span))
    return out


@kernel
def _median_of_five(values: Array) -> Array:
    """The median down each column."""
    out, last = np.empty_like(values), len(values) - 1
    for y in range(len(values)):
        a, b, c = values[max(y - 2, 0)], values[max(y - 1, 0)], values[y]
        d, e = values[min(y + 1, last)], values[min(y + 2, last)]
        for x in range(values.shape[1]):
            low, high = max(min(a[x], b[x]), min(d[x], e[x])), min(max(a[x], b[x]), max(d[x], e[x]))
            out[y, x] = max(min(low, high), min(max(low, high), c[x]))
    return out


@kernel
def _planes(smooth: Array, roughness: Array, matrix: Array) -> Array:
    height, width = smooth.shape[0], smooth.shape[1] // 3
    out = np.empty((4, height * width), np.float32)
    for y in range(height):
        line, rough = smooth[y], roughness[y // SQUARE]
        for axis in range(3):
            r, g = np.float32(matrix[axis, 0]), np.float32(matrix[axis, 1])
            b, plane = np.float32(matrix[axis, 2]), out[axis, y * width :]
            for x in range(width):
                plane[x] = r * line[3 * x] + g * line[3 * x + 1] + b * line[3 * x + 2]
        plane = out[3, y * width :]
        for x in range(width):
            plane[x] = rough[np.uint64(x) // np.uint64(SQUARE)]
    return out

"""What each square of 8 × 8 pixels is like: its colour, its grain, and its spots.

Spots come from the Hessian of the density. Both curvatures are negative in a nucleus and positive
in a vacuole, and they differ along a fibre.
"""

import numpy as np
from scipy.ndimage import minimum_filter

from napari_hueseg.classify.features.columns import (
    BRIGHT,
    CHROMA,
    COLOUR,
    DARK,
    FINE,
    GRAIN,
    PALE,
    PLANES,
    SKEW,
    SMOOTH,
)
from napari_hueseg.classify.features.density import BLACK, Stain, density_of
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array

SQUARE = 8
#: How far beyond its square a texture looks.
HALO = 3 * SQUARE
#: Grain below this share of a stain's strength is the scanner's noise.
NOISE = 0.006
STRIP_ROWS = 640
#: The density of each sum of four 8-bit levels.
_DENSITY_OF_FOUR = density_of(np.arange(4 * 255 + 1) / 4)


def texture_of(rgb: Array, smooth: Array, counted: Array | None, stain: Stain) -> Array:
    """The (``PLANES`` + 1, h / 8, w / 8) means of the squares times their weights, and the weights.

    Pixels that are not ``counted`` have next to no weight.
    """
    height, width = smooth.shape[:2]
    out = np.empty((PLANES + 1, -(-height // SQUARE), -(-width // SQUARE)), np.float32)
    out[PLANES] = _weights(counted, (height, width))

    def fill(top: int) -> None:
        rows = slice(max(top - HALO, 0), top + STRIP_ROWS + HALO)
        squares = _squares_of(rgb[rows], smooth[rows], stain)
        own = out[:, top // SQUARE : (top + STRIP_ROWS) // SQUARE]
        squares = squares[:, (top - rows.start) // SQUARE :][:, : own.shape[1]]
        np.multiply(squares, own[PLANES], out=own[:PLANES])

    for _ in thread_map(fill, range(0, height, STRIP_ROWS)):
        pass
    return out


def halved(planes: Array) -> Array:
    """The means of 2 × 2 of (n, h, w) planes, with 0 beyond them."""
    count, height, width = planes.shape
    out = np.zeros((count, -(-height // 2), -(-width // 2)), np.float32)
    _add_quarters(planes, out)
    return out


def blurred(planes: Array) -> Array:
    """(n, h, w) planes after the 3 × 3 binomial filter. The frame is repeated outwards."""
    out = np.empty_like(planes, order="C")
    _blur(np.ascontiguousarray(planes), out)
    return out


def _squares_of(raw: Array, smooth: Array, stain: Stain) -> Array:
    raw, smooth = _whole_squares(raw), _whole_squares(smooth)
    height, width = raw.shape[:2]
    out = np.empty((PLANES, height // SQUARE, width // SQUARE), np.float32)
    grey = np.empty((1, height // 2, width // 2), np.float32)
    white, unit = np.float32(stain.white.mean()), np.float32(1 / stain.strength)
    flat = raw.reshape(height, -1), smooth.reshape(height, -1)
    _colours(*flat, _DENSITY_OF_FOUR, white, unit, grey[0], out[COLOUR], out[PALE], out[FINE])
    chroma = np.einsum("c,cyx->yx", stain.chroma.astype(np.float32), out[COLOUR])[None]
    out[CHROMA] = np.abs(chroma - blurred(chroma))
    for octave in range(3):
        planes = (out[kind][octave] for kind in (GRAIN, DARK, BRIGHT, SKEW))
        _curvatures(grey[0], blurred(grey)[0], 4 >> octave, *planes)
        grey = halved(grey)
    np.log(out[GRAIN][:2] + NOISE, out=out[SMOOTH])
    return out


def _whole_squares(rgb: Array) -> Array:
    """With the last row and column repeated up to a multiple of ``SQUARE``."""
    height, width = rgb.shape[:2]
    if not (height % SQUARE or width % SQUARE):
        return np.ascontiguousarray(rgb)
    out = np.empty((height + -height % SQUARE, width + -width % SQUARE, 3), np.uint8)
    out[:height, :width], out[:height, width:] = rgb, rgb[:, -1:]
    out[height:] = out[height - 1]
    return out


def _weights(counted: Array | None, shape: tuple[int, int]) -> Array:
    """A square on or beside the edge of what counts shows mostly that edge, so it counts little.

    The frame is such an edge too, so that a field gives the same alone as on glass.
    """
    if counted is None:
        covered = np.outer(*(np.minimum(np.arange(side, 0, -SQUARE) / SQUARE, 1) for side in shape))
    else:
        bits = np.pad(np.packbits(counted, axis=1), ((0, -len(counted) % SQUARE), (0, 0)))
        covered = np.bitwise_count(bits).reshape(-1, SQUARE, bits.shape[1]).sum(axis=1) / SQUARE**2
    covered = np.square(np.square(covered))
    return np.asarray(minimum_filter(covered, 3, mode="constant") + 0.01 * covered + 1e-8)


@kernel
def _colours(
    raw: Array,
    smooth: Array,
    table: Array,
    white: np.float32,
    unit: np.float32,
    grey: Array,
    colour: Array,
    pale: Array,
    fine: Array,
) -> None:
    """From (h, 3 w) rows: the density at half size in a stain's units, and the squares' means."""
    size, half = raw.shape[1], grey.shape[1]
    pairs, detail = np.empty(size, np.uint16), np.empty(size, np.uint16)
    sums = np.empty((4, half), np.float32)
    reds, greens, blues, pales = sums[0], sums[1], sums[2], sums[3]
    for square in range(colour.shape[1]):
        sums[:], detail[:] = 0, 0
        for y in range(4 * square, 4 * square + 4):
            a, b, c, d, line = smooth[2 * y], smooth[2 * y + 1], raw[2 * y], raw[2 * y + 1], grey[y]
            for x in range(size):
                pairs[x] = a[x] + b[x]
                upper = np.uint8(max(a[x], c[x]) - min(a[x], c[x]))
                detail[x] += upper + np.uint8(max(b[x], d[x]) - min(b[x], d[x]))
            for x in range(half):
                red = table[pairs[6 * x] + pairs[6 * x + 3]]
                green = table[pairs[6 * x + 1] + pairs[6 * x + 4]]
                blue = table[pairs[6 * x + 2] + pairs[6 * x + 5]]
                reds[x] += red
                greens[x] += green
                blues[x] += blue
                line[x] = red + green + blue
            for x in range(half):
                line[x] = (line[x] * np.float32(1 / 3) - white) * unit
                pales[x] += max(np.float32(1) - np.float32(2) * abs(line[x]), np.float32(0))
        for i in range(3):
            _means(sums[i], 4, colour[i, square])
        _means(pales, 4, pale[0, square])
        for x in range(half // 4):
            total = 0
            for i in range(3 * SQUARE):
                total += detail[np.uint64(3 * SQUARE * x + i)]
            # A step of one level is a larger step in density where the picture is dark.
            density = (colour[0, square, x] + colour[1, square, x] + colour[2, square, x]) / 3
            fine[0, square, x] = total * unit * np.exp(density) / (3 * SQUARE**2 * (255 + BLACK))


@kernel
def _curvatures(
    plane: Array, smooth: Array, side: int, grain: Array, dark: Array, bright: Array, skew: Array
) -> None:
    """The means in squares of ``side``. The skew is positive where the fine detail is dark."""
    height, width = plane.shape
    sums, rows = np.empty((4, width), np.float32), np.empty((3, width + 2), np.float32)
    grains, darks, brights, skews = sums[0], sums[1], sums[2], sums[3]
    above, own, below = rows[0], rows[1], rows[2]
    zero, half = np.float32(0), np.float32(0.5)
    for square in range(len(grain)):
        sums[:] = 0
        for y in range(side * square, side * (square + 1)):
            for i in range(3):
                line, padded = smooth[min(max(y + i - 1, 0), height - 1)], rows[i]
                for x in range(width):
                    padded[x + 1] = line[x]
                padded[0], padded[width + 1] = line[0], line[width - 1]
            raw = plane[y]
            for x in range(width):
                across, down, middle = own[x] + own[x + 2], above[x + 1] + below[x + 1], own[x + 1]
                mean, straight = (across + down) * half - (middle + middle), (across - down) * half
                slanted = ((above[x] + below[x + 2]) - (above[x + 2] + below[x])) * (half * half)
                spread = np.sqrt(straight * straight + slanted * slanted)
                grains[x] += max(abs(mean), spread)
                darks[x] += max(-mean - spread, zero)
                brights[x] += max(mean - spread, zero)
            for x in range(width):
                skews[x] += (raw[x] - own[x + 1]) * abs(raw[x] - own[x + 1])
        _means(grains, side, grain[square])
        _means(darks, side, dark[square])
        _means(brights, side, bright[square])
        _means(skews, side, skew[square])


@kernel
def _means(sums: Array, side: int, out: Array) -> None:
    """The means of squares of ``side`` 1, 2 or 4, from the sums of their columns."""
    if side == 4:
        for x in range(len(out)):
            total = (sums[4 * x] + sums[4 * x + 1]) + (sums[4 * x + 2] + sums[4 * x + 3])
            out[x] = total * np.float32(1 / 16)
    elif side == 2:
        for x in range(len(out)):
            out[x] = (sums[2 * x] + sums[2 * x + 1]) * np.float32(1 / 4)
    else:
        for x in range(len(out)):
            out[x] = sums[x]


@kernel
def _add_quarters(planes: Array, out: Array) -> None:
    count, height, width = planes.shape
    for i in range(count):
        for y in range(height):
            row, sums = planes[i, y], out[i, y // 2]
            for x in range(width // 2):
                sums[x] += (row[2 * x] + row[2 * x + 1]) * np.float32(1 / 4)
            if width % 2:
                sums[-1] += row[-1] * np.float32(1 / 4)


@kernel
def _blur(planes: Array, out: Array) -> None:
    count, height, width = planes.shape
    down = np.empty(width + 2, np.float32)
    for i in range(count):
        for y in range(height):
            above, own = planes[i, max(y - 1, 0)], planes[i, y]
            below, row = planes[i, min(y + 1, height - 1)], out[i, y]
            for x in range(width):
                down[x + 1] = (above[x] + below[x]) + (own[x] + own[x])
            down[0], down[width + 1] = down[1], down[width]
            for x in range(width):
                total = (down[x] + down[x + 2]) + (down[x + 1] + down[x + 1])
                row[x] = total * np.float32(1 / 16)

"""The 5×5 binomial low-pass filter: section 2.2 of Lucchese and Mitra."""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.image.source import Tile

RADIUS = 2

# A filter's ``limit`` is the most that it may change a channel, in 8-bit levels.
OFF = 0
#: Above a camera's noise but below the contrast between stains. An edge between black and white
#: then stays an edge, instead of becoming a grey line that would be taken for a third class.
KEEP_EDGES = 16
PLAIN = 255


def lowpass(tile: Tile, limit: int = PLAIN, rows: Array | None = None) -> Array:
    """Filter a tile, or only some of its ``rows``, to (h, w, 3) uint8.

    The frame is repeated outwards, and invalid pixels are given no weight.
    """
    if limit == OFF:
        return tile.rgb if rows is None else tile.rgb[rows]
    rows = np.arange(len(tile.rgb)) if rows is None else rows
    out = np.empty((len(rows), *tile.rgb.shape[1:]), np.uint8)
    flat = tile.rgb.reshape(len(tile.rgb), -1)
    _filter_rows(flat, rows, np.uint8(limit), out.reshape(len(out), -1))
    if tile.valid is not None:
        _redo_beside_invalid(tile.rgb, np.ascontiguousarray(tile.valid), rows, limit, out)
    return out


@kernel
def _filter_rows(rows: Array, chosen: Array, limit: np.uint8, out: Array) -> None:
    # The casts keep the arithmetic in 16 bits, which is what lets the loops vectorise well.
    height, size = rows.shape
    padded = np.empty(size + 12, np.uint16)
    sums = padded[6 : size + 6]
    p0, p1, p3, p4 = padded[0:], padded[3:], padded[9:], padded[12:]
    for place, y in enumerate(chosen):
        r0, r1, r2 = rows[max(y - 2, 0)], rows[max(y - 1, 0)], rows[y]
        r3, r4 = rows[min(y + 1, height - 1)], rows[min(y + 2, height - 1)]
        for i in range(size):
            sums[i] = r0[i] + r4[i] + np.uint8(4) * (r1[i] + r3[i]) + np.uint8(6) * r2[i]
        for i in range(6):
            padded[i] = sums[i % 3]
            padded[size + 6 + i] = sums[size - 3 + i % 3]
        result = out[place]
        for i in range(size):
            total = p0[i] + p4[i] + np.uint8(4) * (p1[i] + p3[i]) + np.uint8(6) * sums[i]
            blurred, raw = np.uint8(np.uint16(total + np.uint8(128)) >> np.uint8(8)), r2[i]
            low = np.uint8(max(raw, limit) - limit)
            high = np.uint8(min(raw, np.uint8(255 - limit)) + limit)
            result[i] = min(max(blurred, low), high)


@kernel
def _redo_beside_invalid(rgb: Array, valid: Array, chosen: Array, limit: int, out: Array) -> None:
    height, width = valid.shape
    padded, redo = np.ones(width + 4, np.uint8), np.empty(width, np.uint8)
    p0, p1, clean, p3, p4 = padded[0:], padded[1:], padded[2:], padded[3:], padded[4:]
    rows = valid.view(np.uint8)
    for place, y in enumerate(chosen):
        r0, r1, r2 = rows[max(y - 2, 0)], rows[max(y - 1, 0)], rows[y]
        r3, r4 = rows[min(y + 1, height - 1)], rows[min(y + 2, height - 1)]
        for x in range(width):
            clean[x] = min(r0[x], r1[x], r2[x], r3[x], r4[x])
        for x in range(width):
            redo[x] = (r2[x] > 0) & (min(p0[x], p1[x], clean[x], p3[x], p4[x]) == 0)
        for start in range(0, width, 256):
            stretch, some = redo[start : start + 256], np.uint8(0)
            for i in range(stretch.size):
                some = max(some, stretch[i])
            for i in range(stretch.size if some else 0):
                if stretch[i]:
                    pixel, x = out[place, start + i], start + i
                    pixel[0], pixel[1], pixel[2] = _filter_pixel(rgb, valid, y, x, limit)


@kernel
def _filter_pixel(rgb: Array, valid: Array, y: int, x: int, limit: int) -> tuple[int, int, int]:
    taps = (1, 4, 6, 4, 1)
    red = green = blue = total = 0
    for i in range(5):
        row = np.uint64(min(max(y + i - 2, 0), valid.shape[0] - 1))
        for j in range(5):
            column = np.uint64(min(max(x + j - 2, 0), valid.shape[1] - 1))
            if valid[row, column]:
                weight = taps[i] * taps[j]
                red += weight * rgb[row, column, 0]
                green += weight * rgb[row, column, 1]
                blue += weight * rgb[row, column, 2]
                total += weight
    total = max(total, 1)
    return (
        min(max(int(red / total + 0.5), rgb[y, x, 0] - limit), rgb[y, x, 0] + limit),
        min(max(int(green / total + 0.5), rgb[y, x, 1] - limit), rgb[y, x, 1] + limit),
        min(max(int(blue / total + 0.5), rgb[y, x, 2] - limit), rgb[y, x, 2] + limit),
    )

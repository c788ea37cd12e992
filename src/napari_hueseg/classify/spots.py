"""The shapes that a square's intensity holds: dark spots, bright spots and lines.

They come from the two curvatures of the smoothed intensity. Both are positive in a nucleus, both
are negative in a vacuole, and they differ along a fibre. Their proportions hardly depend on the
strength of the stain, so they carry over to other slides better than colours do.
"""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

#: The planes for one size of shape. The skew is negative where the fine detail is dark.
DARK, BRIGHT, LINES, SKEW = range(4)
KINDS = 4


@kernel
def spots_of(plane: Array, side: int, first: int, out: Array) -> None:
    """Fill ``out`` with the means in squares of ``side``, from their row ``first`` on."""
    width, last = plane.shape[1], first + out.shape[1]
    smooth = _smoothed_rows(plane, side * first - 1, side * last + 1)
    sums = np.empty((KINDS, width), np.float32)
    dark, bright, lines, skew = sums[DARK], sums[BRIGHT], sums[LINES], sums[SKEW]
    zero, half, quarter = np.float32(0), np.float32(0.5), np.float32(0.25)
    for square in range(last - first):
        sums[:] = 0
        for y in range(side * square, side * (square + 1)):
            a, b, c = smooth[y], smooth[y, 1:], smooth[y, 2:]
            d, e, f = smooth[y + 1], smooth[y + 1, 1:], smooth[y + 1, 2:]
            g, h, i = smooth[y + 2], smooth[y + 2, 1:], smooth[y + 2, 2:]
            for x in range(width):
                across, down = d[x] + f[x], b[x] + h[x]
                mean = (across + down) * half - (e[x] + e[x])
                straight = (across - down) * half
                slanted = ((a[x] + i[x]) - (c[x] + g[x])) * quarter
                spread = np.sqrt(straight * straight + slanted * slanted)
                dark[x] += max(mean - spread, zero)
                bright[x] += max(-mean - spread, zero)
                lines[x] += spread
            raw = plane[side * first + y]
            for x in range(width):
                detail = raw[x] - e[x]
                skew[x] += detail * abs(detail)
        for kind in range(KINDS):
            total = out[kind, square]
            total[:] = 0
            add_means(sums[kind], side, total)


@kernel
def _smoothed_rows(plane: Array, start: int, stop: int) -> Array:
    """Rows after the 3×3 binomial filter, with a column more on each side. The frame repeats."""
    height, width = plane.shape
    out, padded = np.empty((stop - start, width + 2), np.float32), np.empty(width + 2, np.float32)
    down, ahead = padded[1:], padded[2:]
    for row in range(len(out)):
        y = min(max(start + row, 0), height - 1)
        above, own, below = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)]
        for x in range(width):
            down[x] = (above[x] + below[x]) + (own[x] + own[x])
        padded[0], padded[width + 1] = down[0], down[width - 1]
        line = out[row, 1:]
        for x in range(width):
            line[x] = ((padded[x] + ahead[x]) + (down[x] + down[x])) * np.float32(1 / 16)
        out[row, 0], out[row, width + 1] = line[0], line[width - 1]
    return out


@kernel
def add_means(sums: Array, side: int, total: Array) -> None:
    """Add the means of squares of ``side`` 1, 2 or 4, from the ``sums`` of their columns."""
    if side == 1:
        for x in range(len(total)):
            total[x] += sums[x]
    elif side == 2:
        for x in range(len(total)):
            total[x] += (sums[2 * x] + sums[2 * x + 1]) * np.float32(1 / 4)
    else:
        for x in range(len(total)):
            four = (sums[4 * x] + sums[4 * x + 1]) + (sums[4 * x + 2] + sums[4 * x + 3])
            total[x] += four * np.float32(1 / 16)

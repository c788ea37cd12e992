"""Arithmetic on stacks of (n, h, w) float32 planes.

Sums run in a fixed order rather than through BLAS, so that a value never depends on the tile that
it is computed in.
"""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

_CHUNK = 256


def mixed(matrix: Array, planes: Array) -> Array:
    """The (m, ...) product of an (m, n) matrix and (n, ...) planes."""
    flat = np.ascontiguousarray(planes, np.float32).reshape(len(planes), -1)
    out = np.empty((len(matrix), flat.shape[1]), np.float32)
    _mix(np.ascontiguousarray(matrix, np.float32), flat, out)
    return out.reshape(len(matrix), *planes.shape[1:])


def blurred(planes: Array, times: int = 1, out: Array | None = None) -> Array:
    """After the 3×3 binomial filter, with zeros beyond the frame. Each time reaches one further."""
    out = np.empty(planes.shape, np.float32) if out is None else out
    _blur(np.ascontiguousarray(planes), times, out)
    return out


def halved(planes: Array) -> Array:
    """The means of 2×2 squares, with zeros beyond the frame."""
    count, height, width = planes.shape
    out = np.empty((count, -(-height // 2), -(-width // 2)), np.float32)
    _halve(planes, out)
    return out


def enlarged(planes: Array, factor: int, rows: range, columns: range) -> Array:
    """Some rows and columns of a copy that is ``factor`` times as large, bilinearly."""
    out = np.empty((len(planes), len(rows), len(columns)), np.float32)
    ys, xs = (
        between(np.array(wanted), factor, size)
        for wanted, size in zip((rows, columns), planes.shape[1:], strict=True)
    )
    _enlarge(planes, *ys, *xs, out)
    return out


def at_places(planes: Array, factor: int, places: Array) -> Array:
    """The (k, n) values of such a copy at (k, 2) rows and columns."""
    top, bottom, down = between(places[:, 0], factor, planes.shape[1])
    left, right, across = between(places[:, 1], factor, planes.shape[2])
    upper = planes[:, top, left] * (1 - across) + planes[:, top, right] * across
    lower = planes[:, bottom, left] * (1 - across) + planes[:, bottom, right] * across
    return np.asarray(upper * (1 - down) + lower * down).T


def between(fine: Array, factor: int, size: int) -> tuple[Array, Array, Array]:
    """The two coarse cells whose centres lie around each fine one, and the second one's weight."""
    place = np.clip((fine + 0.5) / factor - 0.5, 0, size - 1)
    first = place.astype(np.uint32)
    return first, np.minimum(first + 1, size - 1), (place - first).astype(np.float32)


@kernel
def _mix(matrix: Array, flat: Array, out: Array) -> None:
    for start in range(0, flat.shape[1], _CHUNK):
        mix_chunk(matrix, flat, start, out, start, min(_CHUNK, flat.shape[1] - start))


@kernel
def mix_chunk(matrix: Array, flat: Array, start: int, out: Array, place: int, size: int) -> None:
    """``mixed`` for ``size`` columns, few enough to stay in the processor's cache."""
    rows, inputs = matrix.shape
    out[:rows, place : place + size] = 0
    # Four rows by four inputs at a time, which is what fits the processor's registers.
    for row in range(0, rows - 3, 4):
        s, t = out[row, place:], out[row + 1, place:]
        u, v = out[row + 2, place:], out[row + 3, place:]
        for i in range(0, inputs - 3, 4):
            a, b, c = flat[i, start:], flat[i + 1, start:], flat[i + 2, start:]
            d, m = flat[i + 3, start:], matrix[row:, i:]
            sa, sb, sc, sd = m[0, 0], m[0, 1], m[0, 2], m[0, 3]
            ta, tb, tc, td = m[1, 0], m[1, 1], m[1, 2], m[1, 3]
            ua, ub, uc, ud = m[2, 0], m[2, 1], m[2, 2], m[2, 3]
            va, vb, vc, vd = m[3, 0], m[3, 1], m[3, 2], m[3, 3]
            for x in range(size):
                p, q, r, w = a[x], b[x], c[x], d[x]
                s[x] += (sa * p + sb * q) + (sc * r + sd * w)
                t[x] += (ta * p + tb * q) + (tc * r + td * w)
                u[x] += (ua * p + ub * q) + (uc * r + ud * w)
                v[x] += (va * p + vb * q) + (vc * r + vd * w)
    for row in range(rows):
        total = out[row, place:]
        for i in range(inputs // 4 * 4 if row < rows // 4 * 4 else 0, inputs):
            a, factor = flat[i, start:], matrix[row, i]
            for x in range(size):
                total[x] += factor * a[x]


@kernel
def _blur(planes: Array, times: int, out: Array) -> None:
    count, height, width = planes.shape
    # One plane with a frame of zeros, as a single line, so that the loops are long.
    stride = width + 1
    size = height * stride
    framed, across = np.zeros(size + 2, np.float32), np.zeros(size + 2 * stride, np.float32)
    plane, ahead = framed[1:], framed[2:]
    middle, below = across[stride:], across[2 * stride :]
    for i in range(count):
        for y in range(height):
            line, row = plane[y * stride :], planes[i, y]
            for x in range(width):
                line[x] = row[x]
        for _ in range(times):
            for x in range(size):
                middle[x] = (framed[x] + ahead[x]) + (plane[x] + plane[x])
            for x in range(size):
                plane[x] = ((across[x] + below[x]) + (middle[x] + middle[x])) * np.float32(1 / 16)
            for y in range(height):
                plane[y * stride + width] = 0
        for y in range(height):
            line, row = plane[y * stride :], out[i, y]
            for x in range(width):
                row[x] = line[x]


@kernel
def _halve(planes: Array, out: Array) -> None:
    count, height, width = planes.shape
    sums = np.zeros(width + 1, np.float32)
    for i in range(count):
        for y in range(out.shape[1]):
            upper, lower = planes[i, 2 * y], planes[i, min(2 * y + 1, height - 1)]
            present, row = np.float32(2 * y + 1 < height), out[i, y]
            for x in range(width):
                sums[x] = upper[x] + present * lower[x]
            for x in range(len(row)):
                row[x] = (sums[2 * x] + sums[2 * x + 1]) * np.float32(0.25)


@kernel
def _enlarge(
    planes: Array,
    top: Array,
    bottom: Array,
    down: Array,
    left: Array,
    right: Array,
    across: Array,
    out: Array,
) -> None:
    first, width = np.int64(top[0]), len(left)
    wide = np.empty((np.int64(bottom[-1]) + 1 - first, width), np.float32)
    for i in range(len(planes)):
        for y in range(len(wide)):
            coarse, row = planes[i, first + y], wide[y]
            for x in range(width):
                row[x] = coarse[left[x]] + across[x] * (coarse[right[x]] - coarse[left[x]])
        for y in range(len(top)):
            upper, lower, row, part = (
                wide[top[y] - first],
                wide[bottom[y] - first],
                out[i, y],
                down[y],
            )
            for x in range(width):
                row[x] = upper[x] + part * (lower[x] - upper[x])

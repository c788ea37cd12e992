"""Labels as polygons along the pixels' edges, so that areas are exact and classes meet.

Only corners are collected, tile by tile. Sorted along rows they pair up into the horizontal sides,
and sorted along columns into the vertical ones, so no tile's edge leaves a trace.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import report, thread_map
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import BLOCK, cut
from napari_hueseg.image.windows import Window, grid

MAX_CORNERS = 20 * 10**6

# The columns of a corner. Its sides lead right or left and down or up; a convex one wraps a pixel
# of its own label.
_LABEL, _Y, _X, _RIGHT, _DOWN, _CONVEX = range(6)


def outlines(labels: AnyArray, scale: tuple[float, float]) -> Iterator[tuple[int, Any]]:
    """Each label but 0 with its valid Shapely MultiPolygon, for pixels of (y, x) size ``scale``."""
    import shapely

    corners = _all_corners(labels)
    values, starts = np.unique(corners[:, _LABEL], return_index=True)
    for label, mine in zip(values.tolist(), np.split(corners, starts[1:]), strict=False):
        report()
        path, ring_starts, owners = _rings(mine, _vertical_partners(mine))
        points = (mine[path][:, [_X, _Y]] * scale[::-1]).round(2)
        rings = np.repeat(np.arange(len(owners)), np.diff(ring_starts))
        order = owners.argsort(kind="stable")  # each shell, followed by its holes
        polygons = shapely.polygons(
            shapely.linearrings(points, indices=rings)[order], indices=owners[order]
        )
        yield label, shapely.multipolygons(polygons)


def _all_corners(labels: AnyArray) -> Array:
    """(n, 6) corners, sorted by label, row, column and then the way that they lead."""
    height, width = labels.shape

    def of_block(window: Window) -> Array:
        top, bottom, left, right, _ = window
        part = cut(labels, Window(max(top - 1, 0), bottom, max(left - 1, 0), right))
        frame = ((top == 0, bottom == height), (left == 0, right == width))
        return _corners(np.pad(part, np.array(frame, int)), top, left)

    found, count = [], 0
    for part in thread_map(of_block, grid(labels.shape, (BLOCK[0] // 2, BLOCK[1]))):
        found.append(part)
        if (count := count + len(part)) > MAX_CORNERS:
            raise HuesegError(
                f"The outlines have over {MAX_CORNERS:,} corners, far more than QuPath can draw. "
                "Use a coarser resolution or a region, or save the labels as .ome.tif."
            )
    corners = np.concatenate(found)
    place = (corners[:, _Y].astype(np.int64) << 32 | corners[:, _X]) * 2 + corners[:, _RIGHT]
    return corners[np.lexsort((place, corners[:, _LABEL]))]


def _vertical_partners(corners: Array) -> Array:
    place = (corners[:, _X].astype(np.int64) << 32 | corners[:, _Y]) * 2 + corners[:, _DOWN]
    order = place.argsort()
    partners = np.empty_like(order)
    partners[order[::2]], partners[order[1::2]] = order[1::2], order[::2]
    return np.asarray(partners)


@kernel
def _corners(labels: Array, top: int, left: int) -> Array:
    out, count = np.empty((1 << 12, 6), np.int32), 0
    for y in range(len(labels) - 1):
        while len(out) < count + 4 * labels.shape[1]:
            out = np.concatenate((out, out))
        count += _corners_of_row(labels[y : y + 2], top + y, left, out[count:])
    return out[:count].copy()


@kernel
def _corners_of_row(rows: Array, y: int, left: int, out: Array) -> int:
    count, upper, lower = 0, rows[0], rows[1]
    for x in range(upper.size - 1):
        a, b, c, d = upper[x], upper[x + 1], lower[x], lower[x + 1]
        if ((a == b) & (c == d)) | ((a == c) & (b == d)):
            continue
        for down in range(2):
            for right in range(2):
                own, across = rows[down, x + right], rows[1 - down, x + 1 - right]
                beside, above = rows[down, x + 1 - right], rows[1 - down, x + right]
                if (own == beside) | (own == above):
                    continue
                for convex, label in ((1, own), (0, across)):
                    if label and (convex or beside == above == across):
                        corner = out[count]
                        corner[_LABEL], corner[_Y], corner[_X] = label, y, left + x
                        corner[_RIGHT], corner[_DOWN], corner[_CONVEX] = right, down, convex
                        count += 1
    return count


@kernel
def _rings(corners: Array, vertical: Array) -> tuple[Array, Array, Array]:
    """The corners ring by ring, where each ring starts, and the polygon that it belongs to.

    Corner ``i ^ 1`` is at the other end of corner ``i``'s horizontal side.
    """
    size = len(corners)
    ring_of, path = np.full(size, -1), np.empty(size, np.int64)
    for i in range(size):
        if ring_of[i] < 0:
            _walk(i, vertical, i, ring_of, path)
    for i in range(size - 1):
        # A ring that touches itself is not valid. Crossing its sides over there splits off a hole.
        here, there = corners[i], corners[i + 1]
        if ring_of[i] == ring_of[i + 1] and here[_Y] == there[_Y] and here[_X] == there[_X]:
            a, b = vertical[i], vertical[i + 1]
            vertical[i], vertical[b], vertical[i + 1], vertical[a] = b, i, a, i + 1
            here[_CONVEX] = there[_CONVEX] = 0
    ring_of[:] = -1
    starts, owners = np.zeros(size // 4 + 1, np.int64), np.empty(size // 4, np.int64)
    # For each column, the row down to which a side runs in it, and that side's ring.
    reach = np.zeros((corners[:, _X].max() + 1, 2), np.int64)
    rings = polygons = 0
    for i in range(size):
        y, x = corners[i, _Y], corners[i, _X]
        if ring_of[i] < 0:
            starts[rings + 1] = starts[rings] + _walk(
                i, vertical, rings, ring_of, path[starts[rings] :]
            )
            if corners[i, _CONVEX]:
                owners[rings] = polygons
                polygons += 1
            else:  # a hole belongs to whatever the nearest side on its left does
                column = x - 1
                while reach[column, 0] <= y:
                    column -= 1
                owners[rings] = owners[reach[column, 1]]
            rings += 1
        if corners[vertical[i], _Y] > y:
            reach[x, 0], reach[x, 1] = corners[vertical[i], _Y], ring_of[i]
    return path, starts[: rings + 1], owners[:rings]


@kernel
def _walk(start: int, vertical: Array, ring: int, ring_of: Array, path: Array) -> int:
    corner, length = start, 0
    while ring_of[corner] < 0:
        ring_of[corner] = ring_of[corner ^ 1] = ring
        path[length], path[length + 1] = corner, corner ^ 1
        corner, length = vertical[corner ^ 1], length + 2
    return length

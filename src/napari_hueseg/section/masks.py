"""Morphology on the (h, w) masks of a view, at a cost that does not grow with the radius."""

import math
from collections.abc import Iterator

import numpy as np
import shapely
from scipy import ndimage

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.windows import Window


def framed(mask: Array, width: int) -> Array:
    """With an empty margin. ``np.pad`` takes longer than most steps here do."""
    out = np.zeros((mask.shape[0] + 2 * width, mask.shape[1] + 2 * width), bool)
    out[width : width + mask.shape[0], width : width + mask.shape[1]] = mask
    return out


def distance_to(mask: Array) -> Array:
    """Each cell's distance to the mask, within 2%. SciPy's exact one is ten times as slow."""
    padded = np.full((mask.shape[0] + 4, mask.shape[1] + 4), 1e6, np.float32)
    padded[2:-2, 2:-2][mask] = 0
    _chamfer(padded)
    return padded[2:-2, 2:-2]


def grown(mask: Array, radius: float) -> Array:
    """With the cells near it."""
    if radius > 3.2:
        return distance_to(mask) <= radius
    reach, (height, width) = int(radius), mask.shape
    padded, out = framed(mask, reach), mask.copy()
    for y, x in np.ndindex(2 * reach + 1, 2 * reach + 1):  # for a small disc, shifting is quicker
        if math.hypot(y - reach, x - reach) <= radius:
            out |= padded[y : y + height, x : x + width]
    return out


def shrunk(mask: Array, radius: float) -> Array:
    """Without the cells near its edge. The frame is no edge."""
    return ~grown(~mask, radius)


def opened(mask: Array, radius: float) -> Array:
    """Without the parts that a disc does not fit in."""
    return np.asarray(grown(shrunk(framed(mask, 1), radius)[1:-1, 1:-1], radius + 0.5) & mask)


def closed(mask: Array, radius: float) -> Array:
    """With the gaps that a disc does not fit in. Beyond the frame there is only gap."""
    margin = int(radius) + 2
    inner = slice(margin, -margin)
    return np.asarray(shrunk(grown(framed(mask, margin), radius), radius)[inner, inner] | mask)


def filled(mask: Array) -> Array:
    """With its holes."""
    gaps, _ = ndimage.label(~framed(mask, 1))
    return np.asarray(gaps[1:-1, 1:-1] != 1)


def numbered(mask: Array) -> tuple[Array, Array]:
    """Each cell's connected piece, from 1, and the area of each number, which is 0 for 0."""
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    return labels, np.bincount(labels[mask], minlength=count + 1)


def pieces(mask: Array, least: float, margin: int = 0) -> Iterator[tuple[Window, Array]]:
    """The connected pieces of at least an area: a window around each, and its cells there."""
    labels, areas = numbered(mask)
    large = np.flatnonzero(areas >= max(least, 1))
    boxes = ndimage.find_objects(labels) if len(large) else []
    for number in large:
        rows, columns = boxes[number - 1]
        box = Window(rows.start, rows.stop, columns.start, columns.stop).grown(margin, mask.shape)
        yield box, labels[box.slices] == number


def without_specks(mask: Array, least: float) -> Array:
    labels, areas = numbered(mask)
    return np.asarray((areas >= max(least, 1))[labels])


def touching(mask: Array, seeds: Array) -> Array:
    """The pieces of a mask that hold a seed."""
    labels, areas = numbered(mask)
    chosen = np.zeros(len(areas), bool)
    chosen[labels[seeds & mask]] = True
    return np.asarray(chosen[labels])


def rim(mask: Array) -> Array:
    """The cells of a mask that lie beside one outside it, or on the frame."""
    padded = framed(mask, 1)
    return np.asarray(
        mask & ~(padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:])
    )


def bounds(mask: Array) -> Window:
    """The smallest window that holds a mask, which must not be empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return Window(int(rows[0]), int(rows[-1]) + 1, int(columns[0]), int(columns[-1]) + 1)


def hull(mask: Array) -> Array:
    """The convex hull."""
    rows = np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return mask
    left, right = mask.argmax(axis=1)[rows], mask.shape[1] - mask[:, ::-1].argmax(axis=1)[rows]
    ends = np.column_stack([np.r_[left, left, right, right], np.r_[rows, rows + 1, rows, rows + 1]])
    around = shapely.convex_hull(shapely.linestrings(ends))
    return Roi("", around).mask(mask.shape, mask.shape)[...]


def highest_near(values: Array, reach: int) -> Array:
    """The highest of the (h, w) values within a square around each cell."""
    for _ in range(2):
        out = values.copy(order="K")
        for step in range(1, reach + 1):
            np.maximum(out[step:], values[:-step], out=out[step:])
            np.maximum(out[:-step], values[step:], out=out[:-step])
        values = out.T
    return values


def smoothed(values: Array) -> Array:
    """The mean of the 3 × 3 cells around each cell of (..., h, w) values."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(1, 1)] * 2, mode="edge")
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return np.asarray((rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9)


@kernel
def _chamfer(distance: Array) -> None:
    """Sweep down and then up, by steps to the side, on the diagonal and of a knight's move."""
    height, width = distance.shape
    side, diagonal, knight = np.float32(1), np.float32(2**0.5), np.float32(5**0.5)
    for way in (1, -1):
        for step in range(2, height - 2):
            y = step if way == 1 else height - 1 - step
            row, near, far = distance[y], distance[y - way], distance[y - 2 * way]
            for x in range(width - 4):
                row[x + 2] = min(
                    row[x + 2],
                    near[x + 2] + side,
                    min(near[x + 1], near[x + 3]) + diagonal,
                    min(near[x], near[x + 4], far[x + 1], far[x + 3]) + knight,
                )
            last = row[0]
            for i in range(2, width - 2):
                x = i if way == 1 else width - 1 - i
                last = min(row[x], last + side)
                row[x] = last

"""Binary morphology with discs, on SciPy, for small (h, w) masks whose frame is no edge."""

import math

import numpy as np
from scipy import ndimage

from napari_hueseg.core.types import Array
from napari_hueseg.image.distance import depth_of
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.windows import Window


def distance_to(mask: Array) -> Array:
    """Each pixel's distance to a mask."""
    if not mask.any():
        return np.full(mask.shape, np.inf)
    return depth_of(np.ascontiguousarray(~mask), 1.0, 1.0, float(sum(mask.shape)))


def dilated(mask: Array, radius: float) -> Array:
    """With the pixels within a radius. Chord by chord, this is ten times as quick as SciPy."""
    out, chord, reach = np.zeros_like(mask), mask.copy(), 0
    for rise in range(min(int(radius), len(mask) - 1), -1, -1):
        while math.hypot(reach + 1, rise) <= radius:
            reach += 1
            chord[:, reach:] |= mask[:, :-reach]
            chord[:, :-reach] |= mask[:, reach:]
        out[rise:] |= chord[: len(mask) - rise]
        out[: len(mask) - rise] |= chord[rise:]
    return out


def eroded(mask: Array, radius: float) -> Array:
    """Without the pixels within a radius of its edge."""
    return ~dilated(~mask, radius)


def opened(mask: Array, radius: float) -> Array:
    """Without the parts that a disc does not fit in."""
    return np.asarray(dilated(eroded(np.pad(mask, 1), radius)[1:-1, 1:-1], radius + 0.5) & mask)


def closed(mask: Array, radius: float) -> Array:
    """With the gaps that a disc does not fit in. Beyond the frame there is only gap."""
    margin = int(radius) + 2
    inner = slice(margin, -margin)
    return np.asarray(eroded(dilated(np.pad(mask, margin), radius), radius)[inner, inner] | mask)


def filled(mask: Array) -> Array:
    """With its holes. Labelling the gaps is quicker than ``binary_fill_holes``."""
    return np.asarray(ndimage.label(~np.pad(mask, 1))[0][1:-1, 1:-1] != 1)


def components(mask: Array) -> tuple[Array, Array]:
    """Each pixel's connected component, from 1, and the area of each number, which is 0 for 0."""
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    return labels, np.bincount(labels[mask], minlength=count + 1)


def regions(mask: Array, least: float, margin: int = 0) -> list[tuple[Window, Array]]:
    """The components of at least an area: a window around each, and its pixels there."""
    labels, areas = components(mask)
    found = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        if areas[number] >= least:
            box = Window(rows.start, rows.stop, columns.start, columns.stop).grown(
                margin, mask.shape
            )
            found.append((box, labels[box.slices] == number))
    return found


def without_small(mask: Array, least: float) -> Array:
    """Without the components of less than an area."""
    labels, areas = components(mask)
    return np.asarray((areas >= max(least, 1))[labels])


def touching(mask: Array, seeds: Array) -> Array:
    """The components that hold a seed."""
    labels, areas = components(mask)
    return np.asarray((np.bincount(labels[seeds & mask], minlength=len(areas)) > 0)[labels])


def boundary(mask: Array) -> Array:
    """The pixels of a mask that lie beside one outside it, or on the frame."""
    return np.asarray(mask & dilated(~np.pad(mask, 1), 1)[1:-1, 1:-1])


def bounds(mask: Array) -> Window:
    """The smallest window that holds a mask, which must not be empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return Window(int(rows[0]), int(rows[-1]) + 1, int(columns[0]), int(columns[-1]) + 1)


def hull(mask: Array) -> Array:
    """The convex hull, in a small part of the time that scikit-image takes."""
    import shapely

    rows = np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return mask
    left, right = mask.argmax(axis=1)[rows], mask.shape[1] - mask[:, ::-1].argmax(axis=1)[rows]
    ends = np.column_stack([np.r_[left, left, right, right], np.r_[rows, rows + 1, rows, rows + 1]])
    return Roi("", shapely.linestrings(ends).convex_hull).mask(mask.shape, mask.shape)[...]

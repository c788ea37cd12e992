"""Which parts of an image are read for a fit. The choice depends on the shape alone."""

import math
from collections import defaultdict

import numpy as np

from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import is_dask
from napari_hueseg.image.windows import Window, grid

#: The side of a patch: the smallest usual tile of a slide, so that a patch costs about one decode.
PATCH = 256
MAX_PATCHES = 256

_PLASTIC = 1.324717957244746


def scatter(count: int) -> Array:
    """(2, count) points that fill the unit square evenly without lining up (the R2 sequence)."""
    points = 0.5 + np.outer([1 / _PLASTIC, 1 / _PLASTIC**2], np.arange(count))
    return np.asarray(points - np.floor(points))


def spread_patches(shape: tuple[int, ...]) -> list[Window]:
    """Every patch of a small (..., H, W) image, or ``MAX_PATCHES`` spread over a large one."""
    *planes, height, width = shape
    rows, columns = -(-height // PATCH), -(-width // PATCH)
    if math.prod(planes) * rows * columns <= MAX_PATCHES:
        return grid(shape, (PATCH, PATCH))
    along, across = scatter(MAX_PATCHES)
    flat = (along * math.prod(planes) * rows).astype(int) * columns + (across * columns).astype(int)
    places = np.transpose(np.unravel_index(np.unique(flat), (*planes, rows, columns))).tolist()
    return [patch_at(shape, y, x, tuple(plane)) for *plane, y, x in places]


def patch_at(shape: tuple[int, ...], row: int, column: int, plane: tuple[int, ...] = ()) -> Window:
    """The patch at a place in the grid of patches."""
    top, left = row * PATCH, column * PATCH
    return Window(top, min(top + PATCH, shape[-2]), left, min(left + PATCH, shape[-1]), plane)


def batches(patches: list[Window], data: AnyArray) -> list[tuple[Window, list[int]]]:
    """Group patches that are cheaper to read together: a window, and its patches' indices."""
    rows, columns = PATCH, PATCH
    if is_dask(data):
        rows, columns = (min(max(int(side), PATCH), 8192) for side in data.chunksize[-3:-1])
    if math.prod(data.shape[:-1]) <= 2 * PATCH * PATCH * len(
        patches
    ):  # most of it is needed anyway
        rows, columns = max(rows, 1024), max(columns, 1024)
    groups: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, patch in enumerate(patches):
        groups[(*patch.plane, patch.top // rows, patch.left // columns)].append(index)
    found = []
    for members in groups.values():
        top, bottom, left, right, plane = zip(*(patches[i] for i in members), strict=True)
        found.append((Window(min(top), max(bottom), min(left), max(right), plane[0]), members))
    return found

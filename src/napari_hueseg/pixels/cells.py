"""Which parts of an image are read for a fit. The choice depends on the shape alone."""

import math
from collections import defaultdict

import numpy as np

from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.pixels.field import is_dask
from napari_hueseg.pixels.windows import Window, grid

#: The side of a cell: the smallest usual tile of a slide, so that a cell costs about one decode.
CELL = 256
MAX_CELLS = 256

_PLASTIC = 1.324717957244746


def scatter(count: int) -> Array:
    """(2, count) points that fill the unit square evenly without lining up (the R2 sequence)."""
    points = 0.5 + np.outer([1 / _PLASTIC, 1 / _PLASTIC**2], np.arange(count))
    return np.asarray(points - np.floor(points))


def spread_cells(shape: tuple[int, ...]) -> list[Window]:
    """Every cell of a small (..., H, W) image, or ``MAX_CELLS`` spread evenly over a large one."""
    *planes, height, width = shape
    rows, columns = -(-height // CELL), -(-width // CELL)
    if math.prod(planes) * rows * columns <= MAX_CELLS:
        return grid(shape, (CELL, CELL))
    along, across = scatter(MAX_CELLS)
    flat = (along * math.prod(planes) * rows).astype(int) * columns + (across * columns).astype(int)
    places = np.transpose(np.unravel_index(np.unique(flat), (*planes, rows, columns))).tolist()
    return [cell_at(shape, y, x, tuple(plane)) for *plane, y, x in places]


def cell_at(shape: tuple[int, ...], row: int, column: int, plane: tuple[int, ...] = ()) -> Window:
    """The cell at a place in the grid of cells."""
    top, left = row * CELL, column * CELL
    return Window(top, min(top + CELL, shape[-2]), left, min(left + CELL, shape[-1]), plane)


def batches(cells: list[Window], data: AnyArray) -> list[tuple[Window, list[int]]]:
    """Group cells that are cheaper to read together: the window to read, and its cells' indices."""
    rows, columns = CELL, CELL
    if is_dask(data):
        rows, columns = (min(max(side, CELL), 8192) for side in data.chunksize[-3:-1])
    if math.prod(data.shape[:-1]) <= 2 * CELL * CELL * len(cells):  # most of it is needed anyway
        rows, columns = max(rows, 1024), max(columns, 1024)
    groups: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, cell in enumerate(cells):
        groups[(*cell.plane, cell.top // rows, cell.left // columns)].append(index)
    found = []
    for members in groups.values():
        top, bottom, left, right, plane = zip(*(cells[i] for i in members), strict=True)
        found.append((Window(min(top), max(bottom), min(left), max(right), plane[0]), members))
    return found

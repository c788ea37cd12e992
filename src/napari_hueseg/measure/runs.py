"""The connected pieces of a mask, from its runs of pixels: far quicker than labelling pixels."""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array


@kernel
def runs_of(mask: Array) -> Array:
    """(n, 3): the row, start and stop of each run of set pixels, in reading order."""
    height, width = mask.shape
    runs, count = np.empty((height * ((width + 1) // 2) + 1, 3), np.int32), 0
    words = np.zeros(width // 8 + 1, np.uint64)
    changes = words.view(np.uint8)
    edges = np.empty(width + 9, np.int32)
    for y in range(height if width else 0):
        row, found = mask[y], 0
        changes[0], changes[width] = row[0], row[width - 1]
        for x in range(width - 1):
            changes[x + 1] = row[x] ^ row[x + 1]
        for word in range(words.size):
            if words[word]:
                for x in range(8 * word, 8 * word + 8):
                    edges[found] = x
                    found += changes[x]
        for i in range(0, found, 2):
            runs[count, 0], runs[count, 1], runs[count, 2] = y, edges[i], edges[i + 1]
            count += 1
    return runs[:count]


@kernel
def pieces_of(runs: Array, diagonal: bool) -> tuple[Array, int]:
    """The piece of each run, numbered from 0 in reading order, and the number of pieces."""
    parent = np.arange(len(runs))
    above = 0
    for i in range(len(runs)):
        y, start, stop = runs[i, 0], runs[i, 1] - diagonal, runs[i, 2] + diagonal
        while runs[above, 0] < y - 1 or (runs[above, 0] == y - 1 and runs[above, 2] <= start):
            above += 1
        j = above
        while runs[j, 0] == y - 1 and runs[j, 1] < stop:
            a, b = root_of(parent, i), root_of(parent, j)
            parent[max(a, b)] = min(a, b)
            j += 1
    count = 0
    for i in range(len(runs)):  # a run's parent is earlier, and so holds its piece already
        first = parent[i] == i
        parent[i] = count if first else parent[parent[i]]
        count += first
    return parent, count


@kernel
def root_of(parent: Array, item: int) -> int:
    """The head of an item's set in a union-find forest."""
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


def repaint_small(
    mask: Array, diagonal: bool, max_area: int, max_extent: int, label: int, out: Array
) -> None:
    """Give ``label`` in ``out`` to the small, compact pieces of a mask that are off the frame.

    Pixels that are 0 in ``out`` stay so.
    """
    runs = runs_of(mask)
    pieces, count = pieces_of(runs, diagonal)
    _repaint_small(runs, pieces, count, max_area, max_extent, label, out)


@kernel
def _repaint_small(
    runs: Array, pieces: Array, count: int, max_area: int, max_extent: int, label: int, out: Array
) -> None:
    height, width = out.shape
    boxes = np.zeros((count, 5), np.int64)  # area, top, bottom, left, right
    for i in range(len(runs)):
        box, y, start, stop = boxes[pieces[i]], runs[i, 0], runs[i, 1], runs[i, 2]
        if not box[0]:
            box[1], box[3] = y, start
        box[0] += stop - start
        box[2], box[3], box[4] = y + 1, min(box[3], start), max(box[4], stop)
    for i in range(len(runs)):
        box = boxes[pieces[i]]
        area, top, bottom, left, right = box[0], box[1], box[2], box[3], box[4]
        inside = top > 0 and left > 0 and right < width and bottom < height
        if inside and area <= max_area and max(right - left, bottom - top) <= max_extent:
            for x in range(runs[i, 1], runs[i, 2]):
                if out[runs[i, 0], x]:
                    out[runs[i, 0], x] = label

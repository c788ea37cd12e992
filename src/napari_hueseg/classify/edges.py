"""Putting the edges between classes where the picture has them, to the pixel.

A pixel on an edge is a blend of the colours on either side, which no dab has. It belongs to the
side that it is nearer to in colour, whatever a classifier makes of the blend.
"""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

#: Neighbours that are fewer levels apart than this have no edge between them.
_LEAST_CONTRAST = 24


def snapped(labels: Array, rgb: Array) -> Array:
    """The labels of (h, w, 3) colours, with their edges moved by up to a pixel."""
    labels = np.ascontiguousarray(labels)
    _snap(labels, np.ascontiguousarray(rgb), out := labels.copy())
    return out


@kernel
def _snap(labels: Array, rgb: Array, out: Array) -> None:
    height, width = labels.shape
    flags = np.zeros(width // 8 + 1, np.uint64)
    on_edge = flags.view(np.uint8)
    for y in range(1, height - 1):
        above, below, before, after = labels[y - 1, 1:], labels[y + 1, 1:], labels[y], labels[y, 2:]
        for x in range(width - 2):
            on_edge[x] = (above[x] != below[x]) | (before[x] != after[x])
        for eight in range(len(flags)):
            if not flags[eight]:
                continue
            for x in range(8 * eight + 1, 8 * eight + 9):
                if not on_edge[x - 1]:
                    continue
                down = _gap(rgb, y - 1, x, y + 1, x)
                across = _gap(rgb, y, x - 1, y, x + 1)
                dy, dx, contrast = int(down > across), int(down <= across), max(down, across)
                first, second = labels[y - dy, x - dx], labels[y + dy, x + dx]
                if contrast <= _LEAST_CONTRAST**2 or first == second or not (first and second):
                    continue
                to_first = _gap(rgb, y, x, y - dy, x - dx)
                to_second = _gap(rgb, y, x, y + dy, x + dx)
                if to_first + to_second <= 1.1 * contrast:  # a blend lies between the two
                    out[y, x] = first if to_first < to_second else second


@kernel
def _gap(rgb: Array, y0: int, x0: int, y1: int, x1: int) -> int:
    total = 0
    for channel in range(3):
        first = int(rgb[np.uint64(y0), np.uint64(x0), channel])
        step = np.int64(first) - np.int64(rgb[np.uint64(y1), np.uint64(x1), channel])
        total += int(step * step)
    return total

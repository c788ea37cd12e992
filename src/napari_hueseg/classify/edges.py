"""Putting the edges between classes where the picture has them, to the pixel.

A pixel on an edge is a blend of the colours on either side, which no dab has. It belongs to the
side that it is nearer to in colour, whatever a classifier makes of the blend.
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.labelling import Classifier, bands
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.source import Tile
from napari_hueseg.image.windows import Window

#: Neighbours that are fewer levels apart than this have no edge between them.
_LEAST_CONTRAST = 24


class Sharpened(NamedTuple):
    """A classifier whose edges follow the picture's."""

    classifier: Classifier

    @property
    def halo(self) -> int:
        return self.classifier.halo + 1

    @property
    def align(self) -> int:
        return self.classifier.align

    def labels(self, tile: Tile, counted: Array | None, inner: Window) -> Array:
        around = inner.grown(1, tile.rgb.shape[:2])
        labels = np.ascontiguousarray(self.classifier.labels(tile, counted, around))
        if counted is not None:
            labels *= counted[around.slices]
        out = labels.copy()

        def snap(band: Window) -> None:
            _snap(labels, tile.rgb, around.top, around.left, band.top, band.bottom, out)

        for _ in thread_map(snap, bands(around.within(around), 512)):
            pass
        return out[inner.within(around).slices]

    def uncertainty(self, tile: Tile, counted: Array | None, inner: Window) -> Array:
        return self.classifier.uncertainty(tile, counted, inner)


@kernel
def _snap(
    labels: Array, rgb: Array, top: int, left: int, start: int, stop: int, out: Array
) -> None:
    height, width = labels.shape
    flags = np.zeros(width // 8 + 1, np.uint64)
    on_edge = flags.view(np.uint8)
    for y in range(max(start, 1), min(stop, height - 1)):
        above, below, before, after = labels[y - 1, 1:], labels[y + 1, 1:], labels[y], labels[y, 2:]
        for x in range(width - 2):
            on_edge[x] = (above[x] != below[x]) | (before[x] != after[x])
        for eight in range(len(flags)):
            if not flags[eight]:
                continue
            for x in range(8 * eight + 1, 8 * eight + 9):
                if not on_edge[x - 1]:
                    continue
                row, column = top + y, left + x
                down = _gap(rgb, row - 1, column, row + 1, column)
                across = _gap(rgb, row, column - 1, row, column + 1)
                dy, dx, contrast = int(down > across), int(down <= across), max(down, across)
                first, second = labels[y - dy, x - dx], labels[y + dy, x + dx]
                if contrast <= _LEAST_CONTRAST**2 or first == second or not (first and second):
                    continue
                to_first = _gap(rgb, row, column, row - dy, column - dx)
                to_second = _gap(rgb, row, column, row + dy, column + dx)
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

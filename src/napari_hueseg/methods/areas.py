"""How much of an image each class covers."""

import math
from dataclasses import replace

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.lazy import BLOCK, LazyArray, cut
from napari_hueseg.image.slide import sides
from napari_hueseg.image.windows import Window, grid

#: One line of a table, as ``io.tables`` writes it.
Row = dict[str, str | float]


def class_name(label: int) -> str:
    """The name of a class that the user has not named."""
    return f"class {label}"


def count_labels(labels: AnyArray) -> Array:
    """(256,): how many pixels of uint8 (..., H, W) labels have each value."""
    windows = grid(labels.shape, (512, BLOCK[1]) if isinstance(labels, np.ndarray) else BLOCK)
    return np.asarray(np.sum(list(thread_map(lambda w: _counted(cut(labels, w)), windows)), axis=0))


class Counting:
    """Counts lazy labels as something else reads them, which spares reading a slide twice."""

    def __init__(self, labels: LazyArray) -> None:
        self._labels = labels
        self._seen: dict[Window, Array] = {}
        #: The labels to read instead.
        self.labels = replace(labels, compute=self._compute)

    def counts(self) -> Array:
        """What ``count_labels`` gives. Call this once every pixel has been read, or none."""
        counts = np.sum(list(self._seen.values()), axis=0)
        return counts if counts.sum() == self._labels.size else count_labels(self._labels)

    def _compute(self, window: Window) -> Array:
        part = self._labels.compute(window)
        self._seen[window] = _counted(part)
        return part


def square_millimetres(pixels: float, pixel_size: PixelSize) -> float:
    """The area of so many pixels, or NaN if their size is not known."""
    return math.nan if pixel_size is None else pixels * math.prod(sides(pixel_size)) / 1e6


def area_rows(counts: Array, palette: Array, pixel_size: PixelSize) -> list[Row]:
    """A row for each class of the palette, and for any further label that has been painted."""
    colours = {label: f"#{rgb.tobytes().hex()}" for label, rgb in enumerate(palette, 1)}
    total = max(int(counts[1:].sum()), 1)
    return [
        {
            "class": class_name(label),
            "colour": colours.get(label, ""),
            "pixels": pixels,
            "area mm2": square_millimetres(pixels, pixel_size),
            "share %": 100 * pixels / total,
        }
        for label, pixels in enumerate(counts.tolist())
        if label in colours or (label and pixels)
    ]


def _counted(labels: Array) -> Array:
    return np.asarray(_histogram(np.ascontiguousarray(labels, np.uint8).reshape(-1)).sum(axis=0))


@kernel
def _histogram(labels: Array) -> Array:
    counts = np.zeros((8, 256), np.int64)
    for i in range(labels.size):  # eight counters, so that no add waits for the last
        counts[i & 7, labels[i]] += 1
    return counts

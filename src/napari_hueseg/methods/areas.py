"""How much of each ROI and plane each class covers."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.lazy import BLOCK, LazyArray, cut
from napari_hueseg.image.polygons import Roi, joined
from napari_hueseg.image.slide import sides
from napari_hueseg.image.windows import Window, grid
from napari_hueseg.methods.classes import Classes, class_name

#: One line of a table, as ``io.tables`` writes it.
type Row = dict[str, str | float]


class Place(NamedTuple):
    """A ROI's name, or None for the whole image, and a plane of a stack."""

    roi: str | None
    plane: tuple[int, ...]


#: For each place, the (256,) numbers of pixels that have each label.
type Counts = Mapping[Place, Array]


class AreaCounter:
    """Counts uint8 (..., H, W) labels. ROIs of one name count as their union.

    ``base`` is the (H, W) that the ROIs were drawn on, if the labels have another.
    """

    def __init__(
        self, labels: AnyArray, rois: Sequence[Roi] = (), base: tuple[int, ...] | None = None
    ) -> None:
        self._labels, shape = labels, tuple(labels.shape[-2:])
        named = {roi.name: joined([r for r in rois if r.name == roi.name]) for roi in rois}
        self._rois = {
            name: (roi.window(base or shape, shape), roi.mask(base or shape, shape))
            for name, roi in named.items()
        }
        self._seen: dict[Window, dict[Place, Array]] = {}

    def as_read(self) -> LazyArray:
        """The labels, counted as something else reads them, which spares reading a slide twice."""
        block = self._labels.block if isinstance(self._labels, LazyArray) else BLOCK
        band = self._labels.band if isinstance(self._labels, LazyArray) else BLOCK[0]
        return LazyArray(tuple(self._labels.shape), np.dtype(np.uint8), self._read, (), block, band)

    def counts(self) -> Counts:
        shape = tuple(self._labels.shape)
        if sum(math.prod(window.shape) for window in self._seen) != math.prod(shape):
            self._seen = {}
            block = (512, BLOCK[1]) if isinstance(self._labels, np.ndarray) else BLOCK
            for _ in thread_map(self._read, grid(shape, block)):
                pass
        totals: defaultdict[Place, Array] = defaultdict(lambda: np.zeros(256, np.int64))
        for window in sorted(self._seen, key=lambda window: window.plane):
            for place, counts in self._seen[window].items():
                totals[place] += counts
        return dict(totals)

    def _read(self, window: Window) -> Array:
        labels = cut(self._labels, window)
        found = {} if self._rois else {Place(None, window.plane): _histogram(labels)}
        for name, (box, mask) in self._rois.items():
            part = box.clipped(window)
            inside = labels[part.within(window).slices]
            found[Place(name, window.plane)] = _histogram(inside * mask[part.slices])
        self._seen[window] = found
        return labels


def planes_summed(counts: Counts) -> Counts:
    """The counts of each ROI over a whole stack."""
    return {
        Place(roi, ()): np.sum([part for place, part in counts.items() if place.roi == roi], axis=0)
        for roi in dict.fromkeys(place.roi for place in counts)
    }


def square_millimetres(pixels: float, pixel_size: PixelSize) -> float:
    """The area of so many pixels, or NaN if their size is not known."""
    return math.nan if pixel_size is None else pixels * math.prod(sides(pixel_size)) / 1e6


def area_rows(counts: Counts, classes: Classes, colours: Array, pixel_size: PixelSize) -> list[Row]:
    """For each place, a row for each distinct class and for any further label that is painted.

    ``colours`` are those of the distinct classes in the image. The background has no share.
    """
    codes = {label: f"#{rgb.tobytes().hex()}" for label, rgb in enumerate(colours, 1)}
    names, numbers, rows = dict(enumerate(classes.distinct, 1)), classes.numbers, []
    for place, unmerged in counts.items():
        pixels = np.bincount(numbers, unmerged, 256).astype(int).tolist()
        labels = [label for label in range(1, 256) if label in names or pixels[label]]
        shared = [label for label in labels if names.get(label, "") != classes.background]
        total = sum(pixels[label] for label in shared) or math.nan
        where: Row = {} if place.roi is None else {"roi": place.roi}
        if place.plane:
            where["plane"] = ", ".join(map(str, place.plane))
        rows += [
            where
            | {
                "class": names.get(label, class_name(label)),
                "colour": codes.get(label, ""),
                "pixels": pixels[label],
                "area mm2": square_millimetres(pixels[label], pixel_size),
                "share %": 100 * pixels[label] / total if label in shared else math.nan,
            }
            for label in labels
        ]
    return rows


def _histogram(labels: Array) -> Array:
    counts = np.zeros((8, 256), np.int64)
    _count(np.ascontiguousarray(labels, np.uint8).reshape(-1), counts)
    return np.asarray(counts.sum(axis=0))


@kernel
def _count(labels: Array, counts: Array) -> None:
    for i in range(labels.size):  # eight counters, so that no add waits for the last
        counts[i & 7, labels[i]] += 1

"""Running a classifier and the clean-up over a slide's tissue, a window at a time."""

from typing import Protocol

import numpy as np

from napari_hueseg.classify.cleanup import PixelCleanup
from napari_hueseg.classify.tissue import Tissue
from napari_hueseg.core.roles import Roles
from napari_hueseg.core.threads import THREADS, thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.source import Tile
from napari_hueseg.image.windows import Window

#: A classifier's halo is wide, so blocks are as large as memory allows. Each thread holds one.
BLOCK = (4096, 4096) if THREADS <= 2 else (2048, 2048)


class Classifier(Protocol):
    """A pixel depends on those within ``halo``. Tiles start at multiples of ``align``."""

    @property
    def halo(self) -> int: ...

    @property
    def align(self) -> int: ...

    def labels(self, tile: Tile, counted: Array | None, inner: Window) -> Array: ...

    def uncertainty(self, tile: Tile, counted: Array | None, inner: Window) -> Array: ...


def lazy_labels(
    tissue: Tissue, classifier: Classifier, cleanup: PixelCleanup, count: int, roles: Roles
) -> LazyArray:
    """Clean labels: the background beyond the tissue, and 0 where the image is transparent."""
    shape = tissue.source.shape

    def compute(window: Window) -> Array:
        if (wanted := tissue.needed_in(window)) is None:
            return np.full(window.shape, roles.background, np.uint8)
        inner = wanted.grown(cleanup.halo, shape)
        outer = tissue.around(inner, classifier.halo, classifier.align)
        tile, counted = tissue.read(outer)
        place = inner.within(outer)
        labels = classifier.labels(tile, counted, place)
        if counted is not None:
            # What lies beyond the tissue has no vote in the clean-up.
            labels *= counted[place.slices]
        out = np.full(window.shape, roles.background, np.uint8)
        found = out[wanted.within(window).slices]

        def clean(band: Window) -> None:
            around = band.grown(cleanup.halo, shape)
            part = cleanup(labels[around.within(inner).slices].copy(), count, roles)
            part = part[band.within(around).slices]
            if counted is not None:
                beyond = ~counted[band.within(outer).slices]
                if tile.valid is not None:
                    beyond &= tile.valid[band.within(outer).slices]
                part = part + beyond * np.uint8(roles.background)
            found[band.within(wanted).slices] = part

        for _ in thread_map(clean, bands(wanted, max(12 * cleanup.halo, 256))):
            pass
        return out

    return LazyArray(shape, np.dtype(np.uint8), compute, block=BLOCK)


def lazy_uncertainty(tissue: Tissue, classifier: Classifier) -> LazyArray:
    """0 where the class is certain or there is no tissue, up to 1 where it is a toss-up."""
    shape = tissue.source.shape

    def compute(window: Window) -> Array:
        out = np.zeros(window.shape, np.float32)
        if (wanted := tissue.needed_in(window)) is not None:
            outer = tissue.around(wanted, classifier.halo, classifier.align)
            tile, counted = tissue.read(outer)
            found = classifier.uncertainty(tile, counted, wanted.within(outer))
            if counted is not None:
                found = found * counted[wanted.within(outer).slices]
            out[wanted.within(window).slices] = found
        return out

    return LazyArray(shape, np.dtype(np.float32), compute, block=BLOCK)


def bands(window: Window, least: int) -> list[Window]:
    """A window as even bands of at least so many rows, in a number that keeps the threads busy."""
    count = max(window.shape[0] // least, 1)
    count -= count % THREADS if count > THREADS else 0
    edges = np.linspace(window.top, window.bottom, count + 1).astype(int).tolist()
    return [window._replace(top=edges[i], bottom=edges[i + 1]) for i in range(count)]

"""Running a classifier and the clean-up over a slide's tissue, a window at a time."""

import numpy as np

from napari_hueseg.classify.cleanup import PixelCleanup
from napari_hueseg.classify.fit.classifier import Classifier, uncertainty_of
from napari_hueseg.classify.tissue import Tissue
from napari_hueseg.core.roles import Roles
from napari_hueseg.core.threads import THREADS, thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.windows import Window

#: A classifier's halo is wide, so blocks are as large as memory allows. Each thread holds one.
BLOCK = (4096, 4096) if THREADS <= 2 else (2048, 2048)


def lazy_labels(
    tissue: Tissue, classifier: Classifier, cleanup: PixelCleanup, count: int, roles: Roles
) -> LazyArray:
    """Clean labels: the background beyond the tissue, and 0 where the image is transparent.

    Classes of cells are drawn last and never on bone, so that they leave its mask as it is.
    """
    shape = tissue.source.shape

    def compute(window: Window) -> Array:
        out = np.full(window.shape, roles.background, np.uint8)
        if (wanted := tissue.needed_in(window)) is None:
            return out
        inner = wanted.grown(cleanup.halo, shape)
        outer = tissue.around(inner, classifier.scales.halo, classifier.scales.align)
        tile, counted = tissue.read(outer)
        place = inner.within(outer)
        labels = np.zeros((1 + bool(roles.cells), *inner.shape), np.uint8)
        for part, scores in classifier.scored(tile, counted, place):
            for plane, skipped in zip(labels, (roles.cells, ()), strict=False):
                plane[part.within(place).slices] = classifier.decided(scores, skipped)
        if counted is not None:
            # What lies beyond the tissue has no vote in the clean-up.
            labels *= counted[place.slices]

        def clean(band: Window) -> None:
            around = band.grown(cleanup.halo, shape)
            part = cleanup(labels[0][around.within(inner).slices].copy(), count, roles)
            part = part[band.within(around).slices]
            if roles.cells:
                cells = labels[1][band.within(inner).slices]
                part = np.where(np.isin(cells, roles.cells) & ~roles.is_bone(part), cells, part)
            if counted is not None:
                beyond = ~counted[band.within(outer).slices]
                if tile.valid is not None:
                    beyond &= tile.valid[band.within(outer).slices]
                part = part + beyond * np.uint8(roles.background)
            out[band.within(window).slices] = part

        for _ in thread_map(clean, _bands(wanted, max(12 * cleanup.halo, 256))):
            pass
        return out

    return LazyArray(shape, np.dtype(np.uint8), compute, block=BLOCK)


def lazy_uncertainty(tissue: Tissue, classifier: Classifier) -> LazyArray:
    """0 where the class is certain or there is no tissue, up to 1 where it is a toss-up."""

    def compute(window: Window) -> Array:
        out = np.zeros(window.shape, np.float32)
        if (wanted := tissue.needed_in(window)) is not None:
            outer = tissue.around(wanted, classifier.scales.halo, classifier.scales.align)
            tile, counted = tissue.read(outer)
            for part, scores in classifier.scored(tile, counted, wanted.within(outer)):
                found = uncertainty_of(scores) * (1 if counted is None else counted[part.slices])
                out[part.within(window.within(outer)).slices] = found
        return out

    return LazyArray(tissue.source.shape, np.dtype(np.float32), compute, block=BLOCK)


def _bands(window: Window, least: int) -> list[Window]:
    """A window as even bands of at least so many rows, in a number that keeps the threads busy."""
    count = max(window.shape[0] // least, 1)
    count -= count % THREADS if count > THREADS else 0
    edges = np.linspace(window.top, window.bottom, count + 1).astype(int).tolist()
    return [window._replace(top=edges[i], bottom=edges[i + 1]) for i in range(count)]

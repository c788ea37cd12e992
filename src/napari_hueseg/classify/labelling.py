"""Running a classifier and the clean-up over a slide's tissue, a window at a time."""

from collections.abc import Callable

import numpy as np

from napari_hueseg.classify.bands import Band, bands_of
from napari_hueseg.classify.cleanup import PixelCleanup
from napari_hueseg.classify.edges import snapped
from napari_hueseg.classify.fit.classifier import Classifier
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.core.roles import Roles
from napari_hueseg.core.threads import THREADS, thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.windows import Window

#: A classifier's halo is wide, so blocks are large. Each thread holds the labels of one.
BLOCK = (4096, 4096)
#: Pixels are scored in parts of this shape, which stay in the processor's cache.
PART = (512, 512)

#: From a part's (layers, h, w) scores, its colours and which pixels count, to (..., h, w) values.
type _Reader = Callable[[Array, Array, Array | None], Array]


def lazy_labels(
    specimen: Specimen, classifier: Classifier, cleanup: PixelCleanup, count: int, roles: Roles
) -> LazyArray:
    """Clean labels: the background beyond the tissue, and 0 where the image is transparent.

    Classes of cells are drawn last and never on bone, so that they leave its mask as it is.
    """
    tissue, shape = specimen.tissue, specimen.source.shape
    layers = (roles.cells, ()) if roles.cells else ((),)

    def decide(scores: Array, rgb: Array, counted: Array | None) -> Array:
        labels = np.stack([classifier.decided(scores, skipped) for skipped in layers])
        if counted is not None:  # what lies beyond the tissue has no vote in the clean-up
            labels *= counted
        labels[0] = snapped(labels[0], rgb)
        return labels

    def compute(window: Window) -> Array:
        out = np.full(window.shape, roles.background, np.uint8)
        if (wanted := tissue.needed_in(window)) is None:
            return out
        inner = wanted.grown(cleanup.halo, shape)
        labels = np.zeros((len(layers), *inner.shape), np.uint8)
        for band in bands_of(specimen, inner):
            _fill(specimen, classifier, band, decide, labels[:, *band.window.within(inner).slices])
            if (valid := band.patch.tile.valid) is not None:
                own = band.window.clipped(window)
                out[own.within(window).slices] *= valid[own.within(band.patch.window).slices]

        def clean(rows: Window) -> None:
            around = rows.grown(cleanup.halo, shape)
            part = cleanup(labels[0][around.within(inner).slices].copy(), count, roles)
            part = part[rows.within(around).slices]
            if roles.cells:
                cells = labels[1][rows.within(inner).slices]
                part = np.where(np.isin(cells, roles.cells) & ~roles.is_bone(part), cells, part)
            beyond = out[rows.within(window).slices]
            beyond *= part == 0
            beyond += part

        for _ in thread_map(clean, _even_rows(wanted, max(12 * cleanup.halo, 256))):
            pass
        return out

    return LazyArray(shape, np.dtype(np.uint8), compute, block=BLOCK)


def lazy_uncertainty(specimen: Specimen, classifier: Classifier) -> LazyArray:
    """0 where the class is certain or there is no tissue, up to 1 where it is a toss-up."""

    def doubt(scores: Array, _rgb: Array, counted: Array | None) -> Array:
        return classifier.uncertainty(scores) * (True if counted is None else counted)

    def compute(window: Window) -> Array:
        out = np.zeros(window.shape, np.float32)
        if (wanted := specimen.tissue.needed_in(window)) is not None:
            for band in bands_of(specimen, wanted):
                _fill(specimen, classifier, band, doubt, out[band.window.within(window).slices])
        return out

    return LazyArray(specimen.source.shape, np.dtype(np.float32), compute, block=BLOCK)


def _fill(
    specimen: Specimen, classifier: Classifier, band: Band, read: _Reader, out: Array
) -> None:
    """Write what is ``read`` from the scores of a band's parts that have any tissue."""
    window, patch, contexts = band

    def fill(part: Window) -> None:
        around = part.grown(1, specimen.source.shape)  # an edge is placed by its two sides
        own = around.within(patch.window).slices
        counted = None if patch.counted is None else patch.counted[own]
        if counted is None or counted.any():
            found = read(classifier.scored(patch, contexts, around), patch.tile.rgb[own], counted)
            out[..., *part.within(window).slices] = found[..., *part.within(around).slices]

    parts = window.clipped(specimen.tissue.bounds).split(PART)
    for _ in thread_map(fill, [part for part in parts if min(part.shape)]):
        pass


def _even_rows(window: Window, least: int) -> list[Window]:
    """A window as even bands of at least so many rows, in a number that keeps the threads busy."""
    count = max(window.shape[0] // least, 1)
    count -= count % THREADS if count > THREADS else 0
    edges = np.linspace(window.top, window.bottom, count + 1).astype(int).tolist()
    return [window._replace(top=edges[i], bottom=edges[i + 1]) for i in range(count)]

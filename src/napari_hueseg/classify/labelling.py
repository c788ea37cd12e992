"""Running a classifier and the clean-up over a slide's tissue, a window at a time."""

from collections.abc import Iterator

import numpy as np

from napari_hueseg.classify.cleanup import PixelCleanup
from napari_hueseg.classify.edges import snapped
from napari_hueseg.classify.features.context import Contexts
from napari_hueseg.classify.features.texture import smoothed
from napari_hueseg.classify.fit.classifier import Classifier
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.core.roles import Roles
from napari_hueseg.core.threads import THREADS, thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.source import Tile
from napari_hueseg.image.windows import Window

#: A classifier's halo is wide, so blocks are as large as memory allows. Each thread holds one.
BLOCK = (4096, 4096) if THREADS <= 2 else (2048, 2048)
#: Pixels are scored in parts of this shape, which stay in the processor's cache.
PART = (256, 512)


def lazy_labels(
    specimen: Specimen, classifier: Classifier, cleanup: PixelCleanup, count: int, roles: Roles
) -> LazyArray:
    """Clean labels: the background beyond the tissue, and 0 where the image is transparent.

    Classes of cells are drawn last and never on bone, so that they leave its mask as it is.
    """
    tissue, shape = specimen.tissue, specimen.source.shape

    def compute(window: Window) -> Array:
        out = np.full(window.shape, roles.background, np.uint8)
        if (wanted := tissue.needed_in(window)) is None:
            return out
        inner = wanted.grown(cleanup.halo + 1, shape)
        (rgb, valid), counted, parts = _scored(specimen, classifier, inner)
        labels = np.zeros((1 + bool(roles.cells), *inner.shape), np.uint8)
        for part, scores in parts:
            for plane, skipped in zip(labels, (roles.cells, ()), strict=False):
                plane[part.slices] = classifier.decided(scores, skipped)
        if counted is not None:
            # What lies beyond the tissue has no vote in the clean-up.
            labels *= counted

        def clean(band: Window) -> None:
            around = band.grown(cleanup.halo + 1, shape)
            own = around.within(inner)
            part = cleanup(snapped(labels[0][own.slices], rgb[own.slices]), count, roles)
            part = part[band.within(around).slices]
            if roles.cells:
                cells = labels[1][band.within(inner).slices]
                part = np.where(np.isin(cells, roles.cells) & ~roles.is_bone(part), cells, part)
            if counted is not None:
                beyond = ~counted[band.within(inner).slices]
                if valid is not None:
                    beyond &= valid[band.within(inner).slices]
                part = part + beyond * np.uint8(roles.background)
            out[band.within(window).slices] = part

        for _ in thread_map(clean, _bands(wanted, max(12 * cleanup.halo, 256))):
            pass
        return out

    return LazyArray(shape, np.dtype(np.uint8), compute, block=BLOCK)


def lazy_uncertainty(specimen: Specimen, classifier: Classifier) -> LazyArray:
    """0 where the class is certain or there is no tissue, up to 1 where it is a toss-up."""

    def compute(window: Window) -> Array:
        out = np.zeros(window.shape, np.float32)
        if (wanted := specimen.tissue.needed_in(window)) is not None:
            _, counted, parts = _scored(specimen, classifier, wanted)
            found = out[wanted.within(window).slices]
            for part, scores in parts:
                found[part.slices] = classifier.uncertainty(scores)
            found *= 1 if counted is None else counted
        return out

    return LazyArray(specimen.source.shape, np.dtype(np.float32), compute, block=BLOCK)


def _scored(
    specimen: Specimen, classifier: Classifier, window: Window
) -> tuple[Tile, Array | None, Iterator[tuple[Window, Array]]]:
    """A window's tile, its pixels that count, and the scores of its parts that have any."""
    tissue, scales = specimen.tissue, classifier.scales
    wanted = window.clipped(tissue.bounds)
    kept = specimen.kept(tissue.bounds)
    outer = window if kept else window.grown(scales.halo, tissue.source.shape, scales.align)
    tile, counted = tissue.read(outer)
    origin, contexts = kept or (
        outer,
        Contexts.of(tile, smoothed(tile), counted, classifier.stain, scales),
    )
    parts = [
        part.within(origin)
        for part in wanted.split(PART)
        if min(part.shape) and (counted is None or counted[part.within(outer).slices].any())
    ]
    own, corner = window.within(outer).slices, window.within(origin)
    scores = ((part.within(corner), each) for part, each in classifier.scored(contexts, parts))
    tile = Tile(tile.rgb[own], None if tile.valid is None else tile.valid[own])
    return tile, None if counted is None else counted[own], scores


def _bands(window: Window, least: int) -> list[Window]:
    """A window as even bands of at least so many rows, in a number that keeps the threads busy."""
    count = max(window.shape[0] // least, 1)
    count -= count % THREADS if count > THREADS else 0
    edges = np.linspace(window.top, window.bottom, count + 1).astype(int).tolist()
    return [window._replace(top=edges[i], bottom=edges[i + 1]) for i in range(count)]

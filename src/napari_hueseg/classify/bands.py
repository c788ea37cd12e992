"""A window of a slide as bands of rows with their features, of which few are in memory at once."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.features.context import Contexts
from napari_hueseg.classify.features.texture import HALO, SQUARE
from napari_hueseg.classify.patch import Patch
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.windows import Window

#: Fresh memory is slow to get, and bands of this many rows can reuse that of the ones before.
ROWS = 512


class Band(NamedTuple):
    """The patch and the contexts reach a little beyond the window."""

    window: Window
    patch: Patch
    contexts: Contexts


def bands_of(specimen: Specimen, window: Window) -> Iterator[Band]:
    """From top to bottom. A band's contexts wait for the texture of the next."""
    tissue, scales, shape = specimen.tissue, specimen.scales, specimen.source.shape
    if kept := specimen.kept(tissue.bounds):
        around = window.grown(HALO, shape)
        yield Band(window, Patch.of(around, *tissue.read(around)), kept)
        return
    outer, reach = window.grown(scales.halo, shape, scales.align), scales.halo // SQUARE

    def read(rows: Window) -> tuple[Window, Patch, Array]:
        around = rows.grown(HALO, shape).clipped(outer)
        patch = Patch.of(around, *tissue.read(around))
        own = rows.within(around).in_cells(SQUARE).slices
        return rows, patch, patch.squares(specimen.sample.stain)[:, *own]

    height = max(ROWS, scales.halo, specimen.source.band)
    found = thread_map(read, outer.split((height, shape[1])))
    rows, patch, squares = next(found)
    above = squares[:, :0]
    for following in chain(found, [(rows, patch, above)]):
        if min((wanted := rows.clipped(window)).shape):
            joined = np.concatenate([above, squares, following[2][:, :reach]], axis=1)
            around = rows.grown(scales.halo, shape).clipped(outer)
            yield Band(wanted, patch, Contexts.of(joined, around, scales, wanted))
        above = squares[:, -reach:]
        rows, patch, squares = following

"""From a user's marks on a slide to the lesson that a recipe keeps of it."""

from collections.abc import Collection

import numpy as np

from napari_hueseg import cells as cell_finding
from napari_hueseg.classify.dabs import by_block, split_into_dabs
from napari_hueseg.classify.features.density import density_of
from napari_hueseg.classify.lesson import THIRDS, Dab, Lesson
from napari_hueseg.classify.patch import Patch
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image import lowpass
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.windows import Window
from napari_hueseg.section.outline import Section

#: Dabs in one block of this side are read together.
_BLOCK = 1024


def lesson_of(
    slide: Slide,
    marks: Marks,
    *,
    cells: Collection[int] = (),
    pixel_size: float | None,
    downsample: float,
    section: Section | None = None,
) -> Lesson | None:
    """A slide's lesson at a working resolution, or None if no pixel that can be seen is marked.

    ``cells`` are the labels with the role "cells".
    """
    return lesson_from(Specimen.of(slide, pixel_size, downsample, section), marks, cells)


def lesson_from(specimen: Specimen, marks: Marks, cells: Collection[int] = ()) -> Lesson | None:
    """``lesson_of`` a slide that is ready."""
    if not len(marks.labels):
        return None
    lesson = lesson_of_dabs(
        specimen, split_into_dabs(marks.moved(specimen.shape, specimen.source.shape))
    )
    if lesson is None or not cells:
        return lesson
    of_cells = cell_finding.lesson_of(specimen.slide, marks, cells, specimen.section)
    return lesson.model_copy(update={"cells": of_cells})


def lesson_of_dabs(specimen: Specimen, dabs: list[Marks]) -> Lesson | None:
    """From the working pixels of each dab. One that is wholly transparent is left out."""
    stain, typical = specimen.sample.stain, specimen.sample.typical
    known = specimen.described.copy()
    new = [dab for dab in dabs if _pixels(dab) not in known]
    for group in thread_map(lambda group: _described(specimen, group), by_block(new, _BLOCK)):
        known |= group
    known = {key: known.get(key) for key in map(_pixels, dabs)}
    specimen.described.clear()
    specimen.described.update(known)
    if not (found := [(dab.labels[0], *seen) for dab in dabs if (seen := known[_pixels(dab)])]):
        return None
    labels, places, features = map(np.array, zip(*found, strict=True))
    pairs = zip(labels.tolist(), specimen.in_full(places).round(1).tolist(), strict=True)
    stored = [Dab(label=label, place=place) for label, place in pairs]
    return Lesson.of(stain.white, stain.strength, typical, stored, features)


def _pixels(dab: Marks) -> bytes:
    return dab.places().tobytes()


def _described(specimen: Specimen, dabs: list[Marks]) -> dict[bytes, tuple[Array, Array]]:
    """The middle and the (``THIRDS``, ``SIZE``) features of each of some neighbouring dabs."""
    tissue, scales = specimen.tissue, specimen.scales
    rows, columns, _ = map(np.concatenate, zip(*dabs, strict=True))
    owners = np.repeat(np.arange(len(dabs)), [len(dab.rows) for dab in dabs])
    window = Window(
        int(rows.min()), int(rows.max()) + 1, int(columns.min()), int(columns.max()) + 1
    )
    kept = specimen.kept(window)
    window = window.grown(
        lowpass.RADIUS if kept else scales.halo, tissue.source.shape, scales.align
    )
    tile, points = tissue.source.read(window), np.stack([rows, columns], axis=1)
    if tile.valid is not None:
        seen = tile.valid[rows - window.top, columns - window.left]
        points, owners = points[seen], owners[seen]
    if not len(points):
        return {}
    patch = Patch.of(window, tile, None if kept else tissue.counted(window, tile))
    contexts = kept or patch.contexts(specimen.sample.stain, scales)
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    sizes = np.diff(starts, append=len(owners))
    places = np.add.reduceat(points, starts) / sizes[:, None]
    colours = density_of(patch.colours(points))
    thirds = _thirds(colours[np.lexsort((colours.sum(axis=1), owners))], starts, sizes)
    features = np.dstack([thirds, contexts.at(places)[:, None].repeat(THIRDS, axis=1)])
    keys = [_pixels(dabs[owner]) for owner in owners[starts]]
    return dict(zip(keys, zip(places, features, strict=True), strict=True))


def _thirds(colours: Array, starts: Array, sizes: Array) -> Array:
    """The (n, 3, 3) mean colours of the thirds of runs of sorted colours."""
    edges = starts[:, None] + sizes[:, None] * np.arange(THIRDS + 1) // THIRDS
    first, last = edges[:, :-1], np.maximum(edges[:, 1:], edges[:, :-1] + 1)
    totals = np.vstack([np.zeros(3), colours.cumsum(axis=0, dtype=float)])
    return np.asarray((totals[last] - totals[first]) / (last - first)[..., None])

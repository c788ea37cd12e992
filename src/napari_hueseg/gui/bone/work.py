"""What the Bone widget does on a worker thread. No Qt is involved."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from napari_hueseg import samples
from napari_hueseg.classify.cleanup import Cleanup
from napari_hueseg.classify.recipe import Recipe
from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui import views
from napari_hueseg.image.resample import halvings, nearest
from napari_hueseg.image.slide import Slide
from napari_hueseg.io.slides.tiff import read_labels
from napari_hueseg.study import loose
from napari_hueseg.study.analysis import as_ids
from napari_hueseg.study.results import SlideResult
from napari_hueseg.study.standing import Line, Standing, lines
from napari_hueseg.study.store import RECIPES
from napari_hueseg.study.study import Study
from napari_hueseg.study.teaching import load_recipe

_SCREEN_PIXELS = 1400**2


class Measured(NamedTuple):
    """A slide's result, as the widget shows it."""

    result: SlideResult
    #: The levels of the labels with their corrections, largest first.
    labels: list[AnyArray]
    lines: list[Line]
    #: The recipe's clean-up and whether it is in micrometres, if the study still has that recipe.
    cleanup: tuple[Cleanup, bool] | None


@cache
def warm_up() -> None:
    """Compile or load the kernels while the user is still choosing an image."""
    section = samples.bone_slide("he", size=192)
    examples = np.zeros_like(section.truth)
    examples[::6, ::6] = section.truth[::6, ::6]
    found = Recipe.from_examples(section.image, examples, samples.NAMES, 2).apply(section.image, 2)
    found.measure()
    found.suggest()


def first_look(study: Study, name: str, unkept: Slide | None) -> Measured | list[AnyArray] | None:
    """The result if it is up to date. Otherwise labels to show until it is, if they will change."""
    if unkept is not None:
        loose.keep_pixels(study, name, unkept)
    if study.job(name).is_current():
        return measured(study, name)
    job = study.taught_job(name)
    if job.is_current():
        return measured(study, name)
    if job.mask_holds() or job.entry.accepted or job.taught is None:
        return None
    found, corrections = study.opened(job).extraction(job), study.store.paint(job.entry.corrections)
    shape = found.source.shape
    if found.lazy_labels.size <= views.PAINTABLE_PIXELS:
        return _in_memory(corrections.over(study.opened(job).labels(job)))
    levels = [found.lazy_labels, *map(found.preview, halvings(shape))]
    return _ready([corrections.over(as_ids(level, job.taught.ids)) for level in levels])


def measured(study: Study, name: str) -> Measured:
    """Bring a slide up to date."""
    result, job, cleanup = study.update(name), study.job(name), None
    levels: list[AnyArray] = list(read_labels(job.labels_file(result.file)))
    small = levels[0].size <= views.PAINTABLE_PIXELS
    if (job.data / RECIPES / f"{result.mask.recipe}.json").exists():
        recipe = load_recipe(job.data, result.mask.recipe)
        cleanup = recipe.cleanup, recipe.pixel_size is not None
    found = lines([Standing.of(job, study.store.state(name))], job.header)
    return Measured(result, _in_memory(levels[0]) if small else _ready(levels), found, cleanup)


def uncertainty(study: Study, name: str) -> list[AnyArray]:
    """The levels of the present recipe's doubt about a slide."""
    study.teacher.teach()
    job = study.job(name)
    return levels_of(study.opened(job).extraction(job).lazy_uncertainty)


def levels_of(plane: AnyArray) -> list[AnyArray]:
    """A lazy (H, W) array in memory, or if it is large with coarser levels, the last in memory."""
    if plane.size <= views.PAINTABLE_PIXELS:
        return [np.asarray(plane)]
    return _ready([plane, *(nearest(plane, shape) for shape in halvings(tuple(plane.shape)))])


def _in_memory(labels: AnyArray) -> list[AnyArray]:
    """With coarser levels if it is larger than a screen, or its outline would break up."""
    plane = np.asarray(labels)
    coarser = halvings(plane.shape) if plane.size > _SCREEN_PIXELS else []
    return [plane, *(np.asarray(nearest(plane, shape)) for shape in coarser)]


def _ready(levels: Sequence[AnyArray]) -> list[AnyArray]:
    """napari reads the coarsest level whole, and on the interface thread."""
    return [*levels[:-1], np.asarray(levels[-1])]

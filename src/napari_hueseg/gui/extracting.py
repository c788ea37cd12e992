"""The Bone widget's work: teaching, applying and measuring. No Qt is involved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from weakref import finalize

import numpy as np

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.types import AnyArray, Array, PixelSize
from napari_hueseg.bone.cleanup import PixelCleanup
from napari_hueseg.bone.extraction import Extraction
from napari_hueseg.bone.recipe import Recipe
from napari_hueseg.gui import views
from napari_hueseg.gui.inputs import Picture
from napari_hueseg.gui.placement import Placement
from napari_hueseg.gui.views import View
from napari_hueseg.io.saving import save_labels
from napari_hueseg.io.tiff import read_labels
from napari_hueseg.measure.bone import Measurements
from napari_hueseg.pixels.marks import Marks
from napari_hueseg.pixels.polygons import Roi
from napari_hueseg.pixels.slide import Slide

#: By default a slide is halved until it has no more pixels than this.
WORKING_PIXELS = 100 * 10**6


@dataclass(frozen=True, eq=False)
class Lesson:
    """A user's examples on a grid of any size, and the settings to teach with."""

    examples: Array
    names: tuple[str, ...]
    downsample: float


@dataclass(frozen=True, eq=False)
class Extracted:
    """A recipe's result on the chosen image, before any correction."""

    recipe: Recipe
    #: Whether the recipe was taught on this image just now.
    taught: bool
    extraction: Extraction
    #: Of the working resolution.
    placement: Placement
    labels: list[AnyArray]
    uncertainty: View
    #: Whether the coarser levels are the measured labels, or still a preview from coarser pixels.
    exact: bool


def usual_downsample(shape: tuple[int, ...]) -> int:
    return 1 << max(math.ceil(math.log(math.prod(shape[-2:]) / WORKING_PIXELS, 4)), 0)


def extracted(
    picture: Picture, pixel_size: PixelSize, recipe: Recipe | None, lesson: Lesson | None
) -> Extracted:
    """Teach a recipe if the lesson is enough for one, and apply it or else the given one."""
    slide = Slide(picture.levels, pixel_size)
    taught = lesson and _taught(slide, lesson, recipe)
    recipe = taught or recipe
    if recipe is None:
        raise HuesegError("Dab some bone and some of the rest, or load a recipe.")
    found = recipe.apply(slide)
    placement = picture.placement.resampled(found.source.shape)
    sources = views.pyramid(found.source, picture.levels[1:])
    if paintable := views.is_paintable(found.source):
        labels = [np.asarray(found.working_labels)]
    else:
        rough = replace(found, cleanup=PixelCleanup(0, 0, 0)).labeller
        labels = [found.working_labels, *views.warmed(views.lazy_levels(sources[1:], rough))]
    doubt = (views.ready_levels if paintable else views.lazy_levels)(
        sources, found.uncertainty_filter
    )
    clear_to_red = {"name": "uncertainty", "colors": [(1, 0, 0, 0), (1, 0, 0, 1)]}
    uncertainty = views.map_view(
        "uncertainty", doubt, placement, colormap=clear_to_red, visible=paintable
    )
    return Extracted(
        recipe, taught is not None, found, placement, labels, uncertainty, exact=paintable
    )


def made_exact(result: Extracted) -> Extracted:
    """Label a whole slide once, into a scratch file that lasts as long as its levels are in use."""
    if result.exact:
        return result
    folder = mkdtemp(prefix="hueseg-")
    try:
        save_labels(file := Path(folder, "mask.ome.tif"), result.labels[0])
    except BaseException:
        rmtree(folder, ignore_errors=True)
        raise
    levels = read_labels(file)
    finalize(levels[0], rmtree, folder, ignore_errors=True)
    return replace(result, labels=list(levels), exact=True)


def corrected(result: Extracted, corrections: Marks) -> list[AnyArray]:
    """The levels of the labels, with corrections at the working resolution on top."""
    base = result.placement.shape
    return [corrections.rescaled(base, level.shape).over(level) for level in result.labels]


def measured(
    result: Extracted, corrections: Marks, rois: Sequence[Roi], obliquity: float | None
) -> list[tuple[str, Measurements]]:
    """The indices of each ROI."""
    labels = corrections.over(result.labels[0])
    return [
        (r.name, result.extraction.measure(r, obliquity=obliquity, labels=labels)) for r in rois
    ]


def _taught(slide: Slide, lesson: Lesson, before: Recipe | None) -> Recipe | None:
    """Classes with no example are left out. The clean-up stays as it was, if its unit does."""
    marks = Marks.of(lesson.examples).moved(lesson.examples.shape, slide.levels[0].shape)
    used, labels = np.unique(marks.labels, return_inverse=True)
    if len(used) and used[-1] > len(lesson.names):
        raise HuesegError(f"Label {used[-1]} has no name. Add a class for it, or erase it.")
    if used[:2].tolist() != [1, 2]:
        return None
    same_unit = before and (before.pixel_size is None) == (slide.pixel_size is None)
    return Recipe.from_examples(
        slide,
        marks._replace(labels=(labels + 1).astype(np.uint8)),
        [lesson.names[label - 1] for label in used],
        downsample=lesson.downsample,
        cleanup=before.cleanup if before and same_unit else None,
    )

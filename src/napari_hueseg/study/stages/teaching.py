"""The lesson stage, from one slide's dabs, and the recipe stage, from all lessons."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from napari_hueseg.classify import recipe_file
from napari_hueseg.classify.cleanup import UNCALIBRATED, Cleanup
from napari_hueseg.classify.lesson import Lesson
from napari_hueseg.classify.recipe import Recipe
from napari_hueseg.classify.teaching import lesson_from
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import Roles
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.slide import mean_side
from napari_hueseg.study.cache import Cache
from napari_hueseg.study.folder import Folder
from napari_hueseg.study.keys import key_of
from napari_hueseg.study.model import Given, Header
from napari_hueseg.study.stages.job import RecipePlan, Resolution, SlideInputs
from napari_hueseg.study.stages.opened import Opened, check_unchanged

#: By default a slide is halved until it has no more pixels than this.
WORKING_PIXELS = 100 * 10**6


class NoRecipe(HuesegError):
    """There is too little to learn from."""

    def __init__(self, *_: object) -> None:
        super().__init__("Dab some of two classes, such as bone and the rest, or load a recipe.")


def resolution_of(inputs: SlideInputs) -> Resolution:
    """The working resolution that suits one slide."""
    pixels = math.prod(inputs.image.shape) if inputs.image else 1
    usual = 1 << max(math.ceil(math.log(pixels / WORKING_PIXELS, 4)), 0)
    factor, size = inputs.header.settings.downsample or usual, inputs.pixel_size
    return Resolution(pixel_size=mean_side(size) * factor if size else None, downsample=factor)


def working_resolution(folder: Folder, header: Header, dabbed: Sequence[SlideInputs]) -> Resolution:
    """The given recipe's, or else the coarsest of the dabbed slides', in whatever order."""
    if header.given:
        given = given_recipe(folder, header.given)
        return Resolution(pixel_size=given.pixel_size, downsample=given.downsample)
    return max(
        map(resolution_of, dabbed),
        key=lambda each: (each.pixel_size or 0, each.downsample),
        default=Resolution(pixel_size=None, downsample=1),
    )


def lesson_key(inputs: SlideInputs, at: Resolution) -> str:
    return key_of(inputs.scan_key, inputs.entry.marks.dabs, _cells(inputs), at, recipe_file.VERSION)


def learn(inputs: SlideInputs, at: Resolution, opened: Opened) -> None:
    """Store what a slide's dabs teach. No other slide has a part in it."""
    specimen = opened.specimen(inputs, at, with_rois=False)
    dabs = dabs_of(inputs, specimen.shape, specimen.source.shape)
    if (lesson := lesson_from(specimen, dabs, _cells(inputs))) is None:
        raise HuesegError("Only transparent pixels are dabbed. Dab on the tissue.")
    check_unchanged(inputs)
    inputs.folder.derived.write("lessons", lesson_key(inputs, at), lesson)


def dabs_of(inputs: SlideInputs, shape: tuple[int, ...], working: tuple[int, ...]) -> Marks:
    """A slide's dabs at its full resolution, dense enough for the working one."""
    return inputs.folder.paint(inputs.entry.marks.dabs).points(shape, working)


def stored_lesson(folder: Folder, key: str) -> Lesson | None:
    try:
        written = folder.derived.path("lessons", key).stat().st_mtime_ns
    except OSError:
        return None
    return _read_lesson(folder.derived, key, written)


def plan_of(
    folder: Folder, header: Header, lessons: dict[str, Lesson], at: Resolution
) -> RecipePlan | None:
    """The recipe of a study with these lessons, or None if they show no two classes."""
    ids = {label for lesson in lessons.values() for label in lesson.labels}
    cleanup = UNCALIBRATED if at.pixel_size is None else Cleanup()
    if header.given:
        given = given_recipe(folder, header.given)
        ids |= {header.given.ids[label - 1] for each in given.lessons for label in each.labels}
        cleanup = given.cleanup
    if len(ids) < 2:
        return None
    classes = header.classes[: max(ids)]
    return RecipePlan(
        lessons=tuple(sorted(lessons)),
        given=header.given,
        ids=tuple(sorted(ids)),
        names=tuple(c.name for c in classes),
        roles=tuple(c.role if c.id in ids else "none" for c in classes),
        resolution=at,
        cleanup=header.settings.cleanup or cleanup,
    )


@lru_cache(maxsize=2)
def recipe_of(folder: Folder, plan: RecipePlan) -> Recipe:
    """Its labels are the ids of the study's classes."""
    own = [stored_lesson(folder, key) for key in plan.lessons]
    if not all(own):
        raise HuesegError("A lesson was deleted from the study while in use. Measure it again.")
    is_guessed = False
    if plan.given:
        given, ids = given_recipe(folder, plan.given), dict(enumerate(plan.given.ids, 1))
        own += [lesson.relabelled(ids) for lesson in given.lessons]
        is_guessed = given.bone_guessed and not plan.given.roles_chosen
    lessons, at = [lesson for lesson in own if lesson], plan.resolution
    recipe = Recipe.of(plan.names, plan.roles, lessons, at.pixel_size, at.downsample, plan.cleanup)
    return recipe.model_copy(update={"bone_guessed": True}) if is_guessed else recipe


def given_recipe(folder: Folder, given: Given) -> Recipe:
    return _read_recipe(folder.recipe_file(given.revision))


def _cells(inputs: SlideInputs) -> list[int]:
    """The classes of cells that are dabbed on a slide."""
    dabbed = inputs.folder.painted_classes(inputs.entry.marks.dabs)
    return sorted(dabbed.intersection(Roles.of(inputs.header.roles).cells))


@lru_cache(maxsize=512)
def _read_lesson(derived: Cache, key: str, written: int) -> Lesson | None:
    return derived.read("lessons", key, Lesson)


@lru_cache(maxsize=2)
def _read_recipe(file: Path) -> Recipe:
    return Recipe.load(file)

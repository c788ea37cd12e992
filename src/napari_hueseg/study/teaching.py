"""A study's recipe: the one that it was given, if any, taught with the examples on every slide."""

import math
import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np

from napari_hueseg.classify.recipe import Recipe
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import write_text
from napari_hueseg.core.records import Record
from napari_hueseg.core.threads import report
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.paint import Paint
from napari_hueseg.image.slide import Slide
from napari_hueseg.section.outline import Section
from napari_hueseg.study.model import Digest, Header, SlideEntry, key_of
from napari_hueseg.study.store import RECIPES, Store

#: By default a slide is halved until it has no more pixels than this.
WORKING_PIXELS = 100 * 10**6
_TAUGHT = "taught.json"

#: Gives a slide at the pixel size that the study has for it, and its section.
Opener = Callable[[SlideEntry], tuple[Slide, Section]]


class NoRecipe(HuesegError):
    """There is too little to learn from."""

    def __init__(self, *_: object) -> None:
        super().__init__("Dab some bone and some of the rest on one slide, or load a recipe.")


class Taught(Record):
    """The content of ``taught.json``: which recipe the examples last gave."""

    key: Digest = ""
    revision: Digest = ""
    #: The study's id for each of the recipe's classes.
    ids: tuple[int, ...] = ()


class Teacher:
    """Teaches when the examples have changed, starting from the last slide that has not."""

    def __init__(self, store: Store, opener: Opener) -> None:
        self._store, self._opener = store, opener
        self._file = store.data / _TAUGHT
        #: For each slide, the recipe up to it, and a key for all that went into that.
        self._steps: dict[str, tuple[str, Recipe]] = {}
        self._teaching = threading.Lock()

    def last(self) -> Taught:
        """What was last taught, which may be out of date."""
        return (
            Taught.model_validate_json(self._file.read_bytes()) if self._file.exists() else Taught()
        )

    def current(self) -> Taught | None:
        """What was last taught, if nothing has changed since."""
        taught = self.last()
        return taught if taught.key == _key(self._store.header, self._lessons()) else None

    def teach(self) -> Taught:
        """Bring the recipe up to date."""
        with self._teaching:
            if taught := self.current():
                return taught
            header, lessons = self._store.header, self._lessons()
            recipe = self._recipe(header, lessons)
            if header.settings.cleanup:
                recipe = recipe.model_copy(update={"cleanup": header.settings.cleanup})
            with self._store.changing():
                taught = Taught(
                    key=_key(header, lessons),
                    revision=keep_recipe(self._store, recipe),
                    ids=tuple(header.names.index(name) + 1 for name in recipe.names),
                )
                write_text(self._file, taught.model_dump_json())
            return taught

    def _lessons(self) -> list[SlideEntry]:
        dabbed = (entry for entry in self._store.entries.values() if entry.examples)
        return sorted(dabbed, key=lambda entry: entry.taught)

    def _recipe(self, header: Header, lessons: list[SlideEntry]) -> Recipe:
        recipe = None
        if header.given:
            classes = [header.classes[label - 1] for label in header.given.ids]
            recipe = load_recipe(self._store.data, header.given.revision)
            update: dict[str, object] = {"names": tuple(c.name for c in classes)}
            if header.given.roles_chosen:
                update["roles"] = tuple(c.role for c in classes)
            recipe = recipe.model_copy(update=update)
        else:  # the first slide has to show a difference
            first = next(
                (e for e in lessons if len(self._store.paint(e.examples).labels()) > 1), None
            )
            if first is None:
                raise NoRecipe
            lessons = [first, *(entry for entry in lessons if entry is not first)]
        key = _key(header, [])
        for entry in lessons:
            report()
            key = key_of(key, _lesson(entry))
            if self._steps.get(entry.name, ("",))[0] != key:
                self._steps[entry.name] = key, self._step(recipe, header, entry)
            recipe = self._steps[entry.name][1]
        assert recipe is not None
        return recipe

    def _step(self, recipe: Recipe | None, header: Header, entry: SlideEntry) -> Recipe:
        slide, section = self._opener(entry)
        shape = slide.levels[0].shape[:2]
        factor = recipe.downsample if recipe else header.settings.downsample or usual_factor(shape)
        marks = example_marks(self._store.paint(entry.examples), shape, factor)
        ids, labels = np.unique(marks.labels, return_inverse=True)
        marks = marks._replace(labels=(labels + 1).astype(np.uint8))
        names, roles = ([values[i - 1] for i in ids] for values in (header.names, header.roles))
        if recipe:
            if set(zip(names, roles, strict=True)) <= set(
                zip(recipe.names, recipe.roles, strict=True)
            ):
                return recipe.with_examples(slide, marks, names=names, section=section)
            return recipe.with_examples(slide, marks, names=names, roles=roles, section=section)
        return Recipe.from_examples(
            slide, marks, names, roles=roles, downsample=factor, section=section
        )


def usual_factor(shape: tuple[int, ...]) -> int:
    """The downsample that an (H, W) slide is taught at unless the user chooses one."""
    return 1 << max(math.ceil(math.log(math.prod(shape) / WORKING_PIXELS, 4)), 0)


def example_marks(paint: Paint, shape: tuple[int, ...], downsample: float) -> Marks:
    """A slide's examples at its full resolution, dense enough for the working one."""
    return paint.points(shape, tuple(max(round(side / downsample), 1) for side in shape))


def keep_recipe(store: Store, recipe: Recipe) -> str:
    """Store a recipe, and return its revision: the same in any study that has this recipe."""
    return store.keep(RECIPES, ".json", recipe.to_json().encode())


def note_given(store: Store, header: Header) -> Taught | None:
    """Record that a study with no examples yet has the recipe that it was given."""
    if header.given is None:
        return None
    taught = Taught(key=_key(header, []), revision=header.given.revision, ids=header.given.ids)
    write_text(store.data / _TAUGHT, taught.model_dump_json())
    return taught


@lru_cache(maxsize=4)
def load_recipe(data: Path, revision: str) -> Recipe:
    """A recipe that a study has stored."""
    return Recipe.load(data / RECIPES / f"{revision}.json")


def _lesson(entry: SlideEntry) -> tuple[object, ...]:
    return entry.name, entry.examples, entry.pixel_size, entry.width


def _key(header: Header, lessons: list[SlideEntry]) -> str:
    settings = header.settings
    return key_of(
        header.given,
        header.names,
        header.roles,
        (settings.pixel_size, settings.downsample, settings.cleanup, settings.fields),
        [_lesson(entry) for entry in lessons],
    )

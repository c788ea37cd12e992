"""``Recipe``: show it bone with a few dabs, and it finds bone on other slides."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import shapely
from pydantic import Field, StringConstraints, ValidationError, field_validator, model_validator

from napari_hueseg.classify import recipe_file
from napari_hueseg.classify.classes import MAX_NAMES, check_names, check_used, merged
from napari_hueseg.classify.cleanup import UNCALIBRATED, Cleanup
from napari_hueseg.classify.dabs import marks_of
from napari_hueseg.classify.extraction import Extraction
from napari_hueseg.classify.lesson import Lesson
from napari_hueseg.classify.quality import flags
from napari_hueseg.classify.specimen import Specimen, plane_shape
from napari_hueseg.classify.teaching import lesson_of
from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.files import write_text
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.records import Record
from napari_hueseg.core.roles import REPEATABLE, Role, Roles, roles_by_name
from napari_hueseg.core.types import AnyArray, AnyPath, PixelSize
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.slide import Slide, as_slide, mean_side
from napari_hueseg.section.outline import Section

MAX_LESSONS = 256
#: A scan with pixels over this many times the recipe's is flagged.
COARSEST = 1.5

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class Recipe(Record):
    """Which colours and textures mean which class, and how to clean the result up.

    Examples
    --------
    >>> import napari_hueseg as hs
    >>> image = np.full((64, 96, 3), (200, 120, 130), np.uint8)
    >>> image[:, :32] = 40, 140, 120
    >>> examples = np.zeros((64, 96), np.uint8)
    >>> examples[30:34, 10:14], examples[30:34, 70:74] = 1, 2
    >>> recipe = hs.Recipe.from_examples(image, examples, ("bone", "other"))
    >>> round(recipe.apply(image).measure()["B.Ar/T.Ar"])
    33
    """

    version: Literal[4]
    names: tuple[Name, ...] = Field(min_length=2, max_length=MAX_NAMES)
    #: What each class stands for in the measurements.
    roles: tuple[Role, ...]
    #: Whether a version 1 file made its first class bone, though it has another name.
    bone_guessed: bool = Field(default=False, repr=False)
    #: The working resolution in micrometres per pixel, or None if the taught slide had no scale.
    pixel_size: float | None = Field(gt=1e-3, lt=1e4)
    #: Pixels of the taught scan to a working pixel. It is used when either scale is not known.
    downsample: float = Field(ge=1, lt=1e4)
    cleanup: Cleanup
    #: One for each taught slide. They are kept sorted, so the order of teaching leaves no trace.
    lessons: tuple[Lesson, ...] = Field(min_length=1, max_length=MAX_LESSONS, repr=False)

    @field_validator("lessons")
    @classmethod
    def _sorted(cls, lessons: tuple[Lesson, ...]) -> tuple[Lesson, ...]:
        return tuple(sorted(lessons, key=lambda each: (each.typical_table, each.dab_table)))

    @model_validator(mode="after")
    def _parts_match(self) -> Self:
        if len({name.casefold() for name in self.names}) < len(self.names):
            raise ValueError("names: each class needs a name of its own")
        if max(max(lesson.labels) for lesson in self.lessons) > len(self.names):
            raise ValueError("names: there must be one for each label that was taught")
        single = [role for role in self.roles if role not in REPEATABLE]
        if len(self.roles) != len(self.names) or len(set(single)) < len(single):
            repeatable = ", ".join(f'"{role}"' for role in sorted(REPEATABLE))
            raise ValueError(
                f"roles: there must be one for each name. Only {repeatable} may repeat"
            )
        return self

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        roles: Sequence[Role],
        lessons: Sequence[Lesson],
        pixel_size: float | None,
        downsample: float,
        cleanup: Cleanup | None = None,
    ) -> Self:
        """From lessons that were made at this working resolution. A name may have no dab."""
        with _checking():
            return cls(
                version=4,
                names=tuple(names),
                roles=tuple(roles),
                pixel_size=pixel_size,
                downsample=downsample,
                cleanup=cleanup or (UNCALIBRATED if pixel_size is None else Cleanup()),
                lessons=tuple(lessons),
            )

    @classmethod
    def from_examples(
        cls,
        image: AnyArray | Slide,
        examples: AnyArray | Marks,
        names: Sequence[str] = ("bone", "other"),
        pixel_size: PixelSize = None,
        *,
        roles: Sequence[Role] | None = None,
        downsample: float = 1.0,
        cleanup: Cleanup | None = None,
        section: Section | None = None,
    ) -> Recipe:
        """Learn the classes from marked pixels.

        Parameters
        ----------
        image
            (H, W, 3|4) colours, or what ``open_image`` returns.
        examples
            (H, W) integers: 0 is unmarked and i is ``names[i - 1]``. A few dabs of each class are
            enough to start with, and whole classes of a segmentation do as well.
        pixel_size
            Micrometres. It replaces a slide's own.
        roles
            For each name: "bone", "osteoid", "fat", "cells", "not marrow", "background" or "none".
            By default a class has the role of its name, and "other" is the background.
        downsample
            Work with pixels this many times as large as the image's.
        section
            Where the tissue is, if that is known already.

        Returns
        -------
        Recipe
        """
        slide = as_slide(image, pixel_size)
        if not 1 <= downsample < math.inf:
            raise HuesegError(f"downsample must be 1 or more, not {downsample}.")
        marks = marks_of(examples, plane_shape(slide))
        check_names(names, marks.labels, least=2)
        check_used(names, marks.labels)
        size = None if slide.pixel_size is None else mean_side(slide.pixel_size) * downsample
        roles = roles_by_name(names) if roles is None else roles
        cells = Roles.of(roles).cells
        lesson = lesson_of(
            slide, marks, cells=cells, pixel_size=size, downsample=downsample, section=section
        )
        check_used(names, np.array(list(lesson.labels) if lesson else []))
        return cls.of(names, roles, [lesson] if lesson else [], size, downsample, cleanup)

    def with_examples(
        self,
        image: AnyArray | Slide,
        examples: AnyArray | Marks,
        pixel_size: PixelSize = None,
        *,
        names: Sequence[str] | None = None,
        roles: Sequence[Role] | None = None,
        section: Section | None = None,
    ) -> Recipe:
        """Learn from a further slide too, in its own stain. A single dab is enough.

        Parameters
        ----------
        image, examples, pixel_size, section
            As for ``from_examples``.
        names
            Those of the examples' labels, by default the recipe's. New ones become new classes.
        roles
            For each of ``names``. By default the recipe's classes keep theirs.

        Returns
        -------
        Recipe
            A new one, with all that this one knows.
        """
        slide, names = as_slide(image, pixel_size), self.names if names is None else names
        marks = marks_of(examples, plane_shape(slide))
        check_names(names, marks.labels, least=1)
        if len(self.lessons) == MAX_LESSONS:
            raise HuesegError(f"A recipe can be taught on up to {MAX_LESSONS} slides.")
        all_names, all_roles, labels = merged(self.names, self.roles, names, roles)
        changes: dict[str, Any] = {"names": all_names, "roles": all_roles}
        if roles is not None and "bone" in roles:
            changes["bone_guessed"] = False
        if len(marks.labels):
            marks = marks._replace(labels=labels[marks.labels.astype(np.intp)])
            lesson = lesson_of(
                slide,
                marks,
                cells=Roles.of(all_roles).cells,
                pixel_size=self.pixel_size,
                downsample=self.downsample,
                section=section,
            )
            if lesson is None:
                raise HuesegError("Only transparent pixels are marked. Dab on the tissue.")
            changes["lessons"] = *self.lessons, lesson
        with _checking():
            return self.model_validate(dict(self) | changes)

    def apply(
        self,
        image: AnyArray | Slide,
        pixel_size: PixelSize = None,
        *,
        section: Section | None = None,
        within: shapely.Geometry | None = None,
    ) -> Extraction:
        """Adapt to an image's stain and lamp, and label it at the working resolution.

        Parameters
        ----------
        image, pixel_size, section
            As for ``from_examples``.
        within
            The area to measure, as (x, y) in full-resolution pixels. By default it is the section
            without its artefacts. What lies outside both is given the background class unread.

        Returns
        -------
        Extraction
            Look at its ``status`` and ``reasons`` before trusting its labels.
        """
        slide = as_slide(image, pixel_size)
        return self.extract(Specimen.of(slide, self.pixel_size, self.downsample, section, within))

    def extract(self, specimen: Specimen) -> Extraction:
        """``apply`` to a slide that is ready at this recipe's working resolution."""
        size = specimen.pixel_size
        unit = 1.0 if self.pixel_size is None else mean_side(size or self.pixel_size)
        return Extraction(
            names=self.names,
            roles=self.roles,
            specimen=specimen,
            lessons=self.lessons,
            cleanup=self.cleanup.in_pixels(unit, Roles.of(self.roles)),
            setup_flags=tuple(self._setup_flags(size)),
        )

    def _setup_flags(self, size: PixelSize) -> Iterator[Flag]:
        bone = Roles.of(self.roles).bone
        if bone and self.bone_guessed and self.names[bone - 1].casefold() != "bone":
            yield flags.bone_guessed(self.names[bone - 1])
        if self.pixel_size is None:
            if size is not None:
                yield flags.recipe_without_scale()
        elif size is None:
            yield flags.no_scale()
        elif mean_side(size) > COARSEST * self.pixel_size:
            yield flags.too_coarse(mean_side(size), self.pixel_size)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A checked copy with other ``names``, ``roles`` or ``cleanup``."""
        chosen = {"bone_guessed": False} if update and "roles" in update else {}
        with _checking():
            return self.model_validate(dict(self) | chosen | dict(update or {}))

    def to_json(self) -> str:
        """The text of the recipe's file."""
        return self.model_dump_json(indent=1) + "\n"

    def save(self, path: AnyPath) -> None:
        """Write the recipe as JSON."""
        write_text(path, self.to_json())

    @classmethod
    def load(cls, path: AnyPath) -> Recipe:
        """Read and check a recipe file of any version."""
        with reading(Path(path)):
            return cls.from_json(recipe_file.read(Path(path)))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """``load`` from the text of a file."""
        with _checking():
            return cls.model_validate_json(recipe_file.as_current(text))


@contextmanager
def _checking() -> Iterator[None]:
    """Name the first few faults of a recipe in one error."""
    try:
        yield
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": Value error, ")
            for fault in error.errors()[:3]
        ]
        raise HuesegError(f"The recipe is not valid. {'; '.join(faults)}.") from None

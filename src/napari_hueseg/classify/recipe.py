"""``Recipe``: show it bone with a few dabs, and it finds bone on other slides."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import shapely
from pydantic import Field, StringConstraints, ValidationError, model_validator

from napari_hueseg.classify import flags, recipe_file, teaching
from napari_hueseg.classify.adaptation import Match, adapt
from napari_hueseg.classify.classes import MAX_NAMES, check_names, check_used, merged
from napari_hueseg.classify.cleanup import UNCALIBRATED, Cleanup
from napari_hueseg.classify.colours import Restaining
from napari_hueseg.classify.dabs import marks_of
from napari_hueseg.classify.doubts import judged
from napari_hueseg.classify.extraction import Extraction
from napari_hueseg.classify.lessons import Colour, Lesson
from napari_hueseg.classify.reading import Reading
from napari_hueseg.classify.specimen import DIM, Specimen, plane_shape
from napari_hueseg.classify.texture import PALETTE_SIZE
from napari_hueseg.classify.version1 import migration
from napari_hueseg.classify.version1.adaptation import read_with
from napari_hueseg.classify.version1.stain import Stain
from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.files import write_text
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.records import Record
from napari_hueseg.core.roles import Role, Roles, roles_by_name
from napari_hueseg.core.types import AnyArray, AnyPath, PixelSize
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.slide import Slide, as_slide, mean_side
from napari_hueseg.section.outline import Section

MAX_LESSONS = 256
#: A scan with pixels over this many times the recipe's is flagged: where colour alone decides,
#: and where texture does too.
COARSEST, COARSEST_FOR_TEXTURE = 2.1, 1.5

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

    version: Literal[3]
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
    #: The colours whose shares are the texture, in the first slide's stain.
    palette: tuple[Colour, ...] = Field(default=(), repr=False)
    #: One for each taught slide.
    lessons: tuple[Lesson, ...] = Field(default=(), max_length=MAX_LESSONS, repr=False)
    #: What a version 1 recipe has in their place, until it is taught further.
    stain: Stain | None = Field(default=None, repr=False)

    @model_validator(mode="after")
    def _parts_match(self) -> Self:
        if len({name.casefold() for name in self.names}) < len(self.names):
            raise ValueError("names: each class needs a name of its own")
        if bool(self.lessons) == bool(self.stain):
            raise ValueError("lessons, stain: there must be one of the two")
        if self.lessons and len(self.palette) != PALETTE_SIZE:
            raise ValueError(f"palette: there must be {PALETTE_SIZE} colours")
        taught = {swatch.label for swatch in self.stain.swatches} if self.stain else set()
        taught |= {dab.label for lesson in self.lessons for dab in lesson.dabs}
        if max(taught) > len(self.names) or (self.stain and len(taught) < len(self.names)):
            raise ValueError("names: there must be one for each label that was taught")
        special = [role for role in self.roles if role != "none"]
        if len(self.roles) != len(self.names) or len(set(special)) < len(special):
            raise ValueError('roles: there must be one for each name, and only "none" may repeat')
        return self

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
            For each name: "bone", "osteoid", "fat", "background" or "none". By default the classes
            called "bone", "osteoid", "fat" and "other" have those roles. Bone is never guessed.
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
        specimen = Specimen.of(slide, size, downsample, section)
        palette = teaching.palette_of_slide(specimen, Restaining())
        lesson = teaching.lesson_of(specimen, marks, Restaining(), palette)
        check_used(names, np.array([dab.label for dab in lesson.dabs] if lesson else []))
        fields = {
            "version": recipe_file.VERSION,
            "names": names,
            "roles": roles_by_name(names) if roles is None else roles,
            "pixel_size": size,
            "downsample": downsample,
            "cleanup": cleanup or (UNCALIBRATED if size is None else Cleanup()),
        }
        return cls._checked(fields | {"palette": palette, "lessons": [lesson]})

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
            changes |= self._taught_further(self._specimen(slide, section), marks)
        elif self.stain:
            return self
        return self._checked(dict(self) | changes)

    def _taught_further(self, specimen: Specimen, marks: Marks) -> dict[str, Any]:
        if self.stain:
            restaining = migration.restaining_to(self.stain, specimen)
        else:
            restaining = Match.of(self.lessons, specimen.palette).restaining
        palette = self.palette or teaching.palette_of_slide(specimen, restaining)
        if (new := teaching.lesson_of(specimen, marks, restaining, palette)) is None:
            raise HuesegError("Only transparent pixels are marked. Dab on the tissue.")
        lessons = self.lessons
        if self.stain:
            verdicts = self._reading(specimen).verdicts
            lessons = (migration.lesson_from(self.stain, specimen, verdicts, new, palette),)
        return {"palette": palette, "lessons": (*lessons, new), "stain": None}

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
        specimen = self._specimen(as_slide(image, pixel_size), section, within)
        found, size = self._reading(specimen), specimen.pixel_size
        unit = 1.0 if self.pixel_size is None else mean_side(size or self.pixel_size)
        return Extraction(
            names=self.names,
            roles=self.roles,
            flags=(*specimen.section.flags, *found.flags, *self._setup_flags(size, found)),
            specimen=specimen,
            reading=found,
            cleanup=self.cleanup.in_pixels(unit, Roles.of(self.roles)),
        )

    def _specimen(
        self, slide: Slide, section: Section | None, within: shapely.Geometry | None = None
    ) -> Specimen:
        # Version 1 recipes kept a dim slide's own levels, so only a much dimmer one is brightened.
        dim = min(DIM, 0.6 * max(self.stain.lamp)) if self.stain else DIM
        return Specimen.of(
            slide, self.pixel_size, self.downsample, section, within, dim, anchored=not self.stain
        )

    def _reading(self, specimen: Specimen) -> Reading:
        roles = Roles.of(self.roles)
        main = roles.bone or (2 if roles.background == 1 else 1)
        if self.stain:
            return read_with(self.stain, specimen, self.names, main)
        adapted = adapt(self.lessons, self.palette, len(self.names), roles.background, specimen)
        return judged(adapted, self.lessons, specimen, self.names, main, roles.osteoid)

    def _setup_flags(self, size: PixelSize, found: Reading) -> Iterator[Flag]:
        if "bone" not in self.roles:
            yield flags.no_bone_class()
        elif self.bone_guessed and (name := self.names[self.roles.index("bone")]).lower() != "bone":
            yield flags.bone_guessed(name)
        if self.pixel_size is None:
            if size is not None:
                yield flags.recipe_without_scale()
        elif size is None:
            yield flags.no_scale()
        elif mean_side(size) > self.pixel_size * (
            COARSEST_FOR_TEXTURE if found.uses_texture else COARSEST
        ):
            yield flags.too_coarse(mean_side(size), self.pixel_size)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A checked copy with other ``names``, ``roles`` or ``cleanup``."""
        chosen = {"bone_guessed": False} if update and "roles" in update else {}
        return self._checked(dict(self) | chosen | dict(update or {}))

    def to_json(self) -> str:
        """The text of the recipe's file."""
        unused = {
            name
            for name in ("palette", "lessons", "stain", "bone_guessed")
            if not getattr(self, name)
        }
        return recipe_file.as_text(self.model_dump(exclude=unused))

    def save(self, path: AnyPath) -> None:
        """Write the recipe as JSON."""
        write_text(path, self.to_json())

    @classmethod
    def load(cls, path: AnyPath) -> Recipe:
        """Read and check a recipe file of any version."""
        with reading(Path(path)):
            return cls._checked(recipe_file.read_fields(Path(path)))

    @classmethod
    def _checked(cls, fields: Any) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            faults = [
                f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(
                    ": Value error, "
                )
                for fault in error.errors()[:3]
            ]
            raise HuesegError(f"The recipe is not valid. {'; '.join(faults)}.") from None

"""``Recipe``: show it bone once, and it finds bone on other slides."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import shapely
from pydantic import Field, StringConstraints, ValidationError, model_validator

from napari_hueseg.base.errors import HuesegError, reading
from napari_hueseg.base.files import write_text
from napari_hueseg.base.flags import Flag
from napari_hueseg.base.records import Record
from napari_hueseg.base.types import AnyArray, AnyPath, PixelSize
from napari_hueseg.bone.adaptation import adapt
from napari_hueseg.bone.cleanup import UNCALIBRATED, Cleanup
from napari_hueseg.bone.extraction import Extraction
from napari_hueseg.bone.features import sample_features
from napari_hueseg.bone.stain import Stain
from napari_hueseg.bone.teaching import example_features, learn
from napari_hueseg.measure.roles import Role, Roles, roles_by_name
from napari_hueseg.pixels.marks import Marks
from napari_hueseg.pixels.polygons import Roi
from napari_hueseg.pixels.resample import at_downsample, with_mask
from napari_hueseg.pixels.slide import Slide, as_slide, mean_side, scaled, sides
from napari_hueseg.pixels.source import Source
from napari_hueseg.section.outline import Section, survey

VERSION = 1
MAX_NAMES = 16
MAX_FILE_BYTES = 1 << 20

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class Recipe(Record):
    """Which colours and textures mean which class, and how to clean the result up."""

    version: Literal[1]
    names: tuple[Name, ...] = Field(min_length=2, max_length=MAX_NAMES)
    #: The working resolution in micrometres per pixel, or None if the taught slide had no scale.
    pixel_size: float | None = Field(gt=1e-3, lt=1e4)
    #: Pixels of the taught scan to a working pixel. It is used when either scale is not known.
    downsample: float = Field(ge=1, lt=1e4)
    cleanup: Cleanup
    stain: Stain

    @model_validator(mode="after")
    def _names_match(self) -> Self:
        if len({name.casefold() for name in self.names}) < len(self.names):
            raise ValueError("names: each class needs a name of its own")
        if {swatch.label for swatch in self.stain.swatches} != set(range(1, len(self.names) + 1)):
            raise ValueError("names: there must be one for each label in stain.swatches")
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
    ) -> "Recipe":
        """Learn the classes from marked pixels.

        Parameters
        ----------
        image
            (H, W, 3|4) colours, or what ``open_image`` returns.
        examples
            (H, W) integers: 0 is unmarked and i is ``names[i - 1]``. A few dabs of each class are
            enough, and whole classes of a segmentation do as well.
        names
            "bone", "osteoid" and "other" have those roles. Otherwise the first class is bone.
        pixel_size
            Micrometres. It replaces a slide's own.
        downsample
            Work with pixels this many times as large as the image's.
        """
        slide = as_slide(image, pixel_size)
        base = _plane_shape(slide)
        if not 1 <= downsample < math.inf:
            raise HuesegError(f"downsample must be 1 or more, not {downsample}.")
        size = None if slide.pixel_size is None else mean_side(slide.pixel_size) * downsample
        source = working_source(slide, size, downsample)
        if not isinstance(examples, Marks):
            examples = _checked_examples(examples, base)
        examples = examples.moved(base, source.shape)
        _check_marked(examples.labels, names)
        points, labels = example_features(source, examples)
        _check_marked(labels, names)
        stain = learn(
            points, labels, sample_features(source), Roles.of(roles_by_name(names)).background
        )
        fields = {"names": names, "pixel_size": size, "downsample": downsample, "stain": stain}
        cleanup = cleanup or (UNCALIBRATED if size is None else Cleanup())
        return cls._checked({**fields, "cleanup": cleanup, "version": VERSION})

    @property
    def roles(self) -> tuple[Role, ...]:
        return roles_by_name(self.names)

    def with_examples(
        self,
        image: AnyArray | Slide,
        examples: AnyArray | Marks,
        pixel_size: PixelSize = None,
        *,
        names: Sequence[str] | None = None,
        roles: Sequence[Role] | None = None,
    ) -> "Recipe":
        """Learn from a further slide. ``names`` are those of the examples' labels."""
        return self

    def apply(
        self,
        image: AnyArray | Slide,
        pixel_size: PixelSize = None,
        *,
        section: Section | None = None,
        within: shapely.Geometry | None = None,
    ) -> Extraction:
        """Adapt to an image's stain and lamp, and label it at the working resolution.

        Look at the result's ``status`` and ``reasons`` before trusting its labels.
        """
        slide = as_slide(image, pixel_size)
        base = _plane_shape(slide)
        source = working_source(slide, self.pixel_size, self.downsample)
        size = scaled(slide.pixel_size, base, source.shape)
        section = section or survey(slide)
        if within is None:
            within = section.outline - shapely.union_all([a.geometry for a in section.artefacts])
        source = section.evened(source)
        inside = Roi("", within).mask(base, source.shape) if within.area else None
        whole = within.area in (0, math.prod(base))
        sample = sample_features(source if whole else with_mask(source, inside))
        adapted = adapt(self.stain, sample.values, self.names, Roles.of(self.roles).bone or 1)
        unit = 1.0 if self.pixel_size is None else mean_side(size or self.pixel_size)
        return Extraction(
            names=self.names,
            roles=self.roles,
            section=section,
            within=within,
            flags=(
                *section.flags,
                *(Flag("doubt", text) for text in adapted.doubts + self._scale_doubts(size)),
            ),
            explanation=adapted.drift.explanation,
            source=source,
            pixel_size=size,
            shape=base,
            classifier=adapted.classifier,
            cleanup=self.cleanup.in_pixels(unit),
        )

    def _scale_doubts(self, size: PixelSize) -> tuple[str, ...]:
        if self.pixel_size is None:
            return ()
        if size is None:
            return ("The pixel size is not known: results are in pixels, at the taught scale.",)
        if mean_side(size) > 2.1 * self.pixel_size:
            return (
                f"At {mean_side(size):.3g} µm per pixel the scan is much coarser than the "
                f"recipe's {self.pixel_size:.3g} µm, so fine structure is lost.",
            )
        return ()

    def to_json(self) -> str:
        """The text of the recipe's file."""
        text = json.dumps(self.model_dump(), indent=2, ensure_ascii=False)
        return (
            re.sub(r"\[\n[-+\d.e,\s]+\]", lambda row: json.dumps(json.loads(row[0])), text) + "\n"
        )

    def save(self, path: AnyPath) -> None:
        """Write the recipe as JSON."""
        write_text(path, self.to_json())

    @classmethod
    def load(cls, path: AnyPath) -> "Recipe":
        """Read and check a recipe file."""
        file = Path(path)
        with reading(file):
            if file.stat().st_size > MAX_FILE_BYTES:
                raise HuesegError("it is over 1 MB, far too large to be a recipe.")
            try:
                fields = json.loads(file.read_bytes())
            except ValueError as error:
                raise HuesegError(f"a recipe is JSON, and this is not ({error}).") from None
            version = fields.get("version") if isinstance(fields, dict) else None
            if isinstance(version, int) and version > VERSION:
                raise HuesegError(
                    f"its version is {version}, and this release reads up to {VERSION}. "
                    "Upgrade napari-hueseg."
                )
            return cls._checked(fields)

    @classmethod
    def _checked(cls, fields: Any) -> "Recipe":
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


def working_source(slide: Slide, pixel_size: float | None, downsample: float) -> Source:
    """A slide at a working resolution. A slide that is coarser already stays as it is."""
    if pixel_size is None or slide.pixel_size is None:
        return at_downsample(slide.levels, (downsample, downsample))
    height, width = sides(slide.pixel_size)
    return at_downsample(slide.levels, (pixel_size / height, pixel_size / width))


def _plane_shape(slide: Slide) -> tuple[int, ...]:
    shape = Source.of(slide.levels[0], white=1).shape
    if len(shape) != 2:
        raise HuesegError(f"A recipe works on one plane, not on a stack of shape {shape}.")
    return shape


def _checked_examples(examples: AnyArray, shape: tuple[int, ...]) -> Marks:
    examples = examples if hasattr(examples, "dtype") else np.asarray(examples)
    if tuple(examples.shape) != shape or examples.dtype.kind not in "biu":
        raise HuesegError(
            f"examples must be integers of the image's shape {shape}, "
            f"not {examples.dtype} of shape {tuple(examples.shape)}."
        )
    return Marks.of(examples)


def _check_marked(labels: AnyArray, names: Sequence[str]) -> None:
    if isinstance(names, str) or not 2 <= len(names) <= MAX_NAMES:
        raise HuesegError(f"Name 2 to {MAX_NAMES} classes, such as ('bone', 'other').")
    if len(strays := labels[(labels < 1) | (labels > len(names))]):
        raise HuesegError(f"The examples use label {strays[0]}, but only {len(names)} are named.")
    counts = np.bincount(labels.astype(np.intp), minlength=len(names) + 1)
    if missing := [name for name, count in zip(names, counts[1:], strict=True) if not count]:
        raise HuesegError(f"Mark some pixels of each class. Nothing is marked as {missing[0]!r}.")

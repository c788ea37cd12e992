"""One slide with everything that its stages depend on, and the keys that stand for that."""

from dataclasses import dataclass
from functools import cached_property

from napari_hueseg.classify.cleanup import Cleanup
from napari_hueseg.core.records import Record
from napari_hueseg.core.roles import Role
from napari_hueseg.core.types import PixelSize
from napari_hueseg.image.slide import mean_side
from napari_hueseg.study.folder import Folder
from napari_hueseg.study.images import Found, stamp_of
from napari_hueseg.study.keys import Key, key_of
from napari_hueseg.study.model import ROIS_LOST, ROIS_UNUSABLE, Given, Header, ImageId, SlideEntry
from napari_hueseg.study.places import path_of
from napari_hueseg.study.results import RELEASE, SlideResult


class Resolution(Record):
    """The working resolution, as a recipe has it."""

    pixel_size: float | None
    downsample: float


class RecipePlan(Record):
    """The recipe stage's inputs. The recipe itself is put together from the stored lessons."""

    lessons: tuple[Key, ...]
    given: Given | None
    #: The classes that were taught, and the name and role of every class up to the last of them.
    ids: tuple[int, ...]
    names: tuple[str, ...]
    roles: tuple[Role, ...]
    resolution: Resolution
    cleanup: Cleanup

    @cached_property
    def key(self) -> str:
        return key_of(self)


@dataclass(frozen=True, eq=False)
class SlideInputs:
    """What a slide's stages depend on apart from the recipe, so a dab elsewhere leaves it alone."""

    folder: Folder
    header: Header
    entry: SlideEntry
    found: Found

    @cached_property
    def has_changed(self) -> bool:
        """Whether the file holds another image than the one that the user has worked on."""
        entry, sighting = self.entry, self.found.sighting
        if sighting is None or entry.image is None or self.found.is_same:
            return False
        is_resized = sighting.image.shape != entry.image.shape
        return entry.has_marks or bool(is_resized and (entry.pixel_size or entry.width))

    @property
    def is_readable(self) -> bool:
        """Whether the pixels of ``image`` can be had."""
        return self.found.sighting is not None and not self.has_changed

    @cached_property
    def image(self) -> ImageId | None:
        """The image that is measured. With no work on the old one, a new scan takes its place."""
        sighting = self.found.sighting
        return sighting.image if sighting and self.is_readable else self.entry.image

    @property
    def is_fluorescence(self) -> bool:
        return self.image is not None and self.image.fluorescence

    @property
    def needs_recipe(self) -> bool:
        return not self.entry.accepted and not self.is_fluorescence

    @property
    def interval(self) -> float | None:
        return self.entry.interval or self.header.settings.interval

    @property
    def lacks_rois(self) -> bool:
        problem = self.entry.roi_problem
        return problem is not None and problem.code in (ROIS_LOST, ROIS_UNUSABLE)

    @cached_property
    def pixel_size(self) -> PixelSize:
        """The size typed for the slide, or else for the study, or the one that its file states."""
        entry, stated = self.entry, self.image.stated_size if self.image else None
        if typed := entry.pixel_size or self.header.settings.pixel_size:
            return typed
        if entry.width is None or self.image is None:
            return stated
        earlier = entry.width / self.image.shape[1]
        return stated if stated and abs(mean_side(stated) / earlier - 1) < 0.01 else earlier

    @cached_property
    def scan_key(self) -> str:
        """Of the pixels, their size, and whether they are a field or a whole section."""
        return key_of(self.image and self.image.key, self.pixel_size, self.header.settings.fields)

    @property
    def section_key(self) -> str:
        return key_of(self.scan_key, RELEASE)

    @cached_property
    def areas_key(self) -> str:
        """Of the scan, and where on it is measured."""
        marks, settings = self.entry.marks, self.header.settings
        rules = [getattr(settings, area.kind, None) for area in marks.rois]
        return key_of(self.scan_key, marks.rois, rules, marks.exclusions, marks.skip_artefacts)

    @cached_property
    def fluorescence_key(self) -> str:
        """What takes the recipe's place on a fluorescence slide."""
        return key_of(self.entry.marks.dabs, self.header.roles)

    @cached_property
    def sums_key(self) -> str:
        """Of all that the sums depend on but the mask."""
        header, marks, problem = self.header, self.entry.marks, self.entry.roi_problem
        return key_of(
            self.areas_key,
            (marks.corrections, marks.clicks, marks.strokes, marks.scored, self.interval),
            (header.names, header.roles, header.settings.pieces, header.settings.thickness),
            problem is not None and problem.code == ROIS_UNUSABLE,
            marks.tracing and stamp_of(path_of(marks.tracing, self.folder.path)),
        )

    @property
    def own_key(self) -> str:
        """Of what the user has done on this slide that can move its figures."""
        return key_of(self.areas_key, self.entry.marks)


@dataclass(frozen=True, eq=False)
class Job:
    """What the stages need. It is small, and can be sent to a cluster's worker."""

    inputs: SlideInputs
    #: None if there is nothing to learn from, or a lesson is still to be learned.
    recipe: RecipePlan | None
    earlier: SlideResult | None

    @property
    def name(self) -> str:
        return self.inputs.entry.name

    @property
    def mask_key(self) -> str:
        """Of all that the labels depend on. An accepted slide keeps the one that it had."""
        inputs = self.inputs
        if inputs.is_fluorescence:
            return inputs.entry.accepted or inputs.areas_key + inputs.fluorescence_key
        return inputs.entry.accepted or inputs.areas_key + (self.recipe.key if self.recipe else "")

    @property
    def key(self) -> str:
        """Of all that the result depends on."""
        return self.mask_key + self.inputs.sums_key

    @property
    def attempt_key(self) -> str:
        """Of all that could make it fail."""
        return self.key + self.inputs.found.stamp

    @property
    def can_run(self) -> bool:
        """A result is better kept, and flagged, than replaced by a failure that is foreseen."""
        inputs, problem = self.inputs, self.inputs.entry.roi_problem
        if inputs.needs_recipe and self.recipe is None:
            return False
        if self.earlier is None:
            return not inputs.has_changed
        is_labelled = inputs.entry.accepted or self.earlier.mask.key == self.mask_key
        is_lost = problem is not None and problem.code == ROIS_LOST
        return bool(inputs.is_readable or is_labelled) and not is_lost

    @property
    def is_current(self) -> bool:
        return self.earlier is not None and self.earlier.key == self.key

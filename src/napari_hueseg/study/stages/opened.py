"""The section stage, and a slide's pixels, which are kept in memory from one dab to the next."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

import shapely
from cachetools import LRUCache

from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.image.slide import Slide, as_slide
from napari_hueseg.io.slides.opening import open_image
from napari_hueseg.section.outline import Section, survey
from napari_hueseg.study.areas import areas_to_measure, found_areas, union
from napari_hueseg.study.images import look_at
from napari_hueseg.study.keys import key_of
from napari_hueseg.study.model import SlideMarks
from napari_hueseg.study.places import shown
from napari_hueseg.study.stages.job import Resolution, SlideInputs

CHANGED = (
    "Its file now holds another image than the one that you worked on. Keep your marks on the "
    "new image, or drop them."
)


class Opened:
    """What has been read of one file, by key. Threads may share it."""

    def __init__(self) -> None:
        self._kept: LRUCache[tuple[str, str], object] = LRUCache(8)
        self._lock = threading.Lock()

    def kept[T](self, kind: str, key: str, make: Callable[[], T]) -> T:
        with self._lock:
            found = self._kept.get((kind, key))
        if found is None:
            found = make()
            with self._lock:
                found = self._kept.setdefault((kind, key), found)
        return cast(T, found)

    def image(self, inputs: SlideInputs) -> Slide:
        """With the pixel size that its file states."""
        check_readable(inputs)
        return self.in_file(inputs)

    def in_file(self, inputs: SlideInputs) -> Slide:
        """Whichever image the slide's file holds now."""
        found = inputs.found
        return self.kept("image", found.stamp, partial(open_image, found.path, inputs.entry.scene))

    def slide(self, inputs: SlideInputs) -> Slide:
        """With the pixel size that the study has for it."""
        return as_slide(self.image(inputs), inputs.pixel_size)

    def section(self, inputs: SlideInputs) -> Section:
        derived, key = inputs.folder.derived, inputs.section_key

        def stored_or_surveyed() -> Section:
            with suppress(OSError, ValueError):
                return Section.from_bytes(derived.path("sections", key).read_bytes())
            slide = self.slide(inputs)
            if inputs.is_fluorescence:  # its dark ground is neither glass nor black fill
                return Section(shapely.MultiPolygon([shapely.box(0, 0, *slide.shape[::-1])]))
            section = survey(slide, inputs.header.settings.fields)
            check_unchanged(inputs)
            derived.write("sections", key, section.to_bytes())
            return section

        return self.kept("section", key, stored_or_surveyed)

    def within(self, inputs: SlideInputs) -> shapely.Geometry:
        """All that is measured on the slide."""
        found = found_areas(self.section(inputs), self.image(inputs).shape)
        marks, settings = inputs.entry.marks, inputs.header.settings
        return union(areas_to_measure(marks, settings, *found, inputs.pixel_size))

    def specimen(self, inputs: SlideInputs, at: Resolution, *, with_rois: bool) -> Specimen:
        """The slide at the working resolution: its whole section, or also its ROIs."""
        marks = inputs.entry.marks
        areas = SlideMarks(
            rois=marks.rois, exclusions=marks.exclusions, skip_artefacts=marks.skip_artefacts
        )
        with_rois = with_rois and areas != SlideMarks()

        def make() -> Specimen:
            slide, section = self.slide(inputs), self.section(inputs)
            within = self.within(inputs) if with_rois else None
            return Specimen.of(slide, at.pixel_size, at.downsample, section, within)

        key = key_of(inputs.areas_key if with_rois else inputs.scan_key, at)
        return self.kept("specimen", key, make)


def check_readable(inputs: SlideInputs) -> None:
    """Say why a slide's pixels cannot be had, if they cannot."""
    found = inputs.found
    if not found.stamp:
        raise HuesegError(
            f"{shown(found.path.name)} is missing from {shown(found.path.parent)}. "
            "Show the study where it is now."
        )
    if not inputs.is_readable:
        raise HuesegError(found.error or CHANGED)


def check_unchanged(inputs: SlideInputs) -> None:
    """Call before storing what was read, so that no other image's result gets this one's key."""
    found = inputs.found
    if not look_at(found.path, inputs.entry.scene, inputs.image, found.sighting).is_same:
        raise HuesegError("Its file changed while it was being read. Measure it again.")

"""The slide under review: which task it needs next, and what there is to draw of it."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from napari_hueseg.assays.results import indices_of
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.paint import Paint
from napari_hueseg.image.resample import nearest
from napari_hueseg.image.slide import Slide
from napari_hueseg.study import details
from napari_hueseg.study.areas import areas_to_measure, found_areas
from napari_hueseg.study.model import Area, SlideMarks
from napari_hueseg.study.results import SlideResult
from napari_hueseg.study.run import Runner
from napari_hueseg.study.screen import Drawings, MaskView, ShownSlide
from napari_hueseg.study.snapshot import SlideRecord
from napari_hueseg.study.stages.job import Job
from napari_hueseg.study.stages.labels import extraction, stored_labels
from napari_hueseg.study.stages.opened import Opened, check_readable
from napari_hueseg.study.tasks import Task

#: A mask of more pixels is shown where the user looks, before all of it has been labelled.
PREVIEW_PIXELS = 1 << 21
_UNDO_STEPS = 200

type Finish = Callable[[], object]


class Automatic(NamedTuple):
    """A mask without its corrections."""

    key: str
    shape: tuple[int, ...]
    at: Callable[[tuple[int, ...]], AnyArray]
    is_preview: bool = False


class Shown:
    """All that is held in memory for one slide. Each part has the key that it was made for."""

    def __init__(self, runner: Runner, name: str) -> None:
        self.name, self._runner, self._state = name, runner, runner.state
        #: Why a task failed, by its key, so that it is not tried again.
        self.faults: dict[tuple[object, ...], str] = {}
        self.undone: list[SlideMarks] = []
        self.earlier: list[SlideMarks] = []
        self._marks = self._state.entry(name).marks
        self._is_looked_at, self._fault = False, ""
        self._image: tuple[str, Slide] | None = None
        self._areas: tuple[str, list[Area], list[Area]] = "", [], []
        self._automatic: Automatic | None = None
        self._mask: tuple[Automatic, str, MaskView] | None = None
        self._drawings: tuple[str, Drawings] = "", Drawings()

    def note_marks(self) -> None:
        """Keep the marks that the last command replaced, for Undo."""
        if (marks := self._state.entry(self.name).marks) != self._marks:
            self.earlier, self.undone = [*self.earlier[-_UNDO_STEPS:], self._marks], []
            self._marks = marks

    def step_through(self, source: list[SlideMarks], target: list[SlideMarks]) -> None:
        """Note that the marks have gone back or on to the last of ``source``."""
        target.append(self._marks)
        self._marks = source.pop()

    def try_again(self) -> None:
        """Look at the slide's file anew, and forget what has failed."""
        self._is_looked_at, self.faults = False, {}

    def next_task(self) -> Task | None:
        """The first thing that is lacking. After a fault there is none until something changes."""
        job = self._state.job(self.name)
        task = self._lacking(job, self._runner.opened(job.inputs))
        self._fault = self.faults.get(task.key, "") if task else ""
        return None if self._fault else task

    def _lacking(self, job: Job, opened: Opened) -> Task | None:
        inputs, name, result = job.inputs, self.name, job.earlier
        sighting, taught = inputs.found.sighting, self._state.teaching()
        if not self._is_looked_at:
            return Task(("look", name), "Loading the slide", self._look)
        if sighting is None or (self._image and self._image[0] != sighting.image.key):
            self._forget_image()
        if sighting and not self._image:
            return Task(
                ("open", name, sighting.stamp), "Loading the slide", partial(self._open, job)
            )
        if not inputs.is_readable:
            return None
        if self._areas[0] != inputs.section_key:
            work = partial(self._survey, job, opened)
            return Task(("survey", name, inputs.section_key), "Finding the section", work)
        if inputs.needs_recipe and taught.pending:
            return Task(("teach", *taught.pending), "Learning from the dabs", self._runner.teach)
        if result and job.is_current and not self._is_drawn(job):
            return Task(("draw", name, job.key), "Measuring", partial(self._draw, job, opened))
        if job.is_current:
            return None
        if not job.can_run:
            self._automatic, self._drawings = None, ("", Drawings())
            return None
        if self._wants_preview(job):
            work = partial(self._preview, job, opened)
            return Task(("preview", name, job.mask_key), "Labelling", work)
        return Task(
            ("measure", name, job.attempt_key), "Measuring", partial(self._measure, job, opened)
        )

    def view(self, record: SlideRecord, title: str, hide: Callable[[str], str]) -> ShownSlide:
        """``hide`` takes the slide's name out of a sentence while the study is blinded."""
        job = self._state.job(self.name)
        inputs, marks, result = job.inputs, record.entry.marks, record.result
        key, pieces, artefacts = self._areas
        if key != inputs.section_key or inputs.has_changed:
            pieces, artefacts = [], []
        error, measured, settings = self._fault, [], inputs.header.settings
        dabs, corrections = Paint(), Paint()
        try:
            dabs, corrections = map(inputs.folder.paint, (marks.dabs, marks.corrections))
            if self._is_looked_at:
                check_readable(inputs)
            if pieces or marks.rois:
                measured = areas_to_measure(marks, settings, pieces, artefacts, inputs.pixel_size)
        except HuesegError as fault:
            error = str(fault)
        mask = self._corrected(marks.corrections, corrections) if inputs.is_readable else None
        return ShownSlide(
            record=record,
            title=title,
            image=self._image and self._image[1],
            is_loading=not (self._image or error),
            error=hide(error),
            pixel_size=inputs.pixel_size,
            dabs=dabs,
            corrections=corrections,
            section=tuple(pieces),
            artefacts=tuple(artefacts),
            measured=tuple(measured),
            mask=mask,
            mask_is_current=mask is not None and mask.key == job.mask_key,
            is_current=record.is_current and self._is_drawn(job),
            drawings=self._drawings[1] if mask else Drawings(),
            indices={
                roi.area.name: indices_of(roi.sums, bool(result.pixel_size), settings.obliquity)
                for roi in (result.rois if result else ())
                if result
            },
            flags=tuple(flag._replace(text=hide(flag.text)) for flag in record.all_flags),
            can_undo=bool(self.earlier),
            can_redo=bool(self.undone),
        )

    def _corrected(self, key: str, corrections: Paint) -> MaskView | None:
        if (automatic := self._automatic) is None:
            return None

        def at(grid: tuple[int, ...]) -> LazyArray:
            return corrections.over(automatic.at(grid))

        if self._mask is None or self._mask[0] is not automatic or self._mask[1] != key:
            self._mask = automatic, key, MaskView(automatic.key, automatic.shape, at)
        return self._mask[2]

    def _is_drawn(self, job: Job) -> bool:
        mask = self._automatic
        is_stored = mask is not None and mask.key == job.mask_key and not mask.is_preview
        return is_stored and self._drawings[0] == job.key

    def _wants_preview(self, job: Job) -> bool:
        image, plan = job.inputs.image, job.recipe
        if not (job.inputs.needs_recipe and image and plan):
            return False
        is_drawn = self._automatic is not None and self._automatic.key == job.mask_key
        return not is_drawn and math.prod(image.shape) > PREVIEW_PIXELS

    def _forget_image(self) -> None:
        self._image, self._automatic, self._drawings = None, None, ("", Drawings())
        self.earlier, self.undone = [], []

    def _look(self) -> Finish:
        self._state.look(self.name)
        return partial(setattr, self, "_is_looked_at", True)

    def _open(self, job: Job) -> Finish:
        inputs = job.inputs
        assert inputs.found.sighting is not None
        image = inputs.found.sighting.image.key, self._runner.opened(inputs).in_file(inputs)
        return partial(setattr, self, "_image", image)

    def _survey(self, job: Job, opened: Opened) -> Finish:
        areas = found_areas(opened.section(job.inputs), opened.image(job.inputs).shape)
        return partial(setattr, self, "_areas", (job.inputs.section_key, *areas))

    def _preview(self, job: Job, opened: Opened) -> Finish:
        found = extraction(job, opened)
        automatic = Automatic(job.mask_key, found.source.shape, found.preview, is_preview=True)
        return partial(setattr, self, "_automatic", automatic)

    def _measure(self, job: Job, opened: Opened) -> None:
        self._runner.measure(job, opened)

    def _draw(self, job: Job, opened: Opened) -> Finish:
        result: SlideResult | None = job.earlier
        if result is None or not self._runner.has_labels(result):
            result = self._runner.measure(job, opened)
        levels = stored_labels(job.inputs.folder, result.mask.content)
        drawings = details.drawings(job.inputs, opened, result)

        def at(grid: tuple[int, ...]) -> AnyArray:
            return nearest([level for level in levels if level.shape[0] >= grid[0]][-1], grid)

        def finish() -> None:
            self._drawings = job.key, drawings
            if (last := self._automatic) is None or last.key != job.mask_key or last.is_preview:
                self._automatic = Automatic(job.mask_key, tuple(levels[0].shape), at)

        return finish

"""Running the stages for a study, and recording what comes of them."""

from collections.abc import Generator, Sequence
from contextlib import closing, suppress

from cachetools import LRUCache

from napari_hueseg.core.errors import HuesegError, describe
from napari_hueseg.core.threads import in_steps, report, thread_map, without_share
from napari_hueseg.study import outputs
from napari_hueseg.study.commands.records import with_label_classes
from napari_hueseg.study.model import SlideEntry, changed
from napari_hueseg.study.places import paths_of, place_of, shown
from napari_hueseg.study.results import RELEASE, SlideResult, SlideState
from napari_hueseg.study.stages import teaching
from napari_hueseg.study.stages.job import Job, SlideInputs
from napari_hueseg.study.stages.opened import Opened, check_readable
from napari_hueseg.study.stages.sums import analyse, attempt
from napari_hueseg.study.state import State

#: Images of up to this many pixels are measured side by side. Larger ones use all threads in turn.
_SMALL_IMAGE = 4096**2

type Outcomes = Generator[tuple[Job, SlideResult | str]]


class Runner:
    """The only code that records a result, which it does only while its key is still wanted."""

    def __init__(self, state: State) -> None:
        self.state, self.store = state, state.store
        self._opened: LRUCache[str, Opened] = LRUCache(2)

    def opened(self, inputs: SlideInputs) -> Opened:
        """The last two slides stay in memory, for the next dab."""
        with self.store.mutex:
            return self._opened.setdefault(inputs.scan_key, Opened())

    def teach(self) -> None:
        """Learn the lessons that are not stored. A slide that fails is passed over."""
        while (taught := self.state.teaching()).pending:
            with self.store.locked(), without_share():
                for key, inputs in taught.pending.items():
                    report()
                    try:
                        teaching.learn(inputs, taught.resolution, self.opened(inputs))
                    except HuesegError as error:
                        self.state.lesson_faults[key] = shown(describe(error))
            self.state.invalidate()

    def taught_job(self, name: str) -> Job:
        """A slide's job, after any teaching that it needs."""
        self.state.look(name)
        if self.state.inputs(name).needs_recipe:
            self.teach()
        return self.state.job(name)

    def update(self, name: str) -> tuple[Job, SlideResult]:
        """Bring one slide's result up to date."""
        job = self.taught_job(name)
        if job.earlier and job.is_current and self.has_labels(job.earlier):
            return job, job.earlier
        return job, self.measure(job, self.opened(job.inputs))

    def measure(self, job: Job, opened: Opened) -> SlideResult:
        """Run one job, and record its result or raise its error."""
        with self.store.locked():
            try:
                result = analyse(job, opened)
            except Exception as error:
                self.record(job, shown(describe(error)))
                raise
            self.record(job, result)
        return result

    def update_all(self, scheduler: str | None = None) -> None:
        """Bring every slide up to date, on threads or on a cluster."""
        with self.store.locked():
            self.state.lesson_faults.clear()
            self.state.look()
            self.state.invalidate()
            self.remember_files()
            if any(job.inputs.needs_recipe for job in self.state.jobs()):
                self.teach()
                self._check_taught()
            self.run(
                [job for job in self.state.jobs() if not self._kept_or_restored(job)], scheduler
            )

    def run(self, jobs: Sequence[Job], scheduler: str | None = None) -> None:
        """Measure those of some slides that can be, and record each as it ends."""
        jobs, faults = [job for job in jobs if job.can_run], []
        if scheduler is None:
            outcomes = self._on_threads(jobs)
        else:
            from napari_hueseg.study.cluster import on_cluster

            outcomes = on_cluster(jobs, scheduler)
        with closing(outcomes):
            for job, outcome in outcomes:
                try:
                    self.record(job, outcome)
                except outputs.NotWritten as error:
                    faults.append(error)
        if faults:
            raise faults[0]

    def record(self, job: Job, outcome: SlideResult | str) -> None:
        """Keep a job's result or its error, and copy its mask to where users look for it."""
        with self.store.changing():
            name = job.name
            if name not in self.store.entries or self.state.job(name).key != job.key:
                return
            state = changed(self.store.state(name), sighting=job.inputs.found.sighting)
            if isinstance(outcome, str):
                if job.can_run:
                    self.store.save_state(
                        name, changed(state, error=outcome, error_key=job.attempt_key)
                    )
                return
            before = _before(state, outcome)
            state = changed(state, result=outcome, error="", error_key="", before=before)
            try:
                entry = self.store.entries[name]
                if not outputs.is_published(
                    self.store.folder, entry, state.published, outcome.content
                ):
                    self.store.before_change()
                    published = outputs.publish_mask(self.store.folder, entry, outcome.content)
                    state = changed(state, published=published)
            finally:
                self.store.save_state(name, state)

    def note_seen(self, name: str) -> None:
        """The user has seen a slide's figures, so they no longer count as moved."""
        if name in self.store.entries and (state := self.store.state(name)).before:
            self.store.save_state(name, changed(state, before={}))

    def has_labels(self, result: SlideResult) -> bool:
        derived = self.store.folder.derived
        return derived.has("labels", result.content) and derived.has("labels", result.mask.content)

    def remember_files(self) -> None:
        """Note where each file was found and what is in it, so that it need not be read again."""
        with self.store.changing():
            every = [job.inputs for job in self.state.jobs() if job.inputs.found.sighting]
            entries = [e for inputs in every if (e := self._renewed(inputs)) is not inputs.entry]
            self.store.save(*entries, header=with_label_classes(self.store.header, entries))
            for inputs in every:
                state, sighting = self.store.state(inputs.entry.name), inputs.found.sighting
                if state.result and state.sighting != sighting:
                    self.store.save_state(inputs.entry.name, changed(state, sighting=sighting))

    def _renewed(self, inputs: SlideInputs) -> SlideEntry:
        entry, folder = inputs.entry, self.store.folder.path
        if len(paths_of(entry.file, folder)) > 1:
            entry = changed(entry, file=place_of(inputs.found.path, folder))
        return entry if inputs.image == entry.image else changed(entry, image=inputs.image)

    def _check_taught(self) -> None:
        """Without a recipe only fluorescence slides can be measured, so say why there is none."""
        taught, jobs = self.state.teaching(), self.state.jobs()
        if taught.plan is None and not any(job.inputs.is_fluorescence for job in jobs):
            for name in taught.faults:
                check_readable(self.state.inputs(name))
            raise teaching.NoRecipe

    def _kept_or_restored(self, job: Job) -> bool:
        """Whether a job's result stands. Its file under ``masks`` is put back if it is gone."""
        result, inputs = job.earlier, job.inputs
        if result is None or not job.is_current:
            return False
        published = self.store.state(job.name).published
        is_there = outputs.is_published(inputs.folder, inputs.entry, published, result.content)
        if result.release != RELEASE and job.can_run and inputs.is_readable:
            return False
        if not is_there and self.has_labels(result):
            with suppress(outputs.NotWritten):
                self.record(job, result)
                return True
        return is_there

    def _on_threads(self, jobs: Sequence[Job]) -> Outcomes:
        def is_small(job: Job) -> bool:
            image = job.inputs.image
            return image is None or image.shape[0] * image.shape[1] <= _SMALL_IMAGE

        large = ([job] for job in jobs if not is_small(job))
        groups = [[job for job in jobs if is_small(job)], *large]
        for group in in_steps([group for group in groups if group]):
            yield from zip(group, thread_map(attempt, group), strict=True)


def _before(state: SlideState, result: SlideResult) -> dict[str, dict[str, float]]:
    """The sums that the user last saw, if only what was taught elsewhere has changed since."""
    last = state.result
    if last is None or last.own_key != result.own_key or last.pixel_size != result.pixel_size:
        return {}
    if state.before or last.mask.recipe == result.mask.recipe:
        return state.before
    return {roi.area.name: roi.sums for roi in last.rois}

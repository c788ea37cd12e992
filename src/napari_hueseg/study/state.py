"""What follows from a study's records: each slide's job, the recipe, and the snapshot."""

from collections.abc import Callable
from typing import NamedTuple, cast

from napari_hueseg.core.errors import HuesegError, describe
from napari_hueseg.study.images import Found, find
from napari_hueseg.study.model import SlideEntry
from napari_hueseg.study.snapshot import Snapshot
from napari_hueseg.study.stages import teaching
from napari_hueseg.study.stages.job import Job, RecipePlan, Resolution, SlideInputs
from napari_hueseg.study.stages.opened import check_readable
from napari_hueseg.study.status import among_others, record_of
from napari_hueseg.study.store import Store


class Teaching(NamedTuple):
    """How far the dabs have been learned from."""

    resolution: Resolution
    #: The slides whose lessons are still to be learned, by the lessons' keys.
    pending: dict[str, SlideInputs]
    #: Why some slides' dabs teach nothing, by the slides' names.
    faults: dict[str, str]
    plan: RecipePlan | None


class State:
    """Reads a store and never writes to it. Files are looked at only when ``look`` is called."""

    def __init__(self, store: Store) -> None:
        self.store = store
        #: Why a lesson could not be learned, by its key.
        self.lesson_faults: dict[str, str] = {}
        self._found: dict[str, tuple[object, Found]] = {}
        self._inputs: dict[str, SlideInputs] = {}
        self._kept: dict[str, tuple[int, object]] = {}

    def entry(self, name: str) -> SlideEntry:
        if name not in self.store.entries:
            raise HuesegError(f"The study has no slide called {name!r}.")
        return self.store.entries[name]

    def look(self, *names: str) -> None:
        """See what is in the files of these slides now, or with no names of all slides."""
        store = self.store
        store.refresh()
        with store.mutex:
            entries = [self.entry(name) for name in names or store.entries]
        looks = [(entry, self._find(entry)) for entry in entries]
        with store.mutex:
            for entry, found in looks:
                if self._found.get(entry.name) != (seen := (_whereabouts(entry), found)):
                    self._found[entry.name] = seen
                    store.revision += 1
        store.announce()

    def invalidate(self) -> None:
        """Call when a lesson has been stored, or has failed."""
        with self.store.mutex:
            self.store.revision += 1
        self.store.announce()

    def inputs(self, name: str) -> SlideInputs:
        """The same object for as long as nothing in it changes, so that its keys are kept."""
        with self.store.mutex:
            entry, header, last = self.entry(name), self.store.header, self._inputs.get(name)
            whereabouts, found = self._found.get(name, (None, None))
            if last and last.entry is entry and last.header is header and last.found is found:
                return last
            if found is None or whereabouts != _whereabouts(entry):
                self._found[name] = _whereabouts(entry), (found := self._find(entry))
            self._inputs[name] = SlideInputs(self.store.folder, header, entry, found)
            return self._inputs[name]

    def job(self, name: str) -> Job:
        with self.store.mutex:
            return Job(self.inputs(name), self.teaching().plan, self.store.state(name).result)

    def jobs(self) -> list[Job]:
        return self._for_this_revision(self._jobs)

    def teaching(self) -> Teaching:
        return self._for_this_revision(self._taught)

    def snapshot(self) -> Snapshot:
        return self._for_this_revision(self._snapshot)

    def _for_this_revision[T](self, make: Callable[[], T]) -> T:
        with self.store.mutex:
            revision, made = self._kept.get(make.__name__, (None, None))
            if revision != self.store.revision:
                self._kept[make.__name__] = self.store.revision, (made := make())
            return cast(T, made)

    def _jobs(self) -> list[Job]:
        return [self.job(name) for name in self.store.entries]

    def _snapshot(self) -> Snapshot:
        store, faults = self.store, self.teaching().faults
        records = [
            record_of(job, store.state(job.name), faults.get(job.name, "")) for job in self.jobs()
        ]
        notices = tuple(
            f"{file} is a copy, such as a sync client leaves, and is ignored. If it has "
            "the newer work, close the study and put it in place of the original."
            for file in sorted(store.strays)
        )
        return Snapshot(
            store.folder.path, store.header, among_others(records, store.header), notices
        )

    def _find(self, entry: SlideEntry) -> Found:
        known = self.store.state(entry.name).sighting
        if (last := self._found.get(entry.name)) and last[1].sighting:
            known = last[1].sighting
        return find(entry, self.store.folder.path, known)

    def _taught(self) -> Teaching:
        folder, header = self.store.folder, self.store.header
        dabbed = [self.inputs(e.name) for e in self.store.entries.values() if e.marks.dabs]
        dabbed = [inputs for inputs in dabbed if not inputs.is_fluorescence]
        at = teaching.working_resolution(folder, header, dabbed)
        lessons, pending, faults = {}, {}, {}
        for inputs in dabbed:
            try:
                key = teaching.lesson_key(inputs, at)
                if lesson := teaching.stored_lesson(folder, key):
                    lessons[key] = lesson
                elif key in self.lesson_faults:
                    faults[inputs.entry.name] = self.lesson_faults[key]
                else:
                    check_readable(inputs)
                    pending[key] = inputs
            except HuesegError as error:
                faults[inputs.entry.name] = describe(error)
        plan = None if pending else teaching.plan_of(folder, header, lessons, at)
        return Teaching(at, pending, faults, plan)


def _whereabouts(entry: SlideEntry) -> object:
    return entry.file, entry.scene, entry.image

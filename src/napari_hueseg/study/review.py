"""``Review``: a study that is open in a viewer, kept up to date on threads. It knows no Qt."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

from napari_hueseg.classify.cleanup import UNCALIBRATED, Cleanup
from napari_hueseg.core.errors import HuesegError, describe
from napari_hueseg.core.jit import COMPILING
from napari_hueseg.study import listing
from napari_hueseg.study.controller import Study
from napari_hueseg.study.model import SlideMarks
from napari_hueseg.study.screen import Screen
from napari_hueseg.study.shown import Shown
from napari_hueseg.study.tasks import Lane, Task


class Review:
    """Widgets draw its ``screen``, and send commands to it and to its ``study``.

    After every change it works out what is lacking, and starts that. So no command has to know
    what it makes out of date, and a task that ends late finds that its key is no longer wanted.
    """

    def __init__(self, study: Study, executor: Executor | None = None) -> None:
        self.study, self._store, self._state = study, study.store, study.state
        self._lock, self._holding = study.store.mutex, ExitStack()
        self._holding.enter_context(study.store.locked())
        self._executor = executor or ThreadPoolExecutor(4, thread_name_prefix="hueseg-review")
        #: One lane is for the slide on screen, and the other for the rest of the study.
        self._front, self._back = (
            Lane(self._executor, self._lock, self._failed, self._advance) for _ in range(2)
        )
        self._subscribers: list[Callable[[], object]] = []
        self._shown: Shown | None = None
        self._screen: Screen | None = None
        self._order: list[str] = []
        self._is_listed = self._is_closed = self._wants_all = False
        self._wants_a_slide, self._fault = True, ""
        #: The revision that the tables were written at, and the edit that Cancel was pressed at.
        self._written, self._cancelled_at = -1, -1
        with self._lock:
            self._store.listeners.append(self._advance)
            self._advance()

    def subscribe(self, callback: Callable[[], object]) -> Callable[[], None]:
        """Call back, on any thread, when there is a new ``screen``. Returns how to stop that."""
        self._subscribers.append(callback)
        return partial(self._subscribers.remove, callback)

    @property
    def screen(self) -> Screen:
        with self._lock:
            if self._screen is None:
                self._screen = self._new_screen()
            return self._screen

    @property
    def progress(self) -> float | None:
        """The finished share of the screen's ``activity``, if that is known."""
        task = self._awaited()
        return task.share if task else None

    def choose(self, name: str | None) -> None:
        """Show a slide, or none."""
        with self._lock:
            last, self._wants_a_slide = self._shown, False
            if last is None or last.name != name:
                self._shown = Shown(self.study.runner, name) if name else None
                self._front.want(None)
                if last:
                    self.study.runner.note_seen(last.name)
            self.retry()

    def step(self, by: int, skip_accepted: bool = False) -> bool:
        """Show the next slide, or with -1 the one before. False if there is none."""
        with self._lock:
            order, start = [s.name for s in self.screen.slides][::by], self._shown
            place = order.index(start.name) if start else -1
            for name in order[place + 1 :] + order[: max(place, 0)]:
                entry = self._store.entries[name]
                if not (skip_accepted and (entry.accepted or entry.left_out)):
                    self.choose(name)
                    return True
            return False

    def undo(self) -> None:
        """Take back the last change to the marks of the slide on screen."""
        if shown := self._shown:
            self._restore(shown, shown.earlier, shown.undone)

    def redo(self) -> None:
        if shown := self._shown:
            self._restore(shown, shown.undone, shown.earlier)

    def measure_all(self) -> None:
        """Bring every slide up to date, and write the tables, the workbook and the report."""
        with self._lock:
            self._wants_all = True
            self.retry()

    def cancel(self) -> None:
        """Stop all work until the next change."""
        with self._lock:
            self._wants_all, self._cancelled_at = False, self._store.edits
            self._advance()

    def retry(self) -> None:
        """Go on after Cancel, and try again what has failed."""
        with self._lock:
            self._cancelled_at, self._fault = -1, ""
            if self._shown:
                self._shown.try_again()
            self._advance()

    def suggestions(self) -> list[tuple[str, float, float, float]]:
        """The slide, x, y and worth of the places where a dab would help most, best first."""
        found = [
            (slide.name, *place)
            for slide in self.screen.study.slides
            if slide.result and not (slide.entry.accepted or slide.entry.left_out)
            for place in slide.result.mask.suggestions
        ]
        return sorted(found, key=lambda each: -each[3])

    def close(self) -> None:
        """Wait for the tasks to stop, write the tables, and let other programs have the study."""
        with self._lock:
            if self._is_closed:
                return
            self._is_closed = True
            self._store.listeners.remove(self._advance)
            self._front.want(None)
            self._back.want(None)
        self._executor.shutdown()
        with self._holding, suppress(HuesegError, OSError):
            if self._store.entries and self._is_listed:
                self.study.publisher.write(with_report=self._has_report())
                self.study.publisher.tidy(self.study.replaced_marks)

    def _restore(self, shown: Shown, source: list[SlideMarks], target: list[SlideMarks]) -> None:
        with self._store.changing():
            if source and not self._state.inputs(shown.name).has_changed:
                self.study.change(shown.name, marks=source[-1])
                shown.step_through(source, target)

    def _advance(self) -> None:
        """Start what is lacking, stop what is no longer wanted, and tell the widgets."""
        if self._is_closed:
            return
        if self._shown and self._shown.name not in self._store.entries:
            self._shown, self._wants_a_slide = None, True
        if self._wants_a_slide and self._is_listed and self._store.entries:
            first = listing.listed(self._state.snapshot(), self._order)[0].name
            self._shown, self._wants_a_slide = Shown(self.study.runner, first), False
        if self._shown:
            self._shown.note_marks()
        is_stopped = self._cancelled_at == self._store.edits and self._is_listed
        self._front.want(None if is_stopped else self._front_task())
        self._back.want(self._back_task(is_stopped))
        self._screen = None
        for callback in list(self._subscribers):
            callback()

    def _front_task(self) -> Task | None:
        if not self._is_listed:
            return Task(("list",), "Loading the study", self._list)
        try:
            return self._shown.next_task() if self._shown else None
        except HuesegError as error:  # such as a recipe that was deleted from the study's folder
            self._fault = describe(error)
            return None

    def _back_task(self, is_stopped: bool) -> Task | None:
        """Unless the user has asked for all slides, the one on screen goes first."""
        if self._wants_all:
            return Task(("all",), "Measuring all slides", self._measure_all)
        running = self._back.task
        if running and running.key[0] == "tables":
            return running
        if self._front.task or not self._is_listed or not self._store.entries:
            return None
        if running and running.key == ("others", self._store.edits) and not is_stopped:
            return running
        if self._written != self._store.revision:
            return Task(("tables",), "", self._write_tables)
        return None if is_stopped or self._fault else self._others_task()

    def _others_task(self) -> Task | None:
        """Measure again what new dabs have put out of date, to tell the user what has moved."""
        waiting, shown = self._state.snapshot().slides, self._shown and self._shown.name
        stale = [s.name for s in waiting if s.result and not s.is_current and s.name != shown]
        if stale and self._state.teaching().pending:
            return Task(("others", self._store.edits), "", self.study.runner.teach)
        jobs = [job for job in map(self._state.job, stale) if job.can_run]
        work = partial(self.study.runner.run, jobs)
        return Task(("others", self._store.edits), "", work) if jobs else None

    def _list(self) -> Callable[[], None]:
        self._state.look()
        self.study.runner.remember_files()
        self._state.snapshot()
        return self._sort

    def _sort(self) -> None:
        self._is_listed, self._order = True, listing.doubtful_first(self._state.snapshot())

    def _measure_all(self) -> Callable[[], None]:
        self.study.runner.update_all()
        self.study.publisher.write()

        def finish() -> None:
            self._wants_all = False
            self._sort()

        return finish

    def _write_tables(self) -> Callable[[], None]:
        revision = self._store.revision
        self.study.publisher.write(with_report=False)
        return partial(setattr, self, "_written", revision)

    def _has_report(self) -> bool:
        return any(slide.result for slide in self._state.snapshot().slides)

    def _failed(self, task: Task, error: Exception) -> None:
        match task.key[0]:
            case "list" | "all" | "tables" | "others":
                self._is_listed, self._fault = True, describe(error)
                self._wants_all &= task.key[0] != "all"
                self._written = self._store.revision if task.key[0] == "tables" else self._written
            case _ if self._shown:
                self._shown.faults[task.key] = describe(error)

    def _awaited(self) -> Task | None:
        return next((t for t in (self._back.task, self._front.task) if t and t.activity), None)

    def _new_screen(self) -> Screen:
        snapshot = self._state.snapshot() if self._is_listed else listing.unread(self._store)
        plan = self._state.teaching().plan if self._is_listed else None
        hide, shown, task = partial(listing.hidden, snapshot), None, self._awaited()
        if self._shown and self._is_listed:
            record = snapshot.by_name[self._shown.name]
            shown = self._shown.view(
                record, listing.title(snapshot, record), partial(hide, [record])
            )
        is_sized = plan.resolution.pixel_size if plan else shown and shown.pixel_size
        usual = snapshot.header.settings.cleanup or (Cleanup() if is_sized else UNCALIBRATED)
        return Screen(
            study=snapshot,
            slides=listing.listed(snapshot, self._order),
            shown=shown,
            has_recipe=plan is not None,
            cleanup=plan.cleanup if plan else usual,
            cleanup_in_micrometres=bool(is_sized),
            activity="" if task is None else COMPILING if task.is_compiling else task.activity,
            is_idle=not (self._front.unfinished or self._back.unfinished),
            notices=tuple(hide(snapshot.slides, n) for n in (self._fault, *snapshot.notices) if n),
        )

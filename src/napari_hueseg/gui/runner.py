"""Running one job at a time off the interface thread, with progress and Cancel."""

import atexit
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from magicgui.widgets import Container, ProgressBar, PushButton, Widget
from qtpy.QtCore import QThreadPool, QTimer
from superqt.utils import FunctionWorker, create_worker  # napari's own never frees a result

from napari_hueseg.core.errors import Cancelled
from napari_hueseg.core.jit import announcing_compilation
from napari_hueseg.core.threads import watched
from napari_hueseg.gui import controls
from napari_hueseg.gui.memory import when_destroyed

_exiting = threading.Event()


@atexit.register
def _stop_all() -> None:
    """A worker that ends after Qt has been taken down would print a traceback."""
    _exiting.set()
    if pool := QThreadPool.globalInstance():
        pool.waitForDone()


@dataclass(eq=False)
class _Job:
    done: Callable[[Any], object]
    failed: Callable[[Exception], None]
    worker: FunctionWorker = None
    share: float | None = None
    note: str = ""
    dropped: bool = False

    def watch(self, share: float | None) -> None:
        if self.dropped or _exiting.is_set() or self.worker.abort_requested:
            raise Cancelled
        self.share = self.share if share is None else share


class Runner(Container[Widget]):
    """A new job replaces the running one, whose result is dropped. Shown only while it is slow."""

    def __init__(self, failed: Callable[[Exception], None], shown: bool = True) -> None:
        self._bar, self.cancel_button = ProgressBar(max=0), PushButton(text="Cancel")
        self._note = controls.text()
        row = controls.group(self._bar, self.cancel_button, row=True)
        super().__init__(widgets=[self._note, row], labels=False)
        self.margins = (0, 0, 0, 0)
        self.hide()
        self._failed, self._shown = failed, shown
        self._jobs: list[_Job] = []
        #: How many jobs have not ended, counting those that were dropped and are still stopping.
        self.unfinished = 0
        #: Called when any job has ended. Even a dropped one may have saved its work by then.
        self.after_each: Callable[[], None] = lambda: None
        self._timer = QTimer(self.native, interval=400, timeout=self._show_progress)
        self.cancel_button.clicked.connect(self.cancel)
        # Closing the viewer destroys the widget without a close event.
        when_destroyed(self.native, partial(_drop, self._jobs))

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    def start[T](
        self,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[Exception], None] | None = None,
    ) -> None:
        """Run ``work`` on a worker thread, then ``done`` or ``failed`` on the interface thread."""
        _drop(self._jobs)
        job = _Job(done, failed or self._failed)

        def hueseg_job() -> tuple[_Job, object, Exception | None]:
            # Errors go back as values, because napari's workers swallow a RuntimeError.
            try:
                with watched(job.watch), announcing_compilation(partial(setattr, job, "note")):
                    return job, work(), None
            except Cancelled:
                return job, None, None
            except Exception as error:
                return job, None, error

        job.worker = create_worker(hueseg_job)
        job.worker.returned.connect(self._finish)
        self._jobs.append(job)
        self.unfinished += 1
        self._timer.start()
        job.worker.start()

    def cancel(self) -> None:
        """Stop the running job at its next tile."""
        _drop(self._jobs)
        self._show_progress()

    def _finish(self, outcome: tuple[_Job, object, Exception | None]) -> None:
        job, result, error = outcome
        job.worker = None
        self.unfinished -= 1
        self.after_each()
        if job.dropped:
            return
        self._jobs.clear()
        self._show_progress()
        if error is None:
            job.done(result)
        else:
            job.failed(error)

    def _show_progress(self) -> None:
        self.visible = self.busy and self._shown
        if not self._jobs:
            self._timer.stop()
            return
        share, self._note.value = self._jobs[0].share, self._jobs[0].note
        self._note.visible = bool(self._note.value)
        self._bar.native.setRange(0, 0 if share is None else 100)
        self._bar.native.setValue(round(100 * (share or 0)))


def _drop(jobs: list[_Job]) -> None:
    while jobs:
        jobs.pop().dropped = True

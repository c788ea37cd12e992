"""Running one task at a time off the caller's thread, where a new task replaces the last."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass

from napari_hueseg.core.errors import Cancelled
from napari_hueseg.core.jit import announcing_compilation
from napari_hueseg.core.threads import watched


@dataclass(eq=False)
class Task:
    """Work that is wanted for as long as its key is."""

    key: tuple[object, ...]
    #: What the user is told while waiting for it, or "" if nobody is.
    activity: str
    #: Runs on a worker. What it returns is called under the lock, unless the task was replaced.
    work: Callable[[], Callable[[], object] | None]
    share: float | None = None
    is_dropped: bool = False
    is_compiling: bool = False

    def watch(self, share: float | None) -> None:
        if self.is_dropped:
            raise Cancelled
        if share is not None:
            self.share, self.is_compiling = share, False


class Lane:
    """A replaced task stops at its next tile. It may still end after the one that replaced it."""

    def __init__(
        self,
        executor: Executor,
        lock: threading.RLock,
        failed: Callable[[Task, Exception], object],
        changed: Callable[[], object],
    ) -> None:
        self._executor, self._lock, self._failed, self._changed = executor, lock, failed, changed
        self.task: Task | None = None
        #: How many tasks have not ended, counting those that were replaced.
        self.unfinished = 0

    def want(self, task: Task | None) -> None:
        """Call under the lock."""
        if (task and task.key) == (self.task and self.task.key):
            return
        if self.task:
            self.task.is_dropped = True
        self.task = task
        if task:
            self.unfinished += 1
            self._executor.submit(self._run, task)

    def _run(self, task: Task) -> None:
        def say(_: str) -> None:
            with self._lock:
                task.is_compiling = True
                self._changed()

        finish, error = None, None
        try:
            with suppress(Cancelled), watched(task.watch), announcing_compilation(say):
                task.watch(None)
                finish = task.work()
        except Exception as fault:
            error = fault
        with self._lock:
            self.unfinished -= 1
            if not task.is_dropped:
                self.task = None
                if error:
                    self._failed(task, error)
                elif finish:
                    finish()
            self._changed()

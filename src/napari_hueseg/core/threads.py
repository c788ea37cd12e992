"""Running work on threads, with progress and cancelling."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context

import numba

#: Told the finished share of the current step, or None for "still at it". May raise ``Cancelled``.
Watcher = Callable[[float | None], None]

#: Each thread holds a block of a slide, so their number bounds the memory.
THREADS: int = min(numba.config.NUMBA_NUM_THREADS, 8)

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_nested = ContextVar("nested", default=False)


@contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    """Call ``watcher`` between the tiles of everything that runs inside the block."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(share: float | None = None) -> None:
    """Tell the watcher how far the work is, which is also its chance to cancel."""
    if watcher := _watcher.get():
        watcher(None if _nested.get() else share)


def without_share() -> AbstractContextManager[None]:
    """For a step before the main one: it can be cancelled, but does not move the progress bar."""
    outer = _watcher.get()
    return watched(lambda _: outer(None) if outer else None)


def in_steps[T](items: Sequence[T]) -> Iterator[T]:
    """Yield each item, while the progress of the work on it counts as its share of the whole."""
    outer = _watcher.get()
    for done, item in enumerate(items):

        def watcher(share: float | None, done: int = done) -> None:
            if outer:
                outer(None if share is None else (done + share) / len(items))

        with watched(watcher):
            report(0)
            yield item


def thread_map[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Yield ``function(item)`` in order, with only a few results in memory at a time.

    The outermost call with several items gets the threads. Calls inside it run in place.
    """
    if len(items) < 2 or THREADS < 2 or _nested.get():
        for done, item in enumerate(items):
            report(done / len(items) if done else None)
            yield function(item)
        return

    context = copy_context()
    context.run(_nested.set, True)

    def run(item: T) -> R:
        report()
        return function(item)

    with ThreadPoolExecutor(THREADS, thread_name_prefix="hueseg") as pool:
        results = pool.map(lambda i: context.copy().run(run, i), items, buffersize=2 * THREADS - 1)
        try:
            for done, result in enumerate(results, 1):
                yield result
                report(done / len(items))
        finally:
            pool.shutdown(cancel_futures=True)

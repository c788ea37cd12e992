import threading

import pytest

from napari_hueseg.core import threads
from napari_hueseg.core.errors import Cancelled


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(threads, "THREADS", 2)


def test_results_come_in_order_and_few_are_held():
    started = []
    for done, found in enumerate(threads.thread_map(lambda i: started.append(i) or i, range(50))):
        assert (found, len(started) <= done + 4) == (done, True)


def test_a_call_inside_another_starts_no_threads():
    def inner(_):
        names = set(threads.thread_map(lambda _: threading.get_ident(), range(9)))
        return names == {threading.get_ident()}

    assert all(threads.thread_map(inner, range(3)))


def test_a_watcher_sees_the_progress_and_can_cancel():
    started = []

    def watcher(share):
        if share and share >= 0.1:
            raise Cancelled

    with pytest.raises(Cancelled), threads.watched(watcher):
        list(threads.thread_map(started.append, range(100)))
    assert 10 <= len(started) <= 14

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import napari_hueseg as hs
from napari_hueseg.io.slides import child_process
from napari_hueseg.io.slides.child_process import call


def test_a_child_that_dies_is_an_error_and_is_replaced():
    before = call(os.getpid)
    assert before == call(os.getpid) != os.getpid()
    with pytest.raises(hs.HuesegError, match="damaged"):
        call(os._exit, 1)
    assert call(os.getpid) != before


def test_a_call_that_never_ends_is_an_error(monkeypatch):
    monkeypatch.setattr(child_process, "MAX_SECONDS", 0.05)
    with pytest.raises(hs.HuesegError, match="damaged"):
        call(sum, range(10**18))


def test_errors_and_printing_leave_the_child_working():
    with pytest.raises(hs.HuesegError, match="invalid literal"):
        call(int, "x")
    assert call(os.write, 1, b"noise") == 5
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda n: call(abs, -n), range(20))) == list(range(20))

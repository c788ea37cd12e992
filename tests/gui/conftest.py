"""A real viewer, with the widgets docked as napari's menus would dock them."""

import threading
import time

import dask.array as da
import napari
import pytest
from qtpy.QtCore import QThreadPool


@pytest.fixture
def viewer(qapp):
    made = napari.Viewer()
    yield made
    if made in napari.Viewer._instances:
        made.close()
    QThreadPool.globalInstance().waitForDone()


@pytest.fixture
def dock(viewer):
    return lambda name: viewer.window.add_plugin_dock_widget("napari-hueseg", name)[1]


@pytest.fixture
def settle(qtbot):
    """Wait until a widget has nothing left to do, and return its status line."""

    def wait(widget):
        qtbot.waitUntil(lambda: not widget.busy, timeout=120_000)
        return widget.message.value

    return wait


@pytest.fixture
def layer(viewer):
    """Find a result layer by its role."""
    return lambda role: [a for a in viewer.layers if a.metadata.get("hueseg_result") == role][-1]


@pytest.fixture
def slow_image(viewer, section):
    """A hidden layer whose chunks take 50 ms, and the threads that have read one."""
    readers = []

    def slowly(chunk):
        readers.append(threading.current_thread())
        time.sleep(0.05)
        return chunk

    data = da.from_array(section.image, (256, 256, 3)).map_blocks(slowly, meta=section.image[:0])
    added = viewer.add_image(data, visible=False, contrast_limits=(0, 255), cache=False)
    readers.clear()
    return added, readers

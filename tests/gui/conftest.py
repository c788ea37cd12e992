"""A real viewer, with the widgets docked as napari's menus would dock them."""

import threading
import time

import dask.array as da
import napari
import pytest
from qtpy.QtCore import QThreadPool
from qtpy.QtWidgets import QAction, QMessageBox, QPushButton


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
    """Wait until widgets have nothing left to do, and return the first one's status line."""

    def wait(*widgets):
        qtbot.wait(1)
        qtbot.waitUntil(lambda: not any(widget.busy for widget in widgets), timeout=120_000)
        return widgets[0].message.value

    return wait


@pytest.fixture
def press(settle, monkeypatch):
    """Press a widget's button or menu entry, and say yes to any question."""
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)

    def run(widget, text, wait=True):
        controls = widget.native.findChildren((QPushButton, QAction))
        (found,) = (control for control in controls if control.text() == text)
        found.click() if isinstance(found, QPushButton) else found.trigger()
        return wait and settle(widget)

    return run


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

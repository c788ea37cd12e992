"""A real viewer, with the widgets docked as napari's menus would dock them."""

import threading
import time

import dask.array as da
import napari
import numpy as np
import pytest
from qtpy.QtCore import QThreadPool
from qtpy.QtWidgets import QAction, QMessageBox, QPushButton
from scenes import dab_places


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
def dab(viewer, dock, press, settle):
    """Dab bone and the rest as the Bone widget's buttons lead a user to."""

    def paint(truth):
        widget = dock("Bone")
        for label, place, _ in dab_places(np.where(truth == 1, 1, 2)):
            brush = viewer.layers.selection.active
            if brush is not widget.layers.examples.layer or label != brush.selected_label:
                press(widget, "Mark bone" if label == 1 else "Mark other")
            brush = viewer.layers.selection.active
            brush.paint(np.multiply(place, brush.data.shape[0] / len(truth)), brush.selected_label)
        return settle(widget)

    return paint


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

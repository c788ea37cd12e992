"""What all widgets share."""

import threading

import numba
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QInputDialog, QLabel, QTextBrowser

from napari_hueseg.core.jit import COMPILING


def test_tab_enters_a_folded_section_only_when_it_is_open(dock, qtbot):
    widget = dock("Segment")

    def after_the_heading():
        widget.more.heading.native.setFocus()
        qtbot.keyClick(widget.more.heading.native, Qt.Key.Key_Tab)
        return widget.native.window().focusWidget()

    qtbot.waitUntil(widget.more.heading.native.isVisible)
    assert not widget.more.native.isAncestorOf(after_the_heading())
    widget.more.heading.native.click()
    assert widget.more.body.native.isAncestorOf(after_the_heading())


def test_widgets_become_tabs_that_fit_a_laptop(viewer, dock, qtbot):
    viewer.window.resize(1366, 740)
    docks = [dock(name).native.parent() for name in ("Segment", "Compare", "Bone", "Study")]
    window = docks[0].window()
    qtbot.waitUntil(lambda: len(window.tabifiedDockWidgets(docks[0])) == len(docks) - 1)
    qtbot.waitUntil(lambda: max(each.height() for each in docks) > 0.8 * window.height())
    assert window.minimumSizeHint().height() <= 740


def test_the_manual_button_shows_the_widgets_page(dock):
    widget = dock("Segment")
    widget.manual_button.native.click()
    assert "Segmenting by colour" in widget.native.findChild(QTextBrowser).toPlainText()


def test_a_typed_pixel_size_reaches_every_widget(viewer, dock, section):
    image = viewer.add_image(section.image, scale=(2, 2), units="um")
    first, second = dock("Segment"), dock("Compare")
    assert second.pixel_size.box.value == 2
    first.pixel_size.box.value = 0.25
    assert second.pixel_size.box.value == second.placement().pixel_size == 0.25
    assert tuple(image.scale) == (2, 2)
    second.pixel_size.box.value = 0
    assert first.pixel_size.box.value == second.pixel_size.box.value == 2


def test_a_line_along_a_scale_bar_gives_the_pixel_size(viewer, dock, section, qtbot, monkeypatch):
    monkeypatch.setattr(QInputDialog, "getDouble", lambda *_: (50.0, True))
    image = viewer.add_image(section.image, scale=(3, 3), translate=(5, 7))
    widget = dock("Segment")
    widget.pixel_size.draw_button.native.click()
    line = viewer.layers.selection.active
    assert line.mode == "add_line"
    line.add_lines([[10, 10], [130, 170]])
    qtbot.waitUntil(lambda: widget.placement().pixel_size == pytest.approx(0.25))
    assert list(viewer.layers) == [image]
    assert not widget.pixel_size.draw_button.native.isChecked()


def test_compiling_is_announced_beside_the_progress_bar(dock, qtbot, settle):
    widget, seen = dock("Segment"), threading.Event()
    widget.runner.start(lambda: (numba.njit(lambda: 1)(), seen.wait(60)), lambda _: None)
    labels = widget.runner.native.findChildren(QLabel)
    qtbot.waitUntil(
        lambda: COMPILING in [a.text() for a in labels if a.isVisible()], timeout=60_000
    )
    seen.set()
    settle(widget)
    assert not widget.runner.visible

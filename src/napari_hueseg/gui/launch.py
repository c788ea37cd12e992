"""Starting napari with the plugin docked, for ``hueseg view`` and ``hueseg demo``."""

from pathlib import Path
from typing import TYPE_CHECKING

import napari

from napari_hueseg.core.errors import needing
from napari_hueseg.gui.docks import PLUGIN
from napari_hueseg.study.migration import is_study

if TYPE_CHECKING:
    from napari_hueseg.gui.segment.widget import SegmentWidget


def show(path: Path | None) -> None:
    """Open an image, a study or a folder of slides, and wait until the window is closed."""
    viewer, widget = docked()
    if path is not None and (is_study(path) or (path.is_dir() and path.suffix.lower() != ".zarr")):
        from napari_hueseg.gui.study.opening import open_study

        open_study(viewer, path)
    elif path is not None:
        widget.open(path)
    napari.run()


def show_demo() -> None:
    """Segment the stained section, and wait until the window is closed."""
    viewer, widget = docked()
    viewer.open_sample(PLUGIN, "ihc")
    widget.run()
    napari.run()


def docked() -> tuple[napari.Viewer, SegmentWidget]:
    """A viewer with the four widgets as tabs, and the Segment widget, which is in front."""
    with needing("all"):
        from qtpy.QtCore import QTimer
        from qtpy.QtWidgets import QApplication

    viewer = napari.Viewer()
    room = QApplication.primaryScreen().availableSize()
    _, _, width, height = viewer.window.geometry()
    viewer.window.resize(max(width, min(room.width(), 1366)), max(height, min(room.height(), 768)))
    docks = [
        viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)
        for name in ("Segment", "Compare", "Bone", "Study")
    ]
    QTimer.singleShot(0, docks[0][0].raise_)
    return viewer, docks[0][1]

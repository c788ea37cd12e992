"""Opening a study that was dropped on the viewer or named to ``hueseg view``."""

from pathlib import Path
from typing import Any

import napari
from napari import Viewer
from qtpy.QtCore import QTimer

from napari_hueseg.gui.launch import dock_of


def open_in_viewer(path: str | Path) -> list[Any]:
    """For napari's reader. It adds no layer itself, since the Study widget shows each slide."""
    viewer = napari.current_viewer()
    window = viewer.window.main_menu.window()  # as its child, the timer ends with it
    QTimer(window, singleShot=True, timeout=lambda: open_study(viewer, Path(path))).start()
    return [(None,)]


def open_study(viewer: Viewer, path: Path) -> None:
    """Show a study, or a folder of slides, in the Study widget."""
    widget = dock_of(viewer, "Study")
    dock = widget.native.parent()
    widget.open_folder(path)
    QTimer(dock, singleShot=True, timeout=dock.raise_).start()

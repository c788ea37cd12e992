"""Opening a study from outside its widget: a drop, ``hueseg view``, or a segmentation's classes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import napari
from napari import Viewer
from qtpy.QtCore import QTimer

from napari_hueseg.core.roles import Role
from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui.docks import dock_of
from napari_hueseg.gui.inputs import Choice


def open_in_viewer(path: str | Path) -> list[Any]:
    """For napari's reader. It adds no layer itself, since the Study widget shows each slide."""
    viewer = napari.current_viewer()
    window = viewer.window.main_menu.window()  # as its child, the timer ends with it
    QTimer(window, singleShot=True, timeout=lambda: open_study(viewer, Path(path))).start()
    return [(None,)]


def open_study(viewer: Viewer, path: Path) -> None:
    """Show a study, or a folder of slides, in the Study widget."""
    _in_front(viewer).intake.open_folder(path)


def start_study(
    viewer: Viewer,
    image: Choice,
    labels: AnyArray,
    names: Sequence[str],
    roles: Sequence[Role],
    folder: Path | None,
) -> None:
    """Teach a new study from an image's classes, and measure it and a folder's slides.

    The (h, w) ``labels`` cover the image at any resolution: 0 is unmarked, i is ``names[i - 1]``.
    """
    _in_front(viewer).intake.start_from_classes(image, labels, names, roles, folder)


def _in_front(viewer: Viewer) -> Any:
    widget = dock_of(viewer, "Study")
    dock = widget.native.parent()
    QTimer(dock, singleShot=True, timeout=dock.raise_).start()
    return widget

"""Starting napari with the plugin docked, for ``hueseg view`` and ``hueseg demo``."""

from pathlib import Path
from typing import Any

import napari

from napari_hueseg.base.errors import needing

PLUGIN = "napari-hueseg"


def show(image: Path | None) -> None:
    """Open an image, if one is given, and wait until the window is closed."""
    _, widget = docked()
    if image is not None:
        widget.open(image)
    napari.run()


def show_demo() -> None:
    """Segment the stained section, and wait until the window is closed."""
    viewer, widget = docked()
    viewer.open_sample(PLUGIN, "ihc")
    widget.run()
    napari.run()


def docked() -> tuple[Any, Any]:
    """A viewer with the three widgets as tabs, and the Segment widget, which is in front."""
    with needing("all"):
        from qtpy.QtCore import QTimer

    viewer = napari.Viewer()
    docks = [
        viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)
        for name in ("Segment", "Compare", "Bone")
    ]
    QTimer.singleShot(0, docks[0][0].raise_)
    return viewer, docks[0][1]

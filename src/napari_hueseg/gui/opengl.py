"""A way around a crash in napari 0.10.

Removing a layer sends pending drawing commands to whichever OpenGL context is current. If that is
not the canvas's, they are lost and the next draw ends the process.
"""

from contextlib import suppress

from napari import Viewer
from qtpy.QtWidgets import QOpenGLWidget


def bind_before_removing(viewer: Viewer) -> None:
    """Make the canvas's context current whenever a layer is about to be removed."""
    canvas = viewer.window.main_menu.window().findChild(QOpenGLWidget)

    def bind(_: object) -> None:
        with suppress(RuntimeError):  # the window has gone
            canvas.makeCurrent()

    viewer.layers.events.removing.connect(bind)

"""What lasts as long as a viewer, so that closing a widget and opening it again loses nothing."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from qtpy.QtWidgets import QOpenGLWidget

T = TypeVar("T")

_kept: dict[int, dict[object, Any]] = {}


def kept(viewer: Any, key: object, make: Callable[[], T]) -> T:
    """The viewer's object for a key, made the first time that it is asked for."""
    if not hasattr(viewer, "window"):  # a model with no window has no docks to close
        return make()
    if (number := id(viewer)) not in _kept:
        _kept[number] = {None: viewer}  # held, so that no other viewer can get its id
        window = viewer.window.main_menu.window()
        window.destroyed.connect(lambda *_: _kept.pop(number, None))
        _bind_before_removing(viewer, window.findChild(QOpenGLWidget))
    if key not in _kept[number]:
        _kept[number][key] = make()
    return cast(T, _kept[number][key])


def _bind_before_removing(viewer: Any, canvas: Any) -> None:
    """Work around a crash in napari 0.10.

    Removing a layer sends pending drawing commands to whichever OpenGL context is current. If that
    is not the canvas's, they are lost and the next draw ends the process.
    """

    def bind(_: object) -> None:
        with suppress(RuntimeError):  # the window has gone
            canvas.makeCurrent()

    viewer.layers.events.removing.connect(bind)

"""What lasts as long as a viewer, so that closing a widget and opening it again loses nothing."""

from collections.abc import Callable
from typing import cast

from napari import Viewer
from qtpy.QtCore import QObject

from napari_hueseg.gui.opengl import bind_before_removing

_kept: dict[int, dict[object, object]] = {}
_waiting: set[Callable[..., None]] = set()


def kept[T](viewer: Viewer, key: object, make: Callable[[], T]) -> T:
    """The viewer's object for a key, made the first time that it is asked for."""
    if not hasattr(viewer, "window"):  # a model with no window has no docks to close
        return make()
    if (number := id(viewer)) not in _kept:
        _kept[number] = {None: viewer}  # held, so that no other viewer can get its id
        when_closed(viewer, lambda: _kept.pop(number, None))
        bind_before_removing(viewer)
    if key not in _kept[number]:
        _kept[number][key] = make()
    return cast(T, _kept[number][key])


def when_closed(viewer: Viewer, action: Callable[[], object]) -> None:
    """Call ``action`` when a viewer's window has gone."""
    if hasattr(viewer, "window"):
        when_destroyed(viewer.window.main_menu.window(), action)


def when_destroyed(part: QObject, action: Callable[[], object]) -> None:
    """Call ``action`` when Qt deletes an object. The action is kept alive until then.

    The garbage collector would otherwise take the slot apart along with the object, and Qt would
    crash on calling it.
    """

    def slot(*_: object) -> None:
        _waiting.discard(slot)
        action()

    _waiting.add(slot)
    part.destroyed.connect(slot)

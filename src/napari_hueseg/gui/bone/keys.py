"""Binding the Bone widget's keys in a viewer."""

from collections.abc import Callable, Iterator, Mapping

from napari import Viewer
from napari.layers import Image
from qtpy.QtCore import QObject, QTimer

type Action = Callable[[], object]

#: In ms: longer than the gap in a key's repeat, and shorter than any between two presses.
_GAP = 30


class Held:
    """A key that acts once, however long it is held.

    On X11 a repeat is a release and a press, and Qt does not always mark them as one.
    """

    def __init__(self, parent: QObject, press: Action, release: Action = lambda: None) -> None:
        self._press = press
        self.released = QTimer(parent, singleShot=True, interval=_GAP, timeout=release)

    def __call__(self) -> None:
        if self.released.isActive():
            self.released.stop()
        else:
            self._press()


def bind(viewer: Viewer, keys: Mapping[str, Action], on: bool) -> None:
    """Bind or unbind some keys, among them Y."""
    bindings = {key: _once(action) for key, action in keys.items()}
    for key, binding in bindings.items():
        viewer.bind_key(key, binding if on else None, overwrite=True)
    for layer in viewer.layers:
        if isinstance(layer, Image):  # whose own use of Y, in 3D, would come first
            layer.bind_key("Y", bindings["Y"] if on else None, overwrite=True)


def _once(action: Action) -> Callable[[Viewer], Iterator[None]]:
    """napari drops the marked repeats of a key while its function waits for the release."""

    def pressed(_: Viewer) -> Iterator[None]:
        action()
        yield
        if isinstance(action, Held):
            action.released.start()

    return pressed

"""Binding the Bone widget's keys in a viewer."""

from collections.abc import Callable, Iterator, Mapping

from napari import Viewer
from napari.layers import Image, Layer
from qtpy.QtCore import QObject, QTimer

from napari_hueseg.gui.bone.layers.brush import BRUSH
from napari_hueseg.gui.bone.layers.shapes import ROIS
from napari_hueseg.gui.inputs import RESULT

type Actions = Mapping[str, Callable[[], object]]

#: In ms: longer than the gap in a key's repeat, and shorter than any between two presses.
_GAP = 30


class Keys:
    """Each key acts once, however long it is held.

    On X11 a repeat is a release and a press, and Qt does not always mark them as one. napari drops
    the marked repeats. For the others, a release counts only if no press follows at once.
    """

    def __init__(
        self, viewer: Viewer, parent: QObject, presses: Actions, releases: Actions
    ) -> None:
        self._viewer, self._presses = viewer, presses
        #: By letter, since a key goes on repeating when Shift is let go first.
        self._releasing = {
            letter: QTimer(parent, singleShot=True, interval=_GAP)
            for letter in set(map(_letter, presses))
        }
        for letter, release in releases.items():
            self._releasing[letter].timeout.connect(release)

    @property
    def busy(self) -> bool:
        return any(timer.isActive() for timer in self._releasing.values())

    def bind(self, on: bool) -> None:
        """Bind or unbind the keys, in the viewer and in the layers that it has now."""
        layers = ((layer, _taken_from(layer)) for layer in self._viewer.layers)
        for owner, keys in ((self._viewer, self._presses), *layers):
            for key in keys:
                owner.bind_key(key, self._binding(key) if on else None, overwrite=True)

    def _binding(self, key: str) -> Callable[[object], Iterator[None]]:
        releasing = self._releasing[_letter(key)]

        def pressed(_: object) -> Iterator[None]:
            if releasing.isActive():
                releasing.stop()
            else:
                self._presses[key]()
            yield
            releasing.start()

        return pressed


def _letter(key: str) -> str:
    return key.rpartition("-")[2]


def _taken_from(layer: Layer) -> tuple[str, ...]:
    """The keys of which a layer's own use would come before the viewer's."""
    if layer.metadata.get(RESULT) in (BRUSH, ROIS):
        return "Control-Z", "Control-Shift-Z"
    return ("Y",) if isinstance(layer, Image) else ()

"""Keeping the image that Bone works on and the image that the user sees the same one."""

from typing import TYPE_CHECKING

from napari.layers import Layer
from napari.utils.events import Event
from qtpy.QtCore import QTimer

from napari_hueseg.gui.inputs import choices
from napari_hueseg.gui.outputs import to_top

if TYPE_CHECKING:
    from napari_hueseg.gui.bone.widget import BoneWidget


class Choosing:
    """Otherwise dabs that are meant for one image would be saved on another beneath it."""

    def __init__(self, dock: BoneWidget) -> None:
        self._dock, self._layers = dock, dock.viewer.layers
        self._soon = QTimer(dock.native, singleShot=True, timeout=self._choose_what_is_seen)
        dock.listen(self._layers.events.inserted, self._layer_added)

    def uncover(self) -> None:
        """Put the chosen image above any other, and the work above it."""
        choice, work = self._dock.chosen(), self._dock.layers.outputs
        if self._seen() in choice.layers or len(self._images()) == len(choice.layers):
            return
        for layer in choice.layers:
            layer.visible = True
        selected = self._layers.selection.active
        to_top(self._layers, [*choice.layers, *(layer for layer in self._layers if layer in work)])
        self._layers.selection.active = selected if selected in work else choice.layers[0]

    def _images(self) -> list[Layer]:
        found = {layer for _, choice in choices(self._layers) for layer in choice.layers}
        return [layer for layer in self._layers if layer in found]

    def _seen(self) -> Layer | None:
        return next((layer for layer in reversed(self._images()) if layer.visible), None)

    def _layer_added(self, event: Event) -> None:
        if event.value in self._images() and not self._dock.session.is_replacing:
            self._soon.start()  # once all of its channels have come

    def _choose_what_is_seen(self) -> None:
        seen, menu = self._seen(), self._dock.image
        if seen is not None and not (menu.value and seen in menu.value.layers):
            menu.value = next(c for _, c in choices(self._layers) if seen in c.layers)

"""The control for an image's pixel size, which is typed or drawn along a scale bar."""

from collections.abc import Callable

import numpy as np
from magicgui.widgets import Container, Widget
from napari import Viewer
from napari.layers import Layer, Shapes
from napari.utils.events import Event
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QInputDialog

from napari_hueseg.core.types import PixelSize
from napari_hueseg.gui import controls
from napari_hueseg.gui.placement import Placement
from napari_hueseg.image.slide import mean_side

#: A shorter line, in the image's pixels, is a slip of the mouse.
_SHORTEST = 3


class PixelSizeControl(Container[Widget]):
    """``image`` gives where the image lies. ``changed`` gets what the user enters, in µm."""

    def __init__(
        self,
        viewer: Viewer,
        image: Callable[[], Placement | None],
        changed: Callable[[float | None], object],
    ) -> None:
        self._viewer, self._image, self._entered = viewer, image, changed
        self._line: Shapes | None = None
        self._selected_before: Layer | None = None
        tooltip = "The side of one pixel. Enter 0 to go back to the size that the file gives."
        self.box = controls.number("", tooltip, " µm", "unknown", 4, max=10_000, step=0.01)
        self.draw_button = controls.toggle(
            "Draw", self._draw, "Drag along the image's scale bar, then type its length", "line"
        )
        self.draw_button.max_width = 70
        super().__init__(
            widgets=[self.box, self.draw_button],
            layout="horizontal",
            labels=False,
            label="Pixel size",
        )
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(3)
        self.box.changed.connect(lambda size: changed(size or None))
        # napari still uses the layer after it has reported the line.
        self._drawn = QTimer(self.native, singleShot=True, interval=0, timeout=self._ask_length)

    def show_size(self, size: PixelSize) -> None:
        """Show a size without reporting it."""
        with self.box.changed.blocked():
            self.box.value = 0 if size is None else min(mean_side(size), self.box.max)

    def _draw(self, start: bool) -> None:
        layers, image = self._viewer.layers, self._image()
        if self._line in layers:
            layers.remove(self._line)
            if self._selected_before in layers:
                layers.selection.active = self._selected_before
        self._line, self._selected_before = None, layers.selection.active
        if start and image is not None:
            self._line = self._viewer.add_shapes(
                name="drag along the scale bar",
                ndim=len(image.shape),
                edge_color="#00e1ff",
                edge_width=max(image.shape[-2:]) / 400,
                **image.properties,
            )
            self._line.mode = "add_line"
            self._line.events.data.connect(self._line_changed)
        self.draw_button.native.setChecked(self._line is not None)

    def _line_changed(self, event: Event) -> None:
        if event.action == "added":
            self._drawn.start()

    def _ask_length(self) -> None:
        if self._line is None or not self._line.data:
            return
        ends = self._line.data[-1][:, -2:]
        if (pixels := float(np.linalg.norm(ends[-1] - ends[0]))) < _SHORTEST:
            self._line.data = []
            return
        length, given = QInputDialog.getDouble(
            self.native, "Pixel size", "How long is that line, in µm?", 100, 0.001, 1e6, 3
        )
        self._draw(False)
        if given:
            self.show_size(length / pixels)
            self._entered(length / pixels)

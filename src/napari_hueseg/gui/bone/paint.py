"""A Labels layer as a view of a slide's examples or corrections."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QTimer

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array
from napari_hueseg.gui import views
from napari_hueseg.gui.bone.binding import Binding
from napari_hueseg.gui.outputs import Outputs
from napari_hueseg.gui.views import View
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.resample import halvings
from napari_hueseg.image.windows import Window, whole

#: An image up to this size is painted whole. On a larger one the layer follows the view.
WHOLE_PIXELS = 4096**2
#: It then covers the view and half as much again on each side, with up to this many pixels.
_WINDOW_PIXELS = 3000**2
#: Where a slide's paint lies: a grid over the image, and a window of that grid.
Cover = tuple[tuple[int, ...], Window]


class PaintLayer:
    """Saves each stroke as it ends. ``kind`` is "examples" or "corrections"."""

    def __init__(
        self, kind: str, outputs: Outputs, saved: Callable[[Exception | None], None]
    ) -> None:
        self.kind, self._outputs, self._saved = kind, outputs, saved
        self._binding: Binding | None = None
        self._cover: Cover = ((), Window(0, 0, 0, 0))
        #: The layer's pixels as they are in the study, and the name of the marks that they show.
        self._shown: Array = np.zeros((0, 0), np.uint8)
        self._source: object = None
        self._is_drawing = False

    @property
    def layer(self) -> Labels | None:
        return self._outputs.get(self.kind)

    def show(
        self, binding: Binding | None, view: Window | None = None, needed: bool = False
    ) -> None:
        """Show a slide's paint over a ``view``. With no paint, a layer is made if ``needed``."""
        self.save()
        if binding is None:
            self._binding = None
            return self._outputs.drop(self.kind)
        marks, place = getattr(binding.entry, self.kind), binding.placement
        if self.layer is None and not (marks or needed):
            return None
        is_same = (
            self.layer is not None and self._binding is not None and binding.is_like(self._binding)
        )
        cover = _cover(place.shape, view, self._cover if is_same else None)
        source, classes = (marks, cover), binding.study.classes
        looks = views.class_looks([c.name for c in classes], np.array([c.colour for c in classes]))
        placed = place.resampled(cover[0]).cropped(cover[1])
        if is_same and source == self._source and self.layer is not None:
            self._binding = binding
            placed.apply_to(self.layer)
            return self._outputs.restyle(self.kind, looks)
        is_new, data = self.layer is None, binding.study.store.paint(marks).drawn(*cover, True)
        self._is_drawing = True
        try:
            looks["opacity"] = 1 if self.kind == "examples" else 0.45
            layer = self._outputs.put(
                View(self.kind, "labels", [data], placed, looks), keep_painted=False
            )
            layer.editable, mode = False, layer.mode
            layer.editable, layer.mode = True, mode  # this forgets the strokes that could be undone
        finally:
            self._is_drawing = False
        self._binding, self._cover, self._source, self._shown = binding, cover, source, data.copy()
        if is_new:
            layer.brush_size = max(9, max(cover[1].shape) // 150)
            layer.events.paint.connect(self._painted)
            layer.events.data.connect(self._painted)
            for action in ("undo", "redo"):  # neither has an event
                setattr(layer, action, partial(self._then_save, getattr(layer, action)))
        return None

    def save(self) -> None:
        """Put whatever makes the layer differ from the study into the study."""
        layer, binding = self.layer, self._binding
        if layer is None or binding is None or self._is_drawing or not binding.is_open:
            return
        data = np.asarray(layer.data)
        if data.shape != self._shown.shape:
            self._source = None
            return
        if not (differs := data != self._shown).any():
            return
        grid, window = self._cover
        stroke = Marks.where(differs, data, window)
        try:
            if stroke.labels.max() > len(binding.study.classes) or stroke.labels.min() < 0:
                data[differs] = self._shown[differs]
                layer.refresh()
                raise HuesegError(f"Label {stroke.labels.max()} has no name. Add a class for it.")
            stroke = stroke._replace(labels=stroke.labels.astype(np.uint8))
            binding.study.paint(binding.name, self.kind, grid, stroke)
        except (HuesegError, OSError) as error:
            return self._saved(error)
        self._shown[differs] = data[differs]
        self._source = getattr(binding.entry, self.kind), self._cover
        return self._saved(None)

    def _painted(self, _: object) -> None:
        self.save()
        QTimer.singleShot(0, self.save)  # some tools send their event before they change pixels

    def _then_save(self, action: Callable[[], None]) -> None:
        action()
        self.save()


def _cover(shape: tuple[int, ...], view: Window | None, last: Cover | None) -> Cover:
    """The finest grid on which a view of an (H, W) image can be painted, and a window around it."""
    if math.prod(shape) <= WHOLE_PIXELS:
        return shape, whole(shape)
    view = view if view and all(view.shape) else whole(shape)
    for grid in (shape, *halvings(shape)):
        scale = grid[1] / shape[1]
        top, bottom, left, right = (round(edge * scale) for edge in view[:4])
        seen = Window(top, bottom, left, right).clipped(whole(grid))
        window = seen.grown(max(*seen.shape, 256) // 2, grid)
        if math.prod(window.shape) <= _WINDOW_PIXELS:
            break
    if last and last[0] == grid and seen.clipped(last[1]) == seen:
        return last
    return grid, window

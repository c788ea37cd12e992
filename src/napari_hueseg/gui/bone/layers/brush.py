"""The one Labels layer that is painted in. It shows a slide's dabs or its corrections."""

from collections.abc import Callable, Sequence

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QTimer
from skimage.segmentation import flood

from napari_hueseg.core.types import Array
from napari_hueseg.gui import views
from napari_hueseg.gui.bone.layers.frame import Frame, Region
from napari_hueseg.gui.outputs import Outputs
from napari_hueseg.gui.views import View
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.paint import Paint

BRUSH = "brush"
#: Told each stroke, and the (h, w) grid that it is on. Label 0 erases.
type Painted = Callable[[tuple[int, ...], Marks], None]


class Brush:
    """Reports each stroke as it ends. ``made`` is told of each new layer."""

    def __init__(self, outputs: Outputs, made: Callable[[Labels], None]) -> None:
        self._outputs, self._made = outputs, made
        self._painted: Painted = lambda *_: None
        self._region: Region | None = None
        #: What was last shown, and its pixels without the stroke that is under way.
        self._paint: Paint | None = None
        self._shown: Array = np.zeros((0, 0), np.uint8)
        # Some of napari's tools send their event before they change the pixels.
        self._soon = QTimer(singleShot=True, timeout=self._report)

    @property
    def layer(self) -> Labels | None:
        return self._outputs.get(BRUSH)

    @property
    def busy(self) -> bool:
        return bool(self._soon.isActive())

    def show(
        self,
        frame: Frame,
        title: str,
        paint: Paint,
        classes: Sequence[tuple[str, Sequence[int]]],
        painted: Painted,
    ) -> None:
        """Show paint in the colours of some named classes."""
        layer, region = self.layer, frame.region(frame.placement.shape, self._region)
        names, colours = zip(*classes, strict=True)
        looks = views.class_looks(names, np.array(colours)) | {"opacity": 0.8}
        place, is_new = region.placed(frame.placement), layer is None
        if is_new or paint is not self._paint or region != self._region:
            data = paint.drawn(*region, keep_small=True)
            # A stroke that comes back from the study must not wipe out the next one.
            if is_new or region != self._region or not np.array_equal(data, self._shown):
                self._shown = data.copy()
                view = View(BRUSH, "labels", [data], place, looks)
                layer = self._outputs.put(view, keep_painted=False)
        assert layer is not None
        self._region, self._paint, self._painted = region, paint, painted
        place.apply_to(layer)
        self._outputs.restyle(BRUSH, looks)
        layer.name = title
        if is_new:
            layer.events.paint.connect(self._stroke_ended)
            self._made(layer)

    def finish(self) -> None:
        """Report a stroke that has just ended, before anything else is shown."""
        if self.busy:
            self._report()

    def erase_at(self, world: tuple[float, ...], reach: float) -> bool:
        """Erase the stroke within ``reach`` of a place in the viewer's world, if there is one."""
        if (layer := self.layer) is None or self._region is None or not self._shown.any():
            return False
        marked = np.argwhere(self._shown)
        distances = np.hypot(*((marked - layer.world_to_data(world)) * layer.scale).T)
        if distances.min() > reach + layer.scale.max():
            return False
        layer.data[flood(self._shown, tuple(marked[distances.argmin()]))] = 0
        self._report()
        layer.refresh()
        return True

    def _stroke_ended(self, _: object) -> None:
        self._soon.start()

    def _report(self) -> None:
        """The layer is then put back as it was, unless the stroke has come back in new paint."""
        self._soon.stop()
        if (layer := self.layer) is None or self._region is None:
            return
        data = layer.data
        if data.shape == self._shown.shape and (differs := data != self._shown).any():
            self._shown, self._paint = data.copy(), None
            self._painted(self._region.grid, Marks.where(differs, data, self._region.window))

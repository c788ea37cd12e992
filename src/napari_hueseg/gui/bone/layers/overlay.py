"""The two layers that show a mask: its labels as a tint, and the drawing over them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.gui import views
from napari_hueseg.gui.bone.layers.drawing import Circles, Lines, draw, outlined
from napari_hueseg.gui.bone.layers.frame import Frame, Region
from napari_hueseg.gui.outputs import Outputs
from napari_hueseg.gui.runner import Runner
from napari_hueseg.gui.views import View
from napari_hueseg.image.lazy import cut
from napari_hueseg.image.resample import halvings, nearest

MASK, OUTLINES = "mask", "outlines"


class Mask(NamedTuple):
    """Labels over a whole image. ``at`` gives them lazily on any grid up to ``shape``."""

    key: object
    shape: tuple[int, ...]
    at: Callable[[tuple[int, ...]], AnyArray]
    names: tuple[str, ...]
    #: RGBA for each label from 1. A class with no opacity is not drawn.
    colours: tuple[tuple[int, ...], ...]


class _Read(NamedTuple):
    key: object
    region: Region
    labels: Array


class Overlay:
    """Reads only the labels that are in view, and never on the interface thread."""

    def __init__(self, outputs: Outputs, runner: Runner, drawn: Callable[[], None]) -> None:
        self._outputs, self._runner, self._drawn = outputs, runner, drawn
        self._read: _Read | None = None
        self._wanted: object = None
        self._is_drawn = self._is_hidden = False
        self.is_tinted = True

    @property
    def key(self) -> object:
        """The key of the mask that is on screen."""
        return self._read.key if self._read and self._outputs.get(OUTLINES) else None

    def show(self, frame: Frame, mask: Mask | None, items: Sequence[Lines | Circles]) -> None:
        screen, last = frame.on_screen(), self._read
        region = mask and frame.region(mask.shape, last and last.region)
        wanted = (
            mask and (mask.key, mask.names, mask.colours),
            screen,
            repr(frame.placement),
            [i if isinstance(i, Lines) else (i.places.tobytes(), *i[1:]) for i in items],
        )
        is_there = self._is_drawn and self._outputs.get(OUTLINES) is not None
        if wanted != self._wanted or not (is_there or self._runner.busy):
            self._wanted, self._is_drawn = wanted, False
            work = partial(_render, frame.placement.shape, mask, region, last, screen, items)
            self._runner.start(work, partial(self._put, frame, mask, screen))

    def clear(self) -> None:
        """Show nothing until the next mask is read. The layers stay, since new ones are slow."""
        self._runner.cancel()
        self._read = self._wanted = None
        for role in (MASK, OUTLINES):
            if (layer := self._outputs.get(role)) is not None:
                layer.data = np.zeros_like(layer.data[:1, :1])

    def hide(self, hidden: bool | None = None) -> None:
        """Hide both layers or show them again. With None, only the tint follows its switch."""
        self._is_hidden = self._is_hidden if hidden is None else hidden
        for role, wanted in ((MASK, self.is_tinted), (OUTLINES, True)):
            if (layer := self._outputs.get(role)) is not None:
                layer.visible = wanted and not self._is_hidden

    def _put(
        self, frame: Frame, mask: Mask | None, screen: Region, found: tuple[_Read | None, Array]
    ) -> None:
        read, picture = found
        if read is None or mask is None:
            self._outputs.drop(MASK)
        else:
            looks = views.class_looks(mask.names, np.array(mask.colours))
            looks |= {"opacity": 0.2, "visible": self.is_tinted and not self._is_hidden}
            view = View(MASK, "labels", [read.labels], read.region.placed(frame.placement), looks)
            if read is not self._read or self._outputs.get(MASK) is None:
                self._outputs.put(view, keep_painted=False).editable = False
            view.placement.apply_to(self._outputs.get(MASK))
            self._outputs.restyle(MASK, looks)
        looks = {"rgb": True, "contrast_limits": (0, 255), "visible": not self._is_hidden}
        self._outputs.put(View(OUTLINES, "image", [picture], screen.placed(frame.placement), looks))
        self._read, self._is_drawn = read, True
        self._drawn()


def _render(
    shape: tuple[int, ...],
    mask: Mask | None,
    region: Region | None,
    read: _Read | None,
    screen: Region,
    items: Sequence[Lines | Circles],
) -> tuple[_Read | None, Array]:
    if mask is None or region is None:
        read, picture = None, np.zeros((*screen.window.shape, 4), np.uint8)
    else:
        if read is None or read[:2] != (mask.key, region):
            read = _Read(mask.key, region, cut(mask.at(region.grid), region.window))
        labels = read.labels
        for axis, (wanted, held) in enumerate(
            zip(screen.window.slices, region.window.slices, strict=True)
        ):
            centres = np.arange(wanted.start, wanted.stop) + 0.5
            places = (centres * region.grid[axis] / screen.grid[axis]).astype(int) - held.start
            labels = labels.take(places, axis, mode="clip")
        picture = outlined(labels, np.array([(0, 0, 0, 0), *mask.colours], np.uint8))
    draw(picture, screen, shape, items)
    return read, picture


def map_levels(plane: AnyArray) -> list[AnyArray]:
    """A lazy (h, w) map in memory, or if it is large with coarser levels, the last in memory."""
    if math.prod(plane.shape) <= views.PAINTABLE_PIXELS:
        return [np.asarray(plane)]
    *levels, coarsest = plane, *(nearest(plane, shape) for shape in halvings(tuple(plane.shape)))
    return [*levels, np.asarray(coarsest)]

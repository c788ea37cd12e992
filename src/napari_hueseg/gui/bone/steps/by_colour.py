"""Teaching by a click on one of a slide's main colours."""

from collections.abc import Callable
from functools import partial

import numpy as np
from napari.layers import Labels

from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.gui.areas import labels_on
from napari_hueseg.gui.bone.base import SlideDock
from napari_hueseg.gui.bone.layers.overlay import Mask
from napari_hueseg.gui.bone.tools import NO_TOOL, Tool
from napari_hueseg.gui.runner import Runner
from napari_hueseg.gui.study import class_dots
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.image.resample import nearest
from napari_hueseg.image.windows import whole
from napari_hueseg.methods.hue_intensity import HueIntensity
from napari_hueseg.methods.segmentation import segment


class ByColour:
    """While the tool is "pick", the colour classes are drawn in place of the mask."""

    def __init__(self, dock: SlideDock, runner: Runner, subject: Callable[[], str]) -> None:
        self.dock, self._runner, self._subject = dock, runner, subject
        #: The image that the colours were last shown for, and its slide if it was one.
        self._offered: tuple[object, str | None] = None, None
        dock.canvas.picked = self._picked

    def draw(self, in_front: bool) -> None:
        """A slide that nothing has been taught for shows its colours unasked, once."""
        dock, screen, slide = self.dock, self.dock.session.screen, self.dock.slide
        image, name = self._offered
        is_offered = image == dock.image.value and name in (None, slide and slide.name)
        if dock.canvas.tool.action == "pick" and not (in_front and is_offered):
            self._offered, is_offered = (None, None), False
            self._runner.cancel()
            dock.canvas.take(NO_TOOL)
            dock.session.redraw_soon()
        is_taught = (screen and screen.has_recipe) or (slide and slide.dabs) or dock.is_fluorescence
        if (
            in_front
            and dock.canvas.frame
            and not (is_offered or is_taught or dock.canvas.tool.action)
        ):
            self.offer(False)

    def offer(self, from_a_layer: bool) -> None:
        """Show the classes of the uppermost segmentation, or else those of a new one."""
        dock, canvas = self.dock, self.dock.canvas

        def show(labels: Array) -> None:
            count = int(labels.max(initial=1))
            colours = tuple((*colour, 255) for colour in class_colours(count).tolist())
            names = tuple(f"colour {label + 1}" for label in range(count))
            at = partial(nearest, labels)
            canvas.colour_classes = Mask(object(), labels.shape, at, names, colours)
            dock.session.redraw()

        with dock.telling():
            picture = dock.chosen().picture()
            grid = class_dots.reduced(picture.placement.shape)
            work = partial(_colour_classes, picture.levels, grid)
            for layer in dock.viewer.layers if from_a_layer else ():
                if isinstance(layer, Labels) and layer.visible and layer not in canvas.outputs:
                    work = partial(np.asarray, labels_on(layer, picture.placement.resampled(grid)))
            self._offered = dock.image.value, dock.slide.name if dock.slide else None
            canvas.colour_classes = None
            canvas.take(Tool("pick", self._subject()))
            self._runner.start(work, show)
        dock.session.redraw_soon()

    def _picked(self, x: float, y: float) -> None:
        dock, offered, frame = self.dock, self.dock.canvas.colour_classes, self.dock.canvas.frame
        if offered is None or frame is None:
            return
        labels, subject = np.asarray(offered.at(offered.shape)), dock.canvas.tool.subject
        row, column = (np.array([y, x]) * labels.shape / frame.placement.shape).astype(int)

        def mark(name: str) -> None:
            grid, dots = class_dots.dots(labels, clear_of=labels[row, column])
            ids = dock.class_id(subject), dock.class_id(dock.name_with("background"))
            before = dock.slide.dabs.drawn(grid, whole(grid)) if dock.slide else 0 * labels
            is_clicked = dots.labels == labels[row, column]
            dots = dots._replace(labels=np.where(is_clicked, *ids).astype(np.uint8))
            wanted = is_clicked | (before[dots.rows, dots.columns] == 0)
            dock.session.study.paint(name, "dabs", grid, dots.take(wanted))
            dock.take(Tool("dab", subject))

        if labels[row, column]:
            dock.with_slide(mark)


def _colour_classes(levels: list[AnyArray], grid: tuple[int, ...]) -> Array:
    """(h, w): the classes that hue and intensity give on a pyramid."""
    level = [level for level in levels if level.shape[0] >= grid[0]][-1]
    image = np.asarray(nearest(level, grid, tuple(level.shape[2:])))
    return np.asarray(segment(image, HueIntensity(4)).labels)

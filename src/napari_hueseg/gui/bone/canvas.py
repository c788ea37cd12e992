"""The Bone widget's layers: drawn from the screen, and turning strokes and clicks into commands."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import cast

import numpy as np
from napari import Viewer
from napari.layers import Labels, Layer
from napari.utils.events import Event

from napari_hueseg.assays.strokes import SurfaceStroke
from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui.bone import findings, outlines
from napari_hueseg.gui.bone.layers.brush import BRUSH, Brush
from napari_hueseg.gui.bone.layers.drawing import Circles, Lines
from napari_hueseg.gui.bone.layers.frame import Frame
from napari_hueseg.gui.bone.layers.overlay import MASK, OUTLINES, Mask, Overlay
from napari_hueseg.gui.bone.layers.shapes import ROIS, Edit, ShapeEditor
from napari_hueseg.gui.bone.outlines import Outline
from napari_hueseg.gui.bone.tools import NO_TOOL, STEP_OF, Step, Tool
from napari_hueseg.gui.outputs import Outputs, to_top
from napari_hueseg.gui.runner import Runner
from napari_hueseg.gui.study.session import Session
from napari_hueseg.gui.views import View
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.paint import Paint
from napari_hueseg.study.commands.marks import Brush as PaintKind
from napari_hueseg.study.model import SlideMarks, TissueClass, checked
from napari_hueseg.study.screen import MaskView, Screen, ShownSlide

UNCERTAINTY, THICKNESS = "uncertainty", "thickness"
#: From the bottom up.
_ORDER = (UNCERTAINTY, THICKNESS, MASK, OUTLINES, BRUSH, ROIS)
#: In the screen's pixels: how far the mouse may move in a click, and miss a dab.
_SLACK = 5
_NO_PAINT = Paint()


class Canvas:
    """It has the layers that the user's ``step`` needs, and holds the ``tool``."""

    def __init__(
        self,
        viewer: Viewer,
        session: Session,
        telling: Callable[[], AbstractContextManager[None]],
        runner: Runner,
    ) -> None:
        self._viewer, self._session, self._telling = viewer, session, telling
        self.step: Step = "Teach"
        self.tool, self.frame = NO_TOOL, cast(Frame | None, None)
        #: In place of the mask while the user picks one of them, and who is told of the click.
        self.colour_classes: Mask | None = None
        self.picked: Callable[[float, float], None] = lambda *_: None
        #: A ring that the widget points at something with.
        self.pointer: Lines | None = None
        self.brush_size = 9
        self.outputs = Outputs(viewer, "")
        self.overlay = Overlay(self.outputs, runner, self._stack)
        self.brush = Brush(self.outputs, self._brush_made)
        self.shapes = ShapeEditor(self.outputs)
        self._image: Sequence[Layer] = ()
        #: The slide that the layers show, and the outlines in its Shapes layer.
        self._name: str | None = None
        self._outlines: list[Outline] = []
        #: The layer that has been given the tool.
        self._held: Layer | None = None

    @property
    def seen(self) -> MaskView | None:
        """The slide's mask that is on screen."""
        key = self.overlay.key
        return key[0] if isinstance(key, tuple) else None

    @property
    def _tool_layer(self) -> Layer | None:
        return self.shapes.layer if self.step == "Outline" else self.brush.layer

    def draw(self, screen: Screen | None, image: Sequence[Layer], frame: Frame | None) -> None:
        """``frame`` is that of the ``image``, which is the screen's slide if it has one."""
        shown = screen and screen.shown
        name = shown.name if shown and frame else None
        if (name, image) != (self._name, self._image):
            self.finish()
            self.overlay.clear()
            self.pointer = None
            for role in (UNCERTAINTY, THICKNESS):
                self.outputs.drop(role)
        self._name, self._image, self.frame = name, image, frame
        selection = self._viewer.layers.selection
        if self._held in self.outputs and selection.active not in (self._held, None):
            self.take(NO_TOOL)  # the user has chosen another layer
        if screen and shown and frame:
            self._draw_slide(screen, shown, frame)
        elif frame and self.colour_classes and self.tool.action == "pick":
            self.outputs.keep_only((MASK, OUTLINES))
            self.overlay.show(frame, self.colour_classes, ())
        elif shown and (shown.is_loading or self._session.layer.busy):
            self._held = None
            for layer in filter(None, (self.brush.layer, self.shapes.layer)):
                layer.visible = False  # new layers are slow, so these wait for the slide
        else:
            self.overlay.clear()
            self.outputs.keep_only(())
        self._stack()

    def take(self, tool: Tool) -> None:
        """The next ``draw`` puts the tool in the user's hand, in its step."""
        self.finish()
        self.tool, self.step, self._held = tool, STEP_OF.get(tool.action, self.step), None
        if (layer := self._tool_layer) is not None:
            layer.mode = "pan_zoom"

    def finish(self) -> None:
        """Hand in a stroke that has just ended, and close a shape that is half drawn."""
        self.brush.finish()
        self.shapes.finish()

    def close(self) -> None:
        self.finish()
        self.draw(None, (), None)

    def show_map(self, role: str, levels: list[AnyArray], /, **looks: object) -> None:
        """Show levels that cover the image, under the mask."""
        if self.frame is not None:
            place = self.frame.placement.resampled(tuple(levels[0].shape))
            self.outputs.drop(role)
            layer = self.outputs.put(View(role, "image", levels, place, looks | {"rgb": False}))
            layer.colorbar.visible = role == THICKNESS
            self._stack()

    def hide(self, hidden: bool) -> None:
        """Show the bare tissue, or the mask again."""
        self.overlay.hide(hidden)
        if self.step == "Review" and (layer := self.brush.layer) is not None:
            layer.opacity = 0 if hidden else _opacity(self.step)

    def rename(self, name: str) -> None:
        """Give the selected shapes a name."""
        chosen = self.shapes.selected
        after = [
            Outline(checked(type(o.area), **dict(o.area) | {"name": name}), o.is_exclusion)
            if index in chosen
            else o
            for index, o in enumerate(self._outlines)
        ]
        if self._name is not None:
            self._session.study.set_marks(self._name, **outlines.marks_after(self._outlines, after))

    @property
    def selected_names(self) -> list[str]:
        return [self._outlines[index].area.name for index in self.shapes.selected]

    def undo(self, again: bool = False) -> None:
        """Take back the slide's last change of any kind, or make it ``again``."""
        self.finish()
        with self._telling():
            if review := self._session.review:
                review.redo() if again else review.undo()

    def pressed(self, _: Viewer, event: Event) -> Iterator[None]:
        """napari's callback for the mouse, from the press to the release."""
        tool, frame, layer, start = self.tool, self.frame, self._tool_layer, np.array(event.pos)
        if frame is None or event.button != 1:
            return
        path, has_moved = [frame.place_of(event.position)], False
        is_painting = layer is not None and layer.mode == "paint"
        yield
        while event.type == "mouse_move":
            path.append(frame.place_of(event.position))
            has_moved |= bool(np.abs(event.pos - start).max() > _SLACK)
            yield
        x, y = path[0]
        is_inside = 0 <= y < frame.placement.shape[0] and 0 <= x < frame.placement.shape[1]
        with self._telling():
            if tool.action == "label surface" and is_painting:
                self._label_surface(frame, path)
            elif is_inside and not (has_moved or is_painting):
                self._clicked(frame, x, y, event.position)

    def _clicked(self, frame: Frame, x: float, y: float, world: tuple[float, ...]) -> None:
        screen = self._session.review and self._session.review.screen
        if self.tool.action == "pick":
            self.picked(x, y)
        elif self.tool.action == "delete dab":
            self.brush.erase_at(world, _SLACK / self._viewer.scene.camera.zoom)
        elif self.tool.action == "count" and screen and screen.shown and self._name:
            label = _id_of(screen.study.header.classes, self.tool.subject)
            clicks = (*self._marks.clicks, screen.shown.drawings.cells.click(x, y, label))
            self._session.study.set_marks(self._name, clicks=clicks)

    def _label_surface(self, frame: Frame, path: list[tuple[float, float]]) -> None:
        if self._name is not None and (layer := self.brush.layer) is not None:
            radius = layer.brush_size / 2 * layer.scale[-1] / frame.placement.scale[-1]
            points = np.round(path, 1).tolist()
            stroke = checked(SurfaceStroke, kind=self.tool.subject, points=points, radius=radius)
            self._session.study.set_marks(self._name, strokes=(*self._marks.strokes, stroke))

    @property
    def _marks(self) -> SlideMarks:
        assert self._name is not None
        return self._session.study.entry(self._name).marks

    def _draw_slide(self, screen: Screen, shown: ShownSlide, frame: Frame) -> None:
        header, action = screen.study.header, self.tool.action
        every = outlines.outlines_of(shown, header.settings)
        if self.step != "Outline":
            self.outputs.drop(ROIS)
            self._outlines = []
        elif not self.shapes.is_drawing:
            self._outlines = [o for o in every if action == "edit" or not o.is_found]
            report = partial(self._outlined, shown.name, self._outlines)
            self.shapes.show(frame, [o.lines(thinned=True) for o in self._outlines], report)
        self._draw_paint(shown, header.classes, frame)
        if (layer := self._tool_layer) is not None and layer is not self._held:
            layer.visible = True
            if action:
                self._viewer.layers.selection.active = self._held = layer
                layer.mode = self.tool.mode
        items: list[Lines | Circles] = [o.lines() for o in every if o not in self._outlines]
        items += [*outlines.made_by_rule(shown), *findings.cells_and_surface(shown, header.classes)]
        items += [*findings.rings(shown), *filter(None, [self.pointer])]
        mask = self.colour_classes if action == "pick" else None
        self.overlay.show(frame, mask or findings.mask_of(shown, header.classes), items)

    def _draw_paint(self, shown: ShownSlide, classes: Sequence[TissueClass], frame: Frame) -> None:
        kind: PaintKind = "dabs" if self.step == "Teach" else "corrections"
        paint, (action, subject) = getattr(shown, kind), self.tool
        is_needed = paint or self.brush.layer is not None or action not in ("", "pick")
        if self.step not in ("Teach", "Review") or not is_needed or self.brush.busy:
            return None if self.brush.busy else self.outputs.drop(BRUSH)
        named = [(c.name, c.colour) for c in classes] or [("none", findings.WHITE)]
        if action == "label surface":
            self.brush.show(frame, "surface", _NO_PAINT, [(subject, findings.WHITE)], self._wiped)
        else:
            self.brush.show(frame, kind, paint, named, partial(self._painted, shown.name, kind))
        layer = self.brush.layer
        assert layer is not None
        if layer.opacity not in (0, _opacity(self.step)):
            layer.opacity = _opacity(self.step)
        if action in ("dab", "correct", "label surface"):
            label = 1 if action == "label surface" else _id_of(classes, subject)
            layer.selected_label = label or layer.selected_label
        return None

    def _painted(self, name: str, kind: PaintKind, grid: tuple[int, ...], stroke: Marks) -> None:
        with self._telling():
            self._session.study.paint(name, kind, grid, stroke)
        self._session.redraw_soon()

    def _wiped(self, *_: object) -> None:
        """The brush only shows where the mouse has gone along the surface."""
        self._session.redraw_soon()

    def _outlined(self, name: str, before: list[Outline], edits: list[Edit]) -> None:
        kind = cast(outlines.Kind, self.tool.subject if self.tool.action == "draw" else "area")
        with self._telling():
            after = outlines.edited(before, edits, kind)
            if fields := outlines.marks_after(before, after):
                self._session.study.set_marks(name, **fields)
        self._session.redraw_soon()

    def _brush_made(self, layer: Labels) -> None:
        layer.brush_size = self.brush_size
        layer.events.brush_size.connect(self._brush_resized)

    def _brush_resized(self, event: Event) -> None:
        self.brush_size = event.source.brush_size
        self._session.redraw_soon()

    def _stack(self) -> None:
        layers = self._viewer.layers
        own = list(filter(None, map(self.outputs.get, _ORDER)))
        places = [layers.index(layer) for layer in (*self._image[-1:], *own) if layer in layers]
        if places != sorted(places):
            active = layers.selection.active
            to_top(layers, own)
            layers.selection.active = active


def _opacity(step: Step) -> float:
    return 1 if step == "Teach" else 0.45


def _id_of(classes: Sequence[TissueClass], name: str) -> int:
    return next((tissue.id for tissue in classes if tissue.name == name), 0)

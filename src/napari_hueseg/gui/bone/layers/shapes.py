"""The Shapes layer in which ROIs and exclusions are drawn and edited."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from napari.layers import Shapes
from napari.utils.events import Event

from napari_hueseg.core.types import Array
from napari_hueseg.gui.areas import geometry_of, one_outline
from napari_hueseg.gui.bone.layers.drawing import Lines
from napari_hueseg.gui.bone.layers.frame import Frame
from napari_hueseg.gui.outputs import Outputs
from napari_hueseg.gui.placement import Placement
from napari_hueseg.gui.views import View

ROIS = "ROIs"
_LINE_PIXELS = 2


class Edit(NamedTuple):
    """A shape after the user has drawn or changed something."""

    #: Which of the shapes that were shown it is, or None if it is new.
    source: int | None
    #: None if it has not been changed.
    geometry: shapely.Geometry | None


class ShapeEditor:
    """Reports all of the shapes whenever one has been drawn, changed or deleted."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self._edited: Callable[[list[Edit]], None] = lambda _: None
        self._image: Placement | None = None
        #: What was last shown, or None if the layer has changed since, and its corners.
        self._shown: list[Lines] | None = None
        self._corners: list[Array] = []
        self._is_filling = self.is_drawing = False

    @property
    def layer(self) -> Shapes | None:
        return self._outputs.get(ROIS)

    @property
    def selected(self) -> list[int]:
        """The selected shapes, or the only one."""
        layer = self.layer
        return [] if layer is None else sorted(layer.selected_data or [0] * (layer.nshapes == 1))

    def show(self, frame: Frame, shapes: list[Lines], edited: Callable[[list[Edit]], None]) -> None:
        """Show shapes, unless the user is in the middle of one."""
        layer = self.layer
        if layer is None:
            layer, self._shown, self.is_drawing = self._add(frame.placement), None, False
        if self.is_drawing:
            return
        self._image, self._edited, self._is_filling = frame.placement, edited, True
        try:
            frame.placement.apply_to(layer)
            if shapes != self._shown:
                self._fill(layer, shapes)
            width = _LINE_PIXELS / frame.zoom
            if set(layer.edge_width) | {layer.current_edge_width} != {width}:
                layer.current_edge_width = layer.edge_width = width
        finally:
            self._is_filling = False

    def finish(self) -> None:
        """Close a shape that is half drawn, which reports it."""
        if (layer := self.layer) is not None and self.is_drawing:
            mode, layer.mode = layer.mode, "pan_zoom"
            layer.mode, self.is_drawing = mode, False

    def _add(self, place: Placement) -> Shapes:
        text = {"string": "{name}", "size": 9, "color": "white", "anchor": "upper_left"}
        looks = {"ndim": 2, "face_color": "transparent", "opacity": 1, "text": text}
        looks["features"] = {"name": np.empty(0, object), "index": np.empty(0, int)}
        looks["feature_defaults"] = {"name": "", "index": -1}
        layer = self._outputs.put(View(ROIS, "shapes", [np.empty((0, 4, 2))], place, looks))
        for name in ("data", "translate", "scale", "rotate", "shear", "affine"):
            getattr(layer.events, name).connect(self._changed)
        return layer

    def _fill(self, layer: Shapes, shapes: Sequence[Lines]) -> None:
        selected = set(layer.selected_data) if layer.nshapes == len(shapes) else set()
        layer.selected_data = set()
        layer.data = []
        if shapes:
            corners, forms = zip(*(_corners(shape.geometry) for shape in shapes), strict=True)
            colours = np.array([shape.colour for shape in shapes]) / 255
            layer.add(list(corners), shape_type=list(forms), edge_color=colours)
            names = np.array([shape.text for shape in shapes], object)
            layer.features = {"name": names, "index": np.arange(len(shapes))}
            layer.text.color = colours
        layer.selected_data = selected
        layer.feature_defaults = {"name": "", "index": -1}
        self._shown, self._corners = list(shapes), [np.array(c, float) for c in layer.data]

    def _changed(self, event: Event) -> None:
        layer = self.layer
        if self._is_filling or layer is None or self._image is None:
            return
        self.is_drawing = str(getattr(event, "action", "")).endswith("ing")
        if self.is_drawing:
            return
        matrix, edits = Placement.of(layer).onto(self._image), list[Edit]()
        unseen = set(range(len(self._corners)))  # a copy of a shape has its index too
        for points, form, index in zip(
            layer.data, layer.shape_type, layer.features["index"], strict=False
        ):
            corners = np.asarray(points, float) @ matrix[:2, :2].T + matrix[:2, 2]
            before = self._corners[index] if index in unseen else corners[:0]
            is_same = corners.shape == before.shape and np.allclose(corners, before, 0, 0.01)
            geometry = None if is_same else geometry_of(corners, form)
            edits.append(Edit(int(index) if index in unseen else None, geometry))
            unseen.discard(index)
        self._shown = None
        self._edited(edits)


def _corners(geometry: shapely.Geometry) -> tuple[Array, str]:
    if geometry.geom_type == "LineString":
        return shapely.get_coordinates(geometry)[:, ::-1] - 0.5, "path"
    area = geometry.buffer(2, 1) if geometry.geom_type == "Point" else geometry
    return one_outline(area), "polygon"

"""A Shapes layer as a view of a slide's ROIs or exclusions."""

import re
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import shapely
from napari.layers import Shapes
from qtpy.QtCore import QTimer

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array
from napari_hueseg.gui.areas import geometry_of, one_outline
from napari_hueseg.gui.bone.binding import Binding
from napari_hueseg.gui.outputs import Outputs
from napari_hueseg.gui.placement import Placement
from napari_hueseg.gui.views import View
from napari_hueseg.study.model import Area, AreaKind

ROIS, EXCLUSIONS, MEASURED = "ROIs", "exclusions", "measured areas"
_COLOURS = {ROIS: "#00b520", EXCLUSIONS: "#ff2020", MEASURED: "#0070ff"}
#: The width of an outline on screen.
_LINE_PIXELS = 1.6
#: An outline that is thinned out stays this many times closer to the found one than it is wide.
_COARSENESS = 120


class _Shape(NamedTuple):
    area: Area
    #: Its (n, 2) corners in the image's pixels, as they were last seen in the layer.
    corners: Array
    #: Whether it was found by the program, and is not the user's until they change it.
    is_found: bool


class AreaLayer:
    """Saves each change as it ends. A shape keeps its name whatever happens to the others."""

    def __init__(
        self, role: str, outputs: Outputs, saved: Callable[[Exception | None], None]
    ) -> None:
        self.role, self._outputs, self._saved = role, outputs, saved
        #: What the next shape that is drawn stands for.
        self.kind: AreaKind = "area"
        self._binding: Binding | None = None
        #: By the number that each has in the layer's "id" feature.
        self._shapes: dict[int, _Shape] = {}
        self._numbers = count(1)
        #: The fields of the slide's entry before each change.
        self._history: list[dict[str, object]] = []
        self._is_drawing = self._is_user_drawing = False
        #: Whether the layer has a shape that encloses nothing, which goes at the next showing.
        self._has_stray = False
        self._width = 1.0

    @property
    def layer(self) -> Shapes | None:
        return self._outputs.get(self.role)

    def show(
        self,
        binding: Binding | None,
        own: Sequence[Area] = (),
        found: Sequence[Area] = (),
        needed: bool = False,
    ) -> None:
        """Show ``own`` and ``found`` areas. With none, a layer is made if ``needed``."""
        last, self._binding = self._binding, binding
        if binding is None:
            return self._outputs.drop(self.role)
        if last is None or last.name != binding.name:
            self._history = []
        wanted = [(area, False) for area in own] + [(area, True) for area in found]
        is_same = self.layer is not None and last is not None and binding.is_like(last)
        if self.layer is None and not (wanted or needed):
            return None
        self._is_drawing = True
        try:
            layer = self.layer if self.layer is not None else self._add(binding)
            binding.placement.apply_to(layer)
            shown = [(shape.area, shape.is_found) for shape in self._shapes.values()]
            if not is_same or ((shown != wanted or self._has_stray) and not self._is_user_drawing):
                self._fill(layer, wanted)
        finally:
            self._is_drawing = False
        return None

    def thin(self, screen_pixels: float) -> None:
        """Keep the outlines thin, when one of the image's pixels is so wide on screen."""
        width = _LINE_PIXELS / screen_pixels
        if not 2 / 3 < width / self._width < 1.5 and not self._is_user_drawing:
            self._width = width
            if (layer := self.layer) is not None:
                layer.current_edge_width = width
                layer.edge_width = width

    def selected_name(self) -> str:
        """The name of the selected shape, or of the only one."""
        return list(self._shapes.values())[self._selected()[0]].area.name

    def rename(self, name: str) -> None:
        self._save(dict.fromkeys(self._selected(), name))

    def undo(self, _: object = None) -> None:
        """Take back the last change to this slide's shapes."""
        if self._binding is not None and self._history:
            self._binding.study.change(self._binding.name, **self._history.pop())
            self._saved(None)

    def thin_out(self) -> None:
        """Leave the section's outline few enough corners to drag."""
        if self.layer is not None and any(shape.is_found for shape in self._shapes.values()):
            self._is_drawing = True
            try:
                self._fill(self.layer, [(s.area, s.is_found) for s in self._shapes.values()], True)
            finally:
                self._is_drawing = False

    def _selected(self) -> list[int]:
        layer = self.layer
        if layer is None or not (layer.selected_data or layer.nshapes == 1):
            raise HuesegError("Choose More ROIs > Edit, and click the shape first.")
        return sorted(layer.selected_data or [0])

    def _add(self, binding: Binding) -> Shapes:
        colour = _COLOURS[self.role]
        label = {"string": "{name}", "size": 9, "color": colour, "anchor": "upper_left"}
        looks = {"ndim": 2, "face_color": "transparent", "edge_color": colour, "opacity": 1}
        looks |= {"edge_width": self._width, "text": label}
        looks["features"] = {"name": np.empty(0, object), "id": np.empty(0, int)}
        looks["feature_defaults"] = {"name": "", "id": 0}
        layer = self._outputs.put(View(self.role, "shapes", [None], binding.placement, looks))
        if self.role != MEASURED:
            layer.events.data.connect(self._changed)
            layer.bind_key("Control-Z", self.undo, overwrite=True)
            layer.events.mode.connect(self._tool_changed)
            for name in ("translate", "scale", "rotate", "shear", "affine"):
                getattr(layer.events, name).connect(self._moved)
        return layer

    def _fill(self, layer: Shapes, wanted: list[tuple[Area, bool]], coarsely: bool = False) -> None:
        geometries = [area.geometry for area, _ in wanted]
        if coarsely:
            geometries = [shape.simplify(shape.area**0.5 / _COARSENESS) for shape in geometries]
        drawn = [_corners(geometry) for geometry in geometries]
        mode, self._is_user_drawing, self._has_stray = layer.mode, False, False
        if layer.nshapes:
            layer.selected_data = set()
            layer.data = []
        if drawn:
            points, kinds = zip(*drawn, strict=True)
            layer.add(list(points), shape_type=list(kinds), edge_width=self._width)
        self._shapes = {
            next(self._numbers): _Shape(area, np.array(points, float), is_found)
            for (area, is_found), points in zip(wanted, layer.data, strict=True)
        }
        self._label(layer)
        layer.editable = self.role != MEASURED
        layer.mode = mode if layer.editable else "pan_zoom"

    def _label(self, layer: Shapes) -> None:
        names = np.array([shape.area.name for shape in self._shapes.values()], object)
        if len(names) == layer.nshapes > 0:
            layer.features = {"name": names, "id": np.array(list(self._shapes), int)}
        layer.feature_defaults = {"name": "", "id": 0}

    def _changed(self, event: object) -> None:
        action = str(getattr(event, "action", ""))
        if not self._is_drawing:
            self._is_user_drawing = action.endswith("ing")
            if not self._is_user_drawing:
                self._save({})

    def _tool_changed(self, _: object) -> None:
        self._is_user_drawing = False
        if (layer := self.layer) is not None:  # napari would name a new shape after the last
            layer.feature_defaults = {"name": "", "id": 0}

    def _moved(self, _: object) -> None:
        if not self._is_drawing:
            self._save({})

    def _save(self, renamed: dict[int, str]) -> None:
        layer, binding = self.layer, self._binding
        if layer is None or binding is None or not binding.is_open:
            return
        before, entry = self._shapes, binding.entry
        try:
            shapes = self._read(layer, binding.placement, renamed)
            found = {number for number, shape in before.items() if shape.is_found}
            takes_over = any(n not in shapes or not shapes[n].is_found for n in found)
            own = tuple(s.area for s in shapes.values() if takes_over or not s.is_found)
            if self.role == ROIS and own != binding.entry.rois:
                binding.study.set_rois(binding.name, own)
            elif self.role == EXCLUSIONS:
                skips = binding.entry.skip_artefacts and not takes_over
                binding.study.change(binding.name, exclusions=own, skip_artefacts=skips)
        except (HuesegError, OSError) as error:
            return self._saved(error)
        if binding.entry != entry:
            fields = ("rois",) if self.role == ROIS else ("exclusions", "skip_artefacts")
            self._history.append({field: getattr(entry, field) for field in fields})
        self._shapes = {
            n: s._replace(is_found=s.is_found and not takes_over) for n, s in shapes.items()
        }
        self._has_stray = len(shapes) != layer.nshapes
        self._label(layer)
        QTimer.singleShot(0, lambda: self._saved(None))
        return None

    def _read(self, layer: Shapes, image: Placement, renamed: dict[int, str]) -> dict[int, _Shape]:
        """The layer's shapes now. One whose number has been seen already is a copy, and so new."""
        matrix = Placement.of(layer).onto(image)
        shapes: dict[int, _Shape] = {}
        numbers = [*layer.features.get("id", []), *[0] * layer.nshapes]
        for place, (points, form) in enumerate(zip(layer.data, layer.shape_type, strict=True)):
            corners = np.asarray(points, float) @ matrix[:2, :2].T + matrix[:2, 2]
            number = numbers[place]
            shape = None if number in shapes else self._shapes.get(number)
            if shape is None:
                number, name, kind = next(self._numbers), self._new_name(shapes), self.kind
            else:
                name, kind = shape.area.name, shape.area.kind
            name = renamed.get(place, name)
            if (
                shape
                and corners.shape == shape.corners.shape
                and np.allclose(corners, shape.corners, 0, 0.01)
            ):
                area = Area.of(name, shape.area.geometry, kind)
                shapes[number] = shape if name == shape.area.name else _Shape(area, corners, False)
            elif made := _area(name, kind, geometry_of(corners, form), self.role):
                shapes[number] = _Shape(made, corners, False)
        return shapes

    def _new_name(self, others: dict[int, _Shape]) -> str:
        stem = "exclusion" if self.role == EXCLUSIONS else "ROI"
        if self.kind != "area":  # a standard ROI has one name on every slide, so that it is pooled
            return self.kind
        names = [shape.area.name for shape in (*self._shapes.values(), *others.values())]
        used = (int(m[1]) for name in names if (m := re.fullmatch(rf"{stem} (\d+)", name)))
        return f"{stem} {max(used, default=0) + 1}"


def _area(name: str, kind: AreaKind, geometry: shapely.Geometry, role: str) -> Area | None:
    """A line is of use only to a band, and a closed shape beside a band is its outline."""
    if geometry.is_empty or (
        geometry.geom_type == "LineString" and (kind != "band" or role != ROIS)
    ):
        return None
    is_outline = kind == "band" and geometry.geom_type != "LineString"
    return Area.of(name, geometry, "area" if is_outline else kind)


def _corners(geometry: shapely.Geometry) -> tuple[Array, str]:
    if geometry.geom_type == "LineString":
        return shapely.get_coordinates(geometry)[:, ::-1] - 0.5, "path"
    return one_outline(
        geometry.buffer(2, 1) if geometry.geom_type == "Point" else geometry
    ), "polygon"

"""The Bone widget's layers for one image: examples, ROIs, exclusions, and the mask."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.types import Array
from napari_hueseg.bone.recipe import Recipe
from napari_hueseg.color.overlay import class_colours
from napari_hueseg.gui import views
from napari_hueseg.gui.areas import rois_of
from napari_hueseg.gui.corrections import Corrections
from napari_hueseg.gui.extracting import Extracted, Lesson, corrected, usual_downsample
from napari_hueseg.gui.inputs import Choice
from napari_hueseg.gui.outputs import Outputs
from napari_hueseg.gui.placement import Placement
from napari_hueseg.gui.views import View
from napari_hueseg.measure.roles import Roles, roles_by_name
from napari_hueseg.pixels.polygons import Roi, joined, without
from napari_hueseg.pixels.resample import halvings
from napari_hueseg.pixels.windows import Window, whole

EXAMPLES, MASK, REGION, ROIS, EXCLUSIONS = (
    "examples",
    "mask",
    "editable region",
    "ROIs",
    "exclusions",
)

#: Examples are painted on a grid of at most this side, since a pyramid cannot be painted.
_EXAMPLES_SIDE = 4096
_OUTLINES = {ROIS: "#00c020", EXCLUSIONS: "#ff2020"}
_MAX_REGION_PIXELS = 64 * 10**6


class BoneLayers:
    """Makes each layer when it is first needed, and reports when the user changes one."""

    def __init__(self, outputs: Outputs, choice: Choice, changed: Callable[..., None]) -> None:
        self.outputs, self._choice, self._changed = outputs, choice, changed
        if len(self._base.shape) > 2:
            raise HuesegError("Bone is measured on one plane. Split the stack into its planes.")
        self.corrections = Corrections()
        self.result: Extracted | None = None
        self.pixel_size = self._base.pixel_size
        self.downsample: float = usual_downsample(self._base.shape)
        self._made_from: object = None
        self._set_aside: int | None = None
        self._looks: dict[str, Any] = {}
        for name in self._base.properties:
            getattr(choice.layers[0].events, name).connect(self._image_moved)

    def _image_moved(self, _: object) -> None:
        """Keep the user's marks on the tissue when the image gets another scale or place."""
        base = self._base
        for role, place in ((EXAMPLES, self.examples_placement), (ROIS, base), (EXCLUSIONS, base)):
            if (layer := self.outputs.get(role)) is not None:
                place.apply_to(layer)
        self.pixel_size, self._made_from = base.pixel_size or self.pixel_size, None
        self._changed()

    @property
    def _base(self) -> Placement:
        return self._choice.picture().placement

    def is_current(self, recipe: Recipe | None) -> bool:
        """Whether the mask on show comes from this recipe and the present examples and settings."""
        shown = self.result is not None and self.outputs.get(MASK) is not None
        return shown and self._made_from == self._inputs(recipe)

    def lesson(self, names: Sequence[str]) -> Lesson | None:
        """The examples to teach from, unless there are none or a recipe has been loaded since."""
        layer = self.outputs.get(EXAMPLES)
        if layer is None or not layer.data.any() or self._checksum() == self._set_aside:
            return None
        return Lesson(layer.data.copy(), tuple(names), self.downsample)

    def set_examples_aside(self) -> None:
        self._set_aside = self._checksum()

    def _inputs(self, recipe: Recipe | None) -> object:
        arrays = [id(layer.data) for layer in self._choice.layers]
        return recipe, self.pixel_size, self.downsample, self._checksum(), arrays

    def _checksum(self) -> int:
        layer = self.outputs.get(EXAMPLES)
        return 0 if layer is None else zlib.crc32(np.ascontiguousarray(layer.data).data)

    @property
    def examples_placement(self) -> Placement:
        base = self._base
        fits = (s for s in (base.shape, *halvings(base.shape)) if max(s) <= _EXAMPLES_SIDE)
        return base.resampled(next(fits))

    def examples(self, names: Sequence[str]) -> Any:
        """The layer to dab in."""
        looks = views.class_looks(names)
        if (layer := self.outputs.get(EXAMPLES)) is not None:
            layer.colormap, layer.features = looks["colormap"], looks["features"]
            return layer
        place = self.examples_placement
        view = View(
            EXAMPLES, "labels", [np.zeros(place.shape, np.uint8)], place, looks | {"opacity": 1}
        )
        layer = self.outputs.put(view, keep_painted=False)
        layer.brush_size = max(7, max(place.shape) // 200)
        _on_edit(layer, self._changed)
        return layer

    def shapes(self, role: str) -> Any:
        """The layer of ROIs or of exclusions."""
        if (layer := self.outputs.get(role)) is None:
            place = self._base
            looks = {"ndim": 2, "face_color": "transparent", "edge_color": _OUTLINES[role]}
            looks |= {"edge_width": max(place.shape) / 250, "opacity": 1}
            layer = self.outputs.put(View(role, "shapes", [None], place, looks))
            layer.events.data.connect(self._changed)
        return layer

    def add_areas(self, rois: list[Roi], exclusions: list[Any]) -> None:
        """Put a QuPath file's areas in the Shapes layers, where they can be edited."""
        for role, areas in ((ROIS, rois), (EXCLUSIONS, [Roi("", area) for area in exclusions])):
            for name, area in areas:
                layer = self.shapes(role)
                names = [*layer.features.get("name", [""] * layer.nshapes), name]
                layer.add_polygons([_one_outline(area)])
                layer.features, layer.feature_defaults = {"name": names}, {"name": ""}

    def rois(self) -> list[Roi]:
        """The ROIs, or else the whole image, with the exclusions cut out."""
        drawn, cut_out = (
            [] if layer is None else rois_of(layer, self._base)
            for layer in map(self.outputs.get, (ROIS, EXCLUSIONS))
        )
        return without(drawn, [roi.geometry for roi in cut_out])

    def show(self, result: Extracted, all_names: Sequence[str]) -> None:
        """Show a new result with the corrections on top. The background stays clear."""
        names, shape = result.recipe.names, result.placement.shape
        colours = class_colours(len(all_names))[[all_names.index(name) for name in names]]
        colours = np.pad(colours, ((0, 0), (0, 1)), constant_values=255)
        colours[np.arange(len(names)) + 1 == Roles.of(roles_by_name(names)).background] = 0
        self._looks = views.class_looks(names, colours) | {"opacity": 0.65}
        self.result, self._made_from = result, self._inputs(result.recipe)
        self.corrections.carry_over(shape, names)
        if self.outputs.get(REGION) is not None and (mask := self.outputs.get(MASK)) is not None:
            mask.visible = True
        self.outputs.drop(REGION)
        if isinstance(result.labels[0], np.ndarray):
            self.edit(MASK, whole(shape), result.labels[0])
        else:
            self.show_pyramid(result)
        self.outputs.put(result.uncertainty)

    def show_pyramid(self, result: Extracted) -> None:
        """Show a slide's mask, which cannot be painted, with the corrections so far."""
        self.result = result
        levels = corrected(result, self.corrections.current())
        self.outputs.put(
            View(MASK, "labels", levels, result.placement, self._looks), keep_painted=False
        )

    def edit(self, role: str, window: Window, automatic: Array) -> Any:
        """Show a window of the result as a layer whose painting counts as corrections."""
        assert self.result is not None
        data = self.corrections.current().drawn(window, automatic).copy()
        view = View(role, "labels", [data], self.result.placement.cropped(window), self._looks)
        layer = self.outputs.put(view, keep_painted=False)
        _on_edit(layer, self._changed)
        self.corrections.follow(layer, window, automatic)
        return layer

    def region_to_edit(self) -> Window:
        """The box around the selected ROIs, or else the part of the slide that is on screen."""
        assert self.result is not None
        base, shape = self._base.shape, self.result.placement.shape
        shapes, mask = self.outputs.get(ROIS), self.outputs.get(MASK)
        chosen = [] if shapes is None else rois_of(shapes, self._base, shapes.selected_data)
        if chosen:
            window = joined(chosen).window(base, shape)
        elif mask is not None:
            corners = (mask.corner_pixels + np.array([[0], [1]])) * mask.downsample_factors[
                mask.data_level
            ]
            window = Window(*corners.T.ravel().astype(int).tolist()).clipped(whole(shape))
        else:
            window = whole(shape)
        if not 0 < np.prod(window.shape) <= _MAX_REGION_PIXELS:
            raise HuesegError(
                "Zoom in, or select a smaller ROI: up to 64 Mpx can be painted at once."
            )
        return window


@dataclass(eq=False)
class BoneWork:
    """All that the user has done in the Bone widget. There is one recipe at a time."""

    recipe: Recipe | None = None
    #: A sentence on where the recipe came from.
    origin: str = ""
    names: list[str] = field(default_factory=lambda: ["bone", "other"])
    sheets: dict[Choice, BoneLayers] = field(default_factory=dict)
    #: Tells the widget that is open of a change in any sheet.
    listener: Callable[[], None] = lambda: None

    def changed(self, *_: object) -> None:
        self.listener()

    def take(self, recipe: Recipe, origin: str, teacher: BoneLayers | None = None) -> None:
        """Use a recipe until the examples of any image are painted again."""
        self.recipe, self.origin = recipe, origin
        for sheet in self.sheets.values():
            if sheet is not teacher:
                sheet.set_examples_aside()


def _on_edit(layer: Any, changed: Callable[..., None]) -> None:
    """Undo and redo have no event of their own, but they redraw the layer."""
    layer.events.paint.connect(changed)
    layer.events.set_data.connect(changed)


def _one_outline(area: Any) -> Array:
    """A napari polygon has one outline. It reaches holes and further parts and then comes back."""
    parts = shapely.get_parts(shapely.orient_polygons(area))
    first, *rest = map(shapely.get_coordinates, shapely.get_rings(parts))
    points = np.vstack([first, *(part for ring in rest for part in (ring, first[:1]))])[:-1]
    return np.asarray(points[:, ::-1] - 0.5)

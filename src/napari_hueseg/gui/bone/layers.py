"""The Bone widget's layers. They show one slide's entry and result, and hold nothing themselves."""

import time
from collections.abc import Sequence
from functools import partial

import numpy as np
from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import QTimer

from napari_hueseg.core.errors import describe
from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui import views
from napari_hueseg.gui.bone.binding import Binding
from napari_hueseg.gui.bone.paint import PaintLayer
from napari_hueseg.gui.bone.shapes import EXCLUSIONS, MEASURED, ROIS, AreaLayer
from napari_hueseg.gui.inputs import Choice
from napari_hueseg.gui.memory import kept
from napari_hueseg.gui.outputs import Outputs
from napari_hueseg.gui.study.session import Session
from napari_hueseg.gui.views import View
from napari_hueseg.image.slide import Slide
from napari_hueseg.study.areas import WHOLE, numbered
from napari_hueseg.study.results import SlideResult

MASK, UNCERTAINTY, THICKNESS, POINTERS = "mask", "uncertainty", "thickness", "look here"
OUTLINE, FAT_CELLS = "mask outline", "fat cells"
_RING_PIXELS = 44
#: The opacity and the contour's width of the two layers that show the mask.
_STYLES = {MASK: (0.18, 0), OUTLINE: (1.0, 1)}

#: (x, y, what is there)
Pointer = tuple[float, float, str]


class BoneLayers:
    """They last as long as the viewer, so strokes are saved even while the widget is closed."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer, self._session = viewer, Session.of(viewer)
        self.outputs = Outputs(viewer, "")
        self.binding: Binding | None = None
        self.examples, self.corrections = (
            PaintLayer(kind, self.outputs, self._saved) for kind in ("examples", "corrections")
        )
        self.rois, self.exclusions, self._measured = (
            AreaLayer(role, self.outputs, self._saved) for role in (ROIS, EXCLUSIONS, MEASURED)
        )
        #: Images from the viewer whose pixels the study has yet to be sure of, by slide.
        self.unkept: dict[str, Slide] = {}
        #: When this slide's mask first appeared, by ``time.monotonic``.
        self.seen_since: float | None = None
        self._is_tinted, self._shapes = True, dict[str, tuple[int, ...]]()
        self._view_soon = QTimer(singleShot=True, interval=150, timeout=self.follow_view)
        for event in (viewer.scene.camera.events.zoom, viewer.scene.camera.events.center):
            event.connect(self._camera_moved)
        self._session.replaced.connect(self._study_replaced)

    @classmethod
    def of(cls, viewer: Viewer) -> BoneLayers:
        return kept(viewer, cls, partial(cls, viewer))

    def bind(self, choice: Choice | None, adopt: bool = False) -> Binding | None:
        """Show an image's work, if it is in the study or is to be added."""
        session, last = self._session, self.binding
        name = session.name_of(choice)
        if choice and adopt and name is None:
            name = session.adopt(choice)
            self.unkept[name] = session.needed().attached[name]
        binding = None
        if choice and name:
            binding = Binding(session.needed(), name, choice, choice.picture().placement)
        if not (binding and last and binding.is_like(last)):
            self._watch(last, binding)
            for role in (
                UNCERTAINTY,
                THICKNESS,
                FAT_CELLS,
                POINTERS,
                *([] if binding else _STYLES),
            ):
                self.outputs.drop(role)
            self._shapes, self.seen_since = {}, None
        self.binding = binding
        self.refresh()
        return binding

    def refresh(self) -> None:
        """Make the layers show what the study holds."""
        binding = self.binding
        view = binding and binding.view(self._viewer)
        self.examples.show(binding, view)
        self.corrections.show(binding, view)
        if binding is None:
            for areas in (self.rois, self.exclusions, self._measured):
                areas.show(None)
            return
        entry, result = binding.entry, binding.study.store.state(binding.name).result
        section = numbered(result.mask.section, binding.study.settings) if result else []
        section = [] if entry.rois else [piece for piece in section if piece.name != WHOLE]
        self.rois.show(binding, entry.rois, section)
        artefacts = result.mask.artefacts if result and entry.skip_artefacts else ()
        self.exclusions.show(binding, entry.exclusions, artefacts)
        ruled = {area.name for area in entry.rois if area.kind in ("band", "inset", "box")}
        made = [roi.area for roi in result.rois if roi.area.name in ruled] if result else []
        self._measured.show(binding, [area for area in made if not area.geometry.is_empty])
        for role, shape in self._shapes.items():
            if (layer := self.outputs.get(role)) is not None:
                binding.placement.resampled(shape).apply_to(layer)
        for role in {MASK, OUTLINE} - self._shapes.keys():
            if (layer := self.outputs.get(role)) is not None:
                layer.opacity = 0  # it is the last slide's, and the layer is kept for this one's

    def show_mask(self, levels: list[AnyArray]) -> None:
        """An outline to judge the edges by, and a faint tint that says which side is which."""
        assert self.binding is not None
        classes = self.binding.study.classes
        colours = np.array([(*c.colour, 0 if c.role == "background" else 255) for c in classes])
        looks = views.class_looks([c.name for c in classes], colours)
        self.seen_since = self.seen_since or time.monotonic()
        for role, (opacity, contour) in _STYLES.items():
            layer = self.show_plane(role, "labels", levels, looks | {"opacity": opacity})
            layer.editable = False
            if not layer.opacity:
                layer.opacity = opacity
            if contour and not layer.contour:
                layer.contour = contour
        self.tint(self._is_tinted)

    def hide_mask(self) -> None:
        for role in _STYLES:
            self.outputs.drop(role)

    def show_plane(
        self, role: str, kind: str, levels: list[AnyArray], looks: dict[str, object]
    ) -> Layer:
        """Show levels that cover the image, just above it and so under the marks."""
        assert self.binding is not None
        self._shapes[role], layers = tuple(levels[0].shape), self._viewer.layers
        place = self.binding.placement.resampled(self._shapes[role])
        layer = self.outputs.put(View(role, kind, levels, place, looks), keep_painted=False)
        marks = (self.examples, self.corrections, self.rois, self.exclusions)
        places = [layers.index(mark.layer) for mark in marks if mark.layer is not None]
        if places and layers.index(layer) > min(places):
            selected = layers.selection.active
            layers.move(layers.index(layer), min(places))
            layers.selection.active = selected
        return layer

    def tint(self, wanted: bool) -> None:
        """Show the mask's tint as well as its outline, or not."""
        self._is_tinted = wanted
        if (layer := self.outputs.get(MASK)) is not None and layer.visible != wanted:
            layer.visible = wanted

    def point_out(self, result: SlideResult | None, more: Sequence[Pointer] = ()) -> None:
        """Ring the places that the flags speak of, the outvoted dabs and any ``more``."""
        pointers = list(more)
        if result is not None:
            pointers += [(x, y, flag.code) for flag in result.mask.flags for x, y in flag.places]
            pointers += [(x, y, "outvoted dab") for x, y in result.mask.outvoted]
        self.outputs.drop(POINTERS)
        if pointers and self.binding is not None:
            x, y, notes = zip(*pointers, strict=True)
            label = {"string": "{note}", "size": 9, "color": "#0040ff", "anchor": "upper_left"}
            looks = {"features": {"note": notes}, "text": label, "face_color": "transparent"}
            looks |= {"border_color": "#0040ff", "border_width": 0.05}
            points = np.c_[y, x] - 0.5
            view = View(POINTERS, "points", [points], self.binding.placement, looks)
            self.outputs.put(view).editable = False
            self._size_rings(self.binding)

    def _size_rings(self, binding: Binding) -> None:
        if (rings := self.outputs.get(POINTERS)) is not None:
            rings.size = size = _RING_PIXELS / (self._viewer.scene.camera.zoom * binding.step)
            rings.text.translation = (-size / 2, -size / 2)

    def follow_view(self) -> None:
        """Keep outlines thin, and on a slide keep the paintable part under the view."""
        if (binding := self.binding) is not None and self._session.study is binding.study:
            self._size_rings(binding)
            for areas in (self.rois, self.exclusions, self._measured):
                areas.thin(self._viewer.scene.camera.zoom * binding.step)
            for paint in (self.examples, self.corrections):
                if paint.layer is not None and binding.is_open:
                    paint.show(binding, binding.view(self._viewer))

    def _camera_moved(self, _: object) -> None:
        self._view_soon.start()

    def _saved(self, error: Exception | None) -> None:
        if error is None:
            return self._session.changed()
        return self._session.said.emit(f"That was not saved. {describe(error)}")

    def _study_replaced(self) -> None:
        self.bind(self.binding and self.binding.choice)

    def _watch(self, last: Binding | None, new: Binding | None) -> None:
        """Listen to the bound image's layers, and to no others."""
        for binding, action in ((last, "disconnect"), (new, "connect")):
            for layer in binding.choice.layers if binding else ():
                getattr(layer.events.data, action)(self._image_replaced)
                for name in ("scale", "translate", "rotate", "shear", "affine", "units"):
                    getattr(getattr(layer.events, name), action)(self._image_moved)

    def _image_moved(self, _: object) -> None:
        """The marks stay on the tissue. A new scale in units of length is the pixel size."""
        if self._session.is_replacing:
            return
        if (last := self.binding) is not None and (now := self.bind(last.choice)) is not None:
            size = now.placement.pixel_size
            if size and size != last.placement.pixel_size:
                now.study.set_pixel_size(now.name, size)
                self._session.changed()

    def _image_replaced(self, _: object) -> None:
        if (last := self.binding) is not None and last.is_open and not self._session.is_replacing:
            picture = last.choice.picture()
            slide = Slide(picture.levels, picture.placement.pixel_size)
            last.study.attached[last.name] = self.unkept[last.name] = slide
            self.bind(last.choice)
            self._session.changed()

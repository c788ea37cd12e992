"""Which image layer shows a study's slide: one of the user's, or one that the study fills."""

from collections.abc import Callable
from functools import partial
from typing import Any

from napari import Viewer
from napari.layers import Image, Layer
from napari.utils.events import Event

from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui import reader
from napari_hueseg.gui.inputs import PATH, RESULT, SCENE, Choice
from napari_hueseg.gui.outputs import OF_IMAGE, fits
from napari_hueseg.gui.placement import Placement
from napari_hueseg.gui.runner import Runner
from napari_hueseg.image.slide import Slide, sides
from napari_hueseg.study.screen import Screen, ShownSlide

type _Pixels = tuple[AnyArray | list[AnyArray], dict[str, Any]]


class SlideLayer:
    """``ready`` is called when a slide has been read, and ``deleted`` when its layer is."""

    def __init__(
        self,
        viewer: Viewer,
        ready: Callable[[], None],
        failed: Callable[[Exception], None],
        deleted: Callable[[], None],
    ) -> None:
        self._viewer, self._ready, self._deleted = viewer, ready, deleted
        self._reader = Runner(failed, shown=False)
        #: The image that shows the slide under review. None while that is loading.
        self.image: Choice | None = None
        #: The slides that were made from the viewer's images.
        self.adopted: set[str] = set()
        self._names: dict[Choice, str] = {}
        #: The study's own layer, and the slide that is in it or on its way.
        self._layer: Image | None = None
        self._slide: Slide | None = None
        self._pixels: _Pixels | None = None
        self._real_names: dict[Layer, str] = {}
        self._loading = ""
        #: Whether it is the study that is changing the viewer's layers just now, and not the user.
        self.is_changing = False
        viewer.layers.events.connect(self._layer_event)

    @property
    def busy(self) -> bool:
        return self._reader.busy

    def name_of(self, image: Choice | None) -> str | None:
        """The slide that an image is, if it is in the study."""
        return None if image is None else self._names.get(image)

    def is_own(self, layer: Layer) -> bool:
        return layer is self._layer

    def adopt(self, image: Choice, name: str) -> None:
        if all(layer in self._viewer.layers for layer in image.layers):
            self._names[image] = name
        self.adopted.add(name)

    def hand_over(self) -> None:
        """Make the study's layer the user's, so that it stays when the study is closed."""
        self._layer = None

    def cancel(self) -> None:
        self._reader.cancel()
        self._slide = self._pixels = None

    def forget(self) -> None:
        """The study is closed."""
        self.cancel()
        self._names, self.adopted = {}, set()
        self.show(None)

    def show(self, screen: Screen | None) -> None:
        self.is_changing = True
        try:
            self._show(screen)
        finally:
            self.is_changing = False

    def _show(self, screen: Screen | None) -> None:
        shown, known = (screen.shown, screen.study.by_name) if screen else (None, {})
        if screen and screen.activity and not screen.slides:
            return self._announce(f"{screen.activity}…")
        if self._layer is not None and self.name_of(Choice((self._layer,))) not in known:
            self._remove()
        self._names = {image: name for image, name in self._names.items() if name in known}
        theirs = {n: i for i, n in self._names.items() if not self.is_own(i.layers[0])}
        self.image = None
        if shown is None or shown.name in theirs:
            self.cancel()
            self.image = theirs[shown.name] if shown else None
        elif shown.image is None:
            self.cancel()
            if not shown.is_loading:
                self._remove()
        elif shown.image is not self._slide:
            self._slide, self._pixels = shown.image, None
            self._reader.start(partial(reader.layer_of, shown.image, ""), self._was_read)
        elif self._pixels is not None:
            self.image = Choice((self._put(shown, *self._pixels),))
        self._blind(screen if screen and screen.study.header.settings.blind else None)
        is_loading = shown and self.image is None and (shown.is_loading or self.busy)
        return self._announce(f"Loading {shown.title}…" if shown and is_loading else "")

    def _was_read(self, pixels: _Pixels) -> None:
        self._pixels = pixels
        self._ready()

    def _put(
        self, shown: ShownSlide, data: AnyArray | list[AnyArray], looks: dict[str, Any]
    ) -> Image:
        viewer, size, entry = self._viewer, shown.pixel_size, shown.record.entry
        file = {PATH: str(shown.record.path), SCENE: entry.scene}
        metadata = looks["metadata"] | (file if shown.title == shown.name else {})
        looks = looks | {"name": shown.title, "metadata": metadata, "scale": sides(size)}
        looks["units"] = "µm" if size else "pixel"
        levels, layer = data if isinstance(data, list) else [data], self._layer
        is_same = (
            layer is not None and (layer.data[0] if layer.multiscale else layer.data) is levels[0]
        )
        if layer is not None and not self._can_take(layer, levels, bool(size), is_same):
            self._remove()
            layer = None
        if layer is None:
            layer = self._layer = Image(data, **looks)
            self._names[Choice((layer,))] = shown.name
            active = viewer.layers.selection.active
            viewer.layers.insert(0, layer)
            viewer.layers.selection.active = active or layer
        elif not is_same:
            self._names[Choice((layer,))] = shown.name
            layer.data, layer.visible = data, True
            layer.contrast_limits_range = layer.contrast_limits = looks["contrast_limits"]
        elif tuple(layer.scale) == looks["scale"]:
            looks["scale"] = None
        if (layer.name, layer.metadata.get(PATH)) != (shown.title, metadata.get(PATH)):
            layer.name, layer.metadata = shown.title, metadata
        if looks["scale"]:
            layer.scale = looks["scale"]
            low, high = layer.extent.world
            viewer.scene.camera.center = (0, *(low + high) / 2)
            viewer.scene.camera.zoom = 0.95 * min(viewer.canvas.size / (high - low + layer.scale))
        return layer

    def _can_take(self, layer: Image, levels: list[AnyArray], calibrated: bool, same: bool) -> bool:
        """napari takes far longer to replace a layer, but other widgets' results go with it."""
        has_results = any(other.metadata.get(OF_IMAGE) for other in self._viewer.layers)
        has_units = Placement.of(layer).pixel_size is not None
        return has_units == calibrated and (same or (fits(layer, levels) and not has_results))

    def _remove(self) -> None:
        layer, self._layer = self._layer, None
        if layer is not None:
            self._names.pop(Choice((layer,)), None)
            self._viewer.layers.remove(layer)

    def _blind(self, screen: Screen | None) -> None:
        """Other layers may be named after a slide, as the user's images and their results are."""
        if screen is None:
            for layer, name in self._real_names.items():
                layer.name = name
            self._real_names = {}
            return
        for layer in self._viewer.layers:
            is_drawn = RESULT in layer.metadata and not layer.metadata.get(OF_IMAGE)
            if is_drawn or layer is self._layer or layer in self._real_names:
                continue
            is_slide = any(layer in image.layers for image in self._names)
            if is_slide or any(name in layer.name for name in screen.study.by_name):
                self._real_names[layer], layer.name = layer.name, "blinded"
                self._viewer.status = ""

    def _announce(self, sentence: str) -> None:
        if sentence != self._loading:
            text, self._loading = self._viewer.canvas.overlays.text, sentence
            text.text, text.visible = sentence, bool(sentence)

    def _layer_event(self, event: Event) -> None:
        """A layer that is deleted, or given other pixels, is no longer its slide."""
        if event.type in ("removed", "data") and not self.is_changing:
            layer = event.value if event.type == "removed" else event.sources[0]
            self._layer = None if layer is self._layer else self._layer
            self._names = {i: name for i, name in self._names.items() if layer not in i.layers}
            if self.image is not None and layer in self.image.layers:
                self.image = None
                self.cancel()
                self._deleted()

"""What the widgets that work on an image share: choosing it, or opening one."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from magicgui.widgets import ComboBox, Widget
from napari import Viewer
from napari.layers import Layer
from napari.utils.events import Event
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QComboBox, QInputDialog, QWidget

from napari_hueseg.core.errors import HuesegError, SeveralScenes, describe
from napari_hueseg.gui import controls, reader
from napari_hueseg.gui.inputs import PIXEL_SIZE, Choice, choices
from napari_hueseg.gui.memory import kept
from napari_hueseg.gui.outputs import Outputs, to_top
from napari_hueseg.gui.panel import Panel
from napari_hueseg.gui.pixel_size import PixelSizeControl
from napari_hueseg.gui.placement import Placement
from napari_hueseg.io.slides.opening import IMAGE_PATTERNS

IMAGE_FILES = f"Images ({IMAGE_PATTERNS});;All files (*)"


class Dock(Panel):
    """``run`` is what a subclass's main button does."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(viewer)
        self._outputs: dict[Choice, Outputs] = kept(self.viewer, type(self), dict)
        self._menus: list[ComboBox] = []
        self._running: Choice | None = None
        self._chosen_before: Choice | None = None
        self.image = self.menu("Image", "The layer to work on", lambda: choices(self.viewer.layers))
        self.open_button = controls.button(
            "Open…",
            partial(controls.ask_to_open, self, "Open an image", IMAGE_FILES, self.open),
            "Open an image or a slide, with its pixel size. For a folder, pick any file in it.",
        )
        self.open_button.max_width = 60
        self.image_row = controls.group(self.image, self.open_button, row=True, label="Image")
        self.pixel_size = PixelSizeControl(self.viewer, self.placement, self.set_pixel_size)
        self._soon = QTimer(self.native, singleShot=True, interval=120, timeout=self.run)

    def lay_out(self, *widgets: Widget | QWidget, growing: Sequence[Widget | QWidget] = ()) -> None:
        """Show the controls, and start following the viewer's layers."""
        super().lay_out(*widgets, growing=growing)
        events = self.viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            self.listen(event, self._layers_changed)
        # napari collects garbage before it says "removed", which would let the run go on reading.
        self.listen(events.removing, self._stop_if_its_layer_goes)
        self.listen(events, self._layer_event)
        self.image.native.activated.connect(lambda _: self._bring_forward())
        self.image.changed.connect(self._image_chosen)
        self._image_chosen()

    def menu(
        self, label: str, tooltip: str, entries: Callable[[], Sequence[tuple[str, object]]]
    ) -> ComboBox:
        """A list of layers that follows the viewer."""
        made = ComboBox(choices=lambda _: entries(), label=label, tooltip=tooltip)
        made.native.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._menus.append(made)
        return made

    def layers_of(self, *kinds: type[Layer]) -> list[tuple[str, Layer | None]]:
        """Entries for a menu of optional layers."""
        found = [(layer.name, layer) for layer in self.viewer.layers if isinstance(layer, kinds)]
        return [("(none)", None), *found]

    @property
    def busy(self) -> bool:
        """Whether any work is running or about to."""
        return super().busy or bool(self._soon.isActive())

    @property
    def subject(self) -> str:
        """The layer's name, which unlike the file's is a code while a study is blinded."""
        choice: Choice | None = self.image.value
        return "" if choice is None else str(choice.layers[0].name)

    def run(self) -> None:
        raise NotImplementedError

    def run_soon(self, *_: object) -> None:
        """Run once the user pauses."""
        if not self._closed:
            self._soon.start()

    def image_changed(self) -> None:
        """Called when another image is chosen."""

    def placement(self) -> Placement | None:
        """Where the chosen image lies, if there is one."""
        choice: Choice | None = self.image.value
        return None if choice is None else choice.picture().placement

    def set_pixel_size(self, size: float | None) -> None:
        """Give the chosen image a pixel size in every widget, or with None that of its file."""
        with self.telling():
            layer = self.chosen().layers[0]
            layer.metadata = layer.metadata | {PIXEL_SIZE: size}

    def pixel_size_changed(self) -> None:
        """Called when the chosen image's pixel size may be another."""
        placement = self.placement()
        self.pixel_size.show_size(placement.pixel_size if placement else None)

    def _layer_event(self, event: Event) -> None:
        if event.type in ("metadata", "scale", "units", "affine"):
            choice: Choice | None = self.image.value
            if choice and choice.layers[0] in event.sources:
                self.pixel_size_changed()

    @property
    def _choices(self) -> list[Choice]:
        return [choice for choice in self.image.choices if choice is not None]

    def chosen(self) -> Choice:
        """The chosen image."""
        choice: Choice | None = self.image.value
        if choice is None:
            raise HuesegError("Open an image first, or try File > Open Sample > hueseg.")
        return choice

    def outputs(self, choice: Choice) -> Outputs:
        """This widget's layers for an image."""
        return self._outputs.setdefault(choice, Outputs(self.viewer, choice.layers[0].name))

    def start[T](self, choice: Choice, work: Callable[[], T], done: Callable[[T], None]) -> None:
        """Work on an image, unless its layer is deleted or given other pixels meanwhile."""
        self._soon.stop()
        self._running, arrays = choice, [layer.data for layer in choice.layers]

        def if_unchanged(result: T) -> None:
            if all(layer.data is data for layer, data in zip(choice.layers, arrays, strict=True)):
                done(result)

        self.runner.start(work, if_unchanged)

    def open(self, path: Path, scene: str | None = None) -> None:
        """Open a file as the command would, and choose it unless it is a mask."""
        path = next((folder for folder in path.parents if folder.suffix.lower() == ".zarr"), path)

        def add(layers: list[reader.LayerData]) -> None:
            ((data, looks, kind),) = layers
            layer = self.viewer.add_layer(Layer.create(data, looks, kind))
            if kind == "image":
                self.image.value = Choice((layer,))

        def ask_for_scene(error: Exception) -> None:
            if not isinstance(error, SeveralScenes):
                return self._failed(error)
            question = "This file holds several sections. Which one?"
            name, chosen = QInputDialog.getItem(
                self.native, "hueseg", question, list(error.scenes), 0, False
            )
            return self.open(path, name) if chosen else None

        under = [choice.picture().placement for choice in self._choices]
        self.start_on_files(partial(reader.read, path, scene, under), add, ask_for_scene)

    def _run_failed(self, error: Exception) -> None:
        if self._running is None or isinstance(error, HuesegError):
            return self._failed(error)
        self.say(f"Cannot process {self._running.title}:", describe(error))

    def _parent_changed(self) -> None:
        super()._parent_changed()
        if self._closed:
            self._soon.stop()

    def _bring_forward(self) -> None:
        """Put the chosen image and its results above any other, and lay down the brush."""
        choice, layers = self.chosen(), self.viewer.layers
        if any(other.layers[0] not in choice.layers for other in self._choices):
            to_top(layers, [a for a in layers if a in choice.layers or a in self.outputs(choice)])
            layers.selection.active = choice.layers[0]

    def _stop_if_its_layer_goes(self, event: Event) -> None:
        if self._running and self.viewer.layers[event.index] in self._running.layers:
            self.runner.cancel()
            self._running = None

    def _layers_changed(self, _: object = None) -> None:
        def is_gone(choice: Choice) -> bool:
            return any(layer not in self.viewer.layers for layer in choice.layers)

        for choice in list(filter(is_gone, self._outputs)):
            del self._outputs[choice]
        before, chosen = self.image.choices, self.image.value
        for menu in self._menus:
            # magicgui goes by the entries' text, so renaming a layer would silently choose another.
            with menu.changed.blocked():
                value = menu.value
                menu.native.clear()
                menu.reset_choices()
                if value in menu.choices:
                    menu.value = value
        # When the third of three channels arrives, the three together become the likeliest choice.
        ways = [c for c in self._choices if chosen and chosen.layers[0] in c.layers]
        if ways and ways[0] not in before:
            self.image.value = ways[0]
        self._image_chosen()

    def _image_chosen(self) -> None:
        if self.image.value != self._chosen_before:
            self._chosen_before = self.image.value
            self.image_changed()
            self.pixel_size_changed()

"""What the three widgets share: choosing or opening an image, workers, and a line of status."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from magicgui.widgets import ComboBox, Container
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QComboBox, QFrame, QScrollArea

from napari_hueseg.base.errors import HuesegError, describe
from napari_hueseg.base.files import refuse_overwriting
from napari_hueseg.gui import controls, reader
from napari_hueseg.gui.inputs import Choice, choices, path_of
from napari_hueseg.gui.memory import kept
from napari_hueseg.gui.outputs import Outputs, to_top
from napari_hueseg.gui.runner import Runner
from napari_hueseg.io.opening import READERS

T = TypeVar("T")

_IMAGE_FILES = f"Images ({' '.join(f'*{e}' for e in READERS)} zarr.json .zattrs);;All files (*)"


class Dock(Container[Any]):
    """The base of the widgets. ``run`` is what a subclass's main button does."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(labels=False)
        # napari's proxy would wrap this package's arrays too, since its name starts with "napari".
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        self._outputs: dict[Choice, Outputs] = kept(self.viewer, type(self), dict)
        self._closed = False
        self._menus: list[ComboBox] = []
        self._running: Choice | None = None
        self._chosen_before: Choice | None = None
        self.image = self.menu("Image", "The layer to work on", lambda: choices(self.viewer.layers))
        self.open_button = controls.button(
            "Open…",
            partial(controls.ask_to_open, self, "Open an image", _IMAGE_FILES, self.open),
            "Open an image or a slide, with its pixel size. For a folder, pick any file in it.",
        )
        self.open_button.max_width = 60
        self.image_row = controls.group(self.image, self.open_button, row=True, label="Image")
        self.message = controls.text()
        #: Previews replace one another, but must not stop a file from being written.
        self.runner, self.files = Runner(self._run_failed), Runner(self._failed)
        self.runner.cancel_button.clicked.connect(lambda: self.say("Cancelled."))
        self.files.cancel_button.clicked.connect(lambda: self.say("Cancelled."))
        self._soon = QTimer(self.native, singleShot=True, interval=120, timeout=self.run)

    def lay_out(self, *widgets: Any) -> None:
        """Show these in a column that scrolls, above the status line, and start listening."""
        self.body = controls.group(*widgets)
        self.body.native.layout().addStretch()
        scroll = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(self.body.native)
        scroll.setMinimumWidth(320)
        self.extend([self.message, self.runner, self.files])
        self.native.layout().insertWidget(0, scroll, 1)
        self.margins = (4, 4, 4, 4)
        events = self.viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self._layers_changed)
        self.native.destroyed.connect(lambda *_, gone=self._layers_changed: events.disconnect(gone))
        self.native_parent_changed.connect(self._parent_changed)
        self.image.native.activated.connect(lambda _: self._bring_forward())
        self.image.changed.connect(self._image_chosen)
        self._image_chosen()

    def menu(self, label: str, tooltip: str, entries: Callable[[], Sequence[Any]]) -> Any:
        """A list of layers that follows the viewer."""
        made = ComboBox(choices=lambda _: entries(), label=label, tooltip=tooltip)
        made.native.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._menus.append(made)
        return made

    def layers_of(self, *kinds: Any) -> list[tuple[str, Any]]:
        """Entries for a menu of optional layers."""
        found = [(layer.name, layer) for layer in self.viewer.layers if isinstance(layer, kinds)]
        return [("(none)", None), *found]

    @property
    def busy(self) -> bool:
        """Whether any work is running or about to."""
        return self.runner.busy or self.files.busy or bool(self._soon.isActive())

    def run(self) -> None:
        raise NotImplementedError

    def run_soon(self, *_: object) -> None:
        """Run once the user pauses."""
        if not self._closed:
            self._soon.start()

    def image_changed(self) -> None:
        """Called when another image is chosen."""

    def closed(self) -> None:
        """Called when the user closes the dock."""

    def say(self, *sentences: str) -> None:
        self.message.value = " ".join(filter(None, sentences))

    def chosen(self) -> Choice:
        """The chosen image."""
        choice: Choice | None = self.image.value
        if choice is None:
            raise HuesegError("Open an image first, or try File > Open Sample > hueseg.")
        return choice

    def outputs(self, choice: Choice) -> Outputs:
        """This widget's layers for an image."""
        return self._outputs.setdefault(choice, Outputs(self.viewer, choice.layers[0].name))

    @contextmanager
    def telling(self) -> Iterator[None]:
        """Show what the user can put right in the status line, instead of raising it."""
        try:
            yield
        except (HuesegError, OSError) as error:
            self._failed(error)

    def start(self, choice: Choice, work: Callable[[], T], done: Callable[[T], None]) -> None:
        """Work on an image, unless its layer is deleted meanwhile."""
        self._soon.stop()
        self._running = choice
        self.runner.start(work, done)

    def start_on_files(self, work: Callable[[], T], done: Callable[[T], None]) -> None:
        """Work on files. Unlike a preview, this is never replaced by a later job."""
        if self.files.busy:
            return self.say("Wait for the files that are being worked on, or press Cancel.")
        self.files.start(work, done)

    def save(self, path: Path, write: Callable[[Path], None]) -> None:
        """Write a file on a worker, but never over an image that is open."""
        with self.telling():
            opened = map(path_of, self.viewer.layers)
            refuse_overwriting(path, filter(None, opened))
            self.start_on_files(partial(write, path), lambda _: self.say(f"Saved {path.name}."))

    def open(self, path: Path) -> None:
        """Open a file as the command would, and choose it."""
        path = next((folder for folder in path.parents if folder.suffix.lower() == ".zarr"), path)

        def add(layers: list[reader.LayerData]) -> None:
            self.image.value = Choice((self.viewer.add_image(layers[0][0], **layers[0][1]),))

        self.start_on_files(partial(reader.read, path), add)

    def _failed(self, error: Exception) -> None:
        self.say(describe(error))

    def _run_failed(self, error: Exception) -> None:
        if self._running is None or isinstance(error, HuesegError):
            return self._failed(error)
        self.say(f"Cannot process {self._running.title}:", describe(error))

    def _parent_changed(self) -> None:
        """napari closes a dock by taking its widget out, which then lives on unseen."""
        self._closed = self.native.parent() is None
        if self._closed:
            self._soon.stop()
            self.runner.cancel()
            self.files.cancel()
            self.closed()

    def _bring_forward(self) -> None:
        """Put the chosen image and its results above any other, and lay down the brush."""
        choice, layers = self.chosen(), self.viewer.layers
        if any(other.layers[0] not in choice.layers for other in self.image.choices):
            to_top(layers, [a for a in layers if a in choice.layers or a in self.outputs(choice)])
            layers.selection.active = choice.layers[0]

    def _layers_changed(self, _: object = None) -> None:
        def is_gone(choice: Choice) -> bool:
            return any(layer not in self.viewer.layers for layer in choice.layers)

        if self._running and is_gone(self._running):
            self.runner.cancel()
            self._running = None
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
        ways = [c for c in self.image.choices if chosen and chosen.layers[0] in c.layers]
        if ways and ways[0] not in before:
            self.image.value = ways[0]
        self._image_chosen()

    def _image_chosen(self) -> None:
        if self.image.value != self._chosen_before:
            self._chosen_before = self.image.value
            self.image_changed()

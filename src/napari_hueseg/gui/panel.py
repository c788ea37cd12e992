"""What all widgets share: a column of controls, workers, and a line of status."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from magicgui.widgets import Container, Widget
from napari import Viewer
from psygnal import SignalInstance
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QFrame, QScrollArea, QWidget

from napari_hueseg.core.errors import HuesegError, describe
from napari_hueseg.core.files import refuse_overwriting
from napari_hueseg.gui import controls
from napari_hueseg.gui.docks import share_tabs
from napari_hueseg.gui.inputs import path_of
from napari_hueseg.gui.manual import show_page
from napari_hueseg.gui.memory import when_destroyed
from napari_hueseg.gui.runner import Runner


class Panel(Container[Widget]):
    """The base of the widgets."""

    #: For the heading: the name of an icon, what the widget is for, and its page of the manual.
    icon, summary, page = "segment", "", "segmenting.md"

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(labels=False)
        # napari's proxy would wrap this package's arrays too, since its name starts with "napari".
        self.viewer = inspect.unwrap(viewer)
        self._closed = False
        self._listening: list[tuple[SignalInstance, Callable[..., object]]] = []
        self._docked = QTimer(self.native, singleShot=True, interval=0, timeout=self._share_tabs)
        self.message = controls.text()
        #: Previews replace one another, but must not stop a file from being written.
        self.runner, self.files = Runner(self._run_failed), Runner(self._failed)
        self.runner.cancel_button.clicked.connect(lambda: self.say("Cancelled."))
        self.files.cancel_button.clicked.connect(lambda: self.say("Cancelled."))

    def lay_out(self, *widgets: Widget | QWidget, growing: Sequence[Widget | QWidget] = ()) -> None:
        """Show these in a column that scrolls, in which the ``growing`` take the free height."""
        self.body, self._parts = controls.group(), widgets
        for widget in widgets:
            stretch = 100 * any(widget is other for other in growing)
            self.body.native.layout().addWidget(getattr(widget, "native", widget), stretch)
        self.body.native.layout().addStretch(1)
        scroll = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(self.body.native)
        scroll.setMinimumWidth(320)
        self.extend([self._heading(), self.message, self.runner, self.files])
        self.native.layout().insertWidget(1, scroll, 1)
        self.native.layout().setSpacing(4)
        self.margins = (4, 4, 4, 4)
        self.native_parent_changed.connect(self._parent_changed)
        when_destroyed(self.native, partial(_disconnect, self._listening))

    def listen(self, signal: SignalInstance, action: Callable[..., object]) -> None:
        """Connect to something that outlasts this widget, until the widget is closed."""
        self._listening.append((signal, action))
        signal.connect(action)

    @property
    def busy(self) -> bool:
        """Whether any work is running or about to."""
        return self.runner.busy or self.files.busy

    def closed(self) -> None:
        """Called when the user closes the dock."""

    def say(self, *sentences: str) -> None:
        self.message.value = " ".join(filter(None, sentences))

    @contextmanager
    def telling(self) -> Iterator[None]:
        """Show what the user can put right in the status line, instead of raising it."""
        try:
            yield
        except (HuesegError, OSError) as error:
            self._failed(error)

    def start_on_files[T](
        self,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[Exception], None] | None = None,
    ) -> None:
        """Work on files. Unlike a preview, this is never replaced by a later job."""
        with self.telling():
            self.refuse_during_files()
            self.files.start(work, done, failed)

    def refuse_during_files(self) -> None:
        """Raise if files are being worked on."""
        if self.files.busy:
            raise HuesegError("Wait for the files that are being worked on, or press Cancel.")

    @property
    def subject(self) -> str:
        """The name of what the widget works on, if it has one."""
        return ""

    def ask_to_save(self, what: str, kinds: str, then: Callable[[Path], None]) -> None:
        """Ask where to save something of the subject's."""
        controls.ask_to_save(self, what, self.subject, kinds, then)

    def save(self, path: Path, write: Callable[[Path], None]) -> None:
        """Write a file on a worker, but never over an image that is open."""
        with self.telling():
            opened = map(path_of, self.viewer.layers)
            refuse_overwriting(path, filter(None, opened))
            self.start_on_files(partial(write, path), lambda _: self.say(f"Saved {path.name}."))

    def _heading(self) -> Widget:
        picture = controls.text()
        picture.native.setPixmap(controls.icon(self.icon).pixmap(18, 18))
        picture.native.setFixedWidth(22)
        self.manual_button = controls.button(
            "Manual", lambda: show_page(self.page, self.native), "Read this widget's page", "help"
        )
        self.manual_button.native.setFixedWidth(80)
        return controls.group(picture, controls.text(self.summary), self.manual_button, row=True)

    def _share_tabs(self) -> None:
        share_tabs(self.viewer, self)

    def _failed(self, error: Exception) -> None:
        self.say(describe(error))

    def _run_failed(self, error: Exception) -> None:
        self._failed(error)

    def _parent_changed(self) -> None:
        """napari closes a dock by taking its widget out, which then lives on unseen."""
        self._closed = self.native.parent() is None
        if self._closed:
            _disconnect(self._listening)
            self.runner.cancel()
            self.files.cancel()
            self.closed()
        else:
            self._docked.start()


def _disconnect(pairs: list[tuple[SignalInstance, Callable[..., object]]]) -> None:
    while pairs:
        signal, action = pairs.pop()
        signal.disconnect(action)

"""Works the Bone and Study widgets with the mouse and the keys, in a real viewer."""

from functools import partial

import numpy as np
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QKeyEvent, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QAction, QApplication, QOpenGLWidget
from scenes import dab_places

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
PLAIN, SHIFT = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ShiftModifier
CONTROL = Qt.KeyboardModifier.ControlModifier


class User:
    """``until`` processes events until a condition holds. Places are (x, y) in the image."""

    def __init__(self, viewer, until, *names):
        self.viewer, self.until = viewer, until
        viewer.window.resize(1366, 768)
        self.widgets = {
            name: viewer.window.add_plugin_dock_widget("napari-hueseg", name)[1] for name in names
        }
        self.bone, self.listing = self.widgets.get("Bone"), self.widgets.get("Study")
        self.canvas = viewer.window.main_menu.window().findChild(QOpenGLWidget)
        self.wait()

    @property
    def session(self):
        return self.bone.session

    @property
    def shown(self):
        return self.session.screen.shown

    @property
    def marks(self):
        return self.shown.record.entry.marks

    @property
    def row(self):
        assert self.shown.is_current, self.shown.error
        (row,) = self.bone.results.rows
        return row

    @property
    def layers(self):
        return [layer.name for layer in self.viewer.layers]

    def wait(self):
        def is_still():
            QApplication.processEvents()
            return not any(widget.busy for widget in self.widgets.values())

        self.until(is_still)

    def control(self, text):
        """The one button or menu entry with this text that is not hidden."""
        found = [
            control
            for widget in self.widgets.values()
            for control in widget.native.findChildren((QAbstractButton, QAction))
            if control.text() == text
            and (
                control.parent().parent() if isinstance(control, QAction) else control
            ).isVisibleTo(widget.native)
        ]
        assert len(found) == 1, f"{len(found)} controls say {text}"
        return found[0]

    def press(self, *texts, wait=True):
        for text in texts:
            control = self.control(text)
            assert control.isEnabled(), text
            control.trigger() if isinstance(control, QAction) else control.click()
            if wait:
                self.wait()

    def choose(self, menu, text):
        menu = getattr(menu, "native", menu)
        menu.setCurrentText(text)
        assert menu.currentText() == text
        menu.activated.emit(menu.currentIndex())
        self.wait()

    def key(self, letter, modifier=PLAIN, wait=True):
        QTest.keyClick(self.canvas, letter, modifier)
        if wait:
            self.wait()

    def repeat(self, letter):
        """What the system sends while a key is held."""
        for kind in (QEvent.Type.KeyRelease, QEvent.Type.KeyPress):
            event = QKeyEvent(kind, ord(letter.upper()), PLAIN, letter, True)
            QApplication.sendEvent(self.canvas, event)

    def hold(self, letter, *modifiers):
        """Hold a key whose repeats Qt does not mark, with each of these modifiers in turn."""
        for modifier in modifiers:
            for kind in (QEvent.Type.KeyPress, QEvent.Type.KeyRelease):
                event = QKeyEvent(kind, ord(letter.upper()), modifier, letter)
                QApplication.sendEvent(self.canvas, event)
        self.wait()

    def drag(self, *places, wait=True):
        """From the first place through the others. One place is a click."""
        first, *rest = points = [self._on_screen(*place) for place in places]
        away = first + QPoint(1, 1)
        for point in (away, first) if self.bone.canvas.shapes.is_drawing else ():
            self.until(
                partial(self._moves_to, point, tuple(self.viewer.cursor.position), NO_BUTTON)
            )
        self._mouse(QEvent.Type.MouseButtonPress, first, LEFT, LEFT)
        for point in rest:
            self.until(partial(self._moves_to, point, tuple(self.viewer.cursor.position)))
        self._mouse(QEvent.Type.MouseButtonRelease, points[-1], LEFT, NO_BUTTON)
        if wait:
            self.wait()

    def click(self, *places, wait=True):
        for place in places:
            self.drag(place, wait=False)
            QApplication.processEvents()
        if wait:
            self.wait()

    def add_class(self, name):
        QTest.keyClicks(self.bone.teach.new_name.native, f"{name}\r")
        self.wait()

    def dab(self, truth):
        """A few dabs of bone, which is label 1, and of the rest."""
        places = list(dab_places(np.where(truth == 1, 1, 2)))
        for text, label in (("Mark bone", 1), ("Mark other", 2)):
            self.press(text)
            self.bone.teach.brush.value = 7
            self.click(*((x + 0.5, y + 0.5) for own, (y, x), _ in places if own == label))

    def rectangle(self, left, top, right, bottom):
        self.viewer.layers["ROIs"].add_rectangles([np.array([[top, left], [bottom, right]]) - 0.5])
        self.wait()

    def _moves_to(self, point, start, held=LEFT):
        """vispy and napari drop moves that follow each other closely."""
        self._mouse(QEvent.Type.MouseMove, point, NO_BUTTON, held)
        return tuple(self.viewer.cursor.position) != start

    def _on_screen(self, x, y):
        camera = self.viewer.scene.camera
        world = self.bone.image.value.layers[0].data_to_world((y - 0.5, x - 0.5))
        down, across = (np.array(world) - camera.center[1:]) * camera.zoom
        return QPoint(
            round(self.canvas.width() / 2 + across), round(self.canvas.height() / 2 + down)
        )

    def _mouse(self, kind, point, button, held):
        on_desktop = QPointF(self.canvas.mapToGlobal(point))
        event = QMouseEvent(kind, QPointF(point), on_desktop, button, held, PLAIN)
        QApplication.sendEvent(self.canvas, event)

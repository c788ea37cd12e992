"""The key to a map's colours."""

from magicgui.widgets import Container, Widget
from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QImage, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from napari_hueseg.gui import controls
from napari_hueseg.methods.maps import Key

_BAR, _LINE = 16, 16


class KeyView(Container[Widget]):
    """A caption over a bar of colours with their values. Hidden while there is no key."""

    def __init__(self) -> None:
        self.caption, self.bar = controls.text(), _Bar()
        super().__init__(widgets=[self.caption], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(1)
        self.native.layout().addWidget(self.bar)
        self.hide()

    def show_key(self, key: Key | None) -> None:
        self.bar.key, self.visible = key, key is not None
        if key is not None:
            self.caption.value = key.caption
            self.bar.update()


class _Bar(QWidget):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.key: Key | None = None
        self.setFixedHeight(_BAR + _LINE)

    def paintEvent(self, _: QPaintEvent) -> None:
        if self.key is None:
            return
        (strips, count, _depth), pixels = self.key.colours.shape, self.key.colours.tobytes()
        colours = QImage(pixels, count, strips, 3 * count, QImage.Format.Format_RGB888)
        with QPainter(self) as painter:
            painter.drawImage(QRect(0, 0, self.width(), _BAR), colours)
            for place, words in self.key.ticks.items():
                width = painter.fontMetrics().horizontalAdvance(words) + 2
                left = min(max(round(place * self.width()) - width // 2, 0), self.width() - width)
                painter.drawText(left, _BAR, width, _LINE, Qt.AlignmentFlag.AlignCenter, words)

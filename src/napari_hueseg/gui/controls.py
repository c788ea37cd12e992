"""Small pieces that the widgets are built from."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from magicgui.widgets import Container, FloatSpinBox, Label, PushButton, Table
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import (
    QFileDialog,
    QHeaderView,
    QMessageBox,
    QSizePolicy,
    QStyledItemDelegate,
    QTableWidgetItem,
)
from superqt import QCollapsible

LABEL_FILES = (
    "OME-TIFF (*.ome.tif);;OME-Zarr (*.ome.zarr);;PNG (*.png);;Outlines for QuPath (*.geojson)"
)


def button(text: str, action: Callable[[], Any], tooltip: str) -> PushButton:
    made = PushButton(text=text, tooltip=tooltip)
    made.clicked.connect(lambda: action())
    return made


def text(value: str = "", *, bold: bool = False) -> Label:
    """A wrapping label that never takes a user's words for HTML."""
    made = Label(value=value)
    made.native.setTextFormat(Qt.TextFormat.PlainText)
    made.native.setWordWrap(True)
    made.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    if bold:
        made.native.setStyleSheet("font-weight: bold")
    return made


def number(
    label: str, tooltip: str, suffix: str = "", zero: str = "", decimals: int = 1, **limits: Any
) -> Any:
    """A spin box with a unit, which says ``zero`` at its minimum."""
    made = FloatSpinBox(label=label, tooltip=tooltip, **limits)
    made.native.setDecimals(decimals)
    made.native.setSuffix(suffix)
    made.native.setSpecialValueText(zero)
    made.native.setKeyboardTracking(False)
    return made


def group(*widgets: Any, row: bool = False, labels: bool = False, label: str = "") -> Any:
    """Widgets in a column or a row, with no margin."""
    layout = "horizontal" if row else "vertical"
    made: Any = Container(widgets=widgets, layout=layout, labels=labels, label=label)
    made.margins = (0, 0, 0, 0)
    made.native.layout().setSpacing(3)
    return made


def folded(title: str, *widgets: Any) -> Any:
    """Labelled controls behind a heading that opens them."""
    made, fold = group(), QCollapsible(title)
    made.body = group(*widgets, labels=True)
    fold.addWidget(made.body.native)
    fold.layout().setContentsMargins(0, 0, 0, 0)
    made.native.layout().addWidget(fold)
    return made


def swatch(colour: Sequence[int]) -> QIcon:
    square = QPixmap(12, 12)
    square.fill(QColor(*map(int, colour[:3])))
    return QIcon(square)


def table() -> Any:
    """A read-only table, hidden until it is filled."""
    made = Table()
    made.read_only = True
    made.native.setItemDelegate(QStyledItemDelegate(made.native))  # magicgui's rewrites numbers
    made.native.verticalHeader().hide()
    made.native.verticalHeader().setDefaultSectionSize(20)
    made.native.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    made.native.horizontalHeader().setStretchLastSection(True)
    made.hide()
    return made


def fill(target: Any, header: Sequence[str], rows: Sequence[Sequence[str]], most: int) -> None:
    """Put text in a table, and make it as high as ``most`` of its rows."""
    native = target.native
    native.clear()
    native.setColumnCount(len(header))
    native.setRowCount(len(rows))
    native.setHorizontalHeaderLabels(header)
    for y, cells in enumerate(rows):
        for x, cell in enumerate(cells):
            native.setItem(y, x, QTableWidgetItem(cell))
    bars = native.horizontalHeader().sizeHint().height() + 4 + 12 * (len(header) > 3)
    native.setFixedHeight(
        bars + native.verticalHeader().defaultSectionSize() * min(len(rows), most)
    )
    target.visible = bool(rows)


def confirmed(parent: Any, question: str) -> bool:
    answer = QMessageBox.question(parent.native, "hueseg", question)
    return bool(answer == QMessageBox.StandardButton.Yes)


def ask_to_open(parent: Any, title: str, kinds: str, then: Callable[[Path], None]) -> None:
    if name := QFileDialog.getOpenFileName(parent.native, title, "", kinds)[0]:
        then(Path(name))


def ask_to_save(parent: Any, title: str, kinds: str, then: Callable[[Path], None]) -> None:
    """The chosen kind's extension is added before the dialog asks about overwriting."""
    dialog = QFileDialog(parent.native, title, "", kinds)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)

    def use_extension(kind: str) -> None:
        dialog.setDefaultSuffix(kind.partition("*.")[2].rstrip(")"))

    use_extension(kinds.split(";;")[0])
    dialog.filterSelected.connect(use_extension)
    if dialog.exec():
        then(Path(dialog.selectedFiles()[0]))

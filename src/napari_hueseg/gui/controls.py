"""Small pieces that the widgets are built from."""

import html
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from magicgui.widgets import Container, FloatSpinBox, Label, PushButton, Table, Widget
from napari.resources import ICONS, get_colorized_svg
from qtpy.QtCore import QEvent, QLocale, QObject, Qt
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap
from qtpy.QtSvg import QSvgRenderer
from qtpy.QtWidgets import (
    QDoubleSpinBox,
    QFileDialog,
    QHeaderView,
    QMenu,
    QMessageBox,
    QSizePolicy,
    QStyledItemDelegate,
    QTableView,
    QTableWidgetItem,
    QTabWidget,
)

LABEL_FILES = (
    "OME-TIFF (*.ome.tif);;OME-Zarr (*.ome.zarr);;PNG (*.labels.png);;"
    "Outlines for QuPath (*.geojson)"
)
TABLE_FILES = "Table (*.csv)"
#: A grey that shows on both of napari's themes.
_ICON_COLOUR = "#9aa3ad"


def icon(name: str) -> QIcon:
    """One of napari's icons, such as "paint", or that of a widget, such as "bone"."""
    file = ICONS.get(name) or Path(__file__).with_name("icons") / f"{name}.svg"
    drawing = QSvgRenderer(get_colorized_svg(file, _ICON_COLOUR).encode())
    picture = QPixmap(48, 48)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        drawing.render(painter)
    return QIcon(picture)


def button(text: str, action: Callable[[], object], tooltip: str, icon: str = "") -> PushButton:
    made = _with_icon(PushButton(text=text, tooltip=plain_tip(tooltip)), icon)
    made.clicked.connect(lambda: action())
    return made


def toggle(text: str, action: Callable[[bool], object], tooltip: str, icon: str = "") -> PushButton:
    """A button that stays down. ``action`` is told whether a press has left it so."""
    made = button(text, lambda: action(made.native.isChecked()), tooltip, icon)
    made.native.setCheckable(True)
    return made


def _with_icon(made: PushButton, name: str) -> PushButton:
    if name:
        made.native.setIcon(icon(name))
    return made


def menu_button(
    title: str, actions: Mapping[str, Callable[[], object]], tooltip: str = ""
) -> PushButton:
    """A button that opens a list of things to do."""
    made = PushButton(text=title, tooltip=tooltip)
    menu = QMenu(made.native)
    for name, action in actions.items():
        menu.addAction(name).triggered.connect(lambda _=False, act=action: act())
    made.native.setMenu(menu)
    return made


def text(value: str = "", *, bold: bool = False) -> Label:
    """A wrapping label that never takes a user's words for HTML."""
    made = Label(value=value)
    _plain(made)
    if bold:
        made.native.setStyleSheet("font-weight: bold")
    return made


def _plain(label: Label) -> None:
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setWordWrap(True)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)


class _AgainstSlips(QObject):  # type: ignore[misc]
    """A wheel that passes over a number leaves it alone, and 0,5 is 0.5 rather than 5."""

    def eventFilter(self, box: QDoubleSpinBox, event: QEvent) -> bool:
        if event.type() == QEvent.Type.KeyPress and event.text() == ",":
            box.lineEdit().insert(".")
            return True
        if event.type() == QEvent.Type.Wheel:
            event.ignore()
            return True
        return False


class _Limits(TypedDict, total=False):
    value: float
    min: float
    max: float
    step: float


def number(
    label: str,
    tooltip: str,
    suffix: str = "",
    zero: str = "",
    decimals: int = 1,
    **limits: Unpack[_Limits],
) -> FloatSpinBox:
    """A spin box with a unit, which says ``zero`` at its minimum."""
    made = FloatSpinBox(label=label, tooltip=tooltip, **limits)
    made.native.setDecimals(decimals)
    made.native.setSuffix(suffix)
    made.native.setSpecialValueText(zero)
    made.native.setKeyboardTracking(False)
    made.native.setLocale(QLocale.c())
    made.native.installEventFilter(_AgainstSlips(made.native))
    return made


def group(
    *widgets: Widget, row: bool = False, labels: bool = False, label: str = ""
) -> Container[Widget]:
    """Widgets in a column or a row, with no margin."""
    layout = "horizontal" if row else "vertical"
    made: Container[Widget] = Container(layout=layout, labels=labels, label=label)
    made.extend(widgets)  # only then does magicgui line the labels up
    made.margins = (0, 0, 0, 0)
    made.native.layout().setSpacing(3)
    return made


class Folded(Container[Widget]):
    """Labelled controls behind a heading that opens them. Until then Tab passes them by."""

    def __init__(self, title: str, *widgets: Widget) -> None:
        self.heading = toggle(title, self.unfold, "Show or hide these settings")
        self.heading.native.setStyleSheet("background: none; text-align: left; padding: 2px 0")
        self.body = group(*widgets, labels=True)
        super().__init__(widgets=[self.heading, self.body], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(3)
        self.unfold(False)

    def unfold(self, shown: bool = True) -> None:
        self.body.visible = shown
        self.heading.native.setChecked(shown)
        self.heading.native.setIcon(icon("down_arrow" if shown else "right_arrow"))


def swatch(colour: Sequence[int]) -> QIcon:
    square = QPixmap(12, 12)
    square.fill(QColor(*map(int, colour[:3])))
    return QIcon(square)


def table() -> Table:
    """A read-only table, hidden until it is filled."""
    made = Table()
    made.read_only = True
    made.native.setItemDelegate(QStyledItemDelegate(made.native))  # magicgui's rewrites numbers
    tighten(made.native)
    made.hide()
    return made


def tighten(view: QTableView) -> None:
    """Low rows with no numbers, and columns as wide as their text."""
    view.verticalHeader().hide()
    view.verticalHeader().setDefaultSectionSize(20)
    view.horizontalHeader().setResizeContentsPrecision(50)
    view.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    view.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
    view.horizontalHeader().setDefaultSectionSize(50)
    view.setWordWrap(False)


def fill(
    target: Table, header: Sequence[str], rows: Sequence[Sequence[str]], most: int | None = None
) -> None:
    """Put text in a table. It is made as high as ``most`` of its rows, or else can grow."""
    native = target.native
    native.setRowCount(0)
    native.setColumnCount(len(header))
    native.setRowCount(len(rows))
    native.setHorizontalHeaderLabels(header)
    for y, cells in enumerate(rows):
        for x, cell in enumerate(cells):
            native.setItem(y, x, QTableWidgetItem(cell))
    if most is not None:
        bars = native.horizontalHeader().sizeHint().height() + 4 + 12 * (len(header) > 3)
        height = native.verticalHeader().defaultSectionSize() * min(len(rows), most)
        native.setFixedHeight(bars + height)
    target.visible = bool(rows)


def plain_tip(words: str) -> str:
    """A tooltip that wraps, and in which a user's words stay text."""
    return f"<p>{html.escape(words)}</p>"


def tabs(**pages: Container[Widget]) -> QTabWidget:
    made = QTabWidget()
    made.setMinimumHeight(150)
    made.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
    made.setStyleSheet("QTabBar::tab { padding: 2px 7px; }")
    for title, page in pages.items():
        made.addTab(page.native, title)
    return made


class Notice(Label):
    """A coloured line that stands beside numbers and says whether they can be trusted."""

    def __init__(self) -> None:
        super().__init__()
        _plain(self)

    def tell(self, status: str, *sentences: str) -> None:
        """With no status it keeps its height, so that nothing jumps while a result is awaited."""
        if status:
            self.value = " ".join(filter(None, sentences))
        colours = {
            "ok": "background: #cdebc8; color: #111",
            "check": "background: #fde3a7; color: #111",
        }
        self.native.setStyleSheet(f"padding: 3px; {colours.get(status, 'color: transparent')}")


def confirmed(parent: Widget, question: str) -> bool:
    answer = QMessageBox.question(parent.native, "hueseg", plain_tip(question))
    return bool(answer == QMessageBox.StandardButton.Yes)


def ask_to_open(parent: Widget, title: str, kinds: str, then: Callable[[Path], None]) -> None:
    if name := QFileDialog.getOpenFileName(parent.native, title, "", kinds)[0]:
        then(Path(name))


def ask_for_folder(parent: Widget, title: str, then: Callable[[Path], None]) -> None:
    if name := QFileDialog.getExistingDirectory(parent.native, title):
        then(Path(name))


def ask_for_new_folder(parent: Widget, title: str, then: Callable[[Path], None]) -> None:
    if name := QFileDialog.getSaveFileName(parent.native, title, "study")[0]:
        then(Path(name))


def ask_to_save(
    parent: Widget, what: str, of: str, kinds: str, then: Callable[[Path], None]
) -> None:
    """Ask where to save ``what``, and suggest a name that also says what it is ``of``.

    The chosen kind's extension is added before the dialog asks about overwriting. Qt adds it only
    to a name without a dot.
    """
    dialog = QFileDialog(parent.native, f"Save the {what}", "", kinds)
    dialog.selectFile(re.sub(r"[^\w -]", "_", f"{of} {what}").strip())
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)

    def use_extension(kind: str) -> None:
        dialog.setDefaultSuffix(kind.partition("*.")[2].rstrip(")"))

    use_extension(kinds.split(";;")[0])
    dialog.filterSelected.connect(use_extension)
    if dialog.exec():
        then(Path(dialog.selectedFiles()[0]))

"""The table in which classes are measured, named, merged and marked as background."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

from magicgui.widgets import Container, Widget
from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidgetItem

from napari_hueseg.core.types import Array
from napari_hueseg.gui import controls
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.io.tables import short
from napari_hueseg.methods.areas import Row
from napari_hueseg.methods.classes import Classes

NAME, BACKGROUND = 0, 1


class ClassTable(Container[Widget]):
    """``edited`` is given the classes as the user wants them."""

    def __init__(self, edited: Callable[[Classes], None]) -> None:
        self._edited, self._classes = edited, Classes(())
        self._filled: tuple[Classes, str] | None = None
        self.table = controls.table()
        self.merge_button = controls.button(
            "Merge", self._merge, "Make one class of the rows that you have selected"
        )
        self.split_button = controls.button("Unmerge", self._split, "Take all merges back")
        self.caption = controls.text()
        buttons = controls.group(self.merge_button, self.split_button, row=True)
        super().__init__(widgets=[self.caption, self.table, buttons], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(3)
        view, triggers = self.table.native, QAbstractItemView.EditTrigger
        view.setStyleSheet("QTableView::indicator:unchecked { border: 1px solid #9aa3ad; }")
        view.setIconSize(QSize(32, 16))
        view.setToolTip(
            controls.plain_tip(
                "Double-click a name to change it. Beside it are the class's colour in the overlay "
                "and in the image. Shares leave out the background."
            )
        )
        view.setEditTriggers(
            triggers.DoubleClicked | triggers.EditKeyPressed | triggers.AnyKeyPressed
        )
        view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        view.setTabKeyNavigation(False)
        view.horizontalHeader().setStretchLastSection(False)
        view.itemChanged.connect(self._item_changed)
        view.itemSelectionChanged.connect(self._enable_buttons)
        self.hide()

    def show_classes(self, classes: Classes, colours: Array, rows: Sequence[Row]) -> None:
        """``rows`` are the areas in one plane, and are empty while they are being counted."""
        if (
            classes,
            repr((colours, rows)),
        ) == self._filled:  # filling again would end typing and selecting
            self.show()
            return
        view, self._filled, self._classes = (
            self.table.native,
            (classes, repr((colours, rows))),
            classes,
        )
        columns: dict[str, dict[str | float, str]] = {}
        for roi, group in groupby(rows, lambda row: row.get("roi")):
            own, title = list(group), f"{roi} " if roi else ""
            columns[f"{title}%"] = {row["class"]: _percent(float(row["share %"])) for row in own}
            if not math.isnan(float(own[0]["area mm2"])):
                columns[f"{title}mm²"] = {row["class"]: short(row["area mm2"]) for row in own}
        names = dict.fromkeys([*classes.distinct, *(str(row["class"]) for row in rows)])
        cells = [(name, "", *(c.get(name, "") for c in columns.values())) for name in names]
        view.blockSignals(True)
        controls.fill(self.table, ("Class", "Background", *columns), cells, most=7)
        for row in range(len(cells)):
            for column in range(view.columnCount()):
                view.item(row, column).setFlags(_SHOWN)
        overlay = class_colours(len(colours))
        for row, name in enumerate(classes.distinct):
            view.item(row, NAME).setIcon(_swatches(overlay[row], colours[row]))
            view.item(row, NAME).setFlags(_SHOWN | Qt.ItemFlag.ItemIsEditable)
            view.item(row, BACKGROUND).setFlags(_SHOWN | Qt.ItemFlag.ItemIsUserCheckable)
            view.item(row, BACKGROUND).setCheckState(_TICKS[name == classes.background])
        view.blockSignals(False)
        fits = QHeaderView.ResizeMode.ResizeToContents
        view.horizontalHeader().setSectionResizeMode(
            NAME, fits if len(columns) > 2 else QHeaderView.ResizeMode.Stretch
        )
        self.caption.value = f"Plane {rows[0]['plane']}" if rows and "plane" in rows[0] else ""
        self.caption.visible = bool(self.caption.value)
        self._enable_buttons()
        self.show()

    def _selected(self) -> list[str]:
        rows = {index.row() for index in self.table.native.selectedIndexes()}
        return [name for row, name in enumerate(self._classes.distinct) if row in rows]

    def _enable_buttons(self) -> None:
        self.merge_button.enabled = len(self._selected()) > 1
        self.split_button.enabled = self._classes.names != self._classes.distinct

    def _item_changed(self, item: QTableWidgetItem) -> None:
        classes = self._classes
        name = classes.distinct[item.row()]
        if item.column() == NAME:
            self._classes = classes.renamed([name], item.text())
        else:
            ticked = item.checkState() == Qt.CheckState.Checked
            self._classes = replace(classes, background=name if ticked else None)
        self._filled, wanted = None, self._classes
        # The table cannot be filled again while Qt is still reporting the edit of a cell.
        QTimer.singleShot(0, lambda: self._edited(wanted))

    def _merge(self) -> None:
        names = self._selected()
        numbered = Classes.numbered(len(self._classes.names)).names
        typed = (name for name in names if name not in numbered)
        self._edited(self._classes.renamed(names, next(typed, names[0])))

    def _split(self) -> None:
        self._edited(self._classes.unmerged())


_SHOWN = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
_TICKS = Qt.CheckState.Unchecked, Qt.CheckState.Checked


def _percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{share:.1f}"


def _swatches(*colours: Array) -> QIcon:
    picture = QPixmap(16 * len(colours), 16)
    with QPainter(picture) as painter:
        for index, colour in enumerate(colours):
            painter.fillRect(16 * index, 0, 16, 16, QColor(*colour.tolist()))
    return QIcon(picture)

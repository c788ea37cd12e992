"""The Study widget's list of slides, in which animals and groups can be typed."""

from collections.abc import Callable, Mapping

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemDelegate, QHeaderView, QTableView, QWidget

from napari_hueseg.assays.indices import index_of
from napari_hueseg.gui.controls import plain_tip, tighten
from napari_hueseg.io.tables import Row, short, spread
from napari_hueseg.study.model import SlideEntry
from napari_hueseg.study.standing import UNITS, WAITING, codes_of, worst_status

_FIXED = ("slide", "status", "B.Ar/T.Ar", "animal", "group")
#: From this column on, cells can be typed in.
FIRST_TYPED = _FIXED.index("animal")
_TITLES = {
    "slide": "Slide",
    "status": "Status",
    "B.Ar/T.Ar": "Bone %",
    "animal": "Animal",
    "group": "Group",
}
_COLOURS = {"failed": "#e5484d", "missing": "#e5484d", "check": "#e09b12", "accepted": "#30a46c"}


def animal_cells(rows: list[Row]) -> tuple[list[str], list[list[str]]]:
    """The headings and the cells of the table by animal, in brief."""
    heads = ["animal", "group", "status", "B.Ar/T.Ar", "Tb.Wi", "Tb.N", "Tb.Sp", "roi"]
    return heads, [[short(row[head]) for head in heads] for row in rows]


def group_cells(rows: list[Row], hidden: set[str]) -> tuple[list[str], list[list[str]]]:
    """The same for the groups, with a column for each and a line for each index."""
    cells = [[key, *(short(row[key]) for row in rows)] for key in ("roi", "n", "status")]
    for column in rows[0] if rows else ():
        if column.endswith(" mean") and (key := column.removesuffix(" mean")) not in hidden:
            unit = index_of(key).unit
            is_known = unit == "%" or all(row["units"] != UNITS[False] for row in rows)
            title = f"{key} {unit}" if is_known else key
            cells.append([title, *(spread(row[column], row[f"{key} SD"]) for row in rows)])
    return ["Mean ± SD", *(str(row["group"] or "no group") for row in rows)], cells


class Listing(QAbstractTableModel):  # type: ignore[misc]
    """A line for each slide. ``typed`` is called with a slide, a column and its new text."""

    def __init__(self, typed: Callable[[str, str, str], None]) -> None:
        super().__init__()
        self._typed = typed
        self.names: list[str] = []
        self.columns = list(_FIXED)
        self._rows: dict[str, list[Row]] = {}
        self._missing: set[str] = set()
        self._entries: Mapping[str, SlideEntry] = {}

    def show(
        self,
        order: list[str],
        rows: list[Row],
        entries: Mapping[str, SlideEntry],
        missing: set[str],
    ) -> None:
        """The list is only built anew if its lines or columns have changed."""
        own, self._entries = (
            list({key: None for e in entries.values() for key in e.columns}),
            entries,
        )
        is_new = (order, [*_FIXED, *own]) != (self.names, self.columns)
        if is_new:
            self.beginResetModel()
        self.names, self.columns, self._missing = list(order), [*_FIXED, *own], missing
        self._rows = {name: [] for name in order}
        for row in rows:
            self._rows[str(row["slide"])].append(row)
        if is_new:
            self.endResetModel()
        elif order:
            self.dataChanged.emit(self.index(0, 0), self.index(len(order) - 1, 2))

    def status(self, name: str) -> str:
        rows = self._rows[name]
        codes = codes_of(rows)
        if name in self._missing:
            return "missing"
        if codes & {"class-missing", "roi-unlabelled", "slide-changed"}:
            return "check"
        if codes & WAITING and not rows[0]["accepted"]:
            return "to measure"
        status = worst_status(rows)
        return "accepted" if rows[0]["accepted"] and status != "failed" else status

    def rowCount(self, _: object = None) -> int:
        return len(self.names)

    def columnCount(self, _: object = None) -> int:
        return len(self.columns)

    def headerData(self, place: int, direction: Qt.Orientation, role: int) -> str | None:
        if direction == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole:
            return _TITLES.get(self.columns[place], self.columns[place])
        return None

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        usual = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return usual | Qt.ItemFlag.ItemIsEditable if index.column() >= FIRST_TYPED else usual

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        name, column = self.names[index.row()], self.columns[index.column()]
        rows = self._rows[name]
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tip(" ".join(dict.fromkeys(f"{r['image']}. {r['reason']}" for r in rows)))
        if role == Qt.ItemDataRole.ForegroundRole and column == "status":
            return QColor(colour) if (colour := _COLOURS.get(self.status(name))) else None
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return None
        if column == "B.Ar/T.Ar":
            is_stale = bool(codes_of(rows) & WAITING)
            return "" if is_stale else ", ".join(short(row[column]) for row in rows)
        if column in ("slide", "status") or name not in self._entries:
            return self.status(name) if column == "status" else name
        entry = self._entries[name]
        return {"animal": entry.animal, "group": entry.group, **entry.columns}.get(column, "")

    def setData(self, index: QModelIndex, text: str, _: int = Qt.ItemDataRole.EditRole) -> bool:
        name, column = self.names[index.row()], self.columns[index.column()]
        self._typed(name, column, text)
        return True


class ListingView(QTableView):  # type: ignore[misc]
    """Enter goes down a line, as in a spreadsheet."""

    def __init__(self, listing: Listing, typing_ended: Callable[[], None]) -> None:
        super().__init__()
        self._typing_ended = typing_ended
        self.setModel(listing)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setEditTriggers(self.EditTrigger.DoubleClicked | self.EditTrigger.AnyKeyPressed)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        tighten(self)
        header = self.horizontalHeader()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Interactive)
        header.resizeSection(0, 72)

    @property
    def is_typing(self) -> bool:
        return bool(self.state() == self.State.EditingState)

    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        super().closeEditor(editor, hint)
        below = self.currentIndex().siblingAtRow(self.currentIndex().row() + 1)
        if hint == QAbstractItemDelegate.EndEditHint.SubmitModelCache and below.isValid():
            self.setCurrentIndex(below)
        self._typing_ended()

"""The Study widget's list of slides, in which animals and groups can be typed."""

from collections.abc import Callable

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemDelegate, QHeaderView, QTableView, QWidget

from napari_hueseg.assays.indices import default_keys, index_of
from napari_hueseg.assays.results import Measurements, indices_of
from napari_hueseg.gui.controls import plain_tip, tighten
from napari_hueseg.io.tables import short
from napari_hueseg.study.screen import ListedSlide, Screen
from napari_hueseg.study.snapshot import SlideRecord

#: From this column on, cells can be typed in.
FIRST_TYPED = 3
_DESCRIBED = ("animal", "group", "factor")
_RED, _AMBER, _GREEN = "#e5484d", "#e09b12", "#30a46c"
_COLOURS = {"failed": _RED, "missing": _RED, "changed": _RED, "check": _AMBER, "accepted": _GREEN}


class Listing(QAbstractTableModel):  # type: ignore[misc]
    """A line for each slide. ``typed`` is called with a slide, a column and its new text."""

    def __init__(self, typed: Callable[[str, str, str], None]) -> None:
        super().__init__()
        self._typed = typed
        self._screen: Screen | None = None
        self.slides: tuple[ListedSlide, ...] = ()
        #: The key of the one index that is listed, and the columns that can be typed in.
        self._index, self._columns = "", list[str]()

    @property
    def names(self) -> list[str]:
        return [slide.name for slide in self.slides]

    def draw(self, screen: Screen | None) -> None:
        """The list is only built anew if its lines or columns have changed."""
        slides, index, columns = tuple[ListedSlide, ...](), "", list[str]()
        if screen is not None:
            slides, index, columns = screen.slides, _first_index(screen), _typed_columns(screen)
        is_new = ([s.name for s in slides], index, columns) != (
            self.names,
            self._index,
            self._columns,
        )
        if is_new:
            self.beginResetModel()
        self._screen, self.slides, self._index, self._columns = screen, slides, index, columns
        if is_new:
            self.endResetModel()
        elif slides:
            self.dataChanged.emit(
                self.index(0, 0), self.index(len(slides) - 1, self.columnCount() - 1)
            )

    def rowCount(self, _: object = None) -> int:
        return len(self.slides)

    def columnCount(self, _: object = None) -> int:
        return FIRST_TYPED + len(self._columns)

    def headerData(self, place: int, direction: Qt.Orientation, role: int) -> str | None:
        if direction != Qt.Orientation.Horizontal or role != Qt.ItemDataRole.DisplayRole:
            return None
        index = index_of(self._index) if self._index else None
        figure = index.heading + " %" * (index.unit == "%") if index else ""
        typed = (name.capitalize() if name in _DESCRIBED else name for name in self._columns)
        return ("Slide", "Status", figure, *typed)[place]

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        usual = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return usual | Qt.ItemFlag.ItemIsEditable if index.column() >= FIRST_TYPED else usual

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        assert self._screen is not None
        slide, column = self.slides[index.row()], index.column()
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tip(" ".join([f"{slide.title}.", slide.moved, *slide.reasons]))
        if role == Qt.ItemDataRole.ForegroundRole and column == 1:
            colour = _COLOURS.get(slide.status, _AMBER if slide.moved else None)
            return colour and QColor(colour)
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return None
        record = self._screen.study.by_name[slide.name]
        if column < 2:
            return slide.status + ", moved" * bool(slide.moved) if column else slide.title
        if column == 2:
            return ", ".join(short(v[self._index]) for v in _indices(record) if self._index in v)
        name = self._columns[column - FIRST_TYPED]
        return getattr(slide, name) if name in _DESCRIBED else record.entry.columns.get(name, "")

    def setData(self, index: QModelIndex, text: str, _: int = Qt.ItemDataRole.EditRole) -> bool:
        self._typed(
            self.slides[index.row()].name, self._columns[index.column() - FIRST_TYPED], text
        )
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
        header.resizeSection(0, 80)

    @property
    def is_typing(self) -> bool:
        return bool(self.state() == self.State.EditingState)

    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        super().closeEditor(editor, hint)
        below = self.currentIndex().siblingAtRow(self.currentIndex().row() + 1)
        if hint == QAbstractItemDelegate.EndEditHint.SubmitModelCache and below.isValid():
            self.setCurrentIndex(below)
        self._typing_ended()


def own_columns(screen: Screen) -> list[str]:
    """The headings of the user's further columns."""
    return list({key: None for slide in screen.study.slides for key in slide.entry.columns})


def _typed_columns(screen: Screen) -> list[str]:
    if screen.study.header.settings.blind:
        return []
    has_factor = any(slide.factor for slide in screen.slides)
    return [*_DESCRIBED[: 2 + has_factor], *own_columns(screen)]


def _indices(record: SlideRecord) -> list[Measurements]:
    if (result := record.result) is None or not record.is_current:
        return []
    return [indices_of(roi.sums, bool(result.pixel_size), None) for roi in result.rois]


def _first_index(screen: Screen) -> str:
    header = screen.study.header
    measured = next((r._replace(is_current=True) for r in screen.study.slides if r.result), None)
    keys = [key for values in (_indices(measured) if measured else ()) for key in values]
    chosen = [key for key in header.settings.indices if key in keys]
    return (
        chosen or default_keys(keys, dict(zip(header.names, header.roles, strict=True))) or [""]
    )[0]

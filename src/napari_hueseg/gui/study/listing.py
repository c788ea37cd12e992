"""The Study widget's list of slides, in which animals and groups can be typed."""

from collections.abc import Callable

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemDelegate, QHeaderView, QTableView, QWidget

from napari_hueseg.assays.indices import default_keys, index_of, split_key
from napari_hueseg.assays.results import Measurements, indices_of
from napari_hueseg.gui.controls import plain_tip, tighten
from napari_hueseg.io.tables import short
from napari_hueseg.study.screen import ListedSlide, Screen
from napari_hueseg.study.snapshot import SlideRecord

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
        #: The keys of the indices that are listed, and the columns that can be typed in.
        self._keys, self._columns = list[str](), list[str]()

    @property
    def first_typed(self) -> int:
        return 2 + len(self._keys)

    @property
    def names(self) -> list[str]:
        return [slide.name for slide in self.slides]

    def draw(self, screen: Screen | None) -> None:
        """The list is only built anew if its lines or columns have changed."""
        slides, keys, columns = tuple[ListedSlide, ...](), list[str](), list[str]()
        if screen is not None:
            slides, keys, columns = screen.slides, _listed_keys(screen), _typed_columns(screen)
        is_new = ([s.name for s in slides], keys, columns) != (
            self.names,
            self._keys,
            self._columns,
        )
        if is_new:
            self.beginResetModel()
        self._screen, self.slides, self._keys, self._columns = screen, slides, keys, columns
        if is_new:
            self.endResetModel()
        elif slides:
            self.dataChanged.emit(
                self.index(0, 0), self.index(len(slides) - 1, self.columnCount() - 1)
            )

    def rowCount(self, _: object = None) -> int:
        return len(self.slides)

    def columnCount(self, _: object = None) -> int:
        return self.first_typed + len(self._columns)

    def headerData(self, place: int, direction: Qt.Orientation, role: int) -> str | None:
        if direction != Qt.Orientation.Horizontal or role != Qt.ItemDataRole.DisplayRole:
            return None
        typed = (name.capitalize() if name in _DESCRIBED else name for name in self._columns)
        return ("Slide", "Status", *map(_heading, self._keys), *typed)[place]

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        usual = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return usual | Qt.ItemFlag.ItemIsEditable if index.column() >= self.first_typed else usual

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
        if column < self.first_typed:
            key = self._keys[column - 2]
            return ", ".join(short(values[key]) for values in _indices(record) if key in values)
        name = self._columns[column - self.first_typed]
        return getattr(slide, name) if name in _DESCRIBED else record.entry.columns.get(name, "")

    def setData(self, index: QModelIndex, text: str, _: int = Qt.ItemDataRole.EditRole) -> bool:
        self._typed(
            self.slides[index.row()].name, self._columns[index.column() - self.first_typed], text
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
        header.resizeSection(0, 110)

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


def _listed_keys(screen: Screen) -> list[str]:
    """The first of the study's indices, or with no bone all of them, by class."""
    header = screen.study.header
    measured = next((r._replace(is_current=True) for r in screen.study.slides if r.result), None)
    keys = [key for values in (_indices(measured) if measured else ()) for key in values]
    roles = dict(zip(header.names, header.roles, strict=True))
    listed = [key for key in header.settings.indices if key in keys] or default_keys(keys, roles)
    if "B.Ar" in keys:
        return listed[:1]
    names = ["", *sorted(header.names, key=lambda name: name.startswith("class "))]
    return sorted(
        listed, key=lambda key: names.index(of) if (of := split_key(key)[1]) in names else 0
    )


def _heading(key: str) -> str:
    """A class's name gets a line of its own, which keeps the column narrow."""
    template, name = split_key(key)
    index = index_of(template)
    heading = index.heading.replace(" {}", "\n{}").replace("{} ", "{}\n")
    return heading.replace("{}", name) + " %" * (index.unit == "%")

"""The dialog that shows how a sheet's columns were understood, and lets the user change that."""

from collections.abc import Callable, Sequence
from functools import partial

from qtpy.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.gui import controls
from napari_hueseg.io.sheets import MEANINGS, UNITS, Sheet

_HEADINGS = ("Column", "Holds", "Read as", "Unit")


class SheetDialog(QDialog):  # type: ignore[misc]
    """``notes`` says what would follow from reading a sheet in some way, or raises why not."""

    def __init__(
        self,
        parent: QWidget,
        sheet: Sheet,
        notes: Callable[[Sheet], Sequence[str]],
        page: Callable[[str], Sheet],
    ) -> None:
        super().__init__(parent, windowTitle=sheet.name)
        self.sheet, self._notes = sheet, notes
        self.table, self.notes = QTableWidget(0, len(_HEADINGS)), controls.text()
        self.table.setHorizontalHeaderLabels(_HEADINGS)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        controls.tighten(self.table)
        self.table.verticalHeader().setDefaultSectionSize(28)
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.ok = buttons.button(kinds.Ok)
        layout = QVBoxLayout(self)
        if sheet.other_pages:
            pages = QComboBox(toolTip="The page of the workbook")
            pages.addItems([sheet.page, *sheet.other_pages])
            pages.textActivated.connect(lambda name: self._show(partial(page, name)))
            layout.addWidget(pages)
        for part in (self.table, self.notes.native, buttons):
            layout.addWidget(part)
        self.resize(620, 400)
        self._show(lambda: sheet)

    def _show(self, changed: Callable[[], Sheet]) -> None:
        try:
            self.sheet = changed()
            self._fill()
            self.notes.value = " ".join(self._notes(self.sheet)) or "Every slide has its row."
            self.ok.setEnabled(True)
        except HuesegError as error:
            self.notes.value = str(error)
            self.ok.setEnabled(False)

    def _fill(self) -> None:
        self.table.setRowCount(len(self.sheet.columns))
        for row, column in enumerate(self.sheet.columns):
            values = ", ".join(self.sheet.examples(row))
            self.table.setItem(row, 0, QTableWidgetItem(column.heading[:30]))
            self.table.setItem(row, 1, QTableWidgetItem(values[:36]))
            meaning, unit = QComboBox(), QComboBox()
            meaning.addItems(MEANINGS.values())
            meaning.setCurrentText(MEANINGS[column.meaning])
            meaning.activated.connect(partial(self._meaning_chosen, row))
            unit.addItems(UNITS.get(column.meaning, ()))
            unit.setCurrentText(column.unit)
            unit.setEnabled(column.meaning in UNITS)
            unit.textActivated.connect(partial(self._unit_chosen, row))
            self.table.setCellWidget(row, 2, meaning)
            self.table.setCellWidget(row, 3, unit)

    def _meaning_chosen(self, row: int, index: int) -> None:
        self._show(partial(self.sheet.with_meaning, row, list(MEANINGS)[index]))

    def _unit_chosen(self, row: int, unit: str) -> None:
        self._show(partial(self.sheet.with_meaning, row, self.sheet.columns[row].meaning, unit))

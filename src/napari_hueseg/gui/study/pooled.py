"""The Study widget's tables by animal and by group, and the choices that shape them."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from magicgui.widgets import ComboBox
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QDialog, QDialogButtonBox, QListWidget, QVBoxLayout

from napari_hueseg.gui import controls
from napari_hueseg.gui.controls import button, group
from napari_hueseg.gui.runner import Runner
from napari_hueseg.gui.study.listing import own_columns
from napari_hueseg.gui.study.session import Session
from napari_hueseg.io.tables import as_text, short
from napari_hueseg.study.snapshot import Snapshot
from napari_hueseg.study.tables import Tables

_NONE, _LISTED = "none", "as in the list"


class _Content(NamedTuple):
    tables: Tables
    #: The headings, and then each line.
    cells: list[list[str]]
    warnings: list[str]


class PooledView:
    """The tables are worked out on a worker, and only while one is shown."""

    def __init__(
        self, session: Session, runner: Runner, telling: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._session, self._runner, self._telling = session, runner, telling
        self._subject: object = None
        self._content: _Content | None = None
        self.table, self.warnings = controls.table(), controls.text()
        self.control = ComboBox(
            label="Control", tooltip="The group that the others are compared with"
        )
        self.factor = ComboBox(
            label="Second factor", tooltip="A column, such as sex, that splits each group"
        )
        self.control.native.activated.connect(self._control_chosen)
        self.factor.native.activated.connect(self._factor_chosen)
        self._comparing = group(self.control, self.factor, labels=True)
        buttons = group(
            button("Indices…", self._ask_for_indices, "Choose what the tables and plots show"),
            button("Copy", self.copy, "Copy this table, for a paper", "copy_to_clipboard"),
            row=True,
        )
        self.form = group(self._comparing, buttons, self.table, self.warnings)
        self.form.native.layout().setStretch(2, 100)
        self.form.native.layout().addStretch()

    def draw(self, by: str) -> None:
        """``by`` is "animal" or "group". With anything else nothing is shown."""
        screen = self._session.screen
        subject = (screen.study, by) if screen and by in ("animal", "group") else None
        self.form.visible, self._comparing.visible = subject is not None, by == "group"
        if subject is None:
            self._runner.cancel()
            self._content = None
            self.control.choices, self.warnings.value = (), ""
            controls.fill(self.table, (), ())
        elif subject != self._subject:
            self.table.enabled = False
            self._runner.start(partial(_content, *subject), self._show)
        self._subject = subject

    def copy(self) -> None:
        if self._content and self._content.cells:
            heads, *lines = self._content.cells
            rows = [dict(zip(heads, line, strict=True)) for line in lines]
            QApplication.clipboard().setText(as_text(rows, "\t"))  # type: ignore[arg-type]

    def choose_indices(self, keys: list[str]) -> None:
        with self._telling():
            self._session.study.configure(indices=keys)

    def _show(self, content: _Content) -> None:
        self._content, screen, self.table.enabled = content, self._session.screen, True
        heads, *lines = content.cells or [[]]
        controls.fill(self.table, heads, lines)
        # The first column is shown as the rows' headings, which stay while the rest scrolls.
        self.table.native.setVerticalHeaderLabels([line[0] for line in lines])
        self.table.native.verticalHeader().show()
        self.table.native.setColumnHidden(0, True)
        more = f"The report has {len(content.warnings) - 2} more." * (len(content.warnings) > 2)
        empty = "Measure the slides, and give each its animal and group." * (not lines)
        self.warnings.value = " ".join(filter(None, [empty, *content.warnings[:2], more]))
        control = content.tables.settings.control
        self.control.choices = [_NONE, *content.tables.groups]
        self.control.value = control if control in self.control.choices else _NONE
        entries = [slide.entry for slide in content.tables.snapshot.slides]
        columns = own_columns(screen) if screen else []
        same = (c for c in columns if all(e.factor == e.columns.get(c, "") for e in entries))
        factor = next(same, _LISTED) if any(entry.factor for entry in entries) else _NONE
        self.factor.choices = list(dict.fromkeys([_NONE, factor, *columns]))
        self.factor.value = factor

    def _control_chosen(self, place: int) -> None:
        with self._telling():
            self._session.study.configure(control=self.control.value if place else "")

    def _factor_chosen(self, _: int) -> None:
        screen, column = self._session.screen, self.factor.value
        if screen and column != _LISTED:
            levels = {
                s.name: {"factor": s.entry.columns.get(column, "")} for s in screen.study.slides
            }
            with self._telling():
                self._session.study.describe(levels)

    def _ask_for_indices(self) -> None:
        if self._content is None:
            return
        tables = self._content.tables
        dialog, listed = QDialog(self.form.native, windowTitle="Indices"), QListWidget()
        listed.addItems(tables.available.values())
        items = {key: listed.item(row) for row, key in enumerate(tables.available)}
        for key, item in items.items():
            item.setCheckState(
                Qt.CheckState.Checked if key in tables.titles else Qt.CheckState.Unchecked
            )
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(
            kinds.Ok | kinds.Cancel, accepted=dialog.accept, rejected=dialog.reject
        )
        layout = QVBoxLayout(dialog)
        note = controls.text("With none ticked, the usual ones are shown.")
        for part in (listed, note.native, buttons):
            layout.addWidget(part)
        dialog.resize(320, 520)
        if dialog.exec():
            self.choose_indices(
                [k for k, i in items.items() if i.checkState() == Qt.CheckState.Checked]
            )


def _content(snapshot: Snapshot, by: str) -> _Content:
    tables = Tables(snapshot)
    if by == "group":
        return _Content(tables, tables.for_paper, tables.warnings)
    rows = tables.chosen(by)
    heads = [head for head in (rows[0] if rows else ()) if head not in ("reason", "warning")]
    return _Content(tables, [heads, *([short(row[head]) for head in heads] for row in rows)], [])

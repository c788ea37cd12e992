"""Results: the slide's indices, its details, and the files that can be saved of it."""

from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QApplication

from napari_hueseg.assays.indices import default_keys, index_of, place_of
from napari_hueseg.gui import controls
from napari_hueseg.gui.bone.base import Page, SlideDock
from napari_hueseg.gui.bone.steps.details import ObjectsTab, ThicknessTab, TracingTab, filled
from napari_hueseg.gui.bone.steps.settings import Settings
from napari_hueseg.gui.controls import button, group, menu_button, text
from napari_hueseg.gui.runner import Runner
from napari_hueseg.image.slide import mean_side
from napari_hueseg.io import tables
from napari_hueseg.study.report import save_overlay
from napari_hueseg.study.screen import ShownSlide
from napari_hueseg.study.tables import Tables

FIGURE_FILES = "PNG (*.png);;TIFF (*.tif);;PDF (*.pdf);;SVG (*.svg)"


class ResultsPage(Page):
    """Its tables are greyed out while they are out of date."""

    def __init__(self, dock: SlideDock, runner: Runner) -> None:
        super().__init__(dock)
        self.table, self.caption, self.settings = controls.table(), text(), Settings(dock)
        self._details = (
            ThicknessTab(dock, runner),
            ObjectsTab(dock, runner),
            TracingTab(dock, runner),
        )
        self.thickness, self.objects, self.tracing = self._details
        self.tabs = controls.tabs(
            Indices=filled(self.table),
            Thickness=self.thickness.form,
            Objects=self.objects.form,
            Tracing=self.tracing.form,
        )
        self.tabs.currentChanged.connect(lambda _: dock.session.redraw_soon())
        saving = {
            "Table…": ("table", controls.TABLE_FILES, self.save_table),
            "Mask…": ("mask", controls.LABEL_FILES, self.save_mask),
            "Overlay for a figure…": ("overlay", FIGURE_FILES, self.save_overlay),
        }
        self._saving = group(
            button("Copy", self.copy, "Copy the table, for a spreadsheet", "copy_to_clipboard"),
            menu_button(
                "Save",
                {title: partial(dock.ask_to_save, *how) for title, how in saving.items()},
                "This slide's table, mask or overlay",
            ),
            row=True,
        )
        self.form = group(self.caption, self._saving, self.settings.form)
        self.form.native.layout().insertWidget(0, self.tabs, 1)

    @property
    def rows(self) -> list[tables.Row]:
        """The slide's rows as they would be saved. Empty while they are out of date."""
        screen, shown = self.dock.session.screen, self.dock.slide
        if not (screen and shown and shown.is_current):
            return []
        return [row for row in Tables(screen.study).rows("slide") if row["slide"] == shown.title]

    def draw(self) -> None:
        shown = self.dock.slide
        self.table.enabled = self._saving.enabled = bool(shown and shown.is_current)
        self._fill(shown)
        self.caption.value = _caption(shown) if shown else ""
        self.settings.draw()
        front = self._details[index - 1] if (index := self.tabs.currentIndex()) else None
        self.leave(front)
        if front:
            front.draw(True)

    def leave(self, but: object = None) -> None:
        for tab in self._details:
            if tab is not but:
                tab.draw(False)

    def copy(self) -> None:
        QApplication.clipboard().setText(tables.as_text(self.rows, "\t"))
        self.dock.say("Copied the table.")

    def save_table(self, path: Path) -> None:
        self.dock.save(path, partial(tables.save_table, rows=self.rows))

    def save_mask(self, path: Path) -> None:
        dock = self.dock
        dock.with_slide(lambda name: dock.save(path, partial(dock.session.study.save_mask, name)))

    def save_overlay(self, path: Path) -> None:
        dock, study = self.dock, self.dock.session.study
        dock.with_slide(
            lambda name: dock.save(path, lambda to: save_overlay(to, study.overlay(name)))
        )

    def _fill(self, shown: ShownSlide | None) -> None:
        """The study's chosen indices come first, and the rest after them."""
        found, header = shown.indices if shown else {}, self.dock.header
        units = {key: unit for values in found.values() for key, unit in values.units.items()}
        first = header.settings.indices or default_keys(
            units, dict(zip(header.names, header.roles, strict=True))
        )
        keys = sorted(units, key=lambda key: (key not in first, place_of(key)))
        cells = [
            (
                index_of(key).heading,
                units[key],
                *(tables.short(v.get(key, "")) for v in found.values()),
            )
            for key in keys
        ]
        position = self.table.native.verticalScrollBar().value()
        controls.fill(self.table, ("Index", "Unit", *found), cells)
        self.table.native.verticalScrollBar().setValue(position)
        heading = self.table.native.horizontalHeader()  # a long name must not crowd out the figures
        heading.setStretchLastSection(False)
        heading.setSectionResizeMode(
            0, heading.ResizeMode.Stretch if len(found) < 2 else heading.ResizeMode.ResizeToContents
        )
        for row, key in enumerate(keys):
            tip = f"{cells[row][0]}. {index_of(key).meaning} Its column is {key}."
            self.table.native.item(row, 0).setToolTip(controls.plain_tip(tip))


def _caption(shown: ShownSlide) -> str:
    if (result := shown.record.result) is None:
        return ""
    size = result.pixel_size
    scale = f"at {mean_side(size):.3g} µm per pixel" if size else "in pixels"
    return f"Measured {scale}. {result.mask.explanation}"

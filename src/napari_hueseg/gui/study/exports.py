"""The Study widget's row of buttons for its report, its files and what a paper needs."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices

from napari_hueseg.core.files import whole_file
from napari_hueseg.gui.controls import ask_for_folder, button, group, menu_button
from napari_hueseg.gui.panel import Panel
from napari_hueseg.study.controller import Study
from napari_hueseg.study.report import save_overlay, save_plots

_FIGURES = "PDF (*.pdf);;SVG (*.svg);;PNG (*.png);;TIFF (*.tif)"


class Exports:
    """All of them show the slides' names and groups."""

    def __init__(self, panel: Panel, study: Callable[[], Study]) -> None:
        self._panel, self._study = panel, study
        exports = {
            "Workbook…": partial(
                panel.ask_to_save, "workbook", "Excel (*.xlsx)", self.save_workbook
            ),
            "Plots…": partial(panel.ask_to_save, "plots", _FIGURES, self.save_plots),
            "Overlays…": partial(
                ask_for_folder, panel, "Save each slide's overlay in", self.save_overlays
            ),
        }
        self.form = group(
            button("Report", self.open_report, "Show the groups and every mask in a browser"),
            menu_button("Export", exports, "Tables and figures for a paper"),
            button("Folder", lambda: _browse(study().folder), "Show the study's files"),
            row=True,
        )

    def open_report(self) -> None:
        def done(_: object) -> None:
            _browse(path := study.output_path("report.html"))
            self._panel.say(f"The report is {path}")

        study = self._study()
        self._panel.start_on_files(study.write_outputs, done)

    def save_workbook(self, path: Path) -> None:
        def write(file: Path) -> None:
            study.write_outputs()
            with whole_file(file) as draft:
                shutil.copyfile(study.output_path("results.xlsx"), draft)

        study = self._study()
        self._panel.save(path, write)

    def save_plots(self, path: Path) -> None:
        study = self._study()
        self._panel.save(path, lambda file: save_plots(file, study.snapshot()))

    def save_overlays(self, folder: Path) -> None:
        """A figure of each slide that is measured."""

        def write() -> int:
            names = [slide.name for slide in study.snapshot().slides if slide.is_current]
            for name in names:
                save_overlay(folder / f"{name} overlay.png", study.overlay(name))
            return len(names)

        study, panel = self._study(), self._panel
        panel.say("Saving the overlays…")
        panel.start_on_files(write, lambda count: panel.say(f"Overlays saved: {count}."))


def _browse(path: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))

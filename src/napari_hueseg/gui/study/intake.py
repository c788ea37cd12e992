"""What brings work into the Study widget: studies, unsaved work, slides, sheets and ROIs."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QFileDialog

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import Role
from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui.controls import (
    ask_for_folder,
    ask_to_open,
    button,
    confirmed,
    group,
    text,
)
from napari_hueseg.gui.dock import IMAGE_FILES
from napari_hueseg.gui.docks import dock_of
from napari_hueseg.gui.inputs import Choice
from napari_hueseg.gui.panel import Panel
from napari_hueseg.gui.study import class_dots
from napari_hueseg.gui.study.session import Session
from napari_hueseg.gui.study.sheet_dialog import SheetDialog
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.io import sheets
from napari_hueseg.study import drafts
from napari_hueseg.study.commands.slides import slides_in
from napari_hueseg.study.controller import Study
from napari_hueseg.study.migration import is_study

_SHEETS = "Sheets (*.xlsx *.xls *.ods *.csv *.tsv *.txt)"


class Intake:
    """``replaced`` is called when another study, or none, has taken the last one's place."""

    def __init__(self, panel: Panel, session: Session, replaced: Callable[[], None]) -> None:
        self._panel, self._session, self._replaced = panel, session, replaced
        self.open_button = button(
            "Open…",
            partial(ask_for_folder, panel, "Open a study or a folder of slides", self.open_folder),
            "Open a study, or start one from a folder of slides",
        )
        #: Entries for a menu.
        self.adding: dict[str, Callable[[], object]] = {
            "Slides…": self._ask_for_slides,
            "A folder of slides…": partial(ask_for_folder, panel, "Add slides", self.add_slides),
            "Animals and groups from a sheet…": partial(
                ask_to_open, panel, "Read a sheet", _SHEETS, self.read_sheet
            ),
            "ROIs from a folder…": partial(ask_for_folder, panel, "ROIs", self.add_rois),
        }
        self.locate_button = button("Locate…", self._ask_where, "Show where a missing slide is now")
        self._left_behind, self._drafts = text(), drafts.left_behind()
        recover = button("Recover", self.recover, "Take this work up again")
        discard = button("Discard", self.discard, "Delete this work")
        self.recovery = group(self._left_behind, group(recover, discard, row=True))

    def draw(self) -> None:
        slides = screen.slides if (screen := self._session.screen) else ()
        self.locate_button.visible = any(slide.status == "missing" for slide in slides)
        is_offered = self.recovery.visible = bool(self._drafts) and not self._session.is_blind
        self._left_behind.value = drafts.describe(self._drafts) if is_offered else ""

    def open_folder(self, folder: Path) -> None:
        """Open a study, or start a draft from the slides in any other folder."""
        with self._panel.telling():
            if is_study(folder):
                self._panel.say("Loading the study…")
                self._panel.start_on_files(partial(Study.open, folder), self.take_up)
            else:
                files = slides_in([folder], folder)
                self._replace(None)
                self.add_slides(*files)

    def add_slides(self, *paths: Path) -> None:
        def done(names: list[str]) -> None:
            self._panel.say(f"Slides added: {len(names)}.")
            self._dock_bone()
            self._session.redraw()
            if names and self._session.screen and self._session.screen.shown is None:
                self._session.choose(self._session.screen.slides[0].name)

        with self._panel.telling():
            study = self._session.study
            self._panel.say("Loading the slides…")
            self._panel.start_on_files(lambda: study.add_all(slides_in(paths, study.folder)), done)

    def start_from_classes(
        self,
        image: Choice,
        labels: AnyArray,
        names: Sequence[str],
        roles: Sequence[Role],
        folder: Path | None,
    ) -> None:
        """Teach a new study from an image's classes, and measure it and a folder's slides."""

        def start() -> str:
            name, (grid, dots) = add_image(), class_dots.dots(labels)
            ids = np.array([0, *study.add_classes(names, roles, colours)], np.uint8)
            study.paint(name, "dabs", grid, dots._replace(labels=ids[dots.labels]))
            if folder is not None:
                study.add_folder(folder)
            return name

        def done(name: str) -> None:
            self._dock_bone()
            self._session.added(image, name)
            self._panel.say()
            self._session.measure_all()

        with self._panel.telling():
            is_own = self._session.layer.is_own(image.layers[0])
            self._replace(None, keep_layer=is_own)
            add_image, study = self._session.adding(image), self._session.study
            colours = class_colours(len(names), image.layers[0].thumbnail[..., :3]).tolist()
            self._panel.start_on_files(start, done)

    def read_sheet(self, path: Path) -> None:
        """Show how a sheet is understood, and use it if the user agrees."""

        def notes(sheet: sheets.Sheet) -> list[str]:
            rows, said = sheets.rows_of(sheet)
            return [*said, *sheets.match(rows, study.slide_files()).notes]

        def ask(sheet: sheets.Sheet) -> None:
            dialog = SheetDialog(self._panel.native, sheet, notes, partial(study.sheet_of, path))
            is_agreed = dialog.exec()
            dialog.setParent(None)
            if is_agreed:
                with self._panel.telling():
                    study.use_sheet(dialog.sheet)
                    self._panel.say(f"Read {path.name}.", *notes(dialog.sheet))

        with self._panel.telling():
            if self._session.is_blind:
                raise HuesegError("A sheet shows the groups. Turn Blind off first.")
            study = self._session.study_with_slides
            self._panel.start_on_files(partial(study.sheet_of, path), ask)

    def add_rois(self, folder: Path) -> None:
        with self._panel.telling():
            study = self._session.study_with_slides
            work = partial(study.import_rois, list(study.store.entries), folder)
            self._panel.start_on_files(work, lambda _: self._panel.say("Read the ROIs."))

    def locate(self, name: str, path: Path) -> None:
        def done(_: object) -> None:
            self._panel.say()
            self._session.choose(name)

        study = self._session.study_with_slides
        self._panel.start_on_files(partial(study.locate, name, path), done)

    def take_up(self, study: Study | None) -> None:
        """Open a study, or with None close the one that is open."""
        with self._panel.telling():
            self._replace(study)

    def recover(self) -> None:
        self.take_up(self._drafts[0])

    def discard(self) -> None:
        if confirmed(self._panel, "Delete this unsaved work for good?"):
            drafts.discard(self._drafts.pop(0))
            self.draw()

    def _replace(self, study: Study | None, keep_layer: bool = False) -> None:
        """Every way of leaving a study comes here."""
        self._panel.refuse_during_files()
        self._panel.say()
        if study is not None:
            self._dock_bone()
        if keep_layer:
            self._session.layer.hand_over()
        self._session.open(study)
        self._drafts = drafts.left_behind()
        self._replaced()

    def _dock_bone(self) -> None:
        """The Bone widget is what shows a slide's mask and marks."""
        if hasattr(viewer := self._panel.viewer, "window"):
            before = len(viewer.window.dock_widgets)
            dock_of(viewer, "Bone")
            if len(viewer.window.dock_widgets) > before and (dock := self._panel.native.parent()):
                QTimer(dock, singleShot=True, timeout=dock.raise_).start()

    def _ask_for_slides(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self._panel.native, "Add slides", "", IMAGE_FILES)
        if names:
            self.add_slides(*map(Path, names))

    def _ask_where(self) -> None:
        screen = self._session.screen
        assert screen is not None
        missing = [slide.name for slide in screen.slides if slide.status == "missing"]
        name = screen.shown.name if screen.shown and screen.shown.name in missing else missing[0]
        title = self._session.unnamed(f"Where is {screen.study.by_name[name].path.name} now?")
        ask_to_open(self._panel, title, IMAGE_FILES, partial(self.locate, name))

"""The Study widget: the list of slides to review, and the tables for a paper."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from magicgui.widgets import CheckBox, ComboBox
from napari import Viewer
from qtpy.QtCore import QModelIndex, QTimer
from qtpy.QtWidgets import QFileDialog, QInputDialog

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import Role
from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui import controls
from napari_hueseg.gui.controls import (
    ask_for_folder,
    ask_to_open,
    button,
    group,
    menu_button,
    text,
)
from napari_hueseg.gui.dock import IMAGE_FILES
from napari_hueseg.gui.docks import dock_of
from napari_hueseg.gui.inputs import Choice
from napari_hueseg.gui.panel import Panel
from napari_hueseg.gui.study import class_dots
from napari_hueseg.gui.study.activity import Activity
from napari_hueseg.gui.study.exports import Exports
from napari_hueseg.gui.study.listing import Listing, ListingView
from napari_hueseg.gui.study.pooled import PooledView
from napari_hueseg.gui.study.session import Session
from napari_hueseg.gui.study.sheet_dialog import SheetDialog
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.io import sheets
from napari_hueseg.study import drafts
from napari_hueseg.study.commands.slides import slides_in
from napari_hueseg.study.controller import Study
from napari_hueseg.study.migration import is_study
from napari_hueseg.study.screen import Screen

_SHEETS = "Sheets (*.xlsx *.xls *.ods *.csv *.tsv *.txt)"


class StudyWidget(Panel):
    """It draws the session's screen, and holds nothing of the study itself."""

    icon, summary, page = "study", "Measure many slides.", "studies.md"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        session = self.session = Session.of(self.viewer)
        self.title, self.notices, self.activity = text(bold=True), text(), Activity(session)
        self.listing = Listing(self._typed)
        self.view = ListingView(self.listing, session.redraw_soon)
        self.view.selectionModel().currentChanged.connect(self._row_chosen)
        self.view.clicked.connect(self._row_chosen)
        #: The slide that the list last saw in the viewer. None while the list is being drawn.
        self._followed: str | None = ""
        self.pooled = PooledView(session, self.runner, self.telling)
        views = [("Slides", "slide"), ("Animals", "animal"), ("Groups", "group")]
        self.by = ComboBox(choices=views, tooltip="What each line of the table is")
        self.by.changed.connect(session.redraw_soon)
        self.fields = CheckBox(
            text="The images are fields inside a section",
            tooltip="Measure each image whole: white is marrow or fat, never glass",
        )
        self.blind = CheckBox(
            text="Blind", tooltip="Code the slides' names, shuffle them, and hide their groups"
        )
        self.fields.native.clicked.connect(lambda on: self._configure(fields=on))
        self.blind.native.clicked.connect(lambda on: self._configure(blind=on))
        self.save_button = button("Save as study…", self._ask_to_save, "Keep this work in a folder")
        self.locate_button = button("Locate…", self._ask_where, "Show where a missing slide is now")
        self.left_behind, self._drafts = text(), drafts.left_behind()
        recover = button("Recover", self.recover, "Take this work up again")
        discard = button("Discard", self.discard, "Delete this work")
        self.recovery = group(self.left_behind, group(recover, discard, row=True))
        adding: dict[str, Callable[[], object]] = {
            "Slides…": self._ask_for_slides,
            "A folder of slides…": partial(ask_for_folder, self, "Add slides", self.add_slides),
            "Animals and groups from a sheet…": partial(
                ask_to_open, self, "Read a sheet", _SHEETS, self.read_sheet
            ),
            "ROIs from a folder…": partial(ask_for_folder, self, "ROIs", self.add_rois),
            "A column…": self._ask_for_column,
        }
        more: dict[str, Callable[[], object]] = {
            "Remove this slide": self.remove_slide,
            "Close the study": partial(self.take_up, None),
        }
        self.measure_button = button(
            "Measure all",
            self.measure_all,
            "Bring every slide and table up to date",
            "playback-forward",
        )
        self.exports = Exports(self, lambda: self._study)
        opening = partial(
            ask_for_folder, self, "Open a study or a folder of slides", self.open_folder
        )
        self.lay_out(
            self.recovery,
            self.title,
            group(
                button("Open…", opening, "Open a study, or start one from a folder of slides"),
                menu_button("Add", adding, "Slides, a sheet, ROIs or a column"),
                menu_button("More", more, "Remove a slide, or close the study"),
                row=True,
            ),
            group(self.save_button, self.locate_button, row=True),
            self.fields,
            group(self.by, self.blind, row=True),
            self.view,
            self.pooled.form,
            self.notices,
            self.measure_button,
            self.exports.form,
            growing=(self.view, self.pooled.form),
        )
        self.append(self.activity)
        self.listen(session.changed, self.draw)
        self.listen(session.said, self.say)
        self.draw()

    @property
    def busy(self) -> bool:
        return super().busy or bool(self.files.unfinished) or self.session.busy

    def say(self, *sentences: str) -> None:
        super().say(*map(self.session.unnamed, sentences))

    def draw(self) -> None:
        session, screen = self.session, self.session.screen
        slides = screen.slides if screen else ()
        is_blind = bool(screen and screen.study.header.settings.blind)
        self.title.value = _title(screen, session.is_draft)
        self.notices.value = " ".join(_notices(screen)) if screen else ""
        self.notices.visible = bool(self.notices.value)
        self.save_button.visible = bool(slides) and session.is_draft
        self.locate_button.visible = any(slide.status == "missing" for slide in slides)
        self.fields.value = bool(screen and screen.study.header.settings.fields)
        self.blind.value, self.by.enabled = is_blind, not is_blind
        self.blind.enabled = self.measure_button.enabled = bool(slides)
        self.exports.form.enabled = bool(slides) and not is_blind
        self.recovery.visible = bool(self._drafts) and not is_blind
        if self._drafts:
            self.left_behind.value = "" if is_blind else drafts.describe(self._drafts)
        by = "slide" if is_blind else self.by.value
        self.view.setVisible(by == "slide")
        self.fields.visible = by == "slide"
        self.pooled.draw(by)
        self.activity.draw()
        if not self.view.is_typing:
            self._draw_list(screen)

    def open_folder(self, folder: Path) -> None:
        """Open a study, or start a draft from the slides in any other folder."""
        with self.telling():
            if is_study(folder):
                self.say("Loading the study…")
                self.start_on_files(partial(Study.open, folder), self.take_up)
            else:
                files = slides_in([folder], folder)
                self._replace(None)
                self.add_slides(*files)

    def add_slides(self, *paths: Path) -> None:
        def done(names: list[str]) -> None:
            self.say(f"Slides added: {len(names)}.")
            self._dock_bone()
            self.session.redraw()
            if names and self.session.screen and self.session.screen.shown is None:
                self.session.choose(self.session.screen.slides[0].name)

        with self.telling():
            study = self.session.study
            self.say("Loading the slides…")
            self.start_on_files(lambda: study.add_all(slides_in(paths, study.folder)), done)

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
            self.session.added(image, name)
            self.measure_all()

        with self.telling():
            is_own = self.session.layer.is_own(image.layers[0])
            self._replace(None, keep_layer=is_own)
            add_image, study = self.session.adding(image), self.session.study
            colours = class_colours(len(names), image.layers[0].thumbnail[..., :3]).tolist()
            self.start_on_files(start, done)

    def read_sheet(self, path: Path) -> None:
        """Show how a sheet is understood, and use it if the user agrees."""

        def notes(sheet: sheets.Sheet) -> list[str]:
            rows, said = sheets.rows_of(sheet)
            return [*said, *sheets.match(rows, study.slide_files()).notes]

        def ask(sheet: sheets.Sheet) -> None:
            dialog = SheetDialog(self.native, sheet, notes, partial(study.sheet_of, path))
            is_agreed = dialog.exec()
            dialog.setParent(None)
            if is_agreed:
                with self.telling():
                    study.use_sheet(dialog.sheet)
                    self.say(f"Read {path.name}.", *notes(dialog.sheet))

        with self.telling():
            if self.blind.value:
                raise HuesegError("A sheet shows the groups. Turn Blind off first.")
            study = self._study
            self.start_on_files(partial(study.sheet_of, path), ask)

    def add_rois(self, folder: Path) -> None:
        with self.telling():
            work = partial(self._study.import_rois, self.listing.names, folder)
            self.start_on_files(work, lambda _: self.say("Read the ROIs."))

    def measure_all(self) -> None:
        self.say()
        if self.session.review is not None:
            self.session.review.measure_all()

    def locate(self, name: str, path: Path) -> None:
        def done(_: object) -> None:
            self.say()
            self.session.choose(name)

        self.start_on_files(partial(self._study.locate, name, path), done)

    def save_as(self, folder: Path) -> None:
        with self.telling():
            self.session.save_as(folder)

    def remove_slide(self) -> None:
        shown = self.session.shown
        if shown and controls.confirmed(self, f"Remove {shown.title} with its dabs and ROIs?"):
            with self.telling():
                self.session.step(1)
                self._study.remove(shown.name)

    def take_up(self, study: Study | None) -> None:
        """Open a study, or with None close the one that is open."""
        with self.telling():
            self._replace(study)

    def recover(self) -> None:
        self.take_up(self._drafts[0])

    def discard(self) -> None:
        if controls.confirmed(self, "Delete this unsaved work for good?"):
            drafts.discard(self._drafts.pop(0))
            self.draw()

    @property
    def _study(self) -> Study:
        if not (self.session.screen and self.session.screen.slides):
            raise HuesegError("Open a study or add some slides first.")
        return self.session.study

    def _replace(self, study: Study | None, keep_layer: bool = False) -> None:
        """Every way of leaving a study comes here."""
        self.refuse_during_files()
        self.say()
        self.by.value = "slide"
        if study is not None:
            self._dock_bone()
        if keep_layer:
            self.session.layer.hand_over()
        self.session.open(study)
        self._drafts = drafts.left_behind()
        self.draw()

    def _dock_bone(self) -> None:
        """The Bone widget is what shows a slide's mask and marks."""
        if hasattr(self.viewer, "window"):
            before = len(self.viewer.window.dock_widgets)
            dock_of(self.viewer, "Bone")
            if len(self.viewer.window.dock_widgets) > before and (dock := self.native.parent()):
                QTimer(dock, singleShot=True, timeout=dock.raise_).start()

    def _draw_list(self, screen: Screen | None) -> None:
        """The selection follows the slide in the viewer, but stays among cells that are typed."""
        now, shown = self.view.currentIndex(), screen.shown.name if screen and screen.shown else ""
        stays = now.column() >= self.listing.first_typed and shown == self._followed
        name, column = (self.listing.names[now.row()], now.column()) if stays else (shown, 0)
        self._followed = None
        self.listing.draw(screen)
        if name in (names := self.listing.names) and self.view.currentIndex().row() != names.index(
            name
        ):
            self.view.setCurrentIndex(self.listing.index(names.index(name), column))
        self._followed = shown

    def _row_chosen(self, index: QModelIndex, _: object = None) -> None:
        """Going through the cells that are typed in opens no slide, which could take a while."""
        if 0 <= index.column() < self.listing.first_typed and self._followed is not None:
            self.say()
            self.session.choose(self.listing.slides[index.row()].name)

    def _typed(self, name: str, column: str, value: str) -> None:
        with self.telling():
            self._study.describe({name: {column: value}})

    def _configure(self, **settings: object) -> None:
        with self.telling():
            self.say()
            self.session.study.configure(**settings)
        self.session.redraw()

    def _ask_for_slides(self) -> None:
        if names := QFileDialog.getOpenFileNames(self.native, "Add slides", "", IMAGE_FILES)[0]:
            self.add_slides(*map(Path, names))

    def _ask_for_column(self) -> None:
        with self.telling():
            first = self._study.entry(self.listing.names[0])
            if name := QInputDialog.getText(self.native, "hueseg", "The column's name")[0].strip():
                self._typed(first.name, name, first.columns.get(name, ""))

    def _ask_to_save(self) -> None:
        controls.ask_for_new_folder(self, "Name the study's folder", self.save_as)

    def _ask_where(self) -> None:
        screen = self.session.screen
        assert screen is not None
        missing = [slide.name for slide in screen.slides if slide.status == "missing"]
        name = screen.shown.name if screen.shown and screen.shown.name in missing else missing[0]
        title = self.session.unnamed(f"Where is {screen.study.by_name[name].path.name} now?")
        ask_to_open(self, title, IMAGE_FILES, partial(self.locate, name))


def _title(screen: Screen | None, is_draft: bool) -> str:
    if screen is None or not screen.slides:
        return (screen and screen.activity) or "Open a study or a folder of slides."
    statuses = [slide.status for slide in screen.slides]
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in sorted(set(statuses)))
    return f"{'Unsaved study' if is_draft else screen.study.folder.name}: {counts}"


def _notices(screen: Screen) -> list[str]:
    if not (moved := [slide.title for slide in screen.slides if slide.moved]):
        return list(screen.notices)
    more = f" and {len(moved) - 4} more" * (len(moved) > 4)
    sentence = f"New dabs moved {', '.join(moved[:4])}{more}. Point at a line to see how far."
    return [*screen.notices, sentence]

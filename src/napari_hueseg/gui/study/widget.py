"""The Study widget: the list of slides to review, and the tables for a paper."""

from functools import partial
from pathlib import Path

from magicgui.widgets import CheckBox, ComboBox
from napari import Viewer
from qtpy.QtCore import QModelIndex, QTimer, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QInputDialog

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.gui import controls
from napari_hueseg.gui.controls import ask_for_folder, ask_to_open, button, group, menu_button, text
from napari_hueseg.gui.dock import IMAGE_FILES
from napari_hueseg.gui.launch import dock_of
from napari_hueseg.gui.panel import Panel
from napari_hueseg.gui.study.listing import (
    FIRST_TYPED,
    Listing,
    ListingView,
    animal_cells,
    group_cells,
)
from napari_hueseg.gui.study.session import Session
from napari_hueseg.io.tables import Row
from napari_hueseg.study import drafts, outputs, run, table
from napari_hueseg.study.batch import import_rois, slides_in, summary
from napari_hueseg.study.migration import is_study
from napari_hueseg.study.study import Study


class StudyWidget(Panel):
    """It shows the viewer's ``Session``, and holds nothing of its own."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        session = self.session = Session.of(self.viewer)
        self.title, self.listing = text(bold=True), Listing(self._typed)
        self.view = ListingView(self.listing, session.list_soon)
        self.view.selectionModel().currentChanged.connect(self._row_chosen)
        self.view.clicked.connect(self._row_chosen)
        self.pooled = controls.table()
        self.by = ComboBox(
            choices=[("Slides", "slide"), ("Animals", "animal"), ("Groups", "group")]
        )
        self.by.changed.connect(self._show)
        self.fields = CheckBox(
            text="The images are fields inside a section",
            tooltip="Measure each image whole: white is marrow or fat, never glass",
        )
        self.fields.changed.connect(self._fields_changed)
        self.save_button = button("Save as study…", self._ask_to_save, "Keep this work in a folder")
        self.locate_button = button("Locate…", self._ask_where, "Show where a missing slide is now")
        self.left_behind, self._drafts = text(), drafts.left_behind()
        self.recovery = group(
            self.left_behind,
            group(
                button("Recover", self.recover, "Take this work up again"),
                button("Discard", self.discard, "Delete this work"),
                row=True,
            ),
        )
        self.lay_out(
            self.recovery,
            self.title,
            group(
                button(
                    "Open…",
                    partial(
                        ask_for_folder, self, "Open a study or a folder of slides", self.open_folder
                    ),
                    "Open a study, or start one from a folder of slides",
                ),
                menu_button(
                    "Add",
                    {
                        "Slides…": self._ask_for_slides,
                        "A folder of slides…": partial(
                            ask_for_folder, self, "Add slides", lambda path: self.add_slides([path])
                        ),
                        "Animals and groups from a sheet…": partial(
                            ask_to_open,
                            self,
                            "Read a sheet",
                            "CSV (*.csv *.tsv *.txt)",
                            self.read_sheet,
                        ),
                        "ROIs from a folder…": partial(ask_for_folder, self, "ROIs", self.add_rois),
                        "A column…": self._ask_for_column,
                    },
                ),
                menu_button(
                    "More",
                    {"Remove this slide": self.remove_slide, "Close the study": self.close_study},
                ),
                self.by,
                row=True,
            ),
            group(self.save_button, self.locate_button, row=True),
            self.fields,
            self.view,
            self.pooled,
            group(
                button("Measure all", self.measure_all, "Bring every slide and table up to date"),
                button("Report", self.open_report, "Show the groups and every mask in a browser"),
                button("Folder", lambda: self._browse(Path()), "Show the study's CSV files"),
                row=True,
            ),
            growing=(self.view, self.pooled),
        )
        self._while_measuring = QTimer(self.native, interval=1500, timeout=self._list_again)
        self.files.after_each = session.list_soon
        self.listen(session.listed, self._show)
        self.listen(session.replaced, self._replaced)
        self.listen(session.shown, self._follow)
        self.listen(session.said, self.say)
        self._show()

    @property
    def busy(self) -> bool:
        return super().busy or bool(self.files.unfinished) or self.session.busy

    def open_folder(self, folder: Path) -> None:
        """Open a study, or start a draft from the slides in any other folder."""
        with self.telling():
            if is_study(folder):
                return self.start_on_files(partial(Study.open, folder), self._take_up)
            files = slides_in([folder], folder)
            self.session.open(None)
            self.add_slides(files)
        return None

    def add_slides(self, paths: list[Path]) -> None:
        with self.telling():
            study = self.session.needed()

            def done(names: list[str]) -> None:
                self.say(f"Slides added: {len(names)}.")
                self._dock_bone()
                self.session.relist(then=self.session.show_first)

            self.start_on_files(lambda: study.add_all(slides_in(paths, study.folder)), done)

    def read_sheet(self, path: Path) -> None:
        with self.telling():
            self.say(f"Read {path.name}.", *self._study().read_sheet(path))
            self.session.changed()

    def add_rois(self, folder: Path) -> None:
        with self.telling():
            study = self._study()
            work = partial(import_rois, study, study.slides, folder)
            self.start_on_files(work, lambda _: self.session.changed())

    def measure_all(self) -> None:
        def done(rows: list[Row]) -> None:
            self.say(summary(rows, study) if not self.session.is_draft else summary(rows))
            self.session.relist(sort=True)

        with self.telling():
            study = self._study()
            self.start_on_files(study.measure, done)
            self._while_measuring.start()

    def open_report(self) -> None:
        with self.telling():
            study = self._study()

            def done(_: None) -> None:
                self._browse(outputs.path_of_output(study.store, outputs.REPORT))

            self.start_on_files(partial(run.write_report, study), done)

    def locate(self, name: str, path: Path) -> None:
        with self.telling():
            self._study().locate(name, path)
            self.say()
            self.session.show(name)
            self.session.relist()

    def remove_slide(self) -> None:
        with self.telling():
            study, name = self._study(), self.session.current
            if name and controls.confirmed(self, f"Remove {name} with its dabs and ROIs?"):
                study.remove(name)
                self.session.forget(name)

    def close_study(self) -> None:
        self._take_up(None)

    def recover(self) -> None:
        self._take_up(self._drafts.pop(0))

    def discard(self) -> None:
        if controls.confirmed(self, "Delete this unsaved work for good?"):
            drafts.discard(self._drafts.pop(0))
            self._show()

    def _study(self) -> Study:
        if self.session.study is None or not self.session.study.store.entries:
            raise HuesegError("Open a study or add some slides first.")
        return self.session.study

    def _take_up(self, study: Study | None) -> None:
        with self.telling():
            self.say()
            if study is not None:
                self._dock_bone()
            self.session.open(study)

    def _dock_bone(self) -> None:
        """The Bone widget is what shows a slide's mask and marks."""
        if hasattr(self.viewer, "window"):
            before = len(self.viewer.window.dock_widgets)
            dock_of(self.viewer, "Bone")
            if len(self.viewer.window.dock_widgets) > before and self.native.parent():
                QTimer.singleShot(0, self.native.parent().raise_)

    def _list_again(self) -> None:
        if not self.files.busy:
            self._while_measuring.stop()
        elif not self.session.busy:
            self.session.relist()

    def _replaced(self) -> None:
        self.files.cancel()
        self._drafts = drafts.left_behind()

    def _show(self) -> None:
        session, study = self.session, self.session.study
        entries = study.store.entries.values() if study else ()
        self.runner.cancel()  # a table of another kind or study may be on its way
        if self.view.is_typing:
            return
        self.listing.show(
            session.order, session.rows, study.store.entries if study else {}, session.missing
        )
        accepted = sum(bool(entry.accepted) for entry in entries)
        name = "Unsaved study" if session.is_draft or not study else study.folder.name
        self.title.value = f"{name}: {len(entries)} slides, {accepted} accepted"
        if not entries:
            self.title.value = "Open a study or a folder of slides."
        self.save_button.visible = bool(entries) and session.is_draft
        self.locate_button.visible = bool(session.missing)
        with self.fields.changed.blocked():
            self.fields.value = bool(study and study.settings.fields)
        self.recovery.visible = bool(self._drafts)
        if self._drafts:
            self.left_behind.value = drafts.describe(self._drafts)
        self.view.setVisible(self.by.value == "slide")
        self.pooled.visible = self.by.value != "slide"
        if study and entries and self.by.value != "slide":
            self.runner.start(partial(study.table, self.by.value), self._show_pooled)
        if not self.view.currentIndex().isValid():
            self._follow()

    def _show_pooled(self, rows: list[Row]) -> None:
        hidden = table.repeated(self._study().classes)
        lay_out = animal_cells if self.by.value == "animal" else partial(group_cells, hidden=hidden)
        controls.fill(self.pooled, *lay_out(rows))

    def _follow(self, _: object = None) -> None:
        """Select the line of the slide that is in the viewer, or on its way there."""
        names, name, now = self.listing.names, self._shown_name, self.view.currentIndex()
        if name in names and now.row() != names.index(name) and not self.view.is_typing:
            self.view.setCurrentIndex(self.listing.index(names.index(name), 0))

    @property
    def _shown_name(self) -> str:
        return self.session.wanted or self.session.current or ""

    def _row_chosen(self, index: QModelIndex, before: object = None) -> None:
        """Going through the cells that are typed in opens no slide, which could take a while."""
        if not 0 <= index.column() < FIRST_TYPED:
            return
        name, session = self.listing.names[index.row()], self.session
        if name != self._shown_name or (
            before is None and session.layer is None and not session.is_opening
        ):
            with self.telling():
                self.say()
                self.session.show(name)

    def _typed(self, name: str, column: str, value: str) -> None:
        with self.telling():
            self._study().describe({name: {column: value}})
        self.session.list_soon()

    def _fields_changed(self) -> None:
        with self.telling():
            self.session.needed().configure(fields=self.fields.value)
            self.session.changed()

    def _ask_for_slides(self) -> None:
        if names := QFileDialog.getOpenFileNames(self.native, "Add slides", "", IMAGE_FILES)[0]:
            self.add_slides([Path(name) for name in names])

    def _ask_for_column(self) -> None:
        with self.telling():
            first = self._study().slides[0]
            if column := QInputDialog.getText(self.native, "hueseg", "The column's name")[
                0
            ].strip():
                self._typed(first, column, self._study().entry(first).columns.get(column, ""))

    def _ask_to_save(self) -> None:
        controls.ask_for_new_folder(self, "Name the study's folder", self.save_as)

    def save_as(self, folder: Path) -> None:
        with self.telling():
            self.session.save_as(folder)

    def _ask_where(self) -> None:
        session = self.session
        name = session.current if session.current in session.missing else min(session.missing)
        title = f"Where is {self._study().path(name).name} now?"
        ask_to_open(self, title, IMAGE_FILES, partial(self.locate, name))

    def _browse(self, path: Path) -> None:
        with self.telling():
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._study().folder / path)))

"""The Study widget: the list of slides to review, and the tables for a paper."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from magicgui.widgets import CheckBox, ComboBox
from napari import Viewer
from qtpy.QtCore import QModelIndex
from qtpy.QtWidgets import QInputDialog

from napari_hueseg.gui import controls
from napari_hueseg.gui.controls import button, group, menu_button, text
from napari_hueseg.gui.panel import Panel
from napari_hueseg.gui.study.activity import Activity
from napari_hueseg.gui.study.exports import Exports
from napari_hueseg.gui.study.intake import Intake
from napari_hueseg.gui.study.listing import Listing, ListingView
from napari_hueseg.gui.study.pooled import PooledView
from napari_hueseg.gui.study.session import Session
from napari_hueseg.study.screen import Screen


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
        self.intake = Intake(self, session, self._study_replaced)
        adding = self.intake.adding | {"A column…": self._ask_for_column}
        more: dict[str, Callable[[], object]] = {
            "Remove this slide": self.remove_slide,
            "Close the study": partial(self.intake.take_up, None),
        }
        self.measure_button = button(
            "Measure all",
            self.measure_all,
            "Bring every slide and table up to date",
            "playback-forward",
        )
        self.exports = Exports(self, lambda: self.session.study_with_slides)
        self.lay_out(
            self.intake.recovery,
            self.title,
            group(
                self.intake.open_button,
                menu_button("Add", adding, "Slides, a sheet, ROIs or a column"),
                menu_button("More", more, "Remove a slide, or close the study"),
                row=True,
            ),
            group(self.save_button, self.intake.locate_button, row=True),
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

    @property
    def subject(self) -> str:
        return "" if self.session.is_draft else self.session.study.folder.name

    def say(self, *sentences: str) -> None:
        super().say(*map(self.session.unnamed, sentences))

    def draw(self) -> None:
        session, screen = self.session, self.session.screen
        slides = screen.slides if screen else ()
        is_blind = session.is_blind
        self.title.value = _title(screen, session.is_draft)
        self.notices.value = " ".join(_notices(screen)) if screen else ""
        self.notices.visible = bool(self.notices.value)
        self.save_button.visible = bool(slides) and session.is_draft
        self.fields.value = bool(screen and screen.study.header.settings.fields)
        self.blind.value, self.by.enabled = is_blind, not is_blind
        self.blind.enabled = self.measure_button.enabled = bool(slides)
        self.exports.form.enabled = bool(slides) and not is_blind
        by = "slide" if is_blind else self.by.value
        self.view.setVisible(by == "slide")
        self.fields.visible = by == "slide"
        self.pooled.draw(by)
        self.intake.draw()
        self.activity.draw()
        if not self.view.is_typing:
            self._draw_list(screen)

    def measure_all(self) -> None:
        self.say()
        self.session.measure_all()

    def save_as(self, folder: Path) -> None:
        with self.telling():
            self.refuse_during_files()
            self.session.save_as(folder)

    def remove_slide(self) -> None:
        shown = self.session.shown
        if shown and controls.confirmed(self, f"Remove {shown.title} with its dabs and ROIs?"):
            with self.telling():
                self.session.step(1)
                self.session.study_with_slides.remove(shown.name)

    def _study_replaced(self) -> None:
        self.by.value = "slide"
        self.draw()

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
            self.session.study_with_slides.describe({name: {column: value}})

    def _configure(self, **settings: object) -> None:
        with self.telling():
            self.say()
            self.session.study.configure(**settings)
        self.session.redraw()

    def _ask_for_column(self) -> None:
        with self.telling():
            first = self.session.study_with_slides.entry(self.listing.names[0])
            if name := QInputDialog.getText(self.native, "hueseg", "The column's name")[0].strip():
                self._typed(first.name, name, first.columns.get(name, ""))

    def _ask_to_save(self) -> None:
        controls.ask_for_new_folder(self, "Name the study's folder", self.save_as)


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

"""The Bone widget: mark bone, check the mask, and read the table."""

from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QApplication

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.files import write_text
from napari_hueseg.batch.study import measure_slides, summary
from napari_hueseg.bone.recipe import Recipe
from napari_hueseg.gui import controls, extracting
from napari_hueseg.gui.bone_form import BatchForm, Settings, fill_indices
from napari_hueseg.gui.bone_layers import EXCLUSIONS, MASK, REGION, ROIS, BoneLayers, BoneWork
from napari_hueseg.gui.controls import ask_to_open, ask_to_save, button, group, text
from napari_hueseg.gui.dock import Dock
from napari_hueseg.gui.extracting import Extracted
from napari_hueseg.gui.inputs import RESULT, Choice
from napari_hueseg.gui.marking import Marking
from napari_hueseg.gui.memory import kept
from napari_hueseg.io import tables
from napari_hueseg.io.geojson import read_annotations
from napari_hueseg.io.saving import save_labels
from napari_hueseg.measure.bone import Measurements
from napari_hueseg.pixels.lazy import cut
from napari_hueseg.pixels.slide import mean_side

_RECIPES, _TABLES = "Recipe (*.json)", "CSV (*.csv)"


class BoneWidget(Dock):
    """Every change calls ``run`` soon, which redoes only what is out of date."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.work = kept(self.viewer, BoneWork, BoneWork)
        self.work.listener = self.outdate
        #: The table as it would be saved. Empty while it is out of date.
        self.rows: list[tables.Row] = []
        self.settings, self.batch, self.marking = Settings(), BatchForm(), Marking(self)
        self.table, self.caption = controls.table(), text()
        settings = self.settings
        self._saving = [
            button("Copy", self.copy_table, "Copy the table, to paste into a spreadsheet"),
            button(
                "Save table…",
                partial(ask_to_save, self, "Save the table", _TABLES, self.save_table),
                "Save the table as CSV",
            ),
            button(
                "Save mask…",
                partial(ask_to_save, self, "Save the mask", controls.LABEL_FILES, self.save_mask),
                "Save the corrected mask, or its outlines for QuPath",
            ),
            button(
                "Save recipe…",
                partial(ask_to_save, self, "Save the recipe", _RECIPES, self.save_recipe),
                "Keep what was taught, for other slides",
            ),
        ]
        self.lay_out(
            group(self.image_row, settings.pixel_size, labels=True),
            text("1. Dab bone, then the rest", bold=True),
            self.marking.form,
            text("2. Outline and correct, if needed", bold=True),
            group(
                button("ROI", partial(self.draw, ROIS), "Draw a region of interest to measure in"),
                button("Exclusion", partial(self.draw, EXCLUSIONS), "Cut out a fold or a bubble"),
                button("Correct", self.correct, "Paint the chosen class into the mask"),
                button(
                    "Import…",
                    partial(
                        ask_to_open,
                        self,
                        "Import ROIs",
                        "QuPath (*.geojson *.json)",
                        self.import_rois,
                    ),
                    "Read ROIs that were drawn in QuPath",
                ),
                row=True,
            ),
            text("3. Read the table", bold=True),
            self.table,
            self.caption,
            group(
                button("Update", self.outdate, "Bring the mask and the table up to date"),
                *self._saving[:3],
                row=True,
            ),
            group(
                self._saving[3],
                button(
                    "Load recipe…",
                    partial(ask_to_open, self, "Load a recipe", _RECIPES, self.load_recipe),
                    "Use what was taught on another slide",
                ),
                row=True,
            ),
            controls.folded(
                "Resolution, clean-up and more",
                settings.downsample,
                *settings.cleaning,
                settings.obliquity,
                button(
                    "Clear corrections", self.clear_corrections, "Undo all painting in the mask"
                ),
            ),
            controls.folded(
                "Batch",
                *self.batch.controls,
                button("Measure slides", self.run_batch, "Apply this recipe to them all"),
            ),
        )
        for control in (settings.pixel_size, settings.downsample, settings.obliquity):
            control.changed.connect(self._settings_changed)
        for control in settings.cleaning:
            control.changed.connect(self._cleanup_changed)
        self.viewer.layers.events.removed.connect(self._layer_removed)

    @property
    def sheet(self) -> BoneLayers:
        """The layers of the chosen image."""
        choice = self.chosen()
        sheets = self.work.sheets = {
            c: sheet
            for c, sheet in self.work.sheets.items()
            if sheet.outputs is self._outputs.get(c)
        }
        if choice not in sheets:
            sheets[choice] = BoneLayers(self.outputs(choice), choice, self.work.changed)
        return sheets[choice]

    def outdate(self, *_: object) -> None:
        """Mark the table as out of date, and bring it up to date once the user pauses."""
        self.runner.cancel()
        self._set_rows([])
        if self.image.value is not None:
            with self.telling():
                self.settings.show(self.sheet.pixel_size, self.sheet.downsample)
                self.run_soon()

    def image_changed(self) -> None:
        self.table.hide()
        self.caption.value = ""
        self.outdate()
        behind_a_tab = self.native.isVisible() and self.native.visibleRegion().isEmpty()
        if behind_a_tab and self.work.recipe is not None:
            self._soon.stop()
            self.say("Press Update to apply the recipe to this image.")

    def run(self) -> None:
        with self.telling():
            choice, sheet = self.chosen(), self.sheet
            if sheet.is_current(self.work.recipe):
                return self._measure(choice, sheet)
            lesson = sheet.lesson(self.marking.names)
            self.settings.downsample.enabled = lesson is not None or self.work.recipe is None
            if lesson is None and self.work.recipe is None:
                return self.say("Press Mark bone and dab a few places, or load a recipe.")
            work = partial(
                extracting.extracted, choice.picture(), sheet.pixel_size, self.work.recipe, lesson
            )
            self.start(choice, work, partial(self._show_mask, sheet))

    def draw(self, role: str) -> None:
        """Take up the polygon tool in the layer of ROIs or of exclusions."""
        with self.telling():
            self.marking.take_up(self.sheet.shapes(role), "add_polygon")
            self.say("Click the corners, and double-click the last.")

    def import_rois(self, path: Path) -> None:
        with self.telling():
            self.sheet.add_areas(*read_annotations(path))

    def correct(self) -> None:
        """Take up the brush in the mask, or on a slide in a part of it that can be painted."""
        with self.telling():
            sheet, result = self.sheet, self._result()
            if len(result.labels) == 1:
                return self.marking.paint_in(sheet.outputs.get(MASK), result.recipe.names)
            window = sheet.region_to_edit()

            def show(automatic: Any) -> None:
                sheet.outputs.get(MASK).visible = False  # two overlays would hide the tissue
                with self.telling():
                    self.marking.paint_in(
                        sheet.edit(REGION, window, automatic), result.recipe.names
                    )
                self.outdate()

            self.start(self.chosen(), partial(cut, result.labels[0], window), show)

    def clear_corrections(self) -> None:
        with self.telling():
            result = self._result()
            if controls.confirmed(self, "Discard all corrections to this mask?"):
                self.sheet.corrections.clear()
                self.sheet.show(result, self.marking.names)
                self.outdate()

    def load_recipe(self, path: Path) -> None:
        """Use a saved recipe until the examples are painted again."""
        with self.telling():
            recipe = Recipe.load(path)
            self.work.take(recipe, f"Recipe from {path.name}.")
            self.marking.add_classes(recipe.names)
            self.settings.show_cleanup(recipe)
            self.say(f"Loaded {path.name}.")
            self.outdate()

    def save_recipe(self, path: Path) -> None:
        with self.telling():
            self.save(path, self._result().recipe.save)

    def copy_table(self) -> None:
        QApplication.clipboard().setText(tables.as_text(self.rows, "\t"))
        self.say("Copied the table.")

    def save_table(self, path: Path) -> None:
        self.save(path, partial(write_text, text=tables.as_text(self.rows)))

    def save_mask(self, path: Path) -> None:
        with self.telling():
            found = self._result().extraction
            labels = self.sheet.corrections.current().over(self._result().labels[0])
            write = partial(
                save_labels, labels=labels, names=found.names, pixel_size=found.pixel_size
            )
            self.save(path, partial(write, image_shape=found.shape))

    def run_batch(self) -> None:
        form = self.batch
        if self.work.recipe is None:
            return self.say("Mark some bone or load a recipe first.")
        if not (form.slides.line_edit.value and form.folder.line_edit.value):
            return self.say("Choose the slides and a folder for the results.")
        folder = form.folder.value
        work = partial(
            measure_slides,
            self.work.recipe,
            form.slides.value,
            folder,
            rois=form.rois.line_edit.value or None,
            pixel_size=form.pixel_size.value or None,
            obliquity=self.settings.obliquity.value,
        )
        self.start_on_files(work, lambda rows: self.say(summary(rows, folder)))

    def _result(self) -> Extracted:
        if self.sheet.result is None or self.sheet.outputs.get(MASK) is None:
            self.outdate()
            raise HuesegError("There is no mask yet. Mark some bone or load a recipe first.")
        return self.sheet.result

    def _layer_removed(self, event: Any) -> None:
        if event.value.metadata.get(RESULT) in (ROIS, EXCLUSIONS):
            self.outdate()

    def _settings_changed(self) -> None:
        with self.telling():
            self.sheet.pixel_size = self.settings.size()
            self.sheet.downsample = self.settings.downsample.value
            self.outdate()

    def _cleanup_changed(self) -> None:
        if self.work.recipe is not None:
            self.work.recipe = self.work.recipe.model_copy(
                update={"cleanup": self.settings.cleanup()}
            )
            self.outdate()

    def _show_mask(self, sheet: BoneLayers, result: Extracted) -> None:
        if result.taught:
            self.work.take(result.recipe, f"Recipe taught on {self.chosen().title}.", sheet)
        self.settings.show_cleanup(result.recipe)
        sheet.show(result, self.marking.names)
        self.run()

    def _measure(self, choice: Choice, sheet: BoneLayers) -> None:
        result, marks, rois = self._result(), sheet.corrections.current(), sheet.rois()
        obliquity = self.settings.obliquity.value

        def work() -> tuple[Extracted, list[tuple[str, Measurements]]]:
            exact = extracting.made_exact(result)
            return exact, extracting.measured(exact, marks, rois, obliquity)

        self.start(choice, work, lambda found: self._show_table(choice, sheet, *found))

    def _show_table(
        self,
        choice: Choice,
        sheet: BoneLayers,
        result: Extracted,
        found: list[tuple[str, Measurements]],
    ) -> None:
        if len(result.labels) > 1:
            sheet.show_pyramid(result)
        extraction, size = result.extraction, result.extraction.pixel_size
        factor = extraction.shape[1] / result.placement.shape[1]
        level = "at full resolution" if factor == 1 else f"downsampled {factor:.3g} times"
        scale = "in pixels" if size is None else f"{mean_side(size):.3g} µm per pixel"
        self.caption.value = f"Measured {level}: {scale}. {self.work.origin}"
        fill_indices(self.table, found)
        self._set_rows([tables.row(choice.title, n, extraction.reasons, m, size) for n, m in found])
        doubts = list(dict.fromkeys(str(row["reason"]) for row in self.rows if row["reason"]))
        self.say(*(["Check this slide.", *doubts] if doubts else [extraction.explanation]))

    def _set_rows(self, rows: list[tables.Row]) -> None:
        self.rows = rows
        for control in (self.table, *self._saving):
            control.enabled = bool(rows)

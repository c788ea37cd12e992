"""The Bone widget: dab bone, check the mask, and read the table."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from magicgui.widgets import CheckBox, PushButton
from napari import Viewer
from qtpy.QtWidgets import QApplication

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui import controls
from napari_hueseg.gui.bone import work
from napari_hueseg.gui.bone.binding import Binding
from napari_hueseg.gui.bone.choosing import Choosing
from napari_hueseg.gui.bone.details import ObjectsTab, ThicknessTab, TracingTab
from napari_hueseg.gui.bone.form import Settings
from napari_hueseg.gui.bone.layers import UNCERTAINTY, BoneLayers
from napari_hueseg.gui.bone.marking import Marking
from napari_hueseg.gui.bone.outlining import Outlining
from napari_hueseg.gui.bone.review import Review
from napari_hueseg.gui.controls import ask_to_open, ask_to_save, button, group, menu_button, text
from napari_hueseg.gui.dock import Dock
from napari_hueseg.gui.inputs import Choice
from napari_hueseg.gui.runner import Runner
from napari_hueseg.gui.study.session import Session
from napari_hueseg.image.slide import mean_side
from napari_hueseg.io import tables
from napari_hueseg.study import drafts, table
from napari_hueseg.study.teaching import NoRecipe

_RECIPES, _TABLES = "Recipe (*.json)", "CSV (*.csv)"
_DOUBT = {
    "colormap": {"name": "uncertainty", "colors": [(1, 0, 0, 0), (1, 0, 0, 1)]},
    "contrast_limits": (0.4, 1),
    "opacity": 0.6,
    "rgb": False,
}


class BoneWidget(Dock):
    """Every change goes into the study at once, and then ``run`` shows what follows from it."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.session, self.layers = Session.of(self.viewer), BoneLayers.of(self.viewer)
        #: The result on show. None while it is out of date.
        self.measured: work.Measured | None = None
        self._details, self._warming = Runner(self._failed), Runner(self._failed, shown=False)
        self._hint = ""
        self.review, self.settings = Review(self), Settings(self)
        self.marking, self.outlining = Marking(self), Outlining(self)
        self.thickness, self.objects, self.tracing = (
            ThicknessTab(self),
            ObjectsTab(self),
            TracingTab(self),
        )
        self.table, self.verdict, self.caption = controls.table(), controls.Notice(), text()
        self.tint = CheckBox(text="Tint", value=True, tooltip="Hold H to hide the whole mask")
        self.tint.changed.connect(self.layers.tint)
        self.doubt = CheckBox(text="Uncertainty", tooltip="Red where the recipe is unsure")
        self.doubt.changed.connect(self._show_doubt)
        self._saving: list[PushButton] = [
            button("Copy", self.copy_table, "Copy the table, to paste into a spreadsheet"),
            menu_button(
                "Save",
                {
                    "Table…": partial(
                        ask_to_save, self, "Save the table", _TABLES, self.save_table
                    ),
                    "Mask…": partial(
                        ask_to_save, self, "Save the mask", controls.LABEL_FILES, self.save_mask
                    ),
                    "Recipe…": partial(
                        ask_to_save, self, "Save the recipe", _RECIPES, self.save_recipe
                    ),
                },
            ),
        ]
        indices = group(self.table)
        indices.native.layout().addStretch()
        indices.native.layout().setStretch(0, 100)
        self.tabs = controls.tabs(
            Indices=indices,
            Thickness=self.thickness.form,
            Objects=self.objects.form,
            Tracing=self.tracing.form,
        )
        self.lay_out(
            group(self.image_row, self.settings.size_row, labels=True),
            self.marking.form,
            self.outlining.form,
            group(self.tint, self.doubt, row=True),
            self.review.form,
            self.verdict,
            self.tabs,
            self.caption,
            group(
                button("Update", self.update_now, "Bring the mask and the table up to date"),
                *self._saving,
                menu_button(
                    "More",
                    {
                        "Load a recipe…": partial(
                            ask_to_open, self, "Load a recipe", _RECIPES, self.load_recipe
                        ),
                        "Mark by clicking classes": self.marking.click_classes,
                        "Clear this slide's dabs": partial(self.clear_paint, "examples"),
                        "Clear its corrections": partial(self.clear_paint, "corrections"),
                    },
                ),
                row=True,
            ),
            controls.folded("Settings", self.marking.role, *self.settings.controls),
            growing=(self.tabs,),
        )
        self.extend([self._details, self._warming])
        self.choosing = Choosing(self)
        for runner in (self.runner, self.files, self._details):
            runner.after_each = self.session.list_soon
        self.tabs.currentChanged.connect(self._fill_tab)
        self.listen(self.session.edited, self.outdate)
        self.listen(self.session.replaced, self.outdate)
        self.listen(self.session.listed, self._study_listed)
        self.listen(self.session.shown, self._slide_shown)
        self.listen(self.session.said, self.say)
        self.review.bind_keys(True)
        if self.layers.binding is not None:
            self.image.value = self.layers.binding.choice
        self.outdate()
        self._warming.start(work.warm_up, lambda _: None)
        if self.session.study is None and (unsaved := drafts.left_behind()):
            self.say(drafts.describe(unsaved), "Recover it under Plugins > hueseg > Study.")

    @property
    def busy(self) -> bool:
        stopping = any(runner.unfinished for runner in (self.runner, self.files, self._details))
        return super().busy or stopping or self.session.is_opening

    @property
    def rows(self) -> list[tables.Row]:
        """The slide's rows as they would be saved. Empty while they are out of date."""
        return table.of_lines(self.measured.lines) if self.measured else []

    def bound(self) -> Binding:
        """The chosen image as a slide of the study, which it joins if need be."""
        choice, session = self.chosen(), self.session
        if session.name_of(choice) is None and not session.is_scratch:
            question = f"Add {choice.title} to the study? Dabs on it will teach the study's recipe."
            if not controls.confirmed(self, question):
                raise HuesegError("To work on this image alone, first close the study under Study.")
        binding = self.layers.bind(choice, adopt=True)
        assert binding is not None
        self.choosing.uncover()
        self.review.show()
        return binding

    def outdate(self) -> None:
        """Mark the table as out of date, and bring it up to date once the user pauses."""
        self.runner.cancel()
        self._details.cancel()
        self._set_result(None)
        if self.message.value == self._hint:
            self.say()
        with self.telling():
            choice = self.image.value
            binding = self.layers.bind(choice)
            self.settings.show(choice and self.session.pixel_size(choice))
            self.marking.show_classes()
            self.review.show()
            for tab in (self.thickness, self.objects, self.tracing):
                tab.clear()
            if binding is not None:
                self.run_soon()

    def image_changed(self) -> None:
        if self.session.is_replacing:
            return
        controls.fill(self.table, (), ())
        self.caption.value = ""
        self.say()
        self.outdate()
        study, choice = self.session.study, self.image.value
        if choice is None or self.layers.binding is not None:
            return
        can_apply = study is not None and bool(
            study.teacher.last().revision or study.store.header.given
        )
        behind_a_tab = self.native.isVisible() and self.native.visibleRegion().isEmpty()
        if can_apply and self.session.is_scratch and not behind_a_tab:
            self.update_now()
        elif can_apply:
            self.say("Press Update to add this image to the study and measure it.")
        else:
            self.say("Press Mark bone and dab a few places, or load a recipe.")

    def _bring_forward(self) -> None:
        self.choosing.uncover()

    def closed(self) -> None:
        self._details.cancel()
        self._warming.cancel()
        self.review.bind_keys(False)

    def update_now(self) -> None:
        with self.telling():
            if self.image.value is None and self.session.current is not None:
                return self.session.show(self.session.current)  # its layer has been deleted
            self.bound()
            return self.outdate()

    def run(self) -> None:
        if (binding := self.layers.binding) is None:
            return
        study, name, unkept = binding.study, binding.name, self.layers.unkept.get(binding.name)

        def show(found: work.Measured | list[AnyArray] | None) -> None:
            self.layers.unkept.pop(name, None)
            if isinstance(found, work.Measured):
                return self._show(binding, found)
            if found is not None:
                self.layers.show_mask(found)
            return self.start(
                binding.choice, partial(work.measured, study, name), partial(self._show, binding)
            )

        self.start(binding.choice, partial(work.first_look, study, name, unkept), show)

    def hint(self, sentence: str) -> None:
        """Say something that holds only until the mask changes."""
        self._hint = sentence
        self.say(sentence)

    def start_detail[T](self, job: Callable[[], T], done: Callable[[T], object]) -> None:
        """Work on the present mask. The result is dropped if the mask changes meanwhile."""
        self._details.start(job, done)

    def clear_paint(self, kind: str) -> None:
        with self.telling():
            binding = self.bound()
            if controls.confirmed(self, f"Discard all of this slide's {kind}?"):
                getattr(binding.study, f"clear_{kind}")(binding.name)
                self.session.changed()

    def load_recipe(self, path: Path) -> None:
        """Start from a saved recipe. The dabs so far are added to it."""
        with self.telling():
            self.session.needed().use_recipe(path)
            if self.image.value is not None:
                self.bound()
            self.session.changed()
            self.say(f"Loaded {path.name}.")

    def save_recipe(self, path: Path) -> None:
        study = self.session.needed()
        self.save(path, lambda file: study.recipe.save(file))

    def copy_table(self) -> None:
        QApplication.clipboard().setText(tables.as_text(self.rows, "\t"))
        self.say("Copied the table.")

    def save_table(self, path: Path) -> None:
        self.save(path, partial(tables.save_table, rows=self.rows))

    def save_mask(self, path: Path) -> None:
        with self.telling():
            binding = self.bound()
            self.save(path, partial(binding.study.save_mask, binding.name))

    def _run_failed(self, error: Exception) -> None:
        self.layers.hide_mask()
        controls.fill(self.table, (), ())
        self.review.wants_suggestion = False
        self.session.list_soon()
        super()._run_failed(error)
        if isinstance(error, NoRecipe):
            self.tracing.show_alone()

    def _slide_shown(self, choice: Choice | None) -> None:
        """A slide whose result is there is shown without the pause that follows a stroke."""
        if choice is not None:
            with self.image.changed.blocked():
                self.image.value = self._chosen_before = choice
        self.image_changed()
        if choice is not None and self.layers.binding is not None:
            self.choosing.uncover()
            self.run()

    def _show(self, binding: Binding, found: work.Measured) -> None:
        result = found.result
        self.layers.show_mask(found.labels)
        self.layers.refresh()
        self.layers.point_out(result)
        self.settings.show(self.session.pixel_size(binding.choice), found.cleanup)
        factor, size = binding.placement.shape[1] / found.labels[0].shape[1], result.pixel_size
        level = "At full resolution" if factor == 1 else f"Downsampled {factor:.3g} times"
        scale = "in pixels" if size is None else f"{mean_side(size):.3g} µm per pixel"
        self.caption.value = f"{level}, {scale}. {result.mask.explanation}"
        values = {str(line.row["roi"]): line.found for line in found.lines if line.found}
        controls.fill_indices(self.table, values, table.repeated(binding.study.classes))
        self.tracing.show(found.lines)
        self._set_result(found)
        self.session.list_soon()
        if self.message.value.startswith(("Dab some", "Press ")):
            self.say()
        self._show_doubt()
        self._fill_tab()
        if self.review.wants_suggestion:
            self.review.suggest()

    def _set_result(self, found: work.Measured | None) -> None:
        self.measured = found
        self.table.enabled = found is not None
        for control in self._saving:
            control.enabled = found is not None
        self._show_verdict([line.row for line in found.lines] if found else [])

    def _study_listed(self) -> None:
        """Some doubts, such as a scale unlike the others', show only in the whole study's table."""
        self.review.show()
        if self.measured is not None and (binding := self.layers.binding) is not None:
            listed = [row for row in self.session.rows if row["slide"] == binding.name]
            lines = self.measured.lines
            if [row["recipe"] for row in listed] == [
                line.row["recipe"] for line in lines
            ] and not any("out-of-date" in str(row["flags"]) for row in listed):
                lines = [line._replace(row=row) for line, row in zip(lines, listed, strict=True)]
                self._set_result(self.measured._replace(lines=lines))

    def _show_verdict(self, rows: list[tables.Row]) -> None:
        reasons = " ".join(dict.fromkeys(str(row["reason"]) for row in rows if row["reason"]))
        if self.measured and self.measured.result.mask.outvoted:
            reasons += " The ringed dabs were outvoted, wholly or in part."
        if rows and rows[0]["accepted"]:
            self.verdict.tell("ok", "Accepted: it keeps this mask until you reopen it.", reasons)
        elif any(row["status"] != "ok" for row in rows):
            self.verdict.tell("check", "Check.", reasons)
        else:
            self.verdict.tell("ok" if rows else "", "ok" if rows else "", reasons)

    def _fill_tab(self, _: object = None) -> None:
        """Thickness and objects are worked out only while their tab is in front."""
        fillers = {1: self.thickness.show_map, 2: self.objects.list_objects}
        if self.measured is not None and (fill := fillers.get(self.tabs.currentIndex())):
            fill()

    def _show_doubt(self) -> None:
        if not self.doubt.value:
            self.layers.outputs.drop(UNCERTAINTY)
        elif self.measured is not None and (binding := self.layers.binding) is not None:
            show = partial(self.layers.show_plane, UNCERTAINTY, "image", looks=_DOUBT)
            self.start_detail(partial(work.uncertainty, binding.study, binding.name), show)

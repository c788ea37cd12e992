"""Teach: the classes, and the dabs that teach them."""

from functools import partial
from pathlib import Path
from typing import get_args

from magicgui.widgets import CheckBox, ComboBox, LineEdit, PushButton
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QGridLayout, QInputDialog

from napari_hueseg.core.errors import describe
from napari_hueseg.core.roles import Role
from napari_hueseg.gui import controls
from napari_hueseg.gui.bone.base import Menu, Page, SlideDock
from napari_hueseg.gui.bone.canvas import UNCERTAINTY
from napari_hueseg.gui.bone.layers.overlay import map_levels
from napari_hueseg.gui.bone.steps.by_colour import ByColour
from napari_hueseg.gui.bone.steps.next_dab import NextDab
from napari_hueseg.gui.bone.tools import NO_TOOL, Tool
from napari_hueseg.gui.controls import ask_to_open, ask_to_save, button, group, menu_button
from napari_hueseg.gui.runner import Runner

_RECIPES = "Recipe (*.json)"
_DOUBT = {
    "colormap": {"name": "uncertainty", "colors": [(1, 0, 0, 0), (1, 0, 0, 1)]},
    "contrast_limits": (0.4, 1),
    "opacity": 0.6,
}


class TeachPage(Page):
    """A button for each class."""

    def __init__(self, dock: SlideDock, runner: Runner) -> None:
        super().__init__(dock)
        self._runner, self._current = runner, "bone"
        self._buttons: dict[str, PushButton] = {}
        self._classes, self._grid = group(), QGridLayout()
        self._classes.native.layout().addLayout(self._grid)
        self.by_colour, self.next_dab = ByColour(dock, runner, lambda: self._current), NextDab(dock)
        #: The key of the mask that the uncertainty was last worked out for.
        self._doubted = ""
        self.new_name = LineEdit(tooltip="Name a further class, such as osteoid, and press Enter")
        self.new_name.native.setPlaceholderText("add a class")
        self.new_name.native.setMaxLength(100)
        self.new_name.native.returnPressed.connect(self._add_typed)
        self.role = ComboBox(choices=get_args(Role), tooltip="What the class is measured as")
        self.role.native.activated.connect(lambda _: self._set_class(role=self.role.value))
        self._role_label = controls.text()
        self.doubt = CheckBox(text="Uncertainty", tooltip="Red where the recipe is unsure")
        self.doubt.changed.connect(dock.session.redraw_soon)
        self.pick_button = controls.toggle(
            "By colour",
            lambda down: self.by_colour.offer(True) if down else dock.take(NO_TOOL),
            "Mark a whole class of a segmentation with one click. The rest counts as other.",
            "picker",
        )
        more: Menu = {
            "Rename this class…": self._ask_for_name,
            "Change its colour…": self._ask_for_colour,
            "Clear this slide's dabs": self._clear,
            "Load a recipe…": partial(ask_to_open, dock, "Load a recipe", _RECIPES, self.load),
            "Save the recipe…": partial(ask_to_save, dock, "recipe", "", _RECIPES, self.save),
        }
        self.form = group(
            self._classes,
            self.new_name,
            group(self._role_label, self.role, row=True),
            self.brush_row(),
            group(
                self.pick_button,
                self.tool_button("Delete dab", Tool("delete dab"), "Click a dab", "erase"),
                button(
                    "Next dab", self.next_dab.suggest, "Go where a dab would help most (J)", "zoom"
                ),
                row=True,
            ),
            group(self.doubt, menu_button("More", more, "Classes and recipes"), row=True),
        )

    def draw(self) -> None:
        dock, classes = self.dock, {c.name: c for c in self.dock.header.classes}
        names = [
            name
            for name, c in classes.items()
            if dock.is_fluorescence or not c.role.endswith("label")
        ]
        if all(c.role == "background" for c in classes.values()):
            names.insert(0, "bone")
        self._draw_buttons(list(dict.fromkeys([*names, self.dock.name_with("background")])))
        for name, made in self._buttons.items():
            colour = classes[name].colour if name in classes else None
            made.native.setIcon(controls.swatch(colour) if colour else controls.icon("paint"))
        if dock.canvas.tool.action == "dab":
            self._current = dock.canvas.tool.subject
        elif self._current not in names:
            self._current = names[0]
        self.role.enabled = self._current in classes
        self.role.value = classes[self._current].role if self.role.enabled else "bone"
        self._role_label.value = f"Role of {self._current}"
        self.pick_button.native.setChecked(dock.canvas.tool.action == "pick")
        super().draw()
        self._draw_doubt()
        self.next_dab.draw()
        self.by_colour.draw(not dock.native.visibleRegion().isEmpty())

    def load(self, path: Path) -> None:
        """Start from a saved recipe. The dabs so far are added to it."""
        with self.dock.telling():
            self.dock.session.study.use_recipe(path)
            self.dock.take(NO_TOOL)
            if self.dock.loose_image:
                self.dock.with_slide(lambda _: None)
            self.dock.say(f"Loaded {path.name}.")

    def save(self, path: Path) -> None:
        study = self.dock.session.study
        self.dock.save(path, lambda file: study.recipe.save(file))

    def _draw_buttons(self, names: list[str]) -> None:
        if names == list(self._buttons):
            return
        for made in self._buttons.values():
            del self._tools[made]
            made.native.setParent(None)
        keys = {self.dock.name_with("bone"): " (Q)", self.dock.name_with("background"): " (W)"}
        self._buttons = {}
        for place, name in enumerate(names):
            title = f"Mark {name if len(name) < 15 else f'{name[:13]}…'}".replace("&", "&&")
            made = self.tool_button(title, Tool("dab", name), f"Dab {name}{keys.get(name, '')}")
            self._buttons[name] = made
            self._grid.addWidget(made.native, *divmod(place, 2))

    def _draw_doubt(self) -> None:
        dock, shown = self.dock, self.dock.slide
        mask = shown.mask if shown and self.doubt.value and shown.mask_is_current else None
        if not self.doubt.value:
            dock.canvas.outputs.drop(UNCERTAINTY)
        if shown and mask and (mask.key != self._doubted or not self._has_doubt):
            study, show = dock.session.study, partial(dock.canvas.show_map, UNCERTAINTY, **_DOUBT)
            self._doubted = mask.key
            self._runner.start(
                lambda: map_levels(study.uncertainty(shown.name)), show, self._no_doubt
            )

    @property
    def _has_doubt(self) -> bool:
        return self._runner.busy or self.dock.canvas.outputs.get(UNCERTAINTY) is not None

    def _no_doubt(self, error: Exception) -> None:
        self.doubt.value = False
        self.dock.say(describe(error))

    def _add_typed(self) -> None:
        name, self.new_name.value = self.new_name.value.strip(), ""
        known = {c.name.casefold(): c.name for c in self.dock.header.classes}
        if name:
            self.new_name.native.clearFocus()
            self.dock.take(Tool("dab", known.get(name.casefold(), name)))

    def _set_class(self, **change: object) -> None:
        with self.dock.telling():
            self.dock.session.study.set_class(self._current, **change)  # type: ignore[arg-type]

    def _ask_for_name(self) -> None:
        name = QInputDialog.getText(self.dock.native, "hueseg", "Its name", text=self._current)[0]
        if name.strip():
            self.dock.take(NO_TOOL)
            self._set_class(new_name=name)

    def _ask_for_colour(self) -> None:
        if (colour := QColorDialog.getColor(QColor("yellow"), self.dock.native)).isValid():
            self._set_class(colour=colour.getRgb()[:3])

    def _clear(self) -> None:
        self.dock.with_slide(self.dock.session.study.clear_examples)

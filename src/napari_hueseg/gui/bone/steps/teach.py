"""Teach: the classes, and the dabs that teach them."""

from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import shapely
from magicgui.widgets import CheckBox, ComboBox, LineEdit, PushButton
from napari.layers import Labels
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QGridLayout, QInputDialog

from napari_hueseg.core.roles import Role
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.gui import controls
from napari_hueseg.gui.areas import labels_on
from napari_hueseg.gui.bone.base import Menu, Page, SlideDock
from napari_hueseg.gui.bone.canvas import UNCERTAINTY
from napari_hueseg.gui.bone.findings import WHITE
from napari_hueseg.gui.bone.layers.drawing import Lines
from napari_hueseg.gui.bone.layers.overlay import Mask, map_levels
from napari_hueseg.gui.bone.tools import NO_TOOL, Tool
from napari_hueseg.gui.controls import ask_to_open, ask_to_save, button, group, menu_button
from napari_hueseg.gui.runner import Runner
from napari_hueseg.gui.study import class_dots
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.image.resample import nearest
from napari_hueseg.image.windows import whole
from napari_hueseg.methods.hue_intensity import HueIntensity
from napari_hueseg.methods.segmentation import segment

_RECIPES = "Recipe (*.json)"
_USUAL: dict[Role, str] = {"bone": "bone", "background": "other"}
_DOUBT = {
    "colormap": {"name": "uncertainty", "colors": [(1, 0, 0, 0), (1, 0, 0, 1)]},
    "contrast_limits": (0.4, 1),
    "opacity": 0.6,
}
#: Another slide's best place must be worth this many times more, to be worth leaving this one for.
_WORTH_LEAVING = 1.5
#: How many pixels of the working resolution are in view around a suggested place.
_SPAN = 400


class TeachPage(Page):
    """A button for each class."""

    def __init__(self, dock: SlideDock, runner: Runner) -> None:
        super().__init__(dock)
        self._runner, self._current = runner, "bone"
        self._buttons: dict[str, PushButton] = {}
        self._classes, self._grid = group(), QGridLayout()
        self._classes.native.layout().addLayout(self._grid)
        self._visited: set[tuple[str, float, float]] = set()
        #: A suggested place that is to be shown once its slide is.
        self._going: tuple[str, float, float] | None = None
        #: What the colour classes and the map of uncertainty were last worked out for.
        self._offered: object = None
        self._doubted: object = None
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
            lambda down: self.offer_colours(True) if down else dock.take(NO_TOOL),
            "Mark a whole class of a segmentation with one click. The rest counts as other.",
            "picker",
        )
        more: Menu = {
            "Rename this class…": self._ask_for_name,
            "Change its colour…": self._ask_for_colour,
            "Clear this slide's dabs": self._clear,
            "Load a recipe…": partial(ask_to_open, dock, "Load a recipe", _RECIPES, self.load),
            "Save the recipe…": partial(ask_to_save, dock, "Save the recipe", _RECIPES, self.save),
        }
        self.form = group(
            self._classes,
            self.new_name,
            group(self._role_label, self.role, row=True),
            self.brush_row(),
            group(
                self.pick_button,
                self.tool_button("Delete dab", Tool("delete dab"), "Click a dab", "erase"),
                button("Next dab", self.suggest, "Go where a dab would help most (J)", "zoom"),
                row=True,
            ),
            group(self.doubt, menu_button("More", more, "Classes and recipes"), row=True),
        )
        dock.canvas.picked = self._picked

    def name_with(self, role: Role) -> str:
        """The class that has the role of bone or of background, or would get it."""
        return next((c.name for c in self.dock.header.classes if c.role == role), _USUAL[role])

    def draw(self) -> None:
        dock, classes = self.dock, {c.name: c for c in self.dock.header.classes}
        names = list(classes)
        if all(c.role == "background" for c in classes.values()):
            names.insert(0, self.name_with("bone"))
        if (len(set(names)) > 1 and self.name_with("background") not in names) or len(names) < 2:
            names.append(self.name_with("background"))
        self._draw_buttons(list(dict.fromkeys(names)))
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
        self._arrive()

    def offer_if_new(self, in_front: bool) -> None:
        """A slide that nothing has been taught for shows its colours, to be clicked."""
        dock, screen, tool = self.dock, self.dock.session.screen, self.dock.canvas.tool
        subject = dock.canvas.frame and (dock.image.value, dock.slide and dock.slide.name)
        if tool.action == "pick" and not (in_front and _is_same(subject, self._offered)):
            self._offered, tool = None, NO_TOOL
            self._runner.cancel()
            dock.canvas.take(NO_TOOL)
            dock.session.redraw_soon()
        is_taught = dock.header.classes or (screen and screen.has_recipe)
        is_new = subject and not _is_same(subject, self._offered)
        if is_new and in_front and not (is_taught or tool.action):
            self.offer_colours(False)

    def offer_colours(self, from_a_layer: bool) -> None:
        """Show the classes of the uppermost segmentation, or else those of a new one."""
        dock, canvas = self.dock, self.dock.canvas

        def show(labels: Array) -> None:
            count = int(labels.max(initial=1))
            colours = tuple((*colour, 255) for colour in class_colours(count).tolist())
            names = tuple(f"colour {label + 1}" for label in range(count))
            at = partial(nearest, labels)
            canvas.colour_classes = Mask(object(), labels.shape, at, names, colours)
            dock.session.redraw()

        with dock.telling():
            picture = dock.chosen().picture()
            grid = class_dots.reduced(picture.placement.shape)
            work = partial(_colour_classes, picture.levels, grid)
            for layer in dock.viewer.layers if from_a_layer else ():
                if isinstance(layer, Labels) and layer.visible and layer not in canvas.outputs:
                    work = partial(np.asarray, labels_on(layer, picture.placement.resampled(grid)))
            self._offered = dock.image.value, dock.slide and dock.slide.name
            canvas.colour_classes = None
            canvas.take(Tool("pick", self._current))
            self._runner.start(work, show)
        dock.session.redraw_soon()

    def suggest(self) -> None:
        """Go to the place that the recipe is least sure of, and that has not been shown yet."""
        dock, shown, review = self.dock, self.dock.slide, self.dock.session.review
        if review is None or shown is None or shown.mask is None:
            return dock.say("Dab some bone and some of the rest first.")
        dock.go_to("Teach")
        if not shown.is_current:
            self._going = "", 0, 0
            return None
        places = [
            (worth * (_WORTH_LEAVING if name == shown.name else 1), name, x, y)
            for name, x, y, worth in review.suggestions()
            if (name, x, y) not in self._visited
        ]
        if not places:
            self._visited.clear()
            return dock.say("No other place is in doubt.")
        self._going = max(places)[1:]
        self._visited.add(self._going)
        return dock.session.choose(self._going[0])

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

    def _arrive(self) -> None:
        dock, shown, frame = self.dock, self.dock.slide, self.dock.canvas.frame
        if not (self._going and shown and frame):
            return
        name, x, y = self._going
        if name == shown.name:
            self._going, width = None, frame.placement.shape[1]
            frame.look_at(x, y, _SPAN * width / (shown.mask.shape[1] if shown.mask else width))
            dock.canvas.pointer = Lines(shapely.Point(x, y), WHITE, "dab here")
            dock.say("Dab in the ring, with the class that is really there.")
            dock.session.redraw_soon()
        elif name or shown.is_current or shown.error:
            self._going = None
            if not name and shown.is_current:
                self.suggest()

    def _picked(self, x: float, y: float) -> None:
        dock, offered, frame = self.dock, self.dock.canvas.colour_classes, self.dock.canvas.frame
        if offered is None or frame is None:
            return
        labels, subject = np.asarray(offered.at(offered.shape)), dock.canvas.tool.subject
        row, column = (np.array([y, x]) * labels.shape / frame.placement.shape).astype(int)

        def mark(name: str) -> None:
            grid, dots = class_dots.dots(labels)
            ids = dock.class_id(subject), dock.class_id(self.name_with("background"))
            before = dock.slide.dabs.drawn(grid, whole(grid)) if dock.slide else 0 * labels
            is_clicked = dots.labels == labels[row, column]
            dots = dots._replace(labels=np.where(is_clicked, *ids).astype(np.uint8))
            wanted = is_clicked | (before[dots.rows, dots.columns] == 0)
            dock.session.study.paint(name, "dabs", grid, dots.take(wanted))
            dock.take(Tool("dab", subject))

        if labels[row, column]:
            dock.with_slide(mark)

    def _draw_buttons(self, names: list[str]) -> None:
        if names == list(self._buttons):
            return
        for made in self._buttons.values():
            del self._tools[made]
            made.native.setParent(None)
        keys = {self.name_with("bone"): " (Q)", self.name_with("background"): " (W)"}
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
            study, show = dock.session.study, partial(dock.canvas.show_map, UNCERTAINTY)
            self._doubted = mask.key
            work = lambda: map_levels(study.uncertainty(shown.name))  # noqa: E731
            self._runner.start(work, partial(show, **_DOUBT), self._no_doubt)

    @property
    def _has_doubt(self) -> bool:
        return self._runner.busy or self.dock.canvas.outputs.get(UNCERTAINTY) is not None

    def _no_doubt(self, error: Exception) -> None:
        self.doubt.value = False
        self.dock.say(str(error))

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


def _is_same(first: object, second: object) -> bool:
    """Whether two (image, slide) pairs are one, though the image may have joined the study."""
    if not (isinstance(first, tuple) and isinstance(second, tuple)):
        return False
    return bool(first[0] == second[0] and second[1] in (None, first[1]))


def _colour_classes(levels: list[AnyArray], grid: tuple[int, ...]) -> Array:
    """(h, w): the classes that hue and intensity give on a pyramid."""
    level = [level for level in levels if level.shape[0] >= grid[0]][-1]
    image = np.asarray(nearest(level, grid, tuple(level.shape[2:])))
    return np.asarray(segment(image, HueIntensity(4)).labels)

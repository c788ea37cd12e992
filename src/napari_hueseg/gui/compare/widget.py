"""The Compare widget: intensity, hue and both, side by side in napari's grid."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox, SpinBox
from napari import Viewer
from napari.layers import Labels, Layer

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.gui import controls
from napari_hueseg.gui.areas import labels_on
from napari_hueseg.gui.compare import work
from napari_hueseg.gui.dock import Dock
from napari_hueseg.gui.inputs import Choice
from napari_hueseg.gui.outputs import to_top
from napari_hueseg.gui.segment.widget import TABLE_FILES, show_flat
from napari_hueseg.gui.segment.within import mask_maker, within_menu
from napari_hueseg.gui.views import View
from napari_hueseg.image.slide import Slide
from napari_hueseg.io.figure import save_figure
from napari_hueseg.io.tables import save_table
from napari_hueseg.methods.compare import CHANNELS, Comparison
from napari_hueseg.methods.hue_intensity import HueIntensity
from napari_hueseg.methods.model import MAX_CLASSES

_FIGURE_FILES = "PNG (*.png);;TIFF (*.tif);;PDF (*.pdf);;JPEG (*.jpg)"
#: A panel's title is its layer's name, so in the grid the layers have short ones.
_TITLES = {"I": "intensity", "H": "hue"}


class CompareWidget(Dock):
    """See what hue and intensity each find."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        #: What to set back on leaving: an object, one of its attributes, and the value.
        self._before: list[tuple[object, str, Any]] = []
        #: The layers in the grid, and the names that they have outside it.
        self._shown: dict[Layer, str] = {}
        self._result: Comparison | None = None
        self.classes = SpinBox(
            label="Classes", value=3, min=1, max=MAX_CLASSES, tooltip="How many classes each finds"
        )
        self.mask = within_menu(self)
        self.reference = self.menu(
            "Reference", "Labels that you trust, to score against", partial(self.layers_of, Labels)
        )
        self.published = CheckBox(
            text="As published", tooltip="Take the paper's steps alone, with nothing added"
        )
        self.run_button = controls.button("Compare", self.run, "Lay the results out side by side")
        self.leave_button = controls.button("Leave", self.leave, "Go back to your own view")
        self.leave_button.enabled = False
        self.save_row = controls.group(
            controls.button(
                "Save figure…",
                partial(controls.ask_to_save, self, "Save", _FIGURE_FILES, self.save_figure),
                "Six titled panels with a legend and a scale bar",
            ),
            controls.button(
                "Save table…",
                partial(controls.ask_to_save, self, "Save", TABLE_FILES, self.save_table),
                "The agreement, Dice and areas of the three results",
            ),
            row=True,
        )
        self.agreement, self.dice = controls.table(), controls.table()
        self.agreement.tooltip = "The share of pixels that two results put in the same class"
        self.dice.tooltip = "Overlap of each reference label with its best class: 1 is perfect"
        self.lay_out(
            controls.group(
                self.image_row, self.classes, self.mask, self.reference, self.published, labels=True
            ),
            controls.group(self.run_button, self.leave_button, row=True),
            self.agreement,
            self.dice,
            self.save_row,
        )
        self.image_changed()
        self.runner.start(work.warm_up, lambda _: None)

    def run(self) -> None:
        with self.telling():
            choice, reference = self.chosen(), self.reference.value
            picture = choice.picture()
            method = HueIntensity(self.classes.value, published=self.published.value)
            truth = None if reference is None else labels_on(reference, picture.placement)
            job = partial(
                work.compared, picture, method, truth, mask_maker(self.mask.value, picture)
            )
            self.start(choice, job, lambda found: self._show(choice, *found))

    def save_figure(self, path: Path) -> None:
        """Save the last comparison as a picture, in the format that the extension names."""
        with self.telling():
            self.save(path, partial(save_figure, comparison=self._to_save()))

    def save_table(self, path: Path) -> None:
        """Save the last comparison's figures as CSV."""
        with self.telling():
            rows = [{"image": self.chosen().title, **row} for row in self._to_save().table()]
            self.save(path, partial(save_table, rows=rows))

    def image_changed(self) -> None:
        self._result, self.save_row.enabled = None, False
        self.agreement.visible = self.dice.visible = False

    def leave(self) -> None:
        """Restore the view. The results stay, as hidden layers."""
        self.runner.cancel()
        # napari lays the grid out again for every change to a layer.
        self.viewer.canvas.grid.enabled = False
        self._put_away()
        for outputs in self._outputs.values():
            outputs.drop(work.ORIGINAL)
        for owner, name, value in self._before:
            if name != "active" or value in self.viewer.layers:
                setattr(owner, name, value)
        self._before, self.leave_button.enabled = [], False

    def closed(self) -> None:
        if self._before:
            self.leave()

    def _to_save(self) -> Comparison:
        """The last comparison, with the scale that its image has now."""
        if self._result is None:
            raise HuesegError("Press Compare first.")
        size = self.chosen().picture().placement.pixel_size
        return replace(self._result, slide=Slide(self._result.slide.levels, size))

    def _put_away(self) -> None:
        for layer, name in self._shown.items():
            layer.visible = layer.name_overlay.visible = False
            layer.name = f"{name} (painted)" if layer.name.endswith(" (painted)") else name
        self._shown = {}

    def _lay_out_grid(self, shown: list[Layer], panels: list[View]) -> None:
        layers, grid = self.viewer.layers, self.viewer.canvas.grid
        grid.enabled = False
        self._put_away()
        for layer, panel in zip(shown, panels, strict=True):
            self._shown[layer], layer.name = layer.name, _TITLES.get(panel.role, panel.role)
            layer.name_overlay.update({"visible": True, "font_size": 10, "color": "white"})
        to_top(layers, shown)  # the grid follows the order of the layers
        for layer in layers:
            layer.visible = layer in shown
        grid.stride, grid.shape, grid.enabled = 1, (3, 3), True
        self.viewer.reset_view()

    def _show(self, choice: Choice, result: Comparison, panels: list[View]) -> None:
        show_flat(self.viewer)
        layers, grid = self.viewer.layers, self.viewer.canvas.grid
        self._before = self._before or [
            (owner, name, getattr(owner, name))
            for owner, names in (
                *((layer, ["visible"]) for layer in layers),
                (layers.selection, ["active"]),
                (grid, ["stride", "shape", "enabled"]),
                (self.viewer.scene.camera, ["center", "zoom"]),
            )
            for name in names
        ]
        self.leave_button.enabled, outputs = True, self.outputs(choice)
        # A further run on the same image only gives its layers new data, and keeps the zoom.
        again = grid.enabled and all(outputs.get(panel.role) in self._shown for panel in panels)
        if not again:
            grid.enabled = False
            self._put_away()
        shown = [outputs.put(panel) for panel in panels]
        if shown != list(self._shown):
            self._lay_out_grid(shown, panels)
        pairs = [(f"{a} and {b}", f"{share:.1%}") for (a, b), share in result.agreement.items()]
        controls.fill(self.agreement, ("Results", "Agree on"), pairs, most=3)
        scores = [
            (f"label {label}", *(f"{result.dice[channels][label]:.3f}" for channels in CHANNELS))
            for label in result.dice.get("both", ())
        ]
        controls.fill(self.dice, ("Dice", *CHANNELS), scores, most=8)
        self._result, self.save_row.enabled = result, True
        self.say(result.model.explanation, *result.model.notices)

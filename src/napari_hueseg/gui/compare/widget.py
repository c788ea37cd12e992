"""The Compare widget: intensity, hue and both, side by side in napari's grid."""

from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, SpinBox
from napari.layers import Labels

from napari_hueseg.base.types import AnyArray
from napari_hueseg.gui import controls, views
from napari_hueseg.gui.areas import labels_on
from napari_hueseg.gui.dock import Dock
from napari_hueseg.gui.inputs import Choice, Picture
from napari_hueseg.gui.outputs import to_top
from napari_hueseg.gui.views import View
from napari_hueseg.methods.choice import class_names
from napari_hueseg.methods.compare import CHANNELS, Comparison, compare
from napari_hueseg.methods.hue_intensity import HueIntensity
from napari_hueseg.methods.model import MAX_CLASSES
from napari_hueseg.pixels.source import LocalFilter

_ORIGINAL = "original"


class CompareWidget(Dock):
    """See what hue and intensity each find."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self._before: list[tuple[Any, str, Any]] = []
        self._shown: list[Any] = []
        self.classes = SpinBox(
            label="Classes", value=3, min=1, max=MAX_CLASSES, tooltip="How many classes each finds"
        )
        self.reference = self.menu(
            "Reference", "Labels that you trust, to score against", partial(self.layers_of, Labels)
        )
        self.published = CheckBox(
            text="As published", tooltip="Take the paper's steps alone, with nothing added"
        )
        self.run_button = controls.button("Compare", self.run, "Lay the results out side by side")
        self.leave_button = controls.button("Leave", self.leave, "Go back to your own view")
        self.leave_button.enabled = False
        self.agreement, self.dice = controls.table(), controls.table()
        self.agreement.tooltip = "The share of pixels that two results put in the same class"
        self.dice.tooltip = "Overlap of each reference label with its best class: 1 is perfect"
        self.lay_out(
            controls.group(
                self.image_row, self.classes, self.reference, self.published, labels=True
            ),
            controls.group(self.run_button, self.leave_button, row=True),
            self.agreement,
            self.dice,
        )

    def run(self) -> None:
        with self.telling():
            choice, reference = self.chosen(), self.reference.value
            picture = choice.picture()
            method = HueIntensity(self.classes.value, published=self.published.value)
            truth = None if reference is None else labels_on(reference, picture.placement)
            work = partial(_compared, picture, method, truth)
            self.start(choice, work, lambda found: self._show(choice, *found))

    def leave(self) -> None:
        """Restore the view. The results stay, as hidden layers."""
        self.runner.cancel()
        # napari lays the grid out again for every change to a layer.
        self.viewer.canvas.grid.enabled = False
        for layer in self._shown:
            layer.visible = layer.name_overlay.visible = False
        for outputs in self._outputs.values():
            outputs.drop(_ORIGINAL)
        for owner, name, value in self._before:
            if name != "active" or value in self.viewer.layers:
                setattr(owner, name, value)
        self._before, self._shown, self.leave_button.enabled = [], [], False

    def closed(self) -> None:
        if self._before:
            self.leave()

    def _show(self, choice: Choice, result: Comparison, panels: list[View]) -> None:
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
        self.leave_button.enabled, grid.enabled = True, False
        self._shown = [self.outputs(choice).put(panel) for panel in panels]
        to_top(layers, self._shown)  # the grid follows the order of the layers
        for layer in layers:
            layer.visible = layer in self._shown
        for layer in self._shown:
            layer.name_overlay.visible, layer.name_overlay.font_size = True, 8
        grid.stride, grid.shape, grid.enabled = 1, (3, 3), True
        self.viewer.reset_view()
        pairs = [(f"{a} and {b}", f"{share:.1%}") for (a, b), share in result.agreement.items()]
        controls.fill(self.agreement, ("Results", "Agree on"), pairs, most=3)
        scores = [
            (f"label {label}", *(f"{result.dice[channels][label]:.3f}" for channels in CHANNELS))
            for label in result.dice.get("both", ())
        ]
        controls.fill(self.dice, ("Dice", *CHANNELS), scores, most=8)
        self.say(result.model.explanation, *result.model.notices)


def _compared(
    picture: Picture, method: HueIntensity, reference: AnyArray | None
) -> tuple[Comparison, list[View]]:
    """The comparison, and its panels row by row."""
    result, placement = compare(picture.levels[0], method, reference), picture.placement
    sources = views.pyramid(result.source, picture.levels[1:])
    colours = views.lazy_levels(sources, LocalFilter(lambda tile: tile.rgb, 0, channels=(3,)))
    panels = [views.map_view(_ORIGINAL, colours, placement)]
    panels += views.intensity_and_hue(sources, placement)
    for panel in panels:
        views.warmed(panel.levels, (3,) * panel.looks["rgb"])
    differ = views.class_looks(["hue and intensity disagree"], np.array([[255, 60, 60]]))
    classes = views.class_looks(class_names(method.n_classes))
    filters = {f"by {c}": (result.labellers[c], classes) for c in ("both", "intensity", "hue")}
    filters["disagreement"] = result.disagreement, differ
    for role, (local, looks) in filters.items():
        labels = views.ready_levels(sources, local)
        panels.append(View(role, "labels", labels, placement, looks | {"opacity": 1}))
    return result, panels

"""The Compare widget: segmentations of one image side by side, in napari's grid."""

from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np
from magicgui.widgets import CheckBox, ComboBox, SpinBox
from napari import Viewer
from napari.layers import Labels, Layer

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui import controls
from napari_hueseg.gui.areas import labels_on
from napari_hueseg.gui.compare import work
from napari_hueseg.gui.compare.work import Compared, Question
from napari_hueseg.gui.dock import Dock
from napari_hueseg.gui.inputs import MADE_BY, levels_of
from napari_hueseg.gui.key import KeyView
from napari_hueseg.gui.outputs import OF_IMAGE, Outputs, to_top
from napari_hueseg.gui.placement import Placement
from napari_hueseg.gui.segment.within import Within, within_menu
from napari_hueseg.gui.views import named_labels
from napari_hueseg.image.resample import halvings
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.windows import Window
from napari_hueseg.io.figure import save_figure
from napari_hueseg.io.tables import save_table
from napari_hueseg.methods.choice import MadeBy
from napari_hueseg.methods.compare import CHANNELS, Comparison, compare, compare_runs
from napari_hueseg.methods.hue_intensity import HueIntensity
from napari_hueseg.methods.low_frequency import LowFrequency
from napari_hueseg.methods.model import MAX_CLASSES, Method

OF_CHANNELS, OF_PAPERS, OF_RUNS = "Hue with intensity", "The two papers", "Two kept runs"
_FIGURE_FILES = "PNG (*.png);;TIFF (*.tif);;PDF (*.pdf);;JPEG (*.jpg)"


class CompareWidget(Dock):
    """See where two segmentations agree."""

    icon, summary, page = "compare", "See results side by side.", "segmenting.md#Comparing"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        #: What to set back on leaving: an object, one of its attributes, and the value.
        self._before: list[tuple[object, str, object]] = []
        #: A panel's title is its layer's name, so these have short ones.
        self._panels = Outputs(self.viewer, "")
        self._result: Compared | None = None
        self._make_settings()
        self.run_button = controls.button(
            "Compare", self.run, "Lay the results out side by side", "compare"
        )
        self.leave_button = controls.button("Leave", self.leave, "Go back to your own view")
        self.keys = [KeyView(), KeyView()]
        self.agreement, self.dice = controls.table(), controls.table()
        self.agreement.tooltip = "The share of pixels that two results put in the same class"
        self.dice.tooltip = "Overlap of each reference label with its best class: 1 is perfect"
        self.view_only = CheckBox(text="Current view", tooltip="The figure shows what you see")
        self.memberships = CheckBox(
            text="Memberships", tooltip="The figure also has a membership map for each class"
        )
        figure = controls.button(
            "Save figure…",
            partial(self.ask_to_save, "figure", _FIGURE_FILES, self.save_figure),
            "Titled panels with their keys and a scale bar",
        )
        table = controls.button(
            "Save table…",
            partial(self.ask_to_save, "comparison", controls.TABLE_FILES, self.save_table),
            "Each result's agreement, Dice, areas and settings",
        )
        self.save_row = controls.group(
            controls.group(self.view_only, self.memberships, row=True),
            controls.group(figure, table, row=True),
        )
        form = self.image_row, self.pixel_size, self.what, self.first, self.second, self.classes
        self.lay_out(
            controls.group(*form, self.mask, labels=True),
            controls.Folded("More", self.reference, self.published),
            controls.group(self.run_button, self.leave_button, row=True),
            self.agreement,
            self.dice,
            *self.keys,
            self.save_row,
        )
        self.what.changed.connect(self._show_settings)
        self._show_settings()
        self.image_changed()
        self.runner.start(work.warm_up, lambda _: None)

    def _make_settings(self) -> None:
        self.what = ComboBox(
            label="Compare",
            choices=[OF_CHANNELS, OF_PAPERS, OF_RUNS],
            tooltip="The first paper's channels, the two papers, or two Labels layers",
        )
        labels, tooltip = partial(self.layers_of, Labels), "Classes from Segment, or any labels"
        self.first, self.second = (self.menu(name, tooltip, labels) for name in ("First", "Second"))
        self.classes = SpinBox(
            label="Classes", value=3, min=1, max=MAX_CLASSES, tooltip="How many classes each finds"
        )
        self.mask = within_menu(self)
        self.reference = self.menu("Reference", "Labels that you trust, to score against", labels)
        self.published = CheckBox(
            text="As published", tooltip="Take the papers' steps alone, with nothing added"
        )

    def layers_of(self, *kinds: type[Layer]) -> list[tuple[str, Layer | None]]:
        """Without the grid's own layers."""
        return [pair for pair in super().layers_of(*kinds) if not self._is_panel(pair[1])]

    def run(self) -> None:
        with self.telling():
            choice, reference = self.chosen(), self.reference.value
            picture = choice.colour_picture()
            truth = None if reference is None else labels_on(reference, picture.placement)
            question, within = (
                self._question(picture.placement),
                Within.of(self.mask.value, picture),
            )
            self.start(choice, partial(work.compared, picture, question, truth, within), self._show)

    def save_figure(self, path: Path) -> None:
        """Save the last comparison as a picture, in the format that the extension names."""
        with self.telling():
            comparison, memberships = self._to_save(), self.memberships.value
            view = self._view(comparison.source.shape)
            write = partial(save_figure, comparison=comparison, view=view, memberships=memberships)
            self.save(path, write)

    def save_table(self, path: Path) -> None:
        """Save the last comparison's figures as CSV."""
        with self.telling():
            table, made_by = self._to_save().table(), self._result.made_by if self._result else {}
            records = (made_by.get(str(row["result"]), MadeBy("", {})).columns for row in table)
            title = self.chosen().title
            rows = [{"image": title} | row | made for row, made in zip(table, records, strict=True)]
            self.save(path, partial(save_table, rows=rows))

    def image_changed(self) -> None:
        self.leave()
        self._result, self.save_row.enabled = None, False
        self.agreement.visible = self.dice.visible = False
        self.say()

    def leave(self) -> None:
        """Restore the view. Of the grid's layers, only the painted or renamed ones stay."""
        before, self._before, self.leave_button.enabled = self._before, [], False
        self.runner.cancel()
        if not before:
            return
        self.viewer.canvas.grid.enabled = False  # napari lays it out again for every change
        self._panels.keep_only([])
        for key in self.keys:
            key.hide()
        for owner, name, value in before:
            if name != "active" or value in self.viewer.layers:
                setattr(owner, name, value)

    def closed(self) -> None:
        self.leave()

    def _is_panel(self, layer: Layer | None) -> bool:
        return layer is not None and bool(self._before) and layer.metadata.get(OF_IMAGE) == ""

    def _show_settings(self) -> None:
        self.first.visible = self.second.visible = self.what.value == OF_RUNS
        self.classes.visible = self.published.enabled = self.what.value != OF_RUNS

    def _question(self, image: Placement) -> Question:
        count, published = self.classes.value, self.published.value
        method = HueIntensity(count, published=published)
        if self.what.value == OF_CHANNELS:
            made_by: dict[str, MadeBy] = {
                c: MadeBy.of(replace(method, channels=c)) for c in CHANNELS
            }
            return Question(partial(compare, method=method), made_by)
        if self.what.value == OF_PAPERS:
            palette = LowFrequency(None if published else count, published=published)
            methods: dict[str, Method] = {"hue and intensity": method, "low frequency": palette}
            made_by = {name: MadeBy.of(each) for name, each in methods.items()}
            return Question(partial(compare_runs, runs=methods), made_by)
        layers = self.first.value, self.second.value
        if None in layers or layers[0] is layers[1]:
            raise HuesegError("Choose two different layers. In Segment, Keep sets a run aside.")
        runs = {layer.name: _levels_on(layer, image) for layer in layers}
        made_by = {a.name: a.metadata[MADE_BY] for a in layers if MADE_BY in a.metadata}
        return Question(partial(compare_runs, runs=runs), made_by)

    def _to_save(self) -> Comparison:
        """The last comparison, with the scale that its image has now."""
        if self._result is None:
            raise HuesegError("Press Compare first.")
        found, size = self._result.comparison, self.chosen().picture().placement.pixel_size
        return replace(found, slide=Slide(found.slide.levels, size))

    def _view(self, shape: tuple[int, ...]) -> Window:
        """The plane that is on screen, and with Current view only the part that is."""
        layer = self._panels.get(work.ORIGINAL)
        if layer is None:
            if self.view_only.value:
                raise HuesegError("Press Compare, and zoom in on the part to save.")
            return Window(0, shape[-2], 0, shape[-1], (0,) * len(shape[:-2]))
        point = np.round(layer.world_to_data(self.viewer.dims.point)[:-2]).astype(int)
        plane = tuple(point.clip(0, np.subtract(shape[:-2], 1)).tolist())
        corners = np.array([(0, 0), shape[-2:]])
        if self.view_only.value:
            level = levels_of(layer)[layer.data_level].shape[-3:-1]
            corners = (layer.corner_pixels[:, -2:] + [[0], [1]]) * corners[1] // level
        top, left, bottom, right = corners.ravel().tolist()
        return Window(top, bottom, left, right, plane)

    def _show(self, result: Compared) -> None:
        self.viewer.dims.ndisplay = 2  # in napari's 3D view, adding the maps fails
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
        before = [layer for layer in layers if layer.visible]
        if not all(self._panels.get(panel.role) for panel in result.panels):
            grid.enabled = False
        self._panels.keep_only(panel.role for panel in result.panels)
        shown = [self._panels.put(panel) for panel in result.panels]
        if shown != before or not grid.enabled:  # a further run keeps the zoom
            self._lay_out_grid(shown)
        self._show_figures(result)

    def _lay_out_grid(self, shown: list[Layer]) -> None:
        layers, grid = self.viewer.layers, self.viewer.canvas.grid
        grid.enabled = False
        to_top(layers, shown)  # the grid follows the order of the layers
        for layer in layers:
            layer.visible = layer in shown
        for layer in shown:
            layer.name_overlay.update({"visible": True, "font_size": 10, "color": "white"})
        grid.stride, grid.shape, grid.enabled = 1, (2, -1), True
        self.viewer.reset_view()

    def _show_figures(self, result: Compared) -> None:
        found = result.comparison
        pairs = [(f"{a} | {b}", f"{share:.1%}") for (a, b), share in found.agreement.items()]
        controls.fill(self.agreement, ("Results", "Agree on"), pairs, most=3)
        scores = [
            (f"label {label}", *(f"{dice.get(label, 0):.3f}" for dice in found.dice.values()))
            for label in found.dice.get(found.main, ())
        ]
        controls.fill(self.dice, ("Dice", *found.dice), scores, most=8)
        for view, key in zip_longest(self.keys, result.keys):
            view.show_key(key)
        self.memberships.enabled = found.main in found.models
        self._result, self.save_row.enabled, self.leave_button.enabled = result, True, True
        self.say(found.verdict, *found.notices)


def _levels_on(layer: Labels, image: Placement) -> list[AnyArray]:
    """A Labels layer at each of an image's resolutions, with classes of one name as one."""
    shapes = [image.shape, *halvings(image.shape)]
    levels = [labels_on(layer, image.resampled(shape)) for shape in shapes]
    if levels[0].shape != image.shape:
        raise HuesegError(f"{layer.name} has other planes than the image. Choose another layer.")
    return [named_labels(layer, level)[0] for level in levels]

"""The Segment widget: its form, and what it does with a result."""

from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, FloatSlider
from napari.layers import Labels, Shapes

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.types import Array
from napari_hueseg.color.overlay import class_colours
from napari_hueseg.gui import controls
from napari_hueseg.gui.areas import mask_of
from napari_hueseg.gui.dock import Dock
from napari_hueseg.gui.inputs import Choice, levels_of
from napari_hueseg.gui.segment import work as segmenting
from napari_hueseg.gui.segment.plot import Plot
from napari_hueseg.gui.segment.work import Segmented
from napari_hueseg.gui.views import CLASSES, View
from napari_hueseg.io.saving import save_labels
from napari_hueseg.methods.choice import chosen_method, class_names
from napari_hueseg.methods.model import MAX_CLASSES


class SegmentWidget(Dock):
    """Segment an image by colour with either method."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.method = ComboBox(
            label="Method",
            choices=[("Hue and intensity", "hue-intensity"), ("Low frequency", "low-frequency")],
            tooltip="Hue and intensity finds a few tissue classes. Low frequency finds a palette.",
        )
        self.classes = controls.number(
            "Classes",
            "How many colours to tell apart",
            decimals=0,
            value=3,
            min=1,
            max=MAX_CLASSES,
            step=1,
        )
        self.mask = self.menu(
            "Within",
            "Segment only inside these shapes or labels",
            partial(self.layers_of, Shapes, Labels),
        )
        self.channels = ComboBox(
            label="Channels",
            choices=["both", "hue", "intensity"],
            tooltip="Use hue and intensity together, or one alone",
        )
        self.published = CheckBox(
            text="As published", tooltip="Take the paper's steps alone, with nothing added"
        )
        self.regions = CheckBox(
            text="Add regions", tooltip="Also find connected regions, with slivers merged away"
        )
        self.coarseness = FloatSlider(
            label="Coarseness", value=1, max=4, step=0.1, tooltip="Higher gives fewer regions"
        )
        self.white = controls.number(
            "White", "The pixel value that means full brightness", zero="automatic", max=2**32
        )
        self.live = CheckBox(text="Live", tooltip="Segment again whenever a control changes")
        self.run_button = controls.button("Segment", self.run, "Find the classes and add layers")
        self.save_button = controls.button(
            "Save labels or outlines…",
            partial(controls.ask_to_save, self, "Save", controls.LABEL_FILES, self.save_labels),
            "Save the classes at full resolution, with any painting",
        )
        self.save_button.enabled = False
        self.live.max_width = 60
        self.legend, self.plot = controls.table(), Plot()
        settings = (self.channels, self.published, self.regions, self.coarseness, self.white)
        self.lay_out(
            controls.group(self.image_row, self.method, self.classes, self.mask, labels=True),
            controls.folded("More", *settings),
            controls.group(self.run_button, self.live, row=True),
            self.legend,
            self.plot,
            self.save_button,
        )
        self.method.changed.connect(self._method_changed)
        for control in (self.method, self.classes, self.mask, self.live, *settings):
            control.changed.connect(self._settings_changed)
        self._settings_changed()
        self.runner.start(segmenting.warm_up, lambda _: None)

    def run(self) -> None:
        with self.telling():
            choice = self.chosen()
            picture, mask = choice.picture(), self.mask.value
            classes = int(self.classes.value) if self.classes.enabled else 0
            channels: Any = self.channels.value if self.channels.enabled else "both"
            method = chosen_method(
                self.method.value, classes or None, channels, self.published.value
            )
            mask = None if mask is None else mask_of(mask, picture.placement)
            work = partial(segmenting.segmented, picture, method, mask, self.white.value or None)
            self.start(choice, work, partial(self._show_classes, choice))

    def save_labels(self, path: Path) -> None:
        """Save the classes layer as it stands, in the format that the extension names."""
        with self.telling():
            layer = self.outputs(self.chosen()).get(CLASSES)
            if layer is None:
                raise HuesegError("Segment this image first.")
            labels, names = levels_of(layer)[0], tuple(layer.features["class"][1:])
            size = self.chosen().picture().placement.pixel_size
            self.save(path, lambda file: save_labels(file, labels, names, size))

    def image_changed(self) -> None:
        self._settings_changed()

    def _method_changed(self) -> None:
        """Only a palette can find its own size."""
        palette = self.method.value == "low-frequency"
        self.classes.min, self.classes.value = (0, 0) if palette else (1, 3)
        self.classes.native.setSpecialValueText("automatic" if palette else "")

    def _settings_changed(self) -> None:
        palette, published = self.method.value == "low-frequency", self.published.value
        self.classes.enabled = not (palette and published)
        self.channels.enabled = not palette
        self.coarseness.enabled = self.regions.value
        if self.live.value and self.image.value is not None:
            self.run_soon()

    def _show_classes(self, choice: Choice, result: Segmented) -> None:
        """The overlay goes up first. All else follows while napari draws it."""
        self.outputs(choice).put(result.classes).visible = not self.regions.value
        self.save_button.enabled = True
        coarseness = self.coarseness.value if self.regions.value else None
        self.start(
            choice,
            lambda: (segmenting.shares(result), segmenting.further_views(result, coarseness)),
            lambda found: self._show_the_rest(choice, result, *found),
        )

    def _show_the_rest(
        self, choice: Choice, result: Segmented, shares: Array, views: list[View]
    ) -> None:
        outputs, model = self.outputs(choice), result.model
        outputs.keep_only([CLASSES, *(view.role for view in views)])
        for view in views:
            outputs.put(view)
        about = "about " if len(result.classes.levels) > 1 else ""
        rows = [
            (name, f"#{colour.tobytes().hex()}", f"{about}{share:.1%}")
            for name, colour, share in zip(
                class_names(len(model.palette)), model.palette, shares, strict=True
            )
        ]
        controls.fill(self.legend, ("Overlay", "Tissue colour", "Area"), rows, most=6)
        for column, colours in enumerate((class_colours(len(rows)), model.palette)):
            for row, colour in enumerate(colours):
                self.legend.native.item(row, column).setIcon(controls.swatch(colour))
        self.plot.show_model(model)
        self.say(model.explanation, *model.notices)

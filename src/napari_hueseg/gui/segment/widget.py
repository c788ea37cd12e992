"""The Segment widget: its form, and what it does with a result."""

from functools import partial
from pathlib import Path

from magicgui.widgets import CheckBox, ComboBox, FloatSlider
from napari import Viewer
from napari.layers import Labels

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array
from napari_hueseg.gui import controls
from napari_hueseg.gui.dock import Dock
from napari_hueseg.gui.inputs import Choice, levels_of
from napari_hueseg.gui.segment import work as segmenting
from napari_hueseg.gui.segment.plot import Plot
from napari_hueseg.gui.segment.within import mask_maker, within_menu
from napari_hueseg.gui.segment.work import Segmented
from napari_hueseg.gui.views import CLASSES, View
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.io.labels.saving import save_labels
from napari_hueseg.io.tables import save_table
from napari_hueseg.methods.areas import area_rows, count_labels, square_millimetres
from napari_hueseg.methods.choice import chosen_method, class_names
from napari_hueseg.methods.hue_intensity import Channels
from napari_hueseg.methods.model import MAX_CLASSES, Method

TABLE_FILES = "Table (*.csv)"
#: The key of ``layer.metadata`` for the classes' colours in the image.
_PALETTE = "hueseg_palette"


def show_flat(viewer: Viewer) -> None:
    """Leave napari's 3D view, in which adding the hidden maps fails."""
    viewer.dims.ndisplay = 2


class SegmentWidget(Dock):
    """Segment an image by colour with either method."""

    def __init__(self, napari_viewer: Viewer) -> None:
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
        self.mask = within_menu(self)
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
            "Save labels…",
            partial(controls.ask_to_save, self, "Save", controls.LABEL_FILES, self.save_labels),
            "Save the classes or their outlines at full resolution, with any painting",
        )
        self.table_button = controls.button(
            "Save table…",
            partial(controls.ask_to_save, self, "Save", TABLE_FILES, self.save_table),
            "Count each class at full resolution, with any painting, and save the areas",
        )
        self.save_row = controls.group(self.save_button, self.table_button, row=True)
        self.live.max_width = 60
        self.legend, self.plot = controls.table(), Plot()
        settings = (self.channels, self.published, self.regions, self.coarseness, self.white)
        self.more = controls.Folded("More", *settings)
        self.lay_out(
            controls.group(
                self.image_row, self.method, self.classes, self.mask, self.pixel_size, labels=True
            ),
            self.more,
            controls.group(self.run_button, self.live, row=True),
            self.legend,
            self.plot,
            self.save_row,
        )
        self.method.changed.connect(self._method_changed)
        for control in (self.method, self.classes, self.mask, self.live, *settings):
            control.changed.connect(self._settings_changed)
        self.image_changed()
        self._warm_up()

    def run(self) -> None:
        with self.telling():
            choice = self.chosen()
            picture, white = choice.picture(), self.white.value or None
            mask = mask_maker(self.mask.value, picture)
            work = partial(segmenting.segmented, picture, self._chosen_method(), mask, white)
            self.start(choice, work, partial(self._show_classes, choice))

    def save_labels(self, path: Path) -> None:
        """Save the classes layer as it stands, in the format that the extension names."""
        with self.telling():
            layer, size = self._classes_layer(), self.chosen().picture().placement.pixel_size
            labels, names = levels_of(layer)[0], tuple(layer.features["class"][1:])
            self.save(path, lambda file: save_labels(file, labels, names, size))

    def save_table(self, path: Path) -> None:
        """Save the areas of the classes layer as it stands."""
        with self.telling():
            layer, size = self._classes_layer(), self.chosen().picture().placement.pixel_size
            labels, palette, title = (
                levels_of(layer)[0],
                layer.metadata[_PALETTE],
                self.chosen().title,
            )

            def write(file: Path) -> None:
                rows = area_rows(count_labels(labels), palette, size)
                save_table(file, [{"image": title, **row} for row in rows])

            self.save(path, write)

    def image_changed(self) -> None:
        choice = self.image.value
        self.save_row.enabled = choice is not None and self.outputs(choice).get(CLASSES) is not None
        self.legend.visible = self.plot.visible = False
        self._settings_changed()

    def _classes_layer(self) -> Labels:
        if (layer := self.outputs(self.chosen()).get(CLASSES)) is None:
            raise HuesegError("Segment this image first.")
        return layer

    def _chosen_method(self) -> Method:
        classes = int(self.classes.value) if self.classes.enabled else 0
        channels: Channels = self.channels.value if self.channels.enabled else "both"
        return chosen_method(self.method.value, classes or None, channels, self.published.value)

    def _warm_up(self) -> None:
        if not self.runner.busy:
            method = chosen_method(self.method.value, None, "both", self.published.value)
            self.runner.start(partial(segmenting.warm_up, method), lambda _: None)

    def _method_changed(self) -> None:
        """Only a palette can find its own size."""
        palette = self.method.value == "low-frequency"
        self.classes.min, self.classes.value = (0, 0) if palette else (1, 3)
        self.classes.native.setSpecialValueText("automatic" if palette else "")
        self._warm_up()

    def _settings_changed(self) -> None:
        palette, published = self.method.value == "low-frequency", self.published.value
        self.classes.enabled = not (palette and published)
        self.channels.enabled = not palette
        self.coarseness.enabled = self.regions.value
        if self.live.value and self.image.value is not None:
            self.run_soon()

    def _show_classes(self, choice: Choice, result: Segmented) -> None:
        """The overlay goes up first. All else follows while napari draws it."""
        show_flat(self.viewer)
        layer = self.outputs(choice).put(result.classes)
        layer.visible, layer.metadata[_PALETTE] = not self.regions.value, result.model.palette
        self.save_row.enabled = True
        coarseness = self.coarseness.value if self.regions.value else None
        self.start(
            choice,
            lambda: (segmenting.counted(result), segmenting.further_views(result, coarseness)),
            lambda found: self._show_the_rest(choice, result, *found),
        )

    def _show_the_rest(
        self, choice: Choice, result: Segmented, pixels: Array | None, views: list[View]
    ) -> None:
        show_flat(self.viewer)
        outputs, model = self.outputs(choice), result.model
        outputs.keep_only([CLASSES, *(view.role for view in views)])
        for view in views:
            outputs.put(view)
        size, header = result.picture.placement.pixel_size, ["Overlay", "Tissue colour", "Area"]
        columns = [
            class_names(len(model.palette)),
            [f"#{c.tobytes().hex()}" for c in model.palette],
        ]
        if pixels is None:
            columns.append([f"about {share:.1%}" for share in model.shares])
        else:
            columns.append([f"{share:.1%}" for share in pixels / max(pixels.sum(), 1)])
            if size is not None:
                header.append("mm²")
                columns.append([f"{square_millimetres(count, size):.4g}" for count in pixels])
        rows = list(zip(*columns, strict=True))
        controls.fill(self.legend, header, rows, most=6)
        for column, colours in enumerate((class_colours(len(rows)), model.palette)):
            for row, colour in enumerate(colours):
                self.legend.native.item(row, column).setIcon(controls.swatch(colour))
        self.plot.show_model(model)
        self.say(model.explanation, *model.notices)

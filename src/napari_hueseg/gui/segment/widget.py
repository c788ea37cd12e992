"""The Segment widget: its form, and what it does with a result."""

from functools import partial
from pathlib import Path

import numpy as np
from magicgui.widgets import CheckBox, ComboBox, FloatSlider
from napari import Viewer
from napari.layers import Labels
from napari.utils.events import Event
from qtpy.QtCore import QTimer

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.gui import controls
from napari_hueseg.gui.dock import Dock
from napari_hueseg.gui.inputs import MADE_BY, Choice, levels_of
from napari_hueseg.gui.memory import kept
from napari_hueseg.gui.runner import Runner
from napari_hueseg.gui.segment import work
from napari_hueseg.gui.segment.class_table import ClassTable
from napari_hueseg.gui.segment.plot import Plot
from napari_hueseg.gui.segment.stepper import IMAGE, Stepper
from napari_hueseg.gui.segment.within import Within, within_menu
from napari_hueseg.gui.segment.work import REGIONS, Explained, Run
from napari_hueseg.gui.views import CLASSES, View
from napari_hueseg.image.slide import Slide
from napari_hueseg.io.labels.saving import save_labels
from napari_hueseg.io.tables import save_table
from napari_hueseg.methods.areas import AreaCounter, Counts
from napari_hueseg.methods.choice import chosen_method
from napari_hueseg.methods.classes import Classes
from napari_hueseg.methods.hue_intensity import Channels, HueIntensity
from napari_hueseg.methods.low_frequency import LowFrequency
from napari_hueseg.methods.model import MAX_CLASSES, Method

METHOD_TITLES = {HueIntensity.name: "Hue and intensity", LowFrequency.name: "Low frequency"}
_TOO_LARGE_TO_PAINT = "This slide is too large to paint here. Measure a folder lets you correct it."


class SegmentWidget(Dock):
    """Segment an image by colour with either method."""

    icon, summary, page = "segment", "Find classes by colour.", "segmenting.md"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self._runs: dict[Choice, Run] = kept(self.viewer, Run, dict)
        self.counter = Runner(self._failed)
        self._recount = QTimer(self.native, singleShot=True, interval=150, timeout=self._count)
        self._make_settings()
        self.run_button = controls.button("Segment", self.run, "Find the classes", "segment")
        self.keep_button = controls.button(
            "Keep", self.keep, "Let the next run leave these classes alone, to compare them"
        )
        self.live = CheckBox(text="Live", tooltip="Segment again whenever a control changes")
        self.live.max_width = self.keep_button.max_width = 60
        self.legend, self.stepper, self.plot = ClassTable(self.set_classes), Stepper(), Plot()
        self.histograms = controls.Folded("Histograms", self.plot)
        self.study_button = controls.button(
            "Measure a folder…",
            partial(controls.ask_for_folder, self, "The images to measure", self.measure_folder),
            "Start a study with these classes. It adapts them to each image of a folder.",
            "study",
        )
        self.save_button = controls.menu_button(
            "Save",
            {
                "Save table…": partial(
                    self.ask_to_save, "areas", controls.TABLE_FILES, self.save_table
                ),
                "Save labels…": partial(
                    self.ask_to_save, "labels", controls.LABEL_FILES, self.save_labels
                ),
            },
            "The areas or the classes, with any painting and with the settings",
        )
        self.save_row = controls.group(self.study_button, self.save_button, row=True)
        form = self.image_row, self.pixel_size, self.method, self.classes, self.mask
        self.lay_out(
            controls.group(*form, labels=True),
            self.more,
            controls.group(self.run_button, self.keep_button, self.live, row=True),
            self.stepper,
            self.legend,
            self.counter,
            self.save_row,
            self.histograms,
        )
        self.method.changed.connect(self._method_changed)
        more = self.channels, self.published, self.regions, self.coarseness, self.white
        for control in (self.method, self.classes, self.mask, self.live, *more):
            control.changed.connect(self._settings_changed)
        self.listen(self.viewer.layers.events, self._labels_event)
        self.listen(self.viewer.dims.events.current_step, lambda _: self._show_table())
        self.image_changed()
        self._warm_up()

    def _make_settings(self) -> None:
        self.method = ComboBox(
            label="Method",
            choices=[(title, name) for name, title in METHOD_TITLES.items()],
            tooltip="Hue and intensity finds a few tissue classes. Low frequency finds a palette.",
        )
        tooltip = "How many colours to tell apart"
        self.classes = controls.number(
            "Classes", tooltip, decimals=0, value=3, min=1, max=MAX_CLASSES, step=1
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
            label="Coarseness",
            value=work.TISSUE_COARSENESS,
            max=2,
            step=0.05,
            tooltip="Higher merges more: first specks, then nuclei. 1 suits photographs.",
        )
        self.white = controls.number(
            "White", "The pixel value that means full brightness", zero="automatic", max=2**32
        )
        self.more = controls.Folded(
            "More", self.channels, self.published, self.regions, self.coarseness, self.white
        )

    @property
    def busy(self) -> bool:
        return super().busy or self.counter.busy or bool(self._recount.isActive())

    def run(self) -> None:
        with self.telling():
            choice = self.chosen()
            picture, white = choice.colour_picture(), self.white.value or None
            within = Within.of(self.mask.value, picture)
            job = partial(work.segmented, picture, self._chosen_method(), within, white)
            self.start(choice, job, lambda found: self._show_classes(choice, *found))

    def keep(self) -> None:
        """Name the classes layer after its settings. A renamed layer is never written over."""
        with self.telling():
            run, layer = self._current()
            settings = run.model.method.settings
            words = [METHOD_TITLES[run.made_by.method], f"{len(run.model.palette)} classes"]
            words += [f"{c} alone" for c in ("hue", "intensity") if settings.get("channels") == c]
            layer.name = ", ".join(words + ["as published"] * run.model.method.published)
            self.say(f"“{layer.name}” is kept. Compare can show it beside another run.")

    def set_classes(self, classes: Classes) -> None:
        """Name or merge the classes, or mark the background."""
        with self.telling():
            run, _ = self._current()
            run.classes = classes
            run.drawn &= {"I", "H"}  # the memberships follow the classes
            self.outputs(self.chosen()).restyle(CLASSES, run.looks)
            self._show_run()

    def measure_folder(self, folder: Path) -> None:
        """Start a study that the classes teach, and measure a folder's images in it."""
        from napari_hueseg.gui.study.opening import start_study

        with self.telling():
            run, layer = self._current()
            Slide(run.picture.levels).check_one_plane()
            labels, classes = work.teaching_labels(levels_of(layer), run.classes), run.classes
            self.stepper.choose(IMAGE)  # the study draws a mask of its own
            start_study(self.viewer, self.chosen(), labels, classes.distinct, classes.roles, folder)

    def save_labels(self, path: Path) -> None:
        """Save the classes as they stand, in the format that the extension names."""
        with self.telling():
            run, layer = self._current()
            write = partial(
                save_labels,
                labels=run.classes.merged(levels_of(layer)[0]),
                names=run.classes.distinct,
                pixel_size=self.chosen().picture().placement.pixel_size,
                made_by=run.record._asdict(),
            )
            self.save(path, write)

    def save_table(self, path: Path) -> None:
        """Save the areas of the classes as they stand, for each ROI and plane."""
        with self.telling():
            (run, layer), choice = self._current(), self.chosen()
            counter = AreaCounter(levels_of(layer)[0], run.within.rois)
            known = run.counts if layer.multiscale else None  # a slide is not read a second time
            title, size = choice.title, choice.picture().placement.pixel_size

            def write(file: Path) -> None:
                rows, record = run.rows(known or counter.counts(), size), run.record.columns
                save_table(file, [{"image": title, **row, **record} for row in rows])

            self.save(path, write)

    def image_changed(self) -> None:
        for gone in set(self._runs) - set(self.image.choices):
            del self._runs[gone]
        self.stepper.clear()
        self._show_run()
        self._count()
        self._settings_changed()

    def pixel_size_changed(self) -> None:
        super().pixel_size_changed()
        self._show_table()

    def closed(self) -> None:
        self._recount.stop()
        self.counter.cancel()

    def _shown(self) -> tuple[Run, Labels] | None:
        """The chosen image's run and its Labels layer, if it still has both."""
        run = self._runs.get(self.image.value)
        layer = run and self.outputs(self.image.value).get(CLASSES)
        return (run, layer) if run and layer else None

    def _current(self) -> tuple[Run, Labels]:
        if (shown := self._shown()) is None:
            raise HuesegError("Segment this image first.")
        return shown

    def _chosen_method(self) -> Method:
        classes = int(self.classes.value) if self.classes.enabled else 0
        channels: Channels = self.channels.value if self.channels.enabled else "both"
        return chosen_method(self.method.value, classes or None, channels, self.published.value)

    def _warm_up(self) -> None:
        if not self.runner.busy:
            method = chosen_method(self.method.value, None, "both", self.published.value)
            self.runner.start(partial(work.warm_up, method), lambda _: None)

    def _method_changed(self) -> None:
        """Only a palette can find its own size."""
        palette = self.method.value == LowFrequency.name
        self.classes.min, self.classes.value = (0, 0) if palette else (1, 3)
        self.classes.native.setSpecialValueText("automatic" if palette else "")
        self._warm_up()

    def _settings_changed(self) -> None:
        palette, published = self.method.value == LowFrequency.name, self.published.value
        self.classes.enabled = not (palette and published)
        self.channels.enabled = not palette
        self.coarseness.enabled = self.regions.value
        if self.live.value and self.image.value is not None:
            self.run_soon()

    def _labels_event(self, event: Event) -> None:
        """Keep the table true to the Labels layer when that is painted in or deleted."""
        if event.type == "removed" and self._shown() is None and self.save_row.enabled:
            self._show_run()
        elif event.type in ("paint", "set_data") and (shown := self._shown()):
            _, layer = shown
            if layer in event.sources and not layer.multiscale:
                self._recount.start()

    def _show_classes(self, choice: Choice, run: Run, classes: View) -> None:
        """The overlay goes up first. All else follows while napari draws it."""
        self.viewer.dims.ndisplay = 2  # in napari's 3D view, adding the hidden maps fails
        outputs, before = self.outputs(choice), self._runs.get(choice)
        if before and np.array_equal(before.model.palette, run.model.palette):
            run.classes = before.classes
        self.stepper.pause()
        outputs.drop(REGIONS)
        outputs.put(classes._replace(looks=classes.looks | run.looks)).visible = True
        self._runs[choice] = run
        self._show_run()
        self._count()
        job = partial(work.explained, run, self.coarseness.value if self.regions.value else None)
        self.start(choice, job, partial(self._show_explained, choice, run))

    def _show_explained(self, choice: Choice, run: Run, found: Explained) -> None:
        self.viewer.dims.ndisplay = 2
        run.explained = found._replace(regions=None)
        if found.regions:
            self.outputs(choice).put(found.regions)
        self._show_run()
        if found.regions and choice == self.image.value:
            self.stepper.choose(REGIONS)

    def _show_run(self) -> None:
        shown = self._shown()
        self.save_row.enabled = self.keep_button.enabled = self.histograms.visible = bool(shown)
        self._show_table()
        if shown is None:
            self.stepper.clear()
            return self.say()
        run, layer = shown
        layer.metadata[MADE_BY] = run.record
        if run.explained:
            self.stepper.offer(run, self.outputs(self.chosen()))
            self.plot.show_model(run.model)
        verdict = run.explained.verdict if run.explained else ""
        self.say(verdict, *run.model.notices, _TOO_LARGE_TO_PAINT * layer.multiscale)

    def _count(self) -> None:
        self.counter.cancel()
        if (shown := self._shown()) is None or (shown[1].multiscale and shown[0].counts):
            return
        run, layer = shown

        def counted(counts: Counts) -> None:
            run.counts = counts
            self._show_table()

        self.counter.start(AreaCounter(levels_of(layer)[0], run.within.rois).counts, counted)

    def _show_table(self) -> None:
        """The areas in the plane that is on screen."""
        if (shown := self._shown()) is None:
            return self.legend.hide()
        run, layer = shown
        point = np.round(layer.world_to_data(self.viewer.dims.point)[:-2])
        counts = {p: c for p, c in (run.counts or {}).items() if p.plane == tuple(point)}
        rows = run.rows(counts, self.chosen().picture().placement.pixel_size)
        self.legend.show_classes(run.classes, run.model.colours(run.classes), rows)

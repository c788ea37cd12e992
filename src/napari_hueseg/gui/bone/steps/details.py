"""The further tabs of Results: local thickness, objects, and agreement with a tracing."""

from functools import partial
from pathlib import Path

import numpy as np
import pyqtgraph
import shapely
from magicgui.widgets import CheckBox, ComboBox, Container, Table, Widget
from napari.layers import Labels
from qtpy.QtWidgets import QAbstractItemView

from napari_hueseg.assays.indices import index_of
from napari_hueseg.assays.results import Measurements, indices_of
from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui import controls
from napari_hueseg.gui.areas import labels_on
from napari_hueseg.gui.bone.base import SlideDock
from napari_hueseg.gui.bone.canvas import THICKNESS
from napari_hueseg.gui.bone.findings import WHITE
from napari_hueseg.gui.bone.layers.drawing import Lines
from napari_hueseg.gui.bone.layers.overlay import map_levels
from napari_hueseg.gui.controls import ask_to_open, button, group
from napari_hueseg.gui.runner import Runner
from napari_hueseg.image.polygons import Roi
from napari_hueseg.io.tables import Row, save_table, short
from napari_hueseg.measure.thickness import Histogram, thickness_histogram
from napari_hueseg.study.areas import union
from napari_hueseg.study.screen import ShownSlide

#: The list shows the largest objects. Its file has all of them.
_LISTED = 2000


def filled(table: Table, *above: Widget) -> Container[Widget]:
    """A column in which a table takes all of the free height, if it is shown."""
    made = group(*above, table)
    made.native.layout().addStretch()
    made.native.layout().setStretch(len(above), 100)
    return made


class _Tab:
    """Its content is worked out only while it is in front, and once for each result."""

    def __init__(self, dock: SlideDock, runner: Runner) -> None:
        self._dock, self._runner = dock, runner
        self._subject: object = None
        self.chosen = ComboBox(choices=self._class_names, tooltip="The class")
        self.chosen.changed.connect(dock.session.redraw_soon)

    def draw(self, in_front: bool) -> None:
        shown = self._dock.slide
        self.chosen.reset_choices()
        subject = self._subject_of(shown) if shown and in_front else None
        if subject != self._subject:
            if self._subject is not None:
                self._runner.cancel()
            self._subject = subject
            self._clear()
            if shown and subject is not None:
                self._start(shown)

    def _subject_of(self, shown: ShownSlide) -> object:
        result = shown.record.result
        return (result.key, self.chosen.value) if result and shown.is_current else None

    def _class_names(self, _: object) -> list[str]:
        return [c.name for c in self._dock.header.classes if c.role != "cells"]

    def _clear(self) -> None:
        raise NotImplementedError

    def _start(self, shown: ShownSlide) -> None:
        raise NotImplementedError


class ThicknessTab(_Tab):
    """A map of the widest disc that fits over each pixel, and its histogram."""

    def __init__(self, dock: SlideDock, runner: Runner) -> None:
        super().__init__(dock, runner)
        self.in_tables = CheckBox(text="In tables", tooltip="Give every slide its mean and SD")
        self.in_tables.native.clicked.connect(self._set_in_tables)
        self.plot = pyqtgraph.PlotWidget(background=None, enableMenu=False)
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()
        self.form = group(group(self.chosen, self.in_tables, row=True))
        self.form.native.layout().addWidget(self.plot, 1)

    @property
    def _label(self) -> int:
        return self._dock.header.names.index(self.chosen.value) + 1

    def _clear(self) -> None:
        self.plot.clear()
        self._dock.canvas.outputs.drop(THICKNESS)

    def _start(self, shown: ShownSlide) -> None:
        study, result, of = self._dock.session.study, shown.record.result, self.chosen.value
        assert result is not None
        self.in_tables.value = self._label in self._dock.header.settings.thickness

        def measure() -> tuple[list[AnyArray], Histogram]:
            levels = map_levels(study.thickness(shown.name, of))
            roi = Roi("", union([roi.area for roi in result.rois]))
            return levels, thickness_histogram(levels[0], result.pixel_size, roi, result.mask.shape)

        unit = "µm" if result.pixel_size else "px"
        self._runner.start(measure, lambda found: self._show(*found, unit))

    def _show(self, levels: list[AnyArray], bins: Histogram, unit: str) -> None:
        if not (total := float(np.sum(bins.areas))):
            return self._dock.say(f"There is no {self.chosen.value} in the ROIs.")
        top = float(bins.edges[np.flatnonzero(bins.areas)[-1] + 1])
        colours = pyqtgraph.colormap.get("viridis").getLookupTable(nPts=256, alpha=True) / 255
        colours[0, 3] = 0  # outside the class
        colormap = {"name": "thickness", "colors": colours}
        self._dock.canvas.show_map(THICKNESS, levels, colormap=colormap, contrast_limits=(0, top))
        edges, shares = bins.edges, 100 * np.asarray(bins.areas) / total
        bars = pyqtgraph.BarGraphItem(x0=edges[:-1], x1=edges[1:], height=shares, brush="#3e9bcd")
        self.plot.addItem(bars)
        self.plot.setLabels(bottom=f"thickness ({unit})", left="% of the area")
        return None

    def _set_in_tables(self, wanted: bool) -> None:
        if self.chosen.value:
            with self._dock.telling():
                others = set(self._dock.header.settings.thickness) - {self._label}
                labels = sorted(others | {self._label} if wanted else others)
                self._dock.session.study.configure(thickness=labels)


class ObjectsTab(_Tab):
    """A class's separate pieces, or its fat cells. Choosing a line shows the object."""

    def __init__(self, dock: SlideDock, runner: Runner) -> None:
        super().__init__(dock, runner)
        self.rows: list[Row] = []
        self.table = controls.table()
        self.table.native.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.native.currentCellChanged.connect(lambda row, *_: self._go_to(row))
        save = partial(dock.ask_to_save, "objects", controls.TABLE_FILES, self.save)
        self.save_button = button("Save…", save, "Save all of the objects as a table")
        self.form = filled(self.table, group(self.chosen, self.save_button, row=True))

    def save(self, path: Path) -> None:
        self._dock.save(path, partial(save_table, rows=self.rows))

    def _clear(self) -> None:
        self._show("", [])

    def _start(self, shown: ShownSlide) -> None:
        work = partial(self._dock.session.study.objects, shown.name, self.chosen.value)
        self._runner.start(work, partial(self._show, shown.title))

    def _show(self, title: str, rows: list[Row]) -> None:
        self.rows, self.save_button.enabled = [row | {"slide": title} for row in rows], bool(rows)
        unit = str(rows[0]["unit"]) if rows else ""
        lines = [
            (
                str(n),
                str(r["roi"]),
                short(r["area"]),
                short(r["diameter"]) + ", cut" * bool(r["cut"]),
            )
            for n, r in enumerate(rows[:_LISTED], 1)
        ]
        controls.fill(self.table, ("No.", "ROI", f"Area ({unit}²)", f"Diameter ({unit})"), lines)
        if len(rows) > _LISTED:
            self._dock.say(f"The list has the largest {_LISTED:,} of {len(rows):,} objects.")

    def _go_to(self, index: int) -> None:
        canvas = self._dock.canvas
        if 0 <= index < len(self.rows) and canvas.frame is not None:
            x, y, top, bottom, left, right = (
                float(self.rows[index][key]) for key in ("x", "y", "top", "bottom", "left", "right")
            )
            canvas.frame.look_at(x, y, max(2 * (bottom - top), 2 * (right - left), 150))
            canvas.pointer = Lines(shapely.Point(x + 0.5, y + 0.5), WHITE, str(index + 1))
            self._dock.session.redraw_soon()


class TracingTab(_Tab):
    """A traced mask measured as it is, beside the recipe's if there is one."""

    def __init__(self, dock: SlideDock, runner: Runner) -> None:
        super().__init__(dock, runner)
        self.table = controls.table()
        self.layer = dock.menu(
            "",
            "A Labels layer that someone has traced",
            lambda: [e for e in dock.layers_of(Labels) if e[1] not in dock.canvas.outputs],
        )
        masks = "Masks (*.png *.tif *.tiff)"
        file = partial(ask_to_open, dock, "Open a traced mask", masks, self.use)
        row = group(
            self.layer,
            button(
                "Use", self._use_layer, "Measure this layer as it is. (none) drops the tracing."
            ),
            button("File…", file, "Measure a mask file as it is"),
            row=True,
        )
        self.form = filled(self.table, row)

    def use(self, traced: Path | AnyArray | None) -> None:
        dock = self._dock

        def keep(name: str) -> None:
            work = partial(dock.session.study.set_tracing, name, traced)
            dock.start_on_files(work, lambda _: dock.session.redraw())

        dock.with_slide(keep)

    def _use_layer(self) -> None:
        with self._dock.telling():
            layer, place = self.layer.value, self._dock.chosen().picture().placement
            self.use(None if layer is None else labels_on(layer, place))

    def _subject_of(self, shown: ShownSlide) -> object:
        marks = shown.record.entry.marks
        return marks.tracing and (super()._subject_of(shown), marks, shown.pixel_size)

    def _clear(self) -> None:
        controls.fill(self.table, (), ())

    def _start(self, shown: ShownSlide) -> None:
        result, screen = shown.record.result, self._dock.session.screen
        if result and shown.is_current:
            traced = {
                roi.area.name: indices_of(roi.traced, bool(result.pixel_size), None)
                for roi in result.rois
                if roi.traced
            }
            self._show(shown, traced)
        elif screen and not screen.has_recipe:
            work = partial(self._dock.session.study.as_traced, shown.name)
            self._runner.start(work, partial(self._show, shown))

    def _show(self, shown: ShownSlide, traced: dict[str, Measurements]) -> None:
        result, cells = shown.record.result, list[tuple[str, ...]]()
        dice = {roi.area.name: roi.dice for roi in result.rois} if result else {}
        for roi, values in traced.items():
            ours = shown.indices.get(roi, dict[str, float]())
            cells += [(roi, "", "", "")] if len(traced) > 1 else []
            cells += [(f"Dice of {of}", "", "", short(d)) for of, d in dice.get(roi, {}).items()]
            for key, value in values.items():
                figures: tuple[float | str, ...] = (
                    (ours[key], value, ours[key] - value) if key in ours else ("", value, "")
                )
                cells.append(
                    (f"{index_of(key).heading} ({values.units[key]})", *map(short, figures))
                )
        controls.fill(self.table, ("Index", "Mask", "Traced", "Diff."), cells)

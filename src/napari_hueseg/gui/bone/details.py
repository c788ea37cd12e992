"""The Bone widget's further tabs: local thickness, objects, and agreement with a tracing."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyqtgraph
from magicgui.widgets import CheckBox, ComboBox
from napari.layers import Labels
from qtpy.QtWidgets import QAbstractItemView

from napari_hueseg.assays.results import Measurements, indices_of
from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui import controls, views
from napari_hueseg.gui.areas import labels_on
from napari_hueseg.gui.bone import work
from napari_hueseg.gui.bone.layers import FAT_CELLS, THICKNESS
from napari_hueseg.gui.controls import ask_to_open, ask_to_save, button, group
from napari_hueseg.image.polygons import Roi
from napari_hueseg.io.tables import Row, save_table, short
from napari_hueseg.measure.thickness import Histogram, thickness_histogram
from napari_hueseg.study.areas import union
from napari_hueseg.study.details import as_traced, fat_map, keep_tracing
from napari_hueseg.study.model import TissueClass
from napari_hueseg.study.standing import Line

if TYPE_CHECKING:
    from napari_hueseg.gui.bone.widget import BoneWidget

#: The list shows the largest objects. Its file has all of them.
_LISTED = 2000


class _OfAClass:
    """A tab that is about one of the study's classes."""

    def __init__(self, dock: BoneWidget) -> None:
        self._dock = dock
        self.chosen = ComboBox(choices=lambda _: [c.name for c in dock.marking.classes])

    @property
    def tissue(self) -> TissueClass:
        return next(c for c in self._dock.marking.classes if c.name == self.chosen.value)


class ThicknessTab(_OfAClass):
    """A map with a colour bar, and a histogram."""

    def __init__(self, dock: BoneWidget) -> None:
        super().__init__(dock)
        self.in_tables = CheckBox(text="In tables", tooltip="Give every slide its mean and SD")
        self.in_tables.native.clicked.connect(self._set_in_tables)
        self.chosen.changed.connect(self.clear)
        self.plot = pyqtgraph.PlotWidget(background=None, enableMenu=False)
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()
        show = button("Show map", self.show_map, "The widest disc that fits over each pixel")
        self.form = group(group(self.chosen, show, self.in_tables, row=True))
        self.form.native.layout().addWidget(self.plot, 1)

    def clear(self) -> None:
        """Drop what was shown for an earlier mask."""
        self.chosen.reset_choices()
        self.plot.clear()
        self._dock.layers.outputs.drop(THICKNESS)
        study = self._dock.session.study
        self.in_tables.value = bool(study and self.tissue.id in study.settings.thickness)

    def show_map(self) -> None:
        dock = self._dock
        with dock.telling():
            binding, name = dock.bound(), self.chosen.value

            def measure() -> tuple[list[AnyArray], Histogram, str]:
                result, found = (
                    binding.study.update(binding.name),
                    binding.study.thickness(binding.name, name),
                )
                levels = work.levels_of(found)
                roi = Roi("", union([roi.area for roi in result.rois]))
                bins = thickness_histogram(
                    levels[0], result.pixel_size, roi, binding.placement.shape
                )
                return levels, bins, "µm" if result.pixel_size else "px"

            dock.start_detail(measure, lambda found: self._show(*found))

    def _show(self, levels: list[AnyArray], bins: Histogram, unit: str) -> None:
        self.clear()
        total = float(np.sum(bins.areas))
        if not total:
            return self._dock.say(f"There is no {self.chosen.value} in the ROIs.")
        top = float(bins.edges[np.flatnonzero(bins.areas)[-1] + 1])
        colours = pyqtgraph.colormap.get("viridis").getLookupTable(nPts=256, alpha=True) / 255
        colours[0, 3] = 0  # outside the class
        looks = {"colormap": {"name": "thickness", "colors": colours}, "contrast_limits": (0, top)}
        layer = self._dock.layers.show_plane(THICKNESS, "image", levels, looks | {"rgb": False})
        layer.colorbar.visible = True
        shares = 100 * np.asarray(bins.areas) / total
        self.plot.addItem(
            pyqtgraph.BarGraphItem(
                x0=bins.edges[:-1], x1=bins.edges[1:], height=shares, brush="#3e9bcd"
            )
        )
        self.plot.setLabels(bottom=f"thickness ({unit})", left="% of the area")
        return self._dock.hint(f"The colour bar is in {unit}.")

    def _set_in_tables(self, wanted: bool) -> None:
        with self._dock.telling():
            study = self._dock.bound().study
            others = set(study.settings.thickness) - {self.tissue.id}
            study.configure(thickness=sorted(others | {self.tissue.id} if wanted else others))
            self._dock.session.changed()


class ObjectsTab(_OfAClass):
    """A list in which choosing a line shows the object."""

    def __init__(self, dock: BoneWidget) -> None:
        super().__init__(dock)
        self.rows: list[Row] = []
        self.table = controls.table()
        self.table.native.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.native.currentCellChanged.connect(lambda row, *_: self.go_to(row))
        self.chosen.changed.connect(self.clear)
        self.save_button = button(
            "Save…",
            partial(ask_to_save, dock, "Save the objects", "CSV (*.csv)", self.save),
            "Save all as CSV",
        )
        found = button(
            "List", self.list_objects, "The class's objects in the ROIs, or its fat cells"
        )
        self.form = group(group(self.chosen, found, self.save_button, row=True), self.table)
        self.form.native.layout().addStretch()
        self.form.native.layout().setStretch(1, 100)

    def clear(self) -> None:
        self.chosen.reset_choices()
        self.rows, self.save_button.enabled = [], False
        self._dock.layers.outputs.drop(FAT_CELLS)
        controls.fill(self.table, (), ())

    def list_objects(self) -> None:
        with self._dock.telling():
            binding, tissue = self._dock.bound(), self.tissue
            study, name = binding.study, binding.name

            def find() -> tuple[list[Row], list[AnyArray]]:
                cells = (
                    []
                    if tissue.role != "fat"
                    else work.levels_of(fat_map(study, name, tissue.name))
                )
                return study.objects(name, tissue.name), cells

            self._dock.start_detail(find, lambda found: self._show(*found))

    def go_to(self, index: int) -> None:
        dock, binding = self._dock, self._dock.layers.binding
        if 0 <= index < len(self.rows) and binding is not None:
            x, y, top, bottom, left, right = (
                float(self.rows[index][key]) for key in ("x", "y", "top", "bottom", "left", "right")
            )
            binding.look_at(dock.viewer, x, y, max(2 * (bottom - top), 2 * (right - left), 150))
            dock.layers.point_out(
                dock.measured and dock.measured.result, [(x + 0.5, y + 0.5, f"{index + 1}")]
            )

    def save(self, path: Path) -> None:
        self._dock.save(path, partial(save_table, rows=self.rows))

    def _show(self, rows: list[Row], cells: list[AnyArray]) -> None:
        if cells:
            colours = np.array([(0, 0, 0, 0), (0, 90, 255, 255), (255, 0, 0, 90)])
            looks = views.class_looks(("fat cell", "its rim", "not a fat cell"), colours)
            self._dock.layers.show_plane(FAT_CELLS, "labels", cells, looks).editable = False
        self.rows, self.save_button.enabled = rows, bool(rows)
        unit = str(rows[0]["unit"]) if rows else ""
        heads = ("No.", "ROI", f"Area ({unit}²)", f"Diameter ({unit})")
        lines = [
            (
                str(n),
                str(row["roi"]),
                short(row["area"]),
                short(row["diameter"]) + ", cut" * bool(row["cut"]),
            )
            for n, row in enumerate(rows[:_LISTED], 1)
        ]
        controls.fill(self.table, heads, lines)
        more = f" The list has the largest {_LISTED:,}." if len(rows) > _LISTED else ""
        self._dock.hint(f"{len(rows):,} objects.{more} Choose one to see it.")


class TracingTab:
    """A traced mask measured as it is, beside the recipe's if there is one."""

    def __init__(self, dock: BoneWidget) -> None:
        self._dock = dock
        self.table = controls.table()
        self.layer = dock.menu(
            "",
            "A Labels layer that someone has traced",
            lambda: [
                entry for entry in dock.layers_of(Labels) if entry[1] not in dock.layers.outputs
            ],
        )
        file = partial(
            ask_to_open, dock, "Open a traced mask", "Masks (*.png *.tif *.tiff)", self.use_file
        )
        self.form = group(
            group(
                self.layer,
                button(
                    "Use", self.use_layer, "Measure this layer as it is. (none) drops the tracing."
                ),
                button("File…", file, "Measure a mask file as it is"),
                row=True,
            ),
            self.table,
        )
        self.form.native.layout().addStretch()
        self.form.native.layout().setStretch(1, 100)

    def clear(self) -> None:
        controls.fill(self.table, (), ())

    def use_layer(self) -> None:
        with self._dock.telling():
            binding, layer = self._dock.bound(), self.layer.value
            if layer is None:
                return self.use_file(None)
            traced = labels_on(layer, binding.placement)
            work = partial(keep_tracing, binding.study, binding.name, traced)
            return self._dock.start_on_files(work, lambda _: self._dock.session.changed())

    def use_file(self, path: Path | None) -> None:
        with self._dock.telling():
            binding = self._dock.bound()
            work = partial(binding.study.set_tracing, binding.name, path)
            self._dock.start_on_files(work, lambda _: self._dock.session.changed())

    def show(self, lines: list[Line]) -> None:
        """Each ROI's indices from the mask and from the tracing."""
        cells: list[tuple[str, ...]] = []
        for line in lines:
            if line.roi and line.roi.traced and line.found:
                traced, ours = indices_of(line.roi.traced, line.found.calibrated, None), line.found
                cells += [(line.roi.area.name, "", "", "")] if len(lines) > 1 else []
                cells += [
                    (f"Dice of {k}", "", "", short(dice)) for k, dice in line.roi.dice.items()
                ]
                cells += [
                    (
                        f"{key} ({ours.units[key]})",
                        *map(short, (ours[key], value, ours[key] - value)),
                    )
                    for key, value in traced.items()
                    if key in ours
                ]
        controls.fill(self.table, ("Index", "Mask", "Traced", "Diff."), cells)

    def show_alone(self) -> None:
        """With no recipe there is no mask to compare with."""
        binding = self._dock.layers.binding
        if binding is not None and binding.entry.tracing:

            def fill(found: dict[str, Measurements]) -> None:
                controls.fill_indices(self.table, found)

            self._dock.start_detail(partial(as_traced, binding.study, binding.name), fill)

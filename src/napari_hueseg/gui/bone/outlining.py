"""The Bone widget's tools for ROIs and exclusions."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from magicgui.widgets import request_values
from qtpy.QtWidgets import QInputDialog

from napari_hueseg.gui import controls
from napari_hueseg.gui.bone.shapes import AreaLayer
from napari_hueseg.gui.controls import ask_to_open, ask_to_save, button, group, menu_button
from napari_hueseg.io.rois.files import ROI_PATTERNS, read_annotations
from napari_hueseg.study.model import Area, AreaKind

if TYPE_CHECKING:
    from napari_hueseg.gui.bone.widget import BoneWidget

_CORNERS = "Click the corners, and double-click the last."
#: For each kind of ROI, napari's tool and what to do with it.
_TOOLS: dict[AreaKind, tuple[str, str]] = {
    "area": ("add_polygon", _CORNERS),
    "cortex": ("add_polygon", f"Outline the cortex. {_CORNERS}"),
    "band": ("add_polyline", "Click along the growth plate, and double-click at its end."),
    "inset": ("add_polygon", f"Draw the outline to stay inside. {_CORNERS}"),
    "box": ("add_rectangle", "Drag a small rectangle where the middle of the box goes."),
}
#: The numbers of each rule, as they are first offered.
_RULES: dict[str, dict[str, float | str]] = {
    "band": {"distance": 200.0, "length": 1000.0, "inset": 0.0, "side": "below"},
    "inset": {"distance": 100.0},
    "box": {"width": 1000.0, "height": 1000.0},
}


class Outlining:
    """A row of buttons."""

    def __init__(self, dock: BoneWidget) -> None:
        self._dock = dock
        self.form = group(
            button("ROI", partial(self.draw, "area"), "Draw a region of interest to measure in"),
            button("Exclusion", self.exclude, "Cut out a fold or a bubble"),
            menu_button(
                "More ROIs",
                {
                    "Edit": self.edit,
                    "Undo": lambda: self._chosen().undo(),
                    "Rename…": self._ask_for_name,
                    "Band from a growth plate…": partial(self._ask_for_rule, "band"),
                    "Inset from an outline…": partial(self._ask_for_rule, "inset"),
                    "Box of a fixed size…": partial(self._ask_for_rule, "box"),
                    "Cortex": partial(self.draw, "cortex"),
                    "Back to the section as found": self.reset,
                    "Import…": partial(
                        ask_to_open, dock, "Import ROIs", f"ROIs ({ROI_PATTERNS})", self.import_rois
                    ),
                    "Export for QuPath…": partial(
                        ask_to_save, dock, "Export ROIs", "QuPath (*.geojson)", self.export_rois
                    ),
                },
            ),
            row=True,
        )

    def draw(self, kind: AreaKind) -> None:
        """Take up the tool that draws a kind of ROI."""
        self._dock.layers.rois.kind = kind
        self._take_up(self._dock.layers.rois, *_TOOLS[kind])

    def exclude(self) -> None:
        self._take_up(self._dock.layers.exclusions, *_TOOLS["area"])

    def edit(self) -> None:
        advice = (
            "Click a ROI and drag its corners, or press Delete. Exclusions have their own layer."
        )
        self._dock.layers.rois.thin_out()
        self._take_up(self._dock.layers.rois, "direct", advice)

    def rename(self, name: str) -> None:
        with self._dock.telling():
            self._chosen().rename(name)

    def use_rule(self, kind: AreaKind, **numbers: object) -> None:
        """Set the study's numbers for a standard ROI, and take up its tool."""
        with self._dock.telling():
            self._dock.bound().study.configure(**{kind: numbers})
            self._dock.session.changed()
            self.draw(kind)

    def reset(self) -> None:
        with self._dock.telling():
            binding = self._dock.bound()
            if controls.confirmed(self._dock, "Discard this slide's ROIs and exclusions?"):
                binding.study.change(
                    binding.name, rois=(), exclusions=(), skip_artefacts=True, roi_problem=None
                )
                self._dock.session.changed()

    def import_rois(self, path: Path) -> None:
        """Add a file's areas to the slide's."""
        with self._dock.telling():
            (rois, exclusions), binding = read_annotations(path), self._dock.bound()
            entry = binding.entry
            binding.study.set_rois(
                binding.name,
                dict.fromkeys([*entry.rois, *(Area.of(*roi) for roi in rois)]).keys(),
                dict.fromkeys([*entry.exclusions, *(Area.of(*roi) for roi in exclusions)]).keys(),
            )
            self._dock.session.changed()

    def export_rois(self, path: Path) -> None:
        with self._dock.telling():
            binding = self._dock.bound()
            self._dock.save(path, partial(binding.study.export_rois, binding.name))

    def _take_up(self, areas: AreaLayer, mode: str, advice: str) -> None:
        dock = self._dock
        with dock.telling():
            binding = dock.bound()
            if areas.layer is None:
                areas.show(binding, needed=True)
            dock.layers.follow_view()
            dock.marking.take_up(areas.layer, mode)
            dock.say(advice)

    def _chosen(self) -> AreaLayer:
        """The exclusions if their layer is selected, and otherwise the ROIs."""
        layers, active = self._dock.layers, self._dock.viewer.layers.selection.active
        return (
            layers.exclusions
            if active is not None and active is layers.exclusions.layer
            else layers.rois
        )

    def _ask_for_name(self) -> None:
        with self._dock.telling():
            question, old = "Its name. ROIs of one name are pooled.", self._chosen().selected_name()
            name, is_given = QInputDialog.getText(self._dock.native, "hueseg", question, text=old)
            if is_given and name.strip():
                self.rename(name)

    def _ask_for_rule(self, kind: AreaKind) -> None:
        with self._dock.telling():
            binding = self._dock.bound()
            rule = getattr(binding.study.settings, kind)
            unit = (
                rule.unit
                if rule
                else "µm"
                if self._dock.session.pixel_size(binding.choice)
                else "px"
            )
            asked: dict[str, object] = {}
            for name, usual in _RULES[kind].items():
                value = getattr(rule, name, usual)
                options = (
                    {"choices": ["below", "above", "left", "right"]}
                    if name == "side"
                    else {"max": 1e7}
                )
                label = name if name == "side" else f"{name} ({unit})"
                asked[name] = {"value": value, "label": label, "options": options}
            title = f"The {kind} on every slide"
            if numbers := request_values(asked, title=title, parent=self._dock.native):
                self.use_rule(kind, unit=unit, **numbers)

"""Outline: where on the slide to measure."""

from functools import partial
from pathlib import Path

from magicgui.widgets import CheckBox, request_values
from qtpy.QtWidgets import QInputDialog

from napari_hueseg.gui.bone.base import Menu, Page, SlideDock
from napari_hueseg.gui.bone.tools import Tool
from napari_hueseg.gui.controls import ask_to_open, group, menu_button, text
from napari_hueseg.io.rois.files import ROI_PATTERNS, read_annotations
from napari_hueseg.study.model import Area, AreaKind

#: The numbers of each rule, as they are first offered.
_RULES: dict[str, dict[str, float | str]] = {
    "band": {"distance": 200.0, "length": 1000.0, "inset": 0.0, "side": "below"},
    "inset": {"distance": 100.0},
    "box": {"width": 1000.0, "height": 1000.0},
}


class OutlinePage(Page):
    """The tools for ROIs and exclusions."""

    def __init__(self, dock: SlideDock) -> None:
        super().__init__(dock)
        self.summary = text()
        self.pieces = CheckBox(
            text="Measure the section's pieces apart",
            tooltip="On every slide, each piece of tissue gets a row of its own",
        )
        self.pieces.native.clicked.connect(self._pieces_clicked)
        more: Menu = {
            "Rename…": self._ask_for_name,
            "Band from a growth plate…": partial(self._ask_for_rule, "band"),
            "Inset from an outline…": partial(self._ask_for_rule, "inset"),
            "Box of a fixed size…": partial(self._ask_for_rule, "box"),
            "Cortex": partial(dock.take, Tool("draw", "cortex")),
            "Back to the section as found": partial(dock.with_slide, self._reset),
            "Import…": partial(
                ask_to_open, dock, "Import ROIs", f"ROIs ({ROI_PATTERNS})", self.import_rois
            ),
            "Export for QuPath…": partial(
                dock.ask_to_save, "ROIs", "QuPath (*.geojson)", self.export_rois
            ),
        }
        self.form = group(
            group(
                self.tool_button("ROI", Tool("draw", "area"), "An area to measure in", "polygon"),
                self.tool_button(
                    "Exclusion", Tool("draw", "exclusion"), "Cut out a fold or a bubble", "minus"
                ),
                self.tool_button("Edit", Tool("edit"), "Move corners, or delete a shape", "direct"),
                row=True,
            ),
            menu_button("More ROIs", more, "Standard ROIs, names and files"),
            self.pieces,
            self.summary,
        )

    def draw(self) -> None:
        super().draw()
        shown, self.pieces.value = self.dock.slide, self.dock.header.settings.pieces
        names = dict.fromkeys(area.name for area in shown.record.entry.marks.rois) if shown else ()
        self.summary.value = (
            f"Measured in: {', '.join(names)}."
            if names
            else "With no ROI the whole section is measured, so this step can be skipped."
        )

    def use_rule(self, kind: AreaKind, **numbers: object) -> None:
        """Set the study's numbers for a standard ROI, and take up its tool."""
        with self.dock.telling():
            self.dock.session.study.configure(**{kind: numbers})
            self.dock.take(Tool("draw", kind))

    def import_rois(self, path: Path) -> None:
        """Add a file's areas to the slide's."""

        def add(name: str) -> None:
            study = self.dock.session.study
            entry = study.entry(name)
            read = read_annotations(path, study.path(name), entry.scene)
            rois, exclusions = (
                tuple(dict.fromkeys([*own, *(Area.of(*roi) for roi in new)]))
                for own, new in zip((entry.marks.rois, entry.marks.exclusions), read, strict=True)
            )
            study.set_marks(name, rois=rois, exclusions=exclusions)

        self.dock.with_slide(add)

    def export_rois(self, path: Path) -> None:
        dock = self.dock
        dock.with_slide(lambda name: dock.save(path, partial(dock.session.study.export_rois, name)))

    def _reset(self, name: str) -> None:
        self.dock.session.study.set_marks(name, rois=(), exclusions=(), skip_artefacts=True)

    def _pieces_clicked(self, apart: bool) -> None:
        with self.dock.telling():
            self.dock.session.study.configure(pieces=apart)

    def _ask_for_name(self) -> None:
        dock, question = self.dock, "Its name. ROIs of one name are pooled."
        if not (names := dock.canvas.selected_names):
            return dock.say("Press Edit, and click the shape first.")
        if name := QInputDialog.getText(dock.native, "hueseg", question, text=names[0])[0].strip():
            with dock.telling():
                dock.canvas.rename(name)
        return None

    def _ask_for_rule(self, kind: AreaKind) -> None:
        rule = getattr(self.dock.header.settings, kind)
        unit = rule.unit if rule else "µm" if self.dock.pixel_size.box.value else "px"
        asked: dict[str, object] = {}
        for name, usual in _RULES[kind].items():
            is_side = name == "side"
            asked[name] = {
                "value": getattr(rule, name, usual),
                "label": name if is_side else f"{name} ({unit})",
                "options": {"choices": ["below", "above", "left", "right"]}
                if is_side
                else {"max": 1e7},
            }
        title = f"The {kind} on every slide"
        if numbers := request_values(asked, title=title, parent=self.dock.native):
            self.use_rule(kind, unit=unit, **numbers)

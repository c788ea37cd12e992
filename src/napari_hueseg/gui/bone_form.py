"""The Bone widget's settings, its table of indices and its batch form."""

import math
from collections.abc import Sequence
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import ComboBox, FileEdit

from napari_hueseg.base.types import PixelSize
from napari_hueseg.bone.cleanup import Cleanup
from napari_hueseg.bone.recipe import Recipe
from napari_hueseg.gui import controls
from napari_hueseg.measure.bone import Measurements
from napari_hueseg.pixels.slide import mean_side

MEANINGS = {
    "T.Ar": "Tissue area: the ROI without exclusions and unscanned parts",
    "B.Ar": "Bone area, with any osteoid",
    "Ma.Ar": "Marrow area: T.Ar − B.Ar",
    "B.Pm": "Bone perimeter. Where a ROI or the frame cuts bone, the cut is left out",
    "B.Ar/T.Ar": "Bone's share of the tissue area, which equals BV/TV",
    "Tb.Wi": "Trabecular width: 2·B.Ar/B.Pm",
    "Tb.N": "Trabecular number: k·B.Pm/(2·T.Ar)",
    "Tb.Sp": "Trabecular separation: 2·Ma.Ar/(k·B.Pm)",
    "Tb.Th": "Trabecular thickness: Tb.Wi/k",
    "k": "The obliquity factor",
    "O.Ar": "Osteoid area",
    "O.Ar/B.Ar": "Osteoid's share of the bone area",
    "O.Pm": "Osteoid perimeter: its side that faces the marrow",
    "O.Wi": "Osteoid width: O.Ar/O.Pm",
}


class Settings:
    """The numbers that the user can set."""

    def __init__(self) -> None:
        self._layer_size: PixelSize = None
        self.pixel_size = controls.number(
            "Pixel size",
            "From the file. Type it in if it is missing or wrong.",
            " µm",
            "unknown",
            4,
        )
        self.downsample = controls.number(
            "Downsample", "Teach and measure with pixels this many times larger", " ×", min=1
        )
        self.smoothing = controls.number("Smoothing", "How far the mask's edge is evened out")
        self.lacunae = controls.number(
            "Fill lacunae", "Holes in bone up to this area are filled. Canals are larger.", max=1e6
        )
        self.specks = controls.number("Drop specks", "Pieces up to this area are not bone", max=1e6)
        self.obliquity = ComboBox(
            label="Obliquity k",
            choices=[("none (2D)", None), ("4/π", 4 / math.pi), ("1.2", 1.2)],
            tooltip="Corrects widths for plates that the section cuts at a slant",
        )
        self.cleaning = (self.smoothing, self.lacunae, self.specks)
        for control in self.cleaning:
            control.enabled = False

    def size(self) -> PixelSize:
        """The typed pixel size, or the layer's own, which may not be square, until one is typed."""
        own, typed = self._layer_size, self.pixel_size.value
        return own if own and abs(typed - mean_side(own)) < 1e-4 else typed or None

    def show(self, size: PixelSize, downsample: float) -> None:
        self._layer_size = size
        with self.pixel_size.changed.blocked(), self.downsample.changed.blocked():
            self.pixel_size.value = 0 if size is None else mean_side(size)
            self.downsample.value = downsample

    def cleanup(self) -> Cleanup:
        smoothing, lacunae, specks = (control.value for control in self.cleaning)
        return Cleanup(smoothing=smoothing, lacunae=lacunae, specks=specks)

    def show_cleanup(self, recipe: Recipe) -> None:
        unit = " px" if recipe.pixel_size is None else " µm"
        values = recipe.cleanup.model_dump().values()
        for control, value, power in zip(self.cleaning, values, ("", "²", "²"), strict=True):
            with control.changed.blocked():
                control.value, control.enabled = value, True
            control.native.setSuffix(unit + power)


class BatchForm:
    """Which slides to measure, and where the results go."""

    def __init__(self) -> None:
        self.slides: Any = FileEdit(
            mode=FileDialogMode.EXISTING_FILES, label="Slides", tooltip="The files to measure"
        )
        self.rois = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY,
            label="ROIs",
            tooltip="Optional: a folder of QuPath exports, <slide>.geojson",
        )
        self.folder: Any = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY,
            label="Results",
            tooltip="For the table, masks and report",
        )
        self.pixel_size = controls.number(
            "Pixel size", "Replaces the pixel size of every slide", " µm", "each file's own", 4
        )
        self.controls = (self.slides, self.rois, self.folder, self.pixel_size)
        for chooser in self.controls[:3]:
            chooser.choose_btn.text = "…"
            chooser.line_edit.value = ""


def fill_indices(table: Any, found: Sequence[tuple[str, Measurements]]) -> None:
    """A row for each index and a column for each ROI."""
    units = found[0][1].units
    rows = [(key, unit, *(_short(m[key]) for _, m in found)) for key, unit in units.items()]
    controls.fill(table, ("Index", "Unit", *(name for name, _ in found)), rows, most=8)
    for row, key in enumerate(units):
        table.native.item(row, 0).setToolTip(MEANINGS.get(key, ""))


def _short(value: float) -> str:
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"

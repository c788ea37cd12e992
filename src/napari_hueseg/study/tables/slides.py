"""The table by slide: a line for each ROI of each slide."""

import math
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from napari_hueseg.assays.results import Measurements, indices_of
from napari_hueseg.core.flags import Flag
from napari_hueseg.image.slide import mean_side
from napari_hueseg.io.tables import Row
from napari_hueseg.study.listing import hidden
from napari_hueseg.study.places import shown
from napari_hueseg.study.results import RoiResult
from napari_hueseg.study.snapshot import SlideRecord, Snapshot
from napari_hueseg.study.tables.columns import UNITS, own_columns, verdict


class Line(NamedTuple):
    """A row of the table by slide, with what pooling needs."""

    slide: SlideRecord
    row: Row
    roi: RoiResult | None = None
    #: None if it has no numbers in the table's units. So is ``traced`` without a tracing.
    found: Measurements | None = None
    traced: Measurements | None = None

    @property
    def needs_a_look(self) -> bool:
        """Accepting a slide settles the doubts about its mask, but no others."""
        if self.slide.entry.accepted:
            return bool(self.slide.flags)
        return self.row["status"] != "ok"


def lines_of(snapshot: Snapshot) -> list[Line]:
    """A slide with no result has one line. Each column has one unit."""
    slides, obliquity = snapshot.slides, snapshot.header.settings.obliquity
    calibrated = any(s.result and s.result.pixel_size for s in slides)
    names = Counter((slide.path.name, slide.entry.scene) for slide in slides)
    lines = []
    for slide in slides:
        entry, result = slide.entry, slide.result
        title = shown(slide.path.name if names[slide.path.name, entry.scene] == 1 else slide.path)
        row: Row = {"image": title + (f" [{entry.scene}]" if entry.scene else "")}
        row |= {"slide": entry.name, "animal": entry.animal, "group": entry.group}
        row |= {"corrected": bool(entry.marks.corrections), "accepted": bool(entry.accepted)}
        row |= ({"factor": entry.factor} if entry.factor else {}) | own_columns(entry.columns)
        flags = [*slide.flags]
        if entry.left_out:
            flags.insert(0, Flag("left-out", f"Left out: {entry.left_out.rstrip('.')}."))
        if result is None or not result.rois:
            lines.append(Line(slide, row | verdict(flags)))
            continue
        row |= {"recipe": result.mask.recipe, "version": result.mask.release}
        row |= {"corrected": result.corrected, "mask": slide.mask_file, "units": UNITS[calibrated]}
        row["pixel size"] = mean_side(result.pixel_size) if result.pixel_size else math.nan
        for roi in result.rois:
            cells = row | {"roi": roi.area.name} | verdict([*flags, *result.mask.flags, *roi.flags])
            cells |= {f"Dice of {name}": dice for name, dice in roi.dice.items()}
            found = indices_of(roi.sums, bool(result.pixel_size), obliquity)
            if found.calibrated != calibrated:
                shares = {key: value for key, value in found.items() if found.units[key] == "%"}
                lines.append(Line(slide, cells | shares, roi))
                continue
            traced = indices_of(roi.traced, calibrated, obliquity) if roi.traced else None
            cells |= {
                f"{key} less traced": found[key] - value
                for key, value in (traced or {}).items()
                if key in found and key != "k"
            }
            lines.append(Line(slide, cells | found, roi, found, traced))
    return lines


def absent_row(path: Path) -> Row:
    """For a file that was named but is not there."""
    text = f"Cannot read {shown(path.name)}: there is no such file in {shown(path.parent)}."
    return {"image": shown(path.name), "slide": "", **verdict([Flag("failed", text)])}


def blinded(snapshot: Snapshot) -> Snapshot:
    """The slides in their shuffled order, with codes for names and nothing that a sheet gave."""
    slides = tuple(_coded(snapshot, snapshot.by_name[name]) for name in snapshot.codes)
    return Snapshot(snapshot.folder, snapshot.header, slides)


def _coded(snapshot: Snapshot, slide: SlideRecord) -> SlideRecord:
    code = snapshot.codes[slide.name]
    entry = slide.entry.model_copy(
        update={"name": code, "scene": None, "animal": "", "group": "", "factor": "", "columns": {}}
    )
    flags = tuple(flag._replace(text=hidden(snapshot, [slide], flag.text)) for flag in slide.flags)
    return slide._replace(entry=entry, path=Path(code), flags=flags, mask_file="")

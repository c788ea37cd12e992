"""A slide's ROIs and exclusions as shapes to draw, and back from the shapes that were edited."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import shapely

from napari_hueseg.gui.bone.layers.drawing import Lines
from napari_hueseg.gui.bone.layers.shapes import Edit
from napari_hueseg.study.areas import WHOLE, numbered
from napari_hueseg.study.model import Area, AreaKind, Settings
from napari_hueseg.study.screen import ShownSlide

type Kind = AreaKind | Literal["exclusion"]

ROI_COLOUR, EXCLUSION_COLOUR, _MEASURED_COLOUR = (0, 220, 60), (255, 50, 50), (40, 140, 255)
#: An outline that is thinned out stays this many times closer to the found one than it is wide.
_COARSENESS = 120


class Outline(NamedTuple):
    area: Area
    is_exclusion: bool
    #: Whether it was found by the program, and is not the user's until they change it.
    is_found: bool = False

    def lines(self, thinned: bool = False) -> Lines:
        """``thinned`` leaves a found outline few enough corners to drag."""
        geometry = self.area.geometry
        if thinned and self.is_found:
            geometry = geometry.simplify(geometry.area**0.5 / _COARSENESS)
        colour = EXCLUSION_COLOUR if self.is_exclusion else ROI_COLOUR
        return Lines(geometry, colour, self.area.name)


def outlines_of(shown: ShownSlide, settings: Settings) -> list[Outline]:
    """The user's shapes, and those that were found and are still in use."""
    marks = shown.record.entry.marks
    section = [] if marks.rois else numbered(shown.section, settings)
    return [
        *(Outline(area, False) for area in marks.rois),
        *(Outline(area, True) for area in marks.exclusions),
        *(Outline(area, False, True) for area in section if area.name != WHOLE),
        *(Outline(area, True, True) for area in shown.artefacts if marks.skip_artefacts),
    ]


def made_by_rule(shown: ShownSlide) -> list[Lines]:
    """What is measured for each band, inset and box."""
    rois = shown.record.entry.marks.rois
    ruled = {area.name for area in rois if area.kind in ("band", "inset", "box")}
    return [Lines(a.geometry, _MEASURED_COLOUR) for a in shown.measured if a.name in ruled]


def edited(before: Sequence[Outline], edits: Sequence[Edit], kind: Kind) -> list[Outline]:
    """The outlines after the user's edits. A new shape is of this ``kind``."""
    after = []
    for index, geometry in edits:
        old = None if index is None else before[index]
        if geometry is None:
            after += [old] if old else []
        elif old:
            after += _made(
                old.area.name, "exclusion" if old.is_exclusion else old.area.kind, geometry
            )
        else:
            after += _made(_new_name(kind, [*before, *after]), kind, geometry)
    return after


def marks_after(before: Sequence[Outline], after: Sequence[Outline]) -> dict[str, object]:
    """The fields of the slide's marks that change. Changing one found shape adopts them all."""
    fields: dict[str, object] = {}
    for field, is_exclusion in (("rois", False), ("exclusions", True)):
        old, new = (
            [o for o in found if o.is_exclusion == is_exclusion] for found in (before, after)
        )
        adopts = any(outline.is_found and outline not in new for outline in old)
        if old != new:
            fields[field] = tuple(o.area for o in new if adopts or not o.is_found)
        if adopts and is_exclusion:
            fields["skip_artefacts"] = False
    return fields


def _new_name(kind: Kind, others: Sequence[Outline]) -> str:
    if kind not in ("area", "exclusion"):
        return kind  # a standard ROI has one name on every slide, so that it is pooled
    stem = "ROI" if kind == "area" else kind
    used = (int(m[1]) for o in others if (m := re.fullmatch(rf"{stem} (\d+)", o.area.name)))
    return f"{stem} {max(used, default=0) + 1}"


def _made(name: str, kind: Kind, geometry: shapely.Geometry) -> list[Outline]:
    """A line is of use only to a band, and a closed shape beside a band is its outline."""
    is_line = geometry.geom_type == "LineString"
    if geometry.is_empty or (is_line and kind != "band"):
        return []
    if kind == "exclusion" or (kind == "band" and not is_line):
        return [Outline(Area.of(name, geometry), kind == "exclusion")]
    return [Outline(Area.of(name, geometry, kind), False)]

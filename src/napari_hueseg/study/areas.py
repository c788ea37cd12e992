"""From the shapes that a user drew, and the section that was found, to the areas to measure."""

from collections import defaultdict
from collections.abc import Sequence

import shapely

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.types import PixelSize
from napari_hueseg.image.polygons import area_of
from napari_hueseg.section.outline import Section
from napari_hueseg.study.model import Area, Settings, SlideMarks

SECTION, WHOLE = "section", "whole image"
_ABOUT_THE_OUTLINE = ("no-section", "field-or-glass", "no-marrow")


def found_areas(section: Section, shape: Sequence[int]) -> tuple[list[Area], list[Area]]:
    """The pieces of a section and its artefacts, as a user could have drawn them."""
    name = WHOLE if section.outline.covers(shapely.box(0, 0, shape[1], shape[0])) else SECTION
    pieces = [Area.of(name, piece) for piece in shapely.get_parts(section.outline)]
    return pieces, [Area.of(kind, geometry) for kind, geometry in section.artefacts]


def numbered(pieces: Sequence[Area], settings: Settings) -> list[Area]:
    """The section's pieces, under names of their own if the study measures them apart."""
    if not settings.pieces or len(pieces) < 2:
        return list(pieces)
    return [Area(name=f"{SECTION} {n}", wkt=piece.wkt) for n, piece in enumerate(pieces, 1)]


def areas_to_measure(
    marks: SlideMarks,
    settings: Settings,
    section: Sequence[Area],
    artefacts: Sequence[Area],
    pixel_size: PixelSize,
) -> list[Area]:
    """One area for each name among the ROIs, or else the section, with the exclusions cut out."""
    by_name: defaultdict[str, list[Area]] = defaultdict(list)
    for shape in marks.rois or numbered(section, settings):
        by_name[shape.name].append(shape)
    excluded = union([*marks.exclusions, *(artefacts if marks.skip_artefacts else ())])
    return [
        Area.of(
            name,
            area_of(_made(shapes, settings, section, pixel_size) - excluded),
            "cortex" if any(shape.kind == "cortex" for shape in shapes) else "area",
        )
        for name, shapes in by_name.items()
    ] or [Area.of(SECTION, shapely.MultiPolygon())]


def open_doubts(
    section: Section, marks: SlideMarks, measured: shapely.Geometry
) -> tuple[Flag, ...]:
    """The section's flags, without those that the user's ROIs and exclusions have answered."""
    excluded = union(marks.exclusions)
    # A fold that was left out is still in doubt, if it lies in a ROI.
    near = measured | union(marks.rois) if marks.rois else None

    def is_answered(flag: Flag) -> bool:
        if marks.rois and flag.code in _ABOUT_THE_OUTLINE:
            return True
        places = [shapely.Point(place) for place in flag.places]
        return bool(places) and all(
            excluded.covers(place) or (near is not None and not near.covers(place))
            for place in places
        )

    return tuple(flag for flag in section.flags if not is_answered(flag))


def union(areas: Sequence[Area]) -> shapely.Geometry:
    """All that any of the areas covers."""
    return area_of(shapely.union_all([area_of(area.geometry) for area in areas]))


def _made(
    shapes: list[Area], settings: Settings, section: Sequence[Area], pixel_size: PixelSize
) -> shapely.Geometry:
    """A ROI from its shapes. With a band, closed shapes are the outline that it stays inside."""
    plain = [shape for shape in shapes if shape.kind in ("area", "cortex")]
    ruled = [shape for shape in shapes if shape not in plain]
    parts = [] if any(shape.kind == "band" for shape in ruled) else [union(plain)]
    for shape in ruled:
        if (rule := getattr(settings, shape.kind)) is None:
            raise HuesegError(f"Set the study's sizes for a {shape.kind}, which {shape.name} is.")
        outline = [union(plain or section)] if shape.kind == "band" else []
        parts.append(rule.area(shape.geometry, pixel_size, *outline))
    return shapely.union_all(parts)

"""Shapes as a ROI file holds them, and the rules that make them ROIs and exclusions."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import shapely

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array
from napari_hueseg.image.polygons import Roi, area_of, check_corners

_EXCLUDING = re.compile(r"\s*(ignored?|excluded?|exclusions?)(?![^\W\d_])", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x1f]")
_ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)


class Frame(Enum):
    """What a program's coordinates count."""

    #: Pixels of the picture as it is shown.
    UPRIGHT = auto()
    #: Pixels as they are stored, whatever the file's orientation tag says.
    STORED = auto()
    #: Nanometres from the middle of the glass.
    GLASS = auto()


class Drawing(NamedTuple):
    """One shape of a file, not yet checked. It may be a line or a point."""

    name: str
    geometry: shapely.Geometry
    excluded: bool = False
    frame: Frame = Frame.UPRIGHT


def says_exclude(name: str) -> bool:
    """Whether a name begins with a word such as Ignore or Exclusion.

    Examples
    --------
    >>> says_exclude("exclude_2"), says_exclude("tibia")
    (True, False)
    """
    return bool(_EXCLUDING.match(name))


def polygon(corners: Array) -> shapely.Geometry:
    """The shape with these (n, 2) corners, which is empty if there are too few."""
    check_corners(corners)
    return shapely.Polygon(corners if len(corners) > 2 else None)


def line(corners: Array) -> shapely.Geometry:
    """The open line through these (n, 2) corners."""
    check_corners(corners)
    return shapely.LineString(corners if len(corners) > 1 else None)


def ellipse(left: float, top: float, right: float, bottom: float) -> shapely.Geometry:
    """The ellipse that fills a box."""
    across, down = (np.cos(_ANGLES) + 1) / 2, (np.sin(_ANGLES) + 1) / 2
    return polygon(np.c_[left + (right - left) * across, top + (bottom - top) * down])


def rois_and_exclusions(drawings: Iterable[Drawing]) -> tuple[list[Roi], list[Roi]]:
    """The areas among some shapes. Rulers and points beside a ROI are left out."""
    rois: list[Roi] = []
    exclusions: list[Roi] = []
    skipped = False
    for title, geometry, excluded, _ in drawings:
        name = " ".join(_CONTROL.sub(" ", title).split())
        corners = shapely.get_coordinates(geometry)
        is_line = geometry.geom_type == "LineString" and len(corners) > 2
        area = area_of(polygon(corners) if is_line and geometry.is_closed else geometry)
        if area.is_empty and excluded and is_line:
            raise HuesegError(
                f"the exclusion {name!r} is an open line. Draw it as an area, or delete it."
            )
        if area.is_empty:
            skipped = True
        elif excluded:
            exclusions.append(Roi(name or "exclusion", area))
        else:
            rois.append(Roi(name or "ROI", area))
    if not rois and (skipped or not exclusions):
        raise HuesegError(
            "it has no ROI that encloses an area. Open lines, points and detections do not count: "
            "draw each ROI as a closed shape and export it again."
        )
    return _numbered(_united(rois)), exclusions


def _united(rois: list[Roi]) -> list[Roi]:
    """ROIs of one name that overlap become their union, so that nothing is measured twice."""
    areas = np.array([roi.geometry for roi in rois], object)
    names = np.array([roi.name.casefold() for roi in rois], object)
    first, second = shapely.STRtree(areas).query(areas, "intersects")
    same = (first < second) & (names[first] == names[second])
    first, second = first[same], second[same]
    overlap = ~shapely.touches(areas[first], areas[second])
    if not overlap.any():
        return rois
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(range(len(rois)))
    for pair in zip(first[overlap].tolist(), second[overlap].tolist(), strict=True):
        groups.merge(*pair)
    members = sorted(map(sorted, groups.subsets()))
    return [Roi(rois[each[0]].name, area_of(shapely.union_all(areas[each]))) for each in members]


def _numbered(rois: list[Roi]) -> list[Roi]:
    """A name that is taken gets a number."""
    found: dict[str, Roi] = {}
    repeats: dict[str, int] = {}
    for name, area in rois:
        unique = name
        while unique in found:
            repeats[name] = repeats.get(name, 1) + 1
            unique = f"{name} ({repeats[name]})"
        found[unique] = Roi(unique, area)
    return list(found.values())

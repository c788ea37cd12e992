"""Pooling slides into animals."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import shapely

from napari_hueseg.assays.results import Measurements, pooled
from napari_hueseg.core.flags import Flag
from napari_hueseg.io.sheets import Spellings, name_key
from napari_hueseg.io.tables import Row
from napari_hueseg.study.tables.columns import UNITS, own_columns, verdict
from napari_hueseg.study.tables.slides import Line

#: ROIs that nobody named, among them those that ImageJ calls after their slice and place.
_UNNAMED = re.compile(
    r"(section|whole image|roi|region\*?|annotation|layer)([ _-]?\d+)?|\d{4,}(-\d{4,}){1,2}(-\d+)?"
)
#: An animal's sample is small under these, in mm² and mm, or under a share of the study's median.
#: They are rules of thumb, which a mouse's metaphysis just meets.
SMALL_AREA, SMALL_SURFACE, SMALL_SHARE = 0.5, 3.0, 1 / 3


class Animal(NamedTuple):
    """One animal in the ROIs of one name. A slide with no animal counts as one."""

    name: str
    group: str
    factor: str
    #: Empty if none of its slides has numbers.
    roi: str
    values: Measurements
    #: Its status, reason, flags, number of slides and units, and the user's own columns.
    cells: Row
    warning: str = ""

    @property
    def row(self) -> Row:
        row: Row = {"animal": self.name, "group": self.group, "roi": self.roi}
        row |= {"factor": self.factor} if self.factor else {}
        return {**row, **self.cells, **self.values, "warning": self.warning}


def animals_of(lines: Sequence[Line], obliquity: float | None) -> list[Animal]:
    """Sums are added before ratios are formed. Slides that were left out take no part."""
    found, rois = [], Spellings()
    for (name, group, factor), mine, flags in _members(lines):
        if lacking := {line.slide.name: None for line in mine if line.found is None}:
            flags.append(Flag("slides-left-out", f"Without {', '.join(lacking)}: see their rows."))
        by_roi: dict[str, list[Line]] = defaultdict(list)
        for line in (line for line in mine if line.found is not None):
            roi = re.sub(r" \(\d+\)$", "", str(line.row["roi"]))
            by_roi[rois["all" if _UNNAMED.fullmatch(name_key(roi)) else roi]].append(line)
        for roi, parts in by_roi.items():
            found.append(Animal(name, group, factor, roi, *_pooled(parts, flags, obliquity)))
        if not by_roi:
            cells: Row = {**verdict(flags), "status": "failed", "slides": 0}
            found.append(Animal(name, group, factor, "", Measurements((), False), cells))
    return _with_warnings(found)


def _members(
    lines: Sequence[Line],
) -> Iterator[tuple[tuple[str, str, str], list[Line], list[Flag]]]:
    """Each animal's name, group and factor, its lines, and the doubts about where it belongs."""
    names, groups, factors = Spellings(), Spellings(), Spellings()
    by_animal: dict[tuple[str, bool], list[Line]] = defaultdict(list)
    for line in (line for line in lines if not line.slide.entry.left_out):
        entry = line.slide.entry
        by_animal[names[entry.animal] or entry.name, bool(entry.animal)].append(line)
    entries = [line.slide.entry for mine in by_animal.values() for line in mine]
    expected = [any(getattr(e, field) for e in entries) for field in ("animal", "group", "factor")]
    for (name, is_named), mine in by_animal.items():
        in_groups = _filled([groups[line.slide.entry.group] for line in mine])
        in_factors = _filled([factors[line.slide.entry.factor] for line in mine])
        places: dict[tuple[str, str], list[Line]] = defaultdict(list)
        for line, group, factor in zip(mine, in_groups, in_factors, strict=True):
            places[group, factor].append(line)
        for (group, factor), here in places.items():
            flags = []
            if any(e and not v for e, v in zip(expected, (is_named, group, factor), strict=True)):
                text = "Its animal, its group or its second factor is not filled in."
                flags.append(Flag("unassigned", text))
            if len(places) > 1:
                text = "This animal is in two groups, and counts once in each. Check the sheet."
                flags.append(Flag("two-groups", text))
            yield (name, group, factor), here, flags


def _filled(texts: list[str]) -> list[str]:
    """What only some of an animal's slides say holds for the others too."""
    given = set(texts) - {""}
    return [*given] * len(texts) if len(given) == 1 else texts


def _pooled(
    parts: list[Line], shared: list[Flag], obliquity: float | None
) -> tuple[Measurements, Row]:
    slides: dict[str, list[Line]] = defaultdict(list)
    for line in parts:
        slides[line.slide.name].append(line)
    flags = [*shared]
    if doubtful := {line.slide.name: None for line in parts if line.needs_a_look}:
        flags.append(Flag("slides-to-check", f"Check {', '.join(doubtful)}."))
    if twice := [name for name, mine in slides.items() if len(mine) > 1 and _overlap(mine)]:
        text = f"ROIs overlap on {', '.join(twice)}, so some tissue counts twice. Name them apart."
        flags.append(Flag("rois-overlap", text))
    fields = [line.found for line in parts if line.found is not None]
    values = pooled(fields, obliquity) if len(fields) > 1 else fields[0]
    own = [mine[0].slide.entry.columns for mine in slides.values()]
    common = {key: text for key, text in own[0].items() if all(c.get(key) == text for c in own)}
    cells: Row = {"slides": len(slides), "units": UNITS[values.calibrated]}
    return values, verdict(flags) | cells | own_columns(common)


def _overlap(lines: list[Line]) -> bool:
    """By over 1% of their area, which is more than a shaky hand gives to neighbours."""
    shapes = [line.roi.area.geometry for line in lines if line.roi]
    return bool(shapely.union_all(shapes).area < 0.99 * sum(shape.area for shape in shapes))


def _with_warnings(animals: list[Animal]) -> list[Animal]:
    areas: dict[str, list[float]] = defaultdict(list)
    for animal in (animal for animal in animals if "T.Ar" in animal.values):
        areas[animal.roi].append(animal.values["T.Ar"])
    medians = {roi: statistics.median(mine) for roi, mine in areas.items()}
    return [
        a._replace(warning=_warning(a, medians[a.roi])) if "T.Ar" in a.values else a
        for a in animals
    ]


def _warning(animal: Animal, median: float) -> str:
    area, surface = animal.values["T.Ar"], animal.values.get("B.Pm", SMALL_SURFACE)
    calibrated, faults = animal.values.calibrated, []
    if calibrated and area < SMALL_AREA:
        faults.append(f"{area:.2g} mm² of tissue")
    elif area < SMALL_SHARE * median:
        faults.append(f"{area / median:.0%} of the usual area")
    if calibrated and surface < SMALL_SURFACE:
        faults.append(f"{surface:.2g} mm of bone surface")
    return f"Small sample: {' and '.join(faults)}." if faults else ""

"""All of a snapshot's tables, each worked out when it is first asked for."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from napari_hueseg.assays.agreement import BlandAltman, bland_altman
from napari_hueseg.assays.indices import default_keys, index_of, place_of
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.io.sheets import name_key
from napari_hueseg.io.tables import Row
from napari_hueseg.study.snapshot import Snapshot
from napari_hueseg.study.tables.animals import Animal, animals_of
from napari_hueseg.study.tables.columns import ANIMAL_COLUMNS, MAIN, SLIDE_COLUMNS, squared
from napari_hueseg.study.tables.comparisons import Result, results_of
from napari_hueseg.study.tables.groups import group_rows, statistics_rows
from napari_hueseg.study.tables.paper import paper_table
from napari_hueseg.study.tables.slides import Line, blinded, lines_of

MAX_PANELS, MAX_GROUPS = 48, 24


class Agreement(NamedTuple):
    """One index in the masks and in the tracings."""

    title: str
    pairs: BlandAltman


class Tables:
    """While the study is blinded, slides have codes and there are no animals or groups."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.settings = snapshot.header.settings
        self.snapshot = blinded(snapshot) if self.settings.blind else snapshot

    @cached_property
    def lines(self) -> list[Line]:
        return lines_of(self.snapshot)

    @cached_property
    def animals(self) -> list[Animal]:
        return [] if self.settings.blind else animals_of(self.lines, self.settings.obliquity)

    @cached_property
    def groups(self) -> list[str]:
        """The names that can be the control."""
        entries = reversed([slide.entry for slide in self.snapshot.slides if slide.entry.group])
        return sorted({name_key(entry.group): entry.group for entry in entries}.values())

    @cached_property
    def available(self) -> dict[str, str]:
        """Each index that was measured, by its key, under its usual heading with its unit."""
        measured = [line.found for line in self.lines] + [animal.values for animal in self.animals]
        units: dict[str, str] = {}
        for values in filter(None, measured):
            units |= values.units
        return {
            key: index_of(key).heading + (f" ({units[key]})" if units[key] else "")
            for key in sorted(units.keys() - {"k"}, key=place_of)
        }

    @cached_property
    def titles(self) -> dict[str, str]:
        """Those that the user has chosen, or else the usual ones."""
        roles = {tissue.name: tissue.role for tissue in self.snapshot.header.classes}
        chosen = [key for key in self.settings.indices if key in self.available]
        return {key: self.available[key] for key in chosen or default_keys(self.available, roles)}

    @cached_property
    def results(self) -> list[Result]:
        return results_of(self.animals, self.titles, self.settings.control)

    @cached_property
    def for_paper(self) -> list[list[str]]:
        """Headings, then mean ± SD (n) of each group, and its difference from the control."""
        return paper_table(self.results)

    @property
    def fits_a_figure(self) -> bool:
        """Whether the results are few enough to be plotted."""
        most = max((len(result.samples) for result in self.results), default=0)
        return len(self.results) <= MAX_PANELS and most <= MAX_GROUPS

    @cached_property
    def agreement(self) -> list[Agreement]:
        """Of the chosen indices, over the ROIs that have a tracing."""
        pairs = [
            (line.found, line.traced)
            for line in self.lines
            if line.found and line.traced and not line.slide.entry.left_out
        ]
        found = []
        for key, title in self.titles.items():
            known = [(a[key], b[key]) for a, b in pairs if key in a and key in b]
            if known and len((made := bland_altman(*zip(*known, strict=True))).means) > 1:
                found.append(Agreement(title, made))
        return found

    @cached_property
    def warnings(self) -> list[str]:
        """What a reader of the groups' figures should know, in sentences."""
        said = [f"{a.name}{_within(a.roi)}. {a.warning}" for a in self.animals if a.warning]
        for result in self.results:
            where = _within(result.roi)
            if lacking := "; ".join(f"{s.label}: {s.lacking}" for s in result.samples if s.lacking):
                said.append(f"{result.title}{where} lacks animals that have no value ({lacking}).")
        control = name_key(self.settings.control)
        if control and self.animals and control not in {name_key(a.group) for a in self.animals}:
            said.append(f"No animal is in the control group, {self.settings.control}.")
        return said

    def rows(self, by: str, extra: Sequence[Row] = ()) -> list[Row]:
        """A table with every index under its key. ``extra`` are further rows by slide."""
        match by:
            case "slide":
                return squared([*(line.row for line in self.lines), *extra], SLIDE_COLUMNS)
            case "animal":
                return squared([animal.row for animal in self.animals], ANIMAL_COLUMNS)
            case "group":
                keys = dict.fromkeys([*self.titles, *MAIN, *self.available])
                return group_rows(self.animals, list(keys))
            case "index":
                return statistics_rows(self.results, group_rows(self.animals, ()))
        raise HuesegError(f"by must be 'slide', 'animal', 'group' or 'index', not {by!r}.")

    def chosen(self, by: str) -> list[Row]:
        """The table by slide or by animal with only the chosen indices, under their headings."""
        rows = self.rows(by)
        first = [
            key for key in ("image", "animal", "group", "factor", "roi") if rows and key in rows[0]
        ]
        names = {key: key for key in first} | self.titles
        names |= {key: self.available[key] for key in ("T.Ar", "B.Pm") if key in self.available}
        names |= {key: key for key in ("slides", "status", "reason", "warning")}
        return [{name: row[key] for key, name in names.items() if key in row} for row in rows]


def _within(roi: str) -> str:
    return "" if roi == "all" else f" in {roi}"

"""Pooling slides into animals, and summarising animals by group."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence

from napari_hueseg.assays.indices import is_index
from napari_hueseg.assays.results import pooled
from napari_hueseg.core.flags import Flag
from napari_hueseg.io.tables import Row
from napari_hueseg.study.standing import UNITS, Line, verdict

#: ROIs that nobody named. An animal's are pooled together, and other ROIs only by their names.
_UNNAMED = re.compile(r"(section|whole image|roi|region\*?|annotation)( \d+)?", re.IGNORECASE)


def by_animal(found: Sequence[Line], obliquity: float | None) -> list[Row]:
    """Sums are added before ratios are formed. A slide with no animal counts as one."""
    entries = [line.standing.entry for line in found]
    groups_of: defaultdict[str, set[str]] = defaultdict(set)
    for entry in (entry for entry in entries if entry.animal and entry.group):
        groups_of[entry.animal].add(entry.group)
    members: defaultdict[tuple[str, str, bool], list[Line]] = defaultdict(list)
    for line, entry in zip(found, entries, strict=True):
        known = groups_of[entry.animal]
        group = entry.group or (next(iter(known)) if len(known) == 1 else "")
        members[entry.animal or entry.name, group, bool(entry.animal)].append(line)
    any_animal, any_group = any(e.animal for e in entries), any(e.group for e in entries)
    pooled_rows = []
    for (animal, group, is_named), mine in members.items():
        shared = []
        if (any_animal and not is_named) or (any_group and not group):
            shared.append(Flag("unassigned", "Its animal or its group is not filled in."))
        if is_named and len(groups_of[animal]) > 1:
            text = "This animal is in two groups, and counts once in each. Check the sheet."
            shared.append(Flag("two-groups", text))
        if left_out := {line.standing.entry.name: None for line in mine if line.found is None}:
            shared.append(
                Flag("slides-left-out", f"Without {', '.join(left_out)}: see their rows.")
            )
        by_roi: defaultdict[str, list[Line]] = defaultdict(list)
        for line in (line for line in mine if line.found is not None):
            name = re.sub(r" \(\d+\)$", "", str(line.row["roi"]))
            by_roi["all" if _UNNAMED.fullmatch(name) else name].append(line)
        for roi, parts in (by_roi or {"": []}).items():
            row: Row = {"animal": animal, "group": group, "roi": roi}
            pooled_rows.append(row | _animal(parts, shared, obliquity))
    return pooled_rows


def _animal(parts: list[Line], shared: list[Flag], obliquity: float | None) -> Row:
    entries = {line.standing.entry.name: line.standing.entry for line in parts}
    doubtful = {line.standing.entry.name: None for line in parts if needs_a_look(line)}
    flags = [Flag("slides-to-check", f"Check {', '.join(doubtful)}.")] if doubtful else []
    row = verdict([*shared, *flags]) | {"slides": len(entries)}
    if not parts:
        return row | {"status": "failed"}
    columns = [entry.columns for entry in entries.values()]
    row |= {
        key: text for key, text in columns[0].items() if all(c.get(key) == text for c in columns)
    }
    values = pooled([line.found for line in parts if line.found is not None], obliquity)
    return row | values | {"units": UNITS[values.calibrated]}


def needs_a_look(line: Line) -> bool:
    """Accepting a slide settles the doubts about its mask, but no others."""
    result = line.standing.result
    settled = result.mask.flags if result and line.standing.entry.accepted else ()
    return any(flag not in settled for flag in line.flags)


def by_group(animals: list[Row]) -> list[Row]:
    """The number of animals, and the mean and the sample SD of each index over them."""
    members: defaultdict[tuple[object, object], list[Row]] = defaultdict(list)
    for row in animals:
        members[row["group"], row["roi"]].append(row)
    found = []
    for (group, roi), mine in members.items():
        if not roi and any(other == group and name for other, name in members):
            continue  # animals with no numbers are named in the group's other rows
        others = members.get((group, ""), []) if roi else []
        doubtful = [str(row["animal"]) for row in (*mine, *others) if row["status"] != "ok"]
        flags = [Flag("animals-to-check", f"Check {', '.join(doubtful)}.")] if doubtful else []
        row = {"group": str(group), "roi": str(roi), "n": len(mine) if roi else 0}
        row |= verdict(flags) | {"units": mine[0]["units"]}
        for key in filter(is_index, mine[0]):
            values = [value for animal in mine if not math.isnan(value := float(animal[key]))]
            row[f"{key} mean"] = statistics.fmean(values) if values else math.nan
            row[f"{key} SD"] = statistics.stdev(values) if len(values) > 1 else math.nan
            row[f"{key} n"] = len(values)
        found.append(row)
    return found

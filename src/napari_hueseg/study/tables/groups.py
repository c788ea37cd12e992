"""The tables by group: one with a row for each group, and one with a row for each index."""

import math
from collections import defaultdict
from collections.abc import Sequence

from napari_hueseg.core.flags import Flag
from napari_hueseg.io.tables import Row
from napari_hueseg.study.tables.animals import Animal
from napari_hueseg.study.tables.columns import verdict
from napari_hueseg.study.tables.comparisons import Result, sample_of
from napari_hueseg.study.tables.statistics import Difference


def group_rows(animals: Sequence[Animal], keys: Sequence[str]) -> list[Row]:
    """The number of animals, and the mean, the SD and the n of each index."""
    members: dict[tuple[str, str], dict[str, list[Animal]]] = defaultdict(lambda: defaultdict(list))
    for animal in animals:
        members[animal.group, animal.factor][animal.roi].append(animal)
    has_factor, rows = any(factor for _, factor in members), []
    for (group, factor), by_roi in members.items():
        failed = by_roi.pop("", [])  # animals with no numbers are named in each of the group's rows
        for roi, mine in (by_roi or {"": []}).items():
            doubtful = [a.name for a in (*mine, *failed) if a.cells["status"] != "ok"]
            flags = [Flag("animals-to-check", f"Check {', '.join(doubtful)}.")] if doubtful else []
            row: Row = {"group": group, **({"factor": factor} if has_factor else {})}
            row |= {"roi": roi, "n": len(mine), **verdict(flags)}
            row["units"] = mine[0].cells["units"] if mine else ""
            for key in keys:
                n, mean, sd = sample_of(mine or failed, key).summary
                row |= {f"{key} mean": mean, f"{key} SD": sd, f"{key} n": n}
            small = ", ".join(animal.name for animal in mine if animal.warning)
            rows.append(row | {"warning": small and f"Small sample in {small}."})
    return rows


def statistics_rows(results: Sequence[Result], groups: Sequence[Row]) -> list[Row]:
    """A row for each chosen index in each group, with that group's status among ``groups``."""
    by_place = {(row["group"], row.get("factor", ""), row["roi"]): row for row in groups}
    rows = []
    for result in results:
        for sample in result.samples:
            group = by_place[sample.group, sample.factor, result.roi]
            (n, mean, sd), gap = sample.summary, sample.difference or Difference(math.nan)
            row: Row = {"index": result.title}
            row |= {key: group[key] for key in ("roi", "group", "factor") if key in group}
            row |= {"n": n, "no value": sample.lacking, "mean": mean, "SD": sd}
            row |= {"control": sample.control, "difference": gap.value}
            row |= {"95% low": gap.low, "95% high": gap.high, "p": gap.p, "key": result.key}
            rows.append(row | {key: group[key] for key in ("status", "reason", "flags", "warning")})
    return rows

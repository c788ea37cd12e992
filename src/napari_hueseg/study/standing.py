"""How each slide stands, and its lines in the table."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from napari_hueseg.assays.results import Measurements, indices_of
from napari_hueseg.core.flags import Flag
from napari_hueseg.image.slide import mean_side
from napari_hueseg.io.tables import Row
from napari_hueseg.study.job import Job
from napari_hueseg.study.model import ROIS_LOST, Header, SlideEntry
from napari_hueseg.study.places import has_changed, shown
from napari_hueseg.study.results import MASKS, RoiResult, SlideResult, SlideState

STATUSES = ("failed", "check", "ok")
#: The codes of a slide that only waits to be measured.
WAITING = frozenset({"not-measured", "out-of-date"})
UNITS = {
    True: "areas mm2; perimeters mm; widths um; Tb.N 1/mm; shares %",
    False: "no pixel size: areas px2; lengths px; Tb.N 1/px; shares %",
}
#: Surfaces get longer at finer resolutions, so slides that differ by more are not comparable.
_SAME_RESOLUTION = 1.25


class Standing(NamedTuple):
    """A slide's last result, and whatever is amiss with it now."""

    entry: SlideEntry
    image: Path
    state: SlideState
    flags: tuple[Flag, ...]
    is_current: bool

    @classmethod
    def of(cls, job: Job, state: SlideState) -> Standing:
        entry, result, flags, is_current = job.entry, state.result, [], job.is_current()
        if result is None:
            flags.append(Flag("not-measured", "Not measured yet. Update the study."))
        elif not is_current:
            flags.append(Flag("out-of-date", "Changed since it was measured. Update the study."))
            if not job.image.exists():
                flags.append(Flag("missing", "Its file is missing. Show the study where it is."))
        elif entry.accepted and has_changed(job.image, result.mask.fingerprint):
            text = "Its file has changed since it was accepted. Reopen it."
            flags.append(Flag("slide-changed", text))
        if (
            result
            and entry.accepted
            and job.taught
            and (new := set(job.taught.ids) - set(result.mask.ids))
        ):
            names = " and ".join(job.header.names[label - 1] for label in sorted(new))
            text = f"It was accepted before {names} was taught, so its mask has none. Reopen it."
            flags.append(Flag("class-missing", text))
        if entry.roi_problem and (entry.roi_problem.code != ROIS_LOST or not is_current):
            flags.append(entry.roi_problem)
        if state.edited:
            text = (
                f"{MASKS}/{state.edited} was changed by another program. It is kept, but not "
                "measured: paint the changes in with Correct, then move that file away."
            )
            flags.append(Flag("mask-edited", text))
        return cls(entry, job.image, state, tuple(flags), is_current)

    @property
    def result(self) -> SlideResult | None:
        """None if the last try failed, since the numbers before it no longer hold."""
        return None if self.state.error and not self.is_current else self.state.result


class Line(NamedTuple):
    """A row of the table by slide, with what pooling needs."""

    standing: Standing
    row: Row
    flags: tuple[Flag, ...]
    roi: RoiResult | None = None
    #: None for a slide that has no numbers in the table's units.
    found: Measurements | None = None


def lines(standings: Sequence[Standing], header: Header) -> list[Line]:
    """A line for each ROI of each slide, and one for a slide with no result."""
    sizes = sorted(mean_side(r.pixel_size) for s in standings if (r := s.result) and r.pixel_size)
    names = Counter((s.image.name, s.entry.scene) for s in standings)
    found = []
    for standing in standings:
        entry, state, result = standing.entry, standing.state, standing.result
        is_alone = names[standing.image.name, entry.scene] == 1
        title = shown(standing.image.name if is_alone else standing.image)
        row: Row = {"image": title + (f" [{entry.scene}]" if entry.scene else "")}
        row |= {"slide": entry.name, "animal": entry.animal, "group": entry.group}
        row |= {"corrected": bool(entry.corrections), "accepted": bool(entry.accepted)}
        row |= entry.columns
        if result is None:
            flags = (Flag("failed", state.error),) if state.error else standing.flags
            found.append(Line(standing, row | verdict(flags), flags))
            continue
        row |= {"recipe": result.mask.recipe, "version": result.mask.release}
        row |= {"corrected": result.corrected, "mask": f"{MASKS}/{state.published}"}
        row["pixel size"] = mean_side(result.pixel_size) if result.pixel_size else math.nan
        row["units"] = UNITS[bool(sizes)]
        fits = bool(result.pixel_size) == bool(sizes)
        for roi in result.rois:
            flags = (*standing.flags, *result.mask.flags, *roi.flags, *_scale_flags(result, sizes))
            values = indices_of(roi.sums, bool(result.pixel_size), header.settings.obliquity)
            cells = {
                key: value for key, value in values.items() if fits or values.units[key] == "%"
            }
            cells |= {f"Dice of {name}": dice for name, dice in roi.dice.items()}
            if roi.traced and fits:
                traced = indices_of(roi.traced, values.calibrated, None)
                cells |= {
                    f"{key} less traced": cells[key] - traced[key] for key in traced if key in cells
                }
            full = row | {"roi": roi.area.name} | verdict(flags) | cells
            found.append(Line(standing, full, flags, roi, values if fits else None))
    return found


def absent_row(path: Path) -> Row:
    """For a file that was named but is not there."""
    text = f"Cannot read {shown(path.name)}: there is no such file in {shown(path.parent)}."
    return {"image": shown(path.name), "slide": "", **verdict([Flag("failed", text)])}


def codes_of(found: Iterable[Row]) -> set[str]:
    """The codes of all the flags in some rows."""
    return {code for row in found for code in str(row["flags"]).split()}


def worst_status(found: Iterable[Row]) -> str:
    """A slide's status, from the rows of its ROIs."""
    return min((str(cells["status"]) for cells in found), key=STATUSES.index)


def verdict(flags: Sequence[Flag]) -> Row:
    """The status, reason and flags columns."""
    codes = list(dict.fromkeys(flag.code for flag in flags))
    status = "failed" if "failed" in codes else "check" if flags else "ok"
    reason = " ".join(dict.fromkeys(flag.text for flag in flags))
    return {"status": status, "reason": reason, "flags": " ".join(codes)}


def _scale_flags(result: SlideResult, sizes: list[float]) -> list[Flag]:
    """``sizes`` are the working pixel sizes of all the slides that have one, sorted."""
    if result.pixel_size is None:
        text = "Other slides have a pixel size and this one has none. Type it in."
        return [Flag("no-pixel-size", text)] if sizes else []
    size = mean_side(result.pixel_size)
    alike = bisect_right(sizes, size * _SAME_RESOLUTION) - bisect_left(
        sizes, size / _SAME_RESOLUTION
    )
    text = (
        f"It was measured at {size:.3g} µm per pixel, unlike other slides, so its perimeter and "
        "widths are not comparable. Check the pixel sizes, and teach on the coarsest scan."
    )
    return [] if 2 * alike > len(sizes) else [Flag("mixed-resolution", text)]

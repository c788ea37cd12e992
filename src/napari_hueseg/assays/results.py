"""From labels to sums, and from the sums of one ROI or of many to indices."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from napari_hueseg.assays.assay import Assay, Index
from napari_hueseg.assays.indices import ASSAYS, index_of, place_of, split_key
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.pool import FLUORESCENCE, NotScored, Pool, Sums
from napari_hueseg.assays.strokes import SurfaceKind
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.types import Array

#: Each unit's size in powers of micrometres, and what it becomes when there is no pixel size.
_UNITS = {
    "mm²": (1e6, "px²"),
    "µm²": (1.0, "px²"),
    "mm": (1e3, "px"),
    "µm": (1.0, "px"),
    "1/mm": (1e-3, "1/px"),
    "1/mm²": (1e-6, "1/px²"),
    "µm/day": (1.0, "px/day"),
    "days": (1.0, "days"),
    "%": (0.01, "%"),
    "": (1.0, ""),
}


class Measurements(dict[str, float]):
    """Indices by name. ``units`` has the unit of each: pixels if no pixel size was known.

    A ratio whose denominator is zero is NaN, and what was not scored is absent. ``flags`` has the
    doubts about the values, such as what is missing for a formation rate.
    """

    def __init__(self, parts: Sequence[Sums], calibrated: bool) -> None:
        #: The sums of each ROI behind the indices, in micrometres or else in pixels.
        self.parts = tuple(parts)
        self.calibrated = calibrated
        self.units: dict[str, str] = {}
        self.flags: tuple[Flag, ...] = ()

    @property
    def sums(self) -> Sums:
        """The sums that every ROI has, added. Those of one ROI are all that needs storing."""
        shared = [key for key in self.parts[0] if all(key in part for part in self.parts)]
        return dict(zip(shared, Pool(self.parts).totals(*shared), strict=True))

    def __repr__(self) -> str:
        rows = (f"{key}: {value:.4g} {self.units[key]}".strip() for key, value in self.items())
        return f"Measurements({', '.join(rows)})"


def measure(given: AssayInput, obliquity: float | None = None) -> Measurements:
    """Run every assay that the classes call for."""
    check_obliquity(obliquity)
    sums: Sums = {FLUORESCENCE: 1.0} if given.fluorescence else {}
    for assay in _assays_for(given):
        sums |= {key: float(amount) for key, amount in assay.sums(given).items()}
    found = indices_of(sums, given.pixel_size is not None, obliquity)
    found.flags = tuple(flag for assay in _assays_for(given) for flag in assay.flags(given, sums))
    return found


def stretches(given: AssayInput) -> dict[SurfaceKind, list[Array]]:
    """For each kind that was scored, the (n, 2) lines of (x, y) along the surface that has it.

    They are in full-resolution pixels, and are exactly the surface that is measured.
    """
    return {
        kind: given.surface.lines(marked)
        for assay in _assays_for(given)
        for kind, marked in assay.stretches(given).items()
    }


def indices_of(sums: Sums, calibrated: bool, obliquity: float | None) -> Measurements:
    """The indices that follow from the sums of one ROI."""
    return pooled([Measurements([sums], calibrated)], obliquity)


def pooled(fields: Sequence[Measurements], obliquity: float | None = None) -> Measurements:
    """Several ROIs as one: their sums are added, and the ratios are formed afterwards.

    Each index comes from the ROIs on which it was scored. Fluorescence sections give the indices
    of their labels, and others only where no brightfield section does.
    """
    if len({field.calibrated for field in fields}) != 1:
        raise HuesegError("Pool one or more fields, all with a pixel size or all without.")
    found = Measurements([part for field in fields for part in field.parts], fields[0].calibrated)
    values: dict[str, float] = {}
    layouts = frozenset(map(frozenset, found.parts))
    for key, name, assay, index in _scored(layouts, obliquity is not None):
        pool = Pool(found.parts, obliquity, values, name, not assay.pools_fluorescence)
        values[key] = index.formula(pool)
    for key in sorted(values, key=place_of):
        unit = index_of(key).unit
        size, uncalibrated = _UNITS[unit]
        if not found.calibrated and unit != uncalibrated:
            size, unit = 1, uncalibrated
        found[key], found.units[key] = values[key] / size, unit
    return found


def methods_sentences(rois: Sequence[Mapping[str, float]], obliquity: float | None) -> list[str]:
    """What the assays did, for a paper's methods, from the sums of every ROI that was measured."""
    return [sentence for assay in ASSAYS for sentence in assay.methods(Pool(rois, obliquity))]


def check_obliquity(obliquity: float | None) -> None:
    """Refuse a factor that no way of sectioning gives."""
    if obliquity is not None and not 1 <= obliquity <= 2:
        raise HuesegError(f"obliquity must be from 1 to 2, such as 1.2, not {obliquity}.")


def _assays_for(given: AssayInput) -> Iterator[Assay]:
    roles = {given.roles[label - 1] for label in given.classes}
    return (assay for assay in ASSAYS if not assay.roles or roles.intersection(assay.roles))


@lru_cache
def _scored(layouts: frozenset[frozenset[str]], has_k: bool) -> list[tuple[str, str, Assay, Index]]:
    """The key and class of each index that ROIs with these sets of sums allow."""
    rois, values = [dict.fromkeys(keys, 1.0) for keys in layouts], dict[str, float]()
    names, scored = {split_key(key)[1] for keys in layouts for key in keys} - {""}, []
    for assay in ASSAYS:
        for index in assay.indices:
            for name in names if "{}" in index.name else ("",):
                with suppress(NotScored):
                    key = index.name.replace("{}", name)
                    values[key] = index.formula(Pool(rois, 1.0 if has_k else None, values, name))
                    scored.append((key, name, assay, index))
    return scored

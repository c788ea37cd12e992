"""From sums of areas, lengths and counts to the indices of a field or of an animal."""

import math
from collections.abc import Sequence

from napari_hueseg.assays.indices import index_of, place_of
from napari_hueseg.core.errors import HuesegError

#: Each unit's size in powers of micrometres, and what it becomes when there is no pixel size.
_UNITS = {
    "mm²": (1e6, "px²"),
    "mm": (1e3, "px"),
    "µm": (1.0, "px"),
    "1/mm": (1e-3, "1/px"),
    "1/mm²": (1e-6, "1/px²"),
    "%": (0.01, "%"),
    "": (1.0, ""),
}


class Measurements(dict[str, float]):
    """Indices by name. ``units`` has the unit of each: pixels if no pixel size was known.

    A ratio whose denominator is zero is NaN.
    """

    def __init__(self, sums: dict[str, float], calibrated: bool) -> None:
        #: The areas, lengths and counts behind the indices, in micrometres or else in pixels.
        #: Fields are pooled by adding these key by key and calling ``indices_of``.
        self.sums = sums
        self.calibrated = calibrated
        self.units: dict[str, str] = {}

    def __repr__(self) -> str:
        rows = (f"{key}: {value:.4g} {self.units[key]}".strip() for key, value in self.items())
        return f"Measurements({', '.join(rows)})"


def indices_of(sums: dict[str, float], calibrated: bool, obliquity: float | None) -> Measurements:
    """The indices that follow from the sums of one field, or of several added together."""
    values = {"T.Ar": sums["T.Ar"]} | _of_classes(sums)
    if "B.Ar" in sums:
        values |= _of_bone(sums)
        if obliquity is not None:
            values |= _in_three_dimensions(values, obliquity)
    if "Ct.Ar" in sums:
        values["Ct.Ar"] = sums["Ct.Ar"]
        values["Ct.Wi"] = _ratio(sums["Ct.Wi sum"], sums["Ct.Ar"])
        values["Ct.Po"] = _ratio(sums["Ct.Po area"], sums["Ct.Ar"])
    if "Ad.Ar" in sums:
        values |= _of_fat(sums)
    found = Measurements(sums, calibrated)
    for key in sorted(values, key=place_of):
        unit = index_of(key).unit
        size, uncalibrated = _UNITS[unit]
        if not calibrated and unit != uncalibrated:
            size, unit = 1, uncalibrated
        found[key], found.units[key] = values[key] / size, unit
    return found


def pooled(fields: Sequence[Measurements], obliquity: float | None = None) -> Measurements:
    """Several fields as one: their sums are added, and the ratios are formed afterwards.

    Only the indices that all of the fields have are kept, since the others would be divided by
    an area in which they were never looked for.
    """
    if len({field.calibrated for field in fields}) != 1:
        raise HuesegError("Pool one or more fields, all with a pixel size or all without.")
    shared = [key for key in fields[0].sums if all(key in field.sums for field in fields)]
    sums = {key: math.fsum(field.sums[key] for field in fields) for key in shared}
    return indices_of(sums, fields[0].calibrated, obliquity)


def check_obliquity(obliquity: float | None) -> None:
    """Refuse a factor that no way of sectioning gives."""
    if obliquity is not None and not 1 <= obliquity <= 2:
        raise HuesegError(f"obliquity must be from 1 to 2, such as 1.2, not {obliquity}.")


def _of_bone(sums: dict[str, float]) -> dict[str, float]:
    tissue, bone, surface = sums["T.Ar"], sums["B.Ar"], sums["B.Pm"]
    values = {
        "B.Ar": bone,
        "Ma.Ar": tissue - bone,
        "B.Pm": surface,
        "B.Ar/T.Ar": _ratio(bone, tissue),
        "Tb.Wi": _ratio(2 * bone, surface),
        "Tb.N": _ratio(surface, 2 * tissue),
        "Tb.Sp": _ratio(2 * (tissue - bone), surface),
        "B.Pm/T.Ar": _ratio(surface, tissue),
        "B.Pm/B.Ar": _ratio(surface, bone),
    }
    if "O.Ar" in sums:
        osteoid, covered = sums["O.Ar"], sums["O.Pm"]
        values |= {
            "O.Ar": osteoid,
            "O.Ar/B.Ar": _ratio(osteoid, bone),
            "O.Pm": covered,
            "O.Pm/B.Pm": _ratio(covered, surface),
            "O.Wi": _ratio(osteoid, covered),
            "Md.Ar": bone - osteoid,
            "Md.Pm": surface - covered,
        }
    return values


def _in_three_dimensions(flat: dict[str, float], k: float) -> dict[str, float]:
    values = {
        "Tb.Th": flat["Tb.Wi"] / k,
        "Tb.N 3D": flat["Tb.N"] * k,
        "Tb.Sp 3D": flat["Tb.Sp"] / k,
        "BS/TV": flat["B.Pm/T.Ar"] * k,
        "BS/BV": flat["B.Pm/B.Ar"] * k,
        "k": k,
    }
    if "O.Wi" in flat:
        values["O.Th"] = flat["O.Wi"] / k
    return values


def _of_fat(sums: dict[str, float]) -> dict[str, float]:
    values = {"Ad.Ar": sums["Ad.Ar"], "N.Ad": sums["N.Ad"]}
    values["Ad.Dm"], values["Ad.Dm SD"] = _mean_and_sd(
        sums["Ad.Dm count"], sums["Ad.Dm sum"], sums["Ad.Dm squares"]
    )
    marrow = sums["T.Ar"] - sums.get("B.Ar", 0)
    values["Ad.Ar/Ma.Ar"] = _ratio(sums["Ad.Ar"], marrow)
    values["N.Ad/Ma.Ar"] = _ratio(sums["N.Ad"], marrow)
    return values


def _of_classes(sums: dict[str, float]) -> dict[str, float]:
    values = {}
    for key, amount in sums.items():
        kind, _, name = key.partition(" of ")
        if kind == "area":
            values[key], values[f"share of {name}"] = amount, _ratio(amount, sums["T.Ar"])
        elif kind == "contact":
            values[key] = _ratio(amount, sums["B.Pm"])
        elif kind == "thickness area":
            values[f"thickness of {name}"], values[f"thickness SD of {name}"] = _mean_and_sd(
                amount, sums[f"thickness sum of {name}"], sums[f"thickness squares of {name}"]
            )
    return values


def _mean_and_sd(weight: float, total: float, squares: float) -> tuple[float, float]:
    mean = _ratio(total, weight)
    variance = _ratio(squares, weight) - mean**2
    return mean, 0.0 if variance < 0 else math.sqrt(variance)


def _ratio(amount: float, per: float) -> float:
    return amount / per if per else math.nan

"""The columns that every table has, and their order."""

import math
from collections.abc import Mapping, Sequence
from functools import cache

from napari_hueseg.assays.indices import is_index, place_of
from napari_hueseg.core.flags import Flag
from napari_hueseg.io.sheets import name_key
from napari_hueseg.io.tables import Row

STATUSES = ("failed", "check", "ok")
UNITS = {
    True: "areas mm2; perimeters mm; widths um; Tb.N 1/mm; shares %",
    False: "no pixel size: areas px2; lengths px; Tb.N 1/px; shares %",
}
#: These stand in the same columns of every table. Further indices follow the fixed columns.
MAIN = ("T.Ar", "B.Ar", "Ma.Ar", "B.Pm", "B.Ar/T.Ar", "Tb.Wi", "Tb.N", "Tb.Sp")
SLIDE_COLUMNS = (
    *("image", "roi", "status", "reason", *MAIN, "pixel size", "units", "animal", "group"),
    *("flags", "corrected", "accepted", "recipe", "mask", "version", "slide"),
)
ANIMAL_COLUMNS = (
    *("animal", "group", "roi", "status", "reason", *MAIN, "slides", "units", "flags", "warning"),
)
_TAKEN = {name_key(column) for column in (*SLIDE_COLUMNS, *ANIMAL_COLUMNS, "factor")}


def verdict(flags: Sequence[Flag]) -> Row:
    """The status, reason and flags columns."""
    codes = list(dict.fromkeys(flag.code for flag in flags))
    status = "failed" if "failed" in codes else "check" if flags else "ok"
    reason = " ".join(dict.fromkeys(flag.text for flag in flags))
    return {"status": status, "reason": reason, "flags": " ".join(codes)}


def own_columns(columns: Mapping[str, str]) -> Row:
    """The user's own cells, under headings that cannot be mistaken for the table's."""
    return {_own_heading(heading): text for heading, text in columns.items()}


def squared(rows: Sequence[Row], fixed: Sequence[str]) -> list[Row]:
    """With the same columns in each row: the fixed ones, further numbers, and the user's own."""
    others = [key for key in {key: None for row in rows for key in row} if key not in fixed]
    columns = [*fixed, *sorted(filter(_is_number, others), key=place_of), *others]
    empty: Row = {key: math.nan if _is_number(key) else "" for key in columns}
    # With one NaN object, equal rows compare as equal.
    return [empty | {key: value for key, value in row.items() if value == value} for row in rows]


@cache
def _own_heading(heading: str) -> str:
    return f"your {heading}" if name_key(heading) in _TAKEN or _is_number(heading) else heading


def _is_number(column: str) -> bool:
    is_agreement = column.startswith("Dice of ") or is_index(column.removesuffix(" less traced"))
    return is_index(column) or is_agreement or column == "pixel size"

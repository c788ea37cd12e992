"""A study's three tables, and the order of their columns."""

import math
from collections.abc import Sequence

from napari_hueseg.assays.indices import is_index, place_of
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.io.tables import Row
from napari_hueseg.study.model import Header, TissueClass
from napari_hueseg.study.places import folded
from napari_hueseg.study.pooling import by_animal, by_group
from napari_hueseg.study.standing import Line, Standing, lines

#: These stand in the same columns of every table. Further indices follow the fixed columns.
MAIN = ("T.Ar", "B.Ar", "Ma.Ar", "B.Pm", "B.Ar/T.Ar", "Tb.Wi", "Tb.N", "Tb.Sp")
SLIDE_COLUMNS = (
    *("image", "roi", "status", "reason", *MAIN, "pixel size", "units", "animal", "group"),
    *("flags", "corrected", "accepted", "recipe", "mask", "version", "slide"),
)
ANIMAL_COLUMNS = ("animal", "group", "roi", "status", "reason", *MAIN, "slides", "units", "flags")


def rows(
    standings: Sequence[Standing], header: Header, by: str, extra: Sequence[Row] = ()
) -> list[Row]:
    """One of the three tables. All of its rows have the same columns."""
    if by not in ("slide", "animal", "group"):
        raise HuesegError(f"by must be 'slide', 'animal' or 'group', not {by!r}.")
    found = lines(standings, header)
    if by == "slide":
        return of_lines(found, extra)
    animals = _squared(by_animal(found, header.settings.obliquity), ANIMAL_COLUMNS)
    return animals if by == "animal" else by_group(animals)


def of_lines(found: Sequence[Line], extra: Sequence[Row] = ()) -> list[Row]:
    """The table by slide."""
    return _squared([*(line.row for line in found), *extra], SLIDE_COLUMNS)


def repeated(classes: Sequence[TissueClass]) -> set[str]:
    """The columns that say again, by class, what the indices of bone say."""
    if not any(c.role == "bone" for c in classes):
        return set()
    names = [c.name for c in classes if c.role in ("bone", "osteoid", "background")]
    return {f"{kind} of {name}" for kind in ("area", "share") for name in names}


def check_column(name: str) -> None:
    """Refuse a column of the user's that would be mistaken for one of the table's own."""
    if folded(name) in map(folded, (*SLIDE_COLUMNS, *ANIMAL_COLUMNS)) or _is_number(name):
        raise HuesegError(f"The table has a column {name!r} of its own. Give yours another name.")


def _is_number(column: str) -> bool:
    is_agreement = column.startswith("Dice of ") or column.endswith(" less traced")
    return is_index(column) or is_agreement or column == "pixel size"


def _squared(found: list[Row], fixed: Sequence[str]) -> list[Row]:
    """With the same columns in each row: the fixed ones, further numbers, and the user's own."""
    others = [key for key in {key: None for row in found for key in row} if key not in fixed]
    numbers = sorted(
        filter(_is_number, others), key=lambda key: place_of(key) if is_index(key) else (math.inf,)
    )
    columns = [*fixed, *numbers, *(key for key in others if key not in numbers)]
    empty: Row = {key: math.nan if _is_number(key) else "" for key in columns}
    return [empty | {key: v for key, v in row.items() if v == v} for row in found]  # one NaN

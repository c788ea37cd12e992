"""From a sheet's cells to what they say of each slide or animal."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.io.sheets.columns import MEANINGS, UNITS, Column, Meaning, suggested, unit_of
from napari_hueseg.io.sheets.matching import SheetRow
from napari_hueseg.io.sheets.names import Spellings, listed, name_key
from napari_hueseg.io.sheets.sheet import Sheet

#: How people and programs write that they have no value. These are not one animal.
_UNKNOWN = re.compile(r"|n/?a|nan|[-–?]|unknown|#(n/a|.+[!?])")
#: Micrometres and days. A number outside these has another unit, or a thousands separator.
_RANGES: dict[Meaning, tuple[float, float]] = {"pixel_size": (0.01, 200), "interval": (0.1, 365)}
_NAMES: tuple[Meaning, ...] = ("animal", "group", "factor")


def rows_of(sheet: Sheet) -> tuple[tuple[SheetRow, ...], list[str]]:
    """The sheet's rows, and notes on whatever the user should know of how they were read."""
    places = {column.meaning: place for place, column in enumerate(sheet.columns)}
    key: Meaning = "slide" if "slide" in places else "animal"
    if key not in places:
        raise HuesegError(
            f"No column of {sheet.name} names slides or animals. It needs headings such as "
            "slide, animal and group, or you can choose each column's meaning."
        )
    columns, spellings = list(sheet.columns), {meaning: Spellings() for meaning in _NAMES}
    rows: dict[str, tuple[int, SheetRow]] = {}
    unnamed = []
    for number, line in sheet.lines.items():
        if _UNKNOWN.fullmatch(label := name_key(line[places[key]])):
            if not rows:  # a line of units under the headings
                columns = [_with_unit(*pair) for pair in zip(columns, line, strict=True)]
            unnamed += [number] if rows else []
            continue
        try:
            row = _row(sheet.name, columns, line, spellings)
        except HuesegError as error:
            raise HuesegError(f"{sheet.name}, line {number}: {error}") from None
        first, earlier = rows.setdefault(label, (number, row))
        if row.model_copy(update={"slide": earlier.slide}) != earlier:
            raise HuesegError(
                f"{sheet.name}, line {number}: {line[places[key]]} has other values in line "
                f"{first}. Keep one row for each {key}."
            )
    if not rows:
        raise HuesegError(f"{sheet.name} has no rows under its headings.")
    notes = [*_column_notes(sheet, key), *_row_notes(dict(rows.values()), places.keys())]
    if unnamed:
        notes.append(f"No {key} is named in line {listed(unnamed)}, which is not used.")
    return tuple(row for _, row in rows.values()), notes


def _with_unit(column: Column, text: str) -> Column:
    unit = unit_of(text, column.meaning) if column.meaning in UNITS else ""
    return column.model_copy(update={"unit": unit or column.unit})


def _row(
    sheet: str, columns: list[Column], line: Sequence[str], spellings: dict[Meaning, Spellings]
) -> SheetRow:
    own: dict[str, str] = {}
    fields: dict[str, object] = {"sheet": sheet, "columns": own}
    for column, text in zip(columns, line, strict=True):
        meaning = column.meaning
        if meaning == "own":
            own[column.heading] = text
        elif meaning in ("group", "factor"):  # here, - and NA can be names
            fields[meaning] = spellings[meaning][text]
        elif meaning == "ignored" or _UNKNOWN.fullmatch(name_key(text)):
            continue
        elif meaning in UNITS:
            fields[meaning] = _number(text, column)
        else:
            fields[meaning] = spellings[meaning][text] if meaning == "animal" else text
    return SheetRow.model_validate(fields)


def _number(text: str, column: Column) -> float:
    """In micrometres or in days. A unit in the cell counts before the column's."""
    name, units = MEANINGS[column.meaning], UNITS[column.meaning]
    parts = re.fullmatch(r"(\d*[.,]?\d+(?:e[-+]?\d+)?) ?(.*)", name_key(text))
    if not parts or (parts[2] and not unit_of(parts[2], column.meaning)):
        raise HuesegError(f"{text!r} is not a {name}. Give a number in {listed(units)}.")
    if not (unit := unit_of(parts[2], column.meaning) or column.unit):
        raise HuesegError(f"the unit of {column.heading} is not known. Use {listed(units)}.")
    value = float(f"{float(parts[1].replace(',', '.')) * units[unit]:.12g}")
    low, high = _RANGES[column.meaning]
    if not low <= value <= high:
        raise HuesegError(
            f"a {name} of {parts[1]} {unit} cannot be right. Put the unit in the column's "
            f"heading: one of {listed(units)}."
        )
    return value


def _column_notes(sheet: Sheet, key: Meaning) -> Iterator[str]:
    taken = {column.meaning: column.heading for column in sheet.columns}
    own = [column.heading for column in sheet.columns if column.meaning == "own"]
    for meaning in (name for name in _NAMES if name in taken):
        if meaning == "factor" or suggested(taken[meaning]).get(meaning) != 0:
            yield f"The column {taken[meaning]} is taken as the {MEANINGS[meaning]}."
    if own and (lacking := [name for name in _NAMES[:2] if name not in taken]):
        yield (
            f"No column is taken as the {' or the '.join(lacking)}. If it is among "
            f"{listed(own)}, choose that meaning for it."
        )
    for heading in own:
        if could := [MEANINGS[meaning] for meaning in suggested(heading) if meaning != "slide"]:
            yield f"{heading} is kept as a column of your own. It could be the {could[-1]}."
        elif re.search(r"pixel|resolution|scale|calibr|[unμ]m\b", name_key(heading)):
            yield f"{heading} is kept as a column of your own, and does not set the pixel size."
    if key == "animal":
        yield "No column names slides. A row applies to slides whose names start with its animal."
    if sheet.other_pages:
        yield f"Only the page {sheet.page} was read, and not {listed(sheet.other_pages)}."


def _row_notes(rows: dict[int, SheetRow], meanings: Collection[Meaning]) -> Iterator[str]:
    for meaning in (name for name in _NAMES if name in meanings):
        # An animal's other rows may give its group.
        known = {row.animal for row in rows.values() if row.animal and getattr(row, meaning)}
        if empty := [n for n, r in rows.items() if not (getattr(r, meaning) or r.animal in known)]:
            yield (
                f"No {MEANINGS[meaning]} is given in line {listed(empty)}. If cells were merged, "
                "read the workbook itself, or fill in every row."
            )
    for meaning in _NAMES[1:]:
        counts = Counter(getattr(row, meaning) for row in rows.values() if getattr(row, meaning))
        common = [name for name, _ in counts.most_common(20)]
        for rare in (name for name in reversed(common) if counts[name] == 1):
            earlier = common[: common.index(rare)]
            if alike := difflib.get_close_matches(rare, earlier, 1, cutoff=0.75):
                yield f"The {MEANINGS[meaning]} {rare!r} is in one row only. Is it {alike[0]!r}?"

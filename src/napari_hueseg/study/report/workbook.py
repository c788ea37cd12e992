"""The results as an Excel workbook, with a sheet for each index that pastes into Prism."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain

import xlsxwriter

from napari_hueseg.io.tables import Row
from napari_hueseg.study.tables import Result, Tables

type Cells = Sequence[Sequence[str | float]]

_MAX_NAME = 31


def workbook(tables: Tables, methods: str) -> bytes:
    """The content of an .xlsx file. No text in it is a formula, a link or a number."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # the same data give the same file
        bold, taken = book.add_format({"bold": True}), {"history"}  # Excel keeps that name
        for name, cells in _sheets(tables, methods):
            sheet = book.add_worksheet(_sheet_name(name, taken))
            for y, line in enumerate(cells):
                for x, value in enumerate(line):
                    if isinstance(value, str | bool):
                        if value != "":
                            sheet.write_string(y, x, str(value), None if y else bold)
                    elif math.isfinite(value):
                        sheet.write_number(y, x, value)
            sheet.set_column(0, len(cells[0]) - 1, 14)
            sheet.freeze_panes(1, 0)
    return file.getvalue()


def for_prism(result: Result) -> Cells:
    """Prism's Column table, or with a second factor its Grouped table.

    The first has a column for each group, with its animals' values down it. The second has a row
    for each level of the factor, and under each group as many subcolumns as the largest n.
    """
    samples, most = result.samples, max(len(sample.values) for sample in result.samples)
    padded = {
        (s.group, s.factor): [*s.values, *[math.nan] * (most - len(s.values))] for s in samples
    }
    groups = list(dict.fromkeys(sample.group for sample in samples))
    factors = list(dict.fromkeys(sample.factor for sample in samples))
    names = [group or "no group" for group in groups]
    if factors == [""]:
        return [names, *zip(*padded.values(), strict=True)]
    lines: list[list[str | float]] = [["", *(t for n in names for t in (n, *[""] * (most - 1)))]]
    for factor in factors:
        blocks = (padded.get((group, factor), [math.nan] * most) for group in groups)
        lines.append([factor, *chain.from_iterable(blocks)])
    return lines


def _sheets(tables: Tables, methods: str) -> Iterator[tuple[str, Cells]]:
    if tables.results:
        yield "Table", tables.for_paper
        yield "Statistics", _cells(tables.rows("index"))
    several = len({result.roi for result in tables.results}) > 1
    for result in tables.results:
        yield f"{result.title} {result.roi}" if several else result.title, for_prism(result)
    for name, rows in (("Animals", tables.chosen("animal")), ("Slides", tables.chosen("slide"))):
        if rows:
            yield name, _cells(rows)
    yield "Methods", [["Methods"], *([s] for s in re.split(r"(?<=\.) (?=[A-Z])", methods))]


def _cells(rows: Sequence[Row]) -> Cells:
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def _sheet_name(title: str, taken: set[str]) -> str:
    """As near to a title as Excel allows. A division slash stands in for /."""
    plain = re.sub(r"[\[\]:*?\\'\0-\x1f]", "_", title).replace("/", "\N{DIVISION SLASH}")
    name, number = plain[:_MAX_NAME], 1
    while name.casefold() in taken:
        number += 1
        name = f"{plain[: _MAX_NAME - 4]} {number}"
    taken.add(name.casefold())
    return name

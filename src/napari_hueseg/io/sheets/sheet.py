"""A sheet as it was read: its table, and how the columns are understood."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.records import Record
from napari_hueseg.core.types import AnyPath
from napari_hueseg.io.sheets.cells import Page, read_pages
from napari_hueseg.io.sheets.columns import MEANINGS, Column, Meaning, guess_columns, suggested
from napari_hueseg.io.sheets.matching import SlideFile, SlideIndex
from napari_hueseg.io.sheets.names import listed, name_key

#: The headings are looked for in this many lines, below any title.
_TOP_LINES = 50
_NO_HEADINGS = "it needs headings such as slide, animal and group, and a row for each slide."


class Sheet(Record):
    """The cells under a sheet's headings. ``rows_of`` applies the columns' meanings to them."""

    #: The file's name, and the workbook's page.
    name: str
    page: str = ""
    #: The workbook's other pages that have headings of slides or animals.
    other_pages: tuple[str, ...] = ()
    columns: tuple[Column, ...]
    #: A cell for each column, by the line's number in the file.
    lines: dict[int, tuple[str, ...]]

    def with_meaning(self, column: int | str, meaning: Meaning, unit: str = "") -> Self:
        """Give a column, by its place or heading, another meaning.

        A column that had this meaning before becomes the user's own.
        """
        headings = [name_key(c.heading) for c in self.columns]
        if isinstance(column, str) and name_key(column) not in headings:
            known = listed(c.heading for c in self.columns)
            raise HuesegError(f"{self.name} has no column {column!r}. It has {known}.")
        if meaning not in MEANINGS:
            raise HuesegError(f"A column's meaning is one of {', '.join(MEANINGS)}.")
        place = headings.index(name_key(column)) if isinstance(column, str) else column
        columns = [
            Column(heading=c.heading) if c.meaning == meaning != "ignored" else c
            for c in self.columns
        ]
        heading = columns[place].heading
        columns[place] = (
            Column(heading=heading, meaning=meaning, unit=unit)
            if unit
            else Column.of(heading, meaning)
        )
        return self.model_copy(update={"columns": tuple(columns)})

    def examples(self, column: int, count: int = 3) -> list[str]:
        """The first few different values of a column, to show beside its meaning."""
        return list({line[column]: None for line in self.lines.values() if line[column]})[:count]


def read_sheet(path: AnyPath, slides: Sequence[SlideFile] = (), page: str | None = None) -> Sheet:
    """Read a CSV file or a workbook, and guess what its columns mean.

    The study's ``slides`` tell which column names them. Of a workbook's pages, the one that
    names most slides is read, unless ``page`` is given.
    """
    file, index = Path(path), SlideIndex(slides)
    with reading(file):
        pages = [p for p in read_pages(file) if len(p.lines) > 1]
        tables = [_table(file.name, p, index) for p in pages]
        usable = [table for table in tables if _meanings(table[0]) & {"slide", "animal"}]
        chosen = [table for table in usable or tables if page in (None, table[0].page)]
        if not chosen:
            raise HuesegError(f"it has no page {page!r} of slides." if page else _NO_HEADINGS)
        sheet, _ = max(chosen, key=lambda table: (table[1], len(_meanings(table[0]))))
        if any(index.called(c.heading) and not suggested(c.heading) for c in sheet.columns):
            raise HuesegError(_NO_HEADINGS)
        if long := [n for n, line in sheet.lines.items() if len(line) > len(sheet.columns)]:
            raise HuesegError(
                f"line {long[0]} has more cells than there are headings. "
                "Put quotes around a cell that has a comma in it."
            )
    others = tuple(table.page for table, _ in usable if table.page != sheet.page)
    return sheet.model_copy(update={"other_pages": others})


def _table(name: str, page: Page, index: SlideIndex) -> tuple[Sheet, int]:
    """A page under its likeliest line of headings, and the number of slides that it names."""
    top = max(list(page.lines)[:_TOP_LINES], key=lambda n: _heading_rank(page.lines[n], index))
    titles = page.lines[top]
    below = {
        number: line + [""] * (len(titles) - len(line))
        for number, line in page.lines.items()
        if number > top and line != titles
    }
    used = [i for i, text in enumerate(titles) if text or any(line[i] for line in below.values())]
    headings: list[str] = []
    for i in used:
        heading = titles[i][:150] or "column"
        headings.append(heading if titles[i] and heading not in headings else f"{heading} {i + 1}")
    named = [
        len({s for text in {line[i] for line in below.values()} for s in index.called(text)})
        for i in used
    ]
    lines = {
        number: (*(line[i] for i in used), *filter(None, line[len(titles) :]))
        for number, line in below.items()
    }
    sheet = Sheet(name=name, page=page.name, columns=guess_columns(headings, named), lines=lines)
    return sheet, max(named)


def _heading_rank(line: list[str], index: SlideIndex) -> tuple[bool, int, int]:
    """Headings name no slide, suggest several meanings, and fill the line."""
    hints = [suggested(cell) for cell in line if cell]
    is_row = any(index.called(cell) and not suggested(cell) for cell in line if cell)
    return len(hints) > 1 and not is_row, sum(map(bool, hints)), len(hints)


def _meanings(sheet: Sheet) -> set[Meaning]:
    return {column.meaning for column in sheet.columns}

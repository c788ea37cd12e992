"""The cells of a CSV file or a workbook, as text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from napari_hueseg.core.errors import HuesegError

MAX_BYTES, MAX_LINES, MAX_CELLS, MAX_TEXT = 20 * 10**6, 50_000, 2 * 10**6, 1000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class Page(NamedTuple):
    """One page of a workbook, or a text file as one separator splits it."""

    name: str
    #: The cells of each line that has any, by the line's number.
    lines: dict[int, list[str]]


def read_pages(path: Path) -> Iterator[Page]:
    """Each table that the file could be read as."""
    if not (size := path.stat().st_size):
        raise HuesegError("it is empty. Save it again from the spreadsheet.")
    if size > MAX_BYTES:
        raise HuesegError("it is over 20 MB, far too large for a list of slides.")
    if path.suffix.lower() in WORKBOOKS:
        merged = path.suffix.lower() != ".ods"
        with CalamineWorkbook.from_path(path) as book:
            for page in book.sheets_metadata:
                if page.visible == SheetVisibleEnum.Visible:
                    cells = book.get_sheet_by_name(page.name, load_merged_cells=merged)
                    yield _page(page.name, _values(cells, merged))
        return
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise HuesegError("it is not text. In the spreadsheet, save it as .xlsx or as CSV UTF-8.")
    for separator in [mark for mark in ",;\t|" if mark in str(text)]:
        file = io.StringIO(str(text), newline="")
        yield _page("", list(csv.reader(file, delimiter=separator, skipinitialspace=True)))


def _values(page: CalamineSheet, merged: bool) -> list[list[str]]:
    """A cell that is merged down a column gives its value to each of its lines."""
    last_line, last_column = page.end or (0, 0)
    if last_line * last_column > MAX_CELLS:
        raise HuesegError(f"its page {page.name} has over {MAX_CELLS:,} cells. Copy the list out.")
    lines = [
        [f"{value:.15g}" if isinstance(value, float) else str(value) for value in line]
        for line in page.to_python(skip_empty_area=False)
    ]
    for (top, left), (bottom, _) in page.merged_cell_ranges if merged else ():
        for line in lines[top + 1 : bottom + 1] if left <= last_column else ():
            line[left] = lines[top][left]
    return lines


def _page(name: str, lines: list[list[str]]) -> Page:
    filled = {number: line for number, line in enumerate(lines, 1) if any(line)}
    if len(filled) > MAX_LINES:
        raise HuesegError(f"it has over {MAX_LINES:,} lines, far too many for a list of slides.")
    cleaned = {number: [_text(cell) for cell in line] for number, line in filled.items()}
    return Page(name, {number: line for number, line in cleaned.items() if any(line)})


def _text(cell: str) -> str:
    text = " ".join(re.sub(r"[\0-\x1f]", " ", unicodedata.normalize("NFC", cell)).split())
    # A leading ' is how spreadsheets, and our own tables, keep a cell as text.
    return re.sub(r"^'(?=[-=+@\d])", "", text)[:MAX_TEXT]

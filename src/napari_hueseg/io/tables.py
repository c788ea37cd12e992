"""Rows of a table as text that spreadsheets read safely."""

import csv
import io
import math
from collections.abc import Sequence

from napari_hueseg.core.files import write_text
from napari_hueseg.core.types import AnyPath

type Row = dict[str, str | float]


def as_text(rows: Sequence[Row], delimiter: str = ",") -> str:
    """CSV, or with tabs what a spreadsheet takes from the clipboard. NaN is an empty cell."""
    columns = list({column: None for cells in rows for column in cells})
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(cells.get(column, "")) for column in columns] for cells in rows)
    return text.getvalue()


def as_csv(rows: Sequence[Row]) -> bytes:
    """A CSV file, with the byte order mark that Excel needs to take it as UTF-8."""
    return as_text(rows).encode("utf-8-sig", "replace")


def save_table(path: AnyPath, rows: Sequence[Row]) -> None:
    """Write rows as a CSV file."""
    write_text(path, as_csv(rows).decode())


def short(value: str | float) -> str:
    """A cell for people to read."""
    if isinstance(value, str):
        return value
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _cell(value: str | float) -> str:
    if isinstance(value, bool):
        return str(value)
    if not isinstance(value, str):
        return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
    # A spreadsheet would run these as formulas.
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value

"""Measurements as rows of a table that spreadsheets read safely."""

import csv
import io
import math
from collections.abc import Iterable, Sequence

from napari_hueseg.base.files import write_text
from napari_hueseg.base.types import AnyPath, PixelSize
from napari_hueseg.measure.bone import Measurements
from napari_hueseg.pixels.slide import mean_side

Row = dict[str, str | float]

STATUSES = ("failed", "check", "ok")

_UNITS = {
    True: "areas mm2; perimeters mm; widths um; Tb.N 1/mm; shares %",
    False: "no pixel size: areas px2; lengths px; Tb.N 1/px; shares %",
}


def row(
    image: str, roi: str, reasons: Sequence[str], found: Measurements, pixel_size: PixelSize
) -> Row:
    """One image and ROI. ``pixel_size`` is that of the working resolution."""
    if not found["T.Ar"]:
        reasons = (*reasons, "The ROI covers none of the scanned image.")
    return {
        "image": image,
        "roi": roi,
        "status": "check" if reasons else "ok",
        "reason": " ".join(reasons),
        **found,
        "pixel size": math.nan if pixel_size is None else mean_side(pixel_size),
        "units": _UNITS[found.calibrated],
    }


def failed_row(image: str, reason: str) -> Row:
    """An image that could not be measured."""
    return {"image": image, "roi": "", "status": "failed", "reason": reason}


def worst_status(rows: Iterable[Row]) -> str:
    """An image's status, from the rows of its ROIs."""
    return min((str(cells["status"]) for cells in rows), key=STATUSES.index)


def as_text(rows: Sequence[Row], delimiter: str = ",") -> str:
    """CSV, or with tabs what a spreadsheet takes from the clipboard. NaN is an empty cell."""
    columns = list({column: None for cells in rows for column in cells})
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(cells.get(column, "")) for column in columns] for cells in rows)
    return text.getvalue()


def save_table(path: AnyPath, rows: Sequence[Row]) -> None:
    """Write rows as CSV, with the byte order mark that Excel needs to take it as UTF-8."""
    write_text(path, as_text(rows), "utf-8-sig")


def _cell(value: str | float) -> str:
    if isinstance(value, bool):
        return str(value)
    if not isinstance(value, str):
        return "" if math.isnan(value) else f"{value:.12g}"
    # A spreadsheet would run these as formulas.
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value

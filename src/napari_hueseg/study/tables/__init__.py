"""From a snapshot of a study to its rows by slide, animal, group and index."""

from napari_hueseg.study.tables.columns import STATUSES, verdict
from napari_hueseg.study.tables.comparisons import Result
from napari_hueseg.study.tables.files import csv_files, marked_out_of_date, rows
from napari_hueseg.study.tables.slides import absent_row
from napari_hueseg.study.tables.tables import Agreement, Tables

__all__ = [
    "STATUSES",
    "Agreement",
    "Result",
    "Tables",
    "absent_row",
    "csv_files",
    "marked_out_of_date",
    "rows",
    "verdict",
]

"""A lab's sheet of slides, animals and groups: its cells, its columns' meanings, and its rows."""

from napari_hueseg.io.sheets.columns import MEANINGS, UNITS, Column, Meaning
from napari_hueseg.io.sheets.matching import Matched, SheetRow, SlideFile, match
from napari_hueseg.io.sheets.names import Spellings, name_key
from napari_hueseg.io.sheets.rows import rows_of
from napari_hueseg.io.sheets.sheet import Sheet, read_sheet

__all__ = [
    "MEANINGS",
    "UNITS",
    "Column",
    "Matched",
    "Meaning",
    "Sheet",
    "SheetRow",
    "SlideFile",
    "Spellings",
    "match",
    "name_key",
    "read_sheet",
    "rows_of",
]

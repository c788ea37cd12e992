"""Finding cells from a few dabs: ``lesson_of`` a taught slide, then ``find`` on any slide."""

from napari_hueseg.cells.lessons import CellLesson, lesson_of
from napari_hueseg.cells.search import find
from napari_hueseg.measure.cells import CellClick, Cells

__all__ = ["CellClick", "CellLesson", "Cells", "find", "lesson_of"]

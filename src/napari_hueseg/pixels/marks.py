"""Sparse brush marks: a user's examples or corrections, small even on a whole slide."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.pixels.lazy import BLOCK, LazyArray, cut
from napari_hueseg.pixels.windows import Window, grid


class Marks(NamedTuple):
    """Labels at pixels, sorted by row."""

    rows: Array = np.empty(0, np.int32)
    columns: Array = np.empty(0, np.int32)
    labels: Array = np.empty(0, np.uint8)

    @classmethod
    def of(cls, painted: AnyArray) -> "Marks":
        """The pixels of an (H, W) array that are not 0."""
        marks = cls()
        for window in grid(painted.shape, BLOCK):
            part = cut(painted, window)
            marks = marks.replaced(window, part, part != 0)
        return marks

    def replaced(self, window: Window, labels: Array, marked: Array) -> "Marks":
        """With the marks in a window replaced by its ``labels`` where ``marked`` is set."""
        rows, columns = np.divmod(np.flatnonzero(marked), marked.shape[1])
        new = (rows + window.top, columns + window.left, labels[rows, columns])
        outside = np.ones(len(self.rows), bool)
        outside[self._inside(window)] = False
        joined = [np.concatenate([old[outside], part]) for old, part in zip(self, new, strict=True)]
        order = joined[0].argsort(kind="stable")
        return Marks(*(part[order] for part in joined))

    def within(self, window: Window) -> "Marks":
        """The marks in a window, counted from its corner."""
        rows, columns, labels = (part[self._inside(window)] for part in self)
        return Marks(rows - window.top, columns - window.left, labels)

    def drawn(self, window: Window, labels: Array) -> Array:
        """A window's ``labels`` with the marks on top."""
        if len((marks := self.within(window)).labels):
            labels = labels.copy()
            labels[marks.rows, marks.columns] = marks.labels
        return labels

    def over(self, labels: AnyArray) -> LazyArray:
        """Whole-image labels with the marks on top."""
        return LazyArray(tuple(labels.shape), labels.dtype, lambda w: self.drawn(w, cut(labels, w)))

    def moved(self, base: tuple[int, ...], shape: tuple[int, ...]) -> "Marks":
        """Each mark of an image of shape ``base`` at its centre's pixel in a copy of ``shape``."""
        rows, columns = (
            (2 * self[i].astype(np.int64) + 1) * shape[i] // (2 * base[i]) for i in (0, 1)
        )
        return Marks(rows, columns, self.labels)

    def rescaled(self, base: tuple[int, ...], shape: tuple[int, ...]) -> "Marks":
        """Marks that cover the same area on such a copy."""
        if tuple(base) == tuple(shape):
            return self
        parts = list(self)
        for axis in range(2):
            # A mark goes to the new pixels whose centres it holds, which may be none or several.
            first, last = (
                np.ceil((parts[axis] + edge) * (shape[axis] / base[axis]) - 0.5).astype(np.int64)
                for edge in (0, 1)
            )
            copies = last - first
            parts = [np.repeat(part, copies) for part in parts]
            parts[axis] = np.repeat(last - np.cumsum(copies), copies) + np.arange(copies.sum())
        order = parts[0].argsort(kind="stable")
        return Marks(*(part[order] for part in parts))

    def _inside(self, window: Window) -> Array:
        start, stop = self.rows.searchsorted([window.top, window.bottom])
        columns = self.columns[start:stop]
        return np.asarray(
            start + np.flatnonzero((columns >= window.left) & (columns < window.right))
        )

"""Sparse brush marks: a user's examples or corrections, small even on a whole slide."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import BLOCK, cut
from napari_hueseg.image.windows import Window, grid


class Marks(NamedTuple):
    """Labels at pixels, sorted by row."""

    rows: Array = np.empty(0, np.int32)
    columns: Array = np.empty(0, np.int32)
    labels: Array = np.empty(0, np.uint8)

    @classmethod
    def of(cls, painted: AnyArray) -> Marks:
        """The pixels of an (H, W) array that are not 0."""
        parts = [cls()]
        for window in grid(painted.shape, BLOCK):
            part = cut(painted, window)
            parts.append(cls.where(part != 0, part, window))
        marks = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return marks.take(marks.rows.argsort(kind="stable"))

    @classmethod
    def where(cls, marked: Array, labels: Array, window: Window) -> Marks:
        """The ``labels`` of a window where ``marked`` is set."""
        rows, columns = np.divmod(np.flatnonzero(marked), marked.shape[1])
        return cls(rows + window.top, columns + window.left, labels[rows, columns])

    def take(self, chosen: Array) -> Marks:
        """Some of the marks, by index or by a boolean for each."""
        return Marks(*(part[chosen] for part in self))

    def places(self) -> Array:
        """A number for each mark's pixel, which sorts by row and then by column."""
        return np.asarray(self.rows.astype(np.int64) << 32 | self.columns)

    def under(self, later: Marks) -> Marks:
        """These marks and the ``later`` ones, which win where both have a pixel."""
        both = Marks(*map(np.concatenate, zip(later, self, strict=True)))
        return both.take(np.unique(both.places(), return_index=True)[1])

    def within(self, window: Window) -> Marks:
        """The marks in a window, counted from its corner."""
        rows, columns, labels = self.take(self.inside(window))
        return Marks(rows - window.top, columns - window.left, labels)

    def moved(self, base: tuple[int, ...], shape: tuple[int, ...]) -> Marks:
        """Each mark of an image of shape ``base`` at its centre's pixel in a copy of ``shape``."""
        rows, columns = (
            (2 * self[i].astype(np.int64) + 1) * shape[i] // (2 * base[i]) for i in (0, 1)
        )
        return Marks(rows, columns, self.labels)

    def rescaled(self, base: tuple[int, ...], shape: tuple[int, ...]) -> Marks:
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

    def inside(self, window: Window) -> Array:
        """The indices of the marks in a window."""
        start, stop = self.rows.searchsorted([window.top, window.bottom])
        columns = self.columns[start:stop]
        return np.asarray(
            start + np.flatnonzero((columns >= window.left) & (columns < window.right))
        )

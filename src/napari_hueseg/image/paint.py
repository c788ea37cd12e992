"""Brush marks that keep the grid they were painted on, and are resampled only when read."""

import io
import math
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.windows import Window

Shape = tuple[int, ...]


class Coat(NamedTuple):
    """Marks on one (H, W) grid over the image. Label 0 erases what earlier coats put there."""

    grid: Shape
    marks: Marks

    def on(self, shape: Shape, window: Window, keep_small: bool) -> Marks:
        """The marks that fall in or near a window of another grid."""
        down, across = self.grid[0] / shape[0], self.grid[1] / shape[1]
        top, left = int(window.top * down), int(window.left * across)
        under = Window(top, math.ceil(window.bottom * down), left, math.ceil(window.right * across))
        near = self.marks.take(self.marks.inside(under))
        if keep_small and down >= 1 and across >= 1:
            return near.moved(self.grid, shape)
        return near.rescaled(self.grid, shape)


class Paint(NamedTuple):
    """A slide's dabs or its corrections. Later coats lie on top."""

    coats: tuple[Coat, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.coats)

    def with_stroke(self, grid: Shape, stroke: Marks) -> Paint:
        """With more marks on top."""
        below, marks = self.coats, stroke
        if below and below[-1].grid == tuple(grid):
            below, marks = below[:-1], below[-1].marks.under(stroke)
        if not below:
            marks = marks.take(marks.labels > 0)
        paint = Paint((*below, Coat(tuple(grid), marks)) if len(marks.labels) else below)
        erased = not stroke.labels.all()
        return Paint() if erased and not paint.labels() else paint

    def shown(self, least: Shape = (1, 1)) -> list[Coat]:
        """Each coat's marks whose centres no later coat covers, without the erasing ones.

        A coat on a coarser grid than the ``least`` is brought to that one.
        """
        found = []
        for index, (grid, marks) in enumerate(self.coats):
            marks = marks.take(marks.labels > 0)
            if grid[1] < least[1]:
                grid, marks = least, marks.rescaled(grid, least)
            for later in self.coats[index + 1 :]:
                places = marks.moved(grid, later.grid).places()
                marks = marks.take(~np.isin(places, later.marks.places()))
            found.append(Coat(grid, marks))
        return found

    def labels(self) -> set[int]:
        """The labels that are in use."""
        return {int(label) for coat in self.shown() for label in np.unique(coat.marks.labels)}

    def points(self, shape: Shape, working: Shape) -> Marks:
        """The marks in an image of ``shape``, with one for each ``working`` pixel at least."""
        found = Marks()
        for grid, marks in self.shown(working):
            found = found.under(marks.moved(grid, shape))
        return found

    def drawn(self, shape: Shape, window: Window, keep_small: bool = False) -> Array:
        """A window of the paint on any grid: uint8, 0 where there is none.

        ``keep_small`` shows a mark even if it is smaller than a pixel of that grid.
        """
        out = np.zeros(window.shape, np.uint8)
        for coat in self.coats:
            rows, columns, labels = coat.on(shape, window, keep_small).within(window)
            out[rows, columns] = labels
        return out

    def over(self, labels: AnyArray) -> LazyArray:
        """(H, W) labels of any resolution with the paint on top, but not where they are 0."""
        shape = tuple(labels.shape)

        def compute(window: Window) -> Array:
            under = cut(labels, window)
            if not self:
                return under
            paint = self.drawn(shape, window)
            return np.where((paint > 0) & (under > 0), paint, under)

        return LazyArray(shape, np.dtype(np.uint8), compute)

    def to_bytes(self) -> bytes:
        """An ``.npz`` file. Places are stored as steps from the last, which compress well."""
        arrays: dict[str, Array] = {"grids": np.array([coat.grid for coat in self.coats])}
        for index, (grid, marks) in enumerate(self.coats):
            places = marks.rows.astype(np.int64) * grid[1] + marks.columns
            arrays[f"steps{index}"] = np.diff(places, prepend=0)
            arrays[f"labels{index}"] = marks.labels.astype(np.uint8)
        file = io.BytesIO()
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Paint:
        """The reverse of ``to_bytes``."""
        coats = []
        with np.load(io.BytesIO(content)) as arrays:
            for index, grid in enumerate(arrays["grids"].tolist()):
                rows, columns = np.divmod(arrays[f"steps{index}"].cumsum(), grid[1])
                coats.append(Coat(tuple(grid), Marks(rows, columns, arrays[f"labels{index}"])))
        return cls(tuple(coats))

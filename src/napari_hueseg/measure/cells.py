"""A slide's cells as a table of ellipses, and the user's clicks that add and remove some."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field

from napari_hueseg.core.errors import reading
from napari_hueseg.core.files import whole_file
from napari_hueseg.core.records import Record
from napari_hueseg.core.types import AnyPath, Array

#: In full-resolution pixels: the radius that stands in for a cell whose class has no known size.
MARKER_RADIUS = 6.0


class CellClick(Record):
    """At (x, y) in full-resolution pixels there is one cell of a class, or none if that is 0."""

    x: float
    y: float
    label: int = Field(ge=0, le=255)


def _no_values() -> Array:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Cells:
    """(n,) columns in full-resolution pixels, with (0, 0) at the image's top left corner.

    >>> cells = Cells().edited([CellClick(x=40, y=30, label=2)])
    >>> cells.click(41, 30, label=2), cells.click(90, 30, label=2)
    (CellClick(x=40.0, y=30.0, label=0), CellClick(x=90.0, y=30.0, label=2))
    """

    x: Array = field(default_factory=_no_values)
    y: Array = field(default_factory=_no_values)
    label: Array = field(default_factory=lambda: np.empty(0, np.uint8))
    #: NaN for a cell that a click added, since it was not measured.
    area: Array = field(default_factory=_no_values)
    #: The ratio of the long axis to the short one, and the long one's angle from x towards y.
    elongation: Array = field(default_factory=_no_values)
    angle: Array = field(default_factory=_no_values)
    #: By how much its log odds pass the threshold. It is infinite for a cell that a click added.
    margin: Array = field(default_factory=_no_values)

    def __len__(self) -> int:
        return len(self.x)

    @property
    def _columns(self) -> dict[str, Array]:
        return {column.name: getattr(self, column.name) for column in fields(self)}

    @property
    def centres(self) -> Array:
        """(n, 2) x and y."""
        return np.column_stack([self.x, self.y])

    @classmethod
    def joined(cls, parts: Iterable[Cells]) -> Self:
        columns = (part._columns.values() for part in (Cells(), *parts))
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    def take(self, chosen: Array) -> Cells:
        """Some of the cells, by index or by a boolean for each."""
        return Cells(*(column[chosen] for column in self._columns.values()))

    def semi_axes(self, radius: float = MARKER_RADIUS) -> Array:
        """(n, 2), long and short. An added cell has its class's median area, or else ``radius``."""
        area, added = self.area.copy(), np.isnan(self.area)
        for label in np.unique(self.label[added]):
            known = self.area[~added & (self.label == label)]
            typical = np.median(known) if len(known) else math.pi * radius**2
            area[added & (self.label == label)] = typical
        squares = np.column_stack([area * self.elongation, area / self.elongation]) / math.pi
        return np.asarray(np.sqrt(squares))

    def outlines(self, corners: int = 16) -> Array:
        """(n, corners, 2): the x and y of a polygon around each cell."""
        turns, (long, short) = np.linspace(0, math.tau, corners, endpoint=False), self.semi_axes().T
        ring = np.outer(long, np.cos(turns)) + 1j * np.outer(short, np.sin(turns))
        ring = ring * np.exp(1j * self.angle)[:, None] + (self.x + 1j * self.y)[:, None]
        return np.stack([ring.real, ring.imag], axis=-1)

    def on_unit_circle(self, offsets: Array, semi_axes: Array) -> Array:
        """(n, 2) vectors as complex numbers, in units that make each cell a circle of radius 1."""
        turned = (offsets[:, 0] + 1j * offsets[:, 1]) * np.exp(-1j * self.angle)
        return np.asarray(turned.real / semi_axes[:, 0] + 1j * turned.imag / semi_axes[:, 1])

    def click(self, x: float, y: float, label: int) -> CellClick:
        """What a click means: remove the cell under it, or else add one of the class ``label``."""
        under = self._under(x, y, self.semi_axes())
        if not len(under):
            return CellClick(x=x, y=y, label=label)
        return CellClick(x=self.x[under[0]], y=self.y[under[0]], label=0)

    def edited(self, clicks: Sequence[CellClick]) -> Cells:
        """With clicks applied in order. They stay true when the cells are found anew.

        A click that adds a cell where one has since been found only sets that cell's class.
        """
        x, y, label = np.reshape([(c.x, c.y, c.label) for c in clicks], (-1, 3)).T
        ones = np.ones(len(clicks))
        added = Cells(x, y, label.astype(np.uint8), ones * np.nan, ones, ones * 0, ones * np.inf)
        cells = Cells.joined([self, added])
        semi_axes, is_cell = cells.semi_axes(), np.arange(len(cells)) < len(self)
        for own, click in enumerate(clicks, len(self)):
            under = cells._under(click.x, click.y, semi_axes)
            # Only a found cell can stand for an added one, so that clicks never merge.
            under = under[is_cell[under] & ((under < len(self)) | (click.label == 0))]
            meant = under[0] if len(under) else own
            is_cell[meant], cells.label[meant] = click.label > 0, click.label
            cells.margin[meant] = np.inf
        return cells.take(is_cell)

    def _under(self, x: float, y: float, semi_axes: Array) -> Array:
        """The indices of the cells that hold a point, the most central first."""
        near = np.flatnonzero(np.abs(self.y - y) <= semi_axes[:, 0])
        cells = self.take(near)
        distance = np.abs(cells.on_unit_circle((x, y) - cells.centres, semi_axes[near]))
        return np.asarray(near[np.argsort(distance, kind="stable")[: np.sum(distance <= 1)]])

    def rows(self, names: Sequence[str], pixel_area: float = 1.0) -> list[dict[str, float | str]]:
        """A dict for each cell: "x", "y", "class" and "area", in the unit of ``pixel_area``."""
        columns = (self.x, self.y, self.label, self.area * pixel_area)
        return [
            {"x": x, "y": y, "class": names[label - 1], "area": area}
            for x, y, label, area in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def save(self, path: AnyPath) -> None:
        """Write the columns as a NumPy archive."""
        with whole_file(path) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, **self._columns)

    @classmethod
    def load(cls, path: AnyPath) -> Self:
        with reading(Path(path)), Path(path).open("rb") as file, np.load(file) as columns:
            return cls(**columns)

"""A place's context: the texture around it, averaged over neighbourhoods of four sizes.

They have σ of about 6, 14, 28 and 56 px, which at 2 µm per pixel is 12 to 110 µm. On a finer scan
they are doubled once or twice, to stay near those sizes.
"""

import math
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.features.columns import (
    BRIGHT,
    CHROMA,
    DARK,
    FINE,
    GRAIN,
    PALE,
    PLANES,
    SCALES,
    SKEW,
)
from napari_hueseg.classify.features.texture import NOISE, SQUARE, blurred, halved
from napari_hueseg.core.types import Array
from napari_hueseg.image.windows import Window


class Scales(NamedTuple):
    """The sizes of the neighbourhoods, as the number of times that they are doubled."""

    octaves: int = 0

    @classmethod
    def for_pixels_of(cls, micrometres: float | None) -> Scales:
        if micrometres is None:
            return cls()
        return cls(min(max(round(math.log2(2 / micrometres)), 0), 2))

    @property
    def cell(self) -> int:
        """The side of a cell of the finest grid, in pixels."""
        return SQUARE << self.octaves

    @property
    def align(self) -> int:
        """Tiles start at multiples of this, so that their grids are the whole image's."""
        return self.cell << SCALES - 1

    @property
    def halo(self) -> int:
        """Two of the widest cells to blur, and two to interpolate and for the texture."""
        return 4 * self.align


class Contexts(NamedTuple):
    """The features around the pixels of a window."""

    window: Window
    cell: int
    #: (``PLANES``, h, w) for each scale, on cells that are twice as wide as those before.
    grids: tuple[Array, ...]

    @classmethod
    def of(cls, squares: Array, outer: Window, scales: Scales, wanted: Window) -> Contexts:
        """For the ``wanted`` part of a window whose ``texture_of`` is given."""
        sums = [blurred(squares)]
        for _ in range(scales.octaves + SCALES - 1):
            sums.append(blurred(halved(sums[-1])))
        part = wanted.within(outer).grown(scales.align, outer.shape, scales.align)
        grids = [
            _described(planes[:, *part.in_cells(scales.cell << scale).slices])
            for scale, planes in enumerate(sums[scales.octaves :])
        ]
        return cls(part.moved(outer.top, outer.left), scales.cell, tuple(grids))

    def at(self, places: Array) -> Array:
        """The (n, ``CONTEXT``) contexts at (n, 2) rows and columns of the slide."""
        cells, found = (places + 0.5 - (self.window.top, self.window.left)).T / self.cell, []
        for scale, grid in enumerate(self.grids):
            rows, down = either_side(cells[0] / 2**scale, grid.shape[1])
            columns, across = either_side(cells[1] / 2**scale, grid.shape[2])
            planes = grid.reshape(PLANES, -1).T
            corners = planes.take((rows[:, None] * grid.shape[2] + columns).reshape(4, -1).T, 0)
            weights = np.stack([1 - down, down])[:, None] * np.stack([1 - across, across])
            found.append((weights.reshape(4, -1).T[:, None] @ corners)[:, 0])
        return np.hstack(found)


def either_side(places: Array, count: int) -> tuple[Array, Array]:
    """Of ``count`` cells of side 1: the (2, n) around n places, and the weight of the second."""
    places = np.minimum(np.maximum(places - 0.5, 0), count - 1)
    cells = np.minimum(places.astype(np.uint32) + np.array([[0], [1]], np.uint32), count - 1)
    return cells, (places - cells[0]).astype(np.float32)


def _described(sums: Array) -> Array:
    """(``PLANES``, h, w) features from the weighted sums of one scale.

    Shares become roots and grains logarithms, so that equal steps matter about equally.
    """
    out = sums[:PLANES] * (1 / sums[PLANES])
    for kind in (CHROMA, PALE, FINE, GRAIN):
        out[kind] += NOISE
    for kind in (DARK, BRIGHT):
        np.sqrt(out[kind] / out[GRAIN], out=out[kind])
    out[SKEW] /= np.square(out[GRAIN]) + np.abs(out[SKEW])
    np.sqrt(out[PALE], out=out[PALE])
    for kind in (CHROMA, FINE, GRAIN):
        np.log(out[kind], out=out[kind])
    return np.asarray(out)

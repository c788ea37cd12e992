"""A place's context: the texture around it, averaged over neighbourhoods of four sizes.

They have σ of about 6, 14, 28 and 56 px, which at 2 µm per pixel is 12 to 110 µm. On a finer scan
they are doubled once or twice, to stay near those sizes.
"""

import math
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.features import texture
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
from napari_hueseg.classify.features.density import Stain, density_of
from napari_hueseg.classify.features.texture import NOISE, SQUARE, blurred, halved
from napari_hueseg.core.types import Array
from napari_hueseg.image.source import Tile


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
    """The features of a tile."""

    #: (h, w, 3) low-passed colours.
    smooth: Array
    cell: int
    #: The finest scale for each cell, and the other scales for each 2 × 2 cells. Planes come last.
    fine: Array
    coarse: Array

    @classmethod
    def of(
        cls, tile: Tile, smooth: Array, counted: Array | None, stain: Stain, scales: Scales
    ) -> Contexts:
        sums = [blurred(texture.texture_of(tile, smooth, counted, stain))]
        for _ in range(scales.octaves + SCALES - 1):
            sums.append(blurred(halved(sums[-1])))
        fine, *others, coarse = map(_described, sums[scales.octaves :])
        for finer in reversed(others):
            coarse = np.dstack([finer, doubled(coarse)[: len(finer), : finer.shape[1]]])
        return cls(smooth, scales.cell, np.ascontiguousarray(fine), np.ascontiguousarray(coarse))

    def at(self, places: Array) -> Array:
        """The (n, ``CONTEXT``) contexts at (n, 2) rows and columns of pixels."""
        cells = (places + 0.5) / self.cell
        return np.hstack([_between(self.fine, cells), _between(self.coarse, cells / 2)])

    def features(self, pixels: Array) -> Array:
        """The (n, ``SIZE``) features of (n, 2) pixels."""
        return np.hstack([density_of(colours_at(self.smooth, pixels)), self.at(pixels)])


def colours_at(rgb: Array, pixels: Array) -> Array:
    """The colours of (n, 2) rows and columns."""
    return np.asarray(rgb.reshape(-1, 3).take(np.dot(pixels, (rgb.shape[1], 1)), axis=0))


def _described(sums: Array) -> Array:
    """(h, w, ``PLANES``) features from the weighted sums of one scale.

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
    return np.asarray(np.moveaxis(out, 0, -1))


def doubled(grid: Array) -> Array:
    """(h, w, n) values at twice the resolution, by linear interpolation."""
    for axis in (1, 0):
        shape = list(grid.shape)
        shape[axis] *= 2
        out = np.empty(shape, np.float32)
        old, new = grid.swapaxes(0, axis), out.swapaxes(0, axis)
        step = old[1:] - old[:-1]
        step *= 0.25
        np.add(old[:-1], step, out=new[1:-1:2])
        np.subtract(old[1:], step, out=new[2::2])
        new[0], new[-1], grid = old[0], old[-1], out
    return grid


def _between(grid: Array, places: Array) -> Array:
    """Bilinear interpolation of an (h, w, n) grid whose cells have a side of 1."""
    last = np.subtract(grid.shape[:2], 1)
    places = (places - 0.5).clip(0, last)
    first = places.astype(int)
    (top, left), (bottom, right) = first.T, np.minimum(first + 1, last).T
    down, across = (places - first).astype(np.float32).T[..., None]
    rows, width = grid.reshape(-1, grid.shape[2]), grid.shape[1]
    corners = rows.take(
        np.stack([top, top, bottom, bottom], 1) * width + np.stack([left, right] * 2, 1), 0
    )
    weights = np.hstack([1 - down, 1 - down, down, down]) * np.hstack([1 - across, across] * 2)
    return np.asarray((weights[:, None] @ corners)[:, 0])

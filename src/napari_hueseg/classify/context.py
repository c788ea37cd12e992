"""A place's context: its texture, averaged over neighbourhoods of three sizes.

They have σ of about 7, 16 and 40 px, which at 2 µm per pixel is 14, 32 and 80 µm. On a finer scan
they are doubled once or twice, to stay near those sizes.
"""

import math
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify import texture
from napari_hueseg.classify.planes import at_places, blurred, halved
from napari_hueseg.classify.spots import BRIGHT, DARK, KINDS, LINES, SKEW
from napari_hueseg.classify.texture import GRAIN, PLANES, SHAPES, SQUARE, WEIGHT
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

SCALES = 3
#: The length of a context: the planes of a texture, at one scale after another.
SIZE = SCALES * PLANES
#: Units in which whole numbers are exact enough to store.
SHARE_UNITS, COLOUR_UNITS, GRAIN_UNITS = 100, 2, 50
#: Grain below this many levels is the scanner's noise.
_GRAIN_FLOOR, _SHAPE_FLOOR = 0.5, 0.3
_FIRST_SHAPE = SHAPES.start


class Scales(NamedTuple):
    """The sizes of the neighbourhoods, as the number of times that they are doubled."""

    octaves: int = 0

    @classmethod
    def for_pixels_of(cls, micrometres: float | None) -> Scales:
        if micrometres is None:
            return cls()
        return cls(min(max(round(math.log2(2 / micrometres)), 0), 2))

    @property
    def cells(self) -> tuple[int, ...]:
        """The side of a cell of each scale's grid, in pixels."""
        return tuple(SQUARE << (self.octaves + scale) for scale in range(SCALES))

    @property
    def align(self) -> int:
        """Tiles start at multiples of this, so that their grids are the whole image's."""
        return self.cells[-1]

    @property
    def halo(self) -> int:
        """Two of the widest cells to blur, one to interpolate, and two for all that is finer."""
        return 5 * self.align

    def pooled(self, fine: Array) -> list[Array]:
        """A texture at each scale, on that scale's grid."""
        for _ in range(self.octaves):
            fine = blurred(halved(fine))
        middle = blurred(halved(fine))
        return [fine, middle, blurred(halved(middle), 2)]

    def at(self, cells: Array, places: Array) -> Array:
        """The (n, ``SIZE``) contexts at (n, 2) pixels of a texture's tile."""
        found = []
        for cell, sums in zip(self.cells, self.pooled(cells), strict=True):
            values = np.ascontiguousarray(at_places(sums, cell, places).T)
            found.append(described(values[:, None])[:, 0].T)
        return np.hstack(found)


def part(contexts: Array, scale: int, planes: slice) -> Array:
    """Some of a texture's planes at one scale, from (n, ``SIZE``) contexts."""
    return contexts[:, scale * PLANES : (scale + 1) * PLANES][:, planes]


def described(sums: Array) -> Array:
    """(36, h, w) parts of contexts from (37, h, w) of what ``pooled`` gives for a scale.

    Shares become roots and grains logarithms, so that equal steps matter about equally. Spots
    become shares of all the shapes of their size, and lines a logarithm.
    """
    out = np.empty((PLANES, *sums.shape[1:]), np.float32)
    _means(sums.reshape(PLANES + 1, -1), out.reshape(PLANES, -1))
    for planes in (out[GRAIN], out[SHAPES][LINES::KINDS]):
        np.log(planes, out=planes)
        planes *= GRAIN_UNITS
    return out


@kernel
def _means(sums: Array, out: Array) -> None:
    size = sums.shape[1]
    scale, weights = np.empty(size, np.float32), sums[WEIGHT]
    for x in range(size):
        scale[x] = np.float32(1) / (weights[x] + np.float32(1e-20))
    for i in range(_FIRST_SHAPE, PLANES, KINDS):
        _shapes(sums[i : i + KINDS], scale, out[i : i + KINDS])
    for i in range(_FIRST_SHAPE):
        plane, result = sums[i], out[i]
        if i < texture.PALETTE_SIZE:
            for x in range(size):
                result[x] = np.sqrt(plane[x] * scale[x]) * np.float32(SHARE_UNITS)
        elif i < texture.PALETTE_SIZE + 3:
            for x in range(size):
                result[x] = plane[x] * scale[x] * np.float32(COLOUR_UNITS)
        else:
            for x in range(size):
                result[x] = plane[x] * scale[x] + np.float32(_GRAIN_FLOOR)


@kernel
def _shapes(sums: Array, scale: Array, out: Array) -> None:
    one, total = np.float32(1), out[LINES]
    dark, bright, lines = sums[DARK], sums[BRIGHT], sums[LINES]
    for x in range(len(scale)):
        total[x] = (dark[x] + bright[x] + lines[x]) * scale[x] + np.float32(_SHAPE_FLOOR)
    for kind in (DARK, BRIGHT):
        plane, result = sums[kind], out[kind]
        for x in range(len(scale)):
            result[x] = np.sqrt(plane[x] * scale[x] / total[x]) * np.float32(SHARE_UNITS)
    plane, result = sums[SKEW], out[SKEW]
    for x in range(len(scale)):
        skew = plane[x] * scale[x]
        result[x] = np.float32(GRAIN_UNITS) * skew / (total[x] * total[x] + one + abs(skew))
    for x in range(len(scale)):
        total[x] = lines[x] * scale[x] + np.float32(_SHAPE_FLOOR)

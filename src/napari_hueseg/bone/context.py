"""A place's context: its texture, averaged over neighbourhoods of four sizes.

The first is the square itself. The others have σ of about 7, 16 and 40 px, which at 2 µm per pixel
is 14, 32 and 80 µm. On a finer scan they are doubled once or twice, to stay near those sizes.
"""

import math
from typing import NamedTuple

import numpy as np

from napari_hueseg.base.jit import kernel
from napari_hueseg.base.types import Array
from napari_hueseg.bone import texture
from napari_hueseg.bone.colours import from_opponent
from napari_hueseg.bone.planes import at_places, blurred, halved
from napari_hueseg.bone.texture import GRAIN, PLANES, SQUARE, WEIGHT

SCALES = 4
#: The length of a context: the planes of a texture, at one scale after another.
SIZE = SCALES * PLANES
#: Units in which whole numbers are exact enough to store.
SHARE_UNITS, COLOUR_UNITS, GRAIN_UNITS = 100, 2, 50
#: Grain below this many levels is the scanner's noise.
_GRAIN_FLOOR = 0.5


class Scales(NamedTuple):
    """The sizes of the neighbourhoods, as the number of times that they are doubled."""

    octaves: int = 0

    @classmethod
    def for_pixels_of(cls, micrometres: float | None) -> "Scales":
        if micrometres is None:
            return cls()
        return cls(min(max(round(math.log2(2 / micrometres)), 0), 2))

    @property
    def factors(self) -> tuple[int, ...]:
        """How many squares wide a cell of each scale's grid is."""
        return 1, 1 << self.octaves, 2 << self.octaves, 4 << self.octaves

    @property
    def align(self) -> int:
        """Tiles start at multiples of this, so that their grids are the whole image's."""
        return SQUARE * self.factors[-1]

    @property
    def halo(self) -> int:
        """Two of the widest cells to blur, and two to interpolate and for the scale below."""
        return 4 * self.align + texture.HALO

    def pooled(self, squares: Array) -> list[Array]:
        """A texture's weighted sums at each scale, on that scale's grid."""
        sums = np.empty_like(squares)
        _weighted(squares, sums)
        for _ in range(self.octaves):
            sums = halved(sums)
        wide = blurred(halved(sums))
        return [squares, blurred(sums, out=sums), wide, blurred(halved(wide), 2)]

    def at(self, squares: Array, places: Array) -> Array:
        """The (n, ``SIZE``) contexts at (n, 2) pixels of a texture's tile."""
        found = []
        for scale, sums in enumerate(self.pooled(squares)):
            values = at_places(sums, SQUARE * self.factors[scale], places)
            found.append(described(np.ascontiguousarray(values.T)[:, None], scale)[:, 0].T)
        return np.hstack(found)


def part(contexts: Array, scale: int, planes: slice) -> Array:
    """Some of a texture's planes at one scale, from (n, 96) contexts."""
    return contexts[:, scale * PLANES : (scale + 1) * PLANES][:, planes]


def colour_of(contexts: Array) -> Array:
    """The (n, 3) mean RGB of the squares themselves."""
    return from_opponent(part(contexts, 0, texture.COLOUR) / COLOUR_UNITS)


def described(sums: Array, scale: int) -> Array:
    """(24, h, w) parts of contexts from (25, h, w) of what ``pooled`` gives for a scale.

    Shares become roots and grains logarithms, so that equal steps matter about equally.
    """
    out = np.empty((PLANES, *sums.shape[1:]), np.float32)
    _means(sums.reshape(PLANES + 1, -1), scale > 0, out.reshape(PLANES, -1))
    np.log(out[GRAIN], out=out[GRAIN])
    out[GRAIN] *= GRAIN_UNITS
    return out


@kernel
def _weighted(squares: Array, out: Array) -> None:
    weights = squares[WEIGHT].reshape(-1)
    for i in range(PLANES):
        plane, result = squares[i].reshape(-1), out[i].reshape(-1)
        for x in range(len(weights)):
            result[x] = plane[x] * weights[x]
    result = out[WEIGHT].reshape(-1)
    for x in range(len(weights)):
        result[x] = weights[x]


@kernel
def _means(sums: Array, weighted: bool, out: Array) -> None:
    size = sums.shape[1]
    scale, weights = np.empty(size, np.float32), sums[WEIGHT]
    for x in range(size):
        scale[x] = np.float32(1) / (weights[x] + np.float32(1e-20)) if weighted else np.float32(1)
    for i in range(PLANES):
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

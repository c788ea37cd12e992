"""Masks with a bit for each pixel, on which growing and shrinking cost almost nothing."""

from dataclasses import dataclass, field

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

#: A step's reach: (up and left, down and right, whether it includes the corners).
_SQUARE, _CROSS = (1, 1, True), (1, 1, False)
_FORWARD, _BACKWARD = (0, 1, True), (1, 0, True)


@dataclass(frozen=True, eq=False)
class Bits:
    """An (H, W) mask. What lies beyond the frame neither grows into it nor eats it away.

    Discs are octagons, made of squares and crosses in turn.
    """

    #: (H, words) uint64, with the leftmost pixel in the lowest bit.
    words: Array = field(repr=False)
    width: int

    @classmethod
    def of(cls, mask: Array) -> Bits:
        height, width = mask.shape
        packed = np.zeros((height, -(-width // 64) * 8), np.uint8)
        packed[:, : -(-width // 8)] = np.packbits(mask, axis=1, bitorder="little")
        return cls(packed.view("<u8"), width)

    def mask(self) -> Array:
        """The (H, W) booleans."""
        packed = self.words.view(np.uint8)
        return np.unpackbits(packed, axis=1, count=self.width, bitorder="little").view(bool)

    def __and__(self, other: Bits) -> Bits:
        return Bits(self.words & other.words, self.width)

    def __or__(self, other: Bits) -> Bits:
        return Bits(self.words | other.words, self.width)

    def __invert__(self) -> Bits:
        return Bits(~self.words, self.width)

    def grown(self, radius: int, within: Bits | None = None) -> Bits:
        """With all that is this many steps away, by a path that stays ``within`` a mask."""
        found = self
        for step in range(radius):
            found = found._step(_CROSS if step % 2 else _SQUARE)
            if within is not None:
                found &= within
        return found

    def shrunk(self, radius: int) -> Bits:
        """The centres of the discs of this radius that fit."""
        return ~(~self).grown(radius)

    def opened(self, diameter: int) -> Bits:
        """Without the parts into which no disc of this diameter fits."""
        radius, even = divmod(diameter - 1, 2)
        centres = self.shrunk(radius)
        if even:
            centres = (~(~centres)._step(_BACKWARD))._step(_FORWARD)
        return centres.grown(radius)

    def _step(self, reach: tuple[int, int, bool]) -> Bits:
        return Bits(_step(self.words, self.width, *reach), self.width)


@kernel
def _step(words: Array, width: int, back: int, forward: int, corners: bool) -> Array:
    height, count = words.shape
    out, line = np.empty_like(words), np.zeros(count + 2, np.uint64)
    one, last, full = np.uint64(1), np.uint64(63), ~np.uint64(0)
    to_left, to_right = full * np.uint64(back), full * np.uint64(forward)
    diagonal = full * np.uint64(corners)
    for y in range(height):
        above, row, below = words[max(y - forward, 0)], words[y], words[min(y + back, height - 1)]
        for i in range(count):
            line[i + 1] = row[i] | ((above[i] | below[i]) & diagonal)
        line[count] &= full >> np.uint64(64 * count - width)  # the spare bits are no pixels
        result = out[y]
        for i in range(count):
            rightwards = (line[i + 1] << one) | (line[i] >> last)
            leftwards = (line[i + 1] >> one) | (line[i + 2] << last)
            sideways = (rightwards & to_right) | (leftwards & to_left)
            result[i] = above[i] | row[i] | below[i] | sideways
    return out

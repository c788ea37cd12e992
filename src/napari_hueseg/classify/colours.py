"""Bringing a slide's colours to those of a recipe's first slide, and tables that do so quickly."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.records import Record
from napari_hueseg.core.types import Array
from napari_hueseg.image.color import hsi
from napari_hueseg.methods.kmeans import kmeans
from napari_hueseg.methods.linear import Linear

#: Added to 8-bit levels before their logarithm is taken, since black is never quite black.
BLACK = 2.0


class Restaining(Record):
    """A change of stain and lamp: log levels are turned about the grey axis, scaled and shifted."""

    #: In radians.
    turn: float = Field(default=0.0, ge=-math.pi, le=math.pi)
    strength: float = Field(default=1.0, gt=1e-3, lt=1e3)
    shift: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @classmethod
    def between(cls, before: Array, after: Array, turn: float, strength: float) -> Restaining:
        """The change that also takes the lamp ``before`` to the lamp ``after``."""
        matrix = cls(turn=turn, strength=strength).matrix
        shift = np.log(after + BLACK) - matrix @ np.log(before + BLACK)
        return cls(turn=turn, strength=strength, shift=shift.tolist())

    @property
    def matrix(self) -> Array:
        grey, eye = np.full((3, 3), 1 / 3), np.eye(3)
        sideways = (np.roll(eye, 1, axis=0) - np.roll(eye, -1, axis=0)) / math.sqrt(3)
        turned = grey + (eye - grey) * math.cos(self.turn) + sideways * math.sin(self.turn)
        return np.asarray(self.strength * turned)

    def then(self, other: Restaining) -> Restaining:
        """This change followed by another, rounded as a file holds it."""
        return Restaining(
            turn=round(math.remainder(self.turn + other.turn, math.tau) * (1 - 1e-6), 6),
            strength=round(float(np.clip(self.strength * other.strength, 0.01, 100)), 6),
            shift=(other.matrix @ self.shift + other.shift).round(6).tolist(),
        )

    def __call__(self, rgb: Array) -> Array:
        """(n, 3) colours after the change."""
        logs = np.log(np.maximum(rgb, 0) + BLACK) @ self.matrix.T + self.shift
        return np.asarray((np.exp(logs.clip(None, 6)) - BLACK).clip(0, 255))

    def of_table(self) -> Array:
        """The (3, 2¹⁸) changed colours of the entries of a table of 18-bit colours."""
        levels = np.log(np.arange(64) * 4 + 1.5 + BLACK)
        logs = self.matrix[:, :, None] * levels + np.array(self.shift)[:, None, None] / 3
        return _products(np.exp(logs.clip(-28, 28)).astype(np.float32))


def opponent(rgb: Array) -> Array:
    """(..., 3) colours as I, C1 and C2, in which distances are measured."""
    return np.asarray(rgb @ hsi.opponent(np.eye(3)).T)


def from_opponent(colours: Array) -> Array:
    """(..., 3) I, C1 and C2 as RGB."""
    return np.asarray(colours @ np.linalg.inv(opponent(np.eye(3)))).clip(0, 255)


def nearest_table(colours: Array, palette: Array) -> Array:
    """The uint8 index of the nearest of (k, 3) RGB to each of (3, n) ``colours``."""
    linear = Linear.nearest(opponent(palette))
    return Linear(linear.slopes @ hsi.opponent(np.eye(3)), linear.offsets).classify(colours)


class Tables(NamedTuple):
    """What each 18-bit colour of a slide is in a recipe's stain."""

    restaining: Restaining
    #: (3, 2¹⁸) RGB.
    colours: Array
    #: The same as four bytes each: red, green, blue, and the index in the (16, 3) palette.
    texture: Array
    palette: Array
    #: About how many times larger a small step in colour becomes.
    gain: float

    @classmethod
    def of(cls, restaining: Restaining, palette: ArrayLike) -> Tables:
        colours, palette = restaining.of_table(), np.asarray(palette)
        after = np.log(palette + BLACK)
        before = (after - restaining.shift) @ np.linalg.inv(restaining.matrix).T
        gain = restaining.strength * math.exp(np.clip(np.mean(after - before), -3, 3))
        return cls(
            restaining, colours, _packed(colours, nearest_table(colours, palette)), palette, gain
        )


def palette_for(colours: Array, marked: Array, size: int) -> Array:
    """Up to ``size`` RGB for a slide's (n, 3) colours. Marked ones count, however rare they are."""
    colours, marked = colours[:: max(len(colours) // 1024, 1)], marked.reshape(-1, 3)
    weights = np.repeat([2 / len(colours), 1 / len(marked)], [len(colours), len(marked)])
    centres = kmeans(opponent(np.vstack([colours, marked])).T, weights, size)
    return from_opponent(centres)


@kernel
def _products(factors: Array) -> Array:
    out = np.empty((3, 1 << 18), np.float32)
    for channel in range(3):
        blues = factors[channel, 2]
        for pair in range(1 << 12):
            factor = factors[channel, 0, pair >> 6] * factors[channel, 1, pair & 63]
            row = out[channel, pair << 6 :]
            for x in range(64):
                level = factor * blues[x] - np.float32(BLACK)
                row[x] = min(max(level, np.float32(0)), np.float32(255))
    return out


@kernel
def _packed(colours: Array, indices: Array) -> Array:
    out = np.empty(len(indices), np.uint32)
    half = np.float32(0.5)
    for i in range(len(out)):
        red, green = np.int32(colours[0, i] + half), np.int32(colours[1, i] + half)
        out[i] = (
            red | green << 8 | np.int32(colours[2, i] + half) << 16 | np.int32(indices[i]) << 24
        )
    return out

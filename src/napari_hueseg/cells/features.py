"""What tells a cell's centre: its colour, its contrast with its surroundings, and its symmetry."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

#: The σ of the Gaussians of the scale space, in diameters of a cell.
_SIGMAS = np.array([0.1, 0.175, 0.3, 0.56])
#: Each blur is applied to the one before it.
_STEPS = np.sqrt(np.diff(_SIGMAS**2, prepend=0))
_TRUNCATE = 2.5
#: In spreads of the slide's colours: a half-saturated colour, and the slope of a faint edge.
_SATURATION, _FAINT = 0.3, 0.3

COUNT = 15
#: Among the features: the difference of Gaussians that a cell answers most.
BLOB = slice(6, 9)


def blurred(planes: Array, sigma: float) -> Array:
    """(..., h, w) planes after a Gaussian filter. Their margins are spoiled, and need a halo."""
    bell = np.exp(-0.5 * (np.arange(int(_TRUNCATE * sigma + 0.5) + 1) / sigma) ** 2)
    weights, values = (bell / (2 * bell.sum() - 1)).astype(np.float32), planes.ravel()
    for stride in (planes.shape[-1], 1):
        _correlate(values, weights, stride, values := np.zeros_like(values))
    return values.reshape(planes.shape)


@kernel
def _correlate(values: Array, weights: Array, stride: int, out: Array) -> None:
    """With symmetric ``weights``, from the middle one outwards, on values ``stride`` apart."""
    margin = (len(weights) - 1) * stride
    for start in range(margin, len(values) - margin, 2048):
        part = out[start : min(start + 2048, len(values) - margin)]
        for i, weight in enumerate(weights):
            before, after = values[start - i * stride :], values[start + i * stride :]
            share = weight if i else weight * np.float32(0.5)
            for x in range(len(part)):
                part[x] += share * (before[x] + after[x])


def reach(diameter: float) -> int:
    """The halo that the features need, in pixels."""
    return sum(math.ceil(_TRUNCATE * step * diameter) for step in _STEPS)


def scale_space(colours: Array, diameter: float) -> list[Array]:
    """(3, ..., h, w) colours, ever more blurred."""
    levels = [colours]
    for step in _STEPS:
        levels.append(blurred(levels[-1], step * diameter))
    return levels[1:]


def features(levels: list[Array], diameter: float) -> Iterator[Array]:
    """The ``COUNT`` (..., h, w) planes of a ``scale_space``."""
    colour = levels[1]
    edges = blurred(_slope(levels[0], diameter), _SIGMAS[2] * diameter)
    yield from colour
    # Saturating the colour and dividing by the edges' strength lets pale cells answer like dark.
    yield from colour / (np.sqrt((colour**2).sum(axis=0)) + _SATURATION)
    contrast = edges + _FAINT
    for finer, coarser in pairwise(levels[1:]):
        yield from (finer - coarser) / contrast
    # A cell's centre is level, though there are edges all around it.
    yield _slope(levels[1], diameter) / contrast
    yield _slope(levels[2], diameter) / contrast
    yield np.log(edges + _FAINT / 3)


def _slope(colours: Array, diameter: float) -> Array:
    """The length of the colour gradient, as the change over an eighth of a cell."""
    flat, width = colours.reshape(3, -1), colours.shape[-1]
    squares = np.zeros(flat.shape[1], np.float32)
    for step in (1, width):  # as in ``blurred``, the margins are spoiled
        squares[step:-step] += np.square(flat[:, 2 * step :] - flat[:, : -2 * step]).sum(axis=0)
    return np.asarray(np.sqrt(squares).reshape(colours.shape[1:]) * (diameter / 16))

"""What tells a cell's centre: its colour, its contrast with its surroundings, and its symmetry."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import ndimage

from napari_hueseg.core.types import Array

#: The σ of the Gaussians of the scale space, in diameters of a cell.
_SIGMAS = np.array([0.1, 0.175, 0.3, 0.56])
#: Each blur is applied to the one before it.
_STEPS = np.sqrt(np.diff(_SIGMAS**2, prepend=0))
_TRUNCATE = 2.5
#: In spreads of the slide's colours: a half-saturated colour, and the slope of a faint edge.
_SATURATION, _FAINT = 0.8, 0.3

COUNT = 18
#: Among the features: the difference of Gaussians that a cell answers most.
BLOB = slice(9, 12)


def blurred(planes: Array, sigma: float) -> Array:
    return np.asarray(ndimage.gaussian_filter(planes, sigma, truncate=_TRUNCATE, axes=(-2, -1)))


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
    for finer, coarser in pairwise(levels):
        yield from (finer - coarser) / contrast
    # A cell's centre is level, though there are edges all around it.
    yield _slope(levels[1], diameter) / contrast
    yield _slope(levels[2], diameter) / contrast
    yield np.log(edges + _FAINT / 3)


def _slope(colours: Array, diameter: float) -> Array:
    """The length of the colour gradient, as the change over an eighth of a cell."""
    down, across = np.gradient(colours, axis=(-2, -1))
    return np.asarray(np.sqrt((down**2 + across**2).sum(axis=0)) * (diameter / 8))

"""Optical density, in which another scanner or staining is close to an affine map."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_hueseg.core.types import Array

#: Added to 8-bit levels before their logarithm is taken, since black is never quite black.
BLACK = 5.0
#: The share of a section's pixels that are taken to be unstained.
_PALEST = 0.02
#: Densities this small are a scanner's noise.
_NOISE = 0.01


def density_of(levels: Array) -> Array:
    """The optical density of 8-bit levels."""
    return np.asarray(np.log((255 + BLACK) / (levels + BLACK)), np.float32)


class Stain(NamedTuple):
    """A slide's own units of density, in which its texture is measured."""

    #: (3,): the density of its unstained parts.
    white: Array
    #: The density of its well-stained parts over that, whatever share of the section they are.
    strength: float
    #: (3,): the weights that give the colour which darkness does not predict, with a spread of 1.
    chroma: Array

    @classmethod
    def of(cls, densities: Array, glass: ArrayLike | None = None) -> Stain:
        """From the (3, n) densities of a sample of pixels, and the levels of any bare glass."""
        grey = densities.mean(axis=0)
        white = densities[:, grey <= np.quantile(grey, _PALEST)].mean(axis=1)
        if glass is not None:  # a solid section, such as cortex, has no unstained part
            white = min(white, density_of(np.asarray(glass)), key=np.mean)
        stained = np.maximum(grey - white.mean(), 0)
        squares = stained * stained
        strength = 0.7 * float(squares @ stained / (squares.sum() + 1e-9) + _NOISE)
        covariance = np.cov(densities, bias=True) + 1e-9 * np.eye(3)
        slope = covariance.mean(axis=1) / covariance.mean()
        variances, axes = np.linalg.eigh(covariance - np.outer(slope, slope) * covariance.mean())
        chroma = axes[:, -1] - slope @ axes[:, -1] / 3
        return cls(white, strength, chroma / (np.sqrt(variances[-1]) + 2 * _NOISE * strength))

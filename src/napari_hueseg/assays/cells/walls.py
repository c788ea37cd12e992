"""The walls between fat cells: dark lines that are too thin and pale for a mask to follow."""

import numpy as np
from scipy import ndimage

from napari_hueseg.core.types import Array

#: The faintest wall's curvature of optical density, and its least ratio to that of the noise.
_FAINTEST, _ABOVE_NOISE = 0.005, 4.0


def walls_in(rgb: Array, white: Array, fleck: float) -> Array:
    """(H, W): the ridges of optical density, by the Hessian, as in Sato's line filter.

    ``white`` is the mask of the spaces, and ``fleck`` the size in pixels of the largest dirt.
    """
    sigma = max(0.4 * fleck, 0.9)
    density = -np.log(np.minimum.reduce(np.moveaxis(rgb, 2, 0)).astype(np.float32) + 8)
    smooth = np.pad(ndimage.gaussian_filter(density, sigma), 2, "edge")
    down, across = np.gradient(smooth)
    (yy, yx), xx = np.gradient(down), np.gradient(across, axis=1)
    ridge = (np.hypot((yy - xx) / 2, yx) - (yy + xx) / 2)[2:-2, 2:-2] * sigma**2
    # The walls themselves may be half of the mask, so the noise is taken from its lower quartile.
    noise = 2 * np.quantile(np.abs(ridge[white]), 0.25)
    return np.asarray(ridge > max(_FAINTEST, _ABOVE_NOISE * noise))

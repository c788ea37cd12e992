"""The HSI colour space: section 2 of Zhang and Wang.

Colours are arrays with the three channels on the first axis and RGB levels of 0 to 255.
"""

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image.color.circle import TURN


def intensity(rgb: Array) -> Array:
    """I, the mean of the channels (equation 1)."""
    return np.asarray((rgb[0] + rgb[1] + rgb[2]) / 3)


def chroma_plane(rgb: Array) -> tuple[Array, Array]:
    """C1 and C2 (equation 1): hue is the angle in this plane and saturation the radius."""
    red, green, blue = rgb
    return red - (green + blue) / 2, 3**0.5 / 2 * (blue - green)


def opponent(rgb: Array) -> Array:
    """I, C1 and C2 stacked: HSI in Cartesian form, where a grey's hue has no pull."""
    return np.stack([intensity(rgb), *chroma_plane(rgb)])


def hue_saturation(rgb: Array) -> tuple[Array, Array]:
    """H in radians, NaN for a pure grey, and S (equation 2).

    Red is at 0 and magenta at 5π/3, as the paper's text has it. Its equation 2 differs from that
    by a rotation, which changes no cluster.
    """
    c1, c2 = chroma_plane(rgb)
    saturation = np.sqrt(c1 * c1 + c2 * c2)
    hue = np.arctan2(-c2, c1)
    hue += (hue < 0) * hue.dtype.type(TURN)
    hue[saturation == 0] = np.nan
    return hue, saturation


def pure_colours(hue: Array) -> Array:
    """(3, n) float32 RGB: the vivid colours of (n,) hues."""
    away = np.float32(TURN / 3) * np.arange(3, dtype=np.float32)[:, None] - hue.astype(np.float32)
    return np.asarray((128 + 200 * np.cos(away)).clip(0, 255))

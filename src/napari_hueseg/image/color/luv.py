"""CIE L*u*v* (sRGB, D65) and its cylindrical form. Channels are on the first axis."""

import math

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.image.color.circle import TURN

_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92)
_WHITE_U, _WHITE_V = 0.197839, 0.468342


def to_luv(rgb: Array) -> Array:
    """Convert (3, n) RGB levels, which may be fractional, to (3, n) L*u*v*."""
    return _to_luv(np.ascontiguousarray(rgb, np.float32), _LINEAR)


def to_rgb(luv: Array) -> Array:
    """Convert (3, n) L*u*v* to RGB levels, clipped to the gamut."""
    from skimage.color.colorconv import luv2rgb

    return np.asarray(luv2rgb(luv.astype(float), channel_axis=0) * 255)


def cylindrical(luv: Array) -> tuple[Array, Array, Array]:
    """Hue angle in radians, chroma and lightness."""
    return np.arctan2(luv[2], luv[1]) % TURN, np.hypot(luv[1], luv[2]), luv[0]


@kernel
def _to_luv(rgb: Array, linear: Array) -> Array:
    luv = np.empty(rgb.shape, np.float32)
    for channel in range(3):
        for i in range(rgb.shape[1]):
            luv[channel, i] = _light(rgb[channel, i], linear)
    first, second, third = luv[0], luv[1], luv[2]
    for i in range(first.size):
        r, g, b = first[i], second[i], third[i]
        x = 0.412453 * r + 0.357580 * g + 0.180423 * b
        y = 0.212671 * r + 0.715160 * g + 0.072169 * b
        z = 0.019334 * r + 0.119193 * g + 0.950227 * b
        lightness = 116 * _cube_root(y) - 16 if y > 0.008856 else 903.3 * y
        scale = 1 / (x + 15 * y + 3 * z + 1e-12)
        first[i] = lightness
        second[i] = 13 * lightness * (4 * x * scale - _WHITE_U)
        third[i] = 13 * lightness * (9 * y * scale - _WHITE_V)
    return luv


@kernel
def _cube_root(value: float) -> float:
    """Two of Halley's steps from the power 5/16. Unlike ``np.cbrt``, this vectorises."""
    root = math.sqrt(math.sqrt(value))
    root *= math.sqrt(math.sqrt(root))
    root *= (root**3 + 2 * value) / (2 * root**3 + value)
    root *= (root**3 + 2 * value) / (2 * root**3 + value)
    return root


@kernel
def _light(level: float, linear: Array) -> float:
    below = min(int(level), 254)
    light: float = linear[below] + (level - below) * (linear[below + 1] - linear[below])
    return light

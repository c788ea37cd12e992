"""Bringing pixels of any number type to 8-bit RGB."""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

_CAMERA_BITS = (8, 10, 12, 14, 16)


def find_white(values: Array) -> float:
    """The value that means full brightness, judged from a sample of an image's colour values.

    It is 1 for floats that stay near 0 to 1, and otherwise the top of the smallest usual bit depth
    that holds them. A few hot pixels, or the overshoot of a resampling filter, do not count.
    """
    finite = values[np.isfinite(values)].astype(float)
    top = float(np.quantile(finite, 0.999)) if finite.size else 0.0
    if values.dtype.kind == "f":
        top /= 1.25
    if values.dtype.kind in "fb" and top <= 1.6:
        return 1.0
    bits = int(top).bit_length()
    return float(2 ** next((depth for depth in _CAMERA_BITS if depth >= bits), bits) - 1)


def to_rgb8(pixels: Array, white: float) -> tuple[Array, Array | None]:
    """Convert (h, w, 1|3|4) pixels to contiguous uint8 RGB.

    Also returns which pixels are neither transparent nor NaN, or None when all are.
    """
    if pixels.dtype == np.uint8 and white == 255:
        return _as_rgb(np.ascontiguousarray(pixels), pixels, None)
    if pixels.dtype.kind in "iu" and white >= 255:
        # Dropping the low bits maps both ×257 and ×16 copies of a picture back onto it exactly.
        scale, offset = 256 / (white + 1), 0.0
    else:
        scale, offset = 255 / white, 0.5
    compiled = pixels.dtype if pixels.dtype in (np.uint8, np.uint16, np.float64) else np.float32
    pixels = np.ascontiguousarray(pixels, compiled)
    levels = np.empty(pixels.shape, np.uint8)
    finite = _scale(pixels.reshape(-1), np.float32(scale), np.float32(offset), levels.reshape(-1))
    valid = None if finite else np.asarray(np.isfinite(pixels).all(axis=2))
    return _as_rgb(levels, pixels, valid)


def _as_rgb(levels: Array, pixels: Array, valid: Array | None) -> tuple[Array, Array | None]:
    """Three channels from the 8-bit ``levels`` of ``pixels``, and which are valid and opaque."""
    if levels.shape[2] == 3:
        return levels, valid
    rgb = np.empty((*levels.shape[:2], 3), np.uint8)
    faintest = _three_channels(levels.reshape(-1), rgb.reshape(-1))
    if faintest == 0 and not (opaque := pixels[..., 3] > 0).all():
        valid = opaque if valid is None else valid & opaque
    return rgb, valid


@kernel
def _scale(values: Array, scale: np.float32, offset: np.float32, out: Array) -> bool:
    finite = True
    for i in range(values.size):
        level = np.float32(values[i]) * scale + offset
        finite &= bool(abs(level) < np.inf)
        out[i] = np.int32(min(level, np.float32(255)) if level > 0 else np.float32(0))
    return finite


@kernel
def _three_channels(levels: Array, rgb: Array) -> np.uint8:
    """Repeat a grey or drop an alpha. Returns the lowest alpha."""
    count, faintest = rgb.size // 3, np.uint8(255)
    if levels.size == count:
        for i in range(count):
            rgb[3 * i] = rgb[3 * i + 1] = rgb[3 * i + 2] = levels[i]
    else:
        for i in range(count):
            for channel in range(3):
                rgb[3 * i + channel] = levels[4 * i + channel]
            faintest = min(faintest, levels[4 * i + 3])
    return faintest

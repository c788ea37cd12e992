"""Uneven light: estimated from the brightest spot of each part of the picture, and divided out."""

from dataclasses import dataclass, replace

import numpy as np

from napari_hueseg.base.types import Array
from napari_hueseg.pixels.lazy import LazyArray
from napari_hueseg.pixels.source import Source
from napari_hueseg.pixels.windows import Window
from napari_hueseg.section.views import View

#: The picture is cut into this many blocks each way.
BLOCKS = 12
#: Light that falls by less than this is left as it is, since stain varies as much.
LEAST_FALL = 0.12
#: How near to the fitted light, as a share of it, half of the blocks must be.
TOLERANCE = 0.03
#: No pixel is brightened more than this.
MOST_GAIN = 4.0


def terms(y: Array, x: Array) -> Array:
    """(n, 6) terms of a quadratic surface at n places."""
    return np.stack([np.ones_like(x), y, x, y * y, x * x, y * x], axis=-1)


def surface(weights: Array, y: Array, x: Array) -> Array:
    """That surface over (h,) rows and (w,) columns."""
    one, by_y, by_x, by_yy, by_xx, by_yx = (float(weight) for weight in weights[:6])
    y, x = y.astype(np.float32)[:, None], x.astype(np.float32)
    return np.asarray((one + by_y * y + by_yy * y * y) + (by_x + by_xx * x + by_yx * y) * x)


def centred(window: Window, y: Array, x: Array) -> tuple[Array, Array]:
    """Places from a window's centre, in half diagonals, and no further out than its edges."""
    half = np.hypot(*window.shape) / 2
    return (
        (y.clip(window.top, window.bottom) - (window.top + window.bottom) / 2) / half,
        (x.clip(window.left, window.right) - (window.left + window.right) / 2) / half,
    )


@dataclass(frozen=True)
class Light:
    """The brightness of the lamp over a picture, as a share of its highest."""

    #: The picture, in the pixels of a slide of (H, W) ``shape``.
    window: Window
    shape: tuple[int, ...]
    #: Of ``terms``, and then of the fourth power of the distance from the centre.
    weights: tuple[float, ...]

    def gain(self, y: Array, x: Array) -> Array:
        """(h, w) factors that even the light at full-resolution rows and columns."""
        y, x = centred(self.window, y, x)
        squared = (y * y).astype(np.float32)[:, None] + (x * x).astype(np.float32)
        light = surface(np.array(self.weights), y, x) + self.weights[6] * squared * squared
        return np.asarray(1 / light.clip(1 / MOST_GAIN, 1))

    def on_view(self, view: View) -> View:
        return replace(view, rgb=view.rgb * self.gain(*view.centres()))

    def on_source(self, source: Source) -> Source:
        """The slide at any resolution under even light, as lazy as it was."""
        down, across = self.shape[0] / source.shape[-2], self.shape[1] / source.shape[-1]
        opaque = source.data.shape[-1] != 4 and source.data.dtype.kind != "f"
        channels, unmasked = 3 if opaque else 4, replace(source, mask=None)

        def compute(window: Window) -> Array:
            tile = unmasked.read(window)
            y = (np.arange(window.top, window.bottom) + 0.5) * down
            x = (np.arange(window.left, window.right) + 0.5) * across
            out = np.full((*window.shape, channels), 255, np.uint8)
            for top in range(0, len(y), 64):  # in strips, which fit the processor's cache
                rows = slice(top, top + 64)
                gain = self.gain(y[rows], x)
                for channel in range(3):
                    evened = tile.rgb[rows, :, channel] * gain + 0.5
                    out[rows, :, channel] = np.minimum(evened, 255)
            if tile.valid is not None:
                out[~tile.valid, 3] = 0
            return out

        data = LazyArray(source.shape, np.dtype(np.uint8), compute, (channels,))
        return Source(data if source.lazy else data[...], 255, source.mask)


def find_light(view: View, shape: tuple[int, ...]) -> tuple[Light | None, bool]:
    """The light, if it is uneven and can be estimated, and whether dark corners remain if not.

    Nearly every block has some gap or pale spot, which in its brightest channel shows the lamp.
    The others lie below the surface through those, and are given less and less weight.
    """
    if min(view.valid.shape) < 2 * BLOCKS:
        return None, False
    y, x, peaks = _block_peaks(view)
    if len(peaks) < BLOCKS**2 / 4 or np.quantile(peaks, 0.1) > (1 - LEAST_FALL / 2) * peaks.max():
        return None, False
    squared = y * y + x * x
    design = np.column_stack([terms(y, x), squared**2])  # (n, 7)
    trust, ridge = np.ones(len(peaks)), np.diag([0, 0, 0, 0, 0, 0, 0.01]) + 1e-9 * np.eye(7)
    for tolerance in TOLERANCE * np.array([4, 3, 2, 1.5, 1, 1, 1, 1]):
        weights = np.linalg.solve((design.T * trust) @ design + ridge, design.T @ (trust * peaks))
        fitted = (design @ weights).clip(1e-3)
        gaps = peaks / fitted - 1
        trust = 1 / (1 + (gaps.clip(max=0) / tolerance) ** 2) ** 2
    on_it, outer = np.abs(gaps) < TOLERANCE, squared > np.quantile(squared, 0.8)
    quarters = [outer & (a * y > 0) & (b * x > 0) for a in (-1, 1) for b in (-1, 1)]
    middle = np.median(peaks[squared < np.quantile(squared, 0.25)])
    corners = [np.quantile(peaks[quarter], 0.75) / middle for quarter in quarters if quarter.any()]
    if on_it.mean() < 0.5 or on_it[outer].mean() < 0.4:
        return None, max(corners, default=1) < 1 - 2 * LEAST_FALL
    if fitted[on_it].min() > (1 - LEAST_FALL) * fitted.max() or np.mean(corners) > 1:
        return None, False
    return Light(view.window, shape, tuple((weights / fitted.max()).tolist())), False


def _block_peaks(view: View) -> tuple[Array, Array, Array]:
    """The centred y and x, and the value from 0 to 1, of each scanned block's brightest cell."""
    rows, columns = (np.linspace(0, n - n // BLOCKS, BLOCKS).astype(int) for n in view.valid.shape)
    height, width = (n // BLOCKS for n in view.valid.shape)
    bright = view.rgb.max(axis=0) * view.valid
    every = np.lib.stride_tricks.sliding_window_view(bright, (height, width))
    blocks = every[rows[:, None], columns].reshape(BLOCKS, BLOCKS, -1)
    down, across = np.divmod(blocks.argmax(axis=2), width)
    y, x = centred(view.window, *view.centres())
    used = (blocks > 0).mean(axis=2) > 0.5
    return y[rows[:, None] + down][used], x[columns + across][used], blocks.max(axis=2)[used] / 255

"""Uneven light: estimated from the brightest spot of each part of the picture, and divided out."""

from dataclasses import dataclass, replace

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import Window
from napari_hueseg.section.views import View

#: The picture is cut into this many blocks each way.
BLOCKS = 12
#: Light that falls by less than this is left as it is, since stain varies as much.
LEAST_FALL = 0.12
#: The falls between which the correction fades in.
FADE = LEAST_FALL, 1.5 * LEAST_FALL
#: How near to the fitted light, as a share of it, half of the blocks must be.
TOLERANCE = 0.03
#: No pixel is brightened more than this.
MOST_GAIN = 4.0
_FLAT, _SQUARE, _FOURTH = [1, 0, 0, 0, 0, 0, 0], [0, 0, 0, 1, 1, 0, 0], [0, 0, 0, 0, 0, 0, 1]
#: (7, k): every surface, the quadratic ones, and those that depend only on the distance from the
#: centre, as a lens's shading does.
_SURFACES = (
    np.eye(7),
    np.eye(7, 6),
    np.transpose([_FLAT, _SQUARE, _FOURTH]),
    np.transpose([_FLAT, _FOURTH]),
    np.transpose([_FLAT, _SQUARE]),
)


def terms(y: Array, x: Array) -> Array:
    """(n, 6) terms of a quadratic surface at n places."""
    return np.stack([np.ones_like(x), y, x, y * y, x * x, y * x], axis=-1)


def surface(weights: Array, y: Array, x: Array) -> Array:
    """That surface over (h,) rows and (w,) columns."""
    one, by_y, by_x, by_yy, by_xx, by_yx = (float(weight) for weight in weights[:6])
    y, x = y.astype(np.float32)[:, None], x.astype(np.float32)
    return np.asarray((one + by_y * y + by_yy * y * y) + (by_x + by_xx * x + by_yx * y) * x)


def _brightness(weights: Array, y: Array, x: Array) -> Array:
    """The surface with a seventh term, the fourth power of the distance from the centre."""
    squared = (y * y).astype(np.float32)[:, None] + (x * x).astype(np.float32)
    return np.asarray(surface(weights, y, x) + float(weights[6]) * squared * squared)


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
        light = _brightness(np.array(self.weights), *centred(self.window, y, x))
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
    middle = np.quantile(peaks[squared <= np.quantile(squared, 0.6)], 0.85)
    quarters = [squared * ((a * y > 0) & (b * x > 0)) for a in (-1, 1) for b in (-1, 1)]
    corners = np.array([peaks[quarter.argsort()[-3:]].max() for quarter in quarters]) / middle
    if corners.mean() > 1:
        return None, False
    # One dark corner may be tissue. With four, a simpler surface and a looser fit will do.
    all_dark = bool(corners.max() < 1 - LEAST_FALL and np.median(corners) > 1 / MOST_GAIN)
    design = np.column_stack([terms(y, x), squared**2])  # (n, 7)
    outer = squared > np.quantile(squared, 0.8)
    lights, scores = [], []
    for basis in _SURFACES if all_dark else _SURFACES[:1]:
        tolerance = TOLERANCE if basis.shape[1] > 3 else 2 * TOLERANCE
        weights = basis @ _envelope(design @ basis, peaks, tolerance)
        fitted = (design @ weights).clip(1e-3)
        gaps = peaks / fitted - 1
        on_it, score = np.abs(gaps) < tolerance, np.mean(np.abs(gaps) < TOLERANCE / 2)
        has_dip = max(weights[3:5]) > LEAST_FALL * weights[0]  # that is a section, not a lamp
        fits = on_it.mean() > 0.45 and on_it[outer].mean() > 0.4 and not _is_outshone(view, weights)
        if fits and not has_dip and score:
            top = max(fitted.max(), weights[0])  # the section may hide the brightest place
            strength = np.interp(1 - fitted[on_it].min() / top, FADE, (0, 1))
            strength *= np.interp(on_it.mean() + 1 - corners.mean(), (0.45, 0.65), (0, 1))
            lights.append(strength * weights / top + (1 - strength) * np.array(_FLAT))
            scores.append(score**4)
    if not lights:
        return None, all_dark
    # Corrections fade in and are averaged, so that a small change in the picture cannot switch one.
    shares = np.average(lights, axis=0, weights=scores)
    return Light(view.window, shape, tuple(shares.tolist())) if shares[1:].any() else None, False


def _is_outshone(view: View, weights: Array) -> bool:
    """Whether a patch is much brighter than the fitted light, which nothing under a lamp can be.

    A block's brightest cell lies on its inner side, so a fit is free to plunge in the corners.
    """
    y, x = centred(view.window, *view.centres())
    brightest = view.rgb[:, ::2, ::2].max(axis=0) * view.valid[::2, ::2] / 255
    above = brightest > (1 + LEAST_FALL) * _brightness(weights, y[::2], x[::2])
    return bool(above.mean() > 0.25 / BLOCKS**2)


def _envelope(design: Array, peaks: Array, tolerance: float) -> Array:
    """The weights of (n, k) terms for a surface that rests on top of n peaks."""
    trust, ridge = np.ones(len(peaks)), 1e-4 * np.eye(design.shape[1])
    for reach in tolerance * np.array([4, 3, 2, 1.5, 1, 1, 1, 1]):
        weights = np.linalg.solve((design.T * trust) @ design + ridge, design.T @ (trust * peaks))
        gaps = (peaks / (design @ weights).clip(1e-3) - 1) / reach
        trust = np.where(gaps < 0, 1 / (1 + gaps**2) ** 2, 1 + gaps.clip(max=2))
    return weights


def _block_peaks(view: View) -> tuple[Array, Array, Array]:
    """The centred y and x, and the value from 0 to 1, of each scanned block's brightest cell."""
    rows, columns = (
        np.linspace(0, n - n // BLOCKS, BLOCKS).round().astype(int) for n in view.valid.shape
    )
    height, width = (n // BLOCKS for n in view.valid.shape)
    bright = view.rgb.sum(axis=0) * view.valid
    every = np.lib.stride_tricks.sliding_window_view(bright, (height, width))
    blocks = every[rows[:, None], columns].reshape(BLOCKS, BLOCKS, -1)
    down, across = np.divmod(blocks.argmax(axis=2), width)
    y, x = centred(view.window, *view.centres())
    used = (blocks > 0).mean(axis=2) > 0.5
    rows, columns = (rows[:, None] + down)[used], (columns + across)[used]
    colours = view.rgb[:, rows, columns]  # (3, n)
    peaks = colours.max(axis=0)
    tint = 1 - colours.min(axis=0) / peaks.clip(1)
    white = tint < tint.min(initial=1) + 0.08
    if 2 * white.sum() < len(white):  # too few show the bare lamp for the rest to be spared
        white[:] = True
    return y[rows[white]], x[columns[white]], peaks[white] / 255

"""Changing resolution lazily. A pixel's value never depends on the window it is computed in."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import BLOCK, LazyArray, cut
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import Window

#: Resolutions this close count as the same, as those of two scanners at one magnification do.
SAME_RESOLUTION = 1.05
#: Pyramids go down to this side, because viewers compute the coarsest level whole.
COARSEST = 1024


def at_downsample(
    levels: Sequence[AnyArray], factors: tuple[float, float], white: float | None = None
) -> Source:
    """A pyramid with its pixels enlarged by (y, x) ``factors``, read from the nearest level."""
    base = levels[0].shape
    height, width = (max(round(n / max(f, 1)), 1) for n, f in zip(base, factors, strict=False))
    fine = [
        a for a in levels if min(a.shape[0] / height, a.shape[1] / width) * SAME_RESOLUTION >= 1
    ]
    source = Source.of(fine[-1], white=white)
    if max(source.shape[0] / height, source.shape[1] / width) <= SAME_RESOLUTION:
        return source
    shrunk = averaged(source, (min(height, source.shape[0]), min(width, source.shape[1])))
    return Source(shrunk if source.lazy else shrunk[...], 255)


def nearest(array: AnyArray, shape: tuple[int, ...], channels: tuple[int, ...] = ()) -> LazyArray:
    """An (..., H, W, *channels) array at another (..., h, w), for labels and for display."""
    height, width = array.shape[len(shape) - 2 : len(shape)]

    def compute(window: Window) -> Array:
        rows = (2 * np.arange(window.top, window.bottom) + 1) * height // (2 * shape[-2])
        columns = (2 * np.arange(window.left, window.right) + 1) * width // (2 * shape[-1])
        top, left = int(rows[0]), int(columns[0])
        part = cut(array, Window(top, int(rows[-1]) + 1, left, int(columns[-1]) + 1, window.plane))
        return np.asarray(part.take(rows - top, axis=0).take(columns - left, axis=1))

    return LazyArray(
        shape, np.dtype(array.dtype), compute, channels, _block((height, width), shape)
    )


def halvings(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """The shapes of the further levels that take an (..., H, W) image down to ``COARSEST``."""
    found = []
    while max(shape[-2:]) > COARSEST:
        shape = (*shape[:-2], -(-shape[-2] // 2), -(-shape[-1] // 2))
        found.append(shape)
    return found


def coarser(source: Source, shape: tuple[int, ...]) -> Source:
    """A source at a smaller shape, by picking pixels, so that no colour is invented."""
    data = nearest(source.data, shape, source.data.shape[-1:])
    return with_mask(replace(source, data=data), source.mask)


def with_mask(source: Source, mask: AnyArray | None) -> Source:
    """A source with a mask that covers the same extent at any resolution."""
    if mask is not None and tuple(mask.shape[-2:]) != source.shape[-2:]:
        mask = nearest(mask, (*mask.shape[:-2], *source.shape[-2:]))
    return replace(source, mask=mask)


def _block(base: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, int]:
    """A block of the output that needs no more than one usual block of the input."""
    rows, columns = (
        min(max(side * new // old, 1), side)
        for side, new, old in zip(BLOCK, shape[-2:], base, strict=True)
    )
    return rows, columns


def averaged(source: Source, shape: tuple[int, int], edges: Sequence[float] = ()) -> LazyArray:
    """A source, or its part within a top, bottom, left and right edge, averaged to a shape."""
    y0, y1, x0, x1 = edges or (0, source.shape[0], 0, source.shape[1])
    step_y, step_x = (y1 - y0) / shape[0], (x1 - x0) / shape[1]
    opaque = source.data.shape[-1] != 4 and source.data.dtype.kind != "f" and source.mask is None
    channels = 3 if opaque else 4

    def compute(window: Window) -> Array:
        rows = (y0 + np.arange(window.top, window.bottom + 1) * step_y).clip(0, source.shape[0])
        columns = (x0 + np.arange(window.left, window.right + 1) * step_x).clip(0, source.shape[1])
        top, left = int(rows[0]), int(columns[0])
        tile = source.read(Window(top, int(np.ceil(rows[-1])), left, int(np.ceil(columns[-1]))))
        valid = np.ones((0, 0), bool) if tile.valid is None else tile.valid
        out = np.empty((*window.shape, channels), np.uint8)
        _average(tile.rgb.reshape(len(tile.rgb), -1), valid, rows - top, columns - left, out)
        return out

    rows, columns = _block((math.ceil(y1 - y0), math.ceil(x1 - x0)), shape)
    return LazyArray(shape, np.dtype(np.uint8), compute, (channels,), (max(rows // 4, 1), columns))


@kernel
def _average(pixels: Array, valid: Array, rows: Array, columns: Array, out: Array) -> None:
    """The mean of the valid pixels between fractional row and column edges."""
    width = pixels.shape[1] // 3
    sums, cover = np.empty(3 * width, np.float32), np.empty(width, np.float32)
    for y in range(out.shape[0]):
        sums[:], cover[:] = 0, 0
        for row in range(int(rows[y]), int(np.ceil(rows[y + 1]))):
            share, line = np.float32(min(row + 1, rows[y + 1]) - max(row, rows[y])), pixels[row]
            if valid.size == 0:
                for i in range(3 * width):
                    sums[i] += share * np.float32(line[i])
                cover += share
            else:
                for i in range(3 * width):
                    sums[i] += share * np.float32(line[i] * valid[row, i // 3])
                for i in range(width):
                    cover[i] += share * valid[row, i]
        for x in range(out.shape[1]):
            red = green = blue = area = 0.0
            for column in range(int(columns[x]), int(np.ceil(columns[x + 1]))):
                part, i = min(column + 1, columns[x + 1]) - max(column, columns[x]), 3 * column
                red, green = red + part * sums[i], green + part * sums[i + 1]
                blue, area = blue + part * sums[i + 2], area + part * cover[column]
            scale = 1 / max(area, 1e-9)
            out[y, x, 0], out[y, x, 1] = red * scale + 0.5, green * scale + 0.5
            out[y, x, 2] = blue * scale + 0.5
            if out.shape[2] == 4:
                full = (rows[y + 1] - rows[y]) * (columns[x + 1] - columns[x])
                out[y, x, 3] = 255 if 2 * area >= full else 0

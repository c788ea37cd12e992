"""Weighted histograms: what both methods learn from."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.base.jit import kernel
from napari_hueseg.base.types import Array
from napari_hueseg.color.circle import TURN

HUE_BINS = 360


class Colours(NamedTuple):
    """(3, n) float32 RGB colours and the number of sampled pixels that each stands for."""

    rgb: Array
    counts: Array


class Histogram(NamedTuple):
    """The occupied bins of one channel: their mean values, rising, and their weights."""

    values: Array
    weights: Array


def count_colours(rgb: Array, drop: int = 0) -> Colours:
    """Pool (3, n) whole-number colours that differ only in their lowest ``drop`` bits."""
    levels = rgb.astype(np.int64)
    coarse = levels >> drop
    # The bin in the upper bits and the colour in the lower: one plain sort groups them.
    return Colours(*_pool(np.sort(_packed(coarse) << 24 | _packed(levels))))


def intensity_histogram(intensity: Array, weights: Array) -> Histogram:
    """One bin for each value that the mean of three 8-bit levels can take."""
    return _histogram(intensity, weights, np.rint(intensity * 3))


def hue_histogram(hue: Array, weights: Array) -> Histogram:
    """Bins of one degree. Colours with no hue are left out."""
    has_hue = ~np.isnan(hue)
    hue = hue[has_hue].astype(float) % TURN
    return _histogram(hue, weights[has_hue], hue * (HUE_BINS / TURN))


def _histogram(values: Array, weights: Array, bins: Array) -> Histogram:
    bins = bins.astype(np.intp)
    mass, moment = np.bincount(bins, weights), np.bincount(bins, weights * values)
    used = mass > 1e-9 * weights.sum()
    return Histogram(moment[used] / mass[used], mass[used].astype(float))


def _packed(levels: Array) -> Array:
    return np.asarray(levels[0] << 16 | levels[1] << 8 | levels[2])


@kernel
def _pool(keys: Array) -> tuple[Array, Array]:
    size = 1
    for i in range(1, keys.size):
        size += keys[i] >> 24 != keys[i - 1] >> 24
    sums, counts = np.zeros((3, size)), np.zeros(size)
    place = 0
    for i in range(keys.size):
        place += i > 0 and keys[i] >> 24 != keys[i - 1] >> 24
        counts[place] += 1
        for channel in range(3):
            sums[channel, place] += keys[i] >> 8 * (2 - channel) & 255
    means = np.empty((3, size), np.float32)
    for channel in range(3):
        for i in range(size):
            means[channel, i] = sums[channel, i] / counts[i]
    return means, counts

"""Weighted histograms: what both methods learn from."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image.color.circle import TURN

HUE_BINS = 360


class Colours(NamedTuple):
    """(3, n) float32 RGB colours and the number of sampled pixels that each stands for."""

    rgb: Array
    counts: Array


class Histogram(NamedTuple):
    """The occupied bins of one channel: their mean values, rising, and their weights."""

    values: Array
    weights: Array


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

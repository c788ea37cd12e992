"""The main hue families of an image: section 2.3 of Lucchese and Mitra.

The paper gives no smoothing width, fitting window or constant for the aperture. Those below are
this package's.
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image.color.circle import TURN
from napari_hueseg.methods.histogram import HUE_BINS

AREA_ABOVE_LEVEL = 0.8
#: The width that resolves what a person would call two hues, and a wider one, at which a peak
#: seldom has a shoulder that a few pixels would make a peak of its own.
FINE_DEGREES, STEADY_DEGREES = 3, 6
WINDOW_DEGREES = 5
#: Aperture in degrees times |a|, for a histogram of area 1 in bins of a degree. It gives a lone
#: Gaussian peak with σ = 7° the sector ±2σ.
APERTURE_CONSTANT = 0.015
APERTURE_DEGREES = (10, 60)


class HuePeaks(NamedTuple):
    """The smoothed hue histogram and its sectors. Angles are in radians."""

    histogram: Array
    level: float
    hues: Array
    apertures: Array


def find_hue_peaks(hue: Array, weights: Array, smoothing: int = FINE_DEGREES) -> HuePeaks:
    """Peaks above the level, each with the aperture of its sector."""
    histogram = smoothed_histogram(hue, weights, smoothing)
    level = level_holding(histogram, AREA_ABOVE_LEVEL)
    rises, falls = histogram > np.roll(histogram, 1), histogram >= np.roll(histogram, -1)
    peaks = np.flatnonzero(rises & falls & (histogram >= level))
    degrees = APERTURE_CONSTANT / np.maximum(np.abs(parabola_curvatures(histogram, peaks)), 1e-12)
    return HuePeaks(
        histogram,
        level,
        (peaks + 0.5) * TURN / HUE_BINS,
        np.radians(degrees.clip(*APERTURE_DEGREES)),
    )


def smoothed_histogram(hue: Array, weights: Array, smoothing: int) -> Array:
    """The hue histogram, low-passed around the circle and scaled to an area of 1."""
    bins = (hue * (HUE_BINS / TURN)).astype(np.intp) % HUE_BINS
    reach = 4 * smoothing
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / smoothing) ** 2)
    smooth = np.convolve(np.pad(np.bincount(bins, weights, HUE_BINS), reach, "wrap"), bell, "valid")
    return np.asarray(smooth / (smooth.sum() or 1))


def level_holding(histogram: Array, area: float) -> float:
    """The highest level such that the bins at or above it hold ``area`` of the histogram."""
    falling = np.sort(histogram)[::-1]
    return float(falling[np.searchsorted(np.cumsum(falling), area * falling.sum())])


def parabola_curvatures(histogram: Array, peaks: Array) -> Array:
    """The ``a`` of the least-squares parabola a·h² + b·h + c around each peak."""
    offsets = np.arange(-WINDOW_DEGREES, WINDOW_DEGREES + 1)
    square = offsets**2 - np.mean(offsets**2)  # orthogonal to the other two terms
    return np.asarray(histogram[(peaks[:, None] + offsets) % HUE_BINS] @ square / (square @ square))

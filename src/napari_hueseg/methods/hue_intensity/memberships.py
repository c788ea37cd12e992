"""Fuzzy memberships of intensity and hue: section 4 of Zhang and Wang."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image.color import hsi
from napari_hueseg.image.color.circle import TURN

#: The saturation, in 8-bit levels, from which a hue has full weight. Noise and a lamp's tint
#: move a grey by a few levels, which at this radius turns the hue by about ten degrees.
FULL_HUE = 24.0


class Fuzzy(NamedTuple):
    """The centres found on the two histograms, and the memberships that they define."""

    intensity_centres: Array
    hue_centres: Array
    #: Whether hue memberships fade to equal as a colour nears grey.
    fade: bool

    def of_intensity(self, rgb: Array) -> Array:
        """(centres, n) grades for (3, n) colours."""
        return intensity_memberships(hsi.intensity(rgb), self.intensity_centres)

    def of_hue(self, rgb: Array) -> Array:
        """(centres, n) grades for (3, n) colours."""
        hue, saturation = hsi.hue_saturation(rgb)
        grades = hue_memberships(hue, self.hue_centres)
        if self.fade:
            equal = np.float32(1 / len(grades))
            grades = equal + (grades - equal) * hue_weight(saturation)
        return grades


def hue_weight(saturation: Array) -> Array:
    """How much a colour's hue counts, from 0 for a grey to 1."""
    return np.asarray(np.minimum(saturation / FULL_HUE, 1) ** 2)


def intensity_memberships(intensity: Array, centres: Array) -> Array:
    """1 at a class's centre, falling straight to 0 at its neighbours', flat past the outer ones."""
    return _triangles(np.interp(intensity, centres, np.arange(len(centres))), len(centres))


def hue_memberships(hue: Array, centres: Array) -> Array:
    """The same around the circle. A colour with no hue belongs equally to every class."""
    if (count := len(centres)) < 2:
        return np.ones((1, len(hue)), np.float32)
    knots = np.concatenate([centres[-1:] - TURN, centres, centres[:1] + TURN])
    grades = _triangles(np.interp(hue, knots, np.arange(count + 2)), count + 2)
    grades[1] += grades[-1]
    grades[-2] += grades[0]
    grades[:, np.isnan(hue).nonzero()[0]] = 1 / count
    return grades[1:-1]


def _triangles(positions: Array, count: int) -> Array:
    """Share each point between the two classes that its fractional class index lies between."""
    grades = (1 - np.abs(positions - np.arange(float(count))[:, None])).astype(np.float32)
    return np.asarray(np.maximum(grades, 0, out=grades))

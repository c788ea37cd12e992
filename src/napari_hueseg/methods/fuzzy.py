"""Fuzzy memberships of intensity and hue: section 4 of Zhang and Wang."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.image.color import hsi
from napari_hueseg.image.color.circle import TURN

#: The saturation, in 8-bit levels, from which a hue is fully believed. Noise and a lamp's tint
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
            grades = equal + (grades - equal) * hue_belief(saturation)
        return grades


def hue_belief(saturation: Array) -> Array:
    """How far a colour's hue is believed, from 0 for a grey to 1."""
    return np.asarray(np.minimum(saturation / FULL_HUE, 1) ** 2)


def intensity_memberships(intensity: Array, centres: Array) -> Array:
    """1 at a class's centre, falling straight to 0 at its neighbours', flat past the outer ones."""
    classes = np.arange(len(centres))
    return _triangles(np.interp(intensity, centres, classes), len(centres))


def hue_memberships(hue: Array, centres: Array) -> Array:
    """The same around the circle. A colour with no hue belongs equally to every class."""
    if not len(centres):
        return np.ones((1, len(hue)), np.float32)
    knots = np.concatenate([centres[-1:] - TURN, centres, centres[:1] + TURN])
    return _triangles(np.interp(hue, knots, np.arange(-1, len(centres) + 1)), len(centres))


@kernel
def _triangles(positions: Array, count: int) -> Array:
    """Share each point between the two classes that its fractional class index lies between."""
    grades = np.zeros((count, positions.size), np.float32)
    for i in range(positions.size):
        if np.isnan(positions[i]):
            for j in range(count):
                grades[j, i] = 1 / count
        else:
            below = int(np.floor(positions[i]))
            grades[below % count, i] += below + 1 - positions[i]
            grades[(below + 1) % count, i] += positions[i] - below
    return grades

"""Arithmetic on the hue circle: section 3 of Zhang and Wang. Angles are radians in [0, 2π)."""

import numpy as np
from numpy.typing import ArrayLike

from napari_hueseg.core.types import Array

TURN = 2 * np.pi


def distance(first: ArrayLike, second: ArrayLike) -> Array:
    """Length of the shorter arc between two hues (equation 3)."""
    return np.asarray(np.abs(directed_distance(first, second)))


def directed_distance(first: ArrayLike, second: ArrayLike) -> Array:
    """The shorter turn from ``first`` to ``second``, positive anticlockwise (equation 4)."""
    step = np.subtract(second, first)
    return np.asarray(step - TURN * np.round(step / TURN))


def in_interval(hues: ArrayLike, first: float, second: float) -> Array:
    """Whether each hue lies on the shorter arc between ``first`` and ``second`` (equation 7)."""
    return distance(midpoint(first, second), hues) <= distance(first, second) / 2 + 1e-9


def midpoint(first: float, second: float) -> float:
    """The middle of the shorter arc between two hues (equations 8 and 9)."""
    return float((first + directed_distance(first, second) / 2) % TURN)


def centre(hues: Array, weights: Array, first: float, second: float) -> float:
    """The hue whose directed distances to ``hues`` sum to zero (equations 10 and 11).

    The hues lie on one of the arcs from ``first`` to ``second``. The paper needs only the shorter
    one. A cluster that spans over half the circle lies on the other, with the opposite midpoint.
    """
    middle = midpoint(first, second)
    if not in_interval(hues, first, second).all():
        middle += np.pi
    return float(
        (middle + (weights * directed_distance(middle, hues)).sum() / weights.sum()) % TURN
    )

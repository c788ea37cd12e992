"""How one slide's colours differ from another's: a lamp, a turn of hue and a strength of stain.

The search compares which colours occur, and hardly how much there is of each. A slide with far more
bone, or with none, is therefore not mistaken for a different stain.
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.classify import features
from napari_hueseg.classify.colours import Restaining
from napari_hueseg.core.types import Array
from napari_hueseg.methods.kmeans import class_means, kmeans
from napari_hueseg.methods.linear import Linear

LANDMARKS = 24
#: The limits of the search. Past them, one stain could be turned into another.
MAX_TURN, MAX_STRENGTH = np.radians(48), np.exp(1.05)
#: The usual size of each kind of change between batches, which the search leans towards.
_USUAL_TURN, _USUAL_LOG_STRENGTH, _USUAL_LOG_LAMP = np.radians(25), 0.5, 0.15
#: What a change of the usual size costs, and how near in cost a drift must be to count as a rival.
CAUTION, _RIVAL = 0.11, 0.05
#: A change of exposure, however large, counts as no more than this many usual changes.
EXPOSURE = 2.0
_TURNS, _LOG_STRENGTHS = (
    grid.ravel()
    for grid in np.meshgrid(
        np.linspace(-1, 1, 17) * MAX_TURN, np.linspace(-1, 1, 15) * np.log(MAX_STRENGTH)
    )
)
#: Colours closer than this, in 8-bit levels, are much the same to the search.
TOLERANCE = 20.0
#: Roughness changes with focus and scanner, so it counts for half.
_AXIS_WEIGHTS = np.array([1, 1, 1, 0.5], np.float32)


class Palette(NamedTuple):
    """A slide's lamp, its (4, n) landmark features, and their weights, which sum to 1."""

    lamp: Array
    points: Array
    weights: Array
    glass: tuple[float, float, float] | None = None

    @classmethod
    def of(cls, sample: Array, glass: tuple[float, float, float] | None = None) -> Palette:
        """From sampled features."""
        brightest = sample[:, sample[0] >= np.quantile(sample[0], 0.98)]
        lamp = features.to_rgb(brightest.mean(axis=1, keepdims=True))[:, 0].clip(0, 255)
        points, ones = sample * _AXIS_WEIGHTS[:, None], np.ones(sample.shape[1])
        few = slice(None, None, max(len(ones) // 2048, 1))
        centres = kmeans(points[:, few], ones[few].copy(), LANDMARKS)
        means, counts = class_means(sample, ones, Linear.nearest(centres).classify(points))
        return cls(lamp, means.T, np.sqrt(counts) / np.sqrt(counts).sum(), glass)


class Drift(NamedTuple):
    """Optical densities, turned about the grey axis and scaled, under another lamp."""

    lamp_before: Array
    lamp_after: Array
    turn: float
    strength: float
    #: How badly it explains the slide: 0 for the taught slide itself.
    cost: float = 0.0

    def __call__(self, points: Array) -> Array:
        """Where (4, n) features of the taught slide lie on this one."""
        lamps = self.lamp_before, self.lamp_after
        return _moved(points, *lamps, np.array([self.turn]), np.array([self.strength]))[:, 0]

    @property
    def undone(self) -> Restaining:
        """What takes this slide's colours back to the taught one's."""
        return Restaining.between(self.lamp_after, self.lamp_before, -self.turn, 1 / self.strength)

    @property
    def at_limit(self) -> bool:
        strength = abs(np.log(self.strength) / np.log(MAX_STRENGTH))
        return bool(max(abs(self.turn) / MAX_TURN, strength) > 0.99)

    @property
    def explanation(self) -> str:
        strength, degrees = round(self.strength, 1), round(abs(np.degrees(self.turn)))
        if (strength, degrees) == (1, 0):
            return "The stain is like the taught slide's."
        changes = [f"is {strength} times as strong"] if strength != 1 else []
        changes += [f"has its hue turned by {degrees}°"] if degrees else []
        return f"Against the taught slide, the stain {' and '.join(changes)}."


def rank_drifts(
    taught: Palette, seen: Palette, caution: float = CAUTION, exposure: float = EXPOSURE
) -> list[Drift]:
    """The drift that best explains a slide, followed by those that do so nearly as well."""
    # The brightest colour is the lamp only if the field has glass, so also try an unchanged lamp.
    shared = np.maximum(taught.lamp, seen.lamp)
    lamps = [(taught.lamp, seen.lamp), (shared, shared)]
    if taught.glass and seen.glass:
        lamps.append((np.array(taught.glass), np.array(seen.glass)))
    strengths = np.exp(_LOG_STRENGTHS)
    surprise = (_TURNS / _USUAL_TURN) ** 2 + (_LOG_STRENGTHS / _USUAL_LOG_STRENGTH) ** 2
    costs = []
    for index, (before, after) in enumerate(lamps):
        misfit = gaps(_moved(taught.points, before, after, _TURNS, strengths), seen.points)
        both_ways = np.log1p(misfit.min(axis=1)) @ seen.weights
        both_ways += np.log1p(misfit.min(axis=2)) @ taught.weights
        steps = np.log((after + 1) / (before + 1)) / _USUAL_LOG_LAMP
        lamp_change = steps.var() + min(steps.mean() ** 2, exposure)
        seen_on_glass = index == 2
        costs.append(both_ways + caution * (surprise + (0 if seen_on_glass else lamp_change)))
    cost = np.concatenate(costs)
    best = cost.argsort(kind="stable")[:16]
    places = zip(*np.divmod(best[cost[best] <= cost.min() + _RIVAL], len(_TURNS)), strict=True)
    return [
        Drift(lamps[i][0], lamps[i][1], _TURNS[j], strengths[j], costs[i][j]) for i, j in places
    ]


def gaps(first: Array, second: Array) -> Array:
    """Squared distances, in tolerances, from (4, ..., m) to (4, n) features: (..., m, n)."""
    a = np.moveaxis(first, 0, -1) * (_AXIS_WEIGHTS / TOLERANCE)
    b = (second.T * (_AXIS_WEIGHTS / TOLERANCE)).astype(np.float32)
    return np.asarray(np.maximum((a * a).sum(-1)[..., None] + (b * b).sum(-1) - 2 * a @ b.T, 0))


def _moved(points: Array, before: Array, after: Array, turns: Array, strengths: Array) -> Array:
    """(4, drifts, n) features."""
    density = -np.log((features.to_rgb(points).clip(0) + 2) / (before[:, None] + 2))[:, None]
    grey = density.mean(axis=0)
    sideways = (np.roll(density, 1, axis=0) - np.roll(density, -1, axis=0)) / np.sqrt(3)
    turned = grey + (density - grey) * np.cos(turns)[:, None] + sideways * np.sin(turns)[:, None]
    rgb = ((after[:, None, None] + 2) * np.exp(-turned * strengths[:, None]) - 2).clip(0, 255)
    return features.from_rgb(rgb, np.broadcast_to(points[3], rgb.shape[1:]))

"""What a fit assumes beyond its dabs: the classes of other places, and where its threshold lies."""

import numpy as np

from napari_hueseg.classify import settings
from napari_hueseg.classify.lesson import THIRDS
from napari_hueseg.classify.sample import Typical
from napari_hueseg.classify.settings import Settings
from napari_hueseg.classify.stain.adaptation import Adapted
from napari_hueseg.core.types import Array

#: A class with less than about this share of a slide says little of where its scores lie.
_ABSENT = 0.02


def first_guesses(scores: Array, shares: Array) -> Array:
    """From -1 to 1, for places with these scores by the dabs alone.

    Dabs are about as many for a rare class as for a common one, which lets the rare one spread.
    """
    doubt, rarity, sharpness = settings.GUESSING
    scores = scores / np.sqrt(shares @ scores**2 + 1e-4)  # dabs that conflict bring all nearer 0
    odds = 2 * np.arctanh(0.99 * shares @ np.tanh(2.4 * scores))
    return np.tanh(sharpness * (scores - doubt + rarity * odds))  # type: ignore[no-any-return]


def bias(scores: Array, shares: Array, chosen: Settings) -> Array:
    """What is added to every score of a slide whose typical places have these."""
    inside = shares * (1 + np.tanh(4 * scores)) / 2
    # The mean scores of the class and of the rest. One that is absent counts as 1 or -1.
    upper = (inside @ scores + _ABSENT) / (np.sum(inside) + _ABSENT)
    lower = ((shares - inside) @ scores - _ABSENT) / (1 - np.sum(inside) + _ABSENT)
    return chosen.lean - chosen.centring * (upper + lower) / 2  # type: ignore[no-any-return]


def glass(adapted: Adapted) -> Typical:
    """The palest places, which are of the rest. Their shares fade as the class's dabs come near."""
    places, shares = adapted.places
    darkness = np.mean(places[:, :3], axis=1)
    dabbed = np.min(np.mean(adapted.dabs[adapted.signs > 0][:, THIRDS - 1, :3], axis=1))
    unit, palest = np.sqrt(shares @ (darkness - shares @ darkness) ** 2 + 1e-4), np.min(darkness)
    gap = (dabbed - palest) / (unit + 0.3 * np.abs(dabbed))  # a solid section may show no glass
    weights = shares * np.exp(-4 * (darkness - palest) / unit)
    weights = weights / np.sum(weights)
    kept = weights > 1e-3
    return Typical(places[kept], weights[kept] * (np.tanh(np.maximum(gap, 0) ** 2) ** 2 + 1e-6))

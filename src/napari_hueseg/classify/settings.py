"""The settings of a fit: for a taught slide, for a strange one, and for colour alone.

On a taught slide the dabs are followed closely. On a strange one nothing is very like a dab, so the
fit is smoother, and leans on typical places and on what a stain changes least.
"""

from typing import NamedTuple

import numpy as np


class Settings(NamedTuple):
    """All are positive, so that a slide can lie anywhere between two sets of them."""

    #: What each scale, and each kind of plane, counts for before the dabs have had their say.
    scales: tuple[float, ...]
    shares: float
    colour: float
    grain: float
    shape: float
    #: What the direction that best parts the dabs counts for, beside all of those.
    direction: float
    #: How quickly likeness falls with squared distance, where two places are about 1 apart.
    context_rate: float
    colour_rate: float
    #: The parts of likeness: colour alone, context alone, and both together.
    mix: tuple[float, ...]
    #: How loosely the dabs are fitted.
    ridge: float
    #: A taught slide's typical places, and this slide's, count as this many dabs would at ridge 1.
    typical: float
    unmarked: float
    #: At 1, the typical places of a rare class count for as much as those of a common one.
    balance: float
    #: How quickly an unmarked place's class becomes certain as its score grows.
    sharpness: float
    #: The gain for the logarithm of how much a shade is among a class's dabs, and how quickly that
    #: falls with distance. If no dab of fat is pink, pink is not fat, whatever lies around it.
    support: float
    support_rate: float
    #: The gain for the logarithm of a class's share of the slide. Dabs are about as many for a
    #: rare class as for a common one, which would let the rare one spread.
    commonness: float
    #: The share of the step between two slides that is followed: by a pixel's colour, by the
    #: colours around it, and by grain and shapes.
    following: tuple[float, ...]

    def towards(self, other: Settings, share: float) -> Settings:
        pairs = zip(map(np.asarray, self), map(np.asarray, other), strict=True)
        return Settings(*((a ** (1 - share) * b**share).tolist() for a, b in pairs))


TAUGHT = Settings(
    scales=(0.3, 0.27, 0.43),
    shares=0.32,
    colour=0.3,
    grain=0.26,
    shape=0.0085,
    direction=0.28,
    context_rate=2.0,
    colour_rate=0.28,
    mix=(1.3, 0.38, 0.48),
    ridge=0.18,
    typical=20,
    unmarked=250,
    balance=0.2,
    sharpness=16,
    support=0.04,
    support_rate=1.25,
    commonness=0.01,
    following=(0.2, 1, 0.8),
)
STRANGE = Settings(
    scales=(0.17, 0.26, 0.55),
    shares=0.22,
    colour=0.39,
    grain=0.17,
    shape=0.02,
    direction=0.067,
    context_rate=0.16,
    colour_rate=0.1,
    mix=(0.17, 0.57, 1.1),
    ridge=0.68,
    typical=150,
    unmarked=250,
    balance=0.87,
    sharpness=16,
    support=0.025,
    support_rate=0.47,
    commonness=0.01,
    following=(0.47, 0.55, 0.85),
)
BY_COLOUR = TAUGHT._replace(
    colour_rate=0.3, mix=(1, 0, 0), ridge=0.2, unmarked=50, sharpness=6, commonness=0.03
)

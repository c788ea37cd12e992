"""The constants of the fit. ``benchmarks/fit_settings.py`` finds them by gradient descent.

On a taught slide the dabs are followed closely. On an unfamiliar one nothing is very like a dab, so
the fit is smoother and leans on the typical places. Most slides lie between the two.
"""

from typing import NamedTuple


class Matching(NamedTuple):
    """How the places of two slides are paired, and how the map between their stains is fitted."""

    #: The precision of a pair's colours in the first round and in the last, and of its textures.
    first: float
    last: float
    texture: float
    #: The power by which the variances of colour are evened out.
    whitening: float
    #: At 0 a kind of place is paired as often as it occurs; when large, however rare its partner is.
    balance: float
    #: The weight of a pair of the two whites.
    white: float
    #: The share of the variance below which a direction of colour is left as it is.
    ridge: float
    #: The prior against turning the colours, in units of that ridge.
    turn: float


class Settings(NamedTuple):
    """All are positive, so that a slide can lie anywhere between two sets of them."""

    #: The weight in a distance of each of ``columns.KINDS``, and of each scale.
    kinds: tuple[float, ...]
    scales: tuple[float, ...]
    #: The weight of the linear discriminant of the dabs, and its ridge.
    discriminant: float
    discriminant_ridge: float
    #: How quickly similarity falls with the distance between contexts, and between colours.
    context_rate: float
    colour_rate: float
    #: The power by which the variances of a pixel's colour are evened out.
    whitening: float
    #: The size of the terms in colour alone, and in context alone, beside those in both.
    colour_alone: float
    context_alone: float
    #: How loosely the dabs are fitted.
    ridge: float
    #: The weight of all typical places together, and how quickly their class becomes certain.
    typical: float
    sharpness: float
    #: The gain for the log odds of a class on the slide. Dabs are about as many for a rare class
    #: as for a common one, which would let the rare one spread.
    prior: float
    #: The odds with which a step in texture from one slide to another is put down to the scanner.
    following: float

    def towards(self, other: Settings, share: float) -> Settings:
        """The geometric interpolation."""

        def between(a: float, b: float) -> float:
            return a ** (1 - share) * b**share  # type: ignore[no-any-return]

        pairs = zip(self, other, strict=True)
        mixed = (tuple(map(between, a, b, strict=True)) if type(a) is tuple else between(a, b) for a, b in pairs)  # type: ignore[arg-type]
        return Settings(*mixed)  # type: ignore[arg-type]


MATCHING = Matching(
    first=1.4, last=7.7, texture=2.5, whitening=0.6, balance=0.9, white=0.08, ridge=0.003, turn=3.0
)
TAUGHT = Settings(
    kinds=(2.8, 0.15, 0.3, 0.4, 0.3, 0.3, 0.12, 0.3, 0.06),
    scales=(0.3, 1.0, 1.5, 1.4),
    discriminant=0.3,
    discriminant_ridge=0.006,
    context_rate=0.9,
    colour_rate=0.5,
    whitening=0.2,
    colour_alone=1.6,
    context_alone=1.1,
    ridge=3.0,
    typical=60.0,
    sharpness=9.0,
    prior=0.02,
    following=5.0,
)
UNFAMILIAR = Settings(
    kinds=(1.3, 0.2, 0.8, 0.23, 1.1, 0.9, 0.14, 0.7, 0.16),
    scales=(0.7, 1.0, 3.4, 2.0),
    discriminant=0.04,
    discriminant_ridge=0.004,
    context_rate=0.24,
    colour_rate=0.23,
    whitening=0.2,
    colour_alone=1.0,
    context_alone=1.2,
    ridge=2.0,
    typical=700.0,
    sharpness=14.0,
    prior=0.01,
    following=0.6,
)

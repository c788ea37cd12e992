"""The constants of the fit. ``benchmarks/fit_settings.py`` finds them by gradient descent.

A few were then moved by hand, as ``docs/benchmarks/teaching.md`` says.

On a taught slide the dabs are followed closely. On an unfamiliar one nothing is very like a dab, so
the fit is smoother and leans on the typical places. Most slides lie between the two.
"""

from typing import NamedTuple


class Matching(NamedTuple):
    """How the places of two slides are paired, and how the map between their stains is fitted."""

    #: The precision within which colours are one, and the share below which a colour is rare.
    evening_rate: float
    rare: float
    #: How sharply the best of three first guesses is preferred.
    decisiveness: float
    #: The precision of a pair's colours in the first round and in the last, and of its textures.
    precision: tuple[float, float]
    texture: float
    #: The power by which the variances of colour are evened out.
    whitening: float
    #: At 0 a kind of place is paired as often as it occurs; when large, whatever the shares.
    balance: float
    #: A place with less than this similarity to the other slide has no partner.
    unpaired: float
    #: The share of the variance below which a direction of colour is left as it is, first and last.
    ridge: tuple[float, float]
    #: The prior against turning the colours, in units of that ridge.
    turn: float
    #: The loss in log similarity at which the moments of the whole slides are followed halfway.
    tolerance: float


class Guessing(NamedTuple):
    """How the taught slides' typical places get their classes from a fit to the dabs alone."""

    #: What is taken off each score, and the gain for the log odds of the class among them.
    doubt: float
    rarity: float
    #: How quickly a class becomes certain.
    sharpness: float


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
    #: Context counts half where colour alone mispredicts about this many dabs, in a fit with that
    #: ridge. It counts as if colour mispredicted at least the floor.
    colour_enough: float
    colour_ridge: float
    context_floor: float
    #: How loosely the dabs are fitted.
    ridge: float
    #: The weight of all typical places together.
    typical: float
    #: The weight of the palest places together, which users seldom dab.
    glass: float
    #: What is added to every score.
    lean: float
    #: How far the threshold moves to halfway between the slide's own scores for the two sides.
    centring: float
    #: The odds with which a step in texture from one slide to another is put down to the scanner.
    following: float

    def towards(self, other: Settings, share: float) -> Settings:
        """The geometric interpolation."""

        def between(a: object, b: object) -> object:
            if isinstance(a, tuple) and isinstance(b, tuple):
                return tuple(map(between, a, b, strict=True))
            return a ** (1 - share) * b**share  # type: ignore[operator]

        return Settings._make(map(between, self, other, strict=True))


MATCHING = Matching(
    evening_rate=2.3,
    rare=0.23,
    decisiveness=4.0,
    precision=(12.0, 76.0),
    texture=8.0,
    whitening=0.31,
    balance=1.9,
    unpaired=0.0075,
    ridge=(0.07, 0.004),
    turn=12.0,
    tolerance=0.06,
)
GUESSING = Guessing(doubt=0.24, rarity=0.075, sharpness=11.0)
TAUGHT = Settings(
    kinds=(3.1, 0.12, 0.49, 0.56, 0.63, 0.087, 0.12, 0.39, 0.11),
    scales=(1.2, 1.7, 2.2, 1.2),
    discriminant=0.12,
    discriminant_ridge=0.0052,
    context_rate=1.1,
    colour_rate=0.13,
    whitening=0.15,
    colour_alone=6.0,
    context_alone=0.84,
    colour_enough=0.22,
    colour_ridge=0.088,
    context_floor=0.062,
    ridge=1.2,
    typical=18.0,
    glass=4.0,
    lean=0.055,
    centring=0.066,
    following=15.0,
)
UNFAMILIAR = Settings(
    kinds=(7.0, 0.065, 0.36, 0.088, 3.9, 0.31, 0.12, 2.6, 0.45),
    scales=(2.0, 0.73, 6.5, 1.0),
    discriminant=0.0095,
    discriminant_ridge=0.0023,
    context_rate=0.085,
    colour_rate=0.18,
    whitening=0.19,
    colour_alone=1.1,
    context_alone=1.6,
    colour_enough=0.22,
    colour_ridge=0.14,
    context_floor=0.049,
    ridge=0.46,
    typical=2600.0,
    glass=50.0,
    lean=0.085,
    centring=0.79,
    following=0.45,
)

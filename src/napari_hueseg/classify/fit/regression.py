"""One class against others, by kernel ridge regression on a pixel's colour and its context.

A score is linear in the colour, with coefficients that vary with the context, plus a quadratic in
the colour alone. Colours are first projected on a sphere, so that no score grows without bound.

Dabs lie where the mask was wrong, so they are mostly odd places. The fit is therefore repeated with
the taught slides' typical places, in the classes that the dabs give them.
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.classify import settings
from napari_hueseg.classify.features import columns
from napari_hueseg.classify.features.distances import farthest_points, principal_axes, similarity
from napari_hueseg.classify.lesson import THIRDS
from napari_hueseg.classify.settings import Settings
from napari_hueseg.classify.stain.adaptation import Adapted, mapped
from napari_hueseg.classify.stain.matching import whitening_of
from napari_hueseg.core.types import Array

#: The places that a context is compared with (Nyström). All dabs are fitted, however many they are.
CENTRES = 64
#: Contexts are compared along this many principal axes. More gain nothing.
_COORDINATES = 18
#: A typical place becomes a centre before a dab only if it fills a much larger gap.
_TYPICAL_AS_CENTRE = 0.15
#: The power by which the variances of the colour around a place are evened out.
_WHITENING = 0.6
#: A class with less than about this share of a slide says little of where its scores lie.
_ABSENT = 0.02
#: The terms in colour: 1 and the four coordinates on the sphere. Then the pairs of those.
TERMS = 5
PAIRS = np.triu_indices(TERMS)
_PAIR_WEIGHTS = np.where(np.equal(*PAIRS), 1, np.sqrt(2))

_COUNTS = np.array([kind.stop - kind.start for kind in columns.KINDS])
#: Shares a kind's weight among its planes. A colour's three have a variance of 1 together.
_SHARING = np.repeat(np.diag(1 / np.r_[1, _COUNTS[1:]]), _COUNTS, axis=1)
_IS_COLOUR = columns.IS_COLOUR[3:]


class Scorer(NamedTuple):
    """A fit, in one slide's own stain. A score is about 1 for the class and -1 for the others."""

    #: A density goes to the sphere from ``density @ colour_matrix + colour_offset``.
    colour_matrix: Array
    colour_offset: Array
    #: The coordinates of a context are ``context @ projection + origin``.
    projection: Array
    origin: Array
    centres: Array
    #: (centres, ``TERMS``): what similarity to a centre adds to the coefficient of each term.
    slopes: Array
    #: The coefficient of each of the ``PAIRS``.
    quadratic: Array

    def coordinates(self, features: Array) -> Array:
        return features[:, 3:] @ self.projection + self.origin  # type: ignore[no-any-return]

    def __call__(self, features: Array) -> Array:
        """The scores of (n, ``SIZE``) features."""
        terms = _terms(features[:, :3] @ self.colour_matrix + self.colour_offset)
        linear = similarity(self.coordinates(features), self.centres) @ self.slopes
        return np.sum(linear * terms, axis=1) + _pairs(terms) @ self.quadratic  # type: ignore[no-any-return]


def fitted(adapted: Adapted, with_glass: bool) -> Scorer:
    """The wanted dabs against the others, and against bare glass if asked."""
    # The typical places take the classes that they had when the user saw their slides' masks.
    chosen, (places, shares) = adapted.settings, adapted.taught
    scores = _solved(adapted, with_glass, settings.TAUGHT, None)(places)
    # Dabs are about as many for a rare class as for a common one, which lets the rare one spread.
    guesses = np.tanh(
        chosen.sharpness * (scores - chosen.doubt + chosen.rarity * _odds(scores, shares))
    )
    scorer = _solved(adapted, with_glass, chosen, guesses)
    scores, shares = scorer(adapted.slide.features), adapted.slide.shares
    bias = (
        chosen.lean
        + chosen.prior * _odds(scores, shares)
        - chosen.centring * _middle(scores, shares)
    )
    # The map from the slide to the common stain becomes part of the fit.
    shift = mapped(np.zeros((1, columns.SIZE)), adapted.matrix, adapted.offset)[0]
    linear = mapped(np.eye(columns.SIZE), adapted.matrix, np.zeros(3))
    return scorer._replace(
        colour_matrix=adapted.matrix @ scorer.colour_matrix,
        colour_offset=adapted.offset @ scorer.colour_matrix + scorer.colour_offset,
        projection=linear[3:, 3:] @ scorer.projection,
        origin=shift[3:] @ scorer.projection + scorer.origin,
        quadratic=scorer.quadratic + bias * (np.arange(len(_PAIR_WEIGHTS)) == 0),
    )


def _odds(scores: Array, shares: Array) -> Array:
    """The log odds of the class among some places."""
    return 2 * np.arctanh(0.99 * shares @ np.tanh(4 * scores))  # type: ignore[no-any-return]


def _middle(scores: Array, shares: Array) -> Array:
    """Halfway between the mean scores of the class and of the rest. An absent one counts as ±1."""
    inside = shares * (1 + np.tanh(4 * scores)) / 2
    sides = (inside, 1), (shares - inside, -1)
    return (
        sum((part @ scores + sign * _ABSENT) / (np.sum(part) + _ABSENT) for part, sign in sides) / 2
    )  # type: ignore[no-any-return]


def _solved(adapted: Adapted, with_glass: bool, chosen: Settings, guesses: Array | None) -> Scorer:
    """In the common stain, from the dabs and from any ``guesses`` for the typical places."""
    slide, taught = adapted.slide, adapted.taught
    dabs, signs, weights = adapted.dabs, adapted.signs, adapted.weights
    places = np.concatenate([slide.features, taught.features])
    shares = np.concatenate([slide.shares, taught.shares]) / 2
    mean = shares @ places
    places, dabs, typical = places - mean, dabs - mean, taught.features - mean

    marked = np.reshape(dabs[..., :3], (-1, 3))
    spread = (places[:, :3].T * shares) @ places[:, :3] + marked.T @ marked / len(marked)
    to_sphere = whitening_of(spread + 1e-4 * np.eye(3), chosen.whitening) * chosen.colour_rate
    projection = _metric(places, shares, dabs[:, 0, 3:], signs, weights, chosen)
    projection = projection * adapted.known[3:, None]
    seen = np.concatenate([places, dabs[:, 0]])[:, 3:] @ projection
    counts = np.concatenate([shares, np.full(len(dabs), 1 / len(dabs))])
    projection = projection @ principal_axes(seen, counts, _COORDINATES)

    colours = np.reshape(dabs[..., :3], (-1, 3))
    errors = _errors_by_colour(colours @ to_sphere, signs, weights, chosen)
    need = (errors + chosen.context_floor) / (errors + chosen.context_floor + chosen.colour_enough)
    # Places that are fitted beside the dabs, with their wanted scores and their weights.
    groups = [] if guesses is None else [(typical, guesses, chosen.typical * taught.shares)]
    if with_glass:
        pale, weight = _glass(places + mean, shares, adapted.dabs[signs > 0], chosen)
        groups.append((pale - mean, -np.ones(len(pale)), weight))
    points, claims = dabs[:, 0, 3:], weights
    owners = np.arange(len(dabs)).repeat(THIRDS)
    weights, wanted = weights[owners] / chosen.ridge, signs[owners]
    for more, scores, weight in groups:
        owners = np.append(owners, len(points) + np.arange(len(more)))
        points, colours = (
            np.concatenate([points, more[:, 3:]]),
            np.concatenate([colours, more[:, :3]]),
        )
        wanted, weights = np.concatenate([wanted, scores]), np.concatenate([weights, weight])
        claims = np.concatenate([claims, _TYPICAL_AS_CENTRE * np.tanh(100 * weight)])
    points = points @ projection
    centres, terms = points[farthest_points(points, claims, CENTRES)], _terms(colours @ to_sphere)
    sizes = need * np.concatenate([chosen.context_alone * np.ones(1), np.ones(TERMS - 1)])
    pair_sizes = chosen.colour_alone * _PAIR_WEIGHTS
    both = similarity(points, centres)[owners][:, None] * (terms * sizes)[:, :, None]
    basis = np.concatenate([np.reshape(both, (len(terms), -1)), _pairs(terms) * pair_sizes], axis=1)
    basis, wanted = basis * np.sqrt(weights)[:, None], wanted * np.sqrt(weights)
    solution = np.linalg.solve(basis.T @ basis + _penalty(centres), wanted @ basis)
    slopes = np.reshape(solution[: -len(pair_sizes)], (TERMS, -1)).T * sizes
    quadratic = solution[-len(pair_sizes) :] * pair_sizes
    origins = -mean[:3] @ to_sphere, -mean[3:] @ projection
    return Scorer(to_sphere, origins[0], projection, origins[1], centres, slopes, quadratic)


def _metric(
    places: Array, shares: Array, dabs: Array, signs: Array, weights: Array, chosen: Settings
) -> Array:
    """The matrix from contexts to the coordinates in which they are compared."""
    nearby = places[:, columns.COLOURS[2]]
    evened = whitening_of((nearby.T * shares) @ nearby + 1e-4 * np.eye(3), _WHITENING)
    spreads = (shares @ places**2 + 1e-3)[3:] ** (~_IS_COLOUR / 2)
    matrix = mapped(np.eye(columns.SIZE), evened, np.zeros(3))[3:, 3:] / spreads
    kinds, scales = (np.array(list(part)) / sum(part) for part in (chosen.kinds, chosen.scales))
    matrix = matrix * np.sqrt(np.ravel(np.outer(scales, kinds @ _SHARING)) / 2)
    points, weights = dabs @ matrix, weights / np.sum(weights)
    points = points - weights @ points
    normal = (points.T * weights) @ points + chosen.discriminant_ridge * np.eye(columns.CONTEXT)
    best = matrix @ np.linalg.solve(normal, (weights * signs) @ points)
    matrix = np.concatenate([matrix, np.sqrt(chosen.discriminant) * best[:, None]], axis=1)
    return matrix * np.sqrt(chosen.context_rate)  # type: ignore[no-any-return]


def _errors_by_colour(colours: Array, signs: Array, weights: Array, chosen: Settings) -> Array:
    """How badly colour alone predicts each dab from the others, summed over the dabs.

    Context counts only as far as it is needed. A white canal is then no bone for lying in bone.
    """
    pairs = np.reshape(_pairs(_terms(colours)) * _PAIR_WEIGHTS, (len(signs), THIRDS, -1))
    basis = np.mean(pairs, axis=1)
    weighted = basis.T * weights
    solved = np.linalg.solve(
        weighted @ basis + chosen.colour_ridge * np.eye(len(weighted)), weighted
    )
    errors = (1 - signs * (basis @ (solved @ signs))) / (1 - np.sum(basis * solved.T, axis=1))
    return weights @ np.maximum(errors - 0.5, 0) ** 2  # type: ignore[no-any-return]


def _glass(places: Array, shares: Array, dabs: Array, chosen: Settings) -> tuple[Array, Array]:
    """The palest places and their weights. They are of the rest unless ``dabs`` are as pale."""
    darkness, dabbed = np.mean(places[:, :3], axis=1), np.min(np.mean(dabs[:, -1, :3], axis=1))
    unit, palest = np.sqrt(shares @ (darkness - shares @ darkness) ** 2 + 1e-4), np.min(darkness)
    gap = (dabbed - palest) / (unit + 0.3 * np.abs(dabbed))  # a solid section may show no glass
    weights = shares * np.exp(-4 * (darkness - palest) / unit)
    weights = weights / np.sum(weights)
    kept = weights > 1e-3
    trust = chosen.glass * np.tanh(np.maximum(gap, 0) ** 2) ** 2 + 1e-6
    return places[kept], trust * weights[kept]


def _terms(colours: Array) -> Array:
    """1, and the inverse stereographic projection of (n, 3) points."""
    squares = np.sum(colours * colours, axis=1, keepdims=True)
    return np.concatenate([1 + squares, 2 * colours, 1 - squares], axis=1) / (1 + squares)  # type: ignore[no-any-return]


def _pairs(terms: Array) -> Array:
    return terms[:, PAIRS[0]] * terms[:, PAIRS[1]]


def _penalty(centres: Array) -> Array:
    """The squared norm of a solution."""
    among = np.kron(np.eye(TERMS), similarity(centres, centres) + 1e-4 * np.eye(len(centres)))
    size, extra = len(among), len(_PAIR_WEIGHTS)
    return np.pad(among, (0, extra), "constant") + np.diag(np.repeat([0, 1], [size, extra]))

"""One class against others, by kernel ridge regression on a pixel's colour and its context.

A score is linear in the colour, with coefficients that vary with the context, plus a quadratic in
the colour alone. Colours are first projected on a sphere, so that no score grows without bound.

Dabs lie where the mask was wrong, so they are mostly odd places. The fit is therefore repeated with
the taught slides' typical places, in the classes that the dabs give them.
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.features import columns
from napari_hueseg.classify.features.distances import farthest_points, similarity
from napari_hueseg.classify.lesson import THIRDS
from napari_hueseg.classify.stain.adaptation import Adapted, mapped
from napari_hueseg.classify.stain.matching import whitening_of
from napari_hueseg.core.types import Array

#: The places that a context is compared with (Nyström). All dabs are fitted, however many they are.
CENTRES = 64
#: A typical place becomes a centre before a dab only if it fills a much larger gap.
_TYPICAL_AS_CENTRE = 0.15
#: The power by which the variances of the colour around a place are evened out.
_WHITENING = 0.6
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


def fitted(adapted: Adapted, label: int, with_glass: bool) -> Scorer:
    """The class with this label against the other dabs, and against bare glass if that is asked."""
    settings, slide, taught = adapted.settings, adapted.slide, adapted.taught
    dabs, weights, signs = adapted.dabs, adapted.weights, np.where(adapted.labels == label, 1, -1)
    places = np.concatenate([slide.features, taught.features])
    shares = np.concatenate([slide.shares, taught.shares]) / 2
    mean = shares @ places
    places, dabs, typical = places - mean, dabs - mean, taught.features - mean

    marked = np.reshape(dabs[..., :3], (-1, 3))
    spread = (places[:, :3].T * shares) @ places[:, :3] + marked.T @ marked / len(marked)
    to_sphere = whitening_of(spread + 1e-4 * np.eye(3), settings.whitening) * settings.colour_rate
    projection = _metric(places, shares, dabs[:, 0, 3:], signs, weights, adapted)
    if with_glass:
        glass, weight = _glass(places, shares, dabs, weights)
        dabs, weights = np.concatenate([dabs, glass]), np.concatenate([weights, weight])
        signs = np.append(signs, -1)

    points = np.concatenate([dabs[:, 0, 3:], typical[:, 3:]]) @ projection
    claims = np.concatenate([weights, _TYPICAL_AS_CENTRE * (taught.shares > 1e-6)])
    centres = points[farthest_points(points, claims, CENTRES)]
    alike, count = similarity(points, centres), len(centres)
    sizes = np.concatenate([settings.context_alone * np.ones(1), np.ones(TERMS - 1)])
    pair_sizes = settings.colour_alone * _PAIR_WEIGHTS

    def basis(alike: Array, colours: Array) -> Array:
        terms = _terms(colours @ to_sphere)
        both = np.reshape(alike[:, :, None] * (terms * sizes)[:, None], (len(terms), -1))
        return np.concatenate([both, _pairs(terms) * pair_sizes], axis=1)

    at_dabs = basis(np.repeat(alike[: len(dabs)], THIRDS, 0), np.reshape(dabs[..., :3], (-1, 3)))
    at_typical = basis(alike[len(dabs) :], typical[:, :3])
    weighted = at_dabs.T * np.repeat(weights / settings.ridge, THIRDS)
    left, right = weighted @ at_dabs + _penalty(centres), weighted @ np.repeat(signs, THIRDS)
    guesses = np.tanh(settings.sharpness * (at_typical @ np.linalg.solve(left, right)))
    weighted = at_typical.T * (settings.typical * taught.shares)
    solution = np.linalg.solve(left + weighted @ at_typical, right + weighted @ guesses)

    # From here on the map to the common stain is part of the fit.
    shift = mapped(np.zeros((1, columns.SIZE)), adapted.matrix, adapted.offset)[0] - mean
    linear = mapped(np.eye(columns.SIZE), adapted.matrix, np.zeros(3))
    scorer = Scorer(
        adapted.matrix @ to_sphere,
        shift[:3] @ to_sphere,
        linear[3:, 3:] @ projection,
        shift[3:] @ projection,
        centres,
        np.reshape(solution[: count * TERMS], (count, TERMS)) * sizes,
        solution[count * TERMS :] * pair_sizes,
    )
    own = places[: len(slide.shares)]
    scores = basis(similarity(own[:, 3:] @ projection, centres), own[:, :3]) @ solution
    bias = settings.prior * 2 * np.arctanh(0.99 * (slide.shares @ np.tanh(4 * scores)))
    return scorer._replace(quadratic=scorer.quadratic + bias * (np.arange(len(pair_sizes)) == 0))


def _metric(
    places: Array, shares: Array, dabs: Array, signs: Array, weights: Array, adapted: Adapted
) -> Array:
    """The matrix from contexts to the coordinates in which they are compared."""
    settings, nearby = adapted.settings, places[:, columns.COLOURS[2]]
    evened = whitening_of((nearby.T * shares) @ nearby + 1e-4 * np.eye(3), _WHITENING)
    spreads = (shares @ places**2 + 1e-3)[3:] ** (~_IS_COLOUR / 2)
    matrix = mapped(np.eye(columns.SIZE), evened, np.zeros(3))[3:, 3:] / spreads
    kinds, scales = (np.array(list(part)) / sum(part) for part in (settings.kinds, settings.scales))
    matrix = matrix * np.sqrt(np.ravel(np.outer(scales, kinds @ _SHARING)) / 2)
    points, weights = dabs @ matrix, weights / np.sum(weights)
    points = points - weights @ points
    normal = (points.T * weights) @ points + settings.discriminant_ridge * np.eye(columns.CONTEXT)
    best = matrix @ np.linalg.solve(normal, (weights * signs) @ points)
    matrix = np.concatenate([matrix, np.sqrt(settings.discriminant) * best[:, None]], axis=1)
    return matrix * np.sqrt(settings.context_rate)  # type: ignore[no-any-return]


def _glass(places: Array, shares: Array, dabs: Array, weights: Array) -> tuple[Array, Array]:
    """A dab on the palest places, which users seldom make. It fades as theirs come near."""
    darkness = np.mean(places[:, :3], axis=1)
    unit = np.sqrt(shares @ darkness**2 + 1e-4)
    palest = shares * np.exp(-8 * (darkness - np.min(darkness)) / unit)
    glass = palest @ places / np.sum(palest)
    nearest = np.min(np.mean(dabs[:, 1, :3] - glass[:3], axis=1)) / unit
    return glass * np.ones((1, THIRDS, 1)), np.tanh(np.maximum(nearest, 0) ** 2) * np.ones(1) + 1e-6


def _terms(colours: Array) -> Array:
    """1, and the inverse stereographic projection of (n, 3) points."""
    squares = np.sum(colours * colours, axis=1, keepdims=True)
    return np.concatenate([1 + squares, 2 * colours, 1 - squares], axis=1) / (1 + squares)  # type: ignore[no-any-return]


def _pairs(terms: Array) -> Array:
    return terms[:, PAIRS[0]] * terms[:, PAIRS[1]]  # type: ignore[no-any-return]


def _penalty(centres: Array) -> Array:
    """The squared norm of a solution."""
    among = np.kron(similarity(centres, centres) + 1e-4 * np.eye(len(centres)), np.eye(TERMS))
    size, extra = len(among), len(_PAIR_WEIGHTS)
    return np.pad(among, (0, extra), "constant") + np.diag(np.repeat([0, 1], [size, extra]))  # type: ignore[no-any-return]

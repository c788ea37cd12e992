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
from napari_hueseg.classify.features.distances import farthest_points, similarity
from napari_hueseg.classify.fit import priors
from napari_hueseg.classify.fit.metric import projection_of
from napari_hueseg.classify.lesson import THIRDS
from napari_hueseg.classify.settings import Settings
from napari_hueseg.classify.stain.adaptation import Adapted, mapped
from napari_hueseg.classify.stain.matching import whitening_of
from napari_hueseg.core.types import Array

#: The places that a context is compared with (Nyström). All dabs are fitted, however many they are.
CENTRES = 64
#: A typical place becomes a centre before a dab only if it fills a much larger gap.
_TYPICAL_AS_CENTRE = 0.15
#: Below this, being unfamiliar would change nothing.
_FAMILIAR = 0.002
#: The terms in colour: 1 and the four coordinates on the sphere. Then the pairs of those.
TERMS = 5
PAIRS = np.triu_indices(TERMS)
_PAIR_WEIGHTS = np.where(np.equal(*PAIRS), 1, np.sqrt(2))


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
    (places, shares), taught, slide = adapted.taught, settings.TAUGHT, adapted.slide
    guesses = priors.first_guesses(_solved(adapted, with_glass, taught, None)(places), shares)
    if adapted.unfamiliarity > _FAMILIAR:
        # Another slide goes by the masks that the user saw, and left as they were.
        seen = _solved(adapted, with_glass, taught, guesses)(places) + taught.lean
        seen = np.tanh(settings.GUESSING.sharpness * seen)
        guesses = guesses + adapted.unfamiliarity * (seen - guesses)
    scorer = _solved(adapted, with_glass, adapted.settings, guesses)
    bias = priors.bias(scorer(slide.features), slide.shares, adapted.settings)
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


def _solved(adapted: Adapted, with_glass: bool, chosen: Settings, guesses: Array | None) -> Scorer:
    """In the common stain, from the dabs and from any ``guesses`` for the typical places."""
    (places, shares), (typical, typical_shares) = adapted.places, adapted.taught
    mean, signs, count = shares @ places, adapted.signs, len(adapted.signs)
    colours, marked = (
        np.reshape(each[..., :3] - mean[:3], (-1, 3)) for each in (places, adapted.dabs)
    )
    spread = (colours.T * shares) @ colours + marked.T @ marked / len(marked)
    to_sphere = whitening_of(spread + 1e-4 * np.eye(3), chosen.whitening) * chosen.colour_rate
    projection = projection_of(adapted, chosen)
    errors = _errors_by_colour(marked @ to_sphere, signs, adapted.weights, chosen)
    need = (errors + chosen.context_floor) / (errors + chosen.context_floor + chosen.colour_enough)

    # The features, wanted score and weight of each row. A dab's thirds come first.
    rows = [
        (
            np.reshape(adapted.dabs, (-1, columns.SIZE)),
            np.repeat(signs, THIRDS),
            np.repeat(adapted.weights, THIRDS) / chosen.ridge,
        )
    ]
    if guesses is not None:
        rows.append((typical, guesses, chosen.typical * typical_shares))
    if with_glass:
        pale, pale_shares = priors.glass(adapted)
        rows.append((pale, -np.ones(len(pale)), chosen.glass * pale_shares))
    features, wanted, weights = map(np.concatenate, zip(*rows, strict=True))
    features = features - mean
    points, terms = features[:, 3:] @ projection, _terms(features[:, :3] @ to_sphere)
    others = _TYPICAL_AS_CENTRE * np.tanh(100 * weights[THIRDS * count :])
    claims = np.concatenate([adapted.weights, others])
    distinct = np.concatenate([points[: THIRDS * count : THIRDS], points[THIRDS * count :]])
    centres = distinct[farthest_points(distinct, claims, CENTRES)]
    sizes = need * np.concatenate([chosen.context_alone * np.ones(1), np.ones(TERMS - 1)])
    pair_sizes = chosen.colour_alone * _PAIR_WEIGHTS
    both = similarity(points, centres)[:, None] * (terms * sizes)[:, :, None]
    basis = np.concatenate([np.reshape(both, (len(terms), -1)), _pairs(terms) * pair_sizes], axis=1)
    basis, wanted = basis * np.sqrt(weights)[:, None], wanted * np.sqrt(weights)
    solution = np.linalg.solve(basis.T @ basis + _penalty(centres), wanted @ basis)
    slopes = np.reshape(solution[: -len(pair_sizes)], (TERMS, -1)).T * sizes
    quadratic = solution[-len(pair_sizes) :] * pair_sizes
    origins = -mean[:3] @ to_sphere, -mean[3:] @ projection
    return Scorer(to_sphere, origins[0], projection, origins[1], centres, slopes, quadratic)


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

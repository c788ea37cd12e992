"""The affine map in optical density from a slide to each taught slide.

Matching the moments of two slides would even out a real difference in their tissue. So their
typical places are first paired softly, by colour and by texture, as in unbalanced optimal
transport. A tissue that one slide lacks finds no partner and drops out. The map then matches the
mean and the covariance of the pairs, and the pairing is repeated more strictly and with a freer
map. No step makes a choice, so the map moves smoothly with the slide.
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.features import columns
from napari_hueseg.classify.features.distances import squared_distances
from napari_hueseg.classify.settings import Matching
from napari_hueseg.core.types import Array

ROUNDS = 5
#: A stain is followed up to this many times as strong, or as weak. Beyond, noise would be tissue.
MOST_GAIN = 3.5

_PAIRED_KINDS = (
    (columns.GRAIN, 0.6),
    (columns.DARK, 0.15),
    (columns.BRIGHT, 0.15),
    (columns.SKEW, 0.25),
)
#: The columns that places are paired by: the colour there and nearby, and the finest textures.
_COLOURS = columns.COLOURS[:2].ravel()
_TEXTURES = np.concatenate([columns.AT[0, kind][:2] for kind, _ in _PAIRED_KINDS])
_SPREADS = np.repeat([spread for _, spread in _PAIRED_KINDS], 2)


class Slides(NamedTuple):
    """For each of L slides: its white and strength, and its K typical places."""

    white: Array
    strength: Array
    #: (L, K, ``SIZE``) and (L, K). Features that are not ``known`` (L, ``SIZE``) are 0.
    features: Array
    shares: Array
    known: Array


class Maps(NamedTuple):
    """For each of L taught slides. A density there is ``density @ matrix + offset``."""

    matrix: Array
    offset: Array
    #: How many times as strong it is, with each slide in the units of its own ``strength``.
    gain: Array
    #: (L, K): the share of the pairs that each place has, on the slide and on the taught one.
    here: Array
    there: Array


class _Pairs(NamedTuple):
    #: (L, K, 1): each place's share of the pairs on either side.
    here: Array
    there: Array
    #: The pairs' mean of x yᵀ, and the mean log similarity of a place to the other slide.
    products: Array
    fit: Array


def matched(slide: Slides, taught: Slides, settings: Matching) -> Maps:
    """The maps from one slide to L."""
    (xs, x), (ys, y) = _relative_colours(slide), _relative_colours(taught)
    count = len(y)
    (our, our_dark), (their, their_dark) = _evened(slide, x, settings), _evened(taught, y, settings)
    whitening = whitening_of(_products(y * their[..., None], y), settings.whitening)
    colour_unit = taught.known[:, None, _COLOURS] / np.sqrt(len(_COLOURS))
    texture_unit = taught.known[:, None, _TEXTURES] / _SPREADS
    texture_unit = texture_unit * np.sqrt(settings.texture / len(_TEXTURES))
    their_colours = np.reshape(ys @ whitening, (count, -1, len(_COLOURS))) * colour_unit
    their_textures = taught.features[..., _TEXTURES] * texture_unit
    ratio = (taught.strength / slide.strength)[:, None, None]

    def paired_at(matrix: Array, offset: Array, gain: Array, rate: float) -> _Pairs:
        colours = np.reshape((xs @ matrix + offset) @ whitening, (count, -1, len(_COLOURS)))
        textures = slide.features[..., _TEXTURES] + np.log(gain) * columns.IS_LOGARITHM[_TEXTURES]
        ours = np.concatenate([colours * colour_unit * np.sqrt(rate), textures * texture_unit], 2)
        theirs = np.concatenate([their_colours * np.sqrt(rate), their_textures], 2)
        return _paired(ours, theirs, x, y, our, their, settings)

    def start_at(logarithms: Array) -> tuple[Array, Array, Array]:
        gain = np.exp(np.mean(logarithms, axis=2, keepdims=True))
        return np.eye(3) * np.exp(logarithms), np.zeros((count, 1, 3)), gain

    # The start lies between three guesses, by how well each pairs.
    guesses = _first_gains(our_dark, their_dark * ratio) - np.log(ratio)
    fits = np.stack([paired_at(*start_at(each), settings.precision[0]).fit for each in guesses])
    odds = np.exp(settings.decisiveness * (fits - fits[0]))
    matrix, offset, gain = start_at(np.sum(odds * guesses, axis=0) / np.sum(odds, axis=0))
    for done in range(ROUNDS):
        progress = done / (ROUNDS - 1)
        rate, stiffness = (
            a ** (1 - progress) * b**progress for a, b in (settings.precision, settings.ridge)
        )
        pairs = paired_at(matrix, offset, gain, rate)
        here, there, products, _ = pairs
        together = products - _products(_products(here, x), _products(there, y))
        matrix, offset, gain = _moment_map(x, y, here, there, together, stiffness, settings)
        limit = np.clip(gain * ratio, 1 / MOST_GAIN, MOST_GAIN) / (gain * ratio)
        matrix, offset, gain = matrix * limit, offset * limit, gain * limit
    # Where tissues shade into each other the pairs can slide, and the slides' own moments are the
    # better guide. They are followed as far as they pair about as well.
    own = slide.shares[..., None], taught.shares[..., None]
    by_pairs = matrix, offset, gain
    by_all = _moment_map(x, y, *own, together, stiffness, settings)
    loss = paired_at(*by_pairs, rate).fit - paired_at(*by_all, rate).fit
    share = (1 + np.tanh(2 * (1 - loss / settings.tolerance))) / 2
    share = share * np.clip(MOST_GAIN - np.exp(np.abs(np.log(by_all[2] * ratio))), 0, 1)
    matrix, offset, gain = (a + share * (b - a) for a, b in zip(by_pairs, by_all, strict=True))
    matrix = matrix * ratio
    offset = (
        offset * taught.strength[:, None, None] + taught.white[:, None] - slide.white[None] @ matrix
    )
    return Maps(matrix, offset, gain[:, 0, 0], pairs.here[..., 0], pairs.there[..., 0])


def _first_gains(our_dark: Array, their_dark: Array) -> Array:
    """(3, L, 1, 3) logarithms of each channel's gain.

    Either the stain is as it was, or the dark parts of the slides are one tissue: in their depth
    alone, or in each channel.
    """
    depth = np.mean(their_dark, axis=2, keepdims=True) / np.mean(our_dark) * np.ones(3)
    gains = np.stack([np.ones(depth.shape), depth, their_dark / our_dark])
    return np.log(np.clip(gains, 1 / MOST_GAIN, MOST_GAIN))  # type: ignore[no-any-return]


def _moment_map(
    x: Array,
    y: Array,
    here: Array,
    there: Array,
    together: Array,
    stiffness: float,
    settings: Matching,
) -> tuple[Array, Array, Array]:
    """The matrix, offset and gain that give weighted ``x`` the mean and covariance of ``y``.

    Of all such maps it brings closest the pairs, whose covariance is ``together``.
    """
    mean_x, mean_y = _products(here, x), _products(there, y)
    of_x = _products(here * x, x) - _products(mean_x, mean_x)
    of_y = _products(there * y, y) - _products(mean_y, mean_y)
    gain, ridge = np.sqrt(_trace(of_y) / _trace(of_x)), stiffness * _trace(of_x) * np.eye(3)
    of_x, of_y = of_x + ridge, of_y + ridge * gain**2
    unit = _power(of_y, -0.5)
    of_both = (together + settings.turn * gain * ridge) @ unit
    regression = np.linalg.inv(of_x) @ of_both
    matrix = regression @ _power(_products(of_both, regression), -0.5) @ np.linalg.inv(unit)
    return matrix, mean_y - mean_x @ matrix, gain


def whitening_of(covariance: Array, power: float) -> Array:
    """The matrix that evens out (..., 3, 3) variances by a power, and makes their sum 1."""
    evened = _power(covariance / _trace(covariance) + 0.003 * np.eye(3), -power / 2)
    return evened / np.sqrt(_trace(evened @ covariance @ evened))


def _evened(slides: Slides, colours: Array, settings: Matching) -> tuple[Array, Array]:
    """Shares in which a rare colour counts nearly as a common one, and the dark colour by those."""
    points = (colours * np.sqrt(settings.evening_rate)).astype(np.float32)
    common = np.exp(-np.minimum(squared_distances(points, points), 40)) @ slides.shares[..., None]
    shares = slides.shares / (common[..., 0] + settings.rare)
    shares = shares / np.sum(shares, axis=1, keepdims=True)
    darkness = np.abs(np.mean(colours, axis=2)) + 1e-3
    weights = (shares * darkness**2)[..., None]
    dark = _products(weights, np.abs(colours)) / np.sum(weights, axis=1, keepdims=True)
    return shares, dark + 0.1 * np.mean(dark, axis=2, keepdims=True)


def _paired(
    ours: Array, theirs: Array, x: Array, y: Array, our: Array, their: Array, settings: Matching
) -> _Pairs:
    ours, theirs, our, their = (
        part.astype(np.float32) for part in (ours, theirs, our[..., None], their[..., None])
    )
    kernel = np.exp(-np.minimum(squared_distances(ours, theirs), 40))
    power = -settings.balance / (1 + settings.balance)
    to_them, to_us = kernel @ their + settings.unpaired, _products(kernel, our) + settings.unpaired
    rows, across = our * to_them**power, their * to_us**power
    here, there = rows * (kernel @ across), across * _products(kernel, rows)
    total = np.sum(here, axis=1, keepdims=True)
    products = _products(rows * x, kernel @ (across * y).astype(np.float32))
    fit = _products(our, np.log(to_them)) + _products(their, np.log(to_us))
    return _Pairs(here / total, there / total, products / total, fit)


def _relative_colours(slides: Slides) -> tuple[Array, Array]:
    """In each slide's own units: the (L, 2 K, 3) colours to pair by, and the (L, K, 3) pixels'."""
    colours = np.reshape(slides.features[..., _COLOURS], (len(slides.white), -1, 3))
    colours = (colours - slides.white[:, None]) / slides.strength[:, None, None]
    return colours, colours[:, ::2]


def _products(first: Array, second: Array) -> Array:
    return np.swapaxes(first, -1, -2) @ second


def _trace(matrices: Array) -> Array:
    return np.sum(matrices * np.eye(3), axis=(-2, -1), keepdims=True) + 1e-6


def _power(matrices: Array, power: float) -> Array:
    values, vectors = np.linalg.eigh(matrices + np.diag([1e-9, 2e-9, 3e-9]))
    return (vectors * np.abs(values[..., None, :]) ** power) @ np.swapaxes(vectors, -1, -2)  # type: ignore[no-any-return]

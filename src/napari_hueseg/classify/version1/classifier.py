"""Classifying pixels by their nearest swatch, and fitting swatches to a slide's pixels."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify import features
from napari_hueseg.classify.drift import TOLERANCE
from napari_hueseg.core.types import Array
from napari_hueseg.image.source import LocalFilter, Source, Tile
from napari_hueseg.image.windows import Window
from napari_hueseg.methods.linear import Linear
from napari_hueseg.methods.trust import NOISE_FLOOR

ROUNDS = 3
#: A swatch holds on to its place as firmly as this share of the slide's pixels would hold it. An
#: absent class therefore stays where it is, instead of wandering off to claim another's pixels.
ANCHOR = 0.02
#: The variance that the drift leaves unexplained, in squared 8-bit levels.
SLACK = 64.0


class Swatches(NamedTuple):
    """Swatches on one slide: a linear score for each, and the label that each stands for."""

    linear: Linear
    owners: Array
    halo: int = features.HALO
    align: int = features.SQUARE

    @classmethod
    def of(cls, centres: Array, labels: Array, spread: Array) -> Swatches:
        """From (4, n) swatches that share a covariance. No class is assumed to be commoner."""
        return cls(Linear.discriminant(centres.T, spread, np.ones(len(labels))), labels)

    def classify(self, points: Array) -> Array:
        """The label of each of (4, n) features."""
        return np.asarray(self.owners.take(self.linear.classify(points)))

    def doubt(self, points: Array) -> Array:
        """0 where one class is certain, and 1 where it is no likelier than the rest together."""
        odds = self.linear.posterior(points)
        best = np.max([odds[self.owners == label].sum(axis=0) for label in set(self.owners)], 0)
        return np.asarray((2 * (1 - best)).clip(0, 1))

    def labels(self, tile: Tile, counted: Array | None, inner: Window) -> Array:
        return self._run(self.classify, np.uint8, tile, inner)

    def uncertainty(self, tile: Tile, counted: Array | None, inner: Window) -> Array:
        return self._run(self.doubt, np.float32, tile, inner)

    def _run(
        self, function: Callable[[Array], Array], dtype: type, tile: Tile, inner: Window
    ) -> Array:
        def of_strip(strip: Tile) -> Array:
            return function(features.of_tile(strip)).reshape(strip.rgb.shape[:2])

        local = LocalFilter(of_strip, self.halo, dtype, align=self.align)
        return Source(tile.rgb, 255, tile.valid).map(local)[inner.slices]


def settle(start: Array, spread: Array, sample: Array) -> tuple[Array, Array]:
    """Let a slide's pixels pull the swatches a little, and find the covariance around them."""
    centres, spread = start, spread + SLACK * np.eye(4)
    for _ in range(ROUNDS):
        even = np.ones(start.shape[1])
        claims = Linear.discriminant(centres.T, spread, even).posterior(sample) / sample.shape[1]
        shares = claims.sum(axis=1)
        centres = (sample @ claims.T + ANCHOR * start) / (shares + ANCHOR)
        spread = pooled_spread(sample, claims, centres)
    return centres, spread


def pooled_spread(points: Array, claims: Array, centres: Array) -> Array:
    """The covariance of (4, n) points around (4, k) centres that claim them by (k, n) weights."""
    points, claims = points.astype(float), claims / claims.sum(dtype=float)
    cross = points @ claims.T @ centres.T
    square = (points * claims.sum(axis=0)) @ points.T + (centres * claims.sum(axis=1)) @ centres.T
    return np.asarray(square - cross - cross.T + NOISE_FLOOR * np.eye(4))


def with_any_roughness(centres: Array, labels: Array, spread: Array) -> tuple[Array, Array]:
    """Repeat a swatch at another's roughness, if a class of a quite different colour would take it.

    Roughness is for telling like colours apart. Otherwise a narrow white canal, which is as rough
    as its walls, would be measured as bone.
    """
    own, other = np.divmod(np.arange(len(labels) ** 2), len(labels))
    crossed = np.vstack([centres[:3, own], centres[3, other]])
    takers = Swatches.of(centres, labels, spread).linear.classify(crossed)
    unlike = np.linalg.norm(crossed[:3] - centres[:3, takers], axis=0) > 2 * TOLERANCE
    added = np.flatnonzero(unlike & (labels[takers] != labels[own]))[:24]
    return np.hstack([centres, crossed[:, added]]), np.concatenate([labels, labels[own[added]]])


def with_blends(centres: Array, labels: Array, spread: Array) -> Swatches:
    """Add swatches for the blends along the edge between two classes, if a third would take them.

    Otherwise the blur between black bone and pale marrow would be measured as an osteoid seam.
    """
    plain = Swatches.of(centres, labels, spread)
    precision = np.linalg.inv(spread)
    found, their_labels = [centres], [labels]
    for pair in map(list, itertools.combinations(range(len(labels)), 2)):
        a, b = labels[pair]
        blends = centres[:, pair] @ np.array([[0.65, 0.35], [0.35, 0.65]])
        takers = plain.linear.classify(blends)
        away = blends - centres[:, takers]
        # A class that truly has the colour of the blend keeps it.
        stolen = ~np.isin(labels[takers], (a, b)) & ((away * (precision @ away)).sum(axis=0) > 16)
        if a != b and stolen.any() and len(found) < 64:
            found.append(blends)
            their_labels.append(labels[pair])
    return Swatches.of(np.hstack(found), np.concatenate(their_labels), spread)

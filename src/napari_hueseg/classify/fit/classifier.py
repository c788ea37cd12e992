"""Labelling pixels with a recipe's classes, as fitted for one slide.

The classes are layers. The lowest fills the tissue, and each further one takes the pixels that it
wins against those below it. A layer never sees the dabs of a higher one, so teaching fat cannot
move the border between bone and osteoid. Those two are found together and then told apart, so that
neither a gap nor a rim of bone appears beside a seam.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.features.context import Contexts, Scales
from napari_hueseg.classify.features.density import Stain
from napari_hueseg.classify.fit.pixels import PixelScorer
from napari_hueseg.classify.fit.regression import Scorer, fitted
from napari_hueseg.classify.patch import Patch
from napari_hueseg.classify.stain.adaptation import Adapted, Comparison
from napari_hueseg.core.blas import serial_blas
from napari_hueseg.core.roles import Role, Roles
from napari_hueseg.core.types import Array
from napari_hueseg.image.windows import Window

#: The order of the layers. Classes with one role lie in the order of their labels.
_ORDER: dict[Role, int] = {"background": 0, "bone": 1, "osteoid": 2, "fat": 4, "cells": 5}
_OTHER_ROLES = 3


class Layer(NamedTuple):
    label: int
    #: The only class that it may take pixels from, or 0 for all.
    within: int
    scorer: Scorer
    adapted: Adapted


@dataclass(frozen=True, eq=False)
class Classifier:
    """A pixel depends on those within ``scales.halo``, on the grid of ``scales.align``."""

    stain: Stain = field(repr=False)
    scales: Scales
    #: The label of the lowest class, and the layers over it.
    base: int
    layers: tuple[Layer, ...] = field(repr=False)

    @classmethod
    @serial_blas()
    def of(cls, comparison: Comparison, roles: Sequence[Role], scales: Scales) -> Classifier:
        taught = {label for lesson in comparison.lessons for label in lesson.labels}
        background = {label for label, role in enumerate(roles, 1) if role == "background"}
        order = sorted(
            taught | background, key=lambda i: (_ORDER.get(roles[i - 1], _OTHER_ROLES), i)
        )
        ids, layers = Roles.of(roles), []
        bone = [label for label in (ids.bone, ids.osteoid) if label in taught]
        for count, label in enumerate(order[1:], 1):
            within = bone[0] if label in bone[1:] else 0
            wanted = bone if label in bone[:1] else [label]
            # Fat is never taken for osteoid, whose dabs would only shift its other borders.
            below = [i for i in order[:count] if (label, i) != (ids.fat, ids.osteoid)]
            adapted = Adapted.of(comparison, wanted, [within] if within else below)
            scorer = fitted(adapted, with_glass=bool(background) and not within)
            layers.append(Layer(label, within, scorer, adapted))
        return cls(comparison.sample.stain, scales, order[0], tuple(layers))

    def scores(self, features: Array) -> Array:
        """The (layers, n) scores of (n, ``SIZE``) features."""
        return np.reshape([layer.scorer(features) for layer in self.layers], (-1, len(features)))

    def decided(self, scores: Array, skipped: Sequence[int] = ()) -> Array:
        """uint8 labels from (layers, ...) scores, as if there were no ``skipped`` labels."""
        labels = np.full(scores.shape[1:], self.base, np.uint8)
        for layer, score in zip(self.layers, scores, strict=True):
            if layer.label not in skipped:
                taken = (score > 0) & (labels == layer.within) if layer.within else score > 0
                labels += taken.view(np.uint8) * (np.uint8(layer.label) - labels)
        return labels

    def uncertainty(self, scores: Array) -> Array:
        """From (layers, ...) scores: 0 where the class is certain, up to 1 for a toss-up."""
        margin, labels = np.ones(scores.shape[1:], np.float32), self.decided(scores)
        for layer, score in zip(self.layers, scores, strict=True):
            if layer.within:
                either = np.isin(labels, (layer.within, layer.label))
                margin = np.where(either, np.minimum(margin, np.abs(score)), margin)
            else:
                margin = np.where(score > 0, score, np.minimum(margin, -score))
        return np.asarray(np.square(1 - np.minimum(margin, 1)), np.float32)

    def scored(self, patch: Patch, contexts: Contexts, part: Window) -> Array:
        """The (layers, h, w) scores of a part of a patch."""
        out = np.empty((len(self.layers), *part.shape), np.float32)
        for scorer, scores in zip(self._pixel_scorers, out, strict=True):
            scorer.score(patch, contexts, part, scores)
        return out

    @cached_property
    def _pixel_scorers(self) -> list[PixelScorer]:
        return [PixelScorer.of(layer.scorer) for layer in self.layers]

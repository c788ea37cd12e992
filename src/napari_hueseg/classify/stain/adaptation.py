"""Bringing a slide and the lessons to one stain: that of the taught slides most like it.

The slide's own scanner and staining then make no difference to the fit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.features import columns
from napari_hueseg.classify.features.columns import IS_COLOUR, IS_LOGARITHM, SIZE
from napari_hueseg.classify.features.distances import similarity
from napari_hueseg.classify.fit import settings
from napari_hueseg.classify.fit.settings import Settings
from napari_hueseg.classify.lesson import THIRDS, Lesson
from napari_hueseg.classify.sample import TYPICAL, Sample, Typical
from napari_hueseg.classify.stain.matching import Maps, Slides, matched
from napari_hueseg.core.types import Array

#: The ``gap`` at which a slide is halfway from being a taught one to being unfamiliar.
HALF_FAMILIAR = 0.02
#: The typical places that are fitted, over all lessons.
_MOST_TYPICAL = 4 * TYPICAL

#: The columns by which slides are told apart, and the matrix that puts colours in their columns.
_COMPARED = np.concatenate([np.arange(3), columns.AT[2]])
_BLOCKS = np.eye(SIZE)[:, columns.COLOURS.ravel()]


class Comparison(NamedTuple):
    """A slide beside each of L lessons."""

    sample: Sample
    lessons: Sequence[Lesson]
    taught: Slides
    maps: Maps
    #: (L, ``SIZE``): the step in texture from each lesson that the gain explains, and the rest.
    explained: Array
    unexplained: Array
    #: (L,): how unlike the slides are once the stain is undone. It is 0 for the taught picture.
    gaps: Array

    @classmethod
    def of(cls, sample: Sample, lessons: Sequence[Lesson]) -> Comparison:
        stain, (features, shares) = sample.stain, sample.typical
        parts = stain.white, stain.strength, features, shares, np.ones(SIZE)
        slide = Slides(*(np.array([part]) for part in parts))
        theirs, their_shares = map(np.array, zip(*(each.typical for each in lessons), strict=True))
        taught = Slides(
            np.array([lesson.white for lesson in lessons]),
            np.array([lesson.strength for lesson in lessons]),
            np.where(np.isnan(theirs), np.float32(0), theirs),
            their_shares / np.sum(their_shares, axis=1, keepdims=True),
            ~np.isnan(theirs[:, 0]),
        )
        maps = matched(slide, taught, settings.MATCHING)
        explained = -np.log(maps.gain)[:, None] * IS_LOGARITHM
        step = maps.here @ features - (maps.there[:, None] @ taught.features)[:, 0]
        step = step * ~IS_COLOUR
        return cls(
            sample,
            lessons,
            taught,
            maps,
            explained,
            step - explained,
            _gaps(slide, taught, maps, step),
        )


class Adapted(NamedTuple):
    """Some classes' dabs, and a slide, in one stain."""

    #: A density of the slide is ``density @ matrix + offset`` in that stain.
    matrix: Array
    offset: Array
    #: The slide's typical places, and those of the lessons.
    slide: Typical
    taught: Typical
    #: For n dabs: their labels, (n, ``THIRDS``, ``SIZE``) features, and weights of up to 1.
    labels: Array
    dabs: Array
    weights: Array
    #: From 0 on a taught slide to 1 on one that is unlike them all.
    unfamiliarity: float
    settings: Settings

    @classmethod
    def of(cls, comparison: Comparison, labels: Sequence[int]) -> Adapted:
        """From the lessons that have dabs with these labels. The others make no difference."""
        sample, lessons, taught, maps, explained, unexplained, gaps = comparison
        used = np.array([i for i, each in enumerate(lessons) if each.labels.intersection(labels)])
        nearest = np.min(gaps[used])
        unfamiliarity = nearest**2 / (nearest**2 + HALF_FAMILIAR**2)
        chosen = settings.TAUGHT.towards(settings.UNFAMILIAR, unfamiliarity)
        trust = (nearest + HALF_FAMILIAR) / (gaps[used] + HALF_FAMILIAR)
        shares = trust**2 / np.sum(trust**2)
        matrix = np.sum(maps.matrix[used] * shares[:, None, None], axis=0)
        offset = np.sum(maps.offset[used] * shares[:, None, None], axis=0)[0]
        slide = sample.typical._replace(features=mapped(sample.typical.features, matrix, offset))

        onward = np.linalg.inv(maps.matrix[used]) @ matrix
        shifts = offset - maps.offset[used] @ onward
        steps = (explained + unexplained * chosen.following / (1 + chosen.following))[used]
        average, count = slide.shares @ slide.features, max(_MOST_TYPICAL // len(used), 1)
        parts = []
        for i, index in enumerate(used):
            own = np.array([dab.label for dab in lessons[index].dabs])
            kept, known = np.isin(own, labels), taught.known[index]
            dabs = np.nan_to_num(lessons[index].dab_features[kept].reshape(-1, SIZE))
            moved = mapped(
                np.concatenate([dabs, taught.features[index, :count]]), onward[i], shifts[i]
            )
            # What an older recipe did not record is taken to be average.
            moved = (moved + steps[i]) * known + average * ~known
            part = taught.shares[index, :count] + 1e-9
            weights = trust[i] * np.ones(kept.sum())
            parts.append(
                (
                    own[kept],
                    moved[: len(dabs)],
                    weights,
                    moved[len(dabs) :],
                    shares[i] * part / part.sum(),
                )
            )
        own, dabs, weights, *typical = map(np.concatenate, zip(*parts, strict=True))
        for label in np.unique(own):  # a class that only other slides show must not fade
            weights = weights / np.max(weights[own == label]) ** (own == label)
        dabs = np.reshape(dabs, (-1, THIRDS, SIZE))
        return cls(
            matrix, offset, slide, Typical(*typical), own, dabs, weights, unfamiliarity, chosen
        )


def mapped(features: Array, matrix: Array, offset: Array) -> Array:
    """(n, ``SIZE``) features after an affine map of their colours."""
    colours = np.reshape(features[:, columns.COLOURS.ravel()], (-1, 3)) @ matrix + offset
    return features * ~IS_COLOUR + np.reshape(colours, (len(features), -1)) @ _BLOCKS.T  # type: ignore[no-any-return]


def _gaps(slide: Slides, taught: Slides, maps: Maps, step: Array) -> Array:
    """The squared maximum mean discrepancy between the slide and each lesson, on the slide."""
    ours, shares = slide.features[0][:, _COMPARED], slide.shares[0]
    theirs, count = (taught.features + step[:, None])[..., _COMPARED], len(step)
    colours = np.reshape(theirs[..., :6], (count, -1, 3)) - maps.offset
    colours = np.reshape(colours @ np.linalg.inv(maps.matrix), (count, -1, 6))
    theirs = np.concatenate([colours, theirs[..., 6:]], axis=2)
    mean, known = shares @ ours, taught.known[:, None, _COMPARED]
    unit = ((shares @ (ours - mean) ** 2 + 1e-3) * len(_COMPARED) / 2) ** -0.5
    ours, theirs = (ours - mean) * unit, ((theirs - mean) * unit * known).astype(np.float32)
    their = taught.shares[..., None]
    among = np.sum(their * (similarity(theirs, theirs) @ their), axis=(1, 2))
    between = np.sum(taught.shares * (similarity(theirs, ours) @ shares), axis=1)
    return np.abs(shares @ similarity(ours, ours) @ shares + among - 2 * between)  # type: ignore[no-any-return]

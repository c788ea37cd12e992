"""Bringing a slide and the lessons to one stain: that of the taught slides most like it.

The slide's own scanner and staining then make no difference to the fit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify import settings
from napari_hueseg.classify.features import columns
from napari_hueseg.classify.features.columns import IS_COLOUR, IS_LOGARITHM, SIZE
from napari_hueseg.classify.lesson import THIRDS, Lesson
from napari_hueseg.classify.sample import TYPICAL, Sample, Typical
from napari_hueseg.classify.settings import Settings
from napari_hueseg.classify.stain.matching import Maps, Slides, matched
from napari_hueseg.core.blas import serial_blas
from napari_hueseg.core.types import Array

#: The ``gap`` at which a slide is halfway from being a taught one to being unfamiliar.
HALF_FAMILIAR = 0.025
#: The typical places that are fitted, over all lessons.
_MOST_TYPICAL = 4 * TYPICAL
#: The lessons share this many dabs of each class, so that a fit to many is as quick as one to few.
#: The lesson that is most like the slide keeps all of its own.
_MOST_DABS = 512

#: The textures by which slides are told apart, and the matrix that puts colours in their columns.
_COMPARED = np.hstack(
    [
        columns.AT[:, kind][:, -2:]
        for kind in (columns.PALE, columns.GRAIN, columns.DARK, columns.BRIGHT)
    ]
).ravel()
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
    #: (L,): how unlike the sections are, whatever the scanner. It is 0 for the taught picture.
    gaps: Array

    @classmethod
    @serial_blas()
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
        gaps = _gaps(slide, taught)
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
            gaps,
        )


class Adapted(NamedTuple):
    """Some classes' dabs, and a slide, in one stain."""

    #: A density of the slide is ``density @ matrix + offset`` in that stain.
    matrix: Array
    offset: Array
    #: The slide's typical places, and those of the lessons.
    slide: Typical
    taught: Typical
    #: For n dabs: 1 if wanted or else -1, (n, ``THIRDS``, ``SIZE``) features, and weights.
    signs: Array
    dabs: Array
    weights: Array
    #: (``SIZE``,): the features that any of the lessons has.
    known: Array
    #: From 0 on a taught slide to 1 on one that is unlike them all.
    unfamiliarity: float
    settings: Settings

    @property
    def places(self) -> Typical:
        """The typical places of the slide and of the lessons together."""
        features, shares = map(np.concatenate, zip(self.slide, self.taught, strict=True))
        return Typical(features, shares / 2)

    @classmethod
    def of(cls, comparison: Comparison, wanted: Sequence[int], rest: Sequence[int]) -> Adapted:
        """From the lessons that have dabs with these labels. The others make no difference."""
        sample, lessons, taught, maps, explained, unexplained, gaps = comparison
        sides = np.array([[bool(i.labels & {*side}) for side in (wanted, rest)] for i in lessons])
        used, labels = np.flatnonzero(sides.any(axis=1)), (*rest, *wanted)
        # A slide that was dabbed on one side alone has no border, so it gives only its dabs.
        has_border = sides[used].all(axis=1) | ~sides.all(axis=1).any()
        nearest = np.min(gaps[used[has_border]])
        unfamiliarity = float(1 - familiarity_of(nearest))
        chosen = settings.TAUGHT.towards(settings.UNFAMILIAR, unfamiliarity)
        trust = (nearest + HALF_FAMILIAR) / (np.maximum(gaps[used], nearest) + HALF_FAMILIAR)
        shares = has_border * trust**2 / np.sum(has_border * trust**2)
        matrix = np.sum(maps.matrix[used] * shares[:, None, None], axis=0)
        offset = np.sum(maps.offset[used] * shares[:, None, None], axis=0)[0]
        slide = sample.typical._replace(features=mapped(sample.typical.features, matrix, offset))

        onward = np.linalg.inv(maps.matrix[used]) @ matrix
        shifts = offset - maps.offset[used] @ onward
        same = familiarity_of(gaps)[:, None]
        odds = settings.TAUGHT.following**same * settings.UNFAMILIAR.following ** (1 - same)
        steps = (explained + unexplained * odds / (1 + odds))[used]
        average, count = slide.shares @ slide.features, max(_MOST_TYPICAL // has_border.sum(), 1)
        parts = []
        for i, index in enumerate(used.tolist()):
            own = np.array([dab.label for dab in lessons[index].dabs])
            most = None if trust[i] >= 1 else max(_MOST_DABS // len(used), 1)
            kept, known = np.zeros(len(own), bool), taught.known[index]
            for label in labels:  # a class's first dabs lie furthest apart
                kept[np.flatnonzero(own == label)[:most]] = True
            dabs = np.nan_to_num(lessons[index].dab_features[kept].reshape(-1, SIZE))
            places = slice(count if has_border[i] else 0)
            moved = mapped(
                np.concatenate([dabs, taught.features[index, places]]), onward[i], shifts[i]
            )
            # What an older recipe did not record is taken to be average.
            moved = (moved + steps[i]) * known + average * ~known
            part = taught.shares[index, places] + 1e-9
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
        signs, known = np.where(np.isin(own, wanted), 1, -1), taught.known[used].any(axis=0)
        return cls(
            matrix,
            offset,
            slide,
            Typical(*typical),
            signs,
            dabs,
            weights,
            known,
            unfamiliarity,
            chosen,
        )


def mapped(features: Array, matrix: Array, offset: Array) -> Array:
    """(n, ``SIZE``) features after an affine map of their colours."""
    colours = np.reshape(features[:, columns.COLOURS.ravel()], (-1, 3)) @ matrix + offset
    return features * ~IS_COLOUR + np.reshape(colours, (len(features), -1)) @ _BLOCKS.T  # type: ignore[no-any-return]


def familiarity_of(gaps: Array) -> Array:
    """From 1 for a taught section, on any scanner, to 0 for another."""
    return 1 / (1 + (gaps / HALF_FAMILIAR) ** 6)


def _gaps(slide: Slides, taught: Slides) -> Array:
    """How much the correlations between features differ, which no shift or gain in them changes.

    Another kind of stain, whose colour is far from the taught one, adds to that.
    """

    def summary(slides: Slides) -> tuple[Array, Array]:
        features, shares = slides.features, slides.shares[:, None]
        rows = np.concatenate([features[..., columns.COLOURS].sum(3), features[..., _COMPARED]], 2)
        rows = rows - shares @ rows
        rows = rows / np.sqrt(shares @ rows**2 + 1e-6)
        colour = (shares @ features[..., :3])[:, 0] - slides.white + 1e-3
        return (rows.swapaxes(1, 2) * shares) @ rows, colour / np.linalg.norm(colour, axis=1)[
            :, None
        ]

    (ours, our_colour), (theirs, their_colour) = summary(slide), summary(taught)
    turn = 2 - 2 * their_colour @ our_colour[0]
    # What an older recipe did not record is left out, and it cannot be known as the same section.
    known = np.hstack([taught.known[:, columns.COLOURS[:, 0]], taught.known[:, _COMPARED]])
    pairs = known[:, None] & known[:, :, None]
    gaps = ((ours - theirs) ** 2 * pairs).sum(axis=(1, 2)) / pairs.sum(axis=(1, 2))
    return gaps + 0.1 * turn**2 + 1.5 * HALF_FAMILIAR * ~known.all(axis=1)  # type: ignore[no-any-return]

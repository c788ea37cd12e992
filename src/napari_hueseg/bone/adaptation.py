"""Carrying what a recipe was taught over to a slide."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_hueseg.base.types import Array
from napari_hueseg.bone import features, learning
from napari_hueseg.bone.classifier import ColourClassifier, ContextClassifier
from napari_hueseg.bone.colours import Restaining, opponent, texture_table
from napari_hueseg.bone.dabs import Dabs
from napari_hueseg.bone.drift import TOLERANCE, Drift, Palette, rank_drifts
from napari_hueseg.bone.learning import Fit, Seen
from napari_hueseg.bone.lessons import PARTS, Lesson
from napari_hueseg.bone.specimen import Specimen

#: A slide whose colours match a lesson's at less than this cost is that slide, or its like.
FAMILIAR = 0.1
#: On such a slide, what a dab of another slide counts for.
ELSEWHERE = 0.3
#: What a dab counts for if no person made it.
INFERRED = 0.3


class Match(NamedTuple):
    """The taught slide that a slide is most like, and the drifts from it, best first."""

    lesson: int
    drifts: list[Drift]

    @classmethod
    def of(cls, lessons: Sequence[Lesson], palette: Palette) -> "Match":
        # Of equals the last wins, so a slide that is taught again is known by its newest lesson.
        matches = [cls(i, rank_drifts(lesson.palette, palette)) for i, lesson in enumerate(lessons)]
        return min(reversed(matches), key=lambda match: round(match.drifts[0].cost, 3))

    def restaining(self, lessons: Sequence[Lesson], rank: int = 0) -> Restaining:
        """What takes the slide to the recipe's stain."""
        return self.drifts[rank].undone.then(lessons[self.lesson].restaining)


class Adapted(NamedTuple):
    """A recipe's dabs, fitted for one slide."""

    classifier: ColourClassifier | ContextClassifier
    match: Match
    restaining: Restaining
    fit: Fit
    dabs: Dabs
    #: The lesson of each dab, or -1.
    owners: Array
    seen: Seen


def adapt(
    lessons: Sequence[Lesson],
    palette: Array,
    count: int,
    background: int,
    specimen: Specimen,
) -> Adapted:
    """Bring a slide to the recipe's stain, and fit ``count`` classes for it."""
    sample, scales = specimen.sample, specimen.scales
    match = Match.of(lessons, specimen.palette)
    restaining = match.restaining(lessons)
    table_colours = restaining.of_table()
    table = texture_table(table_colours, palette)
    rgb = restaining(features.to_rgb(sample.looks).T)
    seen = Seen(rgb[sample.with_context], sample.contexts(table, scales))

    dabs = dabs_of(lessons)
    owners = np.repeat(np.arange(len(lessons)), [len(lesson.dabs) for lesson in lessons])
    familiar = match.drifts[0].cost < FAMILIAR
    trust = np.where((owners == match.lesson) | (not familiar), 1, ELSEWHERE)
    trust = trust * np.where(np.isnan(dabs.places[:, 0]), INFERRED, 1)
    if background and (glass := _unmarked_glass(dabs, seen, background)):
        dabs, owners, trust = Dabs.joined([dabs, glass]), np.append(owners, -1), np.append(trust, 1)
    typical = np.array([row for lesson in lessons for row in lesson.typical], float)
    fit = learning.fit(dabs, trust, count, seen, typical, familiar)
    classifier = learning.classifier_of(fit, rgb, palette, table_colours, table, scales)
    return Adapted(classifier, match, restaining, fit, dabs, owners, seen)


def dabs_of(lessons: Sequence[Lesson]) -> Dabs:
    """The stored dabs as arrays. Places are (x, y), or NaN."""
    stored = [dab for lesson in lessons for dab in lesson.dabs]
    return Dabs(
        np.array([dab.label for dab in stored]),
        np.array([dab.place or (np.nan, np.nan) for dab in stored]),
        np.array([dab.colours for dab in stored]),
        np.array([dab.context for dab in stored], float),
    )


def _unmarked_glass(dabs: Dabs, seen: Seen, background: int) -> Dabs | None:
    """A dab of background on the brightest place, unless that was marked. Users seldom do."""
    brightness = seen.colours.sum(axis=1)
    bright = np.flatnonzero(brightness >= np.quantile(brightness, 0.99))
    glass, marked = opponent(seen.colours[bright].mean(axis=0)), opponent(dabs.colours[:, 0])
    if (
        np.linalg.norm(marked - glass, axis=1).min() < 2 * TOLERANCE
        or glass[0] < marked[:, 0].max()
    ):
        return None
    return Dabs(
        np.array([background]),
        np.full((1, 2), np.nan),
        np.tile(seen.colours[bright].mean(axis=0), (1, PARTS, 1)),
        seen.contexts[bright].mean(axis=0)[None],
    )

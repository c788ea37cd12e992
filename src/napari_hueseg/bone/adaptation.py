"""Carrying what a recipe was taught over to a slide."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_hueseg.base.types import Array
from napari_hueseg.bone import context, features
from napari_hueseg.bone.classifier import ColourClassifier, ContextClassifier
from napari_hueseg.bone.colours import Restaining, Tables, opponent
from napari_hueseg.bone.dabs import Dabs
from napari_hueseg.bone.drift import TOLERANCE, Drift, Palette, rank_drifts
from napari_hueseg.bone.learning import Fit, Problem, Seen
from napari_hueseg.bone.lessons import PARTS, Colour, Lesson
from napari_hueseg.bone.metric import Metric, squared_gaps
from napari_hueseg.bone.shades import trained
from napari_hueseg.bone.specimen import Specimen

#: The costs of a match between which a slide goes from being a taught one to being strange.
FAMILIAR, STRANGE = 0.18, 0.35
#: On a taught slide, all other slides together count for no more than this many.
ELSEWHERE = 3
#: What a dab counts for if no person made it.
INFERRED = 0.3
#: On a strange slide, contexts move by this share of the change in their mean. The rest of that
#: change is put down to the classes' shares.
CENTRING = 0.5
#: There a dab's colours also follow the slide's colours within about this many levels.
PULL = 25.0


class Match(NamedTuple):
    """The taught slide that a slide is most like, and the drifts from it, best first."""

    lesson: int
    drifts: list[Drift]
    #: What takes the slide to the recipe's stain.
    restaining: Restaining

    @classmethod
    def of(cls, lessons: Sequence[Lesson], palette: Palette) -> "Match":
        ranked = [rank_drifts(lesson.palette, palette) for lesson in lessons]
        best = int(np.argmin([round(drifts[0].cost, 3) for drifts in ranked]))
        return cls(best, ranked[best], ranked[best][0].undone.then(lessons[best].restaining))


class Adapted(NamedTuple):
    """A recipe's dabs, fitted for one slide."""

    classifier: ColourClassifier | ContextClassifier
    match: Match
    problem: Problem
    fit: Fit


def adapt(
    lessons: Sequence[Lesson],
    palette: Sequence[Colour],
    classes: int,
    background: int,
    specimen: Specimen,
) -> Adapted:
    """Bring a slide to the recipe's stain, and fit the classes for it."""
    sample, match = specimen.sample, Match.of(lessons, specimen.palette)
    tables, nearest = Tables.of(match.restaining, palette), lessons[match.lesson]
    rgb = match.restaining(features.to_rgb(sample.looks[:, sample.with_context]).T)
    seen = Seen(rgb, sample.contexts(tables, specimen.scales))
    strangeness = float(np.interp(match.drifts[0].cost, (FAMILIAR, STRANGE), (0, 1)))

    dabs, typical = dabs_of(lessons), typical_in(lessons)
    unmarked = np.vstack([*(lesson.colours for lesson in lessons), context.colour_of(typical)])
    marked = dabs.colours
    # A slide that was taught more than once has the same landmarks each time.
    own = [lesson.landmarks == nearest.landmarks for lesson in lessons]
    own_dabs = np.repeat(own, [len(lesson.dabs) for lesson in lessons])
    elsewhere = ELSEWHERE / max(own.count(False), ELSEWHERE)
    trust = np.where(own_dabs, 1, elsewhere + (1 - elsewhere) * strangeness)
    trust *= np.where(np.isnan(dabs.places[:, 0]), INFERRED, 1)
    if strangeness:
        shift = CENTRING * strangeness * (seen.contexts.mean(axis=0) - typical.mean(axis=0))
        pull = _pull(dabs.colours, specimen.palette, match.restaining)
        pull -= _pull(dabs.colours, nearest.palette, nearest.restaining)
        dabs = dabs._replace(
            colours=dabs.colours + strangeness * pull, contexts=dabs.contexts + shift
        )
        typical += shift
    if background and (glass := _unmarked_glass(dabs, seen, background)):
        dabs, trust = Dabs.joined([dabs, glass]), np.append(trust, 1)
    metric = Metric.of(dabs, seen.colours, seen.contexts, typical, strangeness)
    problem = Problem(dabs, trust, classes, seen, metric, strangeness)
    fit, classifier = trained(problem, unmarked, marked, tables, specimen.scales)
    return Adapted(classifier, match, problem, fit)


def _pull(colours: Array, palette: Palette, restaining: Restaining) -> Array:
    """The step from each of (..., 3) RGB towards the mean of a slide's colours near it."""
    points, landmarks = colours.reshape(-1, 3), restaining(features.to_rgb(palette.points).T)
    near = np.exp(-squared_gaps(opponent(points), opponent(landmarks)) / (2 * PULL**2))
    near *= palette.weights**2
    total = near.sum(axis=1, keepdims=True)
    return np.reshape((near @ landmarks - total * points) / (total + 0.02), colours.shape)


def typical_in(lessons: Sequence[Lesson]) -> Array:
    """The (n, 96) stored contexts of unmarked places."""
    return np.array([row for lesson in lessons for row in lesson.typical], float)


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

"""Carrying what a recipe was taught over to a slide."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify import settings
from napari_hueseg.classify.alignment import aligned, gap_between
from napari_hueseg.classify.classifier import ColourClassifier, ContextClassifier
from napari_hueseg.classify.colours import Restaining, Tables, opponent
from napari_hueseg.classify.dabs import Dabs
from napari_hueseg.classify.drift import TOLERANCE, Drift, Palette, rank_drifts
from napari_hueseg.classify.learning import Fit, Problem
from napari_hueseg.classify.lessons import PARTS, Colour, Lesson
from napari_hueseg.classify.metric import Metric, Spread
from napari_hueseg.classify.sample import Seen, evenly
from napari_hueseg.classify.shades import trained
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.core.types import Array

#: The gaps between which a slide goes from being a taught one to being strange.
FAMILIAR, STRANGE = 0.05, 0.2
#: On a taught slide, all other slides together count for no more than this many.
ELSEWHERE = 3
#: On a strange one, those most like it count most. Gaps well under this make no difference.
_SMALL_GAP = 0.3
#: What a dab counts for if no person made it.
INFERRED = 0.3
#: The most typical places that are fitted.
_MOST_TYPICAL = 512


class Match(NamedTuple):
    """The taught slide that a slide is most like, and the drifts from it, best first."""

    lesson: int
    drifts: list[Drift]
    #: What takes the slide to the recipe's stain.
    restaining: Restaining

    @classmethod
    def of(cls, lessons: Sequence[Lesson], palette: Palette) -> Match:
        ranked = [rank_drifts(lesson.palette, palette) for lesson in lessons]
        best = int(np.argmin([round(drifts[0].cost, 3) for drifts in ranked]))
        return cls(best, ranked[best], ranked[best][0].undone.then(lessons[best].restaining))


class Adapted(NamedTuple):
    """A recipe's dabs, fitted for one slide."""

    classifier: ColourClassifier | ContextClassifier
    match: Match
    #: From 0 on a taught slide to 1 on one that is unlike them all.
    strangeness: float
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
    match = Match.of(lessons, specimen.palette)
    tables = Tables.of(match.restaining, palette)
    seen = specimen.sample.seen(tables, specimen.scales)
    taught = [_remembered(lesson, seen) for lesson in lessons]
    marked = np.vstack([dabs.colours for dabs, _ in taught])
    typical = Seen.joined([typical for _, typical in taught]).thinned(_MOST_TYPICAL)
    unmarked = np.vstack([*(lesson.colours for lesson in lessons), typical.colours])
    spread = Spread.of(seen, typical)
    gaps = np.array([gap_between(seen, typical, spread) for _, typical in taught])
    strangeness = float(np.interp(gaps[match.lesson], (FAMILIAR, STRANGE), (0, 1)))
    chosen = settings.TAUGHT.towards(settings.STRANGE, strangeness)

    # A slide that was taught more than once has the same landmarks each time.
    landmarks = [lesson.landmarks for lesson in lessons]
    slides = np.array([landmarks.index(each) for each in landmarks])
    own = slides == slides[match.lesson]
    taught = [
        aligned(*pair, seen, spread, chosen, strangeness if is_own else 1)
        for pair, is_own in zip(taught, own, strict=True)
    ]
    dabs = Dabs.joined([dabs for dabs, _ in taught])
    typical = Seen.joined([typical for _, typical in taught])
    by_lesson, counts = _trust(own, gaps, strangeness), [len(lesson.dabs) for lesson in lessons]
    typical_trust = by_lesson.repeat([len(lesson.typical) for lesson in lessons])
    typical, typical_trust = typical.thinned(_MOST_TYPICAL), evenly(typical_trust, _MOST_TYPICAL)
    trust, slides = by_lesson.repeat(counts), slides.repeat(counts)
    for label in np.unique(dabs.labels):  # a class that only other slides show must not fade
        trust[dabs.labels == label] /= trust[dabs.labels == label].max()
    trust *= np.where(np.isnan(dabs.places[:, 0]), INFERRED, 1)
    if background and (glass := _unmarked_glass(dabs, seen, background)):
        dabs, trust, slides = Dabs.joined([dabs, glass]), np.append(trust, 1), np.append(slides, -1)
    metric = Metric.of(dabs, seen, spread, chosen)
    problem = Problem(dabs, trust, slides, classes, seen, typical, typical_trust, metric, chosen)
    fit, classifier = trained(problem, unmarked, marked, tables, specimen.scales)
    return Adapted(classifier, match, strangeness, problem, fit)


def _trust(own: Array, gaps: Array, strangeness: float) -> Array:
    """What each lesson counts for, given which are of the nearest slide and how far each is."""
    elsewhere = ELSEWHERE / max(int((~own).sum()), ELSEWHERE)
    alike = (gaps.min() + _SMALL_GAP) / (gaps + _SMALL_GAP)
    trust = np.where(own, 1, elsewhere + (1 - elsewhere) * strangeness)
    return np.asarray(trust * alike ** (2 * strangeness))


def _remembered(lesson: Lesson, seen: Seen) -> tuple[Dabs, Seen]:
    """A lesson's dabs and typical places. What their contexts lack is taken to be average."""
    dabs, typical = dabs_of([lesson]), typical_in([lesson])
    for contexts in (dabs.contexts, typical.contexts):
        if np.isnan(contexts).any():
            np.copyto(contexts, seen.contexts.mean(axis=0), where=np.isnan(contexts))
    return dabs, typical


def typical_in(lessons: Sequence[Lesson]) -> Seen:
    """The stored unmarked places as arrays."""
    stored = [place for lesson in lessons for place in lesson.typical]
    contexts = np.array([place.context for place in stored], float)
    return Seen(np.array([place.colour for place in stored]), contexts)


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

"""Noticing when a recipe has not carried over to a slide, from the slide's sample alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_hueseg.base.flags import Flag
from napari_hueseg.base.types import Array
from napari_hueseg.bone import features, flags
from napari_hueseg.bone.adaptation import Adapted, dabs_of, typical_in
from napari_hueseg.bone.classifier import doubt_of
from napari_hueseg.bone.colours import opponent
from napari_hueseg.bone.context import COLOUR_UNITS, GRAIN_UNITS, SHARE_UNITS, part
from napari_hueseg.bone.drift import TOLERANCE
from napari_hueseg.bone.edges import Sharpened
from napari_hueseg.bone.lessons import PARTS, Lesson
from napari_hueseg.bone.metric import likeness, squared_gaps
from napari_hueseg.bone.reading import Reading, Verdicts
from napari_hueseg.bone.specimen import Specimen
from napari_hueseg.bone.texture import COLOUR, GRAIN, SHARES

#: Below this share of the sample, a class is as likely to be debris.
LEAST_SHARE = 0.002
#: The limit on the cost of the best drift, plus the usual gap to a taught mixture of colours.
MOST_MISFIT = 1.75
#: A place is unfamiliar if it is this many tolerances from all that was taught, in its own colour
#: or in the colour and grain around it. So much of the slide, or of its bone, may be.
FAR_IN_COLOUR, FAR_IN_TEXTURE, MOST_UNFAMILIAR = 2.0, 3.0, 0.25
#: A place is soft if the logarithm of its fine grain over its coarse is this much below what was
#: taught. So much of the tissue that has any grain may be.
SOFT, MOST_SOFT = 0.35, 0.14
#: The limit on the expected error in bone, plus how near that lies to the dabs of other classes.
MOST_RISK = 0.47
#: How many taught places a slide's are compared with.
_MOST_KNOWN = 1024
#: A flag's places are about this many working pixels apart.
_APART = 96


def judged(
    adapted: Adapted, lessons: Sequence[Lesson], specimen: Specimen, names: Sequence[str], main: int
) -> Reading:
    """With the reasons to doubt it, as far as they concern the class ``main``."""
    fit, seen = adapted.fit, adapted.problem.seen
    scores, metric = fit.scores(seen), fit.metric
    points = np.hstack([metric(seen.contexts), opponent(seen.colours) * metric.colour_unit])
    places = specimen.sample.places[specimen.sample.with_context]
    verdicts = Verdicts(places, scores.argmax(axis=0) + 1, doubt_of(scores), 2 * points)
    lead = scores[main - 1] - np.delete(scores, main - 1, axis=0).max(axis=0)

    def where(marked: Array) -> flags.Places:
        return tuple(map(tuple, specimen.in_full(_crowded(places[marked])).tolist()))

    def doubts() -> Iterator[Flag]:
        name, found, drift = names[main - 1], lead > 0, adapted.match.drifts[0]
        if absent := found.mean() < LEAST_SHARE:
            yield flags.absent(name)
        known = np.vstack([typical_in(lessons), dabs_of(lessons).contexts])
        known = known[:: -(-len(known) // _MOST_KNOWN)] if adapted.problem.strangeness else known
        shares = (part(contexts, 2, SHARES) / SHARE_UNITS for contexts in (seen.contexts, known))
        if drift.at_limit or drift.cost + np.median(_nearest(*shares)) > MOST_MISFIT:
            yield flags.stain_at_limit()
        else:
            new = _unfamiliar(adapted, lessons, known)
            if new.mean() > MOST_UNFAMILIAR:
                yield flags.unfamiliar(float(new.mean()), where(new))
            elif not absent and new[found].mean() > MOST_UNFAMILIAR:
                yield flags.two_tissues(name, where(new & found))
        soft, grainy = _soft(seen.contexts, lessons)
        if soft.sum() > max(MOST_SOFT * grainy.sum(), 0.02 * len(soft)):
            yield flags.out_of_focus(float(soft.sum() / grainy.sum()), where(soft))
        if not absent and _risk(adapted, lead, main) > MOST_RISK:
            yield flags.uncertain(name, where(np.abs(lead) <= np.quantile(np.abs(lead), 0.1)))

    explanation = adapted.match.drifts[0].explanation
    classifier = Sharpened(adapted.classifier)
    return Reading(classifier, tuple(doubts()), explanation, verdicts, fit.uses_context)


def _nearest(points: Array, others: Array) -> Array:
    return np.asarray(np.sqrt(squared_gaps(points, others).min(axis=1)))


def _unfamiliar(adapted: Adapted, lessons: Sequence[Lesson], known: Array) -> Array:
    seen = adapted.problem.seen
    taught = [each.restaining(features.to_rgb(each.palette.points).T) for each in lessons]
    taught.append(adapted.problem.dabs.colours[:, 1])
    gaps = _nearest(opponent(seen.colours), opponent(np.vstack(taught))) / TOLERANCE

    def look(contexts: Array) -> Array:
        colour = part(contexts, 1, COLOUR) / COLOUR_UNITS / TOLERANCE
        return np.hstack([colour, 2 * part(contexts, 1, GRAIN) / GRAIN_UNITS])

    far = _nearest(look(seen.contexts), look(known)) > FAR_IN_TEXTURE
    return np.asarray((gaps > FAR_IN_COLOUR) | far)


def _soft(contexts: Array, lessons: Sequence[Lesson]) -> tuple[Array, Array]:
    """Which places are softer than the softest taught slide, and which have grain to judge by."""

    def fine_and_coarse(contexts: Array) -> tuple[Array, Array]:
        grain = part(contexts, 2, GRAIN) / GRAIN_UNITS
        return grain[:, 0], grain[:, 3]

    fine, coarse = fine_and_coarse(contexts)
    least, sharpness = np.inf, np.inf
    for lesson in lessons:
        its_fine, its_coarse = fine_and_coarse(typical_in([lesson]))
        grainy = its_coarse >= np.quantile(its_coarse, 0.3)
        least = min(least, its_coarse[grainy].min())
        sharpness = min(sharpness, np.quantile((its_fine - its_coarse)[grainy], 0.15))
    grainy = coarse > least - 0.4  # blur takes a little of the coarse grain too
    return grainy & (fine - coarse < sharpness - SOFT), grainy


def _risk(adapted: Adapted, lead: Array, main: int) -> float:
    """High if a class's scores are weak, or if its tissue is about as like other classes' dabs."""
    (dabs, _, _, seen, metric, _), found = adapted.problem, lead > 0
    odds = 1 / (1 + np.exp(-8 * lead))
    error = 1 - 2 * odds[found].sum() / (odds.sum() + found.sum())

    def points(colours: Array, contexts: Array) -> Array:
        by_context = metric(contexts) * adapted.fit.uses_context
        return np.hstack([by_context, opponent(colours) * metric.colour_unit])

    marked = points(dabs.colours.reshape(-1, 3), dabs.contexts.repeat(PARTS, axis=0))
    gaps = squared_gaps(points(seen.colours[found], seen.contexts[found]), marked) + 1e-3
    own = dabs.labels.repeat(PARTS) == main
    to_own, to_others = (gaps[:, side].min(axis=1, initial=1e3) for side in (own, ~own))
    return float(error + np.mean(to_own / (to_own + to_others)))


def _crowded(places: Array, count: int = 3) -> Array:
    """Up to ``count`` of (n, 2) places, where they lie thickest."""
    near = likeness(places / _APART, places / _APART)
    crowding = near.sum(axis=1)
    chosen: list[int] = []
    while len(chosen) < count and crowding.max(initial=0) > 0:
        chosen.append(int(crowding.argmax()))
        crowding[near[chosen[-1]] >= 0.5] = 0
    return np.asarray(places[chosen])

"""Noticing when a recipe has not carried over to a slide, from the slide's sample alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_hueseg.classify import flags
from napari_hueseg.classify.adaptation import Adapted, dabs_of, typical_in
from napari_hueseg.classify.classifier import doubt_of
from napari_hueseg.classify.colours import opponent
from napari_hueseg.classify.context import COLOUR_UNITS, GRAIN_UNITS, part
from napari_hueseg.classify.drift import TOLERANCE, Drift
from napari_hueseg.classify.edges import Sharpened
from napari_hueseg.classify.learning import Fit
from napari_hueseg.classify.lessons import PARTS, Lesson, landmarks_of
from napari_hueseg.classify.metric import likeness, squared_gaps
from napari_hueseg.classify.reading import Reading, Verdicts
from napari_hueseg.classify.risk import Signs
from napari_hueseg.classify.sample import Seen
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.classify.texture import COLOUR, GRAIN
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.types import Array

#: Below this share of the sample, a class is as likely to be debris.
LEAST_SHARE = 0.002
#: The limit on ``_misfit``.
MOST_MISFIT = 2.65
#: A place is unfamiliar if it is this many tolerances from all that was taught, in its own colour
#: or in the colour and grain around it. So much of the slide may be, or by colour of its bone.
FAR_IN_COLOUR, FAR_IN_TEXTURE, MOST_UNFAMILIAR = 2.4, 3.5, 0.25
#: A place is soft if the logarithm of its fine grain over its coarse is this much below what was
#: taught. So much of the tissue that has any grain may be.
SOFT, MOST_SOFT = 0.35, 0.14
#: The most ``risk``: on a taught slide, where the user has seen the mask, and elsewhere.
MOST_RISK = (3.5, 0.0)
#: How many taught places a slide's are compared with.
_MOST_KNOWN = 4096
#: A slide with more dabs than this was painted in areas.
_MOST_BY_HAND = 100
#: A flag's places are about this many working pixels apart.
_APART = 96


def judged(
    adapted: Adapted,
    lessons: Sequence[Lesson],
    specimen: Specimen,
    names: Sequence[str],
    main: int,
    seam: int,
) -> Reading:
    """With the reasons to doubt it, as far as they concern the class ``main`` and its ``seam``."""
    fit, seen = adapted.fit, adapted.problem.seen
    scores, metric = fit.scores(seen), fit.metric
    points = metric.with_colour(seen.contexts, seen.colours)
    places = specimen.sample.places[specimen.sample.with_context]
    # A dab is worth most on a toss-up, and a little on tissue that is like no dab.
    plain = adapted.problem.metric.scaled(2)
    unlike = 1 - likeness(plain(seen.contexts), plain(adapted.problem.dabs.contexts)).max(axis=1)
    doubt = doubt_of(scores) + 0.2 * np.interp(unlike, (0.25, 0.6), (0, 1))
    verdicts = Verdicts(places, scores.argmax(axis=0) + 1, doubt, 2 * points)
    lead = scores[main - 1] - np.delete(scores, main - 1, axis=0).max(axis=0)

    def where(marked: Array) -> flags.Places:
        return tuple(map(tuple, specimen.in_full(_crowded(places[marked])).tolist()))

    def doubts() -> Iterator[Flag]:
        name, found, drift = names[main - 1], lead > 0, adapted.match.drifts[0]
        if absent := found.mean() < LEAST_SHARE:
            yield flags.absent(name)
        by_colour, by_texture = _novelty(adapted, lessons)
        new_colour = by_colour > FAR_IN_COLOUR
        new = new_colour | (by_texture > FAR_IN_TEXTURE)
        if differs := drift.at_limit or _misfit(drift, by_texture) > MOST_MISFIT:
            yield flags.stain_at_limit()
        if new.mean() > MOST_UNFAMILIAR:
            yield flags.unfamiliar(float(new.mean()), where(new))
        elif not (absent or differs) and new_colour[found].mean() > MOST_UNFAMILIAR:
            yield flags.two_tissues(name, where(new_colour & found))
        soft, grainy = _soft(seen.contexts, lessons)
        if soft.sum() > max(MOST_SOFT * grainy.sum(), 0.02 * len(soft)):
            yield flags.out_of_focus(float(soft.sum() / grainy.sum()), where(soft))
        most = np.interp(adapted.strangeness, (0, 1), MOST_RISK)
        if not absent and Signs.of(adapted.problem, fit, (main, seam)).risk > most:
            yield flags.uncertain(name, where(np.abs(lead) <= np.quantile(np.abs(lead), 0.1)))
        if lost := _outvoted(fit, lessons, specimen):
            yield flags.outvoted(lost)

    explanation = adapted.match.drifts[0].explanation
    classifier = Sharpened(adapted.classifier)
    return Reading(classifier, tuple(doubts()), explanation, verdicts, fit.uses_context)


def _outvoted(fit: Fit, lessons: Sequence[Lesson], specimen: Specimen) -> flags.Places:
    """The (x, y) of this very slide's dabs of which no third keeps its class."""
    landmarks = landmarks_of(specimen.palette)
    if not (own := [lesson for lesson in lessons if lesson.landmarks == landmarks]):
        return ()
    dabs = dabs_of(own)
    scores = fit.scores(Seen(dabs.colours.reshape(-1, 3), dabs.contexts.repeat(PARTS, axis=0)))
    lost = (scores.argmax(axis=0).reshape(-1, PARTS) + 1 != dabs.labels[:, None]).all(axis=1)
    lost &= np.isfinite(dabs.contexts).all(axis=1) & np.isfinite(dabs.places[:, 0])
    # Where whole areas were painted, a few pieces always lose.
    return () if len(lost) > _MOST_BY_HAND else tuple(map(tuple, dabs.places[lost][:3].tolist()))


def _nearest(points: Array, others: Array) -> Array:
    return np.asarray(np.sqrt(squared_gaps(points, others).min(axis=1)))


def _novelty(adapted: Adapted, lessons: Sequence[Lesson]) -> tuple[Array, Array]:
    """How many tolerances each place is from all that was taught, by colour and by texture."""
    seen, dabs = adapted.problem.seen, dabs_of(lessons)
    colours = [lesson.colours for lesson in lessons]
    colours.append(dabs.colours[:: -(-len(dabs.labels) // _MOST_KNOWN), 1])
    known = np.vstack([typical_in(lessons).contexts, dabs.contexts])
    known = known[:: -(-len(known) // _MOST_KNOWN)]

    def look(contexts: Array) -> Array:
        colour = part(contexts, 0, COLOUR) / COLOUR_UNITS / TOLERANCE
        return np.hstack([colour, 2 * part(contexts, 0, GRAIN) / GRAIN_UNITS])

    by_colour = _nearest(opponent(seen.colours), opponent(np.vstack(colours))) / TOLERANCE
    return by_colour, _nearest(look(seen.contexts), look(known))


def _misfit(drift: Drift, by_texture: Array) -> float:
    """High for another stain: its colours match badly, only when turned, and unlike in texture."""
    return float(drift.cost + 1.2 * drift.turn**2 + 0.36 * np.quantile(by_texture, 0.75))


def _soft(contexts: Array, lessons: Sequence[Lesson]) -> tuple[Array, Array]:
    """Which places are softer than the softest taught slide, and which have grain to judge by."""

    def fine_and_coarse(contexts: Array) -> tuple[Array, Array]:
        grain = part(contexts, 1, GRAIN) / GRAIN_UNITS
        return grain[:, 0], grain[:, 3]

    fine, coarse = fine_and_coarse(contexts)
    least, sharpness = np.inf, np.inf
    for lesson in lessons:
        its_fine, its_coarse = fine_and_coarse(typical_in([lesson]).contexts)
        # Blur takes a little of the coarse grain too.
        its_least = np.quantile(its_coarse, 0.3) - 0.4
        its_sharpness = np.quantile((its_fine - its_coarse)[its_coarse > its_least], 0.15)
        least, sharpness = min(least, its_least), min(sharpness, its_sharpness)
    grainy = coarse > least
    return grainy & (fine - coarse < sharpness - SOFT), grainy


def _crowded(places: Array, count: int = 3) -> Array:
    """Up to ``count`` of (n, 2) places, where they lie thickest."""
    near = likeness(places / _APART, places / _APART)
    crowding = near.sum(axis=1)
    chosen: list[int] = []
    while len(chosen) < count and crowding.max(initial=0) > 0:
        chosen.append(int(crowding.argmax()))
        crowding[near[chosen[-1]] >= 0.5] = 0
    return np.asarray(places[chosen])

"""Noticing when a recipe has not carried over to a slide."""

from collections.abc import Sequence

import numpy as np

from napari_hueseg.bone import flags
from napari_hueseg.bone.adaptation import Adapted
from napari_hueseg.bone.classifier import doubt_of
from napari_hueseg.bone.colours import opponent
from napari_hueseg.bone.edges import Sharpened
from napari_hueseg.bone.lessons import Lesson
from napari_hueseg.bone.reading import Reading, Verdicts
from napari_hueseg.bone.specimen import Specimen

#: Below this share of the sample, a class is as likely to be debris.
LEAST_SHARE = 0.002


def judged(
    adapted: Adapted, lessons: Sequence[Lesson], specimen: Specimen, names: Sequence[str], main: int
) -> Reading:
    """With the reasons to doubt it, as far as they concern the class ``main``."""
    fit, seen, drift = adapted.fit, adapted.problem.seen, adapted.match.drifts[0]
    scores = fit.scores(seen)
    points = np.hstack([fit.metric(seen.contexts), opponent(seen.colours) * fit.metric.colour_unit])
    places = specimen.sample.places[specimen.sample.with_context]
    verdicts = Verdicts(places, scores.argmax(axis=0) + 1, doubt_of(scores), 2 * points)
    found = []
    if np.mean(verdicts.labels == main) < LEAST_SHARE:
        found.append(flags.absent(names[main - 1]))
    if drift.at_limit:
        found.append(flags.stain_at_limit())
    return Reading(
        Sharpened(adapted.classifier), tuple(found), drift.explanation, verdicts, fit.uses_context
    )

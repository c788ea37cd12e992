"""Carrying taught classes over to a slide, and noticing when that went badly."""

import math
from collections.abc import Sequence

import numpy as np

from napari_hueseg.classify import features, flags
from napari_hueseg.classify.drift import TOLERANCE, Palette, gaps, rank_drifts
from napari_hueseg.classify.lessons import from_looks, palette_of
from napari_hueseg.classify.reading import Reading, Verdicts
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.classify.version1.classifier import (
    Swatches,
    settle,
    with_any_roughness,
    with_blends,
)
from napari_hueseg.classify.version1.stain import Stain
from napari_hueseg.core.types import Array
from napari_hueseg.methods.kmeans import kmeans

#: The share of a picture that must be tissue for all of it to be sampled.
MOSTLY = 0.6
#: What a drift of the usual size costs.
CAUTION = 0.06
#: Below this share of the sample, bone is as likely to be debris.
LEAST_BONE = 0.002
#: Uncertain pixels, as a share of the area of the bone or of the rest, whichever is less.
MOST_UNCERTAIN = 0.25
#: The share of the slide that may be over two tolerances from every taught colour.
MOST_UNFAMILIAR = 0.2
#: The limit on ``_split``, as a multiple of the taught slide's own.
MOST_SPLIT = 1.5
#: The Dice overlap with the bone that a nearly as good drift would give.
LEAST_AGREEMENT = 0.6


def read_with(stain: Stain, specimen: Specimen, names: Sequence[str], bone: int) -> Reading:
    """Fit a recipe's swatches to a slide.

    All swatches move together by one bounded drift, and then each a little on its own. No swatch
    is free to take another's place, so the classes keep their names.
    """
    sample, taught = _sample(specimen), palette_of(stain.lamp, stain.landmarks)
    drift, *rivals = rank_drifts(taught, Palette.of(sample), CAUTION, math.inf)
    looks = from_looks([swatch.look for swatch in stain.swatches])
    settled = from_looks([swatch.settled for swatch in stain.swatches])
    labels = np.array([swatch.label for swatch in stain.swatches], np.uint8)
    centres, spread = settle(drift(looks), np.array(stain.spread), sample)
    centres += drift(looks) - drift(settled)
    swatches = with_blends(*with_any_roughness(centres, labels, spread), spread)

    name, is_bone, expected = (
        names[bone - 1],
        swatches.classify(sample) == bone,
        drift(taught.points),
    )
    found = [flags.stain_at_limit()] if drift.at_limit else []
    share = np.mean(gaps(sample, np.hstack([expected, drift(looks)])).min(axis=1) > 2**2)
    if share > MOST_UNFAMILIAR:
        found.append(flags.unfamiliar(float(share)))
    if is_bone.mean() < LEAST_BONE:
        found.insert(0, flags.absent(name))
    else:
        rest = centres[:, labels != bone]
        usual = _split(expected, taught.weights**2 * (swatches.classify(expected) == bone), rest)
        others = [Swatches.of(d(looks), labels, spread).classify(sample) == bone for d in rivals]
        smaller = min(is_bone.sum(), (~is_bone).sum())
        if swatches.doubt(sample).sum() > MOST_UNCERTAIN * smaller:
            found.append(flags.uncertain(name))
        if _split(sample, is_bone * 1.0, rest) > MOST_SPLIT * max(usual, 1):
            found.append(flags.two_tissues(name))
        if any(
            2 * (o & is_bone).sum() < LEAST_AGREEMENT * (o.sum() + is_bone.sum()) for o in others
        ):
            found.append(flags.ambiguous(name))
    few = specimen.sample.with_context
    seen = specimen.sample.looks[:, few]
    verdicts = Verdicts(
        specimen.sample.places[few],
        swatches.classify(seen),
        swatches.doubt(seen),
        seen.T / TOLERANCE,
    )
    return Reading(swatches, tuple(found), drift.explanation, verdicts)


def _sample(specimen: Specimen) -> Array:
    """Version 1's own sample, unless much of the picture is not tissue."""
    tissue = specimen.tissue
    if tissue.area.area < MOSTLY * math.prod(tissue.source.shape) or specimen.section.artefacts:
        return specimen.sample.looks
    return features.sample_features(tissue.source).values


def _split(points: Array, bone_weights: Array, other_swatches: Array) -> float:
    """How far apart the two halves of bone's colours are, over their gap to another class.

    It is high when bone has claimed a tissue that the taught slide did not have.
    """
    if not (used := bone_weights > 0).any():
        return 0.0
    halves = kmeans(points[:3, used], bone_weights[used], 2)
    to_others = np.linalg.norm(halves[:, :, None] - other_swatches[:3], axis=1)
    return float(np.linalg.norm(halves[0] - halves[-1]) / max(to_others.min(), TOLERANCE))

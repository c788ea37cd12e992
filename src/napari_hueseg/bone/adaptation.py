"""Carrying taught classes over to a slide, and noticing when that went badly."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from napari_hueseg.base.types import Array
from napari_hueseg.bone.classifier import Classifier, settle, with_any_roughness, with_blends
from napari_hueseg.bone.drift import (
    MAX_STRENGTH,
    MAX_TURN,
    TOLERANCE,
    Drift,
    Palette,
    gaps,
    rank_drifts,
)
from napari_hueseg.bone.stain import Stain, from_looks
from napari_hueseg.methods.kmeans import kmeans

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


class Adapted(NamedTuple):
    """A recipe's classes on one slide."""

    classifier: Classifier
    drift: Drift
    #: Why the result should be checked. Empty if there is no reason to.
    doubts: tuple[str, ...]


def adapt(stain: Stain, sample: Array, names: Sequence[str], bone: int) -> Adapted:
    """Fit a recipe's swatches to a slide's (4, n) sampled features.

    All swatches move together by one bounded drift, and then each a little on its own. No swatch
    is free to take another's place, so the classes keep their names.
    """
    taught = Palette(
        np.array(stain.lamp),
        from_looks([mark.look for mark in stain.landmarks]),
        np.array([mark.weight for mark in stain.landmarks]),
    )
    drift, *rivals = rank_drifts(taught, Palette.of(sample))
    looks = from_looks([swatch.look for swatch in stain.swatches])
    settled = from_looks([swatch.settled for swatch in stain.swatches])
    labels = np.array([swatch.label for swatch in stain.swatches], np.uint8)
    centres, spread = settle(drift(looks), np.array(stain.spread), sample)
    centres += drift(looks) - drift(settled)
    classifier = with_blends(*with_any_roughness(centres, labels, spread), spread)

    name, is_bone = names[bone - 1], classifier.classify(sample) == bone
    doubts = list(_stain_doubts(drift, drift(np.hstack([taught.points, looks])), sample))
    if is_bone.mean() < LEAST_BONE:
        return Adapted(classifier, drift, (f"Little or no {name} was found.", *doubts))
    if classifier.uncertainty(sample).sum() > MOST_UNCERTAIN * min(is_bone.sum(), (~is_bone).sum()):
        doubts.append(f"Here {name} is hard to tell from the rest: many pixels are uncertain.")
    rest, expected = centres[:, labels != bone], drift(taught.points)
    usual = _split(expected, taught.weights**2 * (classifier.classify(expected) == bone), rest)
    if _split(sample, is_bone * 1.0, rest) > MOST_SPLIT * max(usual, 1):
        doubts.append(f"Two distinct colours were taken as {name}; one may be another tissue.")
    others = [Classifier.of(d(looks), labels, spread).classify(sample) == bone for d in rivals]
    if any(2 * (o & is_bone).sum() < LEAST_AGREEMENT * (o.sum() + is_bone.sum()) for o in others):
        doubts.append(f"The colours match the recipe in several ways, which disagree on {name}.")
    return Adapted(classifier, drift, tuple(doubts))


def _stain_doubts(drift: Drift, familiar: Array, sample: Array) -> Iterator[str]:
    if (
        max(abs(drift.turn) / MAX_TURN, np.log(drift.strength) ** 2 / np.log(MAX_STRENGTH) ** 2)
        > 0.99
    ):
        yield "The stain is at or past the limit of the change that a recipe can follow."
    if (share := np.mean(gaps(sample, familiar).min(axis=1) > 2**2)) > MOST_UNFAMILIAR:
        yield f"{share:.0%} of the slide has colours that the taught slide did not."


def _split(points: Array, bone_weights: Array, other_swatches: Array) -> float:
    """How far apart the two halves of bone's colours are, over their gap to another class.

    It is high when bone has claimed a tissue that the taught slide did not have.
    """
    if not (used := bone_weights > 0).any():
        return 0.0
    halves = kmeans(points[:3, used], bone_weights[used], 2)
    to_others = np.linalg.norm(halves[:, :, None] - other_swatches[:3], axis=1)
    return float(np.linalg.norm(halves[0] - halves[-1]) / max(to_others.min(), TOLERANCE))

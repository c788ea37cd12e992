"""Noticing that a slide's numbers may be wrong, from its sample alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.features.columns import AT, COLOURS, FINE, GRAIN, IS_LOGARITHM
from napari_hueseg.classify.features.distances import similarity, squared_distances
from napari_hueseg.classify.fit.classifier import Classifier, Layer
from napari_hueseg.classify.quality import flags
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.classify.stain.adaptation import Comparison, mapped
from napari_hueseg.classify.stain.matching import MOST_GAIN
from napari_hueseg.core.blas import serial_blas
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.roles import Roles
from napari_hueseg.core.types import Array

#: Below this share of the sample, a class is as likely to be debris.
LEAST_SHARE = 0.002
#: A score is known to about this much, on a taught slide and on an unfamiliar one. The area may
#: move by the given share of itself when the scores do.
SCORE_ERROR, MOST_SWING = (0.1, 0.2), 0.12
#: A colour is new if it is this far from all that was taught, in units of the stain's strength.
#: So much of the section may be, and so much of its bone.
NEW_COLOUR, MOST_NEW, MOST_NEW_BONE = 0.4, 0.05, 0.15
#: A map that turns the colours further than this is to another kind of stain.
MOST_TURN = np.radians(20)
#: A place is blurred if the logarithm of its fine grain over its coarse is this much below what
#: was taught. So much of the section may be, or more if giving it back its grain would change less
#: than that share of the bone.
BLURRED, MOST_BLURRED = 0.35, 0.03
#: A slide with more dabs than this was painted in areas, and a few of its pieces always lose.
_MOST_BY_HAND = 100
#: The sampled places that are judged. A flag's own lie about this many working pixels apart.
_PLACES, _APART = 2048, 96


class Evidence(NamedTuple):
    """What the flags go by, for each sampled place."""

    #: Whether it is bone, or failing that the first class over the background.
    found: Array
    #: The same without osteoid, which the clean-up keeps only beside it.
    mineral: Array
    #: Whether a small error in the scores could change ``found``.
    swing: Array
    new_colour: Array
    blurred: Array
    #: Whether that blur may have changed its class.
    by_blur: Array

    @classmethod
    @serial_blas()
    def of(cls, comparison: Comparison, classifier: Classifier, roles: Roles) -> Evidence:
        features, first = comparison.sample.features[:_PLACES], classifier.layers[0]
        wanted = roles.all_bone if roles.bone else (first.label,)
        scores = classifier.scores(features)

        def is_found(scores: Array) -> Array:
            return np.isin(classifier.decided(scores, roles.cells), wanted)

        labels = classifier.decided(scores, roles.cells)
        found, mineral = np.isin(labels, wanted), labels == wanted[0]
        error = np.interp(first.adapted.unfamiliarity, (0, 1), SCORE_ERROR)
        sides = np.where(np.isin([layer.label for layer in classifier.layers], wanted), 1, -1)
        step = error * sides[:, None]
        swing = is_found(scores + step) != is_found(scores - step)
        blurred = _blurred(features, comparison)
        by_blur = blurred.copy()
        if blurred.any():
            sharper = classifier.scores(features[blurred] + 2 * BLURRED * IS_LOGARITHM)
            by_blur[blurred] = is_found(sharper) != found[blurred]
        new_colour = _new_colour(features, comparison, classifier.layers[-1])
        return cls(found, mineral, swing, new_colour, blurred, by_blur)


def doubts(
    specimen: Specimen,
    comparison: Comparison,
    classifier: Classifier,
    names: Sequence[str],
    roles: Roles,
) -> Iterator[Flag]:
    """The reasons to check a result."""
    if not classifier.layers or classifier.layers[0].label in roles.cells:
        return
    evidence = Evidence.of(comparison, classifier, roles)
    found, mineral, swing, new, blurred, by_blur = evidence
    name = names[(roles.bone or classifier.layers[0].label) - 1]

    def where(marked: Array) -> flags.Places:
        places = _crowded(specimen.sample.places[:_PLACES][marked])
        return tuple(map(tuple, specimen.in_full(places).tolist()))

    if absent := mineral.mean() < LEAST_SHARE:
        yield flags.absent(name)
    gain, turn = stain_change(comparison)
    if differs := abs(np.log(gain)) > 0.9 * np.log(MOST_GAIN) or turn > MOST_TURN:
        yield flags.stain_differs()
    if new.mean() > MOST_NEW:
        yield flags.unfamiliar(float(new.mean()), where(new))
    elif not (absent or differs) and new[found].mean() > MOST_NEW_BONE:
        yield flags.two_tissues(name, where(new & found))
    if blurred.mean() > MOST_BLURRED and by_blur.sum() > MOST_BLURRED * found.sum():
        yield flags.out_of_focus(float(blurred.mean()), where(blurred))
    if not absent and (share := swing.sum() / found.sum() / 2) > MOST_SWING:
        yield flags.uncertain(name, float(share), where(swing))
    if lost := _outvoted(comparison, classifier, roles):
        yield flags.outvoted(lost)


def stain_change(comparison: Comparison) -> tuple[float, float]:
    """How many times as strong the slide's stain is as the nearest lesson's, and how far turned."""
    nearest, (features, shares) = int(comparison.gaps.argmin()), comparison.sample.typical
    ours = features[:, :3] - comparison.sample.stain.white
    theirs = ours @ comparison.maps.matrix[nearest]
    lengths = np.sqrt([shares @ np.square(side).sum(axis=1) + 1e-12 for side in (ours, theirs)])
    cosine = (shares @ (ours * theirs).sum(axis=1) + 1e-12) / lengths.prod()
    ratio = comparison.sample.stain.strength / comparison.taught.strength[nearest]
    return float(ratio / comparison.maps.gain[nearest]), float(np.arccos(min(cosine, 1)))


def _new_colour(features: Array, comparison: Comparison, layer: Layer) -> Array:
    """By the colour around a place, since single pixels stray on any slide."""
    adapted = layer.adapted
    colours = mapped(features, adapted.matrix, adapted.offset)[:, COLOURS[1]]
    known = np.vstack([adapted.taught.features, adapted.dabs[:, 1]])[:, COLOURS[:2]].reshape(-1, 3)
    unit = comparison.taught.strength[comparison.gaps.argmin()]
    distances = squared_distances(colours.astype(np.float32), known.astype(np.float32))
    return np.asarray(distances.min(axis=1) > (NEW_COLOUR * unit) ** 2)


def _blurred(features: Array, comparison: Comparison) -> Array:
    """Which places have grain to judge by, and are softer than the softest taught slide."""
    fine, coarse, taught = AT[1, FINE][0], AT[1, GRAIN][1], comparison.taught
    if not (known := taught.known[:, coarse]).any():
        return np.zeros(len(features), bool)
    grains = (taught.features[..., coarse] + comparison.explained[:, [coarse]])[known]
    sharpness = (taught.features[..., fine] - taught.features[..., coarse])[known]
    # Blur takes a little of the coarse grain too.
    least = np.quantile(grains, 0.3, axis=1, keepdims=True) - 0.4
    softest = np.quantile(np.where(grains > least, sharpness, sharpness.max()), 0.15, axis=1).min()
    grainy = features[:, coarse] > least.min()
    return np.asarray(grainy & (features[:, fine] - features[:, coarse] < softest - BLURRED))


def _outvoted(comparison: Comparison, classifier: Classifier, roles: Roles) -> flags.Places:
    """The (x, y) of this very slide's dabs of which no third keeps its class."""
    lost, table = [], comparison.sample.typical.features.astype(np.float16)
    for lesson in comparison.lessons:
        if len(lesson.dabs) <= _MOST_BY_HAND and np.array_equal(lesson.typical.features, table):
            thirds = lesson.dab_features
            scores = classifier.scores(thirds.reshape(-1, thirds.shape[2]))
            given = classifier.decided(scores, roles.cells).reshape(len(thirds), -1)
            pairs = zip(lesson.dabs, given, strict=True)
            lost += [
                d.place for d, labels in pairs if d.place and d.label not in (*labels, *roles.cells)
            ]
    return tuple(lost[:3])


def _crowded(places: Array, count: int = 3) -> Array:
    """Up to ``count`` of (n, 2) places, where they lie thickest."""
    places = places[:256]
    near = similarity(places / _APART, places / _APART)
    crowding = near.sum(axis=1)
    chosen: list[int] = []
    while len(chosen) < count and crowding.max(initial=0) > 0:
        chosen.append(int(crowding.argmax()))
        crowding[near[chosen[-1]] >= 0.5] = 0
    return np.asarray(places[chosen])

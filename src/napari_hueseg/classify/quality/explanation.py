"""One line on how a slide compares with the taught ones."""

import numpy as np

from napari_hueseg.classify.quality.checks import stain_change
from napari_hueseg.classify.stain.adaptation import HALF_FAMILIAR, Comparison

#: The least factors in strength that are worth a word.
_NOTICEABLE, _MUCH = 1.15, 1.6
#: The least change in a colour's share of the absorbed light that is.
_TINT = 0.025
#: A stain looks more like the first if it absorbs less of that channel, or else like the second.
_TINTS = ("redder", "bluer"), ("greener", "pinker"), ("bluer", "yellower")


def explained(comparison: Comparison) -> str:
    nearest, (features, shares) = int(comparison.gaps.argmin()), comparison.sample.typical
    gain, _ = stain_change(comparison)
    words = []
    if (factor := max(gain, 1 / gain)) > _NOTICEABLE:
        words.append("much " * (factor > _MUCH) + ("darker" if gain > 1 else "paler"))
    ours = shares @ features[:, :3] - comparison.sample.stain.white + 1e-3
    theirs = ours @ comparison.maps.matrix[nearest]
    tints = ours / ours.sum() - theirs / theirs.sum()
    if abs(tint := tints[channel := int(np.abs(tints).argmax())]) > _TINT:
        words.append(_TINTS[channel][int(tint > 0)])
    if words:
        change = " and ".join(words)
        return f"The stain is {change} than on the most similar taught slide, and was allowed for."
    if comparison.gaps[nearest] < HALF_FAMILIAR:
        return "The stain and the tissue look like those of a taught slide."
    return "The stain looks like that of a taught slide."

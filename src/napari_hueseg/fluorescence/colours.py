"""Which colours are those of the fluorochrome labels."""

from itertools import combinations

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.fluorescence.glow import Glow

#: Colours within the first angle are one colour, and the two labels differ by at least the second.
_SAME, _DIFFERENT = np.cos(np.radians([18, 32]))
#: A colour must make up this share of the lines' light, over this many micrometres of line.
_RAREST, _LEAST_LENGTH = 0.02, 30.0
#: A third colour with this share of the light is a label of its own, not the other two merging.
_THIRD = 0.15


def label_colours(
    seen: Array, dabbed: list[Array | None], glow: Glow
) -> tuple[Array, tuple[Array, ...]]:
    """Up to two unit vectors, and those of any further labels.

    ``seen`` is the (n, planes) light of pixels on lines, and ``dabbed`` that of each label's dabs.
    """
    common = _common_colours(seen, glow)
    colours = _chosen(_pair(common, glow), dabbed).reshape(-1, len(glow.noise))
    others = [c for c, share in common if share > _THIRD and (colours @ c < _SAME).all()]
    return colours, tuple(others) if len(colours) == 2 else ()


def _common_colours(seen: Array, glow: Glow) -> list[tuple[Array, float]]:
    """The colours among (n, planes) pixels on lines, each with its share of their light."""
    seen = seen[seen.any(axis=1)]
    weights = np.linalg.norm(seen, axis=1)
    colours, total, common = seen / weights[:, None], weights.sum(), []
    while len(colours):
        tried = colours[:: len(colours) // 256 + 1]
        members = colours @ tried[np.argmax((tried @ colours.T > _SAME) @ weights)] > _SAME
        too_short = members.sum() < glow.planes.pixels(_LEAST_LENGTH)
        if too_short or weights[members].sum() < _RAREST * total:
            break
        common.append((_unit(weights[members] @ colours[members]), weights[members].sum() / total))
        colours, weights = colours[~members], weights[~members]
    return common


def _pair(common: list[tuple[Array, float]], glow: Glow) -> list[Array]:
    """The two colours that differ most, or the commonest alone if all are alike."""
    colours = [colour for colour, _ in common]
    pair = min(combinations(colours, 2), key=lambda two: two[0] @ two[1], default=None)
    if pair is None or pair[0] @ pair[1] > _DIFFERENT:
        return colours[:1]
    # Green comes before red, and one channel before the next.
    order = np.array([1, 0, 0]) if glow.planes.is_colour else np.arange(len(glow.noise))
    return sorted(pair, key=lambda colour: colour @ order / colour.sum())


def _chosen(found: list[Array], dabbed: list[Array | None]) -> Array:
    """The dabbed colours, with a found one for a label that has no dab."""
    first, second = (None if colour is None else _unit(colour) for colour in dabbed)
    given = [colour for colour in (first, second) if colour is not None]
    if len(given) == 1:
        others = sorted(found, key=lambda colour: colour @ given[0])[:1]
        given = given + others if second is None else others + given
    if len(given) == 2 and given[0] @ given[1] > _DIFFERENT:
        given = [_unit(given[0] + given[1])]
    return np.array(given or found)


def _unit(colour: Array) -> Array:
    return np.asarray(colour / np.linalg.norm(colour))

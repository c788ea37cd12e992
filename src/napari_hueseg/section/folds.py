"""A fold: a long band between two sharp edges, in which the section lies two or three deep.

A trabecula can be as long and as dark, but it differs from the tissue beside it in colour, or is
smoother. A fold is the same tissue over again: the same hue, twice the stain, and more grain.
"""

import math

import numpy as np
from numpy.linalg import norm

from napari_hueseg.core.types import Array
from napari_hueseg.section.bands import BESIDE, Band, best_band
from napari_hueseg.section.glass import smoothed
from napari_hueseg.section.ink import Artefact
from napari_hueseg.section.lines import straight_band

#: How many times as dense as the tissue beside it a fold is.
LEAST_DEPTH, MOST_DEPTH = 1.45, 3.7
#: The largest angle between the stain in a fold and that beside it, in degrees.
MOST_TURN = 13
#: How many times as grainy it is.
LEAST_GRAIN = 1.3
#: How many times as long as wide it is.
LEAST_LENGTH = 3
#: As shares of the side of a square as large as the picture: the score of a band that raises a
#: flag, and of one that is left out.
LEAST_SCORE, SURE_SCORE = 0.2, 0.4
#: As shares of the shorter side. Whether to leave out a wide fold is for the user to decide.
LEAST_WIDTH, WIDE, MOST_WIDTH = 0.025, 0.2, 0.3
#: So many bands are followed, since a trabecula may be plainer than the fold.
TRIES = 2
#: A patchy fold is straight and shows each edge along this share of the shorter side. As that is
#: weaker evidence, the tissue on one side of it is also no more than so many times as dense as that
#: on the other.
LEAST_EDGE, MOST_UNEVEN = 0.5, 1.4


def find_fold(through: Array, tissue: Array) -> Artefact:
    """The plainest fold in a coarse view, from (3, h, w) shares of the light."""
    none, side, size = np.zeros_like(tissue), min(tissue.shape), math.sqrt(tissue.size)
    if side < 48:
        return Artefact(none, none)
    densities = -np.log(through.clip(0.03, 1))
    levels, untried = np.log(densities.mean(axis=0) + 0.05), tissue
    widths = np.unique(np.geomspace(max(LEAST_WIDTH * side, 4), MOST_WIDTH * side, 16).round())
    for _ in range(TRIES):
        if not (band := best_band(levels, untried, widths, LEAST_SCORE * size)):
            break
        cells = (band.outside < 2) & tissue
        if _is_fold(band, densities, tissue):
            is_sure = band.score > SURE_SCORE * size and band.width < WIDE * side
            return Artefact(cells & is_sure, cells)
        untried = untried & ~cells
    band = straight_band(levels, tissue, int(WIDE * side))
    if band.length > LEAST_EDGE * side and band.width >= widths[0]:
        is_fold = _is_fold(band, densities, tissue, MOST_UNEVEN)
        return Artefact(none, (band.outside < 2) & tissue & is_fold)
    return Artefact(none, none)


def _is_fold(band: Band, densities: Array, tissue: Array, most_uneven: float = math.inf) -> bool:
    outside = band.outside
    core, beside = (outside < -1) & tissue, (outside > 2) & (outside < BESIDE) & tissue
    # Ordinary tissue between two clefts is denser than they are, but not than what lies beyond.
    beyond = (outside > BESIDE) & (outside < 4 * BESIDE) & tissue
    around = beside & (band.across < 0), beside & (band.across > 0), beyond
    if band.length < LEAST_LENGTH * band.width or not all(part.any() for part in (core, *around)):
        return False
    density = densities.mean(axis=0)
    left, right, further = (max(density[part].mean(), 0.01) for part in around)
    inner, outer = (densities[:, part].mean(axis=1) for part in (core, beside))
    grain = np.abs(density - smoothed(density))
    return bool(
        LEAST_DEPTH * max(left, right, further) < inner.mean() < MOST_DEPTH * outer.mean()
        and max(left, right) < most_uneven * min(left, right)
        and inner @ outer > np.cos(np.radians(MOST_TURN)) * norm(inner) * norm(outer)
        and np.median(grain[core]) > LEAST_GRAIN * np.median(grain[beside])
    )

"""What the default ``LowFrequency`` adds to the paper's palette.

Colours are (3, n) L*u*v* with pixel counts, and a palette is (k, 3).
"""

import numpy as np

from napari_hueseg.base.types import Array
from napari_hueseg.methods.kmeans import class_means, lloyd, seeds
from napari_hueseg.methods.linear import Linear
from napari_hueseg.methods.model import MAX_CLASSES

#: A colour with less of the image than this is dust or a blend along an edge.
RARE_SHARE = 0.001
#: Entries closer than this, a few just-noticeable differences, count as one.
DUPLICATE = 10.0


def with_rare_colours(palette: Array, luv: Array, counts: Array, far: float) -> Array:
    """Add colours further than ``far`` from every entry, which the 80% level would drop."""
    gaps = ((luv - palette[Linear.nearest(palette).classify(luv)].T) ** 2).sum(axis=0)
    left, weights = luv[:, gaps > far**2], counts[gaps > far**2]
    enough = RARE_SHARE * counts.sum()
    while weights.sum() >= enough and len(palette) < 2 * MAX_CLASSES:
        seed = left[:, weights.argmax(), None]
        near = ((left - seed) ** 2).sum(axis=0) <= far**2
        if weights[near].sum() >= enough:
            palette = np.vstack([palette, left[:, near] @ weights[near] / weights[near].sum()])
        left, weights = left[:, ~near], weights[~near]
    return palette


def polished(palette: Array, luv: Array, counts: Array, size: int | None) -> Array:
    """Move each entry to the mean of its colours, and reach ``size`` entries if that is given.

    Otherwise merge near-duplicates.
    """
    for _ in range(3):  # an entry that ends up with no colours is tried again elsewhere
        palette, _ = lloyd(luv, counts, seeds(luv, counts, size or 1, palette))
        if len(palette) >= (size or 1):
            break
    while True:
        palette, mass = class_means(luv, counts, Linear.nearest(palette).classify(luv))
        merged = _merged(palette, mass, size)
        if len(merged) == len(palette):
            return palette
        palette, _ = lloyd(luv, counts, merged)


def without_blends(palette: Array, luv: Array, counts: Array, unfiltered: Array) -> Array:
    """Drop colours that the low-pass filter made along edges, and that the image hardly has."""
    nearest = Linear.nearest(palette)
    after = np.bincount(nearest.classify(luv), counts, len(palette))
    before = np.bincount(nearest.classify(unfiltered), minlength=len(palette))
    return np.asarray(palette[before >= after / 4])


def _merged(palette: Array, mass: Array, size: int | None) -> Array:
    palette, mass = palette.copy(), mass.copy()
    while len(palette) > (size or 1):
        cost = ((palette[:, None] - palette) ** 2).sum(axis=2)
        np.fill_diagonal(cost, np.inf)
        if size:  # Ward's cost, with square roots so that a rare colour is not the first to go
            cost *= np.sqrt(np.outer(mass, mass) / np.add.outer(mass, mass))
        elif cost.min() >= DUPLICATE**2 and len(palette) <= MAX_CLASSES:
            break
        pair = list(np.unravel_index(cost.argmin(), cost.shape))
        palette[pair[0]] = np.average(palette[pair], axis=0, weights=mass[pair])
        mass[pair[0]] = mass[pair].sum()
        palette, mass = np.delete(palette, pair[1], axis=0), np.delete(mass, pair[1])
    return palette

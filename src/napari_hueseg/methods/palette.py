"""What the default ``LowFrequency`` adds to the paper's palette.

Colours are (3, n) L*u*v* with pixel counts, and a palette is (k, 3).
"""

import numpy as np

from napari_hueseg.base.types import Array
from napari_hueseg.color.luv import to_luv, to_rgb
from napari_hueseg.methods.kmeans import class_means, lloyd, seeds
from napari_hueseg.methods.linear import Linear
from napari_hueseg.methods.model import MAX_CLASSES
from napari_hueseg.pixels.lowpass import KEEP_EDGES
from napari_hueseg.pixels.sampling import Sample

#: A colour with less of the image than this is dust or a blend along an edge.
RARE_SHARE = 0.001
#: The blur along edges takes up less of an image than this.
BLEND_SHARE = 0.05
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


def without_blends(palette: Array, sample: Sample) -> Array:
    """Drop entries that are just the blur along an edge: rare, thin, and between two others."""
    here, beside = (Linear.nearest(palette).classify(to_luv(rgb)) for rgb in sample)
    counts = np.bincount(here, minlength=len(palette))
    thin = np.bincount(here, here == beside, len(palette)) < counts / 3
    suspect = thin & (counts < BLEND_SHARE * len(here))
    rgb = to_rgb(palette.T).T  # blur mixes RGB levels along a straight line
    step, away = rgb - rgb[:, None], rgb[suspect, None, None] - rgb[:, None]
    along = (away * step).sum(axis=-1) / ((step**2).sum(axis=-1) + 1e-9)
    near = np.linalg.norm(away - along[..., None] * step, axis=-1) <= KEEP_EDGES
    suspect[suspect] = (near & (np.abs(along - 0.5) < 0.45)).any(axis=(1, 2))
    return np.asarray(palette[~suspect])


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

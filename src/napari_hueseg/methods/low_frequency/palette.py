"""What the default ``LowFrequency`` adds to the paper's palette.

Colours are (3, n) L*u*v* with pixel counts, and a palette is (k, 3).
"""

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image.color.luv import to_luv, to_rgb
from napari_hueseg.image.lowpass import KEEP_EDGES
from napari_hueseg.methods.colours import ColourSample
from napari_hueseg.methods.kmeans import lloyd
from napari_hueseg.methods.linear import Linear
from napari_hueseg.methods.low_frequency.bisecting import split_to_count, split_while_apart
from napari_hueseg.methods.model import MAX_CLASSES

#: A colour with less of the image than this is dust or a blend along an edge.
RARE_SHARE = 0.001
#: The blur along edges takes up less of an image than this.
BLEND_SHARE = 0.05
#: A class is thin if under this share of its pixels' neighbours are in it too.
THIN = 1 / 3
#: Entries closer than this, a few just-noticeable differences, count as one.
DUPLICATE = 10.0
#: More of Lloyd's rounds gain little, and let entries wander where the colours do not hold them.
ROUNDS = 16


def with_rare_colours(palette: Array, luv: Array, counts: Array, far: float) -> Array:
    """Add colours further than ``far`` from every entry, which the 80% level would drop."""
    gaps = ((luv - palette[Linear.nearest(palette).classify(luv)].T) ** 2).sum(axis=0)
    left = gaps > far**2
    rare = split_while_apart(luv[:, left], counts[left], far, RARE_SHARE * counts.sum())
    return np.vstack([palette, rare])[:254]  # labels are bytes


def polished(palette: Array, luv: Array, counts: Array, size: int | None) -> Array:
    """Move each entry to the mean of its colours, and reach ``size`` entries if that is given.

    Otherwise merge near-duplicates.
    """
    if size:
        palette = _merged(*lloyd(luv, counts, palette, 3, 0)[:2], size)
        palette = split_to_count(luv, counts, palette, size)
        # An entry that ends up with no colours is tried again elsewhere.
        return split_to_count(luv, counts, lloyd(luv, counts, palette, ROUNDS, 0).centres, size)
    while True:
        moved, mass, _ = lloyd(luv, counts, palette, ROUNDS, 0)
        palette = _merged(moved, mass, None)
        if len(palette) == len(moved):
            return palette


def without_blends(palette: Array, luv: Array, sample: ColourSample) -> Array:
    """Drop entries that are just the blur along an edge: rare, thin, and between two others."""
    nearest, counts = Linear.nearest(palette), sample.to_fit.counts
    labels = nearest.classify(luv)
    suspect = np.bincount(labels, counts, len(palette)) < BLEND_SHARE * counts.sum()
    rgb = to_rgb(palette.T).T  # blur mixes RGB levels along a straight line
    step, away = rgb - rgb[:, None], rgb[suspect, None, None] - rgb[:, None]
    along = (away * step).sum(axis=-1) / ((step**2).sum(axis=-1) + 1e-9)
    near = np.linalg.norm(away - along[..., None] * step, axis=-1) <= KEEP_EDGES
    suspect[suspect] = (near & (np.abs(along - 0.5) < 0.45)).any(axis=(1, 2))
    if suspect.any():
        suspect &= sample.cohesion(lambda rgb: nearest.classify(to_luv(rgb)), len(palette)) < THIN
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

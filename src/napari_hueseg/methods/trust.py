"""What the default ``HueIntensity`` adds: deciding how far to trust each channel, and refining.

The paper weighs hue and intensity equally, which fails when one of them is mostly noise. Its three
results (both channels, intensity, hue) are therefore only the starting points here.
"""

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image.color import hsi
from napari_hueseg.methods.histogram import Colours
from napari_hueseg.methods.kmeans import class_means, discriminant_rounds, lloyd, seeds
from napari_hueseg.methods.linear import Linear

#: Variance, in squared 8-bit levels, that rounding alone would give. It keeps flat images finite.
NOISE_FLOOR = 1.0
#: Neither channel may outweigh the other by more: JPEG strips colour noise, but not colour error.
MAX_RATIO = 4.0
ROUNDS = 4


def refine(colours: Colours, noise: Array, starts: list[Array], count: int) -> tuple[Linear, str]:
    """A classifier in (I, C1, C2), and a line on what decided it.

    ``noise`` is the mean squared change of I, C1 and C2 between neighbours.
    ``starts`` are the labels of the colours by both channels, then by each alone.
    """
    points, counts = hsi.opponent(colours.rgb), colours.counts
    trusted = points * _weights(noise)[:, None]
    candidates = [weighted_clustering(trusted, counts, starts, count)]
    # A channel alone may still be right: smooth shading looks trustworthy and means nothing.
    found = np.count_nonzero(np.bincount(candidates[0]))
    candidates += [start for start in starts[1:] if np.count_nonzero(np.bincount(start)) >= found]
    models = [discriminant_rounds(points, counts, c, ROUNDS, NOISE_FLOOR) for c in candidates]
    best = min(models, key=lambda model: (-len(model.offsets), doubt(model, points, counts)))
    return best, explain(best, points, counts)


def channel_weights(changes: Array) -> Array:
    """Weights for I, C1, C2 and any further features, from their changes over a short step.

    A channel is trusted as far as nearby pixels agree on it.
    """
    return _weights((changes**2).mean(axis=1))


def _weights(noise: Array) -> Array:
    noise = noise + NOISE_FLOOR / 2
    ratio = np.clip(np.sqrt(noise[0] / noise[1:3].mean()), 1 / MAX_RATIO, MAX_RATIO)
    return np.array([1, ratio, ratio, *np.sqrt(noise[0] / noise[3:])], np.float32)


def weighted_clustering(points: Array, counts: Array, starts: list[Array], count: int) -> Array:
    """Labels from the best of the k-means runs that begin at each start."""
    runs = [
        lloyd(points, counts, seeds(points, counts, count, class_means(points, counts, start)[0]))
        for start in starts
    ]
    centres, _ = min(runs, key=lambda run: run[1])
    return Linear.nearest(centres).classify(points)


def doubt(model: Linear, points: Array, counts: Array) -> float:
    """How unsure a class is of its pixels, on average: low when the borders lie in gaps."""
    unsure = 1 - model.posterior(points).max(axis=0)
    return float(class_means(unsure[None], counts, model.classify(points))[0].mean())


def explain(model: Linear, points: Array, counts: Array) -> str:
    """Say which share of the distance between the classes each channel accounts for."""
    labels = model.classify(points)
    means, mass = class_means(points, counts, labels)
    if len(mass) < 2:
        return "The image has one colour."
    away = means - np.average(means, axis=0, weights=mass)
    parts = np.abs(mass @ (away * model.slopes[np.flatnonzero(np.bincount(labels))]))
    hue = parts[1:].sum() / parts.sum()
    if hue > 2 / 3:
        return f"Hue carried most of it ({hue:.0%} of the separation)."
    if hue < 1 / 3:
        return f"Intensity carried most of it ({1 - hue:.0%} of the separation)."
    return f"Hue ({hue:.0%}) and intensity ({1 - hue:.0%}) shared the separation."

"""What the default ``HueIntensity`` adds: weighing the channels, and moving the classes' borders.

The paper weighs hue and intensity equally, which fails when one of them is mostly noise. Its three
results (both channels, intensity, hue) are therefore only the starting points here.
"""

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image.color import hsi
from napari_hueseg.methods.histogram import Colours
from napari_hueseg.methods.kmeans import Partition, lloyd, seeds
from napari_hueseg.methods.linear import Linear

#: Variance, in squared 8-bit levels, that rounding alone would give. It keeps flat images finite.
NOISE_FLOOR = 1.0
#: Neither channel may outweigh the other by more: JPEG strips colour noise, but not colour error.
MAX_RATIO = 4.0
ROUNDS = 4
#: How far the covariance is drawn towards a sphere. Without this, a direction that compression
#: has flattened would decide, and two encodings of one slide would get different classes.
SHRINKAGE = 0.05


def refine(colours: Colours, noise: Array, starts: list[Array], count: int) -> Linear:
    """A classifier in (I, C1, C2).

    ``noise`` is the mean squared change of I, C1 and C2 between neighbours.
    ``starts`` are the labels of the colours by both channels, then by each alone.
    """
    points, counts = hsi.opponent(colours.rgb), colours.counts
    weights, begun = channel_weights(noise), [Partition(points, counts, s, count) for s in starts]
    weighted = points * weights[:, None]
    runs = (
        lloyd(weighted, counts, seeds(weighted, counts, count, b.means()[0] * weights))
        for b in begun
    )
    centres = min(runs, key=lambda run: run.error).centres
    begun[0].relabel(Linear.nearest(centres).classify(weighted))
    # A channel alone may still be right: smooth shading has little noise and means nothing.
    candidates = [classes for classes in begun if len(classes.used) >= len(begun[0].used)]
    second_moment = (points * counts) @ points.T / counts.sum()
    models = [(discriminant_rounds(classes, second_moment), classes) for classes in candidates]
    return min(models, key=lambda pair: (-len(pair[0].offsets), uncertainty(*pair)))[0]


def channel_weights(noise: Array) -> Array:
    """Weights for I, C1 and C2. A channel counts as far as nearby pixels agree on it."""
    intensity, first, second = noise + NOISE_FLOOR / 2
    ratio = min(max((2 * intensity / (first + second)) ** 0.5, 1 / MAX_RATIO), MAX_RATIO)
    return np.array([1, ratio, ratio], np.float32)


def discriminant_rounds(classes: Partition, second_moment: Array) -> Linear:
    """Alternate between fitting a linear discriminant to the classes and labelling with it."""
    sphere = np.eye(len(second_moment))
    for _ in range(ROUNDS):
        means, mass = classes.means()
        shares = mass / mass.sum()
        covariance = second_moment - (means.T * shares) @ means
        even = NOISE_FLOOR + SHRINKAGE * covariance.trace() / len(sphere)
        model = Linear.discriminant(means, (1 - SHRINKAGE) * covariance + even * sphere, shares)
        classes.reclassify(model)
    return model


def uncertainty(model: Linear, classes: Partition) -> float:
    """How unsure a class is of its pixels, on average: low when the borders lie in gaps."""
    unsure = 1 - model.posterior(classes.points).max(axis=0)
    sums = np.bincount(classes.labels, unsure * classes.weights)[classes.used]
    return float((sums / classes.means()[1]).mean())

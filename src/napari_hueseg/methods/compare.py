"""Intensity alone, hue alone and both, side by side: Figures 5.1 and 5.2 of Zhang and Wang."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.jit import kernel
from napari_hueseg.base.threads import thread_map
from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.methods.hue_intensity import Channels, HueIntensity
from napari_hueseg.methods.model import Model
from napari_hueseg.pixels.lazy import cut
from napari_hueseg.pixels.patches import batches, spread_patches
from napari_hueseg.pixels.source import LocalFilter, Source, Tile
from napari_hueseg.pixels.windows import Window

CHANNELS: tuple[Channels, ...] = ("intensity", "hue", "both")


@dataclass(frozen=True, eq=False)
class Comparison:
    """Three segmentations of one image, numbered so that their classes correspond."""

    source: Source
    #: The filter that labels by "intensity", by "hue" and by "both".
    labellers: dict[str, LocalFilter]
    #: The model of "both", whose numbering the others follow.
    model: Model
    #: The share of pixels on which each pair of results agrees.
    agreement: dict[tuple[str, str], float]
    #: For each result, each reference label's Dice with the class that matches it best.
    dice: dict[str, dict[int, float]]

    def labels(self, channels: Channels) -> AnyArray:
        """One of the three results."""
        return self.source.run(self.labellers[channels])

    @property
    def disagreement(self) -> LocalFilter:
        """The filter that is 1 where hue and intensity give different classes."""
        hue, intensity = self.labellers["hue"], self.labellers["intensity"]

        def differ(tile: Tile) -> Array:
            return np.not_equal(hue.function(tile), intensity.function(tile)).view(np.uint8)

        return LocalFilter(differ, max(hue.halo, intensity.halo))


def compare(
    image: AnyArray, method: HueIntensity | None = None, reference: AnyArray | None = None
) -> Comparison:
    """Run ``method`` on each channel alone and on both.

    ``reference`` is an optional integer array of true classes, in which 0 is just the rest. Above
    16 Mpx the figures are estimated from that many pixels, spread over the image.
    """
    source = Source.of(image)
    if reference is not None and tuple(reference.shape) != source.shape:
        raise HuesegError(
            f"The reference has shape {tuple(reference.shape)} but the image has {source.shape}."
        )
    models = {c: replace(method or HueIntensity(), channels=c).fit(source) for c in CHANNELS}
    found: dict[str, Array] = {
        c: _in_patches(source.map(model.labeller), source) for c, model in models.items()
    }
    numbers = {c: _matching(_overlaps(found[c], found["both"])) for c in found}
    labellers: dict[str, LocalFilter] = {
        c: _renumbered(model.labeller, numbers[c]) for c, model in models.items()
    }
    agreement = {}
    for a, b in combinations(found, 2):
        overlaps = _overlaps(found[a], found[b])[1:, 1:]
        same = numbers[a][1:, None] == numbers[b][1:]
        agreement[a, b] = float(overlaps[same].sum() / max(overlaps.sum(), 1))
    dice = {}
    if reference is not None:
        truth = _in_patches(reference, source)
        if truth.min() < 0 or truth.max() > 255:
            raise HuesegError("The reference must hold classes from 0 to 255, not single objects.")
        dice = {c: _best_dice(labels, truth.astype(np.uint8)) for c, labels in found.items()}
    return Comparison(source, labellers, models["both"], agreement, dice)


def _in_patches(array: AnyArray, source: Source) -> Array:
    patches = spread_patches(source.shape)

    def read(batch: tuple[Window, list[int]]) -> Array:
        block = cut(array, batch[0])
        return np.concatenate([block[patches[i].within(batch[0]).slices].ravel() for i in batch[1]])

    return np.concatenate(list(thread_map(read, batches(patches, source.data))))


@kernel
def _overlaps(first: Array, second: Array) -> Array:
    """How many pixels have each pair of labels."""
    counts = np.zeros((4, 256, 256), np.int32)
    for i in range(first.size):  # four counters, so that one add need not wait for the last
        counts[i & 3, first[i], second[i]] += 1
    return np.asarray(counts[0] + counts[1] + counts[2] + counts[3])


def _matching(overlaps: Array) -> Array:
    """New numbers for the rows' classes that make them overlap the columns' classes most."""
    from scipy.optimize import linear_sum_assignment

    size = np.argwhere(overlaps).max() + 1
    numbers = np.arange(256, dtype=np.uint8)
    numbers[1:size] = linear_sum_assignment(overlaps[1:size, 1:size], maximize=True)[1] + 1
    return numbers


def _renumbered(local: LocalFilter, numbers: Array) -> LocalFilter:
    return local._replace(function=lambda tile: _looked_up(local.function(tile), numbers))


@kernel
def _looked_up(labels: Array, numbers: Array) -> Array:
    flat, out = labels.ravel(), np.empty(labels.size, np.uint8)
    for i in range(flat.size):
        out[i] = numbers[flat[i]]
    return out.reshape(labels.shape)


def _best_dice(labels: Array, truth: Array) -> dict[int, float]:
    overlaps = _overlaps(truth, labels)[:, 1:]
    dice = 2 * overlaps / np.maximum(overlaps.sum(axis=1, keepdims=True) + overlaps.sum(axis=0), 1)
    return {i: float(row.max()) for i, row in enumerate(dice) if i and overlaps[i].any()}

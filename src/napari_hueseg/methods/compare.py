"""Intensity alone, hue alone and both, side by side: Figures 5.1 and 5.2 of Zhang and Wang."""

import math
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import BLOCK, cut
from napari_hueseg.image.patches import batches, spread_patches
from napari_hueseg.image.sampling import patches_with_valid_pixels
from napari_hueseg.image.slide import Slide, as_slide
from napari_hueseg.image.source import LocalFilter, Source, Tile
from napari_hueseg.image.windows import Window, grid
from napari_hueseg.methods.areas import Row, class_name, square_millimetres
from napari_hueseg.methods.histogram import Colours
from napari_hueseg.methods.hue_intensity import Channels, HueIntensity
from napari_hueseg.methods.linear import Linear
from napari_hueseg.methods.model import Model

CHANNELS: tuple[Channels, ...] = ("intensity", "hue", "both")
#: An image of up to this many pixels is labelled whole. A larger one is judged from as many.
WHOLE_PIXELS = math.prod(BLOCK)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Three segmentations of one image, numbered so that their classes correspond.

    Each dict has the keys "intensity", "hue" and "both", or pairs of them.
    """

    slide: Slide = field(repr=False)
    source: Source = field(repr=False)
    #: The filters that give the labels.
    labellers: dict[str, LocalFilter] = field(repr=False)
    #: The (..., H, W) labels themselves, unless the image is too large to hold them.
    held: dict[str, Array] = field(repr=False)
    #: The model of "both", whose numbering the others follow.
    model: Model
    #: The share of pixels on which each pair of results agrees.
    agreement: dict[tuple[str, str], float]
    #: For each result, each reference label's Dice with the class that matches it best.
    dice: dict[str, dict[int, float]]
    #: For each result, the pixels in each class from 1.
    pixels: dict[str, Array] = field(repr=False)

    def labels(self, channels: Channels) -> AnyArray:
        """One of the three results, as ``segment`` would give its labels."""
        if self.held and not self.source.lazy:
            return self.held[channels]
        return self.source.run(self.labellers[channels])

    @property
    def disagreement(self) -> LocalFilter:
        """The filter that is 1 where hue and intensity give different classes."""
        hue, intensity = self.labellers["hue"], self.labellers["intensity"]

        def differ(tile: Tile) -> Array:
            return np.not_equal(hue.function(tile), intensity.function(tile)).view(np.uint8)

        return LocalFilter(differ, max(hue.halo, intensity.halo))

    def table(self) -> list[Row]:
        """A row for each result: its agreement with the others, its Dice and its classes' areas."""
        agreement = self.agreement | {(b, a): share for (a, b), share in self.agreement.items()}
        rows = []
        for result in CHANNELS:
            row: Row = {"result": result, "figures": "counted" if self.held else "estimated"}
            row |= {f"agrees with {c} %": 100 * agreement.get((result, c), 1) for c in CHANNELS}
            row |= {f"Dice of label {n}": d for n, d in self.dice.get(result, {}).items()}
            total = max(self.pixels[result].sum(), 1)
            for label, pixels in enumerate(self.pixels[result].tolist(), 1):
                row[f"{class_name(label)} %"] = float(100 * pixels / total)
                row[f"{class_name(label)} mm2"] = square_millimetres(pixels, self.slide.pixel_size)
            rows.append(row)
        return rows


def compare(
    image: AnyArray | Slide,
    method: HueIntensity | None = None,
    reference: AnyArray | None = None,
    *,
    mask: AnyArray | None = None,
) -> Comparison:
    """Segment an image by intensity alone, by hue alone and by both.

    Parameters
    ----------
    image : (..., H, W, 3|4) array or Slide
        As for ``segment``.
    method : HueIntensity, optional
        Gives the number of classes, and whether to take only the published steps.
    reference : (..., H, W) array of int, optional
        True classes from 1 to 255 to score against. 0 is just the rest.
    mask : (H, W) or (..., H, W) array, optional
        Pixels where it is 0 are left out, such as all but ``find_section(image)``.

    Returns
    -------
    Comparison
        Above 16 Mpx its figures are estimated from that many pixels, spread over the image.

    References
    ----------
    C. Zhang and P. Wang, "A New Method of Color Image Segmentation Based on Intensity and Hue
    Clustering", Figures 5.1 and 5.2.

    Examples
    --------
    >>> from napari_hueseg.samples import bone_section
    >>> image, truth, _ = bone_section("hue_only", 384)
    >>> found = compare(image, HueIntensity(2), reference=truth)
    >>> found.dice["hue"][1] > 0.95 > found.dice["intensity"][1]
    True
    """
    if method is not None and not isinstance(method, HueIntensity):
        raise HuesegError(f"method must be HueIntensity(), which has the channels, not {method!r}.")
    source, method = Source.of(image, mask), method or HueIntensity()
    if reference is not None and tuple(reference.shape) != source.shape:
        raise HuesegError(
            f"The reference has shape {tuple(reference.shape)} but the image has {source.shape}."
        )
    census = method.census([source])
    models = {c: replace(method, channels=c).fit_census(census) for c in CHANNELS}
    size = max(len(model.palette) for model in models.values())
    labellers: dict[str, LocalFilter] = {
        c: _numbered_like(models[c], models["both"], census.to_fit, size).labeller for c in models
    }
    held, scale = {}, 1.0
    if math.prod(source.shape) <= WHOLE_PIXELS:
        loaded = source.in_memory()
        held = {c: loaded.run(local) for c, local in labellers.items()}
        found = [*held.values(), *([] if reference is None else [np.asarray(reference)])]
    else:
        found, scale = _in_patches(source, list(labellers.values()), reference)
    joint = _joint_counts(found[:3], size + 1)[1:, 1:, 1:]
    agreement: dict[tuple[str, str], float] = {
        pair: float(joint.sum(axis=axis).trace() / max(joint.sum(), 1))
        for pair, axis in zip(combinations(CHANNELS, 2), (2, 1, 0), strict=True)
    }
    pixels: dict[str, Array] = {
        c: scale * np.moveaxis(joint, axis, 0).sum(axis=(1, 2)) for axis, c in enumerate(CHANNELS)
    }
    dice = {} if reference is None else _best_dice(found[:3], found[3])
    slide = as_slide(source.data if isinstance(image, Source) else image)
    return Comparison(slide, source, labellers, held, models["both"], agreement, dice, pixels)


def _numbered_like(model: Model, other: Model, colours: Colours, size: int) -> Model:
    """A model whose classes have those of ``size`` numbers that overlap another model's most."""
    from scipy.optimize import linear_sum_assignment

    if model is other:
        return model
    own, theirs = (m.classifier.classify(m.features(colours.rgb)) for m in (model, other))
    overlaps = np.bincount(own.astype(int) * size + theirs, colours.counts, size * size)
    numbers = linear_sum_assignment(overlaps.reshape(size, size), maximize=True)[1]
    count, axes = model.classifier.slopes.shape
    # A number that is left over belongs to a class that never wins.
    spread = Linear(np.zeros((size, axes)), np.full(size, -np.inf))
    spread.slopes[numbers[:count]], spread.offsets[numbers[:count]] = model.classifier
    palette = np.zeros((size, 3), np.uint8)
    palette[numbers[:count]] = model.palette
    return replace(model, classifier=spread, palette=palette, padding=other.padding)


def _in_patches(
    source: Source, labellers: list[LocalFilter], reference: AnyArray | None
) -> tuple[list[Array], float]:
    """The labels and any reference in some patches, and how many pixels each stands for."""
    if source.mask is None:
        patches, total = spread_patches(source.shape), math.prod(source.shape)
    else:
        patches, blocks = patches_with_valid_pixels(source)[0], grid(source.shape, BLOCK)
        total = sum(thread_map(lambda block: int(np.count_nonzero(source.mask_in(block))), blocks))

    def read(batch: tuple[Window, list[int]]) -> tuple[list[Array], int]:
        outer, members = batch
        block = source.load(outer)
        parts = [block.load(patches[i].within(outer)) for i in members]
        found = [[part.run(local) for part in parts] for local in labellers]
        if reference is not None:
            found.append([cut(reference, patches[i]) for i in members])
        inside = sum(np.count_nonzero(source.mask_in(patches[i])) for i in members)
        return [np.concatenate([part.ravel() for part in row]) for row in found], int(inside)

    found, inside = zip(*thread_map(read, batches(patches, source.data)), strict=True)
    return [np.concatenate(column) for column in zip(*found, strict=True)], total / sum(inside)


def _joint_counts(labels: list[Array], size: int) -> Array:
    """(size, size, size): how many pixels have each combination of three uint8 labels."""
    flat, step = [np.ascontiguousarray(part).reshape(-1) for part in labels], 1 << 21

    def count(start: int) -> Array:
        first, second, third = (part[start : start + step] for part in flat)
        return _count_triples(first, second, third, size)

    counts = np.sum(list(thread_map(count, range(0, flat[0].size, step))), axis=(0, 1))
    return np.asarray(counts.reshape(size, size, size))


@kernel
def _count_triples(first: Array, second: Array, third: Array, size: int) -> Array:
    counts, keys = np.zeros((4, size**3), np.int32), np.empty(1024, np.uint32)
    for start in range(0, first.size, 1024):
        a, b, c = first[start : start + 1024], second[start:], third[start:]
        for i in range(a.size):
            keys[i] = (a[i] * np.uint8(size) + b[i]) * np.uint8(size) + c[i]
        for i in range(a.size):  # four counters, so that no add waits for the last
            counts[i & 3, keys[i]] += 1
    return counts


def _best_dice(results: list[Array], truth: Array) -> dict[str, dict[int, float]]:
    if (
        (truth.dtype.kind not in "biu" and (truth % 1).any())
        or truth.min() < 0
        or truth.max() > 255
    ):
        raise HuesegError("The reference must hold classes from 0 to 255, not single objects.")
    truth = truth.astype(np.uint8).reshape(-1)

    def scores(labels: Array) -> dict[int, float]:
        overlaps = _overlaps(truth, labels.reshape(-1)).sum(axis=0)[:, 1:]
        sizes = overlaps.sum(axis=1, keepdims=True) + overlaps.sum(axis=0)
        dice = 2 * overlaps / np.maximum(sizes, 1)
        return {i: float(row.max()) for i, row in enumerate(dice) if i and overlaps[i].any()}

    return dict(zip(CHANNELS, thread_map(scores, results), strict=True))


@kernel
def _overlaps(first: Array, second: Array) -> Array:
    """(4, 256, 256): how many pixels have each pair of labels, in four counters as above."""
    counts = np.zeros((4, 256, 256), np.int32)
    for i in range(first.size):
        counts[i & 3, first[i], second[i]] += 1
    return counts

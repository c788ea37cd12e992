"""Segmentations of one image side by side: hue against intensity, or any others."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import BLOCK, LazyArray, cut
from napari_hueseg.image.patches import batches, spread_patches
from napari_hueseg.image.resample import nearest
from napari_hueseg.image.sampling import patches_with_valid_pixels
from napari_hueseg.image.slide import Slide, as_slide
from napari_hueseg.image.source import LocalFilter, Source
from napari_hueseg.image.windows import Window, grid
from napari_hueseg.methods.areas import Row, square_millimetres
from napari_hueseg.methods.classes import class_name, look_up, renumbered
from napari_hueseg.methods.hue_intensity import Channels, HueIntensity, HueIntensityModel
from napari_hueseg.methods.model import Method, Model, colour_source
from napari_hueseg.methods.overlaps import best_dice, matching, overlaps_of

CHANNELS: tuple[Channels, ...] = ("intensity", "hue", "both")
#: An image of up to this many pixels is labelled whole. A larger one is judged from as many.
WHOLE_PIXELS = math.prod(BLOCK)
#: A channel leads if the combined result agrees with it on this much more of the image.
LEAD = 0.05

#: What gives labels: a model's filter, or labels at one or more resolutions, largest first.
type Labelling = LocalFilter | list[AnyArray]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Segmentations of one image, numbered so that their classes correspond.

    Each dict has the results' names as keys, or pairs of them. From ``compare`` those are
    "intensity", "hue" and "both".
    """

    slide: Slide = field(repr=False)
    source: Source = field(repr=False)
    labellings: dict[str, Labelling] = field(repr=False)
    #: The (..., H, W) labels themselves, unless the image is too large to hold them.
    held: dict[str, Array] = field(repr=False)
    #: The models of those results that have one.
    models: Mapping[str, Model] = field(repr=False)
    #: The result whose numbering the others follow.
    main: str
    #: The share of pixels on which each pair of results agrees.
    agreement: dict[tuple[str, str], float]
    #: For each result, each reference label's Dice with the class that matches it best.
    dice: dict[str, dict[int, float]]
    #: For each result, the pixels in each class from 1.
    pixels: dict[str, Array] = field(repr=False)

    @property
    def of_channels(self) -> bool:
        """Whether the results are by intensity, by hue and by both."""
        return tuple(self.labellings) == CHANNELS

    @property
    def in_order(self) -> list[str]:
        """The results' names as they are shown, with the main one first."""
        return sorted(self.labellings, key=lambda name: name != self.main)

    @property
    def leading(self) -> Channels:
        """The channel whose labels the combined result follows, or "both" if neither leads."""
        if not self.of_channels:
            raise HuesegError("Only a comparison of hue with intensity has a leading channel.")
        lead = self.agreement["hue", "both"] - self.agreement["intensity", "both"]
        return "both" if abs(lead) < LEAD else "hue" if lead > 0 else "intensity"

    @property
    def verdict(self) -> str:
        """What the labels show, in a sentence."""
        if not self.of_channels:
            pairs = self.agreement.items()
            return " ".join(f"“{a}” and “{b}” agree on {share:.0%}." for (a, b), share in pairs)
        hue, intensity = (
            f"{self.agreement[c, 'both']:.0%} with {c} alone" for c in CHANNELS[1::-1]
        )
        return {
            "hue": f"The classes follow hue: they agree {hue} and {intensity}.",
            "intensity": f"The classes follow intensity: they agree {intensity} and {hue}.",
            "both": f"Neither channel leads: the classes agree {hue} and {intensity}.",
        }[self.leading]

    @property
    def notices(self) -> tuple[str, ...]:
        """Anything the user should know of the main result."""
        return self.models[self.main].notices if self.main in self.models else ()

    def agreement_of(self, first: str, second: str) -> float:
        """The share of pixels on which two results agree, in either order."""
        return self.agreement.get((first, second), self.agreement.get((second, first), 1))

    def labels(self, channels: str) -> AnyArray:
        """One of the results by its name, as ``segment`` would give its labels."""
        if self.held and not self.source.lazy:
            return self.held[channels]
        labelling = self.labellings[channels]
        if isinstance(labelling, LocalFilter):
            return self.source.run(labelling)
        return labels_of(labelling, self.source)

    def table(self) -> list[Row]:
        """A row for each result: its agreement with the others, its Dice and its classes' areas."""
        rows = []
        for result, counts in self.pixels.items():
            row: Row = {"result": result, "figures": "counted" if self.held else "estimated"}
            row |= {f"agrees with {c} %": 100 * self.agreement_of(result, c) for c in self.pixels}
            row |= {f"Dice of label {n}": d for n, d in self.dice.get(result, {}).items()}
            for label, pixels in enumerate(counts.tolist(), 1):
                row[f"{class_name(label)} %"] = float(100 * pixels / max(counts.sum(), 1))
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
    >>> found.leading
    'hue'
    """
    if method is not None and not isinstance(method, HueIntensity):
        raise HuesegError(
            f"method must be HueIntensity(), which has the channels, not {method!r}. "
            "compare_runs takes any methods."
        )
    source = colour_source(image, mask)
    models = _models_by_channel(source, method or HueIntensity())
    return _compared(image, source, models, "both", reference)


def compare_runs(
    image: AnyArray | Slide,
    runs: Mapping[str, Method | Model | AnyArray | list[AnyArray]],
    reference: AnyArray | None = None,
    *,
    mask: AnyArray | None = None,
) -> Comparison:
    """Compare any segmentations of an image, such as those of the two papers.

    Parameters
    ----------
    image, reference, mask
        As for ``compare``.
    runs : dict
        By name: a method, a fitted model, or labels of the image's shape with classes up to 255.
        Each run's classes are matched one to one with those of the first.

    Examples
    --------
    >>> from napari_hueseg import LowFrequency, samples
    >>> image = samples.bone_section(size=256).image
    >>> found = compare_runs(image, {"first": HueIntensity(3), "second": LowFrequency(3)})
    >>> found.agreement["first", "second"] > 0.9
    True
    """
    if len(runs) < 2:
        raise HuesegError("Give at least two runs to compare.")
    source = colour_source(image, mask)
    fitted: dict[str, Model | list[AnyArray]] = {}
    for name, run in runs.items():
        if isinstance(run, Method):
            fitted[name] = run.fit_together([source])
        else:
            fitted[name] = run if isinstance(run, Model | list) else [run]
    return _compared(image, source, fitted, next(iter(runs)), reference)


def explanation(model: Model, source: Source) -> str:
    """One line on what decided a model's labels of an image."""
    if not isinstance(model, HueIntensityModel):
        return f"The palette has {len(model.palette)} colour{'s' * (len(model.palette) > 1)}."
    if model.method.channels != "both":
        return f"{model.method.channels.capitalize()} alone decided."
    models = _models_by_channel(source, model.method) | {"both": model}
    return _compared(source, source, models, "both", None).verdict


def labels_of(labelling: Labelling, source: Source) -> LazyArray:
    """A result on the grid of an image, or of a coarser level of it."""
    if isinstance(labelling, LocalFilter):
        return source.map(labelling)
    level = [a for a in labelling if a.shape[-1] >= source.shape[-1]][-1]
    if tuple(level.shape) != source.shape:
        level = nearest(level, source.shape)
    return LazyArray(
        source.shape, np.dtype(np.uint8), lambda w: _as_classes(cut(level, w)) * source.mask_in(w)
    )


def _models_by_channel(source: Source, method: HueIntensity) -> dict[str, Model]:
    sample = method.sample([source])
    return {c: replace(method, channels=c).fit_sample(sample) for c in CHANNELS}


def _compared(
    image: AnyArray | Slide | Source,
    source: Source,
    runs: Mapping[str, Model | list[AnyArray]],
    main: str,
    reference: AnyArray | None,
) -> Comparison:
    models = {name: run for name, run in runs.items() if isinstance(run, Model)}
    arrays = {f"run {n!r}": run[0] for n, run in runs.items() if isinstance(run, list)}
    for name, array in (arrays | {"reference": reference}).items():
        if array is not None and tuple(array.shape) != source.shape:
            raise HuesegError(
                f"The {name} has shape {tuple(array.shape)} but the image has {source.shape}."
            )
    labellings: dict[str, Labelling] = {
        name: run.labeller if isinstance(run, Model) else run for name, run in runs.items()
    }
    wanted = [*labellings.values(), *([] if reference is None else [[reference]])]
    if is_whole := math.prod(source.shape) <= WHOLE_PIXELS:
        loaded = source.in_memory()
        found, scale = [labels_of(labelling, loaded)[...] for labelling in wanted], 1.0
    else:
        found, scale = _in_patches(source, wanted)
    labels = dict(zip(runs, found, strict=False))
    dice = {} if reference is None else {n: best_dice(found[-1], a) for n, a in labels.items()}

    overlaps = {(a, b): overlaps_of(labels[a], labels[b]) for a, b in combinations(runs, 2)}
    overlaps |= {(b, a): counts.T for (a, b), counts in overlaps.items()}
    unchanged = np.arange(256, dtype=np.uint8)
    numbers = {n: unchanged if n == main else matching(overlaps[n, main]) for n in runs}
    agreement = {}
    for a, b in combinations(runs, 2):
        counts, alike = overlaps[a, b][1:, 1:], numbers[a][1:, None] == numbers[b][1:]
        agreement[a, b] = float(counts[alike].sum() / max(counts.sum(), 1))
    pixels = {
        a: np.bincount(numbers[a], c.sum(axis=1))[1:] * scale for (a, _), c in overlaps.items()
    }
    size = max(len(np.trim_zeros(counts, "b")) for counts in pixels.values())
    for name, table in numbers.items():
        if (table != unchanged).any():
            labellings[name] = _renumbered(labellings[name], table)
            labels[name] = renumbered(labels[name], table)[...] if is_whole else labels[name]
    slide = as_slide(image.data if isinstance(image, Source) else image)
    held, pixels = labels if is_whole else {}, {name: pixels[name][:size] for name in runs}
    return Comparison(slide, source, labellings, held, models, main, agreement, dice, pixels)


def _renumbered(labelling: Labelling, numbers: Array) -> Labelling:
    if isinstance(labelling, LocalFilter):
        return labelling._replace(function=lambda tile: look_up(labelling.function(tile), numbers))
    return [renumbered(level, numbers) for level in labelling]


def _in_patches(source: Source, labellings: Sequence[Labelling]) -> tuple[list[Array], float]:
    """Each result in some patches, and how many pixels each of theirs stands for."""
    if source.mask is None:
        patches, total = spread_patches(source.shape), math.prod(source.shape)
    else:
        patches, blocks = patches_with_valid_pixels(source)[0], grid(source.shape, BLOCK)
        total = sum(thread_map(lambda block: int(np.count_nonzero(source.mask_in(block))), blocks))

    def read(batch: tuple[Window, list[int]]) -> tuple[list[Array], int]:
        outer, members = batch
        block, windows = source.load(outer), [patches[i] for i in members]
        parts = [block.load(window.within(outer)) for window in windows]
        found = [
            [part.map(labelling)[...] for part in parts]
            if isinstance(labelling, LocalFilter)
            else [cut(labels_of(labelling, source), window) for window in windows]
            for labelling in labellings
        ]
        inside = sum(np.count_nonzero(source.mask_in(window)) for window in windows)
        return [np.concatenate([part.ravel() for part in row]) for row in found], int(inside)

    found, inside = zip(*thread_map(read, batches(patches, source.data)), strict=True)
    return [np.concatenate(column) for column in zip(*found, strict=True)], total / sum(inside)


def _as_classes(labels: Array) -> Array:
    classes = labels.astype(np.uint8, copy=False)
    if classes is not labels and (classes != labels).any():
        raise HuesegError("Labels must hold classes from 0 to 255, not single objects.")
    return classes

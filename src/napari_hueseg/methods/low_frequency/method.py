"""Low-frequency palette segmentation.

L. Lucchese and S. K. Mitra, "Unsupervised Low-Frequency Driven Segmentation of Color Images".
``LowFrequency.fit_together`` takes sections 2.2 to 2.4 in order. Section 2.5, palette matching
and the label filter, is the model's ``predict``.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image import lowpass
from napari_hueseg.image.color import circle
from napari_hueseg.image.color.luv import cylindrical, to_luv, to_rgb
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import Source
from napari_hueseg.methods.colours import Steps, count_colours
from napari_hueseg.methods.linear import Linear
from napari_hueseg.methods.low_frequency.bisecting import split_while_apart
from napari_hueseg.methods.low_frequency.hue_peaks import (
    FINE_DEGREES,
    STEADY_DEGREES,
    HuePeaks,
    find_hue_peaks,
)
from napari_hueseg.methods.low_frequency.palette import (
    RARE_SHARE,
    polished,
    with_rare_colours,
    without_blends,
)
from napari_hueseg.methods.model import MAX_CLASSES, Model, check_count, colour_source

#: The paper's two thresholds, as distances in L*u*v*.
NEW_SEED, MERGE_SEEDS = 25.0, 20.0
#: Below this chroma a colour looks grey, and its hue angle is noise or the lamp's tint.
GREY_CHROMA = 8.0

#: From (2, n) points and their counts to (k, 2) seeds.
Clustering = Callable[[Array, Array], Array]

PUBLISHED = Steps(sample_size=1 << 18, lowpass=lowpass.PLAIN, majority=True, exact=True)
DEFAULT = Steps(1 << 20, lowpass.KEEP_EDGES, majority=True, exact=False)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class LowFrequencyModel(Model):
    """A fitted ``LowFrequency``, with the hue histogram and sectors that it came from."""

    peaks: HuePeaks

    def features(self, rgb: Array) -> Array:
        return to_luv(rgb)


@dataclass(frozen=True)
class LowFrequency:
    """Segment by finding the main hue families of the low-passed image and the colours in each.

    Parameters
    ----------
    n_colors : int, optional
        The size of the palette, up to 64. With None the image decides.

    References
    ----------
    L. Lucchese and S. K. Mitra, "Unsupervised Low-Frequency Driven Segmentation of Color Images".

    Examples
    --------
    >>> from napari_hueseg.samples import photograph
    >>> LowFrequency(n_colors=8).fit(photograph()).palette.shape
    (8, 3)
    """

    name: ClassVar[str] = "low-frequency"

    n_colors: int | None = None
    published: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        if self.n_colors is not None:
            check_count("n_colors", self.n_colors)
            if self.published:
                raise HuesegError("The published steps find the number of colours themselves.")

    @property
    def settings(self) -> dict[str, object]:
        """What is recorded with a result."""
        return {"classes": int(self.n_colors or 0) or "automatic", "as published": self.published}

    @classmethod
    def as_published(cls) -> LowFrequency:
        """The paper's steps and nothing more."""
        return cls(published=True)

    def fit(self, image: AnyArray | Slide, mask: AnyArray | None = None) -> LowFrequencyModel:
        """Learn the palette of an (..., H, W, 3|4) image, from the pixels where ``mask`` is set.

        Returns
        -------
        Model
            Its ``predict`` labels this image, a tile of it or another image.
        """
        return self.fit_together([colour_source(image, mask)])

    def fit_together(self, sources: Iterable[Source], count: int = 1) -> LowFrequencyModel:
        """One model for ``count`` images, so that a class means the same in all of them."""
        steps, flat = (PUBLISHED, 0) if self.published else (DEFAULT, self.n_colors or MAX_CLASSES)
        sample = count_colours(sources, count, steps, flat)
        colours = sample.to_fit
        luv, counts = to_luv(colours.rgb), colours.counts
        hue, chroma, _ = cylindrical(luv)
        grey = np.ptp(colours.rgb, axis=0) == 0 if self.published else chroma < GREY_CHROMA
        smoothing = FINE_DEGREES if self.published else STEADY_DEGREES
        peaks = find_hue_peaks(hue[~grey], counts[~grey], smoothing)
        cluster: Clustering = sequential_clustering
        if not self.published:
            cluster = partial(split_while_apart, gap=MERGE_SEEDS, least=RARE_SHARE * counts.sum())
        palette = sector_seeds(
            hue[~grey], np.stack([chroma, luv[0]])[:, ~grey], counts[~grey], peaks, cluster
        )
        if grey.any() and not (self.published and len(palette)):
            greys = np.stack([np.zeros(grey.sum()), luv[0, grey]])
            palette = np.vstack([palette, _at_hue(cluster(greys, counts[grey]), 0)])
        if not self.published:
            palette = with_rare_colours(palette, luv, counts, NEW_SEED)
            palette = polished(palette, luv, counts, self.n_colors)
            if self.n_colors is None:
                palette = without_blends(palette, luv, sample)
        model = LowFrequencyModel(
            method=self,
            steps=sample.steps,
            classifier=Linear.nearest(palette),
            white=sample.white,
            dtype=sample.dtype,
            peaks=peaks,
        ).numbered(sample, self.n_colors)
        return replace(model, palette=to_rgb(model.classifier.slopes.T).T.round().astype(np.uint8))


def sector_seeds(
    hue: Array, plane: Array, counts: Array, peaks: HuePeaks, cluster: Clustering
) -> Array:
    """Cluster each sector's colours on the (2, n) plane of c and L*. Returns (k, 3) L*u*v*."""
    found = [np.empty((0, 3))]
    for peak, aperture in zip(peaks.hues, peaks.apertures, strict=True):
        inside = circle.distance(peak, hue) <= aperture / 2
        if inside.any():
            found.append(_at_hue(cluster(plane[:, inside], counts[inside]), peak))
    return np.vstack(found)[:254]  # labels are bytes


def sequential_clustering(points: Array, counts: Array) -> Array:
    """The paper's Figure 3, on (2, n) points: one pass, from the commonest colour down."""
    order = np.argsort(-counts, kind="stable")
    barycentre = points @ counts / counts.sum()
    return _one_pass(np.ascontiguousarray(points.T[order], float), counts[order], barycentre)


def _at_hue(seeds: Array, hue: float) -> Array:
    chroma, lightness = seeds.T
    return np.stack([lightness, chroma * np.cos(hue), chroma * np.sin(hue)], axis=1)


@kernel
def _one_pass(points: Array, counts: Array, barycentre: Array) -> Array:
    seeds = np.zeros((len(points) + 1, 3))  # chroma, lightness, weight
    seeds[0, 0], seeds[0, 1] = barycentre[0], barycentre[1]
    size = 1
    for i in range(len(points)):
        nearest, gap = _nearest_seed(seeds[:size], points[i, 0], points[i, 1], size)
        if gap > NEW_SEED:
            _absorb(seeds[size], points[i, 0], points[i, 1], counts[i])
            size += 1
            continue
        moved = seeds[nearest]
        _absorb(moved, points[i, 0], points[i, 1], counts[i])
        other, gap = _nearest_seed(seeds[:size], moved[0], moved[1], nearest)
        if gap < MERGE_SEEDS:
            early, late = min(nearest, other), max(nearest, other)
            _absorb(seeds[early], seeds[late, 0], seeds[late, 1], seeds[late, 2])
            for j in range(late, size):
                for column in range(3):
                    seeds[j, column] = seeds[j + 1, column] if j + 1 < size else 0
            size -= 1
    return seeds[:size, :2]


@kernel
def _nearest_seed(seeds: Array, chroma: float, lightness: float, skip: int) -> tuple[int, float]:
    nearest, least = 0, np.inf
    for j in range(len(seeds)):
        gap = (seeds[j, 0] - chroma) ** 2 + (seeds[j, 1] - lightness) ** 2
        if j != skip and gap < least:
            nearest, least = j, gap
    return nearest, np.sqrt(least)


@kernel
def _absorb(seed: Array, chroma: float, lightness: float, weight: float) -> None:
    seed[2] += weight
    seed[0] += (chroma - seed[0]) * weight / seed[2]
    seed[1] += (lightness - seed[1]) * weight / seed[2]

"""Clustering of hue and intensity.

C. Zhang and P. Wang, "A New Method of Color Image Segmentation Based on Intensity and Hue
Clustering". ``HueIntensity.fit`` takes the paper's steps in its order. What the defaults add
after them is in ``trust.py``.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import numpy as np

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.color import hsi
from napari_hueseg.methods import trust
from napari_hueseg.methods.exact import kmeans_circle, kmeans_line
from napari_hueseg.methods.fuzzy import Fuzzy, hue_belief
from napari_hueseg.methods.histogram import (
    Colours,
    Histogram,
    count_colours,
    hue_histogram,
    intensity_histogram,
)
from napari_hueseg.methods.kmeans import kmeans
from napari_hueseg.methods.linear import Linear
from napari_hueseg.methods.model import Model, Steps, check_count, sampled_colours
from napari_hueseg.pixels import lowpass
from napari_hueseg.pixels.source import Source

Channels = Literal["both", "hue", "intensity"]

PUBLISHED = Steps(sample_size=1 << 18, lowpass=lowpass.OFF, majority=False)
DEFAULT = Steps(1 << 13, lowpass.KEEP_EDGES, majority=True, fit_drop=2, table_drop=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class HueIntensityModel(Model):
    """A fitted ``HueIntensity``, with the histograms and centres that it came from."""

    channels: Channels
    fuzzy: Fuzzy
    intensity_histogram: Histogram
    hue_histogram: Histogram
    #: Whether the classes were refined in (I, C1, C2), or are still clusters of memberships.
    refined: bool = False

    def features(self, rgb: Array) -> Array:
        if self.refined:
            return hsi.opponent(rgb)
        return membership_vectors(rgb, self.fuzzy, self.channels)

    def class_memberships(self, rgb: Array) -> Array:
        if self.refined:
            return self.classifier.posterior(self.features(rgb))
        return super().class_memberships(rgb)


@dataclass(frozen=True)
class HueIntensity:
    """Segment by clustering hue and intensity apart and joining them through fuzzy memberships.

    Parameters
    ----------
    n_classes
        How many classes to find, up to 64. An image with too few colours gets fewer.
    channels
        ``"both"``, or ``"hue"`` or ``"intensity"`` alone, which are the paper's comparisons.
    """

    n_classes: int = 3
    channels: Channels = "both"
    published: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        check_count("n_classes", self.n_classes)
        if self.channels not in get_args(Channels):
            raise HuesegError(
                f"channels must be 'both', 'hue' or 'intensity', not {self.channels!r}."
            )

    @classmethod
    def as_published(cls, n_classes: int = 2, channels: Channels = "both") -> "HueIntensity":
        """The paper's steps and nothing more."""
        return cls(n_classes, channels, published=True)

    def fit(self, image: AnyArray, mask: AnyArray | None = None) -> HueIntensityModel:
        """Learn the classes of an (..., H, W, 3|4) image, from the pixels where ``mask`` is set."""
        source = Source.of(image, mask)
        count = int(self.n_classes)
        steps, sample, colours = sampled_colours(
            source, PUBLISHED if self.published else DEFAULT, 0 if self.published else count
        )
        if steps.lowpass and (unpadded := trust.without_padding(sample)):
            sample, colours = unpadded, count_colours(unpadded.values, steps.fit_drop)
        intensities, hues = histograms(colours, greys_vote=self.published)
        fuzzy = Fuzzy(
            kmeans_line(*intensities, count), kmeans_circle(*hues, count), fade=not self.published
        )
        vectors = membership_vectors(colours.rgb, fuzzy, self.channels)
        # Faded hue memberships put the greys in the middle, where they may need their own class.
        clustered = self.channels == "both" or (self.channels == "hue" and fuzzy.fade)
        centres = kmeans(vectors, colours.counts, count) if clustered else np.eye(len(vectors))
        model = HueIntensityModel(
            steps=steps,
            classifier=Linear.nearest(centres),
            white=source.white,
            dtype=source.data.dtype,
            channels=self.channels,
            fuzzy=fuzzy,
            intensity_histogram=intensities,
            hue_histogram=hues,
            explanation=_EXPLANATIONS[self.channels],
        )
        if self.channels == "both" and not self.published:
            alone = np.split(vectors, [len(fuzzy.intensity_centres)])
            starts = [model.classifier.classify(vectors), *map(strongest, alone)]
            classifier, explanation = trust.refine(colours, sample, starts, count)
            model = replace(model, classifier=classifier, explanation=explanation, refined=True)
        return model.settled(colours, count)


_EXPLANATIONS = {
    "both": "Hue and intensity had equal weight.",
    "hue": "Hue alone decided.",
    "intensity": "Intensity alone decided.",
}


def histograms(colours: Colours, greys_vote: bool) -> tuple[Histogram, Histogram]:
    """The histograms of I and of H. Unless ``greys_vote``, a hue is weighted by belief."""
    hue, saturation = hsi.hue_saturation(colours.rgb)
    votes = colours.counts if greys_vote else colours.counts * hue_belief(saturation)
    return intensity_histogram(hsi.intensity(colours.rgb), colours.counts), hue_histogram(
        hue, votes
    )


def membership_vectors(rgb: Array, fuzzy: Fuzzy, channels: Channels) -> Array:
    """Each colour's intensity memberships followed by its hue memberships (equation 14)."""
    if channels == "both":
        return np.concatenate([fuzzy.of_intensity(rgb), fuzzy.of_hue(rgb)])
    return fuzzy.of_hue(rgb) if channels == "hue" else fuzzy.of_intensity(rgb)


def strongest(memberships: Array) -> Array:
    """One channel's result alone: the class of each colour's highest membership."""
    return Linear.nearest(np.eye(len(memberships))).classify(memberships)

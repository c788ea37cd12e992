"""Clustering of hue and intensity.

C. Zhang and P. Wang, "A New Method of Color Image Segmentation Based on Intensity and Hue
Clustering". ``HueIntensity.fit_sample`` takes the paper's steps in its order. What the defaults add
after them is in ``refinement.py``.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Literal, get_args

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image import lowpass
from napari_hueseg.image.color import hsi
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import Source
from napari_hueseg.methods.colours import ColourSample, Steps, count_colours
from napari_hueseg.methods.histogram import (
    Colours,
    Histogram,
    hue_histogram,
    intensity_histogram,
)
from napari_hueseg.methods.hue_intensity import refinement
from napari_hueseg.methods.hue_intensity.kmeans_1d import kmeans_circle, kmeans_line
from napari_hueseg.methods.hue_intensity.memberships import Fuzzy, hue_weight
from napari_hueseg.methods.kmeans import kmeans
from napari_hueseg.methods.linear import Linear, rgb_labeller
from napari_hueseg.methods.model import Model, check_count, colour_source

Channels = Literal["both", "hue", "intensity"]

PUBLISHED = Steps(sample_size=1 << 18, lowpass=lowpass.OFF, majority=False, exact=True)
DEFAULT = Steps(1 << 20, lowpass.KEEP_EDGES, majority=True, exact=False)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class HueIntensityModel(Model):
    """A fitted ``HueIntensity``, with the histograms and centres that it came from."""

    method: HueIntensity
    fuzzy: Fuzzy
    intensity_histogram: Histogram
    hue_histogram: Histogram
    #: Whether the classes were refined in (I, C1, C2), or are still clusters of memberships.
    refined: bool = False

    def features(self, rgb: Array) -> Array:
        if self.refined:
            return hsi.opponent(rgb)
        return membership_vectors(rgb, self.fuzzy, self.method.channels)

    def class_memberships(self, rgb: Array) -> Array:
        if self.refined:
            return self.classifier.posterior(self.features(rgb))
        return super().class_memberships(rgb)

    @cached_property
    def _label_colours(self) -> Callable[[Array], Array]:
        if not self.refined:
            return super()._label_colours
        slopes, offsets = self.classifier  # (I, C1, C2) is linear in RGB, so no table is needed
        return rgb_labeller(Linear(slopes @ hsi.opponent(np.eye(3)), offsets))


@dataclass(frozen=True)
class HueIntensity:
    """Segment by clustering hue and intensity apart and joining them through fuzzy memberships.

    Parameters
    ----------
    n_classes : int
        How many classes to find, up to 64. An image with too few colours gets fewer.
    channels : str
        ``"both"``, or ``"hue"`` or ``"intensity"`` alone, which are the paper's comparisons.

    References
    ----------
    C. Zhang and P. Wang, "A New Method of Color Image Segmentation Based on Intensity and Hue
    Clustering".

    Examples
    --------
    >>> from napari_hueseg.samples import stained_section
    >>> image = stained_section()
    >>> model = HueIntensity(n_classes=4).fit(image)
    >>> model
    <HueIntensityModel of 4 classes>
    >>> model.predict(image[:100, :200]).shape
    (100, 200)
    """

    name: ClassVar[str] = "hue-intensity"

    n_classes: int = 3
    channels: Channels = "both"
    published: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        check_count("n_classes", self.n_classes)
        if self.channels not in get_args(Channels):
            raise HuesegError(
                f"channels must be 'both', 'hue' or 'intensity', not {self.channels!r}."
            )

    @property
    def settings(self) -> dict[str, object]:
        """What is recorded with a result."""
        count = int(self.n_classes)
        return {"classes": count, "channels": self.channels, "as published": self.published}

    @classmethod
    def as_published(cls, n_classes: int = 2, channels: Channels = "both") -> HueIntensity:
        """The paper's steps and nothing more."""
        return cls(n_classes, channels, published=True)

    def fit(self, image: AnyArray | Slide, mask: AnyArray | None = None) -> HueIntensityModel:
        """Learn the classes of an (..., H, W, 3|4) image, from the pixels where ``mask`` is set.

        Returns
        -------
        Model
            Its ``predict`` labels this image, a tile of it or another image.
        """
        return self.fit_together([colour_source(image, mask)])

    def fit_together(self, sources: Iterable[Source], count: int = 1) -> HueIntensityModel:
        """One model for ``count`` images, so that a class means the same in all of them."""
        return self.fit_sample(self.sample(sources, count))

    def sample(self, sources: Iterable[Source], count: int = 1) -> ColourSample:
        """The first half of a fit, which does not depend on ``channels``."""
        steps, flat = (PUBLISHED, 0) if self.published else (DEFAULT, self.n_classes)
        return count_colours(sources, count, steps, flat)

    def fit_sample(self, sample: ColourSample) -> HueIntensityModel:
        """The second half: the paper's steps, and then any additions."""
        colours, count = sample.to_fit, int(self.n_classes)
        intensities, hues = histograms(colours, greys_vote=self.published)
        fuzzy = Fuzzy(
            kmeans_line(*intensities, count), kmeans_circle(*hues, count), fade=not self.published
        )
        vectors = membership_vectors(colours.rgb, fuzzy, self.channels)
        # Faded hue memberships put the greys in the middle, where they may need their own class.
        clustered = self.channels == "both" or (self.channels == "hue" and fuzzy.fade)
        centres = kmeans(vectors, colours.counts, count) if clustered else np.eye(len(vectors))
        model = HueIntensityModel(
            steps=sample.steps,
            classifier=Linear.nearest(centres),
            white=sample.white,
            dtype=sample.dtype,
            method=self,
            fuzzy=fuzzy,
            intensity_histogram=intensities,
            hue_histogram=hues,
        )
        if self.channels == "both" and not self.published:
            alone = np.split(vectors, [len(fuzzy.intensity_centres)])
            starts = [model.classifier.classify(vectors), *map(strongest, alone)]
            classifier = refinement.refine(colours, sample.noise(), starts, count)
            model = replace(model, classifier=classifier, refined=True)
        return model.numbered(sample, count)


def histograms(colours: Colours, greys_vote: bool) -> tuple[Histogram, Histogram]:
    """The histograms of I and of H. Unless ``greys_vote``, pale colours count for less."""
    hue, saturation = hsi.hue_saturation(colours.rgb)
    votes = colours.counts if greys_vote else colours.counts * hue_weight(saturation)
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

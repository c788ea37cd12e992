"""What fitting either method gives: a small frozen model that labels tiles."""

import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.color import hsi
from napari_hueseg.methods.histogram import Colours, count_colours
from napari_hueseg.methods.kmeans import class_means
from napari_hueseg.methods.linear import Linear
from napari_hueseg.pixels import lowpass, majority
from napari_hueseg.pixels.sampling import Sample, sample_colours
from napari_hueseg.pixels.source import LocalFilter, Source, Tile
from napari_hueseg.pixels.table import ColourTable

MAX_CLASSES = 64


class Steps(NamedTuple):
    """How pixels are treated around the classifier."""

    #: Pixels to fit on.
    sample_size: int
    #: The low-pass filter's limit; see ``pixels.lowpass``.
    lowpass: int
    #: Whether the labels go through the majority filter.
    majority: bool
    #: Low bits that the fit's histogram ignores, and that the colour table does.
    fit_drop: int = 0
    table_drop: int = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """Labels pixels by their colour. Frozen, small and picklable."""

    steps: Steps
    classifier: Linear
    #: The value that meant white in the fitted image, and that image's type.
    white: float
    dtype: np.dtype[Any]
    #: (n, 3) uint8: the colour of each class.
    palette: Array = None  # type: ignore[assignment]
    #: The share of the sampled pixels in each class.
    shares: Array = None  # type: ignore[assignment]
    #: One line on what decided the result.
    explanation: str = ""
    notices: tuple[str, ...] = ()

    @abstractmethod
    def features(self, rgb: Array) -> Array:
        """The (d, n) coordinates in which the classifier sees (3, n) colours."""

    def class_memberships(self, rgb: Array) -> Array:
        """(classes, n) grades that sum to 1, the highest being that of each colour's class."""
        gaps = ((self.features(rgb) - centre[:, None]) ** 2 for centre in self.classifier.slopes)
        closeness = np.stack([1 / (gap.sum(axis=0) + 1e-9) for gap in gaps])  # fuzzy c-means
        return np.asarray(closeness / closeness.sum(axis=0), np.float32)

    def predict(self, image: AnyArray, mask: AnyArray | None = None) -> AnyArray:
        """uint8 labels for an (..., H, W, 3|4) image or tile: classes from 1, and 0 for none.

        A tile agrees with the whole image except within ``labeller.halo`` pixels of its cut edges.
        """
        same_type = getattr(image, "dtype", None) == self.dtype
        return Source.of(image, mask, self.white if same_type else None).run(self.labeller)

    @property
    def labeller(self) -> LocalFilter:
        """The filter from colours to labels."""
        halo = lowpass.RADIUS * bool(self.steps.lowpass) + majority.RADIUS * self.steps.majority
        return LocalFilter(self._label, halo)

    def _label(self, tile: Tile) -> Array:
        labels = self._table(lowpass.lowpass(tile, self.steps.lowpass))
        if tile.valid is not None:
            labels *= tile.valid
        return majority.majority(labels, len(self.palette)) if self.steps.majority else labels

    @cached_property
    def _table(self) -> ColourTable:
        bare = replace(self)  # a copy, so that the table is freed with the model, not by the GC
        return ColourTable(
            lambda rgb: bare.classifier.classify(bare.features(rgb)) + 1, self.steps.table_drop
        )

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def settled(self, colours: Colours, asked: int | None) -> Self:
        """Drop empty classes, number the rest from dark to light, and find their colours."""
        labels = self.classifier.classify(self.features(colours.rgb))
        means, counts = class_means(colours.rgb, colours.counts, labels)
        order = np.lexsort((*means.T, hsi.intensity(means.T).round(3)))
        notices = self.notices
        if asked is not None and len(order) < asked:
            notices += (f"The image has colours for only {len(order)} of the {asked} classes.",)
        return replace(
            self,
            classifier=self.classifier.take(np.unique(labels)[order]),
            palette=means[order].round().astype(np.uint8),
            shares=counts[order] / counts.sum(),
            notices=notices,
        )


class Method(Protocol):
    """A way to segment: ``HueIntensity`` or ``LowFrequency``."""

    def fit(self, image: AnyArray, mask: AnyArray | None = None) -> Model: ...


def check_count(name: str, value: int) -> None:
    """Refuse a number of classes that is not a whole number in range."""
    if not hasattr(value, "__index__") or not 1 <= operator.index(value) <= MAX_CLASSES:
        raise HuesegError(f"{name} must be a whole number from 1 to {MAX_CLASSES}, not {value!r}.")


def sampled_colours(source: Source, steps: Steps, flat: int) -> tuple[Steps, Sample, Colours]:
    """Sample an image and count its colours.

    An image of at most ``flat`` colours has no noise to filter. The filters would only invent
    blends along its edges, so the steps that are returned for it go without them.
    """
    sample, raw = sample_colours(source, steps.sample_size, steps.lowpass)
    first = raw[:, : 4 * MAX_CLASSES]  # which settles it for almost any real image
    if all(len(count_colours(part).counts) <= flat for part in (first, raw)):
        steps = Steps(steps.sample_size, lowpass.OFF, majority=False)
        return steps, Sample(raw, raw), count_colours(raw)
    return steps, sample, count_colours(sample.values, steps.fit_drop)

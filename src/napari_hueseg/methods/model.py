"""What fitting either method gives: a small frozen model that labels tiles."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image import lowpass, majority
from napari_hueseg.image.color import hsi
from napari_hueseg.image.padding import Padding, without
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import LocalFilter, Source, Tile
from napari_hueseg.image.table import ColourTable
from napari_hueseg.methods.classes import Classes
from napari_hueseg.methods.colours import ColourSample, Steps, is_glass
from napari_hueseg.methods.kmeans import Partition
from napari_hueseg.methods.linear import Linear

MAX_CLASSES = 64


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Model(ABC):
    """Labels pixels by their colour. Frozen, small and picklable."""

    method: Method
    steps: Steps
    classifier: Linear
    #: The value that meant white in the fitted image, and that image's type.
    white: float
    dtype: np.dtype[np.generic]
    #: The colour of the fitted image's border or fill, which gets label 0.
    padding: Padding | None = None
    #: (n, 3) uint8: the colour of each class.
    palette: Array = field(default_factory=lambda: np.empty((0, 3), np.uint8))
    #: The share of the sampled pixels in each class.
    shares: Array = field(default_factory=lambda: np.empty(0))
    notices: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.palette)} classes>"

    @abstractmethod
    def features(self, rgb: Array) -> Array:
        """The (d, n) coordinates in which the classifier sees (3, n) colours."""

    def class_memberships(self, rgb: Array) -> Array:
        """(classes, n) grades that sum to 1, the highest being that of each colour's class."""
        gaps = ((self.features(rgb) - centre[:, None]) ** 2 for centre in self.classifier.slopes)
        closeness = np.stack([1 / (gap.sum(axis=0) + 1e-9) for gap in gaps])  # fuzzy c-means
        return np.asarray(closeness / closeness.sum(axis=0), np.float32)

    def predict(self, image: AnyArray | Slide, mask: AnyArray | None = None) -> AnyArray:
        """Label an (..., H, W, 3|4) image or tile, where an optional ``mask`` is set.

        A tile agrees with the whole image except within ``labeller.halo`` pixels of its cut edges.

        Returns
        -------
        (..., H, W) array of uint8
            Classes from 1, and 0 for none. It is a Dask array if the image is lazy.
        """
        return self.source_of(image, mask).run(self.labeller)

    def source_of(self, image: AnyArray | Slide, mask: AnyArray | None = None) -> Source:
        """An image with the fitted one's value of white, if it is of the same number type.

        A dark tile of a 12-bit image is then not taken for an 8-bit picture.
        """
        pixels = image.levels[0] if isinstance(image, Slide) else image
        same_type = getattr(pixels, "dtype", None) == self.dtype
        return colour_source(image, mask, self.white if same_type else None)

    def colours(self, classes: Classes) -> Array:
        """(n, 3) uint8: the colour in the image of each class that is left after merging."""
        members = np.equal.outer(classes.distinct, classes.names) * self.shares
        return np.asarray(np.rint(members @ self.palette / members.sum(axis=1)[:, None]), np.uint8)

    @property
    def labeller(self) -> LocalFilter:
        """The filter from colours to labels."""
        halo = lowpass.RADIUS * bool(self.steps.lowpass) + majority.RADIUS * self.steps.majority
        return LocalFilter(self._label, halo)

    def _label(self, tile: Tile) -> Array:
        tile = without(self.padding, tile)
        labels = self._label_colours(lowpass.lowpass(tile, self.steps.lowpass))
        if tile.valid is not None:
            labels *= tile.valid
        return majority.majority(labels, len(self.palette)) if self.steps.majority else labels

    @cached_property
    def _label_colours(self) -> Callable[[Array], Array]:
        """The function from (h, w, 3) uint8 colours to labels."""
        bare = replace(self)  # a copy, so that the table is freed with the model, not by the GC
        return ColourTable(
            lambda rgb: bare.classifier.classify(bare.features(rgb)) + 1,
            drop=0 if self.steps.exact else 2,
        )

    def __getstate__(self) -> dict[str, object]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    def numbered(self, sample: ColourSample, asked: int | None) -> Self:
        """Drop empty classes, number the rest from dark to light, and find their colours."""
        colours = sample.to_fit
        labels = self.classifier.classify(self.features(colours.rgb))
        classes = Partition(colours.rgb, colours.counts, labels)
        means, counts = classes.means()
        order = np.lexsort((*means.T, hsi.intensity(means.T).round(3)))
        notices = self.notices
        if asked is not None and len(order) < asked:
            notices += (f"The image has colours for only {len(order)} of the {asked} classes.",)
        model = replace(
            self,
            classifier=self.classifier.take(classes.used[order]),
            palette=means[order].round().astype(np.uint8),
            shares=counts[order] / counts.sum(),
        ).with_padding(sample.padding)
        if model.padding:
            notices += ("The even border or fill around the picture was left out.",)
        return replace(model, notices=notices)

    def with_padding(self, padding: Padding | None) -> Self:
        """The model for an image with this padding. White padding beside glass counts as glass."""
        if padding and padding.level > 250:
            (white,) = self.classifier.classify(self.features(np.full((3, 1), 255, np.float32)))
            padding = None if is_glass(self.palette.T)[white] else padding
        return replace(self, padding=padding)


@runtime_checkable
class Method(Protocol):
    """A way to segment: ``HueIntensity`` or ``LowFrequency``."""

    name: ClassVar[str]

    @property
    def published(self) -> bool: ...

    @property
    def settings(self) -> dict[str, object]: ...

    def fit(self, image: AnyArray | Slide, mask: AnyArray | None = None) -> Model: ...

    def fit_together(self, sources: Iterable[Source], count: int = 1) -> Model: ...


def colour_source(
    image: AnyArray | Slide, mask: AnyArray | None = None, white: float | None = None
) -> Source:
    """An image that the methods can work on, which fluorescence channels are not."""
    if isinstance(image, Slide):
        image.check_colour()
    return Source.of(image, mask, white)


def check_count(name: str, value: int) -> None:
    """Refuse a number of classes that is not a whole number in range."""
    if not hasattr(value, "__index__") or not 1 <= operator.index(value) <= MAX_CLASSES:
        raise HuesegError(f"{name} must be a whole number from 1 to {MAX_CLASSES}, not {value!r}.")

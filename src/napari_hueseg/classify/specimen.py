"""A slide made ready for a recipe: at its working resolution, evenly lit, outlined and sampled."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely

from napari_hueseg.classify.features.context import Contexts, Scales
from napari_hueseg.classify.patch import Patch
from napari_hueseg.classify.sample import Sample
from napari_hueseg.classify.tissue import Tissue
from napari_hueseg.core.types import Array, PixelSize
from napari_hueseg.image.resample import at_downsample
from napari_hueseg.image.sampling import NoPixels
from napari_hueseg.image.slide import Slide, mean_side, scaled, sides
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import Window
from napari_hueseg.section.outline import Section, survey


@dataclass(frozen=True, eq=False, kw_only=True)
class Specimen:
    """All that teaching and applying need of the slide alone. Keep it between recipes."""

    slide: Slide
    #: (H, W) at full resolution.
    shape: tuple[int, ...]
    #: Micrometres per working pixel.
    pixel_size: PixelSize
    section: Section = field(repr=False)
    #: The area to measure, in full-resolution pixels.
    within: shapely.Geometry = field(repr=False)
    #: What is labelled: that area and the section's tissue.
    tissue: Tissue
    scales: Scales
    #: The dabs that were last described, by their pixels, so that one more dab reads only itself.
    described: dict[bytes, tuple[Array, Array] | None] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        slide: Slide,
        pixel_size: float | None,
        downsample: float,
        section: Section | None = None,
        within: shapely.Geometry | None = None,
    ) -> Specimen:
        """At a recipe's working resolution."""
        shape = plane_shape(slide)
        section = section or survey(slide)
        source = section.evened(working_source(slide, pixel_size, downsample))
        found = section.tissue
        tissue = Tissue.of(source, found if within is None else found | within, shape)
        size = scaled(slide.pixel_size, shape, source.shape)
        return cls(
            slide=slide,
            shape=shape,
            pixel_size=size,
            section=section,
            within=found if within is None else within,
            tissue=tissue,
            scales=Scales.for_pixels_of(pixel_size and mean_side(size or pixel_size)),
        )

    @property
    def source(self) -> Source:
        return self.tissue.source

    @cached_property
    def sample(self) -> Sample:
        """Of the whole section whatever the ROIs, so that drawing one changes no label.

        Only a ROI that lies mostly off the section, which was then misjudged, is sampled with it.
        """
        found, tissue = self.section.tissue, self.tissue
        if 0 < (self.within - found).area < self.within.area / 2:
            tissue = Tissue.of(self.source, found, self.shape)
        try:
            return Sample.of(tissue, self.scales, self.section.glass)
        except NoPixels:
            frame = shapely.box(0, 0, self.shape[1], self.shape[0])
            return Sample.of(
                Tissue.of(self.source, frame, self.shape), self.scales, self.section.glass
            )

    def kept(self, window: Window) -> Contexts | None:
        """The features of a small section, if they hold a window.

        Their grid starts at the section's corner, so where it lies on the glass changes no label.
        """
        whole = self._contexts
        return whole if whole and whole.window.clipped(window) == window else None

    @cached_property
    def _contexts(self) -> Contexts | None:
        """The sample's, unless a ROI takes in what the sample left out, such as ink."""
        whole, stain = self.sample.whole, self.sample.stain
        if whole is None or (self.within - self.section.tissue).is_empty:
            return whole
        return Patch.of(whole.window, *self.tissue.read(whole.window)).contexts(stain, self.scales)

    def in_full(self, places: Array) -> Array:
        """(n, 2) rows and columns at the working resolution as full-resolution (x, y)."""
        return np.asarray((places + 0.5) * np.divide(self.shape, self.source.shape))[:, ::-1]


def working_source(slide: Slide, pixel_size: float | None, downsample: float) -> Source:
    """A slide at a working resolution. A slide that is coarser already stays as it is."""
    if pixel_size is None or slide.pixel_size is None:
        return at_downsample(slide.levels, (downsample, downsample))
    height, width = sides(slide.pixel_size)
    return at_downsample(slide.levels, (pixel_size / height, pixel_size / width))


def plane_shape(slide: Slide) -> tuple[int, ...]:
    """A slide's (H, W). A stack, or fluorescence, is refused."""
    slide.check_colour()
    slide.check_one_plane()
    return Source.of(slide.levels[0], white=1).shape

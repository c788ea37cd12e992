"""A slide made ready for a recipe: at its working resolution, evenly lit, outlined and sampled."""

from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from napari_hueseg.classify.context import Scales
from napari_hueseg.classify.drift import Palette
from napari_hueseg.classify.sample import TissueSample
from napari_hueseg.classify.tissue import Tissue
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array, PixelSize
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.resample import at_downsample
from napari_hueseg.image.sampling import NoPixels
from napari_hueseg.image.slide import Slide, mean_side, scaled, sides
from napari_hueseg.image.source import Source
from napari_hueseg.section.outline import Section, survey

#: A picture with nothing brighter than the first level is brightened to the second.
DIM, BRIGHT = 180, 240
#: The longest side of a small section, in working pixels.
_SMALL = 2048


@dataclass(frozen=True, eq=False, kw_only=True)
class Specimen:
    """What teaching and applying both start from."""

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
    sample: TissueSample
    palette: Palette = field(repr=False)
    scales: Scales
    #: How many times brighter the picture was made.
    gain: float

    @classmethod
    def of(
        cls,
        slide: Slide,
        pixel_size: float | None,
        downsample: float,
        section: Section | None = None,
        within: shapely.Geometry | None = None,
        dim: float = DIM,
        anchored: bool = True,
    ) -> Specimen:
        """At a recipe's resolution. Pictures darker than ``dim`` count as underexposed.

        Unless it is ``anchored``, grids start at the image's corner, as those of version 1 do.
        """
        shape = plane_shape(slide)
        section = section or survey(slide)
        source = section.evened(working_source(slide, pixel_size, downsample))
        found = section.tissue
        within = found if within is None else within
        tissue = Tissue.of(source, found if within is found else found | within, shape)
        if anchored:
            tissue = replace(tissue, anchor=_anchor(found, shape, source.shape))
        # The whole section is sampled whatever the ROIs, so that drawing one changes no label.
        sampled = tissue
        if (
            0
            < (tissue.area.area * shape[0] * shape[1] / np.prod(source.shape) - found.area)
            < within.area / 2
        ):
            sampled = Tissue.of(source, found, shape)
        try:
            sample = TissueSample.of(sampled)
        except NoPixels:
            sampled = Tissue.of(source, shapely.box(0, 0, shape[1], shape[0]), shape)
            sample = TissueSample.of(sampled)
        palette, gain = Palette.of(sample.looks, _rounded(section.glass, 1)), 1.0
        if (brightest := max(*palette.lamp, *(section.glass or ()), 8)) < dim:
            gain = BRIGHT / brightest
            source = replace(source, white=source.white / gain)
            tissue = replace(tissue, source=source)
            sample = TissueSample.of(replace(sampled, source=source))
            palette = Palette.of(sample.looks, _rounded(section.glass, gain))
        size = scaled(slide.pixel_size, shape, source.shape)
        scales = Scales.for_pixels_of(pixel_size and mean_side(size or pixel_size))
        return cls(
            slide=slide,
            shape=shape,
            pixel_size=size,
            section=section,
            within=within,
            tissue=tissue,
            sample=sample,
            palette=palette,
            scales=scales,
            gain=gain,
        )

    @property
    def source(self) -> Source:
        return self.tissue.source

    def lit(self, source: Source) -> Source:
        """The slide at another resolution, with the same corrections of its light."""
        source = self.section.evened(source)
        return replace(source, white=source.white / self.gain)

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
    """A slide's (H, W). A stack is refused."""
    shape = Source.of(slide.levels[0], white=1).shape
    if len(shape) != 2:
        raise HuesegError(f"A recipe works on one plane, not on a stack of shape {shape}.")
    return shape


def _anchor(
    section: shapely.Geometry, base: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[int, int]:
    """A small section's corner, so that where it lies on the glass changes no label.

    On a large one the grid's place evens out, and the image's own corner is quicker to read from.
    """
    bounds = Roi("section", section).window(base, shape)
    return (bounds.top, bounds.left) if max(bounds.shape) <= _SMALL else (0, 0)


def _rounded(
    glass: tuple[float, float, float] | None, gain: float
) -> tuple[float, float, float] | None:
    if glass is None:
        return None
    red, green, blue = (round(min(float(level) * gain, 255), 1) for level in glass)
    return red, green, blue

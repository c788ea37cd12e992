"""A slide at the scale of its cells, in colours that are relative to its own stain."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import shapely

from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.patches import PATCH, scatter
from napari_hueseg.image.resample import at_downsample
from napari_hueseg.image.slide import Slide, mean_side, sides
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import Window, grid
from napari_hueseg.section.result import Section

#: A view makes a cell this many pixels wide, unless the slide has fewer.
CELL_WIDTH = 8
#: The tone is that of every eighth row and column of up to 64 patches of the tissue.
_PATCHES, _STRIDE = 64, 8
#: In 8-bit levels: a blank slide's noise is not stretched into cells.
_LEAST_SPREAD = 6.0


class Tone(NamedTuple):
    """The mean of a slide's opponent colours, and their mean distance from it."""

    mean: Array
    spread: float

    @classmethod
    def of(cls, slide: Slide, section: Section) -> Self:
        source = section.evened(Source.of(slide))
        tissue = tissue_of(section, source.shape)

        def colours_in(window: Window) -> Array:
            rgb, valid = source.read(window)
            rows, columns = lattice(window, _STRIDE)
            keep = shapely.intersects_xy(tissue, columns + window.left, rows + window.top)
            keep &= True if valid is None else valid[rows, columns]
            return _opponent(rgb[rows[keep], columns[keep]])

        windows = spread(windows_over(tissue, source.shape, PATCH), _PATCHES)
        colours = np.hstack([np.empty((3, 0)), *thread_map(colours_in, windows)])
        if not colours.size:
            return cls(np.zeros(3, np.float32), _LEAST_SPREAD)
        mean = colours.mean(axis=1)
        distance = float(np.linalg.norm(colours.T - mean, axis=1).mean())
        return cls(mean.astype(np.float32), max(distance, _LEAST_SPREAD))


@dataclass(frozen=True, eq=False)
class View:
    source: Source
    tone: Tone
    #: (2,): the width and height of a pixel, in full-resolution pixels.
    scale: Array
    #: A cell's diameter in the view's pixels.
    diameter: float

    @classmethod
    def of(cls, slide: Slide, section: Section, tone: Tone, diameter: float) -> Self:
        """For cells of a ``diameter`` in full-resolution pixels."""
        step, (height, width) = diameter / CELL_WIDTH, sides(slide.pixel_size)
        side = step * mean_side(slide.pixel_size)
        source = section.evened(at_downsample(slide.levels, (side / height, side / width)))
        scale = np.divide(slide.levels[0].shape[:2], source.shape)[::-1]
        return cls(source, tone, scale, diameter / float(np.sqrt(scale.prod())))

    def read(self, window: Window, halo: int) -> tuple[Array, Array]:
        """The (3, h, w) colours of a window with a halo, and which pixels were scanned.

        The image is mirrored at its frame.
        """
        outer = window.grown(halo, self.source.shape)
        rgb, valid = self.source.read(outer)
        colours = (_opponent(rgb) - self.tone.mean[:, None, None]) / np.float32(self.tone.spread)
        if valid is None:
            valid = np.ones(outer.shape, bool)
        colours[:, ~valid] = 0
        missing = (
            (halo - window.top + outer.top, halo - outer.bottom + window.bottom),
            (halo - window.left + outer.left, halo - outer.right + window.right),
        )
        return np.pad(colours, ((0, 0), *missing), "symmetric"), np.pad(valid, missing)

    def windows(self, area: shapely.Geometry, side: int) -> list[Window]:
        """The squares of a fixed grid that meet an area in full-resolution pixels."""
        return windows_over(
            shapely.transform(area, lambda xy: xy / self.scale), self.source.shape, side
        )


def tissue_of(section: Section, shape: tuple[int, ...]) -> shapely.Geometry:
    """The section's tissue, or the whole image if none was found."""
    tissue = section.tissue
    return shapely.box(0, 0, shape[1], shape[0]) if tissue.is_empty else tissue


def windows_over(area: shapely.Geometry, shape: tuple[int, ...], side: int) -> list[Window]:
    """The squares of a grid on an (H, W) image that meet an area in its pixels."""
    windows = grid(shape, (side, side))
    top, bottom, left, right = np.array([window[:4] for window in windows]).T
    shapely.prepare(area)
    meets = shapely.intersects(area, shapely.box(left, top, right, bottom))
    return [windows[i] for i in np.flatnonzero(meets)]


def spread(windows: list[Window], count: int) -> list[Window]:
    """Up to ``count`` of the windows, from all over the list."""
    if len(windows) <= count:
        return windows
    return [windows[i] for i in np.unique((scatter(count)[0] * len(windows)).astype(int))]


def lattice(window: Window, stride: int) -> Array:
    """(2, n): every so many rows and columns, counted from a window's corner."""
    height, width = window.shape
    return np.mgrid[0:height:stride, 0:width:stride].reshape(2, -1)


def _opponent(rgb: Array) -> Array:
    """(..., 3) RGB as (3, ...) darkness, blue against red, and purple against green."""
    red, green, blue = np.moveaxis(rgb, -1, 0).astype(np.float32)
    return np.stack(
        [-(red + green + blue) / 3, (blue - red) * 0.7, ((red + blue) / 2 - green) * 0.7]
    )

"""Small copies of a slide, or of a part of it, in which the section is looked for."""

import math
from dataclasses import dataclass, field

import numpy as np
import shapely

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array
from napari_hueseg.image.polygons import Roi, area_of
from napari_hueseg.image.resample import averaged
from napari_hueseg.image.slide import Slide, mean_side
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import Window, whole

#: The longer side of a view: for a first look, and for drawing outlines.
COARSE, FINE = 192, 1024


@dataclass(frozen=True, eq=False)
class View:
    """A window of the slide on a grid of cells."""

    #: (3, h, w) float32 colours from 0 to 255.
    rgb: Array = field(repr=False)
    #: (h, w): which cells were scanned.
    valid: Array = field(repr=False)
    #: What it shows, in full-resolution pixels.
    window: Window
    #: Micrometres per full-resolution pixel, if that is known.
    pixel_size: float | None = None

    @property
    def cell(self) -> tuple[float, float]:
        """A cell's height and width in full-resolution pixels."""
        (height, width), (rows, columns) = self.window.shape, self.valid.shape
        return height / rows, width / columns

    def centres(self) -> tuple[Array, Array]:
        """The y of each row and the x of each column of cells, in full-resolution pixels."""
        (rows, columns), (height, width) = self.valid.shape, self.cell
        return (
            self.window.top + (np.arange(rows) + 0.5) * height,
            self.window.left + (np.arange(columns) + 0.5) * width,
        )

    def area(self, mask: Array) -> shapely.Geometry:
        """Cells as polygons on the slide."""
        if not mask.any():
            return shapely.MultiPolygon()
        from skimage.measure import find_contours

        rings = [shapely.LineString(ring[:, ::-1] - 0.5) for ring in find_contours(np.pad(mask, 1))]
        light = shapely.simplify(shapely.build_area(shapely.MultiLineString(rings)), 0.45)
        corner = self.window.left, self.window.top
        return area_of(shapely.transform(light, lambda points: points * self.cell[::-1] + corner))

    def mask(self, area: shapely.Geometry) -> Array:
        """The cells whose centres are in an area of the slide."""
        if area.is_empty:
            return np.zeros(self.valid.shape, bool)
        corner = self.window.left, self.window.top
        moved = shapely.transform(area, lambda points: points - corner)
        return Roi("", moved).mask(self.window.shape, self.valid.shape)[...]

    def part(self, cells: Window, side: int) -> View:
        """A window of cells, averaged down to at most ``side`` along its longer side."""
        step = math.ceil(max(cells.shape) / side)
        rows, columns = (max(length // step, 1) for length in cells.shape)
        down, across = min(step, cells.shape[0]), min(step, cells.shape[1])
        cells = cells._replace(bottom=cells.top + rows * down, right=cells.left + columns * across)
        rgb = self.rgb[:, *cells.slices].reshape(3, rows, down, columns, across)
        valid = self.valid[cells.slices][::down, ::across]
        return View(rgb.mean(axis=2).mean(axis=3), valid, self.window_of(cells), self.pixel_size)

    def window_of(self, cells: Window) -> Window:
        """A window of cells in full-resolution pixels."""
        (height, width), top, left = self.cell, self.window.top, self.window.left
        return Window(
            top + round(cells.top * height),
            top + round(cells.bottom * height),
            left + round(cells.left * width),
            left + round(cells.right * width),
        )


class Viewer:
    """Makes views of a slide from the coarsest level that will do, in bounded memory."""

    def __init__(self, slide: Slide) -> None:
        self._levels = slide.levels
        self.shape = Source.of(slide.levels[0], white=1).shape
        if len(self.shape) != 2:
            raise HuesegError(
                f"A section is found in one plane, not in a stack of shape {self.shape}. "
                "Choose a plane."
            )
        self._pixel_size = None if slide.pixel_size is None else mean_side(slide.pixel_size)
        self._white: float | None = None
        self._last: tuple[Window, Source] | None = None

    def view(self, window: Window, side: int) -> View:
        """A window with at most ``side`` cells along its longer side."""
        if self._last is None or self._last[0] != window:
            self._last = window, self._read(window)
        source = self._last[1]
        if max(source.shape) > side:
            source = Source(averaged(source, _fitted(window.shape, side))[...], 255)
        rgb, valid = source.read(whole(source.shape))
        valid = np.ones(source.shape, bool) if valid is None else valid
        planes = np.ascontiguousarray(np.moveaxis(rgb, 2, 0), np.float32)
        return View(planes, valid, window, self._pixel_size)

    def snapped(self, inner: Window, view: View) -> Window:
        """A rectangle that was found in a view, with each sharp side moved to its very pixel."""
        reach = math.ceil(3 * max(view.cell))
        if not 3 < reach <= FINE // 4:
            return inner
        source = Source.of(self._levels[0], white=self._white)
        found, around = inner[:4], inner.grown(reach, self.shape).clipped(view.window)[:4]
        sides = list(found)
        for side in range(4):
            axis, way = side // 2, 1 - 2 * (side % 2)
            start, stop = inner[2:4] if axis == 0 else inner[:2]
            spare = max(stop - start - 2 * FINE, 0) // 2
            along = start + spare, stop - spare
            across = sorted((around[side], found[side] + way * reach))
            if around[side] == found[side] or min(inner.shape) < 2 * reach:
                continue
            a, b, c, d = (*across, *along) if axis == 0 else (*along, *across)
            lines = np.moveaxis(source.read(Window(a, b, c, d)).rgb, axis, 0)[::way].astype(int)
            change = np.abs(lines - lines[0]).mean(axis=(1, 2))  # from the outermost line
            jumps = np.diff(change)
            if len(jumps) and jumps.max() > 0.6 * change[-1] > 1:
                sides[side] = around[side] + way * (int(jumps.argmax()) + 1)
        return Window(sides[0], sides[1], sides[2], sides[3])

    def _read(self, window: Window) -> Source:
        """A window in memory, averaged down to the fine view if it is much larger."""
        share = max(window.shape) / self.shape[0]
        enough = [level for level in self._levels if level.shape[0] * share >= FINE]
        source = Source.of(enough[-1] if enough else self._levels[0], white=self._white)
        self._white = source.white
        edges = np.multiply(window[:4], np.divide(source.shape, self.shape).repeat(2))
        if source.shape == self.shape and max(window.shape) <= 2 * FINE:
            return source.load(window)
        return Source(averaged(source, _fitted(window.shape, FINE), edges.tolist())[...], 255)


def _fitted(shape: tuple[int, int], side: int) -> tuple[int, int]:
    """A shape scaled so that its longer side is ``side``."""
    height, width = (max(round(length * side / max(shape)), 1) for length in shape)
    return height, width

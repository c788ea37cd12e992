"""Small copies of a slide, or of a part of it, in which the section is looked for."""

import math
from dataclasses import dataclass, field

import numpy as np
import shapely

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.image.outlines import outlines
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.resample import coarser
from napari_hueseg.image.slide import Slide, mean_side
from napari_hueseg.image.source import Source, Tile
from napari_hueseg.image.windows import Window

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

    def area(self, mask: Array, tolerance: float = 0.8) -> shapely.Geometry:
        """Cells as polygons on the slide, which stray from them by up to ``tolerance`` cells."""
        if not mask.any():
            return shapely.MultiPolygon()
        ((_, exact),) = outlines(mask.astype(np.uint8), (1.0, 1.0))
        corner = self.window.left, self.window.top
        light = shapely.simplify(exact, tolerance)
        return shapely.make_valid(
            shapely.transform(light, lambda points: points * self.cell[::-1] + corner),
            method="structure",
            keep_collapsed=False,
        )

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
        self._last: tuple[Window, Tile] | None = None

    def view(self, window: Window, side: int) -> View:
        """A window with at most ``side`` cells along its longer side."""
        if self._last is None or self._last[0] != window:
            self._last = window, self._read(window)
        tile = self._last[1]
        height, width = tile.rgb.shape[:2]
        step = math.ceil(max(height, width) / side)
        rgb = np.empty((3, max(round(height / step), 1), max(round(width / step), 1)), np.float32)
        valid = np.empty(rgb.shape[1:], bool)
        scanned = np.ones((0, 0), bool) if tile.valid is None else tile.valid
        _average(tile.rgb, scanned, min(step, 3), rgb, valid)
        return View(rgb, valid, window, self._pixel_size)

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

    def _read(self, window: Window) -> Tile:
        """Evenly picked pixels of a window: up to twice ``FINE`` along its longer side."""
        share = max(window.shape) / self.shape[0]
        enough = [level for level in self._levels if level.shape[0] * share >= FINE]
        source = Source.of(enough[-1] if enough else self._levels[0], white=self._white)
        self._white = source.white
        step = math.ceil(source.shape[0] * share / (2 * FINE))
        if step > 1:
            source = coarser(source, tuple(math.ceil(side / step) for side in source.shape))
        spans = []
        for axis, (start, stop) in enumerate([window[:2], window[2:4]]):
            scale = source.shape[axis] / self.shape[axis]
            first = min(round(start * scale), source.shape[axis] - 1)
            spans += [first, max(round(stop * scale), first + 1)]
        return source.read(Window(spans[0], spans[1], spans[2], spans[3]))


@kernel
def _average(pixels: Array, scanned: Array, picks: int, rgb: Array, valid: Array) -> None:
    """Each cell's mean over ``picks`` × ``picks`` of its pixels, of which half must be scanned."""
    rows, columns = valid.shape
    down, across = pixels.shape[0] / (rows * picks), pixels.shape[1] / (columns * picks)
    for y in range(rows):
        for x in range(columns):
            red = green = blue = count = 0
            for i in range(y * picks, (y + 1) * picks):
                row = int((i + 0.5) * down)
                for j in range(x * picks, (x + 1) * picks):
                    column = int((j + 0.5) * across)
                    if scanned.size == 0 or scanned[row, column]:
                        red += pixels[row, column, 0]
                        green += pixels[row, column, 1]
                        blue += pixels[row, column, 2]
                        count += 1
            share = 1 / max(count, 1)
            rgb[0, y, x], rgb[1, y, x], rgb[2, y, x] = red * share, green * share, blue * share
            valid[y, x] = 2 * count >= picks * picks

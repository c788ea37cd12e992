"""Fat cells: the round parts of a mask of white spaces, split where they touch.

Cells are always looked for on one fixed grid of tiles, so neither the chunks of a lazy mask nor a
ROI can change them.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.slide import mean_side, sides
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.measure.basins import split_at_necks
from napari_hueseg.measure.distance import depth_of
from napari_hueseg.measure.masks import AnyRoi, Region, one_class
from napari_hueseg.measure.objects import (
    BOTTOM,
    CUT,
    FIRST,
    LEFT,
    PIXELS,
    RIGHT,
    TOP,
    as_rows,
    ellipse_axes,
    run_moments,
)
from napari_hueseg.measure.runs import repaint_small

TILE = (2048, 2048)
#: The values of ``fat_cell_map``.
CELL, RIM, NO_CELL = 1, 2, 3

#: In µm: the least diameter of a cell and its greatest length, and the largest fleck of dirt in it.
SMALLEST, LONGEST, FLECK = 20.0, 250.0, 4.0
#: With no pixel size, the mask's typical cell is taken to have this diameter in µm.
TYPICAL = 60.0
#: In pixels: under the first a shape cannot be judged, and the second bounds the memory.
FEWEST_PIXELS, MOST_PIXELS = 4, 1024

#: A cell fills this share of the ellipse with its moments, or the second if the frame cuts it.
_SMOOTH, _SMOOTH_IF_CUT = 0.92, 0.8
#: It has at most this many times the area of the largest disc within it.
_SPRAWL = 2.4
#: At most this share of its outline opens on a tear: a part with a cell's size but not its shape.
_OPEN = 0.25


class _Sizes(NamedTuple):
    """``SMALLEST``, ``LONGEST`` and ``FLECK`` in the unit of the results."""

    smallest: float
    longest: float
    fleck: float


class _Tile(NamedTuple):
    """The parts into which a tile and its halo are split."""

    outer: Window
    #: (H, W): the part at each pixel, or -1.
    parts: Array
    #: (n + 1,): whether each part is a cell. The last stands for -1.
    is_cell: Array
    #: (n, 12) and (n, 2): each part's moments, and the (y, x) of its deepest pixel in the image.
    moments: Array
    centres: Array


def fat_cells(
    mask: AnyArray,
    pixel_size: PixelSize = None,
    roi: AnyRoi = None,
    *,
    base: tuple[int, ...] | None = None,
) -> list[dict[str, float]]:
    """The fat cells of an (H, W) mask of white spaces whose centres are in the image and the ROI.

    Returns
    -------
    list of dict
        As from ``measure_objects``. A ROI never cuts a cell, though the frame may.

    Examples
    --------
    >>> y, x = np.indices((100, 160))
    >>> touching = (np.hypot(y - 50, x - 55) < 30) | (np.hypot(y - 50, x - 110) < 30)
    >>> [round(cell["diameter"], -1) for cell in fat_cells(touching, pixel_size=1)]
    [60.0, 60.0]
    """
    marked = one_class("mask", mask)
    region = Region.of(roi, marked.shape, base)
    moments, _ = _survey(marked, pixel_size, region, _sizes(marked, pixel_size, region))
    return as_rows(moments, pixel_size)


def fat_cell_map(
    mask: AnyArray,
    pixel_size: PixelSize = None,
    roi: AnyRoi = None,
    *,
    base: tuple[int, ...] | None = None,
) -> LazyArray:
    """uint8 (H, W): ``CELL``, its ``RIM``, or ``NO_CELL`` wherever the mask is set.

    The ROI matters only with no pixel size, as the place where the typical cell is looked for.
    """
    marked = one_class("mask", mask)
    region = Region.of(roi, marked.shape, base)
    sizes: Callable[[], _Sizes] = cache(lambda: _sizes(marked, pixel_size, region))

    def compute(window: Window) -> Array:
        tile = _split(marked, window, pixel_size, sizes())
        parts = tile.parts
        rim = np.zeros(parts.shape, bool)
        for edge, along in ((rim, parts), (rim.T, parts.T)):
            differs = along[1:] != along[:-1]
            edge[1:] |= differs
            edge[:-1] |= differs
        kinds = np.where(tile.is_cell, CELL, NO_CELL).astype(np.uint8)
        kinds[-1] = 0
        inner = window.within(tile.outer).slices
        found = kinds[parts[inner]]
        found[rim[inner] & (found == CELL)] = RIM
        return np.asarray(found)

    return LazyArray(marked.shape, np.dtype(np.uint8), compute, block=TILE)


def fat_sums(mask: AnyArray, pixel_size: PixelSize, region: Region) -> dict[str, float]:
    """The sums behind the ``Ad.`` indices. Diameters are those of cells that are whole."""
    cells, pixels = _survey(mask, pixel_size, region, _sizes(mask, pixel_size, region))
    diameters = _diameters(cells[cells[:, CUT] == 0], pixel_size)
    return {
        "Ad.Ar": pixels * math.prod(sides(pixel_size)),
        "N.Ad": float(len(cells)),
        "Ad.Dm count": float(len(diameters)),
        "Ad.Dm sum": math.fsum(diameters),
        "Ad.Dm squares": math.fsum(diameters**2),
    }


def _sizes(mask: AnyArray, pixel_size: PixelSize, region: Region) -> _Sizes:
    """With no pixel size, a first search for cells of any size gives the scale."""
    unit = 1.0
    if pixel_size is None:
        cells, _ = _survey(mask, None, region, _Sizes(2 * FEWEST_PIXELS, MOST_PIXELS, FLECK))
        if len(cells):
            diameters = _diameters(cells, None)
            typical = np.quantile(diameters, 0.5, weights=diameters**2, method="inverted_cdf")
            unit = float(typical) / TYPICAL
    smallest = max(SMALLEST * unit, FEWEST_PIXELS * mean_side(pixel_size))
    return _Sizes(smallest, min(LONGEST * unit, MOST_PIXELS * min(sides(pixel_size))), FLECK * unit)


def _survey(
    mask: AnyArray, pixel_size: PixelSize, region: Region, sizes: _Sizes
) -> tuple[Array, int]:
    """The moments of the cells whose centres are in the ROI, and its pixels that are in cells."""

    def of_tile(window: Window, inside: Array) -> tuple[Array, int]:
        tile = _split(mask, window, pixel_size, sizes)
        pixels = np.count_nonzero(
            tile.is_cell[tile.parts[window.within(tile.outer).slices]] & inside
        )
        y, x = tile.centres.T
        mine = tile.is_cell[:-1] & _centred_in_image(tile.moments, region.shape, pixel_size)
        mine &= (window.top <= y) & (y < window.bottom) & (window.left <= x) & (x < window.right)
        return tile.moments[mine][inside[y[mine] - window.top, x[mine] - window.left]], int(pixels)

    found = list(region.map(of_tile, TILE))
    moments = np.concatenate([np.empty((0, 12)), *(cells for cells, _ in found)])
    return moments[np.argsort(moments[:, FIRST])], sum(pixels for _, pixels in found)


def _split(mask: AnyArray, window: Window, pixel_size: PixelSize, sizes: _Sizes) -> _Tile:
    """Split the tile of the grid that holds a window, and judge each part's shape."""
    height, width = sides(pixel_size)
    top, left = window.top // TILE[0] * TILE[0], window.left // TILE[1] * TILE[1]
    tile = Window(top, top + TILE[0], left, left + TILE[1]).clipped(whole(mask.shape))
    # Room for a cell that just reaches into the tile, and for some of its neighbours.
    outer = tile.grown(math.ceil(1.5 * sizes.longest / min(height, width)), mask.shape)
    walls = ~cut(mask, outer)
    fleck = sizes.fleck / mean_side(pixel_size)
    repaint_small(walls, True, int(np.pi / 4 * fleck**2), int(2 * fleck), 0, walls.view(np.uint8))
    depth = depth_of(~walls, height, width, sizes.longest)
    parts, peaks = split_at_necks(depth, max(height, width) / 2, sizes.longest)
    runs, owners = _runs_of_parts(parts)
    moments = run_moments(runs, owners, len(peaks), outer.top, outer.left, *mask.shape)
    area, (length, breadth) = moments[:, PIXELS] * height * width, ellipse_axes(moments, pixel_size)
    smooth = np.where(moments[:, CUT], _SMOOTH_IF_CUT, _SMOOTH)
    shaped = area >= smooth * np.pi / 4 * length * breadth
    shaped &= (area <= _SPRAWL * np.pi * depth.ravel()[peaks] ** 2) & (length <= sizes.longest)
    large = _diameters(moments, pixel_size) >= sizes.smallest
    outline, opening = _outlines(parts, large & ~shaped)
    is_cell = large & shaped & (opening <= _OPEN * outline) & (outline > 0)
    centres = np.stack(np.divmod(peaks, parts.shape[1]), 1) + np.array([outer.top, outer.left])
    return _Tile(outer, parts, np.append(is_cell, False), moments, centres)


def _centred_in_image(moments: Array, shape: tuple[int, ...], pixel_size: PixelSize) -> Array:
    """Whether over half of each round part shows. In a corner of the frame that cannot be told."""
    first, last = moments[:, [TOP, LEFT]], moments[:, [BOTTOM, RIGHT]]  # (n, 2)
    extent, touches = (last - first) * sides(pixel_size), (first == 0) | (last == shape)
    mostly_shown = (~touches | (2 * extent > extent[:, ::-1])).all(axis=1)
    return np.asarray(mostly_shown & ~touches.all(axis=1))


def _diameters(moments: Array, pixel_size: PixelSize) -> Array:
    return np.asarray(np.sqrt(4 / np.pi * moments[:, PIXELS]) * mean_side(pixel_size))


@kernel
def _runs_of_parts(parts: Array) -> tuple[Array, Array]:
    """The (m, 3) row, start and stop of each run of one part, and the (m,) parts."""
    height, width = parts.shape
    runs, owners, count = np.empty((parts.size, 3), np.int32), np.empty(parts.size, np.int64), 0
    for y in range(height):
        start = 0
        for x in range(1, width + 1):
            if x == width or parts[y, x] != parts[y, start]:
                runs[count, 0], runs[count, 1], runs[count, 2] = y, start, x
                owners[count] = parts[y, start]
                count += parts[y, start] >= 0
                start = x
    return runs[:count], owners[:count]


@kernel
def _outlines(parts: Array, is_tear: Array) -> tuple[Array, Array]:
    """Each part's number of pixel edges, and how many of them face a tear."""
    height, width = parts.shape
    outline, opening = np.zeros(len(is_tear), np.int64), np.zeros(len(is_tear), np.int64)
    for y in range(height):
        for x in range(width):
            here = parts[y, x]
            for there in (parts[min(y + 1, height - 1), x], parts[y, min(x + 1, width - 1)]):
                if here != there:
                    for mine, other in ((here, there), (there, here)):
                        if mine >= 0:
                            outline[mine] += 1
                            opening[mine] += other >= 0 and is_tear[other]
    return outline, opening

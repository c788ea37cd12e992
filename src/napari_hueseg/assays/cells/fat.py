"""Fat cells: the round parts of a mask of white spaces, split at their walls and necks.

Cells are always looked for on one fixed grid of tiles, so neither the chunks of a lazy mask nor a
ROI can change them.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from skimage.segmentation import expand_labels

from napari_hueseg.assays.cells.walls import walls_in
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.distance import depth_of
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.slide import mean_side, sides
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.measure.basins import split_at_necks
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


class _Fat(NamedTuple):
    mask: AnyArray
    pixel_size: PixelSize
    picture: Source | None

    @classmethod
    def of(cls, mask: AnyArray, pixel_size: PixelSize, picture: AnyArray | Source | None) -> _Fat:
        marked, source = one_class("mask", mask), None if picture is None else Source.of(picture)
        if source and source.shape != marked.shape:
            raise HuesegError(
                f"picture must have the shape of the mask, {marked.shape}, not {source.shape}."
            )
        return cls(marked, pixel_size, source)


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
    #: (n,): the share that each part fills of the ellipse with its moments.
    smoothness: Array


def fat_cells(
    mask: AnyArray,
    pixel_size: PixelSize = None,
    roi: AnyRoi = None,
    *,
    base: tuple[int, ...] | None = None,
    picture: AnyArray | Source | None = None,
) -> list[dict[str, float]]:
    """The fat cells of an (H, W) mask of white spaces whose centres are in the image and the ROI.

    With the (H, W, 3) ``picture``, cells are also split along walls that the mask does not show.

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
    fat = _Fat.of(mask, pixel_size, picture)
    region = Region.of(roi, fat.mask.shape, base)
    moments, _ = _survey(fat, region, _sizes(fat, region))
    return as_rows(moments, pixel_size)


def fat_cell_map(
    mask: AnyArray,
    pixel_size: PixelSize = None,
    roi: AnyRoi = None,
    *,
    base: tuple[int, ...] | None = None,
    picture: AnyArray | Source | None = None,
) -> LazyArray:
    """uint8 (H, W): ``CELL``, its ``RIM``, or ``NO_CELL`` wherever the mask is set.

    The ROI matters only with no pixel size, as the place where the typical cell is looked for.
    """
    fat = _Fat.of(mask, pixel_size, picture)
    region = Region.of(roi, fat.mask.shape, base)
    sizes: Callable[[], _Sizes] = cache(lambda: _sizes(fat, region))

    def compute(window: Window) -> Array:
        tile = _split(fat, window, sizes())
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

    return LazyArray(fat.mask.shape, np.dtype(np.uint8), compute, block=TILE)


def fat_sums(
    mask: AnyArray, pixel_size: PixelSize, region: Region, picture: Source | None
) -> dict[str, float]:
    """The sums behind the ``Ad.`` indices. Diameters are those of cells that are whole."""
    fat = _Fat(mask, pixel_size, picture)
    cells, pixels = _survey(fat, region, _sizes(fat, region))
    diameters = _diameters(cells[cells[:, CUT] == 0], pixel_size)
    return {
        "Ad.Ar": pixels * math.prod(sides(pixel_size)),
        "N.Ad": float(len(cells)),
        "Ad.Dm count": float(len(diameters)),
        "Ad.Dm sum": math.fsum(diameters),
        "Ad.Dm squares": math.fsum(diameters**2),
    }


def _sizes(fat: _Fat, region: Region) -> _Sizes:
    """With no pixel size, a first search for cells of any size gives the scale."""
    unit, pixel_size = 1.0, fat.pixel_size
    if pixel_size is None:
        cells, _ = _survey(fat, region, _Sizes(2 * FEWEST_PIXELS, MOST_PIXELS, FLECK))
        if len(cells):
            diameters = _diameters(cells, None)
            typical = np.quantile(diameters, 0.5, weights=diameters**2, method="inverted_cdf")
            unit = float(typical) / TYPICAL
    smallest = max(SMALLEST * unit, FEWEST_PIXELS * mean_side(pixel_size))
    return _Sizes(smallest, min(LONGEST * unit, MOST_PIXELS * min(sides(pixel_size))), FLECK * unit)


def _survey(fat: _Fat, region: Region, sizes: _Sizes) -> tuple[Array, int]:
    """The moments of the cells whose centres are in the ROI, and its pixels that are in cells."""

    def of_tile(window: Window, inside: Array) -> tuple[Array, int]:
        tile = _split(fat, window, sizes)
        pixels = np.count_nonzero(
            tile.is_cell[tile.parts[window.within(tile.outer).slices]] & inside
        )
        y, x = tile.centres.T
        mine = tile.is_cell[:-1] & _centred_in_image(tile.moments, region.shape, fat.pixel_size)
        mine &= (window.top <= y) & (y < window.bottom) & (window.left <= x) & (x < window.right)
        return tile.moments[mine][inside[y[mine] - window.top, x[mine] - window.left]], int(pixels)

    found = list(region.map(of_tile, TILE))
    moments = np.concatenate([np.empty((0, 12)), *(cells for cells, _ in found)])
    return moments[np.argsort(moments[:, FIRST])], sum(pixels for _, pixels in found)


def _split(fat: _Fat, window: Window, sizes: _Sizes) -> _Tile:
    """Split the tile of the grid that holds a window."""
    top, left = window.top // TILE[0] * TILE[0], window.left // TILE[1] * TILE[1]
    tile = Window(top, top + TILE[0], left, left + TILE[1]).clipped(whole(fat.mask.shape))
    # Room for a cell that just reaches into the tile, and for some of its neighbours.
    outer = tile.grown(math.ceil(1.5 * sizes.longest / min(sides(fat.pixel_size))), fat.mask.shape)
    fleck = sizes.fleck / mean_side(fat.pixel_size)
    white = ~_without_flecks(~cut(fat.mask, outer), fleck)
    by_shape = _parts(fat, outer, sizes, white, white)
    if fat.picture is None or not white.any():
        return by_shape
    walls = _without_flecks(white & walls_in(fat.picture.read(outer).rgb, white, fleck), 2 * fleck)
    by_walls = _parts(fat, outer, sizes, white, white & ~walls)
    # Lines across a cell's shape are creases, unless the pieces are smoother than the whole.
    owners, count = by_shape.parts[white & ~walls], len(by_shape.is_cell)
    gain = by_walls.smoothness[by_walls.parts[white & ~walls]] - by_shape.smoothness[owners]
    creased = by_shape.is_cell & (np.bincount(owners, gain, count) <= 0)
    if not creased.any():
        return by_walls
    return _parts(fat, outer, sizes, white, white & (~walls | creased[by_shape.parts]))


def _without_flecks(mask: Array, diameter: float) -> Array:
    repaint_small(
        mask, True, int(np.pi / 4 * diameter**2), int(2 * diameter), 0, mask.view(np.uint8)
    )
    return mask


def _parts(fat: _Fat, outer: Window, sizes: _Sizes, white: Array, clear: Array) -> _Tile:
    """Split what is ``clear`` at its necks, share out the rest of ``white``, and judge it."""
    pixel_size, (height, width) = fat.pixel_size, sides(fat.pixel_size)
    depth = depth_of(clear, height, width, sizes.longest)
    parts, peaks = split_at_necks(depth, max(height, width) / 2, sizes.longest)
    cores, radii = parts, depth.ravel()[peaks]
    if clear is not white:
        wall = max(2.5, sizes.fleck / mean_side(pixel_size))
        parts = np.where(white & ~clear, expand_labels(cores + 1, wall) - 1, cores)
        radii += mean_side(pixel_size) * wall / 2
    runs, owners = _runs_of_parts(parts)
    moments = run_moments(runs, owners, len(peaks), outer.top, outer.left, *fat.mask.shape)
    area, (length, breadth) = moments[:, PIXELS] * height * width, ellipse_axes(moments, pixel_size)
    smoothness = area / np.maximum(np.pi / 4 * length * breadth, area)
    shaped = smoothness >= np.where(moments[:, CUT], _SMOOTH_IF_CUT, _SMOOTH)
    shaped &= (area <= _SPRAWL * np.pi * radii**2) & (length <= sizes.longest)
    large = _diameters(moments, pixel_size) >= sizes.smallest
    outline, opening = _outlines(cores, large & ~shaped)
    is_cell = large & shaped & (opening <= _OPEN * outline) & (outline > 0)
    centres = np.stack(np.divmod(peaks, parts.shape[1]), 1) + np.array([outer.top, outer.left])
    return _Tile(outer, parts, np.append(is_cell, False), moments, centres, smoothness)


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

"""Local thickness: the diameter of the largest disc that fits in a mask and covers a pixel."""

import math
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.distance import depth_of
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.slide import sides
from napari_hueseg.image.windows import Window
from napari_hueseg.measure.masks import AnyRoi, Region, checked_plane, derived, one_class

#: The largest disc's radius in pixels. It bounds what is read around a block, and so the memory.
MAX_RADIUS = 2048
FIRST_HALO = 256
#: Pixels around a disc's centre whose depths must be right as well.
_MARGIN = 4
#: Where depth climbs as steeply as this, a pixel's disc lies within its neighbour's.
_STEEP = 0.93
#: Thicknesses are tallied in whole steps of a pixel's side, so that tiles do not change the sums.
_STEPS = 32
#: The place of a word's single bit, by the word modulo 67, which differs for all 64 places.
_BIT_PLACES = np.zeros(67, np.int64)
_BIT_PLACES[[pow(2, place, 67) for place in range(64)]] = range(64)


class Histogram(NamedTuple):
    """How much area has each thickness."""

    #: (n + 1,) micrometres, or pixels if no pixel size is known.
    edges: Array
    #: (n,) square micrometres, or pixels.
    areas: Array


class ThicknessSums(NamedTuple):
    """An area, and the integrals over it of the thickness and of its square."""

    area: float
    sum: float
    squares: float


def local_thickness(mask: AnyArray, pixel_size: PixelSize = None) -> AnyArray:
    """The diameter of the largest disc that fits in the mask and covers each pixel.

    The image's frame is no surface: a disc may reach beyond it, but has its centre inside.

    Parameters
    ----------
    mask : (H, W)
        Not zero within the structure. It may be lazy.
    pixel_size
        Micrometres, or a (y, x) pair. Without it the result is in pixels.

    Returns
    -------
    float32 (H, W)
        0 outside the mask, and NaN where it is over 4096 pixels thick or has no edge at all. A
        NumPy array for a mask in memory, and a Dask array for a lazy one.

    Examples
    --------
    >>> plate = np.zeros((50, 50), bool)
    >>> plate[10:25] = True
    >>> float(local_thickness(plate, pixel_size=2)[12, 30])
    30.0
    """
    mask = checked_plane("mask", mask)
    found = thickness_map(mask, pixel_size)
    return found[...] if isinstance(mask, np.ndarray) else found.to_dask()


def thickness_map(mask: AnyArray, pixel_size: PixelSize = None) -> LazyArray:
    """``local_thickness``, computed for a window when that is sliced."""
    marked = one_class("mask", mask)
    unit = min(sides(pixel_size))
    height, width = (side / unit for side in sides(pixel_size))
    margin = math.ceil(_MARGIN * max(height, width))
    longest = 2 * (MAX_RADIUS + margin)

    def compute(window: Window) -> Array:
        # A first guess at the halo shows how large the discs are that reach the window.
        halo = FIRST_HALO
        while True:
            outer = window.grown(halo, marked.shape)
            inner = window.within(outer)[:4]
            part = cut(marked, outer)
            if not part[window.within(outer).slices].any():
                return np.zeros(window.shape, np.float32)
            depth = depth_of(part, height, width, MAX_RADIUS + 1.0)
            if outer == window.grown(longest, marked.shape):
                break
            needed = math.ceil(_reach(depth, inner)) + margin
            if needed <= halo:
                break
            halo = min(needed, 3 * halo, longest)
        discs = _discs(depth, inner, height, width, MAX_RADIUS)
        return _paint(
            depth, discs, np.argsort(-discs[:, 3]), inner, height, width, unit, MAX_RADIUS
        )

    return derived(marked, np.float32, compute)


def thickness_sums(mask: AnyArray, pixel_size: PixelSize, region: Region) -> ThicknessSums:
    """The sums over a ROI. Discs are fitted first, so the ROI's edge makes nothing thinner."""
    counts, unknown = _tallied(thickness_map(mask, pixel_size), pixel_size, region)
    pixel = math.prod(sides(pixel_size))
    area = float(counts.sum() + unknown) * pixel
    if unknown:
        return ThicknessSums(area, math.nan, math.nan)
    values = np.arange(len(counts)) * (min(sides(pixel_size)) / _STEPS)
    return ThicknessSums(area, *(math.fsum(counts * values**power) * pixel for power in (1, 2)))


def thickness_histogram(
    thickness: AnyArray,
    pixel_size: PixelSize = None,
    roi: AnyRoi = None,
    base: tuple[int, ...] | None = None,
) -> Histogram:
    """The histogram of an (H, W) map of local thickness within a ROI, in up to 50 bins.

    Bins are an even number of pixels wide, since narrower ones would only show the pixel grid.
    """
    region = Region.of(roi, checked_plane("thickness", thickness).shape, base)
    counts = np.trim_zeros(_tallied(thickness, pixel_size, region)[0], "b")
    step = 2 * _STEPS * max(math.ceil(len(counts) / (2 * _STEPS * 50)), 1)
    binned = np.bincount(np.arange(len(counts)) // step, counts, minlength=1)
    edges = np.arange(len(binned) + 1) * (step * min(sides(pixel_size)) / _STEPS)
    return Histogram(edges, binned * math.prod(sides(pixel_size)))


def _tallied(thickness: AnyArray, pixel_size: PixelSize, region: Region) -> tuple[Array, int]:
    """The mask's pixels at each step of thickness, and the number whose thickness is unknown."""
    scale, size = _STEPS / min(sides(pixel_size)), _STEPS * 2 * (MAX_RADIUS + _MARGIN)

    def of_block(window: Window, inside: Array) -> Array:
        return _count(np.ascontiguousarray(cut(thickness, window), np.float32), inside, scale, size)

    counts = sum(region.map(of_block), np.zeros(size + 1, np.int64))
    return counts[:-1], int(counts[-1])


@kernel
def _count(thickness: Array, inside: Array, scale: float, size: int) -> Array:
    counts = np.zeros(size + 1, np.int64)
    for y in range(len(thickness)):
        for x in range(thickness.shape[1]):
            if thickness[y, x] != 0 and inside[y, x]:
                step = thickness[y, x] * scale + 0.5
                counts[int(step) if 0 <= step < size else size] += 1
    return counts


@kernel
def _reach(depth: Array, inner: tuple[int, ...]) -> float:
    """How far from the inner window the discs that touch it extend, at most."""
    top, bottom, left, right = inner
    reach = 0.0
    for y in range(len(depth)):
        away_y = max(top - y, y + 1 - bottom)
        for x in range(depth.shape[1]):
            away = max(away_y, left - x, x + 1 - right)
            if depth[y, x] + away > reach and depth[y, x] + 1 > away:
                reach = depth[y, x] + away
    return reach


@kernel
def _discs(depth: Array, inner: tuple[int, ...], height: float, width: float, limit: int) -> Array:
    """(n, 4): y, x, radius and thickness of the discs on the ridges of depth."""
    rows, columns = depth.shape
    top, bottom, left, right = inner
    discs, count = np.empty((1024, 4), np.float32), 0
    per_y, per_x = np.float32(1 / height), np.float32(1 / width)
    zero, steep = np.float32(0), np.float32(_STEEP**2)
    padded, ridge = np.empty(columns + 2, np.float32), np.empty(columns, np.bool_)
    for y in range(rows):
        above, row, below = depth[max(y - 1, 0)], depth[y], depth[min(y + 1, rows - 1)]
        padded[0], padded[-1] = row[0], row[-1]
        for x in range(columns):
            padded[x + 1] = row[x]
        for x in range(columns):
            climb_y = max(max(above[x], below[x]) - row[x], zero) * per_y
            climb_x = max(max(padded[x], padded[x + 2]) - row[x], zero) * per_x
            ridge[x] = (row[x] > 0) & ((climb_y**2 + climb_x**2 < steep) | (row[x] > limit))
        if count + columns > len(discs):
            discs = np.concatenate((discs, np.empty((len(discs) + columns, 4), np.float32)))
        for x in range(columns):
            if not ridge[x] or row[x] + 1 <= max(top - y, y + 1 - bottom, left - x, x + 1 - right):
                continue
            here, north, south, west, east = row[x], above[x], below[x], padded[x], padded[x + 2]
            if here <= limit:
                # Depths run between pixels' centres, so twice a depth overstates a plate by up to
                # a pixel. The depths of the two pixels nearest its middle add up to its width.
                thickness = here + min(max(north, south), max(west, east), here)
                highest = here >= max(north, south, west, east)
                if highest and _is_summit(depth, y, x, height, width):
                    thickness = 2 * here + np.hypot(north - south, west - east)
            elif min(north, south, west, east) <= limit:
                thickness = np.inf
            else:
                continue
            discs[count, 0], discs[count, 1] = y, x
            discs[count, 2], discs[count, 3] = here, thickness
            count += 1
    return discs[:count]


@kernel
def _is_summit(depth: Array, y: int, x: int, height: float, width: float) -> bool:
    """Whether depth falls steeply on all sides, as in a disc. Its tip then lies between pixels."""
    span = 2 * max(height, width)
    down, along = round(span / height), round(span / width)
    if not (down <= y < len(depth) - down and along <= x < depth.shape[1] - along):
        return False
    for dy, dx in ((down, 0), (0, along), (down, along), (down, -along)):
        fall = depth[y, x] - (depth[y + dy, x + dx] + depth[y - dy, x - dx]) / 2
        if fall < 0.55 * np.hypot(dy * height, dx * width):
            return False
    return True


@kernel
def _paint(
    depth: Array,
    discs: Array,
    order: Array,
    inner: tuple[int, ...],
    height: float,
    width: float,
    unit: float,
    limit: int,
) -> Array:
    """Paint the discs from the thickest down, each only on the pixels that are still bare.

    A bit for each pixel says whether it is bare, so a row of a disc costs a word or two.
    """
    top, bottom, left, right = inner
    rows, columns = bottom - top, right - left
    out = np.empty((rows, columns), np.float32)
    bare = np.zeros(((columns + 63) // 64, rows), np.uint64)  # (word, y): discs go down the rows
    one, full, nan = np.uint64(1), ~np.uint64(0), np.float32(np.nan)
    for y in range(rows):
        row, result = depth[top + y, left:right], out[y]
        for x in range(columns):
            own = np.float32(max(2 * row[x] - 1, row[x]) * unit)
            result[x] = nan if row[x] > limit else own
        for word in range(len(bare)):
            part, bits = row[64 * word : 64 * word + 64], np.uint64(0)
            for bit in range(part.size):
                bits |= np.uint64(part[bit] > 0) << np.uint64(bit)
            bare[word, y] = bits
    for disc in order:
        centre_y, centre_x = int(discs[disc, 0]) - top, int(discs[disc, 1]) - left
        radius = discs[disc, 2] + 0.5
        value = np.float32(discs[disc, 3] * unit) if discs[disc, 3] < np.inf else nan
        reach = int(radius / height)
        for y in range(max(centre_y - reach, 0), min(centre_y + reach + 1, rows)):
            half = int(np.sqrt(max(radius**2 - ((y - centre_y) * height) ** 2, 0.0)) / width)
            first, last = max(centre_x - half, 0), min(centre_x + half, columns - 1)
            for word in range(first >> 6, (last >> 6) + 1):
                bits = bare[word, y]
                if not bits:
                    continue
                if word == first >> 6:
                    bits &= full << np.uint64(first & 63)
                if word == last >> 6:
                    bits &= full >> np.uint64(63 - (last & 63))
                bare[word, y] ^= bits
                while bits:
                    lowest = bits & (~bits + one)
                    out[y, 64 * word + _BIT_PLACES[lowest % np.uint64(67)]] = value
                    bits ^= lowest
    return out

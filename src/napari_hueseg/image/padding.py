"""Borders and fill around a picture, which are not part of what it shows."""

import math
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.patches import batches, spread_patches
from napari_hueseg.image.source import Source, Tile
from napari_hueseg.image.windows import Window, grid

#: How far from its colour padding may reach, in levels, widest first: JPEG rings along its edge.
_TOLERANCES = (40, 12, 2)
#: The ringing reaches this many pixels from the picture.
_RIM = 16
#: The picture inside may have the padding's colour in at most this share of its pixels.
_STRAYS = 0.001
#: At least this share of padding is exactly its colour. Nothing that a camera sees is so even.
_EVEN = 0.6
_BLACK = 8
#: A picture with no more colours than this is a drawing, in which flat areas mean something.
_DRAWING = 64
#: A larger image is judged from patches.
_READ_WHOLE = 1 << 26


class Padding(NamedTuple):
    """Pixels within ``tolerance`` levels of a grey ``level`` in all three channels."""

    level: int
    tolerance: int

    def covers(self, rgb: Array) -> Array:
        """Which of (..., 3) uint8 colours are padding."""
        low, high = max(self.level - self.tolerance, 0), min(self.level + self.tolerance, 255)
        out = np.empty(rgb.shape[:-1], bool)
        _between(np.ravel(rgb), np.uint8(low), np.uint8(high), out.reshape(-1))
        return out


def without(padding: Padding | None, tile: Tile) -> Tile:
    """A tile in which any padding is not valid."""
    if padding is None or not (covered := padding.covers(tile.rgb)).any():
        return tile
    return Tile(tile.rgb, ~covered if tile.valid is None else tile.valid & ~covered)


def find_padding(source: Source) -> Padding | None:
    """The even black, white or grey around a picture, unless the picture has that colour too.

    Black may have any outline. White and grey must be a frame with straight sides, since glass
    around a section can be just as even.
    """
    small = math.prod(source.shape) <= _READ_WHOLE
    for level in _corner_levels(source):
        if not small and level > _BLACK:
            continue
        parts, step = _thumbnails(source) if small else _patches(source)
        # On a slide, fill comes in stretches wider than a patch, which black bone seldom does.
        shares = np.array([Padding(level, 0).covers(part).mean() for part in parts])
        wide = small or shares[shares > 0.9].sum() > shares.sum() / 2
        if wide and (padding := _padding_at(level, parts, step)):
            return padding
    return None


def _corner_levels(source: Source) -> list[int]:
    """The levels of the corners that are an even grey along one of their edges."""
    *planes, height, width = source.shape
    side, levels = min(height, width, 8), set()
    for top, y in ((0, 0), (height - side, -1)):
        for left, x in ((0, 0), (width - side, -1)):
            corner = Window(top, top + side, left, left + side, (0,) * len(planes))
            if source.mask is not None and not source.mask_in(corner).all():
                continue
            rgb, valid = source.read(corner)
            if valid is None and not (np.ptp(rgb[y]) and np.ptp(rgb[:, x])):
                levels.add(int(rgb[y, x, 0]))
    return sorted(levels)


def _thumbnails(source: Source) -> tuple[list[Array], int]:
    """About 512² pixels in all, picked from up to 16 planes, and how far apart they are."""
    height, width = source.shape[-2:]
    planes = grid(source.shape, (height, width))
    planes = planes[:: -(-len(planes) // 16)]
    step = max(math.isqrt(len(planes) * height * width) >> 9, 1)

    def picked(window: Window) -> Array:
        pixels = source.load(window).data[::step, ::step]
        return Source(pixels, source.white).read(Window(0, len(pixels), 0, pixels.shape[1])).rgb

    bands = (-(-1024 // step) * step, width)
    return [np.concatenate(list(thread_map(picked, p.split(bands)))) for p in planes], step


def _patches(source: Source) -> tuple[list[Array], int]:
    patches = spread_patches(source.shape)

    def read(batch: tuple[Window, list[int]]) -> list[Array]:
        block = source.load(batch[0])
        return [block.read(patches[i].within(batch[0])).rgb[::4, ::4].copy() for i in batch[1]]

    found = thread_map(read, batches(patches, source.data))
    return [part for parts in found for part in parts], 4


def _padding_at(level: int, parts: list[Array], step: int) -> Padding | None:
    """The widest padding around a level that fits some (h, w, 3) parts of an image."""
    exact = [Padding(level, 0).covers(part) for part in parts]
    close = [Padding(level, _TOLERANCES[-1]).covers(part) for part in parts]
    for tolerance in _TOLERANCES:
        padding = Padding(level, tolerance)
        like = [padding.covers(part) for part in parts]
        strays = _STRAYS * (sum(near.size for near in like) - _count(like))
        outer = [_from_the_edges(near) if level <= _BLACK else _frame(near) for near in like]
        if _count(like) - _count(outer) > strays:
            continue
        for found, near, plain in zip(outer, like, close, strict=True):
            found &= plain | _rim_of(~near, step)
        around = _count(outer)
        even = _count([a & b for a, b in zip(outer, exact, strict=True)]) >= _EVEN * around > 0
        if even and _count(like) - around <= strays:
            rest = np.concatenate([part[~near] for part, near in zip(parts, like, strict=True)])
            few = rest[:: len(rest) // 4096 | 1] @ [1 << 16, 1 << 8, 1]
            return padding if len(np.unique(few)) > _DRAWING else None
    return None


@kernel
def _between(rgb: Array, low: np.uint8, high: np.uint8, out: Array) -> None:
    for i in range(out.size):
        red, green, blue = rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]
        out[i] = (min(red, green, blue) >= low) & (max(red, green, blue) <= high)


def _count(masks: list[Array]) -> int:
    return sum(int(np.count_nonzero(mask)) for mask in masks)


def _rim_of(mask: Array, step: int) -> Array:
    from scipy.ndimage import maximum_filter

    return np.asarray(maximum_filter(mask, 2 * -(-_RIM // step) + 1))


def _from_the_edges(mask: Array) -> Array:
    """The runs of a mask that reach an edge along a row or a column."""
    found = np.zeros_like(mask)
    for axis in range(mask.ndim):
        found |= np.logical_and.accumulate(mask, axis)
        found |= np.flip(np.logical_and.accumulate(np.flip(mask, axis), axis), axis)
    return found


def _frame(mask: Array) -> Array:
    """The whole rows and columns of a mask that reach an edge."""
    columns, rows = (np.asarray(mask.all(axis)) for axis in (0, 1))
    return np.asarray(_from_the_edges(columns) | _from_the_edges(rows)[:, None])

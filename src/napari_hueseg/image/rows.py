"""The rows of an image whose colours the two methods count.

A method's choice between two nearly equal results turns on small differences in the counts, so
every pixel of an ordinary image is counted. A larger one gives evenly spaced rows, placed
symmetrically so that mirroring changes nothing, and a whole slide gives those of some patches.
"""

import math
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.lowpass import RADIUS, lowpass
from napari_hueseg.image.padding import Padding, without
from napari_hueseg.image.patches import batches, spread_patches
from napari_hueseg.image.sampling import NoPixels, patches_with_valid_pixels
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import Window, grid

#: Neighbours are this far apart: just past the reach of the low-pass filter.
STEP = 4
#: In place of a colour, where a pixel is masked out, transparent, NaN or padding.
INVALID = 1 << 24
#: An image with more pixels is read only in patches.
READ_WHOLE = 1 << 26

_PIECE = (1024, 8192)
_RAW_COLOURS = 1 << 11


class Rows(NamedTuple):
    """Some rows of one window of an image."""

    #: (m, w) uint32 low-passed colours as 0xRRGGBB, or ``INVALID``.
    colours: Array
    #: (m,): which of these rows lies ``STEP`` pixels below each, or -1 if none does.
    below: Array
    #: How many of the colours are valid.
    valid: int
    #: (n, 3) uint8: a few of the colours before filtering.
    raw: Array


def sample_rows(source: Source, count: int, limit: int, padding: Padding | None) -> list[Rows]:
    """At least about ``count`` valid pixels, or all, low-passed with a ``limit``."""
    whole = math.prod(source.shape) <= READ_WHOLE
    if whole:
        windows = grid(source.shape, _PIECE)
    elif source.mask is None:
        windows = spread_patches(source.shape)
    else:
        windows = patches_with_valid_pixels(source)[0]
    area = sum(math.prod(window.shape) for window in windows)
    found = _rows_of(source, windows, area // count, limit, padding)
    valid = sum(rows.valid for rows in found)
    if valid < count / 4 and not whole and source.mask is None:
        # Listing the valid pixels means reading them all, which is a last resort on a slide.
        if valid < count / 256:
            windows = patches_with_valid_pixels(source)[0]
        found = _rows_of(source, windows, 0, limit, padding)
    elif valid < count / 4 and area >= 2 * count:
        found = _rows_of(source, windows, area // count * valid // count, limit, padding)
    if not found:
        raise NoPixels
    return found


def unpacked(colours: Array) -> Array:
    """(n,) colours as 0xRRGGBB to (3, n) float32 levels."""
    return np.stack([colours >> shift & 255 for shift in (16, 8, 0)]).astype(np.float32)


def chosen_rows(height: int, thinning: int) -> Array:
    """One row in ``thinning``, in pairs ``STEP`` apart that are centred on the middle row."""
    if thinning < 2 or height <= 2 * STEP:
        return np.arange(height)
    spacing = 2 * thinning - 1  # odd, so as not to keep step with JPEG's blocks
    middle = (height - 1 - STEP) // 2
    upper = np.arange(middle % spacing, 2 * middle + 1, spacing)
    return np.union1d(upper, upper + STEP)


def _rows_of(
    source: Source, windows: list[Window], thinning: int, limit: int, padding: Padding | None
) -> list[Rows]:
    area = sum(math.prod(window.shape) for window in windows)
    stride = area // max(thinning, 1) // _RAW_COLOURS | 1

    def read(batch: tuple[Window, list[int]]) -> list[tuple[int, Rows]]:
        outer, members = batch
        if source.mask is not None and not source.mask_in(outer).any():
            return []
        block = source.load(outer)
        parts = ((i, block.load(windows[i].within(outer))) for i in members)
        return [(i, _rows(part, thinning, limit, padding, stride)) for i, part in parts]

    found = dict(pair for part in thread_map(read, batches(windows, source.data)) for pair in part)
    return [found[index] for index in sorted(found) if found[index].valid]


def _rows(source: Source, thinning: int, limit: int, padding: Padding | None, stride: int) -> Rows:
    height, width = source.shape
    rows = chosen_rows(height, thinning)
    index = np.full(height + STEP, -1)
    index[rows] = np.arange(len(rows))
    below = index[rows + STEP]
    if len(rows) < height and (padding or not source.needs_no_copy):
        reach = np.arange(-RADIUS, RADIUS + 1) if limit else 0
        needed = np.unique((rows[:, None] + reach).clip(0, height - 1))
        mask = None if source.mask is None else source.mask[needed]
        source, rows = Source(source.data[needed], source.white, mask), needed.searchsorted(rows)
    tile = without(padding, source.read(Window(0, source.shape[0], 0, width)))
    colours = np.empty((len(rows), width), np.uint32)
    _pack(lowpass(tile, limit, rows).reshape(-1), colours.reshape(-1))
    places = np.arange(0, colours.size, stride)
    count = colours.size
    if tile.valid is not None:
        valid = tile.valid[rows]
        colours[~valid] = INVALID
        places, count = np.flatnonzero(valid)[::stride], int(np.count_nonzero(valid))
        used = np.flatnonzero(valid.any(axis=0))
        colours = colours[:, used[0] : used[-1] + 1].copy() if count else colours[:0]
    return Rows(colours, below, count, tile.rgb[rows[places // width], places % width])


@kernel
def _pack(rgb: Array, out: Array) -> None:
    for i in range(out.size):
        out[i] = np.uint32(rgb[3 * i]) << 16 | np.uint32(rgb[3 * i + 1]) << 8 | rgb[3 * i + 2]

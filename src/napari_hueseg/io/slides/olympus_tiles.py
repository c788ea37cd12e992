"""The .ets files that hold the tiles of a VSI's scenes.

slideio shows uncompressed tiles as white, and does not tell which tiles were never scanned.
"""

import struct
from functools import lru_cache, partial
from typing import IO, NamedTuple

import imagecodecs
import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array
from napari_hueseg.image.windows import Window
from napari_hueseg.io.slides import tile_cache
from napari_hueseg.io.slides.scenes import FileVersion

_HEADER, _DESCRIPTION = struct.Struct("<4s8xIQ8xQI"), struct.Struct("<12xI4xI4x2I112x2I")
_RAW, _BGR = 0, 1
_DECODERS = {
    2: "jpeg8_decode",
    3: "jpeg2k_decode",
    5: "jpeg_decode",
    8: "png_decode",
    9: "bmp_decode",
}


class Tiles(NamedTuple):
    """What an .ets file says of its tiles."""

    file: FileVersion
    #: (h, w, samples) of each.
    shape: tuple[int, int, int]
    compression: int
    is_bgr: bool
    #: The start and size in the file of each tile, by its level, row and column.
    places: dict[tuple[int, int, int], tuple[int, int]]
    #: The rows and columns that the tiles of the first level reach to.
    grid: tuple[int, int]
    has_gaps: bool

    def fit(self, shape: tuple[int, int]) -> bool:
        """Whether an (H, W) image ends in the last row and column of tiles."""
        return all(
            (count - 1) * side <= length <= count * side
            for count, side, length in zip(self.grid, self.shape, shape, strict=False)
        )


@lru_cache(maxsize=16)
def tiles_in(version: FileVersion) -> Tiles:
    """Read a file's header and its table of tiles."""
    try:
        with version.path.open("rb") as file:
            _, axes, described, listed, count = _HEADER.unpack(file.read(_HEADER.size))
            file.seek(described)
            fields = _DESCRIPTION.unpack(file.read(_DESCRIPTION.size))
            file.seek(listed)
            table = file.read(min(count * (20 + 4 * axes), version.size))
        rows = list(struct.iter_unpack(f"<4x{axes}iqI4x", table))
        samples, compression, width, height, order, is_pyramid = fields
        places = {(r[-3] if is_pyramid else 0, r[1], r[0]): (r[-2], r[-1]) for r in rows}
        full = np.array([key[1:] for key in places if not key[0]])
        down, across = (full.max(axis=0) + 1).tolist()
    except struct.error, ValueError, TypeError, OverflowError:
        rows = []
    if not rows or len(rows) < count:
        raise HuesegError(f"{version.path.name} in its folder is damaged. Copy the folder again.")
    shape, has_gaps = (height, width, samples), len(full) < down * across
    return Tiles(version, shape, compression, order == _BGR, places, (down, across), has_gaps)


def read(version: FileVersion, dtype: np.dtype[np.generic], depth: int, window: Window) -> Array:
    """(h, w, samples) of a level. If the scan has gaps, alpha follows."""
    tiles = tiles_in(version)
    height, width, samples = tiles.shape
    out = np.zeros((*window.shape, samples + tiles.has_gaps), dtype)
    with version.path.open("rb", buffering=0) as file:
        for part in window.split((height, width)):
            row, column = part.top // height, part.left // width
            if (place := tiles.places.get((depth, row, column))) is None:
                continue
            pixels = tile_cache.get((version, place), partial(_decoded, tiles, dtype, file, *place))
            target = out[part.within(window).slices]
            target[..., :samples] = pixels[
                part.within(Window(row * height, 0, column * width, 0)).slices
            ]
            target[..., samples:] = 1 if dtype.kind == "f" else np.iinfo(dtype.str).max
    if tiles.has_gaps and depth:
        _clear_gaps(out[..., samples], tiles, depth, window)
    return out


def _decoded(
    tiles: Tiles, dtype: np.dtype[np.generic], file: IO[bytes], start: int, size: int
) -> Array:
    file.seek(start)
    data = file.read(min(size, tiles.file.size))
    try:
        if tiles.compression != _RAW:
            return np.atleast_3d(
                np.asarray(getattr(imagecodecs, _DECODERS[tiles.compression])(data))
            )
        return np.ndarray(tiles.shape, dtype, data)[..., :: -1 if tiles.is_bgr else 1]
    except (RuntimeError, ValueError, TypeError, KeyError) as error:
        raise HuesegError(f"it is damaged: a tile cannot be decoded ({error}).") from None


def _clear_gaps(alpha: Array, tiles: Tiles, depth: int, window: Window) -> None:
    """A coarser tile also spans glass that was not scanned."""
    (rows, down), (columns, across) = (
        np.unique((np.arange(span.start, span.stop) << depth) // side, return_inverse=True)
        for span, side in zip(window.slices, tiles.shape, strict=False)
    )
    scanned = np.array(
        [[(0, y, x) in tiles.places for x in columns.tolist()] for y in rows.tolist()]
    )
    alpha *= scanned[down][:, across]

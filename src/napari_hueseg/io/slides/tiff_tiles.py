"""Windows of a TIFF page: tifffile finds and decodes the tiles or strips under them."""

import itertools
import math
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFrame, TiffPage, TiffPageSeries

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array
from napari_hueseg.image.windows import Window
from napari_hueseg.io.slides import tile_cache

#: A frame has only the places of its tiles, and shares all else with its ``keyframe``.
type Page = TiffPage | TiffFrame

_JPEG_2000 = (COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.JPEG2000, COMPRESSION.JPEG_2000_LOSSY)
#: In a bare JPEG 2000 stream: how it starts, and the second component's horizontal subsampling.
_STREAM_START, _SUBSAMPLING = b"\xff\x4f\xff\x51", 46

type _Slices = tuple[slice, slice]


def keyframe(page: Page | TiffPageSeries) -> TiffPage:
    """The page whose tags describe a frame or a series."""
    if page.keyframe is None:
        raise HuesegError("it is damaged: a page has no description. Copy it again.")
    return page.keyframe


def dtype_of(page: Page) -> np.dtype[np.generic]:
    """The type of a page's samples."""
    if page.dtype is None:
        raise HuesegError("its type of pixel is not known. Save it with 8 or 16 bits.")
    return page.dtype


def segment_shape(page: TiffPage) -> tuple[int, int]:
    """The shape of a page's tiles or strips."""
    if page.is_tiled:
        return page.tilelength, page.tilewidth
    return min(page.rowsperstrip, page.imagelength), page.imagewidth


def prepared(page: Page | None) -> Page:
    """Check that a page is all there, and set up its decoder while the file is open."""
    if page is None:
        raise HuesegError("a channel is missing. Keep the files of a set in one folder.")
    ends = np.add(page.dataoffsets, page.databytecounts)
    first = keyframe(page)
    raw = first.nbytes if first.compression == COMPRESSION.NONE and not first.is_tiled else 0
    short = sum(page.databytecounts) < raw * first.bitspersample // (8 * dtype_of(first).itemsize)
    if short or len(ends) < math.prod(first.chunked) or ends.max() > page.parent.filehandle.size:
        raise HuesegError("it is truncated: part of the image is missing. Copy it again.")
    _ = first.decode
    return page


def decodes_to_rgb_or_grey(page: TiffPage) -> bool:
    """Whether ``samples`` gives a picture's colours or greys. Pillow converts the other kinds."""
    converted = page.compression in (COMPRESSION.JPEG, *_JPEG_2000)
    plain = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    return bool(page.bitspersample >= 8) and (
        plain or (page.photometric == PHOTOMETRIC.YCBCR and converted)
    )


def is_encoded(page: TiffPage) -> bool:
    """Whether tifffile by itself may give other values than the picture's colours."""
    inverted = page.photometric == PHOTOMETRIC.MINISWHITE
    return inverted or not decodes_to_rgb_or_grey(page) or _is_ycbcr_jpeg_2000(page)


def samples(page: Page, window: Window) -> Array:
    """(h, w, samples) of one page."""
    first, path = keyframe(page), page.parent.filehandle.path
    planes, _, height, width, interleaved = first.shaped
    if not first.is_tiled and first.is_final:
        dtype, shape = (
            dtype_of(first).newbyteorder(page.parent.byteorder),
            (planes, height, width, -1),
        )
        mapped = np.memmap(path, dtype, "r", page.dataoffsets[0], (first.size,)).reshape(shape)
        return np.concatenate(np.asarray(mapped)[:, *window.slices], axis=2, dtype=dtype_of(first))
    out = np.empty((planes, *window.shape, interleaved), dtype_of(first))
    per_plane, sizes = math.prod(first.chunked) // planes, page.databytecounts
    parts = _parts(first, window)
    with Path(path).open("rb", buffering=0) as file:
        for plane, (place, target, source) in itertools.product(range(planes), parts):
            index = plane * per_plane + place
            key = page.parent, page.dataoffsets[index], index
            decode = partial(_decoded, page, index, file)
            out[plane][target] = tile_cache.get(key, decode)[source] if sizes[index] else 0
    return out[0] if planes == 1 else np.concatenate(out, axis=2)


def unscanned(page: Page, window: Window) -> list[_Slices]:
    """The parts of a window, counted from its corner, for which a scanner has stored no tile."""
    parts = _parts(keyframe(page), window)
    return [target for index, target, _ in parts if not page.databytecounts[index]]


def scanned_corner(page: Page) -> tuple[int, int]:
    """The first row and the first column that a stored tile covers."""
    rows, columns = segment_shape(keyframe(page))
    down, across = -(-keyframe(page).imagelength // rows), -(-keyframe(page).imagewidth // columns)
    y, x = np.reshape(page.databytecounts[: down * across], (down, across)).nonzero()
    return int(y.min()) * rows, int(x.min()) * columns


def _parts(page: TiffPage, window: Window) -> list[tuple[int, _Slices, _Slices]]:
    """Each tile or strip under a window: its index, and what they share in the window and in it."""
    rows, columns = segment_shape(page)
    per_row = -(-page.imagewidth // columns)
    down = _spans(window.top, window.bottom, rows)
    across = _spans(window.left, window.right, columns)
    return [(y[0] * per_row + x[0], (y[1], x[1]), (y[2], x[2])) for y in down for x in across]


def _spans(start: int, stop: int, side: int) -> list[tuple[int, slice, slice]]:
    """``_parts`` along one axis."""
    found = []
    for corner in range(start // side * side, stop, side):
        low, high = max(corner, start), min(corner + side, stop)
        in_window, in_tile = slice(low - start, high - start), slice(low - corner, high - corner)
        found.append((corner // side, in_window, in_tile))
    return found


def _decoded(page: Page, index: int, file: IO[bytes]) -> Array:
    file.seek(page.dataoffsets[index])
    data = file.read(page.databytecounts[index])
    pixels: Array = np.asarray(keyframe(page).decode(data, index, jpegtables=page.jpegtables)[0])[0]
    if _stays_ycbcr(keyframe(page), data):
        from PIL import Image

        stored = Image.frombytes("YCbCr", pixels.shape[1::-1], pixels.tobytes())
        pixels = np.asarray(stored.convert("RGB"))
    return pixels


def _stays_ycbcr(page: TiffPage, data: bytes) -> bool:
    """A bare JPEG 2000 stream names no colour space, and is taken for YCbCr only if subsampled."""
    return _is_ycbcr_jpeg_2000(page) and data.startswith(_STREAM_START) and data[_SUBSAMPLING] == 1


def _is_ycbcr_jpeg_2000(page: TiffPage) -> bool:
    if page.compression not in _JPEG_2000 or page.shaped[-1] != 3 or page.dtype != np.uint8:
        return False
    return bool(page.compression == _JPEG_2000[0] or page.photometric == PHOTOMETRIC.YCBCR)

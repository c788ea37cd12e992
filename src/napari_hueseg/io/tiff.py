"""Reading TIFF, OME-TIFF and SVS: tifffile finds and decodes the tiles under a window."""

import itertools
import math
import threading
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import tifffile
from cachetools import LRUCache, cached
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from napari_hueseg.base.errors import HuesegError, reading
from napari_hueseg.base.threads import THREADS
from napari_hueseg.base.types import AnyArray, Array, PixelSize
from napari_hueseg.io import layout
from napari_hueseg.pixels.lazy import BLOCK, LazyArray
from napari_hueseg.pixels.slide import Slide
from napari_hueseg.pixels.source import MAX_PIXELS, check_size
from napari_hueseg.pixels.windows import Window, whole

#: A single-level file up to this size is read at once. Strips are slow to read by windows, so
#: those files are read at once up to four times this.
EAGER_PIXELS = 64 * 10**6
#: Decoded tiles that are kept for each thread: enough that neighbouring bands share their halos.
_CACHE_BYTES = 16 << 20


class _Contents(NamedTuple):
    #: For each level, the page of each channel. None if another library has to read the file.
    levels: list[list[Any]] | None
    pixel_size: PixelSize
    vendor: bool


def read(path: Path) -> Slide:
    """The main image of a file, with its pyramid."""
    key = path, path.stat().st_mtime_ns, path.stat().st_size
    contents = _contents(*key)
    if contents.vendor:
        from napari_hueseg.io import vendor

        return vendor.read(path)
    if contents.levels is None:
        from napari_hueseg.io import pictures

        return Slide(pictures.read(path).levels, contents.pixel_size)
    levels: list[AnyArray] = []
    for index, pages in enumerate(contents.levels):
        first = pages[0].keyframe
        shape, holes = (first.imagelength, first.imagewidth), 0 in pages[0].databytecounts
        channels = 4 if holes or _alpha(first) else 3
        band = 512 if first.is_tiled and first.tilelength <= 512 else BLOCK[0]
        field = LazyArray(
            shape, first.dtype, partial(_colours, key, index, holes), (channels,), band=band
        )
        small = math.prod(shape) <= EAGER_PIXELS * (1 if first.is_tiled else 4)
        indivisible = math.prod(_segment(first)) > EAGER_PIXELS and not first.is_final
        if indivisible:
            layout.check_whole(shape)
            layout.check_whole(_segment(first))
        if indivisible or (small and not first.is_tiled):
            levels.append(field.compute(whole(shape)))
        else:
            levels.append(field[...] if small and len(contents.levels) == 1 else field)
    return Slide(levels, contents.pixel_size)


def read_labels(path: Path) -> list[LazyArray]:
    """The levels of a labels file that this package wrote."""
    with tifffile.TiffFile(path) as file:
        pages = [level.keyframe for level in file.series[0].levels]

    def level(page: Any) -> LazyArray:
        return LazyArray(page.shape, page.dtype, lambda window: _samples(page, window)[..., 0])

    return [level(page) for page in pages]


@lru_cache(maxsize=16)
def _contents(path: Path, *_version: int) -> _Contents:
    """Parsed once in each process, so that lazy levels need carry only the path to a worker."""
    with tifffile.TiffFile(path) as file:
        if not file.pages or not file.series:
            raise HuesegError("it holds no image. It may be truncated: copy it again.")
        if file.is_ndpi or file.is_scn or file.is_bif or file.is_philips:
            return _Contents(None, None, vendor=True)
        shapes = [
            (series.keyframe.imagelength, series.keyframe.imagewidth) for series in file.series
        ]
        index = 0 if file.is_svs else layout.main_image(shapes)
        series = file.series[index]
        first: Any = series.keyframe
        check_size(shapes[index], MAX_PIXELS, "Save a smaller part of it.")
        layout.check_one_plane(dict(zip(series.axes, series.shape, strict=True)))
        size, names = _metadata(file, first, index)
        if not _is_plain(first):
            return _Contents(None, size, vendor=False)
        levels: list[list[Any]] = [list(level.pages) for level in series.levels]
        for page in itertools.chain(*levels):
            _check_complete(page)
            _ = page.keyframe.decode  # set up while the file is open
        if len(levels[0]) > 1 or first.photometric == PHOTOMETRIC.MINISBLACK:
            samples = first.samplesperpixel - bool(_alpha(first))
            order = layout.channel_order(len(levels[0]) * samples, first.dtype, names)
            levels = [[pages[i] for i in order] if len(pages) > 1 else pages for pages in levels]
        return _Contents(levels, size, vendor=False)


def _is_plain(page: Any) -> bool:
    """Whether decoding gives upright RGB or grey. Pillow converts the other kinds."""
    decoded = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK) or (
        page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    )
    upright = page.tags.valueof("Orientation", 1) <= 1
    return bool(decoded and upright and page.bitspersample >= 8)


def _alpha(page: Any) -> int:
    """The kind of the alpha sample, or 0 if there is none."""
    return int(page.extrasamples[0]) if len(page.extrasamples) == 1 else 0


def _segment(page: Any) -> tuple[int, int]:
    if page.is_tiled:
        return page.tilelength, page.tilewidth
    return min(page.rowsperstrip, page.imagelength), page.imagewidth


def _check_complete(page: Any) -> None:
    if page is None:
        raise HuesegError("a channel is missing. Keep the files of a set in one folder.")
    ends = np.add(page.dataoffsets, page.databytecounts)
    first = page.keyframe
    raw = first.nbytes if first.compression == COMPRESSION.NONE and not first.is_tiled else 0
    short = sum(page.databytecounts) < raw * first.bitspersample // (8 * first.dtype.itemsize)
    if short or len(ends) < math.prod(first.chunked) or ends.max() > page.parent.filehandle.size:
        raise HuesegError("it is truncated: part of the image is missing. Copy it again.")


def _metadata(file: Any, page: Any, index: int) -> tuple[PixelSize, list[str]]:
    """The pixel size and the channels' names."""
    if file.is_ome:
        images = _listed(tifffile.xml2dict(file.ome_metadata)["OME"]["Image"])
        pixels = images[index]["Pixels"]
        height, width = (
            layout.in_micrometres(pixels.get(key), pixels.get(f"{key}Unit", "µm"))
            for key in ("PhysicalSizeY", "PhysicalSizeX")
        )
        channels = _listed(pixels.get("Channel", []))
        names = [str(channel.get("Name", channel.get("Fluor", ""))) for channel in channels]
        return layout.pixel_size(height, width) or _tagged_size(page), names
    if page.is_svs:
        fields = dict(item.partition(" = ")[::2] for item in page.description.split("|"))
        return layout.in_micrometres(fields.get("MPP", "").replace(",", "."), "µm"), []
    if (unit := (file.imagej_metadata or {}).get("unit")) not in (None, "inch", "cm"):
        width, height = (layout.in_micrometres(r and 1 / r, unit) for r in page.resolution)
        return layout.pixel_size(height, width), []
    return _tagged_size(page), []


def _tagged_size(page: Any) -> PixelSize:
    if page.resolutionunit == tifffile.RESUNIT.NONE:
        return None
    dpi = page.get_resolution(tifffile.RESUNIT.INCH)
    return layout.from_dpi(*(dpi[::-1] if page.tags.valueof("Orientation", 1) > 4 else dpi))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _colours(key: tuple[Path, int, int], level: int, holes: bool, window: Window) -> Array:
    with reading(key[0]):
        pages = (_contents(*key).levels or [])[level]
        parts = [_samples(page, window) for page in pages]
    first = pages[0].keyframe
    pixels = layout.as_colour(parts[0] if len(parts) == 1 else np.dstack(parts))
    opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    if _alpha(first) == EXTRASAMPLE.ASSOCALPHA:
        cover = np.where(pixels[..., 3:] > 0, pixels[..., 3:] / np.float32(opaque), 1)
        pixels[..., :3] = np.minimum(pixels[..., :3] / cover + 0.5 * (opaque > 1), opaque)
    if _alpha(first):
        return pixels
    if not holes:
        return pixels[..., :3]
    alpha = np.full(window.shape, opaque, pixels.dtype)
    for part, index in _segments(first, window):  # a scanner stores no tile where it did not scan
        if not pages[0].databytecounts[index]:
            alpha[part.within(window).slices] = 0
    return np.dstack([pixels[..., :3], alpha])


def _segments(page: Any, window: Window) -> list[tuple[Window, int]]:
    """The parts of a window that lie in one tile or strip each, and its index."""
    rows, columns = _segment(page)
    across = -(-page.imagewidth // columns)
    parts = window.split((rows, columns))
    return [(part, part.top // rows * across + part.left // columns) for part in parts]


def _samples(page: Any, window: Window) -> Array:
    """(h, w, samples) of one page, as they are stored."""
    first, path = page.keyframe, page.parent.filehandle.path
    rows, columns = _segment(first)
    planes, _, height, width, interleaved = first.shaped
    if not first.is_tiled and first.is_final:
        dtype, shape = first.dtype.newbyteorder(page.parent.byteorder), (planes, height, width, -1)
        mapped = np.memmap(path, dtype, "r", page.dataoffsets[0], (first.size,)).reshape(shape)
        return np.concatenate(np.asarray(mapped)[:, *window.slices], axis=2, dtype=first.dtype)
    out = np.zeros((*window.shape, planes, interleaved), first.dtype)
    per_plane = math.prod(first.chunked) // planes
    with Path(path).open("rb", buffering=0) as file:
        for (part, place), plane in itertools.product(_segments(first, window), range(planes)):
            if page.databytecounts[index := plane * per_plane + place]:
                corner = Window(part.top // rows * rows, 0, part.left // columns * columns, 0)
                _, tile = _decoded(page, index, file)
                out[*part.within(window).slices, plane] = tile[part.within(corner).slices]
    return out.reshape(*window.shape, -1)


@cached(
    LRUCache(THREADS * _CACHE_BYTES, getsizeof=lambda entry: entry[1].nbytes),
    key=lambda page, index, _file: (id(page), index),
    lock=threading.Lock(),
)
def _decoded(page: Any, index: int, file: IO[bytes]) -> tuple[Any, Array]:
    """A tile or strip, with its page, whose id must stay taken for as long as it is in a key."""
    file.seek(page.dataoffsets[index])
    data = file.read(page.databytecounts[index])
    return page, page.keyframe.decode(data, index, jpegtables=page.jpegtables)[0][0]

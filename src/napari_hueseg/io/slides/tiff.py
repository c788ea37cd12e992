"""Reading TIFF, OME-TIFF, SVS and QPTIFF."""

import math
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.types import Array, PixelSize
from napari_hueseg.image.lazy import BLOCK, LazyArray
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import MAX_PIXELS, check_size
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.io.slides import layout, tiff_metadata, tiff_tiles, tile_cache
from napari_hueseg.io.slides.channels import ALPHA, Channel
from napari_hueseg.io.slides.samples import slide_of
from napari_hueseg.io.slides.scenes import CLASSES, FileVersion, Scene, without_copies
from napari_hueseg.io.slides.tiff_tiles import Page, dtype_of, keyframe

#: A single-level file up to this size is read at once. Strips are slow to read by windows, so
#: those files are read at once up to four times this.
EAGER_PIXELS = 64 * 10**6
#: A scan this large with this many pixels to a byte is blank, and would take long to say so.
_HOLLOW_PIXELS, _HOLLOW_PIXELS_PER_BYTE = 2 * 10**9, 2000


class _Series(NamedTuple):
    """One image of a file."""

    name: str
    #: For each level, the page of each channel, or of each plane of a colour stack.
    levels: list[list[Page]]
    #: The shape of a colour stack without its rows, columns and samples, and otherwise empty.
    stack: tuple[int, ...]
    sizes: dict[str, int]
    channels: list[Channel]
    pixel_size: PixelSize
    orientation: int
    #: The (y, x) at which the image starts in its first level.
    origin: tuple[int, int]
    #: Why its pixels cannot be read, which does not concern the file's other images.
    fault: str | None
    files: tuple[Path, ...]


def scenes(path: Path) -> list[Scene]:
    """Each image of a file, with its pyramid."""
    version = FileVersion.of(path)
    if (contents := _contents(version)) is None:
        from napari_hueseg.io.slides import vendor

        return vendor.scenes(path)
    found = []
    for index, series in enumerate(contents):
        size, turn = series.pixel_size, series.orientation
        if isinstance(size, tuple) and layout.swaps_axes(turn):
            size = size[::-1]
        shape = layout.upright_pair(_extent(series, 0).shape, turn)
        read, channels = partial(_slide, version, index), series.channels
        is_encoded = tiff_tiles.is_encoded(keyframe(series.levels[0][0]))
        is_labels = channels[0].name == CLASSES
        found.append(
            Scene(
                series.name, shape, size, read, channels, turn, is_encoded, series.files, is_labels
            )
        )
    return without_copies(found)


def stored_values(path: Path) -> Array | LazyArray:
    """Upright (H, W, samples) values of the first image. A palette image gives its indices."""
    series = _series(FileVersion.of(path), 0)
    layout.check_one_plane(series.sizes | {"planes": len(series.levels[0])})
    page = keyframe(series.levels[0][0])
    shape, count = _shape(page), page.samplesperpixel
    values = LazyArray(shape, dtype_of(page), partial(_stored, FileVersion.of(path)), (count,))
    return _loaded_if_better(layout.upright(values, series.orientation), page, levels=1)


def read_labels(path: Path) -> list[LazyArray]:
    """The (..., H, W) levels of a labels file that this package wrote."""
    series = _series(FileVersion.of(path), 0)
    planes = tuple(size for axis, size in series.sizes.items() if axis not in "YX")

    def level(pages: list[Page]) -> LazyArray:
        def compute(window: Window) -> Array:
            page = pages[np.ravel_multi_index(window.plane, planes) if planes else 0]
            with reading(path):
                return tiff_tiles.samples(page, window)[..., 0]

        return LazyArray((*planes, *_shape(pages[0])), dtype_of(pages[0]), compute)

    return [level(pages) for pages in series.levels]


@lru_cache(maxsize=16)
def _contents(version: FileVersion) -> list[_Series] | None:
    """A file's images, or None if OpenSlide has to read it.

    Parsed once in each process, so that lazy levels need carry only the path to a worker.
    """
    # As an Olympus file, a picture and its thumbnail would be taken for a stack.
    with tifffile.TiffFile(version.path, is_sis=False) as file:
        if (companion := tiff_metadata.companion(file)) is None:
            return _images(file, [])
    with tifffile.TiffFile(version.path, omexml=tiff_metadata.companion_xml(companion)) as file:
        return _images(file, [companion])


def _images(file: tifffile.TiffFile, companions: list[Path]) -> list[_Series] | None:
    if not file.pages or not file.series:
        raise HuesegError("it holds no image. It may be truncated: copy it again.")
    if file.is_ndpi or file.is_scn or file.is_bif or file.is_philips:
        return None
    if omes := tiff_metadata.ome_images(file):
        # Each file of a set describes the images of all. Its own are those that it has a plane of.
        return [
            _parsed(file, series, ome, companions)
            for series, ome in zip(file.series, omes, strict=True)
            if any(other.samefile(file.filehandle.path) for other in _paths(series))
        ]
    first, *rest = file.series
    # What follows a scanner's first image, or is marked as reduced, shows the slide again.
    scanner = file.pages.first.is_svs or file.is_qpi  # the file is_svs only if it is tiled
    others = [] if scanner else [series for series in rest if not keyframe(series).is_reduced]
    return [_parsed(file, series, None, companions) for series in (first, *others)]


def _parsed(
    file: tifffile.TiffFile,
    series: tifffile.TiffPageSeries,
    ome: Element | None,
    companions: list[Path],
) -> _Series:
    first = keyframe(series)
    channels = tiff_metadata.stored_channels(file, series, ome)
    sizes = dict(zip(series.axes, series.shape, strict=True))
    stack: tuple[int, ...] = ()
    if tiff_metadata.is_colour_stack(series):
        axes = zip(series.axes, series.shape, strict=True)
        stack, sizes = tuple(size for axis, size in axes if axis not in "YXS"), {}
    elif sorted(channel.name.lower() for channel in channels) == ["blue", "green", "red"]:
        sizes = {"C": 3}  # ImageJ calls the planes of an RGB stack slices
    origin, fault = (0, 0), None
    try:
        check_size(_shape(first), MAX_PIXELS, "Save a smaller part of it.")
        levels = [list(map(tiff_tiles.prepared, level)) for level in series.levels]
        if series.is_truncated:  # as ImageJ saves a stack of more than 4 GB
            raise HuesegError("only its first plane can be found. Save it as RGB or as OME-TIFF.")
        if not any(levels[0][0].databytecounts):
            raise HuesegError("it is blank: none of its tiles holds pixels. Export it again.")
        if first.is_tiled and ome is None and not file.is_svs and 0 in first.databytecounts:
            origin = tiff_tiles.scanned_corner(first)  # which QuPath's coordinates count from
    except HuesegError as error:
        levels, fault = [[first]], str(error)
    size = tiff_metadata.stored_pixel_size(file, first, ome)
    orientation = int(first.tags.valueof("Orientation", 1))
    paths = _paths(series)
    files = tuple(sorted({*paths, *companions})) if companions or len(paths) > 1 else ()
    return _Series(
        series.name, levels, stack, sizes, channels, size, orientation, origin, fault, files
    )


def _paths(series: tifffile.TiffPageSeries) -> set[Path]:
    return {Path(page.parent.filehandle.path) for page in series if page is not None}


def _series(version: FileVersion, index: int) -> _Series:
    if (contents := _contents(version)) is None:
        raise HuesegError("it is a scanned slide, not a mask.")
    if fault := contents[index].fault:
        _contents.cache_clear()  # a missing file of its set may be back by the next try
        raise HuesegError(fault)
    return contents[index]


def _slide(version: FileVersion, index: int) -> Slide:
    series = _series(version, index)
    layout.check_one_plane(series.sizes)
    first = keyframe(series.levels[0][0])
    if math.prod(_shape(first)) > max(_HOLLOW_PIXELS, _HOLLOW_PIXELS_PER_BYTE * version.size):
        raise HuesegError("it is nearly blank: almost none of its tiles holds a picture.")
    if not tiff_tiles.decodes_to_rgb_or_grey(first):
        from napari_hueseg.io.slides import pictures

        layout.check_one_plane({"planes": len(series.levels[0])})
        layout.check_whole(_shape(first))
        return slide_of([np.atleast_3d(pictures.converted(version.path, first.index))])
    has_gaps = any(0 in pages[0].databytecounts for pages in series.levels)
    channels = series.channels + [ALPHA] * (has_gaps and ALPHA not in series.channels)
    levels = []
    for depth, pages in enumerate(series.levels):
        page, shape = keyframe(pages[0]), (*series.stack, *_extent(series, depth).shape)
        read = partial(_samples, version, index, depth, len(channels))
        band = tile_cache.BAND if page.is_tiled and page.tilelength <= tile_cache.BAND else BLOCK[0]
        level = layout.lazy_level(version.path, shape, dtype_of(page), len(channels), read, band)
        level = layout.upright(level, series.orientation)
        levels.append(_loaded_if_better(level, page, len(series.levels)))
    return slide_of(levels, channels)


def _loaded_if_better(level: LazyArray, page: tifffile.TiffPage, levels: int) -> Array | LazyArray:
    shape, segment = level.plane_shape, tiff_tiles.segment_shape(page)
    small = math.prod(shape) <= EAGER_PIXELS * (1 if page.is_tiled else 4)
    indivisible = math.prod(segment) > EAGER_PIXELS and not page.is_final
    if indivisible:
        layout.check_whole(shape)
        layout.check_whole(segment)
    if len(shape) == 2 and (indivisible or (small and not page.is_tiled)):
        return level.compute(whole(shape))
    return level[...] if small and levels == 1 else level


def _shape(page: Page) -> tuple[int, int]:
    return keyframe(page).imagelength, keyframe(page).imagewidth


def _extent(series: _Series, depth: int) -> Window:
    """The part of a level's pages that the image is."""
    full, own = (_shape(series.levels[i][0]) for i in (0, depth))
    top, left = (start * b // a for start, a, b in zip(series.origin, full, own, strict=True))
    return Window(top, own[0], left, own[1])


def _stored(version: FileVersion, window: Window) -> Array:
    with reading(version.path):
        return tiff_tiles.samples(_series(version, 0).levels[0][0], window)


def _samples(version: FileVersion, index: int, depth: int, count: int, window: Window) -> Array:
    """(h, w, count) values that grow with the light. One more than the file has is alpha."""
    series = _series(version, index)
    pages, extent = series.levels[depth], _extent(series, depth)
    if series.stack:
        pages = [pages[np.ravel_multi_index(window.plane, series.stack)]]
    window = window.within(Window(-extent.top, 0, -extent.left, 0))
    parts = [tiff_tiles.samples(page, window) for page in pages]
    pixels = (parts[0] if len(parts) == 1 else np.dstack(parts))[..., : len(series.channels)]
    first = keyframe(pages[0])
    full = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    if first.photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] = min(full, 2**first.bitspersample - 1) - pixels[..., 0]
    if tiff_metadata.alpha_kind(first) == EXTRASAMPLE.ASSOCALPHA:
        cover = np.where(pixels[..., -1:] > 0, pixels[..., -1:] / np.float32(full), 1)
        pixels[..., :-1] = np.minimum(pixels[..., :-1] / cover + 0.5 * (full > 1), full)
    if pixels.shape[2] == count:
        return pixels
    alpha = np.full(window.shape, full, pixels.dtype)
    for part in tiff_tiles.unscanned(pages[0], window):
        alpha[part] = 0
    return np.dstack([pixels, alpha])

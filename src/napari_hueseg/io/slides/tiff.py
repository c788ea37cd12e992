"""Reading TIFF, OME-TIFF, SVS and QPTIFF."""

import math
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.lazy import BLOCK, LazyArray
from napari_hueseg.image.source import MAX_PIXELS, check_size
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.io.labels.legend import CLASSES, Legend, SavedLabels, names_in
from napari_hueseg.io.slides import layout, tiff_metadata, tiff_tiles
from napari_hueseg.io.slides.channels import Channel, channel_order
from napari_hueseg.io.slides.scenes import FileVersion, Scene
from napari_hueseg.io.slides.tiff_tiles import Page

#: A single-level file up to this size is read at once. Strips are slow to read by windows, so
#: those files are read at once up to four times this.
EAGER_PIXELS = 64 * 10**6
#: A scan this large with this many pixels to a byte is blank, and would take long to say so.
_HOLLOW_PIXELS, _HOLLOW_PIXELS_PER_BYTE = 2 * 10**9, 2000


class _Series(NamedTuple):
    """One image of a file."""

    name: str
    #: For each level, the page of each channel.
    levels: list[list[Page]]
    sizes: dict[str, int]
    channels: list[Channel]
    pixel_size: PixelSize
    orientation: int
    #: The (y, x) at which the image starts in its first level.
    origin: tuple[int, int]
    #: Why its pixels cannot be read, which does not concern the file's other images.
    fault: str | None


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
        levels = partial(_levels, version, index)
        is_encoded = tiff_tiles.is_encoded(series.levels[0][0].keyframe)
        found.append(Scene(series.name, shape, size, levels, series.channels, turn, is_encoded))
    return found


def stored_values(path: Path) -> AnyArray:
    """Upright (H, W, samples) values of the first image. A palette image gives its indices."""
    series = _series(FileVersion.of(path), 0)
    layout.check_one_plane(series.sizes | {"planes": len(series.levels[0])})
    page = series.levels[0][0]
    shape, count = _shape(page), page.samplesperpixel
    values = LazyArray(shape, page.dtype, partial(_stored, FileVersion.of(path)), (count,))
    return layout.upright(_loaded_if_better(values, page, levels=1), series.orientation)


def read_labels(path: Path) -> list[LazyArray]:
    """The (..., H, W) levels of a labels file that this package wrote."""
    series = _series(FileVersion.of(path), 0)
    planes = tuple(size for axis, size in series.sizes.items() if axis not in "YX")

    def level(pages: list[Page]) -> LazyArray:
        def compute(window: Window) -> Array:
            page = pages[np.ravel_multi_index(window.plane, planes) if planes else 0]
            with reading(path):
                return tiff_tiles.samples(page, window)[..., 0]

        return LazyArray((*planes, *_shape(pages[0])), pages[0].dtype, compute)

    return [level(pages) for pages in series.levels]


def saved_labels(path: Path) -> SavedLabels | None:
    """The labels, if this package wrote the file."""
    with tifffile.TiffFile(path) as file:
        if f'Name="{CLASSES}"' not in (text := file.ome_metadata or ""):
            return None
    names, note = tiff_metadata.class_names_and_note(text)
    levels = read_labels(path)
    legend = Legend(names_in(names), scenes(path)[0].pixel_size, levels[0].shape[-2:])
    return SavedLabels(list(levels), legend.with_note(note))


@lru_cache(maxsize=16)
def _contents(version: FileVersion) -> list[_Series] | None:
    """A file's images, or None if OpenSlide has to read it.

    Parsed once in each process, so that lazy levels need carry only the path to a worker.
    """
    # As an Olympus file, a picture and its thumbnail would be taken for a stack.
    with tifffile.TiffFile(version.path, is_sis=False) as file:
        if not file.pages or not file.series:
            raise HuesegError("it holds no image. It may be truncated: copy it again.")
        if file.is_ndpi or file.is_scn or file.is_bif or file.is_philips:
            return None
        omes = tiff_metadata.ome_images(file)
        first, *rest = file.series
        # What follows a scanner's first image, or is marked as reduced, shows the slide again.
        scanner = file.pages.first.is_svs or file.is_qpi  # the file is_svs only if it is tiled
        others = [] if scanner else [s for s in rest if omes or not s.keyframe.is_reduced]
        return [
            _parsed(file, series, omes[file.series.index(series)] if omes else None)
            for series in (first, *others)
        ]


def _parsed(
    file: tifffile.TiffFile, series: tifffile.TiffPageSeries, ome: Element | None
) -> _Series:
    first: Page = series.keyframe
    channels = tiff_metadata.stored_channels(file, series, ome)
    sizes = dict(zip(series.axes, series.shape, strict=True))
    if sorted(channel.name.lower() for channel in channels) == ["blue", "green", "red"]:
        sizes = {"C": 3}  # ImageJ calls the planes of an RGB stack slices
    levels: list[list[Page]] = [list(level) for level in series.levels]
    origin, fault = (0, 0), None
    try:
        check_size(_shape(first), MAX_PIXELS, "Save a smaller part of it.")
        for page in (page for pages in levels for page in pages):
            tiff_tiles.prepare(page)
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
    return _Series(series.name, levels, sizes, channels, size, orientation, origin, fault)


def _series(version: FileVersion, index: int) -> _Series:
    if (contents := _contents(version)) is None:
        raise HuesegError("it is a scanned slide, not a mask.")
    if fault := contents[index].fault:
        raise HuesegError(fault)
    return contents[index]


def _levels(version: FileVersion, index: int) -> list[AnyArray]:
    series = _series(version, index)
    layout.check_one_plane(series.sizes)
    first = series.levels[0][0].keyframe
    if math.prod(_shape(first)) > max(_HOLLOW_PIXELS, _HOLLOW_PIXELS_PER_BYTE * version.size):
        raise HuesegError("it is nearly blank: almost none of its tiles holds a picture.")
    order = channel_order(series.channels, first.dtype)
    if len(series.levels[0]) == 1 and not tiff_tiles.decodes_to_rgb_or_grey(first):
        from napari_hueseg.io.slides import pictures

        layout.check_whole(_shape(first))
        return [layout.as_colour(np.atleast_3d(pictures.converted(version.path, first.index)))]
    levels = []
    for depth, pages in enumerate(series.levels):
        page, holes = pages[0].keyframe, 0 in pages[0].databytecounts
        compute = partial(_colours, version, index, depth, order, holes)
        channels = 4 if holes or len(order) in (2, 4) else 3
        band = 512 if page.is_tiled and page.tilelength <= 512 else BLOCK[0]
        level = LazyArray(_extent(series, depth).shape, page.dtype, compute, (channels,), band=band)
        level = _loaded_if_better(level, page, len(series.levels))
        levels.append(layout.upright(level, series.orientation))
    return levels


def _loaded_if_better(level: LazyArray, page: Page, levels: int) -> AnyArray:
    shape, segment = level.plane_shape, tiff_tiles.segment_shape(page)
    small = math.prod(shape) <= EAGER_PIXELS * (1 if page.is_tiled else 4)
    indivisible = math.prod(segment) > EAGER_PIXELS and not page.is_final
    if indivisible:
        layout.check_whole(shape)
        layout.check_whole(segment)
    if indivisible or (small and not page.is_tiled):
        return level.compute(whole(shape))
    return level[...] if small and levels == 1 else level


def _shape(page: Page) -> tuple[int, int]:
    return page.keyframe.imagelength, page.keyframe.imagewidth


def _extent(series: _Series, depth: int) -> Window:
    """The part of a level's pages that the image is."""
    full, own = (_shape(series.levels[i][0]) for i in (0, depth))
    top, left = (start * b // a for start, a, b in zip(series.origin, full, own, strict=True))
    return Window(top, own[0], left, own[1])


def _stored(version: FileVersion, window: Window) -> Array:
    with reading(version.path):
        return tiff_tiles.samples(_series(version, 0).levels[0][0], window)


def _colours(
    version: FileVersion, index: int, depth: int, order: list[int], holes: bool, window: Window
) -> Array:
    with reading(version.path):
        series = _series(version, index)
        pages, extent = series.levels[depth], _extent(series, depth)
        window = window.within(Window(-extent.top, 0, -extent.left, 0))
        parts = [tiff_tiles.samples(page, window) for page in pages]
    pixels = parts[0] if len(parts) == 1 else np.dstack(parts)
    if order != list(range(pixels.shape[2])):
        pixels = np.dstack([pixels[..., channel] for channel in order])
    pixels = layout.as_colour(pixels)
    opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    if tiff_metadata.alpha_kind(pages[0].keyframe) == EXTRASAMPLE.ASSOCALPHA:
        cover = np.where(pixels[..., 3:] > 0, pixels[..., 3:] / np.float32(opaque), 1)
        pixels[..., :3] = np.minimum(pixels[..., :3] / cover + 0.5 * (opaque > 1), opaque)
    if not holes or pixels.shape[2] == 4:
        return pixels
    alpha = np.full(window.shape, opaque, pixels.dtype)
    for part in tiff_tiles.unscanned(pages[0], window):
        alpha[part] = 0
    return np.dstack([pixels, alpha])

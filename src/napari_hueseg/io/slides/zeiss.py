"""Zeiss CZI. czifile lists and decodes the tiles, and those under a window are stitched here."""

import math
import threading
from collections import defaultdict
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from cachetools import LRUCache, cached

from napari_hueseg.core.errors import HuesegError, needing
from napari_hueseg.core.threads import THREADS
from napari_hueseg.core.types import Array
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.windows import Window
from napari_hueseg.io.slides import layout
from napari_hueseg.io.slides.calibration import calibration
from napari_hueseg.io.slides.channels import ALPHA, RGB, Channel
from napari_hueseg.io.slides.samples import slide_of
from napari_hueseg.io.slides.scenes import FileVersion, Scene

with needing("slides"):
    from czifile import CziDirectoryEntryDV, CziFile, CziSubBlockSegmentData

#: Decoded tiles that are kept: those under each thread's block. A scanner's tile takes up to 15 MB.
_CACHE_BYTES = (128 + 64 * THREADS) << 20


class _Tile(NamedTuple):
    entry: CziDirectoryEntryDV
    #: Where it lies on the stage, in full-resolution pixels.
    place: Window
    #: Full-resolution pixels for each stored one.
    factor: float
    #: Its index along each axis besides rows, columns and samples.
    coordinates: dict[str, int]


class _Level(NamedTuple):
    shape: tuple[int, int]
    #: In the order in which they are drawn.
    tiles: list[_Tile]
    #: (n, 4) top, bottom, left and right of the tiles, in the level's pixels.
    places: Array
    #: The same of the full-resolution tiles. A coarser tile also spans glass that was not scanned.
    scanned: Array


class _Mosaic(NamedTuple):
    """The tiles of one scene."""

    scene: int
    levels: list[_Level]
    #: How many colour samples each channel has, by its index in the file.
    samples: dict[int, int]
    dtype: np.dtype[np.generic]
    sizes: dict[str, int]


def scenes(path: Path) -> list[Scene]:
    """Each scan region. The label and the overview are attachments, which are not read."""
    version = FileVersion.of(path)
    root, mosaics = _contents(version)
    sides = (root.findtext(f"Metadata/Scaling/Items/Distance[@Id='{a}']/Value") for a in "YX")
    size = calibration(next(sides), next(sides), "m")
    dimensions = "Metadata/Information/Image/Dimensions"
    names = {s.get("Index"): s.get("Name") for s in root.findall(f"{dimensions}/S/Scenes/Scene")}
    described = dict(enumerate(map(_channel, root.findall(f"{dimensions}/Channels/Channel"))))
    found = []
    for index, mosaic in enumerate(mosaics):
        channels = [
            channel
            for number, samples in mosaic.samples.items()
            for channel in (RGB if samples > 1 else [described.get(number, Channel())])
        ]
        name, shape = names.get(str(mosaic.scene)) or "", mosaic.levels[0].shape
        found.append(Scene(name, shape, size, partial(_slide, version, index, channels), channels))
    return found


def _channel(channel: ElementTree.Element) -> Channel:
    colour = list(bytes.fromhex(channel.findtext("Color", "").lstrip("#"))[-3:])
    fluorescent = "Fluorescence" in channel.findtext("ContrastMethod", "")
    return Channel(channel.get("Name", ""), colour or None, fluorescent)


@lru_cache(maxsize=16)
def _contents(version: FileVersion) -> tuple[ElementTree.Element, list[_Mosaic]]:
    try:
        with CziFile(version.path) as file:
            entries, xml = file.subblock_directory, file.metadata()
    except ValueError as error:
        raise HuesegError(f"it is damaged, or was not copied whole ({error}).") from None
    tiles: defaultdict[int, list[_Tile]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.mosaic_index):
        tiles[entry.scene_index].append(_tile(entry))
    mosaics = [_mosaic(scene, tiles[scene]) for scene in sorted(tiles)]
    return ElementTree.fromstring(xml or "<ImageDocument/>"), mosaics


def _tile(entry: CziDirectoryEntryDV) -> _Tile:
    y, x = entry.dims.index("Y"), entry.dims.index("X")
    place = Window(entry.start[y], entry.stop[y], entry.start[x], entry.stop[x])
    longer = max(y, x, key=entry.shape.__getitem__)
    coordinates = {a: i for a, i in zip(entry.dims, entry.start, strict=True) if a not in "YXS"}
    return _Tile(entry, place, entry.shape[longer] / entry.stored_shape[longer], coordinates)


def _mosaic(scene: int, tiles: list[_Tile]) -> _Mosaic:
    full = [tile for tile in tiles if tile.factor == 1]
    if not full:
        raise HuesegError("a scene has no full-resolution tiles. Export it again.")
    scanned = np.unique([tile.place[:4] for tile in full], axis=0)
    (top, _, left, _), (_, bottom, _, right) = scanned.min(0).tolist(), scanned.max(0).tolist()

    def level(tiles: list[_Tile]) -> _Level:
        factor = max(tiles, key=lambda tile: tile.entry.stored_size).factor
        height, width = (max(round(side / factor), 1) for side in (bottom - top, right - left))
        places, covered = (
            np.floor(np.subtract(boxes, (top, top, left, left)) / factor + 0.5).astype(int)
            for boxes in ([tile.place[:4] for tile in tiles], scanned)
        )
        return _Level((height, width), tiles, places, covered)

    levels = [level(group) for group in (full, *_coarser_levels(tiles))]
    sizes = {a: len({tile.coordinates.get(a) for tile in full}) for a in full[0].coordinates}
    types = {tile.coordinates.get("C", 0): tile.entry.pixel_type for tile in full}
    samples = {channel: min(types[channel].samples, 3) for channel in sorted(types)}
    return _Mosaic(
        scene, levels, samples, np.result_type(*(t.dtype for t in types.values())), sizes
    )


def _coarser_levels(tiles: list[_Tile]) -> list[list[_Tile]]:
    """The tiles of each level of the pyramid. The factors within a level differ by rounding."""
    depths: dict[float, int] = {}
    previous, depth = 0.0, -1
    for factor in sorted({tile.factor for tile in tiles if tile.factor > 1}):
        depth += factor > previous * 4 / 3
        depths[factor], previous = depth, factor
    return [[tile for tile in tiles if depths.get(tile.factor) == d] for d in range(depth + 1)]


def _slide(version: FileVersion, index: int, channels: list[Channel]) -> Slide:
    mosaic = _contents(version)[1][index]
    layout.check_one_plane(mosaic.sizes)
    has_gaps = _has_gaps(version.path, mosaic.levels[0])
    levels = [
        layout.lazy_level(
            version.path,
            level.shape,
            mosaic.dtype,
            len(channels) + has_gaps,
            partial(_samples, version, index, depth, has_gaps),
            band=512,
        )
        for depth, level in enumerate(mosaic.levels)
    ]
    return slide_of(levels, channels + [ALPHA] * has_gaps)


def _has_gaps(path: Path, level: _Level) -> bool:
    """Whether tiles leave part of a level uncovered, or have masks of their valid pixels."""
    import shapely

    top, bottom, left, right = level.scanned.T
    if shapely.union_all(shapely.box(left, top, right, bottom)).area < math.prod(level.shape):
        return True
    with CziFile(path) as file:
        return any(_stored(file, tile.entry).mask() is not None for tile in level.tiles)


def _samples(
    version: FileVersion, index: int, depth: int, with_alpha: bool, window: Window
) -> Array:
    mosaic = _contents(version)[1][index]
    level = mosaic.levels[depth]
    counts = list(mosaic.samples.values())
    out = np.zeros((*window.shape, sum(counts) + with_alpha), mosaic.dtype)
    images = dict(zip(mosaic.samples, np.split(out, np.cumsum(counts), axis=2), strict=False))
    drawn = np.zeros(window.shape, bool)
    for number, place in _under(level.places, window):
        tile, shared = level.tiles[number], place.clipped(window)
        source, target = shared.within(place).slices, shared.within(window).slices
        pixels, valid = _decoded(version, tile.entry, place.shape)
        image = images[tile.coordinates.get("C", 0)]
        if valid is None:
            image[target], drawn[target] = pixels[source], True
        else:
            np.copyto(image[target], pixels[source], where=valid[source][..., None])
            drawn[target] |= valid[source]
    if with_alpha:
        opaque = 1 if mosaic.dtype.kind == "f" else np.iinfo(mosaic.dtype.str).max
        for _, place in _under(level.scanned, window):
            part = place.clipped(window).within(window).slices
            np.copyto(out[*part, -1], opaque, where=drawn[part])
    return out


def _under(places: Array, window: Window) -> list[tuple[int, Window]]:
    """Those of (n, 4) places that share pixels with a window, each with its index."""
    starts = np.maximum(places[:, ::2], (window.top, window.left))
    stops = np.minimum(places[:, 1::2], (window.bottom, window.right))
    numbers = np.flatnonzero((starts < stops).all(axis=1)).tolist()
    return [(number, Window(*places[number].tolist())) for number in numbers]


@cached(
    LRUCache(_CACHE_BYTES, getsizeof=lambda tile: tile[0].nbytes), condition=threading.Condition()
)
def _decoded(
    version: FileVersion, entry: CziDirectoryEntryDV, shape: tuple[int, int]
) -> tuple[Array, Array | None]:
    """A tile's (h, w, 1|3) pixels and any mask of the valid ones, at the shape of its place."""
    with CziFile(version.path) as file:
        stored = _stored(file, entry)
        pixels, valid = stored.data(), stored.mask()
    pixels = np.moveaxis(pixels, [entry.dims.index(axis) for axis in "YXS"], (-3, -2, -1))
    pixels = pixels.reshape(pixels.shape[-3:])[..., :3]
    return _fitted(pixels, shape), None if valid is None else _fitted(valid, shape)


def _stored(file: CziFile, entry: CziDirectoryEntryDV) -> CziSubBlockSegmentData:
    stored = entry.read_segment_data(file)
    if not isinstance(stored, CziSubBlockSegmentData):
        raise HuesegError("it is damaged: a tile is missing. Copy it again.")
    return stored


def _fitted(pixels: Array, shape: tuple[int, int]) -> Array:
    """A tile at the edge of a pyramid level may be stored a pixel larger or smaller than it is."""
    for axis, side in enumerate(shape):
        if (stored := pixels.shape[axis]) != side:
            pixels = pixels.take((2 * np.arange(side) + 1) * stored // (2 * side), axis)
    return pixels

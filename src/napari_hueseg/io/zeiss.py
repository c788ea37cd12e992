"""Zeiss CZI, through the maker's library, which decodes and stitches the tiles under a window."""

import ctypes
import itertools
import math
import sys
from collections import defaultdict
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from napari_hueseg.base.errors import HuesegError, needing
from napari_hueseg.base.threads import THREADS
from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.io import layout
from napari_hueseg.io.calibration import calibration
from napari_hueseg.io.channels import ALPHA, BGR, Channel
from napari_hueseg.io.scenes import FileVersion, Scene
from napari_hueseg.pixels.lazy import BLOCK
from napari_hueseg.pixels.windows import Window

with needing("slides"):
    from pylibCZIrw import czi

#: Decoded tiles that are kept: those under each thread's block. A scanner's tile takes up to 15 MB.
_CACHE_BYTES = (128 + 64 * THREADS) << 20
_TILE = 1024
_DTYPES = {"Gray8": "u1", "Bgr24": "u1", "Gray16": "u2", "Bgr48": "u2"}

_reads = itertools.count()


class _Block(NamedTuple):
    """A stored tile."""

    #: Where it lies on the stage, in full-resolution pixels.
    place: Window
    #: Stored pixels for each full-resolution one.
    zoom: float
    coordinates: dict[str, int]
    pixel_type: str


class _Mosaic(NamedTuple):
    """The tiles of one scene."""

    scene: int | None
    extent: Window
    #: (n, 4) top, bottom, left and right of the tiles, or None if they cover the whole extent.
    scanned: Array | None
    #: The pixel type of each channel, by its index in the file.
    pixel_types: dict[int, str]
    zooms: list[float]
    sizes: dict[str, int]


def scenes(path: Path) -> list[Scene]:
    """Each scan region. The label and the overview are attachments, which are not read."""
    version = FileVersion.of(path)
    root = ElementTree.fromstring(_reader(version).raw_metadata)
    sides = (root.findtext(f"Metadata/Scaling/Items/Distance[@Id='{a}']/Value") for a in "YX")
    size = calibration(next(sides), next(sides), "m")
    dimensions = "Metadata/Information/Image/Dimensions"
    names = {s.get("Index"): s.get("Name") for s in root.findall(f"{dimensions}/S/Scenes/Scene")}
    described = dict(enumerate(map(_channel, root.findall(f"{dimensions}/Channels/Channel"))))
    found = []
    for index, mosaic in enumerate(_mosaics(version)):
        channels = [
            channel
            for number, kind in mosaic.pixel_types.items()
            for channel in (BGR if "Bgr" in kind else [described.get(number, Channel())])
        ]
        levels = partial(_levels, version, index, channels)
        found.append(Scene(names.get(str(mosaic.scene)) or "", mosaic.extent.shape, size, levels))
    return found


def _channel(channel: ElementTree.Element) -> Channel:
    colour = list(bytes.fromhex(channel.findtext("Color", "").lstrip("#"))[-3:])
    fluorescent = channel.findtext("ContrastMethod") == "Fluorescence"
    return Channel(channel.get("Name", ""), colour or None, fluorescent)


@lru_cache(maxsize=2)
def _reader(version: FileVersion) -> czi.CziReader:
    cache = czi.CacheOptions(max_memory_usage=_CACHE_BYTES)
    try:
        return czi.CziReader(str(version.path), cache_options=cache)
    except RuntimeError as error:
        raise HuesegError(f"it is damaged, or was not copied whole ({error}).") from None


@lru_cache(maxsize=16)
def _mosaics(version: FileVersion) -> list[_Mosaic]:
    blocks: defaultdict[int | None, list[_Block]] = defaultdict(list)

    def add(_index: int, stored: Any) -> bool:
        box, where = stored.logicalRect, stored.coordinate.to_dict()
        place = Window(box.y, box.y + box.h, box.x, box.x + box.w)
        blocks[where.pop("S", None)].append(
            _Block(place, stored.get_zoom(), where, stored.pixelType.name)
        )
        return True

    _reader(version).enumerate_subblocks(add)
    order = sorted(blocks, key=lambda scene: scene or 0)
    return [_mosaic(scene, blocks[scene]) for scene in order]


def _mosaic(scene: int | None, blocks: list[_Block]) -> _Mosaic:
    full = [block for block in blocks if block.zoom == 1]
    if not full:
        raise HuesegError("a scene has no full-resolution tiles. Export it again.")
    places = np.unique([block.place[:4] for block in full], axis=0)
    (top, _, left, _), (_, bottom, _, right) = places.min(0).tolist(), places.max(0).tolist()
    extent, places = Window(top, bottom, left, right), places - (top, top, left, left)
    axes = full[0].coordinates
    sizes = {axis: len({block.coordinates.get(axis) for block in full}) for axis in axes}
    types = dict(sorted({(block.coordinates.get("C", 0), block.pixel_type) for block in full}))
    scanned = None if _cover(places, extent.shape) else places
    return _Mosaic(scene, extent, scanned, types, _zooms(blocks), sizes)


def _cover(places: Array, shape: tuple[int, int]) -> bool:
    import shapely

    top, bottom, left, right = places.T
    return bool(shapely.union_all(shapely.box(left, top, right, bottom)).area >= math.prod(shape))


def _zooms(blocks: list[_Block]) -> list[float]:
    """The zoom at which to read each level of the pyramid, largest first.

    The zooms of a level's tiles differ by rounding, and the library leaves out those that are
    coarser than what it is asked for. So it is asked for the level's least.
    """
    least = [1.0]
    for zoom in sorted({block.zoom for block in blocks if block.zoom < 1}, reverse=True):
        if len(least) == 1 or zoom < 0.75 * least[-1]:
            least.append(zoom)
        least[-1] = zoom
    return least


def _levels(version: FileVersion, index: int, channels: list[Channel]) -> list[AnyArray]:
    mosaic = _mosaics(version)[index]
    layout.check_one_plane(mosaic.sizes)
    dtype = np.dtype(_DTYPES.get(next(iter(mosaic.pixel_types.values())), "f4"))
    return [
        layout.colour_level(
            version.path,
            tuple(max(round(side * zoom), 1) for side in mosaic.extent.shape),
            dtype,
            channels if mosaic.scanned is None else [*channels, ALPHA],
            partial(_planes, version, index, zoom),
            band=512 if zoom == 1 else BLOCK[0],
        )
        for zoom in mosaic.zooms
    ]


def _planes(version: FileVersion, index: int, zoom: float, window: Window) -> list[Array]:
    reader, mosaic = _reader(version), _mosaics(version)[index]

    def region(channel: int, part: Window) -> Array:
        x, y = (round(start / zoom) for start in (part.left, part.top))
        # A coarse read is always as large, since its size has a part in how it is resampled.
        height, width = part.shape if zoom == 1 else (math.ceil((_TILE + 0.5) / zoom),) * 2
        box = mosaic.extent.left + x, mosaic.extent.top + y, width, height
        kind = mosaic.pixel_types[channel]
        return np.asarray(reader.read(box, {"C": channel}, mosaic.scene, zoom, kind))

    planes: list[Array] = []
    for channel in mosaic.pixel_types:
        read = partial(region, channel)
        pixels = read(window) if zoom == 1 else layout.on_fixed_tiles(read, _TILE, window)
        planes.extend(np.moveaxis(pixels, 2, 0))
    if not next(_reads) % 16:
        _return_freed_memory()
    if mosaic.scanned is not None:
        planes.append(_alpha((mosaic.scanned * zoom).round().astype(int), window, planes[0].dtype))
    return planes


def _return_freed_memory() -> None:
    """glibc does not reuse the library's aligned tiles, so memory would grow with the slide."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _alpha(places: Array, window: Window, dtype: np.dtype[Any]) -> Array:
    """Opaque in the (n, 4) places that were scanned."""
    alpha = np.zeros(window.shape, dtype)
    height, width = window.shape
    corner = window.top, window.top, window.left, window.left
    inside = (places - corner).clip(0, (height, height, width, width))
    for top, bottom, left, right in inside[(inside[:, 1::2] > inside[:, ::2]).all(axis=1)]:
        alpha[top:bottom, left:right] = 1 if dtype.kind == "f" else np.iinfo(dtype).max
    return alpha

"""Labels and images as tiled, pyramidal OME-TIFF."""

import tempfile
import threading
from functools import partial
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

import numpy as np
import tifffile
from isal import isal_zlib  # five times as quick on labels as the deflate in imagecodecs

from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.lazy import cut
from napari_hueseg.image.slide import sides
from napari_hueseg.image.windows import Window, grid
from napari_hueseg.io.labels.legend import Legend, SavedLabels, names_in
from napari_hueseg.io.labels.pyramid import (
    TILE,
    Key,
    axis_letters,
    fill,
    level_shapes,
    padded_tiles,
    window_of,
)
from napari_hueseg.io.slides import tiff
from napari_hueseg.io.slides.scenes import CLASSES


def read(path: Path) -> SavedLabels:
    """A file that ``write`` made."""
    root = ElementTree.fromstring(tifffile.tiffcomment(path) or "")
    entries = root.findall("{*}StructuredAnnotations/{*}MapAnnotation/{*}Value/{*}M")
    names = names_in({entry.attrib["K"]: entry.text or "" for entry in entries})
    (scene,), note = tiff.scenes(path), root.findtext("{*}Image/{*}Description")
    legend = Legend(names, scene.pixel_size, scene.shape).with_note(note)
    return SavedLabels(list(tiff.read_labels(path)), legend)


def write(path: Path, labels: AnyArray, legend: Legend) -> None:
    """(..., H, W) labels with their classes' names."""
    metadata: dict[str, object] = {"Channel": {"Name": CLASSES}, "Description": legend.note}
    if legend.names:
        names = {str(label): name for label, name in enumerate(legend.names, 1)}
        metadata["MapAnnotation"] = {"Namespace": "napari-hueseg/classes", **names}
    write_pyramid(path, labels, tuple(labels.shape), legend.pixel_size, metadata)


def write_pyramid(
    path: Path,
    pixels: AnyArray,
    shape: tuple[int, ...],
    pixel_size: PixelSize,
    metadata: dict[str, object] | None = None,
) -> None:
    """Write (*shape) grey or (*shape, 3|4) colour pixels.

    Tiles are compressed on all threads as they are computed, and then laid out in TIFF's order.
    """
    channels = tuple(pixels.shape[len(shape) :])
    metadata = {"axes": axis_letters(shape) + "S" * len(channels), **(metadata or {})}
    if pixel_size is not None:
        for axis, side in zip("YX", sides(pixel_size), strict=True):
            metadata |= {f"PhysicalSize{axis}": side, f"PhysicalSize{axis}Unit": "µm"}
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        lock, dtype = threading.Lock(), np.dtype(pixels.dtype).newbyteorder("=")
        levels = [_Spooled(each, channels, dtype, spool, lock) for each in level_shapes(shape)]
        fill(levels, partial(cut, pixels))
        with tifffile.TiffWriter(path, bigtiff=spool.seek(0, 2) > 1 << 30, kind="ome") as file:
            for depth, level in enumerate(levels):
                file.write(
                    map(level.packed, grid(level.shape, (TILE, TILE))),
                    shape=level.shape + channels,
                    dtype=dtype,
                    tile=(TILE, TILE),
                    compression="zlib",
                    photometric="rgb" if channels else "minisblack",
                    subifds=None if depth else len(levels) - 1,
                    subfiletype=int(depth > 0),
                    metadata=None if depth else metadata,
                )


class _Spooled:
    """One level's compressed tiles in a scratch file. Slices start at a tile's corner."""

    def __init__(
        self,
        shape: tuple[int, ...],
        channels: tuple[int, ...],
        dtype: np.dtype[np.generic],
        spool: IO[bytes],
        lock: threading.Lock,
    ) -> None:
        self.shape, self._channels, self._dtype = shape, channels, dtype
        self._spool, self._lock = spool, lock
        #: The start and the size of each tile in the spool.
        self._places = np.zeros((*shape[:-2], *(-(-n // TILE) for n in shape[-2:]), 2), np.int64)

    def packed(self, tile: Window) -> bytes:
        start, size = self._places[*tile.plane, tile.top // TILE, tile.left // TILE]
        with self._lock:
            self._spool.seek(start)
            return self._spool.read(size)

    def __setitem__(self, key: Key, block: Array) -> None:
        for index, padded in padded_tiles(key, block, TILE, self._dtype):
            packed = isal_zlib.compress(padded.data, 1)
            with self._lock:
                self._places[index] = self._spool.seek(0, 2), len(packed)
                self._spool.write(packed)

    def __getitem__(self, key: Key) -> Array:
        window = window_of(key)
        out = np.empty((*window.shape, *self._channels), self._dtype)
        for tile in window.split((TILE, TILE)):
            flat = np.frombuffer(isal_zlib.decompress(self.packed(tile)), self._dtype)
            padded = flat.reshape(TILE, TILE, *self._channels)
            out[tile.within(window).slices] = padded[: tile.shape[0], : tile.shape[1]]
        return out

"""Writing labels as tiled, pyramidal OME-TIFF."""

import tempfile
import threading
from pathlib import Path
from typing import IO, Any

import numpy as np
import tifffile
from isal import isal_zlib  # five times as quick on labels as the deflate in imagecodecs

from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.io.legend import Legend
from napari_hueseg.io.pyramid import TILE, fill, level_shapes
from napari_hueseg.pixels.slide import sides
from napari_hueseg.pixels.windows import Window, grid


def write(path: Path, labels: AnyArray, legend: Legend) -> None:
    """Compress tiles on all threads as they are computed, then lay them out in TIFF's order."""
    metadata: dict[str, Any] = {"axes": "YX", "Channel": {"Name": "classes"}}
    if legend.names:
        names = {str(label): name for label, name in enumerate(legend.names, 1)}
        metadata["MapAnnotation"] = {"Namespace": "napari-hueseg/classes", **names}
    if legend.pixel_size is not None:
        for axis, side in zip("YX", sides(legend.pixel_size), strict=True):
            metadata |= {f"PhysicalSize{axis}": side, f"PhysicalSize{axis}Unit": "µm"}
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        lock = threading.Lock()
        levels = [_Spooled(shape, labels.dtype, spool, lock) for shape in level_shapes(labels)]
        fill(levels, labels)
        with tifffile.TiffWriter(path, bigtiff=spool.seek(0, 2) > 1 << 30, ome=True) as file:
            for depth, level in enumerate(levels):
                file.write(
                    map(level.packed, grid(level.shape, (TILE, TILE))),
                    shape=level.shape,
                    dtype=level.dtype,
                    tile=(TILE, TILE),
                    compression="zlib",
                    photometric="minisblack",
                    subifds=None if depth else len(levels) - 1,
                    subfiletype=int(depth > 0),
                    metadata=None if depth else metadata,
                )


class _Spooled:
    """One level's compressed tiles in a scratch file. Slices start at a tile's corner."""

    def __init__(
        self, shape: tuple[int, ...], dtype: Any, spool: IO[bytes], lock: threading.Lock
    ) -> None:
        self.shape, self.dtype, self._spool, self._lock = shape, dtype, spool, lock
        self._places = np.zeros((*(-(-side // TILE) for side in shape), 2), np.int64)

    def packed(self, tile: Window) -> bytes:
        start, size = self._places[tile.top // TILE, tile.left // TILE]
        with self._lock:
            self._spool.seek(start)
            return self._spool.read(size)

    def __setitem__(self, key: tuple[slice, slice], block: Array) -> None:
        window = _window(key)
        for tile in window.split((TILE, TILE)):
            padded = np.zeros((TILE, TILE), self.dtype)
            padded[: tile.shape[0], : tile.shape[1]] = block[tile.within(window).slices]
            packed = isal_zlib.compress(padded.data, 1)
            with self._lock:
                self._places[tile.top // TILE, tile.left // TILE] = (
                    self._spool.seek(0, 2),
                    len(packed),
                )
                self._spool.write(packed)

    def __getitem__(self, key: tuple[slice, slice]) -> Array:
        window = _window(key)
        out = np.empty(window.shape, self.dtype)
        for tile in window.split((TILE, TILE)):
            padded = np.frombuffer(isal_zlib.decompress(self.packed(tile)), self.dtype)
            rows, columns = tile.shape
            out[tile.within(window).slices] = padded.reshape(TILE, TILE)[:rows, :columns]
        return out


def _window(key: tuple[slice, slice]) -> Window:
    return Window(key[0].start, key[0].stop, key[1].start, key[1].stop)

"""Decoded tiles, kept so that neighbouring bands of a slide share those under their halos."""

import threading
from collections.abc import Callable, Hashable

from cachetools import FIFOCache

from napari_hueseg.core.threads import THREADS
from napari_hueseg.core.types import Array

#: The tallest tiles of which the cache holds two rows across each thread's block.
BAND = 512

_tiles: FIFOCache[Hashable, Array] = FIFOCache(THREADS * (16 << 20), lambda tile: tile.nbytes)
_lock = threading.Lock()


def get(key: Hashable, decode: Callable[[], Array]) -> Array:
    """A tile that is kept, or else the decoded one."""
    with _lock:
        if key in _tiles:
            return _tiles[key]
    if (tile := decode()).nbytes <= _tiles.maxsize:
        with _lock:
            _tiles[key] = tile
    return tile

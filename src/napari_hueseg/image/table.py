"""A table from colour to class, so that each colour is classified once however often it occurs."""

import threading
from collections.abc import Callable

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

_PENDING = 255


class ColourTable:
    """Remembers ``classify``, which maps (3, n) float32 RGB to labels of 1 to 254.

    Entries are filled when a colour is first met, so a small image pays only for its own colours.
    The lowest ``drop`` bits of each channel are ignored.
    """

    def __init__(self, classify: Callable[[Array], Array], drop: int) -> None:
        self._classify = classify
        self._drop = drop
        self._table = np.zeros(1 << 3 * (8 - drop), np.uint8)
        self._filling = threading.Lock()

    def __call__(self, rgb: Array) -> Array:
        """Labels for contiguous (h, w, 3) uint8 colours."""
        out = np.empty(rgb.shape[:2], np.uint8)
        flat = out.reshape(-1)
        places, keys = _look_up(rgb.reshape(-1), np.uint32(self._drop), self._table, flat)
        if len(places):
            with self._filling:
                new, colours = _claim(keys, self._drop, self._table)
                try:
                    for start in range(0, len(new), 1 << 16):
                        part = slice(start, start + (1 << 16))
                        self._table[new[part]] = self._classify(colours[:, part])
                except BaseException:
                    self._table[new] = 0
                    raise
            _fill(places, keys, self._table, flat)
        return out


@kernel
def _look_up(rgb: Array, drop: np.uint32, table: Array, out: Array) -> tuple[Array, Array]:
    """Write the known labels. Return the places and keys of the colours that are not yet known."""
    places, missing = np.empty(out.size, np.uint32), np.empty(out.size, np.uint32)
    count = 0
    keys = np.empty(256, np.uint32)
    shift = np.uint32(drop & 7)
    bits = np.uint32((8 - shift) & 15)
    for start in range(0, out.size, 256):
        labels, pixels = out[start : start + 256], rgb[3 * start :]
        for i in range(labels.size):
            red, green = np.uint32(pixels[3 * i] >> shift), np.uint32(pixels[3 * i + 1] >> shift)
            upper = np.uint32(np.uint32(red << bits) | green)
            keys[i] = np.uint32(upper << bits) | np.uint32(pixels[3 * i + 2] >> shift)
        for i in range(labels.size):
            labels[i] = table[keys[i]]
        worst = np.uint8(0)
        for i in range(labels.size):
            worst = max(worst, np.uint8(labels[i] - 1))  # both 0 and _PENDING end up on top
        if worst >= _PENDING - 1:
            for i in range(labels.size):
                places[count], missing[count] = start + i, keys[i]
                count += int(np.uint8(labels[i] - 1) >= _PENDING - 1)
    return places[:count], missing[:count]


@kernel
def _claim(keys: Array, drop: int, table: Array) -> tuple[Array, Array]:
    """The distinct keys that nobody has classified, and the colours at their middles."""
    new = np.empty(keys.size, np.uint32)
    count = 0
    for key in keys:
        if table[key] == 0:
            table[key] = _PENDING
            new[count] = key
            count += 1
    bits = 8 - drop
    colours = np.empty((3, count), np.float32)
    for channel in range(3):
        for i in range(count):
            level = (new[i] >> (2 - channel) * bits) & ((1 << bits) - 1)
            colours[channel, i] = (level << drop) + ((1 << drop) - 1) / 2
    return new[:count], colours


@kernel
def _fill(places: Array, keys: Array, table: Array, out: Array) -> None:
    for i in range(places.size):
        out[places[i]] = table[keys[i]]

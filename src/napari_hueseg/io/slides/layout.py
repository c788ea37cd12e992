"""The limits, lazy levels and orientation that all formats share."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.types import Array
from napari_hueseg.image.lazy import BLOCK, LazyArray
from napari_hueseg.image.source import MAX_PIXELS, check_size
from napari_hueseg.image.windows import Window

#: The limit for formats that can only be decoded whole.
MAX_WHOLE_PIXELS = 500 * 10**6

_AXES = {"Z": "focal planes", "T": "time points", "M": "tiles that are not stitched"}
#: For each EXIF orientation: swap the stored axes, then flip the rows, then flip the columns?
_TURNS = {
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


def check_whole(shape: tuple[int, ...]) -> None:
    """Refuse an (H, W) image that is too large to decode in one piece."""
    check_size(shape, MAX_WHOLE_PIXELS, "Save it as a tiled TIFF, which can be far larger.")


def check_one_plane(sizes: Mapping[str, int]) -> None:
    """Refuse a file with any long axis besides rows, columns and colour."""
    for axis, size in sizes.items():
        if size > 1 and axis not in ("Y", "X", "C", "S"):
            raise HuesegError(
                f"it is a stack of {size} {_AXES.get(axis, 'planes')}, not one image. "
                "Save the plane that you need, or save the stack as a TIFF of RGB planes."
            )


def lazy_level(
    path: Path,
    shape: tuple[int, ...],
    dtype: np.dtype[np.generic],
    samples: int,
    read: Callable[[Window], Array],
    band: int = BLOCK[0],
) -> LazyArray:
    """An (..., H, W, samples) level whose errors name its file. It pickles if ``read`` does."""
    check_size(shape, MAX_PIXELS, "Save a smaller part of it.")
    return LazyArray(shape, dtype, partial(_naming_file, path, read), (samples,), band=band)


def upright[A: (Array, LazyArray)](stored: A, orientation: int) -> A:
    """An (H, W, ...) NumPy array, or a lazy image or stack, as a picture viewer shows it."""
    if orientation not in _TURNS:
        return stored
    if isinstance(stored, np.ndarray):
        return _turned(stored, orientation)
    shape: tuple[int, ...] = upright_pair(stored.plane_shape[-2:], orientation)
    compute = partial(_turned_window, stored, shape, orientation)
    return replace(stored, plane_shape=(*stored.plane_shape[:-2], *shape), compute=compute)


def upright_pair(pair: tuple[int, ...], orientation: int) -> tuple[int, ...]:
    """A stored (H, W) shape as it is once the picture is upright."""
    return pair[::-1] if swaps_axes(orientation) else pair


def upright_points(points: Array, shape: tuple[int, ...], orientation: int) -> Array:
    """Where (n, 2) points of x and y in the stored pixels lie in an upright (H, W) picture."""
    swap, flip_rows, flip_columns = _TURNS.get(orientation, (False, False, False))
    points = points[:, ::-1] if swap else points
    return np.where([flip_columns, flip_rows], shape[::-1] - points, points)


def swaps_axes(orientation: int) -> bool:
    """Whether the stored rows are shown as columns."""
    return orientation in _TURNS and _TURNS[orientation][0]


def on_fixed_tiles(read: Callable[[Window], Array], side: int, window: Window) -> Array:
    """A window of a level that a library resamples by where a read starts.

    Reads always start at multiples of ``side``, so a pixel's value does not depend on the window.
    """
    rows: dict[int, list[Array]] = {}
    for part in window.split((side, side)):
        tile = part._replace(top=part.top // side * side, left=part.left // side * side)
        rows.setdefault(part.top, []).append(read(tile)[part.within(tile).slices])
    return np.vstack([np.hstack(row) for row in rows.values()])


def _naming_file(path: Path, read: Callable[[Window], Array], window: Window) -> Array:
    with reading(path):
        return read(window)


def _turned(pixels: Array, orientation: int) -> Array:
    swap, flip_rows, flip_columns = _TURNS[orientation]
    pixels = pixels.swapaxes(0, 1) if swap else pixels
    return np.ascontiguousarray(pixels[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1])


def _turned_window(
    stored: LazyArray, shape: tuple[int, ...], orientation: int, window: Window
) -> Array:
    swap, flip_rows, flip_columns = _TURNS[orientation]
    top, bottom, left, right, plane = window
    rows = (shape[0] - bottom, shape[0] - top) if flip_rows else (top, bottom)
    columns = (shape[1] - right, shape[1] - left) if flip_columns else (left, right)
    source = Window(*columns, *rows, plane) if swap else Window(*rows, *columns, plane)
    return _turned(stored.compute(source), orientation)

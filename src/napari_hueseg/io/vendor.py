"""Scanner makers' formats and DICOM slides, through OpenSlide."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_hueseg.base.errors import HuesegError, needing, reading
from napari_hueseg.base.types import Array
from napari_hueseg.io.layout import in_micrometres, pixel_size
from napari_hueseg.pixels.lazy import LazyArray
from napari_hueseg.pixels.slide import Slide
from napari_hueseg.pixels.windows import Window

with needing("slides"):
    import openslide

_TILE = 256


def read(path: Path) -> Slide:
    """RGBA levels of the scanned rectangle, which is also what QuPath's coordinates count from."""
    key = path, path.stat().st_mtime_ns
    slide = _opened(*key)
    known = slide.properties
    left, top = (int(known.get(f"openslide.bounds-{axis}", 0)) for axis in "xy")
    width = int(known.get("openslide.bounds-width", slide.dimensions[0]))
    height = int(known.get("openslide.bounds-height", slide.dimensions[1]))
    levels = [
        LazyArray(
            (max(round(height / factor), 1), max(round(width / factor), 1)),
            np.dtype(np.uint8),
            partial(_colours, key, level, (left, top)),
            (4,),
            (1024, 1024),
        )
        for level, factor in enumerate(slide.level_downsamples)
    ]
    sides = (in_micrometres(known.get(f"openslide.mpp-{axis}"), "µm") for axis in "yx")
    return Slide(levels, pixel_size(*sides))


@lru_cache(maxsize=4)
def _opened(path: Path, _version: int) -> Any:
    try:
        return openslide.OpenSlide(path)
    except openslide.OpenSlideUnsupportedFormatError:
        raise HuesegError("it is damaged, or not a brightfield whole-slide image.") from None


def _colours(key: tuple[Path, int], level: int, origin: tuple[int, int], window: Window) -> Array:
    with reading(key[0]):
        slide = _opened(*key)
        factor = slide.level_downsamples[level]

        def region(part: Window) -> Array:
            corner = origin[0] + round(part.left * factor), origin[1] + round(part.top * factor)
            return np.asarray(slide.read_region(corner, level, part.shape[::-1]))

        if factor % 1 == 0:
            return region(window)
        # OpenSlide resamples by where a read starts, so reads must always start at the same places.
        out = np.empty((*window.shape, 4), np.uint8)
        for part in window.split((_TILE, _TILE)):
            tile = part._replace(top=part.top // _TILE * _TILE, left=part.left // _TILE * _TILE)
            out[part.within(window).slices] = region(tile)[part.within(tile).slices]
        return out

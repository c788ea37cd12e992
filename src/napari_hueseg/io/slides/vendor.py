"""Scanner makers' formats and DICOM slides, through OpenSlide."""

from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import tifffile

from napari_hueseg.core.errors import HuesegError, needing, reading
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.windows import Window
from napari_hueseg.io.slides.calibration import calibration
from napari_hueseg.io.slides.channels import Channel, is_fluorescence
from napari_hueseg.io.slides.layout import check_one_plane, on_fixed_tiles
from napari_hueseg.io.slides.scenes import FileVersion, Scene

with needing("slides"):
    import openslide

_TILE = 256
_FILTER_SET = 65434


def scenes(path: Path) -> list[Scene]:
    """RGBA levels of the scanned rectangle, which is also what QuPath's coordinates count from."""
    if path.suffix.lower() == ".ndpi":
        _check_hamamatsu(path)
    version = FileVersion.of(path)
    slide = _opened(version)
    known = slide.properties
    left, top = (int(known.get(f"openslide.bounds-{axis}", 0)) for axis in "xy")
    width = int(known.get("openslide.bounds-width", slide.dimensions[0]))
    height = int(known.get("openslide.bounds-height", slide.dimensions[1]))
    levels: list[AnyArray] = [
        LazyArray(
            (max(round(height / factor), 1), max(round(width / factor), 1)),
            np.dtype(np.uint8),
            partial(_colours, version, level, (left, top)),
            (4,),
            (1024, 1024),
        )
        for level, factor in enumerate(slide.level_downsamples)
    ]
    size = calibration(known.get("openslide.mpp-y"), known.get("openslide.mpp-x"))
    return [Scene("", (height, width), size, partial(Slide, levels))]


def _check_hamamatsu(path: Path) -> None:
    """OpenSlide would show one of several focal planes, or a dye, as a brightfield slide."""
    with tifffile.TiffFile(path) as file:
        scan, dye = file.series[0], file.pages.first.tags.valueof(_FILTER_SET)
        check_one_plane(dict(zip(scan.axes, scan.shape, strict=True)))
    if dye and is_fluorescence([Channel(dye, fluorescent=True)], np.dtype(np.uint8)):
        raise HuesegError(
            f"it is one channel of a fluorescence scan ({dye}). Export all its channels as one "
            "OME-TIFF."
        )


@lru_cache(maxsize=4)
def _opened(version: FileVersion) -> openslide.OpenSlide:
    try:
        return openslide.OpenSlide(version.path)
    except openslide.OpenSlideUnsupportedFormatError:
        raise HuesegError("it is damaged, or not a brightfield whole-slide image.") from None


def _colours(version: FileVersion, level: int, origin: tuple[int, int], window: Window) -> Array:
    with reading(version.path):
        slide = _opened(version)
        factor = slide.level_downsamples[level]

        def region(part: Window) -> Array:
            corner = origin[0] + round(part.left * factor), origin[1] + round(part.top * factor)
            return np.asarray(slide.read_region(corner, level, part.shape[::-1]))

        return region(window) if factor % 1 == 0 else on_fixed_tiles(region, _TILE, window)

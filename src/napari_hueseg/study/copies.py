"""Keeping a copy of an image from the viewer, if no file has its pixels."""

from pathlib import Path

import numpy as np
import tifffile

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import whole_file
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import Window, grid, whole
from napari_hueseg.io.slides.opening import open_image
from napari_hueseg.study.places import free_name

_TILE = 512


def is_in_file(slide: Slide, file: Path, scene: str | None) -> bool:
    """Whether a file has the pixels that the viewer shows."""
    try:
        return _is_same(Source.of(slide.levels[0]), Source.of(open_image(file, scene).levels[0]))
    except HuesegError:  # such as a file that another plugin has read
        return False


def write(slide: Slide, study: Path, title: str) -> Path:
    """Save an image in a study's folder, and return the new file."""
    slide.check_one_plane()
    name = free_name(title, lambda name: (study / "images" / f"{name}.tif").exists())
    _write(file := study / "images" / f"{name}.tif", Source.of(slide.levels[0]))
    return file


def _is_same(shown: Source, stored: Source) -> bool:
    """A lazy image is judged by its middle. Decoders may differ by a few levels."""
    if shown.shape != stored.shape:
        return False
    y, x = (side // 2 for side in shown.shape)
    middle = Window(y - _TILE, y + _TILE, x - _TILE, x + _TILE).clipped(whole(shown.shape))
    for window in [middle] if shown.lazy or stored.lazy else grid(shown.shape, (2048, 2048)):
        a, b = shown.read(window).rgb, stored.read(window).rgb
        if (np.maximum(a, b) - np.minimum(a, b)).max() > 8:
            return False
    return True


def _write(file: Path, source: Source) -> None:
    """As 8-bit RGB, with alpha if any pixel may be transparent or NaN."""
    has_alpha = source.data.shape[-1] == 4 or source.data.dtype.kind == "f"

    def tile(window: Window) -> np.ndarray:
        rgb, valid = source.read(window)
        alpha = np.broadcast_to(True if valid is None else valid, window.shape) * np.uint8(255)
        return np.dstack([rgb, alpha]) if has_alpha else rgb

    with whole_file(file) as draft:
        tifffile.imwrite(
            draft,
            map(tile, grid(source.shape, (_TILE, _TILE))),
            shape=(*source.shape, 3 + has_alpha),
            dtype=np.uint8,
            tile=(_TILE, _TILE),
            photometric="rgb",
            compression="zstd",
        )

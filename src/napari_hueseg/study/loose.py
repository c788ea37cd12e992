"""Taking an image from the viewer into a study, with a copy if no file has its pixels."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import tifffile

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import whole_file
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import Window, grid, whole
from napari_hueseg.io.slides.opening import open_image
from napari_hueseg.study.model import SlideEntry, checked
from napari_hueseg.study.places import free_name, place_of
from napari_hueseg.study.study import Study

IMAGES = "images"
#: A larger image that has no file is not copied. Its marks are kept, and the study asks for it.
MAX_COPIED_PIXELS = 500 * 10**6
_TILE = 512


def adopt(study: Study, title: str, slide: Slide, file: Path | None, scene: str | None) -> str:
    """Add an image without reading it, and return its name. ``keep_pixels`` completes this."""
    if file is not None and file.exists():
        with suppress(HuesegError):  # such as a file with several scenes, from another reader
            if (name := study.add(file, scene=scene)) not in study.attached:
                study.attached[name] = slide
                return name
    with study.store.changing():
        name, order = free_name(title, study.store.taken), study.store.next_order()
        place = place_of(_copy_of(study, name), study.folder)
        study.store.save(checked(SlideEntry, name=name, order=order, image=place))
    study.attached[name] = slide
    return name


def keep_pixels(study: Study, name: str, slide: Slide) -> None:
    """Make sure that a slide's file has the pixels that the viewer shows."""
    source, file = Source.of(slide.levels[0]), study.path(name)
    with suppress(HuesegError):
        if _is_same(source, Source.of(open_image(file, study.entry(name).scene).levels[0])):
            return
    if math.prod(source.shape) <= MAX_COPIED_PIXELS:
        _write(file := _copy_of(study, name), source)
        study.change(name, image=place_of(file, study.folder), scene=None)


def _copy_of(study: Study, name: str) -> Path:
    return study.folder / IMAGES / f"{name}.tif"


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

"""The image stage: knowing a slide by its pixels, and finding the file that has them."""

import hashlib
import math
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.errors import HuesegError, describe
from napari_hueseg.fluorescence.ground import is_fluorescence
from napari_hueseg.image.lazy import BLOCK, cut
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.windows import Window, grid, whole
from napari_hueseg.io.slides.opening import open_image, slide_files
from napari_hueseg.study.keys import key_of
from napari_hueseg.study.model import ImageId, SlideEntry
from napari_hueseg.study.places import paths_of, shown
from napari_hueseg.study.results import Sighting

#: A larger image is known by a grid of patches. Stored keys depend on these three.
_ALL_PIXELS, _PATCHES, _PATCH = 1 << 24, 12, 128


class Found(NamedTuple):
    """A slide's file, and what is in it now."""

    path: Path
    #: Empty if the file is missing.
    stamp: str = ""
    #: None if it is missing, or cannot be read.
    sighting: Sighting | None = None
    #: Whether it holds the image that the slide is known by.
    is_same: bool = False
    error: str = ""


def find(entry: SlideEntry, folder: Path, known: Sighting | None) -> Found:
    """The file that has a slide's pixels, or else whatever is where that last was."""
    for path in paths_of(entry.file, folder):
        found = look_at(path, entry.scene, entry.image, known)
        if found.is_same:
            break
    return found


def look_at(
    path: Path, scene: str | None, wanted: ImageId | None, known: Sighting | None = None
) -> Found:
    """Pixels are read only if the file's sizes and dates are not the ``known`` ones."""
    if known is None or stamp_of(path, known.has_parts) != known.stamp:
        if not (stamp := stamp_of(path)):
            return Found(path)
        try:
            known = _sighting(path, scene, stamp)
        except HuesegError as error:
            return Found(path, stamp, None, wanted is None, shown(describe(error)))
    key = _bytes_key(path, known.stamp) if wanted and wanted.of_bytes else known.image.key
    return Found(path, known.stamp, known, wanted is None or key == wanted.key)


def stamp_of(path: Path, has_parts: bool = True) -> str:
    """Changes whenever a slide's files are written to or replaced. Empty if it is missing."""
    try:
        stats = [file.stat() for file in (slide_files(path) if has_parts else [path])]
    except OSError:
        return ""
    return key_of([(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]) if stats else ""


def identify(slide: Slide, scene: str | None) -> ImageId:
    """What an image is known by."""
    slide.check_one_plane()
    shape = slide.shape[0], slide.shape[1]
    found = hashlib.sha256(key_of(shape, scene).encode())
    for plane in [channel.levels[0] for channel in slide.channels] or slide.levels[:1]:
        for window in _sample(shape):
            found.update(np.ascontiguousarray(cut(plane, window)))
    return ImageId(
        key=found.hexdigest()[:16],
        shape=shape,
        stated_size=slide.pixel_size,
        fluorescence=is_fluorescence(slide),
    )


def _sample(shape: tuple[int, ...]) -> list[Window]:
    if math.prod(shape) <= _ALL_PIXELS:
        return grid(shape, (max(math.prod(BLOCK) // shape[1], 1), shape[1]))
    tops, lefts = (
        [(2 * i + 1) * side // (2 * _PATCHES) // _PATCH * _PATCH for i in range(_PATCHES)]
        for side in shape
    )
    return [Window(y, y + _PATCH, x, x + _PATCH).clipped(whole(shape)) for y in tops for x in lefts]


@lru_cache(maxsize=1 << 14)
def _sighting(path: Path, scene: str | None, stamp: str) -> Sighting:
    image = identify(open_image(path, scene), scene)
    return Sighting(stamp=stamp, image=image, has_parts=slide_files(path) != [path])


@lru_cache(maxsize=1 << 14)
def _bytes_key(path: Path, stamp: str) -> str:
    """What a study of version 1 knew a slide by: up to 64 MiB, spread evenly over its files."""
    sizes = {file: file.stat().st_size for file in slide_files(path)}
    total, block = sum(sizes.values()), 1 << 16
    found = hashlib.sha256(b"%d" % total)
    for file, size in sizes.items():
        with file.open("rb") as stream:
            for start in range(0, size, max(total >> 10, block)):
                stream.seek(start)
                found.update(stream.read(block))
    return found.hexdigest()[:16]

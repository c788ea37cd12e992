"""Olympus and Evident VSI, whose pixels lie in a folder beside the file.

slideio ends its process on some damaged files, so it runs only in a child process.
"""

import sys
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from napari_hueseg.core.errors import HuesegError, needing
from napari_hueseg.core.types import Array, PixelSize
from napari_hueseg.image.lazy import BLOCK
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.windows import Window
from napari_hueseg.io.slides import child_process, layout, olympus_tiles
from napari_hueseg.io.slides.calibration import calibration
from napari_hueseg.io.slides.channels import ALPHA, Channel
from napari_hueseg.io.slides.olympus_tiles import Tiles
from napari_hueseg.io.slides.samples import slide_of
from napari_hueseg.io.slides.scenes import FileVersion, Scene
from napari_hueseg.io.slides.tile_cache import BAND

if TYPE_CHECKING:
    import slideio


class _Image(NamedTuple):
    """What slideio knows of a scene."""

    name: str
    #: (H, W) of each level.
    shapes: list[tuple[int, int]]
    pixel_size: PixelSize
    sizes: dict[str, int]
    channels: list[Channel]
    dtype: np.dtype[np.generic]


def scenes(path: Path) -> list[Scene]:
    """Each scanned region, and the overview."""
    if sys.version_info >= (3, 15) and not find_spec("slideio"):
        raise HuesegError(
            "VSI needs slideio, which has no build for this Python. Install napari-hueseg with the "
            "[slides] extra on Python 3.14, or export the slide as OME-TIFF."
        )
    with needing("slides"):
        if not find_spec("slideio"):
            raise ImportError("VSI needs slideio")
    files = path.with_name(f"_{path.stem}_").glob("*/frame*.ets")
    ordered = tuple(map(FileVersion.of, sorted(files, key=lambda file: (len(str(file)), file))))
    version, unused = FileVersion.of(path), [olympus_tiles.tiles_in(file) for file in ordered]
    found = []
    for index, image in enumerate(_images(version, ordered)):
        if tiles := next((each for each in unused if each.fit(image.shapes[0])), None):
            unused.remove(tiles)
        read = partial(_slide, version, index, image, tiles)
        found.append(Scene(image.name, image.shapes[0], image.pixel_size, read))
    return found


def _slide(version: FileVersion, index: int, image: _Image, tiles: Tiles | None) -> Slide:
    layout.check_one_plane(image.sizes)
    # slideio reads a picture that lies in the .vsi itself, and channels with tiles of their own.
    if tiles is None or tiles.shape[2] != len(image.channels):
        channels, band = image.channels, BLOCK[0]
        read = partial(_samples_from_child, version, index)
    else:
        channels, band = image.channels + [ALPHA] * tiles.has_gaps, BAND
        read = partial(olympus_tiles.read, tiles.file, image.dtype)
    levels = [
        layout.lazy_level(
            version.path, shape, image.dtype, len(channels), partial(read, depth), band
        )
        for depth, shape in enumerate(image.shapes)
    ]
    return slide_of(levels, channels)


@lru_cache(maxsize=16)
def _images(version: FileVersion, _tile_files: tuple[FileVersion, ...]) -> list[_Image]:
    return child_process.call(_described, version)


def _described(version: FileVersion) -> list[_Image]:
    _opened.cache_clear()  # its folder may have changed
    found = []
    for scene in _opened(version)[1]:
        sizes = [scene.get_zoom_level_info(depth).size for depth in range(scene.num_zoom_levels)]
        image = _Image(
            scene.name,
            [(size.height, size.width) for size in sizes] or [scene.size[::-1]],
            calibration(scene.resolution[1], scene.resolution[0], "m"),
            {"Z": scene.num_z_slices, "T": scene.num_t_frames},
            [Channel(scene.get_channel_name(i)) for i in range(scene.num_channels)],
            np.dtype(scene.get_channel_data_type(0)),
        )
        found.append(image)
    _opened.cache_clear()  # Windows cannot move a file that is open
    return found


def _samples_from_child(version: FileVersion, index: int, depth: int, window: Window) -> Array:
    return child_process.call(_samples, version, index, depth, window)


def _samples(version: FileVersion, index: int, depth: int, window: Window) -> Array:
    _slide, images = _opened(version)
    box = window.left, window.top, *window.shape[::-1]
    return np.atleast_3d(np.asarray(images[index].read_block_from_level(depth, box)))


@lru_cache(maxsize=1)
def _opened(version: FileVersion) -> tuple[slideio.Slide, list[slideio.Scene]]:
    """The slide, which must outlive its scenes, and the scenes."""
    import slideio

    path = version.path
    slide = slideio.open_slide(str(path), "VSI")
    if not slide.num_scenes:
        raise HuesegError(f"its pixels are missing. Keep the folder _{path.stem}_ beside it.")
    return slide, [slide.get_scene(index) for index in range(slide.num_scenes)]

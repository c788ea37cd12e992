"""Olympus and Evident VSI, whose pixels lie in a folder beside the file."""

import sys
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from napari_hueseg.core.errors import HuesegError, needing
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.windows import Window
from napari_hueseg.io.slides import layout
from napari_hueseg.io.slides.calibration import calibration
from napari_hueseg.io.slides.channels import Channel
from napari_hueseg.io.slides.scenes import FileVersion, Scene

if sys.version_info >= (3, 15) and not find_spec("slideio"):
    raise HuesegError(
        "VSI needs slideio, which has no build for this Python. Install napari-hueseg with the "
        "[slides] extra on Python 3.14, or export the slide as OME-TIFF."
    )
with needing("slides"):
    import slideio


def scenes(path: Path) -> list[Scene]:
    """Each scanned region, and the overview."""
    version = FileVersion.of(path)
    found = []
    for index, scene in enumerate(_opened(version)[1]):
        size = calibration(scene.resolution[1], scene.resolution[0], "m")
        found.append(Scene(scene.name, scene.size[::-1], size, partial(_levels, version, index)))
    return found


@lru_cache(maxsize=2)
def _opened(version: FileVersion) -> tuple[Any, list[Any]]:
    """The slide, which must outlive its scenes, and the scenes."""
    path = version.path
    slide = slideio.open_slide(str(path), "VSI")
    if not slide.num_scenes:
        raise HuesegError(f"its pixels are missing. Keep the folder _{path.stem}_ beside it.")
    return slide, [slide.get_scene(index) for index in range(slide.num_scenes)]


def _levels(version: FileVersion, index: int) -> list[AnyArray]:
    scene = _opened(version)[1][index]
    layout.check_one_plane({"Z": scene.num_z_slices, "T": scene.num_t_frames})
    channels = [Channel(scene.get_channel_name(i)) for i in range(scene.num_channels)]
    dtype = np.dtype(scene.get_channel_data_type(0))
    sizes = [scene.get_zoom_level_info(depth).size for depth in range(scene.num_zoom_levels)]
    return [
        layout.colour_level(
            version.path,
            (size.height, size.width),
            dtype,
            channels,
            partial(_planes, version, index, depth),
        )
        for depth, size in enumerate(sizes)
    ]


def _planes(version: FileVersion, index: int, depth: int, window: Window) -> list[Array]:
    _slide, images = _opened(version)
    box = window.left, window.top, *window.shape[::-1]
    pixels = images[index].read_block_from_level(depth, box)
    return list(np.moveaxis(np.atleast_3d(pixels), 2, 0))

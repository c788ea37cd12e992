"""Nikon ND2."""

from functools import partial
from pathlib import Path

import numpy as np

from napari_hueseg.core.errors import needing
from napari_hueseg.core.types import Array
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.io.slides import layout
from napari_hueseg.io.slides.calibration import calibration
from napari_hueseg.io.slides.channels import BGR, Channel
from napari_hueseg.io.slides.samples import slide_of
from napari_hueseg.io.slides.scenes import Scene

with needing("slides"):
    import nd2


def scenes(path: Path) -> list[Scene]:
    """Each stage position."""
    with nd2.ND2File(path) as file:
        sizes, dtype, described = dict(file.sizes), file.dtype, file.metadata.channels or []
        points = [p for e in file.experiment if e.type == "XYPosLoop" for p in e.parameters.points]
        # Only an uncompressed frame can be read in parts.
        packed = file.is_legacy or file.attributes.compressionType in ("lossless", "lossy")
        shape = file.attributes.heightPx, file.attributes.widthPx or 1
        channels = list(BGR) * len(described) if file.is_rgb else [*map(_channel, described)]
    volume = described[0].volume
    width, height, _ = volume.axesCalibration
    size = calibration(height, width) if all(volume.axesCalibrated[:2]) else None

    def slide(position: int) -> Slide:
        layout.check_one_plane(sizes | {"P": 1})
        read = partial(_samples, path, shape, position)
        level = layout.lazy_level(path, shape, dtype, len(channels), read)
        if packed:
            layout.check_whole(shape)
        return slide_of([level.compute(whole(shape)) if packed else level], channels)

    names = [point.name or "" for point in points][: sizes.get("P", 1)] or [""]
    return [Scene(name, shape, size, partial(slide, i), channels) for i, name in enumerate(names)]


def _channel(channel: nd2.structures.Channel) -> Channel:
    fluorescent = "fluorescence" in channel.microscope.modalityFlags
    return Channel(channel.channel.name, channel.channel.color[:3], fluorescent)


def _samples(path: Path, shape: tuple[int, int], position: int, window: Window) -> Array:
    with nd2.ND2File(path) as file:
        # (channels, H, W, samples), which the library gives without its axes of length 1
        frame = file.read_frame(position).reshape(-1, *shape, file.components_per_channel)
        part = np.concatenate(frame[:, *window.slices], axis=2)
        del frame  # it maps the file
    return part

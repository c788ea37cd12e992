"""Leica LIF, whose images lie uncompressed in the file and are read where they are."""

from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from PIL import ImageColor

from napari_hueseg.core.errors import HuesegError, needing
from napari_hueseg.core.types import Array
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.windows import Window
from napari_hueseg.io.slides import layout
from napari_hueseg.io.slides.calibration import calibration
from napari_hueseg.io.slides.channels import RGB, Channel
from napari_hueseg.io.slides.samples import slide_of
from napari_hueseg.io.slides.scenes import Scene

with needing("slides"):
    import liffile

_DESCRIPTION = "Data/Image/ImageDescription"
_AXES = {"1": "X", "2": "Y", "3": "Z", "4": "T", "10": "M"}
#: A colour camera's channels, by their tag. All others are grey, whatever they are shown in.
_PRIMARIES = dict(zip("123", RGB, strict=True))


def scenes(path: Path) -> list[Scene]:
    """Each image of the project."""
    with liffile.LifFile(path) as file:
        images = [image for image in file.images if not image.is_flim]
        try:
            return [_scene(path, image) for image in images]
        except KeyError:
            raise HuesegError("it is truncated: an image is missing. Copy it again.") from None


def _scene(path: Path, image: liffile.LifImageABC) -> Scene:
    axes = {
        _AXES.get(axis.attrib["DimID"], axis.attrib["DimID"]): axis.attrib
        for axis in image.xml_element.findall(f"{_DESCRIPTION}/Dimensions/*")
    }
    stored = image.xml_element.findall(f"{_DESCRIPTION}/Channels/*")
    channels = [_channel(each, len(stored)) for each in stored]
    sizes = {name: int(axis["NumberOfElements"]) for name, axis in axes.items()}
    shape = sizes.get("Y", 1), sizes.get("X", 1)
    # An axis's length runs from the centre of its first pixel to the centre of its last.
    height, width = (
        abs(float(axes[name]["Length"])) / (side - 1) if side > 1 else None
        for name, side in zip("YX", shape, strict=True)
    )
    block = image.memory_block

    def slide() -> Slide:
        layout.check_one_plane(sizes)
        if block.offset + block.size > path.stat().st_size:
            raise HuesegError("it is truncated: part of the image is missing. Copy it again.")
        starts = [block.offset + int(each.attrib["BytesInc"]) for each in stored]
        strides = int(axes["Y"]["BytesInc"]), int(axes["X"]["BytesInc"])
        read = partial(_samples, path, shape, image.dtype, starts, strides)
        return slide_of(
            [layout.lazy_level(path, shape, image.dtype, len(starts), read, 512)], channels
        )

    unit = axes.get("X", {}).get("Unit")
    return Scene(image.path, shape, calibration(height, width, unit), slide, channels)


def _channel(channel: Element, count: int) -> Channel:
    if primary := _PRIMARIES.get(channel.attrib["ChannelTag"]):
        return primary
    table = channel.attrib["LUTName"]
    colour = ImageColor.getrgb(table) if table.lower() in ImageColor.colormap else None
    name = channel.findtext("ChannelProperty[Key='DyeName']/Value", "").rpartition("/")[2]
    return Channel(name or table, colour, count > 1 or len(set(colour or ())) > 1)


def _samples(
    path: Path,
    shape: tuple[int, int],
    dtype: np.dtype[np.generic],
    starts: list[int],
    strides: tuple[int, int],
    window: Window,
) -> Array:
    """liffile would load a whole colour image, to put its channels in order."""
    file = np.memmap(path, np.uint8, "r")
    return np.dstack([np.ndarray(shape, dtype, file, at, strides)[window.slices] for at in starts])

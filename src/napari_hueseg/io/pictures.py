"""Everyday images, which Pillow reads whole and writes."""

import json
import threading
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, PngImagePlugin, UnidentifiedImageError

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.io.layout import as_colour, check_one_plane, check_whole, from_dpi
from napari_hueseg.io.legend import Legend
from napari_hueseg.pixels.slide import Slide, sides
from napari_hueseg.pixels.source import check_size

MAX_PNG_PIXELS = 250 * 10**6

_lifting_limit = threading.Lock()


def read(path: Path) -> Slide:
    """The colours and orientation that a picture viewer shows."""
    with _opened(path) as picture:
        check_whole((picture.height, picture.width))
        if picture.format != "MPO":  # a camera's further frames are previews
            check_one_plane({"T": getattr(picture, "n_frames", 1)})
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
        across, down = map(float, picture.info.get("dpi", (0, 0)))
        size = from_dpi(down, across) if orientation > 4 else from_dpi(across, down)
        if orientation == 1 and _is_deep_png(picture, path):
            import imagecodecs

            pixels: Array = imagecodecs.png_decode(path.read_bytes())
        else:
            ImageOps.exif_transpose(picture, in_place=True)
            mode = "RGBA" if picture.has_transparency_data else "RGB"
            as_it_is = picture.mode == mode or picture.mode[0] in "IF"
            pixels = np.array(picture if as_it_is else picture.convert(mode))
    return Slide([as_colour(np.atleast_3d(pixels))], size)


def write(path: Path, labels: AnyArray, legend: Legend) -> None:
    """A grey PNG whose values are the labels."""
    check_size(labels.shape, MAX_PNG_PIXELS, "Save it as .ome.tif or .ome.zarr.")
    if labels.dtype.itemsize > 2:
        raise HuesegError("A PNG holds no more than 65,535 labels. Save them as .ome.tif.")
    text = PngImagePlugin.PngInfo()
    text.add_text("classes", json.dumps(dict(enumerate(legend.names, 1))))
    dpi = legend.pixel_size and [25400 / side for side in sides(legend.pixel_size)[::-1]]
    Image.fromarray(np.asarray(labels)).save(path, "PNG", pnginfo=text, dpi=dpi, compress_level=1)


def _opened(path: Path) -> Image.Image:
    """Read the header without Pillow's own size limit, which a stitched section can pass."""
    with _lifting_limit:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path)
        except UnidentifiedImageError:
            raise HuesegError("it is damaged or not an image.") from None
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _is_deep_png(picture: Image.Image, path: Path) -> bool:
    """Pillow keeps only the upper byte of 16-bit colour, which is nearly black for 12-bit data."""
    if picture.format != "PNG":
        return False
    with _opened(path) as header:
        return ";16" in str(getattr(header, "tile")[0].args)  # noqa: B009

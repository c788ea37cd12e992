"""Everyday images, which are read whole."""

import threading
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageOps, PngImagePlugin, UnidentifiedImageError

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array
from napari_hueseg.image.slide import Slide
from napari_hueseg.io.slides import layout
from napari_hueseg.io.slides.calibration import from_dpi
from napari_hueseg.io.slides.channels import Channel
from napari_hueseg.io.slides.samples import slide_of
from napari_hueseg.io.slides.scenes import CLASSES, Scene

_JPEG_END = b"\xff\xd9"

_lifting_limit = threading.Lock()


def scenes(path: Path) -> list[Scene]:
    """The one picture, in the colours and orientation that a picture viewer shows."""
    with opened(path) as picture:
        # Not the PNG class's own method, which decodes all pixels to look for EXIF behind them.
        exif = Image.Image.getexif(picture)
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        shape = layout.upright_pair((picture.height, picture.width), orientation)
        dpi = [float(value) for value in picture.info.get("dpi", (0, 0))]
        size = from_dpi(*(dpi[::-1] if layout.swaps_axes(orientation) else dpi))
        # A camera's further frames are previews.
        frames = 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)
        kind, is_encoded = _quick_kind(picture), picture.mode == "CMYK"
        is_labels = CLASSES in picture.info
        channels = [Channel()] if len(picture.getbands()) == 1 else []

    def slide() -> Slide:
        layout.check_whole(shape)
        layout.check_one_plane({"T": frames})
        data = path.read_bytes() if kind else b""
        # imagecodecs would fill the rest of a truncated JPEG with grey. Pillow refuses it.
        if kind == "JPEG" and data.rstrip(b"\0").endswith(_JPEG_END):
            pixels = layout.upright(imagecodecs.jpeg8_decode(data), orientation)
        elif kind == "PNG":
            pixels = layout.upright(imagecodecs.png_decode(data), orientation)
        else:
            pixels = converted(path)
        return slide_of([np.atleast_3d(pixels)])

    return [Scene("", shape, size, slide, channels, orientation, is_encoded, is_labels=is_labels)]


def converted(path: Path, frame: int = 0) -> Array:
    """A picture that Pillow has to convert, as upright (H, W) grey or (H, W, 2|3|4) samples."""
    with opened(path) as picture:
        picture.seek(frame)
        ImageOps.exif_transpose(picture, in_place=True)
        mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
        mode += "A" * picture.has_transparency_data
        as_it_is = picture.mode == mode or picture.mode[0] in "IF"
        return np.array(picture if as_it_is else picture.convert(mode))


def stored_values(path: Path) -> Array:
    """Upright (H, W) or (H, W, samples) values. Those of a palette image are its indices."""
    with opened(path) as picture:
        layout.check_whole((picture.height, picture.width))
        ImageOps.exif_transpose(picture, in_place=True)
        return np.array(picture)


def opened(path: Path) -> Image.Image:
    """Read the header without Pillow's own size limit, which a stitched section can pass."""
    with _lifting_limit:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path)
        except UnidentifiedImageError:
            raise HuesegError("it is damaged or not an image.") from None
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _quick_kind(picture: Image.Image) -> str | None:
    """The format, if imagecodecs should decode it.

    It takes half of Pillow's time for a JPEG. Of a 16-bit colour PNG, Pillow would keep only the
    upper byte, which is nearly black for 12-bit data.
    """
    if picture.format in ("JPEG", "MPO") and picture.mode in ("RGB", "L"):
        return "JPEG"
    if isinstance(picture, PngImagePlugin.PngImageFile) and ";16" in str(picture.tile[0].args):
        return "PNG"
    return None

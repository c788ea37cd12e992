"""Small pictures of a slide and its mask, for the report."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.color.overlay import class_colours
from napari_hueseg.measure.roles import Roles, roles_by_name
from napari_hueseg.pixels.polygons import Roi
from napari_hueseg.pixels.resample import at_downsample, nearest
from napari_hueseg.pixels.slide import Slide
from napari_hueseg.pixels.windows import whole

SIDE = 560


def previews(
    slide: Slide, labels: Sequence[AnyArray], names: Sequence[str], rois: list[Roi]
) -> tuple[str, str]:
    """The slide, and the slide with its classes tinted and all but the ROIs dimmed."""
    base = slide.levels[0].shape[:2]
    source = at_downsample(slide.levels, (max(base) / SIDE,) * 2)
    rgb = source.read(whole(source.shape)).rgb
    tints = np.zeros((len(names) + 1, 4), np.uint8)
    tints[1:, :3], tints[1:, 3] = class_colours(len(names)), 150
    tints[Roles.of(roles_by_name(names)).background] = 0
    tint = Image.fromarray(tints.take(nearest(labels[-1], source.shape)[...], axis=0))
    overlay = Image.fromarray(rgb)
    overlay.paste(tint, mask=tint)
    pixels = np.array(overlay)
    pixels[~np.any([roi.mask(base, source.shape)[...] for roi in rois], axis=0)] //= 2
    return _jpeg(rgb), _jpeg(pixels)


def _jpeg(rgb: Array) -> str:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=70)
    return base64.b64encode(file.getvalue()).decode()

"""Labels as a grey PNG."""

import json
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray
from napari_hueseg.image.slide import sides
from napari_hueseg.image.source import check_size
from napari_hueseg.io.labels.legend import NOTE, Legend, SavedLabels, names_in
from napari_hueseg.io.slides import pictures
from napari_hueseg.io.slides.scenes import CLASSES

MAX_PIXELS = 250 * 10**6


def read(path: Path) -> SavedLabels:
    """A file that ``write`` made."""
    with pictures.opened(path) as picture:
        known = picture.info
    (scene,) = pictures.scenes(path)
    legend = Legend(names_in(json.loads(known[CLASSES])), scene.pixel_size, scene.shape)
    return SavedLabels([pictures.stored_values(path)], legend.with_note(known.get(NOTE)))


def write(path: Path, labels: AnyArray, legend: Legend) -> None:
    """A grey PNG whose values are the labels."""
    check_size(labels.shape, MAX_PIXELS, "Save it as .ome.tif or .ome.zarr.")
    if labels.dtype.itemsize > 2:
        raise HuesegError("A PNG holds no more than 65,535 labels. Save them as .ome.tif.")
    text = PngImagePlugin.PngInfo()
    text.add_text(CLASSES, json.dumps(dict(enumerate(legend.names, 1))))
    text.add_text(NOTE, legend.note)
    dpi = legend.pixel_size and [25400 / side for side in sides(legend.pixel_size)[::-1]]
    Image.fromarray(np.asarray(labels)).save(path, "PNG", pnginfo=text, dpi=dpi, compress_level=1)

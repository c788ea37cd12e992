"""``save_labels``: the table of output formats."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import numpy as np

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.files import whole_file
from napari_hueseg.base.types import AnyArray, AnyPath, PixelSize
from napari_hueseg.io.legend import Legend
from napari_hueseg.pixels.slide import sides

#: The module of this package that writes each extension.
WRITERS = {
    ".tif": "ome_tiff",
    ".tiff": "ome_tiff",
    ".zarr": "ngff",
    ".png": "pictures",
    ".geojson": "geojson",
}


def save_labels(
    path: AnyPath,
    labels: AnyArray,
    names: Sequence[str] = (),
    pixel_size: PixelSize = None,
    *,
    image_shape: tuple[int, ...] | None = None,
) -> None:
    """Save (H, W) labels, in memory or lazy. The file appears only when it is whole.

    Parameters
    ----------
    path
        Ends in .ome.tif or .ome.zarr for a pyramid, .png for a small image, or .geojson for
        outlines that QuPath reads.
    names
        Label i is ``names[i - 1]``.
    pixel_size
        Micrometres per pixel of ``labels``.
    image_shape
        (H, W) of the full-resolution image, if the labels were made at a coarser one.
    """
    file = check_output(path)
    sides(pixel_size)
    if labels.ndim != 2 or labels.dtype.kind not in "biu" or 0 in labels.shape:
        raise HuesegError(
            f"Labels must be one (H, W) plane of integers, not {labels.dtype} of shape "
            f"{tuple(labels.shape)}. Save a stack with tifffile, or with napari's File menu."
        )
    if labels.dtype.kind != "u" or labels.dtype.itemsize > 4:
        labels = _unsigned(labels)
    legend = Legend(tuple(names), pixel_size, tuple(image_shape or labels.shape)[:2])
    with whole_file(file) as draft:
        import_module(f"napari_hueseg.io.{WRITERS[file.suffix.lower()]}").write(
            draft, labels, legend
        )


def check_output(path: AnyPath) -> Path:
    """Refuse a path that labels cannot be saved to, before any work is done."""
    file = Path(path)
    if file.suffix.lower() not in WRITERS:
        raise HuesegError(
            f"Cannot save labels as {file.name}. End the name in .ome.tif, .ome.zarr, .png or "
            ".geojson."
        )
    if file.is_dir() and any(file.iterdir()) and not (file / "labels" / "classes").is_dir():
        raise HuesegError(f"{file} is a folder with other data in it. Choose another name.")
    return file


def _unsigned(labels: AnyArray) -> AnyArray:
    if int(labels.min()) < 0 or (top := int(labels.max())) >= 2**31:
        raise HuesegError("Labels must be from 0 to 2,147,483,647.")
    return labels.astype(np.min_scalar_type(top))

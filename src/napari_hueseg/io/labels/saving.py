"""Saving labels and images: the table of output formats."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import whole_file
from napari_hueseg.core.types import AnyArray, AnyPath, PixelSize
from napari_hueseg.image.lazy import BLOCK, LazyArray, cut
from napari_hueseg.image.slide import sides
from napari_hueseg.image.windows import grid
from napari_hueseg.io.labels.legend import Legend

#: The module of this package that writes each extension.
WRITERS = {
    ".tif": "ome_tiff",
    ".tiff": "ome_tiff",
    ".zarr": "ngff_labels",
    ".png": "png",
    ".geojson": "outlines",
}
_FOR_STACKS = (".tif", ".tiff", ".zarr")


def save_labels(
    path: AnyPath,
    labels: AnyArray,
    names: Sequence[str] = (),
    pixel_size: PixelSize = None,
    *,
    image_shape: tuple[int, ...] | None = None,
    made_by: Mapping[str, object] | None = None,
) -> None:
    """Save labels, in memory or lazy. The file appears only when it is whole.

    Parameters
    ----------
    path
        Ends in .ome.tif or .ome.zarr for a pyramid, .png for a small image, or .geojson for
        outlines that QuPath reads. An OME-Zarr that holds an image keeps it, and gains the labels.
    labels
        (H, W) integers, or for a pyramid also a (Z, H, W) or (T, Z, H, W) stack of them.
    names
        Label i is ``names[i - 1]``.
    pixel_size
        Micrometres per pixel of ``labels``.
    image_shape
        (H, W) of the full-resolution image, if the labels were made at a coarser one.
    made_by
        The method and its settings, as values that JSON can hold. They are saved with the version.

    Examples
    --------
    >>> import tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_labels(f"{folder}/a.ome.tif", np.array([[1, 2]]), ["bone", "other"], 0.5)
    ...     tifffile.imread(f"{folder}/a.ome.tif").tolist()
    [[1, 2]]
    """
    file = check_output(path)
    kind, shape = file.suffix.lower(), tuple(labels.shape)
    if not 2 <= len(shape) <= 4 or labels.dtype.kind not in "biu" or 0 in shape:
        raise HuesegError(
            "Labels must be an (H, W) plane of integers or a stack with up to two more axes, not "
            f"{labels.dtype} of shape {shape}."
        )
    if len(shape) > 2 and kind not in _FOR_STACKS:
        raise HuesegError(f"A {kind} file holds one plane. Save a stack as .ome.tif or .ome.zarr.")
    if labels.dtype.kind != "u" or labels.dtype.itemsize > 4:
        labels = _unsigned(labels)
    size = None if pixel_size is None else sides(pixel_size)
    legend = Legend(
        tuple(names),
        size[0] if size and size[0] == size[1] else size,
        tuple(int(side) for side in (image_shape or shape[-2:])[:2]),
        made_by or {},
    )
    writer = import_module(f"napari_hueseg.io.labels.{WRITERS[kind]}")
    if kind == ".zarr":  # which may be only a part of the folder
        writer.save(file, labels, legend)
        return
    with whole_file(file) as draft:
        writer.write(draft, labels, legend)


def save_image(path: AnyPath, pixels: AnyArray, pixel_size: PixelSize, *, rgb: bool) -> None:
    """Save (..., H, W) grey or (..., H, W, 3|4) colour pixels as a lossless OME-TIFF pyramid."""
    from napari_hueseg.io.labels.ome_tiff import write_pyramid

    shape = tuple(pixels.shape[: pixels.ndim - rgb])
    if Path(path).suffix.lower() not in (".tif", ".tiff") or len(shape) > 4:
        raise HuesegError("An image is saved as .ome.tif, with up to two axes before its rows.")
    with whole_file(path) as draft:
        write_pyramid(draft, pixels, shape, pixel_size)


def check_output(path: AnyPath) -> Path:
    """Refuse a path that labels cannot be saved to, before any work is done."""
    file = Path(path)
    if file.suffix.lower() not in WRITERS:
        raise HuesegError(
            f"Cannot save labels as {file.name}. End the name in .ome.tif, .ome.zarr, .png or "
            ".geojson."
        )
    if file.is_dir() and file.suffix.lower() != ".zarr":
        raise HuesegError(f"{file} is a folder with other data in it. Choose another name.")
    if file.is_dir():
        from napari_hueseg.io.labels.ngff_labels import host_image

        host_image(file)
    return file


def _unsigned(labels: AnyArray) -> AnyArray:
    if labels.dtype.kind == "b":
        dtype = np.dtype(np.uint8)
    else:
        blocks = (cut(labels, window) for window in grid(tuple(labels.shape), BLOCK))
        ends = [int(end) for block in blocks for end in (block.min(), block.max())]
        if min(ends) < 0 or max(ends) >= 2**31:
            raise HuesegError("Labels must be from 0 to 2,147,483,647.")
        dtype = np.min_scalar_type(max(ends))
    return LazyArray(tuple(labels.shape), dtype, lambda window: cut(labels, window).astype(dtype))

"""Reading masks and labels, whose values must stay as they are stored."""

from importlib import import_module
from pathlib import Path

import numpy as np

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.types import AnyArray, AnyPath, Array
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.windows import Window
from napari_hueseg.io.labels.legend import Legend, SavedLabels
from napari_hueseg.io.slides.formats import image_path, reader_of
from napari_hueseg.io.slides.samples import spread_grid

_LOSSLESS = (".png", ".tif", ".tiff", ".btf", ".bmp", ".gif")
#: The module of this package that reads labels of each format.
_READERS = {"pictures": "png", "tiff": "ome_tiff", "ngff": "ngff_labels"}
#: A grey or palette file with more values than this is taken for a picture.
_MAX_MASK_VALUES = 16


def read_mask(path: AnyPath) -> AnyArray:
    """Read a traced mask or a file of labels.

    Returns
    -------
    array
        (H, W) integers as they are stored, lazy if large. A mask in one colour on black gives that
        colour's brightest value.

    Examples
    --------
    >>> import tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = tifffile.imwrite(f"{folder}/a.tif", np.array([[0, 255]], np.uint8))
    ...     read_mask(f"{folder}/a.tif").tolist()
    [[0, 255]]
    """
    file = image_path(path)
    with reading(file):
        reader = reader_of(file)
        if file.suffix.lower() == ".zarr" and (saved := _read_labels(file)):
            return saved.levels[0]
        if file.suffix.lower() not in _LOSSLESS:
            raise HuesegError("a mask must be a PNG or a TIFF, which keep its values exactly.")
        values = reader.stored_values(file)
        if isinstance(values, np.ndarray):
            return _one_plane(np.atleast_3d(values))

    def compute(window: Window) -> Array:
        with reading(file):
            return _one_plane(values.compute(window))

    dtype = _one_plane(np.zeros((1, 1, 1), values.dtype)).dtype
    return LazyArray(values.plane_shape, dtype, compute)


def saved_labels(path: AnyPath) -> SavedLabels | None:
    """The labels and their legend if ``save_labels`` wrote this file, and otherwise None."""
    file = image_path(path)
    if file.suffix.lower() not in (".png", ".tif", ".tiff", ".zarr"):
        return None
    with reading(file):
        return (
            _read_labels(file) if any(s.is_labels for s in reader_of(file).scenes(file)) else None
        )


def read_if_mask(path: AnyPath) -> SavedLabels | None:
    """Saved labels, or a lossless grey or palette image of a few values. None for a picture."""
    file = image_path(path)
    if (saved := saved_labels(file)) or file.suffix.lower() not in _LOSSLESS:
        return saved
    with reading(file):
        scene, *others = reader_of(file).scenes(file)
        if others or len(scene.channels) != 1:
            return None
    try:
        mask = read_mask(file)
    except HuesegError:  # a stack, or fractions
        return None
    sample = (cut(mask, patch).ravel() for patch in spread_grid(scene.shape))
    if len(np.unique_values(np.concatenate([*sample]))) > _MAX_MASK_VALUES:
        return None
    return SavedLabels([mask], Legend((), scene.pixel_size, scene.shape))


def _read_labels(file: Path) -> SavedLabels | None:
    module = _READERS[reader_of(file).__name__.rpartition(".")[2]]
    found: SavedLabels | None = import_module(f"napari_hueseg.io.labels.{module}").read(file)
    return found


def _one_plane(values: Array) -> Array:
    """(h, w, samples) as (h, w) integers. What is transparent is 0."""
    if values.shape[2] in (2, 4):
        values = values[..., :-1] * (values[..., -1:] > 0)
    plane = values[..., 0]
    if values.shape[2] > 1 and not (values == values[..., :1]).all():
        plane = values.max(axis=2)
        colours = values[plane > 0]
        if (colours != colours[0]).any():
            raise HuesegError(
                "it has several colours. Save it as a grey image, with a value for each class."
            )
    if plane.dtype.kind == "f" and (plane != plane.round()).any():
        raise HuesegError("it has fractions, not labels. Threshold it and save it as 8-bit.")
    if plane.dtype.kind == "b":
        return np.where(plane, np.uint8(1), np.uint8(0))
    return plane.astype(np.int32) if plane.dtype.kind == "f" else plane

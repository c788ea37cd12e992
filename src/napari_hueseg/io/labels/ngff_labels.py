"""Labels as OME-Zarr: by themselves, or in a store whose image and other labels stay."""

import math
import shutil
from functools import partial
from pathlib import Path
from typing import Any, Literal

import imagecodecs
import numpy as np
import zarr
from zarr.codecs import ZstdCodec
from zarr.types import AnyArray as ZarrArray

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.files import whole_file
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.image.lazy import BLOCK, LazyArray, cut
from napari_hueseg.image.slide import sides
from napari_hueseg.io.labels.legend import NOTE, Legend, SavedLabels
from napari_hueseg.io.labels.pyramid import (
    TILE,
    Key,
    axis_letters,
    fill,
    level_shapes,
    padded_tiles,
)
from napari_hueseg.io.slides import ngff
from napari_hueseg.io.slides.scenes import CLASSES, sections, without_copies

type _Metadata = dict[str, Any]
_CHUNK = 2048


def read(path: Path) -> SavedLabels | None:
    """The labels that this package has saved in the first image that has any."""
    for image in ngff.pyramids(path):
        if isinstance(group := image.group.get(ngff.LABELS), zarr.Group):
            labels = ngff.pyramid_of(group)
            classes = ngff.attributes(group).get("image-label", {}).get("properties", [])
            names = tuple(str(each.get("name", "")) for each in classes)
            legend = Legend(names, labels.pixel_size, labels.shape)
            levels = [LazyArray(a.shape, a.dtype, partial(ngff.values, a)) for a in labels.arrays]
            return SavedLabels(list(levels), legend.with_note(str(group.attrs.get(NOTE, ""))))
    return None


def save(path: Path, labels: AnyArray, legend: Legend) -> None:
    """Put labels under ``labels/classes``, in place of any that are there."""
    image = host_image(path)
    multiscale = _multiscale(tuple(labels.shape), legend, image)
    if image is None:
        with whole_file(path) as draft:
            _write_pyramid(draft / ngff.LABELS, labels, legend, multiscale, 3)
            _list_labels(draft, 3, stand_in=multiscale)
        return
    folder, version = path / image.group.path, image.group.metadata.zarr_format
    with whole_file(folder / ngff.LABELS) as draft:
        _write_pyramid(draft, labels, legend, multiscale, version)
    _list_labels(folder, version, stand_in=multiscale if image.is_only_labels else None)
    if zarr.open_group(path, mode="r").metadata.consolidated_metadata is not None:
        zarr.consolidate_metadata(path)


def host_image(path: Path) -> ngff.Pyramid | None:
    """The image that labels saved to a path will join, or None if nothing is there yet."""
    if not path.is_dir() or not any(path.iterdir()):
        return None
    with reading(path):
        is_store = (path / "zarr.json").is_file() or (path / ".zgroup").is_file()
        images = ngff.pyramids(path) if is_store else []
        scenes = [ngff.scene_of(path, image) for image in images]
        kept = [scene.read for scene in sections(without_copies(scenes))] if scenes else []
    if len(kept) != 1:
        content = f"{len(kept)} images" if kept else "other data"
        raise HuesegError(f"{path} is a folder with {content} in it. Choose another name.")
    return images[[scene.read for scene in scenes].index(kept[0])]


def _multiscale(shape: tuple[int, ...], legend: Legend, image: ngff.Pyramid | None) -> _Metadata:
    """The axes and levels of the labels, in their image's units if they have one.

    A level's path is the number of times that it is halved.
    """
    shift, depths = np.zeros(2), list(range(len(level_shapes(shape))))
    if image is not None and not image.is_only_labels:
        factors = np.divide(image.shape, shape[-2:])
        if not math.isclose(*factors, rel_tol=2 / min(shape[-2:])) or (
            legend.image_shape not in (image.shape, shape[-2:])
        ):
            raise HuesegError(
                "That OME-Zarr holds an image of another shape than these labels were made from. "
                "Choose another name."
            )
        places = [image.letters.index(letter) for letter in "YX"]
        steps, unit = image.scales[0, places] * factors, image.axes[places[1]].get("unit")
        # A translation places the centre of the first pixel.
        shift = image.translations[0, places] + (steps - image.scales[0, places]) / 2
        depths = [0]  # as many levels as the image has, which OME-Zarr demands, and as coarse
        for level in image.shapes[1:]:
            depths.append(max(round(math.log2(max(image.shape) / max(level))), depths[-1] + 1))
    elif legend.pixel_size is None:  # the unit is a pixel of the full-resolution image
        steps, unit = np.divide(legend.image_shape, shape[-2:]), None
    else:
        steps, unit = np.array(sides(legend.pixel_size)), "micrometer"
    axes = [
        {"name": name, "type": "time" if name == "t" else "space"}
        | ({"unit": unit} if unit and name in "yx" else {})
        for name in axis_letters(shape).lower()
    ]
    planes = len(shape) - 2
    moved = [{"type": "translation", "translation": [0.0] * planes + shift.tolist()}]
    datasets = [
        {
            "path": str(depth),
            "coordinateTransformations": [
                {"type": "scale", "scale": [1.0] * planes + (steps * 2**depth).tolist()},
                *(moved if shift.any() else []),
            ],
        }
        for depth in depths
    ]
    return {"name": CLASSES, "axes": axes, "datasets": datasets}


def _write_pyramid(
    path: Path, labels: AnyArray, legend: Legend, multiscale: _Metadata, version: Literal[2, 3]
) -> None:
    group = zarr.open_group(path, mode="w", zarr_format=version)
    options: _Metadata = {"compressors": {"id": "zstd", "level": 1}}
    options["chunk_key_encoding"] = {"name": "v2", "separator": "/"}
    if version == 3:
        names = [axis["name"] for axis in multiscale["axes"]]
        options = {"compressors": ZstdCodec(level=1), "dimension_names": names}
    listed = [level["path"] for level in multiscale["datasets"]]
    levels = [
        group.create_array(
            str(depth),
            shape=shape,
            dtype=np.dtype(labels.dtype).newbyteorder("<"),
            chunks=(1,) * len(shape[:-2]) + (max(min(BLOCK[0] >> depth, _CHUNK), TILE),) * 2,
            **options,
        )
        for depth, shape in enumerate(level_shapes(labels.shape, int(listed[-1]) + 1))
    ]
    fill([_Chunks(path / level.path, level) for level in levels], partial(cut, labels))
    for level in levels:
        if level.path not in listed:
            shutil.rmtree(path / level.path)
    colours = enumerate(class_colours(len(legend.names)).tolist(), 1)
    classes = {
        "colors": [{"label-value": label, "rgba": [*rgb, 255]} for label, rgb in colours],
        "properties": [{"label-value": i, "name": name} for i, name in enumerate(legend.names, 1)],
    }
    stated = {"version": "0.4"} if version == 2 else {}
    described = stated | classes if legend.names else stated
    _describe(group, {"multiscales": [multiscale | stated], "image-label": described})
    group.attrs[NOTE] = legend.note


class _Chunks:
    """A level whose whole chunks are written as they are, in half the time that zarr takes."""

    def __init__(self, folder: Path, array: ZarrArray) -> None:
        self._folder, self._array, self.shape = folder, array, array.shape

    def __getitem__(self, key: Key) -> Array:
        return np.asarray(self._array[key])

    def __setitem__(self, key: Key, block: Array) -> None:
        array = self._array
        for index, pixels in padded_tiles(key, block, array.chunks[-1], array.dtype):
            file = self._folder / array.metadata.encode_chunk_key(index)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(imagecodecs.zstd_encode(pixels, level=1))


def _list_labels(folder: Path, version: Literal[2, 3], stand_in: _Metadata | None) -> None:
    """Enter the labels in an image's list. With no image, their own arrays stand in for one."""
    listing = zarr.open_group(folder / "labels", mode="a", zarr_format=version)
    others = [name for name in ngff.attributes(listing).get("labels", []) if name != CLASSES]
    _describe(listing, {"labels": [*others, CLASSES]})
    if stand_in is not None:
        datasets = [d | {"path": f"{ngff.LABELS}/{d['path']}"} for d in stand_in["datasets"]]
        root = zarr.open_group(folder, mode="a", zarr_format=version)
        _describe(root, {"multiscales": [stand_in | {"datasets": datasets}]})


def _describe(group: zarr.Group, metadata: _Metadata) -> None:
    """Set OME metadata. Importing ome-zarr to do it would take as long as writing 300 Mpx."""
    is_old = group.metadata.zarr_format == 2
    group.update_attributes(metadata if is_old else {"ome": {"version": "0.5", **metadata}})

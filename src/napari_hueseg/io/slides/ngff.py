"""Reading OME-Zarr: colour images, and the labels that are kept in them."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.windows import Window
from napari_hueseg.io.labels.legend import CLASSES, Legend, SavedLabels
from napari_hueseg.io.slides import layout
from napari_hueseg.io.slides.calibration import calibration
from napari_hueseg.io.slides.channels import Channel
from napari_hueseg.io.slides.scenes import Scene

#: Where in an image's group this package keeps its labels, and the attribute for their note.
LABELS, NOTE = f"labels/{CLASSES}", "hueseg"


class Pyramid(NamedTuple):
    """A group with multiscales metadata."""

    group: zarr.Group
    name: str
    #: Each axis as OME-Zarr describes it, and its capital letter.
    axes: list[dict[str, str]]
    letters: str
    arrays: list[AnyArray]
    #: The first level's step along each axis, in that axis's unit.
    scale: Array

    @property
    def shape(self) -> tuple[int, ...]:
        """(H, W)."""
        return tuple(self.arrays[0].shape[self.letters.index(axis)] for axis in "YX")

    @property
    def pixel_size(self) -> PixelSize:
        y, x = self.letters.index("Y"), self.letters.index("X")
        units = self.axes[y].get("unit"), self.axes[x].get("unit")
        return calibration(self.scale[y], self.scale[x], *units)

    @property
    def is_only_labels(self) -> bool:
        """Whether this is the stand-in for an image that labels saved by themselves have."""
        return str(self.arrays[0].path).startswith(LABELS)


def scenes(path: Path) -> list[Scene]:
    """The image at the root, or each one of a bioformats2raw layout."""
    if not (found := pyramids(path)):
        raise HuesegError("it is not an OME-Zarr image: it has no multiscales metadata.")
    return [scene_of(path, pyramid) for pyramid in found]


def pyramids(path: Path) -> list[Pyramid]:
    """The images of a store."""
    root = zarr.open_group(path, mode="r", use_consolidated=False)
    if "multiscales" in attributes(root):
        return [_pyramid(root)]
    groups = sorted(root.group_values(), key=lambda group: (len(group.path), group.path))
    return [_pyramid(group) for group in groups if "multiscales" in attributes(group)]


def scene_of(path: Path, pyramid: Pyramid) -> Scene:
    """One image of the store at ``path``."""
    sizes = dict(zip(pyramid.letters, pyramid.arrays[0].shape, strict=True))
    channels = [
        Channel(
            each.get("label") or "", [*bytes.fromhex(each.get("color", "").lstrip("#"))] or None
        )
        for each in attributes(pyramid.group).get("omero", {}).get("channels", [])
    ]
    if len(channels) != sizes.get("C", 1):
        channels = [Channel()] * sizes.get("C", 1)

    def level(array: AnyArray) -> LazyArray:
        shape = pyramid._replace(arrays=[array]).shape
        read = partial(_planes, array, pyramid.letters)
        return layout.colour_level(path, shape, array.dtype, channels, read)

    def levels() -> list[AnyArray]:
        layout.check_one_plane(sizes)
        return [level(array) for array in pyramid.arrays]

    return Scene(pyramid.name, pyramid.shape, pyramid.pixel_size, levels, channels)


def saved_labels(path: Path) -> SavedLabels | None:
    """The labels, if this package wrote the store and it holds no image."""
    found = pyramids(path)
    return labels_in(path) if found and found[0].is_only_labels else None


def labels_in(path: Path) -> SavedLabels | None:
    """The labels that this package has saved in the first image that has any."""
    for image in pyramids(path):
        if isinstance(group := image.group.get(LABELS), zarr.Group):
            labels = _pyramid(group)
            classes = attributes(group).get("image-label", {}).get("properties", [])
            names = tuple(str(each.get("name", "")) for each in classes)
            legend = Legend(names, labels.pixel_size, labels.shape)
            levels = [LazyArray(a.shape, a.dtype, partial(cut, a)) for a in labels.arrays]
            return SavedLabels(list(levels), legend.with_note(str(group.attrs.get(NOTE, ""))))
    return None


def attributes(group: zarr.Group) -> Any:
    """A group's OME metadata, which version 0.5 keeps under a key of its own."""
    return group.attrs.get("ome", group.attrs)


def _pyramid(group: zarr.Group) -> Pyramid:
    multiscale = attributes(group)["multiscales"][0]
    axes = [a if isinstance(a, dict) else {"name": a} for a in multiscale.get("axes", "tczyx")]
    letters = "".join("C" if a.get("type") == "channel" else a["name"][0].upper() for a in axes)
    scales = [
        step["scale"]
        for holder in (multiscale["datasets"][0], multiscale)
        for step in holder.get("coordinateTransformations", [])
        if "scale" in step
    ]
    arrays: list[AnyArray] = [group[level["path"]] for level in multiscale["datasets"]]
    scale = np.prod([np.ones(len(axes)), *scales], axis=0)
    return Pyramid(group, multiscale.get("name") or "", axes, letters, arrays, scale)


def _planes(array: AnyArray, letters: str, window: Window) -> list[Array]:
    spans = {"Y": window.slices[0], "X": window.slices[1], "C": slice(None)}
    part = array[tuple(spans.get(letter, 0) for letter in letters)]
    kept = [letter for letter in letters if letter in spans]
    planes = part.transpose([kept.index(letter) for letter in "CYX" if letter in kept])
    return list(planes.reshape(-1, *window.shape))

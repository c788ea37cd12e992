"""Reading OME-Zarr: images, in versions 0.1 to 0.6."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr
from zarr.types import AnyArray as ZarrArray

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array, PixelSize
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.windows import Window
from napari_hueseg.io.slides import layout
from napari_hueseg.io.slides.calibration import calibration
from napari_hueseg.io.slides.channels import Channel
from napari_hueseg.io.slides.samples import slide_of
from napari_hueseg.io.slides.scenes import CLASSES, Scene, without_copies

#: Where in an image's group this package keeps its labels.
LABELS = f"labels/{CLASSES}"


class Pyramid(NamedTuple):
    """A group with multiscales metadata."""

    group: zarr.Group
    name: str
    #: Each axis as OME-Zarr describes it, and its capital letter.
    axes: list[dict[str, str]]
    letters: str
    arrays: list[ZarrArray]
    #: (levels, axes): each level's step, and the place of its first pixel, in the axis's unit.
    scales: Array
    translations: Array

    @property
    def shape(self) -> tuple[int, ...]:
        """(H, W)."""
        return self.shapes[0]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """(H, W) of each level."""
        return [tuple(a.shape[self.letters.index(axis)] for axis in "YX") for a in self.arrays]

    @property
    def pixel_size(self) -> PixelSize:
        y, x = self.letters.index("Y"), self.letters.index("X")
        units = self.axes[y].get("unit"), self.axes[x].get("unit")
        return calibration(self.scales[0, y], self.scales[0, x], *units)

    @property
    def is_only_labels(self) -> bool:
        """Whether this is the stand-in for an image that labels saved by themselves have."""
        return str(self.arrays[0].path).startswith(LABELS)


def scenes(path: Path) -> list[Scene]:
    """The image at the root, or each one of a bioformats2raw layout."""
    if not (found := pyramids(path)):
        raise HuesegError("it is not an OME-Zarr image: it has no multiscales metadata.")
    return without_copies([scene_of(path, pyramid) for pyramid in found])


def pyramids(path: Path) -> list[Pyramid]:
    """The images of a store."""
    root = zarr.open_group(path, mode="r", use_consolidated=False)
    if "multiscales" in attributes(root):
        return [pyramid_of(root)]
    groups = sorted(root.group_values(), key=lambda group: (len(group.path), group.path))
    return [pyramid_of(group) for group in groups if "multiscales" in attributes(group)]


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

    def slide() -> Slide:
        layout.check_one_plane(sizes)
        levels = [
            layout.lazy_level(path, shape, a.dtype, len(channels), partial(_samples, a, letters))
            for a, shape in zip(pyramid.arrays, pyramid.shapes, strict=True)
        ]
        return slide_of(levels, channels)

    letters, is_labels = pyramid.letters, pyramid.is_only_labels
    return Scene(
        pyramid.name, pyramid.shape, pyramid.pixel_size, slide, channels, is_labels=is_labels
    )


def attributes(group: zarr.Group) -> Any:
    """A group's OME metadata, which version 0.5 keeps under a key of its own."""
    return group.attrs.get("ome", group.attrs)


def pyramid_of(group: zarr.Group) -> Pyramid:
    """Read a group's multiscales metadata."""
    multiscale = attributes(group)["multiscales"][0]
    datasets = multiscale["datasets"]
    # From version 0.6 the levels lead into a named system of axes, and further steps into others.
    systems = {system["name"]: system for system in multiscale.get("coordinateSystems", [])}
    described, shared = multiscale, multiscale.get("coordinateTransformations", [])
    if systems:
        output = datasets[0]["coordinateTransformations"][0]["output"]
        described, shared = systems[output["name"] if isinstance(output, dict) else output], []
    axes = [a if isinstance(a, dict) else {"name": a} for a in described.get("axes", "tczyx")]
    letters = "".join("C" if a.get("type") == "channel" else a["name"][0].upper() for a in axes)
    scales, translations = np.ones((len(datasets), len(axes))), np.zeros((len(datasets), len(axes)))
    for depth, level in enumerate(datasets):
        for outer in [*level.get("coordinateTransformations", []), *shared]:
            for step in outer.get("transformations", [outer]):
                scales[depth] *= step.get("scale", 1)
                translations[depth] *= step.get("scale", 1)
                translations[depth] += step.get("translation", 0)
    arrays = [group.get_array(level["path"]) for level in datasets]
    return Pyramid(group, multiscale.get("name") or "", axes, letters, arrays, scales, translations)


def values(array: ZarrArray, window: Window) -> Array:
    """A window of an (..., H, W) array."""
    return np.asarray(array[window.key])


def _samples(array: ZarrArray, letters: str, window: Window) -> Array:
    spans = {"Y": window.slices[0], "X": window.slices[1], "C": slice(None)}
    part = np.asarray(array[tuple(spans.get(letter, 0) for letter in letters)])
    kept = [letter for letter in letters if letter in spans]
    planes = part.transpose([kept.index(letter) for letter in "CYX" if letter in kept])
    return np.dstack([*planes.reshape(-1, *window.shape)])

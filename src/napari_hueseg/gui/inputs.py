"""From image layers, however a reader arranged the colours, to something a worker can segment."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image

from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.gui.placement import Placement
from napari_hueseg.pixels.lazy import LazyArray, cut
from napari_hueseg.pixels.source import with_colour_axis
from napari_hueseg.pixels.windows import Window

#: Keys of ``layer.metadata``: a widget's result, its file, and how many levels the file has.
RESULT, PATH, FILE_LEVELS = "hueseg_result", "hueseg_path", "hueseg_levels"
SCENE = "hueseg_scene"


@dataclass(frozen=True, eq=False)
class Picture:
    """What a worker needs to know of the chosen image. Making one reads no pixels."""

    #: (..., H, W, 1|3|4) arrays, largest first.
    levels: list[AnyArray]
    placement: Placement


@dataclass(frozen=True)
class Choice:
    """One layer, or three for red, green and blue, and the axis that holds colour if any does."""

    layers: tuple[Any, ...]
    colour_axis: int | None = None

    def picture(self) -> Picture:
        first, axis = self.layers[0], self.colour_axis
        pyramids = [levels_of(layer) for layer in self.layers]
        if first.rgb:
            levels = pyramids[0]
        elif axis is not None:
            levels = [_colour_last(level, axis) for level in pyramids[0]]
        elif len(pyramids) == 3:
            levels = [_stacked(planes) for planes in zip(*pyramids, strict=True)]
        else:
            levels = [with_colour_axis(level) for level in pyramids[0]]
        axes = [i for i in range(first.ndim) if i != axis]
        if set(levels[0].shape[:-3]) == {1}:  # one time point and one z slice, as in OME-Zarr
            levels, axes = [_only_plane(level) for level in levels], axes[-2:]
        placement = Placement.of(
            first, tuple(levels[0].shape[:-1]), set(range(first.ndim)) - set(axes)
        )
        return Picture(levels[: first.metadata.get(FILE_LEVELS)], placement)

    @property
    def title(self) -> str:
        """The file's name if there is one, otherwise the layer's."""
        path = path_of(self.layers[0])
        return Path(path).name if path else str(self.layers[0].name)


def path_of(layer: Any) -> str | None:
    """The file that a layer was read from."""
    path: str | None = layer.source.path or layer.metadata.get(PATH)
    return path


def scene_of(layer: Any) -> str | None:
    """Which of its file's sections a layer shows, if the file holds several."""
    scene: str | None = layer.metadata.get(SCENE)
    return scene


def levels_of(layer: Any) -> list[AnyArray]:
    """A layer's arrays, largest first."""
    return list(layer.data) if layer.multiscale else [layer.data]


def choices(layers: Sequence[Any]) -> list[tuple[str, Choice]]:
    """The ways to read a viewer's layers as one image. For each layer the likeliest is first."""
    images = [
        layer for layer in layers if isinstance(layer, Image) and RESULT not in layer.metadata
    ]
    found: list[tuple[str, Choice]] = []
    index = 0
    while index < len(images):
        run = images[index : index + 3]
        alike = len(run) == 3 and all(not a.rgb and a.data.shape == run[0].data.shape for a in run)
        primaries = {_primary(layer): layer for layer in run}
        if alike and set(primaries) == set("rgb"):
            run = [primaries[primary] for primary in "rgb"]
        together = (" + ".join(layer.name for layer in run), Choice(tuple(run)))
        if not alike:
            found += _ways(run[0])
        elif set(primaries) == set("rgb") or all(layer.blending == "additive" for layer in run[1:]):
            found += [together, *(way for layer in run for way in _ways(layer))]
        else:
            found += [*(way for layer in run for way in _ways(layer)), together]
        index += 3 if alike else 1
    return found


def _ways(layer: Any) -> Iterator[tuple[str, Choice]]:
    shape = layer.data.shape
    axes = [] if layer.rgb or len(shape) < 3 else [len(shape) - 1, *range(len(shape) - 2)]
    for axis in axes:
        if shape[axis] in (3, 4):
            yield f"{layer.name} (axis {axis} as colour)", Choice((layer,), axis)
    yield layer.name, Choice((layer,))


def _primary(layer: Any) -> str:
    """The initial of the primary colour that a layer's colormap or name says it is."""
    top = tuple(layer.colormap.colors[-1, :3].round(2))
    named = re.search(r"\b(r|red|g|green|b|blue)$", layer.name.lower())
    return {(1, 0, 0): "r", (0, 1, 0): "g", (0, 0, 1): "b"}.get(top, named[0][0] if named else "")


def _colour_last(array: AnyArray, axis: int) -> AnyArray:
    if not isinstance(array, np.ndarray):
        import dask.array as da

        array = da.asarray(array)
    return np.moveaxis(array, axis, -1)


def _only_plane(array: AnyArray) -> AnyArray:
    plane = (0,) * (array.ndim - 3)
    if isinstance(array, np.ndarray):
        return array[plane]
    shape = tuple(array.shape[-3:])
    return LazyArray(
        shape[:2], np.dtype(array.dtype), lambda w: cut(array, w._replace(plane=plane)), shape[2:]
    )


def _stacked(planes: Sequence[AnyArray]) -> LazyArray:
    return LazyArray(
        tuple(planes[0].shape), np.dtype(planes[0].dtype), partial(_stack, planes), (3,)
    )


def _stack(planes: Sequence[AnyArray], window: Window) -> Array:
    return np.dstack([cut(plane, window) for plane in planes])

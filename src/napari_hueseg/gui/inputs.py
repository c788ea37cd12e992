"""From image layers, however a reader arranged the colours, to something a worker can segment."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import cast

import numpy as np
from napari.layers import Image, Layer
from numpy.typing import DTypeLike

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.gui.placement import Placement
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.slide import Slide, sides
from napari_hueseg.image.source import with_colour_axis
from napari_hueseg.image.windows import Window
from napari_hueseg.io.slides.calibration import calibration
from napari_hueseg.io.slides.channels import Channel, channel_order, stated_order
from napari_hueseg.io.slides.layout import swaps_axes, upright_pair
from napari_hueseg.io.slides.opening import scenes_in
from napari_hueseg.io.slides.scenes import Scene

#: Keys of ``layer.metadata``: a widget's result; its file, the scene in it, and that one's levels.
RESULT, PATH, SCENE, FILE_LEVELS = "hueseg_result", "hueseg_path", "hueseg_scene", "hueseg_levels"
#: The key for a pixel size that the user has given, in micrometres.
PIXEL_SIZE = "hueseg_pixel_size"
#: The keys for the ``MadeBy`` of labels, and for the channels of a fluorescence composite.
MADE_BY, CHANNELS = "hueseg_made_by", "hueseg_channels"


@dataclass(frozen=True, eq=False)
class Picture:
    """What a worker needs to know of the chosen image. Making one reads no pixels."""

    #: (..., H, W, 1|3|4) arrays, largest first.
    levels: list[AnyArray] = field(repr=False)
    placement: Placement


@dataclass(frozen=True)
class Choice:
    """One layer, or three for red, green and blue, and the axis that holds colour if any does."""

    layers: tuple[Layer, ...]
    colour_axis: int | None = None

    def picture(self) -> Picture:
        """The layers' pixels and place, with what another plugin's reader left in the file."""
        first, axis = self.layers[0], self.colour_axis
        pyramids = [levels_of(layer) for layer in self.layers]
        stored = _stored_scene(first, axis)
        if first.rgb:
            levels = pyramids[0]
        elif axis is not None:
            order = _colour_order(first, axis) or []
            levels = [_colour_last(level, axis, order) for level in pyramids[0]]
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
        if stored and stored.is_encoded and stored.orientation == 1 and levels[0].ndim == 3:
            levels = [
                _decoded(
                    Path(first.source.path),
                    stored,
                    np.uint16 if first.dtype == np.uint16 else np.uint8,
                )
            ]
        if typed := first.metadata.get(PIXEL_SIZE):
            placement = placement.with_pixel_size(typed)
        elif _is_from_another_reader(first):
            placement = _calibrated(placement, stored)
        return Picture(levels[: first.metadata.get(FILE_LEVELS)], placement)

    def colour_picture(self) -> Picture:
        """The same, unless it is a composite of fluorescence channels."""
        picture = self.picture()
        Slide(picture.levels, channels=self.layers[0].metadata.get(CHANNELS, ())).check_colour()
        return picture

    @property
    def title(self) -> str:
        """The file's name if there is one, otherwise the layer's."""
        path = path_of(self.layers[0])
        return Path(path).name if path else str(self.layers[0].name)

    @property
    def is_its_file(self) -> bool:
        """Whether ``open_image(path_of(layer), scene_of(layer))`` has its pixels in these places.

        Not so if another reader left a picture unturned, or opened only a part or a level of it.
        """
        first = self.layers[0]
        if not _is_from_another_reader(first):
            return PATH in first.metadata
        stored = _stored_scene(first, self.colour_axis)
        return stored is not None and stored.orientation == 1


def path_of(layer: Layer) -> str | None:
    """The file that a layer was read from."""
    path: str | None = layer.metadata.get(PATH) or layer.source.path
    return path


def scene_of(layer: Layer) -> str | None:
    """Which of its file's sections a layer shows, if the file holds several."""
    if not _is_from_another_reader(layer):
        scene: str | None = layer.metadata.get(SCENE)
        return scene
    stored = _stored_scene(layer, next(_colour_axes(layer), None))
    return stored.name if stored and len(scenes_in(layer.source.path)) > 1 else None


def levels_of(layer: Layer) -> list[AnyArray]:
    """A layer's arrays, largest first."""
    return list(layer.data) if layer.multiscale else [layer.data]


def choices(layers: Sequence[Layer]) -> list[tuple[str, Choice]]:
    """The ways to read a viewer's layers as one image. For each layer the likeliest is first."""
    images = [
        layer for layer in layers if isinstance(layer, Image) and RESULT not in layer.metadata
    ]
    found: list[tuple[str, Choice]] = []
    index = 0
    while index < len(images):
        run = images[index : index + 3]
        if len(run) < 3 or any(a.rgb or a.data.shape != run[0].data.shape for a in run):
            found += _ways(run[0])
            index += 1
            continue
        order = _order_as_one_image(run)
        run = [run[i] for i in order] if order else run
        together = (" + ".join(layer.name for layer in run), Choice(tuple(run)))
        apart = [way for layer in run for way in _ways(layer)]
        found += [together, *apart] if order else [*apart, together]
        index += 3
    return found


def _ways(layer: Layer) -> Iterator[tuple[str, Choice]]:
    for axis in _colour_axes(layer):
        if _colour_order(layer, axis):
            yield f"{layer.name} (axis {axis} as colour)", Choice((layer,), axis)
    yield layer.name, Choice((layer,))


def _colour_axes(layer: Layer) -> Iterator[int]:
    shape = layer.data.shape
    axes = [] if layer.rgb or len(shape) < 3 else [len(shape) - 1, *range(len(shape) - 2)]
    return (axis for axis in axes if shape[axis] in (3, 4))


def _colour_order(layer: Layer, axis: int) -> list[int] | None:
    """The order of the colours along an axis, or None if the file says they are fluorescence."""
    stored, count = _stored_scene(layer, axis), layer.data.shape[axis]
    if stored is None or len(stored.channels) != count:
        return list(range(count))
    with suppress(HuesegError):
        return channel_order(stored.channels, np.dtype(layer.dtype))
    return None


def _order_as_one_image(layers: list[Layer]) -> list[int] | None:
    """The order of three grey layers as red, green and blue, if that is what they seem to be."""
    shown = [Channel(layer.name, layer.colormap.colors[-1, :3].tolist()) for layer in layers]
    if not stated_order(shown):
        if any(layer.blending != "additive" for layer in layers[1:]):
            return None
        shown = [Channel(layer.name) for layer in layers]  # napari's default colours say nothing
    stored = _stored_scene(layers[0], None)
    same_file = all(layer.source.path == layers[0].source.path for layer in layers)
    known = stored.channels if stored and same_file and len(stored.channels) == 3 else shown
    with suppress(HuesegError):
        return channel_order(known, np.dtype(np.uint8))
    return None


def _is_from_another_reader(layer: Layer) -> bool:
    return bool(layer.source.path) and PATH not in layer.metadata


def _stored_scene(layer: Layer, colour_axis: int | None) -> Scene | None:
    """The image that another plugin's reader has made a layer of, known by its shape."""
    if not _is_from_another_reader(layer):
        return None
    shape = [
        side for axis, side in enumerate(layer.data.shape[: layer.ndim]) if axis != colour_axis
    ]
    with suppress(HuesegError):
        for scene in scenes_in(layer.source.path):
            if upright_pair(scene.shape, scene.orientation) == tuple(shape[-2:]):
                return scene
    return None


def _calibrated(placement: Placement, stored: Scene | None) -> Placement:
    """Readers drop a file's pixel size or its unit, or make one of a printer's dpi."""
    if placement.pixel_size is not None and calibration(*sides(placement.pixel_size)):
        return placement
    if stored is None or stored.pixel_size is None:
        return placement.with_pixel_size(None)
    height, width = sides(stored.pixel_size)
    turned = swaps_axes(stored.orientation)
    return placement.with_pixel_size((width, height) if turned else (height, width))


def _decoded(path: Path, stored: Scene, dtype: DTypeLike) -> LazyArray:
    """The colours of a file whose stored values, such as CMYK, another reader shows as RGB."""
    levels = cache(stored.levels)

    def compute(window: Window) -> Array:
        with reading(path):
            return cut(levels()[0], window)[..., :3]

    return LazyArray(stored.shape, np.dtype(dtype), compute, (3,))


def _colour_last(array: AnyArray, axis: int, order: list[int]) -> AnyArray:
    if not isinstance(array, np.ndarray):
        import dask.array as da

        array = array.to_dask() if isinstance(array, LazyArray) else da.asarray(array)
    moved = np.moveaxis(cast(Array, array), axis, -1)
    if order == [2, 1, 0]:  # a view, where the list would copy
        return moved[..., ::-1]
    return moved if order == sorted(order) else moved[..., order]


def _only_plane(array: AnyArray) -> AnyArray:
    plane = (0,) * (array.ndim - 3)
    if isinstance(array, np.ndarray):
        return np.asarray(array[plane])
    shape = tuple(array.shape[-3:])
    return LazyArray(
        shape[:2], np.dtype(array.dtype), lambda w: cut(array, w._replace(plane=plane)), shape[2:]
    )


def _stacked(planes: Sequence[AnyArray]) -> LazyArray:
    shape, dtype = tuple(planes[0].shape), np.dtype(planes[0].dtype)
    return LazyArray(shape, dtype, partial(_stack, planes), (3,))


def _stack(planes: Sequence[AnyArray], window: Window) -> Array:
    return np.dstack([cut(plane, window) for plane in planes])

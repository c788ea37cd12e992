"""Results as descriptions of layers. They are made on the worker thread and hold no Qt object."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from napari.layers import Labels
from napari.utils import Colormap

from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.gui.inputs import MADE_BY
from napari_hueseg.gui.placement import Placement
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.image.lazy import BLOCK, LazyArray, cut
from napari_hueseg.image.resample import coarser, halvings, with_mask
from napari_hueseg.image.source import LocalFilter, Source, Tile
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.methods.classes import Classes
from napari_hueseg.methods.maps import Map

CLASSES = "classes"
#: A lazy result up to this size is computed at once, as a layer that can be painted.
PAINTABLE_PIXELS = math.prod(BLOCK)


class View(NamedTuple):
    """A layer to be: its role, kind (labels, image or shapes), levels, place and looks."""

    role: str
    kind: str
    levels: list[AnyArray]
    placement: Placement
    looks: dict[str, object]


def pyramid(source: Source, levels: Sequence[AnyArray] = ()) -> list[Source]:
    """A source, then the image's coarser ``levels``, then as many more as a viewer needs."""
    smaller = (level for level in levels if level.shape[-2] < source.shape[-1])
    # A level has the range of the full image, unless the source has been brought to 8 bits.
    white = source.white if levels and levels[0].dtype == source.data.dtype else None
    found = [source, *(with_mask(Source.of(level, white=white), source.mask) for level in smaller)]
    for shape in halvings(found[-1].shape):
        found.append(coarser(found[-1], shape))
    if found[-1].lazy and len(found) > 1:
        found[-1] = replace(found[-1], data=remembered(found[-1].data, found[-1].data.shape[-1:]))
    return found


def remembered(array: AnyArray, channels: tuple[int, ...] = ()) -> LazyArray:
    """A level that is computed once, since napari reads the coarsest whole on every pan."""
    shape = tuple(array.shape[: array.ndim - len(channels)])

    @cache
    def plane(index: tuple[int, ...]) -> Array:
        return cut(array, whole(shape, index))

    def compute(window: Window) -> Array:
        return plane(window.plane)[window.slices]

    return LazyArray(shape, np.dtype(array.dtype), compute, channels, (shape[-2], shape[-1]))


def lazy_levels(sources: list[Source], local: LocalFilter) -> list[AnyArray]:
    """A filter's output on each level. Nothing is read until it is shown."""
    local.function(Tile(np.zeros((4, 4, 3), np.uint8)))  # so that it compiles on this thread
    levels = [source.map(local) for source in sources]
    return [*levels[:-1], remembered(levels[-1], local.channels)]


def ready_levels(sources: list[Source], local: LocalFilter) -> list[AnyArray]:
    """The same for a layer that starts visible: whole if it can be, or else its coarsest level."""
    if is_paintable(sources[0]):
        return [np.ascontiguousarray(sources[0].map(local)[...])]
    return warmed(lazy_levels(sources, local), local.channels)


def warmed(levels: list[AnyArray], channels: tuple[int, ...] = ()) -> list[AnyArray]:
    """Levels whose first plane of the coarsest, which is ``remembered``, has been computed."""
    levels[-1][(0,) * (levels[-1].ndim - len(channels))]
    return levels


def is_paintable(source: Source) -> bool:
    """Whether this image's labels are held in memory."""
    return not source.lazy or math.prod(source.shape) <= PAINTABLE_PIXELS


def class_looks(names: Sequence[str], colours: Array | None = None) -> dict[str, object]:
    """RGB or RGBA colours for labels from 1, and names for the status bar.

    They are a list, since for a dict napari compiles a kernel on the interface thread.
    """
    table = np.full((256, 4), 255.0)
    table[0], table[1:, :3] = 0, class_colours(255)
    if colours is not None:
        table[1 : len(colours) + 1, : colours.shape[1]] = colours
    return {"colormap": (table / 255).tolist(), "features": {"class": ["none", *names]}}


def named_labels(layer: Labels, labels: AnyArray) -> tuple[AnyArray, tuple[str, ...]]:
    """A layer's labels at some resolution and their names, with any merges made in Segment."""
    names = tuple(map(str, layer.features.get("class", [])))[1:]
    if MADE_BY not in layer.metadata:
        return labels, names
    return Classes(names).merged(labels), Classes(names).distinct


def map_view(shown: Map, sources: list[Source], placement: Placement) -> View:
    """A hidden Image layer. Its contrast is given, so that napari reads nothing."""
    rgb = bool(shown.local.channels)
    looks = {"visible": False, "rgb": rgb, "contrast_limits": (0, 255 if rgb else 1)}
    if shown.key and not rgb:
        looks["colormap"] = Colormap(shown.key.colours[-1] / 255, name=shown.key.caption)
    return View(shown.name, "image", lazy_levels(sources, shown.local), placement, looks)

"""The number and size of each class's cells. A cell counts in the ROI that holds its centre."""

import math
from collections.abc import Iterator

import numpy as np

from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.pool import Sums
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import BLOCK, cut
from napari_hueseg.image.slide import mean_side
from napari_hueseg.image.windows import Window, by_tile
from napari_hueseg.measure.cells import Cells

#: A cell within this margin of the threshold is a close call. A count may have this share of them,
#: or so many.
_CLOSE, _MOST_CLOSE, _FEW = 0.5, 0.1, 4


def sums(given: AssayInput) -> Sums:
    if given.cells is None or not given.ids.cells:
        return {}
    cells = given.cells.take(counted(given, given.cells))
    found: Sums = {"all cells": int(np.isin(cells.label, given.ids.cells).sum())}
    for label in given.ids.cells:
        name, areas = given.classes[label], cells.area[cells.label == label]
        measured = areas[~np.isnan(areas)] * (pixel_side(given) or 1) ** 2
        found[f"number of {name}"] = len(areas)
        found[f"measured number of {name}"] = len(measured)
        found[f"measured area of {name}"] = math.fsum(measured)
    return found


def flags(given: AssayInput, _sums: Sums) -> Iterator[Flag]:
    """About as many close calls were left out as were counted."""
    if given.cells is None:
        return
    cells, unsure = given.cells.take(counted(given, given.cells)), []
    for label in given.ids.cells:
        close = cells.margin[cells.label == label] < _CLOSE
        if close.sum() > max(_MOST_CLOSE * len(close), _FEW):
            unsure.append(f"{given.classes[label]} ({close.mean():.0%})")
    if unsure:
        yield Flag(
            "cells-uncertain",
            f"Many cells were close calls, so these counts may be off: {', '.join(unsure)}. Look "
            "at the rings. Dab cells that were missed, and dab as other what is no cell.",
        )


def pixel_side(given: AssayInput) -> float | None:
    """Micrometres per full-resolution pixel."""
    if given.pixel_size is None:
        return None
    return mean_side(given.pixel_size) / math.sqrt(given.scale.prod())


def counted(given: AssayInput, cells: Cells) -> Array:
    """Which cells have their centres in the ROI, and in the image."""
    height, width = (given.base or given.labels.shape)[:2]
    inside = ((cells.centres >= 0) & (cells.centres < (width, height))).all(axis=1)
    if given.region.mask is not None:
        inside[inside] = values_at(given, given.region.mask, cells.take(inside)) != 0
    return np.asarray(inside)


def values_at(given: AssayInput, plane: AnyArray, cells: Cells) -> Array:
    """The value under each cell's centre, of an array like the labels. It is read by blocks."""
    pixels = np.minimum(cells.centres / given.scale, np.subtract(plane.shape[::-1], 1))
    pixels = pixels[:, ::-1].astype(np.int64)
    blocks = by_tile(pixels, BLOCK)

    def read(members: Array) -> Array:
        first, last = pixels[members].min(axis=0), pixels[members].max(axis=0) + 1
        part = cut(plane, Window(first[0], last[0], first[1], last[1]))
        return np.asarray(part[*(pixels[members] - first).T])

    values = np.zeros(len(cells), plane.dtype)
    for members, found in zip(blocks, thread_map(read, blocks), strict=True):
        values[members] = found
    return values

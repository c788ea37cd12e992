"""The fixed sample of a slide's tissue that a recipe adapts to."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify import features
from napari_hueseg.classify.colours import Tables
from napari_hueseg.classify.context import Scales
from napari_hueseg.classify.texture import texture_of
from napari_hueseg.classify.tissue import Tissue
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.patches import PATCH, scatter
from napari_hueseg.image.sampling import NoPixels
from napari_hueseg.image.source import Tile
from napari_hueseg.image.windows import Window

POINTS = 1 << 12
#: Context is found for one point in so many.
CONTEXT_STEP = 4
#: Tissue within this many patches is read whole. Of more, a quarter is read, within these limits.
_FEWEST_PATCHES, _MOST_PATCHES = 20, 96


class Seen(NamedTuple):
    """Unmarked places in a recipe's stain: (n, 3) RGB and (n, 108) contexts."""

    colours: Array
    contexts: Array

    @classmethod
    def joined(cls, parts: list[Seen]) -> Seen:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def thinned(self, most: int) -> Seen:
        """Up to ``most`` of the places."""
        return Seen(evenly(self.colours, most), evenly(self.contexts, most))


def evenly(rows: Array, most: int) -> Array:
    """Up to ``most`` rows, at even steps."""
    count = min(len(rows), most)
    return rows[np.arange(count) * len(rows) // count]


class _Patch(NamedTuple):
    window: Window
    tile: Tile
    counted: Array | None
    #: (n, 2) rows and columns in the tile.
    points: Array


@dataclass(frozen=True, eq=False)
class TissueSample:
    """Points spread evenly over the tissue. Where they lie depends on the tissue's area alone."""

    patches: list[_Patch] = field(repr=False)
    #: (4, n) colours and roughness, as in ``features``.
    looks: Array = field(repr=False)

    @classmethod
    def of(cls, tissue: Tissue) -> TissueSample:
        """Read the sample, or raise ``NoPixels``."""
        windows = _windows(tissue)
        read = list(thread_map(tissue.read, windows))
        sizes = [
            math.prod(window.shape) if counted is None else int(np.count_nonzero(counted))
            for window, (_, counted) in zip(windows, read, strict=True)
        ]
        if not (total := sum(sizes)):
            raise NoPixels
        patches = [
            _Patch(window, tile, counted, _points(window, counted, size, POINTS * size / total))
            for window, (tile, counted), size in zip(windows, read, sizes, strict=True)
            if size
        ]
        looks = thread_map(lambda patch: features.at_points(patch.tile, patch.points), patches)
        return cls(patches, np.hstack(list(looks)))

    @property
    def places(self) -> Array:
        """The (n, 2) rows and columns of the points."""
        return np.vstack([p.points + np.array([p.window.top, p.window.left]) for p in self.patches])

    @property
    def with_context(self) -> Array:
        """The indices of the points whose context is found."""
        ends = np.cumsum([0, *(len(patch.points) for patch in self.patches)])
        return np.concatenate(
            [start + np.arange(len(_few(p))) for start, p in zip(ends, self.patches, strict=False)]
        )

    def seen(self, tables: Tables, scales: Scales) -> Seen:
        """Those points in a recipe's stain. A context looks no further than its own patch."""

        def of_patch(patch: _Patch) -> Array:
            return scales.at(texture_of(patch.tile, patch.counted, tables)[0], _few(patch))

        colours = tables.restaining(features.to_rgb(self.looks[:, self.with_context]).T)
        return Seen(colours, np.vstack(list(thread_map(of_patch, self.patches))))


def _few(patch: _Patch) -> Array:
    return patch.points[: -(-len(patch.points) // CONTEXT_STEP)]


def _windows(tissue: Tissue) -> list[Window]:
    bounds = tissue.bounds
    height, width = bounds.shape
    if height * width <= _FEWEST_PATCHES * PATCH**2:
        return [bounds] if height and width else []
    # Patches start at the tissue's corner, so that the glass around it makes no difference.
    wanted = min(max(tissue.area.area / PATCH**2 / 4, _FEWEST_PATCHES), _MOST_PATCHES)
    rows, columns = -(-height // PATCH), -(-width // PATCH)
    draws = math.ceil(min(wanted * rows * columns * PATCH**2 / max(tissue.area.area, 1), 1 << 20))
    if draws >= rows * columns:
        corners = np.indices((rows, columns)).reshape(2, -1).T
    else:
        corners = np.unique((scatter(draws).T * (rows, columns)).astype(int), axis=0)
    corners = corners * PATCH + (bounds.top, bounds.left)
    corners = corners[tissue.needed[*(corners.T // tissue.block)] | _ends_needed(tissue, corners)]
    windows = [Window(y, y + PATCH, x, x + PATCH).clipped(bounds) for y, x in corners.tolist()]
    windows = [w for w in windows if (inside := tissue.inside(w)) is None or inside.any()]
    return windows[:: -(-len(windows) // (2 * _MOST_PATCHES)) or 1]


def _ends_needed(tissue: Tissue, corners: Array) -> Array:
    """Whether any of the other three corners of each patch lies in a block that is read."""
    top, left = corners.T // tissue.block
    bottom, right = np.minimum(corners + PATCH - 1, np.subtract(tissue.source.shape, 1)).T
    bottom, right = bottom // tissue.block, right // tissue.block
    needed = tissue.needed
    return np.asarray(needed[top, right] | needed[bottom, left] | needed[bottom, right])


def _points(window: Window, counted: Array | None, size: int, count: float) -> Array:
    """About ``count`` of the ``size`` pixels that count. Any leading part is spread evenly too."""
    wanted, area = math.ceil(count), math.prod(window.shape)
    points = (scatter(min(wanted * area // size, area)).T * window.shape).astype(int)
    if counted is None:
        return points
    points = points[counted[*points.T]]
    return points if len(points) else np.argwhere(counted)[:1]

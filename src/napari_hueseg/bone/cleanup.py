"""From classified pixels to a mask worth measuring: smoothing, filling lacunae, dropping specks."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from napari_hueseg.base.jit import kernel
from napari_hueseg.base.records import Record
from napari_hueseg.base.types import Array
from napari_hueseg.measure.roles import Roles
from napari_hueseg.pixels.majority import majority

#: A hole or speck is compact: no longer than this many times the root of the area limit. Thin
#: canals and struts therefore stay, and a tile's halo is enough to decide.
ELONGATION = 3
MAX_RADIUS, MAX_AREA = 32, 250_000


class Cleanup(Record):
    """Sizes in µm and µm² for a recipe that knows its pixel size, and in pixels otherwise.

    The defaults are for micrometres: an osteocyte's lacuna is well under 250 µm² in section, and a
    vascular canal is over it. 0 turns a step off.
    """

    #: The radius of the majority filter.
    smoothing: float = Field(default=2.0, ge=0)
    #: Holes in bone up to this area are filled.
    lacunae: float = Field(default=250.0, ge=0)
    #: Pieces of bone up to this area are dropped.
    specks: float = Field(default=200.0, ge=0)

    def in_pixels(self, pixel_size: float) -> "PixelCleanup":
        """The sizes for pixels of this side. Smoothing that is on reaches at least one pixel."""
        radius = min(max(round(self.smoothing / pixel_size), self.smoothing > 0), MAX_RADIUS)
        areas = (int(min(area / pixel_size**2, MAX_AREA)) for area in (self.lacunae, self.specks))
        return PixelCleanup(int(radius), *areas)


#: With no pixel size there is no anatomy to go by, so only what is plainly noise is removed.
UNCALIBRATED = Cleanup(smoothing=2, lacunae=100, specks=30)


class PixelCleanup(NamedTuple):
    """A ``Cleanup`` in whole pixels."""

    radius: int
    lacunae: int
    specks: int

    @property
    def halo(self) -> int:
        return self.radius + _extent(self.lacunae) + _extent(self.specks) + 2

    def __call__(self, labels: Array, count: int, roles: Roles) -> Array:
        """Clean a tile of labels, which may be changed in place. Osteoid counts as bone."""
        if self.radius:
            labels = majority(labels, count, self.radius, roles.osteoid)
        for area, of_bone, label in (
            (self.lacunae, False, roles.bone),
            (self.specks, True, roles.background),
        ):
            if area and label:
                bone = (labels == roles.bone) | (labels == (roles.osteoid or roles.bone))
                pieces = bone if of_bone else ~bone
                _repaint_small(pieces, int(of_bone), area, _extent(area), label, labels)
        return labels


def _extent(area: int) -> int:
    return math.ceil(ELONGATION * math.sqrt(area))


@kernel
def _repaint_small(
    mask: Array, diagonal: int, max_area: int, max_extent: int, label: int, labels: Array
) -> None:
    """Repaint the small, compact pieces of a mask that do not touch the frame.

    Pieces are found from runs of pixels, which is several times quicker than labelling pixels.
    """
    height, width = mask.shape
    runs = _runs(mask)
    parent = np.arange(len(runs))
    above = 0
    for i in range(len(runs)):
        y, start, stop = runs[i, 0], runs[i, 1] - diagonal, runs[i, 2] + diagonal
        while runs[above, 0] < y - 1 or (runs[above, 0] == y - 1 and runs[above, 2] <= start):
            above += 1
        j = above
        while runs[j, 0] == y - 1 and runs[j, 1] < stop:
            a, b = _root(parent, i), _root(parent, j)
            parent[max(a, b)] = min(a, b)
            j += 1
    pieces = np.empty((len(runs), 4), np.int64)  # area, left, right, bottom
    for i in range(len(runs)):
        root = parent[i] = parent[parent[i]]  # earlier runs point at their roots already
        if root == i:
            pieces[i, 0], pieces[i, 1], pieces[i, 2] = 0, width, 0
        pieces[root, 0] += runs[i, 2] - runs[i, 1]
        pieces[root, 1] = min(pieces[root, 1], runs[i, 1])
        pieces[root, 2], pieces[root, 3] = max(pieces[root, 2], runs[i, 2]), runs[i, 0] + 1
    for i in range(len(runs)):
        root = parent[i]
        top, left, right, bottom = runs[root, 0], pieces[root, 1], pieces[root, 2], pieces[root, 3]
        inside = top > 0 and left > 0 and right < width and bottom < height
        if inside and pieces[root, 0] <= max_area and max(right - left, bottom - top) <= max_extent:
            for x in range(runs[i, 1], runs[i, 2]):
                if labels[runs[i, 0], x]:
                    labels[runs[i, 0], x] = label


@kernel
def _runs(mask: Array) -> Array:
    """(row, start, stop) of each run of set pixels."""
    height, width = mask.shape
    runs = np.empty((height * (width // 2 + 1), 3), np.int32)
    edges = np.empty(width + 2, np.int32)
    count = 0
    for y in range(height):
        row, found, last = mask[y], np.uint64(0), False
        for x in range(width):
            edges[found] = x
            found += np.uint64(row[x] != last)
            last = row[x]
        edges[found] = width
        for i in range(0, np.int64(found), 2):
            runs[count, 0], runs[count, 1], runs[count, 2] = y, edges[i], edges[i + 1]
            count += 1
    return runs[:count]


@kernel
def _root(parent: Array, run: int) -> int:
    while parent[run] != run:
        parent[run] = parent[parent[run]]
        run = parent[run]
    return run

"""The areas of labels, and the outline between two sets of them.

The outline is a chain of pixel edges. Each edge counts as its projection on the direction that the
chain takes around it, which undoes the staircase at any angle. The image is never blurred, so a
seam one pixel wide keeps both of its sides. Where the frame or a ROI cuts an object there is no
edge, so a cut is never outline.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.lazy import BLOCK, cut
from napari_hueseg.image.slide import sides as pixel_sides
from napari_hueseg.image.windows import Window
from napari_hueseg.measure.masks import Region

if TYPE_CHECKING:
    from scipy.spatial import KDTree

#: A label's side of the outline, which runs only between the last two.
NEITHER, OUTSIDE, INSIDE = 0, 1, 2

#: For labels in memory and for a small ROI, where large blocks would leave threads idle.
SMALL_BLOCK = (1024, 4096)

_REACH = 7
_WEIGHTS = np.exp(-0.5 * (np.arange(1, _REACH + 1) / 2.8) ** 2)
HALO = _REACH + 2
#: Lengths are summed as whole multiples of this, so that the order of the tiles does not matter.
UNIT = 2.0**-24
#: A chain is followed for up to this many edges each way at a time.
_STRETCH = 512
_MIDDLE = _STRETCH + _REACH


class Tally(NamedTuple):
    """(256,) each: a label's area, and its length along the outline on either side of it."""

    areas: Array
    lengths: Array


@dataclass(frozen=True, eq=False)
class Outline:
    """The edges of an outline. Those of one chain follow each other."""

    #: (n, 2): the (x, y) of each edge's middle, from the image's top-left corner.
    points: Array
    #: (n, 2): unit vectors that point outwards.
    normals: Array
    #: (n,) micrometres, or pixels if no pixel size is known.
    lengths: Array

    @cached_property
    def tree(self) -> KDTree:
        """For finding the edges near a place."""
        from scipy.spatial import KDTree

        return KDTree(self.points)

    def beside(self, path: Array, radius: float) -> Array:
        """The indices of the edges that a path of (m, 2) points runs along, within a radius.

        The stretch ends where the path does, and the far side of a thin object is left out.
        """
        from scipy.spatial import KDTree

        along = np.r_[0, np.hypot(*np.diff(path, axis=0).T).cumsum()]
        steps = np.linspace(0, along[-1], min(math.ceil(8 * along[-1] / radius), 10**6) + 1)
        path = np.stack([np.interp(steps, along, part) for part in path.T], axis=1)
        low, high = path.min(axis=0) - radius, path.max(axis=0) + radius
        near = np.flatnonzero(((low <= self.points) & (self.points <= high)).all(axis=1))
        distances, steps = KDTree(path).query(self.points[near])
        near, steps = near[distances <= radius], steps[distances <= radius]
        if not len(near):
            return np.asarray(near)
        nearest = self.tree.query(path[steps])[1]
        keep = np.vecdot(self.normals[near], self.normals[nearest]) > -0.5
        if along[-1] > radius:  # anything shorter is a click, which takes all within the radius
            for end, before in ((0, 1), (len(path) - 1, -2)):
                beyond = (self.points[near] - path[end]) @ (path[end] - path[before]) > 0
                keep &= ~(beyond & (steps == end))
        return np.asarray(near[keep])

    def lines(self, chosen: Array) -> list[Array]:
        """The (m, 2) lines through the edges that a boolean for each has chosen."""
        gaps = np.abs(np.diff(self.points, axis=0)).max(axis=1, initial=0)
        if not len(gaps):
            return []
        edges = np.flatnonzero(chosen)
        # Neighbours in a chain are half a pixel or a whole one apart.
        breaks = (np.diff(edges) > 1) | (gaps[edges[:-1]] > 2.5 * np.median(gaps))
        parts = np.split(self.points[edges], np.flatnonzero(breaks) + 1)
        return [part for part in parts if len(part) > 1]


def tally(labels: AnyArray, sides: Array, pixel_size: PixelSize, region: Region) -> Tally:
    """Add up (H, W) uint8 labels in a ROI. ``sides`` has the side of each of the 256 labels."""
    height, width = pixel_sides(pixel_size)
    blocks = _traced(labels, sides, pixel_size, region, lambda trace, _: trace(np.empty((0, 5)))[0])
    counts, lengths = sum(blocks, np.zeros((2, 256), np.int64))
    return Tally(counts * (height * width), lengths * (UNIT * width))


def outline(labels: AnyArray, sides: Array, pixel_size: PixelSize, region: Region) -> Outline:
    """The edges whose lengths ``tally`` adds up."""

    def edges_of(trace: Callable[[Array], tuple[Array, int]], outer: Window) -> Array:
        edges = np.empty((trace(np.empty((0, 5)))[1], 5))
        trace(edges)
        edges[:, :2] += outer.left, outer.top
        return edges

    edges = np.vstack([np.empty((0, 5)), *_traced(labels, sides, pixel_size, region, edges_of)])
    return Outline(edges[:, :2], edges[:, 2:4], edges[:, 4] * (UNIT * pixel_sides(pixel_size)[1]))


def _traced(
    labels: AnyArray,
    sides: Array,
    pixel_size: PixelSize,
    region: Region,
    result: Callable[[Callable[[Array], tuple[Array, int]], Window], Array],
) -> Iterator[Array]:
    """For each block, ``result`` of a function that runs ``_tally`` on it, and of its window."""
    height, width = pixel_sides(pixel_size)

    def of_block(window: Window, inside: Array) -> Array:
        outer = window.grown(HALO, labels.shape)
        part = np.ascontiguousarray(cut(labels, outer), np.uint8)
        counted = inside if outer == window else region.inside(outer)
        fixed = part, sides, counted, window.within(outer)[:4], height / width, _WEIGHTS
        return result(lambda edges: _tally(*fixed, edges), outer)

    small = isinstance(labels, np.ndarray) or math.prod(region.extent.shape) <= math.prod(BLOCK)
    return region.map(of_block, SMALL_BLOCK if small else BLOCK)


@kernel
def _tally(
    labels: Array,
    sides: Array,
    counted: Array,
    inner: tuple[int, ...],
    aspect: float,
    weights: Array,
    edges: Array,
) -> tuple[Array, int]:
    """(2, 256): each label's pixels, and its length in ``UNIT`` pixel widths; and the edges' count.

    ``aspect`` is a pixel's height over its width. Pixels count if they are ``counted`` and lie in
    the ``inner`` (top, bottom, left, right). An edge counts if both of its pixels are ``counted``
    and the upper or left one is inner. ``edges`` is filled as far as it has rows.
    """
    totals, count = np.zeros((2, 256), np.int64), 0
    height, width = labels.shape
    top, bottom, left, right = inner
    # Few pixels differ from a neighbour. They are marked in a vectorised pass, and the rest are
    # skipped eight at a time.
    words = np.zeros((right - left + 7) // 8, np.uint64)
    differs = words.view(np.uint8)
    differs[right - left - 1] = 1
    # Bits 0 and 1: the edge to a pixel's right, and the one below it, have been counted.
    done, chain = np.zeros(labels.shape, np.uint8), np.empty((2 * _MIDDLE + 1, 6), np.int64)
    for y in range(top, bottom):
        row, below = labels[y, left:right], labels[min(y + 1, height - 1), left:right]
        wanted, start = counted[y, left:right], 0
        for i in range(row.size - 1):
            differs[i] = (row[i] != row[i + 1]) | (row[i] != below[i]) | (wanted[i] ^ wanted[i + 1])
        for word in range(words.size):
            if not words[word]:
                continue
            for i in range(8 * word, 8 * word + 8):
                if not differs[i]:
                    continue
                totals[0, row[i]] += (i + 1 - start) * wanted[i]
                start, x = i + 1, left + i
                for down in range(2):
                    other_y, other_x = y + down, x + 1 - down
                    if other_y == height or other_x == width:
                        continue
                    here, there = row[i], labels[other_y, other_x]
                    if sides[here] + sides[there] != OUTSIDE + INSIDE:
                        continue
                    if done[y, x] >> down & 1 or not (wanted[i] and counted[other_y, other_x]):
                        continue
                    edge = y, x, down, 1 - down
                    if sides[here] == OUTSIDE:
                        edge = other_y, other_x, -down, down - 1
                    done[y, x] |= 1 << down
                    last = _follow(labels, sides, counted, inner, done, edge, 1, chain)
                    first = _follow(labels, sides, counted, inner, done, edge, -1, chain)
                    _add_lengths(chain, first, last, aspect, weights, totals[1], edges[count:])
                    count += last + 1 - first
    return totals, count


@kernel
def _follow(
    labels: Array,
    sides: Array,
    counted: Array,
    inner: tuple[int, ...],
    done: Array,
    edge: tuple[int, int, int, int],
    hand: int,
    chain: Array,
) -> int:
    """Walk one way from the edge of an inside pixel (y, x) that faces (out y, out x).

    Each edge's direction, labels and pixel are written outwards from the middle of ``chain``. Edges
    are claimed while they count and are not done, and the index of the last of those is returned.
    The directions of ``_REACH`` more follow, or zeros where the outline ends.
    """
    (height, width), (top, bottom, left, right) = labels.shape, inner
    y, x, out_y, out_x = edge
    place = claimed = _MIDDLE
    while True:
        chain[place, 0], chain[place, 1] = out_x, -out_y
        chain[place, 2], chain[place, 3] = labels[y, x], labels[y + out_y, x + out_x]
        chain[place, 4], chain[place, 5] = y, x
        if place == claimed + hand * _REACH:
            return claimed
        step_y, step_x = hand * out_x, -hand * out_y
        next_y, next_x = y + step_y, x + step_x
        if not (0 <= next_y < height and 0 <= next_x < width):
            break
        ahead, across = sides[labels[next_y, next_x]], sides[labels[next_y + out_y, next_x + out_x]]
        if min(ahead, across) == NEITHER:
            break
        if across == INSIDE:
            y, x, out_y, out_x = next_y + out_y, next_x + out_x, -step_y, -step_x
        elif ahead == INSIDE:
            y, x = next_y, next_x
        else:
            out_y, out_x = step_y, step_x
        if place == claimed and abs(place - _MIDDLE) < _STRETCH:
            row, column, bit = y + min(out_y, 0), x + min(out_x, 0), 1 << abs(out_y)
            is_inner = top <= row < bottom and left <= column < right
            counts = is_inner and counted[y, x] and counted[y + out_y, x + out_x]
            if counts and not done[row, column] & bit:
                done[row, column] |= bit
                claimed += hand
        place += hand
    for beyond in range(place + hand, claimed + hand * (_REACH + 1), hand):
        chain[beyond, 0] = chain[beyond, 1] = 0
    return claimed


@kernel
def _add_lengths(
    chain: Array, first: int, last: int, aspect: float, weights: Array, totals: Array, edges: Array
) -> None:
    """Add the length of each of the edges from ``first`` to ``last`` to both of its labels."""
    for i in range(np.uint64(first), np.uint64(last + 1)):
        step_y, step_x = chain[i, 0] * aspect, float(chain[i, 1])
        along_y, along_x = step_y, step_x
        for reach in range(_REACH):
            before, after = i - np.uint64(reach + 1), i + np.uint64(reach + 1)
            along_y += weights[reach] * aspect * (chain[before, 0] + chain[after, 0])
            along_x += weights[reach] * (chain[before, 1] + chain[after, 1])
        norm = max(np.sqrt(along_y**2 + along_x**2), 1e-9)
        length = int(abs(step_y * along_y + step_x * along_x) / norm / UNIT + 0.5)
        totals[chain[i, 2]] += length
        totals[chain[i, 3]] += length
        row = np.int64(i) - first
        if row < len(edges):
            edges[row, 0] = chain[i, 5] + (1 + chain[i, 0]) / 2
            edges[row, 1] = chain[i, 4] + (1 - chain[i, 1]) / 2
            edges[row, 2], edges[row, 3] = along_y / norm, -along_x / norm
            edges[row, 4] = length

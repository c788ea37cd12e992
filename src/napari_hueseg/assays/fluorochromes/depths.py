"""How deep the fluorochrome labels lie under each edge of the bone's surface.

A ray goes inwards from each edge, along the surface's normal, and notes the middle of each label
that it crosses. Those of a trabecula's far side, and those that lie nearer to some other surface,
are left out.
"""

import math
from typing import NamedTuple

import numpy as np

from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.lazy import cut
from napari_hueseg.image.slide import sides
from napari_hueseg.image.windows import Window
from napari_hueseg.measure.distance import depth_of

#: How far under the surface a label is looked for: in µm, and at most in pixels.
DEEPEST, DEEPEST_PIXELS = 200.0, 768
#: The surface's direction is taken over this Gaussian: in µm, and at least and at most in pixels.
_SMOOTHING, _SMOOTHING_PIXELS = 6.0, (3.0, 12.0)
#: A label is under a surface if the nearest one is at least this share of its depth away.
_NEAREST = 0.75
#: A ray's step in pixels.
_STEP = 0.25
_TILE = 2048
_BONE = 4


class Depths(NamedTuple):
    """For each of n edges, the labels under it. Where there is none, the values are NaN."""

    #: (n, 2) micrometres, or pixels: the depths of the outer label's middle and the inner one's.
    depths: Array
    #: (n, 2, 2): the (x, y) of those middles, in full-resolution pixels.
    middles: Array


def label_depths(given: AssayInput) -> Depths:
    """The labels under ``given.surface``. If there are two colours, a pair has one of each."""
    ids, shape = given.ids, given.labels.shape
    classes = [label for label in (ids.first_label, ids.second_label) if label]
    height, width = sides(given.pixel_size)
    unit = min(height, width)
    deepest = min(DEEPEST / unit, DEEPEST_PIXELS)
    sigma = float(np.clip(_SMOOTHING / unit, *_SMOOTHING_PIXELS))
    points = given.surface.points / given.scale
    tiles = (points[:, ::-1] // _TILE).astype(np.int64) @ (shape[1], 1)
    depths, directions = np.empty_like(points), np.empty_like(points)

    def cast(edges: Array) -> None:
        (left, top), (right, bottom) = points[edges].min(axis=0), points[edges].max(axis=0)
        box = Window(int(top), int(bottom) + 1, int(left), int(right) + 1)
        outer = box.grown(2 * math.ceil(deepest + 3 * sigma), shape)
        part = cut(given.labels, outer)
        colours = [cut(mask, outer) for mask in given.fluorochromes] or [part == c for c in classes]
        bone = ids.is_bone(part)
        bits = bone * np.uint8(_BONE)
        for bit, mask in enumerate(colours):
            bits |= mask * np.uint8(1 << bit)
        # What was not scanned, and tissue that is not marrow, make no surface.
        solid = bone | np.isin(part, [0, *ids.not_marrow], kind="table")
        clearance = depth_of(solid, height / unit, width / unit, deepest + 1)
        depths[edges], directions[edges] = _cast(
            bits,
            solid,
            clearance,
            points[edges] - (outer.left, outer.top),
            np.array([width, height]) / unit,
            sigma,
            deepest,
            len(colours) == 1,
        )

    order = tiles.argsort(kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1) if len(order) else []
    for _ in thread_map(cast, groups):
        pass
    middles = points[:, None] + depths[:, :, None] * directions[:, None]
    return Depths(depths * unit, middles * given.scale)


@kernel
def _cast(
    bits: Array,
    solid: Array,
    clearance: Array,
    points: Array,
    pixel: Array,
    sigma: float,
    deepest: float,
    one_colour: bool,
) -> tuple[Array, Array]:
    """(n, 2) depths of the outer and inner label, and (n, 2) pixels moved for each unit of depth.

    Lengths are in units of the pixel's shorter side, and ``pixel`` is its width and height in them.
    """
    depths, directions = np.full((len(points), 2), np.nan), np.zeros((len(points), 2))
    # A row for each label crossed: its middle's depth, its bit, and its distance to any surface.
    crossed = np.empty((16, 3))
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        dx, dy = _inwards(solid, x, y, pixel, sigma)
        directions[i, 0], directions[i, 1] = dx, dy
        count, chord = _crossings(bits, clearance, x, y, dx, dy, deepest, crossed)
        for j in range(_near_side(crossed[:count], chord, one_colour)):
            # An inner label may lie past the middle of a thin trabecula, so long as it is nearer
            # to the outer label than to any surface.
            gap = crossed[j, 0] - (crossed[0, 0] if j else 0)
            if crossed[j, 2] < _NEAREST * gap - 1:
                break
            depths[i, j] = crossed[j, 0]
    return depths, directions


@kernel
def _near_side(crossed: Array, chord: float, one_colour: bool) -> int:
    """How many of the labels across the bone belong to the side where the ray starts.

    They are parted at the widest gap that leaves each side no label, one label or a pair.
    """
    count = len(crossed)
    most = min(count, 2 if one_colour or count < 2 or crossed[0, 1] != crossed[1, 1] else 1)
    far_pair = one_colour or count < 2 or crossed[count - 1, 1] != crossed[count - 2, 1]
    best, widest = most, 0.0
    for near in range(max(count - 1 - far_pair, 0), most + 1 if chord < np.inf else 0):
        gap = (crossed[near, 0] if near < count else chord) - (crossed[near - 1, 0] if near else 0)
        if gap > widest:
            best, widest = near, gap
    return best


@kernel
def _inwards(solid: Array, x: float, y: float, pixel: Array, sigma: float) -> tuple[float, float]:
    """The gradient of the blurred mask at a point, as pixels for each unit of length."""
    reach, (height, width) = int(3 * sigma), solid.shape
    columns = np.arange(int(x) - reach, int(x) + reach + 1)
    offsets = (columns + 0.5 - x) * pixel[0]
    weights = np.exp(-0.5 * (offsets / sigma) ** 2)
    dx = dy = 0.0
    for row in range(int(y) - reach, int(y) + reach + 1):
        line, offset = solid[min(max(row, 0), height - 1)], (row + 0.5 - y) * pixel[1]
        total = moment = 0.0
        for j in range(len(columns)):
            weight = weights[j] * (line[min(max(columns[j], 0), width - 1)] - 0.5)
            total += weight
            moment += weight * offsets[j]
        weight = np.exp(-0.5 * (offset / sigma) ** 2)
        dx += weight * moment
        dy += weight * total * offset
    norm = max(np.sqrt(dx * dx + dy * dy), 1e-9)
    return dx / norm / pixel[0], dy / norm / pixel[1]


@kernel
def _crossings(
    bits: Array,
    clearance: Array,
    x: float,
    y: float,
    dx: float,
    dy: float,
    deepest: float,
    crossed: Array,
) -> tuple[int, float]:
    """Fill ``crossed`` in order. Returns its rows, and the depth of the far surface or infinity."""
    height, width = bits.shape
    entered, left = np.full(2, -1.0), np.zeros(2)  # for each colour, the run that the ray is in
    count, depth, within, chord = 0, _STEP / 2, True, np.inf
    while within and count < len(crossed) - 1:
        row, column = int(np.floor(y + depth * dy)), int(np.floor(x + depth * dx))
        within = 0 <= row < height and 0 <= column < width and depth < deepest
        # A ray may graze the staircase of the surface that it starts from.
        if within and depth > 2 and bits[row, column] < _BONE:
            within, chord = False, np.inf if clearance[row, column] else depth
        for bit in range(2):
            if within and bits[row, column] >> bit & 1:
                left[bit] = depth
                if entered[bit] < 0:
                    entered[bit] = depth
            elif entered[bit] >= 0 and (not within or depth - left[bit] > 0.9):
                middle, place = (entered[bit] + left[bit]) / 2, count
                while place and crossed[place - 1, 0] > middle:
                    for part in range(3):
                        crossed[place, part] = crossed[place - 1, part]
                    place -= 1
                crossed[place, 0], crossed[place, 1] = middle, bit
                crossed[place, 2] = clearance[int(y + middle * dy), int(x + middle * dx)]
                entered[bit] = -1
                count += 1
        depth += _STEP
    return count, chord

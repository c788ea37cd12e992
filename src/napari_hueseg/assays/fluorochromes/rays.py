"""Where the fluorochrome labels lie under each edge of the bone's surface.

A ray goes inwards from each edge to the first label. From there it goes on at right angles to that
label, so that a rough surface does not lengthen it, and notes the middle of each label that it
crosses. Those of a trabecula's far side, and those nearer to some other surface, are left out.
"""

import math

import numpy as np

from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.distance import depth_of
from napari_hueseg.image.lazy import cut
from napari_hueseg.image.slide import sides
from napari_hueseg.image.windows import Window, by_tile

#: How far the outer label may lie under the surface, and the inner one under that: in µm, in
#: pixels if their size is not known, and at most in pixels.
DEEPEST, _DEEPEST_UNCALIBRATED, _DEEPEST_PIXELS = 100.0, 128.0, 384
#: The surface's direction is taken over this Gaussian: in µm, and at least and at most in pixels.
_SMOOTHING, _SMOOTHING_PIXELS = 6.0, (3.0, 12.0)
#: A label is under a surface if the nearest one is at least this share of its depth away.
_NEAREST = 0.75
#: The least cosine between a surface and the label under it, and between the two labels.
_UNDER, _PARALLEL = 0.5, 0.75
#: A pair needs this many edges, for each pixel of reach, whose widths' logarithms are this near.
_BORNE_OUT, _SAME_WIDTH = 0.6, 0.4
#: A ray's step in pixels.
_STEP = 0.25
_TILE = 2048
_BONE = 4


def label_middles(given: AssayInput) -> Array:
    """(n, 2, 2): the outer and the inner label's middle under each edge of ``given.surface``.

    Each is (x, y) in full-resolution pixels, or NaN. If there are two colours, a pair has both.
    """
    ids, shape = given.ids, given.labels.shape
    classes = [label for label in (ids.first_label, ids.second_label) if label]
    height, width = sides(given.pixel_size)
    unit = min(height, width)
    deepest = min(
        DEEPEST / unit if given.pixel_size is not None else _DEEPEST_UNCALIBRATED, _DEEPEST_PIXELS
    )
    sigma = float(np.clip(_SMOOTHING / unit, *_SMOOTHING_PIXELS))
    points = given.surface.points / given.scale
    middles = np.empty((len(points), 2, 2))

    def cast(edges: Array) -> None:
        (left, top), (right, bottom) = points[edges].min(axis=0), points[edges].max(axis=0)
        box = Window(int(top), int(bottom) + 1, int(left), int(right) + 1)
        outer = box.grown(math.ceil(3 * (deepest + 3 * sigma)), shape)
        part = cut(given.labels, outer)
        colours = [cut(mask, outer) for mask in given.fluorochromes] or [part == c for c in classes]
        bone = ids.is_bone(part)
        bits = bone * np.uint8(_BONE)
        for bit, mask in enumerate(colours):
            bits |= mask * np.uint8(1 << bit)
        # What was not scanned, and tissue that is not marrow, make no surface.
        solid = bone | np.isin(part, [0, *ids.not_marrow], kind="table")
        clearance = depth_of(solid, height / unit, width / unit, deepest)
        corner = np.array([outer.left, outer.top])
        middles[edges] = corner + _cast(
            bits,
            solid,
            clearance,
            points[edges] - corner,
            np.array([width, height]) / unit,
            sigma,
            deepest,
            len(colours) == 1,
        )

    for _ in thread_map(cast, by_tile(points[:, ::-1], (_TILE, _TILE))):
        pass
    middles[_strays(points, middles, 2 * sigma), 1] = np.nan
    return np.asarray(middles * given.scale)


def _strays(points: Array, middles: Array, reach: float) -> Array:
    """The edges whose pair of labels is not borne out by the edges within reach of them."""
    from scipy.spatial import KDTree

    widths = np.hypot(*np.diff(middles, axis=1)[:, 0].T)
    paired = np.flatnonzero(np.isfinite(widths))
    # Lengths along the surface and differences in width, in units of what still counts as near.
    places = np.column_stack([points[paired] / reach, np.log(widths[paired] + 1) / _SAME_WIDTH])
    support = KDTree(places).query_ball_point(places, 1, return_length=True)
    return np.asarray(paired[support < _BORNE_OUT * reach])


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
) -> Array:
    """(n, 2, 2) middles under (n, 2) points.

    Lengths are in units of the pixel's shorter side, and ``pixel`` is its width and height in them.
    """
    middles = np.full((len(points), 2, 2), np.nan)
    # A row for each label crossed: its middle's depth, its bit, its distance to any surface, and
    # its width.
    crossed = np.empty((16, 4))
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        dx, dy = _inwards(solid, x, y, pixel, sigma)
        if not _crossings(bits, clearance, x, y, dx, dy, 0.0, deepest, crossed[:2])[0]:
            continue
        depth, width = crossed[0, 0], crossed[0, 3]
        x, y = x + depth * dx, y + depth * dy
        dx, dy, cosine = _across(bits, x, y, dx, dy, crossed[0], pixel, sigma)
        if cosine < _UNDER or crossed[0, 2] < _NEAREST * depth * cosine - 1:
            continue
        depth *= cosine
        x, y, start = x - depth * dx, y - depth * dy, max(depth - width / 2 - 2, 0.0)
        end = depth + 2 * deepest  # as far as another surface may lie that claims the inner label
        count, chord = _crossings(bits, clearance, x, y, dx, dy, start, end, crossed)
        for j in range(_near_side(crossed[:count], chord, one_colour)):
            u, v = x + crossed[j, 0] * dx, y + crossed[j, 0] * dy
            # An inner label may lie past the middle of a thin trabecula, so long as it is nearer
            # to the outer label than to any surface.
            if j and (
                crossed[j, 0] > depth + deepest
                or crossed[j, 2] < _NEAREST * (crossed[j, 0] - crossed[0, 0]) - 1
                or _across(bits, u, v, dx, dy, crossed[j], pixel, sigma)[2] < _PARALLEL
            ):
                break
            middles[i, j, 0], middles[i, j, 1] = u, v
    return middles


@kernel
def _across(
    bits: Array, x: float, y: float, dx: float, dy: float, label: Array, pixel: Array, sigma: float
) -> tuple[float, float, float]:
    """The direction across a label that a ray has crossed, and its cosine with the ray's.

    It is the main axis of the structure tensor of the label's mask around (x, y).
    """
    reach, bit = int(sigma + label[3] / 2), int(label[1])
    difference = product = 0.0
    for row in range(max(int(y) - reach, 1), min(int(y) + reach + 1, bits.shape[0] - 1)):
        for column in range(max(int(x) - reach, 1), min(int(x) + reach + 1, bits.shape[1] - 1)):
            gx = gy = 0.0
            for k in range(-1, 2):
                weight = 3.0 if k else 10.0  # Scharr's
                gx += weight * (
                    (bits[row + k, column + 1] >> bit & 1) - (bits[row + k, column - 1] >> bit & 1)
                )
                gy += weight * (
                    (bits[row + 1, column + k] >> bit & 1) - (bits[row - 1, column + k] >> bit & 1)
                )
            gx, gy = gx / pixel[0], gy / pixel[1]
            difference += gx * gx - gy * gy
            product += 2 * gx * gy
    angle = np.arctan2(product, difference) / 2
    cosine = np.cos(angle) * dx * pixel[0] + np.sin(angle) * dy * pixel[1]
    sign = 1.0 if cosine > 0 else -1.0
    return sign * np.cos(angle) / pixel[0], sign * np.sin(angle) / pixel[1], abs(cosine)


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
    start: float,
    deepest: float,
    crossed: Array,
) -> tuple[int, float]:
    """Fill ``crossed`` in order. Returns its rows, and the depth of the far surface or infinity."""
    height, width = bits.shape
    entered, left = np.full(2, -1.0), np.zeros(2)  # for each colour, the run that the ray is in
    count, depth, within, chord = 0, start + _STEP / 2, True, np.inf
    while within and count < len(crossed) - 1:
        row, column = int(np.floor(y + depth * dy)), int(np.floor(x + depth * dx))
        within = 0 <= row < height and 0 <= column < width and depth < deepest
        # A ray may graze the staircase of the surface that it starts from.
        if within and depth > start + 2.5 and bits[row, column] < _BONE:
            within, chord = False, np.inf if clearance[row, column] else depth
        for bit in range(2):
            if within and bits[row, column] >> bit & 1:
                left[bit] = depth
                if entered[bit] < 0:
                    entered[bit] = depth
            elif entered[bit] >= 0 and (not within or depth - left[bit] > 0.9):
                middle, place = (entered[bit] + left[bit]) / 2, count
                while place and crossed[place - 1, 0] > middle:
                    for part in range(4):
                        crossed[place, part] = crossed[place - 1, part]
                    place -= 1
                crossed[place, 0], crossed[place, 1] = middle, bit
                crossed[place, 2] = clearance[int(y + middle * dy), int(x + middle * dx)]
                crossed[place, 3] = left[bit] - entered[bit]
                entered[bit] = -1
                count += 1
        depth += _STEP
    return count, chord

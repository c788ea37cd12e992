"""The separate objects of a mask, whole across tiles."""

import math

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.lazy import cut
from napari_hueseg.image.slide import sides
from napari_hueseg.image.windows import Window
from napari_hueseg.measure.masks import AnyRoi, Region, one_class
from napari_hueseg.measure.runs import pieces_of, root_of, runs_of

MAX_OBJECTS = 2_000_000

#: The columns of a table of moments. Up to XY they add when pieces join. The next three take the
#: least value and the last three the greatest. FIRST is the first pixel's place in reading order.
PIXELS, Y, X, YY, XX, XY, FIRST, TOP, LEFT, BOTTOM, RIGHT, CUT = range(12)


def measure_objects(
    mask: AnyArray,
    pixel_size: PixelSize = None,
    roi: AnyRoi = None,
    *,
    base: tuple[int, ...] | None = None,
) -> list[dict[str, float]]:
    """Measure each separate object of a mask. Pixels that touch by a corner are one object.

    Parameters
    ----------
    mask : (H, W)
        Not zero within the objects. It may be lazy.
    pixel_size
        Micrometres, or a (y, x) pair. Without it the sizes are in pixels.
    roi : (H, W) or one of ``read_rois``
        Only what lies within it is measured.
    base
        The shape of the image that ``roi`` was drawn on, if the mask is a smaller copy.

    Returns
    -------
    list of dict
        One for each object, in reading order, with ``area`` in µm²; the ``diameter`` of the circle
        of that area, and the ``length`` and ``width`` of the matching ellipse, in µm; the centre
        ``y``, ``x`` and the box ``top:bottom``, ``left:right`` in pixels; and ``cut``, which is
        true if the frame or the ROI cuts the object.

    Examples
    --------
    >>> mask = np.zeros((20, 20), bool)
    >>> mask[2:5, 2:6] = mask[10:12, 10:12] = True
    >>> [found["area"] for found in measure_objects(mask, pixel_size=2)]
    [48.0, 16.0]
    """
    sides(pixel_size)
    marked = one_class("mask", mask)
    return as_rows(object_moments(marked, Region.of(roi, marked.shape, base)), pixel_size)


def object_moments(mask: AnyArray, region: Region, diagonal: bool = True) -> Array:
    """(n, 12): the moments of each object of a boolean mask within a ROI, in reading order."""
    height, width = region.shape

    def of_block(window: Window, inside: Array) -> tuple[Window, Array, Array]:
        outer = window if region.mask is None else window.grown(1, region.shape)
        marked = cut(mask, outer)
        inner = window.within(outer)
        beyond = np.zeros((0, 0), bool) if region.mask is None else marked & ~region.inside(outer)
        runs = runs_of(marked if region.mask is None else marked[inner.slices] & inside)
        pieces, count = pieces_of(runs, diagonal)
        moments = run_moments(runs, pieces, count, window.top, window.left, height, width)
        if beyond.any():
            _mark_cut(runs, pieces, beyond, inner.top, inner.left, moments)
        return window, moments, _rims(runs, pieces, *window.shape)

    tables, links, count = [np.empty((0, 12))], [np.empty((0, 2), np.int64)], 0
    # The piece at each pixel along the last row above, and the last column before, a block.
    lines: dict[tuple[str, int], Array] = {}
    for window, moments, rims in region.map(of_block):
        rims[rims >= 0] += count
        top, bottom, left, right = window[:4]
        for axis, start, stop, low, high, size, near, far in (
            ("row", top, bottom, left, right, width, rims[0], rims[1]),
            ("column", left, right, top, bottom, height, rims[2], rims[3]),
        ):
            if (before := lines.get((axis, start))) is not None:
                for shift in (0, 1, 2) if diagonal else (1,):
                    pairs = np.stack([near[: high - low], before[low + shift : high + shift]], 1)
                    links.append(pairs[(pairs >= 0).all(axis=1)])
            if (axis, stop) not in lines:
                lines[axis, stop] = np.full(size + 2, -1, np.int32)
            lines[axis, stop][low + 1 : high + 1] = far[: high - low]
        tables.append(moments)
        count += len(moments)
        if count > MAX_OBJECTS:
            raise HuesegError(
                f"The mask has over {MAX_OBJECTS:,} objects. Drop its specks, or use a smaller ROI."
            )
    joined = _joined(np.concatenate(tables), np.concatenate(links))
    return joined[np.argsort(joined[:, FIRST], kind="stable")]


def ellipse_axes(moments: Array, pixel_size: PixelSize) -> tuple[Array, Array]:
    """The (n,) lengths and widths of the ellipses with the objects' second moments."""
    height, width = sides(pixel_size)
    y, x, yy, xx, xy = (moments[:, Y : XY + 1] / moments[:, [PIXELS]]).T
    yy, xx, xy = (yy - y * y) * height**2, (xx - x * x) * width**2, (xy - x * y) * height * width
    mean, spread = (yy + xx) / 2, np.hypot((yy - xx) / 2, xy)
    return 4 * np.sqrt((mean + spread).clip(0)), 4 * np.sqrt((mean - spread).clip(0))


def as_rows(moments: Array, pixel_size: PixelSize) -> list[dict[str, float]]:
    """A table of moments as ``measure_objects`` returns it."""
    areas = moments[:, PIXELS] * math.prod(sides(pixel_size))
    columns = (
        areas,
        np.sqrt(4 / np.pi * areas),
        *ellipse_axes(moments, pixel_size),
        *(moments[:, [Y, X]] / moments[:, [PIXELS]]).T,
        *moments[:, TOP : RIGHT + 1].astype(np.int64).T,
        moments[:, CUT] > 0,
    )
    keys = "area", "diameter", "length", "width", "y", "x", "top", "left", "bottom", "right", "cut"
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [dict(zip(keys, row, strict=True)) for row in rows]


@kernel
def run_moments(
    runs: Array, pieces: Array, count: int, top: int, left: int, height: int, width: int
) -> Array:
    """The moments of the pieces of a block at (top, left) in an image of (height, width).

    The sums are whole numbers, so the order in which they are added does not change them.
    """
    moments = np.zeros((count, 12))
    for i in range(len(runs)):
        y, start, stop = float(runs[i, 0] + top), float(runs[i, 1] + left), float(runs[i, 2] + left)
        found, size = moments[pieces[i]], stop - start
        if not found[PIXELS]:
            found[FIRST], found[TOP], found[LEFT] = y * width + start, y, start
        along = size * (start + stop - 1) / 2
        found[PIXELS] += size
        found[Y] += size * y
        found[X] += along
        found[YY] += size * y * y
        found[XX] += size * start * (stop - 1) + (size - 1) * size * (2 * size - 1) / 6
        found[XY] += along * y
        found[LEFT], found[RIGHT] = min(found[LEFT], start), max(found[RIGHT], stop)
        found[BOTTOM] = y + 1
        if y == 0 or start == 0 or y + 1 == height or stop == width:
            found[CUT] = 1
    return moments


@kernel
def _mark_cut(
    runs: Array, pieces: Array, beyond: Array, top: int, left: int, moments: Array
) -> None:
    """Mark the pieces that go on ``beyond`` the ROI. The runs count from (top, left) in it."""
    for i in range(len(runs)):
        row, start, stop = runs[i, 0] + top, runs[i, 1] + left, runs[i, 2] + left
        for y in range(max(row - 1, 0), min(row + 2, len(beyond))):
            for x in range(max(start - 1, 0), min(stop + 1, beyond.shape[1])):
                if beyond[y, x]:
                    moments[pieces[i], CUT] = 1


@kernel
def _rims(runs: Array, pieces: Array, height: int, width: int) -> Array:
    """(4, longer side): the piece at each pixel of the top, bottom, left and right, or -1."""
    rims = np.full((4, max(height, width)), -1, np.int64)
    for i in range(len(runs)):
        y, start, stop = runs[i, 0], runs[i, 1], runs[i, 2]
        if y == 0:
            rims[0, start:stop] = pieces[i]
        if y == height - 1:
            rims[1, start:stop] = pieces[i]
        if start == 0:
            rims[2, y] = pieces[i]
        if stop == width:
            rims[3, y] = pieces[i]
    return rims


@kernel
def _joined(moments: Array, links: Array) -> Array:
    """The moments after the (m, 2) pairs of pieces are joined. ``moments`` is overwritten."""
    parent = np.arange(len(moments))
    for i in range(len(links)):
        a, b = root_of(parent, links[i, 0]), root_of(parent, links[i, 1])
        if a == b:
            continue
        parent[b] = a
        for column in range(12):
            mine, other = moments[a, column], moments[b, column]
            if column <= XY:
                moments[a, column] = mine + other
            else:
                moments[a, column] = min(mine, other) if column <= LEFT else max(mine, other)
    count = 0
    for i in range(len(moments)):
        if parent[i] == i:
            for column in range(12):
                moments[count, column] = moments[i, column]
            count += 1
    return moments[:count]

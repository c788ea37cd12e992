"""The length of a mask's surface.

The surface is a chain of pixel edges. Each edge counts as its projection on the direction that the
chain takes around it, which undoes the staircase at any angle. The image is never blurred, so a
seam one pixel wide keeps both of its sides.
"""

import numpy as np

from napari_hueseg.base.jit import kernel
from napari_hueseg.base.types import Array

UNSCANNED, MARROW, BONE, OSTEOID = 0, 1, 2, 3

_REACH = 7
_WEIGHTS = np.exp(-0.5 * (np.arange(1, _REACH + 1) / 2.8) ** 2)
HALO = _REACH + 2
#: Lengths are summed as whole multiples of this, so that the order of the tiles does not matter.
UNIT = 2.0**-24


def surface_lengths(tissue: Array, counted: Array, inner: tuple[int, ...], aspect: float) -> Array:
    """The lengths of bone's and of osteoid's surface towards marrow, in ``UNIT`` pixel widths.

    ``tissue`` holds the four codes above and ``aspect`` is a pixel's height over its width. An edge
    counts if both of its pixels are ``counted`` and the upper or left one lies in the ``inner``
    (top, bottom, left, right). Where the frame, a ROI or an unscanned area cuts bone there is no
    such edge, so a cut is never surface.
    """
    return _surface_lengths(tissue, counted, inner, aspect, _WEIGHTS)


@kernel
def _surface_lengths(
    tissue: Array, counted: Array, inner: tuple[int, ...], aspect: float, weights: Array
) -> Array:
    lengths = np.zeros(2, np.int64)
    top, bottom, left, right = inner
    for y in range(top, bottom):
        for down in range(2 if y + 1 < len(tissue) else 1):
            here, there = tissue[y, left:right], tissue[y + down, left + 1 - down :]
            for i in range(min(here.size, there.size)):
                if here[i] == there[i] or min(here[i], there[i]) != MARROW:
                    continue
                x = left + i
                if not (counted[y, x] and counted[y + down, x + 1 - down]):
                    continue
                out_y, out_x, solid_y, solid_x = down, 1 - down, y, x
                if here[i] == MARROW:
                    out_y, out_x, solid_y, solid_x = -down, down - 1, y + down, x + 1 - down
                ay, ax = _walk(tissue, solid_y, solid_x, out_y, out_x, 1, weights)
                by, bx = _walk(tissue, solid_y, solid_x, out_y, out_x, -1, weights)
                step_y, step_x = out_x * aspect, -out_y
                along_y, along_x = step_y + (ay - by) * aspect, step_x + ax - bx
                norm = max(np.sqrt(along_y**2 + along_x**2), 1e-9)
                length = abs(step_y * along_y + step_x * along_x) / norm
                lengths[max(here[i], there[i]) - BONE] += round(length / UNIT)
    return lengths


@kernel
def _walk(
    tissue: Array, y: int, x: int, out_y: int, out_x: int, hand: int, weights: Array
) -> tuple[float, float]:
    """The weighted sum of the next steps along the surface, from the edge that faces ``out``."""
    height, width = tissue.shape
    sum_y = sum_x = 0.0
    for weight in weights:
        step_y, step_x = hand * out_x, -hand * out_y
        next_y, next_x = y + step_y, x + step_x
        if not (0 <= next_y < height and 0 <= next_x < width):
            break
        ahead, across = tissue[next_y, next_x], tissue[next_y + out_y, next_x + out_x]
        if min(ahead, across) == UNSCANNED:
            break
        if across >= BONE:
            y, x, out_y, out_x = next_y + out_y, next_x + out_x, -step_y, -step_x
        elif ahead >= BONE:
            y, x = next_y, next_x
        else:
            out_y, out_x = step_y, step_x
        sum_y, sum_x = sum_y + weight * hand * out_x, sum_x - weight * hand * out_y
    return sum_y, sum_x

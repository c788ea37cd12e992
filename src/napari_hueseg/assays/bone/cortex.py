"""The cortex: the bone of a ROI together with its pores.

The ROI may be drawn loosely, or around a whole cross-section, since neither the space around the
bone nor the marrow cavity is a pore.
"""

import math

import numpy as np

from napari_hueseg.core.roles import Roles
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.slide import sides
from napari_hueseg.image.windows import Window
from napari_hueseg.measure.masks import Region, class_mask, derived
from napari_hueseg.measure.objects import (
    BOTTOM,
    CUT,
    FIRST,
    LEFT,
    PIXELS,
    RIGHT,
    TOP,
    X,
    Y,
    object_moments,
)
from napari_hueseg.measure.thickness import thickness_sums

#: A hole larger than this share of the ROI's bone is the marrow cavity.
LARGEST_PORE = 0.1
#: How far beyond the ROI a pore is followed to see whether bone encloses it, in pixels.
MARGIN = 256


def cortex_sums(
    labels: AnyArray, roles: Roles, pixel_size: PixelSize, region: Region
) -> dict[str, float]:
    """The sums behind Ct.Ar, Ct.Wi and Ct.Po."""
    bone = class_mask(labels, roles.bone, roles)
    pixels = sum(region.map(lambda window, inside: np.count_nonzero(cut(bone, window) & inside)))
    pores = _pores(labels, bone, region, LARGEST_PORE * pixels)
    found = thickness_sums(_filled(bone, pores), pixel_size, region)
    open_area = found.area - pixels * math.prod(sides(pixel_size))
    return {"Ct.Ar": found.area, "Ct.Wi sum": found.sum, "Ct.Po area": open_area}


def _pores(labels: AnyArray, bone: LazyArray, region: Region, largest: float) -> Array:
    """The moments of the holes that bone encloses and whose centre is in the ROI."""
    around = region.extent.grown(MARGIN, region.shape)
    gaps = derived(bone, bool, lambda window: ~cut(bone, window))
    holes = object_moments(gaps, Region(region.shape, around, None), diagonal=False)
    enclosed = (holes[:, TOP] > around.top) & (holes[:, BOTTOM] < around.bottom)
    enclosed &= (holes[:, LEFT] > around.left) & (holes[:, RIGHT] < around.right)
    holes = holes[enclosed & (holes[:, CUT] == 0) & (holes[:, PIXELS] <= largest)]
    y, x = (holes[:, [Y, X]] / holes[:, [PIXELS]]).round().astype(np.int64).T

    def within(window: Window, inside: Array) -> Array:
        top, bottom, left, right = window[:4]
        near = np.flatnonzero((top <= y) & (y < bottom) & (left <= x) & (x < right))
        scanned = inside & (cut(labels, window) != 0)
        return np.asarray(near[scanned[y[near] - top, x[near] - left]])

    return np.asarray(holes[np.concatenate([np.empty(0, np.int64), *region.map(within)])])


def _filled(bone: LazyArray, pores: Array) -> LazyArray:
    """The bone with these pores filled in."""
    from scipy import ndimage

    top, left, bottom, right = pores[:, TOP : RIGHT + 1].astype(np.int64).T
    y, x = np.divmod(pores[:, FIRST].astype(np.int64), bone.shape[1])

    def compute(window: Window) -> Array:
        near = (top < window.bottom) & (bottom > window.top)
        near &= (left < window.right) & (right > window.left)
        outer = Window(
            int(top[near].min(initial=window.top)),
            int(bottom[near].max(initial=window.bottom)),
            int(left[near].min(initial=window.left)),
            int(right[near].max(initial=window.right)),
        )
        gaps, count = ndimage.label(~cut(bone, outer))
        solid = np.zeros(count + 1, bool)
        solid[0] = solid[gaps[y[near] - outer.top, x[near] - outer.left]] = True
        return np.asarray(solid[gaps[window.within(outer).slices]])

    return derived(bone, bool, compute)

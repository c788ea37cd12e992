"""The cortex: the bone of a ROI together with its pores, and the two surfaces of a cross-section.

The ROI may be drawn loosely, or around a whole cross-section, since neither the space around the
bone nor the marrow cavity is a pore.
"""

import math
from typing import NamedTuple

import numpy as np

from napari_hueseg.assays.assay import Index
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.pool import Sums
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.slide import sides
from napari_hueseg.image.windows import Window
from napari_hueseg.measure.masks import Region, derived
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
#: The widest crack or canal through a ring of cortex, as a share of the ROI's longer side.
WIDEST_GAP = 0.06
#: The cavity is looked for in a copy of at most this many pixels a side.
_LARGEST_COPY = 1536

_OUTSIDE, _CAVITY = 1, 2

INDICES = (
    Index("Tt.Ar", "Tt.Ar", "mm²",
          "Total area: all that lies within the periosteal surface.",
          lambda s: s.total("Tt.Ar"), default=True),
    Index("Ct.Ar", "Ct.Ar", "mm²",
          "Cortical area: the bone in a cortex ROI, with its pores.",
          lambda s: s.total("Ct.Ar"), default=True),
    Index("Ct.Ar/Tt.Ar", "Ct.Ar/Tt.Ar", "%",
          "The share of the cross-section that is cortex.",
          lambda s: 1 - s.ratio("Ma.Ar", "Tt.Ar")),
    Index("Ct.Wi", "Ct.Th", "µm",
          "Cortical width: the mean local thickness of the cortex, pores filled.",
          lambda s: s.ratio("Ct.Wi sum", "Ct.Ar"), default=True),
    Index("Ct.Po", "Ct.Po", "%",
          "Cortical porosity: the share of the cortical area that is pores.",
          lambda s: s.ratio("Ct.Po area", "Ct.Ar"), default=True),
    Index("Ps.Pm", "Ps.Pm", "mm",
          "Periosteal perimeter: the cortex's outer surface.",
          lambda s: s.total("Ps.Pm"), default=True),
    Index("Ec.Pm", "Ec.Pm", "mm",
          "Endocortical perimeter: the cortex's surface towards the marrow cavity.",
          lambda s: s.total("Ec.Pm"), default=True),
)  # fmt: skip


class Ring(NamedTuple):
    """A cortex that goes all the way around a marrow cavity."""

    #: Which edges of the bone's surface are periosteal, "Ps", and endocortical, "Ec".
    surfaces: dict[str, Array]
    #: The areas within those two.
    total: float
    cavity: float


def sums(given: AssayInput) -> Sums:
    """The sums behind ``INDICES``. Only a ring has Tt.Ar, Ma.Ar, Ps.Pm and Ec.Pm."""
    bone, pixel = given.mask(given.ids.bone), math.prod(sides(given.pixel_size))
    area = given.tally.areas[list(given.ids.all_bone)].sum()
    pores = _pores(given.labels, bone, given.region, LARGEST_PORE * area / pixel)
    solid = thickness_sums(_filled(bone, pores), given.pixel_size, given.region)
    found = {"Ct.Ar": solid.area, "Ct.Wi sum": solid.sum, "Ct.Po area": max(solid.area - area, 0)}
    if ring := given.once(ring_of):
        found |= {"Tt.Ar": ring.total, "Ma.Ar": ring.cavity}
        found |= {f"{k}.Pm": given.surface.lengths[on].sum() for k, on in ring.surfaces.items()}
    return found


def ring_of(given: AssayInput) -> Ring | None:
    """None unless the ROI is cortex and holds a whole cross-section."""
    from scipy import ndimage

    extent = given.region.extent
    if not given.cortex or not len(given.surface.lengths):
        return None
    step = math.ceil(max(extent.shape) / _LARGEST_COPY)
    around = extent.grown(math.ceil(WIDEST_GAP * max(extent.shape)), given.region.shape)
    rows, columns = (slice(part.start, part.stop, step) for part in around.slices)
    bone = given.mask(given.ids.bone)[rows, columns]
    spaces = _spaces(bone, WIDEST_GAP * max(extent.shape) / step / 2)
    if spaces is None:
        return None
    pieces, _ = ndimage.label(spaces == 0, np.ones((3, 3)))
    # The cortex lies between the two spaces. Loose trabeculae and chips of bone touch only one.
    touching = (pieces[ndimage.binary_dilation(spaces == space)] for space in (_OUTSIDE, _CAVITY))
    is_cortex = (spaces == 0) & np.isin(pieces, np.intersect1d(*touching))
    # Loose pieces belong to the space around them, and every other pixel to the cortex.
    outside, cavity = (
        np.isin(parts := ndimage.label(~is_cortex & (spaces != other))[0], parts[spaces == space])
        for space, other in ((_OUTSIDE, _CAVITY), (_CAVITY, _OUTSIDE))
    )
    places = (given.surface.points / given.scale - (around.left, around.top) - 0.5) / step
    normals = given.surface.normals

    def beside(mask: Array, side: float) -> Array:
        x, y = (places + side * normals).T
        return np.asarray(ndimage.map_coordinates(mask.view(np.uint8), [y, x], order=0) > 0)

    on_cortex = beside(ndimage.binary_dilation(is_cortex), 0)
    near_outside, near_cavity = (beside(ndimage.binary_dilation(m), 0.5) for m in (outside, cavity))
    pixel = math.prod(sides(given.pixel_size)) * step**2
    return Ring(
        {"Ps": on_cortex & near_outside, "Ec": on_cortex & near_cavity & ~near_outside},
        np.count_nonzero(~outside) * pixel,
        np.count_nonzero(cavity) * pixel,
    )


def _spaces(bone: Array, widest: float) -> Array | None:
    """``_OUTSIDE`` and ``_CAVITY``, and 0 in bone, its pores and any crack between the two."""
    from scipy import ndimage
    from skimage.segmentation import expand_labels

    clearance, radius = ndimage.distance_transform_edt(~bone), 0.0
    while radius <= widest:
        cores, _ = ndimage.label(clearance > radius)
        space = np.where(np.bincount(cores.ravel()) > LARGEST_PORE * bone.sum(), _CAVITY, 0)
        space[cores[[0, -1]]] = space[cores[:, [0, -1]]] = _OUTSIDE
        space[0] = 0
        if _CAVITY in space and _OUTSIDE in space:
            return np.asarray(expand_labels(space[cores], radius + 1 if radius else 0) * ~bone)
        radius = 1.5 * radius + 1
    return None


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

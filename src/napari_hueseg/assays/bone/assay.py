"""Two-dimensional bone histomorphometry, under the ASBMR names."""

import math
from collections.abc import Sequence

import numpy as np

from napari_hueseg.assays.bone.cortex import cortex_sums
from napari_hueseg.assays.cells.fat import fat_sums
from napari_hueseg.assays.results import Measurements, check_obliquity, indices_of
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import Roles
from napari_hueseg.core.threads import in_steps
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.lazy import BLOCK, cut
from napari_hueseg.image.slide import sides
from napari_hueseg.image.windows import Window
from napari_hueseg.measure import perimeter
from napari_hueseg.measure.masks import (
    AnyRoi,
    Region,
    checked_plane,
    class_mask,
    derived,
    one_class,
)
from napari_hueseg.measure.thickness import thickness_sums

__all__ = ["Measurements", "check_obliquity", "indices_of", "measure_bone", "measure_labels"]

#: For labels in memory and for a small ROI, where large blocks would leave threads idle.
SMALL_BLOCK = (1024, 4096)


def measure_bone(
    bone_mask: AnyArray,
    pixel_size: PixelSize = None,
    roi: AnyRoi = None,
    *,
    osteoid: AnyArray | None = None,
    obliquity: float | None = None,
    thickness: bool = False,
    cortex: bool = False,
) -> Measurements:
    """Measure a mask of bone, in memory or lazy.

    Parameters
    ----------
    bone_mask : (H, W)
        Not zero where there is bone.
    pixel_size
        Micrometres, or a (y, x) pair. Without it the results are in pixels.
    roi : (H, W) or one of ``read_rois``
        The tissue area, with exclusions cut out. Its edge is not bone surface.
    osteoid : (H, W)
        A mask of osteoid, which counts as bone and adds the ``O.`` and ``Md.`` indices.
    obliquity
        k, usually 4/π or 1.2. It adds Tb.Th, Tb.N 3D, Tb.Sp 3D, BS/TV, BS/BV and O.Th.
    thickness
        Add the mean and SD of the local thickness, as "thickness of bone", "thickness SD of bone"
        and the same of "marrow".
    cortex
        The ROI is cortex: add Ct.Ar, Ct.Wi and Ct.Po.

    Returns
    -------
    Measurements
        A dict of T.Ar, B.Ar, Ma.Ar, B.Pm, B.Ar/T.Ar, Tb.Wi, Tb.N, Tb.Sp, B.Pm/T.Ar, B.Pm/B.Ar and
        what the options add. Its ``units`` has the unit of each.

    Examples
    --------
    >>> plates = np.tile(np.arange(400) % 100 // 20 == 2, (400, 1))
    >>> found = measure_bone(plates, pixel_size=5)
    >>> round(found["Tb.Wi"]), found.units["Tb.Wi"]
    (100, 'µm')
    """
    check_obliquity(obliquity)
    bone = one_class("bone_mask", bone_mask)
    seams = None if osteoid is None else checked_plane("osteoid", osteoid, bone.shape)
    roles = Roles(bone=2, osteoid=0 if seams is None else 3, background=1)

    def compute(window: Window) -> Array:
        out = cut(bone, window) + np.uint8(1)
        if seams is not None:
            out[cut(seams, window) != 0] = roles.osteoid
        return out

    labels, region = derived(bone, np.uint8, compute), Region.of(roi, bone.shape)
    sums = _plain_sums(labels, roles, (), pixel_size, region, isinstance(bone_mask, np.ndarray))
    wanted = {"bone": roles.bone, "marrow": roles.background} if thickness else {}
    sums |= _shape_sums(labels, roles, pixel_size, region, wanted, cortex)
    return indices_of(sums, pixel_size is not None, obliquity)


def measure_labels(
    labels: AnyArray,
    roles: Roles,
    names: Sequence[str],
    pixel_size: PixelSize,
    roi: AnyRoi = None,
    base: tuple[int, ...] | None = None,
    obliquity: float | None = None,
    *,
    thickness: Sequence[int] = (),
    cortex: bool = False,
) -> Measurements:
    """The indices of (H, W) uint8 labels, in which 0 is unscanned and i is ``names[i - 1]``.

    ``base`` is the shape of the image that a polygon ROI was drawn on, and ``thickness`` lists the
    labels whose local thickness is wanted. The rest is as in ``measure_bone``.
    """
    check_obliquity(obliquity)
    if strays := [label for label in thickness if not 1 <= label <= len(names)]:
        raise HuesegError(f"thickness lists labels from 1 to {len(names)}, not {strays[0]}.")
    if cortex and not roles.bone:
        raise HuesegError("A cortex ROI needs a class with the role of bone.")
    region = Region.of(roi, checked_plane("labels", labels).shape, base)
    sums = _plain_sums(labels, roles, names, pixel_size, region, isinstance(labels, np.ndarray))
    wanted = {names[label - 1]: label for label in thickness}
    sums |= _shape_sums(labels, roles, pixel_size, region, wanted, cortex)
    return indices_of(sums, pixel_size is not None, obliquity)


def _plain_sums(
    labels: AnyArray,
    roles: Roles,
    names: Sequence[str],
    pixel_size: PixelSize,
    region: Region,
    in_memory: bool,
) -> dict[str, float]:
    """The areas and lengths, which take one pass over the ROI."""
    height, width = sides(pixel_size)
    codes = np.full(256, perimeter.MARROW, np.uint8)
    if roles.bone:
        codes[[roles.bone, roles.osteoid]] = perimeter.BONE
    codes[0] = perimeter.UNSCANNED

    def of_block(window: Window, inside: Array) -> Array:
        outer = window.grown(perimeter.HALO, labels.shape)
        part = np.ascontiguousarray(cut(labels, outer), np.uint8)
        counted = inside if outer == window else region.inside(outer)
        return perimeter.tally(part, codes, counted, window.within(outer)[:4], height / width)

    small = in_memory or math.prod(region.extent.shape) <= math.prod(BLOCK)
    tallies = region.map(of_block, SMALL_BLOCK if small else BLOCK)
    counts, edges = sum(tallies, np.zeros((2, 256), np.int64))
    counts[0] = 0
    areas, lengths = counts * (height * width), edges * (perimeter.UNIT * width)
    sums = {"T.Ar": counts.sum() * (height * width)}
    sums |= {f"area of {name}": areas[label] for label, name in enumerate(names, 1)}
    if roles.bone:
        sums["B.Ar"] = (counts[roles.bone] + counts[roles.osteoid]) * (height * width)
        sums["B.Pm"] = lengths[roles.bone] + lengths[roles.osteoid]
        if roles.osteoid:
            sums["O.Ar"], sums["O.Pm"] = areas[roles.osteoid], lengths[roles.osteoid]
        for label, name in enumerate(names, 1):
            if label not in (roles.bone, roles.osteoid, roles.background):
                sums[f"contact of {name}"] = lengths[label]
    return {key: float(amount) for key, amount in sums.items()}


def _shape_sums(
    labels: AnyArray,
    roles: Roles,
    pixel_size: PixelSize,
    region: Region,
    thickness: dict[str, int],
    cortex: bool,
) -> dict[str, float]:
    """The sums behind thickness, fat and cortex, each of which takes a further pass."""
    sums: dict[str, float] = {}
    for name in in_steps(list(thickness)):
        found = thickness_sums(class_mask(labels, thickness[name], roles), pixel_size, region)
        sums |= {f"thickness {part} of {name}": value for part, value in found._asdict().items()}
    if roles.fat:
        sums |= fat_sums(class_mask(labels, roles.fat, roles), pixel_size, region)
    if cortex:
        sums |= cortex_sums(labels, roles, pixel_size, region)
    return sums

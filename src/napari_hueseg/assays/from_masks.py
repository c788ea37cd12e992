"""``measure_bone``: the assays on masks that the user already has."""

import math
from collections.abc import Sequence

import numpy as np

from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import Measurements, check_obliquity, indices_of, measure
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import Role
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.lazy import cut
from napari_hueseg.image.slide import mean_side
from napari_hueseg.image.windows import Window
from napari_hueseg.measure.masks import AnyRoi, checked_plane, derived, one_class

_NAMES = "marrow", "bone", "osteoid", "label"
_ROLES: tuple[Role, ...] = "background", "bone", "osteoid", "first label"
_MARROW, _BONE, _OSTEOID, _LABEL = range(1, 5)
#: A fluorochrome label within this many micrometres of the bone's mask is bone.
_ON_BONE = 4.0


def measure_bone(
    bone_mask: AnyArray,
    pixel_size: PixelSize = None,
    roi: AnyRoi = None,
    *,
    osteoid: AnyArray | None = None,
    obliquity: float | None = None,
    thickness: bool = False,
    cortex: bool = False,
    fluorochromes: AnyArray | Sequence[AnyArray] | None = None,
    interval: float | None = None,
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
        The ROI is cortex: give Ct.Ar, Ct.Wi and Ct.Po in place of the trabecular indices, and for
        a whole cross-section also Tt.Ar, Ps.Pm and Ec.Pm.
    fluorochromes
        An (H, W) mask for each label in the order given, or a single mask if both labels have one
        colour. They add sL.Pm, dL.Pm, M.Pm/B.Pm and Ir.L.Wi.
    interval
        The days between the two labels. It adds MAR and BFR/B.Pm.

    Returns
    -------
    Measurements
        A dict of T.Ar, B.Ar, Ma.Ar, B.Pm, B.Ar/T.Ar, Tb.Wi, Tb.N, Tb.Sp, B.Pm/T.Ar, B.Pm/B.Ar and
        what the options add. Its ``units`` has the unit of each, and its ``flags`` say what is
        missing.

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
    colours = _label_masks(fluorochromes, bone.shape)
    if interval is not None and not colours:
        raise HuesegError("An interval needs the masks of the labels. Pass fluorochromes too.")
    reach = min(math.ceil(_ON_BONE / mean_side(pixel_size)), 64) if colours else 0

    def compute(window: Window) -> Array:
        outer = window.grown(reach, bone.shape)
        out = cut(bone, outer) + np.uint8(1)
        if seams is not None:
            out[cut(seams, outer) != 0] = _OSTEOID
        if colours:
            from scipy import ndimage

            stray = (out == _MARROW) & np.any([cut(mask, outer) for mask in colours], axis=0)
            if stray.any():
                out[stray & (ndimage.maximum_filter(out, 2 * reach + 1) > _MARROW)] = _LABEL
        return np.asarray(out[window.within(outer).slices])

    labels = derived(bone, np.uint8, compute)
    given = AssayInput(
        labels[...] if isinstance(bone_mask, np.ndarray) else labels,
        _NAMES,
        _ROLES,
        pixel_size,
        roi,
        cortex=cortex,
        present=[_MARROW, _BONE] + [_OSTEOID] * (seams is not None) + [_LABEL] * bool(colours),
        fluorescence=bool(colours),
        fluorochromes=colours,
        interval=interval,
        thickness=(_BONE, _MARROW) if thickness else (),
    )
    measured = measure(given)
    sums = {key: amount for key, amount in measured.sums.items() if not key.startswith("area of ")}
    found = indices_of(sums, measured.calibrated, obliquity)
    found.flags = measured.flags
    return found


def _label_masks(
    masks: AnyArray | Sequence[AnyArray] | None, shape: tuple[int, ...]
) -> list[AnyArray]:
    if masks is None:
        return []
    if not isinstance(masks, Sequence):
        is_stack = getattr(masks, "ndim", 0) == 3 and masks.shape[0] <= 2
        masks = [masks[i] for i in range(masks.shape[0])] if is_stack else [masks]
    if len(masks) not in (1, 2):
        raise HuesegError(
            "fluorochromes must be a mask for each of the two labels, or one mask that has both."
        )
    # The same mask twice means two labels of one colour.
    distinct = masks[:1] if masks[0] is masks[-1] else masks
    return [one_class("fluorochromes", checked_plane("fluorochromes", m, shape)) for m in distinct]

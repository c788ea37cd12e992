"""Two-dimensional bone histomorphometry, under the ASBMR names."""

import math
from collections.abc import Sequence

import numpy as np

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.jit import kernel
from napari_hueseg.base.threads import thread_map
from napari_hueseg.base.types import AnyArray, Array, PixelSize
from napari_hueseg.measure import perimeter
from napari_hueseg.measure.roles import Roles
from napari_hueseg.pixels.lazy import BLOCK, LazyArray, cut
from napari_hueseg.pixels.polygons import Roi
from napari_hueseg.pixels.slide import sides
from napari_hueseg.pixels.source import MAX_PIXELS, check_size
from napari_hueseg.pixels.windows import Window, whole

#: Each unit's size in powers of micrometres, and what it becomes when there is no pixel size.
_UNITS = {
    "mm²": (1e6, "px²"),
    "mm": (1e3, "px"),
    "µm": (1.0, "px"),
    "1/mm": (1e-3, "1/px"),
    "%": (0.01, "%"),
    "": (1.0, ""),
}


class Measurements(dict[str, float]):
    """Indices by name. ``units`` has the unit of each: pixels if no pixel size was known.

    A ratio whose denominator is zero is NaN.
    """

    def __init__(self, sums: dict[str, float], calibrated: bool) -> None:
        #: The areas, lengths and counts behind the indices, in micrometres or else in pixels.
        #: Fields are pooled by adding these key by key and calling ``indices_of``.
        self.sums = sums
        self.calibrated = calibrated
        self.units: dict[str, str] = {}

    def add(self, key: str, unit: str, amount: float, per: float = 1) -> None:
        """Record ``amount / per``, given in micrometres or else in pixels, in its proper unit."""
        size, uncalibrated = _UNITS[unit]
        if not self.calibrated and unit != uncalibrated:
            size, unit = 1, uncalibrated
        self[key], self.units[key] = amount / per / size if per else math.nan, unit

    def __repr__(self) -> str:
        rows = ", ".join(f"{key}: {value:.4g} {self.units[key]}" for key, value in self.items())
        return f"Measurements({rows})"


def measure_bone(
    bone_mask: AnyArray,
    pixel_size: PixelSize = None,
    roi: AnyArray | Roi | None = None,
    *,
    osteoid: AnyArray | None = None,
    obliquity: float | None = None,
) -> Measurements:
    """Measure an (H, W) mask of bone, in memory or lazy.

    Parameters
    ----------
    pixel_size
        Micrometres, or a (y, x) pair. Without it the results are in pixels.
    roi
        A mask of the tissue area, with exclusions cut out. Its edge is not bone surface.
    osteoid
        A mask of osteoid, which counts as bone and adds the ``O.`` indices.
    obliquity
        k, usually 4/π or 1.2. It adds Tb.Th = Tb.Wi/k, multiplies Tb.N and divides Tb.Sp.
    """
    bone = _checked_mask("bone_mask", bone_mask, None)
    seams = None if osteoid is None else _checked_mask("osteoid", osteoid, bone.shape)
    values: set[float] = set()

    def labels(window: Window) -> Array:
        part = cut(bone, window)
        is_bone = part != 0
        if part.dtype != bool and is_bone.any():
            values.update((part[is_bone].min(), part[is_bone].max()))
            if len(values) > 1:
                raise HuesegError(
                    "bone_mask has several non-zero values. Pass one class, such as labels == 1."
                )
        out = is_bone + np.uint8(1)
        if seams is not None:
            out[cut(seams, window) != 0] = 3
        return np.asarray(out)

    field = LazyArray(tuple(bone.shape), np.dtype(np.uint8), labels, block=BLOCK)
    roles = Roles(bone=2, osteoid=0 if seams is None else 3, background=1)
    return measure_labels(field, roles, (), pixel_size, roi, obliquity=obliquity)


def measure_labels(
    labels: AnyArray,
    roles: Roles,
    names: Sequence[str],
    pixel_size: PixelSize,
    roi: AnyArray | Roi | None = None,
    base: tuple[int, ...] | None = None,
    obliquity: float | None = None,
) -> Measurements:
    """The indices of uint8 labels, in which 0 is unscanned, and the area of each named class.

    ``base`` is the shape of the image that a polygon ROI was drawn on.
    """
    check_obliquity(obliquity)
    height, width = sides(pixel_size)
    shape = tuple(labels.shape)
    extent = whole(shape)
    if isinstance(roi, Roi):
        extent, roi = roi.window(base or shape, shape), roi.mask(base or shape, shape)
    elif isinstance(roi, list) and roi and isinstance(roi[0], Roi):
        raise HuesegError("Measure one ROI at a time: for roi in read_rois(path).")
    elif roi is not None:
        roi = _checked_mask("roi", roi, shape)
    counts, lengths = _tally(labels, roles, roi, extent, height / width)
    areas = (counts * (height * width)).tolist()
    areas[0] = 0.0
    mineral_surface, osteoid_surface = (lengths * perimeter.UNIT * width).tolist()
    tissue, surface = int(counts[1:].sum()) * height * width, mineral_surface + osteoid_surface
    sums = {"T.Ar": tissue, "B.Ar": areas[roles.bone] + areas[roles.osteoid], "B.Pm": surface}
    if roles.osteoid:
        sums |= {"O.Ar": areas[roles.osteoid], "O.Pm": osteoid_surface}
    sums |= {f"area of {name}": areas[label] for label, name in enumerate(names, 1)}
    return indices_of(sums, pixel_size is not None, obliquity)


def indices_of(sums: dict[str, float], calibrated: bool, obliquity: float | None) -> Measurements:
    """The indices that follow from the sums of one field, or of several added together."""
    tissue, bone, surface, k = sums["T.Ar"], sums["B.Ar"], sums["B.Pm"], obliquity or 1
    found = Measurements(sums, calibrated)
    found.add("T.Ar", "mm²", tissue)
    found.add("B.Ar", "mm²", bone)
    found.add("Ma.Ar", "mm²", tissue - bone)
    found.add("B.Pm", "mm", surface)
    found.add("B.Ar/T.Ar", "%", bone, tissue)
    found.add("Tb.Wi", "µm", 2 * bone, surface)
    found.add("Tb.N", "1/mm", k * surface, 2 * tissue)
    found.add("Tb.Sp", "µm", 2 * (tissue - bone), k * surface)
    if obliquity is not None:
        found.add("Tb.Th", "µm", 2 * bone, k * surface)
        found.add("k", "", k)
    if "O.Ar" in sums:
        found.add("O.Ar", "mm²", sums["O.Ar"])
        found.add("O.Ar/B.Ar", "%", sums["O.Ar"], bone)
        found.add("O.Pm", "mm", sums["O.Pm"])
        found.add("O.Wi", "µm", sums["O.Ar"], sums["O.Pm"])
    for key in (key for key in sums if key.startswith("area of ")):
        found.add(key, "mm²", sums[key])
        found.add(key.replace("area", "share", 1), "%", sums[key], tissue)
    return found


def check_obliquity(obliquity: float | None) -> None:
    """Refuse a factor that no way of sectioning gives."""
    if obliquity is not None and not 1 <= obliquity <= 2:
        raise HuesegError(f"obliquity must be from 1 to 2, such as 1.2, not {obliquity}.")


def _tally(
    labels: AnyArray, roles: Roles, roi: AnyArray | None, extent: Window, aspect: float
) -> tuple[Array, Array]:
    """The pixels of each label within the ROI, and the two surface lengths."""
    codes = np.full(256, perimeter.MARROW, np.uint8)
    codes[[roles.bone, roles.osteoid, 0]] = perimeter.BONE, perimeter.OSTEOID, perimeter.UNSCANNED

    def of_block(window: Window) -> Array:
        outer = window.grown(perimeter.HALO, labels.shape)
        counted = np.ones(outer.shape, bool) if roi is None else cut(roi, outer) != 0
        if not counted.any():
            return np.zeros(258, np.int64)
        inner = tuple(window.within(outer)[:4])
        tissue, counts = _recode(np.ascontiguousarray(cut(labels, outer)), codes, counted, inner)
        return np.concatenate([counts, perimeter.surface_lengths(tissue, counted, inner, aspect)])

    small = isinstance(labels, np.ndarray) or math.prod(extent.shape) <= math.prod(BLOCK)
    blocks = extent.split((1024, BLOCK[1]) if small else BLOCK) if all(extent.shape) else []
    total = sum(thread_map(of_block, blocks), np.zeros(258, np.int64))
    return total[:256], total[256:]


@kernel
def _recode(
    labels: Array, codes: Array, counted: Array, inner: tuple[int, ...]
) -> tuple[Array, Array]:
    tissue, counts = np.empty(labels.shape, np.uint8), np.zeros((4, 256), np.int64)
    top, bottom, left, right = inner
    for y in range(len(labels)):
        for x in range(labels.shape[1]):
            tissue[y, x] = codes[labels[y, x]]
        if top <= y < bottom:
            row, wanted = labels[y, left:right], counted[y, left:right]
            for x in range(row.size):  # four counters, so that one add need not wait for the last
                counts[x & 3, row[x]] += wanted[x]
    return tissue, counts[0] + counts[1] + counts[2] + counts[3]


def _checked_mask(name: str, mask: AnyArray, shape: tuple[int, ...] | None) -> AnyArray:
    mask = mask if hasattr(mask, "dtype") else np.asarray(mask)
    if mask.ndim != 2 or tuple(mask.shape) != tuple(shape or mask.shape):
        wanted = f"the shape of the bone mask, {tuple(shape)}" if shape else "the shape (H, W)"
        raise HuesegError(f"{name} must have {wanted}, not {tuple(mask.shape)}.")
    check_size(mask.shape, MAX_PIXELS, "Measure at a coarser resolution.")
    return mask

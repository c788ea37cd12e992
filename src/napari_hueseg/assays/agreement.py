"""How well the labels agree with somebody's tracing."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_hueseg.assays.indices import split_key
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import Measurements, indices_of, measure
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import Roles
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import cut
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.resample import nearest
from napari_hueseg.image.slide import scaled
from napari_hueseg.image.windows import Window
from napari_hueseg.measure.masks import Region, checked_plane, derived

#: 95% of a normal distribution lies within this many standard deviations of its mean.
_LIMIT = 1.96
#: With fewer pairs than this, the limits of agreement are too uncertain to give.
FEWEST_PAIRS = 10


class Agreement(NamedTuple):
    """The labels and a tracing, measured in one ROI."""

    #: For each traced class, from 0 for no overlap to 1, or NaN if neither has any of it.
    dice: dict[str, float]
    ours: Measurements
    traced: Measurements

    @property
    def differences(self) -> dict[str, float]:
        """Ours less the tracing's, for each index that both have, in the index's unit."""
        return {key: self.ours[key] - self.traced[key] for key in self.ours if key in self.traced}


class BlandAltman(NamedTuple):
    """The points of a Bland–Altman plot, and its three lines."""

    #: (n,) each: the mean of each pair, and ours less the tracing's.
    means: Array
    differences: Array
    #: The mean and the standard deviation of the differences.
    bias: float
    sd: float
    #: The 95% limits of agreement, which are NaN for fewer than ``FEWEST_PAIRS``.
    lower: float
    upper: float


def agreement(given: AssayInput, tracing: AnyArray, obliquity: float | None = None) -> Agreement:
    """Measure a tracing as it is, with no clean-up and at its own resolution, beside the labels.

    The (h, w) tracing is of the same field as the labels. With one value besides 0 it is a mask of
    bone and its osteoid, or of the first class if none is bone. Otherwise it has the numbers of the
    labels, and 0 is the background.

    >>> labels = np.full((10, 10), 2, np.uint8)
    >>> labels[:, :3] = 1
    >>> given = AssayInput(labels, ("bone", "other"), ("bone", "background"))
    >>> found = agreement(given, np.indices((10, 10))[1] < 2)
    >>> found.dice, round(found.differences["B.Ar/T.Ar"])
    ({'bone': 0.8}, 10)
    """
    labels, names, roles, roi = given.labels, given.names, given.ids, given.roi
    shape, tracing = tuple(labels.shape), checked_plane("tracing", tracing)
    _check_same_field(tuple(tracing.shape), shape)
    target, values = roles.bone or 1, _values(tracing, len(names))
    is_mask = len(values) <= 1
    classes = [target] if is_mask else values
    rest = roles.background if roles.background not in (0, target) else len(names) + 1
    scanned = _resized(labels, tracing.shape)

    def compute(window: Window) -> Array:
        part = cut(tracing, window)
        found = np.where(part == 0, np.uint8(rest), np.uint8(target) if is_mask else part)
        return np.asarray(found.astype(np.uint8) * (cut(scanned, window) != 0))

    theirs, size = derived(tracing, np.uint8, compute), given.pixel_size
    present = {target, *classes}
    if size is None and theirs.shape != shape:
        # Lengths are then in the labels' pixels, which must not pass for a fat cell's micrometres.
        size, present = 1, present - {roles.fat}
    traced = AssayInput(
        theirs,
        names,
        given.roles,
        scaled(size, shape, theirs.shape),
        roi
        if roi is None or isinstance(roi, Roi)
        else _resized(checked_plane("roi", roi), theirs.shape),
        given.base or shape,
        cortex=given.cortex,
        present=present,
        interval=given.interval,
    )
    # What was not traced has no area to compare. Without traced osteoid, bone includes it.
    compared = {"", *(names[label - 1] for label in classes if label != roles.background)}
    if roles.osteoid and roles.osteoid not in classes:
        compared.discard(names[target - 1])
    sums = {k: v for k, v in measure(traced).sums.items() if split_key(k)[1] in compared}
    return Agreement(
        _dice(labels, _resized(theirs, shape), roles, names, classes, given.region),
        measure(given, obliquity),
        indices_of(sums, given.pixel_size is not None, obliquity),
    )


def bland_altman(ours: Sequence[float], traced: Sequence[float]) -> BlandAltman:
    """The agreement of paired values of one index. A pair with a missing value is left out.

    >>> found = bland_altman([11, 22, 33], [10, 20, 30])
    >>> found.bias, found.sd, found.upper
    (2.0, 1.0, nan)
    """
    if len(ours) != len(traced):
        raise HuesegError(f"The values must pair up, not be {len(ours)} and {len(traced)}.")
    pairs = np.array([ours, traced], float)  # (2, n)
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    differences = pairs[0] - pairs[1]
    bias = float(differences.mean()) if len(differences) else math.nan
    sd = float(differences.std(ddof=1)) if len(differences) > 1 else math.nan
    reach = _LIMIT * sd if len(differences) >= FEWEST_PAIRS else math.nan
    return BlandAltman(pairs.mean(axis=0), differences, bias, sd, bias - reach, bias + reach)


def _check_same_field(shape: tuple[int, ...], ours: tuple[int, ...]) -> None:
    """Two copies of a field have one aspect, but for the rounding of their sides."""
    if 0 in shape or abs(shape[0] * ours[1] - shape[1] * ours[0]) > 2 * max(*shape, *ours):
        raise HuesegError(
            f"A tracing of shape {shape} is not of the same field as labels of shape {ours}. "
            "Trace on the whole image, or on a scaled copy of it."
        )


def _values(tracing: AnyArray, count: int) -> list[int]:
    """The tracing's values other than 0. If there are several, each must be a class's label."""

    def of_block(window: Window, _: Array) -> Array:
        part = cut(tracing, window)
        return np.unique(part[part != 0])

    if tracing.dtype == bool:
        return [1]
    values = np.unique(np.concatenate(list(Region.of(None, tracing.shape).map(of_block))))
    strays = np.setdiff1d(values, np.arange(1, count + 1))
    if len(values) == 1 and np.isfinite(values[0]):
        return [1]
    if len(strays):
        raise HuesegError(
            f"The tracing has the value {strays[0]:g}. It must be a mask with one value besides 0, "
            f"or number the classes from 1 to {count}."
        )
    return [int(value) for value in values]


def _dice(
    ours: AnyArray,
    theirs: AnyArray,
    roles: Roles,
    names: Sequence[str],
    classes: list[int],
    region: Region,
) -> dict[str, float]:
    def of_block(window: Window, inside: Array) -> Array:
        both = cut(ours, window), cut(theirs, window)
        inside = inside & (both[0] != 0)
        counts = []
        for label in classes:
            a, b = (roles.is_bone(part) if label == roles.bone else part == label for part in both)
            counts.append([np.count_nonzero(found & inside) for found in (a & b, a, b)])
        return np.array(counts)

    totals = sum(region.map(of_block), np.zeros((len(classes), 3), np.int64)).tolist()
    return {
        names[label - 1]: 2 * shared / (a + b) if a + b else math.nan
        for label, (shared, a, b) in zip(classes, totals, strict=True)
    }


def _resized(array: AnyArray, shape: tuple[int, ...]) -> AnyArray:
    return array if tuple(array.shape) == tuple(shape) else nearest(array, tuple(shape))

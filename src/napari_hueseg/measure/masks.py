"""Masks and ROIs as the measurements read them: checked, lazy, and a block at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import BLOCK, LazyArray, cut
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.source import MAX_PIXELS, check_size
from napari_hueseg.image.windows import Window, whole

#: A polygon, an (H, W) mask, or None for the whole image.
type AnyRoi = AnyArray | Roi | None


class Region(NamedTuple):
    """A ROI on a grid of pixels."""

    shape: tuple[int, ...]
    #: The part of the grid that holds the ROI.
    extent: Window
    mask: AnyArray | None

    @classmethod
    def of(
        cls, roi: AnyRoi | Region, shape: tuple[int, ...], base: tuple[int, ...] | None = None
    ) -> Region:
        """``base`` is the shape of the image that a polygon was drawn on, if that was another."""
        shape = tuple(shape)
        if isinstance(roi, Region):
            return roi
        if isinstance(roi, Roi):
            return cls(shape, roi.window(base or shape, shape), roi.mask(base or shape, shape))
        if isinstance(roi, list) and roi and isinstance(roi[0], Roi):
            raise HuesegError("Measure one ROI at a time: for roi in read_rois(path).")
        return cls(shape, whole(shape), None if roi is None else checked_plane("roi", roi, shape))

    def inside(self, window: Window) -> Array:
        """Which pixels of a window are in the ROI."""
        if self.mask is None:
            return np.ones(window.shape, bool)
        return np.ascontiguousarray(cut(self.mask, window), bool)

    def map[R](
        self, function: Callable[[Window, Array], R], block: tuple[int, int] | None = None
    ) -> Iterator[R]:
        """``function(window, inside)`` of the box around each block's part of the ROI, in rows."""

        def of_block(window: Window) -> list[R]:
            inside = self.inside(window)
            if self.mask is None:
                return [function(window, inside)]
            rows, columns = (np.flatnonzero(inside.any(axis)).tolist() for axis in (1, 0))
            if not rows:
                return []
            top, left = window.top, window.left
            box = Window(
                top + rows[0], top + rows[-1] + 1, left + columns[0], left + columns[-1] + 1
            )
            return [function(box, np.ascontiguousarray(inside[box.within(window).slices]))]

        blocks = self.extent.split(block or BLOCK) if all(self.extent.shape) else []
        for results in thread_map(of_block, blocks):
            yield from results


def checked_plane(name: str, array: AnyArray, shape: tuple[int, ...] | None = None) -> AnyArray:
    """An (H, W) array of numbers, or an error that uses the argument's ``name``."""
    array = array if hasattr(array, "dtype") else np.asarray(array)
    found = tuple(array.shape)
    if len(found) != 2 or found != tuple(shape or found):
        wanted = f"the shape of the mask, {tuple(shape)}" if shape else "the shape (H, W)"
        raise HuesegError(f"{name} must have {wanted}, not {found}.")
    if array.dtype.kind not in "biuf":
        raise HuesegError(f"{name} must hold numbers or booleans, not {array.dtype}.")
    check_size(found, MAX_PIXELS, "Measure at a coarser resolution.")
    return array


def one_class(name: str, mask: AnyArray) -> LazyArray:
    """A mask as booleans. Reading it fails if it turns out to hold several classes."""
    mask = checked_plane(name, mask)
    values: set[float] = set()

    def compute(window: Window) -> Array:
        part = cut(mask, window)
        marked = np.ascontiguousarray(part, bool)
        if part.dtype != bool and (found := part[marked]).size:
            values.update((found.min(), found.max()))
            if len(values) > 1:
                raise HuesegError(
                    f"{name} has several non-zero values. Pass one class, such as labels == 1."
                )
        return marked

    return derived(mask, bool, compute)


def derived(array: AnyArray, dtype: type, compute: Callable[[Window], Array]) -> LazyArray:
    """A lazy array of the same (H, W) as another."""
    return LazyArray(tuple(array.shape), np.dtype(dtype), compute, block=BLOCK)

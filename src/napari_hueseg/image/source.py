"""An image, whatever its type and storage, as tiles of 8-bit RGB."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.color.levels import find_white, to_rgb8
from napari_hueseg.image.lazy import BLOCK, LazyArray, cut, is_dask
from napari_hueseg.image.patches import batches, spread_patches
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.windows import Window

MAX_PIXELS = 200 * 10**9
_STRIP_PIXELS = 1 << 19


class Tile(NamedTuple):
    """Contiguous (h, w, 3) uint8 colours, and which pixels count (None for all)."""

    rgb: Array
    valid: Array | None = None


@dataclass(frozen=True, eq=False)
class Source:
    """An (..., H, W, 1|3|4) image, the value that means white in it, and an optional mask."""

    data: AnyArray
    white: float
    mask: AnyArray | None = None

    def __repr__(self) -> str:
        return f"<Source of shape {self.shape}>"

    @classmethod
    def of(
        cls,
        image: AnyArray | Slide | Source,
        mask: AnyArray | None = None,
        white: float | None = None,
    ) -> Source:
        """Check a user's image and mask, and decide the range of values once for all tiles."""
        if isinstance(image, Source):
            return image
        data = _checked_image(image.levels[0] if isinstance(image, Slide) else image)
        if isinstance(data, np.ma.MaskedArray):
            shown = ~np.ma.getmaskarray(data).any(axis=-1)
            data, mask = data.data, shown if mask is None else np.logical_and(shown, mask)
        if mask is not None:
            mask = mask if hasattr(mask, "dtype") else np.asarray(mask)
            if tuple(mask.shape) not in (data.shape[:-1], data.shape[-3:-1]):
                raise HuesegError(
                    f"The mask has shape {tuple(mask.shape)} but the image has {data.shape[:-1]}. "
                    "Give one value per pixel."
                )
        if white is None:
            white = 255.0 if data.dtype == np.uint8 else _white_of(data)
        elif not 0 < white < math.inf:
            raise HuesegError(f"white must be a positive number, not {white}.")
        return cls(data, white, mask)

    @property
    def shape(self) -> tuple[int, ...]:
        """(..., H, W), without the colour axis."""
        return tuple(self.data.shape[:-1])

    @property
    def lazy(self) -> bool:
        return not isinstance(self.data, np.ndarray)

    @property
    def band(self) -> int:
        """How few rows can be read at a time, one band after another, at no extra cost."""
        if isinstance(self.data, LazyArray):
            return self.data.band
        return BLOCK[0] if self.lazy else 1

    @property
    def needs_no_copy(self) -> bool:
        """Whether the whole image is one ``Tile`` as it lies in memory."""
        data = self.data
        plain = data.dtype == np.uint8 and data.shape[2:] == (3,) and self.white == 255
        return bool(
            plain and self.mask is None and isinstance(data, np.ndarray) and data.flags.c_contiguous
        )

    def read(self, window: Window) -> Tile:
        """The colours of a window. Masked, transparent and NaN pixels are not valid."""
        rgb, valid = to_rgb8(self._cut(window), self.white)
        if self.mask is not None and not (inside := self.mask_in(window)).all():
            valid = inside if valid is None else valid & inside
        return Tile(rgb, valid)

    def load(self, window: Window) -> Source:
        """A window as an image of its own, in memory."""
        mask = None if self.mask is None else self.mask_in(window)
        return Source(self._cut(window), self.white, mask)

    def _cut(self, window: Window) -> Array:
        data = self.data
        if isinstance(data, LazyArray) and math.prod(window.shape) <= 1.5 * math.prod(data.block):
            # A block with its halo is read in one piece, which spares copying the pieces together.
            data = replace(data, block=(self.shape[-2], self.shape[-1]))
        return cut(data, window)

    def in_memory(self) -> Source:
        """The whole image and its mask, read once for several filters."""
        mask = None if self.mask is None else np.asarray(self.mask)
        return Source(np.asarray(self.data), self.white, mask)

    def mask_in(self, window: Window) -> Array:
        """(h, w) booleans: which pixels of a window the mask lets through."""
        if self.mask is None:
            return np.ones(window.shape, bool)
        part = cut(self.mask, window._replace(plane=()) if self.mask.ndim == 2 else window)
        return np.ascontiguousarray(part, bool)

    def map(self, local: LocalFilter) -> LazyArray:
        """The filter's output over the whole image, computed as it is sliced.

        Every filter is run by this method, whether for the API, a layer, a file or a table.
        """

        def compute(window: Window) -> Array:
            outer = window.grown(local.halo, self.shape, local.align)
            inner = window.within(outer).slices
            if self.lazy:  # decode once, then work in strips that fit the processor's cache
                return self.load(outer).map(local)[inner]
            return local.function(self.read(outer))[inner]

        width = min(self.shape[-1], 8192 if self.shape[-1] <= 8192 else 4096)
        rows = max(_STRIP_PIXELS // width // 4 * 4, 12 * local.halo)
        # A wide halo would be a large share of a band, so such a filter gets whole blocks.
        band = self.band if local.halo < 16 else BLOCK[0]
        block = (band, BLOCK[1]) if self.lazy else (rows, width)
        return LazyArray(self.shape, np.dtype(local.dtype), compute, local.channels, block)

    def run(self, local: LocalFilter) -> AnyArray:
        """``map`` as users get it: a NumPy array for an image in memory, otherwise a Dask array."""
        if not self.lazy:
            return np.ascontiguousarray(self.map(local)[...])
        if not is_dask(self.data) or local.align > 1:
            return self.map(local).to_dask()
        return self._map_each_chunk(local)

    def _map_each_chunk(self, local: LocalFilter) -> AnyArray:
        """Let Dask share the halos, so that each of the user's chunks is computed once."""
        import dask.array as da

        data, white = da.asarray(self.data).rechunk({-1: -1}), self.white
        arrays = [data]
        if self.mask is not None:
            mask = (
                self.mask.to_dask() if isinstance(self.mask, LazyArray) else da.asarray(self.mask)
            )
            arrays.append(da.broadcast_to(mask, self.shape).rechunk(data.chunks[:-1])[..., None])

        def on_chunk(pixels: Array, mask: Array | None = None) -> Array:
            out = Source(pixels, white, None if mask is None else mask[..., 0]).run(local)
            return np.asarray(out).reshape((*pixels.shape[:-1], -1))

        axes = (data.ndim - 3, data.ndim - 2)
        depth = {axis: local.halo if data.shape[axis] > local.halo else 0 for axis in axes}
        padded = [
            da.overlap.overlap(a.rechunk({i: -1 for i in axes if not depth[i]}), depth, "none")
            for a in arrays
        ]
        chunks = (*padded[0].chunks[:-1], local.channels or (1,))
        meta = np.empty((0,) * data.ndim, local.dtype)
        out: AnyArray = da.overlap.trim_internal(
            da.map_blocks(on_chunk, *padded, chunks=chunks, meta=meta), depth, "none"
        )
        if not local.channels:
            out = out[..., 0]
        return out


class LocalFilter(NamedTuple):
    """A function of tiles whose value at a pixel depends only on pixels within ``halo``.

    That promise is what makes results independent of tiling. A filter that works on a coarser
    grid gets tiles that start at multiples of ``align``.
    """

    function: Callable[[Tile], Array]
    halo: int
    dtype: DTypeLike = np.uint8
    channels: tuple[int, ...] = ()
    align: int = 1


def check_size(shape: tuple[int, ...], limit: int, advice: str) -> None:
    """Refuse an (..., H, W) shape of more than ``limit`` pixels."""
    if math.prod(shape) > limit:
        size = " × ".join(f"{side:,}" for side in shape)
        raise HuesegError(f"{size} pixels is past the limit of {limit / 1e6:,.0f} Mpx. {advice}")


def _checked_image(image: AnyArray) -> AnyArray:
    data = image if hasattr(image, "dtype") else np.asarray(image)
    if np.dtype(data.dtype).kind not in "buif":
        raise HuesegError(
            f"The image must be an array of real numbers, not of {data.dtype}. "
            "To segment a file, pass open_image(path)."
        )
    if data.ndim == 2:
        data = with_colour_axis(data)
    shape = tuple(data.shape)
    if len(shape) < 3 or shape[-1] not in (1, 3, 4):
        raise HuesegError(
            f"The image must have shape (H, W) or (..., H, W, 3|4), not {shape}. If the colour "
            "axis comes first, pass np.moveaxis(image, 0, -1). If it is a grey stack, pass "
            "image[..., None]. Fluorescence channels have no hue and cannot be used."
        )
    if 0 in shape:
        raise HuesegError(f"The image is empty: its shape is {shape}.")
    check_size(shape[:-1], MAX_PIXELS, "Use a coarser level of the pyramid.")
    return data


def with_colour_axis(grey: AnyArray) -> AnyArray:
    """A grey (..., H, W) array as (..., H, W, 1), as lazy as it was."""
    if isinstance(grey, np.ndarray) or is_dask(grey):
        expanded: AnyArray = grey[..., None]
        return expanded
    return LazyArray(tuple(grey.shape), grey.dtype, lambda w: cut(grey, w)[..., None], (1,))


def _white_of(data: AnyArray) -> float:
    patches = spread_patches(tuple(data.shape[:-1]))
    step = max(1, math.isqrt(sum(math.prod(patch.shape) for patch in patches) >> 14))

    def values(batch: tuple[Window, list[int]]) -> Array:
        outer, members = batch
        block = cut(data, outer)
        parts = [block[patches[i].within(outer).slices][::step, ::step, :3] for i in members]
        return np.concatenate([part.ravel() for part in parts])

    return find_white(np.concatenate(list(thread_map(values, batches(patches, data)))))

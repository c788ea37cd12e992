"""A lazy array whose pixels are computed, or decoded, when they are sliced."""

import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_hueseg.core.threads import report, thread_map
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.blockwise import Blockwise
from napari_hueseg.image.windows import Window, grid

#: Large enough that decoding the tiles under a block's halo twice costs little.
BLOCK = (4096, 4096)


@dataclass(frozen=True, eq=False)
class LazyArray(Blockwise):
    """An (..., H, W, *channels) array defined by a function of windows.

    Slicing returns a NumPy array and shares the work between threads. Unlike a Dask array it has
    no task graph, so the cost of a slice does not grow with the size of the slide.

    Comparisons, arithmetic, ufuncs, ``astype``, ``np.where`` and ``np.isin`` give further lazy
    arrays. Sums and the like, ``np.count_nonzero``, ``np.unique`` and boolean masks go through the
    pixels one block at a time. Other NumPy functions load the whole array.

    Examples
    --------
    >>> ones = LazyArray((3, 4), np.dtype(np.uint8), lambda w: np.ones(w.shape, np.uint8))
    >>> ones == 1
    <lazy bool array of shape (3, 4)>
    >>> int((ones == 1).sum())
    12
    """

    plane_shape: tuple[int, ...]
    dtype: np.dtype[Any]
    compute: Callable[[Window], Array]
    channels: tuple[int, ...] = ()
    block: tuple[int, int] = BLOCK
    #: How few rows can be read at a time, one band after another, at no extra cost.
    band: int = BLOCK[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.plane_shape, *self.channels

    def __repr__(self) -> str:
        return f"<lazy {self.dtype} array of shape {self.shape}>"

    def __getitem__(self, key: Any) -> Array:
        parts = list(key) if isinstance(key, tuple) else [key]
        if all(part is Ellipsis or _is_integer_or_slice(part) for part in parts):
            return self._sliced(parts)
        axes, first = len(self.plane_shape), parts[0]
        if getattr(first, "dtype", None) == np.bool_ and first.shape in (
            self.shape,
            self.plane_shape,
        ):
            return self._where_set(first)[(slice(None), *parts[1:])]
        if len(parts) == axes and all(np.asarray(part).dtype.kind in "iu" for part in parts):
            return self._at_points(np.broadcast_arrays(*parts))
        return np.asarray(self.to_dask()[key])

    def _sliced(self, parts: list[Any]) -> Array:
        if sum(part is not Ellipsis for part in parts) > self.ndim:
            raise IndexError(f"Too many indices for an array of shape {self.shape}.")
        gap = next((i for i, part in enumerate(parts) if part is Ellipsis), len(parts))
        parts[gap : gap + 1] = []
        parts[gap:gap] = [slice(None)] * (self.ndim - len(parts))
        axes = len(self.plane_shape)
        picked = [range(size)[part] for size, part in zip(self.plane_shape, parts, strict=False)]
        spans = [span if isinstance(span, range) else range(span, span + 1) for span in picked]
        out = self._assemble([span if span.step > 0 else span[::-1] for span in spans])
        order = [slice(None, None, np.sign(s.step)) if isinstance(s, range) else 0 for s in picked]
        return out[(*order, *parts[axes:])]

    def _assemble(self, spans: list[range]) -> Array:
        *planes, rows, columns = spans
        shape = (*map(len, spans), *self.channels)
        if 0 in shape:
            return np.empty(shape, self.dtype)
        jobs = [
            (place, part)
            for place, plane in zip(
                np.ndindex(*map(len, planes)), itertools.product(*planes), strict=True
            )
            for part in Window(rows[0], rows[-1] + 1, columns[0], columns[-1] + 1, plane).split(
                self.block
            )
        ]
        if len(jobs) == 1:
            return self.compute(jobs[0][1])[:: rows.step, :: columns.step].reshape(shape)
        out = np.empty(shape, self.dtype)

        def fill(job: tuple[tuple[int, ...], Window]) -> None:
            place, part = job
            y, skip_y = divmod(part.top - rows[0] + rows.step - 1, rows.step)
            x, skip_x = divmod(part.left - columns[0] + columns.step - 1, columns.step)
            piece = self.compute(part)[
                rows.step - 1 - skip_y :: rows.step, columns.step - 1 - skip_x :: columns.step
            ]
            out[place][y : y + piece.shape[0], x : x + piece.shape[1]] = piece

        for _ in thread_map(fill, jobs):
            pass
        return out

    def _where_set(self, mask: AnyArray) -> Array:
        """The values under a boolean mask, row by row as NumPy lists them."""

        def pick(window: Window) -> tuple[Array, Array]:
            inside = cut(mask, window)
            rows = np.repeat(np.arange(len(inside)), inside.reshape(len(inside), -1).sum(axis=1))
            return rows, self.compute(window)[inside]

        found = [np.empty((0, *self.shape[mask.ndim :]), self.dtype)]
        for band in grid(self.plane_shape, (self.block[0], self.plane_shape[-1])):
            picked = zip(*thread_map(pick, band.split(self.block)), strict=True)
            rows, values = map(np.concatenate, picked)
            found.append(values[rows.argsort(kind="stable")])
        return np.concatenate(found)

    def _at_points(self, indices: tuple[Array, ...]) -> Array:
        """The values at integer arrays, one for each axis. Only their blocks are read."""
        places = [np.arange(n)[i.ravel()] for n, i in zip(self.plane_shape, indices, strict=True)]
        *planes, y, x = places
        blocks = np.stack([*planes, y // self.block[0], x // self.block[1]], axis=1)
        out = np.empty((len(y), *self.channels), self.dtype)
        for block in np.unique(blocks, axis=0).tolist():
            here = (blocks == block).all(axis=1)
            top, left = int(y[here].min()), int(x[here].min())
            bottom, right = int(y[here].max()) + 1, int(x[here].max()) + 1
            pixels = cut(self, Window(top, bottom, left, right, tuple(block[:-2])))
            out[here] = pixels[y[here] - top, x[here] - left]
        return out.reshape(*indices[0].shape, *self.channels)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> LazyArray:
        """The same values in another type, still lazy."""
        return self._elementwise(lambda values: values.astype(dtype, copy=copy), self)

    def _elementwise(self, function: Callable[..., Array], *operands: Any) -> LazyArray:
        arrays = [a if np.isscalar(a) or hasattr(a, "shape") else np.asarray(a) for a in operands]
        shape = np.broadcast_shapes(*(getattr(a, "shape", ()) for a in arrays))
        if shape != self.shape:  # an operand has more axes or longer ones
            return function(*map(np.asarray, operands))  # type: ignore[return-value]

        def part(array: Any, window: Window) -> Any:
            if not np.ndim(array):
                return array
            return cut(array if array.shape == shape else np.broadcast_to(array, shape), window)

        empty = (np.empty(0, a.dtype) if np.ndim(a) else a for a in arrays)
        return replace(
            self,
            dtype=function(*empty).dtype,
            compute=lambda window: function(*(part(array, window) for array in arrays)),
        )

    def _each_block(self, function: Callable[[Array], Any]) -> list[Any]:
        windows = grid(self.plane_shape, self.block)
        return list(thread_map(lambda window: function(self.compute(window)), windows))

    def to_dask(self) -> AnyArray:
        """The same pixels as a Dask array."""
        import dask.array as da

        chunks = (*[1] * (len(self.plane_shape) - 2), *BLOCK, *self.channels)
        meta = np.empty((0,) * self.ndim, self.dtype)
        return da.from_array(self, chunks=chunks, name=False, fancy=False, meta=meta)


def _is_integer_or_slice(part: object) -> bool:
    return isinstance(part, int | np.integer | slice)


def is_dask(array: AnyArray) -> bool:
    """Whether this is a Dask array, without paying for Dask's import when it cannot be."""
    module = sys.modules.get("dask.array")
    return isinstance(array, getattr(module, "Array", ()))


def cut(array: AnyArray, window: Window) -> Array:
    """The pixels of a window of any kind of array."""
    report()
    part = _stored(array)[window.key]
    # This runs on a worker thread already, and must not start a cluster job from inside a task.
    return np.asarray(part.compute(scheduler="synchronous") if is_dask(part) else part)


def _stored(array: AnyArray) -> AnyArray:
    """The Zarr array behind one that Dask merely wraps, which is how slide readers deliver them.

    Dask would walk its whole graph for each window, and decode whole chunks around it.
    """
    if is_dask(array) and array.name.startswith("from-zarr-"):
        key = f"original-{array.name}"
        return array.dask.layers.get(key, {}).get(key, array)
    return array

"""A lazy array whose pixels are computed, or decoded, when they are sliced."""

import itertools
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_hueseg.base.threads import report, thread_map
from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.pixels.windows import Window

#: Large enough that decoding the tiles under a block's halo twice costs little.
BLOCK = (4096, 4096)


@dataclass(frozen=True, eq=False)
class LazyArray:
    """An (..., H, W, *channels) array defined by a function of windows.

    Slicing returns a NumPy array and shares the work between threads. Unlike a Dask array it has
    no task graph, so the cost of a slice does not grow with the size of the slide.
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

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<lazy {self.dtype} array of shape {self.shape}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> Array:
        parts = list(key) if isinstance(key, tuple) else [key]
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

    def to_dask(self) -> AnyArray:
        """The same pixels as a Dask array."""
        import dask.array as da

        chunks = (*[1] * (len(self.plane_shape) - 2), *BLOCK, *self.channels)
        meta = np.empty((0,) * self.ndim, self.dtype)
        return da.from_array(self, chunks=chunks, name=False, fancy=False, meta=meta)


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

"""A lazy array whose pixels are computed, or decoded, when they are sliced."""

import itertools
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, partialmethod
from operator import methodcaller
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from napari_hueseg.core.threads import report, thread_map
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.windows import Window

if TYPE_CHECKING:
    import dask.array as da

#: Large enough that decoding the tiles under a block's halo twice costs little.
BLOCK = (4096, 4096)
_BY_DASK = np.where, np.isin, np.count_nonzero, np.unique


@dataclass(frozen=True, eq=False)
class LazyArray(NDArrayOperatorsMixin):
    """An (..., H, W, *channels) array defined by a function of windows.

    Slicing returns a NumPy array and shares the work between threads. Unlike a Dask array it has
    no task graph, so the cost of a slice does not grow with the size of the slide.

    The rest is Dask's work. Comparisons, arithmetic, ufuncs, ``astype``, ``np.where`` and
    ``np.isin`` give further lazy arrays. Sums and the like, ``np.count_nonzero``, ``np.unique``
    and boolean masks go through the pixels block by block. Other NumPy functions load them all.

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

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The memory that the whole array would take."""
        return self.size * self.dtype.itemsize

    __hash__ = object.__hash__

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.to_dask())

    def __repr__(self) -> str:
        return f"<lazy {self.dtype} array of shape {self.shape}>"

    def __getitem__(self, key: Any) -> Array:
        parts = list(key) if isinstance(key, tuple) else [key]
        if all(part is Ellipsis or _is_integer_or_slice(part) for part in parts):
            return self._sliced(parts)
        import dask.array as da

        if getattr(parts[0], "dtype", None) == np.bool_:  # Dask takes no mask over some axes only
            (mask,) = _replaced((parts[0],), LazyArray.to_dask)
            parts[:1] = da.argwhere(mask).compute(scheduler="threads").T
        array, is_points = self.to_dask(), sum(np.ndim(part) > 0 for part in parts) > 1
        picked = (array.vindex if is_points else array)[*parts]
        return np.asarray(picked.compute(scheduler="threads"))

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

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self[...], dtype, copy=copy or None)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, LazyArray) for out in options.get("out", ())):
            raise TypeError("A lazy array cannot be changed in place. Change its .copy().")
        if method != "__call__" or {"out", "where"} & set(options):
            return getattr(ufunc, method)(*_replaced(inputs, np.asarray), **options)
        function = partial(ufunc, **options)
        alike = all(np.isscalar(a) or getattr(a, "shape", None) == self.shape for a in inputs)
        if not alike or ufunc.nout > 1 or ufunc.signature:
            return self._through_dask(function, *inputs)
        return self._elementwise(function, *inputs)

    def _elementwise(self, function: Callable[..., Array], *operands: Any) -> LazyArray:
        """Computed window by window, where Dask would compute the whole blocks around each."""

        def compute(window: Window) -> Array:
            return function(*(cut(a, window) if np.ndim(a) else a for a in operands))

        empty = function(*(np.empty(0, a.dtype) if np.ndim(a) else a for a in operands))
        return replace(self, dtype=empty.dtype, compute=compute)

    def __array_function__(
        self, function: Any, types: object, args: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        if function in _BY_DASK:
            return self._through_dask(function, *args, **options)
        # NumPy's own code, which uses the methods below where it can and else loads the array.
        return getattr(function, "__wrapped__", function)(*args, **options)

    def _through_dask(self, function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
        """Dask's result: a lazy array again if it has this shape, and otherwise computed."""
        from dask.base import compute

        result = function(*_replaced(operands, LazyArray.to_dask), **options)
        if is_dask(result) and result.shape == self.shape:
            return replace(self, dtype=result.dtype, compute=partial(cut, result))
        return compute(result, scheduler="threads")[0]

    def _method(self, name: str, *args: Any, **options: Any) -> Any:
        return self._through_dask(methodcaller(name, *args, **options), self)

    sum = partialmethod(_method, "sum")
    mean = partialmethod(_method, "mean")
    std = partialmethod(_method, "std")
    var = partialmethod(_method, "var")
    min = partialmethod(_method, "min")
    max = partialmethod(_method, "max")
    any = partialmethod(_method, "any")
    all = partialmethod(_method, "all")
    ravel = partialmethod(_method, "ravel")

    def astype(self, dtype: DTypeLike, copy: bool = True) -> LazyArray:
        """The same values in another type, still lazy."""
        return self._elementwise(methodcaller("astype", dtype, copy=copy), self)

    def reshape(self, *shape: Any, **options: Any) -> Array:
        """The whole array in memory, in another shape."""
        return np.asarray(self[...].reshape(*shape, **options))

    def copy(self) -> Array:
        """The whole array in memory, where it can be changed."""
        return np.array(self[...])

    def to_dask(self) -> da.Array:
        """The same pixels as a Dask array."""
        import dask.array as da

        chunks = (*[1] * (len(self.plane_shape) - 2), *BLOCK, *self.channels)
        meta = np.empty((0,) * self.ndim, self.dtype)
        array: da.Array = da.from_array(_Sliceable(self), chunks, False, fancy=False, meta=meta)
        return array


class _Sliceable:
    """What Dask is given. It would call a lazy array's ``copy``, which loads every pixel."""

    def __init__(self, array: LazyArray) -> None:
        self._array, self.shape, self.ndim, self.dtype = array, array.shape, array.ndim, array.dtype

    def __getitem__(self, key: Any) -> Array:
        return self._array[key]


def _replaced(operands: tuple[Any, ...], convert: Callable[[LazyArray], object]) -> list[object]:
    return [convert(value) if isinstance(value, LazyArray) else value for value in operands]


def _is_integer_or_slice(part: object) -> bool:
    return isinstance(part, int | np.integer | slice)


def is_dask(array: object) -> TypeGuard[da.Array]:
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
        stored: AnyArray = array.dask.layers.get(key, {}).get(key, array)
        return stored
    return array

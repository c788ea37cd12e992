"""NumPy's operators, functions and reductions for an array that is held one block at a time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial, partialmethod
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from napari_hueseg.core.types import AnyArray, Array


class Blockwise(NDArrayOperatorsMixin, ABC):
    """What makes a ``LazyArray`` behave as an array. It cannot be changed in place."""

    dtype: np.dtype[Any]

    __hash__ = object.__hash__

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def __getitem__(self, key: Any) -> Array: ...

    @abstractmethod
    def _elementwise(self, function: Callable[..., Array], *operands: Any) -> Blockwise:
        """A function of each element of the operands, computed when it is sliced."""

    @abstractmethod
    def _each_block(self, function: Callable[[Array], Any]) -> list[Any]:
        """A function's result for each block of values."""

    @abstractmethod
    def to_dask(self) -> AnyArray: ...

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

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError("The truth value of an array is ambiguous. Use .any() or .all().")
        return bool(self[...])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self[...], dtype, copy=copy or None)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, Blockwise) for out in options.get("out", ())):
            raise TypeError("A lazy array cannot be changed in place. Change its .copy().")
        plain = method == "__call__" and ufunc.nout == 1 and ufunc.signature is None
        if plain and not {"out", "where"} & set(options):
            return self._elementwise(partial(ufunc, **options), *inputs)
        loaded = {name: _loaded(value) for name, value in options.items()}
        return getattr(ufunc, method)(*map(_loaded, inputs), **loaded)

    def __array_function__(
        self, function: Any, types: object, args: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        first = bool(args) and args[0] is self
        if function is np.where and len(args) == 3:
            return self._elementwise(np.where, *args)
        if function is np.isin and first:
            return self._elementwise(lambda values: np.isin(values, *args[1:], **options), self)
        if function is np.count_nonzero and len(args) == 1 and not options:
            return sum(self._each_block(np.count_nonzero))
        if function is np.unique and len(args) == 1 and set(options) <= {"return_counts"}:
            return self._unique(**options)
        # NumPy's own code, which uses the methods below where it can and else loads the array.
        return getattr(function, "__wrapped__", function)(*args, **options)

    def _unique(self, return_counts: bool = False) -> Array | tuple[Array, Array]:
        found = zip(*self._each_block(partial(np.unique, return_counts=True)), strict=True)
        values, counts = map(np.concatenate, found)
        distinct, which = np.unique(values, return_inverse=True)
        return (distinct, np.bincount(which, counts).astype(np.intp)) if return_counts else distinct

    def _reduced(self, name: str, axis: int | tuple[int, ...] | None = None, **options: Any) -> Any:
        options = {key: value for key, value in options.items() if value is not None}
        if axis is not None or set(options) - {"dtype"} or name in ("std", "var"):
            return getattr(self.to_dask(), name)(axis, **options).compute(scheduler="threads")
        if name == "mean":
            return self._reduced("sum", dtype=options.get("dtype", np.float64)) / self.size
        reduce = partial(getattr(np, name), **options)
        return reduce(self._each_block(reduce))

    sum = partialmethod(_reduced, "sum")
    mean = partialmethod(_reduced, "mean")
    std = partialmethod(_reduced, "std")
    var = partialmethod(_reduced, "var")
    min = partialmethod(_reduced, "min")
    max = partialmethod(_reduced, "max")
    any = partialmethod(_reduced, "any")
    all = partialmethod(_reduced, "all")

    def copy(self) -> Array:
        """The whole array in memory, where it can be changed."""
        return np.array(self[...])

    def reshape(self, *shape: Any, **options: Any) -> Array:
        """The whole array in memory, in another shape."""
        return np.asarray(self[...].reshape(*shape, **options))

    def ravel(self) -> Array:
        """The whole array in memory, in one row."""
        return self[...].ravel()


def _loaded(value: object) -> object:
    return np.asarray(value) if isinstance(value, Blockwise) else value

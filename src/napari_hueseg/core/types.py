"""Type names shared by the packages."""

from os import PathLike
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type AnyPath = str | PathLike[str]
#: Micrometres per pixel: one number, a (y, x) pair, or None when it is not known.
type PixelSize = float | tuple[float, float] | None


class AnyArray(Protocol):
    """An array that may not be in memory: a NumPy, Dask or Zarr array, or a ``LazyArray``.

    Read a window of it with ``image.lazy.cut``, or all of it with ``np.asarray``.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def ndim(self) -> int: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __array__(self) -> Array: ...

    # Each library has its own rules for keys, and a slice of a Dask array is lazy again.
    def __getitem__(self, key: Any, /) -> Any: ...

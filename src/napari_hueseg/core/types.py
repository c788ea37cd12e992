"""Type names shared by the packages."""

from os import PathLike
from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
#: Anything with ``shape``, ``dtype`` and slicing: a NumPy, Dask or Zarr array, or a ``LazyArray``.
type AnyArray = Any
type AnyPath = str | PathLike[str]
#: Micrometres per pixel: one number, a (y, x) pair, or None when it is not known.
type PixelSize = float | tuple[float, float] | None

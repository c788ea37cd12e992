"""Type names shared by the packages."""

from os import PathLike
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: Anything with ``shape``, ``dtype`` and slicing: a NumPy, Dask or Zarr array, or a ``LazyArray``.
AnyArray: TypeAlias = Any
AnyPath: TypeAlias = str | PathLike[str]
#: Micrometres per pixel: one number, a (y, x) pair, or None when it is not known.
PixelSize: TypeAlias = float | tuple[float, float] | None

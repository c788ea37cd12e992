"""An image at one or more resolutions, with the size of its pixels."""

import math
from dataclasses import dataclass

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray, PixelSize


@dataclass(frozen=True, eq=False)
class Slide:
    """What ``open_image`` returns.

    Examples
    --------
    >>> Slide([np.zeros((40, 60, 3), np.uint8)], 0.5)
    <Slide of 40 × 60 pixels of 0.5 µm, 1 level>
    """

    #: (H, W, 3|4) arrays, largest first, and lazy where the format allows.
    levels: list[AnyArray]
    #: Micrometres per pixel of ``levels[0]``: a (y, x) pair if pixels are not square, or None.
    pixel_size: PixelSize = None

    def __repr__(self) -> str:
        shape = " × ".join(f"{side:,}" for side in self.levels[0].shape[:2])
        size = "" if self.pixel_size is None else f" of {self.pixel_size} µm"
        count = len(self.levels)
        return f"<Slide of {shape} pixels{size}, {count} level{'s' * (count > 1)}>"


def as_slide(image: AnyArray | Slide, pixel_size: PixelSize = None) -> Slide:
    """An array or a slide as a slide. A ``pixel_size`` that is given replaces the slide's own."""
    if not isinstance(image, Slide):
        return Slide([image if hasattr(image, "dtype") else np.asarray(image)], pixel_size)
    return image if pixel_size is None else Slide(image.levels, pixel_size)


def sides(pixel_size: PixelSize) -> tuple[float, float]:
    """A pixel's height and width, which are 1 if its size is not known."""
    if pixel_size is None:
        return 1.0, 1.0
    pair = tuple(pixel_size) if hasattr(pixel_size, "__len__") else (pixel_size, pixel_size)  # type: ignore[arg-type]
    if len(pair) != 2 or not all(0 < side < math.inf for side in pair):
        raise HuesegError(
            f"The pixel size must be a positive number of micrometres, not {pixel_size!r}."
        )
    return float(pair[0]), float(pair[1])


def mean_side(pixel_size: PixelSize) -> float:
    """The side of the square with a pixel's area."""
    return math.sqrt(math.prod(sides(pixel_size)))


def scaled(pixel_size: PixelSize, base: tuple[int, ...], shape: tuple[int, ...]) -> PixelSize:
    """The pixel size after an (H, W) image of shape ``base`` is resampled to ``shape``."""
    height, width = sides(pixel_size)
    if pixel_size is None or tuple(base) == tuple(shape):
        return pixel_size
    return height * base[-2] / shape[-2], width * base[-1] / shape[-1]

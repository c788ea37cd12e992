"""An image at one or more resolutions, with the size of its pixels."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray, PixelSize


class FluorescenceChannel(NamedTuple):
    """One channel of a fluorescence slide."""

    name: str
    #: The red, green and blue that it is shown in, from 0 to 1.
    colour: tuple[float, float, float]
    #: (H, W) arrays of the stored values, one for each of the slide's levels.
    levels: list[AnyArray]


@dataclass(frozen=True, eq=False)
class Slide:
    """What ``open_image`` returns.

    Examples
    --------
    >>> Slide([np.zeros((40, 60, 3), np.uint8)], 0.5)
    <Slide of 40 × 60 pixels of 0.5 µm, 1 level>
    """

    #: (H, W, 3|4) arrays, largest first, and lazy where the format allows. A stack has further
    #: axes in front. For fluorescence they are a composite of the channels, for display only.
    levels: list[AnyArray]
    #: Micrometres per pixel of ``levels[0]``: a (y, x) pair if pixels are not square, or None.
    pixel_size: PixelSize = None
    #: Empty for a colour picture, even a photograph of fluorescence.
    channels: tuple[FluorescenceChannel, ...] = ()
    #: Whether the file holds one grey value for each pixel, which the levels repeat.
    is_grey: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """(H, W) at full resolution."""
        shape = tuple(self.levels[0].shape)
        return shape[-3:-1] if len(shape) > 2 else shape

    @property
    def is_fluorescence(self) -> bool:
        return bool(self.channels)

    def check_colour(self) -> None:
        """Refuse fluorescence where a colour picture is needed."""
        if self.channels:
            names = ", ".join(channel.name for channel in self.channels)
            raise HuesegError(
                f"The image has fluorescence channels ({names}), not red, green and blue. Use a "
                "brightfield image, or export it as an RGB image."
            )

    def check_one_plane(self) -> None:
        """Refuse a stack where one section is needed."""
        if (planes := math.prod(self.levels[0].shape[:-3])) > 1:
            raise HuesegError(
                f"The image is a stack of {planes} planes, not one section. Save each plane that "
                "you need as a file of its own."
            )

    def __repr__(self) -> str:
        shape = " × ".join(f"{side:,}" for side in (*self.levels[0].shape[:-3], *self.shape))
        size = "" if self.pixel_size is None else f" of {self.pixel_size} µm"
        count = len(self.levels)
        return f"<Slide of {shape} pixels{size}, {count} level{'s' * (count > 1)}>"


def as_slide(image: AnyArray | Slide, pixel_size: PixelSize = None) -> Slide:
    """An array or a slide as a slide. A ``pixel_size`` that is given replaces the slide's own."""
    if not isinstance(image, Slide):
        return Slide([image if hasattr(image, "dtype") else np.asarray(image)], pixel_size)
    return image if pixel_size is None else replace(image, pixel_size=pixel_size)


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

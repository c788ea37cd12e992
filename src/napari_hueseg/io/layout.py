"""What every reader has to decide: whether a file is one colour image, and how it is calibrated."""

import math
import re
from collections.abc import Sequence

import numpy as np

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.types import Array, PixelSize
from napari_hueseg.pixels.source import check_size

#: The limit for formats that can only be decoded whole.
MAX_WHOLE_PIXELS = 500 * 10**6
#: Screens and printers stop short of this, so a lower resolution is a program's default.
LEAST_REAL_DPI = 1000

_MICROMETRES = {
    name: size
    for size, names in {
        1e-3: "nm nanometer",
        1.0: "µm μm um micron microns micrometer \\u00b5m",
        1e3: "mm millimeter",
        1e4: "cm centimeter",
        25400.0: "in inch",
        1e6: "m meter",
    }.items()
    for name in names.split()
}
_AXES = {"Z": "z slices", "T": "time points"}


def check_whole(shape: tuple[int, ...]) -> None:
    """Refuse an (H, W) image that is too large to decode in one piece."""
    check_size(shape, MAX_WHOLE_PIXELS, "Save it as a tiled TIFF, which can be far larger.")


def check_one_plane(sizes: dict[str, int]) -> None:
    """Refuse a file with any long axis besides rows, columns and colour."""
    for axis, size in sizes.items():
        if size > 1 and axis not in "YXCS":
            raise HuesegError(
                f"it is a stack of {size} {_AXES.get(axis, 'planes')}, not one colour image. "
                "Save the plane that you need, or open the stack with napari's own reader."
            )


def main_image(shapes: Sequence[tuple[int, ...]]) -> int:
    """Which of a file's (H, W) images is the slide. The rest must be previews and labels."""
    areas = [math.prod(shape) for shape in shapes]
    if (rivals := sum(2 * area > max(areas) for area in areas)) > 1:
        raise HuesegError(f"it holds {rivals} separate images. Save each as a file of its own.")
    return areas.index(max(areas))


def channel_order(count: int, dtype: np.dtype[np.generic], names: Sequence[str]) -> list[int]:
    """Which of a file's separate channels are red, green and blue, or its one grey channel."""
    if count == 1:
        return [0]
    found = [re.search(r"\b(r|red|g|green|b|blue)\b", name.lower()) for name in names]
    initials = [match[0][0] for match in found if match]
    if count == 3 and sorted(initials) == ["b", "g", "r"]:
        return [initials.index(initial) for initial in "rgb"]
    unnamed = all(re.fullmatch(r"(?i)(channel|ch|c|rgb)?[\W\d_]*", name) for name in names)
    if count == 3 and unnamed and dtype.kind != "i":
        return [0, 1, 2]
    what = f"of {dtype}" if unnamed else f"({', '.join(names)})"
    raise HuesegError(
        f"it has {count} separate channels {what}, as in fluorescence, not red, green and blue. "
        "Export it as an RGB image."
    )


def as_colour(pixels: Array) -> Array:
    """(h, w, 1|2|3|4) pixels as RGB or RGBA: grey, with or without alpha, is repeated."""
    return pixels if pixels.shape[2] > 2 else pixels[..., [0, 0, 0, 1][: pixels.shape[2] + 2]]


def in_micrometres(length: float | str | None, unit: str | None) -> float | None:
    """A length that a file states, or None if it or its unit is missing or makes no sense."""
    size = float(length or 0) * _MICROMETRES.get((unit or "").lower(), 0)
    return size if 0 < size < math.inf else None


def pixel_size(height: float | None, width: float | None) -> PixelSize:
    """A pixel's sides as a ``PixelSize``."""
    if height is None or width is None:
        return None
    return width if math.isclose(height, width, rel_tol=1e-3) else (height, width)


def from_dpi(across: float, down: float) -> PixelSize:
    """The pixel size that a resolution tag gives, unless it is a screen's or a printer's."""
    if not LEAST_REAL_DPI <= min(across, down) < math.inf:
        return None
    return pixel_size(round(25400 / down, 9), round(25400 / across, 9))

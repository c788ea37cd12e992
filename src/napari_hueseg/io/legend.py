"""What is saved along with labels."""

from typing import NamedTuple

from napari_hueseg.base.types import PixelSize


class Legend(NamedTuple):
    """The meaning and the scale of labels."""

    #: Label i is ``names[i - 1]``. Labels past the last name go by their number.
    names: tuple[str, ...]
    pixel_size: PixelSize
    #: (H, W) of the full-resolution image, over which the labels stretch.
    image_shape: tuple[int, ...]

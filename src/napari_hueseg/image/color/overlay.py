"""The colours in which classes are drawn over tissue, the same in the viewer and in files."""

import colorsys

import numpy as np

from napari_hueseg.core.types import Array

#: Brighter and purer than any stain, and still distinct when the tissue shows through them.
_FIRST = ((255, 225, 0), (0, 225, 255), (70, 40, 230), (255, 110, 0), (40, 200, 40), (255, 0, 190))
_GOLDEN = 0.618034


def class_colours(count: int) -> Array:
    """(count, 3) uint8. A class's colour does not depend on how many there are."""
    further = (
        np.multiply(
            colorsys.hsv_to_rgb(i * _GOLDEN % 1, (1, 0.5)[i % 2], (1, 0.9, 0.6)[i % 3]), 255
        )
        for i in range(count - len(_FIRST))
    )
    return np.array([*_FIRST, *further], np.uint8)[:count]

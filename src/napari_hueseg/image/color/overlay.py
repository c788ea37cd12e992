"""The colours in which classes are drawn over tissue, the same in the viewer and in files."""

import colorsys
from collections.abc import Sequence

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image.color.luv import to_luv

#: Purer than any stain, and still distinct when the tissue shows through them.
_FIRST = ((255, 225, 0), (0, 225, 255), (0, 130, 70), (255, 110, 0), (255, 0, 190), (70, 255, 40))
_GOLDEN = 0.618034


def class_colours(
    count: int, against: Array | None = None, taken: Sequence[Sequence[int]] = ()
) -> Array:
    """(count, 3) uint8. A class's colour does not depend on how many there are.

    With (..., 3) pixels of a stain to show ``against``, or colours that are ``taken``, each is the
    one that lies furthest from those and from the ones before it.
    """
    further = (
        np.multiply(
            colorsys.hsv_to_rgb(i * _GOLDEN % 1, (1, 0.5)[i % 2], (1, 0.9, 0.6)[i % 3]), 255
        )
        for i in range(count + len(taken) - len(_FIRST))
    )
    colours = np.array([*_FIRST, *further], np.uint8)
    if against is None and not len(taken):
        return colours[:count]
    room = _distances(colours, np.reshape(taken, (-1, 3))).min(axis=1, initial=np.inf)
    if against is not None:
        pixels = against.reshape(-1, 3)
        # A few stray pixels of a colour do not hide it.
        nearest = np.quantile(_distances(colours, pixels[:: len(pixels) >> 12 | 1]), 0.02, axis=1)
        room = np.minimum(room, nearest)
    chosen = []
    for _ in range(count):
        chosen.append(room.argmax())
        room = np.minimum(room, _distances(colours, colours[chosen[-1:]])[:, 0])
    return colours[chosen]


def _distances(first: Array, second: Array) -> Array:
    """In L*u*v*, between (m, 3) and (n, 3) RGB colours."""
    steps = to_luv(first.T)[..., None] - to_luv(second.T)[:, None]
    return np.asarray(np.linalg.norm(steps, axis=0))

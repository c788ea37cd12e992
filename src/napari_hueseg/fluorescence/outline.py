"""From what glows like bone to bone, without its cracks or the marrow's walls and clumps."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.fluorescence.dyes import Dyes
from napari_hueseg.measure.bits import Bits
from napari_hueseg.measure.runs import repaint_small

#: The lengths of an ``Outline`` after its blur, in µm.
_LENGTHS = 25.0, 8.0, 40.0, 13.0, 30.0
#: If the pixel size is not known, the labels are taken to be this many µm wide.
_LABEL_WIDTH = 5.0


class Outline(NamedTuple):
    """Lengths in pixels."""

    #: The Gaussian that smooths the outline. A section with broad labels is thick, or out of focus.
    blur: float
    #: A space is this wide somewhere. A gap that is not is a crack or a lacuna.
    space: int
    #: The recesses of a space are at least this wide, and at most this deep.
    recess: int
    depth: int
    #: Thinner parts are the walls of fat cells or clumps of marrow, unless they carry a label.
    thinnest: int
    #: The side of a square as large as the largest speck that is dropped.
    speck: int

    @classmethod
    def of(cls, dyes: Dyes) -> Outline:
        planes = dyes.glow.planes
        known = planes.pixel_size is not None
        scale = planes.pixels(1) if known else max(dyes.width / _LABEL_WIDTH, 1)
        return cls(dyes.width / 2, *(max(round(scale * length), 3) for length in _LENGTHS))

    @property
    def halo(self) -> int:
        shapes = self.recess + 2 * self.thinnest + self.space + self.depth + 2 * self.speck
        return shapes + round(4 * self.blur)

    def bone(self, score: Array, labelled: Array) -> Array:
        """(h, w) booleans, from ``Glow.score`` and a mask of the labels."""
        from scipy import ndimage

        glows = ndimage.gaussian_filter(score, self.blur) > 0
        on_line = Bits.of(labelled).grown(1)
        solid = ~(~(Bits.of(glows) | on_line)).opened(self.recess)
        gaps = ~(solid.opened(self.thinnest) | solid & on_line.grown(self.thinnest // 2))
        bone = ~gaps.opened(self.space).grown(self.depth, gaps).mask()
        repaint_small(bone, True, self.speck**2, 2 * self.speck, 0, bone.view(np.uint8))
        return bone

"""How like a pen's stroke a shape is."""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from napari_hueseg.core.types import Array
from napari_hueseg.image import morphology as morph

#: Lengths in widths: of a mark on glass, of a drawn line on tissue, and of a ring or a frame.
SHORT, LONG, VERY_LONG = 2.5, 10, 20
#: A shape whose outline is longer than this, for its length, is tissue.
MOST_RAGGED = 1.3


@dataclass(frozen=True, eq=False)
class Stroke:
    """The measures of one connected shape, in cells."""

    #: The cells along its middle.
    spine: Array = field(repr=False)
    #: Half its usual width.
    radius: float
    #: Its length in widths.
    length: float
    #: The share of its length at which the width is within a quarter, and a tenth, of the usual.
    even: float
    exact: float
    #: Its outline over that of a smooth band of its length.
    ragged: float

    @property
    def is_dot(self) -> bool:
        return self.length < 0.9  # a disc has π/4

    @property
    def is_neat(self) -> bool:
        """Whether it is as even as a real pen's line."""
        return self.even > 0.8 and self.exact > 0.45 and self.length > SHORT

    @property
    def is_ruled(self) -> bool:
        """Whether it is more even than a piece of bone is."""
        return self.exact > 0.85 and self.length > 1.5 * SHORT

    @property
    def is_drawn(self) -> bool:
        """Whether its shape alone shows that it is no tissue."""
        return self.is_ruled and self.length > LONG and self._is_bold

    @property
    def is_long(self) -> bool:
        return self.length > VERY_LONG and self.even > 0.55 and self._is_bold

    @property
    def _is_bold(self) -> bool:
        """Smooth, and wide enough for a change in width to show."""
        return self.radius >= 2.8 and self.ragged < MOST_RAGGED

    @classmethod
    def of(cls, shape: Array) -> Stroke:
        solid = ~morph.without_small(~shape, min(30, shape.sum() / 100)) | shape
        depth = morph.distance_to(~solid) if not solid.all() else np.ones(shape.shape)
        spine = solid & (depth >= ndimage.maximum_filter(depth, 3) - 0.3)
        radii = np.sort(depth[spine])
        weights = radii / radii.sum()  # by area, so that spurs count for little
        radius = float(radii[weights.cumsum().searchsorted(0.5)])
        off = (np.abs(radii - radius) - 0.5) / radius  # less the error of the grid
        area = float(solid.sum())
        return cls(
            spine=spine,
            radius=radius,
            length=area / (2 * radius) ** 2,
            even=float(weights[off < 0.25].sum()),
            exact=float(weights[off < 0.06].sum()),
            ragged=float(morph.boundary(solid).sum() * radius / area),
        )

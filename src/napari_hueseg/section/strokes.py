"""How like a pen's stroke a shape is."""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from napari_hueseg.base.types import Array
from napari_hueseg.section import masks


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

    @classmethod
    def of(cls, shape: Array) -> "Stroke":
        solid = ~masks.without_specks(~shape, min(30, shape.sum() / 100)) | shape
        depth = masks.distance_to(~solid) if not solid.all() else np.ones(shape.shape)
        spine = solid & (depth >= ndimage.maximum_filter(depth, 3) - 0.3)
        radii = depth[spine]
        radius = float(np.quantile(radii, 0.5, weights=radii, method="inverted_cdf"))
        off = (np.abs(radii - radius) - 0.5) / radius  # less the error of the grid
        area = float(solid.sum())
        return cls(
            spine=spine,
            radius=radius,
            length=area / (2 * radius) ** 2,
            even=float(np.average(off < 0.25, weights=radii)),
            exact=float(np.average(off < 0.06, weights=radii)),
            ragged=float(masks.rim(solid).sum() * radius / area),
        )

"""Where an array lies in napari's world."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from napari.layers import Layer
from napari.utils.transforms import Affine
from pint import Unit

from napari_hueseg.core.types import Array, PixelSize
from napari_hueseg.image.slide import sides
from napari_hueseg.image.windows import Window
from napari_hueseg.io.slides.calibration import pixel_size

_PROPERTIES = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")


@dataclass(frozen=True, eq=False)
class Placement:
    """A layer's geometry, copied so that a worker can use it and new layers can inherit it."""

    shape: tuple[int, ...]
    scale: Array
    translate: Array
    rotate: Array
    shear: Array
    affine: Array
    units: tuple[Unit, ...]
    axis_labels: tuple[str, ...]
    #: Micrometres for each (y, x) unit of the world, or None if they are not lengths.
    world_unit: tuple[float, float] | None

    @classmethod
    def of(
        cls, layer: Layer, shape: tuple[int, ...] = (), without: Collection[int] = ()
    ) -> Placement:
        """Of a layer whose data has this shape, leaving out some of its axes."""
        keep = [axis for axis in range(layer.ndim) if axis not in without]
        shear = np.eye(layer.ndim)
        if np.ndim(layer.shear) == 1:
            shear[np.triu_indices(layer.ndim, 1)] = layer.shear
        else:
            shear[:] = layer.shear
        units = tuple(layer.units[axis] for axis in keep)
        down, across = map(_micrometres, units[-2:])
        return cls(
            shape,
            layer.scale[keep],
            layer.translate[keep],
            layer.rotate[np.ix_(keep, keep)],
            shear[np.ix_(keep, keep)],
            layer.affine.affine_matrix[np.ix_([*keep, -1], [*keep, -1])],
            units,
            tuple(layer.axis_labels[axis] for axis in keep),
            (down, across) if down and across else None,
        )

    @property
    def properties(self) -> dict[str, object]:
        """The arguments that put a new layer in this place."""
        return {name: value for name, value in vars(self).items() if name in _PROPERTIES}

    def apply_to(self, layer: Layer) -> None:
        """Move a layer here. Only what differs is set, since napari redraws for each."""
        now = Placement.of(layer).properties
        for name, value in self.properties.items():
            if not np.array_equal(np.asarray(now[name]), np.asarray(value)):
                setattr(layer, name, value)

    @property
    def pixel_size(self) -> PixelSize:
        """Micrometres, or None if they are not known."""
        if self.world_unit is None:
            return None
        height, width = (self._steps * self.world_unit).tolist()
        return pixel_size(height, width)

    def with_pixel_size(self, size: PixelSize) -> Placement:
        """The same place in the world, for an array whose pixels are known to have this size."""
        down, across = np.divide(sides(size), self._steps).tolist()
        return replace(self, world_unit=None if size is None else (down, across))

    def resampled(self, shape: tuple[int, ...]) -> Placement:
        """The same extent with another number of pixels."""
        factors = np.divide(self.shape, shape)
        corner = self._physical((factors - 1) / 2)
        return replace(self, shape=shape, scale=self.scale * factors, translate=corner)

    def cropped(self, window: Window) -> Placement:
        """A window of an (H, W) array."""
        return replace(
            self, shape=window.shape, translate=self._physical([window.top, window.left])
        )

    def onto(self, other: Placement) -> Array:
        """The 3×3 matrix from (row, column, 1) in this array to the same in the other."""
        own, theirs = _micrometres(self.units[-1]), _micrometres(other.units[-1])
        units = own / theirs if own and theirs else 1
        return np.linalg.solve(other._to_world, np.diag([units, units, 1]) @ self._to_world)

    @property
    def _steps(self) -> Array:
        """A pixel's height and width in the world's units."""
        return np.asarray(np.linalg.norm(self._to_world[:2, :2], axis=0))

    @property
    def _physical(self) -> Affine:
        return Affine(self.scale, self.translate, rotate=self.rotate, shear=self.shear)

    @property
    def _to_world(self) -> Array:
        return np.asarray(self.affine @ self._physical.affine_matrix)[-3:, -3:]


def _micrometres(unit: Unit) -> float | None:
    return float((1 * unit).m_as("micrometer")) if unit.is_compatible_with("meter") else None

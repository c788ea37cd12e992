"""Where an array lies in napari's world."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.utils.transforms import Affine

from napari_hueseg.base.types import Array, PixelSize
from napari_hueseg.io.calibration import pixel_size
from napari_hueseg.pixels.windows import Window


@dataclass(frozen=True, eq=False)
class Placement:
    """A layer's geometry, copied so that a worker can use it and new layers can inherit it."""

    shape: tuple[int, ...]
    scale: Array
    translate: Array
    rotate: Array
    shear: Array
    affine: Array
    units: tuple[Any, ...]
    axis_labels: tuple[str, ...]

    @classmethod
    def of(
        cls, layer: Any, shape: tuple[int, ...] = (), without: Collection[int] = ()
    ) -> "Placement":
        """Of a layer whose data has this shape, leaving out some of its axes."""
        keep = [axis for axis in range(layer.ndim) if axis not in without]
        shear = np.eye(layer.ndim)
        if np.ndim(layer.shear) == 1:
            shear[np.triu_indices(layer.ndim, 1)] = layer.shear
        else:
            shear[:] = layer.shear
        return cls(
            shape,
            layer.scale[keep],
            layer.translate[keep],
            layer.rotate[np.ix_(keep, keep)],
            shear[np.ix_(keep, keep)],
            layer.affine.affine_matrix[np.ix_([*keep, -1], [*keep, -1])],
            tuple(layer.units[axis] for axis in keep),
            tuple(layer.axis_labels[axis] for axis in keep),
        )

    @property
    def properties(self) -> dict[str, Any]:
        """The arguments that put a new layer in this place."""
        return {name: value for name, value in vars(self).items() if name != "shape"}

    def apply_to(self, layer: Any) -> None:
        """Move a layer here. Only what differs is set, since napari redraws for each."""
        now = Placement.of(layer).properties
        for name, value in self.properties.items():
            if not np.array_equal(now[name], value):
                setattr(layer, name, value)

    @property
    def pixel_size(self) -> PixelSize:
        """Micrometres, or None if the layer's units are not lengths."""
        sizes = [_micrometres(unit) for unit in self.units[-2:]]
        steps = np.linalg.norm(self._to_world[:2, :2], axis=0)
        return pixel_size(*(size and float(size * n) for size, n in zip(sizes, steps, strict=True)))

    def resampled(self, shape: tuple[int, ...]) -> "Placement":
        """The same extent with another number of pixels."""
        factors = np.divide(self.shape, shape)
        corner = self._physical((factors - 1) / 2)
        return replace(self, shape=shape, scale=self.scale * factors, translate=corner)

    def cropped(self, window: Window) -> "Placement":
        """A window of an (H, W) array."""
        return replace(
            self, shape=window.shape, translate=self._physical([window.top, window.left])
        )

    def onto(self, other: "Placement") -> Array:
        """The 3×3 matrix from (row, column, 1) in this array to the same in the other."""
        own, theirs = _micrometres(self.units[-1]), _micrometres(other.units[-1])
        units = own / theirs if own and theirs else 1
        return np.linalg.solve(other._to_world, np.diag([units, units, 1]) @ self._to_world)

    @property
    def _physical(self) -> Any:
        return Affine(self.scale, self.translate, rotate=self.rotate, shear=self.shear)

    @property
    def _to_world(self) -> Array:
        return np.asarray(self.affine @ self._physical.affine_matrix)[-3:, -3:]


def _micrometres(unit: Any) -> float | None:
    return float((1 * unit).m_as("micrometer")) if unit.is_compatible_with("meter") else None

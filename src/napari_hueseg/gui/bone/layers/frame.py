"""An image as the viewer's camera sees it."""

import math
from typing import NamedTuple

import numpy as np
from napari import Viewer
from napari.utils.transforms import Affine

from napari_hueseg.core.types import Array
from napari_hueseg.gui.placement import Placement
from napari_hueseg.image.windows import Window, whole

#: An image up to this size is held whole in a layer. On a larger one the layer follows the view.
WHOLE_PIXELS = 2048**2


class Region(NamedTuple):
    """A window of an (h, w) grid that is laid over the whole image."""

    grid: tuple[int, ...]
    window: Window

    def placed(self, image: Placement) -> Placement:
        return image.resampled(self.grid).cropped(self.window)


class Frame(NamedTuple):
    """Places are (x, y) in the image's full-resolution pixels, from its top-left corner."""

    viewer: Viewer
    placement: Placement

    @property
    def zoom(self) -> float:
        """The side of one of the image's pixels on screen."""
        return float(self.viewer.scene.camera.zoom * self._step)

    def place_of(self, world: tuple[float, ...]) -> tuple[float, float]:
        row, column, _ = np.linalg.solve(self._matrix, (*world[-2:], 1))
        return float(column + 0.5), float(row + 0.5)

    def look_at(self, x: float, y: float, span: float) -> None:
        """Centre the view on a place, with about ``span`` of the image's pixels in it."""
        camera = self.viewer.scene.camera
        camera.center = (0, *(self._matrix @ (y - 0.5, x - 0.5, 1))[:2])
        camera.zoom = min(self.viewer.canvas.size) / (span * self._step)

    def on_screen(self) -> Region:
        """What is in view and a margin, with a pixel for each of the screen's."""
        grid = tuple(max(round(side * self.zoom), 1) for side in self.placement.shape)
        return Region(grid, self._seen(grid, 0.1))

    def region(self, finest: tuple[int, ...], last: Region | None = None) -> Region:
        """What is in view and a margin, on ``finest`` halved until it is no finer than need be.

        The ``last`` region stays while it has that grid and holds the view.
        """
        if math.prod(finest) <= WHOLE_PIXELS:
            return Region(finest, whole(finest))
        halvings = max(int(math.log2(finest[1] / (self.placement.shape[1] * self.zoom))), 0)
        grid = tuple(-(-side // 2**halvings) for side in finest)
        seen = self._seen(grid, 0)
        if last and last.grid == grid and seen.clipped(last.window) == seen:
            return last
        return Region(grid, self._seen(grid, 0.12))

    def _seen(self, grid: tuple[int, ...], margin: float) -> Window:
        """The grid's pixels that are on screen, or the nearest one if none is."""
        camera = self.viewer.scene.camera
        reach = np.array(self.viewer.canvas.size) / camera.zoom * (0.5 + margin)
        corners = camera.center[-2:] + reach * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
        places = np.array([self.place_of(corner)[::-1] for corner in corners])
        places *= np.divide(grid, self.placement.shape)
        low = np.floor(places.min(axis=0)).clip(0, np.subtract(grid, 1))
        high = np.ceil(places.max(axis=0)).clip(low + 1, grid)
        return Window(int(low[0]), int(high[0]), int(low[1]), int(high[1]))

    @property
    def _step(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self._matrix))))

    @property
    def _matrix(self) -> Array:
        """(3, 3): from (row, column, 1) of the image to the viewer's world."""
        place = self.placement
        own = Affine(place.scale, place.translate, rotate=place.rotate, shear=place.shear)
        return np.asarray(place.affine @ own.affine_matrix)

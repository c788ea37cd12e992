"""An image in the viewer, as a slide of a study."""

from typing import NamedTuple

import numpy as np
from napari import Viewer
from napari.utils.transforms import Affine

from napari_hueseg.gui.inputs import Choice
from napari_hueseg.gui.placement import Placement
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.study.model import SlideEntry
from napari_hueseg.study.study import Study


class Binding(NamedTuple):
    """Which slide the Bone widget's layers show, and where its image lies."""

    study: Study
    name: str
    choice: Choice
    placement: Placement

    @property
    def entry(self) -> SlideEntry:
        return self.study.entry(self.name)

    @property
    def is_open(self) -> bool:
        return self.name in self.study.store.entries

    def is_like(self, other: Binding) -> bool:
        """Whether both are the same slide at the same size, though the study may have moved."""
        return self[1:3] == other[1:3] and self.placement.shape == other.placement.shape

    def view(self, viewer: Viewer) -> Window:
        """The image's pixels that are on screen."""
        camera = viewer.scene.camera
        reach = np.array(viewer.canvas.size) / camera.zoom / 2
        corners = camera.center[-2:] + reach * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
        pixels = np.linalg.solve(self._matrix, np.c_[corners, np.ones(4)].T)[:2]
        (top, left), (bottom, right) = np.floor(pixels.min(axis=1)), np.ceil(pixels.max(axis=1))
        return Window(int(top), int(bottom), int(left), int(right)).clipped(
            whole(self.placement.shape)
        )

    def look_at(self, viewer: Viewer, x: float, y: float, span: float) -> None:
        """Centre the view on a place, with about ``span`` of the image's pixels in it."""
        viewer.scene.camera.center = (0, *(self._matrix @ (y - 0.5, x - 0.5, 1))[:2])
        viewer.scene.camera.zoom = min(viewer.canvas.size) / (span * self.step)

    @property
    def step(self) -> float:
        """The side of one of the image's pixels in the viewer's world."""
        return float(np.sqrt(abs(np.linalg.det(self._matrix))))

    @property
    def _matrix(self) -> np.ndarray:
        """(3, 3): from (row, column, 1) of the image to the viewer's world."""
        place = self.placement
        own = Affine(place.scale, place.translate, rotate=place.rotate, shear=place.shear)
        return np.asarray(place.affine @ own.affine_matrix)

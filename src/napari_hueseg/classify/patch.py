"""A window of a slide in memory, from which its features are found."""

import math
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.features.context import Contexts, Scales
from napari_hueseg.classify.features.density import Stain
from napari_hueseg.classify.features.texture import texture_of
from napari_hueseg.core.types import Array
from napari_hueseg.image import lowpass
from napari_hueseg.image.source import Tile
from napari_hueseg.image.windows import Window


class Patch(NamedTuple):
    window: Window
    tile: Tile
    #: Which pixels are valid and in the tissue, or None if all are.
    counted: Array | None
    #: The (h, w, 3) low-passed colours by which pixels are classed.
    smooth: Array

    @classmethod
    def of(cls, window: Window, tile: Tile, counted: Array | None) -> Patch:
        return cls(window, tile, counted, lowpass.lowpass(tile, lowpass.KEEP_EDGES))

    @property
    def size(self) -> int:
        """How many of its pixels count."""
        if self.counted is None:
            return math.prod(self.window.shape)
        return int(np.count_nonzero(self.counted))

    def colours(self, places: Array) -> Array:
        """The (n, 3) low-passed colours at (n, 2) rows and columns of the slide."""
        pixels = np.dot(places - (self.window.top, self.window.left), (self.window.shape[1], 1))
        return np.asarray(self.smooth.reshape(-1, 3).take(pixels, axis=0))

    def squares(self, stain: Stain) -> Array:
        return texture_of(self.tile.rgb, self.smooth, self.counted, stain)

    def contexts(self, stain: Stain, scales: Scales) -> Contexts:
        return Contexts.of(self.squares(stain), self.window, scales, self.window)

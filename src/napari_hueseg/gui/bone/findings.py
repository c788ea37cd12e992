"""What is drawn over a slide: its mask, ROIs, cells, labelled surface and rings."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from skimage.color import rgb2lab

from napari_hueseg.assays.cells.fat import CELL
from napari_hueseg.assays.strokes import SurfaceKind
from napari_hueseg.core.roles import Role
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.gui.bone.layers.drawing import Circles, Colour, Lines
from napari_hueseg.gui.bone.layers.overlay import Mask
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.resample import nearest
from napari_hueseg.image.windows import Window
from napari_hueseg.study.commands.records import ROLE_COLOURS
from napari_hueseg.study.model import TissueClass
from napari_hueseg.study.screen import ShownSlide

WHITE: Colour = (255, 255, 255)
SURFACE_COLOURS: dict[SurfaceKind, Colour] = {
    "eroded": (255, 130, 0),
    "osteoblast": (60, 130, 255),
    "osteoclast": (255, 0, 190),
    "single label": (0, 235, 235),
    "double label": (255, 255, 255),
}
#: A class gets the first of these that is free, and that differs enough from the stain in CIELAB.
_CLASS_COLOURS = (255, 225, 0), (0, 225, 255), (255, 110, 0), (170, 255, 0), (255, 0, 190), WHITE
_LEAST_CONTRAST = 30


def colour_for(role: Role, stain: Array, taken: Sequence[Colour]) -> Colour:
    """The colour of a new class that is to be drawn over these (h, w, 3) uint8 pixels."""
    if role == "background":
        return ROLE_COLOURS[role]
    pixels = rgb2lab(stain)
    for colour in (colour for colour in _CLASS_COLOURS if colour not in taken):
        contrast = np.linalg.norm(pixels - rgb2lab(np.array([[colour]], np.uint8)), axis=2)
        if np.quantile(contrast, 0.02) > _LEAST_CONTRAST:
            return colour
    red, green, blue = class_colours(1, stain, taken)[0].tolist()
    return red, green, blue


def mask_of(shown: ShownSlide, classes: Sequence[TissueClass]) -> Mask | None:
    """The slide's mask. Cells get rings instead, and of fat only what is counted is drawn."""
    if (mask := shown.mask) is None:
        return None
    cells = shown.drawings.fat if shown.is_current else None
    fat = next((c.id for c in classes if c.role == "fat"), 0)

    def at(grid: tuple[int, ...]) -> AnyArray:
        labels = mask.at(grid)
        if cells is None:
            return labels

        def compute(window: Window) -> Array:
            part = cut(labels, window)
            return np.where((part == fat) & (cut(nearest(cells, grid), window) != CELL), 0, part)

        return LazyArray(grid, np.dtype(np.uint8), compute)

    colours = tuple((*c.colour, 0 if c.role in ("background", "cells") else 255) for c in classes)
    return Mask((mask, id(cells)), mask.shape, at, tuple(c.name for c in classes), colours)


def cells_and_surface(
    shown: ShownSlide, classes: Sequence[TissueClass]
) -> Iterator[Lines | Circles]:
    """The cells that are counted, the labelled stretches, and the distances between labels."""
    found = shown.drawings
    radii = np.sqrt(found.cells.semi_axes().prod(axis=1))
    for tissue in classes:
        if (own := found.cells.label == tissue.id).any():
            yield Circles(found.cells.centres[own], float(np.median(radii[own])), tissue.colour)
    for kind, colour in SURFACE_COLOURS.items():
        if lines := [line for line in found.stretches.get(kind, ()) if len(line) > 1]:
            yield Lines(shapely.MultiLineString(lines), colour, width=6 if kind == "eroded" else 3)
    if found.label_distances is not None and len(found.label_distances):
        yield Lines(shapely.multilinestrings(found.label_distances), WHITE, width=1)


def rings(shown: ShownSlide) -> Iterator[Lines]:
    """Around the places that the flags speak of, and the dabs that were outvoted."""
    if shown.is_current and (result := shown.record.result):
        notes = {place: flag.code for flag in shown.flags for place in flag.places}
        notes |= dict.fromkeys(result.mask.outvoted, "outvoted dab")
        yield from (Lines(shapely.Point(place), WHITE, note) for place, note in notes.items())

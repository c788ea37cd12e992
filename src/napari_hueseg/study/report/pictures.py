"""Pictures of a slide with its classes: an overview, and patches at full resolution."""

import base64
import io
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from PIL import Image, ImageDraw

from napari_hueseg.assays.cells.fat import NO_CELL
from napari_hueseg.core.records import Record
from napari_hueseg.core.roles import Role
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import cut
from napari_hueseg.image.majority import borders
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.resample import at_downsample, nearest
from napari_hueseg.image.slide import Slide, sides
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.measure.cells import Cells
from napari_hueseg.study.model import TissueClass

OVERVIEW, PATCH, PATCHES = 560, 280, 4
#: Opacities that go by role. Cells get rings, and a label is too thin to show as a tint.
_OPACITIES: dict[Role, int] = {"background": 0, "cells": 0, "first label": 255, "second label": 255}


class Picture(Record):
    #: A JPEG file in base64.
    jpeg: str
    #: The width that it shows: in micrometres or, with no pixel size, in the slide's pixels.
    width: float


class Pictures(Record):
    """What the report shows of one slide."""

    #: The slide, and the slide with its classes tinted and all but the ROIs dimmed.
    overview: tuple[Picture, ...] = ()
    #: Places at the image's full resolution, with the classes outlined.
    patches: tuple[Picture, ...] = ()
    calibrated: bool = False


class Overview(NamedTuple):
    """A whole slide on a small (h, w) grid."""

    rgb: Array
    #: With its classes tinted, and all but what is ``inside`` the ROIs dimmed.
    tinted: Array
    labels: Array
    inside: Array


class Overlay(NamedTuple):
    """A slide with its mask."""

    slide: Slide
    #: The levels of the labels, largest first. Each label is the id of one of the classes.
    labels: Sequence[AnyArray]
    classes: Sequence[TissueClass]
    #: All that was measured, in full-resolution pixels.
    inside: shapely.Geometry
    #: What was counted: the cells, and a map as from ``fat_cell_map``. Only these are drawn.
    cells: Cells | None = None
    fat: AnyArray | None = None

    def colours(self, opacity: int) -> Array:
        """The RGBA of each label, with this opacity unless its role has another."""
        colours = np.zeros((256, 4), np.uint8)
        for tissue in self.classes:
            colours[tissue.id] = (*tissue.colour, _OPACITIES.get(tissue.role, opacity))
        return colours

    def overview(self, side: int) -> Overview:
        """The slide at most ``side`` pixels long."""
        base = self.slide.levels[0].shape[:2]
        small = at_downsample(self.slide.levels, (max(max(base) / side, 1),) * 2)
        rgb, labels = (
            small.read(whole(small.shape)).rgb,
            self.counted(small.shape, whole(small.shape)),
        )
        inside = Roi("", self.inside).mask(base, small.shape)[...]
        tint = self.colours(110).take(labels, axis=0)
        tint[~inside] = 0, 0, 0, 120
        return Overview(rgb, self.ringed(_tinted(rgb, tint), whole(base)), labels, inside)

    def counted(self, grid: tuple[int, ...], window: Window) -> Array:
        """A window of the labels on an (h, w) grid, with 0 for fat that is no fat cell."""
        fine = [a for a in self.labels if a.shape[0] >= grid[0] or a is self.labels[0]]
        labels = cut(nearest(fine[-1], grid), window)
        if self.fat is None:
            return labels
        return np.where(cut(nearest(self.fat, grid), window) == NO_CELL, 0, labels)

    def ringed(self, rgb: Array, window: Window) -> Array:
        """A picture of a full-resolution window, with rings on the cells that cover a pixel."""
        if not self.cells:
            return rgb
        corner, scale = (window.left, window.top), rgb.shape[1] / window.shape[1]
        places = self.cells.centres - corner
        inside = ((places >= 0) & (places < window.shape[::-1])).all(axis=1)
        cells = self.cells.take(inside & ~(self.cells.area * scale**2 < 1))
        colours = {tissue.id: tissue.colour for tissue in self.classes}
        pen = ImageDraw.Draw(picture := Image.fromarray(rgb))
        for ring, label in zip((cells.outlines() - corner) * scale, cells.label, strict=True):
            pen.polygon(ring.ravel().tolist(), outline=colours[label])
        return np.asarray(picture)


def of_slide(overlay: Overlay, doubts: Sequence[tuple[float, float]] = ()) -> Pictures:
    """Patches are taken at the first ``doubts``, as (x, y), and then along the mask's edge."""
    slide = overlay.slide
    base, across = slide.levels[0].shape[:2], sides(slide.pixel_size)[1]
    rgb, tinted, labels, inside = overlay.overview(OVERVIEW)
    full, colours, patches = Source.of(slide.levels[0]), overlay.colours(255), []
    for window in _patches(base, doubts, borders(labels) & inside):
        lines = _outlines(overlay.counted(base, window))
        patch = overlay.ringed(_tinted(full.read(window).rgb, colours.take(lines, axis=0)), window)
        patches.append(_picture(patch, patch.shape[1] * across, 85))
    return Pictures(
        overview=tuple(_picture(picture, base[1] * across, 70) for picture in (rgb, tinted)),
        patches=tuple(patches),
        calibrated=slide.pixel_size is not None,
    )


def scale_bar(width: float, calibrated: bool) -> tuple[float, str]:
    """A round length of at most a quarter of a picture's width, and its label.

    >>> scale_bar(900, True), scale_bar(9000, True), scale_bar(40, False)
    ((200.0, '200 µm'), (2000.0, '2 mm'), (10.0, '10 px'))
    """
    power = 10.0 ** math.floor(math.log10(width / 4))
    length = max(step * power for step in (1, 2, 5) if step * power <= width / 3.999)
    if calibrated and length >= 1000:
        return length, f"{length / 1000:g} mm"
    return length, f"{length:g} {'µm' if calibrated else 'px'}"


def _patches(
    base: tuple[int, ...], doubts: Sequence[tuple[float, float]], edges: Array
) -> list[Window]:
    """Windows that hardly overlap."""
    rows, columns = np.nonzero(edges)
    picks = [int(len(rows) * share) for share in (0.5, 0.15, 0.85, 0.3, 0.7) if len(rows)]
    factor = base[1] / edges.shape[1]
    places = [*doubts[:2], *((columns[i] * factor, rows[i] * factor) for i in picks)]
    found: list[Window] = []
    for x, y in places or [(base[1] / 2, base[0] / 2)]:
        top, left = (
            max(min(int(c) - PATCH // 2, n - PATCH), 0) for c, n in zip((y, x), base, strict=True)
        )
        if all(max(abs(top - w.top), abs(left - w.left)) > 0.75 * PATCH for w in found):
            found.append(Window(top, top + PATCH, left, left + PATCH).clipped(whole(base)))
    return found[:PATCHES]


def _outlines(labels: Array) -> Array:
    """The labels of the pixels that touch another class, and 0 elsewhere."""
    return np.where(borders(labels) | borders(labels[::-1, ::-1])[::-1, ::-1], labels, 0)


def _tinted(rgb: Array, tint: Array) -> Array:
    picture, layer = Image.fromarray(rgb), Image.fromarray(tint)
    picture.paste(layer, mask=layer)
    return np.asarray(picture)


def _picture(rgb: Array, width: float, quality: int) -> Picture:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=quality, subsampling=0 if quality > 80 else 2)
    return Picture(jpeg=base64.b64encode(file.getvalue()).decode(), width=width)

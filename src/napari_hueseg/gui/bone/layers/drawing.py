"""The picture that lies over a slide: the mask's outline, ROIs, cells and rings.

It is drawn for the view at the screen's resolution, so lines stay thin at any zoom and a whole
slide's cells cost no more than those in view.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import shapely
from pyqtgraph import arrayToQPath
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QFont, QImage, QPainter, QPainterPath, QPen
from scipy import ndimage

from napari_hueseg.core.types import Array
from napari_hueseg.gui.bone.layers.frame import Region

type Colour = tuple[int, int, int]

#: Every line has a dark rim, which sets it off from a stain of its own colour.
_RIM = (0, 0, 0, 130)
_RING_RADIUS = 22


class Lines(NamedTuple):
    """Outlines or lines in (x, y) image pixels. A point is drawn as a ring."""

    geometry: shapely.Geometry
    colour: Colour
    text: str = ""
    width: float = 1.5


class Circles(NamedTuple):
    """Many circles of one radius, at (n, 2) places in (x, y) image pixels."""

    places: Array
    radius: float
    colour: Colour


def outlined(labels: Array, colours: Array) -> Array:
    """(h, w, 4) uint8: the edges of (h, w) labels. Label i has the RGBA ``colours[i]``.

    Where two classes meet, the later one's edge is drawn.
    """
    drawn = np.pad(
        (np.arange(len(colours), dtype=np.uint8) * (colours[:, 3] > 0))[labels], 1, "edge"
    )
    own, around = (
        drawn[1:-1, 1:-1],
        [drawn[:-2, 1:-1], drawn[2:, 1:-1], drawn[1:-1, :-2], drawn[1:-1, 2:]],
    )
    picture = np.zeros((*labels.shape, 4), np.uint8)
    picture[(own == 0) & (reduce(np.maximum, around) > 0)] = _RIM
    is_edge = own > reduce(np.minimum, around)
    picture[is_edge] = colours[own[is_edge]]
    return picture


def draw(
    picture: Array, region: Region, shape: tuple[int, ...], items: Sequence[Lines | Circles]
) -> None:
    """Draw on an (h, w, 4) picture of a region of an image that has this (H, W)."""
    height, width = region.window.shape
    scale = np.divide(region.grid, shape)[::-1]
    corner = np.array([region.window.left, region.window.top])
    for item in items:
        if isinstance(item, Circles):
            _stamp(picture, item.places * scale - corner, item.radius * scale[0], item.colour)
    image = QImage(picture.data, width, height, 4 * width, QImage.Format.Format_RGBA8888).copy()
    painter = QPainter(image)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for item in items:
        if isinstance(item, Lines):
            moved = shapely.transform(item.geometry, lambda points: points * scale - corner)
            _stroke(painter, item._replace(geometry=moved), (-30, -30, width + 30, height + 30))
    painter.end()
    pixels = image.constBits()
    if hasattr(pixels, "setsize"):  # PyQt's pointer has no length of its own
        pixels.setsize(picture.nbytes)
    picture[:] = np.frombuffer(pixels, np.uint8).reshape(picture.shape)


def _stamp(picture: Array, places: Array, radius: float, colour: Colour) -> None:
    radius = min(max(radius, 1), 60)
    reach = int(radius) + 3
    distances = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1])
    ring = abs(distances - radius) <= 1
    centres = np.floor(places[:, ::-1]).astype(int)
    centres = centres[((centres >= -reach) & (centres < np.add(picture.shape[:2], reach))).all(1)]
    for stencil, rgba in ((ndimage.binary_dilation(ring), _RIM), (ring, (*colour, 255))):
        rows, columns = (centres[:, None] + np.argwhere(stencil) - reach).reshape(-1, 2).T
        inside = (rows >= 0) & (rows < len(picture)) & (columns >= 0) & (columns < picture.shape[1])
        picture[rows[inside], columns[inside]] = rgba


def _stroke(painter: QPainter, item: Lines, box: tuple[int, int, int, int]) -> None:
    geometry = item.geometry
    if geometry.geom_type == "Point":
        geometry = geometry.buffer(_RING_RADIUS)
    lines = shapely.clip_by_rect(geometry.boundary if geometry.area else geometry, *box)
    points, part = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
    if not len(points):
        return
    path = arrayToQPath(*points.T, connect=np.append(part[1:] == part[:-1], False))
    for colour, width in ((_RIM, item.width + 1.5), (item.colour, item.width)):
        pen = QPen(QColor(*colour), width, cap=Qt.PenCapStyle.RoundCap)
        painter.strokePath(path, pen)
    if item.text:
        x, y = points[points[:, 1].argmin()]
        font, text = QFont(), QPainterPath()
        font.setPixelSize(13)
        text.addText(QPointF(max(x, 2), y - 5 if y > 18 else max(y, 0) + 15), font, item.text)
        painter.strokePath(text, QPen(QColor(0, 0, 0, 200), 3, join=Qt.PenJoinStyle.RoundJoin))
        painter.fillPath(text, QColor(*item.colour))

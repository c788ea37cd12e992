"""Standard ROIs: rules that turn what was drawn on a slide into an area of a set size.

Shapes are (x, y) in full-resolution pixels. Each rule works in micrometres, so pixels need not be
square.
"""

import itertools
from typing import Annotated, Literal

import numpy as np
import shapely
from pydantic import Field

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.records import Record
from napari_hueseg.core.types import Array, PixelSize
from napari_hueseg.image.polygons import area_of
from napari_hueseg.image.slide import sides

type Side = Literal["below", "above", "left", "right"]

_TOWARDS: dict[Side, tuple[int, int]] = {
    "below": (0, 1),
    "above": (0, -1),
    "left": (-1, 0),
    "right": (1, 0),
}
#: A side that is within about 15° of the line's own direction does not say where the band goes.
_LEAST_COSINE = 0.25
_LARGEST = 1e7


class _Rule(Record):
    #: The unit of the rule's sizes. Pixels are for slides whose pixel size is not known.
    unit: Literal["µm", "px"] = "µm"

    def _scale(self, pixel_size: PixelSize) -> Array:
        """(2,): a pixel's width and height in the rule's unit."""
        if self.unit == "px":
            return np.ones(2)
        if pixel_size is None:
            raise HuesegError("A ROI in micrometres needs the slide's pixel size. Enter it.")
        return np.array(sides(pixel_size)[::-1])


class Band(_Rule):
    """A band that follows a line, such as a growth plate, at a set distance.

    The distance and the length run at right angles to the straight line between the line's ends,
    which is along the bone. The band is as wide as the line.

    >>> plate = shapely.LineString([(0, 100), (500, 100)])
    >>> Band(distance=200, length=1000).area(plate, pixel_size=2).bounds
    (0.0, 200.0, 500.0, 700.0)
    """

    kind: Literal["band"] = "band"
    distance: float = Field(ge=0, le=_LARGEST)
    length: float = Field(gt=0, le=_LARGEST)
    #: Where the band lies, as the image is shown.
    side: Side = "below"
    #: How far the band stays inside an outline, if one is given.
    inset: float = Field(default=0, ge=0, le=_LARGEST)

    def area(
        self, line: shapely.Geometry, pixel_size: PixelSize, outline: shapely.Geometry | None = None
    ) -> shapely.Geometry:
        """The band along a drawn line, and within a drawn outline."""
        scale = self._scale(pixel_size)
        points = shapely.get_coordinates(line) * scale
        if line.geom_type != "LineString" or line.is_empty or line.is_closed:
            raise HuesegError("A band starts from one line with two ends. Draw a line or a path.")
        x, y = points[-1] - points[0]
        across = np.array([-y, x]) / np.hypot(x, y)
        cosine = across @ _TOWARDS[self.side]
        if abs(cosine) < _LEAST_COSINE:
            choices = "above or below" if abs(x) > abs(y) else "left or right"
            raise HuesegError(f"The line has no side that is {self.side}. Choose {choices}.")
        across *= np.sign(cosine)
        band = _swept(points + self.distance * across, self.length * across)
        # Where the line doubles back, one stretch's band would lie within another's distance.
        band = _in_pixels(band - _swept(points, self.distance * across), scale)
        if outline is not None:
            band &= Inset(distance=self.inset, unit=self.unit).area(outline, pixel_size)
        elif self.inset:
            raise HuesegError("A band with an inset needs an outline to stay inside. Draw one.")
        return _checked(band, "The band lies outside the outline. Check its side and distance.")


class Inset(_Rule):
    """All that is at least a set distance inside an outline, such as the cortex's inner side.

    >>> Inset(distance=100).area(shapely.box(0, 0, 500, 500), pixel_size=2).bounds
    (50.0, 50.0, 450.0, 450.0)
    """

    kind: Literal["inset"] = "inset"
    distance: float = Field(ge=0, le=_LARGEST)

    def area(self, outline: shapely.Geometry, pixel_size: PixelSize) -> shapely.Geometry:
        """What is left of a drawn outline."""
        scale = self._scale(pixel_size)
        drawn = _checked(outline, "An inset starts from an outline. Draw a polygon.")
        inner = shapely.transform(drawn, lambda points: points * scale).buffer(-self.distance)
        fault = f"Nothing is {self.distance:g} {self.unit} inside the outline. Use a smaller inset."
        return _checked(_in_pixels(inner, scale), fault)


class Box(_Rule):
    """An upright rectangle of a set size.

    >>> Box(width=400, height=200).area(shapely.Point(300, 300), pixel_size=2).bounds
    (200.0, 250.0, 400.0, 350.0)
    """

    kind: Literal["box"] = "box"
    width: float = Field(gt=0, le=_LARGEST)
    height: float = Field(gt=0, le=_LARGEST)

    def area(self, point: shapely.Geometry, pixel_size: PixelSize) -> shapely.Geometry:
        """The box around a point, or around the centre of any drawn shape."""
        if point.is_empty:
            raise HuesegError("A box needs a place. Mark its centre.")
        (centre,) = shapely.get_coordinates(point.centroid)
        half = np.array([self.width, self.height]) / self._scale(pixel_size) / 2
        return area_of(shapely.box(*(centre - half), *(centre + half)))


type RoiRule = Annotated[Band | Inset | Box, Field(discriminator="kind")]


def _swept(points: Array, shift: Array) -> shapely.Geometry:
    """The area that a path of (n, 2) points passes over as it is shifted."""
    strips = shapely.polygons([[a, b, b + shift, a + shift] for a, b in itertools.pairwise(points)])
    return shapely.union_all(strips[shapely.is_valid(strips)])


def _in_pixels(area: shapely.Geometry, scale: Array) -> shapely.Geometry:
    return area_of(shapely.transform(area, lambda points: points / scale))


def _checked(area: shapely.Geometry, fault: str) -> shapely.Geometry:
    area = area_of(area)
    if not area.area:
        raise HuesegError(fault)
    return area

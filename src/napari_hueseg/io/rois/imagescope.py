"""The XML in which Aperio ImageScope keeps a slide's annotations."""

from xml.etree import ElementTree

import numpy as np
import shapely

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.io.rois.drawings import Drawing, ellipse, polygon, says_exclude

_PEN, _RECTANGLE, _ELLIPSE = "0", "1", "2"
#: The layer in which an analysis keeps its results, with a copy of each region that it ran on.
_RESULTS = "3"


def drawings(data: bytes) -> list[Drawing]:
    """The regions of all layers. Those drawn with the negative pen are exclusions."""
    try:
        root = ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        raise HuesegError(f"it is not XML as ImageScope saves it ({error}).") from None
    if root.tag != "Annotations":
        raise HuesegError("it is XML, but not ImageScope's annotations. Export them as GeoJSON.")
    layers = root.findall("Annotation")
    found = []
    for layer in [layer for layer in layers if layer.get("Type") != _RESULTS] or layers:
        for region in layer.iter("Region"):
            names = [region.get("Text", ""), layer.get("Name", "")]
            excluded = region.get("NegativeROA") == "1" or any(map(says_exclude, names))
            found.append(Drawing(names[0] or names[1], _geometry(region), excluded))
    return found


def _geometry(region: ElementTree.Element) -> shapely.Geometry:
    # ImageScope writes numbers as the computer's language does, so a comma is the decimal point.
    corners = np.array(
        [
            [float(vertex.get(axis, "nan").replace(",", ".")) for axis in "XY"]
            for vertex in region.findall("Vertices/*")
        ]
    )
    kind = region.get("Type", _PEN)
    if kind not in (_PEN, _RECTANGLE, _ELLIPSE) or len(corners) < 2:
        return shapely.Point()
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    if kind == _ELLIPSE:
        return ellipse(left, top, right, bottom)
    if kind == _RECTANGLE and len(corners) == 2:
        corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    return polygon(corners)

"""The XML in which ImageScope, HALO, ASAP and NDP.view keep a slide's annotations."""

import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array
from napari_hueseg.image.polygons import area_of
from napari_hueseg.io.rois.drawings import Drawing, Frame, ellipse, line, polygon, says_exclude

#: ImageScope numbers the kinds of region that the others name.
_KINDS = {"0": "Polygon", "1": "Rectangle", "2": "Ellipse", "Spline": "Polygon"}
#: The layer in which an analysis keeps its results, with a copy of each region that it ran on.
_RESULTS = "3"


def drawings(data: bytes) -> list[Drawing]:
    """The shapes of a file of any of these programs."""
    try:
        root = ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        raise HuesegError(f"it is not XML as a slide viewer saves it ({error}).") from None
    readers = {"Annotations": _imagescope_or_halo, "ASAP_Annotations": _asap, "annotations": _ndp}
    if root.tag not in readers:
        raise HuesegError(
            "it is XML, but not the annotations of ImageScope, HALO, ASAP or NDP.view. Export them "
            "as GeoJSON."
        )
    return list(readers[root.tag](root))


def _imagescope_or_halo(root: Element) -> Iterator[Drawing]:
    """The negative pen cuts holes in its own layer. In a layer with no ROI, it excludes."""
    layers = root.findall("Annotation")
    for layer in [layer for layer in layers if layer.get("Type") != _RESULTS] or layers:
        drawn: list[Drawing] = []
        holes: list[Drawing] = []
        for region in layer.iter("Region"):
            names = [region.get("Text", ""), layer.get("Name", "")]
            corners = _corners(region.findall("Vertices/*"))
            is_open = region.get("HasEndcaps") == "1"
            shape = line(corners) if is_open else _shape(region.get("Type", "0"), corners)
            is_negative = region.get("NegativeROA") == "1"
            excluded = is_negative or any(map(says_exclude, names))
            (holes if is_negative else drawn).append(Drawing(names[0] or names[1], shape, excluded))
        if any(each.geometry.area and not each.excluded for each in drawn):
            drawn = [_with_holes(each, holes) for each in drawn]
            holes = [hole for hole in holes if hole.geometry.geom_type != "Polygon"]
        yield from drawn + holes


def _with_holes(drawing: Drawing, holes: list[Drawing]) -> Drawing:
    """A region that lies within a hole is an island in it, and stays."""
    if drawing.excluded or drawing.geometry.geom_type != "Polygon":
        return drawing
    area = area_of(drawing.geometry)
    cuts = [cut for hole in holes if not (cut := area_of(hole.geometry)).contains_properly(area)]
    return drawing._replace(geometry=area.difference(shapely.union_all(cuts)))


def _asap(root: Element) -> Iterator[Drawing]:
    for annotation in root.iter("Annotation"):
        name = re.sub(r"^Annotation \d+$", "", annotation.get("Name", ""))
        group = re.sub(r"^None$", "", annotation.get("PartOfGroup", ""))
        points = sorted(annotation.iter("Coordinate"), key=lambda p: int(p.get("Order", 0)))
        shape = _shape(annotation.get("Type", ""), _corners(points))
        yield Drawing(name or group, shape, says_exclude(name) or says_exclude(group))


def _ndp(root: Element) -> Iterator[Drawing]:
    def numbers(element: Element, *tags: str) -> list[float]:
        return [_number(element.findtext(tag)) for tag in tags]

    for view in root.iter("ndpviewstate"):
        name = view.findtext("title", "").strip()
        for annotation in view.iter("annotation"):
            corners = np.array([numbers(point, "x", "y") for point in annotation.iter("point")])
            if annotation.get("type") == "circle":
                x, y, radius = numbers(annotation, "x", "y", "radius")
                shape = ellipse(x - radius, y - radius, x + radius, y + radius)
            else:
                shape = line(corners) if annotation.findtext("closed") == "0" else polygon(corners)
            yield Drawing(name, shape, says_exclude(name), Frame.GLASS)


def _corners(points: Iterable[Element]) -> Array:
    return np.array([[_number(point.get(axis)) for axis in "XY"] for point in points])


def _number(text: str | None) -> float:
    """These programs write numbers as the computer's language does, perhaps with a comma."""
    return float((text or "nan").replace(",", "."))


def _shape(kind: str, corners: Array) -> shapely.Geometry:
    kind = _KINDS.get(kind, kind)
    if kind not in _KINDS.values() or len(corners) < 2:
        return shapely.Point()
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    if kind == "Ellipse":
        return ellipse(left, top, right, bottom)
    if kind == "Rectangle" and len(corners) == 2:
        corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    return polygon(corners)

"""ImageJ's .roi files, which a RoiSet.zip or a TIFF's overlay holds several of."""

import re
from pathlib import Path

import numpy as np
import shapely
import tifffile
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array
from napari_hueseg.image.polygons import area_of
from napari_hueseg.io.rois.drawings import Drawing, Frame, ellipse, line, polygon, says_exclude

_CLOSED = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_OPEN = (ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE)
#: How many points follow each command of a Java path: move, line, two kinds of curve, close.
_POINTS = (1, 1, 2, 3, 0)
_MOVE = 0
#: The ROI Manager names a shape by its slice and its middle, and numbers one whose name is taken.
_AUTOMATIC_NAME = re.compile(r"\d{4,}(-\d{4,}){1,2}(-\d+)*")
_STEPS = np.linspace(0, 1, 33)[1:, None, None]


def drawings(data: bytes, name: str) -> list[Drawing]:
    """The one shape in a .roi file. Its file's ``name`` serves if it has none of its own."""
    if not data.startswith(b"Iout"):
        raise HuesegError("it is damaged, or not a ROI that ImageJ saved.")
    roi = ImagejRoi.frombytes(data)
    name = roi.name or name
    name = "" if _AUTOMATIC_NAME.fullmatch(name) else name
    return [Drawing(name, _geometry(roi), says_exclude(name), Frame.STORED)]


def in_tiff(path: Path) -> list[Drawing]:
    """The shapes of a TIFF's overlay, and the selection that was saved with it."""
    with tifffile.TiffFile(path) as file:
        known = file.imagej_metadata or {}
    stored = [known.get(key, []) for key in ("Overlays", "ROI")]
    shapes = [data for each in stored for data in ([each] if isinstance(each, bytes) else each)]
    if not shapes:
        raise HuesegError("it is an image with no overlay. Save the ROIs from the ROI Manager.")
    return [drawing for data in shapes for drawing in drawings(data, "")]


def _geometry(roi: ImagejRoi) -> shapely.Geometry:
    if roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        return shapely.Point()
    if roi.multi_coordinates is not None:
        return _composite(roi.multi_coordinates.astype(float))
    left, top, right, bottom = map(float, (roi.left, roi.top, roi.right, roi.bottom))
    if roi.subpixelrect:
        left, top, right, bottom = roi.xd, roi.yd, roi.xd + roi.widthd, roi.yd + roi.heightd
    if roi.roitype == ROI_TYPE.OVAL:
        return ellipse(left, top, right, bottom)
    if roi.roitype == ROI_TYPE.RECT:
        box = polygon(np.array([(left, top), (right, top), (right, bottom), (left, bottom)]))
        radius = min(roi.rounded_rect_arc_size, 0.999 * min(right - left, bottom - top)) / 2
        return box.buffer(-radius).buffer(radius, quad_segs=64) if radius > 0 else box
    corners = np.asarray(roi.coordinates(), float)
    if roi.roitype in _CLOSED:
        return polygon(_spline(corners) if roi.options & ROI_OPTIONS.SPLINE_FIT else corners)
    return line(corners) if roi.roitype in _OPEN else shapely.Point()


def _composite(path: Array) -> shapely.Geometry:
    """What an odd number of a path's rings enclose. roifile cannot follow its curves."""
    rings: list[list[Array]] = []
    at = 0
    while at < len(path):
        command = int(path[at])
        points = path[at + 1 : at + 1 + 2 * _POINTS[command]].reshape(-1, 2)
        at += 1 + points.size
        if command == _MOVE:
            rings.append([])
        rings[-1].extend(_curve(np.vstack([rings[-1][-1], points])) if len(points) > 1 else points)
    area = shapely.MultiPolygon()
    for ring in rings:
        area = area.symmetric_difference(area_of(polygon(np.array(ring))))
    return area


def _curve(controls: Array) -> Array:
    """(steps, 2) points along the Bézier curve with (n, 2) control points."""
    points = controls[None]
    while points.shape[1] > 1:
        points = points[:, :-1] * (1 - _STEPS) + points[:, 1:] * _STEPS
    return points[:, 0]


def _spline(knots: Array) -> Array:
    """The smooth outline that Fit Spline shows, of which the file has only the (n, 2) knots."""
    from scipy.interpolate import CubicSpline

    ring = shapely.get_coordinates(shapely.remove_repeated_points(polygon(knots)))
    along = np.r_[0, np.sqrt(np.hypot(*np.diff(ring, axis=0).T)).cumsum()]
    places = np.linspace(0, along[-1], 16 * len(ring), endpoint=False)
    return np.asarray(CubicSpline(along, ring, bc_type="periodic")(places))

"""GeoJSON as QuPath writes and reads it: (x, y) in full-resolution pixels from the top left."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.image.polygons import Roi, area_of
from napari_hueseg.io.rois.drawings import Drawing, says_exclude

#: The objects that QuPath computes, by their names since 0.3 and before.
_DETECTIONS = (
    "detection",
    "cell",
    "tile",
    "PathDetectionObject",
    "PathCellObject",
    "PathTileObject",
)
_ROI_CLASS = {"name": "Region*", "color": [0, 0, 180]}
_EXCLUSION_CLASS = {"name": "Ignore*", "color": [180, 180, 180]}
#: On a feature's metadata: its class alone says what it is, even if it is named "exclusion zone".
_BY_CLASS = {"hueseg": "by class"}


def drawings(data: bytes) -> list[Drawing]:
    """The objects of an export, with those that are nested in others."""
    try:
        with np.errstate(invalid="ignore"):  # a NaN is refused later, with a better message
            return list(_objects(json.loads(data)))
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        shapely.errors.ShapelyError,
    ) as error:
        raise HuesegError(f"it is not GeoJSON as QuPath exports it ({error}).") from None


def write_rois(path: Path, rois: Sequence[Roi], exclusions: Sequence[Roi]) -> None:
    """ROIs in the class Region* and exclusions in the class Ignore*."""
    write_annotations(
        path,
        (
            ({"name": roi.name, "classification": kind, "metadata": _BY_CLASS}, area)
            for kind, group in ((_ROI_CLASS, rois), (_EXCLUSION_CLASS, exclusions))
            for roi in group
            if not (area := area_of(roi.geometry)).is_empty
        ),
    )


def write_annotations(
    path: Path, annotations: Iterable[tuple[dict[str, Any], shapely.Geometry]]
) -> None:
    """Each area with its properties."""
    with path.open("w", encoding="ascii") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for index, (known, area) in enumerate(annotations):
            properties = json.dumps({"objectType": "annotation", **known})
            file.write(f'{"," * (index > 0)}\n{{"type": "Feature", "properties": {properties}, ')
            file.write(f'"geometry": {shapely.to_geojson(area)}}}')
        file.write("\n]}\n")


def _objects(content: Any) -> Iterator[Drawing]:
    """QuPath exports a collection, a list of features, one feature or a bare geometry."""
    for item in content if isinstance(content, list) else content.get("features", [content]):
        properties = item.get("properties") or {}
        kinds = [item.get("id"), *map(properties.get, ("objectType", "object_type", "type"))]
        if any(kind in _DETECTIONS for kind in kinds):
            yield Drawing("", shapely.Point())
        elif geometry := item.get("geometry", None if item.get("type") == "Feature" else item):
            yield _drawing(shape(geometry), properties)
        yield from _objects(properties.get("childObjects") or properties.get("children") or [])


def _drawing(geometry: shapely.Geometry, properties: dict[str, Any]) -> Drawing:
    kind = properties.get("classification") or ""
    if isinstance(kind, dict):
        kind = kind.get("names") or kind.get("name") or ""
    title = ": ".join(map(str, kind)) if isinstance(kind, list) else str(kind)
    parts = [part.strip() for part in title.split(":")]
    starred = any(part.endswith("*") and part.casefold() != "region*" for part in parts)
    name = str(properties.get("name") or "")
    words = parts if properties.get("metadata") == _BY_CLASS else [name, *parts]
    return Drawing(name or title, geometry, starred or any(map(says_exclude, words)))

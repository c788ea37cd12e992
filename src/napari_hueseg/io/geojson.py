"""GeoJSON as QuPath writes and reads it: (x, y) in full-resolution pixels from the top left."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import shapely
from shapely.geometry import shape

from napari_hueseg.base.errors import HuesegError, reading
from napari_hueseg.base.types import AnyArray, AnyPath
from napari_hueseg.color.overlay import class_colours
from napari_hueseg.io.legend import Legend
from napari_hueseg.pixels.outlines import outlines
from napari_hueseg.pixels.polygons import Roi, area_of, without

MAX_FILE_BYTES = 200 * 10**6
#: Annotations with one of these as their class or name, with or without QuPath's *, are cut out.
EXCLUSIONS = ("ignore", "exclude", "excluded", "exclusion")


def read_rois(path: AnyPath) -> list[Roi]:
    """The area annotations of a QuPath export, with those of the class "Ignore*" cut out."""
    return without(*read_annotations(path))


def read_annotations(path: AnyPath) -> tuple[list[Roi], list[Any]]:
    """The ROIs and the exclusions of a QuPath export. Points, lines and detections are skipped."""
    file = Path(path)
    rois, exclusions = [], []
    seen: Counter[str] = Counter()
    with reading(file):
        if file.stat().st_size > MAX_FILE_BYTES:
            raise HuesegError("it is over 200 MB. Export the annotations without the detections.")
        try:
            for geometry, properties in _features(json.loads(file.read_bytes())):
                area = area_of(shape(geometry))
                if area.is_empty or properties.get("objectType") in ("detection", "cell", "tile"):
                    continue
                kind = (properties.get("classification") or {}).get("name")
                titles = [str(title) for title in (properties.get("name"), kind) if title]
                if any(title.rstrip("*").casefold() in EXCLUSIONS for title in titles):
                    exclusions.append(area)
                    continue
                name = titles[0] if titles else "ROI"
                seen[name] += 1
                rois.append(Roi(name if seen[name] == 1 else f"{name} ({seen[name]})", area))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise HuesegError(f"it is not GeoJSON as QuPath exports it ({error}).") from None
        if not rois and not exclusions:
            raise HuesegError("it has no annotation that encloses an area.")
    return rois, exclusions


def write(path: Path, labels: AnyArray, legend: Legend) -> None:
    """One annotation for each class."""
    height, width = legend.image_shape
    colours = class_colours(255).tolist()
    with path.open("w", encoding="ascii") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        traced = outlines(labels, (height / labels.shape[0], width / labels.shape[1]))
        for index, (label, area) in enumerate(traced):
            name = legend.names[label - 1] if label <= len(legend.names) else str(label)
            kind = {"name": name, "color": colours[(label - 1) % 255]}
            properties = json.dumps({"objectType": "annotation", "classification": kind})
            file.write(f'{"," * (index > 0)}\n{{"type": "Feature", "properties": {properties}, ')
            file.write(f'"geometry": {shapely.to_geojson(area)}}}')
        file.write("\n]}\n")


def _features(content: Any) -> list[tuple[Any, dict[str, Any]]]:
    """QuPath exports a collection, a list of features, one feature or a bare geometry."""
    items = content if isinstance(content, list) else content.get("features", [content])
    found = [(item.get("geometry", item), item.get("properties") or {}) for item in items]
    return [feature for feature in found if feature[0]]

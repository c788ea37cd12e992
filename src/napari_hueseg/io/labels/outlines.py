"""Labels as outlines in GeoJSON, which QuPath reads."""

from pathlib import Path

from napari_hueseg.core.types import AnyArray
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.image.outlines import outlines
from napari_hueseg.io.labels.legend import NOTE, Legend
from napari_hueseg.io.rois.geojson import write_annotations


def write(path: Path, labels: AnyArray, legend: Legend) -> None:
    """One annotation for each class."""
    height, width = legend.image_shape
    colours, metadata = class_colours(255).tolist(), {NOTE: legend.note}

    def properties(label: int) -> dict[str, object]:
        name = legend.names[label - 1] if label <= len(legend.names) else str(label)
        kind = {"name": name, "color": colours[(label - 1) % 255]}
        return {"classification": kind, "metadata": metadata}

    traced = outlines(labels, (height / labels.shape[0], width / labels.shape[1]))
    write_annotations(path, ((properties(label), area) for label, area in traced))

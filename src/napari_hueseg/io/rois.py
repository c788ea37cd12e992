"""ROI files of any program."""

from pathlib import Path

from napari_hueseg.base.types import AnyPath
from napari_hueseg.io.geojson import read_annotations as _read
from napari_hueseg.io.opening import stem
from napari_hueseg.pixels.polygons import Roi

#: For a file dialog.
ROI_PATTERNS = "*.geojson *.json"


def read_annotations(path: AnyPath) -> tuple[list[Roi], list[Roi]]:
    """A file's ROIs and its exclusions."""
    rois, exclusions = _read(path)
    return rois, [Roi("exclusion", area) for area in exclusions]


def find_roi_file(folder: AnyPath, image: Path, scene: str | None = None) -> Path | None:
    """The file in a folder that holds an image's ROIs."""
    files = (Path(folder, f"{name}.geojson") for name in (image.name, image.stem, stem(image)))
    return next((file for file in files if file.is_file()), None)


def save_rois(path: AnyPath, rois: list[Roi], exclusions: list[Roi]) -> None:
    """Write ROIs and exclusions as QuPath's GeoJSON, which ``read_annotations`` reads back."""
    raise NotImplementedError

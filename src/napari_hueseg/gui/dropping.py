"""Which reader takes a file or a folder that is dropped on napari."""

from collections.abc import Callable
from pathlib import Path

from napari_hueseg.gui.reader import LayerData, read_all, read_roi_layers
from napari_hueseg.io.slides import dicom
from napari_hueseg.io.slides.finding import STUDY_FILE

_ROI_ENDINGS = (".geojson", ".geojson.gz", ".roi", ".annotations", ".ndpa")


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """The npe2 hook. Slides do not stack, and most folders are for other readers."""
    if isinstance(path, list):
        return None
    file = Path(path)
    if (file if file.name == STUDY_FILE else file / STUDY_FILE).is_file():
        return _open_study
    if file.name.lower().endswith(_ROI_ENDINGS):
        return read_roi_layers
    is_slide = file.suffix.lower() == ".zarr" or not file.is_dir() or dicom.slides_in(file)
    return read_all if is_slide else None


def _open_study(path: str) -> list[LayerData]:
    from napari_hueseg.gui.study.opening import open_in_viewer

    layers: list[LayerData] = open_in_viewer(Path(path))
    return layers

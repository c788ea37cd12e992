"""What is measured on one slide when it is asked for: thickness, objects and a bare tracing."""

from typing import TYPE_CHECKING

from napari_hueseg.assays.bone.assay import measure_bone
from napari_hueseg.assays.cells.fat import fat_cell_map, fat_cells
from napari_hueseg.assays.results import Measurements
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import Roles
from napari_hueseg.core.types import AnyArray
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.resample import nearest
from napari_hueseg.io.labels.saving import save_labels
from napari_hueseg.io.slides.opening import read_mask
from napari_hueseg.io.slides.tiff import read_labels
from napari_hueseg.io.tables import Row
from napari_hueseg.measure.masks import class_mask
from napari_hueseg.measure.objects import measure_objects
from napari_hueseg.measure.thickness import thickness_map
from napari_hueseg.study.areas import areas_to_measure, found_areas
from napari_hueseg.study.model import TissueClass
from napari_hueseg.study.results import SlideResult

if TYPE_CHECKING:
    from napari_hueseg.study.study import Study

TRACINGS = "tracings"


def thickness(study: Study, name: str, of: str) -> LazyArray:
    result, _, mask = _class_mask(study, name, of)
    return thickness_map(mask, result.pixel_size)


def fat_map(study: Study, name: str, of: str) -> LazyArray:
    result, _, mask = _class_mask(study, name, of)
    return fat_cell_map(mask, result.pixel_size)


def objects(study: Study, name: str, of: str) -> list[Row]:
    result, tissue, mask = _class_mask(study, name, of)
    shape = result.mask.shape or mask.shape
    down, across = shape[0] / mask.shape[0], shape[1] / mask.shape[1]
    find = fat_cells if tissue.role == "fat" else measure_objects
    rows: list[Row] = []
    for roi in (Roi(roi.area.name, roi.area.geometry) for roi in result.rois):
        for found in find(mask, result.pixel_size, roi, base=shape):
            row: Row = {"slide": name, "roi": roi.name, "class": of, **found}
            row |= {"y": (found["y"] + 0.5) * down - 0.5, "x": (found["x"] + 0.5) * across - 0.5}
            row |= {key: round(found[key] * down) for key in ("top", "bottom")}
            row |= {key: round(found[key] * across) for key in ("left", "right")}
            rows.append(row | {"unit": "µm" if result.pixel_size else "px"})
    return sorted(rows, key=lambda row: -float(row["area"]))


def keep_tracing(study: Study, name: str, traced: AnyArray) -> None:
    """Save (H, W) labels in the study's folder, and make them a slide's tracing."""
    save_labels(file := study.folder / TRACINGS / f"{name}.ome.tif", traced)
    study.set_tracing(name, file)


def as_traced(study: Study, name: str) -> dict[str, Measurements]:
    """The indices of a slide's tracing of bone in each ROI. No recipe is needed."""
    job = study.job(name)
    assert job.tracing is not None
    slide, section = study.opened(job).surveyed(job)
    shape, settings = slide.levels[0].shape[:2], job.header.settings
    areas = areas_to_measure(job.entry, settings, *found_areas(section, shape), slide.pixel_size)
    traced = nearest(read_mask(job.tracing), shape)
    return {
        area.name: measure_bone(traced, slide.pixel_size, Roi(area.name, area.geometry))
        for area in areas
    }


def _class_mask(study: Study, name: str, of: str) -> tuple[SlideResult, TissueClass, LazyArray]:
    tissue = next((c for c in study.classes if c.name == of), None)
    if tissue is None:
        raise HuesegError(f"The study has no class called {of!r}.")
    result, job = study.update(name), study.job(name)
    labels = read_labels(job.labels_file(result.file))[0]
    return result, tissue, class_mask(labels, tissue.id, Roles.of(job.header.roles))

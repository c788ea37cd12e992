"""What is worked out for one slide when it is asked for, and is not stored."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from napari_hueseg.assays.cells.fat import fat_cells
from napari_hueseg.assays.fluorochromes.assay import label_distances
from napari_hueseg.assays.from_masks import measure_bone
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import Measurements, stretches
from napari_hueseg.assays.strokes import SurfaceKind
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import refuse_overwriting
from napari_hueseg.core.types import AnyPath, Array
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.resample import nearest
from napari_hueseg.image.slide import mean_side
from napari_hueseg.io.labels.masks import read_mask
from napari_hueseg.io.rois.files import save_rois
from napari_hueseg.io.tables import Row
from napari_hueseg.measure.cells import Cells
from napari_hueseg.measure.objects import measure_objects
from napari_hueseg.measure.thickness import thickness_map
from napari_hueseg.study.areas import areas_to_measure, found_areas
from napari_hueseg.study.model import Area, changed
from napari_hueseg.study.places import path_of
from napari_hueseg.study.report.pictures import Overlay
from napari_hueseg.study.results import SlideResult
from napari_hueseg.study.run import Runner
from napari_hueseg.study.screen import Drawings
from napari_hueseg.study.stages.job import SlideInputs
from napari_hueseg.study.stages.labels import stored_labels
from napari_hueseg.study.stages.opened import Opened
from napari_hueseg.study.stages.sums import assay_inputs, counted_fat, overlay_of


def thickness(runner: Runner, name: str, of: str) -> LazyArray:
    label, (given, *_) = _label(runner, of), _measured(runner, name)
    return thickness_map(given.mask(label), given.pixel_size)


def objects(runner: Runner, name: str, of: str) -> list[Row]:
    label, rows = _label(runner, of), list[Row]()
    for given in _measured(runner, name):
        arguments, (across, down) = (given.mask(label), given.pixel_size, given.roi), given.scale
        if given.roles[label - 1] == "fat":
            every = fat_cells(*arguments, base=given.base, picture=given.picture)
        else:
            every = measure_objects(*arguments, base=given.base)
        for found in every:
            row: Row = {"slide": name, "roi": getattr(given.roi, "name", ""), "class": of, **found}
            row |= {"y": (found["y"] + 0.5) * down - 0.5, "x": (found["x"] + 0.5) * across - 0.5}
            row |= {key: round(found[key] * down) for key in ("top", "bottom")}
            row |= {key: round(found[key] * across) for key in ("left", "right")}
            rows.append(row | {"unit": "µm" if given.pixel_size else "px"})
    return sorted(rows, key=lambda row: -float(row["area"]))


def cells(runner: Runner, name: str) -> list[Row]:
    given, size = _measured(runner, name)[0], runner.state.inputs(name).pixel_size
    return [dict(row) for row in (given.cells or Cells()).rows(given.names, mean_side(size) ** 2)]


def drawings(inputs: SlideInputs, opened: Opened, result: SlideResult) -> Drawings:
    """What was counted and measured for a current result."""
    every = _assay_inputs(inputs, opened, result)
    first, lines = every[0], defaultdict[SurfaceKind, list[Array]](list)
    for given in every:
        for kind, found in stretches(given).items():
            lines[kind] += found
    distances = np.concatenate([*map(label_distances, every)]) if first.ids.first_label else None
    fat = counted_fat(first, [roi.area for roi in result.rois])
    return Drawings(first.cells or Cells(), dict(lines), distances, fat)


def overlay(runner: Runner, name: str) -> Overlay:
    job, result = runner.update(name)
    inputs, opened = job.inputs, runner.opened(job.inputs)
    levels, areas = stored_labels(inputs.folder, result.content), [roi.area for roi in result.rois]
    return overlay_of(inputs, opened, levels, areas, _assay_inputs(inputs, opened, result)[0])


def as_traced(runner: Runner, name: str) -> dict[str, Measurements]:
    inputs, pieces, artefacts = _surveyed(runner, name)
    marks, size = inputs.entry.marks, inputs.pixel_size
    assert marks.tracing is not None and inputs.image is not None
    traced = nearest(read_mask(path_of(marks.tracing, inputs.folder.path)), inputs.image.shape)
    return {
        area.name: measure_bone(traced, size, Roi(area.name, area.geometry))
        for area in areas_to_measure(marks, inputs.header.settings, pieces, artefacts, size)
    }


def export_rois(runner: Runner, name: str, path: AnyPath) -> None:
    inputs, pieces, artefacts = _surveyed(runner, name)
    refuse_overwriting(path, [inputs.found.path])
    marks, settings = inputs.entry.marks, inputs.header.settings
    rois = areas_to_measure(changed(marks, exclusions=()), settings, pieces, (), inputs.pixel_size)
    exclusions = [*marks.exclusions, *(artefacts if marks.skip_artefacts else ())]
    save_rois(path, _as_rois(rois), _as_rois(exclusions))


def _surveyed(runner: Runner, name: str) -> tuple[SlideInputs, list[Area], list[Area]]:
    runner.state.look(name)
    opened = runner.opened(inputs := runner.state.inputs(name))
    return inputs, *found_areas(opened.section(inputs), opened.image(inputs).shape)


def _measured(runner: Runner, name: str) -> list[AssayInput]:
    job, result = runner.update(name)
    return _assay_inputs(job.inputs, runner.opened(job.inputs), result)


def _assay_inputs(inputs: SlideInputs, opened: Opened, result: SlideResult) -> list[AssayInput]:
    labels = stored_labels(inputs.folder, result.content)[0]
    return assay_inputs(inputs, opened, result.mask, labels, [roi.area for roi in result.rois])


def _label(runner: Runner, name: str) -> int:
    if name not in runner.store.header.names:
        raise HuesegError(f"The study has no class called {name!r}.")
    return runner.store.header.names.index(name) + 1


def _as_rois(areas: Sequence[Area]) -> list[Roi]:
    return [Roi(area.name, area.geometry) for area in areas]

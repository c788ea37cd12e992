"""The last stages: the user's corrections are laid over the mask, and each ROI is measured."""

import math
from collections.abc import Iterator

import shapely

from napari_hueseg.assays.agreement import agreement
from napari_hueseg.assays.cells.fat import fat_cell_map
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import measure
from napari_hueseg.core.errors import HuesegError, describe
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.types import AnyArray
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.resample import at_downsample
from napari_hueseg.image.slide import scaled
from napari_hueseg.io.labels.masks import read_mask
from napari_hueseg.measure.cells import Cells
from napari_hueseg.study.areas import areas_to_measure, union
from napari_hueseg.study.keys import key_of
from napari_hueseg.study.model import Area
from napari_hueseg.study.places import path_of, shown
from napari_hueseg.study.report import pictures
from napari_hueseg.study.results import Mask, RoiResult, SlideResult
from napari_hueseg.study.stages.job import Job, SlideInputs
from napari_hueseg.study.stages.labels import loaded, make_mask, stored_labels, stored_mask
from napari_hueseg.study.stages.opened import Opened


def analyse(job: Job, opened: Opened) -> SlideResult:
    """Run whichever stages of a slide are not stored. Widgets, API and cluster all come here.

    It writes only files that are named for their keys, so a crash or a late job harms nothing.
    """
    inputs, marks, folder = job.inputs, job.inputs.entry.marks, job.inputs.folder
    if inputs.entry.roi_problem and inputs.lacks_rois:
        raise HuesegError(inputs.entry.roi_problem.text)
    mask = stored_mask(job) or make_mask(job, opened)
    levels, content, names = stored_labels(folder, mask.content), mask.content, inputs.header.names
    shape = mask.shape or opened.image(inputs).shape
    size = scaled(inputs.pixel_size, shape, levels[0].shape)

    labels_key, earlier = key_of(mask.content, marks.corrections, names, size), job.earlier
    if marks.corrections or mask.legend != key_of(names, size):
        content = earlier.content if earlier and earlier.labels_key == labels_key else ""
        if not folder.derived.has("labels", content):
            corrected = loaded(folder.paint(marks.corrections).over(levels[0]))
            content = folder.derived.keep_labels(corrected, names, size)
        levels = stored_labels(folder, content)

    areas = areas_to_measure(
        marks, inputs.header.settings, mask.section, mask.artefacts, inputs.pixel_size
    )
    given = assay_inputs(inputs, opened, mask, levels[0], areas)
    rois = [_measured(inputs, mask, *pair) for pair in zip(areas, given, strict=True)]
    if inputs.is_readable:
        doubts = [place for flag in mask.flags for place in flag.places]
        overlay = overlay_of(inputs, opened, levels, areas, given[0])
        folder.derived.write("pictures", job.key, pictures.of_slide(overlay, doubts))
    return SlideResult(
        key=job.key,
        own_key=inputs.own_key,
        mask=mask,
        labels_key=labels_key,
        content=content,
        corrected=bool(marks.corrections),
        present=tuple(sorted(given[0].classes)),
        painted=tuple(sorted(folder.painted_classes(marks.corrections) - set(mask.ids))),
        pixel_size=size,
        rois=tuple(rois),
    )


def attempt(job: Job, opened: Opened | None = None) -> SlideResult | str:
    """A slide's result, or why there is none."""
    try:
        return analyse(job, opened or Opened())
    except Exception as error:
        return shown(describe(error))


def assay_inputs(
    inputs: SlideInputs, opened: Opened, mask: Mask, labels: AnyArray, areas: list[Area]
) -> list[AssayInput]:
    """What the assays read in each area of a slide whose corrected (h, w) labels these are."""
    header, marks, folder = inputs.header, inputs.entry.marks, inputs.folder
    shape = mask.shape or opened.image(inputs).shape
    present = {*mask.ids, *folder.painted_classes(marks.corrections)}
    present |= {click.label for click in marks.clicks if click.label}
    present |= {label for label in marks.scored if isinstance(label, int)}
    cells = Cells.load(folder.derived.path("cells", mask.cells)) if mask.cells else Cells()
    cells, picture = cells.edited(marks.clicks), None
    if any(c.role == "fat" and c.id in present for c in header.classes):  # split by their walls
        factors = shape[0] / labels.shape[0], shape[1] / labels.shape[1]
        picture = opened.section(inputs).evened(at_downsample(opened.image(inputs).levels, factors))
    return [
        AssayInput(
            labels,
            header.names,
            header.roles,
            scaled(inputs.pixel_size, shape, labels.shape),
            Roi(area.name, area.geometry),
            shape,
            cortex=area.kind == "cortex",
            present=present,
            cells=cells,
            picture=picture,
            strokes=marks.strokes,
            scored=[kind for kind in marks.scored if isinstance(kind, str)],
            fluorescence=mask.fluorescence,
            interval=inputs.interval,
            thickness=[label for label in header.settings.thickness if label in present],
        )
        for area in areas
    ]


def counted_fat(given: AssayInput, areas: list[Area]) -> LazyArray | None:
    """The map of the fat cells in these areas, if the slide has a class of fat."""
    if not given.ids.fat:
        return None
    mask, inside = given.mask(given.ids.fat), Roi("", union(areas))
    return fat_cell_map(mask, given.pixel_size, inside, base=given.base, picture=given.picture)


def overlay_of(
    inputs: SlideInputs,
    opened: Opened,
    levels: list[AnyArray],
    areas: list[Area],
    given: AssayInput,
) -> pictures.Overlay:
    slide, classes, fat = opened.slide(inputs), inputs.header.classes, counted_fat(given, areas)
    fat_map = None if fat is None else loaded(fat)
    return pictures.Overlay(slide, levels, classes, union(areas), given.cells, fat_map)


def _measured(inputs: SlideInputs, mask: Mask, area: Area, given: AssayInput) -> RoiResult:
    found, tracing = measure(given), inputs.entry.marks.tracing
    traced = tracing and agreement(given, read_mask(path_of(tracing, inputs.folder.path)), None)
    return RoiResult(
        area=area,
        sums=found.sums,
        flags=(*_roi_flags(inputs, mask, area, given, found.sums["T.Ar"]), *found.flags),
        traced=traced.traced.sums if traced else None,
        dice={k: v for k, v in traced.dice.items() if math.isfinite(v)} if traced else {},
    )


def _roi_flags(
    inputs: SlideInputs, mask: Mask, area: Area, given: AssayInput, tissue: float
) -> Iterator[Flag]:
    if not tissue and (inputs.entry.marks.rois or not mask.flags):
        yield Flag("roi-empty", "The ROI covers none of the scanned image. Draw it again.")
    elif Roi(area.name, area.geometry).is_mostly_outside(given.base or given.labels.shape):
        yield Flag(
            "roi-outside",
            "Most of the ROI lies outside the image. See that it belongs to this slide.",
        )
    if mask.skipped and shapely.intersection(mask.skipped.geometry, area.geometry).area > 4:
        yield Flag(
            "roi-unlabelled",
            "The ROI takes in ink or a fold that was left out of the accepted mask. "
            "Reopen the slide.",
        )

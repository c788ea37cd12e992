"""``analyse``: from a slide to its result. The widget, the API and workers all call it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import shapely

from napari_hueseg.assays.agreement import agreement
from napari_hueseg.assays.bone.assay import measure_labels
from napari_hueseg.classify.extraction import Extraction
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.roles import Roles
from napari_hueseg.core.types import AnyArray, PixelSize
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.slide import Slide, as_slide, scaled
from napari_hueseg.io.labels.saving import save_labels
from napari_hueseg.io.slides.opening import open_image, read_mask
from napari_hueseg.io.slides.tiff import read_labels
from napari_hueseg.section.outline import Section, survey
from napari_hueseg.study import pictures
from napari_hueseg.study.areas import areas_to_measure, found_areas, open_doubts, union
from napari_hueseg.study.job import Job, pixel_size_of
from napari_hueseg.study.model import ROIS_LOST, ROIS_UNUSABLE, Area, Header, digest, key_of
from napari_hueseg.study.places import fingerprint, shown
from napari_hueseg.study.results import RELEASE, Fingerprint, Mask, RoiResult, SlideResult
from napari_hueseg.study.store import read_paint
from napari_hueseg.study.teaching import NoRecipe, example_marks, load_recipe

#: Labels of up to this many pixels are held in memory while they are saved and measured.
_IN_MEMORY = 4096**2


class Opened:
    """A slide's pixels and its section, read when first needed and then kept."""

    def __init__(self, job: Job, slide: Slide | None = None) -> None:
        self._image, self._scene, self._given = job.image, job.entry.scene, slide
        self._section: tuple[object, Section] | None = None
        self._extraction: tuple[str, Extraction] | None = None
        self._labels: tuple[Extraction, AnyArray] | None = None

    @property
    def is_there(self) -> bool:
        return self._given is not None or self._image.exists()

    @cached_property
    def slide(self) -> Slide:
        """With the pixel size that its file states."""
        if not self.is_there:
            raise HuesegError(
                f"{shown(self._image.name)} is missing from {shown(self._image.parent)}. "
                "Show the study where it is now."
            )
        return self._given or open_image(self._image, self._scene)

    def surveyed(self, job: Job) -> tuple[Slide, Section]:
        """The slide at the pixel size that the study has for it, and its section."""
        settings, shape = job.header.settings, self.slide.levels[0].shape
        size = pixel_size_of(job.entry, settings, self.slide.pixel_size, shape)
        slide, known = as_slide(self.slide, size), self._section
        if known is None or known[0] != (size, settings.fields):
            known = self._section = (size, settings.fields), survey(slide, settings.fields)
        return slide, known[1]

    def extraction(self, job: Job) -> Extraction:
        """The study's recipe applied to the slide. No pixel is labelled yet."""
        if job.taught is None:
            raise NoRecipe
        key, known = key_of(job.mask_key, job.taught), self._extraction
        if known is None or known[0] != key:
            slide, section = self.surveyed(job)
            found = found_areas(section, slide.levels[0].shape)
            areas = areas_to_measure(job.entry, job.header.settings, *found, slide.pixel_size)
            recipe = load_recipe(job.data, job.taught.revision)
            within = union(areas)
            section = replace(section, flags=open_doubts(section, job.entry, within))
            known = self._extraction = key, recipe.apply(slide, section=section, within=within)
        return known[1]

    def labels(self, job: Job) -> AnyArray:
        """The recipe's labels as the study's ids: in memory, or lazy if they are large."""
        found, known = self.extraction(job), self._labels
        if known is None or known[0] is not found:
            assert job.taught is not None
            known = self._labels = found, _loaded(as_ids(found.lazy_labels, job.taught.ids))
        return known[1]


def analyse(job: Job, opened: Opened | None = None) -> SlideResult:
    """Label a slide unless its earlier mask holds, lay the corrections on top, and measure it.

    Only new files are written, so a crash or a job that comes too late harms nothing.
    """
    opened, entry, header = opened or Opened(job), job.entry, job.header
    if entry.roi_problem and entry.roi_problem.code in (ROIS_UNUSABLE, ROIS_LOST):
        raise HuesegError(entry.roi_problem.text)
    if job.earlier and job.mask_holds():
        mask = job.earlier.mask
        automatic = _loaded(read_labels(job.labels_file(mask.file))[0])
    elif entry.accepted:
        raise HuesegError("The accepted mask's file is gone from the study. Reopen the slide.")
    else:
        mask, automatic = _labelled(job, opened)
    shape = mask.shape or opened.slide.levels[0].shape[:2]
    full_size = pixel_size_of(entry, header.settings, mask.stated_size, shape)
    size = scaled(full_size, shape, automatic.shape)

    corrections, labels, file = read_paint(job.data, entry.corrections), automatic, mask.file
    if corrections or mask.legend != key_of(header.names, size):
        labels = _loaded(corrections.over(automatic))
        file = key_of(mask.file, entry.corrections, header.names, size)
        save_labels(job.labels_file(file), labels, header.names, size)
    levels = [labels] if isinstance(labels, np.ndarray) else read_labels(job.labels_file(file))
    present = {*mask.ids, *corrections.labels()}
    areas = areas_to_measure(entry, header.settings, mask.section, mask.artefacts, full_size)
    rois = tuple(_measured(job, mask, levels[0], shape, size, present, area) for area in areas)
    drawn = key_of(job.key, mask.file)
    if opened.is_there:
        pictures.save(job.data, drawn, pictures.of_slide(opened.slide, levels, header, areas, mask))
    return SlideResult(
        key=job.key,
        mask=mask,
        file=file,
        content=digest(job.labels_file(file).read_bytes()),
        corrected=bool(corrections),
        pictures=drawn,
        pixel_size=size,
        rois=rois,
    )


def as_ids(labels: AnyArray, ids: tuple[int, ...]) -> AnyArray:
    """A recipe's (H, W) labels as the ids of the study's classes."""
    if ids == tuple(range(1, len(ids) + 1)):
        return labels
    table = np.array([0, *ids], np.uint8)
    return LazyArray(tuple(labels.shape), table.dtype, lambda window: table[cut(labels, window)])


def roles_among(header: Header, present: set[int]) -> Roles:
    """The roles of the classes that a mask can hold."""
    return Roles.of([c.role if c.id in present else "none" for c in header.classes])


def _labelled(job: Job, opened: Opened) -> tuple[Mask, AnyArray]:
    """Apply the recipe, and save its labels."""
    before = fingerprint(job.image) if job.image.exists() else Fingerprint()
    found, taught = opened.extraction(job), job.taught
    assert taught is not None
    names, section, artefacts = job.header.names, *found_areas(found.section, found.shape)
    file = key_of(job.entry.name, job.mask_key, before.content, names, RELEASE)
    labels = opened.labels(job)
    save_labels(job.labels_file(file), labels, names, found.pixel_size)
    factor = found.shape[1] / found.source.shape[1]
    examples = example_marks(read_paint(job.data, job.entry.examples), found.shape, factor)
    recipe_labels = np.zeros(len(names) + 1, np.uint8)
    recipe_labels[list(taught.ids)] = range(1, len(taught.ids) + 1)
    examples = examples._replace(labels=recipe_labels[examples.labels])
    mask = Mask(
        key=job.mask_key,
        file=file,
        legend=key_of(names, found.pixel_size),
        fingerprint=before,
        recipe=taught.revision,
        ids=taught.ids,
        shape=(found.shape[0], found.shape[1]),
        stated_size=opened.slide.pixel_size,
        flags=found.flags,
        explanation=found.explanation,
        section=tuple(section),
        artefacts=tuple(artefacts),
        skipped=Area.of("skipped", union(artefacts) - found.within) if artefacts else None,
        outvoted=tuple(found.outvoted(examples)) if len(examples.labels) else (),
        suggestions=tuple(found.suggest()),
    )
    return mask, labels if isinstance(labels, np.ndarray) else read_labels(job.labels_file(file))[0]


def _loaded(labels: AnyArray) -> AnyArray:
    return np.asarray(labels) if labels.size <= _IN_MEMORY else labels


def _measured(
    job: Job,
    mask: Mask,
    labels: AnyArray,
    shape: tuple[int, ...],
    size: PixelSize,
    present: set[int],
    area: Area,
) -> RoiResult:
    header, roi = job.header, Roi(area.name, area.geometry)
    arguments = roles_among(header, present), header.names, size, roi, shape
    thickness = [label for label in header.settings.thickness if label in present]
    sums = measure_labels(
        labels, *arguments, thickness=thickness, cortex=area.kind == "cortex"
    ).sums
    absent = {c.name for c in header.classes if c.id not in present}
    sums = {key: amount for key, amount in sums.items() if key.partition(" of ")[2] not in absent}
    traced = job.tracing and agreement(labels, read_mask(job.tracing), *arguments)
    return RoiResult(
        area=area,
        sums=sums,
        flags=tuple(_roi_flags(roi, job.entry.rois, mask, shape, sums["T.Ar"])),
        traced=traced.traced.sums if traced else None,
        dice={k: v for k, v in traced.dice.items() if np.isfinite(v)} if traced else {},
    )


def _roi_flags(
    roi: Roi, drawn: tuple[Area, ...], mask: Mask, shape: tuple[int, ...], tissue: float
) -> Iterator[Flag]:
    if not tissue and (drawn or not mask.flags):
        yield Flag("roi-empty", "The ROI covers none of the scanned image. Draw it again.")
    elif roi.is_mostly_outside(shape):
        yield Flag(
            "roi-outside",
            "Most of the ROI lies outside the image. See that it belongs to this slide.",
        )
    if mask.skipped and shapely.intersection(mask.skipped.geometry, roi.geometry).area > 4:
        yield Flag(
            "roi-unlabelled",
            "The ROI takes in ink or a fold that was left out of the accepted mask. "
            "Reopen the slide.",
        )

"""The labels stage: a slide's automatic mask, and the cells that are found on it."""

import numpy as np

from napari_hueseg.classify.extraction import Extraction
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import Roles
from napari_hueseg.core.types import AnyArray
from napari_hueseg.fluorescence import finding
from napari_hueseg.image.slide import scaled
from napari_hueseg.io.slides.tiff import read_labels
from napari_hueseg.study.areas import found_areas, open_doubts, union
from napari_hueseg.study.folder import Folder
from napari_hueseg.study.keys import key_of
from napari_hueseg.study.model import Area, changed
from napari_hueseg.study.results import RELEASE, Mask
from napari_hueseg.study.stages.job import Job
from napari_hueseg.study.stages.opened import Opened, check_unchanged
from napari_hueseg.study.stages.teaching import NoRecipe, dabs_of, recipe_of

#: Labels of up to this many pixels are held in memory while they are saved and measured.
_IN_MEMORY = 4096**2


def stored_mask(job: Job) -> Mask | None:
    """The job's mask, if it need not be made: one of another release is made again if it can be."""
    folder = job.inputs.folder
    if not job.inputs.entry.accepted:
        mask = folder.derived.mask(job.mask_key)
        return None if mask and mask.release != RELEASE and job.inputs.is_readable else mask
    if (mask := folder.accepted.mask(job.mask_key)) is None:
        raise HuesegError("The accepted mask's file is gone from the study. Reopen the slide.")
    folder.derived.copy_mask(mask, folder.accepted)
    return mask


def extraction(job: Job, opened: Opened) -> Extraction:
    """The study's recipe fitted to the slide. No pixel is labelled yet."""
    if (plan := job.recipe) is None:
        raise NoRecipe

    def fit() -> Extraction:
        specimen = opened.specimen(job.inputs, plan.resolution, with_rois=True)
        return recipe_of(job.inputs.folder, plan).extract(specimen)

    return opened.kept("extraction", job.inputs.areas_key + plan.key, fit)


def make_mask(job: Job, opened: Opened) -> Mask:
    """Label a slide, and store its mask."""
    inputs, derived = job.inputs, job.inputs.folder.derived
    image, section, within = opened.image(inputs), opened.section(inputs), opened.within(inputs)
    labels, mask = (_by_fluorescence if inputs.is_fluorescence else _by_recipe)(job, opened)
    names, size = inputs.header.names, scaled(inputs.pixel_size, image.shape, labels.shape)
    pieces, artefacts = found_areas(section, image.shape)
    doubts = (flag for flag in mask.flags if flag not in section.flags)
    mask = changed(
        mask,
        content=derived.keep_labels(loaded(labels), names, size),
        legend=key_of(names, size),
        stated_size=image.pixel_size,
        flags=(*open_doubts(section, inputs.entry.marks, within), *doubts),
        section=pieces,
        artefacts=artefacts,
        skipped=Area.of("skipped", union(artefacts) - within) if artefacts else None,
    )
    check_unchanged(inputs)
    derived.write("masks", mask.key, mask)
    return mask


def stored_labels(folder: Folder, content: str) -> list[AnyArray]:
    """The levels of a stored file of labels, largest first."""
    first, *coarser = read_labels(folder.derived.path("labels", content))
    return [loaded(first), *coarser]


def loaded(labels: AnyArray) -> AnyArray:
    """In memory, unless they are large."""
    return np.asarray(labels) if np.prod(labels.shape) <= _IN_MEMORY else labels


def _by_recipe(job: Job, opened: Opened) -> tuple[AnyArray, Mask]:
    """The labels, and what the recipe has to say of them."""
    found, plan = extraction(job, opened), job.recipe
    assert plan is not None
    dabs = dabs_of(job.inputs, found.shape, found.source.shape)
    has_cells = bool(Roles.of(plan.roles).cells)
    return found.lazy_labels, Mask(
        key=job.mask_key,
        content="",
        recipe=plan.key,
        cleanup=found.cleanup,
        uses_texture=found.uses_texture,
        ids=plan.ids,
        shape=(found.shape[0], found.shape[1]),
        cells=job.inputs.folder.derived.keep_cells(found.cell_table) if has_cells else "",
        flags=found.flags,
        explanation=found.explanation,
        outvoted=tuple(found.outvoted(dabs)) if len(dabs.labels) else (),
        suggestions=tuple(found.suggest()),
    )


def _by_fluorescence(job: Job, opened: Opened) -> tuple[AnyArray, Mask]:
    """Bone and labels are told by their brightness, and by this slide's own dabs."""
    slide = opened.slide(job.inputs)
    dabs = dabs_of(job.inputs, slide.shape, (1, 1))
    found = finding.find(slide, Roles.of(job.inputs.header.roles), dabs)
    return found.labels, Mask(
        key=job.mask_key,
        content="",
        ids=found.present,
        shape=(slide.shape[0], slide.shape[1]),
        fluorescence=True,
        flags=found.flags,
        explanation=found.explanation,
    )

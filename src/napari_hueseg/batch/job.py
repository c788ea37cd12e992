"""Measuring one slide of a study. This is the task that a thread or a cluster's worker runs."""

import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from napari_hueseg.base.errors import describe
from napari_hueseg.base.files import write_text
from napari_hueseg.batch.preview import previews
from napari_hueseg.bone.recipe import Recipe
from napari_hueseg.io import tables
from napari_hueseg.io.geojson import read_rois
from napari_hueseg.io.opening import open_image
from napari_hueseg.io.saving import save_labels
from napari_hueseg.io.tiff import read_labels
from napari_hueseg.pixels.polygons import without

VERSION = version("napari-hueseg")
MASKS, RECORDS = "masks", "records"
_OFF_IMAGE = ("Most of the ROI lies outside the image. It may belong to another slide.",)


class Outcome(BaseModel):
    """What is known of one slide. Stored under ``records``, it lets a later run skip the slide."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    path: str
    fingerprint: str = ""
    rows: list[tables.Row]
    #: The slide and its overlay, as base64 JPEG.
    pictures: tuple[str, ...] = ()


class Job(NamedTuple):
    """One slide, and everything that its result depends on."""

    recipe: Recipe
    image: Path
    #: How the table calls the image, and the stem of its output files.
    title: str
    name: str
    folder: Path
    roi_file: Path | None
    #: Reasons to check the slide that are known before it is opened.
    doubts: tuple[str, ...]
    pixel_size: float | None
    obliquity: float | None

    @property
    def mask(self) -> Path:
        return self.folder / MASKS / f"{self.name}.ome.tif"

    def fingerprint(self) -> str:
        """Changes when the slide's files, its ROIs, the recipe, an option or the version does."""
        kind, files = self.image.suffix.lower(), [self.image]
        if kind == ".dcm":
            files += self.image.parent.glob("*.[dD][cC][mM]")
        files += (self.image.with_suffix("") if kind == ".mrxs" else self.image).rglob("*")
        stats = sorted((f.name, s.st_size, s.st_mtime_ns) for f in files for s in [f.stat()])
        rois = self.roi_file and self.roi_file.read_bytes()
        settings = (
            self.title,
            self.doubts,
            self.pixel_size,
            self.obliquity,
            self.recipe.model_dump_json(),
        )
        return hashlib.sha256(repr((VERSION, stats, rois, settings)).encode()).hexdigest()

    def failed(self, error: BaseException) -> Outcome:
        """The outcome of a slide that raised."""
        return Outcome(path=str(self.image), rows=[tables.failed_row(self.title, describe(error))])


def run(job: Job) -> Outcome:
    """Write a slide's mask and record. A slide that fails leaves earlier files as they were."""
    try:
        slide = open_image(job.image)
        fingerprint = job.fingerprint()
        rois = read_rois(job.roi_file) if job.roi_file else without([], [])
        found = job.recipe.apply(slide, job.pixel_size)
        save_labels(job.mask, found.working_labels, found.names, found.pixel_size)
        # Reading the mask back is far quicker than labelling the slide a second time.
        levels = read_labels(job.mask) if found.source.lazy else [found.working_labels]
        rows = [
            tables.row(
                job.title,
                roi.name,
                found.reasons + job.doubts + _OFF_IMAGE * roi.is_mostly_outside(found.shape),
                found.measure(roi, obliquity=job.obliquity, labels=levels[0]),
                found.pixel_size,
            )
            | {"mask": f"{MASKS}/{job.mask.name}"}
            for roi in rois
        ]
        pictures = previews(slide, levels, found.names, rois)
        outcome = Outcome(
            path=str(job.image), fingerprint=fingerprint, rows=rows, pictures=pictures
        )
        write_text(job.folder / RECORDS / f"{job.name}.json", outcome.model_dump_json())
    except Exception as error:
        return job.failed(error)
    return outcome

"""The work of the commands that segment by colour: which files to read and write, and how."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import refuse_overwriting
from napari_hueseg.core.threads import in_steps
from napari_hueseg.image.padding import find_padding
from napari_hueseg.image.polygons import Roi, area_of, joined
from napari_hueseg.image.resample import at_downsample, nearest, with_mask
from napari_hueseg.image.sampling import NoPixels
from napari_hueseg.image.slide import Slide, as_slide, scaled, sides
from napari_hueseg.image.source import Source
from napari_hueseg.io.labels.masks import read_mask
from napari_hueseg.io.labels.saving import WRITERS, check_output, save_labels
from napari_hueseg.io.slides import opening
from napari_hueseg.methods.areas import AreaCounter, Row, area_rows
from napari_hueseg.methods.choice import MadeBy
from napari_hueseg.methods.classes import Classes
from napari_hueseg.methods.compare import Comparison, compare, explanation
from napari_hueseg.methods.hue_intensity import HueIntensity
from napari_hueseg.methods.model import Method, Model


class Job(NamedTuple):
    """One image or scene, and where its labels go if they are wanted."""

    image: Path
    scene: str | None
    labels: Path | None = None
    #: Whether another image has the same name, so that the table must give the folder too.
    namesake: bool = False

    @property
    def title(self) -> str:
        name = str(self.image) if self.namesake else self.image.name
        return name if self.scene is None else f"{name} - {self.scene}"


class Opened(NamedTuple):
    """An image as the file has it, and at the working resolution with its mask."""

    slide: Slide
    source: Source
    rois: list[Roi]


class Reading(NamedTuple):
    """The options that say which pixels to work on."""

    section: bool
    roi: Path | None
    downsample: float
    pixel_size: float | None
    white: float | None

    def open(self, job: Job) -> Opened:
        slide = as_slide(opening.open_image(job.image, job.scene), self.pixel_size)
        slide.check_colour()
        sides(slide.pixel_size)  # refuses a size that is no length
        if self.section or self.downsample > 1:
            slide.check_one_plane()
            source = at_downsample(slide.levels, (self.downsample, self.downsample), self.white)
        else:
            source = Source.of(slide, white=self.white)
        rois = [] if self.roi is None else _rois_of(job, self.roi)
        area = joined(rois).geometry if rois else None
        if self.section:
            from napari_hueseg.section.outline import survey

            tissue = survey(slide).tissue
            if tissue.is_empty:
                raise HuesegError(f"No section was found in {job.title}. Leave out --section.")
            area = tissue if area is None else area_of(tissue.intersection(area))
        if area is not None:
            source = with_mask(source, Roi("", area).mask(slide.shape, source.shape[-2:]))
        return Opened(slide, source, rois)

    def record(self, method: Method) -> MadeBy:
        within = ["the section"] * self.section + ([self.roi.name] if self.roi else [])
        downsample = self.downsample > 1 and self.downsample
        return MadeBy.of(method, within=", ".join(within), downsample=downsample, white=self.white)


def plan(
    images: list[Path], output: Path, table: Path | None, scene: str | None, roi: Path | None
) -> tuple[list[Job], Path | None]:
    """The jobs, and where the areas go. Nothing that is an input is ever written over."""
    kind = output.suffix.lower()
    if kind in WRITERS and len(images) > 1:
        raise HuesegError(f"{output.name} can hold only one image's labels. Give -o a folder.")
    if len(images) == 1 and (kind in WRITERS or not (kind in ("", ".csv") or output.is_dir())):
        jobs = [Job(images[0], scene, check_output(output))]
    else:
        jobs = _each_scene(images, scene)
        if kind == ".csv":
            table = output
        else:
            jobs, table = _with_labels_in(output, jobs), table or output / "areas.csv"
    inputs = [*images, *([roi] if roi and not roi.is_dir() else [])]
    for path in filter(None, (check_table(table), *(job.labels for job in jobs))):
        refuse_overwriting(path, inputs)
    return jobs, table


def check_table(path: Path | None) -> Path | None:
    """Refuse a table's name that a spreadsheet would not know."""
    if path and path.suffix.lower() != ".csv":
        raise HuesegError(f"Cannot save a table as {path.name}. End the name in .csv.")
    return path


def segment_all(
    jobs: list[Job], reading: Reading, method: Method, table: Path | None
) -> tuple[Model, str]:
    """Fit one model to all the images, then label each. One image is open at a time.

    Also returns what decided the labels, if that needs no further reading of a file.
    """
    opened = lru_cache(maxsize=1)(reading.open)
    current = jobs[0]

    def sources() -> Iterator[Source]:
        nonlocal current
        for current in jobs:
            yield opened(current).source

    try:
        model = method.fit_together(sources(), len(jobs))
    except NoPixels as error:
        raise HuesegError(f"{current.title}: {error}") from error
    classes, record = Classes.numbered(len(model.palette)), reading.record(method)
    rows: list[Row] = []
    for job in in_steps(jobs):
        slide, source, rois = opened(job)
        own = model
        if len(jobs) > 1 and not method.published:
            own = model.with_padding(find_padding(source))
        size = scaled(slide.pixel_size, slide.shape, source.shape[-2:])
        labels = source.map(own.labeller)
        counter = AreaCounter(labels, rois, slide.shape)
        if job.labels:
            save_labels(
                job.labels,
                counter.as_read() if table else labels,
                classes.names,
                size,
                image_shape=slide.shape,
                made_by=record._asdict(),
            )
        if table:
            saved: Row = {"labels": job.labels.name} if job.labels else {}
            areas = area_rows(counter.counts(), classes, model.palette, size)
            rows += [{"image": job.title, **row, **saved, **record.columns} for row in areas]
    if table:
        from napari_hueseg.io.tables import save_table

        save_table(table, rows)
    return model, explanation(model, source) if len(jobs) == 1 and not source.lazy else ""


def compared(
    job: Job, reading: Reading, method: HueIntensity, reference: Path | None
) -> Comparison:
    """Compare the channels of one image, against the labels in a ``reference`` file if given."""
    slide, source, _ = reading.open(job)
    base, truth = slide.shape, None
    if reference:
        truth = read_mask(reference)
        if tuple(truth.shape) not in (base, source.shape):
            raise HuesegError(
                f"{reference.name} has {truth.shape[1]} × {truth.shape[0]} pixels, but the image "
                f"has {base[1]} × {base[0]}. Give a reference of the image's size."
            )
        truth = nearest(truth, source.shape)
    coarser = [level for level in slide.levels if level.shape[-2] < source.shape[-1]]
    same_type = slide.levels[0].dtype == source.data.dtype
    working = Slide(
        [source.data, *(coarser * same_type)], scaled(slide.pixel_size, base, source.shape[-2:])
    )
    return replace(compare(source, method, truth), slide=working)  # type: ignore[arg-type]


def _each_scene(images: list[Path], scene: str | None) -> list[Job]:
    files = []
    for path in images:
        is_folder = path.is_dir() and path.suffix.lower() != ".zarr"
        if not (found := opening.find_slides(path) if is_folder else [path]):
            raise HuesegError(f"There is no image in {path}.")
        files += found
    files = opening.one_per_slide(files)
    names = Counter(file.name for file in files)
    return [
        Job(file, name, namesake=names[file.name] > 1)
        for file in files
        for name in _scenes(file, scene)
    ]


def _scenes(file: Path, chosen: str | None) -> list[str | None]:
    return [chosen] if chosen else [*opening.list_scenes(file)] or [None]


def _with_labels_in(folder: Path, jobs: list[Job]) -> list[Job]:
    """Each job with a file of its own, whatever the case of the names."""
    if folder.is_file():
        raise HuesegError(f"{folder} is a file. Give -o a folder.")
    taken: Counter[str] = Counter()
    found = []
    for job in jobs:
        scene = "".join(c if c.isalnum() else "_" for c in job.scene or "")
        name = "-".join(filter(None, (opening.stem(job.image), scene)))
        taken[name.casefold()] += 1
        number = taken[name.casefold()]
        found.append(
            job._replace(labels=folder / f"{name}.labels{number if number > 1 else ''}.ome.tif")
        )
    return found


def _rois_of(job: Job, path: Path) -> list[Roi]:
    from napari_hueseg.io.rois.files import find_roi_file, read_rois

    if not (file := find_roi_file(path, job.image, job.scene) if path.is_dir() else path):
        raise HuesegError(f"{path} has no ROI file for {job.title}.")
    return read_rois(file, job.image, job.scene)

"""``Study``: the one object that holds a user's work, and keeps its results up to date."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from cachetools import LRUCache

from napari_hueseg.classify.recipe import Recipe
from napari_hueseg.core.errors import HuesegError, describe
from napari_hueseg.core.files import refuse_overwriting
from napari_hueseg.core.types import AnyArray, AnyPath
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.resample import nearest
from napari_hueseg.image.slide import Slide
from napari_hueseg.io.labels.saving import save_labels
from napari_hueseg.io.rois.files import save_rois
from napari_hueseg.io.slides.tiff import read_labels
from napari_hueseg.io.tables import Row
from napari_hueseg.section.outline import Section
from napari_hueseg.study import details, migration, outputs, run, sheet, table
from napari_hueseg.study.analysis import Opened, analyse
from napari_hueseg.study.areas import areas_to_measure, found_areas
from napari_hueseg.study.editing import Editing, with_classes
from napari_hueseg.study.job import Job
from napari_hueseg.study.model import Given, SlideEntry, changed, digest
from napari_hueseg.study.places import path_of, stamp_of
from napari_hueseg.study.results import SlideResult
from napari_hueseg.study.standing import Standing
from napari_hueseg.study.store import HEADER, Store
from napari_hueseg.study.teaching import Taught, Teacher, keep_recipe, load_recipe

#: ``labels`` gives a NumPy array up to this many pixels, and a lazy array past it.
_IN_MEMORY = 256 * 10**6


class Study(Editing):
    """Slides, their classes, examples, corrections and ROIs, and the results, in one folder.

    Every change is on disk when the call returns. One program at a time can change a study.

    Examples
    --------
    >>> import tempfile, tifffile, napari_hueseg as hs
    >>> folder, section = tempfile.mkdtemp(), hs.samples.bone_section(size=256)
    >>> _ = tifffile.imwrite(f"{folder}/a.tif", section.image)
    >>> study = hs.Study.open(f"{folder}/study")
    >>> name = study.add(f"{folder}/a.tif", pixel_size=2, animal="m1", group="sham")
    >>> study.mark(name, section.truth, names=("bone", "osteoid", "other"))
    >>> [row["animal"] for row in study.measure()]
    ['m1']
    """

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.teacher = Teacher(store, self._surveyed)
        self._opened: LRUCache[object, Opened] = LRUCache(2)
        self._opening, self._measuring, self._writing = (threading.Lock() for _ in range(3))

    @classmethod
    def open(cls, folder: AnyPath) -> Study:
        """Open a study, or a results folder of 0.1.0, or start a study if there is none."""
        path = Path(folder).resolve()
        if path.name == HEADER:
            path = path.parent
        if path.exists() and not path.is_dir():
            raise HuesegError(f"{path.name} is a file, and a study is a folder. Name a folder.")
        store = Store(path)
        if not (path / HEADER).exists():
            with store.changing():
                if not (path / HEADER).exists():
                    migration.start(store)
            store = Store(path)
        store.refresh()
        return cls(store)

    def __repr__(self) -> str:
        return f"<Study of {len(self.store.entries)} slides in {self.folder}>"

    @property
    def recipe(self) -> Recipe:
        """What the given recipe and the examples on all slides teach together."""
        self.store.refresh()
        return load_recipe(self.store.data, self.teacher.teach().revision)

    def use_recipe(self, recipe: Recipe | AnyPath) -> None:
        """Start from a recipe that was taught elsewhere. The study's examples are added to it."""
        recipe = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe)
        with self.store.changing():
            if digest(recipe.to_json().encode()) == self.teacher.last().revision:
                return  # it is the study's own, which holds its examples already
            header, ids = with_classes(self.store.header, recipe.names, recipe.roles)
            roles = dict(zip(ids, recipe.roles, strict=True))
            classes = [
                changed(c, role=roles.get(c.id, "none" if c.role in recipe.roles else c.role))
                for c in header.classes
            ]
            given = Given(revision=keep_recipe(self.store, recipe), ids=tuple(ids))
            if header.given is None or header.given.revision != given.revision:
                settings = changed(header.settings, cleanup=None)
                header = changed(header, classes=classes, given=given, settings=settings)
                self.store.save(header=header)

    def read_sheet(self, path: AnyPath) -> list[str]:
        """Take animals, groups and any further columns from a CSV file with a row for each slide.

        Returns
        -------
        list of str
            Notes on rows that match no slide, and on slides that have no row.
        """
        with self.store.changing():
            slides, notes = sheet.read(Path(path), self.store)
            self.describe(slides)
        return notes

    def accept(self, name: str) -> None:
        """Keep a slide's mask as it is now, whatever is taught later, until ``reopen``."""
        with self.store.owned():
            self.change(name, accepted=self.update(name).mask.key)

    def reopen(self, name: str) -> None:
        """Let an accepted slide follow the recipe again. Its corrections stay."""
        self.change(name, accepted="")

    def measure(self, scheduler: str | None = None) -> list[Row]:
        """Redo what is out of date, and write the tables, the masks, the recipe and the report.

        Parameters
        ----------
        scheduler
            The address of a dask.distributed scheduler whose workers see the same paths.

        Returns
        -------
        list of dict
            ``table()``. A slide that cannot be measured has a ``failed`` row.
        """
        return run.measure(self, scheduler)

    def table(self, by: str = "slide") -> list[Row]:
        """The results by "slide", "animal" or "group".

        Returns
        -------
        list of dict
            A row for each ROI, with slides in the order added. A slide that has changed since it
            was measured has the status ``check`` until ``measure`` is called.
        """
        return table.rows(self.standings(), self.store.header, by)

    def labels(self, name: str) -> AnyArray:
        """A slide's mask with its corrections, brought up to date first.

        Returns
        -------
        (H, W) uint8
            At the image's size, and lazy for a large slide. Label i is ``classes[i - 1]``.
        """
        result, job = self.update(name), self.job(name)
        shape = result.mask.shape or (self._shape(name) if job.image.exists() else None)
        working = read_labels(job.labels_file(result.mask.file))[0]
        full = working if shape in (None, working.shape) else nearest(working, shape)
        labels = self.store.paint(job.entry.corrections).over(full)
        return np.asarray(labels) if labels.size <= _IN_MEMORY else labels

    def thickness(self, name: str, of: str = "bone") -> LazyArray:
        """The local thickness of a class on a slide.

        Returns
        -------
        (h, w) float32
            At the working resolution, in µm, or in pixels if there is no pixel size.
        """
        return details.thickness(self, name, of)

    def objects(self, name: str, of: str = "bone") -> list[Row]:
        """A class's objects in a slide's ROIs, largest first. Fat is split into its cells.

        Returns
        -------
        list of dict
            As from ``measure_objects``, with places in full-resolution pixels.
        """
        return details.objects(self, name, of)

    def save_mask(self, name: str, path: AnyPath) -> None:
        """Save a slide's corrected mask at the working resolution, as ``save_labels`` does."""
        result, job = self.update(name), self.job(name)
        refuse_overwriting(path, [job.image])
        labels = read_labels(job.labels_file(result.file))[0]
        save_labels(
            path, labels, job.header.names, result.pixel_size, image_shape=result.mask.shape
        )

    def export_rois(self, name: str, path: AnyPath) -> None:
        """Save the areas that are measured on a slide, and its exclusions, for QuPath."""
        job = self.job(name)
        refuse_overwriting(path, [job.image])
        slide, section = self.opened(job).surveyed(job)
        pieces, artefacts = found_areas(section, slide.levels[0].shape)
        uncut = changed(job.entry, exclusions=())
        rois = areas_to_measure(uncut, job.header.settings, pieces, (), slide.pixel_size)
        exclusions = [*job.entry.exclusions, *(artefacts if job.entry.skip_artefacts else ())]
        save_rois(path, *([Roi(a.name, a.geometry) for a in areas] for areas in (rois, exclusions)))

    def update(self, name: str) -> SlideResult:
        """Bring one slide's result up to date."""
        job = self.job(name)
        if job.earlier and job.is_current() and job.labels_file(job.earlier.mask.file).exists():
            return job.earlier
        with self.store.owned():
            job = self.taught_job(name)
            try:
                result = job.earlier if job.earlier and job.is_current() and job.is_done() else None
                result = result or analyse(job, self.opened(job))
            except Exception as error:
                self.record(job, describe(error))
                raise
            self.record(job, result)
            return result

    def job(self, name: str) -> Job:
        """A slide with all that its result depends on."""
        return self._job(self.entry(name), self.teacher.current())

    def taught_job(self, name: str) -> Job:
        """The same after teaching, unless the slide is accepted and has no need of it."""
        if not self.entry(name).accepted:
            return self._job(self.entry(name), self.teacher.teach())
        return self.job(name)

    def jobs(self) -> list[Job]:
        self.store.refresh()
        taught = self.teacher.current()
        return [self._job(entry, taught) for entry in self.store.entries.values()]

    def standings(self) -> list[Standing]:
        """How each slide stands, in the order added."""
        return [Standing.of(job, self.store.state(job.entry.name)) for job in self.jobs()]

    def opened(self, job: Job) -> Opened:
        """A job's slide. The last two stay open, for the next stroke."""
        attached = self.attached.get(job.entry.name)
        stamp = not attached and job.image.exists() and stamp_of(job.image)
        with self._opening:
            key = job.image, job.entry.scene, attached, stamp
            return self._opened.setdefault(key, Opened(job, attached))

    def record(self, job: Job, outcome: SlideResult | str) -> None:
        """Keep a job's result, or its error, unless the slide has changed in the meantime."""
        with self.store.changing():
            entry = self.store.entries.get(job.entry.name)
            if entry and self._job(entry, job.taught).key == job.key:
                outputs.record(self.store, job, outcome)

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """For a run over all slides, of which there is one at a time."""
        if not self._measuring.acquire(blocking=False):
            raise HuesegError("The study is being measured already. Wait until that has finished.")
        try:
            with self.store.owned():
                yield
        finally:
            self._measuring.release()

    def write_tables(self, extra: Sequence[Row] = ()) -> list[Row]:
        """Write the recipe and the tables as they stand, and return the one by slide."""
        with self.store.owned(), self._writing:
            return outputs.write_tables(
                self.store, self.standings(), self.teacher.last().revision, extra
            )

    def _job(self, entry: SlideEntry, taught: Taught | None) -> Job:
        store = self.store
        tracing = path_of(entry.tracing, store.folder) if entry.tracing else None
        image, earlier = path_of(entry.image, store.folder), store.state(entry.name).result
        return Job(store.data, image, tracing, entry, store.header, taught, earlier)

    def _surveyed(self, entry: SlideEntry) -> tuple[Slide, Section]:
        job = self._job(entry, None)
        return self.opened(job).surveyed(job)

"""``Study``: the one owner of a user's work, for the widgets, the API and the command."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_hueseg.assays.results import Measurements
from napari_hueseg.classify.recipe import Recipe
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import refuse_overwriting, write_bytes
from napari_hueseg.core.types import AnyArray, AnyPath
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.resample import nearest
from napari_hueseg.io.labels.saving import save_labels
from napari_hueseg.io.tables import Row
from napari_hueseg.study import details, migration, tables
from napari_hueseg.study.commands.marks import MarkCommands
from napari_hueseg.study.commands.records import with_classes, with_roles
from napari_hueseg.study.folder import HEADER
from napari_hueseg.study.keys import digest
from napari_hueseg.study.model import Given, changed
from napari_hueseg.study.publishing import Publisher, pictures_of
from napari_hueseg.study.report.pictures import Overlay, Pictures
from napari_hueseg.study.run import Runner
from napari_hueseg.study.snapshot import Snapshot
from napari_hueseg.study.stages import teaching
from napari_hueseg.study.stages.labels import extraction, stored_labels
from napari_hueseg.study.stages.opened import CHANGED
from napari_hueseg.study.store import Store

#: ``labels`` gives a NumPy array up to this many pixels, and a lazy array past it.
_IN_MEMORY = 256 * 10**6


class Study(MarkCommands):
    """Slides, their classes, dabs, corrections and ROIs, and the results, in one folder.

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
        self.runner, self.publisher = Runner(self.state), Publisher(self.state)
        self.replaced_marks = set()

    @classmethod
    def open(cls, folder: AnyPath) -> Study:
        """Open a study of any release, or start one if there is none."""
        path = Path(folder).resolve()
        if path.name == HEADER:
            path = path.parent
        if path.exists() and not path.is_dir():
            raise HuesegError(f"{path.name} is a file, and a study is a folder. Name a folder.")
        migration.bring_up_to_date(store := Store(path))
        store.refresh()
        return cls(store)

    def __repr__(self) -> str:
        return f"<Study of {len(self.store.entries)} slides in {self.folder}>"

    def snapshot(self) -> Snapshot:
        """The study as it stands, with its slides' files as they are now."""
        self.state.look()
        return self.state.snapshot()

    @property
    def recipe(self) -> Recipe:
        """What the given recipe and the dabs on all slides teach together."""
        self.store.refresh()
        self.runner.teach()
        if (plan := self.state.teaching().plan) is None:
            raise teaching.NoRecipe
        return teaching.recipe_of(self.store.folder, plan)

    def use_recipe(self, recipe: Recipe | AnyPath) -> None:
        """Start from a recipe that was taught elsewhere. The study's dabs are added to it."""
        recipe = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe)
        content, folder = recipe.to_json().encode(), self.store.folder
        with self.store.changing():
            header, plan, revision = self.store.header, self.state.teaching().plan, digest(content)
            is_own = plan is not None and teaching.recipe_of(folder, plan) == recipe
            if not is_own and (header.given is None or header.given.revision != revision):
                header, ids = with_classes(header, recipe.names, recipe.roles)
                header = with_roles(header, dict(zip(ids, recipe.roles, strict=True)))
                write_bytes(folder.recipe_file(revision), content)
                given = Given(revision=revision, ids=tuple(ids))
                settings = changed(header.settings, cleanup=None)
                self.store.save(header=changed(header, given=given, settings=settings))

    def accept(self, name: str, key: str | None = None) -> None:
        """Keep a slide's mask as it is, whatever is taught later, until ``reopen``.

        ``key`` names the mask that the user saw. By default the slide is brought up to date.
        """
        folder = self.store.folder
        if (mask := folder.derived.mask(key) if key else None) is None:
            mask = self.runner.update(name)[1].mask
        with self.store.changing():
            inputs = self.state.inputs(name)
            if inputs.has_changed:
                raise HuesegError(CHANGED)
            is_of_slide = mask.key == inputs.entry.accepted or mask.key.startswith(inputs.areas_key)
            if mask.key != (key or mask.key) or not is_of_slide:
                raise HuesegError("The mask has changed since it was drawn. Look at the new one.")
            folder.accepted.copy_mask(mask, folder.derived)
            is_blind = self.store.header.settings.blind
            self.change(name, accepted=mask.key, accepted_blind=is_blind, image=inputs.image)
        self.runner.update(name)

    def reopen(self, name: str) -> None:
        """Let an accepted slide follow the recipe again. Its corrections stay."""
        self.change(name, accepted="", accepted_blind=False)

    def measure(self, scheduler: str | None = None, *, extra: Sequence[Row] = ()) -> list[Row]:
        """Redo what is out of date, and write the tables, the masks, the recipe and the report.

        Parameters
        ----------
        scheduler
            The address of a dask.distributed scheduler whose workers see the same paths.
        extra
            Further rows for the table by slide, this time only.

        Returns
        -------
        list of dict
            ``table()``. A slide that cannot be measured has a ``failed`` row.
        """
        with self.store.locked():
            if not self.slides and not extra:
                raise HuesegError("The study has no slide. Add some first.")
            try:
                self.runner.update_all(scheduler)
            except teaching.NoRecipe:
                raise
            except HuesegError:  # such as a cluster that has failed: its finished slides are kept
                with suppress(HuesegError):
                    self.publisher.write(extra=extra)
                raise
            if self.publisher.write(extra=extra):
                self.publisher.tidy(self.replaced_marks)
            return tables.rows(self.state.snapshot(), "slide", extra)

    def table(self, by: str = "slide") -> list[Row]:
        """The results by "slide", "animal" or "group".

        Returns
        -------
        list of dict
            A row for each ROI, with slides in the order added. A slide that has changed since it
            was measured has the status ``check`` until ``measure`` is called.
        """
        return tables.rows(self.snapshot(), by)

    def write_outputs(self) -> None:
        """Write the tables, the workbook and the report as they stand, without measuring."""
        self.publisher.write()

    def output_path(self, usual: str) -> Path:
        """Where an output is, which is elsewhere than usual if the user has a file of that name."""
        return self.folder / self.store.header.outputs.get(usual, usual)

    def labels(self, name: str) -> AnyArray:
        """A slide's mask with its corrections, brought up to date first.

        Returns
        -------
        (H, W) uint8
            At the image's size, and lazy for a large slide. Label i is ``classes[i - 1]``.
        """
        job, result = self.runner.update(name)
        shape = result.mask.shape or (job.inputs.image and job.inputs.image.shape)
        working = stored_labels(self.store.folder, result.mask.content)[0]
        full = working if shape in (None, working.shape) else nearest(working, shape or ())
        labels = self.store.folder.paint(job.inputs.entry.marks.corrections).over(full)
        return np.asarray(labels) if labels.size <= _IN_MEMORY else labels

    def save_mask(self, name: str, path: AnyPath) -> None:
        """Save a slide's corrected mask at the working resolution, as ``save_labels`` does."""
        job, result = self.runner.update(name)
        refuse_overwriting(path, [job.inputs.found.path])
        labels, names = stored_labels(self.store.folder, result.content)[0], job.inputs.header.names
        save_labels(path, labels, names, result.pixel_size, image_shape=result.mask.shape)

    def export_rois(self, name: str, path: AnyPath) -> None:
        """Save the areas that are measured on a slide, and its exclusions, for QuPath."""
        details.export_rois(self.runner, name, path)

    def thickness(self, name: str, of: str = "bone") -> LazyArray:
        """The local thickness of a class on a slide.

        Returns
        -------
        (h, w) float32
            At the working resolution, in µm, or in pixels if there is no pixel size.
        """
        return details.thickness(self.runner, name, of)

    def objects(self, name: str, of: str = "bone") -> list[Row]:
        """A class's objects in a slide's ROIs, largest first. Fat is split into its cells.

        Returns
        -------
        list of dict
            As from ``measure_objects``, with places in full-resolution pixels.
        """
        return details.objects(self.runner, name, of)

    def cells(self, name: str) -> list[Row]:
        """A slide's cells with the user's clicks, as from ``Extraction.cells``."""
        return details.cells(self.runner, name)

    def as_traced(self, name: str) -> dict[str, Measurements]:
        """The indices of a slide's tracing of bone in each ROI. No recipe is needed."""
        return details.as_traced(self.runner, name)

    def uncertainty(self, name: str) -> LazyArray:
        """(h, w) float32: 0 where the recipe is sure of a slide's class, and up to 1."""
        self.runner.teach()
        job = self.state.job(name)
        return extraction(job, self.runner.opened(job.inputs)).lazy_uncertainty

    def overlay(self, name: str) -> Overlay:
        """A slide and its mask, for a figure."""
        return details.overlay(self.runner, name)

    def pictures(self, name: str) -> Pictures:
        """The report's pictures of a slide."""
        return pictures_of(self.store.folder, self.state.snapshot(), name)

"""What the user draws on a slide: dabs, corrections, ROIs, clicks and strokes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.roles import Role
from napari_hueseg.core.types import AnyArray, AnyPath
from napari_hueseg.image.marks import Marks
from napari_hueseg.io.labels.masks import read_mask
from napari_hueseg.io.labels.saving import save_labels
from napari_hueseg.io.rois.files import find_roi_file, read_annotations
from napari_hueseg.io.slides.opening import stem
from napari_hueseg.study.commands.records import AnyArea, as_areas, moved_onto, with_classes
from napari_hueseg.study.commands.settings import SettingCommands
from napari_hueseg.study.keys import digest
from napari_hueseg.study.model import ROIS_UNUSABLE, Header, SlideEntry, SlideMarks, changed
from napari_hueseg.study.places import place_of, shown
from napari_hueseg.study.stages.opened import CHANGED, check_readable

type Brush = Literal["dabs", "corrections"]


class MarkCommands(SettingCommands):
    """The part of ``Study`` that holds marks. They remember the image that they were made on."""

    #: Files of marks that this program has replaced. No others are ever deleted.
    replaced_marks: set[str]

    def mark(
        self,
        name: str,
        examples: AnyArray,
        names: Sequence[str] = ("bone", "other"),
        roles: Sequence[Role] | None = None,
    ) -> None:
        """Add dabs to those that a slide has. The recipe learns from every slide's.

        Parameters
        ----------
        examples : (H, W) integers
            At the image's size. 0 is unmarked and i is ``names[i - 1]``.
        roles
            Of classes that are new to the study. By default "bone", "osteoid", "fat" and "other"
            have their roles, and no other name is taken for bone.
        """
        self._paint_whole(name, "dabs", examples, names, roles)

    def correct(self, name: str, labels: AnyArray, names: Sequence[str] | None = None) -> None:
        """Paint over a slide's mask. Corrections stay whatever is taught later.

        Parameters
        ----------
        labels : (H, W) integers
            At the image's size. 0 leaves a pixel as it is, and i is ``names[i - 1]``.
        names
            By default the study's classes, as in ``labels``.
        """
        names = names or [c.name for c in self.classes] or ("bone", "other")
        self._paint_whole(name, "corrections", labels, names, None)

    def paint(
        self,
        name: str,
        brush: Brush,
        grid: tuple[int, ...],
        stroke: Marks,
        header: Header | None = None,
    ) -> None:
        """Add a stroke of class ids, drawn on an (h, w) grid over the image. Label 0 erases."""
        with self.store.changing():
            folder, known = self.store.folder, len((header or self.store.header).classes)
            if (top := stroke.labels.max(initial=0)) > known:
                raise HuesegError(f"Label {top} has no name. Add a class for it first.")
            if self.state.inputs(name).has_changed:
                raise HuesegError(CHANGED)
            paint = folder.paint(getattr(self.entry(name).marks, brush)).with_stroke(grid, stroke)
            self.store.save(self._marked(name, {brush: folder.keep_paint(paint)}), header=header)

    def set_marks(self, name: str, **fields: object) -> None:
        """Replace some of a slide's marks, by the names of the fields of ``SlideMarks``."""
        with self.store.changing():
            entry = self._marked(name, fields)
            self.store.save(changed(entry, roi_problem=None) if "rois" in fields else entry)

    def clear_examples(self, name: str) -> None:
        self.set_marks(name, dabs="")

    def clear_corrections(self, name: str) -> None:
        self.set_marks(name, corrections="")

    def set_rois(
        self,
        name: str,
        rois: Iterable[AnyArea] | AnyArea | None,
        exclusions: Iterable[AnyArea] | None = None,
    ) -> None:
        """Replace a slide's ROIs, and its exclusions if any are given.

        Shapes are (x, y) in full-resolution pixels. With no ROI, the section is measured.
        """
        fields = {"rois": as_areas(rois, "ROI")}
        if exclusions is not None:
            fields["exclusions"] = as_areas(exclusions, "exclusion")
        self.state.look(name)
        self.set_marks(name, **fields)

    def import_rois(self, names: Sequence[str], folder: Path) -> None:
        """Give slides the ROIs of their files in a folder. Edits stay while a file is unchanged."""
        self.state.look()
        images = {job.name: job.inputs.found.path for job in self.state.jobs()}
        stems = Counter((stem(image), self.entry(name).scene) for name, image in images.items())
        for name in names:
            entry, image = self.entry(name), images[name]
            try:
                file = find_roi_file(folder, image, entry.scene)
                if file is None and not entry.marks.rois:
                    text = f"There is no {shown(stem(image))}.geojson, so the whole section was"
                    problem = Flag("roi-file-missing", f"{text} measured. Draw its ROI.")
                    self.change(name, roi_problem=problem)
                elif file and (content := digest(file.read_bytes())) != entry.roi_file:
                    self.set_rois(name, *read_annotations(file, image, entry.scene))
                    text = f"Another image has the same name, so {shown(file.name)} may be its."
                    is_shared = stems[stem(image), entry.scene] > 1
                    twin = Flag("roi-file-shared", text) if is_shared else None
                    self.change(name, roi_file=content, roi_problem=twin)
            except HuesegError as error:
                self.change(name, roi_file="", roi_problem=Flag(ROIS_UNUSABLE, shown(str(error))))

    def set_tracing(self, name: str, path: AnyPath | AnyArray | None) -> None:
        """Compare a slide's mask with a traced one, in a file or not. None stops doing so."""
        if path is not None and not isinstance(path, str | PathLike):
            save_labels(file := self.folder / "tracings" / f"{self.entry(name).name}.ome.tif", path)
            path = file
        if path is not None:
            with reading(Path(path)):
                traced, shape = read_mask(path).shape, self._shape(name)
                if abs(traced[0] * shape[1] / (traced[1] * shape[0]) - 1) > 0.02:
                    raise HuesegError(f"its shape {traced} does not fit the slide's {shape}.")
        self.set_marks(name, tracing=path and place_of(Path(path), self.folder))

    def keep_marks(self, name: str) -> None:
        """Move a slide's marks onto the new image in its file, scaled to that image's size."""
        self.state.look(name)
        with self.store.changing():
            if (inputs := self.state.inputs(name)).has_changed and inputs.found.sighting:
                self.store.save(moved_onto(inputs.entry, inputs.found.sighting.image))

    def drop_marks(self, name: str) -> None:
        """Take the new image in a slide's file as it is, without the work done on the old one."""
        self.state.look(name)
        with self.store.changing():
            if (inputs := self.state.inputs(name)).has_changed and inputs.found.sighting:
                image = inputs.found.sighting.image
                fields = {"marks": SlideMarks(), "accepted": "", "roi_file": "", "width": None}
                is_resized = inputs.image is not None and inputs.image.shape != image.shape
                size = None if is_resized else inputs.entry.pixel_size
                self.change(name, image=image, pixel_size=size, **fields)

    def _marked(self, name: str, fields: dict[str, object]) -> SlideEntry:
        """A slide's entry with other marks. Those of two images are never mixed."""
        inputs, none = self.state.inputs(name), SlideMarks()
        entry, image, marks = inputs.entry, inputs.image, changed(inputs.entry.marks, **fields)
        if inputs.has_changed and inputs.found.sighting and changed(none, **fields) != none:
            if marks != changed(none, **fields) or entry.accepted:
                raise HuesegError(CHANGED)
            image = inputs.found.sighting.image
        self.replaced_marks |= {entry.marks.dabs, entry.marks.corrections} - {""}
        return changed(entry, marks=marks, image=image)

    def _paint_whole(
        self,
        name: str,
        brush: Brush,
        labels: AnyArray,
        names: Sequence[str],
        roles: Sequence[Role] | None,
    ) -> None:
        shape = self._shape(name)
        labels = labels if hasattr(labels, "dtype") else np.asarray(labels)
        if tuple(labels.shape) != shape or labels.dtype.kind not in "biu":
            raise HuesegError(
                f"The {brush} must be integers of the image's shape {shape}, "
                f"not {labels.dtype} of shape {tuple(labels.shape)}."
            )
        marks = Marks.of(labels)
        if len(strays := marks.labels[(marks.labels < 0) | (marks.labels > len(names))]):
            raise HuesegError(
                f"The {brush} use label {strays[0]}, but only {len(names)} are named."
            )
        with self.store.changing():
            header, ids = with_classes(self.store.header, names, roles)
            stroke = marks._replace(labels=np.array([0, *ids], np.uint8).take(marks.labels))
            self.paint(name, brush, shape, stroke, header)

    def _shape(self, name: str) -> tuple[int, ...]:
        self.state.look(name)
        if (inputs := self.state.inputs(name)).image is None or inputs.has_changed:
            check_readable(inputs)
        assert inputs.image is not None
        return inputs.image.shape

"""The changes that a user makes to a study. Each is on disk when the call returns."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import shapely

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.roles import Role, roles_by_name
from napari_hueseg.core.types import AnyArray, AnyPath, PixelSize
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.polygons import Roi, area_of
from napari_hueseg.io.slides.opening import open_image, read_mask
from napari_hueseg.study.model import (
    MAX_CLASSES,
    Area,
    Header,
    Settings,
    TissueClass,
    changed,
    checked,
)
from napari_hueseg.study.places import folded, place_of
from napari_hueseg.study.slides import Slides, checked_size
from napari_hueseg.study.table import check_column

#: A ROI as ``read_rois`` gives it, a (name, shape) pair, a bare Shapely shape, or an ``Area``.
type AnyArea = Roi | tuple[str, shapely.Geometry] | shapely.Geometry | Area


class Editing(Slides):
    """The part of ``Study`` that holds classes, marks, ROIs and settings."""

    @property
    def classes(self) -> tuple[TissueClass, ...]:
        """Label i of the study's masks is ``classes[i - 1]``."""
        self.store.refresh()
        return self.store.header.classes

    @property
    def settings(self) -> Settings:
        self.store.refresh()
        return self.store.header.settings

    def configure(self, **settings: object) -> None:
        """Change what holds for every slide, by the names of the fields of ``Settings``."""
        with self.store.changing():
            header = self.store.header
            self.store.save(header=changed(header, settings=changed(header.settings, **settings)))

    def add_classes(self, names: Sequence[str], roles: Sequence[Role] | None = None) -> list[int]:
        """Add those of these classes that the study lacks, and return the id of each."""
        with self.store.changing():
            header, ids = with_classes(self.store.header, names, roles)
            self.store.save(header=header)
            return ids

    def set_class(self, name: str, *, role: Role | None = None, new_name: str = "") -> None:
        """Give a class a role, which any other class loses, or another name."""
        with self.store.changing():
            header = self.store.header
            if name not in header.names:
                raise HuesegError(f"The study has no class called {name!r}.")
            classes = [
                changed(c, role=role or c.role, name=new_name or name)
                if c.name == name
                else changed(c, role="none" if c.role == role else c.role)
                for c in header.classes
            ]
            given = (
                changed(header.given, roles_chosen=True) if header.given and role else header.given
            )
            self.store.save(header=changed(header, classes=classes, given=given))

    def mark(
        self,
        name: str,
        examples: AnyArray,
        names: Sequence[str] = ("bone", "other"),
        roles: Sequence[Role] | None = None,
    ) -> None:
        """Add examples to those that a slide has. The recipe learns from every slide's.

        Parameters
        ----------
        examples : (H, W) integers
            At the image's size. 0 is unmarked and i is ``names[i - 1]``.
        roles
            Of classes that are new to the study. By default "bone", "osteoid", "fat" and "other"
            have their roles, and no other name is taken for bone.
        """
        self._paint_whole(name, "examples", examples, names, roles)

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
        kind: str,
        grid: tuple[int, ...],
        stroke: Marks,
        header: Header | None = None,
    ) -> None:
        """Add a stroke of class ids to the "examples" or the "corrections". Label 0 erases."""
        with self.store.changing():
            entry, known = self.entry(name), len((header or self.store.header).classes)
            if (top := stroke.labels.max(initial=0)) > known:
                raise HuesegError(f"Label {top} has no name. Add a class for it first.")
            paint = self.store.paint(getattr(entry, kind)).with_stroke(grid, stroke)
            entry = changed(entry, **{kind: self.store.keep_paint(paint)})
            if entry.examples and not entry.taught:
                entry = changed(
                    entry, taught=max(e.taught for e in self.store.entries.values()) + 1
                )
            self.store.save(entry, header=header)

    def clear_examples(self, name: str) -> None:
        self.change(name, examples="", taught=0)

    def clear_corrections(self, name: str) -> None:
        self.change(name, corrections="")

    def set_rois(
        self,
        name: str,
        rois: Iterable[AnyArea] | AnyArea | None,
        exclusions: Iterable[AnyArea] | None = None,
    ) -> None:
        """Replace a slide's ROIs, and its exclusions if any are given.

        Shapes are (x, y) in full-resolution pixels. With no ROI, the section is measured.
        """
        fields: dict[str, object] = {"rois": _areas(rois, "ROI"), "roi_problem": None}
        if exclusions is not None:
            fields["exclusions"] = _areas(exclusions, "exclusion")
        self.change(name, **fields)

    def set_pixel_size(self, name: str | None, pixel_size: PixelSize) -> None:
        """Micrometres for one slide, or with no name for all. A size of None is the file's own."""
        if name is not None:
            return self.change(name, pixel_size=checked_size(pixel_size), width=None)
        with self.store.changing():
            header = self.store.header
            settings = changed(header.settings, pixel_size=checked_size(pixel_size))
            entries = [changed(e, pixel_size=None, width=None) for e in self.store.entries.values()]
            return self.store.save(*entries, header=changed(header, settings=settings))

    def set_tracing(self, name: str, path: AnyPath | None) -> None:
        """Compare a slide's mask with a traced one in a file, or with None stop doing so."""
        if path is not None:
            with reading(Path(path)):
                traced, shape = read_mask(path).shape, self._shape(name)
                if abs(traced[0] * shape[1] / (traced[1] * shape[0]) - 1) > 0.02:
                    raise HuesegError(f"its shape {traced} does not fit the slide's {shape}.")
        self.change(name, tracing=path and place_of(Path(path), self.folder))

    def describe(self, slides: Mapping[str, Mapping[str, object]]) -> None:
        """Set the "animal", "group", "pixel_size" or any columns of your own, by slide.

        An empty text clears a cell. All slides are saved together.
        """
        with self.store.changing():
            entries = []
            for name, cells in slides.items():
                entry, fields = self.entry(name), dict(cells)
                columns = {key: _text(fields.pop(key)) for key in cells if key not in _FIELDS}
                for column in columns:
                    check_column(column)
                fields |= {key: _text(fields[key]) for key in _FIELDS[:2] if key in fields}
                entries.append(changed(entry, **fields, columns=entry.columns | columns))
            self.store.save(*entries)

    def _paint_whole(
        self,
        name: str,
        kind: str,
        labels: AnyArray,
        names: Sequence[str],
        roles: Sequence[Role] | None,
    ) -> None:
        shape = self._shape(name)
        labels = labels if hasattr(labels, "dtype") else np.asarray(labels)
        if tuple(labels.shape) != shape or labels.dtype.kind not in "biu":
            raise HuesegError(
                f"The {kind} must be integers of the image's shape {shape}, "
                f"not {labels.dtype} of shape {tuple(labels.shape)}."
            )
        marks = Marks.of(labels)
        if len(strays := marks.labels[(marks.labels < 0) | (marks.labels > len(names))]):
            raise HuesegError(f"The {kind} use label {strays[0]}, but only {len(names)} are named.")
        with self.store.changing():
            header, ids = with_classes(self.store.header, names, roles)
            stroke = marks._replace(labels=np.array([0, *ids], np.uint8).take(marks.labels))
            self.paint(name, kind, shape, stroke, header)

    def _shape(self, name: str) -> tuple[int, ...]:
        entry, result = self.entry(name), self.store.state(name).result
        if not self.path(name).exists() and result and result.mask.shape:
            return result.mask.shape
        slide = self.attached.get(name) or open_image(self.path(name), entry.scene)
        return tuple(slide.levels[0].shape[:2])


_FIELDS = ("animal", "group", "pixel_size")


def with_classes(
    header: Header, names: Sequence[str], roles: Sequence[Role] | None
) -> tuple[Header, list[int]]:
    """A header that has these classes, and the id of each. A role that is taken stays so."""
    if isinstance(names, str) or len(set(map(folded, names))) < len(names):
        raise HuesegError("Give each class a name of its own, such as ('bone', 'other').")
    if roles is not None and len(roles) != len(names):
        raise HuesegError(f"Give a role for each of the {len(names)} classes.")
    classes = {folded(c.name): c for c in header.classes}
    for name, role in zip(names, roles or roles_by_name(names), strict=True):
        if folded(name) not in classes:
            if len(classes) == MAX_CLASSES:
                raise HuesegError(f"A study holds up to {MAX_CLASSES} classes.")
            is_taken = any(c.role == role for c in classes.values())
            classes[folded(name)] = checked(
                TissueClass,
                id=len(classes) + 1,
                name=name,
                role="none" if is_taken else role,
                colour=class_colours(len(classes) + 1)[-1].tolist(),
            )
    ids = [classes[folded(name)].id for name in names]
    return changed(header, classes=tuple(classes.values())), ids


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _areas(given: Iterable[AnyArea] | AnyArea | None, default: str) -> tuple[Area, ...]:
    items = [given] if isinstance(given, Roi | Area | shapely.Geometry) else given or []
    found = []
    for number, item in enumerate(items.items() if isinstance(items, Mapping) else items, 1):
        if isinstance(item, shapely.Geometry):
            item = Roi(f"{default} {number}", item)
        if isinstance(item, tuple) and isinstance(item[-1], shapely.Geometry):
            if (area := area_of(item[1])).is_empty:
                raise HuesegError(f"{item[0]} encloses no area.")
            item = Area.of(item[0], area)
        if not isinstance(item, Area):
            raise HuesegError("Give ROIs as read_rois returns them, or as Shapely polygons.")
        found.append(item)
    return tuple(found)

"""Changed copies of a study's records. Nothing here reads or writes a file."""

import math
from collections.abc import Iterable, Mapping, Sequence

import shapely

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import REPEATABLE, Role, roles_by_name
from napari_hueseg.fluorescence import finding
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.image.polygons import Roi, area_of
from napari_hueseg.image.slide import scaled
from napari_hueseg.io.sheets import SheetRow
from napari_hueseg.study.model import (
    MAX_CLASSES,
    Area,
    Header,
    ImageId,
    SlideEntry,
    TissueClass,
    changed,
    checked,
)
from napari_hueseg.study.places import folded

#: A ROI as ``read_rois`` gives it, a (name, shape) pair, a bare Shapely shape, or an ``Area``.
type AnyArea = Roi | tuple[str, shapely.Geometry] | shapely.Geometry | Area
type Colour = Sequence[int]

#: The background is never outlined, so it leaves the colours that show best to the others.
#: Fluorochrome labels must show on a dark slide, and beside the yellow of bone.
ROLE_COLOURS: dict[Role, tuple[int, int, int]] = {
    "background": (40, 90, 255),
    "first label": (70, 110, 255),
    "second label": (255, 0, 190),
}


def with_classes(
    header: Header,
    names: Sequence[str],
    roles: Sequence[Role] | None = None,
    colours: Sequence[Colour] | None = None,
) -> tuple[Header, list[int]]:
    """A header that has these classes, and the id of each. A role that is taken stays so."""
    if isinstance(names, str) or len(set(map(folded, names))) < len(names):
        raise HuesegError("Give each class a name of its own, such as ('bone', 'other').")
    if roles is not None and len(roles) != len(names):
        raise HuesegError(f"Give a role for each of the {len(names)} classes.")
    classes = {folded(c.name): c for c in header.classes}
    for place, (name, role) in enumerate(zip(names, roles or roles_by_name(names), strict=True)):
        if folded(name) not in classes:
            if len(classes) == MAX_CLASSES:
                raise HuesegError(f"A study holds up to {MAX_CLASSES} classes.")
            is_taken = role not in REPEATABLE and any(c.role == role for c in classes.values())
            role = "none" if is_taken else role
            colour = _free_colour(classes.values(), role) if colours is None else colours[place]
            classes[folded(name)] = checked(
                TissueClass,
                id=len(classes) + 1,
                name=name,
                role=role,
                colour=[int(level) for level in colour],
            )
    ids = [classes[folded(name)].id for name in names]
    return changed(header, classes=tuple(classes.values())), ids


def _free_colour(classes: Iterable[TissueClass], role: Role) -> Colour:
    if role in ROLE_COLOURS:
        return ROLE_COLOURS[role]
    taken = {tissue.colour for tissue in classes}
    colours: list[list[int]] = class_colours(MAX_CLASSES).tolist()
    return next(colour for colour in colours if tuple(colour) not in taken)


def with_roles(header: Header, roles: Mapping[int, Role]) -> Header:
    """With these roles by class id, which other classes lose unless several may have them."""
    taken = set(roles.values()) - REPEATABLE
    classes = [
        changed(c, role=roles.get(c.id, "none" if c.role in taken else c.role))
        for c in header.classes
    ]
    return changed(header, classes=classes)


def with_label_classes(header: Header, entries: Iterable[SlideEntry]) -> Header:
    """With the classes that are found on a fluorescence slide, if any of these is one."""
    if not any(entry.image and entry.image.fluorescence for entry in entries):
        return header
    lacking = {role: name for name, role in finding.CLASSES if role not in header.roles}
    header, ids = with_classes(header, list(lacking.values()), list(lacking))
    return with_roles(header, dict(zip(ids, lacking, strict=True)))


def described(entry: SlideEntry, row: SheetRow) -> SlideEntry:
    """With what a sheet's row says. An empty cell changes nothing."""
    fields = row.model_dump(include={"animal", "group", "factor", "pixel_size", "interval"})
    given = {field: value for field, value in fields.items() if value}
    return changed(entry, **given, columns=entry.columns | row.columns)


def moved_onto(entry: SlideEntry, image: ImageId) -> SlideEntry:
    """With its marks at the same places of another scan of the same field."""
    old = entry.image.shape if entry.image else image.shape
    down, across = image.shape[0] / old[0], image.shape[1] / old[1]

    def areas(shapes: tuple[Area, ...]) -> list[Area]:
        return [
            Area.of(a.name, shapely.transform(a.geometry, lambda xy: xy * (across, down)), a.kind)
            for a in shapes
        ]

    marks = changed(
        entry.marks,
        rois=areas(entry.marks.rois),
        exclusions=areas(entry.marks.exclusions),
        clicks=[changed(c, x=c.x * across, y=c.y * down) for c in entry.marks.clicks],
        strokes=[
            changed(
                stroke,
                points=[(x * across, y * down) for x, y in stroke.points],
                radius=stroke.radius * math.sqrt(down * across),
            )
            for stroke in entry.marks.strokes
        ],
    )
    size = scaled(entry.pixel_size, old, image.shape)
    return changed(entry, image=image, marks=marks, pixel_size=size, accepted="")


def as_areas(given: Iterable[AnyArea] | AnyArea | None, default: str) -> tuple[Area, ...]:
    """Shapes without a name are numbered after the ``default``."""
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

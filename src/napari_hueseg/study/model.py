"""What a study holds of the user's work. Every part is frozen, and a change replaces it."""

import hashlib
from typing import Annotated, Literal, Self

import shapely
from pydantic import Field, StringConstraints, ValidationError, model_validator
from pydantic_core import to_json

from napari_hueseg.classify.cleanup import Cleanup
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.records import Record
from napari_hueseg.core.roles import Role
from napari_hueseg.measure.rois import Band, Box, Inset

VERSION = 1
MAX_CLASSES = 16
#: The codes of a ``roi_problem`` with which a slide cannot be measured.
ROIS_LOST, ROIS_UNUSABLE = "rois-lost", "roi-file-unusable"

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
#: Part of a file's name, which must not lead out of its folder.
Stem = Annotated[str, StringConstraints(pattern=r"^[^/\\:.][^/\\:]*$")]
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]*$")]
Length = Annotated[float, Field(gt=0)]
Size = Length | tuple[Length, Length] | None
AreaKind = Literal["area", "cortex", "band", "inset", "box"]


class TissueClass(Record):
    """A class of the study. Its ``id`` is its label in marks and masks, and never changes."""

    id: int = Field(ge=1)
    name: Annotated[Name, StringConstraints(max_length=100)]
    role: Role
    colour: tuple[int, int, int]


class Area(Record):
    """A shape that the user drew. Shapes of one name make one ROI."""

    name: Name
    #: Well-known text, (x, y) in full-resolution pixels from the image's top-left corner.
    wkt: str = Field(repr=False)
    #: A band, inset or box is made from the shape by the study's rule of that name.
    kind: AreaKind = "area"

    @classmethod
    def of(cls, name: str, geometry: shapely.Geometry, kind: AreaKind = "area") -> Area:
        return checked(cls, name=name, wkt=shapely.to_wkt(geometry, 4), kind=kind)

    @property
    def geometry(self) -> shapely.Geometry:
        return shapely.from_wkt(self.wkt)


class Place(Record):
    """Where a file is. Both paths are kept, so that the study can move with it or without it."""

    relative: str
    absolute: str
    #: In bytes, to tell the file from another of its name.
    size: int

    @property
    def file_name(self) -> str:
        return self.absolute.rpartition("/")[2]


class SlideEntry(Record):
    """One slide, and all that the user has done on it."""

    name: Stem
    #: Its place in the order in which slides were added.
    order: int
    image: Place
    scene: str | None = None
    #: Micrometres that the user typed. They replace the study's and the file's.
    pixel_size: Size = None
    animal: Text = ""
    group: Text = ""
    columns: dict[Name, Text] = Field(default_factory=dict)
    #: The names of the files of marks. Empty if there are none.
    examples: Digest = ""
    corrections: Digest = ""
    #: Its place in the order in which slides were first dabbed on.
    taught: int = 0
    #: With none, the section is measured.
    rois: tuple[Area, ...] = ()
    exclusions: tuple[Area, ...] = ()
    #: Whether the ink and folds that are found are left out, besides ``exclusions``.
    skip_artefacts: bool = True
    #: The content of the file that the ROIs were last read from.
    roi_file: Digest = ""
    #: Why the slide lacks ROIs that it should have. Setting any clears it.
    roi_problem: Flag | None = None
    #: The slide's width in micrometres, if only a results folder of 0.1.0 tells its scale.
    width: Length | None = None
    tracing: Place | None = None
    #: The key of the mask that the user accepted. Empty while the slide is open to change.
    accepted: Digest = ""


class Settings(Record):
    """What holds for every slide of a study."""

    #: Micrometres, in place of what the files say.
    pixel_size: Size = None
    #: The working resolution to teach at. By default a slide is halved to under 100 Mpx.
    downsample: float | None = Field(default=None, ge=1, lt=1e4)
    #: In place of the recipe's own.
    cleanup: Cleanup | None = None
    obliquity: float | None = Field(default=None, ge=1, le=2)
    #: Whether the images are camera fields from inside a section, so that white is marrow.
    fields: bool = False
    #: Whether each piece of a section gets a row of its own.
    pieces: bool = False
    #: The ids of the classes whose local thickness is measured.
    thickness: tuple[int, ...] = ()
    band: Band | None = None
    inset: Inset | None = None
    box: Box | None = None


class Given(Record):
    """A recipe from elsewhere, to which the study's examples are added."""

    revision: Digest
    #: The study's id for each of its classes.
    ids: tuple[int, ...]
    #: Whether the user has chosen a role since, which settles any that the recipe only guessed.
    roles_chosen: bool = False


class Header(Record):
    """The content of ``study.json``."""

    format: Literal["hueseg study"]
    version: Literal[1]
    classes: tuple[TissueClass, ...] = Field(default=(), max_length=MAX_CLASSES)
    settings: Settings = Settings()
    given: Given | None = None

    @model_validator(mode="after")
    def _classes_fit_together(self) -> Self:
        if [c.id for c in self.classes] != list(range(1, len(self.classes) + 1)):
            raise ValueError("classes: their ids must count from 1")
        if len({name.casefold() for name in self.names}) < len(self.names):
            raise ValueError("classes: each needs a name of its own")
        if any(self.roles.count(role) > 1 for role in self.roles if role != "none"):
            raise ValueError("classes: two have the same role")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(c.name for c in self.classes)

    @property
    def roles(self) -> tuple[Role, ...]:
        return tuple(c.role for c in self.classes)


EMPTY = Header(format="hueseg study", version=1)


def checked[R: Record](kind: type[R], /, **fields: object) -> R:
    """Make a record, with a message that names the field if it cannot be made."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise HuesegError(fault_of(error)) from None


def changed[R: Record](record: R, /, **fields: object) -> R:
    """A checked copy of a record with some fields replaced."""
    return checked(type(record), **dict(record) | fields)


def fault_of(error: ValidationError) -> str:
    """The first thing that is wrong with a record."""
    fault = error.errors()[0]
    path = [str(part) for part in fault["loc"] if "-" not in str(part) and "[" not in str(part)]
    where = f"{'.'.join(path)}: " if path else ""
    return f"{where}{fault['msg'].removeprefix('Value error, ')}."


def digest(content: bytes) -> str:
    """A short name for some bytes."""
    return hashlib.sha256(content).hexdigest()[:16]


def key_of(*parts: object) -> str:
    """A short name for plain values and records."""
    return digest(to_json(parts))

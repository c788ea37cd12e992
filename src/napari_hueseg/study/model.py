"""What a study holds of the user's work. Every part is frozen, and a change replaces it."""

from typing import Annotated, Literal, Self

import shapely
from pydantic import Field, StringConstraints, ValidationError, model_validator

from napari_hueseg.assays.strokes import SurfaceKind, SurfaceStroke
from napari_hueseg.classify.cleanup import Cleanup
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.records import Record
from napari_hueseg.core.roles import REPEATABLE, Role
from napari_hueseg.io.sheets import SheetRow
from napari_hueseg.measure.cells import CellClick
from napari_hueseg.measure.rois import Band, Box, Inset
from napari_hueseg.study.keys import Key

VERSION = 2
MAX_CLASSES = 16
#: The codes of a ``roi_problem`` with which a slide cannot be measured.
ROIS_LOST, ROIS_UNUSABLE = "rois-lost", "roi-file-unusable"

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
#: Part of a file's name, which must not lead out of its folder.
Stem = Annotated[str, StringConstraints(pattern=r"^[^/\\:.][^/\\:]*$")]
Positive = Annotated[float, Field(gt=0)]
Size = Positive | tuple[Positive, Positive] | None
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


class ImageId(Record):
    """What an image is known by, whatever its file is called."""

    #: Of a fixed sample of its pixels, its shape and its scene.
    key: Key
    #: Whether the key is of the file's bytes instead, as in a study of version 1.
    of_bytes: bool = False
    shape: tuple[int, int]
    #: The micrometres per pixel that its file states.
    stated_size: Size = None
    fluorescence: bool = False


class SlideMarks(Record):
    """All that the user has drawn on one image, in its pixels."""

    #: The keys of the files of brush marks. Empty if there are none.
    dabs: Key = ""
    corrections: Key = ""
    #: With none, the section is measured.
    rois: tuple[Area, ...] = ()
    exclusions: tuple[Area, ...] = ()
    #: Whether the ink and fill that are found are left out, besides ``exclusions``.
    skip_artefacts: bool = True
    clicks: tuple[CellClick, ...] = ()
    strokes: tuple[SurfaceStroke, ...] = ()
    #: The kinds of surface, and the ids of untaught classes, that count as 0 where none is marked.
    scored: tuple[SurfaceKind | int, ...] = ()
    tracing: Place | None = None


class SlideEntry(Record):
    """One slide, and all that the user has done on it."""

    name: Stem
    #: Its place in the order in which slides were added.
    order: int
    file: Place
    scene: str | None = None
    #: The image that the marks were made on. None until its file could be read.
    image: ImageId | None = None
    #: The stem of its file under ``masks``.
    mask_name: Stem
    #: Micrometres that the user typed. They replace the study's and the file's.
    pixel_size: Size = None
    #: The slide's width in micrometres, if only a results folder of 0.1.0 tells its scale.
    width: Positive | None = None
    animal: Text = ""
    group: Text = ""
    #: Its level of a second factor, such as sex.
    factor: Text = ""
    #: The days between its fluorochrome labels, in place of the study's.
    interval: Positive | None = None
    columns: dict[Name, Text] = Field(default_factory=dict)
    marks: SlideMarks = SlideMarks()
    #: The key of the file that the ROIs were last read from.
    roi_file: Key = ""
    #: Why the slide lacks ROIs that it should have. Setting any clears it.
    roi_problem: Flag | None = None
    #: The key of the mask that the user accepted. Empty while the slide is open to change.
    accepted: Key = ""
    accepted_blind: bool = False
    #: Why it is in no animal's or group's figures. Empty if it is in them.
    left_out: Text = ""

    @property
    def has_marks(self) -> bool:
        """Whether any work would be wrong on another image."""
        return bool(self.accepted) or self.marks != _NO_MARKS


_NO_MARKS = SlideMarks()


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
    #: The days between the fluorochrome labels.
    interval: Positive | None = None
    #: The keys of the indices in the group table and the report. By default the usual dozen.
    indices: tuple[Name, ...] = ()
    #: The group that the others are compared with.
    control: Text = ""
    #: Whether the widgets show codes for the slides, in a shuffled order, and no groups.
    blind: bool = False


class Given(Record):
    """A recipe from elsewhere, to which the study's dabs are added."""

    revision: Key
    #: The study's id for each of its classes.
    ids: tuple[int, ...]
    #: Whether the user has chosen a role since, which settles any that the recipe only guessed.
    roles_chosen: bool = False


class Header(Record):
    """The content of ``study.json``."""

    format: Literal["hueseg study"]
    version: Literal[2]
    classes: tuple[TissueClass, ...] = Field(default=(), max_length=MAX_CLASSES)
    settings: Settings = Settings()
    given: Given | None = None
    #: The shape and stated size of the images that ``settings.pixel_size`` was typed for.
    sized_for: tuple[tuple[tuple[int, int], Size], ...] = ()
    #: What the slides are shuffled by while blinded. Empty if the study never was.
    blinding_seed: Key = ""
    #: The rows of the sheets that were read, for slides that are added later.
    sheet: tuple[SheetRow, ...] = ()
    #: The name that each output has, which differs from its usual one if that was taken.
    outputs: dict[Stem, Stem] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _classes_fit_together(self) -> Self:
        if [c.id for c in self.classes] != list(range(1, len(self.classes) + 1)):
            raise ValueError("classes: their ids must count from 1")
        if len({name.casefold() for name in self.names}) < len(self.names):
            raise ValueError("classes: each needs a name of its own")
        if any(self.roles.count(role) > 1 for role in self.roles if role not in REPEATABLE):
            raise ValueError("classes: two have the same role")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(c.name for c in self.classes)

    @property
    def roles(self) -> tuple[Role, ...]:
        return tuple(c.role for c in self.classes)


EMPTY = Header(format="hueseg study", version=2)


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

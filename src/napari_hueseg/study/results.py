"""What a study has worked out for a slide. All of it can be made again but an accepted mask."""

from importlib.metadata import version

from pydantic import Field

from napari_hueseg.core.flags import Flag
from napari_hueseg.core.records import Record
from napari_hueseg.study.model import Area, Digest, Size, Stem

RELEASE = version("napari-hueseg")
#: The folder in which users find each slide's mask.
MASKS = "masks"


class Fingerprint(Record):
    """A slide's files as they were when it was labelled."""

    #: Of their sizes and dates, which is quick to check but changes when they are copied.
    stamp: Digest = ""
    content: Digest = ""


class Mask(Record):
    """The recipe's labels for a slide, before corrections, and what was seen on the way."""

    #: Stands for all that the labels depend on but the pixels.
    key: Digest
    #: The name of the file of labels, which are the ids of the study's classes.
    file: Digest
    #: Stands for the class names and the pixel size that this file states.
    legend: Digest = ""
    fingerprint: Fingerprint
    release: str = RELEASE
    #: The revision of the recipe, and the ids of the classes that it had.
    recipe: Digest
    ids: tuple[int, ...]
    #: (H, W) of the image, and the pixel size that its file states.
    shape: tuple[int, int] | None
    stated_size: Size
    flags: tuple[Flag, ...] = ()
    explanation: str = ""
    #: The section's pieces, and the ink and folds that were found.
    section: tuple[Area, ...] = ()
    artefacts: tuple[Area, ...] = ()
    #: Those of the artefacts' areas that were not labelled.
    skipped: Area | None = None
    #: (x, y) of the dabs that contradict the rest.
    outvoted: tuple[tuple[float, float], ...] = ()
    #: (x, y, worth) of the places where a dab would help most.
    suggestions: tuple[tuple[float, float, float], ...] = ()


class RoiResult(Record):
    """The measurements in one ROI, as sums that can be pooled."""

    area: Area
    sums: dict[str, float]
    flags: tuple[Flag, ...] = ()
    #: The same sums for the user's tracing, and each class's Dice overlap with it.
    traced: dict[str, float] | None = None
    dice: dict[str, float] = Field(default_factory=dict)


class SlideResult(Record):
    """A slide's mask and measurements."""

    #: Stands for all that they depend on but the pixels. The result is current while it matches.
    key: Digest
    mask: Mask
    #: The name of the file of labels with the corrections on top, and the digest of its content.
    file: Digest
    content: Digest
    corrected: bool = False
    #: The name of the file of pictures for the report.
    pictures: Digest = ""
    #: Micrometres per pixel of the labels.
    pixel_size: Size
    rois: tuple[RoiResult, ...]


class SlideState(Record):
    """The content of a slide's file under ``results``."""

    #: The last result that was reached. It stays if a later try fails.
    result: SlideResult | None = None
    error: str = ""
    #: The file under ``masks``, and the content that it may have without having been edited.
    published: Stem | None = None
    contents: tuple[Digest, ...] = ()
    #: A file under ``masks`` that another program has changed.
    edited: Stem | None = None

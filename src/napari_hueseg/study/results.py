"""What a study has worked out for a slide. All of it can be made again but an accepted mask."""

from importlib.metadata import version

from pydantic import Field

from napari_hueseg.classify.cleanup import PixelCleanup
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.records import Record
from napari_hueseg.study.keys import Key
from napari_hueseg.study.model import Area, ImageId, Size, Stem

RELEASE = version("napari-hueseg")


class Mask(Record):
    """The labels stage: the automatic labels of a slide, and what was seen on the way."""

    #: Of all that the labels depend on.
    key: Key
    #: Of the bytes of the file of labels, which are the ids of the study's classes.
    content: Key
    #: Of the class names and the pixel size that this file states.
    legend: Key = ""
    release: str = RELEASE
    #: The revision of the recipe, which is empty for a fluorescence slide, and what it did.
    recipe: Key = ""
    cleanup: PixelCleanup | None = None
    uses_texture: bool = False
    #: The classes that were looked for.
    ids: tuple[int, ...]
    #: (H, W) of the image, and the pixel size that its file states.
    shape: tuple[int, int] | None
    stated_size: Size = None
    fluorescence: bool = False
    #: Of the bytes of the file of found cells. Empty if none were looked for.
    cells: Key = ""
    flags: tuple[Flag, ...] = ()
    explanation: str = ""
    #: The section's pieces, and the ink and fill that were found.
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

    model_config = Record.model_config | {"allow_inf_nan": True, "ser_json_inf_nan": "constants"}

    area: Area
    sums: dict[str, float]
    flags: tuple[Flag, ...] = ()
    #: The same sums for the user's tracing, and each class's Dice overlap with it.
    traced: dict[str, float] | None = None
    dice: dict[str, float] = Field(default_factory=dict)


class SlideResult(Record):
    """The sums stage: a slide's corrected mask and its measurements."""

    model_config = RoiResult.model_config

    #: Of all that it depends on. The result is current while that is the slide's key.
    key: Key
    #: Of what the user has done on this slide itself, dabs included.
    own_key: Key = ""
    release: str = RELEASE
    mask: Mask
    #: Of what the labels with the corrections on top depend on, and of the bytes of their file.
    labels_key: Key = ""
    content: Key
    corrected: bool = False
    #: The classes that were scored here, and those of them that were only painted.
    present: tuple[int, ...] = ()
    painted: tuple[int, ...] = ()
    #: Micrometres per pixel of the labels.
    pixel_size: Size
    rois: tuple[RoiResult, ...]


class Sighting(Record):
    """The image that was in a file when the file had these sizes and dates."""

    stamp: Key
    image: ImageId
    #: Whether its pixels lie in several files.
    has_parts: bool = False


class Published(Record):
    """A slide's file under ``masks``."""

    name: Stem
    content: Key
    #: Of its size and dates, so that it need not be read to tell that it is as written.
    stamp: Key


class SlideState(Record):
    """The content of a slide's file under ``results``."""

    model_config = RoiResult.model_config

    sighting: Sighting | None = None
    #: The last result that was reached, which may be out of date.
    result: SlideResult | None = None
    #: Why the last try failed, and the key of what was tried.
    error: str = ""
    error_key: Key = ""
    published: Published | None = None
    #: Each ROI's sums when the user last saw the slide, if other slides' dabs have moved them.
    before: dict[str, dict[str, float]] = Field(default_factory=dict)

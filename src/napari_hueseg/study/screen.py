"""What the widgets draw. ``Review`` makes a new ``Screen`` for every change."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from napari_hueseg.assays.results import Measurements
from napari_hueseg.assays.strokes import SurfaceKind
from napari_hueseg.classify.cleanup import Cleanup
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.types import Array, PixelSize
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.paint import Paint
from napari_hueseg.image.slide import Slide
from napari_hueseg.measure.cells import Cells
from napari_hueseg.study.model import Area
from napari_hueseg.study.snapshot import SlideRecord, Snapshot, Status


class ListedSlide(NamedTuple):
    """A line of the list of slides. While blinded, only ``name`` tells which slide it is."""

    #: For commands, and not to be shown.
    name: str
    title: str
    status: Status
    reasons: tuple[str, ...]
    animal: str
    group: str
    factor: str
    moved: str


@dataclass(frozen=True, eq=False)
class MaskView:
    """A mask to draw. It is the same object for as long as its pixels are."""

    #: For ``Study.accept``.
    key: str
    #: (h, w) at the working resolution.
    shape: tuple[int, ...]
    #: The class ids with the corrections, on any grid up to ``shape``. Any thread may slice it.
    at: Callable[[tuple[int, ...]], LazyArray]


@dataclass(frozen=True, eq=False)
class Drawings:
    """What was counted and measured on a slide, in full-resolution (x, y)."""

    #: With the user's clicks.
    cells: Cells = field(default_factory=Cells)
    stretches: Mapping[SurfaceKind, list[Array]] = field(default_factory=dict)
    #: (n, 2, 2): the lines between the middles of two fluorochrome labels.
    label_distances: Array | None = None
    #: (h, w) as from ``fat_cell_map``, if there is a class of fat.
    fat: LazyArray | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ShownSlide:
    """The slide under review. Its ROIs, clicks and strokes are in ``record.entry.marks``."""

    record: SlideRecord
    title: str
    #: None while it is loading or if it cannot be read. The same object until its pixels change.
    image: Slide | None
    is_loading: bool
    #: Why there is no image, or no mask.
    error: str
    #: Of the full resolution, as the study has it.
    pixel_size: PixelSize
    dabs: Paint
    corrections: Paint
    #: The section's pieces and its artefacts as found, and the areas that are measured.
    section: tuple[Area, ...]
    artefacts: tuple[Area, ...]
    measured: tuple[Area, ...]
    mask: MaskView | None
    #: Whether the mask, and whether the indices and drawings, follow from the slide as it is now.
    mask_is_current: bool
    is_current: bool
    drawings: Drawings
    #: By the name of the ROI.
    indices: Mapping[str, Measurements]
    flags: tuple[Flag, ...]
    can_undo: bool
    can_redo: bool

    @property
    def name(self) -> str:
        return self.record.name


@dataclass(frozen=True, eq=False, kw_only=True)
class Screen:
    """All that the Bone and Study widgets show."""

    study: Snapshot
    #: In the order of review: the doubtful first, or shuffled while blinded.
    slides: tuple[ListedSlide, ...]
    shown: ShownSlide | None
    has_recipe: bool
    #: The clean-up in use, and whether its sizes are micrometres or else pixels.
    cleanup: Cleanup
    cleanup_in_micrometres: bool
    #: What the user is waiting for, or "" if for nothing.
    activity: str
    #: Whether there is no work at all, not even in the background.
    is_idle: bool
    #: Sentences for the user, such as why a table could not be written.
    notices: tuple[str, ...]

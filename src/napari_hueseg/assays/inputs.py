"""Everything that the assays may read about one ROI of one slide."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np

from napari_hueseg.assays.strokes import LABEL_KINDS, SurfaceKind, SurfaceStroke, stroked
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import Role, Roles
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import Window
from napari_hueseg.measure import perimeter
from napari_hueseg.measure.cells import Cells
from napari_hueseg.measure.masks import AnyRoi, Region, checked_plane, derived


@dataclass(frozen=True, eq=False)
class AssayInput:
    """The input of every assay, with the geometry that several of them share."""

    #: (H, W) uint8, in memory or lazy: 0 is not scanned, and i is the class ``names[i - 1]``.
    labels: AnyArray
    names: Sequence[str]
    roles: Sequence[Role]
    #: Of ``labels``, which may be coarser than the slide.
    pixel_size: PixelSize = None
    roi: AnyRoi = None
    #: The slide's full (H, W), in whose pixels ROIs, cells and strokes are. None if the same.
    base: tuple[int, ...] | None = None
    #: The ROI is cortex, not cancellous bone.
    cortex: bool = False
    #: The labels that were looked for on this slide, or None for all. The rest are not scored.
    present: Collection[int] | None = None
    cells: Cells | None = None
    #: The slide's colours at the resolution of ``labels``, which show the walls of fat cells.
    picture: Source | None = None
    strokes: Sequence[SurfaceStroke] = ()
    #: The kinds of surface that are 0 if no stroke has them. A kind with a stroke is always scored.
    scored: Collection[SurfaceKind] = ()
    fluorescence: bool = False
    #: A mask for each colour of fluorochrome label. Unlike classes, they may overlap.
    fluorochromes: Sequence[AnyArray] = ()
    #: The days between the two fluorochrome labels.
    interval: float | None = None
    #: The labels whose local thickness is wanted.
    thickness: Sequence[int] = ()
    _results: dict[object, object] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        checked_plane("labels", self.labels)
        if strays := [label for label in self.thickness if not 1 <= label <= len(self.names)]:
            raise HuesegError(
                f"thickness lists labels from 1 to {len(self.names)}, not {strays[0]}."
            )
        if self.cortex and "bone" not in self.roles:
            raise HuesegError("A cortex ROI needs a class with the role of bone.")
        if self.interval is not None and not 0 < self.interval < math.inf:
            raise HuesegError(
                f"The interval must be a positive number of days, not {self.interval}."
            )

    @cached_property
    def classes(self) -> dict[int, str]:
        """The name of each label that was looked for."""
        named = enumerate(self.names, 1)
        return {i: name for i, name in named if self.present is None or i in self.present}

    @cached_property
    def ids(self) -> Roles:
        """The labels of the roles, among the classes that were looked for."""
        return Roles.of([r if i in self.classes else "none" for i, r in enumerate(self.roles, 1)])

    @cached_property
    def region(self) -> Region:
        return Region.of(self.roi, self.labels.shape, self.base)

    @cached_property
    def scale(self) -> Array:
        """(2,): the width and height of a pixel of ``labels``, in full-resolution pixels."""
        return np.divide((self.base or self.labels.shape)[:2], self.labels.shape)[::-1]

    @cached_property
    def tally(self) -> perimeter.Tally:
        """Each label's area in the ROI, and its length along the bone's surface."""
        return perimeter.tally(self.labels, self._sides, self.pixel_size, self.region)

    @cached_property
    def surface(self) -> perimeter.Outline:
        """The bone's surface in the ROI, in full-resolution pixels. Its lengths add up to B.Pm."""
        found = perimeter.outline(self.labels, self._sides, self.pixel_size, self.region)
        return perimeter.Outline(found.points * self.scale, found.normals, found.lengths)

    @property
    def _sides(self) -> Array:
        sides = np.full(256, perimeter.OUTSIDE, np.uint8)
        sides[list(self.ids.all_bone)] = perimeter.INSIDE
        sides[[0, *self.ids.not_marrow]] = perimeter.NEITHER
        return sides

    def stretch(self, kind: SurfaceKind, found: Array | None = None) -> Array | None:
        """Which edges of ``surface`` have a kind: those ``found``, changed by the strokes.

        None if the kind was not scored, either automatically or by the user.
        """
        if found is None:
            scored = {*self.scored, *(stroke.kind for stroke in self.strokes)}
            if scored.isdisjoint(LABEL_KINDS if kind in LABEL_KINDS else {kind}):
                return None
            found = np.zeros(len(self.surface.lengths), bool)
        return stroked(self.surface, self.strokes, kind, found)

    def mask(self, label: int) -> LazyArray:
        """``class_mask`` of these labels."""
        return class_mask(self.labels, label, self.ids)

    def once[R](self, function: Callable[[AssayInput], R]) -> R:
        """``function(self)``, worked out only the first time."""
        if function not in self._results:
            self._results[function] = function(self)
        return cast(R, self._results[function])


def class_mask(labels: AnyArray, label: int, roles: Roles) -> LazyArray:
    """The pixels that stand for a class when its thickness or its objects are measured.

    Bone includes its osteoid and fluorochrome labels. The background is then all of the marrow.
    """

    def compute(window: Window) -> Array:
        part = cut(labels, window)
        if not roles.bone or label not in (roles.bone, roles.background):
            return np.asarray(part == label)
        if label == roles.bone:
            return roles.is_bone(part)
        return ~np.isin(part, [0, *roles.all_bone, *roles.not_marrow], kind="table")

    return derived(labels, bool, compute)

"""The Segment widget's work: from a picture to the views of its result. No Qt is involved."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.gui import views
from napari_hueseg.gui.inputs import Picture
from napari_hueseg.gui.segment.within import Within
from napari_hueseg.gui.views import CLASSES, View
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.image.source import Source
from napari_hueseg.methods import maps
from napari_hueseg.methods.areas import Counts, Row, area_rows
from napari_hueseg.methods.choice import MadeBy
from napari_hueseg.methods.classes import Classes, renumbered
from napari_hueseg.methods.compare import explanation
from napari_hueseg.methods.model import Method, Model
from napari_hueseg.methods.regions import find_regions
from napari_hueseg.methods.segmentation import segment

REGIONS = "regions"
#: Low enough to spare nuclei. Photographs, in which small things matter less, do best at 1.
TISSUE_COARSENESS = 0.2
#: On a pyramid, regions are found on the finest level that has no more pixels than this.
_REGION_PIXELS = 25 * 10**6


class Explained(NamedTuple):
    """What follows the overlay."""

    verdict: str
    hue: maps.Map
    regions: View | None


@dataclass(eq=False)
class Run:
    """An image's latest segmentation, and what the user has made of it since."""

    picture: Picture
    within: Within
    made_by: MadeBy
    model: Model
    #: The image's levels.
    sources: list[Source]
    classes: Classes
    explained: Explained | None = None
    #: Of the labels as they stand, or None until they have been counted.
    counts: Counts | None = None
    #: The maps whose layers have been brought up to date.
    drawn: set[str] = field(default_factory=set)

    @property
    def looks(self) -> dict[str, object]:
        """For the Labels layer. Merged classes have one colour, and the background has none."""
        names = self.classes.names
        colours = class_colours(len(names))[self.classes.numbers[1 : len(names) + 1] - 1]
        opaque = [255 * (name != self.classes.background) for name in names]
        return views.class_looks(names, np.column_stack([colours, opaque]))

    @property
    def record(self) -> MadeBy:
        """With any merges and background."""
        names, merged = self.classes.names, self.classes.names != self.classes.distinct
        return self.made_by.adding(
            merged_as=merged and ", ".join(names), background=self.classes.background
        )

    def maps(self) -> list[maps.Map]:
        """I, H, the classes' memberships, and then the method's steps."""
        if self.explained is None:
            return []
        memberships = maps.membership_maps(self.model, self.classes)
        return [maps.intensity_map(), self.explained.hue, *memberships, *maps.step_maps(self.model)]

    def rows(self, counts: Counts, size: PixelSize) -> list[Row]:
        return area_rows(counts, self.classes, self.model.colours(self.classes), size)


def segmented(
    picture: Picture, method: Method, within: Within, white: float | None
) -> tuple[Run, View]:
    """Just what is needed to draw the overlay."""
    source = Source.of(picture.levels[0], within.mask(), white)
    model = method.fit_together([source])
    sources = views.pyramid(source, picture.levels[1:])
    made_by = MadeBy.of(method, within=within.name, white=white)
    run = Run(picture, within, made_by, model, sources, Classes.numbered(len(model.palette)))
    labels = views.ready_levels(sources, model.labeller)
    return run, View(CLASSES, "labels", labels, picture.placement, run.looks | {"opacity": 0.4})


def explained(run: Run, coarseness: float | None) -> Explained:
    """The verdict and the range of hues, and the regions if a ``coarseness`` is given."""
    model, sources, regions = run.model, run.sources, None
    if coarseness is not None:
        fine = (s for s in sources if not sources[0].lazy or math.prod(s.shape) <= _REGION_PIXELS)
        source = next(fine, sources[-1])
        found = find_regions(source, source.map(model.labeller), coarseness)
        place = run.picture.placement.resampled(source.shape)
        regions = View(REGIONS, "labels", [found], place, {"opacity": 0.4})
    return Explained(explanation(model, sources[0]), maps.hue_map(sources[-1]), regions)


def teaching_labels(levels: list[AnyArray], classes: Classes) -> AnyArray:
    """For a study: the finest level that is quick to label, merged, without unnamed paint."""
    quick = (a for a in levels if math.prod(a.shape) <= views.PAINTABLE_PIXELS)
    numbers = classes.numbers
    numbers[len(classes.names) + 1 :] = 0
    level = next(quick, levels[-1])
    return renumbered(level.copy() if isinstance(level, np.ndarray) else level, numbers)


def practice_image() -> Array:
    """A small picture with enough colours to take every usual step."""
    return np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)


def warm_up(method: Method) -> None:
    """Compile or load a method's kernels while the user is still choosing an image."""
    segment(practice_image(), method).areas()

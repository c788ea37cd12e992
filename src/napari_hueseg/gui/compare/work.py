"""The Compare widget's work: from a picture to the panels of its grid. No Qt is involved."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.gui import views
from napari_hueseg.gui.inputs import Picture
from napari_hueseg.gui.segment.within import Within
from napari_hueseg.gui.segment.work import practice_image
from napari_hueseg.gui.views import View
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import LocalFilter, Source
from napari_hueseg.image.windows import Window
from napari_hueseg.methods import maps
from napari_hueseg.methods.choice import MadeBy
from napari_hueseg.methods.classes import Classes
from napari_hueseg.methods.compare import Comparison, compare, labels_of

ORIGINAL = "original"
_OPAQUE = {"opacity": 1}


class Question(NamedTuple):
    """What to compare: ``compare`` or ``compare_runs`` with all but the image and the mask."""

    answer: Callable[..., Comparison]
    #: For each result, how it was made, if that is known.
    made_by: Mapping[str, MadeBy]


class Compared(NamedTuple):
    comparison: Comparison
    made_by: Mapping[str, MadeBy]
    #: Row by row.
    panels: list[View]
    keys: list[maps.Key | None]


def compared(
    picture: Picture, question: Question, reference: AnyArray | None, within: Within
) -> Compared:
    placement = picture.placement
    slide = Slide(picture.levels, placement.pixel_size)
    result = question.answer(slide, reference=reference, mask=within.mask())
    sources = views.pyramid(result.source, picture.levels[1:])
    shown = [maps.Map(ORIGINAL, LocalFilter(lambda tile: tile.rgb, 0, channels=(3,)))]
    if result.of_channels:
        intensity, hue = maps.intensity_map(), maps.hue_map(sources[-1])
        shown += [intensity._replace(name="intensity"), hue._replace(name="hue")]
    panels = [views.map_view(each, sources, placement) for each in shown]
    for panel in panels:  # so that napari computes nothing on the interface thread
        views.warmed(panel.levels, (3,) * bool(panel.looks["rgb"]))

    looks = views.class_looks(Classes.numbered(len(result.pixels[result.main])).names)
    labels = {f"by {name}": _levels(result, name, sources) for name in result.in_order}
    results = [
        View(r, "labels", levels, placement, looks | _OPAQUE) for r, levels in labels.items()
    ]
    if not result.of_channels:
        levels = _ready([_differences(*pair) for pair in zip(*labels.values(), strict=True)])
        looks = views.class_looks(["they differ"], np.array([[255, 60, 60]]))
        panels.append(View("differences", "labels", levels, placement, looks | _OPAQUE))
    panels += results
    made_by = {name: made.adding(within=within.name) for name, made in question.made_by.items()}
    return Compared(result, made_by, panels, [each.key for each in shown[1:]])


def _levels(result: Comparison, name: str, sources: list[Source]) -> list[AnyArray]:
    if result.held:
        return [result.held[name]]
    return _ready([labels_of(result.labellings[name], source) for source in sources])


def _ready(levels: list[AnyArray]) -> list[AnyArray]:
    if isinstance(levels[-1], np.ndarray):
        return levels
    return views.warmed([*levels[:-1], views.remembered(levels[-1])])


def _differences(first: AnyArray, second: AnyArray) -> AnyArray:
    def differ(part: Window) -> Array:
        return np.asarray(cut(first, part) != cut(second, part)).view(np.uint8)

    found = LazyArray(tuple(first.shape), np.dtype(np.uint8), differ)
    return found[...] if isinstance(first, np.ndarray) else found


def warm_up() -> None:
    """Compile or load the kernels while the user is still choosing an image."""
    compare(practice_image())

"""The Segment widget's work: from a picture to the views of its result. No Qt is involved."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.color.overlay import class_colours
from napari_hueseg.gui import views
from napari_hueseg.gui.inputs import Picture
from napari_hueseg.gui.views import CLASSES, View
from napari_hueseg.methods import maps
from napari_hueseg.methods.choice import class_names
from napari_hueseg.methods.hue_intensity import HueIntensityModel
from napari_hueseg.methods.model import Method, Model
from napari_hueseg.methods.regions import find_regions
from napari_hueseg.methods.segmentation import segment
from napari_hueseg.pixels.source import LocalFilter, Source

#: On a pyramid, regions are found on the finest level that has no more pixels than this.
_REGION_PIXELS = 25 * 10**6


class Segmented(NamedTuple):
    """A fitted model, the image's levels, and the view of the classes."""

    picture: Picture
    model: Model
    sources: list[Source]
    classes: View


def segmented(
    picture: Picture, method: Method, mask: AnyArray | None = None, white: float | None = None
) -> Segmented:
    """Just what is needed to draw the overlay."""
    source = Source.of(picture.levels[0], mask, white)
    model = method.fit(source)
    sources = views.pyramid(source, picture.levels[1:])
    looks = views.class_looks(class_names(len(model.palette))) | {"opacity": 0.7}
    labels = views.ready_levels(sources, model.labeller)
    return Segmented(
        picture, model, sources, View(CLASSES, "labels", labels, picture.placement, looks)
    )


def warm_up() -> None:
    """Compile or load the default method's kernels while the user is still choosing an image."""
    segment(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8))


def shares(result: Segmented) -> Array:
    """Each class's share of the area: counted if the labels are in memory, else from the sample."""
    labels = result.classes.levels[0]
    if not isinstance(labels, np.ndarray):
        return result.model.shares
    counts = np.array([np.count_nonzero(labels == i + 1) for i in range(len(result.model.shares))])
    return np.asarray(counts / counts.sum())


def further_views(result: Segmented, coarseness: float | None) -> list[View]:
    """The hidden maps, and the regions if a ``coarseness`` is given."""
    model, sources, placement = result.model, result.sources, result.picture.placement

    def hidden(role: str, local: LocalFilter, **looks: object) -> View:
        return views.map_view(role, views.lazy_levels(sources, local), placement, **looks)

    found = views.intensity_and_hue(sources, placement)
    if isinstance(model, HueIntensityModel):
        found.append(hidden("I memberships", _blended(model, model.fuzzy.of_intensity)))
        found.append(hidden("H memberships", _blended(model, model.fuzzy.of_hue)))
        for index, name in enumerate(class_names(len(model.palette))):
            found.append(hidden(f"{name} membership", _grade(model, index), colormap="magma"))
    else:
        lines = maps.borders(model)
        as_bytes = LocalFilter(lambda tile: lines.function(tile).view(np.uint8), lines.halo)
        found.append(hidden("low-passed", maps.low_passed(model)))
        found.append(hidden("palette picture", maps.palette_picture(model)))
        found.append(hidden("borders", as_bytes, blending="additive"))
    if coarseness is not None:
        source = next(
            (s for s in sources if not sources[0].lazy or math.prod(s.shape) <= _REGION_PIXELS),
            sources[-1],
        )
        regions = find_regions(source, source.map(model.labeller), coarseness)
        found.append(View("regions", "labels", [regions], placement.resampled(source.shape), {}))
    return found


def _grade(model: Model, index: int) -> LocalFilter:
    return maps.of_colours(lambda rgb: model.class_memberships(rgb)[index], (), model.steps.lowpass)


def _blended(model: Model, grades: Callable[[Array], Array]) -> LocalFilter:
    """Several memberships in one picture: each centre's colour, mixed by grade."""

    def mix(rgb: Array) -> Array:
        found = grades(rgb)
        return np.asarray(class_colours(len(found)).T.astype(np.float32) @ found)

    mixed = maps.of_colours(mix, (3,), model.steps.lowpass)
    return mixed._replace(
        function=lambda tile: np.nan_to_num(mixed.function(tile)).astype(np.uint8), dtype=np.uint8
    )

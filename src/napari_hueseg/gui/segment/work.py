"""The Segment widget's work: from a picture to the views of its result. No Qt is involved."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.gui import views
from napari_hueseg.gui.inputs import Picture
from napari_hueseg.gui.segment.within import MaskMaker
from napari_hueseg.gui.views import CLASSES, View
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.image.source import LocalFilter, Source
from napari_hueseg.methods import maps
from napari_hueseg.methods.areas import count_labels
from napari_hueseg.methods.choice import class_names
from napari_hueseg.methods.hue_intensity import HueIntensityModel
from napari_hueseg.methods.model import Method, Model
from napari_hueseg.methods.regions import find_regions
from napari_hueseg.methods.segmentation import segment

#: On a pyramid, regions are found on the finest level that has no more pixels than this.
_REGION_PIXELS = 25 * 10**6


class Segmented(NamedTuple):
    """A fitted model, the image's levels, and the view of the classes."""

    picture: Picture
    model: Model
    sources: list[Source]
    classes: View


def segmented(
    picture: Picture, method: Method, mask: MaskMaker, white: float | None = None
) -> Segmented:
    """Just what is needed to draw the overlay."""
    source = Source.of(picture.levels[0], mask(), white)
    model = method.fit(source)
    sources = views.pyramid(source, picture.levels[1:])
    looks = views.class_looks(class_names(len(model.palette))) | {"opacity": 0.7}
    labels = views.ready_levels(sources, model.labeller)
    return Segmented(
        picture, model, sources, View(CLASSES, "labels", labels, picture.placement, looks)
    )


def practice_image() -> Array:
    """A small picture with enough colours to take every usual step."""
    return np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)


def warm_up(method: Method) -> None:
    """Compile or load a method's kernels while the user is still choosing an image."""
    result = segment(practice_image(), method)
    result.areas()
    result.source.run(maps.grades(result.model, result.model.class_memberships))


def counted(result: Segmented) -> Array | None:
    """The pixels in each class from 1, or None if that would mean reading a whole slide."""
    labels = result.classes.levels[0]
    if not isinstance(labels, np.ndarray):
        return None
    return count_labels(labels)[1 : len(result.model.palette) + 1]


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
    return maps.as_seen(model, lambda rgb: model.class_memberships(rgb)[index])


def _blended(model: Model, grades: Callable[[Array], Array]) -> LocalFilter:
    """Several memberships in one picture: each centre's colour, mixed by grade."""

    def mix(rgb: Array) -> Array:
        found = grades(rgb)
        return np.asarray(class_colours(len(found)).T.astype(np.float32) @ found)

    mixed = maps.as_seen(model, mix, (3,))
    return mixed._replace(
        function=lambda tile: np.nan_to_num(mixed.function(tile)).astype(np.uint8), dtype=np.uint8
    )

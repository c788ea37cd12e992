"""The Compare widget's work: from a picture to the panels of its grid. No Qt is involved."""

import numpy as np

from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui import views
from napari_hueseg.gui.inputs import Picture
from napari_hueseg.gui.segment.within import MaskMaker
from napari_hueseg.gui.segment.work import practice_image
from napari_hueseg.gui.views import View
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import LocalFilter
from napari_hueseg.methods.choice import class_names
from napari_hueseg.methods.compare import Comparison, compare
from napari_hueseg.methods.hue_intensity import HueIntensity

ORIGINAL = "original"


def compared(
    picture: Picture, method: HueIntensity, reference: AnyArray | None, mask: MaskMaker
) -> tuple[Comparison, list[View]]:
    """The comparison, and its panels row by row."""
    placement = picture.placement
    result = compare(Slide(picture.levels, placement.pixel_size), method, reference, mask=mask())
    sources = views.pyramid(result.source, picture.levels[1:])
    colours = views.lazy_levels(sources, LocalFilter(lambda tile: tile.rgb, 0, channels=(3,)))
    panels = [views.map_view(ORIGINAL, colours, placement)]
    panels += views.intensity_and_hue(sources, placement)
    if result.source.lazy:  # so that napari reads no file on the interface thread
        for panel in panels:
            views.warmed(panel.levels, (3,) * panel.looks["rgb"])

    held, opaque = result.held, {"opacity": 1}
    looks = views.class_looks(class_names(len(result.pixels["both"]))) | opaque
    for c in ("both", "intensity", "hue"):
        levels = [held[c]] if held else views.ready_levels(sources, result.labellers[c])
        panels.append(View(f"by {c}", "labels", levels, placement, looks))
    if held:
        levels = [np.not_equal(held["hue"], held["intensity"]).view(np.uint8)]
    else:
        levels = views.ready_levels(sources, result.disagreement)
    looks = views.class_looks(["hue and intensity disagree"], np.array([[255, 60, 60]])) | opaque
    return result, [*panels, View("disagreement", "labels", levels, placement, looks)]


def warm_up() -> None:
    """Compile or load the kernels while the user is still choosing an image."""
    image = practice_image()
    compare(image, reference=image[..., 0] // 128)

"""The choice of where to work, which the Segment and Compare widgets share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from magicgui.widgets import ComboBox
from napari.layers import Labels, Shapes

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui.areas import mask_of, rois_of
from napari_hueseg.gui.dock import Dock
from napari_hueseg.gui.inputs import Picture
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.slide import Slide
from napari_hueseg.section.outline import survey

SECTION = "section"


class Within(NamedTuple):
    """The part of an image to work on."""

    #: For the record. Empty for the whole image.
    name: str = ""
    #: Gives the mask, or None for the whole image. It may be slow, so a worker calls it.
    mask: Callable[[], AnyArray | None] = lambda: None
    #: The shapes that make up the mask, if any do.
    rois: Sequence[Roi] = ()

    @classmethod
    def of(cls, chosen: Shapes | Labels | str | None, picture: Picture) -> Within:
        """From the menu's value. A layer is copied now, on the interface thread."""
        if chosen is None:
            return cls()
        if isinstance(chosen, str):
            return cls("the section", partial(_section_of, picture))
        mask = mask_of(chosen, picture.placement)
        rois = rois_of(chosen, picture.placement) if isinstance(chosen, Shapes) else ()
        return cls(chosen.name, lambda: mask, rois)


def within_menu(dock: Dock) -> ComboBox:
    """The whole image, the section, or a Shapes or Labels layer."""

    def entries() -> list[tuple[str, object]]:
        layers = dock.layers_of(Shapes, Labels)[1:]
        return [("(the whole image)", None), ("(the section)", SECTION), *layers]

    tooltip = "The section leaves out glass, ink and fill. Or choose your own shapes or labels."
    return dock.menu("Within", tooltip, entries)


def _section_of(picture: Picture) -> AnyArray:
    slide = Slide(picture.levels, picture.placement.pixel_size)
    slide.check_one_plane()
    if (tissue := survey(slide).tissue).is_empty:
        raise HuesegError("No section was found. Set Within to the whole image, or draw a shape.")
    return Roi(SECTION, tissue).mask(slide.shape, slide.shape)

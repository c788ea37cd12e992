"""The choice of where to work, which the Segment and Compare widgets share."""

from collections.abc import Callable
from functools import partial

from magicgui.widgets import ComboBox
from napari.layers import Labels, Shapes

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui.areas import mask_of
from napari_hueseg.gui.dock import Dock
from napari_hueseg.gui.inputs import Picture
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.slide import Slide
from napari_hueseg.section.outline import survey

SECTION = "section"

#: Gives the mask, or None for the whole image. It may be slow, so a worker calls it.
MaskMaker = Callable[[], AnyArray | None]


def within_menu(dock: Dock) -> ComboBox:
    """The whole image, the section, or a Shapes or Labels layer."""

    def entries() -> list[tuple[str, object]]:
        layers = dock.layers_of(Shapes, Labels)[1:]
        return [("(the whole image)", None), ("(the section)", SECTION), *layers]

    tooltip = "The section leaves out glass, ink and fill. Or choose your own shapes or labels."
    menu: ComboBox = dock.menu("Within", tooltip, entries)
    return menu


def mask_maker(chosen: Shapes | Labels | str | None, picture: Picture) -> MaskMaker:
    """From the menu's value. A layer is copied now, on the interface thread."""
    if isinstance(chosen, str):
        return partial(_section_of, picture)
    mask = None if chosen is None else mask_of(chosen, picture.placement)
    return lambda: mask


def _section_of(picture: Picture) -> AnyArray:
    tissue = survey(Slide(picture.levels, picture.placement.pixel_size)).tissue
    if tissue.is_empty:
        raise HuesegError("No section was found. Set Within to the whole image, or draw a shape.")
    shape = picture.placement.shape
    return Roi(SECTION, tissue).mask(shape, shape)

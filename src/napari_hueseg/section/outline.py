"""The section's outline."""

from dataclasses import dataclass

import shapely

from napari_hueseg.base.flags import Flag
from napari_hueseg.pixels.polygons import Roi
from napari_hueseg.pixels.slide import Slide
from napari_hueseg.pixels.source import Source


@dataclass(frozen=True, eq=False)
class Section:
    """Where the tissue is. Areas are (x, y) in full-resolution pixels, as in a ``Roi``."""

    #: The tissue with its fat, marrow spaces and small tears. It may have several pieces.
    outline: shapely.Geometry
    #: What is not tissue but lies on it or beside it, each named for its kind, such as "ink".
    artefacts: tuple[Roi, ...] = ()
    #: The 8-bit RGB of bare glass after ``evened``, if the picture shows any.
    glass: tuple[float, float, float] | None = None
    flags: tuple[Flag, ...] = ()

    def evened(self, source: Source) -> Source:
        """The slide at any resolution, with uneven light corrected if that could be estimated."""
        return source


def survey(slide: Slide, field: bool = False) -> Section:
    """Find the section. A ``field`` is a picture taken inside one, so that none of it is glass."""
    height, width = slide.levels[0].shape[:2]
    return Section(shapely.box(0, 0, width, height))

"""What a survey of a slide gives."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import shapely

from napari_hueseg.core.flags import Flag
from napari_hueseg.core.records import Record
from napari_hueseg.image.polygons import Roi, area_of
from napari_hueseg.image.source import Source
from napari_hueseg.section.light import Light

FLAG_TEXTS = {
    "no-section": (
        "No tissue was found: the picture is blank. If there is some, draw a ROI around it, or "
        "state in the study that its images are fields."
    ),
    "field-or-glass": (
        "A large blank area at the edge may be marrow or bare glass, and was counted as tissue. "
        "Draw a ROI, or state in the study that its images are fields."
    ),
    "no-marrow": (
        "Only loose pieces show, with bare glass between them, so the outline is a guess. "
        "Draw a ROI around the tissue, marrow spaces included."
    ),
    "possible-ink": (
        "A stroke on the tissue may be a pen mark, and was counted as tissue. If it is one, draw "
        "an exclusion over it."
    ),
    "possible-fold": (
        "A long, dense band may be a fold. See that an exclusion covers all of it if it is "
        "one, and none of it if it is bone."
    ),
    "uneven-light": (
        "The corners are much darker than the middle, and the light could not be estimated. "
        "Draw a ROI in the evenly lit part, or take the picture again with shading correction."
    ),
}


@dataclass(frozen=True, eq=False)
class Section:
    """Where the tissue is. Areas are (x, y) in full-resolution pixels, as in a ``Roi``."""

    #: The tissue with its fat, marrow spaces and small tears: a polygon a piece, largest first.
    outline: shapely.Geometry = field(default_factory=shapely.MultiPolygon)
    #: What is not tissue but lies on it or beside it: "ink", "black fill" or "fold".
    artefacts: tuple[Roi, ...] = ()
    #: The 8-bit RGB of bare glass after ``evened``, if the picture shows any.
    glass: tuple[float, float, float] | None = None
    flags: tuple[Flag, ...] = ()
    light: Light | None = field(default=None, repr=False)

    @property
    def tissue(self) -> shapely.Geometry:
        """The outline less the artefacts."""
        if not self.artefacts:
            return self.outline
        return area_of(self.outline - shapely.union_all([roi.geometry for roi in self.artefacts]))

    def evened(self, source: Source) -> Source:
        """The slide at any resolution, with uneven light corrected if that could be estimated."""
        return self.light.on_source(source) if self.light else source

    def to_bytes(self) -> bytes:
        """Compressed JSON with every number exact. Equal sections give equal bytes."""
        stored = _Stored(
            outline=self.outline.wkb_hex,
            artefacts=[(roi.name, roi.geometry.wkb_hex) for roi in self.artefacts],
            glass=self.glass,
            flags=self.flags,
            light=self.light,
        )
        return zlib.compress(stored.model_dump_json().encode())

    @classmethod
    def from_bytes(cls, content: bytes) -> Section:
        """The reverse of ``to_bytes``. Damaged content raises ``ValueError``."""
        try:
            stored = _Stored.model_validate_json(zlib.decompress(content))
        except zlib.error as error:
            raise ValueError("The stored section is damaged.") from error
        artefacts = tuple(Roi(name, shapely.from_wkb(area)) for name, area in stored.artefacts)
        outline = shapely.from_wkb(stored.outline)
        return cls(outline, artefacts, stored.glass, stored.flags, stored.light)


class _Stored(Record):
    """A section with its areas as hexadecimal WKB."""

    outline: str
    artefacts: list[tuple[str, str]]
    glass: tuple[float, float, float] | None
    flags: tuple[Flag, ...]
    light: Light | None


def combined(parts: Sequence[Section]) -> Section:
    """The findings in several parts of a slide. The first to know the glass or the light says."""
    outline = area_of(shapely.union_all([part.outline for part in parts]))
    areas: dict[str, list[shapely.Geometry]] = {}
    places: dict[str, tuple[tuple[float, float], ...]] = {}
    for part in parts:
        for roi in part.artefacts:
            if not roi.geometry.is_empty:
                areas.setdefault(roi.name, []).append(roi.geometry)
        for flag in part.flags:
            places[flag.code] = places.get(flag.code, ()) + flag.places
    return Section(
        shapely.MultiPolygon(sorted(outline.geoms, key=lambda piece: -piece.area)),
        tuple(Roi(name, area_of(shapely.union_all(found))) for name, found in areas.items()),
        next((part.glass for part in parts if part.glass), None),
        tuple(flag_for(code, *where) for code, where in places.items()),
        next((part.light for part in parts if part.light), None),
    )


def flag_for(code: str, *places: tuple[float, float]) -> Flag:
    return Flag(code, FLAG_TEXTS[code], places)

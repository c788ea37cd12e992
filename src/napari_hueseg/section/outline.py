"""The steps that find the section's outline."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from napari_hueseg.core.flags import Flag
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image import fill
from napari_hueseg.image import morphology as morph
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.slide import Slide, as_slide
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.section import pieces
from napari_hueseg.section.field import LITTLE, Kind, kind_of
from napari_hueseg.section.folds import find_fold
from napari_hueseg.section.glass import Glass, find_glass, find_lamp, smoothed, stained
from napari_hueseg.section.ink import Artefact, ink_on_field, ink_on_slide, may_have_strokes
from napari_hueseg.section.light import Light, find_light
from napari_hueseg.section.result import Section, combined, flag_for
from napari_hueseg.section.views import COARSE, FINE, View, Viewer

__all__ = ["Section", "find_section", "survey"]

#: With more groups of pieces than this, as in a tissue array, none is looked at more closely.
MOST_CLOSE_LOOKS = 12


def find_section(image: AnyArray | Slide, pixel_size: PixelSize = None) -> AnyArray:
    """Find the tissue with its fat, marrow spaces and small tears.

    Glass, ink, black fill, dust and scale bars are left out. A camera field taken inside a section
    is all section.

    Parameters
    ----------
    image : (H, W, 3|4) or (H, W) array, or Slide
        A bright-field image. Transparent and NaN pixels count as not scanned.
    pixel_size : float or (float, float), optional
        Micrometres per pixel, in place of a slide's own.

    Returns
    -------
    (H, W) array of bool
        True inside the section. It is lazy if the image is.

    Examples
    --------
    >>> from napari_hueseg.samples import bone_slide
    >>> slide = bone_slide(size=384)
    >>> inside = find_section(slide.image)
    >>> bool((inside == (slide.truth > 0)).mean() > 0.98)
    True
    """
    slide = as_slide(image, pixel_size)
    tissue, base = survey(slide).tissue, slide.levels[0]
    mask = Roi("section", tissue).mask(base.shape[:2], base.shape[:2])
    return mask[...] if isinstance(base, np.ndarray) else mask


def survey(slide: Slide, field: bool = False) -> Section:
    """Find the section. A ``field`` is a picture taken inside one, so that none of it is glass."""
    viewer = Viewer(slide)
    found = _survey(viewer, whole(viewer.shape), field)
    return replace(found, flags=(flag_for("no-section"),)) if found.outline.is_empty else found


@dataclass(frozen=True)
class _Picture:
    """A slide with what is known about it so far, which its views allow for."""

    viewer: Viewer
    fill: shapely.Geometry
    light: Light | None = None

    def view(self, window: Window, side: int) -> View:
        view = self.viewer.view(window, side)
        if not self.fill.is_empty:
            view = replace(view, valid=view.valid & morph.eroded(~view.mask(self.fill), 1))
        return self.light.on_view(view) if self.light else view


@dataclass(frozen=True, eq=False)
class _Cells:
    """The cells of a view of glass, sorted into kinds."""

    view: View
    glass: Glass
    #: (3, h, w): the share of the light that each cell lets through.
    through: Array
    #: (h, w) masks: what is lighter or darker than glass, what is ink or may be, what is tissue.
    differs: Array
    ink: Artefact
    tissue: Array

    @classmethod
    def of(cls, view: View, glass: Glass, known_ink: shapely.Geometry | None = None) -> _Cells:
        through = glass.through(view)
        differs = stained(through, glass.blotches)
        darker = differs & (smoothed(through).min(axis=0) < 0.99)
        ink = ink_on_slide(through, darker)
        if known_ink is not None:
            ink = ink._replace(found=ink.found | view.mask(known_ink))
        tissue = pieces.without_dirt(darker & ~ink.found, through)
        return cls(view, glass, through, differs & ~ink.found, ink, tissue)

    @property
    def kind(self) -> Kind:
        if self.inset(whole(self.tissue.shape)):
            return "section"
        return kind_of(self.view, self.tissue, self.through)

    @property
    def is_plainly_field(self) -> bool:
        return bool(morph.hull(self.tissue).mean() > 1 - LITTLE) and self.kind == "field"

    def inset(self, around: Window) -> Window | None:
        """A picture that was pasted on the glass, if that is what a window holds."""
        shown = np.zeros_like(self.differs)
        shown[around.slices] = self.differs[around.slices]
        scanned = morph.bounds(self.view.valid)
        box = fill.inset(shown[scanned.slices])
        y, x = scanned.top, scanned.left
        return box and Window(box.top + y, box.bottom + y, box.left + x, box.right + x)


def _survey(viewer: Viewer, window: Window, is_field: bool) -> Section:
    """Take away borders and fill, even the light, and then look for glass."""
    coarse, scanned = viewer.view(window, COARSE), _box(window)
    black = white = shapely.MultiPolygon()
    if fill.may_have_fill(coarse.rgb) or not coarse.valid.all():
        fine = viewer.view(window, FINE)
        dark = fill.dark_fill(fine.rgb) & fine.valid
        pale = np.zeros_like(dark) if is_field else fill.pale_fill(fine.rgb) & fine.valid
        for mask in (mask for mask in (dark, pale) if mask.any() and not mask.all()):
            if not mask[(box := morph.bounds(~mask)).slices].any():
                inner = viewer.snapped(fine.window_of(box), fine)
                found = _survey(viewer, inner, is_field)
                return _in_black_border(found, window, inner) if mask is dark else found
        black, white = fine.area(_with_soft_edge(dark, fine)), fine.area(morph.dilated(pale, 2))
        if not fine.valid.all():
            scanned = fine.area(morph.filled(fine.valid))
    picture = _Picture(viewer, black | white)
    coarse = coarse if picture.fill.is_empty else picture.view(window, COARSE)
    if not coarse.valid.any():
        return Section()
    light, dark_corners = find_light(coarse, viewer.shape)
    if light:
        picture, coarse = replace(picture, light=light), light.on_view(coarse)
    flags = (flag_for("uneven-light"),) if dark_corners else ()
    parts = [Section(artefacts=(Roi("black fill", black),), flags=flags, light=light)]
    glass = None if is_field else find_glass(coarse)
    # Many a field has a pale edge, and the coarse view is enough to know one.
    if glass and not _Cells.of(coarse, glass).is_plainly_field:
        cells = _Cells.of(picture.view(window, FINE), glass)
        view, tissue, kind = cells.view, cells.tissue, cells.kind
        if kind == "section" and pieces.is_bare_bone(tissue, cells.through):
            outline = view.area(morph.hull(tissue) & view.valid)
            guess = Section(outline, glass=glass.colour, flags=(flag_for("no-marrow"),))
            return combined([*parts, guess, _marked("ink", view, cells.ink)])
        if kind == "section":
            return combined([*parts, _on_glass(picture, cells, may_zoom=True)])
        if kind == "unsure":
            parts.append(Section(flags=_flag_at("field-or-glass", view, ~morph.hull(tissue))))
    lamp = find_lamp(coarse)
    through, clean = np.where(coarse.valid, coarse.rgb / lamp, 1), coarse.valid
    if may_have_strokes(through):
        fine = picture.view(window, FINE)
        parts.append(_marked("ink", fine, ink_on_field(np.where(fine.valid, fine.rgb / lamp, 1))))
        clean = clean & morph.eroded(~coarse.mask(parts[-1].artefacts[0].geometry), 1)
    fold = _marked("fold", coarse, find_fold(through, clean))
    return combined([*parts, Section(scanned - white), fold])


def _with_soft_edge(dark: Array, view: View) -> Array:
    """Dark fill, out to where the light stops rising quickly."""
    if dark.all() or not dark.any():
        return dark
    away, light = morph.distance_to(dark).round(), view.rgb.max(axis=0)
    steps = np.unique(away[(away > 0) & (away < max(dark.shape) / 25 + 4)])
    profile = np.array([np.quantile(light[away == step], 0.9) for step in steps])
    level = np.flatnonzero(profile[:-2] > 0.96 * profile[2:])
    # A cell of several pixels may hide a sliver of the fill.
    return np.asarray((away <= max(level[0] if len(level) else 1, max(view.cell) > 1)) & view.valid)


def _in_black_border(found: Section, window: Window, inner: Window) -> Section:
    """A field's outline takes in its border, so that removing the exclusion brings that back."""
    outline = _box(window) if found.outline.area == _box(inner).area else found.outline
    return combined([found, Section(outline, (Roi("black fill", _box(window) - _box(inner)),))])


def _on_glass(picture: _Picture, cells: _Cells, may_zoom: bool) -> Section:
    """Outline each group of pieces, from closer by if it is small."""
    view, tissue = cells.view, cells.tissue.copy()
    ink, possible = cells.ink.found.copy(), cells.ink.possible.copy()
    groups, parts = pieces.groups(tissue), []
    for group in groups if len(groups) <= MOST_CLOSE_LOOKS else ():
        if may_zoom and max(group.shape) < max(tissue.shape) / 2 and min(view.cell) > 1:
            ink = _reaching_out(ink, group)
            closer = _Cells.of(
                picture.view(view.window_of(group), FINE), cells.glass, view.area(ink)
            )
            parts.append(_on_glass(picture, closer, may_zoom=False))
        elif inset := cells.inset(group):
            ink = _reaching_out(ink, inset.grown(4, tissue.shape))
            inset = inset.grown(0 if max(view.cell) == 1 else -1, tissue.shape)
            exact = picture.viewer.snapped(view.window_of(inset), view)
            parts.append(_survey(picture.viewer, exact, False))
        else:
            continue
        tissue[group.slices] = possible[group.slices] = False
    if len(parts) > 1:  # one picture's light is not another's
        parts = [replace(part, light=None) for part in parts]
    if tissue.any():
        inside = pieces.section_of(tissue, ink, view.valid)
        flags = (flag_for("no-marrow"),) if pieces.is_loose(inside, tissue | ink) else ()
        parts.append(Section(view.area(inside), glass=cells.glass.colour, flags=flags))
        if inside.any():
            coarse = view.part(morph.bounds(inside), COARSE)
            clean = morph.eroded(coarse.mask(parts[-1].outline - view.area(ink)), 2)
            parts.append(_marked("fold", coarse, find_fold(cells.glass.through(coarse), clean)))
    return combined([*parts, _marked("ink", view, Artefact(ink, possible))])


def _reaching_out(mask: Array, window: Window) -> Array:
    """The pieces of a mask that go beyond a window. The others are judged again within it."""
    beyond = np.ones_like(mask)
    beyond[window.slices] = False
    return morph.touching(mask, beyond)


def _box(window: Window) -> shapely.Geometry:
    return shapely.box(window.left, window.top, window.right, window.bottom)


def _marked(kind: str, view: View, artefact: Artefact) -> Section:
    flags = _flag_at(f"possible-{kind}", view, artefact.possible)
    return Section(artefacts=(Roi(kind, view.area(artefact.found)),), flags=flags)


def _flag_at(code: str, view: View, where: Array) -> tuple[Flag, ...]:
    """A flag that points at the middle of a mask's thickest part, unless the mask is empty."""
    if not where.any():
        return ()
    depth = morph.distance_to(~np.pad(where & view.valid, 1))[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), where.shape)
    y, x = view.centres()
    return (flag_for(code, (float(x[column]), float(y[row]))),)

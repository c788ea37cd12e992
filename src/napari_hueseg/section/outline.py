"""The steps that find the section's outline."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from napari_hueseg.core.flags import Flag
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.slide import Slide, as_slide
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.section import folds, frames, ink, masks, pieces
from napari_hueseg.section.fill import find_fill, may_have_fill, white_blocks
from napari_hueseg.section.glass import Glass, find_glass, find_lamp, stained
from napari_hueseg.section.light import Light, find_light
from napari_hueseg.section.result import Marks, Section, combined, doubt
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
    return replace(found, flags=(doubt("no-section"),)) if found.outline.is_empty else found


@dataclass(frozen=True)
class _Picture:
    """A slide with what is known about it so far, which its views allow for."""

    viewer: Viewer
    fill: shapely.Geometry
    light: Light | None = None

    def view(self, window: Window, side: int) -> View:
        view = self.viewer.view(window, side)
        if not self.fill.is_empty:
            view = replace(view, valid=view.valid & masks.shrunk(~view.mask(self.fill), 1))
        return self.light.on_view(view) if self.light else view


@dataclass(frozen=True, eq=False)
class _Sorting:
    """The cells of a view of glass, sorted into kinds."""

    view: View
    glass: Glass
    #: (3, h, w): the share of the light that each cell lets through.
    through: Array
    #: (h, w) masks: what is lighter or darker than glass, what is ink or may be, what is tissue.
    differs: Array
    marks: Marks
    tissue: Array

    @classmethod
    def of(cls, view: View, glass: Glass, known_ink: shapely.Geometry | None = None) -> _Sorting:
        through = glass.through(view)
        differs = stained(through, glass.blotches)
        darker = differs & (masks.smoothed(through).min(axis=0) < 0.99)
        marks = ink.marks_on_slide(through, darker)
        if known_ink is not None:
            marks = marks._replace(found=marks.found | view.mask(known_ink))
        tissue = pieces.without_dirt(darker & ~marks.found, through)
        return cls(view, glass, through, differs & ~marks.found, marks, tissue)


def _survey(viewer: Viewer, window: Window, is_field: bool) -> Section:
    """Take away padding and black fill, even the light, and then look for glass."""
    coarse = viewer.view(window, COARSE)
    fill = padding = shapely.MultiPolygon()
    if not is_field and frames.may_be_padded(coarse):
        fine = viewer.view(window, FINE)
        if inner := frames.inside_padding(fine):
            return _survey(viewer, viewer.snapped(fine.window_of(inner), fine), False)
        padding = fine.area(white_blocks(fine))
    scanned = _box(window)
    if may_have_fill(coarse) or not coarse.valid.all():
        fine = viewer.view(window, FINE)
        black = find_fill(fine)
        if (
            black.any()
            and not black.all()
            and not black[(lit := masks.bounds(~black)).slices].any()
        ):
            return _within_border(
                viewer, window, viewer.snapped(fine.window_of(lit), fine), is_field
            )
        fill = fine.area(black)
        if not fine.valid.all():
            scanned = fine.area(masks.filled(fine.valid))
    picture = _Picture(viewer, fill | padding)
    coarse = coarse if picture.fill.is_empty else picture.view(window, COARSE)
    if not coarse.valid.any():
        return Section()
    light, dark_corners = find_light(coarse, viewer.shape)
    if light:
        picture, coarse = replace(picture, light=light), light.on_view(coarse)
    known = Section(
        artefacts=(Roi("black fill", fill),),
        flags=(doubt("uneven-light"),) if dark_corners else (),
        light=light,
    )
    if not is_field and (glass := find_glass(coarse)):
        cells = _Sorting.of(picture.view(window, FINE), glass)
        kind = frames.kind_of(cells.view, cells.tissue, cells.differs, cells.through)
        if kind == "section" and pieces.is_bare_bone(cells.tissue, cells.through):
            outline = cells.view.area(masks.hull(cells.tissue) & cells.view.valid)
            guess = Section(outline, glass=glass.colour, flags=(doubt("no-marrow"),))
            return combined([known, guess, _marked("ink", cells.view, cells.marks)])
        if kind == "section":
            return combined([known, _on_glass(picture, cells, may_zoom=True)])
        if kind == "unsure":
            blank = _doubt_at("field-or-glass", cells.view, ~masks.hull(cells.tissue))
            known = replace(known, flags=known.flags + blank)
    return combined([known, Section(scanned - padding), _on_field(picture, coarse)])


def _within_border(viewer: Viewer, window: Window, inner: Window, is_field: bool) -> Section:
    """A picture in a black border gives what it would give without."""
    found, border = _survey(viewer, inner, is_field), _box(window) - _box(inner)
    is_whole = found.outline.area == _box(inner).area
    return combined(
        [found, Section(_box(window) if is_whole else found.outline, (Roi("black fill", border),))]
    )


def _on_field(picture: _Picture, coarse: View) -> Section:
    """The artefacts on a picture that is tissue all over."""
    lamp = find_lamp(coarse)
    through = np.where(coarse.valid, coarse.rgb / lamp, 1)
    if not ink.may_have_strokes(through):
        return _marked("fold", coarse, folds.find_fold(through, coarse.valid))
    fine = picture.view(coarse.window, FINE)
    marked = _marked("ink", fine, ink.marks_on_field(np.where(fine.valid, fine.rgb / lamp, 1)))
    clean = coarse.valid & masks.shrunk(~coarse.mask(marked.artefacts[0].geometry), 1)
    return combined([marked, _marked("fold", coarse, folds.find_fold(through, clean))])


def _on_glass(picture: _Picture, cells: _Sorting, may_zoom: bool) -> Section:
    """Outline each group of pieces, from closer by if it is small."""
    view, tissue = cells.view, cells.tissue.copy()
    found, doubtful = cells.marks.found.copy(), cells.marks.doubtful.copy()
    groups, parts = pieces.groups(tissue), []
    for group in groups if len(groups) <= MOST_CLOSE_LOOKS else ():
        if may_zoom and max(group.shape) < max(tissue.shape) / 2 and min(view.cell) > 1:
            found = _reaching_out(found, group)
            closer = picture.view(view.window_of(group), FINE)
            inner = _Sorting.of(closer, cells.glass, view.area(found))
            parts.append(_on_glass(picture, inner, may_zoom=False))
        elif inset := frames.inset_picture(cells.differs, view.valid, group):
            found = _reaching_out(found, inset.grown(4, tissue.shape))
            inset = inset.grown(0 if max(view.cell) == 1 else -1, tissue.shape)
            exact = picture.viewer.snapped(view.window_of(inset), view)
            parts.append(_survey(picture.viewer, exact, False))
        else:
            continue
        tissue[group.slices] = doubtful[group.slices] = False
    marked = _marked("ink", view, Marks(found, doubtful))
    if len(parts) > 1:  # one picture's light is not another's
        parts = [replace(part, light=None) for part in parts]
    if tissue.any():
        inside = pieces.section_of(tissue, found, view.valid)
        flags = (doubt("no-marrow"),) if pieces.is_loose(inside, tissue | found) else ()
        parts.append(Section(view.area(inside), glass=cells.glass.colour, flags=flags))
        if inside.any():
            coarse = view.part(masks.bounds(inside), COARSE)
            clean = coarse.mask(parts[-1].outline - marked.artefacts[0].geometry)
            fold = folds.find_fold(cells.glass.through(coarse), masks.shrunk(clean, 2))
            parts.append(_marked("fold", coarse, fold))
    return combined([*parts, marked])


def _reaching_out(mask: Array, window: Window) -> Array:
    """The pieces of a mask that go beyond a window. The others are judged again within it."""
    beyond = np.ones_like(mask)
    beyond[window.slices] = False
    return masks.touching(mask, beyond)


def _box(window: Window) -> shapely.Geometry:
    return shapely.box(window.left, window.top, window.right, window.bottom)


def _marked(kind: str, view: View, marks: Marks) -> Section:
    return Section(
        artefacts=(Roi(kind, view.area(marks.found)),),
        flags=_doubt_at(f"possible-{kind}", view, marks.doubtful),
    )


def _doubt_at(code: str, view: View, where: Array) -> tuple[Flag, ...]:
    """A flag that points at the middle of a mask's thickest part, unless the mask is empty."""
    if not where.any():
        return ()
    depth = masks.distance_to(~np.pad(where & view.valid, 1))[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), where.shape)
    y, x = view.centres()
    return (doubt(code, (float(x[column]), float(y[row]))),)

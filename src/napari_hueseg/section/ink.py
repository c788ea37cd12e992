"""Pen marks and scale bars.

Pens are black, blue and green, and so is bone in von Kossa's, Masson's and Goldner's stains, so
colour only names candidates. Ink lies on bare glass, or keeps one width for a long way, or is all
that there is of its colour. What might be either stays in the section, with a flag.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image import morphology as morph
from napari_hueseg.image.windows import Window
from napari_hueseg.section.glass import smoothed
from napari_hueseg.section.strokes import LONG, Stroke

#: A colour is a stain if its irregular shapes come to this share of the other tissue, or if all of
#: it takes more than that share of the section.
LEAST_STAIN, MOST_INK = 0.01, 0.25
LEAST_CELLS = 12
#: How many cells a strong colour bleeds into those around it.
HALO = 3
#: Ink covers this share of its stroke, where dark tissue is speckled.
LEAST_COVER = 0.88
#: Opaque ink varies by less than this share of the light.
SAME_SHADE = 0.025


class Artefact(NamedTuple):
    """(h, w) masks of a view: what is left out, and what stays but is flagged."""

    found: Array
    possible: Array


def pen_colours(through: Array) -> list[tuple[Array, Array]]:
    """For black, blue and green: the cells of that colour, and those of a trace of it."""
    red, green, blue = through
    top, bottom = through.max(axis=0), through.min(axis=0)
    # Haematoxylin is a violet that is less blue than a pen's.
    cool = (green > red - 0.04) | (blue - red > 0.3)
    grey = top - bottom < 0.08
    if (grey & (top < 0.8)).sum() > 0.9 * (bottom < 0.8).sum():  # so is the tissue
        return [(top < 0.25, top < 0.25)]
    # A scanner that shows the tissue paler shows a black pen paler too.
    tissue = top[::4, ::4][bottom[::4, ::4] < 0.8]
    black = min(np.quantile(tissue, 0.7) ** 2.5, 0.6) if tissue.size else 0
    return [
        ((top < 0.4) | morph.opened(top < black, 1) | (grey & (top < 0.6)), grey & (top < 0.8)),
        ((blue - red > 0.12) & cool & (blue >= green), (blue - red > 0.05) & (green > red)),
        ((green - red > 0.12) & (green > blue), green - red > 0.04),
    ]


def _candidates(through: Array) -> list[tuple[Array, Array]]:
    """The colours that a pen on tissue may have, as ``pen_colours`` gives them.

    A pen that crosses bone of its colour differs from it in shade, so a colour is also split in
    two. And what is black over tissue may be blue or green over fat, so all are tried together.
    """
    least = through[0].size / 500
    found = [pair for pair in pen_colours(through) if pair[0].sum() > least]
    together = [np.any(found, axis=0)] if len(found) > 1 else []
    for colour, _ in found[:]:
        shades = through[:, colour]  # (3, n)
        some = shades[:, :: shades.shape[1] // 60 + 1]
        for _ in range(2):
            alike = np.abs(some[:, :, None] - some[:, None]).max(axis=0) < SAME_SHADE
            commonest = alike.sum(axis=1).argmax()
            shade = np.zeros_like(colour)
            shade[colour] = np.abs(shades - some[:, [commonest]]).max(axis=0) < SAME_SHADE
            if least < shade.sum() < 0.8 * colour.sum():
                found.append((shade, shade))
            some = some[:, np.abs(some - some[:, [commonest]]).max(axis=0) > 2 * SAME_SHADE]
            if not some.size:
                break
    return [*found, *((colour, trace) for colour, trace in together)]


def may_have_strokes(through: Array) -> bool:
    """A quick test for a coarse view of a field."""
    for colour, _ in _candidates(through):
        if colour.mean() > MOST_INK / 2:
            continue
        for _, _, stroke in _long_shapes(colour, max(colour.size / 500, colour.sum() / 6)):
            if stroke.length > 0.7 * LONG and stroke.even > 0.8:
                return True
    return False


def _long_shapes(mask: Array, least: float) -> Iterator[tuple[Window, Array, Stroke]]:
    """The components of at least an area whose outlines are long enough for a drawn line."""
    for box, shape in morph.regions(mask, least, margin=2):
        if morph.boundary(shape).sum() ** 2 >= 2 * LONG * shape.sum():
            yield box, shape, Stroke.of(shape)


def ink_on_field(through: Array) -> Artefact:
    """Ink on a picture that is tissue all over, where only a stroke's shape can tell."""
    ink, possible = np.zeros((2, *through.shape[1:]), bool)
    for colour, trace in _candidates(through):
        found = np.zeros_like(colour)
        for box, shape, stroke in _long_shapes(morph.closed(colour, 2), colour.size / 500):
            if stroke.is_drawn:
                found[box.slices] |= shape
            elif stroke.is_long and stroke.even > 0.8 and shape.sum() > 0.8 * colour.sum():
                possible[box.slices] |= shape
        if found.any():
            ink |= _with_traces(found, trace & ~colour, 2)
    if ink.any() and not _has_structure(through, ~ink):
        ink[:] = False
    if ink.any():  # over tissue as dark as itself, a stroke cannot be followed
        dark = morph.opened((through.min(axis=0) < 0.25) & ~ink, 2)
        possible |= dark & morph.dilated(ink, 2)
    return Artefact(ink, possible & ~ink)


def ink_on_slide(through: Array, stained: Array) -> Artefact:
    """Ink on a section or on the glass around it."""
    ink, possible = np.zeros((2, *stained.shape), bool)
    red = (through[0] > 0.55) & (through[1:].max(axis=0) < 0.3)
    if red.any():  # where it touches other stain, it is osteoid or blood
        red &= ~morph.touching(morph.dilated(red, 6), stained & ~morph.dilated(red, 5))
    colours = [pair for pair in (*pen_colours(through), (red, red)) if pair[0].sum() > LEAST_CELLS]
    if not colours:
        return Artefact(ink, possible)
    coloured = np.any([colour for colour, _ in colours], axis=0)
    faint = np.any([trace for _, trace in colours], axis=0) | (through.min(axis=0) > 0.92)
    rest = stained & ~morph.dilated(coloured, HALO)
    rest &= ~(faint & morph.dilated(coloured, max(stained.shape) / 100))
    tissue = morph.opened(morph.closed(morph.without_small(rest, 9), 3), 2)
    tissue = morph.without_small(tissue, tissue.sum() / 200)
    if not tissue.any():  # bone with no counterstain
        return Artefact(ink, possible)
    for colour, trace in colours:
        marks = _of_one_colour(colour, trace, tissue, rest | coloured)
        ink, possible = ink | marks.found, possible | marks.possible
    return Artefact(ink, possible & ~ink)


def _of_one_colour(cells: Array, trace: Array, tissue: Array, stained: Array) -> Artefact:
    """Ink among the cells of one colour, given the tissue of other colours."""
    found, possible, penlike = np.zeros((3, *cells.shape), bool)
    colour = morph.opened(morph.closed(morph.opened(cells, 1), 3), 1.5)
    least = max(min(colour.size, 10 * tissue.sum()) / 5000, LEAST_CELLS)
    shapes = [
        (box, shape, Stroke.of(shape))
        for box, shape in morph.regions(colour, least, margin=3 * HALO)
        if cells[box.slices][shape].mean() > LEAST_COVER
    ]
    if not shapes:
        return Artefact(found, possible)
    beyond = morph.distance_to(morph.hull(tissue))

    def may_be_bone(box: Window, shape: Array) -> bool:
        """Whether it lies within the tissue, and other shapes have its colour."""
        is_inside = np.mean(beyond[box.slices][shape] <= HALO) > 0.9
        return bool(is_inside and shape.sum() < 0.6 * colour.sum())

    for box, shape, stroke in shapes:
        is_line = stroke.is_neat or (stroke.is_long and not may_be_bone(box, shape))
        penlike[box.slices] |= shape & (is_line or stroke.is_dot)
    reach = math.sqrt(tissue.sum()) / 20
    ground = morph.filled(morph.closed(tissue, reach))
    is_stain = (colour & ~penlike).sum() > max(LEAST_STAIN * tissue.sum(), penlike.sum() / 2)
    is_stain |= (colour & morph.dilated(ground, reach)).sum() > MOST_INK * (ground | colour).sum()
    if is_stain:
        ground = morph.closed(ground | (colour & ~penlike), 2 * reach)
    apart = morph.distance_to(ground)

    radius = 0.0
    for box, shape, stroke in shapes:
        beside = morph.dilated(shape, 3 * HALO) & ~morph.dilated(shape, 2 * HALO)
        is_bare = stained[box.slices][beside].sum() < 0.4 * beside.sum()
        on_glass = is_bare * np.mean(apart[box.slices][stroke.spine] > 2 * stroke.radius + 4)
        # A cortex is long and even too, but runs along the tissue and not across it.
        across = morph.closed(tissue[box.slices], 1.5 * stroke.radius + 6)[stroke.spine].mean()
        if is_bare and apart[box.slices][shape].min() > 2 * HALO:
            is_ink = stroke.is_ruled if is_stain else penlike.any()
        elif is_stain:
            is_ink = stroke.is_drawn and on_glass + across > 0.25
        elif on_glass > 0.15:
            far_out = beyond[box.slices][shape].max() > 5 * stroke.radius
            is_ink = (stroke.is_long and stroke.even > 0.7) or (stroke.is_neat and far_out)
        else:
            is_ink = across > 0.25 and (stroke.is_drawn or (stroke.is_long and stroke.is_neat))
        if is_ink and (is_stain or not stroke.is_drawn) and may_be_bone(box, shape):
            # Among many trabeculae, one is even for a while by chance.
            possible[box.slices] |= shape & (stroke.is_long or not is_stain)
        elif is_ink:
            found[box.slices] |= shape
            radius = max(radius, stroke.radius)
        elif stroke.is_long and not is_stain and on_glass + across > 0.25:
            possible[box.slices] |= shape

    outside = colour & ~found & (beyond > HALO)
    for box, shape in morph.regions(outside, least, margin=2):
        stroke = Stroke.of(shape)  # one that runs from the glass into bone of its own colour
        if stroke.is_ruled and beyond[box.slices][shape].max() > 8 * stroke.radius + reach:
            found[box.slices] |= shape
            radius = max(radius, stroke.radius)
            possible[box.slices] |= morph.dilated(shape, 3) & colour[box.slices] & ~shape
    if not found.any():
        return Artefact(found, possible)
    letters = morph.touching(cells, morph.dilated(found, 8 * radius))  # as by a scale bar
    letters &= ~morph.touching(cells, (beyond <= 2 * HALO) | morph.eroded(cells, radius + 1))
    found |= morph.without_small(letters, LEAST_CELLS)
    return Artefact(_with_traces(found, trace & ~cells & (not is_stain), radius), possible)


def _with_traces(ink: Array, trace: Array, radius: float) -> Array:
    """With the pale streaks of a stroke, and its blurred edge."""
    return morph.dilated(morph.touching(ink | (trace & morph.dilated(ink, 2 * radius)), ink), 2.3)


def _has_structure(through: Array, where: Array) -> bool:
    """Whether there is tissue to have written on, and not the even ground of a test pattern."""
    low, high = np.quantile(smoothed(through[1])[where], [0.05, 0.95])
    return bool(high - low > 0.05)

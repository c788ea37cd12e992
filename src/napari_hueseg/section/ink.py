"""Pen marks and scale bars.

Pens are black, blue and green, and so is bone in von Kossa's, Masson's and Goldner's stains, so
colour only names candidates. Ink lies on bare glass, or keeps one width for a long way, or is all
that there is of its colour. What might be either stays in the section, with a doubt.
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.base.types import Array
from napari_hueseg.section import masks
from napari_hueseg.section.strokes import Stroke

#: A colour belongs to the stain if it takes this share of the tissue, strokes apart.
STAIN_SHARE = 0.01
#: Lengths in widths: of a mark on glass, of a drawn line on tissue, and of a ring or a frame.
SHORT, LONG, VERY_LONG = 2.5, 10, 20
#: A stroke whose outline is longer than this, for its length, is tissue.
MOST_RAGGED = 1.3
#: Ink covers this share of its stroke, where dark tissue is speckled.
LEAST_COVER = 0.88


class Marks(NamedTuple):
    """(h, w) masks of what is ink, and of what may be."""

    ink: Array
    doubtful: Array


def pen_colours(through: Array) -> list[tuple[Array, Array]]:
    """For black, blue, green and red: the cells of that colour, and those of a trace of it."""
    red, green, blue = through
    top = through.max(axis=0)
    cool, grey = green > red - 0.04, top - through.min(axis=0) < 0.08
    return [
        ((top < 0.4) | (grey & (top < 0.6)), grey & (top < 0.8)),
        ((blue - red > 0.12) & cool & (blue >= green), (blue - red > 0.05) & (green > red)),
        ((green - red > 0.12) & (green > blue), green - red > 0.04),
        ((red > 0.55) & (np.maximum(green, blue) < 0.25), red - np.maximum(green, blue) > 0.5),
    ]


def may_have_strokes(through: Array) -> bool:
    """A quick test for a coarse view of a field."""
    for colour, _ in pen_colours(through)[:3]:
        if colour.sum() < colour.size / 500:
            continue
        for _, shape in masks.pieces(colour, max(colour.size / 500, colour.sum() / 20), margin=1):
            stroke = Stroke.of(shape)
            if stroke.length > 0.7 * LONG and stroke.even > 0.8:
                return True
    return False


def marks_on_field(through: Array) -> Marks:
    """Ink on a picture that is tissue all over, where only a stroke's shape can tell."""
    ink, doubtful = np.zeros((2, *through.shape[1:]), bool)
    for colour, trace in pen_colours(through)[:3]:
        found = np.zeros_like(colour)
        for box, shape in masks.pieces(colour, colour.size / 500, margin=2):
            stroke = Stroke.of(shape)
            if _is_drawn(stroke):
                found[box.slices] |= shape
            elif _is_long(stroke) and stroke.even > 0.8 and shape.sum() > 0.8 * colour.sum():
                doubtful[box.slices] |= shape
        if found.any():
            ink |= _with_traces(found, trace & ~colour, 2)
    if ink.any() and not _has_structure(through, ~ink):
        ink[:] = False
    return Marks(ink, doubtful)


def marks_on_slide(through: Array, stained: Array) -> Marks:
    """Ink on a section or on the glass around it."""
    ink, doubtful = np.zeros((2, *stained.shape), bool)
    colours = [pair for pair in pen_colours(through) if pair[0].any()]
    if not colours:
        return Marks(ink, doubtful)
    inky = np.any([colour for colour, _ in colours], axis=0)
    traces = np.any([trace for _, trace in colours], axis=0)
    to_ink = masks.distance_to(inky)
    halo = (traces | (through.min(axis=0) > 0.92)) & (to_ink < max(inky.shape) / 100)
    rest = stained & (to_ink > 3) & ~halo
    tissue = masks.opened(masks.closed(masks.without_specks(rest, 9), 3), 2)
    tissue = masks.without_specks(tissue, tissue.sum() / 200)
    if not tissue.any():  # bone with no counterstain
        return Marks(ink, doubtful)
    to_tissue = masks.distance_to(masks.filled(tissue))
    for colour, trace in colours:
        found, unsure, radius = _of_one_colour(colour, tissue, to_tissue)
        doubtful |= unsure
        if found.any():
            ink |= _with_traces(found, trace & ~colour, radius)
    return Marks(ink, doubtful & ~ink)


def _of_one_colour(colour: Array, tissue: Array, to_tissue: Array) -> tuple[Array, Array, float]:
    """What is ink, what may be, and the half width of the widest pen."""
    found, doubtful, loose = np.zeros((3, *colour.shape), bool)
    specks, colour = colour, masks.opened(masks.closed(masks.opened(colour, 1), 3), 1.5)
    least = max(min(colour.size, 10 * tissue.sum()) / 5000, 12)
    shapes = [
        (box, shape, Stroke.of(shape))
        for box, shape in masks.pieces(colour, least, 2)
        if specks[box.slices][shape].mean() > LEAST_COVER
    ]
    in_strokes = sum(
        shape.sum()
        for box, shape, stroke in shapes
        if _is_long(stroke) or (stroke.even > 0.7 and to_tissue[box.slices][shape].min() > 6)
    )
    on_tissue = colour & (to_tissue < 6)
    for box, shape, stroke in shapes:
        if _is_long(stroke):
            on_tissue[box.slices] &= ~shape
    foreign = on_tissue.sum() < max(STAIN_SHARE * tissue.sum(), in_strokes / 4)
    radius = 1.0
    for box, shape, stroke in shapes:
        away = to_tissue[box.slices]
        on_glass = float(np.mean(away[stroke.spine] > 2 * stroke.radius + 4))
        if away[shape].min() > 6:
            is_ink = stroke.even > 0.8 and stroke.length > SHORT
            is_ink |= foreign and in_strokes > colour.sum() / 2
        elif _is_long(stroke) and foreign and on_glass > 0.1:
            is_ink = True
        elif _is_drawn(stroke) or (_is_long(stroke) and foreign):
            # A cortex is long and even too, but runs along the tissue and not across it.
            across = masks.closed(tissue[box.slices], 1.5 * stroke.radius + 6)[stroke.spine].mean()
            is_ink = on_glass + across > 0.25 and (_is_drawn(stroke) or stroke.even > 0.7)
            doubtful[box.slices] |= shape & (across > 0.25)
        else:
            is_ink = foreign and on_glass > 0.3 and stroke.even > 0.7 and stroke.length > SHORT
            loose[box.slices] |= shape & (away > 2 * stroke.radius + 4) & (not is_ink)
        if is_ink:
            found[box.slices] |= shape
            radius = max(radius, stroke.radius)
    for box, shape in masks.pieces(loose, least, 2):  # a stroke that runs into bone of its colour
        stroke = Stroke.of(shape)
        if stroke.exact > 0.8 and stroke.length > 2 * SHORT:
            found[box.slices] |= shape
            doubtful[box.slices] |= masks.grown(shape, 2 * stroke.radius) & colour[box.slices]
    if found.any():  # dots, and the lettering of a scale bar
        small = masks.touching(specks, colour | masks.grown(found, 8 * radius))
        small &= ~masks.touching(specks, to_tissue < 6)
        found |= small & (foreign | ~masks.touching(small, masks.shrunk(small, radius + 1)))
    return found, doubtful, radius


def _is_drawn(stroke: Stroke) -> bool:
    return stroke.exact > 0.85 and stroke.length > LONG and stroke.radius >= 2 and _smooth(stroke)


def _is_long(stroke: Stroke) -> bool:
    return (
        stroke.length > VERY_LONG and stroke.even > 0.55 and stroke.radius >= 2 and _smooth(stroke)
    )


def _smooth(stroke: Stroke) -> bool:
    return stroke.ragged < MOST_RAGGED


def _with_traces(ink: Array, trace: Array, radius: float) -> Array:
    """With the pale streaks of a stroke, and its blurred edge."""
    return masks.grown(masks.touching(ink | (trace & masks.grown(ink, 2 * radius)), ink), 2.3)


def _has_structure(through: Array, where: Array) -> bool:
    """Whether there is tissue to have written on, and not the even ground of a test pattern."""
    low, high = np.quantile(masks.smoothed(through[1])[where], [0.05, 0.95])
    return bool(high - low > 0.05)

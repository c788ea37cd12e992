"""Telling a field, which its frame cuts out of a section, from a section that lies on glass."""

from typing import Literal

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.section import masks
from napari_hueseg.section.views import View

Kind = Literal["field", "unsure", "section"]

#: In a field, the tissue's convex hull runs along at least this share of the frame.
LEAST_CONTACT = 0.28
#: Shares of the picture outside that hull: too small to be told from a marrow space, too large
#: to pass without a word, and too large to be one.
LITTLE, MUCH, MOST = 0.1, 0.27, 0.35
#: Tissue that fills this share of its hull has no spaces that the blank could be one of.
SOLID = 0.68
#: What lets less light through than this is no smear on the glass.
CLEAR = 0.9
#: No space between trabeculae is wider than this many micrometres.
WIDEST_SPACE = 3000
#: In fewer cells than this, a round edge looks straight.
LEAST_SIDE = 64
#: Padding is at least this bright, which glass under a well set lamp is not.
WHITE = 251


def kind_of(view: View, tissue: Array, differs: Array, through: Array) -> Kind:
    """Marrow spaces are hollows in the tissue, so glass is what lies outside its convex hull."""
    valid = view.valid
    if not tissue.any() or inset_picture(differs, valid, whole(tissue.shape)):
        return "section"
    if valid[masks.hull(valid)].mean() < 0.8:  # a scanner has followed the section's shape
        return "section"
    hull = masks.hull(tissue)
    outside = 1 - hull[valid].mean()
    clear = masks.opened(
        masks.closed(tissue & (through.min(axis=0) < CLEAR), 2), max(hull.shape) / 200
    )
    near = masks.grown(masks.hull(clear), min(hull.shape) / 100 + 1)
    frame = masks.rim(masks.filled(valid))
    is_cut = (
        near[frame].mean() > LEAST_CONTACT and np.mean(through[:, frame].min(axis=0) < CLEAR) > 0.02
    )
    if not is_cut or outside > MOST:
        return "section"
    if view.pixel_size is not None:
        widest = 2 * masks.distance_to(hull | ~valid | masks.rim(valid)).max() * min(view.cell)
        if widest * view.pixel_size > WIDEST_SPACE:
            return "section"
    bulk = masks.without_specks(masks.closed(tissue, 2), tissue.sum() / 20)
    around = masks.hull(bulk) & valid
    is_solid = bulk.sum() > 0.95 * tissue.sum() and bulk[around].mean() > SOLID
    if is_solid and around[valid].mean() < 1 - LITTLE:
        return "section"
    return "unsure" if outside > MUCH else "field"


def may_be_padded(view: View) -> bool:
    """A quick test for a coarse view."""
    sides = view.rgb[:, 0], view.rgb[:, -1], view.rgb[:, :, 0], view.rgb[:, :, -1]
    return any(np.mean(side.min(axis=0) > WHITE - 4) > 0.5 for side in sides)


def inside_padding(view: View) -> Window | None:
    """The picture within pure white margins, if it is darker all along their edges."""
    darker = (view.rgb.min(axis=0) < WHITE) & view.valid
    rows, columns = (
        np.flatnonzero(darker.mean(axis=axis) > 0.5 * darker.mean(axis=axis).max())
        for axis in (1, 0)
    )
    if min(len(rows), len(columns)) < LEAST_SIDE:
        return None
    box = Window(int(rows[0]), int(rows[-1]) + 1, int(columns[0]), int(columns[-1]) + 1)
    inner = darker[box.slices]
    beyond = (view.rgb.min(axis=0) < 0.9 * WHITE) & view.valid
    beyond[box.slices] = False
    if inner.shape == darker.shape or inner.mean() < 0.95 or beyond.sum() > inner.size / 500:
        return None
    return box


def inset_picture(differs: Array, valid: Array, around: Window) -> Window | None:
    """A rectangle with cut sides within a window: a picture that was padded, or pasted on a ground.

    A natural edge touches the box around it at a point, and a cut one along its length.
    """
    part = differs[around.slices]
    rows, columns = (_span(part.mean(axis=axis)) for axis in (1, 0))
    if min(len(rows), len(columns)) < LEAST_SIDE:
        return None
    inner = part[rows.start : rows.stop, columns.start : columns.stop]
    top, left = around.top + rows.start, around.left + columns.start
    box = Window(top, top + len(rows), left, left + len(columns))
    frame = masks.bounds(valid)
    room = (
        box.top - frame.top,
        frame.right - box.right,
        frame.bottom - box.bottom,
        box.left - frame.left,
    )
    cuts = [_contact(np.rot90(inner, turns)) for turns in range(4) if room[turns] > 1]
    if len(cuts) - np.count_nonzero(cuts) > (len(cuts) == 4):
        return None
    if not cuts or (len(cuts) == 1 and cuts[0] < 0.3):
        return None
    top, right, bottom, left = (_fringe(np.rot90(inner, turns)) for turns in range(4))
    return Window(box.top + top, box.bottom - bottom, box.left + left, box.right - right)


def _fringe(cells: Array) -> int:
    """How many of the first rows are only the ripples that compression leaves beside an edge."""
    shares = cells[:12].mean(axis=1)
    return int(np.argmax(shares >= 0.75 * shares[8:].min()))


def _span(shares: Array) -> range:
    """From the first to the last line with more on it than a speck of dust."""
    lines = np.flatnonzero(shares > 0.04 * shares.max())
    return range(lines[0], lines[-1] + 1) if len(lines) else range(0)


def _contact(cells: Array) -> float:
    """The share of the first rows that is tissue if they are cut, and otherwise 0."""
    shares = cells[: max(len(cells) // 16, 12)].mean(axis=1)
    first = float(shares[:3].max())
    return first if first > max(0.7 * shares[3:].mean(), 0.05) else 0.0

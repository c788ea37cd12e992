"""Telling a field, which its frame cuts out of a section, from a section that lies on glass."""

from typing import Literal

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image import morphology as morph
from napari_hueseg.section.views import View

#: In a field, the tissue's convex hull runs along at least this share of the frame.
LEAST_CONTACT = 0.28
#: Shares of the picture outside that hull: too small to be told from a marrow space, too large
#: to pass without a flag, and too large to be one.
LITTLE, MUCH, MOST = 0.1, 0.27, 0.35
#: Tissue that fills this share of its hull has no spaces that the blank could be one of.
SOLID = 0.68
#: What lets less light through than this is no smear on the glass.
CLEAR = 0.9
#: No space between trabeculae is wider than this many micrometres.
WIDEST_SPACE = 3000

type Kind = Literal["field", "unsure", "section"]


def kind_of(view: View, tissue: Array, through: Array) -> Kind:
    """Marrow spaces are hollows in the tissue, so glass is what lies outside its convex hull."""
    valid, hull = view.valid, morph.hull(tissue)
    if not tissue.any() or valid[morph.hull(valid)].mean() < 0.8:  # scanned only near the section
        return "section"
    outside, clear = 1 - hull[valid].mean(), through.min(axis=0) < CLEAR
    firm = morph.hull(morph.opened(morph.closed(tissue & clear, 2), max(hull.shape) / 200))
    frame = morph.boundary(morph.filled(valid))
    contact = morph.dilated(firm, min(hull.shape) / 100 + 1)[frame].mean()
    if contact <= LEAST_CONTACT or clear[frame].mean() <= 0.02 or outside > MOST:
        return "section"
    if view.pixel_size is not None:
        widest = 2 * morph.distance_to(hull | ~valid | frame).max() * min(view.cell)
        if widest * view.pixel_size > WIDEST_SPACE:
            return "section"
    bulk = morph.without_small(morph.closed(tissue, 2), tissue.sum() / 20)
    around = morph.hull(bulk) & valid
    is_solid = bulk.sum() > 0.95 * tissue.sum() and bulk[around].mean() > SOLID
    if is_solid and np.mean(around[valid]) < 1 - LITTLE:
        return "section"
    return "unsure" if outside > MUCH else "field"

"""Borders and fill: what lies around a picture, or in its unscanned tiles, and shows no specimen.

Von Kossa's bone is as black and glass may be as white, so shape decides. Fill has edges along the
rows and columns, or is the dark all around a picture.
"""

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image import morphology as morph
from napari_hueseg.image.windows import Window

#: Shares of the picture's highest level: what may be dark fill, and how much that varies.
DARK, NOISE = 0.22, 0.025
#: Pale fill is within this many levels of its colour.
FLAT = 2.5
#: Unscanned white tiles are brighter than this, which glass under a well set lamp is not.
WHITE = 250
#: The share of a block's outline that runs straight along rows or columns.
STRAIGHT = 0.8
#: In fewer pixels than this, a round edge looks straight.
LEAST_SIDE = 64

_CORNERS = [0, 0, -1, -1], [0, -1, 0, -1]


def may_have_fill(rgb: Array) -> bool:
    """A quick test for a (3, h, w) thumbnail, in which even a thin border darkens a whole side."""
    light = rgb.max(axis=0)
    sides = [np.rot90(light, turns)[:3] for turns in range(4)]
    return bool(
        (light <= NOISE * light.max()).sum() > 4
        or light[_CORNERS].max() < DARK * light.max()
        or any(np.mean(side[0] < 0.85 * side[-1]) > 0.7 for side in sides)
        or any(side[0].max() < DARK * light.max() for side in sides)
        or _pale_corner(rgb) is not None
    )


def dark_fill(rgb: Array) -> Array:
    """The black border, tiles or eyepiece's surround of a (3, h, w) picture."""
    light = rgb.max(axis=0)
    top, corners = max(float(light.max()), 20), light[_CORNERS]
    dark = light < DARK * top
    if dark.all() or not dark.any():
        return dark
    # Lossy compression frays pure black, but leaves the edge of the dark sharp.
    black, frame = light <= NOISE * top, morph.boundary(np.ones_like(dark))
    fill = _blocks(black) | morph.touching(_blocks(dark), black)
    if black[frame].mean() > 0.9 and (outer := morph.touching(black, frame))[black].mean() > 0.98:
        fill |= outer
    if corners.min() >= DARK * top:
        return np.asarray(fill)
    # Fill that is darker than the black bone beside it can be followed exactly.
    level = corners[corners < DARK * top].max()
    deepest = dark & (light <= level + NOISE * top)
    for shape, like in (
        (_border, np.abs(light - corners.min()) < 1),
        (_border, deepest),
        (_surround, deepest),
        (_border, dark),
        (_surround, dark),
    ):
        if (around := shape(like)).any():
            return around if shape is _border else np.asarray(fill | around)
    return np.asarray(fill)


def pale_fill(rgb: Array) -> Array:
    """The white or grey border and tiles of a (3, h, w) picture, which are flatter than glass."""
    if (colour := _pale_corner(rgb)) is None:
        return np.zeros(rgb.shape[1:], bool)
    like = np.abs(rgb - colour[:, None, None]).max(axis=0) < FLAT
    border = _border(like)
    if border.any() and like[~border].mean() < 0.05:
        return border
    return _blocks(like & (colour.min() > WHITE))


def inset(shown: Array) -> Window | None:
    """The rectangle of a picture that was padded, or pasted on a ground, given what is no ground.

    A natural edge touches the box around it at a point, and a cut one along its length.
    """
    if not shown.any():
        return None
    rows, columns = (shown.mean(axis=axis) for axis in (1, 0))
    box = morph.bounds(np.outer(rows > 0.04 * rows.max(), columns > 0.04 * columns.max()))
    if min(box.shape) < LEAST_SIDE:
        return None
    room = box.top, shown.shape[1] - box.right, shown.shape[0] - box.bottom, box.left
    shares = [np.rot90(shown[box.slices], turns).mean(axis=1) for turns in range(4)]
    margins = [side for side, width in zip(shares, room, strict=True) if width > 1]
    cuts = [s[:3].max() for s in margins if s[:3].max() > 0.7 * s[3 : len(s) // 16 + 9].mean()]
    # Of four sides, one may run through a marrow space.
    if len(cuts) < min(len(margins), 3) or sum(cuts) < 0.3:
        return None
    top, right, bottom, left = (  # less the ripples that compression leaves beside an edge
        int(np.argmax(side[:12] >= 0.75 * side[8:12].min())) if width else 0
        for side, width in zip(shares, room, strict=True)
    )
    return Window(box.top + top, box.bottom - bottom, box.left + left, box.right - right)


def _pale_corner(rgb: Array) -> Array | None:
    """The colour of the brightest corner that is one grey along an eighth of one of its edges."""
    found = []
    for turns in range(4):
        turned = np.rot90(rgb, turns, (1, 2))
        colour, edges = turned[:, 0, 0], (turned[:, 0], turned[:, :, 0])
        is_flat = any(not np.ptp(e[:, : e.shape[1] // 8 + 2], axis=1).any() for e in edges)
        if is_flat and colour.min() > max(0.9 * colour.max(), DARK * 255):
            found.append(colour)
    return max(found, key=np.sum, default=None)


def _border(like: Array) -> Array:
    """What lies around an inset picture, if nearly all of it has the fill's colour."""
    border = np.zeros_like(like)
    if box := inset(~like):
        border[:] = True
        border[box.slices] = False
    return border if like[border].sum() > 0.9 * border.sum() else np.zeros_like(like)


def _blocks(like: Array) -> Array:
    """The components whose outlines are mostly in long runs along rows or columns."""
    blocks = np.zeros_like(like)
    for box, piece in morph.regions(morph.opened(like, 1.5), max(like.size / 5000, 16), margin=3):
        straight = total = 0
        for pixels in (piece, piece.T):
            steps = np.pad(pixels[1:] != pixels[:-1], ((0, 0), (1, 1))).ravel()
            runs = np.diff(np.flatnonzero(steps[1:] != steps[:-1]))[::2]
            straight, total = straight + runs[runs >= 8].sum(), total + runs.sum()
        blocks[box.slices] |= piece & (straight > STRAIGHT * total > 0)
    return blocks


def _surround(dark: Array) -> Array:
    """The dark in all four corners, around a round or convex picture."""
    import shapely

    none, frame = np.zeros_like(dark), morph.boundary(np.ones_like(dark))
    if not dark[_CORNERS].all():
        return none
    inside = morph.hull(morph.without_small(~dark, (~dark).sum() / 2000))
    edge = morph.boundary(inside) & ~frame
    if not edge.any() or inside[_CORNERS].any():
        return none
    lit = edge & morph.dilated(~dark, 1.5)
    points = shapely.multipoints(np.argwhere(morph.boundary(inside)))
    centre = shapely.minimum_bounding_circle(points).centroid
    radius = shapely.minimum_bounding_radius(points)
    radii = np.hypot(np.arange(len(dark))[:, None] - centre.x, np.arange(dark.shape[1]) - centre.y)
    if np.sum(radii[lit] > 0.985 * radius - 2.5) > max(lit.sum() / 2, radius / 1.5):
        return np.asarray(radii > radius)
    is_lit_to_edge = lit.sum() > STRAIGHT * edge.sum() and inside[frame].mean() < STRAIGHT
    return ~inside if is_lit_to_edge else none

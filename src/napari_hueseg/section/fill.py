"""Black that is no part of the specimen: unscanned tiles, a border, an eyepiece's surround.

Bone stained by von Kossa's method is as black, so shape decides. Fill has edges along the rows and
columns, or lies around a convex picture, or is one flat black all around the section.
"""

import numpy as np
import shapely

from napari_hueseg.core.types import Array
from napari_hueseg.section import masks
from napari_hueseg.section.views import View

#: Shares of the picture's highest brightness: what may be fill, and what no stain reaches.
DARK, BLACK = 0.22, 0.025
#: The share of a block's outline that runs straight along rows or columns.
LEAST_STRAIGHT = 0.8
#: The share of the frame that a surround covers.
LEAST_FRAME = 0.2
#: The share of the picture along the edge of fill that is not dark too.
LEAST_LIT = 0.3
#: With more of the picture than this as dark as the fill, tissue may hide a part of its edge.
MOST_HIDDEN = 0.02

_CORNERS = [0, 0, -1, -1], [0, -1, 0, -1]


def may_have_fill(view: View) -> bool:
    """A quick test for a coarse view, in which even a thin border darkens a whole side."""
    dark, black = _dark_cells(view)
    if black.sum() > 4:
        return True
    light = view.rgb.max(axis=0)
    sides = light[:3], light[:-4:-1], light.T[:3], light.T[:-4:-1]
    if any(np.quantile(side[0] / side[-1].clip(1), 0.7) < 0.85 for side in sides):
        return True
    corners = dark[_CORNERS]
    return bool(corners.all() or any(side[0].max() < DARK * light.max() for side in sides))


def find_fill(view: View) -> Array:
    """The cells of black fill, with its soft edge."""
    dark, black = _dark_cells(view)
    if not (view.valid & ~dark).any():
        return dark
    light = view.rgb.max(axis=0)
    # Fill that is darker than the black bone within it can be followed exactly.
    deepest = dark & (light <= light[_CORNERS].max() + BLACK * light.max())
    fill = _surround(deepest, view.valid)
    if not fill.any() or deepest[~fill].mean() > MOST_HIDDEN:
        fill = _surround(dark, view.valid)
    # Where black bone runs along a border, only the border's one flat shade shows its edge.
    flat = dark & (np.abs(light - light[_CORNERS].min()) < 1)
    fill |= _bands(dark, view.valid) | _bands(flat, view.valid) | _flat_black(black, dark)
    if not fill.any():
        return fill
    # A cell of several pixels may hide a sliver of the fill.
    edge = max(_soft_edge(fill, light * view.valid), max(view.cell) > 1)
    return masks.grown(fill, edge + 0.5) & view.valid


def _soft_edge(fill: Array, light: Array) -> int:
    """How many cells from the fill the light stops rising quickly."""
    away = masks.distance_to(fill).round()
    near = (away > 0) & (away < max(fill.shape) / 25 + 4)
    away, light = away[near], light[near]
    profile = np.array([np.quantile(light[away == step], 0.9) for step in np.unique(away)])
    level = np.flatnonzero(profile[:-2] > 0.96 * profile[2:])
    return int(level[0]) if len(level) else 1


def _dark_cells(view: View) -> tuple[Array, Array]:
    light = view.rgb.max(axis=0)
    top = max(float(light.max()), 20)
    return (light < DARK * top) & view.valid, (light < BLACK * top) & view.valid


def _bands(dark: Array, valid: Array) -> Array:
    """Wholly dark rows and columns at the frame, past which the picture starts all at once."""
    box = masks.bounds(valid & ~dark)
    bands = np.zeros_like(dark)
    for turns, depth in enumerate(
        (box.top, dark.shape[1] - box.right, dark.shape[0] - box.bottom, box.left)
    ):
        lit = np.rot90((valid & ~dark)[box.slices], turns).mean(axis=1)
        if lit[: 2 + len(lit) // 300].max() > max(0.6 * lit[: 2 + len(lit) // 20].max(), LEAST_LIT):
            np.rot90(bands, turns)[:depth] = True
    return bands & dark


def _surround(dark: Array, valid: Array) -> Array:
    """The dark outside a convex picture that is lit right up to its edge."""
    lit = valid & ~dark
    if not dark[_CORNERS].all():
        return np.zeros_like(dark)
    inside = masks.hull(masks.without_specks(lit, lit.sum() / 2000))
    frame = masks.rim(np.ones_like(dark))
    edge = masks.rim(inside) & ~frame
    if not edge.any() or inside[_CORNERS].any():
        return np.zeros_like(dark)
    reached = edge & masks.grown(lit, 1.5)
    if (disc := _disc_around(inside, reached)) is not None:
        return np.asarray(valid & ~disc)
    box = masks.bounds(inside)
    if inside[box.slices].mean() > 0.85 and dark[inside].mean() > MOST_HIDDEN:
        # A rectangle, of which black bone may hide a corner.
        inside[box.slices] = True
    is_lit = reached.sum() / edge.sum() > max(0.75 * lit[inside].mean(), LEAST_LIT)
    return np.asarray(valid & ~inside & (is_lit and 1 - inside[frame].mean() > LEAST_FRAME))


def _disc_around(inside: Array, edge: Array) -> Array | None:
    """The smallest disc around a mask, if half of a long stretch of its edge lies on that."""
    corners = shapely.multipoints(np.argwhere(masks.rim(inside)))
    centre = shapely.minimum_bounding_circle(corners).centroid
    radius = shapely.minimum_bounding_radius(corners)
    y, x = np.ogrid[: inside.shape[0], : inside.shape[1]]
    radii = np.hypot(y - centre.x, x - centre.y)
    on_it = np.sum(radii[edge] > 0.985 * radius - 2.5)
    return radii <= radius if on_it > max(edge.sum() / 2, radius / 1.5) else None


def white_blocks(view: View) -> Array:
    """Pure white with straight sides, which some scanners put where they did not scan."""
    white, blocks = view.rgb.min(axis=0) > 253.5, np.zeros_like(view.valid)
    for box, piece in masks.pieces(masks.opened(white, 3), white.size / 500, margin=3):
        blocks[box.slices] |= piece & (_straightness(piece) > LEAST_STRAIGHT)
    return masks.grown(blocks, 2)


def _flat_black(black: Array, dark: Array) -> Array:
    """Pure black in blocks with straight sides, or with hardly any dark tissue to shade into."""
    fill = np.zeros_like(black)
    frame = masks.rim(np.ones_like(black))
    for box, piece in masks.pieces(black, max(black.size / 5000, 16), margin=3):
        around = frame[box.slices][piece].sum() > 0.9 * frame.sum()
        if _straightness(piece) > LEAST_STRAIGHT or (around and piece.sum() > 0.98 * black.sum()):
            fill[box.slices] |= piece
    if black.any():  # lossy compression frays pure black, but leaves the edge of the dark sharp
        for box, piece in masks.pieces(dark & ~fill, black.size / 500, margin=3):
            if black[box.slices][piece].mean() > 0.5 and _straightness(piece) > LEAST_STRAIGHT:
                fill[box.slices] |= piece
    return fill


def _straightness(piece: Array) -> float:
    """The share of an outline that is in long runs along rows or columns."""
    straight = total = 0
    for cells in (piece, piece.T):
        steps = np.pad(cells[1:] != cells[:-1], ((0, 0), (1, 1))).ravel()
        runs = np.diff(np.flatnonzero(steps[1:] != steps[:-1]))[::2]
        straight, total = straight + runs[runs >= 8].sum(), total + runs.sum()
    return straight / max(total, 1)

"""From stained cells to pieces of section, with their fat, marrow spaces and small tears."""

import math

import numpy as np
from scipy import ndimage

from napari_hueseg.core.types import Array
from napari_hueseg.image import morphology as morph
from napari_hueseg.image.windows import Window
from napari_hueseg.section.glass import smoothed

#: Gaps are bridged up to this radius, as a share of the side of a square as large as the tissue.
GAP = 0.02
#: Where spaces take more than this share of it, gaps as wide as they are bridged, up to that.
POROUS, WIDEST_GAP = 0.15, 0.16
#: An outline is a guess if more than this share of it is glass that no tissue encloses.
MOST_OPEN = 1 / 3
#: Debris is smaller than this share of the largest piece.
DEBRIS = 0.002
#: Tissue belongs with a larger piece that is within this share of that piece's size.
NEAR = 0.1


def without_dirt(stained: Array, through: Array) -> Array:
    """Stained cells less dust, hairs, the coverslip's edge and grey smudges."""
    joined = morph.closed(morph.without_small(stained, 3), 1.5)
    solid = morph.opened(joined, 2)
    labels, areas = morph.components(solid)
    if not solid.any():
        return solid
    cells = through[:, solid]  # (3, n)
    detail = np.abs(through[1] - smoothed(through[1]))[solid]
    depth, tint, grain = (
        np.bincount(labels[solid], values)
        for values in (1 - cells.min(axis=0), np.ptp(cells, axis=0), detail)
    )
    grey = (tint < 0.25 * depth) & (depth < 0.5 * areas) & (areas < areas.max() / 10)
    coloured = (tint > 0.25 * depth)[areas.argmax()]
    is_thin = areas < 5 * np.bincount(labels[morph.boundary(solid)], minlength=len(areas))
    dirt = grey & coloured & ((grain < 0.1 * depth) | is_thin)
    dirt |= (tint < 0.25 * depth) & (areas < areas.max() / 200)
    kept = (~dirt & (areas >= DEBRIS / 4 * areas.max()))[labels] & solid
    # Thin walls, as of fat cells and air spaces, count where they enclose something.
    thin = joined & ~morph.dilated(solid & ~kept, 2)
    web = morph.opened(morph.filled(thin) & morph.closed(thin, 3 * _gap(kept)), 3)
    return np.asarray(kept | (thin & morph.touching(web | kept, kept)))


def is_bare_bone(tissue: Array, through: Array) -> bool:
    """Whether the tissue is a lace of one colour, as trabeculae are when the marrow is lost."""
    if not tissue.any():
        return False
    lace = morph.without_small(morph.closed(tissue, 2), DEBRIS * tissue.sum())
    hull, core = morph.hull(lace), morph.eroded(lace, 2)
    if not core.any() or lace[hull].mean() > 0.65 or lace[hull].mean() < 0.05:
        return False
    low, high = np.quantile(1 - through[:, core].min(axis=0), [0.1, 0.9])
    return bool(low > 0.8 * high and morph.boundary(lace).sum() > 1.3 * morph.boundary(hull).sum())


def section_of(tissue: Array, ink: Array, valid: Array) -> Array:
    """The cells inside the outline, which runs on under ink that crosses it."""
    radius, bulk = _gap(tissue), morph.without_small(tissue, DEBRIS * tissue.sum())
    section = morph.closed(tissue, radius)
    if (wide := _space_radius(bulk, ink)) > radius:
        section |= morph.closed(bulk, wide)
    section &= ~_bridges(section, morph.filled(tissue), max(radius, wide))
    labels, areas = morph.components(section)
    for side in (labels[0], labels[-1], labels[:, 0], labels[:, -1]):
        before = side.copy()
        for number in np.unique(side[side > 0]):  # the frame closes a space that it cuts
            touches = np.flatnonzero(before == number)
            side[touches[0] : touches[-1]] = number
    section = morph.filled(labels > 0)
    if ink.any():
        section |= (
            morph.closed(
                section,
                1.5
                * morph.distance_to(~ink[morph.bounds(ink).grown(1, ink.shape).slices])
                .clip(max=len(ink))
                .max(),
            )
            & ink
        )
        gaps = morph.filled(section) & ~section
        section |= gaps & ~morph.touching(gaps, morph.eroded(gaps, radius))
    # The faintest stain shows a cell past the edge, and a rim of glass would count as a surface.
    section = morph.eroded(section, 1) & valid
    return morph.without_small(section, DEBRIS * areas.max())


def is_loose(section: Array, shown: Array) -> bool:
    """Whether much of an outline is open glass between pieces, where a crumb would move it far."""
    if (section & ~shown).sum() <= MOST_OPEN * section.sum():
        return False
    enclosed = morph.filled(morph.closed(shown, _gap(shown)))
    return bool((section & ~enclosed).sum() > MOST_OPEN * section.sum())


def _bridges(section: Array, solid: Array, radius: float) -> Array:
    """Short bridges over the glass between two bulky pieces, which are better measured apart."""
    labels, _ = morph.components(solid)
    bulky = np.unique(labels[morph.eroded(solid, 4 * radius)])
    bridges = np.zeros_like(section)
    if len(bulky) > 1:
        reach = sum(morph.dilated(labels == number, 2 * radius).astype(int) for number in bulky[:8])
        for box, bridge in morph.regions(section & ~solid & (reach > 1), 1):
            bridges[box.slices] |= bridge & (max(box.shape) < 12 * radius)
    return bridges


def _space_radius(tissue: Array, ink: Array) -> float:
    """The radius that bridges the marrow spaces of porous tissue, or 0 if it is solid."""
    step = max(tissue.shape) // 256 + 1
    solid = morph.dilated(tissue, step / 2)[::step, ::step]
    if not solid.any():
        return 0
    widest = WIDEST_GAP * math.sqrt(morph.hull(solid).sum())
    around = morph.filled(morph.closed(solid, widest))
    spaces = around & ~solid & ~ink[::step, ::step]
    is_branched = (
        morph.boundary(solid | (ink[::step, ::step] & around)).sum()
        > 1.6 * morph.boundary(around).sum()
    )
    if spaces.sum() <= POROUS * around.sum() or not is_branched:
        return 0
    return float(step * min(2 * np.quantile(morph.distance_to(solid)[spaces], 0.9), widest))


def _gap(tissue: Array) -> float:
    return max(GAP * math.sqrt(morph.filled(tissue).sum()), 2)


def groups(tissue: Array) -> list[Window]:
    """Windows around the pieces that lie together, with a margin, from the largest."""
    if not tissue.any():
        return []
    labels, areas = morph.components(tissue)
    boxes = np.array([(y.start, x.start, y.stop, x.stop) for y, x in ndimage.find_objects(labels)])
    boxes = boxes[np.argsort(-areas[1:], kind="stable")]
    found = []
    while len(boxes):
        low, high = boxes[0, :2], boxes[0, 2:]
        while True:
            margin = int(NEAR * (high - low).max()) + 3
            near = ((boxes[:, :2] < high + margin) & (boxes[:, 2:] > low - margin)).all(axis=1)
            if not near.any():
                break
            low = np.minimum(low, boxes[near, :2].min(axis=0))
            high = np.maximum(high, boxes[near, 2:].max(axis=0))
            boxes = boxes[~near]
        box = Window(int(low[0]), int(high[0]), int(low[1]), int(high[1]))
        found.append(box.grown(margin, tissue.shape))
    return found

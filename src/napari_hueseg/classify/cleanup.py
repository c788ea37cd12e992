"""From classified pixels to a mask worth measuring: no cracks, lacunae, specks or stray osteoid."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from napari_hueseg.core.records import Record
from napari_hueseg.core.roles import Roles
from napari_hueseg.core.types import Array
from napari_hueseg.image.majority import majority
from napari_hueseg.measure.bits import Bits
from napari_hueseg.measure.runs import repaint_small

#: A hole or speck is compact: no longer than this many times the root of the area limit. Thin
#: canals and struts therefore stay, and a tile's halo is enough to decide.
ELONGATION = 3
#: In widths of the widest crack: a crack is longer than the first, and runs beside bone that is
#: thicker than the second. Pieces that only come close, and crowds of small objects, stay apart.
CRACK_LENGTH, CRACK_FLANK = 3, 4
#: A seam is longer than this many times its least width, which a red cell on the surface is not.
SEAM_LENGTH = 4
#: Osteoid lies on bone if a path of this length through osteoid leads there, in the recipe's unit.
DEEPEST_SEAM = 100.0
#: A seam that is longer than that may lie off the bone, by up to this many times less.
SEAM_GAP = 3
MAX_RADIUS, MAX_AREA, MAX_DEPTH = 32, 250_000, 400


class Cleanup(Record):
    """Sizes in µm and µm² for a recipe that knows its pixel size, and in pixels otherwise.

    The defaults are for micrometres: an osteocyte's lacuna is well under 250 µm² in section, and a
    vascular canal is over it, and wider than a crack. 0 turns a step off.

    >>> Cleanup(cracks=0).lacunae
    250.0
    """

    #: The radius of the majority filter.
    smoothing: float = Field(default=2.0, ge=0)
    #: Holes in bone up to this area are filled.
    lacunae: float = Field(default=250.0, ge=0)
    #: Pieces of bone up to this area are dropped.
    specks: float = Field(default=200.0, ge=0)
    #: Cracks up to this width are closed.
    cracks: float = Field(default=10.0, ge=0)
    #: Osteoid is a seam only where it has this width and lies on bone.
    seams: float = Field(default=4.0, ge=0)

    def in_pixels(self, pixel_size: float, roles: Roles | None = None) -> PixelCleanup:
        """The sizes for pixels of this side. Steps that the ``roles`` have no use for are left out.

        Smoothing that is on reaches at least one pixel. A seam needs at least two, since a single
        row of pixels may only be a blend of the colours on either side.
        """
        radius = max(round(min(self.smoothing / pixel_size, MAX_RADIUS)), int(self.smoothing > 0))
        if roles is not None and not roles.bone:
            return PixelCleanup(radius, 0, 0)
        lacunae, specks = (
            int(min(area / pixel_size**2, MAX_AREA)) for area in (self.lacunae, self.specks)
        )
        cracks = 2 * int(min(self.cracks / pixel_size / 2 + 0.05, MAX_RADIUS))
        if not self.seams or (roles is not None and not roles.osteoid):
            return PixelCleanup(radius, lacunae, specks, cracks)
        seams = max(round(min(self.seams / pixel_size, MAX_RADIUS)), 2)
        depth = math.ceil(min(DEEPEST_SEAM / pixel_size, MAX_DEPTH))
        return PixelCleanup(radius, lacunae, specks, cracks, seams, depth)


#: With no pixel size there is no anatomy to go by, so only what is plainly noise is removed.
UNCALIBRATED = Cleanup(smoothing=2, lacunae=100, specks=30, cracks=4, seams=3)


class PixelCleanup(NamedTuple):
    """A ``Cleanup`` in whole pixels."""

    radius: int
    lacunae: int
    specks: int
    #: An even number.
    cracks: int = 0
    seams: int = 0
    seam_depth: int = 0

    @property
    def halo(self) -> int:
        """How far away a pixel can change the result: the sum of what each step can see."""
        cracks = self.cracks and (CRACK_FLANK + 2 + CRACK_LENGTH) * self.cracks
        seams = self.seams and (1 + SEAM_LENGTH) * self.seams + 2 * self.seam_depth
        return self.radius + cracks + _extent(self.lacunae) + _extent(self.specks) + seams

    def __call__(self, labels: Array, count: int, roles: Roles) -> Array:
        """Clean a tile of labels, which may be changed in place. Osteoid counts as bone."""
        if self.radius:
            labels = majority(labels, count, self.radius, roles.osteoid)
        if not roles.bone:
            return labels
        if self.cracks:
            _close_cracks(labels, roles, self.cracks)
        has_seams = self.seams and roles.osteoid and roles.background
        if self.lacunae:
            outside_seams = labels != roles.osteoid if has_seams else None
            _repaint(~roles.is_bone(labels), False, self.lacunae, roles.bone, labels)
            if outside_seams is not None:
                _repaint(outside_seams, False, self.lacunae, roles.osteoid, labels)
        if has_seams:
            # A speck of mineral is then either part of a seam, or is dropped as stray osteoid.
            _repaint(labels == roles.bone, True, self.specks, roles.osteoid, labels)
            _keep_seams(labels, roles, self.seams, self.seam_depth)
        elif roles.background:
            _repaint(roles.is_bone(labels), True, self.specks, roles.background, labels)
        return labels


def _close_cracks(labels: Array, roles: Roles, width: int) -> None:
    """Fill the long gaps up to this width that run beside thick bone."""
    # With a margin of marrow, so that the gap between bone and the frame is no crack.
    bone, flank = Bits.of(np.pad(roles.is_bone(labels), width)), CRACK_FLANK * width // 2
    narrow = ~bone & ~(~bone).opened(width + 1)
    cracks = (narrow & bone.shrunk(flank).grown(flank + 2 * width)).mask()
    length = CRACK_LENGTH * width
    repaint_small(cracks, True, length**2, length, 0, cracks.view(np.uint8))
    rows, columns = np.divmod(np.flatnonzero(cracks), cracks.shape[1])
    places = rows - width, columns - width
    fill = np.full(len(rows), roles.bone, np.uint8)
    if roles.osteoid:
        in_seam = ~Bits.of(labels != roles.osteoid).opened(width + 1)
        fill[in_seam.mask()[places]] = roles.osteoid
    labels[places] = fill * (labels[places] != 0)


def _keep_seams(labels: Array, roles: Roles, width: int, depth: int) -> None:
    """Osteoid that is no seam becomes bone if it lines bone, and background otherwise."""
    osteoid, mineral = Bits.of(labels == roles.osteoid), Bits.of(labels == roles.bone)
    # Growing gives back the corners and the ragged edge that opening takes off a true seam.
    patches = osteoid.opened(width).grown(1, osteoid).mask()
    length = SEAM_LENGTH * width
    repaint_small(patches, True, length**2, length, 0, patches.view(np.uint8))
    wide = Bits.of(patches)
    lining = mineral.grown(width, osteoid | mineral) & osteoid
    # A long seam stays even where a pale band, such as the mineralising front, parts it from bone.
    repaint_small(patches, True, depth**2, depth, 0, patches.view(np.uint8))
    parted = (mineral.grown(depth // SEAM_GAP) & Bits.of(patches)).grown(
        depth - depth // SEAM_GAP, wide
    )
    seams = (lining & wide).grown(depth, wide) | parted
    labels[(osteoid & ~seams).mask()] = roles.background
    labels[(lining & ~seams).mask()] = roles.bone


def _repaint(mask: Array, diagonal: bool, area: int, label: int, labels: Array) -> None:
    if area:
        repaint_small(mask, diagonal, area, _extent(area), label, labels)


def _extent(area: int) -> int:
    return math.ceil(ELONGATION * math.sqrt(area))

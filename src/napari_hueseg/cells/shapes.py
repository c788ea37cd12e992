"""The extent of a cell, and whether two peaks lie in the same one."""

import math

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

#: In diameters of the class: the furthest from its peak that a cell reaches, and its surroundings.
FURTHEST, _SURROUNDINGS = 2.0, 0.7
#: Two cells are apart if the contrast between them falls below this share of theirs.
_NECK = 0.88
_RAYS, _STEPS = 24, 32
_DIRECTIONS = np.exp(1j * np.arange(_RAYS) * (math.tau / _RAYS))
#: Paths from 0 to 1, straight and bent either way, since a cell may follow a curved surface.
_ALONG = np.linspace(0, 1, 7)
_ARCS = _ALONG + 1j * np.outer(np.linspace(-1.4, 1.4, 5), _ALONG * (1 - _ALONG))


def outlines(levels: list[Array], peaks: Array, neighbours: Array, diameter: float) -> Array:
    """(n, rays) offsets from (n, 2) peaks, as x + iy, in a ``features.scale_space``.

    A ray ends where the colour is halfway to that of the surroundings, or halfway to a neighbour.
    """
    step = FURTHEST * diameter / _STEPS
    rays = np.outer(_DIRECTIONS, np.arange(3, _STEPS + 1) * step)  # a nucleolus is no edge
    near = int(_SURROUNDINGS / FURTHEST * _STEPS) - 2

    def changes(own: Array, offsets: Array) -> Array:
        """(n, m): the squared change in colour from (n, 2) peaks to (n or 1, m) offsets."""
        seen = _profiles(levels[0], own, offsets) - levels[1][:, *own.T][..., None]
        return np.asarray(np.square(seen, out=seen).sum(axis=0))

    inner = changes(peaks, rays[None, :, :near].reshape(1, -1)).reshape(-1, _RAYS, near)
    edge = np.sort(inner.max(axis=2))[:, _RAYS // 4, None, None] / 4
    steps = np.logical_and.accumulate(inner < edge, axis=2).sum(axis=2)
    # Few rays go further than the surroundings of a round cell.
    cell, ray = np.nonzero(steps == near)
    outer = changes(peaks[cell], rays[ray, near:])
    steps[cell, ray] += np.logical_and.accumulate(outer < edge[cell, 0], axis=1).sum(axis=1)
    lengths = (ndimage.median_filter(steps, 3, mode="wrap", axes=1) + 2.5) * step

    trees = KDTree(peaks), KDTree(neighbours)
    pairs = trees[0].sparse_distance_matrix(trees[1], FURTHEST * diameter, output_type="ndarray")
    pairs = pairs[pairs["v"] > 0]
    towards = ((neighbours[pairs["j"]] - peaks[pairs["i"]]) @ (1j, 1))[:, None]
    halfway = np.abs(towards) ** 2 / (2 * (towards * _DIRECTIONS.conj()).real.clip(1e-6))
    np.minimum.at(lengths, pairs["i"], halfway)
    return np.asarray(lengths * _DIRECTIONS)


def ellipses(outline: Array) -> tuple[Array, Array, Array, Array]:
    """The centre as x + iy, area, elongation and angle, from the moments of the rays' sectors."""
    sectors = np.abs(outline) ** 2 * (math.pi / _RAYS)
    area = sectors.sum(axis=1)
    centre = (sectors * outline).sum(axis=1) * (2 / 3) / area
    spread = (sectors * np.abs(outline) ** 2).sum(axis=1) / (2 * area) - np.abs(centre) ** 2
    stretch = (sectors * outline**2).sum(axis=1) / (2 * area) - centre**2
    elongation = np.sqrt((spread + np.abs(stretch)) / (spread - np.abs(stretch)))
    return centre, area, elongation, np.angle(stretch) / 2


def in_one_cell(levels: list[Array], first: Array, second: Array) -> Array:
    """Whether some line or arc between each of (n, 2) pairs of peaks passes no neck."""
    paths = ((second - first) @ (1j, 1))[:, None] * _ARCS.ravel()
    own, around = (
        (level[:, *first.T] + level[:, *second.T])[..., None] / 2 for level in levels[1::2]
    )
    seen = _profiles(levels[1], first, paths)
    contrast = ((seen - around) * (own - around)).sum(axis=0).reshape(-1, *_ARCS.shape)
    even = contrast[..., :1] + _ALONG * (contrast[..., -1:] - contrast[..., :1])
    return np.asarray((contrast > _NECK * np.abs(even)).all(axis=2).any(axis=1))


@kernel
def _profiles(colours: Array, peaks: Array, offsets: Array) -> Array:
    """(3, n, m): (3, h, w) colours, interpolated at (n or 1, m) x + iy from (n, 2) pixels.

    Pixels and offsets are kept apart, so that the tile's corner changes no rounding.
    """
    out = np.empty((3, len(peaks), offsets.shape[1]), np.float32)
    for i in range(len(peaks)):
        mine = offsets[i % len(offsets)]
        for j in range(len(mine)):
            down, across = math.floor(mine[j].imag), math.floor(mine[j].real)
            v, u = mine[j].imag - down, mine[j].real - across
            y, x = peaks[i, 0] + down, peaks[i, 1] + across
            for c in range(3):
                upper = (1 - u) * colours[c, y, x] + u * colours[c, y, x + 1]
                lower = (1 - u) * colours[c, y + 1, x] + u * colours[c, y + 1, x + 1]
                out[c, i, j] = (1 - v) * upper + v * lower
    return out

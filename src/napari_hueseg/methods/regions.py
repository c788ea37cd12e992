"""Connected regions, with the oversegmentation that Lucchese and Mitra admit to merged away.

Neighbours merge when there is little to tell them apart: a weak edge (a split by shading), a like
colour and texture, or a small area along a long border (a sliver).
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import report
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.color.luv import to_luv
from napari_hueseg.image.lazy import cut
from napari_hueseg.image.lowpass import lowpass
from napari_hueseg.image.source import Source, Tile, check_size
from napari_hueseg.image.windows import whole

MAX_PIXELS = 100 * 10**6

#: The cost up to which neighbours merge at coarseness 1, in an image of at least 400 × 400.
_COST_LIMIT, _FULL_AREA = 200.0, 400 * 400
#: Lightness counts for less than chroma, because shading changes it.
_LUV_WEIGHTS = np.array([[0.6], [1], [1]], np.float32)
#: The colour difference that is worth as much as a factor of e in roughness.
_TEXTURE_WEIGHT = 30.0
_LOG_ROUGHNESS = np.log1p(np.arange(766) / 3)


class _Borders(NamedTuple):
    """Pairs of neighbouring regions, with each border's length and summed edge strength."""

    first: Array
    second: Array
    length: Array
    strength: Array

    def renamed(self, names: Array) -> _Borders:
        """After the regions are renamed: one border for each pair, and none within a region."""
        first, second, count = names[self.first], names[self.second], int(names.max()) + 1
        real = first != second
        keys = np.minimum(first, second)[real].astype(np.int64) * count
        pairs, which = np.unique(keys + np.maximum(first, second)[real], return_inverse=True)
        sums = (np.bincount(which, column[real]) for column in (self.length, self.strength))
        return _Borders(pairs // count, pairs % count, *sums)


def find_regions(source: Source, labels: AnyArray, coarseness: float) -> Array:
    """Regions numbered from 1 across all planes, in the narrowest unsigned type that holds them."""
    if not 0 <= coarseness < np.inf:
        raise HuesegError(f"coarseness must be 0 or more, not {coarseness}.")
    check_size(source.shape, MAX_PIXELS, "Find regions in a crop or a coarser level.")
    out, total = np.zeros(source.shape, np.uint32), 0
    for plane in np.ndindex(source.shape[:-2]):
        window = whole(source.shape, plane)
        found = _regions_of_plane(source.read(window), cut(labels, window), coarseness)
        np.add(found, total, out=out[plane], where=found > 0)
        total += int(found.max())
    return out.astype(np.min_scalar_type(total))


def _regions_of_plane(tile: Tile, labels: Array, coarseness: float) -> Array:
    from skimage.measure import label

    pieces, count = label(labels, connectivity=1, return_num=True)
    smooth = lowpass(tile)
    sums = _piece_sums(pieces, count + 1, tile.rgb, smooth, _LOG_ROUGHNESS)
    pairs, sides = _cracks(pieces, smooth)
    steps = np.linalg.norm((to_luv(sides[0]) - to_luv(sides[1])) * _LUV_WEIGHTS, axis=0)
    names = np.arange(count + 1)
    borders = _Borders(pairs[0], pairs[1], np.ones(len(steps)), steps).renamed(names)
    limit = coarseness * _COST_LIMIT * min(labels.size / _FULL_AREA, 1) ** (1 / 3)
    level = 0.0
    while len(borders.length) and (cost := _merge_costs(sums, borders)).min() < limit:
        report()
        # Cheap merges go first, so that a large region is judged only once it has formed.
        level = min(max(level * 1.1, cost.min() * 1.15, limit / 50), limit)
        merged = _merge_cheapest(sums[0], borders, cost, level)
        sums = np.stack([np.bincount(merged, row) for row in sums])
        borders, names = borders.renamed(merged), merged[names]
    return np.asarray(names.astype(np.uint32)[pieces])


def _merge_costs(sums: Array, borders: _Borders) -> Array:
    first, second, length, strength = borders
    area, means = sums[0], sums[1:] / np.maximum(sums[0], 1)
    luv = to_luv(means[:3]) * _LUV_WEIGHTS
    unlike = np.linalg.norm(luv.take(first, axis=1) - luv.take(second, axis=1), axis=0)
    unlike = unlike + _TEXTURE_WEIGHT * np.abs(means[3, first] - means[3, second])
    size = area[first] * area[second] / (area[first] + area[second])
    return np.asarray(np.sqrt(strength / length * unlike * size) / np.cbrt(length))


def _merge_cheapest(area: Array, borders: _Borders, cost: Array, level: float) -> Array:
    """New names, after each region has joined its cheapest larger neighbour within ``level``."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = borders.first, borders.second
    cheapest = np.full(len(area), np.inf)
    np.minimum.at(cheapest, first, cost)
    np.minimum.at(cheapest, second, cost)
    smaller = np.where(area[first] < area[second], first, second)
    join = (cost <= level) & (cost == cheapest[smaller])
    links = coo_array((np.ones(join.sum()), (first[join], second[join])), (len(area),) * 2)
    return np.asarray(connected_components(links, directed=False)[1])


@kernel
def _piece_sums(pieces: Array, count: int, rgb: Array, smooth: Array, logs: Array) -> Array:
    """Rows of area, summed red, green and blue, and summed log roughness."""
    sums = np.zeros((count, 5))
    for y in range(pieces.shape[0]):
        for x in range(pieces.shape[1]):
            piece, rough = pieces[y, x], np.int64(0)
            sums[piece, 0] += 1
            for channel in range(3):
                sums[piece, 1 + channel] += smooth[y, x, channel]
                rough += abs(np.int64(rgb[y, x, channel]) - np.int64(smooth[y, x, channel]))
            sums[piece, 4] += logs[rough]
    return sums.T


@kernel
def _cracks(pieces: Array, smooth: Array) -> tuple[Array, Array]:
    """For each pixel edge between two pieces: the pieces, and the colours a pixel back from it."""
    height, width = pieces.shape
    count = 0
    for writing in (False, True):
        pairs, sides = np.empty((2, count), np.int32), np.empty((2, 3, count), np.uint8)
        count = 0
        for y in range(height):
            for x in range(width):
                for down in range(2):
                    y1, x1 = min(y + down, height - 1), min(x + 1 - down, width - 1)
                    here, there = pieces[y, x], pieces[y1, x1]
                    if here == there or here == 0 or there == 0:
                        continue
                    if writing:
                        pairs[0, count], pairs[1, count] = here, there
                        y0, x0 = max(y - down, 0), max(x - 1 + down, 0)
                        y1, x1 = min(y1 + down, height - 1), min(x1 + 1 - down, width - 1)
                        for channel in range(3):
                            sides[0, channel, count] = smooth[y0, x0, channel]
                            sides[1, channel, count] = smooth[y1, x1, channel]
                    count += 1
    return pairs, sides

"""Splitting a mask at its necks: a watershed of depth that ignores shallow dips."""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.measure.runs import root_of

#: Two parts are apart if the neck between them is under this share of the narrower one's width.
NECK = 0.9
#: A side branch under this share of a part's width stays apart from it, even without a neck.
BRANCH = 0.35


def split_at_necks(depth: Array, noise: float, widest: float) -> tuple[Array, Array]:
    """The (H, W) part of each pixel, or -1 where depth is 0, and each part's deepest pixel.

    The latter are (n,) indices into the flattened array. A dip of under ``noise`` is no neck,
    and branches are cut off the parts that are up to ``widest`` across.
    """
    parts, peaks = _climb(depth, noise / 2, BRANCH * widest / 2)
    pairs, levels = _passes(parts, depth)
    order = np.argsort(-levels, kind="stable")
    return parts, _merge(parts, peaks, depth.ravel()[peaks], pairs, levels, order, noise)


@kernel
def _climb(depth: Array, least_gain: float, shallow: float) -> tuple[Array, Array]:
    """The peak that each pixel reaches by always going to its deepest neighbour.

    A ``shallow`` ridge that is almost level counts as a row of peaks, so that a branch can be cut.
    """
    height, width = depth.shape
    uphill = np.full(height * width, -1, np.int32)
    parts = np.full(height * width, -1, np.int32)
    peaks, count = np.empty(height * width, np.int32), 0
    for y in range(height):
        for x in range(width):
            if depth[y, x] == 0:
                continue
            best, place = np.float32(0), 0
            for v in range(max(y - 1, 0), min(y + 2, height)):
                for u in range(max(x - 1, 0), min(x + 2, width)):
                    if depth[v, u] > best:
                        best, place = depth[v, u], v * width + u
            if best < min(depth[y, x] + least_gain, shallow):
                place = y * width + x
            uphill[y * width + x] = place
            if place == y * width + x:
                parts[place], peaks[count] = count, place
                count += 1
    for start in range(height * width):
        if uphill[start] < 0:
            continue
        known = start
        while parts[known] < 0:
            known = uphill[known]
        place = start
        while parts[place] < 0:
            parts[place], place = parts[known], uphill[place]
    return parts.reshape(height, width), peaks[:count]


@kernel
def _passes(parts: Array, depth: Array) -> tuple[Array, Array]:
    """The (m, 2) pairs of parts that touch, and the depth where they do. Pairs may repeat."""
    height, width = parts.shape
    latest = np.full(parts.max() + 1, -1)  # (n,): the last pair noted with this as its first part
    pairs, levels, count = np.empty((1024, 2), np.int32), np.empty(1024, np.float32), 0
    for y in range(height):
        if count + 2 * width > len(levels):
            pairs = np.concatenate((pairs, np.empty((count + 2 * width, 2), np.int32)))
            levels = np.concatenate((levels, np.empty(count + 2 * width, np.float32)))
        for x in range(width):
            for v, u in ((min(y + 1, height - 1), x), (y, min(x + 1, width - 1))):
                a, b = min(parts[y, x], parts[v, u]), max(parts[y, x], parts[v, u])
                if a == b or a < 0:
                    continue
                level = min(depth[y, x], depth[v, u])
                if latest[a] >= 0 and pairs[latest[a], 1] == b:
                    levels[latest[a]] = max(levels[latest[a]], level)
                else:
                    pairs[count, 0], pairs[count, 1], levels[count], latest[a] = a, b, level, count
                    count += 1
    return pairs[:count], levels[:count]


@kernel
def _merge(
    parts: Array,
    peaks: Array,
    tops: Array,
    pairs: Array,
    levels: Array,
    order: Array,
    noise: float,
) -> Array:
    """Join parts across their widest passes first, renumber ``parts``, and return their peaks."""
    parent = np.arange(len(peaks))
    for i in order:
        a, b = root_of(parent, pairs[i, 0]), root_of(parent, pairs[i, 1])
        if tops[b] > tops[a] or (tops[b] == tops[a] and b < a):
            a, b = b, a
        if levels[i] >= min(NECK * tops[b], tops[b] - noise) and tops[b] >= BRANCH * tops[a]:
            parent[b] = a
    numbers, kept, count = np.empty(len(peaks), np.int32), np.empty_like(peaks), 0
    for i in range(len(peaks)):
        if parent[i] == i:
            numbers[i], kept[count] = count, peaks[i]
            count += 1
    for i in range(len(peaks)):
        numbers[i] = numbers[root_of(parent, i)]
    for y in range(len(parts)):
        for x in range(parts.shape[1]):
            if parts[y, x] >= 0:
                parts[y, x] = numbers[parts[y, x]]
    return kept[:count]

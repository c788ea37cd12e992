"""How the classes of two label images overlap, and which of them belong together."""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array


def matching(overlaps: Array) -> Array:
    """(256,): for each label of a result, that of another which it is paired with."""
    from scipy.optimize import linear_sum_assignment

    size = max(int(np.max(overlaps.nonzero(), initial=0)), 1)
    numbers = np.arange(256, dtype=np.uint8)
    counts = overlaps[1 : size + 1, 1 : size + 1]
    numbers[1 : size + 1] = linear_sum_assignment(counts, maximize=True)[1] + 1
    return numbers


def best_dice(truth: Array, labels: Array) -> dict[int, float]:
    overlaps = overlaps_of(truth, labels)[:, 1:]
    sizes = overlaps.sum(axis=1, keepdims=True) + overlaps.sum(axis=0)
    dice = 2 * overlaps / np.maximum(sizes, 1)
    return {i: float(row.max()) for i, row in enumerate(dice) if i and overlaps[i].any()}


def overlaps_of(first: Array, second: Array) -> Array:
    """(256, 256): how many pixels have each pair of uint8 labels."""
    first, second, step = first.ravel(), second.ravel(), 1 << 22

    def count(start: int) -> Array:
        counts = np.zeros((256, 256, 4), np.int32)
        _count_pairs(first[start : start + step], second[start : start + step], counts)
        return counts[..., 0] + counts[..., 1] + counts[..., 2] + counts[..., 3]

    return np.asarray(sum(thread_map(count, range(0, first.size, step))), np.int64)


@kernel
def _count_pairs(first: Array, second: Array, counts: Array) -> None:
    for i in range(first.size):  # four counters, so that no add waits for the last
        counts[first[i], second[i], i & 3] += 1

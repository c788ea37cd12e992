"""The exact distance from each pixel of a mask to the nearest pixel outside it."""

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array


@kernel
def depth_of(mask: Array, height: float, width: float, limit: float) -> Array:
    """float32 (H, W): the distances between centres of pixels of this size, up to ``limit``.

    The frame is no edge: the mask is taken to go on beyond it. The distances are found down the
    columns, and then along each run of a row as the lower envelope of parabolas.
    """
    rows, columns = mask.shape
    depth = np.empty((rows, columns), np.float32)
    far, one, zero = np.float32(np.ceil(limit / height)), np.float32(1), np.float32(0)
    above = np.full(columns, far, np.float32)
    for y in range(rows):
        row, marked = depth[y], mask[y]
        for x in range(columns):
            row[x] = min(above[x] + one, far) if marked[x] else zero
        above = row
    steps = np.full(columns, far, np.float32)  # (columns,): rows to the nearest edge, up or down
    sites, costs = np.empty(columns, np.float64), np.empty(columns, np.float64)
    ratio = (height / width) ** 2
    for y in range(rows - 1, -1, -1):
        row = depth[y]
        for x in range(columns):
            steps[x] = min(steps[x] + one, row[x])
        stop = 0
        while stop < columns:
            start = stop
            while start < columns and steps[start] == 0:
                start += 1
            stop = start
            while stop < columns and steps[stop] != 0:
                stop += 1
            # The squared distance from x by way of column s is x² − 2xs + cost, in pixel widths.
            count = 0
            for x in range(max(start - 1, 0), min(stop + 1, columns)):
                cost = ratio * np.float64(steps[x]) ** 2 + x * x
                while count > 1 and (cost - costs[count - 1]) * (
                    sites[count - 1] - sites[count - 2]
                ) <= (costs[count - 1] - costs[count - 2]) * (x - sites[count - 1]):
                    count -= 1
                sites[count], costs[count] = x, cost
                count += 1
            best = 0
            for x in range(start, stop):
                while best + 1 < count and costs[best + 1] - costs[best] < 2 * x * (
                    sites[best + 1] - sites[best]
                ):
                    best += 1
                site = sites[best]
                row[x] = (x - site) ** 2 + ratio * np.float64(steps[int(site)]) ** 2
        for x in range(columns):
            row[x] = min(np.sqrt(row[x]) * np.float32(width), np.float32(limit))
    return depth

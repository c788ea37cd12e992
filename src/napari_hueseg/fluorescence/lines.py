"""Thin bright lines in one plane of light: how high each stands, and where its middle is.

The structure tensor gives the direction across a line. The profile in that direction then gives
its height over the higher of its two sides, so that a step, such as the edge of bone, is no line.
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

#: A line is drawn this many pixels to either side of its middle.
HALF_WIDTH = 1.3
#: Two crests are two lines if the light between them falls by this share of the lower one's height.
_DIP = 0.08
#: A line's middle is halfway between the places where it falls to this share of its height.
_SHOULDER = 0.75
#: The least coherence of the structure tensor, which is 1 on a line and 0 on a spot.
_COHERENCE = 0.5


class Lines(NamedTuple):
    """(h, w) each. Both are 0 but near the middle of a line."""

    height: Array
    #: The signed distance to the middle, in pixels.
    offset: Array


def lines_in(light: Array, least: float, noise: float, reach: int) -> Lines:
    """The lines in a smoothed (h, w) plane that stand ``least`` high and end within ``reach``."""
    from scipy import ndimage

    wanted = light - ndimage.minimum_filter(light, 2 * reach + 1) >= least
    if not wanted.any() or min(light.shape) < 2:
        return Lines(np.zeros_like(light), np.zeros_like(light))
    dy, dx = np.gradient(light)
    tensor = np.stack([dx * dx - dy * dy, 2 * dx * dy, dx * dx + dy * dy])
    for _ in range(2):  # two boxes are close enough to a Gaussian
        tensor = ndimage.uniform_filter(tensor, reach // 4 * 2 + 1, axes=(1, 2))
    wanted &= np.hypot(tensor[0], tensor[1]) > _COHERENCE * tensor[2]
    return Lines(*_profiles(light, tensor, wanted, least, noise, reach))


@kernel
def _profiles(
    light: Array, tensor: Array, wanted: Array, least: float, noise: float, reach: int
) -> tuple[Array, Array]:
    rows, columns = light.shape
    heights, offsets = np.zeros(light.shape, np.float32), np.zeros(light.shape, np.float32)
    profile, last = np.empty(2 * reach + 1), 2 * reach
    for y in range(rows):
        for x in range(columns):
            if not wanted[y, x]:
                continue
            angle = np.arctan2(tensor[1, y, x], tensor[0, y, x]) / 2
            dy, dx = np.sin(angle), np.cos(angle)
            for i in range(last + 1):
                v = min(max(y + (i - reach) * dy, 0), rows - 1.001)
                u = min(max(x + (i - reach) * dx, 0), columns - 1.001)
                row, column = int(v), int(u)
                v, u = v - row, u - column
                above = light[row, column] * (1 - u) + light[row, column + 1] * u
                below = light[row + 1, column] * (1 - u) + light[row + 1, column + 1] * u
                profile[i] = above * (1 - v) + below * v
            left = right = profile[reach]
            for i in range(reach):
                left, right = min(left, profile[i]), min(right, profile[last - i])
            base = max(left, right)
            # Climb to the crest, over any dip that is too shallow to part two lines.
            crest, before = reach, -1
            while crest != before:
                before = crest
                dip = max(_DIP * (profile[crest] - base), 2 * noise)
                for way in (-1, 1):
                    i = before
                    while 0 <= i + way <= last and profile[i + way] > profile[before] - dip:
                        i += way
                        crest = i if profile[i] > profile[crest] else crest
            height = profile[crest] - base
            if height < least or crest in (0, last):
                continue
            # A shoulder lies no lower than the dip towards a neighbouring line.
            level = base + _SHOULDER * height
            for way in (-1, 1):
                i, lowest = crest, profile[crest]
                while 0 <= i + way <= last and lowest > level and profile[i + way] < lowest + dip:
                    i += way
                    lowest = min(lowest, profile[i])
                level = max(level, lowest)
            middle = 0.0
            for way in (-1, 1):
                i = crest
                while 0 < i + way < last and profile[i + way] > level:
                    i += way
                fall = max(profile[i] - profile[i + way], 1e-9)
                middle += (i + way * min((profile[i] - level) / fall, 1) - reach) / 2
            if abs(middle) <= HALF_WIDTH:
                heights[y, x], offsets[y, x] = height, middle
    return heights, offsets

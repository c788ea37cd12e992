"""Bright lines in one plane of light: how high and wide each is, and where its middle lies.

The structure tensor gives the direction across a line. The profile in that direction then gives
its height over the higher of its two sides, so that a step, such as the edge of bone, is no line.
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

#: Two crests are two lines if the light between them falls by this share of the lower one's height.
_DIP = 0.08
#: A line's middle is halfway between the places where it falls to this share of its height.
_SHOULDER = 0.75
#: The least coherence of the structure tensor, which is 1 on a line and 0 on a spot.
_COHERENCE = 0.3
#: The two lines of a double label differ in height by less than this factor.
_ALIKE = 2.0


class Lines(NamedTuple):
    """(h, w) each, for the line that a pixel lies on. All are 0 where there is none."""

    height: Array
    #: The signed distance to the middle, in pixels.
    offset: Array
    #: In pixels, at half height.
    width: Array
    #: The distance in pixels to the valley before a line of like height, if one is within reach.
    valley: Array


def lines_in(light: Array, least: float, noise: float, reach: int, step: float) -> Lines:
    """The lines in a smoothed (h, w) plane that stand ``least`` high and end within ``reach``.

    Their profiles are sampled ``step`` pixels apart.
    """
    from scipy import ndimage

    wanted = light - ndimage.minimum_filter(light, 2 * reach + 1) >= least
    if not wanted.any() or min(light.shape) < 2:
        return Lines(*np.zeros((4, *light.shape), np.float32))
    dy, dx = np.gradient(light)
    tensor = np.stack([dx * dx - dy * dy, 2 * dx * dy, dx * dx + dy * dy])
    for _ in range(2):  # two boxes are close enough to a Gaussian
        tensor = ndimage.uniform_filter(tensor, reach // 4 * 2 + 1, axes=(1, 2))
    wanted &= np.hypot(tensor[0], tensor[1]) > _COHERENCE * tensor[2]
    return Lines(*_measured(light, tensor, wanted, least, noise, round(reach / step), step))


@kernel
def _measured(
    light: Array,
    tensor: Array,
    wanted: Array,
    least: float,
    noise: float,
    samples: int,
    step: float,
) -> Array:
    """The (4, h, w) planes of ``Lines``, from profiles with so many ``samples`` to either side."""
    rows, columns = light.shape
    out, last = np.zeros((4, rows, columns), np.float32), 2 * samples
    profile = np.empty(last + 1)
    for y in range(rows):
        for x in range(columns):
            if not wanted[y, x]:
                continue
            angle = np.arctan2(tensor[1, y, x], tensor[0, y, x]) / 2
            dy, dx = step * np.sin(angle), step * np.cos(angle)
            for i in range(last + 1):
                v = min(max(y + (i - samples) * dy, 0), rows - 1.001)
                u = min(max(x + (i - samples) * dx, 0), columns - 1.001)
                row, column = int(v), int(u)
                v, u = v - row, u - column
                above = light[row, column] * (1 - u) + light[row, column + 1] * u
                below = light[row + 1, column] * (1 - u) + light[row + 1, column + 1] * u
                profile[i] = above * (1 - v) + below * v
            left = right = profile[samples]
            for i in range(samples):
                left, right = min(left, profile[i]), min(right, profile[last - i])
            base = max(left, right)
            # Climb to the crest, over any dip that is too shallow to part two lines.
            crest, before = samples, -1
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
            floor, valley = base, 0  # neither span goes on into a neighbouring line
            for way in (-1, 1):
                i = lowest = crest
                while 0 <= i + way <= last and profile[i] < profile[lowest] + dip:
                    i += way
                    lowest = i if profile[i] < profile[lowest] else lowest
                floor = max(floor, profile[lowest])
                if profile[i] < profile[lowest] + dip:  # the light never rose again
                    continue
                beyond = profile[lowest:] if way > 0 else profile[: lowest + 1]
                if 1 / _ALIKE < (beyond.max() - base) / height < _ALIKE:
                    valley = min(valley or last, abs(lowest - crest))
            start, end = _span(profile, crest, max(base + _SHOULDER * height, floor))
            out[0, y, x], out[1, y, x] = height, step * ((start + end) / 2 - samples)
            start, end = _span(profile, crest, max(base + height / 2, floor))
            out[2, y, x], out[3, y, x] = step * (end - start), step * valley
    return out


@kernel
def _span(profile: Array, crest: int, level: float) -> tuple[float, float]:
    """Where a profile falls to a level, before its crest and after it."""
    start = end = 0.0
    for way in (-1, 1):
        i = crest
        while 0 < i + way < len(profile) - 1 and profile[i + way] > level:
            i += way
        fall = max(profile[i] - profile[i + way], 1e-9)
        start, end = end, i + way * min((profile[i] - level) / fall, 1)
    return start, end

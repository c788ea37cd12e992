"""From the lines that each pixel lies on to the labels that are drawn."""

import numpy as np

from napari_hueseg.fluorescence.lines import Lines
from napari_hueseg.measure.bits import Bits

#: In pixels: how far a line is drawn from its middle, and the least gap between two.
_HALF_WIDTH, _GAP = 1.3, 1.6
#: A piece that only just stands high enough must be this many times as long as the shortest.
_FAINT = 3.0
#: Two lines are about to meet where the valley between them is this many usual widths from either.
#: A fork under the second number of widths long is a lacuna or noise in a single line.
_FORK, _LEAST_FORK = 1.1, 0.7
#: Once they have met, the line's width times its light is this many times the usual.
_MORE = 1.2
#: Their distance is about this share of the root of what they add to the squared width.
_APART = 0.66


def traced(lines: Lines, least: float, shortest: int, steps: int) -> Lines:
    """The middles of the long lines that stand ``least`` high, and ``steps`` on where they fade."""
    from scipy import ndimage

    on_line = (lines.height > 0) & (abs(lines.offset) <= _HALF_WIDTH)
    high = on_line & (lines.height >= least)
    pieces, _ = ndimage.label(high, np.ones((3, 3)))
    sizes = [[s.stop - s.start for s in box] for box in ndimage.find_objects(pieces)]
    lengths = np.hypot(*np.array([[0, 0], *sizes]).T)
    which = pieces[high]
    heights = np.bincount(which, lines.height[high], len(lengths))
    heights = heights / np.bincount(which, minlength=len(lengths)).clip(1)
    is_long = (lengths > shortest) & (lengths * heights > _FAINT * shortest * least)
    drawn = Bits.of(is_long[pieces]).grown(steps, Bits.of(on_line))
    return lines._replace(height=lines.height * drawn.mask())


def parted(lines: Lines, width: float, flux: float, steps: int) -> Lines:
    """With two lines for one where two labels of one colour have run together.

    That is so from the fork where they meet, for as long as the line stays wider and brighter than
    those of the usual ``width`` and ``flux``. A broad line with no fork is one oblique label.
    """
    near = (lines.height > 0) & (abs(lines.offset) < np.maximum(lines.width, width) / 2 + 1)
    alone = lines.valley == 0
    fork = Bits.of(near & ~alone & (lines.valley < _FORK * width))
    fork = fork.opened(max(round(_LEAST_FORK * width), 3)).grown(round(width), Bits.of(near))
    more = Bits.of(near & alone & (lines.width**2 * lines.height > _MORE * width * flux))
    merged = (fork.grown(steps, more) & more).mask()
    apart = _APART * np.sqrt((lines.width[merged] ** 2 - width**2).clip(0))
    apart = np.maximum(apart, 2 * _GAP)
    two = Lines(*np.array(lines))
    two.valley[merged] = apart / 2
    two.offset[merged] = abs(lines.offset[merged]) - apart / 2
    two.height[merged] *= abs(two.offset[merged]) <= (apart - _GAP) / 2
    return two

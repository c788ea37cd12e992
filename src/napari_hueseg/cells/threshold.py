"""The score above which a peak is a cell. It follows each slide's stain and focus."""

import numpy as np
from scipy import ndimage

from napari_hueseg.core.types import Array

#: Peaks whose log odds are lower are never cells.
LOWEST = -3.0
#: A typical cell's score is the mean of the peaks that are at most the first below the dabs'.
#: The threshold is expected at the second below that.
_LIKE_DABS, _BELOW = 2.0, 1.4
#: The dabs count as so many of the slide's cells, which matters if it has few or none.
_FEW = 5
#: Unlikely peaks are rare if there are fewer than this many for each likely one.
_RARE = 0.12
#: The standard deviations of the expectation, and of the kernel that smooths the histogram.
_DOUBT, _SMOOTHING = 0.4, 0.6
_STEP = 0.05
_SCORES = np.arange(LOWEST, 16, _STEP)


def threshold(scores: Array, dabbed: float) -> float:
    """The valley in the histogram of a class's peaks that is nearest to where it is expected.

    ``dabbed`` is the median score of its dabs.
    """
    counts = np.histogram(scores, np.append(_SCORES, np.inf))[0]
    likely, unlikely = counts * (_SCORES > 0), counts * (_SCORES < -1)
    alike = likely * (dabbed - _LIKE_DABS < _SCORES)
    expected = float((alike @ _SCORES + _FEW * dabbed) / (alike.sum() + _FEW)) - _BELOW
    # Where almost nothing else resembles a cell, as in a TRAP stain, weak peaks are cells too.
    expected += 2 * min(np.log((unlikely.sum() + 1) / (likely.sum() + _FEW) / _RARE), 0)
    density = ndimage.gaussian_filter1d(counts / _STEP, _SMOOTHING / _STEP)
    cost = np.log(density + 1) + ((_SCORES - expected) / _DOUBT) ** 2 / 2
    return float(_SCORES[cost.argmin()])

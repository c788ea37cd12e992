"""The score above which a peak is a cell. It follows each slide's stain and focus."""

import numpy as np
from scipy import ndimage

from napari_hueseg.core.types import Array

#: Peaks whose log odds are lower are never cells, and no higher threshold is expected.
LOWEST, _HIGHEST = -3.0, 2.2
#: The expected threshold is this far below a typical cell's score, in which the dabs have a share.
_BELOW, _DABS_SHARE = 1.35, 0.4
#: The dabs count as so many of the slide's cells, which matters if it has few or none.
_FEW = 5
#: Unlikely peaks are rare if there are fewer than this many for each likely one.
_RARE = 0.12
#: The standard deviations of the expectation, and of the kernel that smooths the histogram.
_DOUBT, _SMOOTHING = 0.8, 0.6
_STEP = 0.05
_SCORES = np.arange(LOWEST, 16, _STEP)


def threshold(scores: Array, dabbed: float, classes: int) -> float:
    """The valley in the histogram of a slide's peaks that is nearest to where it is expected.

    ``dabbed`` is the median score of the dabs of one of the ``classes`` that the peaks are of.
    """
    counts = np.histogram(scores, np.append(_SCORES, np.inf))[0]
    likely, unlikely = counts * (_SCORES > 0), counts * (_SCORES < -1)
    typical = float((likely @ _SCORES + _FEW * dabbed) / (likely.sum() + _FEW))
    expected = _DABS_SHARE * dabbed + (1 - _DABS_SHARE) * typical - _BELOW
    # Each class's odds were fitted with the other classes among the unmarked places.
    expected = min(expected - 0.7 * np.log(classes), _HIGHEST)
    # Where almost nothing else resembles a cell, as in a TRAP stain, weak peaks are cells too.
    expected += 2 * min(np.log((unlikely.sum() + 1) / (likely.sum() + _FEW) / _RARE), 0)
    density = ndimage.gaussian_filter1d(counts / _STEP, _SMOOTHING / _STEP)
    cost = np.log(density + 1) + ((_SCORES - expected) / _DOUBT) ** 2 / 2
    return float(_SCORES[cost.argmin()])

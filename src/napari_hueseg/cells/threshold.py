"""The score above which a peak is a cell. It follows each slide's stain and focus."""

import numpy as np
from scipy import ndimage

from napari_hueseg.core.types import Array

#: Peaks whose log odds are lower are never cells.
LOWEST = -3.0
#: The expected threshold is this far below a typical cell's score, of which the dabs have a share.
_BELOW, _DABS_SHARE = 1.35, 0.4
#: The standard deviations of that expectation, and of the kernel that smooths the histogram.
_DOUBT, _SMOOTHING = 0.9, 0.6
#: The dabs count as so many of the slide's cells, which matters if it has few or none.
_FEW = 5
#: Unlikely peaks are rare if there are fewer than this many for each likely one.
_RARE = 0.2
_STEP = 0.05
_SCORES = np.arange(LOWEST, 16, _STEP)


def threshold(scores: Array, dabbed: float) -> float:
    """The valley of the histogram of a slide's peaks, near where the dabs' median score puts it."""
    counts = np.histogram(scores.clip(max=_SCORES[-1]), np.append(_SCORES, np.inf))[0]
    likely = counts * (_SCORES > 0)
    typical = (likely @ _SCORES + _FEW * dabbed) / (likely.sum() + _FEW)
    expected = _DABS_SHARE * dabbed + (1 - _DABS_SHARE) * typical - _BELOW
    # Where almost nothing else resembles a cell, as in a TRAP stain, weak peaks are cells too.
    unlikely = (counts[_SCORES < -1].sum() + _FEW) / (likely.sum() + _FEW)
    expected += 2 * min(np.log(unlikely / _RARE), 0)
    nearby = ndimage.gaussian_filter1d(counts / _STEP, _SMOOTHING / _STEP)
    cost = np.log(nearby + 1) + ((_SCORES - expected) / _DOUBT) ** 2 / 2
    return float(_SCORES[cost.argmin()])

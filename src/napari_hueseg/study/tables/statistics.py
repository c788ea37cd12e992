"""The mean and SD of a group's animals, and Welch's comparison of two groups."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np


class Summary(NamedTuple):
    """The SD is that of a sample, and NaN for fewer than two values."""

    n: int
    mean: float
    sd: float

    @classmethod
    def of(cls, values: Collection[float]) -> Summary:
        array = np.array(list(values))
        mean = float(array.mean()) if values else math.nan
        sd = float(array.std(ddof=1)) if len(values) > 1 else math.nan
        # Rounding errors are no spread, and must not give a p.
        return cls(len(values), mean, 0.0 if sd < 1e-12 * abs(mean) else sd)


class Difference(NamedTuple):
    """A group's mean less the control's, its 95% confidence interval, and the two-sided p."""

    value: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan


def welch(group: Summary, control: Summary) -> Difference:
    """With under two animals in either group, or no spread in both, there is no interval or p.

    >>> found = welch(Summary.of([1, 2, 3]), Summary.of([4, 6, 8, 10]))
    >>> found.value, round(found.low, 2), round(found.high, 2), round(found.p, 3)
    (-5.0, -8.9, -1.1, 0.023)
    """
    from scipy import stats  # slow to import, and only a study with a control needs it

    value = group.mean - control.mean
    if min(group.n, control.n) < 2 or group.sd == control.sd == 0:
        return Difference(value)
    test = stats.ttest_ind_from_stats(
        group.mean, group.sd, group.n, control.mean, control.sd, control.n, equal_var=False
    )
    a, b = group.sd**2 / group.n, control.sd**2 / control.n
    freedom = (a + b) ** 2 / (a**2 / (group.n - 1) + b**2 / (control.n - 1))
    low, high = stats.t.interval(0.95, freedom, value, math.sqrt(a + b))
    return Difference(value, float(low), float(high), float(test.pvalue))

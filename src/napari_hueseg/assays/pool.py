"""The sums of several ROIs, as the formula of an index reads them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

#: Areas, lengths and counts by name, in micrometres or else in pixels.
type Sums = dict[str, float]

#: The sum that marks a ROI of a fluorescence section.
FLUORESCENCE = "fluorescence"


class NotScored(LookupError):
    """No ROI has what an index needs, so the index is left out."""


@dataclass(slots=True)
class Pool:
    """Adds sums over just those ROIs that have all of the sums asked for.

    So an amount is never divided by an area or a surface on which it was not looked for.

    >>> pool = Pool([{"E.Pm": 1, "B.Pm": 10}, {"B.Pm": 30}])
    >>> pool.total("B.Pm"), pool.ratio("E.Pm", "B.Pm")
    (40.0, 0.1)
    """

    rois: Sequence[Mapping[str, float]]
    obliquity: float | None = None
    #: The indices that come earlier in the table, as their formulas gave them.
    earlier: Mapping[str, float] = field(default_factory=dict)
    #: What ``{}`` in a key stands for.
    name: str = ""
    #: Leave out fluorescence sections wherever a brightfield one has the sums.
    prefers_brightfield: bool = False

    def totals(self, *keys: str) -> tuple[float, ...]:
        """Each sum over the ROIs that have all of them."""
        wanted = [key.replace("{}", self.name) for key in keys]
        needed = set(wanted)
        scored = [roi for roi in self.rois if roi.keys() >= needed]
        if not scored:
            raise NotScored(keys)
        if self.prefers_brightfield:
            scored = [roi for roi in scored if FLUORESCENCE not in roi] or scored
        return tuple([math.fsum([roi[key] for roi in scored]) for key in wanted])

    def total(self, key: str) -> float:
        return self.totals(key)[0]

    def ratio(self, amount: str, per: str) -> float:
        return divide(*self.totals(amount, per))

    def has(self, key: str) -> bool:
        """Whether any ROI has this sum."""
        return any(key in roi for roi in self.rois)

    def where(self, keep: Callable[[Mapping[str, float]], bool]) -> Pool:
        """Some of the ROIs."""
        rois = [roi for roi in self.rois if keep(roi)]
        return self if len(rois) == len(self.rois) else replace(self, rois=rois)

    def index(self, key: str) -> float:
        """An earlier index, which may have come from other sections."""
        if (key := key.replace("{}", self.name)) not in self.earlier:
            raise NotScored(key)
        return self.earlier[key]

    @property
    def k(self) -> float:
        """The obliquity factor. Without one, an index that uses it is left out."""
        if self.obliquity is None:
            raise NotScored("k")
        return self.obliquity


def divide(amount: float, per: float) -> float:
    """NaN if there is nothing to divide by."""
    return amount / per if per else math.nan

"""Which of a recipe's classes is bone, which osteoid and which the background."""

from collections.abc import Sequence
from typing import NamedTuple


class Roles(NamedTuple):
    """Labels, counted from 1. A role that no class has is 0."""

    bone: int
    osteoid: int
    background: int

    @classmethod
    def of(cls, names: Sequence[str]) -> "Roles":
        """Go by the names "bone", "osteoid" and "other", in any case.

        Failing those, bone is the first class and the background is the last that has no role.
        """
        labels = {name.strip().casefold(): label for label, name in enumerate(names, 1)}
        osteoid = labels.get("osteoid", 0)
        free = [i for i in range(1, len(names) + 1) if i not in (osteoid, labels.get("other"))]
        bone = labels.get("bone", free[0] if free else 0)
        rest = [label for label in free if label != bone]
        return cls(
            bone, osteoid, labels.get("other", labels.get("marrow", rest[-1] if rest else 0))
        )

"""What each class stands for in the measurements."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from napari_hueseg.core.types import Array

#: The background is what is left when bone is taken away. "not marrow" is other tissue, such as
#: cartilage. The two labels are fluorochrome labels. A class with no role is measured by its area.
Role = Literal[
    "bone",
    "osteoid",
    "background",
    "fat",
    "cells",
    "not marrow",
    "first label",
    "second label",
    "none",
]

#: The roles that several classes may have. Each of the others belongs to one class at most.
REPEATABLE: frozenset[Role] = frozenset({"cells", "not marrow", "none"})

_NAMED: dict[str, Role] = {
    "bone": "bone",
    "osteoid": "osteoid",
    "fat": "fat",
    "cartilage": "not marrow",
    "growth plate": "not marrow",
    "muscle": "not marrow",
    "first label": "first label",
    "second label": "second label",
}
#: The first of these names that a class has makes it the background.
_BACKGROUNDS = "other", "background", "marrow"


class Roles(NamedTuple):
    """The labels, counted from 1, that have each role. A role that no class has is 0 or empty."""

    bone: int
    osteoid: int
    background: int
    fat: int = 0
    first_label: int = 0
    second_label: int = 0
    cells: tuple[int, ...] = ()
    not_marrow: tuple[int, ...] = ()

    @classmethod
    def of(cls, roles: Sequence[Role]) -> Roles:
        """From the role of each class."""

        def every(wanted: Role) -> tuple[int, ...]:
            return tuple(label for label, role in enumerate(roles, 1) if role == wanted)

        def one(wanted: Role) -> int:
            return max(every(wanted), default=0)

        return cls(
            one("bone"),
            one("osteoid"),
            one("background"),
            one("fat"),
            one("first label"),
            one("second label"),
            every("cells"),
            every("not marrow"),
        )

    @property
    def all_bone(self) -> tuple[int, ...]:
        """The labels that count as bone: itself, its osteoid and its fluorochrome labels."""
        parts = self.bone, self.osteoid, self.first_label, self.second_label
        return tuple(label for label in parts if label)

    def is_bone(self, labels: Array) -> Array:
        """Which pixels have one of ``all_bone``."""
        first, *others = self.all_bone or (-1,)
        bone: Array = labels == first
        for label in others:
            bone |= labels == label
        return bone


def roles_by_name(names: Sequence[str]) -> tuple[Role, ...]:
    """The roles that classes have by their names, in any case. No role is ever guessed.

    >>> roles_by_name(["Bone", "cartilage", "marrow", "tumour"])
    ('bone', 'not marrow', 'background', 'none')
    """
    plain = [name.strip().casefold() for name in names]
    named = _NAMED.copy()
    if background := next((name for name in _BACKGROUNDS if name in plain), None):
        named[background] = "background"
    return tuple(named.get(name, "none") for name in plain)

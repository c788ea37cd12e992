"""What each class stands for in the measurements."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from napari_hueseg.core.types import Array

#: Each role but "none" belongs to one class at most. The background is what is left when bone is
#: taken away, and a class with no role is measured by its area.
type Role = Literal["bone", "osteoid", "background", "fat", "none"]

_NAMED: dict[str, Role] = {
    "bone": "bone",
    "osteoid": "osteoid",
    "other": "background",
    "fat": "fat",
}


class Roles(NamedTuple):
    """Labels, counted from 1. A role that no class has is 0."""

    bone: int
    osteoid: int
    background: int
    fat: int = 0

    @classmethod
    def of(cls, roles: Sequence[Role]) -> Roles:
        """From the role of each class."""
        labels: dict[str, int] = {role: label for label, role in enumerate(roles, 1)}
        return cls(*(labels.get(role, 0) for role in cls._fields))

    def is_bone(self, labels: Array) -> Array:
        """Which pixels are bone, counting osteoid as bone."""
        bone = np.asarray(labels == self.bone) if self.bone else np.zeros(labels.shape, bool)
        if self.osteoid:
            bone |= labels == self.osteoid
        return bone


def roles_by_name(names: Sequence[str]) -> tuple[Role, ...]:
    """The roles of the classes called "bone", "osteoid", "fat" and "other", in any case.

    Failing "other", the background is "marrow" or else the last class. Bone is never guessed.
    """
    plain = [name.strip().casefold() for name in names]
    roles = [_NAMED.get(name, "none") for name in plain]
    free = [index for index, role in enumerate(roles) if role == "none"]
    if free and "background" not in roles:
        roles[plain.index("marrow") if "marrow" in plain else free[-1]] = "background"
    return tuple(roles)

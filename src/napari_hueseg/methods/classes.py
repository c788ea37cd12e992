"""What the user makes of a segmentation's classes: names, merges and a background."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.roles import Role, roles_by_name
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import LazyArray, cut


def class_name(label: int) -> str:
    """The name of a class that the user has not named."""
    return f"class {label}"


@dataclass(frozen=True)
class Classes:
    """Label i is called ``names[i - 1]``. Labels of one name are one class."""

    names: tuple[str, ...]
    #: The name of the class that shares leave out.
    background: str | None = None

    def __post_init__(self) -> None:
        if self.background not in (None, *self.names):
            raise HuesegError(
                f"The background {self.background!r} is none of {', '.join(self.distinct)}."
            )

    @classmethod
    def numbered(cls, count: int) -> Self:
        return cls(tuple(map(class_name, range(1, count + 1))))

    @property
    def distinct(self) -> tuple[str, ...]:
        """The classes that are left after merging."""
        return tuple(dict.fromkeys(self.names))

    @property
    def numbers(self) -> Array:
        """(256,) uint8: each label after merging. Those with no name stay as they are."""
        table = np.arange(256, dtype=np.uint8)
        table[1 : len(self.names) + 1] = [self.distinct.index(name) + 1 for name in self.names]
        return table

    @property
    def roles(self) -> tuple[Role, ...]:
        """What each distinct class is to a study. Only the marked class is background."""
        named = ("none" if role == "background" else role for role in roles_by_name(self.distinct))
        pairs = zip(self.distinct, named, strict=True)
        return tuple("background" if name == self.background else role for name, role in pairs)

    def renamed(self, old: Collection[str], new: str) -> Classes:
        """Give classes one name. If another has it already, in any case, they join that one."""
        if not (new := new.strip()):
            return self
        others = (name for name in self.names if name not in old)
        new = next((name for name in others if name.casefold() == new.casefold()), new)
        names = tuple(new if name in old else name for name in self.names)
        return Classes(names, new if self.background in old else self.background)

    def unmerged(self) -> Classes:
        """The first label of each class keeps its name, and the others are numbered again."""
        labels = enumerate(self.names, 1)
        names = (
            n if self.names.index(n) + 1 == label else class_name(label) for label, n in labels
        )
        return Classes(tuple(names), self.background)

    def merged(self, labels: AnyArray) -> AnyArray:
        """Labels in the numbers of the distinct classes."""
        return labels if self.names == self.distinct else renumbered(labels, self.numbers)


def renumbered(labels: AnyArray, numbers: Array) -> LazyArray:
    """(..., H, W) labels under 256, each replaced by its entry in a table."""
    return LazyArray(
        tuple(labels.shape), np.dtype(np.uint8), lambda part: look_up(cut(labels, part), numbers)
    )


def look_up(labels: Array, numbers: Array) -> Array:
    """``numbers[labels]`` for a uint8 table of 256, many times quicker."""
    found = np.array(labels, np.uint8, order="C")
    _replace(found.reshape(-1), numbers)
    return found


@kernel
def _replace(labels: Array, numbers: Array) -> None:
    for i in range(labels.size):
        labels[i] = numbers[labels[i]]

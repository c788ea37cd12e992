"""Checking the classes that examples name, and matching them to a recipe's."""

from collections.abc import Sequence

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import REPEATABLE, Role, roles_by_name
from napari_hueseg.core.types import Array

MAX_NAMES = 16


def check_names(names: Sequence[str], labels: Array, least: int) -> None:
    """Refuse too few or too many names, and labels that have none."""
    if (
        isinstance(names, str)
        or not least <= len(names) <= MAX_NAMES
        or not all(isinstance(name, str) for name in names)
    ):
        raise HuesegError(f"Name {least} to {MAX_NAMES} classes, such as ('bone', 'other').")
    if len(strays := labels[(labels < 1) | (labels > len(names))]):
        raise HuesegError(f"The examples use label {strays[0]}, but only {len(names)} are named.")


def check_used(names: Sequence[str], labels: Array) -> None:
    """Refuse a class without examples."""
    counts = np.bincount(labels.astype(np.intp), minlength=len(names) + 1)
    if missing := [name for name, count in zip(names, counts[1:], strict=True) if not count]:
        raise HuesegError(f"Mark some pixels of each class. Nothing is marked as {missing[0]!r}.")


def merged(
    names: Sequence[str],
    roles: Sequence[Role],
    new_names: Sequence[str],
    new_roles: Sequence[Role] | None,
) -> tuple[list[str], list[Role], Array]:
    """A recipe's names and roles with further ones, and the recipe's label for each new label.

    A role that is given moves to its class. Otherwise a new class has the role of its name, such
    as "osteoid", if no class has that yet.
    """
    if new_roles is not None and len(new_roles) != len(new_names):
        raise HuesegError(f"Give one role for each of the {len(new_names)} names.")
    names, roles, labels = list(names), list(roles), [0]
    for index, name in enumerate(new_names):
        known = [old.strip().casefold() for old in names]
        if (plain := name.strip().casefold()) not in known:
            role = roles_by_name([name])[0]
            known.append(plain)
            names.append(name)
            roles.append("none" if role in set(roles) - REPEATABLE else role)
        labels.append(known.index(plain) + 1)
        if new_roles is not None:
            if new_roles[index] not in REPEATABLE:
                roles = ["none" if role == new_roles[index] else role for role in roles]
            roles[labels[-1] - 1] = new_roles[index]
    return names, roles, np.array(labels, np.uint8)

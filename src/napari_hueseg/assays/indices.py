"""The assays, and their indices in the order of a table's columns."""

from collections.abc import Iterable, Mapping
from functools import cache

from napari_hueseg.assays.areas.assay import AREAS
from napari_hueseg.assays.assay import Assay, Index
from napari_hueseg.assays.bone.assay import BONE
from napari_hueseg.assays.cells.assay import CELLS
from napari_hueseg.assays.fluorochromes.assay import FLUOROCHROMES
from napari_hueseg.core.roles import Role

ASSAYS = AREAS, BONE, CELLS, FLUOROCHROMES
INDICES = tuple(index for assay in ASSAYS for index in assay.indices)

_PLACES = {index.name: place for place, index in enumerate(INDICES)}
_AREA_ROLES: tuple[Role, ...] = "none", "not marrow"


@cache
def index_of(key: str) -> Index:
    """The index behind a key of ``Measurements``. Any other key raises ``KeyError``.

    >>> index_of("B.Ar/T.Ar").heading, index_of("share of collagen").heading
    ('BV/TV', 'collagen area fraction')
    """
    template, name = split_key(key)
    index = INDICES[_PLACES[template]]
    heading, meaning, replaces = (
        text.replace("{}", name) for text in (index.heading, index.meaning, index.replaces)
    )
    return index._replace(name=key, heading=heading, meaning=meaning, replaces=replaces)


def assay_of(key: str) -> Assay:
    """The assay that gives an index."""
    index = INDICES[_PLACES[split_key(key)[0]]]
    return next(assay for assay in ASSAYS if index in assay.indices)


def is_index(key: str) -> bool:
    """Whether a column holds an index, rather than a name, a status or the like."""
    return split_key(key)[0] in _PLACES


@cache
def place_of(key: str) -> tuple[int, str, int]:
    """A sort key: the fixed indices, then each class's by its name, then whatever is no index.

    >>> sorted(["share of fat", "B.Ar", "area of fat", "T.Ar"], key=place_of)
    ['T.Ar', 'B.Ar', 'area of fat', 'share of fat']
    """
    template, name = split_key(key)
    if template not in _PLACES:
        return 2, "", 0
    return int(bool(name)), name, _PLACES[template]


def default_keys(keys: Iterable[str], roles: Mapping[str, Role]) -> list[str]:
    """Those of the measured ``keys`` that a table shows at first, given each class's role.

    A class's share of the area is among them only if no other assay reports on that class.

    >>> default_keys(["share of a", "share of b", "Tb.Wi", "Tb.Th"], {"a": "bone", "b": "none"})
    ['Tb.Th', 'share of b']
    """
    chosen = [index for key in set(keys) if is_index(key) and (index := index_of(key)).default]
    hidden = {index.replaces for index in chosen}
    reported = [name for name, role in roles.items() if role not in _AREA_ROLES]
    hidden |= {f"{kind} of {name}" for name in reported for kind in ("share", "foreground share")}
    if len(counted := [name for name, role in roles.items() if role == "cells"]) == 1:
        hidden.add(f"cell share of {counted[0]}")  # which is always all
    return sorted((index.name for index in chosen if index.name not in hidden), key=place_of)


def split_key(key: str) -> tuple[str, str]:
    """A key's name in ``INDICES``, and the class that it is about, if any."""
    kind, of, name = key.partition(" of ")
    return (f"{kind} of {{}}", name) if of else (key, "")

"""The cells of bone: those on its surface, and those in its lacunae. A class's name says which."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from napari_hueseg.assays.cells.counts import counted, pixel_side, values_at
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.pool import Sums
from napari_hueseg.assays.strokes import SurfaceKind
from napari_hueseg.core.types import Array
from napari_hueseg.measure.cells import Cells
from napari_hueseg.measure.perimeter import Outline

type Kind = Literal["empty", "osteoclast", "osteoblast", "osteocyte"]

CLASS_NAMES = ("osteoclasts", "osteoblasts", "osteocytes", "empty lacunae")
#: Micrometres. Cells shrink away from bone, so one that is this near counts as on its surface.
GAP = 7.0
#: So many cells are paired with the edges near them at a time, which bounds the memory.
_AT_ONCE = 2048

#: "empty" comes first, for a name such as "empty osteocyte lacunae".
_KINDS: tuple[Kind, ...] = ("empty", "osteoclast", "osteoblast", "osteocyte")
_ON_SURFACE: dict[Literal["osteoclast", "osteoblast"], str] = {
    "osteoclast": "Oc",
    "osteoblast": "Ob",
}
_IN_LACUNAE: dict[Kind, str] = {"osteocyte": "N.Ot", "empty": "N.empty"}


class _Lining(NamedTuple):
    """The number of cells on the surface, and which of its edges they cover. None is not scored."""

    number: int | None = None
    covered: Array | None = None


def kind_of(name: str) -> Kind | None:
    """Which cells of bone a class with the role "cells" holds.

    >>> kind_of("TRAP+ Osteoclasts"), kind_of("empty osteocyte lacunae"), kind_of("nuclei")
    ('osteoclast', 'empty', None)
    """
    return next((kind for kind in _KINDS if kind in name.casefold()), None)


def sums(given: AssayInput) -> Sums:
    """A cell that a click added always counts, since the user has judged where it lies."""
    found: Sums = {}
    for kind, short in _ON_SURFACE.items():
        number, covered = given.once(_linings)[kind]
        if number is not None:
            found[f"N.{short}"] = number
        if covered is not None:
            found[f"{short}.Pm"] = given.surface.lengths[covered].sum()
    for lacuna, key in _IN_LACUNAE.items():
        if (cells := _of_kind(given, lacuna)) is not None:
            cells = cells.take(counted(given, cells))
            in_bone = given.ids.is_bone(values_at(given, given.labels, cells))
            found[key] = int(np.count_nonzero(in_bone | np.isnan(cells.area)))
    return found


def stretches(given: AssayInput) -> dict[SurfaceKind, Array]:
    linings = given.once(_linings) if given.ids.bone else {}
    return {kind: lining.covered for kind, lining in linings.items() if lining.covered is not None}


def _of_kind(given: AssayInput, kind: Kind) -> Cells | None:
    labels = [label for label in given.ids.cells if kind_of(given.classes[label]) == kind]
    if given.cells is None or not labels:
        return None
    return given.cells.take(np.isin(given.cells.label, labels))


def _linings(given: AssayInput) -> dict[SurfaceKind, _Lining]:
    linings: dict[SurfaceKind, _Lining] = {}
    for kind in _ON_SURFACE:
        number = covered = None
        if (cells := _of_kind(given, kind)) is not None:
            touching, covered = _contact(cells, given.surface, pixel_side(given))
            added = np.isnan(cells.area)
            number = int(np.count_nonzero((touching | added) & counted(given, cells)))
            if len(cells) and added.all():  # clicks alone say nothing of the cells' lengths
                covered = None
        linings[kind] = _Lining(number, given.stretch(kind, covered))
    return linings


def _contact(cells: Cells, surface: Outline, side: float | None) -> tuple[Array, Array]:
    """Which cells are within the gap of the surface, and which edges lie under those cells.

    With no pixel size, the gap is half of the cell's own width.
    """
    axes = cells.semi_axes()
    gap = np.full(len(cells), GAP / side) if side else axes[:, 1]
    touching, covered = np.zeros(len(cells), bool), np.zeros(len(surface.lengths), bool)
    for start in range(0, len(cells), _AT_ONCE):
        some = np.arange(start, min(start + _AT_ONCE, len(cells)))
        touching[some], edges = _facing(cells.take(some), axes[some], gap[some], surface)
        covered[edges] = True
    if covered.any():
        covered = _closed(covered, surface.points, float(np.median(gap)) / 2)
    return touching, covered


def _facing(cells: Cells, axes: Array, gap: Array, surface: Outline) -> tuple[Array, Array]:
    """Which cells touch the surface, and the indices of the edges under them."""
    near = surface.tree.query_ball_point(cells.centres, axes.sum(axis=1) + gap)
    cell = np.repeat(np.arange(len(cells)), [len(edges) for edges in near])
    edge = np.concatenate([[], *near]).astype(int)
    # Where each edge's normal enters and leaves the cell, which is here a unit circle.
    paired, axes, gap = cells.take(cell), axes[cell], gap[cell]
    start = paired.on_unit_circle(surface.points[edge] - paired.centres, axes)
    step = paired.on_unit_circle(surface.normals[edge], axes)
    middle, miss = -(start / step).real, (start / step).imag
    squared = 1 / abs(step) ** 2 - miss**2
    half = np.sqrt(squared.clip(0))
    faces = (squared > 0) & (middle + half >= -gap)
    touching = np.zeros(len(cells), bool)
    touching[cell[faces & (middle - half <= gap)]] = True
    return touching, edge[faces & touching[cell] & (middle - half <= gap + axes[:, 1])]


def _closed(covered: Array, points: Array, radius: float) -> Array:
    """A morphological closing along the surface: neighbouring cells shrink apart too."""

    def near(chosen: Array) -> Array:
        distances = KDTree(points[chosen]).query(points, distance_upper_bound=radius)[0]
        return np.asarray(np.isfinite(distances))

    return np.asarray(covered | ~near(~near(covered)))

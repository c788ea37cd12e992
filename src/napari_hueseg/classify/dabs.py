"""From a user's brush marks to dabs."""

import numpy as np

from napari_hueseg.classify.lesson import MAX_DABS
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.windows import by_tile

#: Strokes are cut into pieces of this side. Those that a cut merely split are joined again.
_PIECE, _JOINED = 16, 11
_MOST_PER_CLASS = 160


def marks_of(examples: AnyArray | Marks, shape: tuple[int, ...]) -> Marks:
    """A user's examples for an (H, W) image, checked."""
    if isinstance(examples, Marks):
        return examples
    examples = examples if hasattr(examples, "dtype") else np.asarray(examples)
    if tuple(examples.shape) != shape or examples.dtype.kind not in "biu":
        raise HuesegError(
            f"examples must be integers of the image's shape {shape}, "
            f"not {examples.dtype} of shape {tuple(examples.shape)}."
        )
    return Marks.of(examples)


def split_into_dabs(marks: Marks) -> list[Marks]:
    """The pixels of each dab. Of very many, those that lie furthest apart are kept."""
    labels = np.flatnonzero(np.bincount(marks.labels.astype(np.intp)))
    most = min(_MOST_PER_CLASS, MAX_DABS // 2 // max(len(labels), 1))
    found = []
    for label in labels:
        mine = np.flatnonzero(marks.labels == label)
        places = np.stack([marks.rows[mine], marks.columns[mine]], 1).astype(np.int64)
        pieces = by_tile(places, (_PIECE, _PIECE))
        sizes = np.array([len(piece) for piece in pieces])
        sums = np.add.reduceat(places[np.concatenate(pieces)], sizes.cumsum() - sizes)
        for group in _far_apart(sums / sizes[:, None], sizes, most):
            members = mine[np.concatenate([pieces[i] for i in group])]
            found.append(Marks(*(part[members] for part in marks)))
    return found


def _far_apart(centres: Array, sizes: Array, most: int) -> list[Array]:
    """Groups of pieces. Each starts from a large piece that is far from the groups so far."""
    groups: list[Array] = []
    gaps = np.full(len(centres), 1e12)
    rows, columns = np.ascontiguousarray(centres.T)
    while len(groups) < most and gaps.any():
        first = int((gaps * sizes).argmax())
        squares = (rows - rows[first]) ** 2 + (columns - columns[first]) ** 2
        near = np.flatnonzero((squares <= _JOINED**2) & (gaps > 0))
        groups.append(near)
        np.minimum(gaps, squares, out=gaps)
        gaps[near] = 0
    return groups


def by_block(dabs: list[Marks], side: int) -> list[list[Marks]]:
    """The dabs of each block of a grid, which are cheaper to read together."""
    groups: dict[tuple[int, int], list[Marks]] = {}
    for dab in dabs:
        groups.setdefault((dab.rows[0] // side, dab.columns[0] // side), []).append(dab)
    return list(groups.values())

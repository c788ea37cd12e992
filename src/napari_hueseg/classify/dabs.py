"""From a user's brush marks to dabs, each with its colours and its context."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.classify import context
from napari_hueseg.classify.colours import Tables
from napari_hueseg.classify.context import Scales
from napari_hueseg.classify.lessons import MAX_DABS, PARTS
from napari_hueseg.classify.texture import texture_of
from napari_hueseg.classify.tissue import Tissue, padded
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image import lowpass
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.windows import Window, whole

#: Strokes are cut into pieces of this side. Those that a cut merely split are joined again.
_PIECE, _JOINED = 16, 11
_MOST_PER_CLASS = 160
#: Dabs in one block of this side are read together.
_BLOCK = 1024


class Dabs(NamedTuple):
    """n dabs: their labels, (n, 2) rows and columns, (n, 3, 3) RGB and (n, 108) contexts."""

    labels: Array
    places: Array
    colours: Array
    contexts: Array

    def take(self, chosen: Array) -> Dabs:
        return Dabs(*(part[chosen] for part in self))

    @classmethod
    def joined(cls, parts: list[Dabs]) -> Dabs:
        nothing = cls(
            np.empty(0, int), np.empty((0, 2)), np.empty((0, PARTS, 3)), np.empty((0, context.SIZE))
        )
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))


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
        rows, columns = marks.rows[mine].astype(np.int64), marks.columns[mine]
        keys = rows // _PIECE << 32 | columns // _PIECE
        order = keys.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        sizes = np.diff(starts, append=len(order))
        centres = np.add.reduceat(np.stack([rows, columns], 1)[order], starts) / sizes[:, None]
        for pieces in _far_apart(centres, sizes, most):
            members = mine[np.concatenate([order[starts[i] :][: sizes[i]] for i in pieces])]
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


def describe_dabs(tissue: Tissue, dabs: list[Marks], tables: Tables, scales: Scales) -> Dabs:
    """Read around each dab. One that lies wholly on transparent pixels is left out."""
    shape = tissue.source.shape
    groups: dict[tuple[int, int], list[Marks]] = {}
    for dab in dabs:
        groups.setdefault((dab.rows[0] // _BLOCK, dab.columns[0] // _BLOCK), []).append(dab)

    def of_group(group: list[Marks]) -> Dabs:
        rows, columns, labels = map(np.concatenate, zip(*group, strict=True))
        owners = np.repeat(np.arange(len(group)), [len(dab.rows) for dab in group])
        window = Window(
            int(rows.min()), int(rows.max()) + 1, int(columns.min()), int(columns.max()) + 1
        )
        window = tissue.around(window, scales.halo, scales.align)
        corner = np.array([window.top, window.left])
        points = np.stack([rows, columns], axis=1) - corner
        shown = window.clipped(whole(shape))
        tile, inside = padded(tissue.source.read(shown), tissue.inside(shown), shown, window)
        if tile.valid is not None:
            seen = tile.valid[*points.T]
            points, labels, owners = points[seen], labels[seen], owners[seen]
        if not len(points):
            return Dabs.joined([])
        frames = np.tile([0, window.shape[0], 0, window.shape[1]], (len(points), 1))
        rgb = tables.restaining(lowpass.lowpass_at(tile, points, frames, lowpass.KEEP_EDGES) * 1.0)
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        sizes = np.diff(starts, append=len(owners))
        places = np.add.reduceat(points, starts) / sizes[:, None]
        counted = (
            inside if tile.valid is None else tile.valid if inside is None else tile.valid & inside
        )
        contexts = scales.at(texture_of(tile, counted, tables)[0], places)
        if inside is not None:
            off = ~np.logical_or.reduceat(inside[*points.T], starts)
            if off.any():  # on the glass or on an artefact, which is then their context
                contexts[off] = scales.at(texture_of(tile, tile.valid, tables)[0], places[off])
        colours = _thirds(rgb[np.lexsort((rgb.sum(axis=1), owners))], starts, sizes)
        return Dabs(labels[starts].astype(int), places + corner, colours, contexts)

    return Dabs.joined(list(thread_map(of_group, list(groups.values()))))


def _thirds(rgb: Array, starts: Array, sizes: Array) -> Array:
    """The (n, 3, 3) mean colours of the thirds of runs of sorted colours."""
    first = starts[:, None] + sizes[:, None] * np.arange(PARTS) // PARTS
    last = np.maximum(
        starts[:, None] + sizes[:, None] * np.arange(1, PARTS + 1) // PARTS, first + 1
    )
    totals = np.vstack([np.zeros(3), rgb.cumsum(axis=0)])
    return np.asarray((totals[last] - totals[first]) / (last - first)[..., None])

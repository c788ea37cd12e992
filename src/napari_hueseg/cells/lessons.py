"""What a taught slide says about cells: the features at its dabs, for cells of every size.

A lesson cannot know the size of the cells, which other slides may teach.
"""

import math
from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping
from typing import Annotated, Self

import numpy as np
import shapely
from pydantic import AfterValidator, Field, model_validator
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_hueseg.cells import features
from napari_hueseg.cells.view import Tone, View, lattice, spread, tissue_of
from napari_hueseg.core.records import Record
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.slide import Slide, mean_side
from napari_hueseg.image.windows import Window
from napari_hueseg.section.result import Section

#: The diameters that are tried, in full-resolution pixels: 4 to 181, in half octaves.
DIAMETERS = 4 * 2 ** (np.arange(12) / 2)
#: A lesson keeps up to this many places for each class, and this many unmarked ones.
_MOST_PLACES, _UNMARKED = 64, 256
#: The unmarked places come from up to 16 squares of 64 pixels of a view.
_SQUARES, _SIDE = 16, 64


def _checked(text: str) -> str:
    if not text or not np.isfinite(_unpacked(text)).all():
        raise ValueError("these are not the features of cells")
    return text


#: (n, ``features.COUNT``) little-endian float16, in base64.
type Features = Annotated[str, AfterValidator(_checked)]


class CellLesson(Record):
    #: Micrometres per full-resolution pixel.
    pixel_size: float | None = Field(gt=0)
    #: The class of each dabbed place, whatever its role.
    labels: tuple[Annotated[int, Field(ge=0, le=255)], ...]
    #: The features at those places, for each of ``DIAMETERS``.
    dabs: tuple[Features, ...] = Field(repr=False)
    #: The features at places all over the tissue, for each of ``DIAMETERS``.
    unmarked: tuple[Features, ...] = Field(repr=False)

    @model_validator(mode="after")
    def _parts_match(self) -> Self:
        counts = [len(_unpacked(text)) for text in self.dabs]
        if counts != [len(self.labels)] * len(DIAMETERS) or len(self.unmarked) != len(DIAMETERS):
            raise ValueError("dabs, unmarked: there must be features for each label and diameter")
        return self

    def relabelled(self, mapping: Mapping[int, int]) -> Self:
        """With other labels. The dabs of a label that is left out, or mapped to 0, are ignored."""
        return self.model_copy(update={"labels": tuple(mapping.get(i, 0) for i in self.labels)})

    def at(self, diameter: float) -> tuple[Array, Array]:
        """The features of the dabs, interpolated for a diameter, and of the unmarked places."""
        rung = float(np.interp(np.log(diameter), np.log(DIAMETERS), np.arange(len(DIAMETERS))))
        below, above = (_unpacked(self.dabs[i]) for i in (math.floor(rung), math.ceil(rung)))
        return below + rung % 1 * (above - below), _unpacked(self.unmarked[round(rung)])


def lesson_of(
    slide: Slide, marks: Marks, cells: Collection[int], section: Section
) -> CellLesson | None:
    """From full-resolution marks, of which the labels ``cells`` are on cells."""
    if not cells or not len(marks.labels):
        return None
    labels = np.unique(marks.labels)
    places = [_places(marks.take(marks.labels == label)) for label in labels]
    tone, tissue = Tone.of(slide, section), tissue_of(section, slide.levels[0].shape)

    def at_diameter(diameter: float) -> tuple[str, str]:
        view = View.of(slide, section, tone, diameter)
        return _packed(_at_places(view, np.vstack(places))), _packed(_unmarked(view, tissue))

    dabs, unmarked = zip(*thread_map(at_diameter, DIAMETERS.tolist()), strict=True)
    return CellLesson(
        pixel_size=None if slide.pixel_size is None else mean_side(slide.pixel_size),
        labels=tuple(np.repeat(labels, [len(some) for some in places]).tolist()),
        dabs=dabs,
        unmarked=unmarked,
    )


def _places(marks: Marks) -> Array:
    """(n, 2) x and y: the centre of each dab, and places along each stroke."""
    points = np.column_stack([marks.columns, marks.rows]) + 0.5
    found = []
    for (members,) in ndimage.value_indices(_pieces(marks)).values():
        piece = points[members]
        # The moment of inertia, in those of a disc with this area: 2 for a stroke 4 widths long.
        count = round(2 * np.pi * piece.var(axis=0).sum() / len(piece))
        found.append(piece.mean(axis=0)[None] if count <= 1 else _evenly(piece, 2 * count))
    return _evenly(np.vstack(found), _MOST_PLACES)


def _pieces(marks: Marks) -> Array:
    """Which connected piece each mark is in."""
    places = marks.places()
    order = np.argsort(places)
    beside = np.concatenate([places + 1, places + (1 << 32)])
    nearest = order[places.searchsorted(beside, sorter=order) % len(places)]
    touching = np.flatnonzero(places[nearest] == beside)
    pairs = (touching % len(places), nearest[touching])
    graph = coo_array((np.ones(len(touching), bool), pairs), shape=(len(places),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1])


def _evenly(rows: Array, count: int) -> Array:
    count = min(count, len(rows))
    return np.asarray(rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)])


def _at_places(view: View, places: Array) -> Array:
    """The features at full-resolution (x, y), interpolated between the view's pixels."""
    halo, exact = features.reach(view.diameter) + 1, places / view.scale
    pixels = np.minimum(exact.astype(int), np.array(view.source.shape[::-1]) - 1)
    squares = [view.read(Window(y, y + 1, x, x + 1), halo)[0] for x, y in pixels.tolist()]
    x, y = (exact - pixels - 0.5 + halo).T
    levels = features.scale_space(np.stack(squares, axis=1), view.diameter)
    planes, where = features.features(levels, view.diameter), (np.arange(len(places)), y, x)
    return np.column_stack([ndimage.map_coordinates(plane, where, order=1) for plane in planes])


def _unmarked(view: View, tissue: shapely.Geometry) -> Array:
    halo, found, inside = features.reach(view.diameter), [], []
    for window in spread(view.windows(tissue, _SIDE), _SQUARES):
        colours, valid = view.read(window, halo)
        rows, columns = lattice(window, 3) + halo
        planes = features.features(features.scale_space(colours, view.diameter), view.diameter)
        found.append(np.column_stack([plane[rows, columns] for plane in planes]))
        x, y = np.array([columns + window.left, rows + window.top]) - halo + 0.5
        inside.append(
            shapely.intersects_xy(tissue, x * view.scale[0], y * view.scale[1])
            & valid[rows, columns]
        )
    keep = np.concatenate(inside)
    return _evenly(np.vstack(found)[keep | ~keep.any()], _UNMARKED)


def _packed(values: Array) -> str:
    return b64encode(values.astype("<f2").tobytes()).decode()


def _unpacked(text: str) -> Array:
    return np.frombuffer(b64decode(text), "<f2").reshape(-1, features.COUNT).astype(float)

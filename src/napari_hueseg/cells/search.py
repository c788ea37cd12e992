"""Searching a slide for cells, a tile at a time."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import KDTree

from napari_hueseg.cells import features, shapes
from napari_hueseg.cells.lessons import CellLesson
from napari_hueseg.cells.model import Detector, detectors
from napari_hueseg.cells.threshold import LOWEST, threshold
from napari_hueseg.cells.view import Tone, View, tissue_of
from napari_hueseg.core.threads import in_steps, thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.slide import Slide, mean_side
from napari_hueseg.image.windows import Window
from napari_hueseg.measure.cells import Cells
from napari_hueseg.section.result import Section

#: The side of a tile, in pixels of a view.
TILE = 512
#: In diameters of the class: the blur of the log odds, and the least distance between two cells.
_BLUR, _NEAREST = 0.11, 0.5


def find(
    lessons: Sequence[CellLesson],
    slide: Slide,
    cells: Collection[int],
    section: Section,
    within: shapely.Geometry | None = None,
) -> Cells:
    """The cells with the labels ``cells``, in the section's tissue and in the area ``within``.

    The stain and the threshold are judged on the tissue alone, so a ROI changes no cell.
    """
    size = None if slide.pixel_size is None else mean_side(slide.pixel_size)
    tone, tissue = Tone.of(slide, section), tissue_of(section, slide.levels[0].shape)
    area, found = tissue if within is None else tissue | within, Cells()
    for detector in in_steps(detectors(tuple(lessons), tuple(cells), size)):
        more = _search(View.of(slide, section, tone, detector.diameter), detector, tissue, area)
        found = Cells.joined([found, more.take(~_inside(more.centres, found))])
    return found.take(np.lexsort((found.x, found.y)))


def _search(
    view: View, detector: Detector, tissue: shapely.Geometry, area: shapely.Geometry
) -> Cells:
    found = Cells.joined(thread_map(partial(_peaks, view, detector), view.windows(area, TILE)))
    on_tissue, least = shapely.contains_xy(tissue, found.x, found.y), np.zeros(256)
    for label, dabbed in zip(detector.labels, detector.dabbed, strict=True):
        least[label] = threshold(found.margin[on_tissue & (found.label == label)], dabbed)
    found = replace(found, margin=found.margin - least[found.label])
    return found.take((found.margin > 0) & shapely.contains_xy(area, found.x, found.y))


def _peaks(view: View, detector: Detector, window: Window) -> Cells:
    """The peaks of the log odds in a window, as cells with their margins over 0."""
    diameter, shape = view.diameter, view.source.shape
    # A cell's outline depends on its neighbours, and whether they are cells depends on theirs.
    outer = window.grown(2 * math.ceil(shapes.FURTHEST * diameter), shape)
    halo = features.reach(diameter) + 3
    colours, valid = view.read(outer, halo)
    levels = features.scale_space(colours, diameter)
    planes = list(features.features(levels, diameter))
    odds = features.blurred(_weighed(detector.centres, planes).max(axis=0), _BLUR * diameter)
    is_peak = (odds == ndimage.maximum_filter(odds, 3)) & (odds > LOWEST) & valid
    peaks = np.argwhere(is_peak[halo:-halo, halo:-halo]) + halo
    classes = _weighed(detector.classes, [plane[*peaks.T] for plane in planes]).argmax(axis=0)
    best = ~_outdone(peaks, odds[*peaks.T], classes, levels, diameter)
    peaks, labels = peaks[best], detector.labels[classes[best]].astype(np.uint8)
    scores, places = odds[*peaks.T], peaks - halo + (outer.top, outer.left)
    mine = (places >= (window.top, window.left)) & (places < (window.bottom, window.right))
    mine = mine.all(axis=1)

    outlines = shapes.outlines(levels, peaks[mine], peaks[scores > 0], diameter)
    offset, area, elongation, angle = shapes.ellipses(outlines)
    centres = places[mine] + np.column_stack([offset.imag, offset.real])
    x, y = ((centres.clip(0, np.subtract(shape, 1))[:, ::-1] + 0.5) * view.scale).T
    return Cells(x, y, labels[mine], area * view.scale.prod(), elongation, angle, scores[mine])


def _weighed(weights: Array, planes: list[Array]) -> Array:
    """(k, ...) sums, added in a fixed order: a matrix product would round by the tile's shape."""
    return np.array([sum(row[i] * p for i, p in enumerate(planes)) + row[-1] for row in weights])


def _outdone(
    peaks: Array, scores: Array, classes: Array, levels: list[Array], diameter: float
) -> Array:
    """Which peaks have a higher one that is too near, or in the same cell."""
    first, second = KDTree(peaks).query_pairs(shapes.FURTHEST * diameter, output_type="ndarray").T
    same = np.hypot(*(peaks[first] - peaks[second]).T) <= _NEAREST * diameter
    same |= (classes[first] == classes[second]) & shapes.in_one_cell(
        levels, peaks[first], peaks[second]
    )
    outdone = np.zeros(len(peaks), bool)
    outdone[np.where(scores[first] < scores[second], first, second)[same]] = True
    return outdone


def _inside(points: Array, cells: Cells) -> Array:
    """Which of (n, 2) points are in the nearest of some cells, as an osteoclast's nuclei are."""
    if not len(cells):
        return np.zeros(len(points), bool)
    nearest = cells.take(KDTree(cells.centres).query(points)[1])
    return np.asarray(
        abs(nearest.on_unit_circle(points - nearest.centres, nearest.semi_axes())) < 1
    )

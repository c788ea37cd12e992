"""The sample of a slide's tissue that its stain is estimated from and its result is judged on."""

import math
from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array

from napari_hueseg.classify.features.columns import IS_COLOUR
from napari_hueseg.classify.features.context import Contexts, Scales
from napari_hueseg.classify.features.density import Stain, density_of
from napari_hueseg.classify.patch import Patch
from napari_hueseg.classify.tissue import Tissue
from napari_hueseg.core.blas import serial_blas
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.patches import scatter
from napari_hueseg.image.sampling import NoPixels
from napari_hueseg.image.windows import Window

#: The places whose features are found. Colours alone are found for so many times as many.
POINTS, _COLOURS = 8192, 4
#: The clusters that stand for them.
TYPICAL = 128
#: Tissue that fits in so many patches of this side is read whole.
PATCHES, _SIDE = 24, 512


class Typical(NamedTuple):
    """A slide's kinds of place: the means of ``TYPICAL`` clusters, and their shares."""

    features: Array
    shares: Array

    @classmethod
    def of(cls, features: Array) -> Typical:
        """By k-means. The clusters keep the sample's means, wherever their borders fall."""
        mean = features.mean(axis=0)
        points = features - mean
        spread = np.sqrt(np.square(points).mean(axis=0)) + 0.01
        spread[IS_COLOUR] = spread[:3].mean() / 2
        spread[:3] /= 4
        points /= spread
        centres = np.resize(points[:TYPICAL], (TYPICAL, points.shape[1]))
        for some in (points[: 8 * TYPICAL], points[: 8 * TYPICAL], points):
            nearness = some @ centres.T
            nearness -= np.square(centres).sum(axis=1) / 2
            nearest, order = nearness.argmax(axis=1), np.arange(len(some))
            members = coo_array(
                (np.ones(len(some), np.float32), (nearest, order)), (TYPICAL, len(some))
            )
            counts = np.bincount(nearest, minlength=TYPICAL).astype(np.float32)
            centres = members @ some / np.maximum(counts, 1)[:, None]
        return cls(centres * spread + mean, counts / len(points))


class Sample(NamedTuple):
    """Places spread evenly over the tissue. Any leading part of them is spread evenly too."""

    #: (n, 2) rows and columns, and (n, ``SIZE``) features.
    places: Array
    features: Array
    stain: Stain
    typical: Typical
    #: The features of all of the tissue, if it was read whole.
    whole: Contexts | None = None

    @classmethod
    @serial_blas()
    def of(cls, tissue: Tissue, scales: Scales, glass: tuple[float, ...] | None) -> Sample:
        """Read the sample, or raise ``NoPixels``."""
        read = thread_map(lambda window: Patch.of(window, *tissue.read(window)), _windows(tissue))
        if not (patches := [patch for patch in read if patch.size]):
            raise NoPixels
        per_pixel = _COLOURS * POINTS / sum(patch.size for patch in patches)
        pairs = [(patch, _places(patch, per_pixel)) for patch in patches]
        colours = np.vstack([patch.colours(places) for patch, places in pairs])
        stain = Stain.of(density_of(np.ascontiguousarray(colours.T, np.float32)), glass)

        read_whole = [patch.window for patch in patches] == [tissue.bounds]

        def describe(pair: tuple[Patch, Array]) -> tuple[Array, Array, Contexts | None]:
            patch, places = pair
            places, contexts = places[: -(-len(places) // _COLOURS)], patch.contexts(stain, scales)
            features = np.hstack([density_of(patch.colours(places)), contexts.at(places)])
            return places, features, contexts if read_whole else None

        found, described, (kept, *_) = zip(*thread_map(describe, pairs), strict=True)
        turns = np.concatenate([(np.arange(len(each)) + 0.5) / len(each) for each in found])
        places, features = (
            np.vstack(each)[turns.argsort(kind="stable")] for each in (found, described)
        )
        return cls(places, features, stain, Typical.of(features), kept)


def _places(patch: Patch, per_pixel: float) -> Array:
    """(n, 2) rows and columns of the slide, among the patch's pixels that count."""
    window, counted = patch.window, patch.counted
    count = math.ceil(min(per_pixel, 2) * math.prod(window.shape))
    points = (scatter(count).T * window.shape).astype(int)
    if counted is not None:
        points = points[counted.take(points @ (counted.shape[1], 1))]
        points = points if len(points) else np.argwhere(counted)[:1]
    return np.asarray(points + np.array([window.top, window.left]))


def _windows(tissue: Tissue) -> list[Window]:
    """Patches start at the tissue's corner, so that the glass around it makes no difference."""
    bounds = tissue.bounds
    if math.prod(bounds.shape) <= PATCHES * _SIDE**2:
        return [bounds] if min(bounds.shape) else []
    corner = np.array([bounds.top, bounds.left])
    draws = min(8 * PATCHES * math.prod(bounds.shape) / max(tissue.area.area, 1), 1 << 18)
    places = scatter(int(draws)).T * bounds.shape + corner
    places = places[shapely.contains_xy(tissue.area, *places.T[::-1])]
    corners = ((places - corner) // _SIDE * _SIDE + corner).astype(int).tolist()
    chosen = list(dict.fromkeys(map(tuple, corners)))[:PATCHES]
    return [Window(y, y + _SIDE, x, x + _SIDE).clipped(bounds) for y, x in chosen]

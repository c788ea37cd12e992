"""The coordinates in which two contexts are compared."""

import numpy as np

from napari_hueseg.classify.features import columns
from napari_hueseg.classify.features.distances import principal_axes
from napari_hueseg.classify.settings import Settings
from napari_hueseg.classify.stain.adaptation import Adapted, mapped
from napari_hueseg.classify.stain.matching import whitening_of
from napari_hueseg.core.types import Array

#: The principal axes that are kept. More gain nothing.
_COORDINATES = 18
#: The power by which the variances of the colour around a place are evened out.
_WHITENING = 0.6

_COUNTS = np.array([kind.stop - kind.start for kind in columns.KINDS])
#: Shares a kind's weight among its planes. A colour's three have a variance of 1 together.
_SHARING = np.repeat(np.diag(1 / np.r_[1, _COUNTS[1:]]), _COUNTS, axis=1)
_IS_COLOUR = columns.IS_COLOUR[3:]


def projection_of(adapted: Adapted, chosen: Settings) -> Array:
    """The (``CONTEXT``, coordinates) matrix. One direction is the dabs' linear discriminant."""
    places, shares = adapted.places
    dabs, weights = adapted.dabs[:, 0] - shares @ places, adapted.weights / np.sum(adapted.weights)
    places = places - shares @ places
    nearby = places[:, columns.COLOURS[2]]
    evened = whitening_of((nearby.T * shares) @ nearby + 1e-4 * np.eye(3), _WHITENING)
    spreads = (shares @ places**2 + 1e-3)[3:] ** (~_IS_COLOUR / 2)
    matrix = mapped(np.eye(columns.SIZE), evened, np.zeros(3))[3:, 3:] / spreads
    kinds, scales = (np.array(list(part)) / sum(part) for part in (chosen.kinds, chosen.scales))
    matrix = matrix * np.sqrt(np.ravel(np.outer(scales, kinds @ _SHARING)) / 2)

    points = dabs[:, 3:] @ matrix
    points = points - weights @ points
    normal = (points.T * weights) @ points + chosen.discriminant_ridge * np.eye(columns.CONTEXT)
    best = matrix @ np.linalg.solve(normal, (weights * adapted.signs) @ points)
    matrix = np.concatenate([matrix, np.sqrt(chosen.discriminant) * best[:, None]], axis=1)
    matrix = matrix * np.sqrt(chosen.context_rate) * adapted.known[3:, None]

    points = np.concatenate([places, dabs])[:, 3:] @ matrix
    counts = np.concatenate([shares, np.full(len(dabs), 1 / len(dabs))])
    return matrix @ principal_axes(points, counts, _COORDINATES)  # type: ignore[no-any-return]

"""The few shades that a slide's pixels are sorted into, and a fit as tables for them."""

import numpy as np

from napari_hueseg.classify import learning
from napari_hueseg.classify.classifier import ColourClassifier, ContextClassifier
from napari_hueseg.classify.colours import Tables, nearest_table, opponent, palette_for
from napari_hueseg.classify.context import Scales
from napari_hueseg.classify.learning import Fit, Problem
from napari_hueseg.classify.metric import squared_gaps
from napari_hueseg.classify.picking import SHADES
from napari_hueseg.core.types import Array

#: Where colour is enough, a shade costs no time, so there are more.
FINE_SHADES = 40
#: How quickly a cell's say on a shade falls with their squared distance in colour.
PRESENCE = 20.0


def trained(
    problem: Problem, unmarked: Array, marked: Array, tables: Tables, scales: Scales
) -> tuple[Fit, ColourClassifier | ContextClassifier]:
    """A problem's fit, and the classifier that labels pixels by it.

    The shades come from (n, 3) ``unmarked`` and ``marked`` RGB. If those are the recipe's own, the
    chance of which pixels were sampled cannot move a colour from one shade to another.
    """
    fit = learning.fit(problem, *(palette_for(unmarked, marked, n) for n in (SHADES, FINE_SHADES)))
    shade_table = nearest_table(tables.colours, fit.shades)
    if not fit.uses_context:
        return fit, ColourClassifier(shade_table, np.pad(fit.weights[..., -1], ((0, 1), (0, 0))))
    gaps = squared_gaps(opponent(fit.shades), opponent(tables.palette)) * fit.metric.colour_unit**2
    return fit, ContextClassifier(
        scales=scales,
        tables=tables,
        shade_table=shade_table,
        projection=fit.metric.projection,
        origin=fit.metric.origin,
        centres=fit.centres,
        weights=fit.weights,
        presence=np.exp(-PRESENCE * gaps) + 0.003,
    )

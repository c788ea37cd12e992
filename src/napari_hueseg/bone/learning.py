"""Fitting a classifier to a recipe's dabs, for one slide.

It is kernel ridge regression. Two pixels are alike as far as their colours and their contexts are.
Context is left out where colour alone predicts every dab from the others.
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.base.types import Array
from napari_hueseg.bone import metric as metrics
from napari_hueseg.bone import voting
from napari_hueseg.bone.classifier import ColourClassifier, ContextClassifier
from napari_hueseg.bone.colours import nearest_table, opponent
from napari_hueseg.bone.context import Scales
from napari_hueseg.bone.dabs import Dabs
from napari_hueseg.bone.lessons import PARTS
from napari_hueseg.bone.metric import Metric, squared_gaps
from napari_hueseg.methods.kmeans import kmeans

#: Likeness is 1 / (1 + rate × squared distance), where two places of a slide are about 1 apart.
CONTEXT_RATE, COLOUR_RATE = 1.6, 1.2
COLOUR_ALONE_RATE = 1.2
#: The kernel's parts: colour alone, context alone, both together, and a constant.
MIX = (0.1, 0.7, 0.3, 1.0)
RIDGE = 0.06
#: A class gains this much score for each unit of the logarithm of its share of the slide. Dabs are
#: about as many for a rare class as for a common one, which would let the rare one spread.
COMMONNESS = 0.035
#: Colour is enough if each dab's class leads by this much when the dab itself is left out.
ENOUGH = 0.3
PRESENCE = 13.0
SHADES, SHADES_ALONE = 16, 48
#: The dabs that a pixel is compared with. All dabs are fitted, however many there are.
MOST_CENTRES = 96


class Seen(NamedTuple):
    """Unmarked places in the recipe's stain: (n, 3) RGB and (n, 96) contexts."""

    colours: Array
    contexts: Array


class Fit(NamedTuple):
    """Scores as a function of colour and context, as leads over the last class."""

    metric: Metric
    colour_scale: float
    mix: tuple[float, float, float, float]
    #: The (m, d) coordinates and (m, 3, 3) RGB of the dabs that pixels are compared with.
    centres: Array
    colours: Array
    #: (classes - 1, m, 3) and (classes - 1,).
    weights: Array
    constants: Array
    #: (n, 3): which thirds of all the dabs were set aside.
    outvoted: Array
    #: (n,): by how much each dab's class leads if the dab is left out of the fit.
    leads: Array

    @property
    def uses_context(self) -> bool:
        return self.mix[1] > 0

    def for_colours(self, rgb: Array) -> Array:
        """(classes - 1, k, m + 1) weights of the likeness to each dab, and of 1, for k colours."""
        alone, context, both, _ = self.mix
        alike = _alike(
            *(opponent(c.reshape(-1, 3)) * self.colour_scale for c in (rgb, self.colours))
        )
        by_dab = np.einsum("kmp,cmp->ckm", alike.reshape(len(rgb), -1, PARTS), self.weights)
        constant = alone * by_dab.sum(axis=2) + self.constants[:, None]
        return np.dstack([both * by_dab + context * self.weights.sum(axis=2)[:, None], constant])

    def scores(self, seen: Seen) -> Array:
        """(classes, n) scores."""
        weights = self.for_colours(seen.colours)
        alike = _alike(self.metric(seen.contexts), self.centres)
        leads = (weights[..., :-1] * alike).sum(axis=2) + weights[..., -1]
        return np.vstack([leads, np.zeros(len(alike))])


def fit(dabs: Dabs, trust: Array, count: int, seen: Seen, typical: Array, familiar: bool) -> Fit:
    """Fit ``count`` classes to dabs that each have a ``trust`` of up to 1.

    ``seen`` is a sample of the slide, and ``typical`` the contexts of one of the taught slides.
    """
    pool = np.vstack([seen.contexts, typical])
    shares = (
        np.repeat([1 / len(seen.contexts), 1 / len(typical)], [len(seen.contexts), len(typical)])
        / 2
    )
    mean = shares @ pool
    covariance = ((pool - mean).T * shares) @ (pool - mean)
    metric = Metric.of(mean, covariance, dabs.contexts, dabs.labels, metrics.SCALE_WEIGHTS)
    colours = opponent(dabs.colours)
    variance = (
        opponent(seen.colours).var(axis=0).sum() + colours.reshape(-1, 3).var(axis=0).sum()
    ) / 2 + 25
    unit = 1 / np.sqrt(2 * variance)
    outvoted = voting.spilled(colours, dabs.labels)
    outvoted[
        voting.strays(np.hstack([metric(dabs.contexts), unit * colours[:, 1]]), dabs.labels)
    ] = True
    weights = trust[:, None] * ~outvoted
    metric = Metric(*(part * np.sqrt(CONTEXT_RATE) for part in metric))

    def solved(mix: tuple[float, float, float, float], colour_rate: float) -> Fit:
        found = _solved(dabs, weights, count, metric, unit * np.sqrt(colour_rate), mix)
        found = found._replace(outvoted=outvoted)
        claimed = np.bincount(found.scores(seen).argmax(axis=0), minlength=count)
        logs = np.log(claimed + 0.005 * claimed.sum())
        return found._replace(constants=found.constants + COMMONNESS * (logs[:-1] - logs[-1]))

    by_colour = solved((1.0, 0.0, 0.0, MIX[3]), COLOUR_ALONE_RATE)
    if by_colour.leads[weights.any(axis=1)].min() > ENOUGH:
        return by_colour
    return solved(MIX, COLOUR_RATE)


def _alike(first: Array, second: Array) -> Array:
    return np.asarray(1 / (1 + squared_gaps(first, second)))


def _solved(
    dabs: Dabs,
    weights: Array,
    count: int,
    metric: Metric,
    colour_scale: float,
    mix: tuple[float, float, float, float],
) -> Fit:
    """The least-squares fit of the (n, 3) weighted thirds, by the subset of regressors."""
    points, colours = metric(dabs.contexts), opponent(dabs.colours) * colour_scale
    chosen = _centres(np.hstack([points * (mix[1] > 0), colours[:, 1]]), weights.max(axis=1))
    rows = (PARTS * chosen[:, None] + np.arange(PARTS)).ravel()
    by_colour = _alike(colours.reshape(-1, 3), colours[chosen].reshape(-1, 3))
    by_context = _alike(points, points[chosen]).repeat(PARTS, axis=0).repeat(PARTS, axis=1)
    kernel = mix[0] * by_colour + by_context * (mix[1] + mix[2] * by_colour) + mix[3]
    one_hot = np.eye(count)[dabs.labels - 1]
    targets = (one_hot[:, :-1] - one_hot[:, -1:]).repeat(PARTS, axis=0)
    weighted = kernel.T * weights.ravel()
    normal = weighted @ kernel + RIDGE * (kernel[rows] + 1e-4 * np.eye(len(rows)))
    inverse = np.linalg.solve(normal, weighted)
    solution = inverse @ targets

    # What each dab would score without itself follows from the hat matrix's 3×3 blocks.
    n = len(points)
    hat = kernel.reshape(n, PARTS, -1) @ inverse.reshape(-1, n, PARTS).transpose(1, 0, 2)
    residuals = (targets - kernel @ solution).reshape(n, PARTS, -1)
    left_out = targets.reshape(residuals.shape) - np.linalg.solve(np.eye(PARTS) - hat, residuals)
    left_out = (left_out * (weights + 1e-9)[..., None]).sum(axis=1) / (weights + 1e-9).sum(axis=1)[
        :, None
    ]
    left_out = np.hstack([left_out, np.zeros((n, 1))])
    leads = (left_out * one_hot).sum(axis=1) - (left_out - 1e3 * one_hot).max(axis=1)
    return Fit(
        metric,
        colour_scale,
        mix,
        points[chosen],
        dabs.colours[chosen],
        solution.T.reshape(count - 1, -1, PARTS),
        mix[3] * solution.sum(axis=0),
        weights == 0,
        leads,
    )


def _centres(points: Array, trust: Array) -> Array:
    """The indices of trusted dabs that lie far apart."""
    if len(points) <= MOST_CENTRES:
        return np.arange(len(points))
    gaps, chosen = np.full(len(points), 1e9), []
    lengths = (points**2).sum(axis=1)
    for _ in range(MOST_CENTRES):
        chosen.append(index := int((gaps * trust**2).argmax()))
        np.minimum(gaps, lengths + lengths[index] - 2 * points @ points[index], out=gaps)
    return np.unique(chosen)


def classifier_of(
    found: Fit, colours: Array, palette: Array, table_colours: Array, table: Array, scales: Scales
) -> ColourClassifier | ContextClassifier:
    """A fit as tables, given a slide's (n, 3) ``colours`` and all its 18-bit ones."""
    shades = palette_for(colours, found.colours, SHADES if found.uses_context else SHADES_ALONE)
    shade_table, weights = nearest_table(table_colours, shades), found.for_colours(shades)
    if not found.uses_context:
        return ColourClassifier(shade_table, np.vstack([weights[..., -1], np.zeros(len(shades))]))
    gaps = squared_gaps(opponent(shades), opponent(palette))
    spread = 2 * opponent(colours).var(axis=0).sum() + 50
    return ContextClassifier(
        scales=scales,
        texture_table=table,
        shade_table=shade_table,
        projection=found.metric.projection,
        origin=found.metric.origin,
        centres=found.centres,
        weights=weights,
        presence=np.exp(-1.5 * PRESENCE * gaps / spread) + 0.003,
    )


def palette_for(colours: Array, marked: Array, size: int) -> Array:
    """Up to ``size`` RGB for a slide's (n, 3) colours. Marked ones count, however rare they are."""
    colours, marked = colours[:: max(len(colours) // 1024, 1)], marked.reshape(-1, 3)
    weights = np.repeat([2 / len(colours), 1 / len(marked)], [len(colours), len(marked)])
    centres = kmeans(opponent(np.vstack([colours, marked])).T, weights, size)
    return np.asarray(centres @ np.linalg.inv(opponent(np.eye(3)))).clip(0, 255)

"""Fitting scores to a recipe's dabs, for one slide.

It is kernel ridge regression. Two pixels are alike as far as their colours and their contexts are.
Context is left out where colour alone predicts every dab from the others.
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.base.types import Array
from napari_hueseg.bone import voting
from napari_hueseg.bone.colours import opponent
from napari_hueseg.bone.dabs import Dabs
from napari_hueseg.bone.lessons import PARTS
from napari_hueseg.bone.metric import Metric, likeness, squared_gaps

#: How quickly likeness falls with squared distance, where two places of a slide are about 1 apart.
#: On a strange slide it falls more slowly, since nothing there is very like a dab.
CONTEXT_RATE, STRANGE_RATE, COLOUR_RATE, COLOUR_ALONE_RATE = 2.0, 0.8, 1.2, 0.3
#: The kernel's parts: colour alone, context alone, and both together.
MIX = (0.1, 0.7, 0.3)
#: How loosely the dabs are fitted: on their own slide, on a strange one, and by colour alone.
RIDGE, STRANGE_RIDGE, COLOUR_ALONE_RIDGE = 0.09, 0.4, 0.2
#: Colour is enough if each dab's class leads by this much when the dab itself is left out.
ENOUGH = 0.5
#: Unmarked places are taught their own result too, which moves the borders between classes to
#: where the slide has little tissue. Together they count as this many dabs would at ridge 1.
UNMARKED = 50.0
#: A class gains this much score for each unit of the logarithm of its share of the slide. Dabs are
#: about as many for a rare class as for a common one, which would let the rare one spread.
COMMONNESS = 0.03
#: The gain for the logarithm of how much a shade is among a class's dabs. If no dab of fat is
#: pink, pink is not fat, whatever lies around it.
SUPPORT = 0.11
#: The dabs that a pixel is compared with. All dabs are fitted, however many there are.
MOST_CENTRES, _MOST_COLOUR_CENTRES = 72, 24
_MOST_UNMARKED = 384


class Seen(NamedTuple):
    """Unmarked places in the recipe's stain: (n, 3) RGB and (n, 96) contexts."""

    colours: Array
    contexts: Array


class Fit(NamedTuple):
    """Scores as a function of shade and context, as leads over the last class."""

    metric: Metric
    #: The (k, 3) RGB of the shades, and the (m, d) coordinates of the dabs to compare with.
    shades: Array
    centres: Array
    #: (classes - 1, k, m + 1): what likeness to each of those adds to a score, then a constant.
    weights: Array
    #: (n,): by how much each dab's class leads if the dab is left out of the fit.
    leads: Array

    @property
    def uses_context(self) -> bool:
        return len(self.centres) > 0

    def scores(self, seen: Seen) -> Array:
        """(classes, n) scores."""
        weights = self.weights[:, nearest_shade(seen.colours, self.shades)]
        alike = likeness(self.metric(seen.contexts), self.centres)
        leads = np.einsum("cnm,nm->cn", weights[..., :-1], alike) + weights[..., -1]
        return np.vstack([leads, np.zeros(len(alike))])


class Problem(NamedTuple):
    """What is fitted."""

    dabs: Dabs
    #: (n,): what each dab counts for, up to 1.
    trust: Array
    classes: int
    seen: Seen
    metric: Metric
    #: From 0 on a taught slide to 1 on one that is unlike them all.
    strangeness: float = 0.0

    def between(self, taught: float, strange: float) -> float:
        """A setting for this slide, from those for a taught slide and for a strange one."""
        return taught + (strange - taught) * self.strangeness


def fit(problem: Problem, shades: Array, fine_shades: Array) -> Fit:
    """Fit by colour for the (k, 3) ``fine_shades`` if that is enough, or else with context too."""
    dabs, metric = problem.dabs, problem.metric
    colours = opponent(dabs.colours)
    outvoted = voting.spilled(colours, dabs.labels)
    points = np.hstack([metric(dabs.contexts), colours[:, 1] * metric.colour_unit])
    outvoted[voting.strays(points, dabs.labels)] = True
    weights = problem.trust[:, None] * ~outvoted + 1e-6
    found = _fitted(problem, weights, fine_shades, with_context=False)
    meant = ~outvoted.all(axis=1) & ~np.isnan(dabs.places[:, 0])
    if found.leads[meant].min(initial=1) <= ENOUGH:
        found = _fitted(problem, weights, shades, with_context=True)
    claimed = np.bincount(found.scores(problem.seen).argmax(axis=0), minlength=problem.classes)
    logs = np.log(claimed + 0.005 * claimed.sum())
    found.weights[..., -1] += COMMONNESS * (logs[:-1] - logs[-1])[:, None]
    return found


def nearest_shade(rgb: Array, shades: Array) -> Array:
    return np.asarray(squared_gaps(opponent(rgb), opponent(shades)).argmin(axis=1))


def _fitted(problem: Problem, weights: Array, shades: Array, with_context: bool) -> Fit:
    """The least-squares fit of the dabs' (n, 3) weighted thirds, by the subset of regressors."""
    dabs, count = problem.dabs, len(weights)
    metric = problem.metric.scaled(problem.between(CONTEXT_RATE, STRANGE_RATE))
    if with_context:
        (alone, context, both), rate = MIX, COLOUR_RATE * metric.colour_merit
        ridge = problem.between(RIDGE, STRANGE_RIDGE)
    else:
        (alone, context, both), rate, ridge = (1, 0, 0), COLOUR_ALONE_RATE, COLOUR_ALONE_RIDGE
    unit = metric.colour_unit * np.sqrt(rate)
    most = MOST_CENTRES if with_context else _MOST_COLOUR_CENTRES
    points, colours = metric(dabs.contexts) * with_context, opponent(dabs.colours) * unit
    chosen = _centres(np.hstack([points, colours[:, 1]]), weights.max(axis=1), most)
    centres, centre_colours = points[chosen], colours[chosen].reshape(-1, 3)

    def kernel(points: Array, colours: Array) -> Array:
        by_colour = likeness(colours, centre_colours)
        by_context = likeness(points, centres).repeat(PARTS, axis=1) if with_context else 0
        return np.asarray(alone * by_colour + by_context * (context + both * by_colour) + 1)

    rows = kernel(points.repeat(PARTS, axis=0), colours.reshape(-1, 3))
    among = rows.reshape(count, PARTS, -1)[chosen].reshape(len(centre_colours), -1)
    one_hot = np.eye(problem.classes)[dabs.labels - 1]
    targets = (one_hot[:, :-1] - one_hot[:, -1:]).repeat(PARTS, axis=0)
    weighted = rows.T * weights.ravel() / ridge
    normal = weighted @ rows + among + 1e-4 * np.eye(len(among))
    inverse = np.linalg.inv(normal) @ weighted
    solution = inverse @ targets
    leads = _left_out_leads(rows, inverse, targets, weights, one_hot)

    few = Seen(*(part[:: -(-len(part) // _MOST_UNMARKED)] for part in problem.seen))
    support = np.zeros((problem.classes - 1, len(shades)))
    if with_context:
        logs = _support(dabs, weights, few.colours, shades, problem.classes, metric.colour_unit)
        support = SUPPORT * (logs[:-1] - logs[-1])
    unmarked = kernel(metric(few.contexts), opponent(few.colours) * unit)
    given = support[:, nearest_shade(few.colours, shades)].T
    say = unmarked.T * UNMARKED / len(unmarked)
    inverse = np.linalg.inv(normal + say @ unmarked)
    for _ in range(2):
        scores = np.pad(unmarked @ solution + given, ((0, 0), (0, 1)))
        odds = np.exp(6 * (scores - scores.max(axis=1, keepdims=True)))
        guesses = (odds[:, :-1] - odds[:, -1:]) / odds.sum(axis=1, keepdims=True)
        solution = inverse @ (weighted @ targets + say @ (guesses - given))

    solution = solution.T.reshape(problem.classes - 1, len(chosen), PARTS)
    alike = likeness(opponent(shades) * unit, centre_colours).reshape(len(shades), -1, PARTS)
    by_dab = np.einsum("kmp,cmp->ckm", alike, solution)
    constant = alone * by_dab.sum(axis=2) + solution.sum(axis=(1, 2))[:, None] + support
    if not with_context:
        return Fit(metric, shades, centres[:0], constant[..., None], leads)
    by_dab = both * by_dab + context * solution.sum(axis=2)[:, None]
    return Fit(metric, shades, centres, np.dstack([by_dab, constant]), leads)


def _left_out_leads(
    rows: Array, inverse: Array, targets: Array, weights: Array, one_hot: Array
) -> Array:
    """What each dab would score without itself follows from the hat matrix's 3×3 blocks."""
    count = len(weights)
    hat = rows.reshape(count, PARTS, -1) @ inverse.reshape(-1, count, PARTS).transpose(1, 0, 2)
    residuals = (targets - rows @ (inverse @ targets)).reshape(count, PARTS, -1)
    thirds = targets.reshape(residuals.shape) - np.linalg.solve(np.eye(PARTS) - hat, residuals)
    scores = (thirds * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    scores = np.pad(scores, ((0, 0), (0, 1)))
    return np.asarray((scores * one_hot).sum(axis=1) - (scores - 1e3 * one_hot).max(axis=1))


def _support(
    dabs: Dabs, weights: Array, unmarked: Array, shades: Array, classes: int, unit: float
) -> Array:
    """(classes, k) logarithms of how much commoner a shade is in a class's dabs than on the slide.

    Each class also has one imagined dab that is spread like the slide's own colours.
    """
    marked, unmarked, shades = (
        opponent(rgb.reshape(-1, 3)) * unit * 2.5 for rgb in (dabs.colours, unmarked[::2], shades)
    )
    usual = (likeness(marked, unmarked) ** 2).mean(axis=1)
    members = np.eye(classes)[:, dabs.labels.repeat(PARTS) - 1] * weights.ravel() / PARTS
    found = members / usual @ likeness(marked, shades) ** 2
    return np.asarray(np.log((found + 1) / (members.sum(axis=1, keepdims=True) + 1)))


def _centres(points: Array, trust: Array, most: int) -> Array:
    """The indices of trusted dabs that lie far apart."""
    if len(points) <= most:
        return np.arange(len(points))
    gaps, chosen = np.full(len(points), 1e9), []
    lengths = (points**2).sum(axis=1)
    for _ in range(most):
        chosen.append(index := int((gaps * trust**2).argmax()))
        np.minimum(gaps, lengths + lengths[index] - 2 * points @ points[index], out=gaps)
    return np.unique(chosen)

"""Fitting scores to a recipe's dabs, for one slide.

It is kernel ridge regression. Two pixels are alike as far as their colours and their contexts are.
Context is left out where colour alone predicts every dab from the others.

Dabs lie where the mask was wrong, so they are mostly odd places. The fit therefore grows in three
steps: the dabs; then the typical places of the taught slides, with the classes that the dabs give
them; then the slide's own places, which moves the borders to where it has little tissue.
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.classify import voting
from napari_hueseg.classify.colours import opponent
from napari_hueseg.classify.dabs import Dabs
from napari_hueseg.classify.lessons import PARTS
from napari_hueseg.classify.metric import Metric, likeness, squared_gaps
from napari_hueseg.classify.regression import (
    Basis,
    Equations,
    chances_of,
    far_apart,
    leads_of,
    left_out_leads,
)
from napari_hueseg.classify.sample import Seen
from napari_hueseg.classify.settings import BY_COLOUR, Settings
from napari_hueseg.core.types import Array

#: Colour is enough if each dab's class leads by this much when the dab itself is left out.
ENOUGH = 0.5
#: What a dab's darkest, middle and brightest thirds count for.
THIRDS = (0.7, 1.0, 0.7)
#: The ridge of the first step, which only labels the typical places.
FIRST_RIDGE = 0.8
#: The places that a pixel is compared with. All dabs are fitted, however many there are.
MOST_CENTRES, _MOST_COLOUR_CENTRES = 48, 24
#: A typical place is taken as a centre before a dab only if it fills a much larger gap.
_TYPICAL_CLAIM = 0.15
#: Typical places count for more with the root of the number of slides, up to so many.
_MOST_SLIDES = 4
_MOST_UNMARKED = 384


class Fit(NamedTuple):
    """Scores as a function of shade and context, as leads over the last class."""

    metric: Metric
    #: The (k, 3) RGB of the shades, and the (m, d) coordinates of the places to compare with.
    shades: Array
    centres: Array
    #: (classes - 1, k, m + 1): what likeness to each of those adds to a score, then a constant.
    weights: Array
    #: The index of the class that colour alone gives to each of the slide's places.
    by_colour: Array = np.empty(0, int)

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
    #: (n,): a number that the dabs of one slide share.
    slides: Array
    classes: int
    #: Unmarked places of this slide, and of the taught ones.
    seen: Seen
    typical: Seen
    #: What each typical place counts for, up to 1.
    typical_trust: Array
    metric: Metric
    settings: Settings

    @property
    def one_hot(self) -> Array:
        return np.asarray(np.eye(self.classes)[self.dabs.labels - 1])

    def equations(self, rows: Array, weights: Array) -> Equations:
        """Those of the dabs' thirds, given the basis there and their (n, 3) weights."""
        return Equations.of(rows, weights.ravel(), leads_of(self.one_hot).repeat(PARTS, axis=0))


def fit(problem: Problem, shades: Array, fine_shades: Array) -> Fit:
    """Fit by colour for the (k, 3) ``fine_shades`` if that is enough, or else with context too."""
    dabs, metric = problem.dabs, problem.metric
    colours = opponent(dabs.colours)
    outvoted = voting.spilled(colours, dabs.labels)
    points = metric.with_colour(dabs.contexts, dabs.colours[:, 1])
    # Only a slide's own dabs can outvote one of them: on others the same look may mean otherwise.
    for slide in np.unique(problem.slides):
        clean = np.flatnonzero(~outvoted.any(axis=1) & (problem.slides == slide))
        outvoted[clean[voting.strays(points[clean], dabs.labels[clean])]] = True
    weights = problem.trust[:, None] * ~outvoted + 1e-6
    found, leads = _by_colour(problem, weights, fine_shades)
    by_colour = found.scores(problem.seen).argmax(axis=0)
    meant = ~outvoted.all(axis=1) & ~np.isnan(dabs.places[:, 0])
    commonness = BY_COLOUR.commonness
    if leads[meant].min(initial=1) <= ENOUGH:
        found, commonness = _with_context(problem, weights, shades), problem.settings.commonness
    claimed = np.bincount(found.scores(problem.seen).argmax(axis=0), minlength=problem.classes)
    logs = np.log(claimed + 0.005 * claimed.sum())
    found.weights[..., -1] += commonness * (logs[:-1] - logs[-1])[:, None]
    return found._replace(by_colour=by_colour)


def nearest_shade(rgb: Array, shades: Array) -> Array:
    return np.asarray(squared_gaps(opponent(rgb), opponent(shades)).argmin(axis=1))


def _by_colour(problem: Problem, weights: Array, shades: Array) -> tuple[Fit, Array]:
    """Also returns by how much each dab's class leads if the dab is left out."""
    unit = problem.metric.colour_unit * np.sqrt(BY_COLOUR.colour_rate)
    colours = opponent(problem.dabs.colours) * unit
    chosen = far_apart(colours[:, 1], weights.max(axis=1) ** 2, _MOST_COLOUR_CENTRES)
    nowhere, own = np.zeros((1, 1)), colours[chosen].reshape(-1, 3)
    basis = Basis(BY_COLOUR.mix, nowhere, own, np.zeros(len(own), int))
    rows, penalty = basis.at(nowhere, colours.reshape(-1, 3)), basis.penalty()
    weights = weights / BY_COLOUR.ridge
    unmarked = basis.at(nowhere, opponent(problem.seen.thinned(_MOST_UNMARKED).colours) * unit)
    solution = _self_taught(problem.equations(rows, weights), penalty, unmarked, 0, BY_COLOUR)
    constants = basis.weights(solution, opponent(shades) * unit)[..., -1:]
    found = Fit(problem.metric, shades, np.empty((0, len(problem.metric.origin))), constants)
    return found, left_out_leads(rows, weights, problem.one_hot, penalty)


def _with_context(problem: Problem, weights: Array, shades: Array) -> Fit:
    dabs, settings, count = problem.dabs, problem.settings, len(weights)
    metric = problem.metric.scaled(settings.context_rate)
    unit = metric.colour_unit * np.sqrt(settings.colour_rate * metric.colour_merit)
    points = metric(np.vstack([dabs.contexts, problem.typical.contexts]))
    colours = opponent(np.vstack([dabs.colours.reshape(-1, 3), problem.typical.colours])) * unit
    owners = np.append(np.arange(count).repeat(PARTS), np.arange(count, len(points)))
    claims = np.append(weights.max(axis=1) ** 2, _TYPICAL_CLAIM * problem.typical_trust**2)
    chosen = far_apart(points, claims, MOST_CENTRES)
    used = np.isin(owners, chosen)
    basis = Basis(settings.mix, points[chosen], colours[used], chosen.searchsorted(owners[used]))
    marked, typical = np.split(basis.at(points[owners], colours), [count * PARTS])

    known, penalty = problem.equations(marked, weights * THIRDS / settings.ridge), basis.penalty()
    first = known.solved(penalty * FIRST_RIDGE / settings.ridge)
    chances = chances_of(typical @ first, settings.sharpness)
    say = chances @ chances.mean(axis=0).clip(0.02) ** -settings.balance
    say *= problem.typical_trust
    say *= (
        settings.typical
        * np.sqrt(min(len(np.unique(problem.slides.clip(0))), _MOST_SLIDES))
        / say.sum()
    )
    known = known.plus(Equations.of(typical, say, leads_of(chances)))

    few = problem.seen.thinned(_MOST_UNMARKED)
    support = settings.support * leads_of(_support(problem, weights, few.colours, shades))
    unmarked = basis.at(metric(few.contexts), opponent(few.colours) * unit)
    given = support[nearest_shade(few.colours, shades)]
    solution = _self_taught(known, penalty, unmarked, given, settings)
    found = basis.weights(solution, opponent(shades) * unit)
    found[..., -1] += support.T
    return Fit(metric, shades, basis.centres, found)


def _self_taught(
    known: Equations, penalty: Array, rows: Array, given: Array | float, settings: Settings
) -> Array:
    """The solution after unmarked places were twice taught their own result."""
    solution, weight = known.solved(penalty), settings.unmarked / len(rows)
    for _ in range(2):
        guesses = leads_of(chances_of(rows @ solution + given, settings.sharpness))
        solution = known.plus(Equations.of(rows, weight, guesses - given)).solved(penalty)
    return solution


def _support(problem: Problem, weights: Array, unmarked: Array, shades: Array) -> Array:
    """(k, classes) logarithms of how much commoner a shade is in a class's dabs than on the slide.

    Each class also has one imagined dab that is spread like the slide's own colours.
    """
    unit = problem.metric.colour_unit * problem.settings.support_rate
    marked, unmarked, shades = (
        opponent(rgb.reshape(-1, 3)) * unit for rgb in (problem.dabs.colours, unmarked[::2], shades)
    )
    usual = (likeness(marked, unmarked) ** 2).mean(axis=1, keepdims=True)
    members = problem.one_hot.repeat(PARTS, axis=0) * weights.reshape(-1, 1) / PARTS
    found = likeness(shades, marked) ** 2 @ (members / usual)
    return np.asarray(np.log((found + 1) / (members.sum(axis=0) + 1)))

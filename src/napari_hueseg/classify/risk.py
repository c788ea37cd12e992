"""Signs that a class's mask is wrong on a slide that nobody has looked at."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_hueseg.classify.colours import Restaining
from napari_hueseg.classify.learning import Fit, Problem
from napari_hueseg.classify.metric import squared_gaps
from napari_hueseg.classify.sample import Seen
from napari_hueseg.core.types import Array

#: A slide's stain is known to about this factor in strength, and this turn of hue.
STRENGTH, TURN = 1.25, np.radians(8)
_WHITE = np.full(3, 255.0)


class Signs(NamedTuple):
    """Each runs from 0, for no sign of trouble, to 1."""

    #: The share of the class that comes or goes if the stain was slightly misjudged.
    hangs_on_stain: float
    #: The share that colour alone labels otherwise. Surroundings carry over less well.
    hangs_on_context: float
    #: 0 if the class's places lie on its dabs, and a half if they are as near to other dabs.
    strays_from_dabs: float

    @classmethod
    def of(cls, problem: Problem, fit: Fit, labels: Sequence[int]) -> Signs:
        """For the classes with these labels together, of which the slide has some."""
        found = _found(fit, problem.seen, labels)
        return cls(
            (_swing(fit, problem.seen, labels) + _swing(fit, problem.typical, labels)) / 2,
            _difference(found, np.isin(fit.by_colour + 1, labels)),
            _straying(problem, found, labels),
        )

    @property
    def risk(self) -> float:
        """Over 0 where a mask is likely to be poor. It is a logistic fit to masks of known Dice."""
        stain = 3.3 * np.log(self.hangs_on_stain + 0.02)
        return float(stain + 6 * self.hangs_on_context + 11.5 * self.strays_from_dabs + 2.1)


def _found(fit: Fit, seen: Seen, labels: Sequence[int]) -> Array:
    return np.isin(fit.scores(seen).argmax(axis=0) + 1, labels)


def _swing(fit: Fit, seen: Seen, labels: Sequence[int]) -> float:
    def found(turn: float, strength: float) -> Array:
        colours = Restaining.between(_WHITE, _WHITE, turn, strength)(seen.colours)
        return _found(fit, seen._replace(colours=colours), labels)

    by_strength = _difference(found(0, STRENGTH), found(0, 1 / STRENGTH))
    return max(by_strength, _difference(found(TURN, 1), found(-TURN, 1)))


def _difference(first: Array, second: Array) -> float:
    """One less the Dice of two masks."""
    return float((first != second).sum() / max(first.sum() + second.sum(), 1))


def _straying(problem: Problem, found: Array, labels: Sequence[int]) -> float:
    metric, dabs, seen = problem.metric, problem.dabs, problem.seen
    gaps = squared_gaps(
        metric.with_colour(seen.contexts[found], seen.colours[found]),
        metric.with_colour(dabs.contexts, dabs.colours[:, 1]),
    )
    mine = np.isin(dabs.labels, labels)
    own, other = (gaps.min(axis=1, where=side, initial=1e9) for side in (mine, ~mine))
    return float(np.mean(own / (own + other + 1e-9)))

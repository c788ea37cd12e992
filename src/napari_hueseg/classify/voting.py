"""Outvoting slips of the brush, while a dab on a tissue that is merely new is believed."""

import numpy as np

from napari_hueseg.classify.metric import squared_gaps
from napari_hueseg.core.types import Array

#: A dab straddles an edge if its darkest and brightest thirds are this many levels apart.
STRADDLE = 30.0
#: Colours this many levels apart speak for each other.
_ALIKE = 18.0
#: How many times as strongly another class must claim a colour.
MAJORITY = 4.0
#: A stray dab is this many times as far from its own class as from two dabs of another.
STRAY = 2.5
#: It also lies among them: no further from two than this many times their usual squared spacing.
INSIDE = 1.5
_MOST_VOTERS = 512


def spilled(colours: Array, labels: Array) -> Array:
    """Which thirds of (n, 3, 3) dabs ran over into a paler space that is another class's.

    Only dabs of one colour vote, and only on a dab whose darkest third has its own class's colour.
    A dark third is never set aside: that is how streaked muscle looks beside bone of its colour.
    """
    pure = np.linalg.norm(colours[:, 0] - colours[:, -1], axis=1) < STRADDLE
    voters = np.flatnonzero(pure)[:_MOST_VOTERS]
    gaps = squared_gaps(colours.reshape(-1, 3), colours[voters, 1]).reshape(len(labels), 3, -1)
    votes = np.exp(-gaps / (2 * _ALIKE**2))
    own = (votes * (labels[:, None, None] == labels[voters])).sum(axis=2)
    other = votes.sum(axis=2) - own
    lost = other > np.maximum(MAJORITY * own, 0.3)
    return np.asarray(lost & (~pure & (own > other)[:, 0])[:, None])


def strays(points: Array, labels: Array) -> Array:
    """Which of (n, d) dabs look just like several of another class, and like none of their own."""
    found = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        theirs, rest = (
            np.flatnonzero(labels == label)[:_MOST_VOTERS],
            np.flatnonzero(labels != label),
        )
        if len(theirs) < 3 or not len(rest):
            continue
        among = np.partition(squared_gaps(points[theirs], points[theirs]), 2, axis=1)[:, 2]
        to_them = np.partition(squared_gaps(points[rest], points[theirs]), 1, axis=1)[:, 1]
        for index in np.flatnonzero(to_them <= INSIDE * np.median(among)):
            dab = rest[index]
            own = np.sort(((points[labels == labels[dab]] - points[dab]) ** 2).sum(axis=1))[1:]
            # One like slip does not vouch for another, if the other class has many more there.
            gaps = ((points[theirs] - points[dab]) ** 2).sum(axis=1)
            reach = STRAY**2 * to_them[index]
            friends, foes = (own <= reach).sum(), (gaps <= reach).sum()
            found[dab] |= friends < len(own) / 2 and foes >= 2 + 2 * friends
    return found

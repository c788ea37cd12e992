"""Reasons to check a result by eye."""

from typing import NamedTuple


class Flag(NamedTuple):
    """One doubt about a result."""

    #: Short, in lower case with hyphens, and the same in every release, for scripts to go by.
    code: str
    #: What was seen and then what to do next, in whole sentences for someone who knows slides.
    text: str
    #: Where to look: (x, y) in full-resolution pixels. Empty if it concerns the whole slide.
    places: tuple[tuple[float, float], ...] = ()

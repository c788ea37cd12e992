"""What adapting a recipe of any version to a slide gives."""

from typing import NamedTuple

from napari_hueseg.classify.labelling import Classifier
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.types import Array


class Verdicts(NamedTuple):
    """On n sampled places: (n, 2) rows and columns, their labels, and their uncertainty."""

    places: Array
    labels: Array
    uncertainty: Array
    #: (n, d) coordinates, in which places that are under 1 apart look alike.
    points: Array


class Reading(NamedTuple):
    """A recipe's way of reading one slide."""

    classifier: Classifier
    flags: tuple[Flag, ...]
    explanation: str
    verdicts: Verdicts
    #: Whether it depends on texture, and so on the scale and the focus.
    uses_texture: bool = False

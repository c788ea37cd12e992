"""Moving what a slide taught the rest of the way to another slide, once the stain is undone.

Slides also differ in thickness, focus and scanner. Each place is paired with those most like it on
the other slide, and everything moves by the mean step between the pairs. A tissue that only one of
the slides has much of therefore moves little.
"""

import numpy as np

from napari_hueseg.classify.colours import opponent
from napari_hueseg.classify.context import SCALES
from napari_hueseg.classify.dabs import Dabs
from napari_hueseg.classify.metric import Spread, colour_unit, squared_gaps
from napari_hueseg.classify.sample import Seen
from napari_hueseg.classify.settings import TAUGHT, Settings
from napari_hueseg.classify.texture import COLOUR, PLANES
from napari_hueseg.core.types import Array

#: How quickly two places' claim to be a pair falls with squared distance in context and in colour.
PAIRING = (4.6, 3.5)
_MOST_PLACES = 384


def gap_between(seen: Seen, typical: Seen, spread: Spread) -> float:
    """The squared distance within which most typical places have a counterpart on a slide.

    It goes by wide surroundings, so it is near 0 only for the taught picture, however that is
    framed or lit. Other slides of one study are 0.2 to 0.5 away.
    """
    projection = spread.projection(TAUGHT._replace(scales=(0, 0.3, 1))).T
    gaps = squared_gaps(typical.contexts @ projection, seen.contexts @ projection).min(axis=1)
    return float(np.quantile(gaps, 0.75))


def aligned(
    dabs: Dabs, typical: Seen, seen: Seen, spread: Spread, settings: Settings, share: float
) -> tuple[Dabs, Seen]:
    """A lesson's dabs and typical places, moved by a ``share`` of the step to a slide."""
    if not share:
        return dabs, typical
    seen, projection = seen.thinned(_MOST_PLACES), spread.projection(settings) * np.sqrt(PAIRING[0])
    unit = colour_unit(dabs.colours, seen) * np.sqrt(PAIRING[1])
    gaps = squared_gaps(
        *(
            np.hstack([(side.contexts - spread.mean) @ projection.T, opponent(side.colours) * unit])
            for side in (typical, seen)
        )
    )
    here, there = _paired(gaps), _paired(gaps.T)
    pixel, colour, texture = share * np.array(settings.following)
    shares = np.tile(np.where(np.arange(PLANES) < COLOUR.stop, colour, texture), SCALES)
    step = shares * (here @ seen.contexts - there @ typical.contexts)
    tint = pixel * (here @ seen.colours - there @ typical.colours)
    moved = dabs._replace(colours=dabs.colours + tint, contexts=dabs.contexts + step)
    return moved, Seen(typical.colours + tint, typical.contexts + step)


def _paired(gaps: Array) -> Array:
    """Each column's share of all pairs, when every row and every column picks a partner."""
    claims = np.exp(gaps.min(axis=1, keepdims=True) - gaps)
    picked = (claims / claims.sum(axis=1, keepdims=True)).mean(axis=0)
    return np.asarray((picked + 1 / len(picked)) / 2)

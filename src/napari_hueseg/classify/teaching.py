"""From a user's marks on a slide to the lesson that a recipe keeps of it."""

from collections.abc import Sequence

import numpy as np

from napari_hueseg.classify import features
from napari_hueseg.classify.colours import Restaining, Tables, palette_for
from napari_hueseg.classify.dabs import Dabs, describe_dabs, split_into_dabs
from napari_hueseg.classify.lessons import Colour, Dab, Lesson, Typical, landmarks_of
from napari_hueseg.classify.sample import Seen
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.classify.texture import PALETTE_SIZE
from napari_hueseg.image.marks import Marks

#: How many unmarked places of a slide are remembered.
TYPICAL = 128


def palette_of_slide(specimen: Specimen, restaining: Restaining) -> tuple[Colour, ...]:
    """The colours whose shares are a recipe's texture."""
    colours = restaining(features.to_rgb(specimen.sample.looks).T)
    found = palette_for(colours, colours[:1024], PALETTE_SIZE).round(1)
    # A slide of very few colours repeats them, and the first of equals takes the pixels.
    return tuple(map(tuple, np.resize(found, (PALETTE_SIZE, 3)).tolist()))


def lesson_of(
    specimen: Specimen, marks: Marks, restaining: Restaining, palette: Sequence[Colour]
) -> Lesson | None:
    """A slide's lesson, or None if no pixel that can be seen is marked."""
    tables = Tables.of(restaining, palette)
    pieces = split_into_dabs(marks.moved(specimen.shape, specimen.source.shape))
    dabs = describe_dabs(specimen.tissue, pieces, tables, specimen.scales)
    if not len(dabs.labels):
        return None
    return Lesson(
        lamp=specimen.palette.lamp.round(1).tolist(),
        glass=specimen.palette.glass,
        landmarks=landmarks_of(specimen.palette),
        restaining=restaining,
        typical=typical_of(specimen.sample.seen(tables, specimen.scales)),
        dabs=stored(dabs._replace(places=specimen.in_full(dabs.places))),
    )


def typical_of(seen: Seen) -> tuple[Typical, ...]:
    """Some of a sample's places, as a file holds them."""
    colours, contexts = seen.thinned(TYPICAL)
    pairs = zip(colours.round(1).tolist(), contexts.round().astype(int).tolist(), strict=True)
    return tuple(Typical(colour=colour, context=context) for colour, context in pairs)


def stored(dabs: Dabs) -> tuple[Dab, ...]:
    """Dabs as a file holds them."""
    rows = zip(
        dabs.labels.tolist(),
        dabs.places.round(1).tolist(),
        dabs.colours.clip(0, 255).round(1).tolist(),
        dabs.contexts.round().astype(int).tolist(),
        strict=True,
    )
    return tuple(
        Dab(label=label, place=None if np.isnan(xy[0]) else xy, colours=colours, context=context)
        for label, xy, colours, context in rows
    )

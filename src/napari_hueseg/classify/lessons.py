"""What a recipe remembers of each slide that it was taught on. None of it is a picture."""

from typing import Annotated

import numpy as np
from pydantic import Field

from napari_hueseg.classify import context, features
from napari_hueseg.classify.colours import Restaining
from napari_hueseg.classify.drift import Palette
from napari_hueseg.core.records import Record
from napari_hueseg.core.types import Array

Level = Annotated[float, Field(ge=0, le=255)]
Colour = tuple[Level, Level, Level]
#: Low-passed red, green and blue, and roughness.
Look = tuple[Level, Level, Level, Level]
#: Version 2 files have no shapes, which are None here.
Context = Annotated[
    tuple[Annotated[int, Field(ge=-1000, le=1000)] | None, ...],
    Field(min_length=context.SIZE, max_length=context.SIZE),
]

#: The colours that stand for a dab.
PARTS = 3
MAX_DABS = 1024


class Landmark(Record):
    """One of the slide's colours, whatever its class, for finding how another slide differs."""

    look: Look
    weight: float = Field(gt=0, le=1)


class Dab(Record):
    """A dab of the brush, or a dab-sized piece of a stroke. Colours are in the recipe's stain."""

    label: int = Field(ge=1)
    #: (x, y) in the full-resolution pixels of its slide. None if no person made it.
    place: tuple[float, float] | None
    #: The darkest, middle and brightest third of its pixels.
    colours: tuple[Colour, Colour, Colour]
    context: Context


class Typical(Record):
    """An unmarked place: the colour of one pixel in the recipe's stain, and its context."""

    colour: Colour
    context: Context


class Lesson(Record):
    """One taught slide."""

    #: The brightest colour of its tissue, and the colour of bare glass if there was any.
    lamp: Colour
    glass: Colour | None
    landmarks: tuple[Landmark, ...] = Field(min_length=1, max_length=256)
    #: What takes its colours to the recipe's stain, which is the first slide's.
    restaining: Restaining
    #: They show what lies between the dabs, and tell tissue that is new or out of focus.
    typical: tuple[Typical, ...] = Field(min_length=1, max_length=256)
    dabs: tuple[Dab, ...] = Field(min_length=1, max_length=MAX_DABS)

    @property
    def palette(self) -> Palette:
        return palette_of(self.lamp, self.landmarks)._replace(glass=self.glass)

    @property
    def colours(self) -> Array:
        """The (n, 3) RGB of the landmarks, in the recipe's stain."""
        return self.restaining(np.array([mark.look[:3] for mark in self.landmarks]))


def palette_of(lamp: Colour, landmarks: tuple[Landmark, ...]) -> Palette:
    """Stored landmarks as the drift search takes them."""
    looks = from_looks([mark.look for mark in landmarks])
    return Palette(np.array(lamp), looks, np.array([mark.weight for mark in landmarks]))


def landmarks_of(palette: Palette) -> tuple[Landmark, ...]:
    """A palette's landmarks as they are stored."""
    looks = np.vstack([features.to_rgb(palette.points), palette.points[3]]).clip(0, 255).round(1)
    pairs = zip(looks.T.tolist(), palette.weights.round(4).tolist(), strict=True)
    return tuple(Landmark(look=look, weight=weight) for look, weight in pairs)


def from_looks(looks: list[Look]) -> Array:
    """Stored looks as (4, n) features."""
    columns = np.array(looks).T
    return features.from_rgb(columns[:3], columns[3])

"""What a recipe remembers of the slide that it was taught on."""

from typing import Annotated

import numpy as np
from pydantic import Field, field_validator

from napari_hueseg.base.records import Record
from napari_hueseg.base.types import Array
from napari_hueseg.bone import features

Level = Annotated[float, Field(ge=0, le=255)]
#: Low-passed red, green and blue, and roughness.
Look = tuple[Level, Level, Level, Level]
Row = tuple[float, float, float, float]

MAX_SWATCHES = 96


class Swatch(Record):
    """One look that a class has."""

    label: int = Field(ge=1)
    look: Look
    #: Where the slide's own pixels pull the swatch. The gap to ``look`` is the user's choice, and
    #: is kept on other slides.
    settled: Look


class Landmark(Record):
    """One of the slide's colours, whatever its class, for finding how another slide differs."""

    look: Look
    weight: float = Field(gt=0, le=1)


class Stain(Record):
    """The looks of the classes, and of the slide as a whole."""

    #: The slide's brightest colour, which is the lamp's if there is any glass.
    lamp: tuple[Level, Level, Level]
    swatches: tuple[Swatch, ...] = Field(min_length=2, max_length=MAX_SWATCHES)
    #: The covariance of (I, C1, C2, roughness) around a swatch.
    spread: tuple[Row, Row, Row, Row]
    landmarks: tuple[Landmark, ...] = Field(min_length=1, max_length=256)

    @field_validator("spread")
    @classmethod
    def _is_a_covariance(cls, spread: tuple[Row, ...]) -> tuple[Row, ...]:
        matrix = np.array(spread)
        if not np.allclose(matrix, matrix.T, atol=0.02) or np.linalg.eigvalsh(matrix).min() < 0.1:
            raise ValueError("must be a symmetric, positive definite matrix")
        return spread


def to_looks(points: Array) -> list[Look]:
    """(4, n) features as they are stored."""
    looks = np.vstack([features.to_rgb(points), points[3]]).clip(0, 255).round(2)
    return [(r, g, b, roughness) for r, g, b, roughness in looks.T.tolist()]


def from_looks(looks: list[Look]) -> Array:
    """Stored looks as (4, n) features."""
    columns = np.array(looks).T
    return features.from_rgb(columns[:3], columns[3])

"""What a recipe remembers of the slide that it was taught on."""

import numpy as np
from pydantic import Field, field_validator

from napari_hueseg.classify.lessons import Landmark, Level, Look
from napari_hueseg.core.records import Record

Row = tuple[float, float, float, float]

MAX_SWATCHES = 96


class Swatch(Record):
    """One look that a class has."""

    label: int = Field(ge=1)
    look: Look
    #: Where the slide's own pixels pull the swatch. The gap to ``look`` is the user's choice, and
    #: is kept on other slides.
    settled: Look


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

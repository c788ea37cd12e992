"""What a recipe remembers of one slide. It depends on that slide alone, and is no picture."""

from collections.abc import Mapping
from typing import Annotated, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from napari_hueseg.cells import CellLesson
from napari_hueseg.classify.features.columns import CONTEXT, SIZE
from napari_hueseg.classify.sample import TYPICAL, Typical
from napari_hueseg.core.records import Record
from napari_hueseg.core.types import Array

#: The colours that stand for a dab: its palest, middle and darkest third.
THIRDS = 3
MAX_DABS = 1024
#: No density or feature of an 8-bit picture is near this.
_LARGEST = 30

type Density = Annotated[float, Field(ge=-1, le=10)]


class Dab(Record):
    """A dab of the brush, or a dab-sized piece of a stroke."""

    label: int = Field(ge=1)
    #: (x, y) in the full-resolution pixels of its slide, if that is known.
    place: tuple[float, float] | None


class Lesson(Record):
    """One taught slide, in its own stain.

    Tables are rows of little-endian float16, and NaN is a feature that an older recipe lacks.
    """

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    #: As in ``Stain``.
    white: tuple[Density, Density, Density]
    strength: float = Field(gt=1e-3, lt=10)
    dabs: tuple[Dab, ...] = Field(min_length=1, max_length=MAX_DABS)
    #: For each dab: the densities of its thirds, then its context.
    dab_table: bytes = Field(repr=False)
    #: For each of the slide's typical places: its share, then its features.
    typical_table: bytes = Field(repr=False)
    cells: CellLesson | None = Field(default=None, repr=False)

    @model_validator(mode="after")
    def _tables_match(self) -> Self:
        if len(self.dab_table) != 2 * len(self.dabs) * (3 * THIRDS + CONTEXT):
            raise ValueError("dab_table: there must be one row for each dab")
        if len(self.typical_table) != 2 * TYPICAL * (1 + SIZE):
            raise ValueError(f"typical_table: there must be {TYPICAL} rows")
        (features, shares), dabs = self.typical, self.dab_features.reshape(-1, SIZE)
        rows = np.vstack([features, dabs])
        if not (shares.min() >= 0 and 0.5 < shares.sum() < 2 and np.isfinite(rows[:, :3]).all()):
            raise ValueError("dab_table, typical_table: the shares or the colours are damaged")
        if (np.abs(rows) > _LARGEST).any():
            raise ValueError("dab_table, typical_table: the features are damaged")
        return self

    @classmethod
    def of(
        cls, white: Array, strength: float, typical: Typical, dabs: list[Dab], features: Array
    ) -> Self:
        """From the (n, ``THIRDS``, ``SIZE``) features of the dabs."""
        return cls(
            white=np.round(white.astype(float), 4).tolist(),
            strength=round(strength, 4),
            dabs=tuple(dabs),
            dab_table=_packed(features[..., :3].reshape(len(dabs), -1), features[:, 0, 3:]),
            typical_table=_packed(typical.shares[:, None], typical.features),
        )

    @property
    def labels(self) -> frozenset[int]:
        return frozenset(dab.label for dab in self.dabs)

    @property
    def dab_features(self) -> Array:
        """(n, ``THIRDS``, ``SIZE``)."""
        rows = _unpacked(self.dab_table, len(self.dabs))
        contexts = rows[:, None, 3 * THIRDS :].repeat(THIRDS, axis=1)
        return np.dstack([rows[:, : 3 * THIRDS].reshape(-1, THIRDS, 3), contexts])

    @property
    def typical(self) -> Typical:
        rows = _unpacked(self.typical_table, TYPICAL)
        return Typical(rows[:, 1:], rows[:, 0])

    def relabelled(self, mapping: Mapping[int, int]) -> Lesson | None:
        """With other labels. Dabs whose label is left out or maps to 0 go; None if all do."""
        kept = [i for i, dab in enumerate(self.dabs) if mapping.get(dab.label)]
        if not kept:
            return None
        changes = {
            "dabs": tuple(
                Dab(label=mapping[self.dabs[i].label], place=self.dabs[i].place) for i in kept
            ),
            "dab_table": _packed(_unpacked(self.dab_table, len(self.dabs))[kept]),
            "cells": self.cells and self.cells.relabelled(mapping),
        }
        return self.model_copy(update=changes)


def _packed(*columns: Array) -> bytes:
    return np.hstack(columns).astype("<f2").tobytes()


def _unpacked(table: bytes, rows: int) -> Array:
    return np.frombuffer(table, "<f2").reshape(rows, -1).astype(np.float32)

"""The user's strokes along the bone's outline, and the stretches of surface that they label."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from pydantic import Field

from napari_hueseg.core.records import Record
from napari_hueseg.core.types import Array
from napari_hueseg.measure.perimeter import Outline

SurfaceKind = Literal["eroded", "osteoblast", "osteoclast", "single label", "double label"]

#: Other kinds may overlap, as osteoclasts lie on eroded surface, but these replace each other.
LABEL_KINDS: frozenset[SurfaceKind] = frozenset({"single label", "double label"})


class SurfaceStroke(Record):
    """A line dragged along the bone's outline, in full-resolution pixels."""

    #: "erase" takes every kind off the stretch, also one that was found automatically.
    kind: SurfaceKind | Literal["erase"]
    #: (x, y) from the image's top-left corner.
    points: tuple[tuple[float, float], ...] = Field(min_length=1)
    #: How far the outline may be from the line.
    radius: float = Field(gt=0)


def stroked(
    outline: Outline, strokes: Iterable[SurfaceStroke], kind: SurfaceKind, found: Array
) -> Array:
    """Which edges have a kind, once the strokes are laid in order over those ``found``."""
    marked = found.copy()
    for stroke in strokes:
        if stroke.kind in (kind, "erase") or {stroke.kind, kind} == LABEL_KINDS:
            marked[outline.beside(np.array(stroke.points), stroke.radius)] = stroke.kind == kind
    return marked

"""Reading a version 2 file, whose contexts have no shapes and whose typical places no colours.

Its contexts start with one more scale, the square itself, which supplies those colours.
"""

from typing import Any

import numpy as np

from napari_hueseg.classify.colours import from_opponent
from napari_hueseg.classify.context import COLOUR_UNITS, SCALES
from napari_hueseg.classify.texture import COLOUR, PLANES, SHAPES
from napari_hueseg.core.errors import HuesegError


def upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of a version 2 file as those of version 3."""
    try:
        lessons = [_lesson(lesson) for lesson in fields.get("lessons", ())]
    except TypeError, KeyError, ValueError:
        raise HuesegError("its lessons are not those of a version 2 recipe.") from None
    return fields | {"version": 3, "lessons": lessons}


def _lesson(lesson: dict[str, Any]) -> dict[str, Any]:
    colours = from_opponent(np.array([row[COLOUR] for row in lesson["typical"]]) / COLOUR_UNITS)
    pairs = zip(colours.round(1).tolist(), lesson["typical"], strict=True)
    return lesson | {
        "typical": [{"colour": colour, "context": _padded(row)} for colour, row in pairs],
        "dabs": [dab | {"context": _padded(dab["context"])} for dab in lesson["dabs"]],
    }


def _padded(context: list[int]) -> list[int | None]:
    scales = np.reshape(context, (SCALES + 1, SHAPES.start))[1:].tolist()
    return [value for planes in scales for value in (*planes, *[None] * (PLANES - len(planes)))]

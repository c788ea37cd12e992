"""What is saved along with labels."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from typing import NamedTuple

from napari_hueseg.core.types import AnyArray, PixelSize

#: The attribute or text chunk that holds ``Legend.note``.
NOTE = "hueseg"


class Legend(NamedTuple):
    """The meaning and the scale of labels."""

    #: Label i is ``names[i - 1]``. Labels past the last name go by their number.
    names: tuple[str, ...]
    pixel_size: PixelSize
    #: (H, W) of the full-resolution image, over which the labels stretch.
    image_shape: tuple[int, ...]
    #: The method and its settings. In a file that was read, also the ``version`` that wrote it.
    made_by: Mapping[str, object] = {}

    @property
    def note(self) -> str:
        """What no format has a field for, or none that is exact, as text."""
        made_by = {**self.made_by, "version": version("napari-hueseg")}
        known = {"image_shape": self.image_shape, "pixel_size": self.pixel_size, "made_by": made_by}
        return json.dumps(known)

    def with_note(self, note: str | None) -> Legend:
        """The legend with what a file's ``note`` says. Files of version 0.1.0 have none."""
        if not note or not note.startswith('{"image_shape"'):
            return self
        known = json.loads(note)
        size = known["pixel_size"]
        size = tuple(size) if isinstance(size, list) else size
        return Legend(self.names, size, tuple(known["image_shape"]), known.get("made_by", {}))


class SavedLabels(NamedTuple):
    """A file that ``save_labels`` wrote."""

    #: (..., H, W) arrays, largest first.
    levels: list[AnyArray]
    legend: Legend


def names_in(table: Mapping[str, str]) -> tuple[str, ...]:
    """Class names from a file's table of them by label."""
    return tuple(table[str(label)] for label in range(1, len(table) + 1))

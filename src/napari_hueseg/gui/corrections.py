"""What the user has painted into the bone mask, kept apart so that it survives a new run."""

from typing import Any, NamedTuple

import numpy as np

from napari_hueseg.base.types import Array
from napari_hueseg.measure.roles import Roles, roles_by_name
from napari_hueseg.pixels.marks import Marks
from napari_hueseg.pixels.windows import Window


class _Editable(NamedTuple):
    layer: Any
    window: Window
    #: The window's labels as the recipe gave them.
    automatic: Array


class Corrections:
    """Marks at the working resolution, read back from the layer that is open for painting."""

    def __init__(self) -> None:
        self._marks = Marks()
        self._shape: tuple[int, ...] = ()
        self._names: tuple[str, ...] = ()
        self._editable: _Editable | None = None

    def current(self) -> Marks:
        """All corrections, with what has just been painted."""
        if self._editable is not None:
            layer, window, automatic = self._editable
            painted = np.asarray(layer.data)
            marked = painted != automatic
            # One that the recipe now agrees with is kept, in case the next recipe does not.
            rows, columns, labels = self._marks.within(window)
            marked[rows, columns] |= painted[rows, columns] == labels
            marks = self._marks.replaced(window, painted, marked)
            # To a user, the eraser means "not bone" rather than "not scanned".
            erased = (marks.labels == 0) | (marks.labels > len(self._names))
            marks.labels[erased] = Roles.of(roles_by_name(self._names)).background
            self._marks = marks._replace(labels=marks.labels.astype(np.uint8))
        return self._marks

    def carry_over(self, shape: tuple[int, ...], names: tuple[str, ...]) -> Marks:
        """Stop reading the layer, and move the marks to a new result's grid and classes."""
        marks, self._editable = self.current(), None
        if self._shape:
            rest = Roles.of(roles_by_name(names)).background
            labels = [names.index(name) + 1 if name in names else rest for name in self._names]
            marks = marks._replace(labels=np.array([0, *labels], np.uint8)[marks.labels])
            self._marks = marks.rescaled(self._shape, shape)
        self._shape, self._names = shape, names
        return self._marks

    def follow(self, layer: Any, window: Window, automatic: Array) -> None:
        """From now on, whatever makes this layer differ from ``automatic`` is a correction."""
        self._editable = _Editable(layer, window, automatic)

    def clear(self) -> None:
        self._marks, self._editable = Marks(), None

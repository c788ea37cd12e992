"""The first step of the Bone widget: naming classes, and marking them by brush or by click."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, LineEdit
from napari.layers import Labels

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.bone.recipe import MAX_NAMES
from napari_hueseg.color.overlay import class_colours
from napari_hueseg.gui.areas import labels_on
from napari_hueseg.gui.bone_layers import EXAMPLES, MASK, REGION
from napari_hueseg.gui.controls import button, group, swatch
from napari_hueseg.gui.inputs import RESULT
from napari_hueseg.gui.outputs import to_top
from napari_hueseg.gui.segment import work as segmenting
from napari_hueseg.methods.hue_intensity import HueIntensity

_OTHER = 2
#: A clicked class is marked by dots, this many along the image, so that dabs still have a say.
_DOTS = 96


class Marking:
    """The controls, and the tools that they put in the user's hand. ``dock`` is the Bone widget."""

    def __init__(self, dock: Any) -> None:
        self._dock = dock
        self.names: list[str] = dock.work.names
        self.current = ComboBox(choices=lambda _: self.names, tooltip="The class that you mark")
        self.current.min_width = 140
        self.new_name = LineEdit(tooltip="Name a further class, such as osteoid, and press Enter")
        self.new_name.native.setPlaceholderText("add a class")
        self.new_name.native.setMaxLength(100)
        self.new_name.native.returnPressed.connect(self._add_typed)
        self.current.changed.connect(self._class_chosen)
        self.form = group(
            group(
                button("Mark bone", partial(self.mark, "bone"), "Dab a few places that are bone"),
                button("Mark other", partial(self.mark, "other"), "Dab marrow, fat and the rest"),
                button(
                    "Click classes", self.click_classes, "Click a segmentation's classes instead"
                ),
                row=True,
            ),
            group(self.current, self.new_name, row=True),
        )
        self.add_classes([])

    def add_classes(self, names: Iterable[str]) -> None:
        self.names += [name for name in names if name not in self.names]
        self.current.reset_choices()
        for index, colour in enumerate(class_colours(len(self.names))):
            self.current.native.setItemIcon(index, swatch(colour))

    def mark(self, name: str) -> None:
        """Take up the brush in the examples."""
        with self._dock.telling(), self.current.changed.blocked():
            self.current.value = name
            self.paint_in(self._dock.sheet.examples(self.names), self.names)

    def paint_in(self, layer: Any, names: Iterable[str]) -> None:
        """Take up the brush with the current class, in a layer whose labels have these names."""
        labels = {name: label for label, name in enumerate(names, 1)}
        if self.current.value not in labels:
            raise HuesegError(f"The mask has no {self.current.value} yet. Dab some first.")
        layer.selected_label = labels[self.current.value]
        self.take_up(layer, "paint")

    def take_up(self, layer: Any, mode: str) -> None:
        layers = self._dock.viewer.layers
        to_top(layers, [layer])
        layers.selection.active = layer
        layer.visible, layer.mode = True, mode

    def click_classes(self) -> None:
        """Let clicks in the uppermost segmentation mark its classes. Make one if there is none."""
        dock = self._dock
        with dock.telling():
            choice = dock.chosen()
            for layer in reversed(dock.viewer.layers):
                ours = layer.metadata.get(RESULT) in (EXAMPLES, MASK, REGION)
                if isinstance(layer, Labels) and layer.visible and not ours:
                    return self._listen_to(layer)
            work = partial(segmenting.segmented, choice.picture(), HueIntensity(4))
            dock.start(choice, work, lambda s: self._listen_to(dock.outputs(choice).put(s.classes)))

    def mark_class(self, layer: Any, clicked: int) -> None:
        """Mark one class of a segmentation as the current class, and unmarked ones as the rest."""
        dock = self._dock
        with dock.telling():
            examples, label = (
                dock.sheet.examples(self.names),
                self.names.index(self.current.value) + 1,
            )
            classes = labels_on(layer, dock.sheet.examples_placement)
            work = partial(_dotted, examples.data.copy(), classes, clicked, label)
            dock.start(dock.chosen(), work, partial(setattr, examples, "data"))

    def _listen_to(self, layer: Any) -> None:
        if self._clicked not in layer.mouse_drag_callbacks:
            layer.mouse_drag_callbacks.append(self._clicked)
        self._dock.viewer.layers.selection.active, layer.mode = layer, "pan_zoom"
        self._dock.say(f"Click each class of {layer.name} that is {self.current.value}.")

    def _clicked(self, layer: Any, event: Any) -> Iterator[None]:
        value, start = layer.get_value(event.position, world=True), np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        label = value[1] if layer.multiscale and value else value
        if label and np.abs(event.pos - start).max() < 4 and layer.mode == "pan_zoom":
            self.mark_class(layer, int(label))

    def _class_chosen(self) -> None:
        active = self._dock.viewer.layers.selection.active
        in_mask = active is not None and active.metadata.get(RESULT) in (MASK, REGION)
        if in_mask and self.current.value in (names := list(active.features["class"][1:])):
            self.paint_in(active, names)
        elif active is None or self._clicked not in active.mouse_drag_callbacks:
            self.mark(self.current.value)

    def _add_typed(self) -> None:
        typed, self.new_name.value = self.new_name.value.strip(), ""
        name = next((n for n in self.names if n.casefold() == typed.casefold()), typed)
        with self._dock.telling():
            if name not in self.names and len(self.names) >= MAX_NAMES:
                raise HuesegError(f"A recipe holds up to {MAX_NAMES} classes.")
            if name:
                self.add_classes([name])
                self.mark(name)


def _dotted(examples: Array, classes: AnyArray, clicked: int, label: int) -> Array:
    step = max(max(examples.shape) // _DOTS, 2)
    grid = (slice(step // 2, None, step),) * 2
    under, dots = np.asarray(classes[grid]), examples[grid]
    dots[(dots == 0) & (under > 0)] = _OTHER
    dots[under == clicked] = label
    return examples

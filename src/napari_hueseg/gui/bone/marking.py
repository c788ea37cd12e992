"""The Bone widget's classes, and the brushes that mark and correct them."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, get_args

import numpy as np
from magicgui.widgets import ComboBox, LineEdit
from napari.layers import Labels, Layer
from napari.utils.events import Event

from napari_hueseg.core.roles import Role, roles_by_name
from napari_hueseg.core.types import AnyArray
from napari_hueseg.gui.areas import labels_on
from napari_hueseg.gui.bone.paint import PaintLayer
from napari_hueseg.gui.controls import button, group, swatch
from napari_hueseg.gui.outputs import to_top
from napari_hueseg.gui.segment import work as segmenting
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.paint import Paint
from napari_hueseg.image.windows import whole
from napari_hueseg.methods.hue_intensity import HueIntensity
from napari_hueseg.study.editing import with_classes
from napari_hueseg.study.model import EMPTY, TissueClass

if TYPE_CHECKING:
    from napari_hueseg.gui.bone.widget import BoneWidget

#: A clicked class is marked by dots, this many along the image, so that dabs still have a say.
_DOTS = 96
_USUAL = ("bone", "other")


class Marking:
    """The controls, and the tools that they put in the user's hand."""

    def __init__(self, dock: BoneWidget) -> None:
        self._dock = dock
        self.current = ComboBox(
            choices=lambda _: [c.name for c in self.classes], tooltip="The class that you paint"
        )
        self.current.min_width = 125
        self.role = ComboBox(
            label="Role of the class",
            choices=get_args(Role.__value__),
            tooltip="Bone and osteoid make up B.Ar, and fat gives the Ad. indices",
        )
        self.new_name = LineEdit(tooltip="Name a further class, such as osteoid, and press Enter")
        self.new_name.native.setPlaceholderText("add a class")
        self.new_name.native.setMaxLength(100)
        self.new_name.native.returnPressed.connect(self._add_typed)
        self.current.native.activated.connect(lambda _: self._class_chosen())
        self.current.changed.connect(self._show_role)
        self.role.native.activated.connect(lambda _: self._role_chosen())
        self.form = group(
            group(
                button("Mark bone", partial(self.mark_role, "bone"), "Dab bone, to teach (Q)"),
                button("Mark other", partial(self.mark_role, "background"), "Dab the rest (W)"),
                button("Next dab", dock.review.suggest, "Go where a dab would help most (J)"),
                row=True,
            ),
            group(
                self.current,
                self.new_name,
                button(
                    "Correct", self.correct, "Paint this class over the mask (Shift+Q, Shift+W)"
                ),
                row=True,
            ),
        )

    @property
    def classes(self) -> tuple[TissueClass, ...]:
        """The study's, or those that it will start with."""
        study = self._dock.session.study
        return (study and study.classes) or with_classes(EMPTY, _USUAL, None)[0].classes

    def show_classes(self) -> None:
        self.current.reset_choices()
        for index, tissue in enumerate(self.classes):
            self.current.native.setItemIcon(index, swatch(tissue.colour))
        self._show_role()

    def mark_role(self, role: str, correcting: bool = False) -> None:
        """Take up a brush with the class that has a role."""
        with self._dock.telling():
            name = next((c.name for c in self.classes if c.role == role), None)
            if name is None:
                return self._dock.say(f"No class has the role {role}. Choose one under Settings.")
            self.current.value = name
            layers = self._dock.layers
            self._paint_in(layers.corrections if correcting else layers.examples)
        return None

    def mark(self) -> None:
        """Take up the brush in the examples, with the current class."""
        with self._dock.telling():
            self._paint_in(self._dock.layers.examples)

    def correct(self) -> None:
        """Take up the brush in the corrections, with the current class."""
        with self._dock.telling():
            self._paint_in(self._dock.layers.corrections)

    def take_up(self, layer: Layer, mode: str) -> None:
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
                if isinstance(layer, Labels) and layer.visible and layer not in dock.layers.outputs:
                    return self._listen_to(layer)
            work = partial(segmenting.segmented, choice.picture(), HueIntensity(4), lambda: None)
            dock.start(choice, work, lambda s: self._listen_to(dock.outputs(choice).put(s.classes)))
        return None

    def mark_class(self, layer: Labels, clicked: int) -> None:
        """Mark one class of a segmentation as the current class, and unmarked ones as the rest."""
        dock = self._dock
        with dock.telling():
            binding, label = dock.bound(), self._label()
            rest = next((c.id for c in self.classes if c.role == "background"), 0)
            study, shape = binding.study, binding.placement.shape
            grid = tuple(-(-side // -(-max(shape) // 4096)) for side in shape)
            classes = labels_on(layer, binding.placement.resampled(grid))
            work = partial(
                _dots, study.store.paint(binding.entry.examples), classes, clicked, label, rest
            )

            def save(dots: Marks) -> None:
                with dock.telling():
                    study.paint(binding.name, "examples", grid, dots)
                    dock.session.changed()

            dock.start_on_files(work, save)

    def _label(self) -> int:
        """The current class's id, once the study has it."""
        study = self._dock.session.needed()
        if not study.classes:
            study.add_classes(_USUAL)
        return study.add_classes([self.current.value], ["none"])[0]

    def _paint_in(self, paint: PaintLayer) -> None:
        binding, label = self._dock.bound(), self._label()
        paint.show(binding, binding.view(self._dock.viewer), needed=True)
        assert paint.layer is not None
        paint.layer.selected_label = label
        self.take_up(paint.layer, "paint")
        what = "teaches the recipe" if paint.kind == "examples" else "changes this mask only"
        self._dock.say(f"Painting {self.current.value} in {paint.kind}, which {what}.")

    def _listen_to(self, layer: Labels) -> None:
        if self._clicked not in layer.mouse_drag_callbacks:
            layer.mouse_drag_callbacks.append(self._clicked)
        self._dock.viewer.layers.selection.active, layer.mode = layer, "pan_zoom"
        self._dock.say(f"Click each class of {layer.name} that is {self.current.value}.")

    def _clicked(self, layer: Labels, event: Event) -> Iterator[None]:
        value, start = layer.get_value(event.position, world=True), np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        label = value[1] if layer.multiscale and value else value
        if label and np.abs(event.pos - start).max() < 4 and layer.mode == "pan_zoom":
            self.mark_class(layer, int(label))

    def _class_chosen(self) -> None:
        active = self._dock.viewer.layers.selection.active
        if active is not None and active is self._dock.layers.corrections.layer:
            self.correct()
        elif active is None or self._clicked not in active.mouse_drag_callbacks:
            self.mark()

    def _show_role(self) -> None:
        self.role.value = next(
            (c.role for c in self.classes if c.name == self.current.value), "none"
        )

    def _role_chosen(self) -> None:
        with self._dock.telling():
            self._label()
            self._dock.session.needed().set_class(self.current.value, role=self.role.value)
            self._dock.session.changed()

    def _add_typed(self) -> None:
        name, self.new_name.value = self.new_name.value.strip(), ""
        with self._dock.telling():
            if name:
                self._label()
                study = self._dock.session.needed()
                (label,) = study.add_classes([name], roles_by_name([name, "other"])[:1])
                self.show_classes()
                self.current.value = study.classes[label - 1].name
                self.mark()
                self._dock.session.changed()


def _dots(marked: Paint, classes: AnyArray, clicked: int, label: int, rest: int) -> Marks:
    shape = tuple(classes.shape)
    step, dots = max(max(shape) // _DOTS, 2), np.zeros(shape, np.uint8)
    lattice = (slice(step // 2, None, step),) * 2
    under, before = np.asarray(classes[lattice]), marked.drawn(shape, whole(shape))[lattice]
    dots[lattice] = np.select([under == clicked, (under > 0) & (before == 0)], [label, rest])
    return Marks.of(dots)

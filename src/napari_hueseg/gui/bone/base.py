"""What the Bone widget's pages share: the slide, the canvas and the tool in the user's hand."""

from collections.abc import Callable
from functools import partial

from magicgui.widgets import Container, PushButton, Slider, Widget
from napari import Viewer

from napari_hueseg.assays.cells.bone_cells import kind_of
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import Role, roles_by_name
from napari_hueseg.gui import controls
from napari_hueseg.gui.bone.canvas import Canvas
from napari_hueseg.gui.bone.findings import colour_for
from napari_hueseg.gui.bone.layers.frame import Frame
from napari_hueseg.gui.bone.tools import NO_TOOL, Step, Tool
from napari_hueseg.gui.dock import Dock
from napari_hueseg.gui.inputs import Choice, choices
from napari_hueseg.gui.outputs import to_top
from napari_hueseg.gui.study.session import Session
from napari_hueseg.study.model import EMPTY, Header
from napari_hueseg.study.screen import ShownSlide

type Menu = dict[str, Callable[[], object]]


class SlideDock(Dock):
    """A dock whose chosen image is a slide of the study, or becomes one when it is worked on."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(viewer)
        self.session = Session.of(self.viewer)
        self.canvas = Canvas(self.viewer, self.session, self.telling, self.runner)

    @property
    def slide(self) -> ShownSlide | None:
        return self.session.shown

    @property
    def header(self) -> Header:
        return self.session.screen.study.header if self.session.screen else EMPTY

    @property
    def loose_image(self) -> Choice | None:
        """The chosen image, if it is not a slide of the study."""
        image: Choice | None = self.image.value
        return None if self.slide or self.session.layer.name_of(image) else image

    @property
    def is_fluorescence(self) -> bool:
        image = self.slide.record.entry.image if self.slide else None
        return image is not None and image.fluorescence

    def name_with(self, role: Role) -> str:
        """The class that has the role of bone or of background, or would get it."""
        usual = "bone" if role == "bone" else "other"
        return next((c.name for c in self.header.classes if c.role == role), usual)

    def say(self, *sentences: str) -> None:
        super().say(*map(self.session.unnamed, sentences))

    def with_slide(self, action: Callable[[str], object]) -> None:
        """Do something with the slide's name, once the chosen image has joined the study."""
        session = self.session

        def act(name: str) -> None:
            with self.telling():
                action(name)
            session.redraw()

        def added(image: Choice, name: str) -> None:
            session.added(image, name)
            act(name)

        with self.telling():
            if self.slide is not None:
                return act(self.slide.name)
            image = self.chosen()
            if name := session.layer.name_of(image):
                return added(image, name)
            question = f"Add {image.title} to the study? Dabs on it will teach the study's recipe."
            if not (session.is_scratch or controls.confirmed(self, question)):
                raise HuesegError("To work on this image alone, first close the study under Study.")
            return self.start_on_files(session.adding(image), partial(added, image))
        return session.redraw()

    def take(self, tool: Tool) -> None:
        """Put a tool in the user's hand, and go to its step."""

        def hold(_: str = "") -> None:
            if tool.action in ("dab", "correct"):
                self.class_id(tool.subject)
            self.canvas.take(tool)
            self.say()
            if tool.action:
                self.uncover()

        if tool.action in ("", "pick"):
            hold()
            return self.session.redraw()
        return self.with_slide(hold)

    def go_to(self, step: Step, _: object = None) -> None:
        if step != self.canvas.step:
            self.canvas.take(NO_TOOL)
            self.canvas.step = step
            self.say()
        self.session.redraw()

    def class_id(self, name: str) -> int:
        """A class's label. A new one gets its name's role, and a colour that shows on the stain."""
        study, image = self.session.study, self.session.layer.image
        # Fluorochrome labels are on other slides than the classes that are dabbed.
        taken = [c.colour for c in study.classes if not c.role.endswith("label")]
        stain = (image or self.chosen()).layers[0].thumbnail[..., :3]
        role: Role = "cells" if kind_of(name) else roles_by_name([name])[0]
        return study.add_classes([name], [role], [colour_for(role, stain, taken)])[0]

    def uncover(self) -> None:
        """Put the chosen image above any other, or dabs that are meant for one would go to it."""
        layers, chosen = self.viewer.layers, self.image.value
        images = {layer for _, image in choices(layers) for layer in image.layers}
        seen = next((a for a in reversed(layers) if a in images and a.visible), None)
        if chosen is not None and seen not in chosen.layers and len(images) > len(chosen.layers):
            for layer in chosen.layers:
                layer.visible = True
            active = layers.selection.active
            to_top(layers, [*chosen.layers, *(a for a in layers if a in self.canvas.outputs)])
            layers.selection.active = active

    def frame_of(self, image: Choice | None) -> Frame | None:
        placement = image and image.picture().placement
        return Frame(self.viewer, placement) if placement and len(placement.shape) == 2 else None


class Page:
    """One of the user's steps. ``draw`` is called for each new screen while it is in front."""

    form: Container[Widget]

    def __init__(self, dock: SlideDock) -> None:
        self.dock = dock
        self._tools: dict[PushButton, Callable[[], Tool]] = {}
        self.brush = Slider(
            min=1, max=60, readout=False, tooltip="The size of every brush ([ and ])"
        )
        self.brush.changed.connect(self._resize_brush)

    def tool_button(
        self, text: str, tool: Tool | Callable[[], Tool], tooltip: str, icon: str = ""
    ) -> PushButton:
        """A button that is down for as long as its tool is in the user's hand."""
        wanted = tool if callable(tool) else lambda: tool
        made = controls.toggle(
            text, lambda down: self.dock.take(wanted() if down else NO_TOOL), tooltip, icon
        )
        self._tools[made] = wanted
        return made

    def brush_row(self) -> Container[Widget]:
        self.brush.label = "Brush"
        return controls.group(self.brush, labels=True)

    def draw(self) -> None:
        for made, tool in self._tools.items():
            made.native.setChecked(tool() == self.dock.canvas.tool)
        with self.brush.changed.blocked():
            self.brush.value = min(self.dock.canvas.brush_size, int(self.brush.max))

    def _resize_brush(self, size: int) -> None:
        self.dock.canvas.brush_size = size
        if (layer := self.dock.canvas.brush.layer) is not None:
            layer.brush_size = size

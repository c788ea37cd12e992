"""The Bone widget: one slide, through the steps of teaching, outlining, review and results."""

from functools import cache, partial

import numpy as np
from magicgui.widgets import CheckBox
from napari import Viewer
from napari.layers import Layer
from napari.utils.events import Event
from qtpy.QtCore import QTimer

from napari_hueseg import samples
from napari_hueseg.classify.recipe import Recipe
from napari_hueseg.core.roles import Role
from napari_hueseg.gui import controls
from napari_hueseg.gui.bone.base import Menu, Page, SlideDock
from napari_hueseg.gui.bone.keys import Keys
from napari_hueseg.gui.bone.steps.outline import OutlinePage
from napari_hueseg.gui.bone.steps.results import ResultsPage
from napari_hueseg.gui.bone.steps.review import ReviewPage
from napari_hueseg.gui.bone.steps.teach import TeachPage
from napari_hueseg.gui.bone.tools import NO_TOOL, STEPS, Action, Step, Tool
from napari_hueseg.gui.bone.verdict import verdict_on
from napari_hueseg.gui.controls import button, group
from napari_hueseg.gui.inputs import Choice, choices
from napari_hueseg.gui.runner import Runner
from napari_hueseg.gui.study.activity import Activity
from napari_hueseg.methods.segmentation import segment
from napari_hueseg.study import drafts
from napari_hueseg.study.screen import ShownSlide

_STEP_TIPS = (
    "Dab each class, until the mask is right",
    "Choose where on the slide to measure",
    "Correct this slide, and accept it",
    "Read and save this slide's figures",
)
_MOVES = ("scale", "translate", "rotate", "shear", "affine", "units", "metadata")


class BoneWidget(SlideDock):
    """It draws the session's screen, and sends each thing that the user does to the study."""

    icon, summary, page = "bone", "Teach and review a slide.", "bone.md"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        session, canvas = self.session, self.canvas
        #: Whether it is the widget that chooses an image just now, and not the user.
        self._is_following, self._is_warm = True, False
        self._added_image: Layer | None = None
        self._details, self._warming = Runner(self._failed), Runner(self._failed, shown=False)
        self._teaching = Runner(self._failed)
        self.teach, self.outline = TeachPage(self, self._teaching), OutlinePage(self)
        self.review, self.results = ReviewPage(self), ResultsPage(self, self._details)
        pages = self.teach, self.outline, self.review, self.results
        self._pages: dict[Step, Page] = dict(zip(STEPS, pages, strict=True))
        self.steps = {
            step: controls.toggle(step, partial(self.go_to, step), tip)
            for step, tip in zip(STEPS, _STEP_TIPS, strict=True)
        }
        self.verdict, self.advice, self.activity = (
            controls.Notice(),
            controls.text(),
            Activity(session),
        )
        self.tint = CheckBox(text="Tint", value=True, tooltip="Hold H to hide the whole mask")
        self.tint.changed.connect(self._tint_changed)
        self.all_button = button(
            "All slides", self._size_for_all, "Give every slide this pixel size"
        )
        self.undo_button = button(
            "Undo", canvas.undo, "Take back this slide's last change (Ctrl+Z)"
        )
        self._arrows = [
            button("", partial(session.step, -1), "The slide before (Shift+N)", "left_arrow"),
            button("", partial(session.step, 1), "The next slide (N)", "right_arrow"),
        ]
        for arrow in self._arrows:
            arrow.max_width = 34
        #: Buttons that are shown only while the slide calls for them.
        self.remedies = {
            "loose": button("Add to the study", self._add, "Measure this image with the recipe"),
            "stopped": button("Try again", self._retry, "Measure this slide again"),
            "keep": button("Keep the marks", self._keep, "The new image shows the same tissue"),
            "drop": button("Drop the marks", self._drop, "Start afresh on the new image"),
            "draft": button("Save as study…", self._ask_to_save, "Keep this work in a folder"),
        }
        self.lay_out(
            group(self.image_row, self.pixel_size, labels=True),
            group(*self._arrows, self.undo_button, self.tint, self.all_button, row=True),
            group(*self.steps.values(), row=True),
            *(page.form for page in pages),
            self.advice,
            self.verdict,
            group(*self.remedies.values(), row=True),
            growing=(self.results.form,),
        )
        self.extend([self._teaching, self._details, self._warming, self.activity])
        self._is_following = False
        self._choose_soon = QTimer(self.native, singleShot=True, timeout=self._choose_what_is_seen)
        self._view_soon = QTimer(
            self.native, singleShot=True, interval=60, timeout=self._draw_canvas
        )
        layers, camera = self.viewer.layers, self.viewer.scene.camera
        self.listen(session.changed, self.draw)
        self.listen(session.leaving, canvas.finish)
        self.listen(session.closed, partial(canvas.take, NO_TOOL))
        self.listen(session.said, self.say)
        self.listen(layers.events, self._layers_event)
        self.listen(layers.selection.events.active, self._selection_changed)
        for event in (camera.events.zoom, camera.events.center, self.viewer.canvas.events.size):
            self.listen(event, self._view_changed)
        self.viewer.mouse_drag_callbacks.append(canvas.pressed)
        self._keys = self._made_keys()
        self._keys.bind(True)
        session.redraw()
        if session.review is None and (unsaved := drafts.left_behind()):
            self.say(drafts.describe(unsaved), "Recover it under Plugins > hueseg > Study.")

    @property
    def busy(self) -> bool:
        timers = self._choose_soon.isActive() or self._view_soon.isActive() or self._keys.busy
        details = self._details.busy or self._teaching.busy or self.canvas.brush.busy
        return super().busy or timers or details or (self.session.busy and not self._closed)

    def draw(self) -> None:
        session, canvas, shown = self.session, self.canvas, self.slide
        if (image := session.layer.image) is not None and image != self.image.value:
            self._is_following = True
            self.image.value, self._is_following = image, False
            self.uncover()
        self._draw_canvas()
        for step, page in self._pages.items():
            page.form.visible = step == canvas.step
            self.steps[step].native.setChecked(step == canvas.step)
        self._pages[canvas.step].draw()
        if canvas.step != "Results":
            self.results.leave()
        count = len(session.screen.slides) if session.screen else 0
        for arrow in self._arrows:
            arrow.enabled = count > bool(shown)
        self.all_button.visible = count > 1
        self.undo_button.enabled = bool(shown and shown.can_undo)
        self.pixel_size_changed()
        self.activity.draw()
        if not (self._is_warm or self.native.visibleRegion().isEmpty()):
            self._is_warm = True  # behind a tab, it would hold up another widget's compiling
            self._warming.start(_warm_up, lambda _: None)
        self.say(self.message.value)  # the study may have been blinded since
        self._draw_verdict(shown)

    def go_to(self, step: Step, _: object = None) -> None:
        super().go_to(step)
        self.steps[step].native.setFocus()  # a box of the page would swallow the keys

    def run(self) -> None:
        self.session.redraw()

    def image_changed(self) -> None:
        session, image = self.session, self.image.value
        if self._is_following or session.layer.is_changing:
            return
        self.say()
        session.choose(session.layer.name_of(image))
        session.redraw_soon()
        self._choose_soon.start()

    def set_pixel_size(self, size: float | None) -> None:
        if self.slide is None:
            return super().set_pixel_size(size)
        return self.with_slide(lambda name: self.session.study.set_pixel_size(name, size))

    def pixel_size_changed(self) -> None:
        place = self.canvas.frame.placement if self.canvas.frame else None
        size = self.slide.pixel_size if self.slide else place.pixel_size if place else None
        if not self.pixel_size.box.native.hasFocus():
            self.pixel_size.show_size(size)

    def closed(self) -> None:
        for runner in (self._details, self._teaching, self._warming):
            runner.cancel()
        self._view_soon.stop()
        self._choose_soon.stop()
        self._keys.bind(False)
        if self.canvas.pressed in self.viewer.mouse_drag_callbacks:
            self.viewer.mouse_drag_callbacks.remove(self.canvas.pressed)
        self.canvas.close()

    def _parent_changed(self) -> None:
        super()._parent_changed()
        if (dock := self.native.parent()) is not None and dock.inherits("QDockWidget"):
            dock.visibilityChanged.connect(self.session.redraw_soon)

    def _bring_forward(self) -> None:
        self.uncover()

    def _draw_canvas(self) -> None:
        image: Choice | None = self.session.layer.image if self.slide else self.image.value
        self.canvas.draw(self.session.screen, image.layers if image else (), self.frame_of(image))

    def _draw_verdict(self, shown: ShownSlide | None) -> None:
        screen, status = self.session.screen, shown and shown.record.status
        has_recipe = bool(screen and screen.has_recipe)
        self.advice.value = self.canvas.tool.advice if self.canvas.frame else ""
        is_stopped = bool(screen and screen.is_idle and has_recipe and status == "to measure")
        needed = {
            "loose": has_recipe and self.loose_image is not None,
            "stopped": is_stopped or status == "failed",
            "keep": status == "changed",
            "drop": status == "changed",
            "draft": self.session.is_draft and bool(shown and shown.mask),
        }
        for name, remedy in self.remedies.items():
            remedy.visible = needed[name]
        if shown is None:
            self.advice.value = self.advice.value or (
                "" if self.image.value else "Open an image, or a folder of slides under Study."
            )
            return self.verdict.tell("")
        if shown.is_loading or self.session.layer.busy:
            self.advice.value = f"Loading {shown.title}…"
            return self.verdict.tell("")
        return self.verdict.tell(*verdict_on(shown, self.header))

    def _made_keys(self) -> Keys:
        def brush(action: Action, role: Role) -> None:
            self.take(Tool(action, self.name_with(role)))

        presses: Menu = {
            "Q": partial(brush, "dab", "bone"),
            "W": partial(brush, "dab", "background"),
            "Shift-Q": partial(brush, "correct", "bone"),
            "Shift-W": partial(brush, "correct", "background"),
            "H": partial(self.canvas.hide, True),
            "Y": self.review.accept,
            "J": self.teach.next_dab.suggest,
            "N": partial(self.session.step, 1),
            "Shift-N": partial(self.session.step, -1),
            "Control-Z": self.canvas.undo,
            "Control-Shift-Z": partial(self.canvas.undo, again=True),
        }
        return Keys(self.viewer, self.native, presses, {"H": partial(self.canvas.hide, False)})

    def _layers_event(self, event: Event) -> None:
        layer, image = event.sources[0], self.session.layer.image
        if event.type == "inserted":
            self._keys.bind(True)
        if self.session.layer.is_changing:
            return
        if event.type == "inserted" and not self.session.layer.is_own(event.value):
            if ways := [c for _, c in choices(self.viewer.layers) if event.value in c.layers]:
                self._added_image = ways[0].layers[0]
                self._choose_soon.start()  # once all of its channels have come
        elif event.type == "data" and self.image.value and layer in self.image.value.layers:
            self._choose_soon.start()
            self.session.redraw_soon()
        elif event.type in _MOVES and self.image.value and layer is self.image.value.layers[0]:
            size = image.picture().placement.pixel_size if image else None
            if size and self.slide and event.type in ("scale", "units"):
                with self.telling():
                    self.session.study.set_pixel_size(self.slide.name, size)
            self.session.redraw_soon()

    def _choose_what_is_seen(self) -> None:
        """A new image is worked on, and measured at once if there is only unsaved work."""
        added, self._added_image = self._added_image, None
        if ways := [c for _, c in choices(self.viewer.layers) if added in c.layers]:
            self.image.value = ways[0]
        self.session.redraw()
        can_measure = self.remedies["loose"].visible and not self.native.visibleRegion().isEmpty()
        if can_measure and self.session.is_scratch and not self.files.busy:
            self._add()

    def _selection_changed(self, _: object) -> None:
        self.session.redraw_soon()

    def _view_changed(self, _: object) -> None:
        self._view_soon.start()

    def _tint_changed(self, wanted: bool) -> None:
        self.canvas.overlay.is_tinted = wanted
        self.canvas.overlay.hide()

    def _size_for_all(self) -> None:
        size = self.pixel_size.box.value or None
        text = f"{size:g} µm" if size else "what its file says"
        if controls.confirmed(self, f"Give every slide of the study {text} per pixel?"):
            with self.telling():
                self.session.study.set_pixel_size(None, size)

    def _add(self) -> None:
        self.with_slide(lambda _: None)

    def _retry(self) -> None:
        if self.session.review is not None:
            self.session.review.retry()

    def _keep(self) -> None:
        self.with_slide(self.session.study.keep_marks)

    def _drop(self) -> None:
        if controls.confirmed(self, "Discard this slide's dabs, corrections and ROIs?"):
            self.with_slide(self.session.study.drop_marks)

    def _ask_to_save(self) -> None:
        with self.telling():
            controls.ask_for_new_folder(self, "Name the study's folder", self.session.save_as)


@cache
def _warm_up() -> None:
    """Compile or load the kernels while the user is still choosing an image."""
    section = samples.bone_slide("he", size=192)
    segment(section.image)
    dabs = np.zeros_like(section.truth)
    dabs[::6, ::6] = section.truth[::6, ::6]
    found = Recipe.from_examples(section.image, dabs, samples.NAMES, 2).apply(section.image, 2)
    found.measure()
    found.suggest()

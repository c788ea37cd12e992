"""The study that a viewer has open, and the image layer that shows its slide."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from napari import Viewer
from psygnal import Signal
from qtpy import QtCore

from napari_hueseg.core.errors import HuesegError, describe
from napari_hueseg.gui.inputs import Choice, path_of, scene_of
from napari_hueseg.gui.memory import kept, when_closed
from napari_hueseg.gui.study.slide_layer import SlideLayer
from napari_hueseg.image.slide import Slide
from napari_hueseg.study import drafts
from napari_hueseg.study.controller import Study
from napari_hueseg.study.listing import hidden
from napari_hueseg.study.review import Review
from napari_hueseg.study.screen import Screen, ShownSlide


class _Relay(QtCore.QObject):  # type: ignore[misc]
    """Carries a call from any thread to the interface thread."""

    called = QtCore.Signal()


class Session:
    """There is one for each viewer. Until the user saves or opens a study, work goes to a draft."""

    #: There is a new ``screen`` to draw.
    changed = Signal()
    #: The slide or the study is about to be another, so unfinished drawing must be handed in.
    leaving = Signal()
    #: The study has been closed, and its classes are gone.
    closed = Signal()
    #: A sentence for the user.
    said = Signal(str)

    def __init__(self, viewer: Viewer) -> None:
        self.review: Review | None = None
        #: What the widgets last drew.
        self.screen: Screen | None = None
        self.layer = SlideLayer(viewer, self.redraw, self._failed, partial(self.choose, None))
        self._relay = _Relay(viewer.window.main_menu.window())
        self._soon = QtCore.QTimer(self._relay, singleShot=True, timeout=self.redraw)
        self._relay.called.connect(self._soon.start)
        self._unsubscribe: Callable[[], object] = lambda: None
        when_closed(viewer, self._let_go)

    @classmethod
    def of(cls, viewer: Viewer) -> Session:
        return kept(viewer, cls, partial(cls, viewer))

    @property
    def busy(self) -> bool:
        """Whether anything on screen is still to change by itself."""
        screen = self.review.screen if self.review else None
        is_working = screen is not None and not screen.is_idle
        return is_working or screen is not self.screen or self._soon.isActive() or self.layer.busy

    @property
    def shown(self) -> ShownSlide | None:
        return self.screen.shown if self.screen else None

    @property
    def study(self) -> Study:
        """The open study, or else a new draft."""
        if self.review is None:
            self.open(drafts.new())
        assert self.review is not None
        return self.review.study

    @property
    def study_with_slides(self) -> Study:
        if not (self.screen and self.screen.slides):
            raise HuesegError("Open a study or add some slides first.")
        return self.study

    @property
    def is_blind(self) -> bool:
        return bool(self.screen and self.screen.study.header.settings.blind)

    @property
    def is_draft(self) -> bool:
        return self.review is None or drafts.is_draft(self.review.study)

    @property
    def is_scratch(self) -> bool:
        """Whether there is only work on the viewer's own images, which others may join unasked."""
        slides = {slide.name for slide in self.screen.slides} if self.screen else set()
        return self.is_draft and slides <= self.layer.adopted

    def redraw(self) -> None:
        self._soon.stop()
        self.screen = self.review.screen if self.review else None
        self.layer.show(self.screen)
        self.changed.emit()

    def redraw_soon(self) -> None:
        self._soon.start()

    def open(self, study: Study | None) -> None:
        """Take up a study in place of the last one, which stays open if that cannot be done."""
        if study and self.review and study.folder == self.review.study.folder:
            return
        self.leaving.emit()
        review = Review(study) if study else None
        if self.review is not None:
            self.closed.emit()
        self._let_go()
        self.layer.forget()
        self._hold(review)

    def save_as(self, folder: Path) -> None:
        """Move the draft to a folder of the user's."""
        self.leaving.emit()
        study, shown = self.study, self.shown
        assert self.review is not None
        self._unsubscribe()
        self.review.close()
        try:
            draft, study = study, drafts.copy_to(study, folder)
            drafts.discard(draft)
        finally:
            review = Review(study)
            review.choose(shown.name if shown else None)
            self._hold(review)

    def choose(self, name: str | None) -> None:
        self.leaving.emit()
        if self.review is not None:
            self.review.choose(name)
            self.redraw_soon()

    def step(self, by: int, skip_accepted: bool = False) -> bool:
        """Show the next slide or the one before. False if there is none."""
        self.leaving.emit()
        return self.review is not None and self.review.step(by, skip_accepted)

    def measure_all(self) -> None:
        if self.review is not None:
            self.review.measure_all()

    def adding(self, image: Choice) -> Callable[[], str]:
        """Work that makes one of the viewer's images a slide. Give its result to ``added``."""
        picture, layer = image.picture(), image.layers[0]
        if len(picture.placement.shape) > 2:
            raise HuesegError("A study measures one plane. Split the stack into its planes.")
        file = path_of(layer) if image.is_its_file else None
        slide = Slide(picture.levels, picture.placement.pixel_size)
        place = (Path(file), scene_of(layer)) if file else (None, None)
        return partial(self.study.add_image, layer.name, slide, *place)

    def added(self, image: Choice, name: str) -> None:
        self.layer.adopt(image, name)
        self.choose(name)
        self.redraw()

    def unnamed(self, sentence: str) -> str:
        """While the study is blinded, a sentence with codes in place of the slides' files."""
        study = self.screen.study if self.screen else None
        return hidden(study, study.slides, sentence) if study else sentence

    def _hold(self, review: Review | None) -> None:
        self.review = review
        if review is not None:
            self._unsubscribe = review.subscribe(self._relay.called.emit)
        self.redraw()

    def _let_go(self) -> None:
        review, self.review, self.screen = self.review, None, None
        if review is not None:
            self._unsubscribe()
            review.close()
            if drafts.is_draft(review.study) and not drafts.holds_work(review.study):
                drafts.discard(review.study)

    def _failed(self, error: Exception) -> None:
        self.said.emit(describe(error))

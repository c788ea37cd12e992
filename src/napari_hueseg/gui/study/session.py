"""The study that a viewer has open, and which of its slides each image layer shows."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from napari import Viewer
from napari.layers import Image
from psygnal import Signal
from qtpy.QtCore import QTimer

from napari_hueseg.core.errors import HuesegError, describe
from napari_hueseg.core.types import PixelSize
from napari_hueseg.gui import reader
from napari_hueseg.gui.inputs import Choice, path_of, scene_of
from napari_hueseg.gui.memory import kept, when_closed
from napari_hueseg.gui.runner import Runner
from napari_hueseg.gui.study import stage
from napari_hueseg.image.slide import Slide, sides
from napari_hueseg.io.tables import Row
from napari_hueseg.study import drafts, loose, run
from napari_hueseg.study.job import pixel_size_of
from napari_hueseg.study.outputs import NotWritten
from napari_hueseg.study.standing import STATUSES, WAITING, codes_of, worst_status
from napari_hueseg.study.study import Study


class Session:
    """There is one for each viewer. Until the user saves or opens a study, work goes to a draft."""

    #: Another study is open, or none. Whoever works on the last one must stop.
    replaced = Signal()
    #: A slide of the study is in the viewer, as this choice of image.
    shown = Signal(object)
    #: Something that a slide's result depends on has changed.
    edited = Signal()
    #: ``rows`` and ``order`` are up to date.
    listed = Signal()
    #: A sentence for the user.
    said = Signal(str)

    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self.study: Study | None = None
        #: The table by slide, and the slides in the order of review.
        self.rows: list[Row] = []
        self.order: list[str] = []
        #: The slide under review, and the layer that the study has made for it.
        self.current: str | None = None
        self.layer: Image | None = None
        #: The slide that is being opened, and whether its layer is being put in just now.
        self.wanted: str | None = None
        self.is_replacing = False
        self.missing: set[str] = set()
        self._stated: PixelSize = None
        self._is_edited = False
        self._loose: dict[Choice, str] = {}
        self._holding, self._sorts_next = ExitStack(), False
        self._opener, self._lister = (Runner(self._failed, shown=False) for _ in range(2))
        self._list_soon = QTimer(singleShot=True, interval=500, timeout=self.relist)
        viewer.layers.events.removed.connect(self._layer_removed)
        when_closed(viewer, self._let_go)

    @classmethod
    def of(cls, viewer: Viewer) -> Session:
        return kept(viewer, cls, partial(cls, viewer))

    @property
    def busy(self) -> bool:
        return self._opener.busy or self._lister.busy or bool(self._list_soon.isActive())

    @property
    def is_opening(self) -> bool:
        return self._opener.busy

    @property
    def is_draft(self) -> bool:
        return self.study is None or drafts.is_draft(self.study)

    @property
    def is_scratch(self) -> bool:
        """Whether there is only work on loose images, which any other may join unasked."""
        return self.is_draft and self.current is None

    def needed(self) -> Study:
        """The open study, or else a new draft."""
        if self.study is None:
            self._hold(drafts.new())
        assert self.study is not None
        return self.study

    def open(self, study: Study | None) -> None:
        """Take up a study in place of the last one, and show its most doubtful slide."""
        if study is not None and self.study is not None and study.folder == self.study.folder:
            return
        self._hold(study)
        if self.layer is not None:
            self.viewer.layers.remove(self.layer)
        self._loose, self.current, self.rows, self.order = {}, None, [], []
        self.wanted, self.missing = None, set()
        self.replaced.emit()
        self.listed.emit()
        self.relist(sort=True, then=self.show_first)

    def save_as(self, folder: Path) -> None:
        """Move the draft to a folder of the user's."""
        draft = self.needed()
        self._hold(drafts.copy_to(draft, folder))
        drafts.discard(draft)
        self.replaced.emit()
        self.changed()

    def name_of(self, choice: Choice | None) -> str | None:
        """The slide that an image is, if it is in the study."""
        if choice is None or self.study is None:
            return None
        name = self.current if choice.layers[0] is self.layer else self._loose.get(choice)
        return name if name in self.study.store.entries else None

    def adopt(self, choice: Choice) -> str:
        """The slide that an image is, which is added to the study if need be."""
        if name := self.name_of(choice):
            return name
        picture, layer = choice.picture(), choice.layers[0]
        if len(picture.placement.shape) > 2:
            raise HuesegError("Bone is measured on one plane. Split the stack into its planes.")
        study, size = self.needed(), picture.placement.pixel_size
        file = path_of(layer) if choice.is_its_file else None
        slide = Slide(picture.levels, size)
        name = loose.adopt(study, layer.name, slide, Path(file) if file else None, scene_of(layer))
        if size and not (study.entry(name).pixel_size or study.settings.pixel_size):
            study.set_pixel_size(name, size)
        self._loose[choice] = name
        self.list_soon()
        return name

    def pixel_size(self, choice: Choice) -> PixelSize:
        """What the study has for an image, or else its layer."""
        place, name = choice.picture().placement, self.name_of(choice)
        if name is None or self.study is None:
            return place.pixel_size
        stated = self._stated if choice.layers[0] is self.layer else place.pixel_size
        return pixel_size_of(self.study.entry(name), self.study.settings, stated, place.shape)

    def changed(self) -> None:
        """Tell the widgets that the study has been changed."""
        self._is_edited = True
        self._calibrate()
        self.edited.emit()
        self.list_soon()

    def list_soon(self) -> None:
        self._list_soon.start()

    def relist(self, sort: bool = False, then: Callable[[], object] = lambda: None) -> None:
        """Bring ``rows`` and the study's CSV files up to date, and ``sort`` the doubtful first."""
        self._list_soon.stop()
        self._sorts_next |= sort

        def done(found: tuple[list[Row], set[str], str]) -> None:
            self.rows, self.missing, fault = found
            by_slide: dict[str, list[Row]] = {}
            for row in self.rows:
                by_slide.setdefault(str(row["slide"]), []).append(row)
            known = [name for name in self.order if name in by_slide]
            self.order = list(dict.fromkeys([*known, *by_slide]))
            if self._sorts_next:
                self.order = sorted(by_slide, key=lambda name: _urgency(by_slide[name]))
            self._sorts_next = False
            self.listed.emit()
            if fault:
                self.said.emit(fault)
            then()

        if self.study is not None:
            self._lister.start(partial(_listing, self.study), done)

    def show(self, name: str) -> None:
        """Put a slide in the viewer in place of the last one."""
        study = self.needed()
        if choice := next((c for c, slide in self._loose.items() if slide == name), None):
            self._opener.cancel()
            self._clear_away(name)
            return self.shown.emit(choice)
        path, scene = study.path(name), study.entry(name).scene

        def failed(error: Exception) -> None:
            self._clear_away(name)
            self.shown.emit(None)
            advice = "" if path.exists() else " Press Locate… in Study to show where it is now."
            self.said.emit(describe(error) + advice)

        self.wanted = name
        self._opener.start(partial(reader.read, path, scene), partial(self._add, name), failed)
        return None

    def forget(self, name: str) -> None:
        """Go on from a slide that has been taken out of the study."""
        self._clear_away(name)
        self.current = None
        self.changed()
        self.relist(then=self.show_first)

    def show_first(self) -> None:
        if self.order and self.current is None:
            self.show(self.order[0])

    def step(self, start: str | None, by: int, skip_accepted: bool = False) -> bool:
        """Show the next slide after ``start``, or the one before. False if there is none."""
        entries = self.needed().store.entries
        order = [name for name in dict.fromkeys([*self.order, *entries]) if name in entries][::by]
        place = order.index(start) if start in order else -1
        others = order[place + 1 :] + order[: max(place, 0)]
        name = next((n for n in others if not (skip_accepted and entries[n].accepted)), None)
        if name is not None:
            self.show(name)
        return name is not None

    def _add(self, name: str, layers: list[reader.LayerData]) -> None:
        data, looks, _ = layers[0]
        study, scale = self.needed(), looks.get("scale")
        self._stated = scale and (scale[0] if scale[0] == scale[1] else tuple(scale))
        shape = (data[0] if isinstance(data, list) else data).shape
        size = pixel_size_of(study.entry(name), study.settings, self._stated, shape)
        looks |= {"name": name, "scale": sides(size), "units": "µm" if size else "pixel"}
        if self.layer is not None and not stage.can_show(self.viewer, self.layer, data, looks):
            self._clear_away(name)
        self.current, self.wanted, self.is_replacing = name, None, True
        for choice in self._loose:  # another image would cover it
            for other in choice.layers:
                other.visible = False
        try:
            self.layer = stage.show(self.viewer, self.layer, data, looks)
        finally:
            self.is_replacing = False
        self.shown.emit(Choice((self.layer,)))

    def _clear_away(self, name: str) -> None:
        if self.layer is not None:
            self.viewer.layers.remove(self.layer)
        self.current, self.wanted = name, None

    def _calibrate(self) -> None:
        """Give the study's own layer the pixel size that the study has for it."""
        if self.layer is not None and self.name_of(choice := Choice((self.layer,))):
            size = self.pixel_size(choice)
            if sides(size) != tuple(self.layer.scale) or bool(size) != bool(
                choice.picture().placement.pixel_size
            ):
                self.show(str(self.current))

    def _layer_removed(self, _: object) -> None:
        if self.layer is not None and self.layer not in self.viewer.layers:
            self.layer = None
        for choice in [c for c in self._loose if c.layers[0] not in self.viewer.layers]:
            name = self._loose.pop(choice)
            if self.study is not None and self.study.path(name).exists():
                self.study.attached.pop(name, None)

    def _hold(self, study: Study | None) -> None:
        """Lock a study, and only then let go of the last one."""
        holding = ExitStack()
        if study is not None:
            holding.enter_context(study.store.owned())
        self._opener.cancel()
        self._lister.cancel()
        self._let_go()
        self.study, self._holding, self._is_edited = study, holding, False

    def _let_go(self) -> None:
        study, self.study = self.study, None
        if study is None:
            return
        with self._holding, suppress(HuesegError, OSError):
            if study.store.entries:
                study.write_tables()
                if self._is_edited and not drafts.is_draft(study):
                    run.write_report(study)
            run.tidy(study, time.time())
        if drafts.is_draft(study) and not drafts.holds_work(study):
            drafts.discard(study)

    def _failed(self, error: Exception) -> None:
        self.said.emit(describe(error))


def _listing(study: Study) -> tuple[list[Row], set[str], str]:
    if not study.store.entries:
        return [], set(), ""
    missing = set(study.missing()) - study.attached.keys()
    try:
        return study.write_tables(), missing, ""
    except NotWritten as error:
        return study.table(), missing, str(error)


def _urgency(rows: list[Row]) -> tuple[object, ...]:
    """Waiting for a new recipe is no doubt about a slide."""
    waits = codes_of(rows) <= WAITING
    return rows[0]["accepted"], STATUSES.index("ok" if waits else worst_status(rows))

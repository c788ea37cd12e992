"""Stepping through a run's layers, one at a time, each with its key."""

from functools import partial

from magicgui.widgets import Container, Widget
from qtpy.QtWidgets import QComboBox

from napari_hueseg.gui import controls, views
from napari_hueseg.gui.key import KeyView
from napari_hueseg.gui.outputs import Outputs
from napari_hueseg.gui.segment.work import REGIONS, Run
from napari_hueseg.gui.views import CLASSES

IMAGE = "image alone"
_TITLES = {"I": "intensity I", "H": "hue H"}


class Stepper(Container[Widget]):
    """I and H have a layer each. The other maps take turns in one more."""

    def __init__(self) -> None:
        self._shown: tuple[Run, Outputs] | None = None
        self.menu, self.key = QComboBox(), KeyView()
        self.menu.setToolTip("What is drawn over the image")
        self.menu.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.back = controls.button("", partial(self.step, -1), "The map before", "left_arrow")
        self.on = controls.button("", partial(self.step, 1), "The next map", "right_arrow")
        row = controls.group(self.back, self.on, row=True)
        row.native.layout().insertWidget(0, self.menu, 1)
        super().__init__(widgets=[row, self.key], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(3)
        self.menu.activated.connect(lambda _: self._show_chosen())
        self.hide()

    def offer(self, run: Run, outputs: Outputs) -> None:
        """List a run's maps, and keep the place in the list."""
        self._shown, index = (run, outputs), self.menu.currentIndex()
        regions = [REGIONS] if outputs.get(REGIONS) else []
        self.menu.clear()
        for role in (CLASSES, IMAGE, *(each.name for each in run.maps()), *regions):
            self.menu.addItem(f"Show {_TITLES.get(role, role)}", role)
        self.menu.setCurrentIndex(index if 0 <= index < self.menu.count() else 0)
        self._show_chosen()
        self.show()

    def pause(self) -> None:
        """Until the maps of a new run are offered."""
        self._shown = None
        if self.menu.currentData() == IMAGE:
            self.menu.setCurrentIndex(0)

    def clear(self) -> None:
        self._shown = None
        self.menu.clear()
        self.hide()

    def choose(self, role: str) -> None:
        self.menu.setCurrentIndex(self.menu.findData(role))
        self._show_chosen()

    def step(self, by: int) -> None:
        self.choose(self.menu.itemData((self.menu.currentIndex() + by) % self.menu.count()))

    def _show_chosen(self) -> None:
        if self._shown is None:
            return
        (run, outputs), chosen = self._shown, self.menu.currentData()
        found = {each.name: each for each in run.maps()}
        others = list(found)[2:]
        in_turn = [chosen] if chosen in others else [r for r in others if outputs.get(r)] or others
        roles = [*list(found)[:2], *in_turn[:1]]
        outputs.keep_only([CLASSES, REGIONS, *roles])
        for role in roles:
            if role not in run.drawn or (role == chosen and outputs.get(role) is None):
                run.drawn.add(role)
                outputs.put(views.map_view(found[role], run.sources, run.picture.placement))
        for role in (CLASSES, REGIONS, *roles):
            if (layer := outputs.get(role)) is not None:
                layer.visible = role == chosen
        self.key.show_key(found[chosen].key if chosen in found else None)

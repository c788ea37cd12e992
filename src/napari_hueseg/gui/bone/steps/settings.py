"""The settings that hold for every slide: resolution, clean-up and obliquity."""

import math

from magicgui.widgets import ComboBox

from napari_hueseg.gui.bone.base import SlideDock
from napari_hueseg.gui.controls import Folded, number


class Settings:
    """Each change is sent to the study at once."""

    def __init__(self, dock: SlideDock) -> None:
        self._dock = dock
        self.downsample = number(
            "Downsample", "Measure with pixels this many times larger", " ×", "automatic", min=0.9
        )
        self.cleanup = {
            "smoothing": number("Smoothing", "How far the mask's edge is evened out"),
            "lacunae": number("Fill lacunae", "Holes in bone up to this area are filled", max=1e6),
            "specks": number("Drop specks", "Pieces up to this area are not bone", max=1e6),
            "cracks": number("Close cracks", "Cracks up to this width are not bone surface"),
            "seams": number("Least seam width", "Thinner osteoid is not counted"),
        }
        self._factors = {"none (2D)": None, "4/π": 4 / math.pi, "1.2": 1.2}
        self.obliquity = ComboBox(
            label="Obliquity k",
            choices=lambda _: list(self._factors.items()),
            tooltip="Adds 3D values, corrected for plates that the section cuts at a slant",
        )
        self.form = Folded("Settings", self.downsample, *self.cleanup.values(), self.obliquity)
        self.downsample.changed.connect(lambda f: self._configure(downsample=f if f >= 1 else None))
        self.obliquity.changed.connect(lambda k: self._configure(obliquity=k))
        for name, box in self.cleanup.items():
            box.changed.connect(lambda size, name=name: self._clean_up(name, size))

    def draw(self) -> None:
        screen, header = self._dock.session.screen, self._dock.header
        k, factor = header.settings.obliquity, header.settings.downsample
        if k not in self._factors.values():
            self._factors[f"{k:.3g}"] = k
        values = [(self.downsample, factor or self.downsample.min), (self.obliquity, k)]
        self.downsample.enabled = header.given is None
        for name, box in self.cleanup.items():
            box.enabled = bool(screen and screen.has_recipe)
            if screen:
                values.append((box, getattr(screen.cleanup, name)))
                unit = "µm" if screen.cleanup_in_micrometres else "px"
                box.native.setSuffix(f" {unit}{'²' * (name in ('lacunae', 'specks'))}")
        with self.obliquity.changed.blocked():
            self.obliquity.reset_choices()
        for control, value in values:
            if not control.native.hasFocus():
                with control.changed.blocked():
                    control.value = value

    def _clean_up(self, name: str, size: float) -> None:
        if review := self._dock.session.review:
            self._configure(cleanup=dict(review.screen.cleanup) | {name: size})

    def _configure(self, **settings: object) -> None:
        with self._dock.telling():
            self._dock.session.study.configure(**settings)

"""The Bone widget's settings, and its tools for ROIs."""

import math
from typing import TYPE_CHECKING

from magicgui.widgets import CheckBox, ComboBox

from napari_hueseg.classify.cleanup import Cleanup
from napari_hueseg.core.types import PixelSize
from napari_hueseg.gui import controls
from napari_hueseg.gui.controls import button, number
from napari_hueseg.image.slide import mean_side

if TYPE_CHECKING:
    from napari_hueseg.gui.bone.widget import BoneWidget


class Settings:
    """The numbers that the user can set. Each goes straight into the study."""

    def __init__(self, dock: BoneWidget) -> None:
        self._dock = dock
        self.pixel_size = number(
            "Pixel size",
            "From the file. Type it in if it is missing or wrong.",
            " µm",
            "unknown",
            4,
        )
        for_all = button("All slides", self.size_for_all, "Use this pixel size for the whole study")
        for_all.max_width = 76
        self.size_row = controls.group(self.pixel_size, for_all, row=True, label="Pixel size")
        self.downsample = number(
            "Downsample",
            "Teach and measure with pixels this many times larger",
            " ×",
            "automatic",
            min=0.9,
        )
        self.cleaning = {
            "smoothing": number("Smoothing", "How far the mask's edge is evened out"),
            "lacunae": number("Fill lacunae", "Holes in bone up to this area are filled", max=1e6),
            "specks": number("Drop specks", "Pieces up to this area are not bone", max=1e6),
            "cracks": number("Close cracks", "Cracks up to this width are not bone surface"),
            "seams": number("Least seam width", "Thinner osteoid is not counted"),
        }
        self.obliquity = ComboBox(
            label="Obliquity k",
            choices=[("none (2D)", None), ("4/π", 4 / math.pi), ("1.2", 1.2)],
            tooltip="Adds 3D values, corrected for plates that the section cuts at a slant",
        )
        self.pieces = CheckBox(text="Measure the section's pieces apart")
        self.controls = (self.downsample, *self.cleaning.values(), self.obliquity, self.pieces)
        self._is_showing = False
        self.pixel_size.changed.connect(self._size_typed)
        self.downsample.changed.connect(lambda f: self._configure(downsample=f if f >= 1 else None))
        self.obliquity.changed.connect(lambda k: self._configure(obliquity=k))
        self.pieces.changed.connect(lambda apart: self._configure(pieces=apart))
        for control in self.cleaning.values():
            control.enabled = False
            control.changed.connect(self._cleanup_typed)

    def show(self, size: PixelSize, cleanup: tuple[Cleanup, bool] | None = None) -> None:
        """Show the study's settings, and a clean-up with whether it is in micrometres."""
        study, self._is_showing = self._dock.session.study, True
        self.pixel_size.value = 0 if size is None else mean_side(size)
        if study is not None:
            settings, k = study.settings, study.settings.obliquity
            self.downsample.value = settings.downsample or self.downsample.min
            self.downsample.enabled = study.store.header.given is None
            if k not in self.obliquity.choices:
                self.obliquity.set_choice(f"{k:.3g}", k)
            self.obliquity.value, self.pieces.value = k, settings.pieces
        if study is not None and cleanup is not None:
            for name, control in self.cleaning.items():
                control.value = getattr(study.settings.cleanup or cleanup[0], name)
                power = "²" if name in ("lacunae", "specks") else ""
                control.native.setSuffix(f" {'µm' if cleanup[1] else 'px'}{power}")
                control.enabled = True
        self._is_showing = False

    def size_for_all(self) -> None:
        with self._dock.telling():
            study, size = self._dock.bound().study, self.pixel_size.value or None
            text = f"{size:g} µm" if size else "what its file says"
            if controls.confirmed(self._dock, f"Give every slide of the study {text} per pixel?"):
                study.set_pixel_size(None, size)
                self._dock.session.changed()

    def _size_typed(self) -> None:
        if not self._is_showing:
            with self._dock.telling():
                binding = self._dock.bound()
                binding.study.set_pixel_size(binding.name, self.pixel_size.value or None)
                self._dock.session.changed()

    def _cleanup_typed(self) -> None:
        self._configure(cleanup={name: control.value for name, control in self.cleaning.items()})

    def _configure(self, **settings: object) -> None:
        if not self._is_showing:
            with self._dock.telling():
                self._dock.session.needed().configure(**settings)
                self._dock.session.changed()

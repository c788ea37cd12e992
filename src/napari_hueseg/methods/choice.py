"""From the choices that the command and the widgets offer to a method, and the record of them."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import NamedTuple

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.methods.hue_intensity import Channels, HueIntensity
from napari_hueseg.methods.low_frequency import LowFrequency
from napari_hueseg.methods.model import Method


def chosen_method(name: str, classes: int | None, channels: Channels, published: bool) -> Method:
    """``name`` is "hue-intensity" or "low-frequency". ``classes`` may be left to the method."""
    if name == HueIntensity.name:
        usual = HueIntensity.as_published() if published else HueIntensity()
        count = usual.n_classes if classes is None else classes
        return HueIntensity(count, channels, published=published)
    if channels != "both":
        raise HuesegError("Only the hue-intensity method can use one channel alone.")
    return LowFrequency(classes, published=published)


class MadeBy(NamedTuple):
    """The method and the settings behind a result, which are saved with it."""

    method: str
    settings: Mapping[str, object]

    @classmethod
    def of(cls, method: Method, **further: object) -> MadeBy:
        """A method's own settings, and those of the ``further`` ones that are set."""
        return cls(method.name, method.settings).adding(**further)

    def adding(self, **further: object) -> MadeBy:
        given = {name.replace("_", " "): value for name, value in further.items() if value}
        return self._replace(settings={**self.settings, **given})

    @property
    def columns(self) -> dict[str, str | float]:
        """For each row of a saved table."""
        settings = "; ".join(f"{name}: {value}" for name, value in self.settings.items())
        return {"method": self.method, "settings": settings, "version": version("napari-hueseg")}

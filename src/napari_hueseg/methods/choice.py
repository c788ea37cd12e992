"""From the choices that the command and the widgets offer to a method, and back to words."""

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.methods.areas import class_name
from napari_hueseg.methods.hue_intensity import Channels, HueIntensity
from napari_hueseg.methods.low_frequency import LowFrequency
from napari_hueseg.methods.model import Method


def chosen_method(name: str, classes: int | None, channels: Channels, published: bool) -> Method:
    """``name`` is "hue-intensity" or "low-frequency". ``classes`` may be left to the method."""
    if name == "hue-intensity":
        usual = HueIntensity.as_published() if published else HueIntensity()
        count = usual.n_classes if classes is None else classes
        return HueIntensity(count, channels, published=published)
    if channels != "both":
        raise HuesegError("Only the hue-intensity method can use one channel alone.")
    return LowFrequency(classes, published=published)


def class_names(count: int) -> tuple[str, ...]:
    """Names for classes that the user has not named."""
    return tuple(map(class_name, range(1, count + 1)))

"""The pictures that explain a segmentation, as filters that run on any tile."""

from collections.abc import Callable

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image import lowpass, majority
from napari_hueseg.image.color import hsi
from napari_hueseg.image.padding import without
from napari_hueseg.image.source import LocalFilter, Tile
from napari_hueseg.methods.model import Model

_BATCH = 1 << 15  # colours at a time: NumPy's temporaries then stay in the processor's cache


def of_colours(
    function: Callable[[Array], Array], channels: tuple[int, ...] = (), limit: int = lowpass.OFF
) -> LocalFilter:
    """A float32 map from a function of (3, n) colours. It is NaN where there is no valid pixel."""

    def on_tile(tile: Tile) -> Array:
        colours = lowpass.lowpass(tile, limit).reshape(-1, 3)
        out = np.empty((len(colours), *channels), np.float32)
        for start in range(0, len(out), _BATCH):
            part = slice(start, start + _BATCH)
            out[part] = function(np.ascontiguousarray(colours[part].T, np.float32)).T
        out = out.reshape(*tile.rgb.shape[:2], *channels)
        if tile.valid is not None:
            out[~tile.valid] = np.nan
        return out

    return LocalFilter(on_tile, lowpass.RADIUS if limit else 0, np.float32, channels)


def as_seen(
    model: Model, function: Callable[[Array], Array], channels: tuple[int, ...] = ()
) -> LocalFilter:
    """The same for the colours as a model sees them: low-passed, and without padding."""
    local = of_colours(function, channels, model.steps.lowpass)
    return local._replace(function=lambda tile: local.function(without(model.padding, tile)))


def grades(model: Model, function: Callable[[Array], Array]) -> LocalFilter:
    """Memberships, one channel for each class."""
    return as_seen(model, function, (len(function(np.zeros((3, 1), np.float32))),))


INTENSITY = of_colours(lambda rgb: hsi.intensity(rgb) / 255)
HUE = of_colours(lambda rgb: hsi.hue_saturation(rgb)[0])


def low_passed(model: Model) -> LocalFilter:
    """The image after the model's low-pass filter."""
    limit = model.steps.lowpass
    return LocalFilter(lambda tile: lowpass.lowpass(tile, limit), lowpass.RADIUS, channels=(3,))


def palette_picture(model: Model) -> LocalFilter:
    """Each pixel in the colour of its class, and black where it has none."""
    label, colours = model.labeller, np.pad(model.palette, ((1, 0), (0, 0)))
    return label._replace(
        function=lambda tile: colours.take(label.function(tile), axis=0), channels=(3,)
    )


def borders(model: Model) -> LocalFilter:
    """Lines one pixel wide between the classes."""
    label = model.labeller
    return LocalFilter(lambda tile: majority.borders(label.function(tile)), label.halo + 1, bool)

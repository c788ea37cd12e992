"""The pictures that explain a segmentation, as filters that run on any tile, and their keys."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.image import lowpass, majority
from napari_hueseg.image.color import hsi
from napari_hueseg.image.color.circle import TURN, directed_distance
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.image.padding import without
from napari_hueseg.image.source import LocalFilter, Source, Tile
from napari_hueseg.image.windows import whole
from napari_hueseg.methods.classes import Classes
from napari_hueseg.methods.histogram import HUE_BINS
from napari_hueseg.methods.hue_intensity import HueIntensityModel
from napari_hueseg.methods.hue_intensity.memberships import hue_weight
from napari_hueseg.methods.model import Model

_BATCH = 1 << 15  # colours at a time: NumPy's temporaries then stay in the processor's cache
#: The arc that holds this share of an image's colour is stretched over this much of the circle.
_HUES_HELD, _HUES_SHOWN = 0.96, 0.8 * TURN
#: A narrower arc is not stretched in full, since it holds little but noise.
_NARROWEST = TURN / 12
_NO_HUE = np.float32(225)
_GREYS, _GRADES = ((0, 0, 0), (255, 255, 255)), ((0, 0, 30), (185, 55, 120), (255, 250, 190))


class Key(NamedTuple):
    """What a map's colours mean."""

    #: (strips, n, 3) uint8, from left to right. The last strip has the map's own colours.
    colours: Array
    #: Words, by their place from 0 at the left to 1 at the right.
    ticks: dict[float, str]
    caption: str


class Map(NamedTuple):
    """A filter that gives uint8 RGB, or values from 0 to 1 that take the colours of its key."""

    name: str
    local: LocalFilter
    key: Key | None = None

    def picture(self, source: Source) -> Array:
        """(H, W, 3) uint8, of an image in memory."""
        values = np.asarray(source.run(self.local))
        if self.local.channels or self.key is None:
            return values
        return np.asarray(self.key.colours[-1][np.rint(np.nan_to_num(values) * 255).astype(int)])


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


def borders(model: Model) -> LocalFilter:
    """Lines one pixel wide between the classes."""
    label = model.labeller
    return LocalFilter(lambda tile: majority.borders(label.function(tile)), label.halo + 1, bool)


def intensity_map() -> Map:
    key = Key(_ramp(_GREYS), {0: "0", 0.5: "0.5", 1: "1"}, "I: from black to white")
    return Map("I", INTENSITY, key)


def hue_map(small: Source) -> Map:
    """Hue, stretched over those that occur in a small copy of the image, and grey for a grey."""
    middle, span = _occupied_arc(small)
    span = span if span < _HUES_SHOWN else TURN
    gain = max(_HUES_SHOWN / span, 1)

    def shown(hue: Array) -> Array:
        away = directed_distance(middle, np.nan_to_num(hue)).clip(-span / 2, span / 2)
        return hsi.pure_colours(middle + gain * away)

    def colour(rgb: Array) -> Array:
        hue, saturation = hsi.hue_saturation(rgb)
        return np.asarray(_NO_HUE + (shown(hue) - _NO_HUE) * hue_weight(saturation))

    hues = middle + span * np.linspace(-0.5, 0.5, 256)
    key = Key(
        np.stack([hsi.pure_colours(hues).T, shown(hues).T]).astype(np.uint8),
        {at: f"{np.degrees(middle + span * (at - 0.5)) % 360:.0f}°" for at in (0, 0.5, 1)},
        "H: true hue above, as shown below; grey has none",
    )
    return Map("H", _as_picture(of_colours(colour, (3,), lowpass.KEEP_EDGES)), key)


def membership_maps(model: Model, classes: Classes) -> list[Map]:
    """For each distinct class, how far each pixel belongs to it."""

    def of_class(name: str) -> Map:
        members = [own == name for own in classes.names]
        local = as_seen(model, lambda rgb: model.class_memberships(rgb)[members].sum(axis=0))
        key = Key(_ramp(_GRADES), {0: "0", 0.5: "0.5", 1: "1"}, "Membership: 1 is sure")
        return Map(f"{name} membership", local, key)

    return [of_class(name) for name in classes.distinct]


def step_maps(model: Model) -> list[Map]:
    """What a method has found on the way to its classes."""
    if isinstance(model, HueIntensityModel):
        fuzzy = model.fuzzy
        levels = [f"{centre / 255:.2f}" for centre in fuzzy.intensity_centres]
        angles = [f"{centre:.0f}°" for centre in np.degrees(fuzzy.hue_centres)] or ["no hue"]
        return [
            _blend("I", model, fuzzy.of_intensity, levels),
            _blend("H", model, fuzzy.of_hue, angles),
        ]
    label, lines = model.labeller, borders(model)
    colours = np.pad(model.palette, ((1, 0), (0, 0)))
    painted = LocalFilter(lambda t: colours[label.function(t)], label.halo, channels=(3,))
    outlined = LocalFilter(
        lambda tile: tile.rgb * ~lines.function(tile)[..., None], lines.halo, channels=(3,)
    )
    return [
        Map("low-passed", low_passed(model)),
        Map("palette picture", painted),
        Map("borders", outlined),
    ]


def _blend(
    channel: str, model: Model, function: Callable[[Array], Array], centres: list[str]
) -> Map:
    """One channel's memberships in one picture: each centre's colour, mixed by grade."""
    colours = class_colours(len(centres))
    mixed = as_seen(model, lambda rgb: colours.T.astype(np.float32) @ function(rgb), (3,))
    named = range(0, len(centres), len(centres) // 7 + 1)
    ticks = {(index + 0.5) / len(centres): centres[index] for index in named}
    key = Key(colours[None], ticks, f"The centres of {channel}, mixed by membership")
    return Map(f"{channel} memberships", _as_picture(mixed), key)


def _occupied_arc(small: Source) -> tuple[float, float]:
    """The middle and the length of the shortest arc that holds nearly all of the colour."""
    weights = np.zeros(HUE_BINS)
    planes = list(np.ndindex(small.shape[:-2]))
    for plane in planes[:: len(planes) // 8 + 1]:
        tile = small.read(whole(small.shape, plane))
        rgb = lowpass.lowpass(tile, lowpass.KEEP_EDGES)
        rgb = rgb.reshape(-1, 3) if tile.valid is None else rgb[tile.valid]
        hue, saturation = hsi.hue_saturation(rgb[:: len(rgb) >> 16 | 1].T.astype(np.float32))
        bins = (np.nan_to_num(hue) * (HUE_BINS / TURN)).astype(int) % HUE_BINS
        # Squared, so that the faint tint of much glass counts for less than a little stain.
        weights += np.bincount(bins, hue_weight(saturation) ** 2, HUE_BINS)
    running = np.cumsum([0, *weights, *weights])
    lengths = running.searchsorted(running[:HUE_BINS] + _HUES_HELD * weights.sum())
    lengths -= np.arange(HUE_BINS)
    start, step = int(lengths.argmin()), TURN / HUE_BINS
    return (start + lengths[start] / 2) * step, max(lengths[start] * step, _NARROWEST)


def _as_picture(local: LocalFilter) -> LocalFilter:
    def picture(tile: Tile) -> Array:
        return np.nan_to_num(local.function(tile), nan=float(_NO_HUE)).astype(np.uint8)

    return local._replace(function=picture, dtype=np.uint8)


def _ramp(stops: Sequence[tuple[int, int, int]]) -> Array:
    at = np.linspace(0, 255, len(stops))
    channels = [np.interp(np.arange(256), at, levels) for levels in np.transpose(stops)]
    return np.dstack(channels).astype(np.uint8)

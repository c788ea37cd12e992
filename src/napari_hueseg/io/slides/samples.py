"""From the samples that a file stores for each pixel to a slide in colour, grey or fluorescence."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.slide import FluorescenceChannel, Slide
from napari_hueseg.image.windows import Window, grid
from napari_hueseg.io.slides.channels import (
    ALPHA,
    RGB,
    Channel,
    channel_order,
    display_colours,
    is_fluorescence,
    without_alpha,
)

#: An image's values are judged from up to this many patches. A prime does not fall into columns.
_PATCHES, _PATCH = 61, (256, 256)
#: A channel is brightened at most this much more than the brightest, or its noise would show.
_MAX_GAIN = 8


def slide_of(levels: Sequence[AnyArray], channels: Sequence[Channel] = ()) -> Slide:
    """A slide of (..., H, W, samples) levels. With no ``channels``, they are grey or RGB."""
    count, dtype = levels[0].shape[-1], levels[0].dtype
    channels = channels or [*(RGB if count > 2 else [Channel()]), ALPHA][:count]
    if is_fluorescence(channels, dtype):
        return _fluorescence(levels, without_alpha(channels))
    order = channel_order(channels, dtype)
    if is_grey := len(order) < 3:
        order = [order[0], order[0], *order]
    if order != list(range(count)):
        levels = [_mapped(partial(_reordered, order), level) for level in levels]
    return Slide(list(levels), is_grey=is_grey)


def spread_grid(shape: tuple[int, ...]) -> list[Window]:
    """Patches that cover a small (H, W) image, and are spread evenly over a large one."""
    patches = grid(shape, _PATCH)
    return [patches[i] for i in np.unique(np.linspace(0, len(patches) - 1, _PATCHES).astype(int))]


def _fluorescence(levels: Sequence[AnyArray], channels: Sequence[Channel]) -> Slide:
    colours = display_colours(channels)
    names = [channel.name.strip() for channel in channels]
    found = [
        FluorescenceChannel(
            name if name and names.count(name) == 1 else f"{name or 'channel'} {index + 1}",
            colours[index],
            [_mapped(partial(np.take, indices=index, axis=-1), level) for level in levels],
        )
        for index, name in enumerate(names)
    ]
    mixing = 255 * np.array(colours, np.float32) / _brightest(levels[-1], len(channels))[:, None]
    composite = [_mapped(partial(_composite, mixing), level) for level in levels]
    return Slide(composite, channels=tuple(found))


def _brightest(level: AnyArray, count: int) -> Array:
    """The value of each channel that is shown at full brightness."""
    patches = [cut(level, patch)[..., :count] for patch in spread_grid(level.shape[:2])]
    values = np.concatenate([patch.reshape(-1, count) for patch in patches])
    tops = np.nan_to_num(np.nanpercentile(values, 99.9, axis=0))
    return np.asarray(np.maximum(tops, tops.max() / _MAX_GAIN if tops.max() > 0 else 1), np.float32)


def _composite(mixing: Array, samples: Array) -> Array:
    """The channels added up in their colours as uint8, with any further sample as alpha."""
    count = len(mixing)
    out = np.empty((*samples.shape[:2], samples.shape[2] - count + 3), np.uint8)
    for band in grid(samples.shape[:2], (64, samples.shape[1])):  # whose floats take little memory
        light = samples[band.slices][..., :count].astype(np.float32) @ mixing
        out[band.slices][..., :3] = np.fmin(np.fmax(light, 0), 255)
    out[..., 3:] = (samples[..., count:] > 0) * np.uint8(255)
    return out


def _reordered(order: list[int], samples: Array) -> Array:
    return np.stack([samples[..., index] for index in order], axis=-1)


def _mapped(function: Callable[[Array], Array], level: AnyArray) -> AnyArray:
    """A function of each pixel's samples, as lazy as the level. It pickles if both do."""
    if not isinstance(level, LazyArray):
        return function(np.asarray(level))
    pixel = function(np.zeros((1, 1, *level.channels), level.dtype))
    compute = partial(_of_window, function, level)
    return replace(level, dtype=pixel.dtype, channels=pixel.shape[2:], compute=compute)


def _of_window(function: Callable[[Array], Array], level: LazyArray, window: Window) -> Array:
    return function(level.compute(window))

"""Which of a file's channels are red, green and blue, and whether they are fluorescence instead."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.errors import HuesegError

_PRIMARY = re.compile(r"(?<![a-z])(r|red|g|green|b|blue)(?![a-z])")
_BRIGHTFIELD = re.compile(r"bright|trans|(?<![a-z])(tl|bf)(?![a-z])")
_DYE = re.compile(r"dapi|hoechst|alexa|fluor|cy\d")


class Channel(NamedTuple):
    """What a file says about one plane of its image."""

    name: str = ""
    #: The red, green and blue that it is shown in, on any scale.
    colour: Sequence[float] | None = None
    fluorescent: bool = False


RGB = (Channel("red"), Channel("green"), Channel("blue"))
BGR = RGB[::-1]
ALPHA = Channel("alpha")


def channel_order(channels: Sequence[Channel], dtype: np.dtype[np.generic]) -> list[int]:
    """The indices of red, green and blue, or of the one grey channel, and then of any alpha.

    Names decide, then colours. Three channels that have neither are in the usual order.

    Examples
    --------
    >>> channel_order([Channel("TL Blue"), Channel("TL Green"), Channel("TL Red")], np.dtype("u1"))
    [2, 1, 0]
    """
    if len(channels) in (2, 4) and channels[-1].name.lower() == ALPHA.name:
        return [*channel_order(channels[:-1], dtype), len(channels) - 1]
    if len(channels) == 1:
        return [0]
    if len(channels) == 3 and not _is_fluorescence(channels):
        if order := stated_order(channels):
            return order
        if (
            len({_primary_colour(channel.colour) for channel in channels}) == 1
            and dtype.kind != "i"
        ):
            return [0, 1, 2]
    names = [channel.name for channel in channels]
    what = f"({', '.join(names)})" if all(names) else f"of {dtype}"
    raise HuesegError(
        f"it has {len(channels)} separate channels {what}, as in fluorescence, not red, green and "
        "blue. Export it as an RGB image."
    )


def stated_order(channels: Sequence[Channel]) -> list[int] | None:
    """The indices of red, green and blue, if the channels' names or colours tell them."""
    names = [_primary_name(channel.name) for channel in channels]
    for initials in (names, [_primary_colour(channel.colour) for channel in channels]):
        if sorted(initials) == ["b", "g", "r"]:
            return [initials.index(initial) for initial in "rgb"]
    return None


def _is_fluorescence(channels: Sequence[Channel]) -> bool:
    """The planes of one colour picture differ in name only by a colour or a running number."""
    names = [channel.name.lower() for channel in channels if channel.name.strip()]
    if names and all(map(_BRIGHTFIELD.search, names)):
        return False
    words = {re.sub(r"[\W\d_]", "", _PRIMARY.sub("", name)) for name in names}
    numbers = zip(*(map(int, re.findall(r"\d+", name)) for name in names), strict=False)
    return (
        any(channel.fluorescent for channel in channels)
        or len(words) > 1
        or any(max(column) - min(column) > 2 for column in numbers)
        or any(map(_DYE.match, names))
    )


def _primary_name(name: str) -> str:
    found = _PRIMARY.findall(name.lower())
    return found[-1][0] if found else ""


def _primary_colour(colour: Sequence[float] | None) -> str:
    """The initials of the primaries that a colour is mostly made of. Grey has none."""
    if colour is None or min(colour) == max(colour):
        return ""
    return "".join(i for i, part in zip("rgb", colour, strict=True) if 4 * part > max(colour))

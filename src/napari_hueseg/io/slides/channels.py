"""Which of a file's channels are red, green and blue, and whether they are fluorescence instead."""

import re
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.errors import HuesegError

_PRIMARY = re.compile(r"(?<![a-z])(r|red|g|green|b|blue)(?![a-z])")
_BRIGHTFIELD = re.compile(r"bright|trans|(?<![a-z])(tl|bf)(?![a-z])")
#: The colour that each dye glows in, for a file that gives none.
_DYES = {
    r"dapi|hoechst|calcein blue": (0, 0, 1),
    r"calcein|fitc|e?gfp\W*$": (0, 1, 0),
    r"alizarin|tritc|rhodamin|texas": (1, 0, 0),
    r"(oxy)?tetracyclin|de(me)?clo|doxycyclin": (1, 1, 0),
    r"xylenol": (1, 0.5, 0),
}
_DYE = re.compile("|".join([*_DYES, r"alexa|fluor|cy\d"]))
#: ImageJ's colours for channels, in its order.
_USUAL_COLOURS = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0)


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
    planes = without_alpha(channels)
    if len(planes) > 1 and is_fluorescence(channels, dtype):
        raise HuesegError(f"it has {len(planes)} fluorescence channels, not red, green and blue.")
    order = stated_order(planes) or list(range(len(planes)))
    return order + list(range(len(planes), len(channels)))


def without_alpha(channels: Sequence[Channel]) -> Sequence[Channel]:
    """The channels that hold light."""
    return (
        channels[:-1] if len(channels) > 1 and channels[-1].name.lower() == ALPHA.name else channels
    )


def is_fluorescence(channels: Sequence[Channel], dtype: np.dtype[np.generic]) -> bool:
    """Whether channels are anything but one grey picture, or the three planes of a colour one."""
    planes = without_alpha(channels)
    if len(planes) not in (1, 3) or _are_dyes(planes):
        return True
    if len(planes) == 1 or stated_order(planes):
        return False
    return len({_primary_colour(plane.colour) for plane in planes}) > 1 or dtype.kind == "i"


def display_colours(channels: Sequence[Channel]) -> list[tuple[float, float, float]]:
    """The file's colours from 0 to 1. Where it gives none, or one for all, those of the dyes."""
    stated = [tuple(channel.colour or ()) for channel in channels]
    is_one_grey = len(set(stated)) == 1 and not _primary_colour(channels[0].colour)
    found = []
    for channel, colour, usual in zip(channels, stated, cycle(_USUAL_COLOURS), strict=False):
        dyes = (glow for dye, glow in _DYES.items() if re.match(dye, channel.name.lower()))
        red, green, blue = colour if any(colour) and not is_one_grey else next(dyes, usual)
        most = max(red, green, blue)
        found.append((red / most, green / most, blue / most))
    return found


def stated_order(channels: Sequence[Channel]) -> list[int] | None:
    """The indices of red, green and blue, if the channels' names or colours tell them."""
    names = [_primary_name(channel.name) for channel in channels]
    for initials in (names, [_primary_colour(channel.colour) for channel in channels]):
        if sorted(initials) == ["b", "g", "r"]:
            return [initials.index(initial) for initial in "rgb"]
    return None


def _are_dyes(channels: Sequence[Channel]) -> bool:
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

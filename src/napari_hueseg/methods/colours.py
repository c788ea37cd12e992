"""What both methods learn from: an image's colours, their counts, and how neighbours differ."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array
from napari_hueseg.image import lowpass
from napari_hueseg.image.padding import Padding, find_padding
from napari_hueseg.image.rows import INVALID, STEP, Rows, sample_rows, unpacked
from napari_hueseg.image.source import Source
from napari_hueseg.methods.histogram import Colours

#: Colours are pooled in bins of 4 × 4 × 4 levels, unless a fit counts them exactly.
_BINS = 1 << 18
#: A bin is tallied in one word: its count, and the sums of each channel's lowest two bits, in 16
#: bits each. That has room for so many pixels.
_FIELDS, _FULL = np.array([[48], [32], [16], [0]], np.uint64), 1 << 14
#: Many images share the first number of pixels, but each gets at least the second.
_ALL_IMAGES, _EACH_IMAGE = 1 << 23, 1 << 15
#: A bin with less than this share of the pixels is rare.
_SPARSE = 2**-15
#: Glass is a pale grey: its darkest channel is in this range, and within 24 levels of the rest.
_GLASS_LEVELS, _GLASS_TINT = (200, 250), 24
_WHITE = 253


class Steps(NamedTuple):
    """How pixels are treated around the classifier."""

    #: An image with twice as many pixels as this is sampled.
    sample_size: int
    #: The low-pass filter's limit; see ``pixels.lowpass``.
    lowpass: int
    #: Whether the labels go through the majority filter.
    majority: bool
    #: Whether colours are counted and looked up at all 8 bits, and padding is a colour like any.
    exact: bool


@dataclass(frozen=True, eq=False)
class ColourSample:
    """The colours of one image or several, counted for a fit."""

    steps: Steps
    colours: Colours = field(repr=False)
    rows: list[Rows] = field(repr=False)
    #: The first image's value of white, its type and its padding.
    white: float
    dtype: np.dtype[np.generic]
    padding: Padding | None

    def noise(self) -> Array:
        """The mean squared change of I, C1 and C2 between neighbours."""
        pairs, squares, grey = np.sum([_changes(r.colours, r.below) for r in self.rows], axis=0)
        chroma = 0.75 * (squares - grey / 3)
        return np.asarray(np.array([grey / 9, chroma, chroma]) / max(pairs, 1))

    def cohesion(self, classify: Callable[[Array], Array], count: int) -> Array:
        """For each class, the share of its pixels' neighbours that are in it too.

        ``classify`` gives the class, under ``count``, of (3, n) colours.
        """
        table, sums = np.full(_BINS + 1, count, np.uint8), np.zeros((4, 256), np.int64)
        table[_bins_of(self.colours.rgb)] = classify(self.colours.rgb)
        for rows in self.rows:
            _count_alike(rows.colours, rows.below, table, sums)
        pixels, alike = np.divmod(sums.sum(axis=0)[:count], 1 << 32)
        return np.asarray(alike / np.maximum(4 * pixels, 1))

    @cached_property
    def to_fit(self) -> Colours:
        """The colours that a model is fitted on."""
        return self.colours if self.steps.exact else _thinned(self._without_white_fill())

    def _without_white_fill(self) -> Colours:
        """The colours, with white fill and glass as one if there is much of both.

        Scanners and exports fill the frame around a scan with pure white, which would take a class.
        """
        rgb, counts = self.colours
        white = rgb.min(axis=0) >= _WHITE
        if counts[white].sum() < 0.02 * counts.sum():
            return self.colours
        stride = sum(rows.colours.size for rows in self.rows) >> 15 | 1
        pairs = [(r.colours[:, STEP:], r.colours[:, :-STEP]) for r in self.rows]
        here, beside = (np.concatenate([p[i].flat[::stride] for p in pairs]) for i in (0, 1))
        valid = (here | beside) < INVALID
        here, beside = unpacked(here[valid]), unpacked(beside[valid])
        even, fill = np.abs(here - beside).max(axis=0) <= 2, here.min(axis=0) >= _WHITE
        glass = even & is_glass(here)
        if (fill & even).sum() < 0.02 * len(fill) or glass.sum() <= 0.2 * (~fill).sum():
            return self.colours
        colour = np.median(here[:, glass], axis=1, keepdims=True)
        return Colours(np.where(white, colour, rgb), counts)


def count_colours(sources: Iterable[Source], count: int, steps: Steps, flat: int) -> ColourSample:
    """Count the colours of ``count`` images, which are read one after another.

    An image of at most ``flat`` colours has no noise to filter. The filters would only invent
    blends along its edges, so the sample of such images has steps that go without them.
    """
    unfiltered = Steps(steps.sample_size, lowpass.OFF, majority=False, exact=True)
    size = min(max(_ALL_IMAGES // count, _EACH_IMAGE), steps.sample_size)
    rows: list[Rows] = []
    first, all_flat = None, True
    for source in sources:
        padding = None if steps.exact else find_padding(source)
        found = sample_rows(source, size, steps.lowpass, padding)
        raw = np.sort(np.concatenate([part.raw for part in found]) @ [65536, 256, 1])
        is_flat = bool(np.count_nonzero(np.diff(raw)) < flat)
        if is_flat:
            plain = sample_rows(source, size, lowpass.OFF, padding)
            is_flat = len(_exact_colours(plain).counts) <= flat
            found = plain if is_flat else found
        rows += found
        first, all_flat = first or (source.white, source.data.dtype, padding), all_flat and is_flat
    if first is None:
        raise HuesegError("Give at least one image.")
    steps = unfiltered if all_flat else steps
    return ColourSample(
        steps, (_exact_colours if steps.exact else _pooled_colours)(rows), rows, *first
    )


def is_glass(rgb: Array) -> Array:
    """Which of (3, n) colours could be bare glass."""
    darkest = rgb.min(axis=0)
    in_range = (darkest > _GLASS_LEVELS[0]) & (darkest < _GLASS_LEVELS[1])
    return np.asarray(in_range & (rgb.max(axis=0) - darkest < _GLASS_TINT))


def _exact_colours(rows: list[Rows]) -> Colours:
    packed = np.concatenate([part.colours.ravel() for part in rows])
    colours, counts = np.unique(packed, return_counts=True)
    return Colours(unpacked(colours[colours < INVALID]), counts[colours < INVALID].astype(float))


def _pooled_colours(rows: list[Rows]) -> Colours:
    words, buffer = np.zeros(_BINS + 1, np.uint64), np.empty((2, 512), np.uint64)
    full = np.zeros((sum(part.colours.size for part in rows) // _FULL + 1, 2), np.uint64)
    spilled = 0
    for part in rows:
        spilled = _tally(part.colours.reshape(-1), buffer, words, full, spilled)
    bins = (words[:-1] > 0).nonzero()[0]
    sums = words[bins] >> _FIELDS & 0xFFFF
    full = full[:spilled][full[:spilled, 0] < _BINS]
    np.add.at(sums.T, bins.searchsorted(full[:, 0]), (full[:, 1] >> _FIELDS & 0xFFFF).T)
    counts = sums[0].astype(float)
    corners = (bins << 2) >> np.array([[12], [6], [0]]) & 252
    return Colours((corners + sums[1:].view(np.int64) / counts).astype(np.float32), counts)


def _thinned(colours: Colours) -> Colours:
    """If there are very many colours, as in noise, pool the rare ones by 8 and then 16 levels."""
    rgb, counts = colours
    if len(counts) <= 1 / _SPARSE:
        return colours
    for drop, share in ((3, _SPARSE), (4, 2 * _SPARSE)):
        rare = counts < share * counts.sum()
        red, green, blue = rgb.compress(rare, axis=1).astype(np.intp) >> drop
        bins, weights = red << 10 | green << 5 | blue, counts[rare]
        pooled = np.bincount(bins, weights)
        used = pooled > 0
        means = [np.bincount(bins, weights * row[rare])[used] / pooled[used] for row in rgb]
        rgb = np.hstack([rgb.compress(~rare, axis=1), means], dtype=np.float32)
        counts = np.concatenate([counts[~rare], pooled[used]])
    return Colours(rgb, counts)


def _bins_of(rgb: Array) -> Array:
    red, green, blue = rgb.astype(np.intp) >> 2
    return np.asarray(red << 12 | green << 6 | blue)


@kernel
def _bin(colour: np.uint32) -> np.uint32:
    """The upper six bits of each channel. ``INVALID`` gets the bin after the last."""
    return np.uint32(colour >> 6 & 0x7F000 | colour >> 4 & 0xFC0 | colour >> 2 & 0x3F)


@kernel
def _tally(colours: Array, buffer: Array, words: Array, full: Array, spilled: int) -> int:
    """Add each colour to its bin's word. A full word is moved to the next row of ``full``."""
    places, added = buffer[0], buffer[1]
    for start in range(0, colours.size, places.size):
        part = colours[start : start + places.size]
        for i in range(part.size):  # apart from the adding, so that it is vectorised
            places[i] = _bin(part[i])
            added[i] = 1 << 48 | (part[i] & 0x30000) << 16 | (part[i] & 0x300) << 8 | part[i] & 3
        for i in range(part.size):
            place = places[i]
            word = words[place]
            if word >= np.uint64(_FULL << 48):
                full[spilled, 0], full[spilled, 1], word = place, word, np.uint64(0)
                spilled += 1
            words[place] = word + added[i]
    return spilled


@kernel
def _changes(colours: Array, below: Array) -> Array:
    """The number of pairs of neighbours, their summed dR² + dG² + dB², and (dR + dG + dB)²."""
    sums = np.zeros(3)
    for y in range(len(colours)):
        for vertical in range(1 + (below[y] >= 0)):
            first, second = colours[y], colours[below[y]] if vertical else colours[y, STEP:]
            pairs = squares = grey = 0
            for x in range(second.size):
                a, b = first[x], second[x]
                valid = np.int32((a | b) < INVALID)
                red = np.int32(np.int32(a >> 16) - np.int32(b >> 16))
                green = np.int32(np.int32(a >> 8 & 255) - np.int32(b >> 8 & 255))
                blue = np.int32(np.int32(a & 255) - np.int32(b & 255))
                pairs += int(valid)
                squares += int(np.int32(valid * (red * red + green * green + blue * blue)))
                grey += int(np.int32(valid * (red + green + blue) * (red + green + blue)))
            sums[0], sums[1], sums[2] = sums[0] + pairs, sums[1] + squares, sums[2] + grey
    return sums


@kernel
def _count_alike(colours: Array, below: Array, table: Array, sums: Array) -> None:
    """Add each class's pixels, and their like neighbours in four directions, in half words."""
    width = colours.shape[1]
    here, under = np.full(width + 2 * STEP, 255, np.uint8), np.full(width + 2 * STEP, 255, np.uint8)
    own, right, middle = here[STEP:], here[2 * STEP :], under[STEP:]
    before, after, alike = under[1:], under[2 * STEP - 1 :], np.empty(width, np.uint8)
    for y in range(len(colours)):
        if below[y] < 0:
            continue
        upper, lower = colours[y], colours[below[y]]
        for x in range(width):
            own[x], middle[x] = table[_bin(upper[x])], table[_bin(lower[x])]
        for x in range(width):
            mine = own[x]
            alike[x] = (
                (right[x] == mine) + (before[x] == mine) + (middle[x] == mine) + (after[x] == mine)
            )
        for x in range(width):  # four counters, so that no add waits for the last
            sums[x & 3, own[x]] += 1 << 32 | alike[x]

"""The geometry of the report's plots, which its template draws as SVG."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from napari_hueseg.assays.agreement import bland_altman

WIDTH, HEIGHT = 270, 210
LEFT, RIGHT, TOP, BOTTOM = 50, 262, 10, 172


class Plot(NamedTuple):
    """Everything is in the SVG's own units, with y downwards."""

    title: str
    #: (place, text) along each axis.
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    #: (x, y, tooltip)
    dots: list[tuple[float, float, str]]
    #: (x0, y0, x1, y1, dashed)
    lines: list[tuple[float, float, float, float, bool]]
    caption: str = ""


class _Axis:
    """From values to places between two ends, with round numbers for ticks."""

    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        low, high = min(values), max(values)
        rough = ((high - low) or abs(high) or 1) / 4
        power = 10 ** math.floor(math.log10(rough))
        self._step: float = next(power * n for n in (1, 2, 5, 10) if power * n >= rough)
        self._first = math.floor(low / self._step)
        self._last = max(math.ceil(high / self._step), self._first + 1)
        self._start, self._end = start, end

    def __call__(self, value: float) -> float:
        share = (value / self._step - self._first) / (self._last - self._first)
        return round(float(self._start + share * (self._end - self._start)), 1)

    def ticks(self) -> list[tuple[float, str]]:
        values = (n * self._step for n in range(self._first, self._last + 1))
        return [(self(value), f"{value:g}") for value in values]


def dot_plot(title: str, groups: Mapping[str, Mapping[str, float]]) -> Plot | None:
    """A dot for each animal of each group, with the group's mean and SD."""
    known = {g: {a: v for a, v in mine.items() if not math.isnan(v)} for g, mine in groups.items()}
    spans = {group: _mean_and_sd(list(mine.values())) for group, mine in known.items() if mine}
    if not spans:
        return None
    ends = [mean + sd for mean, sd in spans.values()]
    y = _Axis([0, *ends, *(v for mine in known.values() for v in mine.values())], BOTTOM, TOP)
    plot, pitch = Plot(title, [], y.ticks(), [], []), (RIGHT - LEFT) / len(spans)
    for index, (group, (mean, sd)) in enumerate(spans.items()):
        x, half = LEFT + pitch * (index + 0.5), min(pitch * 0.35, 26)
        plot.x_ticks.append((x, group or "no group"))
        plot.lines.append((x - half, y(mean), x + half, y(mean), False))
        plot.lines.append((x, y(max(mean - sd, 0)), x, y(mean + sd), False))
        for place, (animal, value) in enumerate(known[group].items()):
            aside = half * 1.4 * ((place + 0.5) / len(known[group]) - 0.5)
            plot.dots.append((round(x + aside, 1), y(value), f"{animal}: {value:.4g}"))
    return plot


def agreement_plot(title: str, pairs: Mapping[str, tuple[float, float]]) -> Plot | None:
    """Bland and Altman's plot of (ours, traced) values: their difference against their mean."""
    pairs = {name: pair for name, pair in pairs.items() if not math.isnan(sum(pair))}
    if len(pairs) < 2:
        return None
    found = bland_altman(*zip(*pairs.values(), strict=True))
    x = _Axis(list(found.means), LEFT, RIGHT - 10)
    y = _Axis([0, found.lower, found.upper, *found.differences], BOTTOM, TOP)
    points = zip(pairs, found.means, found.differences, strict=True)
    levels = ((found.bias, False), (found.lower, True), (found.upper, True))
    return Plot(
        title,
        x.ticks(),
        y.ticks(),
        [(x(mean), y(gap), f"{name}: {gap:+.3g}") for name, mean, gap in points],
        [(LEFT, y(level), RIGHT, y(level), dashed) for level, dashed in levels],
        f"Bias {found.bias:+.3g}; 95% limits {found.lower:+.3g} to {found.upper:+.3g}",
    )


def _mean_and_sd(values: list[float]) -> tuple[float, float]:
    return statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else 0.0

"""Figures for the report and for a paper: dot plots, Bland–Altman plots and overlays."""

import io
import math
import textwrap
from collections.abc import Sequence
from functools import lru_cache

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.typing import RcKeyType
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar  # type: ignore[import-untyped]

from napari_hueseg.image.slide import sides
from napari_hueseg.study.report.pictures import Overlay, scale_bar
from napari_hueseg.study.tables import Agreement, Result
from napari_hueseg.study.tables.paper import p_text

#: In inches: the width of a page of two columns, and the height of a panel.
_PAGE, _PANEL = 7.1, 2.2
#: Okabe and Ito's colours, which readers who are colour blind can tell apart.
_COLOURS = ("#6e6e6e", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
#: Text stays editable and is never taken for a formula, and the same data give the same file.
_STYLE: dict[RcKeyType, object] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 7,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "hueseg",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 7,
    "lines.linewidth": 0.8,
    "figure.constrained_layout.use": True,
}


@lru_cache(8)
def dot_plots(results: tuple[Result, ...], ending: str) -> bytes:
    """A panel for each result: a dot for each animal, the mean and SD, and p."""
    groups = list(dict.fromkeys(s.group for result in results for s in result.samples))
    pitch = 0.25 if len(groups) <= 2 else 0.38  # so that neighbouring values of p do not touch
    width = max(0.8 + pitch * max(len(result.samples) for result in results), _PAGE / 4)
    several = len({result.roi for result in results}) > 1
    with mpl.rc_context(_STYLE):
        figure, panels = _panels(len(results), width)
        for axes, result in zip(panels, results, strict=True):
            _draw_dots(axes, result, groups)
            axes.set_ylabel(textwrap.fill(result.title + f", {result.roi}" * several, 30))
        return _saved(figure, ending)


def agreement_plots(found: Sequence[Agreement], ending: str) -> bytes:
    """Bland and Altman's plots: the mask's value less the tracing's, against the mean of both."""
    with mpl.rc_context(_STYLE):
        figure, panels = _panels(len(found), 2.3)
        for axes, (title, pairs) in zip(panels, found, strict=True):
            axes.plot(pairs.means, pairs.differences, "o", color=_COLOURS[1], markersize=3)
            axes.axhline(0, color="#cccccc", zorder=0)
            axes.axhline(pairs.bias, color="black")
            text = f"Bias {pairs.bias:+.3g}, n = {len(pairs.means)}"
            if not math.isnan(pairs.lower):
                text += f"\n95% limits {pairs.lower:+.3g} to {pairs.upper:+.3g}"
                for limit in (pairs.lower, pairs.upper):
                    axes.axhline(limit, color="black", linestyle="--")
            axes.set(title=text, xlabel=title, ylabel="Mask less tracing")
        return _saved(figure, ending)


def overlay_figure(overlay: Overlay, ending: str) -> bytes:
    """The slide beside its tinted classes, each with a scale bar, and a legend."""
    slide = overlay.slide
    height, width = np.multiply(slide.levels[0].shape[:2], sides(slide.pixel_size))
    length, label = scale_bar(width, slide.pixel_size is not None)
    *pictures, labels, inside = overlay.overview(2100)
    tinted = np.unique(labels[inside])
    drawn = np.union1d(tinted, overlay.cells.label) if overlay.cells else tinted
    legend = [
        Patch(color=f"#{bytes(tissue.colour).hex()}", label=tissue.name)
        for tissue in overlay.classes
        if tissue.role != "background" and tissue.id in drawn
    ]
    with mpl.rc_context(_STYLE):
        figure = Figure((_PAGE, min(_PAGE / 2 * height / width, 8) + 0.3))
        for axes, rgb in zip(figure.subplots(1, 2), pictures, strict=True):
            axes.imshow(rgb, extent=(0, width, height, 0))
            axes.set_axis_off()
            bar = AnchoredSizeBar(
                axes.transData, length, label, "lower right", 0.3, 0.5, 3, size_vertical=width / 120
            )
            bar.patch.set_edgecolor("none")
            axes.add_artist(bar)
        figure.legend(handles=legend, loc="outside lower center", ncols=6, frameon=False)
        return _saved(figure, ending)


def _panels(count: int, width: float) -> tuple[Figure, list[Axes]]:
    across = min(count, max(round(_PAGE / width), 1))
    down = math.ceil(count / across)
    figure = Figure((across * width, down * _PANEL))
    grid = figure.add_gridspec(down, across)
    return figure, [figure.add_subplot(grid[place]) for place in range(count)]


def _draw_dots(axes: Axes, result: Result, groups: list[str]) -> None:
    samples = result.samples
    factors = list(dict.fromkeys(sample.factor for sample in samples))
    places = [i + factors.index(sample.factor) / 2 for i, sample in enumerate(samples)]
    along = axes.get_xaxis_transform()  # x as for the data, and y from 0 to 1
    for x, sample in zip(places, samples, strict=True):
        (n, mean, sd), colour = sample.summary, _COLOURS[groups.index(sample.group) % len(_COLOURS)]
        # Neighbouring values get far-apart places, by steps of the golden ratio.
        aside = (np.arange(n) * 0.618 + 0.5) % 1 - 0.5
        axes.plot(x + aside / 2, sorted(sample.values), "o", color=colour, ms=3.5, mew=0, alpha=0.8)
        axes.plot([x - 0.33, x + 0.33], [mean, mean], color="black", linewidth=1.2)
        axes.plot([x, x], [mean - sd, mean + sd], "-_", color="black", markersize=4, mew=0.8)
        if sample.difference and not math.isnan(sample.difference.p):
            text = p_text(sample.difference.p)
            text = f"p{text}" if text[0] in "<>" else f"p={text}"
            axes.text(x, 0.93, text, transform=along, ha="center", size=6)
    for factor in filter(None, factors):
        mine = [x for x, sample in zip(places, samples, strict=True) if sample.factor == factor]
        axes.text(sum(mine) / len(mine), 1.02, factor, transform=along, ha="center", weight="bold")
    names = [textwrap.fill(sample.group or "no group", 20) for sample in samples]
    is_long = max(map(len, names)) > (5 if len(names) > 2 else 9)
    axes.set_xticks(places, names)
    axes.tick_params("x", labelrotation=40 * is_long, labelrotation_mode="xtick")
    low, high = axes.dataLim.intervaly
    axes.set(xlim=(-0.6, places[-1] + 0.6), ylim=(min(1.1 * low, 0), 1.2 * high or 1))


def _saved(figure: Figure, ending: str) -> bytes:
    file = io.BytesIO()
    if ending == ".tif":
        figure.savefig(file, format="tif", dpi=600, pil_kwargs={"compression": "tiff_lzw"})
    else:
        undated = {"Date": None} if ending == ".svg" else None
        figure.savefig(file, format=ending[1:], dpi=600, metadata=undated)
    return file.getvalue()

"""The histograms that a model was fitted on, with what it found in them."""

import numpy as np
import pyqtgraph as pg
from magicgui.widgets import Container, Widget
from qtpy.QtGui import QColor

from napari_hueseg.core.types import Array
from napari_hueseg.image.color.circle import TURN
from napari_hueseg.image.color.luv import to_rgb
from napari_hueseg.methods.histogram import Histogram
from napari_hueseg.methods.hue_intensity import HueIntensityModel, memberships
from napari_hueseg.methods.low_frequency import LowFrequencyModel
from napari_hueseg.methods.low_frequency.hue_peaks import HuePeaks
from napari_hueseg.methods.model import Model

#: These show on both of napari's themes.
_GREY, _BARS, _LINE = "#858b93", "#858b9388", "#e08a00"
_HEIGHT = 105


class Plot(Container[Widget]):
    """Hidden until there is a model to show."""

    def __init__(self) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self.canvas = pg.GraphicsLayoutWidget()
        self.canvas.setBackground(None)
        self.canvas.setAntialiasing(True)
        self.canvas.ci.setContentsMargins(0, 0, 8, 4)
        self.native.layout().addWidget(self.canvas)
        self.upper, self.lower = (self.canvas.addPlot(row=row, col=0) for row in range(2))
        for panel in (self.upper, self.lower):
            panel.hideAxis("left")
            panel.hideButtons()
            panel.setMenuEnabled(False)
            panel.setMouseEnabled(False, False)
            panel.getAxis("bottom").setPen(_GREY)
            panel.getAxis("bottom").setTextPen(_GREY)
        self.canvas.setFixedHeight(2 * _HEIGHT)
        self.hide()

    def show_model(self, model: Model) -> None:
        if isinstance(model, HueIntensityModel):
            self._show_memberships(model)
        elif isinstance(model, LowFrequencyModel):
            self._show_sectors(model.peaks)
        self.show()

    def _show_memberships(self, model: HueIntensityModel) -> None:
        self.tooltip = (
            "Grey: how many pixels have each intensity and hue. Dots: the centres found in each "
            "histogram. Lines: how far a value belongs to each centre, from 0 to 1."
        )
        self.lower.show()
        centres = model.fuzzy.intensity_centres
        _start(self.upper, "Intensity I", 255, _binned(model.intensity_histogram, 255))
        levels = np.linspace(0, 255, 256)
        _curves(
            self.upper, levels, memberships.intensity_memberships(levels, centres), centres, None
        )
        centres = model.fuzzy.hue_centres
        _start(self.lower, "Hue H in degrees", 360, _binned(model.hue_histogram, TURN))
        angles = np.linspace(0, TURN, 361)
        grades = memberships.hue_memberships(angles, centres)
        colours = [QColor.fromHsvF(centre / TURN % 1, 0.85, 0.9) for centre in centres]
        _curves(self.lower, np.degrees(angles), grades, np.degrees(centres), colours)

    def _show_sectors(self, peaks: HuePeaks) -> None:
        self.tooltip = (
            "Grey: how many pixels have each hue. The hues above the line hold 80% of them. Each "
            "peak above it (dot) gets a sector (band), in which palette colours are sought."
        )
        self.lower.hide()
        top = peaks.histogram.max() or 1
        _start(self.upper, "Hue angle in L*u*v*, in degrees", 360, peaks.histogram)
        self.upper.addLine(y=peaks.level / top, pen=_LINE)
        luv = np.stack(
            [np.full(len(peaks.hues), 60), *(70 * f(peaks.hues) for f in (np.cos, np.sin))]
        )
        colours = to_rgb(luv).T.astype(int).tolist() if len(peaks.hues) else []
        hues = np.degrees(peaks.hues)
        for hue, width, rgb in zip(hues, np.degrees(peaks.apertures), colours, strict=True):
            bands = pg.BarGraphItem(
                x=hue + np.array([-360, 0, 360]), height=1, width=width, pen=None, brush=(*rgb, 70)
            )
            self.upper.addItem(bands)
        heights = peaks.histogram[hues.astype(int)] / top
        self.upper.plot(hues, heights, pen=None, symbol="o", symbolSize=7, symbolBrush=_LINE)


def _binned(histogram: Histogram, top: float) -> Array:
    return np.histogram(histogram.values, 120, (0, top), weights=histogram.weights)[0]


def _start(panel: pg.PlotItem, title: str, top: float, counts: Array) -> None:
    panel.clear()
    panel.setLabel("bottom", title, color=_GREY)
    panel.setRange(xRange=(0, top), yRange=(0, 1.1), padding=0.01)
    edges, heights = np.linspace(0, top, len(counts) + 1), counts / (counts.max() or 1)
    panel.plot(edges, heights, stepMode="center", fillLevel=0, brush=_BARS, pen=None)


def _curves(
    panel: pg.PlotItem, x: Array, grades: Array, centres: Array, colours: list[QColor] | None
) -> None:
    for curve, centre, colour in zip(
        grades, centres, colours or [_LINE] * len(centres), strict=False
    ):
        panel.plot(x, curve, pen=pg.mkPen(colour, width=1.5))
        panel.plot([centre], [1], symbol="o", symbolSize=7, symbolBrush=colour, symbolPen=None)

"""What a study gives for a paper: the report, the workbook and figures."""

from napari_hueseg.study.report.outputs import FIGURE_ENDINGS, files, save_overlay, save_plots
from napari_hueseg.study.report.pictures import Overlay, Pictures, of_slide

__all__ = [
    "FIGURE_ENDINGS",
    "Overlay",
    "Pictures",
    "files",
    "of_slide",
    "save_overlay",
    "save_plots",
]

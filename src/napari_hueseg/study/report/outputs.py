"""The files for a paper. Matplotlib is slow to import, so that waits until a figure is drawn."""

from collections.abc import Callable
from pathlib import Path

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import whole_file
from napari_hueseg.core.types import AnyPath
from napari_hueseg.study.report.methods import paragraph
from napari_hueseg.study.report.page import page
from napari_hueseg.study.report.pictures import Overlay, Pictures
from napari_hueseg.study.report.workbook import workbook
from napari_hueseg.study.snapshot import Snapshot
from napari_hueseg.study.tables import Tables

FIGURE_ENDINGS = (".svg", ".pdf", ".png", ".tif")


def files(snapshot: Snapshot, pictures: Callable[[str], Pictures]) -> dict[str, bytes]:
    """The report and the workbook by their usual names. ``pictures`` takes a slide's name."""
    tables = Tables(snapshot)
    methods = paragraph(snapshot, tables)
    names = {code: name for name, code in snapshot.codes.items()} if tables.settings.blind else {}
    html = page(tables, methods, lambda name: pictures(names.get(name, name)))
    return {
        "report.html": html.encode(errors="replace"),
        "results.xlsx": workbook(tables, methods),
    }


def save_plots(path: AnyPath, snapshot: Snapshot) -> None:
    """Save the dot plots of the chosen indices as one figure."""
    from napari_hueseg.study.report.figures import dot_plots

    ending, tables = _ending(path), Tables(snapshot)
    if tables.settings.blind:
        raise HuesegError("The plots show the groups. Turn blinding off first.")
    if not tables.results:
        raise HuesegError("There is nothing to plot. Measure the slides first.")
    if not tables.fits_a_figure:
        raise HuesegError("There are too many indices, ROIs or groups to plot. Choose fewer.")
    with whole_file(path) as draft:
        draft.write_bytes(dot_plots(tuple(tables.results), ending))


def save_overlay(path: AnyPath, overlay: Overlay) -> None:
    """Save a slide beside its tinted classes, with scale bars and a legend."""
    from napari_hueseg.study.report.figures import overlay_figure

    content = overlay_figure(overlay, _ending(path))
    with whole_file(path) as draft:
        draft.write_bytes(content)


def _ending(path: AnyPath) -> str:
    if (ending := Path(path).suffix.lower()) not in FIGURE_ENDINGS:
        endings = ", ".join(FIGURE_ENDINGS)
        raise HuesegError(f"Cannot save a figure as {Path(path).name}. Use one of {endings}.")
    return ending

"""The commands that make, open and update a study."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import napari_hueseg as hs
from napari_hueseg.cli.shared import PixelSizeOption, has_display, progress
from napari_hueseg.core.errors import HuesegError

if TYPE_CHECKING:
    from napari_hueseg.io.tables import Row

SchedulerOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this dask.distributed scheduler.")
]
SheetOption = Annotated[
    Path | None, Option(metavar="FILE", help="A workbook or CSV file of animals and groups.")
]
FieldsOption = Annotated[
    bool | None,
    Option(
        "--fields/--sections",
        help="Whether the images are camera fields inside a section, to be measured whole.",
        show_default=False,
    ),
]


def demo(
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write pictures to this folder instead.")
    ] = None,
    study: Annotated[
        Path | None, Option(metavar="DIR", help="Write synthetic slides, a sheet and a recipe.")
    ] = None,
) -> None:
    """Segment a sample, in napari or else to files, or make slides to try a study on."""
    if output is None and study is None and has_display():
        from napari_hueseg.gui.launch import show_demo

        return show_demo()
    from napari_hueseg.demo import write_demo, write_slides

    with progress("Making the demo"):
        if study is not None:
            return typer.echo(write_slides(study))
        folder = output or Path("hueseg-demo")
        typer.echo(write_demo(folder))
    typer.echo(f"Wrote the sample, its labels, an overlay and the I and H maps to {folder}")


def view(
    path: Annotated[
        Path | None, Argument(help="An image, a study, or a folder of slides to start one from.")
    ] = None,
) -> None:
    """Open napari with the plugin docked."""
    if not has_display():
        raise HuesegError("There is no display to open napari on. Try hueseg segment.")
    from napari_hueseg.gui.launch import show

    show(path)


def measure(
    recipe: Annotated[Path, Argument(help="A recipe saved from the Bone widget.")],
    images: Annotated[
        list[Path], Argument(metavar="IMAGE...", help="Images, slides, or folders of them.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The study to make or extend.")],
    sheet: SheetOption = None,
    rois: Annotated[
        Path | None, Option(help="A folder of ROI files, such as <image>.geojson.")
    ] = None,
    pixel_size: PixelSizeOption = None,
    fields: FieldsOption = None,
    obliquity: Annotated[float | None, Option(help="The factor k, such as 1.2.")] = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Measure many slides with one recipe. Run it again to resume."""
    _quieten_dask()
    with progress("Measuring"):
        rows = hs.measure_slides(
            recipe,
            images,
            output,
            rois=rois,
            pixel_size=pixel_size,
            obliquity=obliquity,
            scheduler=scheduler,
            sheet=sheet,
            fields=fields,
            say=_warn,
        )
    _finish(rows, hs.Study.open(output))


def update(
    folder: Annotated[Path, Argument(metavar="DIR", help="A study.")],
    sheet: SheetOption = None,
    find: Annotated[
        Path | None, Option(metavar="DIR", help="Look for missing slides in this folder.")
    ] = None,
    fields: FieldsOption = None,
    interval: Annotated[
        float | None, Option(metavar="DAYS", help="The days between the fluorochrome labels.")
    ] = None,
    control: Annotated[
        str | None, Option(metavar="GROUP", help="The group to compare the others with.")
    ] = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Measure whatever is out of date in a study, and write its tables and report."""
    from napari_hueseg.study.migration import is_study

    if not is_study(folder):
        raise HuesegError(f"{folder} is not a study. Make one with hueseg measure or hueseg view.")
    _quieten_dask()
    study = hs.Study.open(folder)
    with study.store.locked(), progress("Measuring"):
        if find is not None:
            study.search(find)
        settings = {"fields": fields, "interval": interval, "control": control}
        study.configure(**{key: value for key, value in settings.items() if value is not None})
        for note in study.read_sheet(sheet) if sheet else ():
            _warn(note)
        rows = study.measure(scheduler)
    _finish(rows, study)


def register(app: typer.Typer) -> None:
    """Add these commands."""
    for command in (demo, view, measure, update):
        app.command()(command)


def _finish(rows: Sequence[Row], study: hs.Study) -> None:
    from napari_hueseg.study.outputs import REPORT, TABLE
    from napari_hueseg.study.places import shown

    doubtful = (f"{r['status']}: {r['image']}: {r['reason']}" for r in rows if r["reason"])
    for line in dict.fromkeys(doubtful):
        _warn(line)
    snapshot = study.snapshot()
    for notice in snapshot.notices:
        _warn(notice)
    if missing := [slide.name for slide in snapshot.slides if slide.is_missing]:
        _warn(
            f"{len(missing)} of the study's slides cannot be found, such as {missing[0]}. "
            f"Where are they now? Run: hueseg update STUDY --find FOLDER"
        )
    by_severity = sorted(rows, key=lambda row: ("ok", "check", "failed").index(str(row["status"])))
    counts = Counter({row["slide"] or row["image"]: row["status"] for row in by_severity}.values())
    typer.echo(
        f"{counts['ok']} ok, {counts['check']} to check, {counts['failed']} failed. See "
        f"{study.output_path(TABLE).name} and {study.output_path(REPORT).name} in "
        f"{shown(study.folder)}"
    )
    raise typer.Exit(any(row["status"] == "failed" for row in rows))


def _warn(line: str) -> None:
    typer.echo(line, err=True)


def _quieten_dask() -> None:
    """A lost cluster is told in one line, not in Dask's tracebacks as well."""
    logging.disable(logging.CRITICAL)

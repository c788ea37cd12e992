"""The commands that make, open and update a study."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import napari_hueseg as hs
from napari_hueseg.base.errors import HuesegError
from napari_hueseg.cli.shared import PixelSizeOption, has_display, progress


def demo(
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write pictures to this folder instead.")
    ] = None,
) -> None:
    """Segment a sample, in napari or else to files."""
    if output is None and has_display():
        from napari_hueseg.gui.launch import show_demo

        return show_demo()
    from napari_hueseg.demo import write_demo

    folder = output or Path("hueseg-demo")
    typer.echo(write_demo(folder))
    typer.echo(f"Wrote the sample, its labels, an overlay and the I and H maps to {folder}")


def view(image: Annotated[Path | None, Argument(help="An image or slide to open.")] = None) -> None:
    """Open napari with the plugin docked."""
    if not has_display():
        raise HuesegError("There is no display to open napari on. Try hueseg segment.")
    from napari_hueseg.gui.launch import show

    show(image)


def measure(
    recipe: Annotated[Path, Argument(help="A recipe saved from the Bone widget.")],
    images: Annotated[list[Path], Argument(metavar="IMAGE...", help="Images or slides.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the results.")],
    rois: Annotated[
        Path | None, Option(help="A folder of QuPath exports, each named <image>.geojson.")
    ] = None,
    pixel_size: PixelSizeOption = None,
    obliquity: Annotated[float | None, Option(help="The factor k, such as 1.2.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this dask.distributed scheduler.")
    ] = None,
) -> None:
    """Measure bone on many slides with one recipe. Run it again to resume."""
    from napari_hueseg.batch.study import summary

    with progress("Measuring"):
        rows = hs.measure_slides(
            recipe,
            images,
            output,
            rois=rois,
            pixel_size=pixel_size,
            obliquity=obliquity,
            scheduler=scheduler,
        )
    doubtful = [f"{r['status']}: {r['image']}: {r['reason']}" for r in rows if r["reason"]]
    for line in dict.fromkeys(doubtful):
        typer.echo(line, err=True)
    typer.echo(summary(rows, output))
    raise typer.Exit(any(row["status"] == "failed" for row in rows))


def register(app: typer.Typer) -> None:
    """Add these commands."""
    for command in (demo, view, measure):
        app.command()(command)

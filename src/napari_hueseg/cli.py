"""The ``hueseg`` command. Heavy imports wait until a command needs them, so help is quick."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import napari_hueseg as hs
from napari_hueseg.base.errors import HuesegError, describe

app = typer.Typer(
    help="Segment colour images without training, and measure bone on slides.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

PixelSizeOption = Annotated[
    float | None, Option(metavar="UM", help="Micrometres per pixel, in place of the file's own.")
]


class MethodName(StrEnum):
    HUE_INTENSITY = "hue-intensity"
    LOW_FREQUENCY = "low-frequency"


class ChannelName(StrEnum):
    BOTH = "both"
    HUE = "hue"
    INTENSITY = "intensity"


@app.command()
def demo(
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write pictures to this folder instead.")
    ] = None,
) -> None:
    """Segment a sample, in napari or else to files."""
    if output is None and _has_display():
        from napari_hueseg.gui.launch import show_demo

        return show_demo()
    from napari_hueseg.demo import write_demo

    folder = output or Path("hueseg-demo")
    typer.echo(write_demo(folder))
    typer.echo(f"Wrote the sample, its labels, an overlay and the I and H maps to {folder}")


@app.command()
def view(image: Annotated[Path | None, Argument(help="An image or slide to open.")] = None) -> None:
    """Open napari with the plugin docked."""
    if not _has_display():
        raise HuesegError("There is no display to open napari on. Try hueseg segment.")
    from napari_hueseg.gui.launch import show

    show(image)


@app.command()
def segment(
    image: Annotated[Path, Argument(help="An image or slide.")],
    output: Annotated[
        Path, Option("--output", "-o", help="Labels: .ome.tif, .ome.zarr, .png or .geojson.")
    ],
    method: Annotated[MethodName, Option(help="Which paper's method.")] = MethodName.HUE_INTENSITY,
    classes: Annotated[
        int | None,
        Option("--classes", "-n", help="How many. Default: 3, or for low-frequency the image's."),
    ] = None,
    channels: Annotated[ChannelName, Option(help="For hue-intensity.")] = ChannelName.BOTH,
    as_published: Annotated[
        bool, Option("--as-published", help="Take the paper's steps and nothing more.")
    ] = False,
    roi: Annotated[Path | None, Option(help="Segment only inside this QuPath GeoJSON.")] = None,
    downsample: Annotated[float, Option(min=1, help="Work with pixels this much larger.")] = 1,
    pixel_size: PixelSizeOption = None,
    white: Annotated[
        float | None, Option(help="The value of full brightness. Default: from the image.")
    ] = None,
) -> None:
    """Segment an image by colour and save the labels."""
    from napari_hueseg.base.files import refuse_overwriting
    from napari_hueseg.io.saving import check_output
    from napari_hueseg.methods.choice import chosen_method, class_names
    from napari_hueseg.pixels.polygons import joined
    from napari_hueseg.pixels.resample import at_downsample, with_mask
    from napari_hueseg.pixels.slide import scaled

    refuse_overwriting(check_output(output), [image, roi] if roi else [image])
    chosen = chosen_method(method.value, classes, channels.value, as_published)
    with _progress("Segmenting"):
        slide = hs.open_image(image)
        base = slide.levels[0].shape[:2]
        source = at_downsample(slide.levels, (downsample, downsample), white)
        if roi:
            source = with_mask(source, joined(hs.read_rois(roi)).mask(base, source.shape))
        size = scaled(slide.pixel_size if pixel_size is None else pixel_size, base, source.shape)
        model = chosen.fit(source)
        names = class_names(len(model.palette))
        hs.save_labels(output, source.map(model.labeller), names, size, image_shape=base)
    typer.echo(" ".join([model.explanation, *model.notices]))
    for name, share, colour in zip(names, model.shares, model.palette, strict=True):
        typer.echo(f"{name}: #{colour.tobytes().hex()}, about {share:.1%}")


@app.command()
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

    with _progress("Measuring"):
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


def main() -> None:
    """Run the command, with a one-line message for anything that the user can put right."""
    gc.set_threshold(100_000)  # importing numba would otherwise set off many full collections
    try:
        app()
    except (HuesegError, OSError, MemoryError) as error:
        sys.exit(f"Error: {describe(error)}")
    finally:
        gc.freeze()  # and so would the exit


def _has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


@contextmanager
def _progress(title: str) -> Iterator[None]:
    from rich.console import Console
    from rich.progress import Progress

    from napari_hueseg.base.threads import watched

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=1)
        with watched(lambda share: bar.update(task, completed=share)):
            yield

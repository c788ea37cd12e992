"""The commands that segment by colour."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import napari_hueseg as hs
from napari_hueseg.cli.shared import PixelSizeOption, progress


class MethodName(StrEnum):
    HUE_INTENSITY = "hue-intensity"
    LOW_FREQUENCY = "low-frequency"


class ChannelName(StrEnum):
    BOTH = "both"
    HUE = "hue"
    INTENSITY = "intensity"


_Published = Annotated[
    bool, Option("--as-published", help="Take the paper's steps and nothing more.")
]
_Section = Annotated[bool, Option("--section", help="Find the section, and work only inside it.")]
_Roi = Annotated[
    Path | None,
    Option(help="Work only inside the ROIs of this file, or of each image's file in this folder."),
]
_Scene = Annotated[
    str | None, Option(metavar="NAME", help="Which section of a file that holds several.")
]
_Downsample = Annotated[float, Option(min=1, help="Work with pixels this much larger.")]
_White = Annotated[
    float | None, Option(help="The value of full brightness. Default: from the image.")
]
_Table = Annotated[Path | None, Option(metavar="CSV", help="Also save the figures as a table.")]


def segment(
    images: Annotated[
        list[Path], Argument(metavar="IMAGE...", help="Images, slides or folders of them.")
    ],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="A folder for the labels and areas.csv, or a .csv for the areas alone. "
            "One image's labels can go to an .ome.tif, .ome.zarr, .png or .geojson.",
        ),
    ],
    method: Annotated[MethodName, Option(help="Which paper's method.")] = MethodName.HUE_INTENSITY,
    classes: Annotated[
        int | None,
        Option("--classes", "-n", help="How many. Default: 3, or for low-frequency the image's."),
    ] = None,
    channels: Annotated[ChannelName, Option(help="For hue-intensity.")] = ChannelName.BOTH,
    as_published: _Published = False,
    section: _Section = False,
    roi: _Roi = None,
    scene: _Scene = None,
    downsample: _Downsample = 1,
    pixel_size: PixelSizeOption = None,
    white: _White = None,
    table: _Table = None,
) -> None:
    """Segment images by colour, with one set of classes for all, and save labels and areas."""
    from napari_hueseg.cli.segmenting import Reading, plan, segment_all
    from napari_hueseg.methods.choice import chosen_method
    from napari_hueseg.methods.classes import class_name

    chosen = chosen_method(method.value, classes, channels.value, as_published)
    jobs, table = plan(images, output, table, scene, roi)
    with progress("Segmenting"):
        reading = Reading(section, roi, downsample, pixel_size, white)
        model, explanation = segment_all(jobs, reading, chosen, table)
    for line in filter(None, (explanation, *model.notices)):
        typer.echo(line)
    for label, (share, colour) in enumerate(zip(model.shares, model.palette, strict=True), 1):
        typer.echo(f"{class_name(label)}: #{colour.tobytes().hex()}, about {share:.1%}")
    if table:
        typer.echo(f"The areas are in {table}")


def compare(
    image: Annotated[Path, Argument(help="An image or slide.")],
    output: Annotated[Path, Option("--output", "-o", help="The figure: .png, .tif, .jpg or .pdf.")],
    classes: Annotated[
        int | None, Option("--classes", "-n", help="How many. Default: 3, or 2 as published.")
    ] = None,
    reference: Annotated[
        Path | None, Option(help="A picture of labels that you trust, to score against.")
    ] = None,
    as_published: _Published = False,
    section: _Section = False,
    roi: _Roi = None,
    scene: _Scene = None,
    downsample: _Downsample = 1,
    pixel_size: PixelSizeOption = None,
    white: _White = None,
    table: _Table = None,
) -> None:
    """Segment by intensity, by hue and by both, and save the results side by side."""
    from napari_hueseg.cli.segmenting import Job, Reading, check_table, compared
    from napari_hueseg.core.files import refuse_overwriting
    from napari_hueseg.io.figure import check_figure_path, save_figure
    from napari_hueseg.io.tables import save_table

    for path in filter(None, (check_figure_path(output), check_table(table))):
        refuse_overwriting(path, filter(None, (image, roi, reference)))
    usual = hs.HueIntensity.as_published() if as_published else hs.HueIntensity()
    method = hs.HueIntensity(
        usual.n_classes if classes is None else classes, published=as_published
    )
    job = Job(image, scene)
    with progress("Comparing"):
        reading = Reading(section, roi, downsample, pixel_size, white)
        found = compared(job, reading, method, reference)
        save_figure(output, found)
        if table:
            records = (reading.record(model.method).columns for model in found.models.values())
            pairs = zip(found.table(), records, strict=True)
            save_table(table, [{"image": job.title, **row, **record} for row, record in pairs])
    typer.echo(" ".join([found.verdict, *found.notices]))
    for (first, second), share in found.agreement.items():
        typer.echo(f"{first} and {second} agree on {share:.1%}")
    for channels, scores in found.dice.items():
        each = ", ".join(f"label {label} {dice:.3f}" for label, dice in scores.items())
        typer.echo(f"Dice by {channels}: {each}")


def register(app: typer.Typer) -> None:
    """Add these commands."""
    app.command()(segment)
    app.command()(compare)

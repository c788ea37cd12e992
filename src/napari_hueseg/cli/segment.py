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
    with progress("Segmenting"):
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


def register(app: typer.Typer) -> None:
    """Add these commands."""
    app.command()(segment)

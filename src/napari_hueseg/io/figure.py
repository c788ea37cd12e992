"""A comparison as one picture for a talk or a paper."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import whole_file
from napari_hueseg.core.types import AnyPath, Array
from napari_hueseg.image.color import hsi
from napari_hueseg.image.color.circle import TURN
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.image.resample import at_downsample, nearest, with_mask
from napari_hueseg.image.slide import sides
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import whole
from napari_hueseg.methods.areas import class_name
from napari_hueseg.methods.compare import Comparison
from napari_hueseg.methods.fuzzy import hue_belief

#: The file types, with the options that Pillow writes them with.
FORMATS: dict[str, dict[str, object]] = {
    ".png": {"compress_level": 3},
    ".tif": {"compression": "tiff_lzw"},
    ".tiff": {"compression": "tiff_lzw"},
    ".jpg": {"quality": 95, "subsampling": 0},
    ".pdf": {"quality": 95, "subsampling": 0},
}

# Sizes in pixels of the figure, which is 21 cm wide at 300 dpi.
_PANEL, _GAP, _TITLE, _TEXT = 780, 36, 44, 34
_LINE = _TEXT + 16
_LEFT_OUT = (225, 225, 225)


def save_figure(path: AnyPath, comparison: Comparison) -> None:
    """Save a comparison as six titled panels with a legend and a scale bar.

    The image, its intensity and its hue are above the classes that each gives. Of a stack, the
    first plane is shown.

    Parameters
    ----------
    path
        Ends in .png, .tif, .jpg or .pdf.
    comparison
        What ``compare`` returns.

    Examples
    --------
    >>> import tempfile
    >>> from napari_hueseg import compare, samples
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_figure(f"{folder}/a.png", compare(samples.bone_section(size=256).image))
    """
    options = FORMATS[check_figure_path(path).suffix.lower()]
    figure = _drawn(comparison)
    with whole_file(path) as draft:
        figure.save(draft, None, dpi=(300, 300), **options)


def check_figure_path(path: AnyPath) -> Path:
    """Refuse a path that a figure cannot be saved to, before any work is done."""
    if (file := Path(path)).suffix.lower() not in FORMATS:
        raise HuesegError(
            f"Cannot save a figure as {file.name}. End the name in .png, .tif, .jpg or .pdf."
        )
    return file


def _drawn(comparison: Comparison) -> Image.Image:
    pixel_size, (height, width) = comparison.slide.pixel_size, comparison.source.shape[-2:]
    down, across = sides(pixel_size)
    zoom = _PANEL / max(height * down, width * across)  # pixels of the figure to a micrometre
    size = max(round(width * across * zoom), 1), max(round(height * down * zoom), 1)
    pictures, results = _panels(comparison, size)
    entries = _legend_entries(comparison)
    if any((labels == 0).any() for labels in results):
        entries.append(("left out", [_LEFT_OUT]))
    colours = np.vstack([_LEFT_OUT, class_colours(len(comparison.pixels["both"]))]).astype(np.uint8)
    pictures += [Image.fromarray(colours[labels]) for labels in results]

    pitch, upper = _PANEL + _GAP, _GAP + _TITLE + 14
    lower = upper + size[1] + _LINE + _GAP + _TITLE + 14
    legend = lower + size[1] + _LINE + _GAP
    lines = math.ceil(len(entries) / 4) + 1
    figure = Image.new("RGB", (3 * pitch + _GAP, legend + lines * _LINE + _GAP // 2), "white")
    draw, title, text = ImageDraw.Draw(figure), *map(ImageFont.load_default, (_TITLE, _TEXT))
    for index, (picture, (name, note)) in enumerate(
        zip(pictures, _titles(comparison), strict=True)
    ):
        left, top = _GAP + index % 3 * pitch, upper if index < 3 else lower
        middle = left + _PANEL // 2
        figure.paste(picture, (middle - size[0] // 2, top))
        draw.text((middle, top - 16), f"({'abcdef'[index]}) {name}", "black", title, "ms")
        draw.text((middle, top + size[1] + 10), note, "#333333", text, "ma")

    corner = _GAP + (_PANEL - size[0]) // 2, upper + size[1] + 24
    _draw_scale_bar(draw, corner, zoom, calibrated=pixel_size is not None)

    for index, (name, swatches) in enumerate(entries):
        left, top = _GAP + index % 4 * (3 * pitch // 4), legend + index // 4 * _LINE
        for swatch in swatches:
            draw.rectangle((left, top, left + _TEXT, top + _TEXT), swatch, "black")
            left += _TEXT + 6
        draw.text((left + 8, top + _TEXT // 2), name, "black", text, "lm")
    note = "For each class: its colour in (d) to (f), its colour in the image, its share in (d)"
    draw.text((_GAP, legend + (lines - 1) * _LINE), note, "#333333", text)
    return figure


def _panels(comparison: Comparison, size: tuple[int, int]) -> tuple[list[Image.Image], list[Array]]:
    """The image, I and H as pictures of a (width, height), and the three results at that size."""
    source, shape = comparison.source, size[::-1]
    first = (0,) * (len(source.shape) - 2)
    levels = [source.load(whole(source.shape, first)).data] if first else comparison.slide.levels
    factors = source.shape[-2] / shape[0], source.shape[-1] / shape[1]
    small = at_downsample(levels, factors, source.white)
    rgb, valid = small.read(whole(small.shape))
    if valid is not None:
        rgb = np.where(valid[..., None], rgb, np.uint8(255))
    picture = Image.fromarray(rgb).resize(size, Image.Resampling.BICUBIC)
    planes = np.moveaxis(np.asarray(picture, np.float32), 2, 0)
    hue, saturation = hsi.hue_saturation(planes)
    hsv = [np.nan_to_num(hue) / TURN * 255, hue_belief(saturation) * 215, np.full(shape, 240)]
    pictures = [
        picture,
        Image.fromarray(hsi.intensity(planes).round().astype(np.uint8)),
        Image.merge("HSV", [Image.fromarray(a.astype(np.uint8)) for a in hsv]).convert("RGB"),
    ]
    order = ("both", "intensity", "hue")
    if comparison.held:
        results = [comparison.held[channels][first] for channels in order]
    else:  # as the viewer does, label a coarse level
        fine = [a for a in levels if a.shape[0] >= 2 * shape[0] or a is levels[0]][-1]
        mask = source.mask
        if mask is not None and mask.ndim > 2:
            mask = source.mask_in(whole(source.shape, first))
        coarse = with_mask(Source.of(fine, white=source.white), mask)
        if coarse.shape[0] > 4 * shape[0]:
            picked = nearest(coarse.data, (2 * shape[0], 2 * shape[1]), coarse.data.shape[-1:])
            coarse = with_mask(Source(picked, source.white), mask)
        coarse = coarse.in_memory()
        results = [coarse.run(comparison.labellers[channels]) for channels in order]
    return pictures, [nearest(labels, shape)[...] for labels in results]


def _titles(comparison: Comparison) -> list[tuple[str, str]]:
    """Each panel's title and the note under it."""

    def note(channels: str) -> str:
        if scores := list(comparison.dice.get(channels, {}).values()):
            words = "Dice" if len(scores) == 1 else "Mean Dice"
            return f"{words} with the reference: {np.mean(scores):.2f}"
        if channels == "both":
            return f"Intensity and hue agree on {comparison.agreement['intensity', 'hue']:.0%}"
        return f"Agrees with (d) on {comparison.agreement[channels, 'both']:.0%}"

    return [
        ("Original", ""),
        ("Intensity", "Black is dark and white is bright"),
        ("Hue", "Grey where there is no hue"),
        ("Classes by hue and intensity", note("both")),
        ("Classes by intensity alone", note("intensity")),
        ("Classes by hue alone", note("hue")),
    ]


def _legend_entries(comparison: Comparison) -> list[tuple[str, list[tuple[int, ...]]]]:
    pixels, tissue = comparison.pixels["both"], comparison.model.palette.tolist()
    return [
        (
            f"{class_name(i + 1)}: {pixels[i] / max(pixels.sum(), 1):.1%}",
            [tuple(colour), *map(tuple, tissue[i : i + 1])],
        )
        for i, colour in enumerate(class_colours(len(pixels)).tolist())
    ]


def _draw_scale_bar(
    draw: ImageDraw.ImageDraw, corner: tuple[int, int], zoom: float, calibrated: bool
) -> None:
    """``zoom`` is the figure's pixels to a micrometre, or else to a pixel of the image."""
    length = _round_length(_PANEL / zoom / 3)
    (left, top), text = corner, ImageFont.load_default(_TEXT)
    draw.rectangle((left, top, left + round(length * zoom) - 1, top + 11), "black")
    place = left + length * zoom + 14, top + 18
    if not calibrated or length >= 1000:
        words = f"{length / 1000:g} mm" if calibrated else f"{length:g} pixels"
        draw.text(place, words, "black", text, "ls")
    else:  # Pillow's own font has no µ, so a u is given a tail
        draw.text(place, f"{length:g} um", "black", text, "ls")
        x = place[0] + text.getlength(f"{length:g} ") + _TEXT / 12
        draw.rectangle((x, place[1] - _TEXT / 3, x + _TEXT / 16, place[1] + _TEXT / 5), "black")


def _round_length(most: float) -> float:
    """The largest 1, 2 or 5 times a power of ten that is at most ``most``."""
    power = 10.0 ** math.floor(math.log10(most))
    return max(step * power for step in (1, 2, 5) if step * power <= most * 1.000001)

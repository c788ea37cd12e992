"""A comparison as one picture for a talk or a paper."""

import math
from itertools import batched
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import whole_file
from napari_hueseg.core.types import AnyPath, Array
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.image.lazy import cut
from napari_hueseg.image.resample import coarser, with_mask
from napari_hueseg.image.slide import sides
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.methods import maps
from napari_hueseg.methods.classes import Classes, class_name
from napari_hueseg.methods.compare import Comparison, labels_of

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
_KEY = 600
_LEFT_OUT = (225, 225, 225)
_TITLES = {
    "both": "Classes by hue and intensity",
    "intensity": "Classes by intensity alone",
    "hue": "Classes by hue alone",
}


class _Panel(NamedTuple):
    title: str
    picture: Image.Image
    note: str = ""
    key: maps.Key | None = None


def save_figure(
    path: AnyPath,
    comparison: Comparison,
    *,
    view: tuple[int, int, int, int] | Window | None = None,
    memberships: bool = False,
) -> None:
    """Save a comparison as titled panels with their keys and a scale bar.

    Parameters
    ----------
    path
        Ends in .png, .tif, .jpg or .pdf.
    comparison
        What ``compare`` or ``compare_runs`` returns.
    view
        The (top, bottom, left, right) of the part to show, in pixels, and for a stack perhaps the
        plane as a fifth item. The figures are still those of the whole image.
    memberships
        Whether to add each class's membership map.

    Examples
    --------
    >>> import tempfile
    >>> from napari_hueseg import compare, samples
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_figure(f"{folder}/a.png", compare(samples.bone_section(size=256).image))
    """
    options = FORMATS[check_figure_path(path).suffix.lower()]
    shape = comparison.source.shape
    window = Window(*view).clipped(whole(shape)) if view else whole(shape)
    if 0 in window.shape:
        raise HuesegError("The view to save shows nothing of the image.")
    window = window._replace(plane=window.plane or (0,) * len(shape[:-2]))
    figure = _drawn(comparison, window, memberships)
    with whole_file(path) as draft:
        figure.save(draft, None, dpi=(300, 300), **options)


def check_figure_path(path: AnyPath) -> Path:
    """Refuse a path that a figure cannot be saved to, before any work is done."""
    if (file := Path(path)).suffix.lower() not in FORMATS:
        raise HuesegError(
            f"Cannot save a figure as {file.name}. End the name in .png, .tif, .jpg or .pdf."
        )
    return file


def _drawn(comparison: Comparison, view: Window, memberships: bool) -> Image.Image:
    pixel_size, (height, width) = comparison.slide.pixel_size, view.shape
    down, across = sides(pixel_size)
    zoom = _PANEL / max(height * down, width * across)  # pixels of the figure to a micrometre
    size = max(round(width * across * zoom), 1), max(round(height * down * zoom), 1)
    rows = list(batched(_panels(comparison, view, size, memberships), 3, strict=False))
    entries = _legend_entries(comparison)

    pitch, tops = _PANEL + _GAP, [_GAP + _TITLE + 14]
    for row in rows:
        under = 3 * _LINE if any(panel.key for panel in row) else _LINE
        tops.append(tops[-1] + size[1] + under + _GAP + _TITLE + 14)
    legend, lines = tops[-1] - _TITLE - 14, math.ceil(len(entries) / 4) + 1
    figure = Image.new("RGB", (3 * pitch + _GAP, legend + lines * _LINE + _GAP // 2), "white")
    for index, panel in enumerate(panel for row in rows for panel in row):
        title = f"({ascii_lowercase[index]}) {panel.title}" if index < 26 else panel.title
        middle = _GAP + index % 3 * pitch + _PANEL // 2
        _draw_panel(figure, panel._replace(title=title), middle, tops[index // 3])

    draw, text = ImageDraw.Draw(figure), ImageFont.load_default(_TEXT)
    corner = _GAP + (_PANEL - size[0]) // 2, tops[0] + size[1] + 24
    _draw_scale_bar(draw, corner, zoom, calibrated=pixel_size is not None)
    for index, (name, swatches) in enumerate(entries):
        left, top = _GAP + index % 4 * (3 * pitch // 4), legend + index // 4 * _LINE
        for swatch in swatches:
            draw.rectangle((left, top, left + _TEXT, top + _TEXT), swatch, "black")
            left += _TEXT + 6
        draw.text((left + 8, top + _TEXT // 2), name, "black", text, "lm")
    tissue = " and in the image" * (comparison.main in comparison.models)
    note = (
        f"Each class's colour in the panels{tissue}, and its share in "
        f"({_main_letter(comparison)}). All figures are of the whole image."
    )
    draw.text((_GAP, legend + (lines - 1) * _LINE), note, "#333333", text)
    return figure


def _draw_panel(figure: Image.Image, panel: _Panel, middle: int, top: int) -> None:
    draw, title, text = ImageDraw.Draw(figure), *map(ImageFont.load_default, (_TITLE, _TEXT))
    figure.paste(panel.picture, (middle - panel.picture.width // 2, top))
    fit = min(_PANEL / title.getlength(panel.title), 1)
    draw.text((middle, top - 16), panel.title, "black", ImageFont.load_default(_TITLE * fit), "ms")
    under, note = top + panel.picture.height + 10, panel.note
    if panel.key:
        left, width = middle - _KEY // 2, _KEY
        bar = Image.fromarray(panel.key.colours).resize((width, _TEXT), Image.Resampling.NEAREST)
        figure.paste(bar, (left, under + 6))
        for place, words in panel.key.ticks.items():
            draw.text((left + place * width, under + _TEXT + 10), words, "#333333", text, "ma")
        under, note = under + 2 * _LINE - 10, panel.key.caption
    draw.text((middle, under), note, "#333333", text, "ma")


def _panels(
    comparison: Comparison, view: Window, size: tuple[int, int], memberships: bool
) -> list[_Panel]:
    """The image, any I and H, the results and any memberships, at a (width, height)."""
    level, window = _level_for(comparison, view, size)
    part = level.load(window)
    rgb, valid = part.read(whole(part.shape))
    shrunk = part.shape[1] > size[0]

    def resized(pixels: Array) -> Image.Image:
        how = Image.Resampling.LANCZOS if shrunk else Image.Resampling.NEAREST
        return Image.fromarray(pixels).resize(size, how)

    def of_map(title: str, shown: maps.Map) -> _Panel:
        return _Panel(title, resized(shown.picture(part)), key=shown.key)

    original = rgb if valid is None else np.where(valid[..., None], rgb, np.uint8(255))
    panels = [_Panel("Original", resized(original))]
    if comparison.of_channels:
        panels += [of_map("Intensity", maps.intensity_map()), of_map("Hue", maps.hue_map(part))]
    colours = np.vstack([_LEFT_OUT, class_colours(255)]).astype(np.uint8)
    for name in comparison.in_order:
        if comparison.held:
            labels = cut(comparison.held[name], view)
        else:  # as the viewer does, label a coarse level
            labels = cut(labels_of(comparison.labellings[name], level), window)
        small = np.asarray(Image.fromarray(labels).resize(size, Image.Resampling.NEAREST))
        title = _TITLES[name] if comparison.of_channels else name
        panels.append(_Panel(title, Image.fromarray(colours[small]), _note(comparison, name)))
    if memberships and (model := comparison.models.get(comparison.main)):
        found = maps.membership_maps(model, Classes.numbered(len(model.palette)))
        panels += [of_map(each.name.capitalize(), each) for each in found]
    return panels


def _level_for(
    comparison: Comparison, view: Window, size: tuple[int, int]
) -> tuple[Source, Window]:
    """The image with one to two pixels for each of a panel's, if it has so many, and the view."""
    full, factor = comparison.source, view.shape[1] / size[0]
    *planes, height, width = full.shape
    level = full
    for data in comparison.slide.levels[1:]:
        if data.shape[-2] * factor >= width:
            level = with_mask(Source.of(data, white=full.white), full.mask)
    if level.shape[-1] * factor > 2 * width:
        level = coarser(level, (*planes, *(math.ceil(2 * n / factor) for n in (height, width))))
    down, across = level.shape[-2] / height, level.shape[-1] / width
    rows = math.floor(view.top * down), math.ceil(view.bottom * down)
    columns = math.floor(view.left * across), math.ceil(view.right * across)
    return level, Window(*rows, *columns, view.plane).clipped(whole(level.shape))


def _main_letter(comparison: Comparison) -> str:
    return "d" if comparison.of_channels else "b"


def _note(comparison: Comparison, name: str) -> str:
    if scores := list(comparison.dice.get(name, {}).values()):
        words = "Dice" if len(scores) == 1 else "Mean Dice"
        return f"{words} with the reference: {np.mean(scores):.2f}"
    if name != comparison.main:
        share = comparison.agreement_of(name, comparison.main)
        return f"Agrees with ({_main_letter(comparison)}) on {share:.0%}"
    if not comparison.of_channels:
        return ""
    leading = comparison.leading
    return "Neither channel leads" if leading == "both" else f"They follow {leading}"


def _legend_entries(comparison: Comparison) -> list[tuple[str, list[tuple[int, ...]]]]:
    pixels, model = comparison.pixels[comparison.main], comparison.models.get(comparison.main)
    tissue = model.palette.tolist() if model else []
    entries = [
        (
            f"{class_name(i + 1)}: {pixels[i] / max(pixels.sum(), 1):.1%}",
            [tuple(colour), *map(tuple, tissue[i : i + 1])],
        )
        for i, colour in enumerate(class_colours(len(pixels)).tolist())
    ]
    left_out = pixels.sum() < math.prod(comparison.source.shape) - 1
    return [*entries, ("left out", [_LEFT_OUT])] if left_out else entries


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

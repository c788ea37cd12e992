"""Pixel sizes and channels, in the places where the kinds of TIFF keep them."""

import re
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tifffile
from tifffile import PHOTOMETRIC, TiffFile, TiffPageSeries

from napari_hueseg.core.types import PixelSize
from napari_hueseg.io.slides.calibration import calibration, from_dpi
from napari_hueseg.io.slides.channels import ALPHA, RGB, Channel
from napari_hueseg.io.slides.tiff_tiles import Page

_OLYMPUS_TAG = 33560
_APERIO_SIZE = re.compile(r"(?:^|[|;\n])\s*MPP\s*=\s*([-+\d.,e]+)", re.IGNORECASE)


def ome_images(file: TiffFile) -> list[Element]:
    """The OME-XML element of each series, or none if the file's series are not those."""
    if file.series[0].kind != "ome":
        return []
    images = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image")
    if len(images) == len(file.series):
        return images
    by_name = {image.get("Name", ""): image for image in reversed(images)}
    return [by_name.get(series.name, Element("Image")) for series in file.series]


def stored_pixel_size(file: TiffFile, page: Page, ome: Element | None) -> PixelSize:
    """The size of the pixels as they are stored: a program's own field, or else the plain tag."""
    size = None
    imagej = file.imagej_metadata or {}
    if ome is not None and (pixels := ome.find("{*}Pixels")) is not None:
        keys = "PhysicalSizeY", "PhysicalSizeX"
        height_unit, width_unit = (pixels.get(f"{key}Unit", "µm") for key in keys)
        size = calibration(pixels.get(keys[0]), pixels.get(keys[1]), height_unit, width_unit)
    elif imagej.get("unit") not in (None, "inch", "cm"):
        width, height = (per_unit and 1 / per_unit for per_unit in page.resolution)
        return calibration(height, width, imagej.get("yunit", imagej["unit"]), imagej["unit"])
    elif stated := _APERIO_SIZE.search(page.description):
        size = calibration(stated[1], stated[1])
    elif isinstance(olympus := page.tags.valueof(_OLYMPUS_TAG), dict):
        size = calibration(olympus.get("pixelsizey"), olympus.get("pixelsizex"), "m")
    if size is not None or page.resolutionunit == tifffile.RESUNIT.NONE:
        return size
    return from_dpi(*page.get_resolution(tifffile.RESUNIT.INCH))


def stored_channels(file: TiffFile, series: TiffPageSeries, ome: Element | None) -> list[Channel]:
    """One channel for each sample of each page."""
    page: Page = series.keyframe
    alpha = [ALPHA] * bool(alpha_kind(page))
    count = len(series) * page.samplesperpixel - len(alpha)
    if page.photometric != PHOTOMETRIC.MINISBLACK and len(series) == 1:
        return [*RGB, *alpha] if count >= 3 else [Channel(), *alpha]
    if ome is not None:
        found = [_ome_channel(channel) for channel in ome.findall("{*}Pixels/{*}Channel")]
    elif series.kind == "qpi":
        found = [_akoya_channel(each) for each in series]
    else:
        imagej = file.imagej_metadata or {}
        labels, tables = (_listed(imagej.get(key), count) for key in ("Labels", "LUTs"))
        found = [
            Channel(str(label or "").partition("\n")[0], None if t is None else t[:, -1].tolist())
            for label, t in zip(labels, tables, strict=True)
        ]
    return [*(found if len(found) == count else [Channel()] * count), *alpha]


def class_names_and_note(ome_xml: str) -> tuple[dict[str, str], str | None]:
    """What ``ome_tiff.write`` has put in a file's OME-XML."""
    root = ElementTree.fromstring(ome_xml)
    entries = root.findall("{*}StructuredAnnotations/{*}MapAnnotation/{*}Value/{*}M")
    names = {entry.attrib["K"]: entry.text or "" for entry in entries}
    return names, root.findtext("{*}Image/{*}Description")


def alpha_kind(page: Page) -> int:
    """The ``EXTRASAMPLE`` of the alpha sample, or 0 if there is none."""
    return int(page.extrasamples[0]) if len(page.extrasamples) == 1 else 0


def _listed(value: object, count: int) -> list[Any]:
    return value if isinstance(value, list) and len(value) == count else [None] * count


def _ome_channel(channel: Element) -> Channel:
    colour = None
    with suppress(KeyError, ValueError):
        colour = list((int(channel.attrib["Color"]) % 2**32).to_bytes(4)[:3])
    how = channel.get("ContrastMethod") or channel.get("IlluminationType")
    fluorescent = how in ("Fluorescence", "Epifluorescence")
    return Channel(channel.get("Name") or channel.get("Fluor", ""), colour, fluorescent)


def _akoya_channel(page: Page) -> Channel:
    name = re.search(r"<Name>(.*?)</Name>", page.aspage().description)
    # Akoya's brightfield scans are single RGB pages.
    return Channel(name[1] if name else "", fluorescent=True)

"""Pixel sizes and channels, in the places where the kinds of TIFF keep them."""

import re
import struct
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tifffile
from tifffile import PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import PixelSize
from napari_hueseg.io.slides.calibration import calibration, from_dpi
from napari_hueseg.io.slides.channels import ALPHA, RGB, Channel
from napari_hueseg.io.slides.tiff_tiles import Page, keyframe

_OLYMPUS_TAG = 33560
_KEYENCE_SIZE = re.compile(rb'<Calibration Type="System.Double">(\d{1,19})</Calibration>')
#: How far from either end of a file Keyence's XML is looked for.
_KEYENCE_BYTES = 1 << 18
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


def stored_pixel_size(file: TiffFile, page: TiffPage, ome: Element | None) -> PixelSize:
    """The size of the pixels as they are stored: a program's own field, or else the plain tag."""
    size = None
    imagej = file.imagej_metadata or {}
    if ome is not None and (pixels := ome.find("{*}Pixels")) is not None:
        keys = "PhysicalSizeY", "PhysicalSizeX"
        height_unit, width_unit = (pixels.get(f"{key}Unit", "µm") for key in keys)
        size = calibration(pixels.get(keys[0]), pixels.get(keys[1]), height_unit, width_unit)
    elif imagej.get("unit"):
        width, height = (per_unit and 1 / per_unit for per_unit in page.resolution)
        return calibration(height, width, imagej.get("yunit", imagej["unit"]), imagej["unit"])
    elif stated := _APERIO_SIZE.search(page.description):
        size = calibration(stated[1], stated[1])
    elif (olympus := _olympus_fields(file)) is not None:
        size = calibration(olympus.get("pixelsizey"), olympus.get("pixelsizex"), "m")
    elif not page.is_tiled:
        size = _keyence_size(file)
    if size is not None or page.resolutionunit == tifffile.RESUNIT.NONE:
        return size
    return from_dpi(*page.get_resolution(tifffile.RESUNIT.INCH))


def _olympus_fields(file: TiffFile) -> dict[str, float] | None:
    """They are on the picture's page or on its thumbnail's."""
    values = (page.aspage().tags.valueof(_OLYMPUS_TAG) for page in islice(file.pages, 2))
    return next((value for value in values if isinstance(value, dict)), None)


def _keyence_size(file: TiffFile) -> PixelSize:
    """XML that no tag points to gives nanometres: the bits of a double, written as an integer."""
    handle = file.filehandle
    for start in (max(handle.size - _KEYENCE_BYTES, 0), 0):
        handle.seek(start)
        if stated := _KEYENCE_SIZE.search(handle.read(_KEYENCE_BYTES)):
            (side,) = struct.unpack("<d", struct.pack("<Q", int(stated[1])))
            return calibration(side, side, "nm")
    return None


def is_colour_stack(series: TiffPageSeries) -> bool:
    """Whether each of several pages is a colour picture."""
    page = keyframe(series)
    is_colour = page.samplesperpixel > 2 and page.photometric != PHOTOMETRIC.MINISBLACK
    return is_colour and len(series) > 1 and "C" not in series.axes


def stored_channels(file: TiffFile, series: TiffPageSeries, ome: Element | None) -> list[Channel]:
    """One channel for each sample of each page, or in a stack of colour pictures of one page."""
    page = keyframe(series)
    alpha = [ALPHA] * bool(alpha_kind(page))
    count = len(series) * page.samplesperpixel - len(alpha)
    if page.photometric != PHOTOMETRIC.MINISBLACK and (len(series) == 1 or is_colour_stack(series)):
        return [*RGB, *alpha] if count >= 3 else [Channel(), *alpha]
    if ome is not None:
        count = dict(zip(series.axes, series.shape, strict=True)).get("C", 1) * page.samplesperpixel
        count -= len(alpha)
        found = [_ome_channel(channel) for channel in ome.findall("{*}Pixels/{*}Channel")]
    elif series.kind == "qpi":
        found = [_akoya_channel(each) for each in series if each is not None]
    else:
        imagej = file.imagej_metadata or {}
        labels, tables = (_listed(imagej.get(key), count) for key in ("Labels", "LUTs"))
        found = [
            Channel(str(label or "").partition("\n")[0], None if t is None else t[:, -1].tolist())
            for label, t in zip(labels, tables, strict=True)
        ]
    return [*(found if len(found) == count else [Channel()] * count), *alpha]


def companion(file: TiffFile) -> Path | None:
    """The file that holds the OME-XML of one that has only pixels."""
    if "BinaryOnly" not in (text := file.ome_metadata or ""):
        return None
    link = ElementTree.fromstring(text).find("{*}BinaryOnly")
    return None if link is None else Path(file.filehandle.dirname, link.attrib["MetadataFile"])


def companion_xml(path: Path) -> str:
    """The OME-XML of a set, which is a file of its own or lies in one of the set's TIFFs."""
    if not path.is_file():
        raise HuesegError(f"its metadata is in {path.name}, which is missing. Keep both together.")
    if path.suffix.lower() in (".ome", ".xml"):
        return path.read_text(encoding="utf-8-sig")
    with TiffFile(path) as file:
        return file.ome_metadata or ""


def alpha_kind(page: TiffPage) -> int:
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

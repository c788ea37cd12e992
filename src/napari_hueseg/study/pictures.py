"""The report's pictures of a slide: an overview, and patches at full resolution."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from napari_hueseg.core.files import write_text
from napari_hueseg.core.records import Record
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import cut
from napari_hueseg.image.majority import borders
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.resample import at_downsample, nearest
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.study.areas import union
from napari_hueseg.study.model import Area, Header
from napari_hueseg.study.results import Mask
from napari_hueseg.study.store import PICTURES

OVERVIEW, PATCH, PATCHES = 560, 280, 4


class Pictures(Record):
    """JPEG files in base64."""

    #: The slide, and the slide with its classes tinted and all but the ROIs dimmed.
    overview: tuple[str, ...] = ()
    #: Places at the image's full resolution, with the classes outlined.
    patches: tuple[str, ...] = ()


def of_slide(
    slide: Slide, levels: Sequence[AnyArray], header: Header, areas: list[Area], mask: Mask
) -> Pictures:
    """Draw a slide whose labels have these ``levels``, largest first."""
    base = slide.levels[0].shape[:2]
    small = at_downsample(slide.levels, (max(base) / OVERVIEW,) * 2)
    rgb, labels = small.read(whole(small.shape)).rgb, nearest(levels[-1], small.shape)[...]
    inside = Roi("", union(areas)).mask(base, small.shape)[...]
    colours = np.zeros((len(header.classes) + 1, 4), np.uint8)
    for tissue in header.classes:
        colours[tissue.id] = (*tissue.colour, 0 if tissue.role == "background" else 110)
    tinted = _tinted(rgb, colours.take(labels, axis=0))
    if not inside.all():
        tinted = _tinted(
            tinted, np.array([(0, 0, 0, 120), (0, 0, 0, 0)], np.uint8).take(inside, axis=0)
        )

    full, patches = Source.of(slide.levels[0]), []
    colours[:, 3] = np.where(colours[:, 3], 255, 0)
    doubts = [place for flag in mask.flags for place in flag.places]
    for window in _patches(base, doubts, borders(labels) & inside):
        lines = _outlines(cut(nearest(levels[0], base), window))
        patches.append(_jpeg(_tinted(full.read(window).rgb, colours.take(lines, axis=0)), 85))
    return Pictures(overview=(_jpeg(rgb, 70), _jpeg(tinted, 70)), patches=tuple(patches))


def save(data: Path, name: str, pictures: Pictures) -> None:
    write_text(data / PICTURES / f"{name}.json", pictures.model_dump_json())


def load(data: Path, name: str) -> Pictures:
    file = data / PICTURES / f"{name}.json"
    return Pictures.model_validate_json(file.read_bytes()) if file.exists() else Pictures()


def _patches(
    base: tuple[int, ...], doubts: list[tuple[float, float]], edges: Array
) -> list[Window]:
    """Windows on the places in doubt, and then on the mask's edge, that hardly overlap."""
    rows, columns = np.nonzero(edges)
    picks = [int(len(rows) * share) for share in (0.5, 0.15, 0.85, 0.3, 0.7) if len(rows)]
    factor = base[1] / edges.shape[1]
    places = [*doubts[:2], *((columns[i] * factor, rows[i] * factor) for i in picks)]
    found: list[Window] = []
    for x, y in places or [(base[1] / 2, base[0] / 2)]:
        top, left = (
            max(min(int(c) - PATCH // 2, n - PATCH), 0) for c, n in zip((y, x), base, strict=True)
        )
        if all(max(abs(top - w.top), abs(left - w.left)) > 0.75 * PATCH for w in found):
            found.append(Window(top, top + PATCH, left, left + PATCH).clipped(whole(base)))
    return found[:PATCHES]


def _outlines(labels: Array) -> Array:
    """The labels of the pixels that touch another class, and 0 elsewhere."""
    return np.where(borders(labels) | borders(labels[::-1, ::-1])[::-1, ::-1], labels, 0)


def _tinted(rgb: Array, tint: Array) -> Array:
    picture, layer = Image.fromarray(rgb), Image.fromarray(tint)
    picture.paste(layer, mask=layer)
    return np.asarray(picture)


def _jpeg(rgb: Array, quality: int) -> str:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=quality, subsampling=0 if quality > 80 else 2)
    return base64.b64encode(file.getvalue()).decode()

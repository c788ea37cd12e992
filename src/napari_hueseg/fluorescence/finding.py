"""From a fluorescence slide and its dabs to a mask of bone and fluorochrome labels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.roles import Role, Roles
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array, PixelSize
from napari_hueseg.fluorescence.dyes import Dyes
from napari_hueseg.fluorescence.flags import label_flags, outline_flags
from napari_hueseg.fluorescence.glow import Glow
from napari_hueseg.fluorescence.lines import Lines
from napari_hueseg.fluorescence.outline import Outline
from napari_hueseg.fluorescence.planes import Planes, black_areas
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.windows import Window
from napari_hueseg.measure.bits import Bits

#: The classes that a fluorescence slide needs, with their usual names.
CLASSES: tuple[tuple[str, Role], ...] = (
    ("bone", "bone"),
    ("other", "background"),
    ("first label", "first label"),
    ("second label", "second label"),
)
METHODS = (
    "On fluorescence sections, bone was told from marrow by its own glow, and fluorochrome labels "
    "were found as thin bright lines after their colours had been unmixed."
)

BLOCK = (1024, 1024)
#: Bone is darker than marrow if this share of what flanks the labels is dark. Up to half of it is
#: marrow in any case.
_IN_THE_DARK = 0.66
#: Where black is not cut off, this share of the pixels have some light.
_UNCLIPPED = 0.999


class Found(NamedTuple):
    """What ``find`` returns."""

    #: uint8 (h, w), with 0 where nothing was scanned. A label is drawn as a line along its middle.
    labels: LazyArray
    pixel_size: PixelSize
    #: The labels that were looked for. If both fluorochromes have one colour, they are the first.
    present: tuple[int, ...]
    flags: tuple[Flag, ...]
    explanation: str


def find(slide: Slide, roles: Roles, marks: Marks = Marks()) -> Found:  # noqa: B008
    """Fit to a sample of the slide, and label the rest as it is read.

    ``marks`` are the slide's own dabs at full resolution, with the labels that ``roles`` has.

    Examples
    --------
    >>> from napari_hueseg.samples import labelled_section
    >>> slide = Slide([labelled_section(size=384).image], 1.0)
    >>> find(slide, Roles.of([role for _, role in CLASSES])).present
    (1, 2, 3, 4)
    """
    ids = roles.bone, roles.background, roles.first_label, roles.second_label
    if not all(ids):
        missing = CLASSES[ids.index(0)][1]
        raise HuesegError(f'A fluorescence slide needs a class with the role "{missing}". Add one.')
    planes = Planes.of(slide)
    windows = planes.sample_windows()
    glow, sample = _fitted_glow(planes, list(thread_map(planes.read, windows)))
    planes = glow.planes
    marks = marks.moved(slide.shape, planes.shape)
    on_bone, on_other, *on_labels = (marks.take(marks.labels == label) for label in ids)

    dyes = Dyes.fit(glow, sample, on_labels)
    traced = list(thread_map(lambda window: dyes.lines(window[0]), sample))
    lines = [
        _on_any(each, scanned.shape) for each, (_, scanned) in zip(traced, sample, strict=True)
    ]
    if glow.is_clear and _lie_in_the_dark(glow, sample, lines):
        glow = glow.inverted()
    glow, outline = glow.taught(on_bone, on_other), Outline.of(dyes)

    def bone_in(light: Array, window: Window, on_line: Array) -> Array:
        return outline.bone(glow.score(light, (window.top, window.left)), on_line)

    lights, scanned = map(list, zip(*sample, strict=True))
    bones = list(map(bone_in, lights, windows, lines, strict=True))
    flags = *outline_flags(dyes, bones, lines, scanned), *label_flags(dyes, traced)

    halo = max(glow.halo, dyes.halo) + outline.halo
    table = np.array([roles.background, roles.bone, *ids[2:]], np.uint8)

    def compute(window: Window) -> Array:
        outer = window.grown(halo, planes.shape)
        light, scanned = planes.read(outer)
        drawn = dyes.labels(light)
        out = table[bone_in(light, outer, drawn > 0) * (1 + drawn)] * scanned
        return np.asarray(out[window.within(outer).slices])

    colours = len(dyes.colours)
    names = ("no fluorochrome label", "labels of one colour", "labels of two colours")
    source = "a photograph" if not slide.channels else ", ".join(c.name for c in slide.channels)
    return Found(
        LazyArray(planes.shape, np.dtype(np.uint8), compute, block=BLOCK),
        planes.pixel_size,
        ids if colours == 2 else ids[:3],
        flags,
        f"Fluorescence, from {source}: found {names[colours]}.",
    )


def _fitted_glow(
    planes: Planes, sample: list[tuple[Array, Array]]
) -> tuple[Glow, list[tuple[Array, Array]]]:
    """The glow and the sample that it was fitted to, less any black fill.

    Pure black is fill only if the rest has a dark ground of its own, which is not cut off at black.
    """
    if not any(scanned.any() for _, scanned in sample):
        raise HuesegError("Nothing of the slide was scanned: all of it is transparent.")
    rest = [(light, scanned & ~black_areas(light.any(axis=0))) for light, scanned in sample]
    has_light = np.hstack([light.any(axis=0)[scanned] for light, scanned in rest])
    has_black = len(has_light) < sum(scanned.sum() for _, scanned in sample)
    if has_black and has_light.sum() > _UNCLIPPED * len(has_light):
        glow = Glow.fit(replace(planes, has_fill=True), rest)
        if glow.is_clear:
            return glow, rest
    return Glow.fit(planes, sample), sample


def _on_any(lines: list[Lines], shape: tuple[int, ...]) -> Array:
    return np.asarray(sum((line.height for line in lines), np.zeros(shape)) > 0)


def _lie_in_the_dark(glow: Glow, sample: list[tuple[Array, Array]], lines: list[Array]) -> bool:
    """Whether what lies beside the labels is mostly not what glows. Labels are always in bone."""
    width, dark, scores = max(round(glow.planes.pixels(3)), 2), glow.inverted(), []
    for (light, scanned), on_line in zip(sample, map(Bits.of, lines), strict=True):
        flanks = on_line.grown(2 * width) & ~on_line.grown(width)
        scores.append(dark.score(light)[flanks.mask() & scanned])
    return bool(np.count_nonzero(np.hstack(scores) > 0) > _IN_THE_DARK * sum(map(len, scores)))

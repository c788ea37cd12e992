"""From a fluorescence slide and its dabs to a mask of bone and fluorochrome labels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.roles import Role, Roles
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array, PixelSize
from napari_hueseg.fluorescence.dyes import Dyes
from napari_hueseg.fluorescence.glow import Glow
from napari_hueseg.fluorescence.planes import Planes
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.slide import Slide, mean_side
from napari_hueseg.image.windows import Window
from napari_hueseg.measure.bits import Bits
from napari_hueseg.measure.runs import repaint_small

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
#: In µm: the widest crack that is closed, the thinnest bone that is kept, and the sides of squares
#: as large as the largest hole that is filled and the largest speck that is dropped.
_CRACK, _THINNEST, _HOLE, _SPECK = 8.0, 5.0, 20.0, 30.0
#: With pixels larger than this many µm, two labels may run together.
_COARSE = 2.5
#: The outline is in doubt if more than this share of the bone could as well be marrow.
_UNCLEAR = 0.3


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
    sample = planes.sample()
    if not any(scanned.any() for _, scanned in sample):
        raise HuesegError("Nothing of the slide was scanned: all of it is transparent.")
    marks = marks.moved(slide.shape, planes.shape)
    on_bone, on_other, *on_labels = (marks.take(marks.labels == label) for label in ids)

    glow = Glow.fit(planes, sample)
    dyes = Dyes.fit(glow, sample, on_labels)
    if _lie_in_the_dark(dyes, sample):
        glow = glow.inverted(sample)
        dyes = Dyes.fit(glow, sample, on_labels)
    glow = glow.taught(on_bone, on_other)

    crack, thinnest, hole, speck = (
        max(round(planes.pixels(size)), 3) for size in (_CRACK, _THINNEST, _HOLE, _SPECK)
    )
    halo = max(glow.halo, dyes.halo) + crack + thinnest + 2 * (hole + speck)
    table = np.array([roles.background, roles.bone, *ids[2:]], np.uint8)

    def compute(window: Window) -> Array:
        outer = window.grown(halo, planes.shape)
        light, scanned = planes.read(outer)
        lines = dyes.labels(light)
        solid = Bits.of(glow.score(light) > 0) | Bits.of(lines > 0).grown(1)
        bone = 1 + (~(~solid).opened(crack)).opened(thinnest).mask().view(np.uint8)
        repaint_small(bone == 1, False, hole**2, 2 * hole, 2, bone)
        repaint_small(bone == 2, True, speck**2, 2 * speck, 1, bone)
        out = table[(bone - 1) * (1 + lines)] * scanned
        return np.asarray(out[window.within(outer).slices])

    colours = len(dyes.colours)
    names = ("no fluorochrome label", "labels of one colour", "labels of two colours")
    source = "a photograph" if not slide.channels else ", ".join(c.name for c in slide.channels)
    return Found(
        LazyArray(planes.shape, np.dtype(np.uint8), compute, block=BLOCK),
        planes.pixel_size,
        ids if colours == 2 else ids[:3],
        tuple(_flags(glow, dyes, sample)),
        f"Fluorescence, from {source}: found {names[colours]}.",
    )


def _lie_in_the_dark(dyes: Dyes, sample: list[tuple[Array, Array]]) -> bool:
    """Whether what lies beside the labels is mostly not what glows. Labels are always in bone."""
    width = max(round(dyes.glow.planes.pixels(4)), 2)

    def beside(window: tuple[Array, Array]) -> Array:
        lines = Bits.of(dyes.labels(window[0]) > 0)
        flanks = lines.grown(3 * width) & ~lines.grown(2 * width)
        return np.asarray(dyes.glow.score(window[0])[flanks.mask() & window[1]])

    scores = np.concatenate(list(thread_map(beside, sample)))
    return bool(np.count_nonzero(scores < 0) > 0.62 * len(scores))


def _flags(glow: Glow, dyes: Dyes, sample: list[tuple[Array, Array]]) -> Iterator[Flag]:
    scores = np.concatenate([glow.score(light)[scanned] for light, scanned in sample])
    if np.count_nonzero(abs(scores) < 0.5) >= _UNCLEAR * np.count_nonzero(scores > 0):
        yield Flag(
            "bone-unclear",
            "Bone hardly stands out from the marrow, so its outline may be wrong. Dab some bone "
            "and some marrow, or correct the mask.",
        )
    if not len(dyes.colours):
        yield Flag(
            "no-labels",
            "No fluorochrome label was found. If there is one, dab it. If not, accept the slide.",
        )
    if glow.planes.pixel_size is not None and mean_side(glow.planes.pixel_size) > _COARSE:
        yield Flag(
            "labels-coarse",
            f"The pixels are over {_COARSE} µm, so labels that lie close together run into one. "
            "Use a higher magnification.",
        )

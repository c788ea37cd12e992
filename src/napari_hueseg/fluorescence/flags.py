"""Doubts about the bone and the labels of a fluorescence slide, from a sample of its windows."""

from collections.abc import Iterator

import numpy as np

from napari_hueseg.assays.fluorochromes.rays import DEEPEST
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.types import Array
from napari_hueseg.fluorescence.dyes import Dyes
from napari_hueseg.fluorescence.lines import Lines
from napari_hueseg.image.slide import mean_side
from napari_hueseg.measure.bits import Bits

#: With pixels larger than this many µm, two labels may run together.
_COARSE = 2.5
#: If pairs of one colour are usually under this many widths apart, too many have run together.
#: Under the second share of the lines, they are no pairs but lacunae and noise.
_CLOSE, _FEW_PAIRS = 1.7, 0.15
#: The outline is in doubt if more than this share of the labels' length is far from any surface.
_BURIED = 0.2
#: A label's light reaches this many of its widths. If under the second share of the bone lies
#: beyond that, the labels' light has been taken for the bone's.
_LIT_BY_LABEL, _LEAST_UNLABELLED = 1.5, 0.2


def outline_flags(
    dyes: Dyes, bones: list[Array], lines: list[Array], scanned: list[Array]
) -> Iterator[Flag]:
    """From each window's masks. Dabs cannot show that an unclear outline has become right."""
    deepest, areas = round(dyes.glow.planes.pixels(DEEPEST)), np.zeros(3)
    for is_bone, on_line, counts in zip(bones, lines, scanned, strict=True):
        by_label = Bits.of(on_line).grown(round(_LIT_BY_LABEL * dyes.width)).mask()
        by_marrow = Bits.of(~is_bone).grown(deepest).mask()
        masks = is_bone, is_bone & ~by_label, on_line & ~by_marrow
        areas += [np.count_nonzero(mask & counts) for mask in masks]
    bone, unlabelled, buried = areas
    if not dyes.glow.is_clear or unlabelled < _LEAST_UNLABELLED * bone:
        yield Flag(
            "bone-unclear",
            "Bone hardly stands out from the marrow, so its outline may be wrong. Dab some bone "
            "and some marrow, or correct the mask. Accept the slide once the outline is right.",
        )
    elif buried > _BURIED * sum(map(np.count_nonzero, lines)):
        yield Flag(
            "labels-buried",
            "Many labels lie far from any surface, so soft tissue may have been taken for bone. "
            "Dab some of it and some bone, or correct the mask. If it is right, accept the slide.",
        )


def label_flags(dyes: Dyes, traced: list[list[Lines]]) -> Iterator[Flag]:
    size = dyes.glow.planes.pixel_size
    if dyes.others:
        yield Flag(
            "third-label",
            "There are lines of a third colour, which were left out. If the wrong two were taken, "
            "dab the first label and the second. Otherwise accept the slide.",
        )
    if not len(dyes.colours):
        yield Flag(
            "no-labels",
            "No fluorochrome label was found. If there is one, dab it. If not, accept the slide.",
        )
    if len(dyes.colours) == 1:
        valleys = np.hstack([line.valley[line.height > 0] for (line,) in traced])
        apart = 2 * valleys[valleys > 0]
        if len(apart) > _FEW_PAIRS * len(valleys) and np.median(apart) < _CLOSE * dyes.width:
            yield Flag(
                "labels-close",
                "The labels have one colour and lie so close that many will have run together and "
                "counted as single. MAR is probably too high. Check the lines between them.",
            )
    if mean_side(size) > _COARSE:
        yield Flag(
            "labels-coarse",
            f"The pixels are over {_COARSE} µm, so labels that lie close together run into one. "
            "Use a higher magnification.",
        )

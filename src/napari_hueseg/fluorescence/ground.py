"""Telling a photograph of fluorescence, which has a dark ground, from brightfield."""

import numpy as np

from napari_hueseg.image.patches import spread_patches
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import Source

#: A pixel is lit from behind if all of its colours are above the first share of white, and is dark
#: if their mean is below the second.
_LIT, _DARK = 0.5, 0.33
#: Fluorescence has at most the first share of lit pixels, and at least the second of dark ones.
_MOST_LIT, _LEAST_DARK = 0.04, 0.7
#: Black that is this many pixels wide and has no noise is fill, or a ground that was cut off.
_FILL = 8
_PATCHES = 48


def is_fluorescence(slide: Slide) -> bool:
    """Whether a slide has named channels, or is a photograph on a dark ground.

    Von Kossa's black bone lies in marrow and glass that are lit from behind. Black fill around a
    scan is left out of the count.

    >>> from napari_hueseg.samples import bone_section, labelled_section
    >>> sections = labelled_section(size=256), bone_section("von_kossa", 256, bone_share=0.8)
    >>> [is_fluorescence(Slide([section.image])) for section in sections]
    [True, False]
    """
    from scipy import ndimage

    if slide.channels:
        return True
    source = Source.of(slide.levels[-1])
    patches, parts = spread_patches(source.shape), []
    for patch in patches[:: len(patches) // _PATCHES + 1]:
        rgb, valid = source.read(patch)
        seen = (
            ndimage.maximum_filter(ndimage.minimum_filter(rgb.any(axis=2) == 0, _FILL), _FILL) == 0
        )
        parts.append(rgb[::2, ::2][(seen if valid is None else seen & valid)[::2, ::2]])
    colours = np.vstack(parts) / 255
    lit, dark = colours.min(axis=1) > _LIT, colours.mean(axis=1) < _DARK
    return bool(lit.sum() < _MOST_LIT * len(colours) and dark.sum() > _LEAST_DARK * len(colours))

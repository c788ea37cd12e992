"""Telling a photograph of fluorescence, which has a dark ground, from brightfield."""

import numpy as np

from napari_hueseg.fluorescence.planes import black_areas
from napari_hueseg.image.patches import spread_patches
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import Source

#: The brightest colour is this quantile of the pixels, and counts as at least the second value.
_BRIGHTEST, _LEAST_WHITE = 0.998, 128
#: An area is lit from behind if it has this share of that brightness over this many pixels each
#: way, which is wider than a label.
_LIT, _BROAD = 0.55, 11
#: Fluorescence has at most the first share of such areas, and at least the second of pixels under
#: the third share of that brightness.
_MOST_LIT, _LEAST_DARK, _DARK = 0.04, 0.6, 0.4
_PATCHES = 24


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
        seen = ~black_areas(rgb.any(axis=2))
        grey = rgb.mean(axis=2, dtype=np.float32)
        broad = ndimage.grey_opening(ndimage.uniform_filter(grey, 3), _BROAD)
        parts.append(
            np.stack([rgb.max(axis=2), grey, broad])[:, seen if valid is None else seen & valid]
        )
    brightest, grey, broad = np.hstack(parts)
    if not len(grey):
        return False
    white = max(np.quantile(brightest, _BRIGHTEST), _LEAST_WHITE)
    return bool(
        np.mean(broad > _LIT * white) < _MOST_LIT and np.mean(grey < _DARK * white) > _LEAST_DARK
    )

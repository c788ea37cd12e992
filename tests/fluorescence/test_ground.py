import numpy as np
import pytest

from napari_hueseg import samples
from napari_hueseg.fluorescence.ground import is_fluorescence
from napari_hueseg.image.slide import Slide


def in_black_fill(image):
    return np.pad(image, ((300, 0), (200, 200), (0, 0)))


@pytest.mark.parametrize("stain", samples.STAINS)
def test_no_stain_is_fluorescence_however_dense_dim_or_filled(stain):
    image = samples.bone_section(stain, 256, bone_share=0.8).image
    for variant in (image, (image * 0.45).astype(np.uint8), in_black_fill(image)):
        assert not is_fluorescence(Slide([variant]))


@pytest.mark.parametrize("options", [{}, {"colours": 1, "noise": 12}])
def test_a_dark_ground_is(options):
    image = samples.labelled_section(1, 384, **options).image
    bright = (image * 2.0).clip(0, 255).astype(np.uint8)
    for variant in (image, in_black_fill(image), image.astype(np.uint16) * 257, bright):
        assert is_fluorescence(Slide([variant]))


def test_so_is_the_section_of_an_animal_with_no_label():
    assert is_fluorescence(Slide([samples.labelled_section(1, 384, labelled=0).image]))


def test_an_empty_picture_is_not():
    assert not is_fluorescence(Slide([np.zeros((50, 50, 3), np.uint8)]))

"""Uneven light."""

import dask.array as da
import numpy as np
import pytest
from scenes import dice
from section.spoiling import vignetted

from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import Source
from napari_hueseg.image.windows import whole
from napari_hueseg.samples import bone_section, bone_slide
from napari_hueseg.section.outline import find_section, survey

FIELD = bone_section(size=384).image
DARK = vignetted(FIELD)


def error(image, clean):
    """The largest relative error of the mean of a block."""
    side = len(image) // 8
    means = [a[..., :3].reshape(8, side, 8, side, 3).mean(axis=(1, 3, 4)) for a in (image, clean)]
    return np.abs(means[0] / means[1] - 1).max()


@pytest.mark.parametrize(
    "image", [DARK, vignetted(FIELD, 0.6, 4), FIELD * np.linspace(0.7, 1, 384)[:, None] / 255]
)
def test_the_light_is_evened(image):
    section = survey(Slide([image]))
    assert section.flags == ()
    assert error(section.evened(Source.of(image)).data, FIELD) < 0.04


def test_even_light_is_left_alone():
    source = Source.of(vignetted(FIELD, 0.94))
    assert survey(Slide([source.data])).evened(source) is source


def test_it_is_evened_at_any_resolution_and_lazily():
    section, half = survey(Slide([DARK])), DARK[::2, ::2]
    eager = section.evened(Source.of(half))
    lazy = section.evened(Source.of(da.from_array(half, chunks=(50, 70, 3))))
    assert error(eager.data, FIELD[::2, ::2]) < 0.04
    assert lazy.lazy
    assert np.array_equal(lazy.data[17:90, 33:150], eager.data[17:90, 33:150])


def test_transparent_and_masked_pixels_stay_so():
    image = np.dstack([DARK, np.full((384, 384), 255, np.uint8)])
    image[:10, :, 3], mask = 0, np.arange(384 * 384).reshape(384, 384) % 7 > 0
    valid = survey(Slide([DARK])).evened(Source.of(image, mask)).read(whole((384, 384))).valid
    assert np.array_equal(valid, mask & (image[..., 3] > 0))


def test_a_section_with_no_white_in_it_is_not_taken_for_shade():
    image, truth, _ = bone_slide("hue_only", size=384, shift=0)
    dark = vignetted(image)
    assert error(survey(Slide([dark])).evened(Source.of(dark)).data, image) < 0.05
    assert dice(find_section(dark), truth > 0) > 0.98


def test_dark_corners_that_fit_no_lamp_are_flagged():
    patches = np.random.default_rng(0).uniform(0.55, 1, (12, 12)).repeat(32, 0).repeat(32, 1)
    section = survey(Slide([(DARK * patches[..., None]).astype(np.uint8)]))
    assert "uneven-light" in [flag.code for flag in section.flags]
    assert section.light is None


ROWS, COLUMNS = (np.indices((384, 384)) - 191.5) / 192
SQUARED = (ROWS**2 + COLUMNS**2) / 2
SLOPE = 0.85 - 0.15 * COLUMNS


def light_of(shares, image=FIELD):
    return survey(Slide([(image * shares[..., None]).astype(np.uint8)])).light


def blocks(values):
    return values.repeat(32, axis=0).repeat(32, axis=1)


def unevenness(light, shares):
    evened = light.gain(np.arange(384.0), np.arange(384.0)) * shares
    return np.ptp(evened) / evened.mean()


def test_corners_that_are_brighter_than_the_middle_are_no_lamp():
    assert light_of(0.86 + 0.08 * SQUARED + 0.06 * COLUMNS) is None


def test_a_trough_across_the_picture_is_no_lamp():
    assert light_of(0.85 + 0.15 * COLUMNS**2 - 0.3 * ROWS**2) is None


def test_a_light_that_few_blocks_show_is_not_used():
    rng = np.random.default_rng(0)
    stain = blocks(np.where(rng.random((12, 12)) < 0.85, rng.uniform(0.55, 0.95, (12, 12)), 1))
    assert light_of(np.where(SQUARED < 0.545, stain, 1) * (1 - SQUARED / 2)) is None


def test_a_light_that_the_edges_do_not_show_is_not_used():
    stain = blocks(np.random.default_rng(0).uniform(0.5, 0.9, (12, 12)))
    assert light_of(np.where(SQUARED > 0.49, stain, 1) * SLOPE) is None


@pytest.mark.parametrize("seed", range(7))
def test_dark_corners_are_evened_over_patchy_stain(seed):
    stain, shares = blocks(np.random.default_rng(seed).uniform(0.85, 1, (12, 12))), 1 - SQUARED / 2
    assert unevenness(light_of(stain * shares), shares) < 0.15


def test_dark_corners_are_evened_with_a_single_gap_in_the_tissue():
    image = np.random.default_rng(0).integers(0, 9, (384, 384, 3)) + np.array([235, 120, 170])
    image[190:220, 190:220], shares = 240, 1 - SQUARED / 2
    assert unevenness(light_of(shares, image), shares) < 0.08


def test_the_light_of_one_picture_on_a_page_is_not_applied_to_another():
    page, field = np.full((500, 1000, 3), 243, np.uint8), bone_section(size=320).image
    page[90:410, 40:360], page[90:410, 640:960] = vignetted(field, 0.6), field
    section = survey(Slide([page]))
    assert (len(section.outline.geoms), section.light) == (2, None)


def test_the_correction_fades_in_and_does_not_jump():
    lights = [light_of(1 - fall * SQUARED) for fall in np.arange(0.06, 0.3, 0.01)]
    gains = [light.gain(np.zeros(1), np.zeros(1)).item() if light else 1 for light in lights]
    assert (gains[0], gains[-1]) == pytest.approx((1, 1 / 0.71), abs=0.04)
    assert np.abs(np.diff(gains)).max() < 0.06

"""A change that means nothing gives the same classes."""

import numpy as np
import pytest

import napari_hueseg as hs
from napari_hueseg.image.color import hsi
from napari_hueseg.image.lowpass import lowpass
from napari_hueseg.image.source import Source, Tile
from napari_hueseg.methods.colours import count_colours
from napari_hueseg.methods.hue_intensity.method import DEFAULT

METHODS = [hs.HueIntensity(), hs.HueIntensity(5), hs.LowFrequency(), hs.LowFrequency(8)]
SAMPLES = [hs.samples.stained_section, hs.samples.photograph]


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_mirroring_changes_nothing_and_a_crop_little(sample, method):
    image = sample()
    labels = hs.segment(image, method).labels
    np.testing.assert_array_equal(hs.segment(image[:, ::-1], method).labels, labels[:, ::-1])
    for part in (np.s_[1:], np.s_[:, 1:]):
        assert np.mean(hs.segment(image[part], method).labels == labels[part]) > 0.95


@pytest.mark.parametrize("method", METHODS[::2], ids=repr)
def test_mirroring_changes_nothing_in_an_image_that_is_sampled(method):
    image = np.tile(hs.samples.stained_section(), (4, 4, 1))[:, 77:]
    np.testing.assert_array_equal(method.fit(image).palette, method.fit(image[:, ::-1]).palette)


def test_the_census_equals_numpys(section):
    sample = count_colours([Source.of(section.image)], 1, DEFAULT, 3)
    smooth = np.moveaxis(lowpass(Tile(section.image), DEFAULT.lowpass), 2, 0).astype(float)
    rgb, counts = sample.colours
    np.testing.assert_allclose(rgb @ counts, smooth.sum(axis=(1, 2)), 1e-6)
    steps = [smooth[:, 4:] - smooth[:, :-4], smooth[..., 4:] - smooth[..., :-4]]
    intensity, *chroma = np.mean([(hsi.opponent(s) ** 2).mean(axis=(1, 2)) for s in steps], axis=0)
    np.testing.assert_allclose(sample.noise(), [intensity, *[np.mean(chroma)] * 2])


def test_noise_is_fitted_on_few_colours_with_the_same_mean():
    noise = np.random.default_rng(0).integers(0, 256, (600, 600, 3), np.uint8)
    sample = count_colours([Source.of(noise)], 1, DEFAULT, 3)
    assert len(sample.to_fit.counts) < 40_000 < len(sample.colours.counts)
    np.testing.assert_allclose(np.dot(*sample.to_fit), np.dot(*sample.colours), 1e-6)


def test_a_small_photograph_on_a_plain_ground_is_no_drawing():
    image = np.full((1000, 1000, 3), (30, 90, 200), np.uint8)
    image[500:506, 500:506] = hs.samples.photograph()[:60:10, :60:10]
    assert not count_colours([Source.of(image)], 1, DEFAULT, 3).steps.exact

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import RED, best_dice, stripes

import napari_hueseg as hs
from napari_hueseg.methods.hue_intensity import memberships, refinement
from napari_hueseg.methods.linear import Linear, rgb_labeller

seeds = st.integers(0, 10**6)


@given(seeds, st.integers(1, 6))
def test_memberships_sum_to_one_and_peak_at_their_centres(seed, count):
    rng = np.random.default_rng(seed)
    centres = np.sort(rng.uniform(0, 6, count))
    for grades in (memberships.intensity_memberships, memberships.hue_memberships):
        np.testing.assert_allclose(grades(rng.uniform(0, 6.28, 50), centres).sum(axis=0), 1, 1e-5)
        np.testing.assert_allclose(grades(centres, centres), np.eye(count), atol=1e-5)


@pytest.mark.parametrize("make", [hs.HueIntensity, hs.HueIntensity.as_published])
def test_hue_separates_what_intensity_cannot(make):
    image, truth, _ = hs.samples.bone_section("hue_only", 384)
    assert best_dice(hs.segment(image, make(2, "hue")).labels, truth == 1) > 0.97
    assert best_dice(hs.segment(image, make(2, "intensity")).labels, truth == 1) < 0.6


@pytest.mark.parametrize("stain", ["hue_only", "intensity_only"])
def test_the_default_trusts_the_channel_that_separates(stain):
    image, truth, _ = hs.samples.bone_section(stain, 384)
    result = hs.segment(image, hs.HueIntensity(2))
    assert best_dice(result.labels, truth == 1) > 0.97
    assert result.explanation.startswith(f"The classes follow {stain.split('_')[0]}")


def test_the_published_steps_look_at_single_pixels(section):
    order = np.random.default_rng(0).permutation(512 * 512)
    shuffled = section.image.reshape(-1, 3)[order].reshape(512, 512, 3)
    plain, mixed = (
        hs.segment(i, hs.HueIntensity.as_published()) for i in (section.image, shuffled)
    )
    np.testing.assert_array_equal(plain.labels.ravel()[order], mixed.labels.ravel())


@given(seeds, st.integers(1, 64))
def test_integer_scores_give_the_classifiers_labels(seed, count):
    rng = np.random.default_rng(seed)
    model = Linear.nearest(rng.uniform(0, 255, (count, 3)))
    rgb = rng.integers(0, 256, (50, 41, 3), np.uint8)
    expected = model.classify(rgb.reshape(-1, 3).T) + 1
    assert np.mean(rgb_labeller(model)(rgb).ravel() == expected) > 0.995


def test_the_tint_of_glass_takes_no_hue_centre():
    image, _ = stripes([RED, (200, 200, 40), (238, 240, 242)], [30, 30, 60], noise=1)
    centres = hs.HueIntensity(2, "hue").fit(image).fuzzy.hue_centres
    assert (np.cos(centres) > 0).all()


def test_the_channel_that_neighbours_agree_on_counts_up_to_four_times():
    noise = np.array([40.0, 1, 1])
    assert refinement.channel_weights(noise).tolist() == [1, 4, 4]
    assert refinement.channel_weights(41 - noise).tolist() == [1, 0.25, 0.25]

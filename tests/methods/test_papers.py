"""The papers' claims, and the exact steps against brute force and other libraries."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import GREEN, RED, WHITE, best_dice, stripes
from scipy import ndimage
from skimage.color import rgb2luv

import napari_hueseg as hs
from napari_hueseg.color import circle, hsi
from napari_hueseg.color.luv import to_luv
from napari_hueseg.methods import fuzzy, hue_peaks
from napari_hueseg.methods.exact import kmeans_circle, kmeans_line
from napari_hueseg.methods.low_frequency import sequential_clustering
from napari_hueseg.pixels.lowpass import lowpass
from napari_hueseg.pixels.majority import majority
from napari_hueseg.pixels.source import Tile

angles = st.floats(0, 6.28)
seeds = st.integers(0, 10**6)


@given(angles, angles, angles)
def test_hue_distance_is_a_metric_of_at_most_half_a_turn(a, b, c):
    assert 0 <= circle.distance(a, b) <= np.pi
    assert circle.distance(a, b) == pytest.approx(circle.distance(b, a))
    assert circle.distance(a, c) <= circle.distance(a, b) + circle.distance(b, c) + 1e-9


@given(angles, angles)
def test_the_midpoint_halves_the_interval(a, b):
    middle = circle.midpoint(a, b)
    assert circle.in_interval(middle, a, b)
    assert circle.distance(a, middle) == pytest.approx(circle.distance(a, b) / 2, abs=1e-9)
    assert circle.distance(b, middle) == pytest.approx(circle.distance(a, b) / 2, abs=1e-9)


@given(angles, seeds)
def test_directed_distances_to_the_centre_sum_to_zero(start, seed):
    rng = np.random.default_rng(seed)
    hues, weights = (start + np.sort(rng.uniform(0, 3, 9))) % circle.TURN, rng.uniform(1, 5, 9)
    centre = circle.centre(hues, weights, hues[0], hues[-1])
    assert weights @ circle.directed_distance(centre, hues) == pytest.approx(0, abs=1e-9)


def test_red_is_at_zero_and_magenta_at_five_thirds_pi():
    hue, _ = hsi.hue_saturation(np.array([[255.0, 0, 0], [255, 0, 255], [9, 9, 9]]).T)
    np.testing.assert_allclose(hue, [0, 5 * np.pi / 3, np.nan])


@given(seeds, st.floats(0.2, 1), st.floats(0, 40))
def test_hue_ignores_shading_and_highlights(seed, gain, lift):
    rgb = np.random.default_rng(seed).uniform(0, 200, (3, 20))
    hue, changed = hsi.hue_saturation(rgb)[0], hsi.hue_saturation(rgb * gain + lift)[0]
    assert circle.distance(hue, changed).max() < 1e-6


@given(seeds, st.integers(1, 4))
def test_kmeans_on_a_line_equals_brute_force(seed, count):
    rng = np.random.default_rng(seed)
    values, weights = np.sort(rng.uniform(0, 255, 9)), rng.uniform(0.1, 9, 9)

    def error(centres):
        return weights @ ((values[:, None] - centres) ** 2).min(axis=1)

    def means(cuts):
        return [np.average(values[p], weights=weights[p]) for p in np.split(np.arange(9), cuts)]

    least = min(error(means(cuts)) for cuts in itertools.combinations(range(1, 9), count - 1))
    assert error(kmeans_line(values, weights, count)) == pytest.approx(least)


@given(seeds, st.integers(1, 4))
def test_kmeans_on_the_circle_equals_brute_force(seed, count):
    rng = np.random.default_rng(seed)
    hues, weights = np.sort(rng.uniform(0, circle.TURN, 8)), rng.uniform(0.1, 9, 8)
    twice, both = np.r_[hues, hues + circle.TURN], np.tile(weights, 2)

    def error(centres):
        return weights @ (circle.distance(hues[:, None], centres) ** 2).min(axis=1)

    def means(cuts):
        arcs = itertools.pairwise([*cuts, cuts[0] + 8])
        return [np.average(twice[a:b], weights=both[a:b]) for a, b in arcs]

    least = min(error(means(cuts)) for cuts in itertools.combinations(range(8), count))
    assert error(kmeans_circle(hues, weights, count)) == pytest.approx(least)


@given(seeds, st.integers(1, 6))
def test_memberships_sum_to_one_and_peak_at_their_centres(seed, count):
    rng = np.random.default_rng(seed)
    centres = np.sort(rng.uniform(0, 6, count))
    for grades in (fuzzy.intensity_memberships, fuzzy.hue_memberships):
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
    assert result.explanation.startswith(f"{stain.split('_')[0].title()} carried most")


def test_the_published_steps_look_at_single_pixels(section):
    order = np.random.default_rng(0).permutation(512 * 512)
    shuffled = section.image.reshape(-1, 3)[order].reshape(512, 512, 3)
    plain, mixed = (
        hs.segment(i, hs.HueIntensity.as_published()) for i in (section.image, shuffled)
    )
    np.testing.assert_array_equal(plain.labels.ravel()[order], mixed.labels.ravel())


@given(seeds, st.integers(1, 30), st.integers(1, 30))
def test_the_lowpass_is_the_binomial_filter(seed, height, width):
    rgb = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    taps = np.array([1, 4, 6, 4, 1]) / 16
    expected = ndimage.convolve(rgb.astype(float), np.outer(taps, taps)[..., None], mode="nearest")
    np.testing.assert_array_equal(lowpass(Tile(rgb)), np.floor(expected + 0.5))


@given(seeds, st.integers(1, 20), st.integers(1, 20), st.integers(1, 7))
def test_the_majority_of_two_classes_is_the_median(seed, height, width, radius):
    labels = np.random.default_rng(seed).integers(1, 3, (height, width), np.uint8)
    median = ndimage.median_filter(labels, 2 * radius + 1, mode="nearest")
    np.testing.assert_array_equal(majority(labels, 2, radius), median)


def test_luv_equals_scikit_images():
    rgb = np.random.default_rng(0).integers(0, 256, (3, 999))
    np.testing.assert_allclose(to_luv(rgb), rgb2luv(rgb / 255, channel_axis=0), atol=0.02)


def test_peaks_under_the_level_are_dropped_and_broad_ones_get_wide_sectors():
    rng = np.random.default_rng(0)
    hues = np.radians(
        np.r_[rng.normal(40, 4, 40000), rng.normal(200, 8, 50000), rng.normal(300, 8, 900)]
    )
    peaks = hue_peaks.find_hue_peaks(hues, np.ones(len(hues)))
    np.testing.assert_allclose(np.degrees(peaks.hues), [40, 200], atol=1.5)
    assert peaks.apertures[0] < peaks.apertures[1]
    assert peaks.histogram[peaks.histogram >= peaks.level].sum() == pytest.approx(0.8, abs=0.02)


def test_sequential_clustering_starts_a_seed_past_25_and_not_within():
    def seeds_for(gap):
        return sequential_clustering(np.array([[30.0, 30], [20, 20 + gap]]), np.array([99.0, 1]))

    assert len(seeds_for(24)) == 1
    np.testing.assert_allclose(seeds_for(26), [[30, 20], [30, 46]])


def test_the_default_palette_keeps_the_rare_colour_and_the_grey_that_the_paper_drops():
    image, truth = stripes([(60, 110, 200), RED, (128, 128, 128)], [370, 10, 20])
    assert best_dice(hs.segment(image, hs.LowFrequency.as_published()).labels, truth == 1) < 0.7
    labels = hs.segment(image, hs.LowFrequency()).labels
    assert labels.max() == 3
    assert min(best_dice(labels, truth == band) for band in range(3)) > 0.98


@pytest.mark.parametrize("count", [1, 2, 12, 64])
def test_the_palette_has_the_size_asked_for(count):
    assert len(hs.segment(hs.samples.photograph(), hs.LowFrequency(count)).palette) == count


def test_the_palette_has_no_near_duplicates():
    luv = to_luv(hs.LowFrequency().fit(hs.samples.photograph()).palette.T).T
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(luv, 2)) > 8


def test_regions_merge_shading_but_keep_objects_apart():
    image, truth = stripes([GREEN, WHITE, GREEN], [150, 100, 150], height=400)
    shaded = (image * np.linspace(0.55, 1, 400)[:, None, None]).astype(np.uint8)
    result = hs.segment(shaded, hs.LowFrequency(8))
    regions = result.regions()
    assert result.regions(0).max() > 8
    assert regions.max() == 3
    assert min(best_dice(regions, truth == band) for band in range(3)) > 0.98


def test_compare_numbers_classes_alike_and_scores_them():
    image, truth, _ = hs.samples.bone_section("hue_only", 384)
    found = hs.compare(image, hs.HueIntensity(2), reference=truth)
    assert found.agreement["hue", "both"] == pytest.approx(
        np.mean(found.labels("hue") == found.labels("both"))
    )
    assert found.agreement["hue", "both"] > 0.97 > found.agreement["intensity", "hue"]
    assert found.dice["hue"][1] == pytest.approx(best_dice(found.labels("hue"), truth == 1))

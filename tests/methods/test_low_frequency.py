import itertools

import dask.array as da
import numpy as np
import pytest
from scenes import GREEN, RED, WHITE, best_dice, stripes

import napari_hueseg as hs
from napari_hueseg.image.color.luv import to_luv
from napari_hueseg.methods.low_frequency import hue_peaks
from napari_hueseg.methods.low_frequency.bisecting import split_while_apart
from napari_hueseg.methods.low_frequency.method import sequential_clustering
from napari_hueseg.methods.low_frequency.palette import polished, with_rare_colours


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


def test_splitting_parts_colours_past_the_gap_and_drops_dust():
    points, weights = np.array([[0.0, 19, 60, 200], [0, 0, 0, 0]]), np.array([30.0, 10, 9, 0.5])
    np.testing.assert_allclose(sorted(split_while_apart(points, weights, 20, 1)[:, 0]), [4.75, 60])
    assert len(split_while_apart(points, weights, 18, 0.1)) == 4


def test_the_blur_along_an_edge_gets_no_colour_but_a_band_of_it_does():
    soft, _ = stripes([RED, (120, 95, 80), GREEN], [60, 2, 60])
    band, _ = stripes([RED, (120, 95, 80), GREEN], [200, 16, 200])
    for image, count in ((soft, 2), (soft.swapaxes(0, 1), 2), (band, 3)):
        assert len(hs.LowFrequency().fit(image).palette) == count


@pytest.mark.parametrize(("pixels", "count"), [(5, 1), (20, 2)])
def test_a_distinct_colour_is_added_unless_it_is_dust(pixels, count):
    luv, counts = np.array([[50.0, 50], [0, 90], [0, 0]]), np.array([10_000.0, pixels])
    assert len(with_rare_colours(luv.T[:1], luv, counts, 25)) == count


def test_fine_stripes_over_much_of_the_image_are_no_blur():
    image, _ = stripes([RED, (120, 95, 80), GREEN, (120, 95, 80)] * 12, [6, 2, 6, 2] * 12)
    assert len(hs.LowFrequency().fit(image).palette) > 2


def test_the_tint_of_greys_makes_no_hue_peak():
    image, _ = stripes([(200, 202, 200), (90, 90, 92), RED], [90, 90, 20], noise=1)
    assert len(hs.LowFrequency().fit(image).peaks.hues) == 1


def test_regions_of_a_slide_are_refused_at_once():
    model = hs.LowFrequency().fit(stripes([RED, GREEN], [9, 9])[0])
    with pytest.raises(hs.HuesegError, match="coarser level"):
        hs.segment(da.zeros((10_001, 10_000, 3), dtype=np.uint8), model).regions()


@pytest.mark.parametrize(("gap", "count"), [(9, 1), (11, 2)])
def test_near_copies_merge(gap, count):
    luv = np.array([[50, 50 + gap], [0, 0], [0, 0]], np.float32)
    assert len(polished(luv.T, luv, np.ones(2), None)) == count

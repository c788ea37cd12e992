import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scenes import stripes
from scipy import ndimage

from napari_hueseg.image.lowpass import KEEP_EDGES, lowpass
from napari_hueseg.image.majority import majority
from napari_hueseg.image.source import Tile

seeds = st.integers(0, 10**6)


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


@given(seeds)
def test_chosen_rows_equal_those_of_the_whole_filter(seed):
    rng = np.random.default_rng(seed)
    tile = Tile(rng.integers(0, 256, (20, 9, 3), np.uint8), rng.random((20, 9)) < 0.9)
    rows = np.flatnonzero(rng.random(20) < 0.5)
    np.testing.assert_array_equal(lowpass(tile, 16, rows), lowpass(tile, 16)[rows])


def test_the_limited_lowpass_makes_no_grey_line_along_an_edge():
    edge, _ = stripes([(0, 0, 0), (255, 255, 255)], [9, 9], noise=0)
    assert np.abs(lowpass(Tile(edge), KEEP_EDGES) - edge.astype(int)).max() == 16


@given(seeds, st.floats(0.3, 1))
def test_invalid_pixels_get_no_weight(seed, share):
    rng = np.random.default_rng(seed)
    rgb, valid = rng.integers(0, 256, (7, 300, 3), np.uint8), rng.random((7, 300)) < share
    taps = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1])[..., None]
    sums, weights = (
        ndimage.convolve(part * valid[..., None], taps, mode="nearest") for part in (rgb * 1.0, 1.0)
    )
    expected = np.floor(sums[valid] / weights[valid] + 0.5)
    np.testing.assert_array_equal(lowpass(Tile(rgb, valid))[valid], expected)

"""Which pixels a fit counts."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from napari_hueseg.image import rows
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.lowpass import lowpass
from napari_hueseg.image.source import Source, Tile

IMAGE = np.random.default_rng(0).integers(0, 256, (301, 200, 3), np.uint8)


def colours(image, count, mask=None):
    found = rows.sample_rows(Source.of(image, mask), count, 16, None)
    packed = np.concatenate([part.colours.ravel() for part in found])
    return rows.unpacked(packed[packed != rows.INVALID]).T


@example(1802, 15)
@given(st.integers(1, 2000), st.integers(0, 300))
def test_the_rows_are_enough_and_symmetric(height, thinning):
    chosen = rows.chosen_rows(height, thinning)
    assert len(chosen) >= max(height // max(thinning, 1) - 4, 1)
    assert np.abs(height - 1 - chosen[::-1] - chosen).max() <= 1


@pytest.mark.parametrize("copy", [np.asarray, lambda a: a / 255, lambda a: da.from_array(a, 70)])
@pytest.mark.parametrize("thinning", [1, 2, 9])
def test_rows_are_filtered_as_in_the_whole_image(copy, thinning):
    expected = lowpass(Tile(IMAGE), 16)[rows.chosen_rows(301, thinning)].reshape(-1, 3)
    np.testing.assert_array_equal(colours(copy(IMAGE), 301 * 200 // thinning), expected)


@pytest.mark.parametrize("as_mask", [False, True])
@pytest.mark.parametrize("limit", [rows.READ_WHOLE, 1000])
def test_a_speck_between_the_rows_is_found(monkeypatch, as_mask, limit):
    monkeypatch.setattr(rows, "READ_WHOLE", limit)
    mask = np.zeros((301, 200), np.uint8)
    mask[7:9, 50:55] = 255
    found = colours(IMAGE, 2000, mask) if as_mask else colours(np.dstack([IMAGE, mask]), 2000)
    assert len(found) == 10


def test_a_slide_is_read_only_in_patches_inside_its_mask():
    read = []

    def pixels(window):
        read.append(window)
        return IMAGE[: window.shape[0], :1].repeat(window.shape[1], axis=1)

    slide = LazyArray((9000, 9000), IMAGE.dtype, pixels, (3,))
    mask = LazyArray((9000, 9000), np.dtype(bool), lambda w: np.full(w.shape, w.top >= 4096))
    assert len(colours(slide, 10**5, mask)) >= 10**5
    assert min(window.top for window in read) >= 4096
    assert sum(np.prod(window.shape) for window in read) <= 1 << 24

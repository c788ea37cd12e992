import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import block_reduce

from napari_hueseg.classify.spots import BRIGHT, DARK, KINDS, LINES, SKEW, spots_of


def shapes(plane, side):
    out = np.empty((KINDS, len(plane) // side, plane.shape[1] // side), np.float32)
    spots_of(plane.astype(np.float32), side, 0, out)
    return out


@given(st.sampled_from([1, 2, 4]), st.integers(1, 6), st.integers(1, 6))
def test_they_are_the_curvatures_of_the_smoothed_plane(side, rows, columns):
    plane = np.random.default_rng(rows).uniform(0, 255, (side * rows, side * columns))

    def filtered(values, down, across):
        return ndimage.correlate(values, np.outer(down, across), mode="nearest")

    smooth = filtered(plane, [1, 2, 1], [1, 2, 1]) / 16
    xx, yy = filtered(smooth, [0, 1, 0], [1, -2, 1]), filtered(smooth, [1, -2, 1], [0, 1, 0])
    xy = filtered(smooth, [-1, 0, 1], [-1, 0, 1]) / 4
    low, high = np.linalg.eigvalsh(np.array([[xx, xy], [xy, yy]]).T).T
    detail = plane - smooth
    expected = np.array([low.clip(0), (-high).clip(0), (high - low) / 2, detail * abs(detail)])
    np.testing.assert_allclose(
        shapes(plane, side), block_reduce(expected, (1, side, side), np.mean), atol=0.02
    )


@pytest.mark.parametrize(("sign", "spot", "other"), [(-1, DARK, BRIGHT), (1, BRIGHT, DARK)])
def test_dots_are_spots_and_streaks_are_not(sign, spot, other):
    dots, streaks = np.zeros((2, 32, 32))
    dots[4::8, 4::8] = streaks[4::8] = 80 * sign
    of_dots, of_streaks = (shapes(128 + plane, 4).mean(axis=(1, 2)) for plane in (dots, streaks))
    assert of_dots[spot] > 2 * of_dots[other]
    assert of_dots[SKEW] * sign > 0
    assert of_streaks[spot] < 0.01 * of_streaks[LINES]

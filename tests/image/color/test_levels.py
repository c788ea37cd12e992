import numpy as np
import pytest

from napari_hueseg.image.color.levels import find_white, to_rgb8


@pytest.mark.parametrize(
    ("top", "dtype", "white"),
    [(200, "u2", 255), (900, "u2", 1023), (4000, "i4", 4095), (1.2, "f4", 1), (270, "f8", 255)],
)
def test_white_is_the_least_usual_depth_and_hot_pixels_do_not_count(top, dtype, white):
    assert find_white(np.r_[np.linspace(0, top, 5000), 60000].astype(dtype)) == white


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_only_a_wholly_transparent_pixel_is_left_out(dtype):
    pixels = np.array([[[9, 9, 9, 0], [9, 9, 9, 1]]], dtype)
    assert to_rgb8(pixels, np.iinfo(dtype).max)[1].tolist() == [[False, True]]
    assert to_rgb8(pixels[:, 1:], np.iinfo(dtype).max)[1] is None

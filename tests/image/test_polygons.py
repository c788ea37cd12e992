import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from napari_hueseg.image.polygons import Roi, area_of


@given(st.integers(0, 10**6))
def test_any_window_of_a_mask_has_the_pixels_whose_centres_are_inside(seed):
    rng = np.random.default_rng(seed)
    area = area_of(shapely.Polygon(rng.uniform(-20, 100, (9, 2))))
    y, x = np.indices((30, 40)) * 2 + 1
    expected = shapely.contains_xy(area, x, y)
    top, left = rng.integers(0, 25, 2)
    mask = Roi("", area).mask((60, 80), (30, 40))
    np.testing.assert_array_equal(mask[top:, left : left + 15], expected[top:, left : left + 15])
    np.testing.assert_array_equal(mask[...], expected)

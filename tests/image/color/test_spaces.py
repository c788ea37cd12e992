import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import rgb2luv

from napari_hueseg.image.color import circle, hsi
from napari_hueseg.image.color.luv import to_luv

seeds = st.integers(0, 10**6)


def test_red_is_at_zero_and_magenta_at_five_thirds_pi():
    hue, _ = hsi.hue_saturation(np.array([[255.0, 0, 0], [255, 0, 255], [9, 9, 9]]).T)
    np.testing.assert_allclose(hue, [0, 5 * np.pi / 3, np.nan])


@given(seeds, st.floats(0.2, 1), st.floats(0, 40))
def test_hue_ignores_shading_and_highlights(seed, gain, lift):
    rgb = np.random.default_rng(seed).uniform(0, 200, (3, 20))
    hue, changed = hsi.hue_saturation(rgb)[0], hsi.hue_saturation(rgb * gain + lift)[0]
    assert circle.distance(hue, changed).max() < 1e-6


def test_luv_equals_scikit_images():
    rgb = np.random.default_rng(0).integers(0, 256, (3, 999))
    np.testing.assert_allclose(to_luv(rgb), rgb2luv(rgb / 255, channel_axis=0), atol=0.02)

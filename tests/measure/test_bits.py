import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_hueseg.measure.bits import Bits

SQUARE, CROSS = np.ones((3, 3)), ndimage.generate_binary_structure(2, 1)


@given(st.integers(0, 999), st.sampled_from([1, 63, 64, 65, 200]), st.integers(0, 4))
def test_growing_and_shrinking_agree_with_scipy(seed, width, radius):
    mask = expected = np.random.default_rng(seed).random((20, width)) < 0.02
    for step in range(radius):
        expected = ndimage.binary_dilation(expected, CROSS if step % 2 else SQUARE)
    np.testing.assert_array_equal(Bits.of(mask).grown(radius).mask(), expected)
    np.testing.assert_array_equal(Bits.of(~mask).shrunk(radius).mask(), ~expected)


@given(st.integers(1, 8), st.integers(1, 8), st.booleans())
def test_opening_keeps_exactly_the_bars_that_are_wide_enough(diameter, width, upright):
    bar = np.zeros((130, 130), bool)
    bar[60 : 60 + width] = True
    bar = bar.T if upright else bar
    np.testing.assert_array_equal(Bits.of(bar).opened(diameter).mask(), bar & (width >= diameter))

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_hueseg.image.color import circle

seeds = st.integers(0, 10**6)
angles = st.floats(0, 6.28)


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

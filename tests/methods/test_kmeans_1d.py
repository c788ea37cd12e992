import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_hueseg.image.color import circle
from napari_hueseg.methods.hue_intensity.kmeans_1d import kmeans_circle, kmeans_line

seeds = st.integers(0, 10**6)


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

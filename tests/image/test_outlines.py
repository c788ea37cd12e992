import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import napari_hueseg as hs
from napari_hueseg.image import outlines as tracing
from napari_hueseg.image.outlines import outlines
from napari_hueseg.image.polygons import Roi


def check_outlines(labels):
    traced = dict(outlines(labels, (1, 1)))
    assert list(traced) == [label for label in np.unique(labels) if label]
    for label, area in traced.items():
        assert area.is_valid, shapely.is_valid_reason(area)
        assert area.area == (labels == label).sum()
        np.testing.assert_array_equal(
            Roi("", area).mask(labels.shape, labels.shape), labels == label
        )
    return traced


@given(st.integers(0, 10**6), st.floats(0.1, 0.9), st.integers(1, 3))
def test_outlines_of_noise_are_valid_and_exact(seed, density, classes):
    rng = np.random.default_rng(seed)
    check_outlines(
        rng.integers(1, classes + 1, (30, 40), np.uint8) * (rng.random((30, 40)) < density)
    )


def test_outlines_of_a_checkerboard_a_pixel_and_an_island_in_a_ring():
    assert len(check_outlines((np.indices((6, 6)).sum(axis=0) % 2).astype(np.uint8))[1].geoms) == 18
    assert check_outlines(np.ones((1, 1), np.uint8))[1].bounds == (0, 0, 1, 1)
    assert check_outlines(np.zeros((3, 3), np.uint8)) == {}
    ring, island = check_outlines(np.pad(np.pad([[1]], 1), 1, constant_values=1).astype("u1"))[
        1
    ].geoms
    assert (len(ring.interiors), island.area) == (1, 1)


def test_a_disc_across_four_tiles_is_one_object(monkeypatch):
    disc = (np.hypot(*np.indices((64, 64)) - 32) < 20).astype(np.uint8)
    untiled = check_outlines(disc)[1]
    monkeypatch.setattr(tracing, "BLOCK", (64, 32))
    assert len(untiled.geoms) == 1
    assert check_outlines(disc)[1].equals_exact(untiled, 0)


def test_too_many_corners_are_refused(monkeypatch):
    monkeypatch.setattr(tracing, "MAX_CORNERS", 4)
    check_outlines(np.array([[1, 0, 0]], np.uint8))
    with pytest.raises(hs.HuesegError, match="corners"):
        check_outlines(np.array([[1, 0, 1]], np.uint8))

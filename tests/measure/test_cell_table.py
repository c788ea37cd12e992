from dataclasses import astuple

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.measure.cells import CellClick, Cells

#: A round cell of radius 10, and one of 40 by 10 that points down and to the right.
FOUND = Cells(
    np.array([20.0, 100]),
    np.array([20.0, 100]),
    np.array([1, 2], np.uint8),
    np.full(2, np.pi * 100),
    np.array([1.0, 4]),
    np.array([0, np.pi / 4]),
    np.ones(2),
)


def test_a_click_removes_the_cell_under_it_or_adds_one():
    assert FOUND.edited([FOUND.click(112, 112, 1)]).label.tolist() == [1]
    more = FOUND.edited([FOUND.click(112, 88, 1)])
    assert more.label.tolist() == [1, 2, 1]
    assert np.isnan(more.area[2])
    assert more.semi_axes()[2] == pytest.approx([10, 10])


def test_clicks_stay_true_when_the_cells_are_found_anew():
    clicks = [CellClick(x=22, y=21, label=2), CellClick(x=300, y=300, label=0)]
    assert Cells().edited(clicks).label.tolist() == [2]
    assert FOUND.edited(clicks).label.tolist() == [2, 2]
    assert FOUND.label.tolist() == [1, 2]


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60), st.integers(1, 3)), max_size=12))
def test_every_click_changes_the_count_by_one(places):
    clicks, shown = [], FOUND
    for place in places:
        clicks.append(shown.click(*place))
        before, shown = len(shown), FOUND.edited(clicks)
        assert len(shown) - before == (1 if clicks[-1].label else -1)


def test_outlines_have_the_cells_area_and_direction():
    outlines = shapely.polygons(FOUND.outlines(64))
    assert shapely.area(outlines) == pytest.approx(FOUND.area, rel=0.01)
    assert shapely.contains_xy(outlines[1], 112, [112, 88]).tolist() == [True, False]


def test_saving_and_loading(tmp_path):
    FOUND.save(path := tmp_path / "cells")
    np.testing.assert_equal(astuple(Cells.load(path)), astuple(FOUND))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(HuesegError, match="Cannot read cells"):
        Cells.load(path)

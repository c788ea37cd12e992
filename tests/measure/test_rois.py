import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError
from shapely import affinity

import napari_hueseg as hs
from napari_hueseg.measure.rois import Band, Box, Inset, RoiRule

SIZE = (0.5, 2.0)
LEVEL = shapely.LineString([(0, 100), (300, 100)])


def drawn(shape):
    return affinity.scale(shape, 1 / SIZE[1], 1 / SIZE[0], origin=(0, 0))


def in_micrometres(shape):
    return affinity.scale(shape, SIZE[1], SIZE[0], origin=(0, 0))


@given(st.floats(-70, 70), st.booleans())
def test_a_band_at_any_angle_whichever_way_the_line_was_drawn(degrees, backwards):
    line = affinity.rotate(shapely.LineString([(0, 0), (400, 0), (1000, 0)]), degrees)
    rule = Band(distance=200, length=700)
    band = in_micrometres(rule.area(drawn(line.reverse() if backwards else line), SIZE))
    assert (band.area, band.distance(line)) == pytest.approx((700_000, 200))
    assert band.centroid.y > line.centroid.y


@pytest.mark.parametrize(
    ("side", "bounds"),
    [
        ("above", (0, -30, 50, -10)),
        ("below", (0, 10, 50, 30)),
        ("left", (-30, 0, -10, 50)),
        ("right", (10, 0, 30, 50)),
    ],
)
def test_each_side(side, bounds):
    line = shapely.LineString([(0, 0), (50, 0) if side in ("above", "below") else (0, 50)])
    assert Band(distance=10, length=20, side=side, unit="px").area(line, 7).bounds == bounds


def test_a_band_follows_a_wavy_plate_and_stays_inside_the_cortex():
    x = np.linspace(0, 2000, 200)
    plate = shapely.LineString(np.stack([x, 150 * np.sin(x * np.pi / 500)], 1))
    rule, cortex = Band(distance=0, length=900, inset=100), shapely.box(300, -999, 1500, 5000)
    band = rule.area(drawn(plate), SIZE, drawn(cortex))
    assert band.is_valid and len(band.geoms) == 1
    assert in_micrometres(band).area == pytest.approx(1000 * 900)


def test_a_line_that_doubles_back_keeps_its_distance():
    line = shapely.LineString([(0, 0), (60, 0), (40, 30), (100, 0)])
    band = Band(distance=20, length=50).area(line, 1)
    assert shapely.contains_xy(band, 50, [35, 50]).tolist() == [False, True]


def test_an_inset_and_a_box_with_oblong_pixels():
    inner = Inset(distance=100).area(drawn(shapely.Point(0, 0).buffer(500, 64)), SIZE)
    assert in_micrometres(inner).area == pytest.approx(np.pi * 400**2, rel=0.001)
    box = Box(width=400, height=100).area(shapely.Point(500, 500), SIZE)
    assert box.bounds == (400, 400, 600, 600)


def test_an_outline_that_crosses_itself_keeps_both_loops():
    bow = shapely.Polygon([(0, 0), (100, 100), (100, 0), (0, 100)])
    assert len(Inset(distance=5).area(bow, 1).geoms) == 2


def test_rules_survive_json():
    rules = [Band(distance=1, length=2, side="left"), Inset(distance=3), Box(width=4, height=5)]
    adapter = TypeAdapter(list[RoiRule])
    assert adapter.validate_json(adapter.dump_json(rules)) == rules
    with pytest.raises(ValidationError):
        Band(distance=-1, length=2)


@pytest.mark.parametrize(
    ("rule", "arguments", "cause"),
    [
        (Band(distance=1, length=1), (LEVEL, None), "pixel size"),
        (Band(distance=1, length=1, side="left"), (LEVEL, 1), "above or below"),
        (Band(distance=1, length=1), (LEVEL.envelope.buffer(1), 1), "two ends"),
        (Band(distance=1, length=1), (shapely.LineString([(1, 1), (1, 1)]), 1), "two ends"),
        (Band(distance=1, length=1, inset=1), (LEVEL, 1), "needs an outline"),
        (Band(distance=1, length=1), (LEVEL, 1, shapely.box(0, 0, 9, 9)), "outside the outline"),
        (Inset(distance=5), (shapely.box(0, 0, 9, 9), 1), "smaller inset"),
        (Inset(distance=5), (LEVEL, 1), "Draw a polygon"),
        (Box(width=1, height=1), (shapely.Point(), 1), "Mark its centre"),
    ],
)
def test_what_cannot_give_an_area_says_why(rule, arguments, cause):
    with pytest.raises(hs.HuesegError, match=cause):
        rule.area(*arguments)

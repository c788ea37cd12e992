import dask.array as da
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from skimage import measure

import napari_hueseg as hs
from napari_hueseg.image.polygons import Roi
from napari_hueseg.measure import objects
from napari_hueseg.measure.objects import measure_objects


def noise(seed, shape=(40, 50)):
    rng = np.random.default_rng(seed)
    return rng.random(shape) < rng.uniform(0.05, 0.6)


@pytest.mark.parametrize("seed", range(5))
def test_they_agree_with_regionprops(seed):
    mask, size = noise(seed), (2.0, 0.5 + seed)
    regions = measure.regionprops(measure.label(mask), spacing=size)
    for found, region in zip(measure_objects(mask, size), regions, strict=True):
        top, left, bottom, right = region.bbox
        expected = {"area": region.area, "diameter": region.equivalent_diameter_area}
        expected |= {"length": region.axis_major_length, "width": region.axis_minor_length}
        expected |= {"y": region.centroid[0] / size[0], "x": region.centroid[1] / size[1]}
        expected |= {"top": top, "left": left, "bottom": bottom, "right": right}
        expected["cut"] = top == 0 or left == 0 or bottom == 40 or right == 50
        assert found == pytest.approx(expected, abs=1e-4)


@given(st.floats(0, np.pi), st.floats(20, 50))
def test_an_ellipse_with_oblong_pixels(angle, half):
    y, x = np.ogrid[-80:80:0.5, -80:80:0.8]
    u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    (found,) = measure_objects(np.hypot(u / 70, v / half) < 1, (0.5, 0.8))
    assert [found[key] for key in ("area", "diameter", "length", "width")] == pytest.approx(
        [np.pi * 70 * half, 2 * np.sqrt(70 * half), 140, 2 * half], rel=0.01
    )


@pytest.mark.parametrize("seed", range(12))
def test_objects_are_whole_across_tiles(seed, small_blocks):
    mask = noise(seed)
    roi = [None, Roi("", shapely.Point(25, 20).buffer(17)), noise(seed + 99)][seed % 3]
    untiled = measure_objects(mask, 2, roi)
    small_blocks((3 + seed, 7))
    assert measure_objects(da.from_array(mask, 50), 2, roi) == untiled


def test_a_roi_cuts_only_what_goes_on_beyond_it():
    mask = np.zeros((40, 40), np.uint8)
    mask[5:10, 15:25] = mask[15:20, 15:20] = mask[30:35, 30:35] = 255
    found = measure_objects(mask, roi=Roi("", shapely.box(0, 0, 40, 80)), base=(80, 80))
    assert [(one["area"], one["cut"]) for one in found] == [(25, True), (25, False)]


def test_no_objects_too_many_and_bad_input(monkeypatch):
    assert measure_objects(np.zeros((4, 4))) == measure_objects(np.zeros((0, 4))) == []
    with pytest.raises(hs.HuesegError, match="several non-zero"):
        measure_objects(np.arange(9).reshape(3, 3))
    monkeypatch.setattr(objects, "MAX_OBJECTS", 3)
    with pytest.raises(hs.HuesegError, match="over 3 objects"):
        measure_objects([[1, 0, 1, 0, 1, 0, 1]])

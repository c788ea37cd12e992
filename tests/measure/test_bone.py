import dask.array as da
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import napari_hueseg as hs
from napari_hueseg.measure import masks
from napari_hueseg.pixels.polygons import Roi

Y, X = np.indices((400, 400)) + 0.5


def bars():
    return (X % 100 > 40) & (X % 100 < 60)


def test_the_known_answer():
    found = hs.measure_bone(bars(), pixel_size=5)
    expected = {"T.Ar": 4, "B.Ar": 0.8, "Ma.Ar": 3.2, "B.Pm": 16, "B.Ar/T.Ar": 20}
    expected |= {"B.Pm/T.Ar": 4, "B.Pm/B.Ar": 20}
    assert found == pytest.approx(expected | {"Tb.Wi": 100, "Tb.N": 2, "Tb.Sp": 400})
    assert (found.units["B.Ar"], found.units["Tb.N"]) == ("mm²", "1/mm")


def test_obliquity_adds_values_in_three_dimensions_and_changes_none():
    added = {"Tb.Th": 80, "Tb.N 3D": 2.5, "Tb.Sp 3D": 320, "BS/TV": 5, "BS/BV": 25, "k": 1.25}
    found = hs.measure_bone(bars(), 5, obliquity=1.25)
    assert found == pytest.approx(hs.measure_bone(bars(), 5) | added)


def test_without_a_pixel_size_it_says_pixels():
    found = hs.measure_bone(bars())
    assert (found["B.Ar"], found.units["B.Ar"], found.calibrated) == (32000, "px²", False)


@given(st.floats(15, 180), st.floats(0, 1), st.floats(0, 1))
def test_discs_and_rings(radius, dy, dx):
    r = np.hypot(Y - 200 - dy, X - 200 - dx)
    assert hs.measure_bone(r < radius)["B.Ar"] == (r < radius).sum()
    assert hs.measure_bone(r < radius)["B.Pm"] == pytest.approx(2 * np.pi * radius, rel=0.01)
    ring = hs.measure_bone((r > radius) & (r < radius + 9))
    assert ring["B.Pm"] == pytest.approx(2 * np.pi * (2 * radius + 9), rel=0.01)


@given(st.floats(0, np.pi), st.floats(2, 60))
def test_plates_at_any_angle_cut_by_a_roi(angle, width):
    across = (X - 200.2) * np.cos(angle) + (Y - 200.3) * np.sin(angle)
    found = hs.measure_bone(np.abs(across) < width / 2, roi=np.hypot(Y - 200, X - 200) < 180)
    assert found["B.Pm"] == pytest.approx(4 * np.sqrt(180**2 - width**2 / 4), rel=0.01)


def test_a_polygon_roi_cuts_a_disc_without_adding_surface():
    half = Roi("half", shapely.box(0, 0, 200, 400))
    found = hs.measure_bone(np.hypot(Y - 200, X - 200) < 100, roi=half)
    assert found["T.Ar"] == 200 * 400
    assert found["B.Pm"] == pytest.approx(np.pi * 100, rel=0.01)


def test_pixels_need_not_be_square():
    found = hs.measure_bone(np.hypot((Y - 200) * 0.5, (X - 200) * 0.25) < 40, (0.5, 0.25))
    assert found["B.Pm"] * 1000 == pytest.approx(2 * np.pi * 40, rel=0.01)
    assert found["T.Ar"] * 1e6 == pytest.approx(400 * 400 / 8)


def test_a_seam_one_pixel_wide():
    found = hs.measure_bone((X > 100) & (X < 200), 2, osteoid=(X > 200) & (X < 201))
    assert [found[key] for key in ("O.Wi", "O.Pm", "B.Pm")] == pytest.approx([2, 0.8, 1.6])
    assert found["O.Ar/B.Ar"] == pytest.approx(100 / 101)


def test_tiles_change_no_index(section, monkeypatch):
    bone, seams = section.truth == 1, section.truth == 2
    untiled = hs.measure_bone(bone, 2, osteoid=seams)
    monkeypatch.setattr(masks, "BLOCK", (61, 97))
    assert hs.measure_bone(da.from_array(bone, 100), 2, osteoid=seams) == untiled


def test_no_bone_gives_zero_areas_and_no_widths():
    found = hs.measure_bone(np.zeros((9, 9), bool), 1)
    assert found["B.Ar"] == found["Tb.N"] == 0
    assert np.isnan(found["Tb.Wi"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.arange(9).reshape(3, 3),), "several non-zero"),
        ((np.ones((3, 3, 3)),), "shape"),
        ((np.ones((3, 3)), -1), "pixel size"),
        ((np.ones((3, 3)), 1, np.ones((4, 3))), "roi must have"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(hs.HuesegError, match=cause):
        hs.measure_bone(*arguments)

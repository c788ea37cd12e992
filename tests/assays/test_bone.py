import dask.array as da
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import napari_hueseg as hs
from napari_hueseg.assays.indices import default_keys
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import indices_of, measure, methods_sentences, pooled
from napari_hueseg.core.roles import roles_by_name
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.polygons import Roi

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


@pytest.mark.parametrize("roi", [None, Roi("disc", shapely.Point(250, 260).buffer(200))])
def test_tiles_change_no_index(section, small_blocks, roi):
    bone, options = section.truth == 1, {"osteoid": section.truth == 2, "thickness": True}
    untiled = hs.measure_bone(bone, (2, 2.3), roi, **options)
    small_blocks()
    assert hs.measure_bone(da.from_array(bone, 100), (2, 2.3), roi, **options) == untiled


def lined_disc():
    """Bone of radius 100, with osteoid on a quarter, cells on a sixth, and other all around."""
    radius, turn = np.hypot(Y - 200, X - 200), np.arctan2(Y - 200, X - 200) / (2 * np.pi) % 1
    seam = (radius > 90) & (radius < 100) & (turn < 1 / 4)
    cells = (radius < 108) & (turn > 0.4) & (turn < 0.4 + 1 / 6)
    return np.select([seam, radius < 100, cells], [2, 1, 3], 4).astype(np.uint8)


LINED = ("bone", "osteoid", "TRAP", "other"), ("bone", "osteoid", "none", "background")
PLAIN = ("bone", "other"), ("bone", "background")


def test_the_shares_of_the_surface():
    found = measure(AssayInput(lined_disc(), *LINED, 2), 1.25)
    around, seam = 0.4 * np.pi, np.pi * (0.2**2 - 0.18**2) / 4
    expected = {"O.Pm/B.Pm": 25, "Md.Pm": 0.75 * around, "Md.Ar": np.pi * 0.2**2 - seam}
    expected |= {"contact of TRAP": 100 / 6, "O.Ar": seam, "O.Wi": 19, "O.Th": 19 / 1.25}
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=0.01)
    assert [key for key in found if key.startswith("contact")] == ["contact of TRAP"]


def test_without_bone_there_are_only_areas():
    found = measure(AssayInput(lined_disc(), "abcd", ["none"] * 4, 5), 1.2)
    assert not found.flags and not methods_sentences([found.sums], 1.2)
    assert list(found) == ["T.Ar", *(f"{k} of {n}" for n in "abcd" for k in ("area", "share"))]
    assert sum(found[f"share of {name}"] for name in "abcd") == pytest.approx(100)


def test_without_bone_the_classes_share_what_is_not_background():
    labels = np.tile(np.repeat([1, 2, 3], [10, 30, 60]), (9, 1)).astype(np.uint8)
    roles = {"a": "none", "b": "none", "other": "background"}
    found = measure(AssayInput(labels, list(roles), list(roles.values())))
    shown = {key: found[key] for key in default_keys(found, roles)}
    assert shown == pytest.approx({"foreground share of a": 25, "foreground share of b": 75})
    assert found["share of a"] == pytest.approx(10)


def test_an_unscanned_area_is_neither_tissue_nor_surface():
    labels = (2 - bars()).astype(np.uint8)
    labels[100:300] = 0
    found = measure(AssayInput(labels, *PLAIN, 5))
    assert [found[key] for key in ("T.Ar", "B.Ar", "B.Pm")] == pytest.approx([2, 0.4, 8])


def test_pooled_halves_give_the_whole():
    labels, options = lined_disc(), {"thickness": [1, 3]}
    labels[:20, :300] = 1
    halves = [measure(AssayInput(labels, *LINED, 2, roi, **options)) for roi in (X < 150, X > 150)]
    entire = measure(AssayInput(labels, *LINED, 2, **options), 1.2)
    assert pooled(halves, 1.2) == pytest.approx(entire, rel=0.005)
    assert indices_of(entire.sums, True, 1.2) == entire


def test_cartilage_is_neither_marrow_nor_a_surface_of_bone():
    labels = np.tile(np.repeat([3, 1, 2], [50, 20, 30]), (100, 1)).astype(np.uint8)
    names = "bone", "Cartilage", "marrow"
    found = measure(AssayInput(labels, names, roles_by_name(names), 10))
    assert [found[key] for key in ("T.Ar", "Ma.Ar", "B.Pm")] == pytest.approx([1, 0.5, 1])


def test_no_class_becomes_the_background_unless_it_is_named_so():
    assert roles_by_name(["collagen", "tumour"]) == ("none", "none")
    assert roles_by_name(["marrow", "bone", "Other"]) == ("none", "bone", "background")


def test_pooling_divides_each_index_by_what_it_was_scored_on():
    lined = measure(AssayInput(lined_disc(), *LINED, 2))
    unlined = measure(AssayInput((4 - 3 * bars()).astype(np.uint8), *LINED, 2, present={1, 4}))
    assert "O.Ar" not in unlined and "share of TRAP" not in unlined
    both = pooled([lined, unlined])
    assert both["B.Pm"] == pytest.approx(lined["B.Pm"] + unlined["B.Pm"])
    for key in ("O.Pm/B.Pm", "O.Ar/B.Ar", "Md.Pm", "share of TRAP", "contact of TRAP"):
        assert both[key] == lined[key]
    assert pooled([pooled([lined]), unlined]) == both


def test_pooling_refuses_mixed_units():
    plain = hs.measure_bone(bars(), 5)
    with pytest.raises(hs.HuesegError, match="pixel size"):
        pooled([plain, hs.measure_bone(bars())])


def test_only_the_blocks_of_the_roi_are_read():
    read = []

    def compute(window):
        read.append(window)
        return np.full(window.shape, 2, np.uint8)

    labels = LazyArray((100_000, 100_000), np.dtype(np.uint8), compute)
    corners = shapely.box(0, 0, 100, 100) | shapely.box(20_000, 9000, 20_100, 9100)
    assert measure(AssayInput(labels, *PLAIN, None, Roi("", corners)))["T.Ar"] == 20_000
    assert sum(np.prod(window.shape) for window in read) < 30_000


def test_options_that_cannot_be_met():
    with pytest.raises(hs.HuesegError, match="from 1 to 4, not 5"):
        AssayInput(lined_disc(), *LINED, 2, thickness=[5])
    with pytest.raises(hs.HuesegError, match="role of bone"):
        AssayInput(lined_disc(), "abcd", ["none"] * 4, 2, cortex=True)
    with pytest.raises(hs.HuesegError, match="obliquity"):
        hs.measure_bone(bars(), obliquity=0.5)


def test_no_bone_gives_zero_areas_and_no_widths():
    found = hs.measure_bone(np.zeros((9, 9), bool), 1)
    assert found["B.Ar"] == found["Tb.N"] == 0
    assert np.isnan(found["Tb.Wi"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.arange(9).reshape(3, 3),), "several non-zero"),
        ((np.ones((3, 3, 3)),), "shape"),
        ((np.full((3, 3), "a"),), "numbers"),
        ((np.ones((3, 3)), -1), "pixel size"),
        ((np.ones((3, 3)), 1, np.ones((4, 3))), "roi must have"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(hs.HuesegError, match=cause):
        hs.measure_bone(*arguments)

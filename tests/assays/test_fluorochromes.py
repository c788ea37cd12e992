import dask.array as da
import numpy as np
import pytest

import napari_hueseg as hs
from napari_hueseg.assays.fluorochromes import rays
from napari_hueseg.assays.fluorochromes.assay import label_distances
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import measure, methods_sentences, pooled


def disc(pixel_size=(1, 1)):
    """Bone of radius 250 µm, with labels at 232 over a third and at 244 over two thirds."""
    y, x = np.ogrid[-280.2 : 280 : pixel_size[0], -280.3 : 280 : pixel_size[1]]
    radius, turn = np.hypot(y, x), np.arctan2(y, x) / (2 * np.pi) % 1
    first, second = abs(radius - 232) < 1.5, abs(radius - 244) < 1.5
    return radius < 250, first & (turn < 1 / 3), second & (turn < 2 / 3)


def plate(width, first, second):
    """A plate across the picture, with labels 2 pixels wide around these depths from its top."""
    depth = np.arange(-20, width + 20)[:, None] + np.full(200, 0.5)
    masks = [(abs(depth[..., None] - np.array(at)) < 1).any(axis=-1) for at in (first, second)]
    return (depth > 0) & (depth < width), *masks


@pytest.mark.parametrize("one_colour", [False, True])
@pytest.mark.parametrize("pixel_size", [(1, 1), (0.5, 0.5), (2, 2), (0.7, 1.4)])
def test_the_known_answer(pixel_size, one_colour):
    bone, first, second = disc(pixel_size)
    labels = first | second if one_colour else (first, second)
    found = hs.measure_bone(bone, pixel_size, fluorochromes=labels, interval=6, obliquity=1.25)
    third = 0.5 * np.pi / 3
    expected = {"M.Pm/B.Pm": 50, "MAR": 2, "BFR/B.Pm": 1, "Ir.L.Wi": 12, "MAR 3D": 1.6}
    expected |= {"BFR/BS": 0.8, "sL.Pm": third, "dL.Pm": third}
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=0.01)
    assert found.units["MAR"] == "µm/day" and not found.flags
    assert found["B.Ar"] == hs.measure_bone(bone, pixel_size)["B.Ar"]


@pytest.mark.parametrize("one_colour", [False, True])
@pytest.mark.parametrize(
    ("width", "first", "second", "mineralising", "distance"),
    [
        (50, [16, 32], [4, 46], 100, 13),  # both sides double, the inner labels near each other
        (40, [24], [10], 50, 14),  # the inner label lies past the middle
        (30, [25], [5], 50, np.nan),  # a single label on each side
        (36, [20], [4, 32], 75, 12),  # double on one side and single on the other
        (190, [110], [40, 165], 75, 55),  # the far side, beyond the deepest label, has the pair
        (60, [], [], 0, np.nan),
    ],
)
def test_each_side_of_a_trabecula_keeps_its_labels(
    width, first, second, mineralising, distance, one_colour
):
    bone, *masks = plate(width, first, second)
    found = hs.measure_bone(bone, 1, fluorochromes=[np.any(masks, 0)] if one_colour else masks)
    assert found["M.Pm/B.Pm"] == pytest.approx(mineralising)
    assert found["Ir.L.Wi"] == pytest.approx(distance, nan_ok=True, abs=0.1)


def test_two_colours_may_overlap():
    bone, *masks = plate(80, [7], [6])
    assert hs.measure_bone(bone, 1, fluorochromes=masks)["Ir.L.Wi"] == pytest.approx(1)


def test_a_label_counts_on_the_bone_s_edge_but_not_in_the_marrow():
    bone, first, second = plate(80, [10, 95], [0])
    found = hs.measure_bone(bone, 1, fluorochromes=(first, second))
    assert [found[key] for key in ("B.Pm", "dL.Pm", "sL.Pm")] == pytest.approx([0.4, 0.2, 0])


def test_with_no_double_label_mar_is_empty_and_the_methods_say_so():
    bone, first, second = disc()
    found = hs.measure_bone(bone, 1, fluorochromes=(first & False, second), interval=6)
    assert found["dL.Pm"] == 0 and np.isnan([found["MAR"], found["BFR/B.Pm"]]).all()
    assert "was 6 days. With no double label" in methods_sentences([found.sums], None)[-1]


def test_it_says_what_is_missing():
    bone, *masks = disc()
    found = hs.measure_bone(bone, fluorochromes=masks)
    assert [flag.code for flag in found.flags] == ["no-pixel-size", "no-interval"]
    assert "MAR" not in found and found.units["Ir.L.Wi"] == "px"


@pytest.mark.parametrize(
    ("first", "second", "present", "expected"),
    [
        ([5, 17], [], (1, 2, 3), []),
        ([5, 17], [], (1, 2, 3, 4), ["labels-unequal"]),
        ([5], [10], (1, 2, 3, 4), []),
    ],
)
def test_doubts_about_the_colours(first, second, present, expected):
    bone, *masks = plate(80, first, second)
    labels = np.select([*masks, bone], [3, 4, 1], 2).astype(np.uint8)
    roles = "bone", "background", "first label", "second label"
    found = measure(AssayInput(labels, "abcd", roles, 1, present=present, interval=6))
    assert [flag.code for flag in found.flags] == expected


def test_a_rough_surface_does_not_lengthen_the_distance():
    bone, *masks = plate(80, [30], [15])
    y, x = np.indices(bone.shape)
    bone &= y > 25 + 5 * np.sin(x / 7)
    assert hs.measure_bone(bone, 1, fluorochromes=masks)["Ir.L.Wi"] == pytest.approx(15, rel=0.005)


def test_tiles_change_nothing(monkeypatch, small_blocks):
    bone, *masks = disc()
    roi = np.indices(bone.shape)[1] > 150
    whole = hs.measure_bone(bone, 4, roi, fluorochromes=masks, interval=6)
    small_blocks()
    monkeypatch.setattr(rays, "_TILE", 90)
    lazy = [da.from_array(mask, 300) for mask in (bone, *masks)]
    tiled = hs.measure_bone(lazy[0], 4, roi, fluorochromes=lazy[1:], interval=6)
    assert tiled == pytest.approx(whole, rel=1e-9)


def test_the_lines_to_draw_join_the_labels_middles():
    bone, first, second = disc()
    labels = np.select([first, second, bone], [3, 4, 1], 2).astype(np.uint8)
    roles = "bone", "background", "first label", "second label"
    given = AssayInput(labels, "abcd", roles, 1, base=(2 * 561, 2 * 561), interval=6)
    radii = np.linalg.norm(label_distances(given) / 2 - (280.8, 280.7), axis=-1)
    assert len(radii) > 50 and abs(radii - (244, 232)).max() < 1.5
    assert measure(given)["MAR"] == pytest.approx(2, rel=0.01)


def test_brightfield_and_fluorescence_meet_in_one_row():
    bone, *masks = disc()
    labelled = hs.measure_bone(bone, 1, fluorochromes=masks, interval=6)
    slab, seam, _ = plate(100, [1, 3, 5, 7], [])
    stained = hs.measure_bone(slab, 1, osteoid=seam)
    animal = pooled([labelled, stained], 1.25)
    assert {key: animal[key] for key in stained} == stained
    assert animal["M.Pm/B.Pm"] == labelled["M.Pm/B.Pm"]
    expected = {"Aj.AR": 2, "Aj.AR 3D": 1.6, "Mlt": 4}
    assert {key: animal[key] for key in expected} == pytest.approx(expected, rel=0.01)


def test_each_surface_of_a_cortex_has_its_own_rates():
    y, x = np.ogrid[-320:320, -320:320]
    radius = np.hypot(y, x)
    first = (abs(radius - 275) < 1.5) | (abs(radius - 165) < 1.5) & (x > 0)
    second = (abs(radius - 295) < 1.5) | (abs(radius - 155) < 1.5)
    bone = (radius > 150) & (radius < 300)
    found = hs.measure_bone(bone, 1, cortex=True, fluorochromes=(first, second), interval=5)
    expected = {"Ps.M.Pm/B.Pm": 100, "Ps.MAR": 4, "Ec.M.Pm/B.Pm": 75, "Ec.BFR/B.Pm": 1.5}
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fluorochromes": [np.ones((9, 9))] * 3}, "each of the two labels"),
        ({"fluorochromes": np.ones((9, 8))}, "shape of the mask"),
        ({"fluorochromes": np.arange(81).reshape(9, 9)}, "several non-zero"),
        ({"fluorochromes": np.eye(9), "interval": 0}, "positive number of days"),
        ({"interval": 6}, "Pass fluorochromes"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(hs.HuesegError, match=cause):
        hs.measure_bone(np.eye(9), 1, **options)


def test_a_line_seen_through_a_short_break_in_the_inner_label_is_no_pair():
    bone, first, second = plate(200, [20, 70], [8])
    first[20 + 15 : 20 + 25, 100:105] = False
    found = hs.measure_bone(bone, 1, fluorochromes=(first, second))
    assert found["Ir.L.Wi"] == pytest.approx(12, abs=0.1)

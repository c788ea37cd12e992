import dask.array as da
import numpy as np
import pytest
import shapely

import napari_hueseg as hs
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import measure
from napari_hueseg.image.polygons import Roi


def shaft(pixel_size=(2, 2)):
    """A ring from 250 to 400 µm with twelve pores of radius 25 µm, and each pixel's radius."""
    y, x = np.ogrid[-450 : 450 : pixel_size[0], -450 : 450 : pixel_size[1]]
    radius = np.hypot(y, x)
    bone = (radius > 250) & (radius < 400)
    for angle in np.arange(12) * np.pi / 6 + 0.3:
        bone &= np.hypot(y - 325 * np.sin(angle), x - 325 * np.cos(angle)) > 25
    return bone, radius


AREA, PORES = np.pi * (0.4**2 - 0.25**2), 12 * np.pi * 0.025**2


@pytest.mark.parametrize("pixel_size", [(2, 2), (1.5, 3)])
@pytest.mark.parametrize(("inner", "outer"), [(250, 400), (200, 430), (-1, 999)])
def test_a_ring_with_pores_however_loosely_it_is_outlined(pixel_size, inner, outer):
    bone, radius = shaft(pixel_size)
    found = hs.measure_bone(bone, pixel_size, (radius > inner) & (radius < outer), cortex=True)
    assert [found["Ct.Ar"], found["Ct.Po"]] == pytest.approx([AREA, 100 * PORES / AREA], rel=0.01)
    assert found["Ct.Wi"] == pytest.approx(150, rel=0.03)


def test_a_roi_that_cuts_a_pore_counts_its_share(small_blocks):
    y, x = np.indices((200, 700))
    slab = (np.abs(y - 99.5) < 40) & (np.hypot(y - 100, x - 350) > 15)
    slab &= np.hypot(y - 100, x - 600) > 15
    slab[90:96, :20] = False  # open to the frame, so it may be anything
    roi = x < 355
    box = Roi("", shapely.box(0, 0, 355, 200))
    found = hs.measure_bone(slab, None, roi, cortex=True)
    pore = (np.hypot(y - 100, x - 350) <= 15) & roi
    assert found["Ct.Ar"] == 80 * 355 - 120
    assert found["Ct.Po"] == pytest.approx(100 * pore.sum() / found["Ct.Ar"])
    small_blocks((50, 70))
    assert hs.measure_bone(da.from_array(slab, 99), None, box, cortex=True) == found


def test_holes_that_are_unscanned_or_centred_outside_the_roi_are_no_pores():
    labels = np.full((100, 300), 2, np.uint8)
    labels[20:80] = 1
    labels[45:55, 40:50], labels[45:55, 195:215] = 0, 2
    roi = np.indices(labels.shape)[1] < 200
    assert measure(AssayInput(labels, "ab", ("bone", "none"), 1, roi, cortex=True))["Ct.Po"] == 0


def test_a_pore_that_meets_the_marrow_only_at_a_corner_is_enclosed():
    bone = np.pad(np.ones((40, 40), bool), 5)
    bone[5, 5] = bone[6:8, 6:8] = False
    assert hs.measure_bone(bone, cortex=True)["Ct.Po"] == pytest.approx(400 / 1599)


def test_no_cortex_unless_asked_and_no_number_without_bone():
    assert "Ct.Ar" not in hs.measure_bone(shaft()[0], 2)
    found = hs.measure_bone(np.zeros((9, 9)), 2, cortex=True)
    assert found["Ct.Ar"] == 0 and np.isnan(found["Ct.Wi"])


@pytest.mark.parametrize("crack", [0, 12])
@pytest.mark.parametrize(("inner", "outer"), [(220, 430), (-1, 999)])
def test_a_cross_section_has_two_surfaces_and_no_trabecular_indices(crack, inner, outer):
    bone, radius = shaft()
    bone[225 : 225 + crack // 2, :225] = False
    bone[200:230, 200:210] = bone[5:20, 5:20] = True  # a trabecula, and a chip outside
    found = hs.measure_bone(
        bone, 2, (radius > inner) & (radius < outer), cortex=True, obliquity=1.2
    )
    expected = {"Tt.Ar": np.pi * 0.4**2, "Ma.Ar": np.pi * 0.25**2}
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=0.01)
    expected = {"Ps.Pm": 0.8 * np.pi, "Ec.Pm": 0.5 * np.pi}
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=0.02)
    assert not [key for key in found if key.startswith(("Tb.", "BS/")) or "/T.Ar" in key]


def test_a_ring_larger_than_its_copy():
    radius = np.hypot(*np.ogrid[-900:900, -900:900])
    found = hs.measure_bone((radius > 760) & (radius < 800), 1, cortex=True)
    expected = {"Tt.Ar": np.pi * 0.8**2, "Ps.Pm": 1.6 * np.pi, "Ec.Pm": 1.52 * np.pi}
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=0.01)


def test_part_of_a_cortex_has_no_total_area():
    found = hs.measure_bone(shaft()[0][:200], 2, cortex=True)
    assert "Ct.Wi" in found and not {"Tt.Ar", "Ps.Pm", "Ec.Pm", "Ma.Ar"} & set(found)

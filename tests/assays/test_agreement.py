import dask.array as da
import numpy as np
import pytest
import shapely

import napari_hueseg as hs
from napari_hueseg.assays.agreement import agreement, bland_altman
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.image.polygons import Roi

CLASSES = ("other", "bone", "osteoid"), ("background", "bone", "osteoid")


def stripes(labels, widths):
    return np.tile(np.repeat(labels, widths), (100, 1)).astype(np.uint8)


LABELS = stripes([1, 2, 3, 1], [20, 30, 10, 140])
MASK = stripes([0, 1, 0], [30, 20, 150])


@pytest.mark.parametrize("tracing", [MASK, MASK > 0, MASK * 255, da.from_array(MASK * 1.0, 30)])
def test_a_mask_is_bone_with_its_osteoid(tracing):
    found = agreement(AssayInput(LABELS, *CLASSES, 10), tracing, obliquity=1.25)
    assert found.dice == {"bone": pytest.approx(2 * 20 / 60)}
    assert found.traced == pytest.approx(hs.measure_bone(MASK, 10, obliquity=1.25))
    expected = {"B.Ar": 0.2, "B.Ar/T.Ar": 10, "B.Pm": 0, "Tb.Wi": 200, "Tb.Th": 160}
    assert {key: found.differences[key] for key in expected} == pytest.approx(expected)


def test_labels_are_compared_class_by_class():
    found = agreement(AssayInput(LABELS, *CLASSES, 10), stripes([0, 2, 3, 0], [20, 35, 5, 140]))
    assert found.dice == pytest.approx({"bone": 1, "osteoid": 2 / 3})
    assert [found.differences[key] for key in ("O.Wi", "area of bone")] == pytest.approx(
        [50, -0.05]
    )


@pytest.mark.parametrize("pixel_size", [10, None])
@pytest.mark.parametrize("roi", [Roi("", shapely.box(0, 0, 160, 200)), LABELS * 0 + 1])
def test_a_finer_tracing_in_a_roi_of_a_partly_scanned_slide(pixel_size, roi):
    labels = LABELS.copy()
    labels[:10] = 0
    finer = np.kron(LABELS > 1, np.ones((4, 4), bool))
    found = agreement(AssayInput(labels, *CLASSES, pixel_size, roi, (400, 800)), finer)
    assert found.dice == {"bone": 1}
    assert found.differences == pytest.approx(dict.fromkeys(found.differences, 0))
    assert found.traced.units == {key: found.ours.units[key] for key in found.traced}


def test_dice_is_taken_within_the_roi():
    assert agreement(AssayInput(LABELS, *CLASSES, 1, MASK), MASK).dice == {"bone": 1}


def test_a_tracing_gets_no_clean_up():
    tracing = MASK.copy()
    tracing[50, 40] = 0
    assert agreement(AssayInput(LABELS, *CLASSES, None), tracing).traced["B.Ar"] == 1999


def test_with_no_bone_a_mask_is_the_first_class():
    found = agreement(AssayInput(2 - MASK, ("nuclei", "other"), ("none", "background"), None), MASK)
    assert (found.dice, found.differences["area of nuclei"]) == ({"nuclei": 1}, 0)


@pytest.mark.parametrize(
    ("tracing", "cause"),
    [(MASK.T, "same field"), (LABELS * 7, "the value 7"), (np.zeros((100, 200, 3)), "shape")],
)
def test_a_tracing_of_something_else_is_refused(tracing, cause):
    with pytest.raises(hs.HuesegError, match=cause):
        agreement(AssayInput(LABELS, *CLASSES, 1), tracing)


def test_bland_altman():
    found = bland_altman([12, 20, np.nan, 34], [10, 20, 5, 30])
    assert (found.means.tolist(), found.differences.tolist()) == ([11, 20, 32], [2, 0, 4])
    assert found[2:4] == (2, 2) and np.isnan(found.upper)
    many = bland_altman([1, 3] * 5, [0] * 10)
    assert (many.lower, many.upper) == pytest.approx(2 + np.array([-1.96, 1.96]) * np.sqrt(10 / 9))
    assert bland_altman([3], [1]).bias == 2 and np.isnan(bland_altman([3], [1]).upper)
    assert np.isnan(bland_altman([], []).bias)
    with pytest.raises(hs.HuesegError, match="pair up"):
        bland_altman([1], [])

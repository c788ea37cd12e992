import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import napari_hueseg as hs
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import measure
from napari_hueseg.core.roles import roles_by_name
from napari_hueseg.image.distance import depth_of
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.measure import thickness
from napari_hueseg.measure.thickness import local_thickness, thickness_histogram, thickness_map

SIZES = st.sampled_from([(1, 1), (0.5, 1), (1, 0.7), (1, 0.25)])


def plane(pixel_size, shift=0.0):
    """Micrometres from the middle of a field 300 µm across."""
    return [
        (np.arange(round(300 / side)) * side - 150 + shift)[axis]
        for side, axis in zip(pixel_size, (np.s_[:, None], np.s_[None]), strict=True)
    ]


def blobs(seed, shape=(150, 170), scale=7):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), scale) > 0


@given(SIZES, st.floats(0, np.pi), st.floats(35, 90), st.floats(0, 1))
def test_plates_at_any_angle(pixel_size, angle, width, shift):
    y, x = plane(pixel_size, shift)
    plate = np.abs(x * np.cos(angle) + y * np.sin(angle)) < width / 2
    found = local_thickness(plate, pixel_size)
    assert found[plate & (np.hypot(y, x) < 100)].mean() == pytest.approx(width, rel=0.03)
    assert not found[~plate].any()


@given(SIZES, st.floats(16, 90), st.floats(0, 1))
def test_discs_and_rings(pixel_size, width, shift):
    radius = np.hypot(*plane(pixel_size, shift))
    for shape in (radius < width / 2, np.abs(radius - 95) < width / 2):
        assert local_thickness(shape, pixel_size)[shape].mean() == pytest.approx(width, rel=0.03)


@pytest.mark.parametrize("width", [1, 2, 3, 4, 7, 20, 21])
def test_upright_plates_are_exact_up_to_the_frame(width):
    plate = np.zeros((60, 70), bool)
    plate[:, 9 : 9 + width] = True
    np.testing.assert_array_equal(local_thickness(plate, 3), plate * width * 3)
    np.testing.assert_array_equal(local_thickness(plate.T, (3, 1)), plate.T * width * 3)


@given(st.integers(0, 999), SIZES)
def test_depth_agrees_with_scipy(seed, sides):
    mask = blobs(seed, (50, 60), seed % 5)
    expected = ndimage.distance_transform_edt(mask, sides)
    np.testing.assert_allclose(depth_of(mask, *map(float, sides), 5.0), expected.clip(0, 5), 1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_trying_every_disc(seed):
    mask, (y, x) = blobs(seed, (110, 110)), np.ogrid[:110, :110]
    depth, expected = ndimage.distance_transform_edt(mask), np.zeros(mask.shape)
    for row, column in np.argwhere(mask):
        disc = np.hypot(y - row, x - column) < depth[row, column]
        expected = np.maximum(expected, 2 * depth[row, column] * disc)
    found, expected = local_thickness(mask)[mask], expected[mask]
    assert found.mean() == pytest.approx(expected.mean(), rel=0.03)
    assert np.mean(np.abs(found - expected) < 2) > 0.9


@pytest.mark.parametrize("seed", range(6))
def test_tiled_equals_untiled(seed, small_blocks):
    mask, size = blobs(seed, scale=2 + 2 * seed), [None, (1, 2.5)][seed % 2]
    untiled = local_thickness(mask, size)
    small_blocks((23, 31))
    lazy = local_thickness(da.from_array(mask, 50), size)
    assert isinstance(lazy, da.Array)
    np.testing.assert_array_equal(lazy, untiled)


@pytest.mark.parametrize("radius", [4.6, 7.2, 10.5, 19.5])
def test_a_single_row_sees_all_of_the_disc_that_covers_it(radius, monkeypatch):
    monkeypatch.setattr(thickness, "FIRST_HALO", 1)
    monkeypatch.setattr(thickness, "MAX_RADIUS", 20)
    y, x = np.indices((100, 100))
    disc = np.hypot(y - 50.3, x - 50.2) < radius
    for mask in (disc, disc | (np.abs(x - 50) < 2), np.abs(y - 50) < radius):
        rows = [thickness_map(mask)[row] for row in range(25, 75)]
        np.testing.assert_array_equal(rows, local_thickness(mask)[25:75])


def test_a_window_of_a_slide_reads_little():
    read = []

    def compute(window):
        read.append(np.prod(window.shape))
        return np.broadcast_to(np.arange(window.left, window.right) % 100 < 40, window.shape)

    slide = LazyArray((200_000, 200_000), np.dtype(bool), compute)
    assert thickness_map(slide)[9000:9100, 9000:9100].max() == 40
    assert sum(read) < 10**6


def test_what_is_too_thick_to_measure_gets_no_number(monkeypatch, small_blocks):
    assert np.isnan(local_thickness(np.ones((5, 5)))).all()
    monkeypatch.setattr(thickness, "MAX_RADIUS", 20)
    y, x = np.indices((150, 200))
    large, small = np.hypot(y - 70, x - 60) < 45, np.hypot(y - 70, x - 160) < 15
    untiled = local_thickness(large | small)
    assert np.isnan(untiled[large]).mean() > 0.99
    assert untiled[small].mean() == pytest.approx(30, rel=0.03)
    assert np.isnan(hs.measure_bone(large | small, thickness=True)["thickness of bone"])
    small_blocks((23, 31))
    np.testing.assert_array_equal(local_thickness(large | small), untiled)


def two_plates():
    """Bone 20 wide with 10 of osteoid, marrow with a stripe of another class, and bone 60 wide."""
    return np.tile(np.repeat([4, 1, 2, 4, 3, 4, 1, 4], [5, 20, 10, 20, 5, 25, 60, 5]), (90, 1))


def test_the_table_has_the_mean_and_sd_of_a_class_within_the_roi():
    labels, names = two_plates().astype(np.uint8), ("bone", "osteoid", "x", "marrow")
    strip = np.zeros(labels.shape, bool)
    strip[40:45, 5:115] = True  # thinner than any plate, and over 30 pixels of each
    found = measure(
        AssayInput(labels, names, roles_by_name(names), 2, strip, thickness=[1, 2, 3, 4])
    )
    assert [found[f"thickness of {name}"] for name in names] == pytest.approx([90, 20, 10, 100])
    assert [found[f"thickness SD of {name}"] for name in names] == pytest.approx([30, 0, 0, 0])


def test_the_histogram_shares_out_the_area():
    found = thickness_histogram(local_thickness(two_plates() == 1, 2), 2)
    assert len(found.edges) == len(found.areas) + 1 <= 51
    assert found.edges[:-1][found.areas > 0].tolist() == [40, 120]
    assert found.areas[found.areas > 0].tolist() == [90 * 20 * 4, 90 * 60 * 4]
    assert thickness_histogram(np.zeros((4, 4))).areas.sum() == 0


def test_bad_input_names_its_cause():
    with pytest.raises(hs.HuesegError, match="several non-zero"):
        local_thickness(two_plates())
    with pytest.raises(hs.HuesegError, match="shape"):
        local_thickness(np.ones((3, 3, 3)))
    assert local_thickness(np.zeros((0, 4))).shape == (0, 4)

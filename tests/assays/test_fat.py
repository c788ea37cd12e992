import dask.array as da
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree

from napari_hueseg.assays.cells.fat import CELL, NO_CELL, RIM, fat_cell_map, fat_cells
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import measure, pooled
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.source import Source

Y, X = np.indices((300, 400)) + 0.3


def disc(y, x, radius):
    return np.hypot(Y - y, X - x) < radius


def diameters(mask, pixel_size=1):
    return [cell["diameter"] for cell in fat_cells(mask, pixel_size)]


def measured(labels, roles, pixel_size, roi=None, **options):
    return measure(AssayInput(labels, "abc"[: len(roles)], roles, pixel_size, roi, **options))


def crowd(seed):
    """Cells of many sizes on a jittered grid, many of which touch."""
    rng = np.random.default_rng(seed)
    centres = np.argwhere(np.ones((8, 11))) * 40 + rng.uniform(-6, 6, (88, 2))
    return np.any([disc(y, x, rng.uniform(12, 23)) for y, x in centres], axis=0)


@pytest.mark.parametrize("pixel_size", [(1, 1), (0.5, 1.2)])
def test_the_known_answer(pixel_size):
    y, x = np.ogrid[0 : 300 : pixel_size[0], 0 : 600 : pixel_size[1]]
    fat = np.any([np.hypot(y - 150.3, x - c) < r for c, r in ((80, 30), (200, 40), (330, 50))], 0)
    fat |= (np.abs(y - 260) < 12) & (np.abs(x - 200) < 100)  # a tear
    labels = np.select([fat, x + 0 * y >= 480], [2, 1], 3).astype(np.uint8)
    found = measured(labels, ("bone", "fat", "background"), pixel_size)
    area = np.pi * (30**2 + 40**2 + 50**2) / 1e6
    expected = {"Ad.Ar": area, "Ad.Ar/Ma.Ar": 100 * area / 0.144, "N.Ad": 3, "Ad.Dm": 80}
    expected |= {"N.Ad/Ma.Ar": 3 / 0.144, "Ad.Dm SD": np.std([60, 80, 100], ddof=1)}
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=0.01)
    assert "Ad.Ar" not in measured(labels, ("bone", "none", "background"), pixel_size)


@given(st.floats(0, np.pi), st.floats(20, 40), st.floats(0.85, 1))
def test_touching_cells_are_split(angle, radius, apart):
    y, x = apart * (radius + 40) * np.array([np.sin(angle), np.cos(angle)])
    found = sorted(diameters(disc(130, 200, 40) | disc(130 + y, 200 + x, radius)))
    assert found == pytest.approx([2 * radius, 80], rel=0.15)


@given(st.floats(0, np.pi), st.floats(1, 2))
def test_an_oval_cell_is_not_split(angle, aspect):
    u = (X - 200) * np.cos(angle) + (Y - 150) * np.sin(angle)
    v = (Y - 150) * np.cos(angle) - (X - 200) * np.sin(angle)
    found = diameters(np.hypot(u / aspect, v) < 30)
    assert found == pytest.approx([60 * np.sqrt(aspect)], rel=0.01)


TURN = np.arctan2(Y - 150, X - 200)


@pytest.mark.parametrize(
    "mask",
    [
        disc(150, 200, 8),
        disc(150, 200, 140),
        np.hypot((X - 200) / 4, Y - 150) < 20,
        disc(150, 200, 50 + 13 * np.cos(5 * TURN)),
        np.ones((50, 50), bool),
        np.zeros((50, 50), bool),
    ],
    ids=["small", "large", "long", "ragged", "all", "none"],
)
def test_what_is_no_cell(mask):
    assert diameters(mask) == []
    np.testing.assert_array_equal(fat_cell_map(mask, 1)[...], mask * NO_CELL)


def test_a_cut_cell_must_still_be_smooth_and_a_few_pixels_have_no_shape():
    star = disc(8, 200, 50 + 22 * np.cos(6 * np.arctan2(Y - 8, X - 200)))
    assert fat_cell_map(star, 1)[8, 200] == NO_CELL
    assert diameters(disc(150, 200, 1.6), 10) == []


def test_a_bay_of_a_tear_is_no_cell():
    assert diameters(disc(120, 120, 30) | disc(120, 250, 30) | (np.abs(Y - 240) < 50)) != []
    bay = disc(150, 200, 30) | (np.abs(X - 200) > 25) & (np.abs(Y - 150) < 140)
    assert diameters(bay) == []


def test_a_fleck_of_dirt_or_a_thin_tail_changes_little():
    assert diameters(disc(150, 200, 30) & ~disc(150, 200, 1.8)) == diameters(disc(150, 200, 30))
    tail = (np.abs(Y - 150) < 3) & (X > 200) & (X < 300)
    assert diameters(disc(150, 200, 30) | tail) == pytest.approx([60], rel=0.05)


def test_cells_on_the_frame_count_by_their_centres_and_have_no_say_in_the_diameter():
    fat = disc(150, 200, 30) | disc(15, 100, 40) | disc(-10, 300, 40) | disc(150, 410, 40)
    fat |= disc(290, -8, 40) | disc(240, 385, 30)
    found = measured(2 - fat.astype(np.uint8), ("fat", "background"), 1)
    assert [cell["cut"] for cell in fat_cells(fat, 1)] == [True, False, True]
    assert [found["N.Ad"], found["Ad.Dm"]] == pytest.approx([3, 60], rel=0.01)
    assert found["Ad.Ar"] == found["area of a"]


def test_the_halves_of_a_field_share_its_cells():
    labels, classes = 2 - crowd(0).astype(np.uint8), (("fat", "background"), 2)
    rois = Roi("", shapely.box(0, 0, 203, 300)), Roi("", shapely.box(203, 0, 400, 300))
    halves = [measured(labels, *classes, roi) for roi in rois]
    assert pooled(halves) == pytest.approx(measured(labels, *classes))
    assert halves[0]["N.Ad"] == len(fat_cells(labels == 1, 2, rois[0])) > 20


def test_without_a_pixel_size_the_typical_cell_sets_the_scale():
    mask = disc(100, 100, 60) | disc(200, 250, 70) | disc(30, 300, 14) | disc(250, 50, 30)
    assert diameters(mask, None) == pytest.approx([120, 140, 60], rel=0.01)
    assert len(diameters(mask[::4, ::4], None)) == 3


@pytest.mark.parametrize("seed", range(2))
def test_tiled_equals_untiled(seed, small_blocks):
    mask = crowd(seed)
    cells, picture = fat_cells(mask, 5), fat_cell_map(mask, 5)[...]
    assert {CELL, RIM} < set(np.unique(picture)) and len(cells) > 50
    small_blocks()
    assert fat_cells(da.from_array(mask, 200), 5) == cells
    np.testing.assert_array_equal(fat_cell_map(mask, 5)[...], picture)
    np.testing.assert_array_equal(fat_cell_map(mask, 5)[70:90, 5:300], picture[70:90, 5:300])


def photograph(mask, lines, noise=2):
    light = ndimage.gaussian_filter(np.where(mask, 240.0 - 25 * lines, 150), 0.7)
    return (light[..., None] + np.random.default_rng(0).normal(0, noise, (*mask.shape, 3))).astype(
        np.uint8
    )


def sheet():
    """The mask and the picture of 48 packed cells, whose walls the mask does not show."""
    centres = np.argwhere(np.ones((6, 8))) * 40 + (50, 60)
    centres = centres + np.random.default_rng(0).uniform(-6, 6, (48, 2))
    distances = KDTree(centres).query(np.dstack([Y, X]), 2)[0]
    mask = distances[..., 0] < 30
    return mask, photograph(mask, np.diff(distances)[..., 0] < 1.2)


def test_a_sheet_of_fat_is_split_along_its_walls_and_what_is_drawn_is_counted():
    mask, picture = sheet()
    assert diameters(mask, 1.5) == []
    found = measured(
        2 - mask.astype(np.uint8), ("fat", "background"), 1.5, picture=Source.of(picture)
    )
    drawn = np.isin(fat_cell_map(mask, 1.5, picture=picture)[...], (CELL, RIM))
    assert found["N.Ad"] == 48
    assert found["Ad.Ar"] == pytest.approx(drawn.sum() * 1.5**2 / 1e6)
    assert drawn.sum() > 0.98 * mask.sum()
    with pytest.raises(HuesegError, match="shape of the mask"):
        fat_cells(mask, picture=picture[1:])


def test_walls_are_the_same_tiled(small_blocks):
    mask, picture = sheet()
    cells = fat_cells(mask, 3, picture=picture)
    small_blocks((150, 200))
    assert fat_cells(mask, 3, picture=da.from_array(picture, 128)) == cells != []


def test_a_crease_splits_no_cell_and_noise_splits_no_tear():
    cell, tear = disc(150, 200, 50), np.abs(Y - 150) < 120
    assert len(fat_cells(cell, 1, picture=photograph(cell, np.abs(X - 210) < 1))) == 1
    assert fat_cells(tear, 3, picture=photograph(tear, 0, noise=4)) == []

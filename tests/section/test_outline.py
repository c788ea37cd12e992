"""Sections on glass, and fields."""

import pickle
import tracemalloc

import dask.array as da
import numpy as np
import pytest
import shapely
from scenes import dice
from scipy import ndimage
from section.spoiling import GLASS, as_jpeg, bordered, inked, on_glass, stroke

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.slide import Slide
from napari_hueseg.samples import STAINS, bone_section, bone_slide
from napari_hueseg.section.outline import find_section, survey

FIELD = bone_section(size=320).image
SLIDE = bone_slide(size=512, shift=0)
INSIDE = SLIDE.truth > 0


def codes(image, pixel_size=None, **options):
    return [flag.code for flag in survey(Slide([image], pixel_size), **options).flags]


def with_glass(image, blank):
    return np.where(blank[..., None], on_glass(image[:1, :1], 1 / image[..., 0].size)[0], image)


@pytest.mark.parametrize("stain", STAINS)
@pytest.mark.parametrize(("seed", "share"), list(enumerate([0.03, 0.1, 0.3, 0.6, 0.95])))
def test_a_field_is_all_section(stain, seed, share):
    section = survey(Slide([bone_section(stain, 256, share, seed + 3).image]))
    assert section.outline.area == 256 * 256
    assert (section.artefacts, section.flags, section.glass, section.light) == ((), (), None, None)


@pytest.mark.parametrize("stain", ["goldner", "masson", "von_kossa", "he"])
@pytest.mark.parametrize(("seed", "share"), [(1, 0.1), (2, 0.3), (3, 0.6)])
def test_a_section_is_outlined_with_its_fat_and_all_its_bone(stain, seed, share):
    image, truth, _ = bone_slide(stain, share, seed, 512)
    found = find_section(image)
    assert dice(found, truth > 0) > 0.98
    assert found[truth == 1].mean() > 0.96


def test_the_outline_is_light_and_names_the_glass():
    section = survey(Slide([SLIDE.image]))
    assert section.outline.is_valid
    assert shapely.get_num_coordinates(section.outline) < 600
    assert section.glass == pytest.approx((245, 244, 243), abs=1)


@pytest.mark.parametrize(
    "options",
    [
        {"share": 0.5},
        {"share": 0.5, "place": (0, 0)},
        {"share": 0.02},
        {"share": 0.3, "colour": (235, 225, 200), "noise": 5},
        {"share": 0.3, "colour": (255, 255, 255), "noise": 0},
        {"share": 0.3, "colour": STAINS["goldner"][3]},
    ],
)
def test_a_field_on_glass_gives_its_rectangle_back(options):
    scan, shown = on_glass(FIELD, **options)
    found = find_section(scan)
    assert not (found & ~shown).any()
    assert found.sum() > 0.98 * shown.sum()


@pytest.mark.parametrize("level", [0, 243, 255])
def test_the_rectangle_is_exact_in_a_large_scan(level):
    image, shown = bordered(np.tile(FIELD, (4, 4, 1)), ((301, 77), (55, 1002)), level)
    assert np.array_equal(find_section(image), shown)


def test_compression_does_not_widen_the_rectangle():
    scan, shown = on_glass(FIELD, 0.3)
    found = find_section(as_jpeg(scan, 75))
    assert found[~shown].sum() < 0.012 * shown.sum()
    assert found.sum() > 0.97 * shown.sum()


@pytest.mark.parametrize("seed", range(3))
def test_a_small_biopsy_is_outlined_from_close_by(seed):
    scan, shown = on_glass(
        SLIDE.image, 0.01, (245, 244, 243), place=np.random.default_rng(seed).random(2)
    )
    found = find_section(scan)
    assert not found[~shown].any()
    assert dice(found[shown], find_section(SLIDE.image).ravel()) > 0.99


def test_pieces_are_apart_and_the_largest_is_first():
    y, x = np.indices(FIELD.shape[:2])
    discs = np.hypot(y - 160, x - 75) < 60, np.hypot(y - 160, x - 224) < 87
    solid = bone_section("hue_only", 320).image
    areas = shapely.area(survey(Slide([with_glass(solid, ~(discs[0] | discs[1]))])).outline.geoms)
    assert areas == pytest.approx([discs[1].sum(), discs[0].sum()], rel=0.05)


def test_dust_smears_and_the_edge_of_the_coverslip_are_left_out():
    scan, shown = on_glass(SLIDE.image, 0.4, (245, 244, 243))
    dust = ndimage.binary_dilation(
        np.random.default_rng(0).random(shown.shape) < 2e-4, iterations=3
    )
    scan = inked(
        scan, (dust & ~shown) | stroke(shown.shape, [(0, 0.03), (1, 0.05)], 3), (140, 135, 130)
    )
    smear = ndimage.gaussian_filter(stroke(shown.shape, [(0.1, 0.9), (0.2, 0.9)], 40) * 1.0, 8)
    found = find_section((scan * (1 - 0.25 * smear[..., None])).astype(np.uint8))
    assert not found[~shown].any()
    assert dice(found[shown], INSIDE.ravel()) > 0.97


def test_fat_that_barely_shows_is_section():
    x = np.arange(512)
    walls = np.random.default_rng(0).random(INSIDE.shape) < 0.4
    fat = np.array(GLASS) - 12 * walls[..., None]
    image = np.where(
        (INSIDE & (x > 256))[..., None], fat, np.where(INSIDE[..., None], SLIDE.image, GLASS)
    )
    assert dice(find_section(image.astype(np.uint8)), INSIDE) > 0.97


def test_glass_in_tiles_of_two_shades_is_glass():
    image = SLIDE.image.copy()
    image[:, 150:330] = image[:, 150:330] * (0.97, 0.95, 0.93)
    assert dice(find_section(image), INSIDE) > 0.96


@pytest.mark.parametrize("blocks", [False, True])
def test_white_padding_around_greyer_glass_is_left_out(blocks):
    image, shown = bordered((SLIDE.image * 0.93).astype(np.uint8), ((150, 150), (0, 0)), 255)
    if blocks:
        image[:220, :90] = image[-220:, -90:] = 255
    found = find_section(image)
    assert not found[~shown].any()
    assert dice(found[shown], INSIDE.ravel()) > 0.97


def sparse_marrow(blank_from):
    """Specks of marrow among fat, with one trabecula, and nothing past a column."""
    rng = np.random.default_rng(0)
    cells = ndimage.binary_dilation(rng.random((320, 320)) < 0.012, iterations=3)
    cells &= ndimage.gaussian_filter(rng.normal(size=(320, 320)), 9) > 0
    cells[:, blank_from:] = False
    image = with_glass(np.full((320, 320, 3), (200, 120, 130), np.uint8), ~cells)
    image[:130, 60:100] = STAINS["masson"][0]
    return image


def test_white_marrow_up_to_the_edge_is_section():
    assert find_section(sparse_marrow(270)).all()
    assert codes(sparse_marrow(270)) == []


def test_a_blank_that_may_be_marrow_or_glass_is_flagged_unless_more_is_known():
    image = sparse_marrow(225)
    (flag,) = survey(Slide([image])).flags
    assert flag.code == "field-or-glass"
    assert flag.places[0][0] > 225
    assert find_section(image).all()
    assert codes(image, field=True) == []
    assert not find_section(image, pixel_size=50)[:, 240:].any()


def test_the_edge_of_a_solid_section_is_found_in_a_crop():
    y, x = np.indices((320, 320))
    glass = x > 250 + 25 * np.sin(y / 40)
    image = with_glass(bone_section("hue_only", 320).image, glass)
    assert dice(find_section(image), ~glass) > 0.99
    assert survey(Slide([image]), field=True).outline.area == 320 * 320


def test_trabeculae_without_marrow_are_not_outlined_one_by_one():
    image = with_glass(SLIDE.image, SLIDE.truth != 1)
    assert codes(image) == ["no-marrow"]
    assert find_section(image).sum() > 0.7 * INSIDE.sum()


@pytest.mark.parametrize("level", [0, 128, 243, 255])
def test_a_blank_image_has_no_section(level):
    image = np.full((200, 300, 3), level, np.uint8)
    assert not find_section(image).any()
    assert codes(image) == ["no-section"]


@pytest.mark.parametrize("kind", ["alpha", "nan"])
def test_what_was_not_scanned_is_no_section(kind):
    shown = np.ones(FIELD.shape[:2], bool)
    shown[:100, :150] = False
    if kind == "alpha":
        image = np.dstack([FIELD * shown[..., None], shown * np.uint8(255)])
    else:
        image = np.where(shown[..., None], FIELD / 255, np.nan)
    assert np.array_equal(find_section(image), shown)
    assert survey(Slide([image])).artefacts == ()


def test_the_number_type_and_the_exposure_do_not_matter():
    found = find_section(SLIDE.image)
    assert np.array_equal(find_section(SLIDE.image * np.uint16(257)), found)
    assert dice(find_section((SLIDE.image * (16 * 0.28)).astype(np.uint16)), found) > 0.98
    assert dice(find_section(SLIDE.image.mean(axis=2).astype(np.uint8)), found) > 0.98


def test_a_lazy_image_gives_the_same_section_lazily():
    scan, _ = on_glass(SLIDE.image, 0.05, (245, 244, 243))
    lazy = find_section(da.from_array(scan, chunks=(700, 900, 3)))
    assert not isinstance(lazy, np.ndarray)
    assert np.array_equal(lazy[...], find_section(scan))


def test_only_a_coarse_level_of_a_pyramid_is_read():
    def refuse(window):
        raise AssertionError("The base was read.")

    coarse = SLIDE.image.repeat(2, axis=0).repeat(2, axis=1)
    base = LazyArray((102_400, 102_400), np.dtype(np.uint8), refuse, (3,))
    assert survey(Slide([base, coarse])).outline.area == pytest.approx(
        INSIDE.sum() * 200**2, rel=0.04
    )


def test_memory_is_bounded_with_no_pyramid():
    def glass(window):
        return np.broadcast_to(np.array(GLASS, np.uint8), (*window.shape, 3))

    slide = Slide([LazyArray((14_000, 14_000), np.dtype(np.uint8), glass, (3,))])
    tracemalloc.start()
    flags = survey(slide).flags
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert flags[0].code == "no-section"
    assert peak < 300e6


def test_a_stack_is_refused():
    with pytest.raises(HuesegError, match="one plane"):
        find_section(np.stack([FIELD, FIELD]))


@pytest.mark.parametrize("seed", range(60))
def test_any_image_gives_a_valid_section_that_pickles(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 5, 30, 70, 200], 2)
    palette = np.array([(0, 0, 0), (255, 255, 255), GLASS, GLASS, (20, 60, 170), (200, 90, 150)])
    image = np.full((*shape, 3), palette[rng.integers(6)], np.uint8)
    for _ in range(rng.integers(12)):
        (top, bottom), (left, right) = (np.sort(rng.integers(side + 1, size=2)) for side in shape)
        image[top:bottom, left:right] = palette[rng.integers(6)]
    section = pickle.loads(pickle.dumps(survey(Slide([image]))))
    assert section.tissue.is_valid
    assert (
        shapely.box(0, 0, shape[1], shape[0]).buffer(1e-6).covers(section.outline) or section.flags
    )
    assert section.outline.equals_exact(survey(Slide([image])).outline, 0)


def test_a_porous_section_that_nearly_fills_the_frame_is_no_field():
    y, x = np.abs(np.indices((320, 320)) - 159.5) / 157
    inside = y**3 + x**3 < 1
    image = with_glass(FIELD, ~inside | ((np.hypot(y, x) < 0.65) & (y > 0.1)))
    assert dice(find_section(image), inside) > 0.97


def test_a_porous_section_that_touches_the_frame_is_no_field():
    y, x = np.indices((320, 320)) - 159.5
    inside = np.hypot(y, x) < 161
    image = with_glass(FIELD, ~inside | ((np.hypot(y, x) < 110) & (np.abs(y) > 15)))
    assert dice(find_section(image), inside) > 0.97


def test_a_small_blank_corner_is_part_of_the_field():
    y, x = np.indices((320, 320))
    image = with_glass(
        bone_section("hue_only", 320).image, np.minimum(y, 319 - y) + np.minimum(x, 319 - x) < 62
    )
    assert find_section(image).all()


def test_marrow_in_a_third_of_the_picture_is_a_section_on_glass():
    assert not find_section(sparse_marrow(170))[:, 200:].any()


def test_a_space_that_the_frame_cuts_is_section():
    y, x = np.indices((320, 320))
    glass, space = x > 230 + 25 * np.sin(y / 40), np.hypot(y - 160, x) < 50
    assert find_section(with_glass(bone_section("hue_only", 320).image, glass | space))[space].all()


@pytest.mark.parametrize("level", [0, 255])
def test_a_scan_that_follows_its_section_in_blocks_is_no_field(level):
    y, x = np.indices((512, 512))
    strip = (np.abs(y - 256 - 150 * np.sin(x / 82)) < 36) & (x > 20) & (x < 492)
    scanned = ndimage.binary_dilation(strip, iterations=8).reshape(16, 32, 16, 32).any(axis=(1, 3))
    image = (with_glass(bone_section("hue_only", 512).image, ~strip) * 0.93).astype(np.uint8)
    image[~scanned.repeat(32, axis=0).repeat(32, axis=1)] = level
    assert dice(find_section(image), strip) > 0.95


def test_a_faint_smear_that_touches_the_section_is_left_out():
    smear = ndimage.gaussian_filter(stroke((512, 512), [(0.02, 0.02), (0.4, 0.4)], 70) * 1.0, 8)
    image = (SLIDE.image * (1 - 0.07 * smear[..., None])).astype(np.uint8)
    assert find_section(image)[(smear > 0.5) & ~INSIDE].mean() < 0.1


def test_an_outline_that_is_largely_open_glass_between_chips_is_flagged():
    y, x = np.indices((384, 384))
    chips = (np.hypot(y % 64 - 32, x % 64 - 32) < 20) & (np.hypot(y - 192, x - 192) < 135)
    assert codes(with_glass(bone_section("he", 384).image, ~chips)) == ["no-marrow"]


RADII = np.hypot(*(np.indices((384, 384)) - 191.5))


def solid_on_glass(inside):
    return np.where(inside[..., None], bone_section("hue_only", 384, 0).image, np.uint8(GLASS))


def test_an_enclosed_cavity_raises_no_doubt():
    assert codes(solid_on_glass((RADII < 160) & (RADII > 110))) == []


def test_a_bay_in_solid_tissue_is_glass():
    y, x = np.indices((384, 384))
    inside = (RADII < 160) & ~((np.abs(y - 192) < 40) & (x > 130))
    assert dice(find_section(solid_on_glass(inside)), inside) > 0.97


def test_a_grainy_grey_crumb_is_dust():
    image, crumb = solid_on_glass(RADII < 160), np.hypot(*(np.indices((384, 384)) - 30)) < 10
    image[crumb] = np.random.default_rng(0).uniform(100, 220, (crumb.sum(), 1))
    assert not find_section(image)[crumb].any()


def test_an_even_pink_ground_is_tissue():
    image = bone_section("he", 384).image
    image[RADII > 120] = (240, 175, 225)
    assert find_section(image).all()


def test_a_scan_that_is_transparent_away_from_its_section_is_no_field():
    y, x = np.indices((384, 384))
    strip = np.abs(y - 192 - 110 * np.sin(x / 61)) < 36
    scanned = ndimage.binary_dilation(strip, iterations=8).reshape(24, 16, 24, 16).any(axis=(1, 3))
    alpha = scanned.repeat(16, axis=0).repeat(16, axis=1) * np.uint8(255)
    assert dice(find_section(np.dstack([solid_on_glass(strip), alpha])), strip) > 0.95

"""Black fill and ink."""

import numpy as np
import pytest
from scenes import GREEN, RED, dice
from section import spoiling as spoil

from napari_hueseg.image.slide import Slide
from napari_hueseg.samples import STAINS, bone_section, bone_slide
from napari_hueseg.section.outline import find_section, survey

FIELDS = {stain: bone_section(stain, 384).image for stain in ("goldner", "von_kossa", "he")}
SLIDE = bone_slide("he", size=512, shift=0)


def findings(image):
    section = survey(Slide([image]))
    return [roi.name for roi in section.artefacts], [flag.code for flag in section.flags]


@pytest.mark.parametrize("stain", ["goldner", "von_kossa"])
@pytest.mark.parametrize(
    "spoiling",
    [
        spoil.bordered,
        lambda image: spoil.bordered(image, ((0, 0), (0, 200))),
        lambda image: spoil.bordered(image, ((2, 2), (2, 2)), 14),
        lambda image: spoil.bordered(image, ((0, 30), (0, 0)), 14),
        spoil.with_missing_tiles,
        spoil.through_eyepiece,
        lambda image: spoil.through_eyepiece(image, 24, 2.5, 0.56),
    ],
)
def test_black_fill_is_left_out_and_black_bone_is_not(stain, spoiling):
    image, shown = spoiling(FIELDS[stain])
    found = find_section(image)
    assert (found & ~shown).sum() < 30
    assert found.sum() > 0.95 * shown.sum()
    assert findings(image) == (["black fill"], [])
    assert survey(Slide([image])).outline.area == shown.size  # so that undoing brings it back


def test_a_surround_is_found_around_mostly_black_bone():
    image, shown = spoil.through_eyepiece(bone_section("von_kossa", 384, 0.9).image, 0, 0)
    assert dice(find_section(image), shown) > 0.97


def test_black_that_follows_the_outline_is_fill():
    y, x = np.indices((384, 384)) - 192
    shown = np.hypot(y, x) < 130 + 40 * np.sin(5 * np.arctan2(y, x))
    assert dice(find_section(FIELDS["goldner"] * shown[..., None]), shown) > 0.97


def test_bone_that_is_pure_black_stays():
    image, truth, _ = bone_section("von_kossa", 384, 0.4)
    assert find_section(image * (truth != 1)[..., None]).all()


@pytest.mark.parametrize("stain", FIELDS)
@pytest.mark.parametrize("colour", [*spoil.PENS.values(), (200, 30, 40)])
def test_pen_on_the_glass_is_left_out(stain, colour):
    scan, shown = spoil.on_glass(FIELDS[stain], 0.4, place=(0.7, 0.5))
    image = spoil.inked(scan, spoil.stroke(scan.shape, spoil.wave(0.1, 0.9, 0.1), 12), colour)
    assert dice(find_section(image), shown) > 0.995
    assert findings(image) == (["ink"], [])


def test_a_dot_of_pen_is_left_out():
    y, x = np.indices(SLIDE.truth.shape)
    image = spoil.inked(SLIDE.image, np.hypot(y - 40, x - 40) < 22, spoil.PENS["blue"])
    assert not find_section(image)[:70, :70].any()


@pytest.mark.parametrize("stain", FIELDS)
def test_a_scale_bar_is_left_out(stain):
    scan, shown = spoil.on_glass(FIELDS[stain], 0.5, place=(0.3, 0.3))
    found = find_section(spoil.with_scale_bar(scan))
    assert not (found & ~shown).any()
    assert found.sum() > 0.99 * shown.sum()


@pytest.mark.parametrize("colour", spoil.PENS)
def test_a_ring_across_the_section_is_left_out(colour):
    turn = np.linspace(0, 2 * np.pi, 80)
    ring = spoil.stroke(
        (512, 512), zip(0.35 + 0.3 * np.cos(turn), 0.4 + 0.3 * np.sin(turn), strict=True), 12
    )
    image = spoil.inked(SLIDE.image, ring, spoil.PENS[colour], opaque=True)
    found = find_section(image)
    assert not found[ring].any()
    assert dice(found, find_section(SLIDE.image) & ~ring) > 0.97
    assert findings(image) == (["ink"], [])


@pytest.mark.parametrize(
    ("stain", "colour", "opaque"),
    [
        ("he", "green", False),
        ("he", "black", True),
        ("goldner", "blue", True),
        ("goldner", "green", True),
    ],
)
def test_pen_on_a_field_is_left_out(stain, colour, opaque):
    line = spoil.stroke((384, 384), spoil.wave(0.1, 0.9, 0.45, 0.06), 12)
    found = find_section(spoil.inked(FIELDS[stain], line, spoil.PENS[colour], opaque))
    assert found[line].mean() < 0.02
    assert found[~line].mean() > 0.97


@pytest.mark.parametrize("stain", ["goldner", "masson", "von_kossa"])
def test_a_few_thin_trabeculae_are_never_left_out_as_ink(stain):
    for seed in range(6, 16):
        for share in (0.08, 0.15):
            assert findings(bone_slide(stain, share, seed).image)[0] == [], (seed, share)


@pytest.mark.parametrize("options", [{}, {"bone_share": 0.3, "seed": 2}])
def test_a_pen_that_runs_into_bone_of_its_colour_is_flagged(options):
    image, truth, _ = bone_slide("von_kossa", size=384, shift=0, **options)
    scan, shown = spoil.on_glass(image, 0.4, (245, 244, 243), place=(1, 1))
    bone = np.argwhere(truth == 1)
    y, x = (bone[bone.sum(axis=1).argmin()] + np.argwhere(shown)[0] + 8) / len(scan)
    line = spoil.stroke(scan.shape, [(0.05, 0.05), (x, y)], 10)
    image = spoil.inked(scan, line, STAINS["von_kossa"][0], opaque=True)
    assert findings(image) == (["ink"], ["possible-ink"])
    assert not find_section(image)[~shown].any()


def test_an_uneven_stroke_on_the_section_stays_with_a_flag():
    line = spoil.stroke((512, 512), [(0.3, 0.3), (0.7, 0.3), (0.7, 0.7)], 10)
    line |= spoil.stroke((512, 512), [(0.7, 0.7), (0.4, 0.7)], 18)
    line |= spoil.stroke((512, 512), [(0.3, 0.3), (0.3, 0.6)], 10)
    image = spoil.inked(SLIDE.image, line, spoil.PENS["blue"], opaque=True)
    (flag,) = survey(Slide([image])).flags
    x, y = flag.places[0]
    assert (flag.code, line[int(y), int(x)]) == ("possible-ink", True)


@pytest.mark.parametrize("stain", ["masson", "von_kossa"])
def test_an_even_cortex_is_not_ink(stain):
    y, x = np.indices((384, 384)) - 192
    image = bone_section(stain, 384, 0).image
    image[np.hypot(y, x) > 140] = STAINS[stain][0]
    image[np.hypot(y, x) > 156] = spoil.GLASS
    assert dice(find_section(image), np.hypot(y, x) <= 156) > 0.99
    assert findings(image) == ([], [])


def test_the_bars_of_a_test_pattern_are_not_ink():
    image = np.full((300, 300, 3), RED, np.uint8)
    image[:, 60:75] = image[:, 200:215] = GREEN
    assert find_section(image).all()


@pytest.mark.parametrize("colour", [(150, 50, 130), (60, 130, 180)])
def test_a_straight_trabecula_is_not_ink(colour):
    image = bone_section("he", 384, 0).image
    band = spoil.stroke((384, 384), [(0.2, 0), (0.7, 1)], 45)
    image[band] = colour + np.random.default_rng(0).normal(0, 2, (band.sum(), 3))
    assert findings(image) == ([], [])


def test_a_black_corner_that_is_darker_than_bone_is_followed_exactly():
    y, x = np.abs(np.indices((384, 384)) - 191.5)
    shown = y + x < 280  # no disc, and no straight rows
    image = np.where(shown[..., None], bone_section("von_kossa", 384, 0.7).image, np.uint8(2))
    assert dice(find_section(image), shown) > 0.995


def test_compressed_black_tiles_are_fill():
    image, shown = spoil.with_missing_tiles(FIELDS["he"][5:, 3:])
    corner = ~shown & (np.arange(len(shown)) < 150)[:, None]
    assert find_section(spoil.as_jpeg(image, 50))[corner].mean() < 0.01


def test_an_even_chip_beside_bone_of_its_colour_is_not_ink():
    image = bone_slide("masson", 0.3, size=384, shift=0).image
    scan, _ = spoil.on_glass(image, 0.5, (245, 244, 243), place=(1, 1))
    y, x = np.indices(scan.shape[:2])
    chip = np.hypot((y - 60) / 14, (x - 90) / 45) < 1
    scan[chip] = STAINS["masson"][0]
    scan = spoil.inked(
        scan, spoil.stroke(scan.shape, [(0.6, 0.05), (0.9, 0.1)], 10), STAINS["masson"][0]
    )
    found = find_section(scan)
    assert found[chip].mean() > 0.8
    assert not found[:70, 310:].any()


def test_a_speckled_dark_band_is_tissue():
    band = spoil.stroke((512, 512), spoil.wave(0.2, 0.8, 0.5), 14)
    image = SLIDE.image.copy()
    _y, x = np.indices(band.shape)
    image[band & (x % 9 > 2)] = 30
    assert findings(image)[0] == []


def test_the_lettering_of_a_scale_bar_is_ink():
    scan, _ = spoil.on_glass(FIELDS["he"], 0.3, place=(0.3, 0.3))
    image = spoil.with_scale_bar(scan) + np.uint8(20) * (spoil.with_scale_bar(scan) < 20)
    letters = (image.max(axis=2) < 60) & (np.arange(len(image)) < 0.955 * len(image))[:, None]
    (ink,) = survey(Slide([image])).artefacts
    assert ink.mask(letters.shape, letters.shape)[...][letters].mean() > 0.9


def test_pen_is_told_from_bone_of_its_colour_by_shade():
    line = spoil.stroke((384, 384), spoil.wave(0.1, 0.9, 0.45, 0.06), 12)
    image = spoil.inked(bone_section("masson", 384).image, line, (20, 50, 130), opaque=True)
    assert find_section(image)[line].mean() < 0.02


def test_a_pen_that_cannot_be_followed_over_black_bone_is_flagged():
    line = spoil.stroke((384, 384), spoil.wave(0.05, 0.95, 0.5), 10)
    image = bone_section("von_kossa", 384, 0).image
    image[:, 290:] = STAINS["von_kossa"][0]
    image[::7, 290:] = image[:, 330::7] = STAINS["von_kossa"][2]
    assert "possible-ink" in findings(spoil.inked(image, line, spoil.PENS["green"]))[1]


def test_the_outline_runs_on_under_ink():
    line = spoil.stroke((512, 512), [(0.5, 0.02), (0.52, 0.98)], 26)
    image = spoil.inked(SLIDE.image, line, spoil.PENS["blue"], opaque=True)
    section = survey(Slide([image]))
    assert len(section.outline.geoms) == 1
    assert len(section.tissue.geoms) == 2


def test_a_straight_trabecula_with_bone_along_one_side_is_not_ink():
    assert findings(bone_slide("von_kossa", 0.08, 0, 512).image) == ([], [])


@pytest.mark.parametrize(("share", "seed"), [(0.3, 0), (0.7, 0), (0.3, 2)])
def test_a_border_nearly_as_dark_as_the_bone_along_it_is_fill(share, seed):
    image, shown = spoil.bordered(bone_section("von_kossa", 384, share, seed).image, level=14)
    assert np.array_equal(find_section(image), shown)


def test_a_noisy_border_is_followed_past_a_corner_of_black_bone():
    image, shown = spoil.bordered(bone_section("von_kossa", 384, 0.3, 2).image)
    image[~shown] = np.random.default_rng(0).integers(14, 23, ((~shown).sum(), 1))
    assert np.array_equal(find_section(image), shown)


def test_a_red_seam_on_the_tissue_is_not_ink():
    image = bone_slide("he", size=384, shift=0).image
    image[spoil.stroke((384, 384), spoil.wave(0.2, 0.8, 0.5), 8)] = (200, 30, 40)
    assert findings(image) == ([], [])


def test_a_grey_line_in_a_grey_picture_is_not_ink():
    image = 255 - (255 - bone_slide("he", size=384).image.mean(axis=2).astype(np.uint8)) // 2
    image[spoil.stroke((384, 384), spoil.wave(0.2, 0.8, 0.5), 10)] = 110
    assert findings(image) == ([], [])


def test_an_uneven_stroke_on_a_field_stays_with_a_flag():
    path = spoil.wave(0.03, 0.97, 0.5, 0.15)
    line = spoil.stroke((384, 384), path, 10) | spoil.stroke((384, 384), path[:24], 14)
    image = spoil.inked(FIELDS["he"], line, spoil.PENS["green"], opaque=True)
    assert findings(image) == ([], ["possible-ink"])


def test_a_short_stroke_from_the_glass_onto_the_section_is_left_out():
    image = bone_slide("he", size=384, shift=0).image
    scan, _ = spoil.on_glass(image, 0.5, (245, 244, 243), place=(1, 0.5))
    line = spoil.stroke(scan.shape, [(0.1, 0.5), (0.3, 0.5)], 16)
    assert not find_section(spoil.inked(scan, line, spoil.PENS["blue"], opaque=True))[line].any()


def test_even_bars_that_make_up_much_of_a_section_are_not_left_out():
    y, x = np.indices((384, 384))
    image = bone_section("masson", 384, 0).image
    image[x % 36 < 12] = STAINS["masson"][0]
    image[np.hypot(y - 191.5, x - 191.5) > 170] = spoil.GLASS
    assert findings(image)[0] == []


@pytest.mark.parametrize("stain", ["goldner", "masson"])
def test_one_even_trabecula_among_many_raises_no_flag(stain):
    assert findings(bone_slide(stain, 0.15, 6).image) == ([], [])

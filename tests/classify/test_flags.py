import numpy as np
import pytest
from scenes import GREEN, RED, WHITE, dabs, dice, restained, stripes
from scipy import ndimage

import napari_hueseg as hs
from napari_hueseg.samples import bone_section


def flags(recipe, image, pixel_size=2.0):
    return {flag.code: flag for flag in recipe.apply(image, pixel_size).flags}


def test_another_batch_has_no_flag(other_field, textured):
    assert not flags(textured, restained(other_field.image, 15, 0.8))


@pytest.mark.parametrize(("stop", "sigma"), [(440, 1.5), (140, 4)])
def test_soft_focus_is_flagged_where_it_is(field, textured, stop, sigma):
    image = field.image.copy()
    image[:, :stop] = ndimage.gaussian_filter(image, (sigma, sigma, 0))[:, :stop]
    places = flags(textured, image)["out-of-focus"].places
    assert places
    assert all(x < stop for x, _ in places)
    taught_on_it = textured.with_examples(image, field.dabs(4, 4, 4), 2.0)
    assert "out-of-focus" not in flags(taught_on_it, image)


def test_soft_focus_is_no_reason_to_check_where_colour_decides(section, recipe):
    assert not flags(recipe, ndimage.gaussian_filter(section.image, (1.5, 1.5, 0)))


def test_a_synthetic_smear_is_another_stain(recipe):
    rng = np.random.default_rng(0)
    depth = ndimage.distance_transform_edt(rng.random((300, 300)) > 0.0006)
    image = np.where(depth[..., None] < 14, (205, 140, 160), (250, 230, 200))
    image[120:170, 120:170] = 70, 30, 140
    assert "stain-differs" in flags(
        recipe, (image + rng.normal(0, 1.5, image.shape)).astype(np.uint8)
    )


@pytest.mark.parametrize("stain", ["masson", "von_kossa", "he"])
def test_another_stain_is_followed_or_flagged(recipe, stain):
    other = bone_section(stain, 400, seed=1)
    result = recipe.apply(other.image, 2.0)
    assert result.flags or min(dice(result.labels == i, other.truth == i) for i in (1, 2)) > 0.95


def test_a_stain_past_the_limit_is_flagged(section, recipe):
    assert "stain-differs" in flags(recipe, restained(section.image, 0, 0.3))


@pytest.mark.parametrize("degrees", range(60, 360, 60))
def test_classes_never_swap_silently(recipe, section, degrees):
    result = recipe.apply(restained(section.image, degrees, 1), 2.0)
    assert result.status == "check" or dice(result.labels == 1, section.truth == 1) > 0.9


def test_a_new_tissue_is_flagged_where_it_is(section, recipe):
    image = section.image.copy()
    image[:160] = stripes([(225, 200, 90)], [512], 160)[0]
    assert all(y < 160 for _, y in flags(recipe, image)["unfamiliar-tissue"].places)


def test_a_second_tissue_taken_as_bone_is_flagged(recipe):
    image = bone_section("goldner", 512, 0.1, seed=1).image
    image[:23] = stripes([(70, 120, 180)], [512], 23)[0]
    assert all(y < 23 for _, y in flags(recipe, image)["two-tissues"].places)


def test_classes_that_shade_into_each_other_are_uncertain():
    ramp = np.linspace((200, 110, 160), (170, 110, 170), 300)
    image = (ramp + np.random.default_rng(0).normal(0, 3, (200, 300, 3))).astype(np.uint8)
    examples = np.zeros((200, 300), np.uint8)
    examples[40:48, 20:28], examples[140:148, 250:258] = 1, 2
    recipe = hs.Recipe.from_examples(image, examples)
    middle = image[:, 90:210].repeat(2, axis=1)
    assert flags(recipe, middle, None)["uncertain"].places


@pytest.mark.parametrize(
    "image", [bone_section(size=400, bone_share=0).image, stripes([WHITE], [200])[0]]
)
def test_a_slide_without_bone_gets_none_and_says_so(recipe, image):
    result = recipe.apply(restained(image, 10, 1.2), 2.0)
    assert np.mean(result.labels == 1) < 0.001
    assert "class-absent" in [flag.code for flag in result.flags]


def test_osteoid_with_no_bone_beside_it_is_no_bone(recipe, section):
    image = section.image.copy()
    image[section.truth == 1] = np.median(image[section.truth == 2], axis=0)
    result = recipe.apply(image, 2.0)
    assert (result.labels == 1).any() or "class-absent" in [flag.code for flag in result.flags]


def test_with_no_bone_and_no_background_every_class_is_found():
    image, band = stripes([RED, GREEN], [150, 50])
    recipe = hs.Recipe.from_examples(image, dabs(band + 1), ("tumour", "stroma"))
    result = recipe.apply(image)
    assert (recipe.roles, result.status) == (("none", "none"), "ok")
    assert np.mean(result.labels == band + 1) > 0.99


def test_the_explanation_says_how_the_stain_differs(section, recipe):
    assert "look like those of a taught slide" in recipe.apply(section.image, 2.0).explanation
    assert "much paler" in recipe.apply(restained(section.image, 0, 0.5), 2.0).explanation
    assert "is darker" in recipe.apply(restained(section.image, 0, 1.3), 2.0).explanation


def test_scales_that_do_not_fit(field, textured):
    assert "no-scale" in flags(textured, field.image, None)
    assert "too-coarse" in flags(textured, field.image, 3.5)
    assert "too-coarse" not in flags(textured, field.image, 2.5)
    unscaled = hs.Recipe.from_examples(field.image, field.dabs(4, 4))
    assert "recipe-without-scale" in flags(unscaled, field.image, 8)
    assert not flags(unscaled, field.image, None)


def test_bone_is_chosen_and_never_guessed():
    image, band = stripes([RED, GREEN], [150, 50])
    recipe = hs.Recipe.from_examples(image, dabs(band + 1), ("marrow", "trabeculae"))
    assert not flags(recipe, image, None)
    assert "B.Ar" not in recipe.apply(image).measure()
    chosen = recipe.model_copy(update={"roles": ("background", "bone")}).apply(image)
    assert chosen.status == "ok"
    assert chosen.measure()["B.Ar/T.Ar"] == pytest.approx(25)


@pytest.mark.parametrize("exposure", [0.28, 0.6])
def test_a_dim_12_bit_picture_measures_the_same(field, textured, exposure):
    dim = textured.apply((field.image * 16.0 * exposure).astype(np.uint16), 2.0).measure()
    plain = textured.apply(field.image, 2.0).measure()
    for key in ("B.Ar", "B.Pm"):
        assert dim[key] == pytest.approx(plain[key], rel=0.05)

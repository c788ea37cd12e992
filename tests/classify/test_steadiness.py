"""The same section gives the same numbers, and teaching one class leaves the others alone."""

import numpy as np
import pytest
from scenes import dabs, dice, rescanned
from scipy import ndimage

import napari_hueseg as hs
from napari_hueseg.classify.features.density import density_of
from napari_hueseg.samples import NAMES, bone_section, bone_slide


def assert_same_numbers(result, expected):
    found, expected = result.measure(), expected.measure()
    assert found["B.Ar"] == pytest.approx(expected["B.Ar"], rel=0.02)
    assert found["B.Pm"] == pytest.approx(expected["B.Pm"], rel=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_another_scanner(other_field, textured, seed):
    image = other_field.image
    assert_same_numbers(textured.apply(rescanned(image, seed), 2.0), textured.apply(image, 2.0))


@pytest.mark.parametrize("change", [np.fliplr, np.rot90, lambda image: image[1:, 1:]])
def test_mirrored_turned_or_trimmed(other_field, textured, change):
    image = other_field.image
    assert_same_numbers(textured.apply(change(image).copy(), 2.0), textured.apply(image, 2.0))


@pytest.mark.parametrize("share", [0.03, 0.25, 0.8])
def test_the_map_undoes_the_scanner_and_not_the_share_of_bone(recipe, share):
    image = bone_section("goldner", 384, share, seed=2).image
    maps = recipe.apply(scan := rescanned(image, 1), 2.0).comparison.maps
    undone = density_of(scan) @ maps.matrix[0] + maps.offset[0]
    before, after = (np.abs(each - density_of(image)).mean() for each in (density_of(scan), undone))
    assert after < min(0.1, 0.6 * before)


@pytest.mark.parametrize("seed", range(3))
def test_tissues_that_shade_into_each_other_keep_their_shares_on_another_scanner(seed):
    rng = np.random.default_rng(seed)
    depth, other = (ndimage.gaussian_filter(rng.normal(size=(256, 256)), s) for s in (6, 3))
    depth, other = 0.6 + 0.15 * depth / depth.std(), 0.3 + 0.03 * other / other.std()
    light = 245 * np.exp(-depth[..., None] * (0.3, 1, 0.5) - other[..., None] * (0.7, 0.5, 0.1))
    first, second = (np.uint8(light + rng.normal(0, noise, light.shape)) for noise in (2, 4))
    recipe = hs.Recipe.from_examples(first, dabs(np.where(depth > 0.68, 1, 2)))
    shares = [np.mean(recipe.apply(each).labels == 1) for each in (first, rescanned(second, seed))]
    assert shares[1] == pytest.approx(shares[0], abs=0.03)


def test_a_section_much_like_the_taught_one_keeps_its_own_share_of_osteoid():
    taught, other = bone_slide("goldner", 0.28, 0), bone_slide("goldner", 0.19, 11)
    examples = np.zeros_like(taught.truth)
    examples[::8, ::8] = taught.truth[::8, ::8]
    labels = hs.Recipe.from_examples(taught.image, examples, NAMES, 2).apply(other.image, 2).labels
    assert np.sum(labels == 2) == pytest.approx(np.sum(other.truth == 2), rel=0.15)


@pytest.mark.parametrize("role", ["fat", "cells"])
def test_a_further_class_leaves_bone_and_osteoid_as_they_were(section, recipe, role):
    other = bone_section("goldner", 384, seed=1)
    white = (other.image.min(axis=2) > 225) & (other.truth == 3)
    examples = dabs(np.where(white, 1, 2)) == 1
    more = recipe.with_examples(other.image, examples, 2.0, names=["white"], roles=[role])
    before, after = (each.apply(other.image, 2.0).labels for each in (recipe, more))
    assert np.mean(white[after == 4]) > 0.8 and np.mean(after[white] == 4) > 0.3
    for label in (1, 2):
        assert dice(before == label, after == label) > (0.9999 if role == "cells" else 0.99)


def test_the_dabs_of_osteoid_leave_the_mineralised_bone_alone(section, recipe):
    without = [recipe.lessons[0].relabelled({1: 1, 3: 3})]
    result = hs.Recipe.of(NAMES, recipe.roles, without, 2.0, 1.0).apply(section.image, 2.0)
    whole = recipe.apply(section.image, 2.0).labels
    assert dice((result.labels == 1) & (whole != 2), whole == 1) > 0.99

"""The same section gives the same numbers, and teaching one class leaves the others alone."""

import numpy as np
import pytest
from scenes import dabs, dice, rescanned

import napari_hueseg as hs
from napari_hueseg.classify.features.density import density_of
from napari_hueseg.samples import NAMES, bone_section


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


@pytest.mark.parametrize("share", [0.1, 0.25, 0.8])
def test_the_map_undoes_the_scanner_and_not_the_share_of_bone(recipe, share):
    image = bone_section("goldner", 384, share, seed=2).image
    maps = recipe.apply(scan := rescanned(image, 1), 2.0).comparison.maps
    undone = density_of(scan) @ maps.matrix[0] + maps.offset[0]
    before, after = (np.abs(each - density_of(image)).mean() for each in (density_of(scan), undone))
    assert after < min(0.1, 0.6 * before)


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

"""A spoiled slide gives the indices of the clean one, with no ROI."""

import numpy as np
import pytest
from scenes import dabs
from section import spoiling as spoil

import napari_hueseg as hs
from napari_hueseg.samples import NAMES, bone_section, bone_slide


def indices(recipe, image, names):
    measured = recipe.apply(image, 2.0).measure()
    return [measured[name] for name in names]


@pytest.fixture(scope="module", params=["goldner", "von_kossa"])
def taught(request):
    image, truth, size = bone_section(request.param, 384)
    return image, hs.Recipe.from_examples(image, dabs(truth), names=NAMES, pixel_size=size)


def with_pens(image):
    scan, _ = spoil.on_glass(image, 0.25, place=(0.8, 0.5))
    for y, colour in zip((0.07, 0.16, 0.25), spoil.PENS.values(), strict=True):
        scan = spoil.inked(scan, spoil.stroke(scan.shape, spoil.wave(0.1, 0.9, y), 14), colour)
    return spoil.with_scale_bar(scan)


SPOILINGS = {
    "half": lambda image: spoil.on_glass(image, 0.5)[0],
    "tenth": lambda image: spoil.on_glass(image, 0.1)[0],
    "fiftieth": lambda image: spoil.on_glass(image, 0.02)[0],
    "hundredth": lambda image: spoil.on_glass(image, 0.01, place=(0.93, 0.11))[0],
    "border": lambda image: spoil.bordered(image)[0],
    "eyepiece": lambda image: spoil.through_eyepiece(
        spoil.on_glass(image, 0.4, place=(0.5, 0.5))[0]
    )[0],
    "pens": with_pens,
}


@pytest.mark.parametrize("spoiling", SPOILINGS)
def test_the_indices_are_the_same(taught, spoiling):
    image, recipe = taught
    names = "B.Ar", "B.Pm", "B.Ar/T.Ar"
    spoiled = indices(recipe, SPOILINGS[spoiling](image), names)
    assert spoiled == pytest.approx(indices(recipe, image, names), rel=0.05)


def test_dark_corners_change_neither_osteoid_nor_perimeter(taught):
    image, recipe = taught
    names = "O.Ar", "B.Pm"
    spoiled = indices(recipe, spoil.vignetted(image), names)
    assert spoiled == pytest.approx(indices(recipe, image, names), rel=0.1)


def test_synthetic_slides_differ_in_stain_by_seed():
    def bone_colour(seed, shift):
        image, truth, _ = bone_slide(seed=seed, size=256, shift=shift)
        return np.median(image[truth == 1], axis=0)

    assert np.abs(bone_colour(1, 0) - bone_colour(2, 0)).max() < 4
    assert np.abs(bone_colour(1, 1) - bone_colour(2, 1)).max() > 8

from dataclasses import astuple

import dask.array as da
import numpy as np
import pytest
import shapely
from pydantic import ValidationError
from scipy import ndimage
from scipy.spatial import KDTree
from skimage import draw

import napari_hueseg as hs
from napari_hueseg.cells import CellLesson, find, lesson_of, search
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.slide import Slide
from napari_hueseg.samples import trap
from napari_hueseg.section.result import Section

CELLS = (1, 3)


def field(seed, radius=9, share=0.3, strength=1.0, lamp=(245, 240, 240)):
    """Brown and blue nuclei in touching pairs: the image, their (x, y) and their labels."""
    rng, side = np.random.default_rng(seed), 36 * radius
    grid = (np.argwhere(np.ones((6, 6))) + 0.5 + rng.uniform(-0.1, 0.1, (36, 2))) * 6 * radius
    turns = rng.uniform(0, np.pi, 36)
    apart = radius * np.column_stack([np.sin(turns), np.cos(turns)])
    centres = np.vstack([grid + apart, grid - apart])
    labels = np.where(rng.random(len(centres)) < share, 1, 3)
    density = np.full((side, side, 3), 0.12)
    for centre, label in zip(centres, labels, strict=True):
        colour = np.array((0.55, 0.9, 1.3) if label == 1 else (0.75, 0.6, 0.3))
        density[draw.disk(centre - 0.5, radius, shape=(side, side))] = colour * rng.uniform(
            0.8, 1.2
        )
    light = ndimage.gaussian_filter(np.exp(-strength * density), 1, axes=(0, 1)) * lamp
    image = (light + rng.normal(0, 4, light.shape)).clip(0, 255).astype(np.uint8)
    return image, centres[:, ::-1], labels


def dabs_on(image, centres, labels, count=8):
    dabs = np.zeros(image.shape[:2], np.uint8)
    dabs[2:5, 2::30] = 2
    for label in CELLS:
        for centre in centres[labels == label][:count]:
            dabs[draw.disk(centre[::-1] - 0.5, 2.5)] = label
    return dabs


def taught(seed=0, pixel_size=None, **options):
    image, *truth = field(seed, **options)
    return lesson_of(Slide([image], pixel_size), Marks.of(dabs_on(image, *truth)), CELLS, Section())


def found_in(image, *lessons, pixel_size=None, section=None, within=None):
    return find(lessons, Slide([image], pixel_size), CELLS, section or Section(), within)


def assert_all_found(cells, centres, labels, radius):
    distance, nearest = KDTree(cells.centres).query(centres)
    # Every cell touches another.
    assert 0.97 * len(centres) <= len(cells) <= len(centres)
    assert np.mean((distance < radius / 2) & (cells.label[nearest] == labels)) > 0.95


def assert_same(first, second):
    np.testing.assert_equal(astuple(first), astuple(second))


@pytest.fixture(scope="module")
def lesson():
    return taught(pixel_size=0.5)


@pytest.mark.parametrize("radius", [4, 16])
def test_touching_cells_of_any_size_are_told_apart_and_measured(radius):
    image, *truth = field(1, radius)
    cells = found_in(image, taught(radius=radius))
    assert_all_found(cells, *truth, radius)
    assert np.median(cells.area) == pytest.approx(np.pi * radius**2, rel=0.15)


@pytest.mark.parametrize(
    "other",
    [{"strength": 0.5}, {"strength": 1.5}, {"lamp": (150, 160, 175)}, {"share": 0.7}, {"share": 0}],
    ids=str,
)
def test_another_slide_may_differ_in_stain_lamp_and_share(lesson, other):
    image, *truth = field(2, **other)
    assert_all_found(found_in(image, lesson), *truth, 9)


def test_the_size_of_cells_is_in_micrometres(lesson):
    image, *truth = field(3, 18)
    assert_all_found(found_in(image, lesson, pixel_size=0.25), *truth, 18)


def test_a_slide_without_cells_has_none(lesson):
    noise = np.random.default_rng(0).normal(220, 4, (300, 300, 3)).astype(np.uint8)
    for image in (
        noise,
        noise[:3, :2],
        np.zeros((64, 64, 3), np.uint8),
        np.zeros((64, 64, 4), np.uint8),
    ):
        assert len(found_in(image, lesson)) == 0
    assert len(found_in(field(0)[0])) == 0


def test_tiled_equals_untiled(lesson, monkeypatch):
    image = field(4)[0]
    whole = found_in(image, lesson)
    monkeypatch.setattr(search, "TILE", 37)
    assert_same(found_in(da.from_array(image, (100, 130, 3)), lesson), whole)


def test_only_the_tissue_and_the_roi_are_searched_and_a_roi_changes_no_cell(lesson):
    image, section = field(5)[0], Section(shapely.MultiPolygon([shapely.box(0, 0, 162, 324)]))
    half = found_in(image, lesson, section=section)
    more = found_in(image, lesson, section=section, within=shapely.box(0, 0, 324, 108))
    assert (len(half), len(more)) == pytest.approx((36, 48), abs=1)
    assert_same(more.take(more.x < 162), half)


def test_lessons_are_stored_relabelled_and_taken_in_any_order(lesson):
    image, second = field(6)[0], taught(7)
    assert CellLesson.model_validate_json(lesson.model_dump_json()) == lesson
    cells = found_in(image, lesson, second)
    assert_same(found_in(image, second, lesson), cells)
    swapped = (each.relabelled({1: 3, 2: 2, 3: 1}) for each in (lesson, second))
    np.testing.assert_array_equal(found_in(image, *swapped).label, 4 - cells.label)
    with pytest.raises(ValidationError, match="features"):
        CellLesson.model_validate(dict(lesson) | {"labels": (1,)})


def test_dabs_on_what_is_no_cell_teach_even_on_a_slide_without_cell_dabs():
    image, centres, labels = field(8, share=1)
    brown = lesson_of(Slide([image]), Marks.of(dabs_on(image, centres, labels)), CELLS, Section())
    image, centres, labels = field(9, share=0.5)
    dabs = np.where(dabs_on(image, centres, labels) == 3, 2, 0)
    not_blue = lesson_of(Slide([image]), Marks.of(dabs), CELLS, Section())
    is_brown = labels == 1
    assert_all_found(found_in(image, brown, not_blue), centres[is_brown], labels[is_brown], 9)


def test_a_recipe_counts_cells(tmp_path):
    image, *truth = field(0)
    names, roles = ("positive", "other", "negative"), ("cells", "background", "cells")
    hs.Recipe.from_examples(image, dabs_on(image, *truth), names, 0.5, roles=roles).save(
        tmp_path / "r"
    )
    image, _, labels = field(1)
    result = hs.Recipe.load(tmp_path / "r").apply(image, 0.5)
    cells, found = result.cells(), result.measure()
    assert {cell["class"] for cell in cells} == {"positive", "negative"}
    assert np.median([cell["area"] for cell in cells]) == pytest.approx(np.pi * 4.5**2, rel=0.15)
    assert found["cell share of positive"] == pytest.approx(100 * np.mean(labels == 1), abs=2)


def test_the_cells_of_bone_from_image_to_indices():
    first, second = trap.trap_section(20, (640, 768)), trap.trap_section(21, (640, 768))
    recipe = hs.Recipe.from_examples(first.image, first.dabs(), trap.NAMES, 1, roles=trap.ROLES)
    found = recipe.apply(second.image, 1).measure()
    doubts = " ".join(flag.text for flag in found.flags if flag.code == "cells-uncertain")
    for key, true in second.truth.items():
        # Osteoblasts are much like the marrow's nuclei, and eight dabs leave close calls.
        is_flagged = "Ob" in key and "osteoblasts" in doubts
        assert found[key] == pytest.approx(true, rel=0.4 if is_flagged else 0.1), key
    assert "osteoc" not in doubts

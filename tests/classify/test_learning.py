import pickle

import numpy as np
import pytest
from scenes import GREEN, RED, WHITE, dabs, dice, restained, stripes
from scipy import ndimage

import napari_hueseg as hs
from napari_hueseg.classify.dabs import split_into_dabs
from napari_hueseg.classify.features.context import Scales
from napari_hueseg.classify.fit import regression
from napari_hueseg.image.marks import Marks


def found(recipe, image, pixel_size=None):
    return recipe.apply(image, pixel_size).labels == 1


def disc(shape, row, column, radius=4):
    y, x = np.ogrid[: shape[0], : shape[1]]
    return (y - row) ** 2 + (x - column) ** 2 <= radius**2


def test_dabs_on_a_look_alike_put_it_right_here_and_on_another_batch(field, other_field, textured):
    assert (
        dice(found(hs.Recipe.from_examples(field.image, field.dabs(6, 5)), field.image), field.bone)
        < 0.85
    )
    assert dice(found(textured, field.image, 2.0), field.bone) > 0.98
    other = restained(other_field.image, -20, 1.3, (1, 0.9, 0.95))
    assert dice(found(textured, other, 2.0), other_field.bone) > 0.96


def test_one_dab_on_a_new_tissue_is_believed(field):
    examples = field.dabs(6, 5)
    examples[disc(examples.shape, 200, 50)] = 2
    result = hs.Recipe.from_examples(field.image, examples).apply(field.image)
    assert np.mean(result.labels[disc(examples.shape, 200, 50)] == 2) > 0.7
    assert result.outvoted(examples) == []


def test_a_stray_dab_is_outvoted_and_pointed_out(field):
    examples = field.dabs(6, 10)
    depth = ndimage.distance_transform_edt((field.tissue == 2) & (examples == 0))[20:-20, 20:-20]
    row, column = np.add(np.unravel_index(depth.argmax(), depth.shape), 20)
    examples[disc(examples.shape, row, column)] = 1
    result = hs.Recipe.from_examples(field.image, examples).apply(field.image)
    assert np.mean(result.labels[field.tissue == 2] == 1) < 0.005
    np.testing.assert_allclose(result.outvoted(examples), [(column, row)], atol=2)
    (flag,) = result.flags
    assert flag.code == "dab-outvoted"
    np.testing.assert_allclose(flag.places, [(column, row)], atol=2)


def test_a_dab_that_other_slides_overrule_is_pointed_out(field, other_field):
    first = hs.Recipe.from_examples(field.image, field.dabs(6, 12))
    examples, odd = other_field.dabs(4), other_field.dabs(0, 1, seed=1) > 0
    examples[odd] = 1
    result = first.with_examples(other_field.image, examples).apply(other_field.image)
    np.testing.assert_allclose(result.outvoted(examples), [np.argwhere(odd).mean(0)[::-1]], atol=2)
    assert "dab-outvoted" in [flag.code for flag in result.flags]


@pytest.mark.parametrize("canal_is_marked", [False, True])
def test_dabs_that_half_cover_a_canal_do_not_make_canals_bone(canal_is_marked):
    image, band = stripes([GREEN, WHITE, GREEN, WHITE, GREEN, RED], [90, 24, 90, 24, 60, 90], 240)
    examples = dabs(np.where(band % 2, 2, 1)) * (canal_is_marked | np.isin(band, (0, 2, 4, 5)))
    examples[disc(band.shape, 60, 90, 7) | disc(band.shape, 180, 204, 7)] = 1
    result = hs.Recipe.from_examples(image, examples).apply(image)
    assert dice(result.labels == 1, band % 2 == 0) > 0.995
    assert len(result.outvoted(examples)) == 2


def test_glass_is_background_though_no_one_marked_it():
    image, band = stripes([(225, 140, 170), WHITE, (120, 60, 140)], [100, 60, 100], 160)
    examples = dabs(np.where(band == 0, 1, 2)) * (band != 1)
    assert dice(found(hs.Recipe.from_examples(image, examples), image), band == 0) > 0.99


def test_bare_glass_on_another_slide_is_no_bone_for_being_smooth(other_field, textured):
    image = other_field.image.copy()
    image[120:300, 100:330] = np.random.default_rng(0).normal(240, 1.5, (180, 230, 3))
    assert not found(textured, image, 2.0)[130:290, 110:320].any()


def test_a_further_slide_with_one_class_helps_and_nothing_is_forgotten(field, other_field):
    first = hs.Recipe.from_examples(field.image[:, 134:], field.dabs(6, 6)[:, 134:])
    image = restained(other_field.image, 15, 0.8)
    second = first.with_examples(image, other_field.dabs(0, 0, 3))
    before, after = (dice(found(r, image), other_field.bone) for r in (first, second))
    assert before < 0.85 < 0.95 < after
    assert dice(found(second, field.image), field.bone) > 0.95


def test_slides_in_quite_different_stains_each_keep_their_own(section, recipe):
    other = hs.samples.bone_section("von_kossa", 400, seed=1)
    both = recipe.with_examples(other.image, dabs(other.truth), 2.0)
    for slide in (section, other):
        result = both.apply(slide.image, 2.0)
        assert result.status == "ok"
        assert dice(result.labels == 1, slide.truth == 1) > 0.98


def test_a_further_slide_can_bring_a_class(field, tmp_path):
    hs.Recipe.from_examples(field.image, field.dabs(6, 6)).save(tmp_path / "r.json")
    examples = np.array([0, 2, 1], np.uint8)[field.dabs(1, 0, 5, seed=1)]
    recipe = hs.Recipe.load(tmp_path / "r.json")
    recipe = recipe.with_examples(field.image, examples, names=("muscle", "Bone"))
    assert (recipe.names, recipe.roles[2]) == (("bone", "other", "muscle"), "not marrow")
    assert np.mean(recipe.apply(field.image).labels == field.tissue) > 0.96
    assert pickle.loads(pickle.dumps(recipe)) == recipe


def test_a_dab_counts_on_its_own_slide_among_dozens(field, other_field):
    recipe = hs.Recipe.from_examples(field.image[:, 134:], field.dabs(6, 6)[:, 134:])
    many = recipe.model_copy(update={"lessons": recipe.lessons * 30})
    image = restained(other_field.image, 15, 0.8)
    assert (
        dice(found(many.with_examples(image, other_field.dabs(0, 0, 3)), image), other_field.bone)
        > 0.95
    )


def test_more_dabs_than_centres_are_all_fitted(field, monkeypatch):
    monkeypatch.setattr(regression, "CENTRES", 12)
    recipe = hs.Recipe.from_examples(field.image, field.dabs(20, 20, 20))
    result = recipe.apply(field.image)
    assert len(result.classifier.layers[0].scorer.centres) == 12
    assert dice(result.labels == 1, field.bone) > 0.98


def test_painting_everything_keeps_the_file_small_and_a_lone_dab_in_it(field):
    recipe = hs.Recipe.from_examples(field.image, np.minimum(field.tissue, 2))
    assert len(recipe.to_json()) < 250_000
    painted = np.zeros((1200, 1200), np.uint8)
    painted[:600], painted[disc(painted.shape, 1104, 304)] = 1, 1
    kept = split_into_dabs(Marks.of(painted))
    assert len(kept) <= 160
    assert [len(dab.rows) for dab in kept if dab.rows.min() > 600] == [49]


def test_context_keeps_its_size_in_micrometres():
    sizes = [Scales.for_pixels_of(size).align * size for size in (0.5, 1, 2)]
    assert sizes == [128, 128, 128]


def test_suggestions_lie_on_what_was_not_taught(field, textured):
    untaught = hs.Recipe.from_examples(field.image, field.dabs(6, 5)).apply(field.image)
    places = untaught.suggest(2)
    assert field.tissue[int(places[0][1]), int(places[0][0])] == 3
    assert places[0][2] >= places[1][2] > 0
    assert np.hypot(*np.subtract(*places)[:2]) >= 32
    ((x, y, _),) = textured.apply(field.image, 2.0).suggest(1)
    assert field.tissue[int(y), int(x)] != 3

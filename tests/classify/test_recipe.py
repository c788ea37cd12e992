import json
from pathlib import Path

import numpy as np
import pytest
from scenes import GREEN, RED, WHITE, dabs, dice, restained, stripes

import napari_hueseg as hs
from napari_hueseg.classify import teaching
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.slide import FluorescenceChannel, Slide
from napari_hueseg.samples import NAMES, bone_section

VERSION_1 = Path(__file__).parent.parent / "data" / "recipe-v1.json"


@pytest.mark.parametrize("stain", ["goldner", "masson", "von_kossa", "he"])
def test_bone_and_a_thin_seam_are_measured_on_another_batch(stain):
    taught, other = bone_section(stain, 512), bone_section(stain, 512, seed=1)
    recipe = hs.Recipe.from_examples(taught.image, dabs(taught.truth), NAMES, 2.0)
    result = recipe.apply(restained(other.image, 15, 0.8, (0.95, 0.9, 1)), 2.0)
    found, truth = result.measure(), hs.measure_bone(other.truth == 1, 2, osteoid=other.truth == 2)
    assert result.status == "ok"
    assert dice(result.labels == 1, other.truth == 1) > 0.97
    for key, tolerance in {
        "B.Ar": 0.03,
        "B.Pm": 0.03,
        "O.Ar": 0.1,
        "O.Pm": 0.1,
        "O.Wi": 0.1,
    }.items():
        assert found[key] == pytest.approx(truth[key], rel=tolerance), key


def test_pink_bone_in_purple_marrow_is_found_on_another_batch():
    taught, other = bone_section("he", 512), bone_section("he", 512, seed=1)
    recipe = hs.Recipe.from_examples(taught.image, dabs(np.where(taught.truth == 1, 1, 2)))
    labels = recipe.apply(restained(other.image, 15, 0.8, (0.95, 0.9, 1))).labels
    assert dice(labels == 1, other.truth == 1) > 0.93


@pytest.mark.parametrize("share", [0.03, 0.85])
@pytest.mark.parametrize(("degrees", "strength"), [(-25, 1.6), (25, 0.6)])
def test_a_very_different_share_of_bone(recipe, share, degrees, strength):
    other = bone_section("goldner", 512, share, seed=2)
    labels = recipe.apply(restained(other.image, degrees, strength), 2.0).labels
    assert dice(labels == 1, other.truth == 1) > 0.95


def test_smoothness_separates_what_colour_cannot():
    rng = np.random.default_rng(0)
    image, truth = stripes([(200, 120, 160)] * 2, [150, 150], height=300, noise=1)
    image = (image + truth[..., None] * rng.normal(0, 12, (300, 300, 1))).astype(np.uint8)
    labels = hs.Recipe.from_examples(image, dabs(truth + 1)).apply(image).labels
    assert dice(labels == 1, truth == 0) > 0.97


def test_whole_classes_of_a_segmentation_teach_it_too(section):
    classes = hs.segment(section.image, hs.HueIntensity(4)).labels
    clicked = np.bincount(classes[section.truth == 1]).argmax()
    recipe = hs.Recipe.from_examples(section.image, np.where(classes == clicked, 1, 2))
    assert dice(recipe.apply(section.image).labels == 1, section.truth == 1) > 0.97


def test_a_finer_scan_is_measured_at_the_working_resolution(recipe, section):
    fine = recipe.apply(section.image.repeat(3, 0).repeat(3, 1), 2 / 3)
    assert fine.labels.shape == (1536, 1536)
    assert fine.measure() == pytest.approx(recipe.apply(section.image, 2.0).measure())


def test_unscanned_area_is_not_tissue(recipe, section):
    framed = np.pad(
        np.dstack([section.image, section.truth * 0 + 255]), ((40, 40), (40, 40), (0, 0))
    )
    found, plain = (recipe.apply(image, 2.0).measure() for image in (framed, section.image))
    assert found["T.Ar"] == plain["T.Ar"]
    assert found["B.Pm"] == pytest.approx(plain["B.Pm"], rel=0.01)


def test_lacunae_are_filled_and_specks_dropped_but_canals_stay():
    image, truth = stripes([GREEN, WHITE, RED], [200, 150, 50], height=300)
    truth = truth.clip(0, 1)
    recipe = hs.Recipe.from_examples(image, dabs(truth + 1), pixel_size=1.0)
    image[50:60, 50:60] = image[150:190, 50:90] = WHITE
    image[50:60, 300:310] = GREEN
    labels = recipe.apply(image, 1.0).labels
    assert [labels[55, 55], labels[170, 70], labels[55, 305]] == [1, 2, 2]


def test_a_recipe_survives_its_file(recipe, tmp_path):
    recipe.save(tmp_path / "r.json")
    assert hs.Recipe.load(tmp_path / "r.json") == recipe
    assert (tmp_path / "r.json").stat().st_size < 80_000


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"version": 5}, "version is 5"),
        ({"pixel_size": -1}, "pixel_size"),
        ({"names": ["bone", "other"]}, "names"),
        ({"cleanup": {"lacunae": "big"}}, "cleanup.lacunae"),
        ({"colour": 1}, "colour"),
        ({"version": 2, "stain": None, "lessons": [{"typical": 1}]}, "lessons"),
        ({"stain": None}, "stain"),
        ({"version": 2, "roles": ["bone", "bone", "none"]}, "roles"),
    ],
)
def test_a_bad_file_names_the_field(tmp_path, change, field):
    (tmp_path / "r.json").write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(hs.HuesegError, match=f"r.json.*{field}"):
        hs.Recipe.load(tmp_path / "r.json")


@pytest.mark.parametrize("table", ["dab_table", "typical_table"])
@pytest.mark.parametrize("damage", [lambda text: text[8:], lambda text: "_" * 8 + text[8:]])
def test_a_damaged_table_is_refused(recipe, table, damage):
    fields = json.loads(recipe.to_json())
    fields["lessons"][0][table] = damage(fields["lessons"][0][table])
    with pytest.raises(hs.HuesegError, match=table):
        hs.Recipe.from_json(json.dumps(fields))


def test_a_lesson_depends_on_its_slide_alone_and_the_order_leaves_no_trace(section, recipe):
    other = bone_section("goldner", 256, seed=1)
    alone = hs.Recipe.from_examples(other.image, dabs(other.truth), NAMES, 2.0)
    both = recipe.with_examples(other.image, dabs(other.truth), 2.0)
    assert both == alone.with_examples(section.image, dabs(section.truth), 2.0)
    assert both == hs.Recipe.of(NAMES, both.roles, alone.lessons + recipe.lessons, 2.0, 1.0)


def test_lessons_can_be_relabelled_and_a_name_needs_no_dab(section, recipe):
    (lesson,) = recipe.lessons
    moved = lesson.relabelled({1: 4, 3: 1})
    assert (lesson.labels, moved.labels, lesson.relabelled({})) == ({1, 2, 3}, {1, 4}, None)
    names, roles = ("other", "fat", "osteoid", "bone"), ("background", "fat", "osteoid", "bone")
    labels = hs.Recipe.of(names, roles, [moved], 2.0, 1.0).apply(section.image, 2.0).labels
    assert set(np.unique(labels)) == {1, 4}
    assert dice(labels == 4, section.truth == 1) > 0.9


def test_fluorescence_and_stacks_are_refused(section, recipe):
    channel = FluorescenceChannel("calcein", (0, 1, 0), [section.image[..., 1]])
    with pytest.raises(hs.HuesegError, match="luorescence"):
        recipe.apply(Slide([section.image], 2.0, (channel,)))
    with pytest.raises(hs.HuesegError, match="stack"):
        recipe.apply(np.stack([section.image] * 2))


def test_bad_examples_name_their_cause(section):
    for examples, cause in (
        (section.truth == 1, "Nothing is marked as 'other'"),
        (section.truth, "label 3"),
        (section.truth[1:], "shape"),
    ):
        with pytest.raises(hs.HuesegError, match=cause):
            hs.Recipe.from_examples(section.image, examples)


def test_one_more_dab_is_described_alone_and_gives_the_same_lesson(section, monkeypatch):
    slide, marks = hs.Slide([section.image], 2), dabs(section.truth)
    kept, read, describe = Specimen.of(slide, 2, 1), [], teaching._described
    teaching.lesson_from(kept, Marks.of(marks))
    marks[:3, :3] = section.truth[0, 0]
    expected = teaching.lesson_from(Specimen.of(slide, 2, 1), Marks.of(marks))
    monkeypatch.setattr(teaching, "_described", lambda s, new: read.extend(new) or describe(s, new))
    assert teaching.lesson_from(kept, Marks.of(marks)) == expected
    assert len(read) == 1


def test_many_lessons_share_the_dabs_of_a_fit_but_a_slide_keeps_its_own(section, recipe):
    marks, other = np.zeros_like(section.truth), hs.samples.bone_section("goldner", 512, seed=9)
    marks[::16, ::16] = other.truth[::16, ::16]
    (dense,) = hs.Recipe.from_examples(other.image, marks, recipe.names, 2).lessons
    many = hs.Recipe.of(recipe.names, recipe.roles, [*recipe.lessons, *[dense] * 63], 2, 1)
    fitted = many.apply(section.image, 2).classifier.layers[0].adapted.signs
    assert len(fitted) == len(recipe.lessons[0].dabs) + 63 * 3 * 8

import json
from pathlib import Path

import numpy as np
import pytest
from scenes import dabs, dice, restained

import napari_hueseg as hs
from napari_hueseg.samples import NAMES, bone_section

DATA = Path(__file__).parent.parent / "data"
VERSION_1 = DATA / "recipe-v1.json"


def test_it_gives_the_labels_that_it_gave_also_when_saved_again(tmp_path):
    recipe = hs.Recipe.load(VERSION_1)
    recipe.save(tmp_path / "again.json")
    assert hs.Recipe.load(tmp_path / "again.json") == recipe
    result = recipe.apply(restained(bone_section("goldner", 256, seed=3).image, 15, 0.8), 2.0)
    assert result.status == "ok"
    # The counts of the release that wrote the file.
    bone, osteoid, _ = np.bincount(result.labels.ravel())[1:]
    assert bone == pytest.approx(16391, rel=0.02)
    assert osteoid == pytest.approx(1593, rel=0.04)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_opens_however_an_editor_saved_it(section, tmp_path, encoding):
    (tmp_path / "r.json").write_text(VERSION_1.read_text(), encoding, newline="\r\n")
    recipe = hs.Recipe.load(tmp_path / "r.json")
    assert (recipe.names, recipe.pixel_size, recipe.cleanup.lacunae) == (NAMES, 2.0, 250)
    assert dice(recipe.apply(section.image, 2.0).labels == 1, section.truth == 1) > 0.98


def test_bone_that_was_chosen_by_position_is_flagged_until_it_is_chosen(section, tmp_path):
    fields = json.loads(VERSION_1.read_text()) | {"names": ["green", "osteoid", "rest"]}
    (tmp_path / "r.json").write_text(json.dumps(fields))
    hs.Recipe.load(tmp_path / "r.json").save(tmp_path / "r.json")
    recipe = hs.Recipe.load(tmp_path / "r.json")
    assert recipe.roles == ("bone", "osteoid", "background")
    assert [flag.code for flag in recipe.apply(section.image, 2.0).flags] == ["bone-guessed"]
    assert (
        recipe.model_copy(update={"roles": recipe.roles}).apply(section.image, 2.0).status == "ok"
    )


def test_taught_further_it_keeps_its_classes_and_learns(section):
    old, image = hs.Recipe.load(VERSION_1), restained(section.image, 15, 0.8)
    examples = np.zeros(section.truth.shape, np.uint8)
    image[:90] = image[section.truth == 1].mean(axis=0) + np.tile(
        [[-30], [-30], [30], [30]], (128, 3)
    )
    examples[40:48, 100:108] = examples[70:78, 400:408] = 3
    new = old.with_examples(image, examples, 2.0)
    assert np.mean(old.apply(image, 2.0).labels[:80] == 1) > 0.5
    assert np.mean(new.apply(image, 2.0).labels[:80] == 1) < 0.05
    other = bone_section("goldner", 400, seed=2).image
    for recipe in (new, old.with_examples(section.image, dabs(section.truth) == 1, 2.0)):
        before, after = old.apply(other, 2.0).labels, recipe.apply(other, 2.0).labels
        assert dice(before == 1, after == 1) > 0.98
        assert dice(before == 2, after == 2) > 0.85


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_stored_file_opens_whole_and_learns_more(section, version, tmp_path):
    stored = DATA / f"recipe-v{version}.json"
    recipe, fields = hs.Recipe.load(stored), json.loads(stored.read_text())
    for lesson, old in zip(recipe.lessons, fields.get("lessons", ()), strict=False):
        assert [list(dab.place) for dab in lesson.dabs] == [dab["place"] for dab in old["dabs"]]
    assert recipe.cleanup.model_dump().items() >= fields["cleanup"].items()
    other = bone_section("masson", 400, seed=1)
    recipe.with_examples(other.image, dabs(other.truth), 2.0).save(tmp_path / "r.json")
    more = hs.Recipe.load(tmp_path / "r.json")
    for each, slide in ((recipe, section), (more, section), (more, other)):
        labels = each.apply(slide.image, 2.0).labels
        assert np.mean(labels == slide.truth) > 0.985
        assert dice(labels == 2, slide.truth == 2) > 0.85


@pytest.mark.parametrize("version", [2, 3])
def test_an_older_file_keeps_its_textures(field, other_field, version):
    """The file of version 3 was taught on ``field``, and version 2 held a part of the same."""
    fields = json.loads((DATA / "recipe-v3-texture.json").read_text()) | {"version": version}

    def older(context):
        return np.reshape(context, (3, 36))[[0, 0, 1, 2], :24].ravel().tolist()

    for lesson in fields["lessons"] * (version == 2):
        lesson["typical"] = [older(place["context"]) for place in lesson["typical"]]
        lesson["dabs"] = [dab | {"context": older(dab["context"])} for dab in lesson["dabs"]]
    recipe = hs.Recipe.from_json(json.dumps(fields))
    for each in (field, other_field):
        assert dice(recipe.apply(each.image, 2.0).labels == 1, each.bone) > 0.95

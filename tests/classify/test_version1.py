import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from scenes import dabs, dice, restained, stripes

import napari_hueseg as hs
from napari_hueseg.classify.lessons import from_looks
from napari_hueseg.classify.version1.classifier import Swatches, with_any_roughness
from napari_hueseg.samples import NAMES, bone_section
from napari_hueseg.section.outline import Section

DATA = Path(__file__).parent.parent / "data"
VERSION_1 = DATA / "recipe-v1.json"
GOLDNER = [(52, 141, 121), (214, 152, 132), (240, 235, 231), (195, 67, 69)]


def test_it_gives_the_labels_that_it_gave_also_when_saved_again(tmp_path):
    recipe = hs.Recipe.load(VERSION_1)
    recipe.save(tmp_path / "again.json")
    assert hs.Recipe.load(tmp_path / "again.json") == recipe
    result = recipe.apply(restained(bone_section("goldner", 256, seed=3).image, 15, 0.8), 2.0)
    assert result.status == "ok"
    # The counts of release 0.1.0, give or take a platform's rounding.
    assert np.bincount(result.labels.ravel()) == pytest.approx([0, 16391, 1593, 47552], abs=3)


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
    examples[40:48, 100:108] = examples[30:38, 400:408] = 3
    new = old.with_examples(image, examples, 2.0)
    assert np.mean(old.apply(image, 2.0).labels[:80] == 1) > 0.5
    assert np.mean(new.apply(image, 2.0).labels[:80] == 1) < 0.05
    other = bone_section("goldner", 400, seed=2).image
    for recipe in (new, old.with_examples(section.image, dabs(section.truth) == 1, 2.0)):
        before, after = old.apply(other, 2.0).labels, recipe.apply(other, 2.0).labels
        assert dice(before == 1, after == 1) > 0.98
        assert dice(before == 2, after == 2) > 0.85


def test_its_doubts(section):
    recipe = hs.Recipe.load(VERSION_1)

    def codes(image):
        return [flag.code for flag in recipe.apply(image, 2.0, section=frame(image)).flags]

    def frame(image):
        return Section(shapely.box(0, 0, image.shape[1], len(image)))

    def with_band(colour, rows):
        image = section.image.copy()
        image[:rows] = np.random.default_rng(0).normal(colour, 3, (rows, 512, 3))
        return image

    assert "class-absent" in codes(bone_section(size=400, bone_share=0).image)
    assert "stain-differs" in codes(restained(section.image, 0, 0.3))
    assert "unfamiliar-tissue" in codes(with_band((225, 200, 60), 160))
    assert "two-tissues" in codes(stripes([*GOLDNER, (160, 180, 160)], [24] * 5, 48)[0])
    two_greens = [(150, 210, 200), (100, 220, 210)]
    assert "stain-ambiguous" in codes(stripes([*two_greens, *GOLDNER[1:]], [24] * 5, 48)[0])
    twin = recipe.stain.swatches[0].model_copy(update={"label": 3, "look": (52, 141, 120, 25)})
    stain = recipe.stain.model_copy(update={"swatches": (*recipe.stain.swatches, twin)})
    recipe = recipe.model_copy(update={"stain": stain})
    assert "uncertain" in codes(section.image)


def test_a_white_canal_is_not_bone_for_being_as_rough_as_bone():
    # Bone, marrow and glass in H&E, whose colours vary mostly between pink and white.
    looks = [(206, 122, 163, 35), (186, 119, 167, 47), (242, 241, 242, 2)]
    spread = np.array(
        [[391, -222, -105, 38], [-222, 217, 88, -59], [-105, 88, 52, -23], [38, -59, -23, 53]]
    )
    centres, labels = from_looks(looks), np.array([1, 2, 2], np.uint8)
    canal = from_looks([(232, 224, 230, 38)])
    assert Swatches.of(centres, labels, spread).classify(canal) == 1
    mended = Swatches.of(*with_any_roughness(centres, labels, spread), spread)
    assert mended.classify(np.hstack([centres, canal])).tolist() == [1, 2, 2, 2]

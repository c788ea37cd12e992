"""``results-0.1.0`` is what that release wrote for three synthetic sections, in two batches."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image
from scenes import read_table

import napari_hueseg as hs

OLD = Path(__file__).parent.parent / "data" / "results-0.1.0"


@pytest.fixture
def old(tmp_path):
    (tmp_path / "slides").mkdir()
    folder = shutil.copytree(OLD, tmp_path / "results")
    for seed, name in enumerate("abc"):
        image = tmp_path / "slides" / f"{name}.png"
        Image.fromarray(hs.samples.bone_section("goldner", 192, seed=seed).image).save(image)
        record = folder / "records" / f"{name}.json"
        record.write_text(json.dumps(json.loads(record.read_bytes()) | {"path": str(image)}))
    return folder


def assert_as_it_was(row, before):
    for key, text in before.items():
        if text and isinstance(row[key], float):
            assert row[key] == pytest.approx(float(text)), key
        elif text and row["status"] != "failed":
            assert row[key] == text, key


@pytest.mark.parametrize("slides_are_there", [True, False])
def test_it_opens_whole(old, slides_are_there):
    if not slides_are_there:
        shutil.rmtree(old.parent / "slides")
    study = hs.Study.open(old)
    dropped, *rows = study.table()
    assert dropped["image"] == "c.png"  # of the first batch, which the second left out of the CSV
    for row, before in zip(rows, read_table(OLD), strict=True):
        assert (row["status"], row["reason"]) == (before["status"], before["reason"])
        assert_as_it_was(row, before)
    for name in "abc":
        np.testing.assert_array_equal(
            study.labels(name), tifffile.imread(OLD / "masks" / f"{name}.ome.tif")
        )
    assert study.recipe == hs.Recipe.load(OLD / "recipe.json")
    assert_as_it_was(study.measure()[1], read_table(OLD)[0])  # which lacks its ROIs, so it stands
    assert (old / "study-data/0.1.0/measurements.csv").read_bytes() == (
        OLD / "measurements.csv"
    ).read_bytes()


def test_it_is_measured_anew_with_its_pixel_size_but_never_without_its_rois(old):
    study = hs.Study.open(old)
    study.configure(cleanup=hs.Cleanup(specks=0))
    c, b, _, a = study.measure()
    assert a["T.Ar"] == c["T.Ar"] == pytest.approx(0.384**2)
    assert (a["mask"], a["flags"]) == ("masks/a.ome.tif", "")
    assert (b["roi"], b["T.Ar"], b["flags"]) == ("tibia", 0.06, "out-of-date rois-lost")
    study.set_rois("b", [("tibia", shapely.box(0, 0, 100, 150))])
    again = study.measure()[1]
    assert (again["T.Ar"], again["status"]) == (0.06, "ok")


def test_a_mask_that_was_corrected_elsewhere_stays(old):
    tifffile.imwrite(old / "masks" / "a.ome.tif", np.ones((192, 192), np.uint8))
    assert "mask-edited" in hs.Study.open(old).measure()[-1]["flags"]
    assert (tifffile.imread(old / "masks" / "a.ome.tif") == 1).all()


def test_the_old_command_extends_it(old):
    rows = hs.measure_slides(
        old / "recipe.json", old.parent / "slides" / "a.png", old, pixel_size=2
    )
    assert [row["mask"] for row in rows] == ["masks/a.ome.tif"]
    assert len(read_table(old)) == 4


def test_an_old_slide_can_be_accepted_and_corrected(old):
    study = hs.Study.open(old)
    study.accept("a")
    study.correct("a", np.eye(192, dtype=int))
    expected = np.where(np.eye(192), 1, tifffile.imread(OLD / "masks" / "a.ome.tif"))
    assert study.measure()[-1]["T.Ar"] == pytest.approx(0.384**2)
    np.testing.assert_array_equal(study.labels("a"), expected)


def test_a_study_of_version_1_opens_whole(tmp_path):
    folder = shutil.copytree(OLD.with_name("study-v1"), tmp_path / "study")
    Image.fromarray(hs.samples.bone_section("goldner", 128, seed=2).image).save(tmp_path / "a.png")
    study, (before,) = hs.Study.open(folder), read_table(folder)
    entry = study.entry("a")
    assert (entry.animal, entry.pixel_size, entry.marks.rois[0].name) == ("m1", 2, "tibia")
    assert len(study.store.folder.paint(entry.marks.dabs).coats[0].marks.labels) == 64
    np.testing.assert_array_equal(study.labels("a"), tifffile.imread(folder / before["mask"]))
    (row,) = study.table()
    assert (row["B.Pm"], row["accepted"], row["corrected"]) == (float(before["B.Pm"]), True, True)
    study.reopen("a")
    assert study.measure()[0]["B.Ar"] == pytest.approx(row["B.Ar"], rel=0.05)


def test_marks_of_version_1_are_not_applied_to_another_file_of_that_name(tmp_path):
    folder = shutil.copytree(OLD.with_name("study-v1"), tmp_path / "study")
    Image.fromarray(hs.samples.bone_section("goldner", 128, seed=3).image).save(tmp_path / "a.png")
    assert hs.Study.open(folder).missing() == ["a"]


def test_a_study_of_version_2_opens_whole_even_without_its_slide(tmp_path):
    folder = shutil.copytree(OLD.with_name("study-v2"), tmp_path / "study")
    study, (before,) = hs.Study.open(folder), read_table(folder)
    np.testing.assert_array_equal(study.labels("a"), tifffile.imread(folder / before["mask"]))
    (row,) = study.measure()
    for key in ("T.Ar", "B.Pm", "E.Pm/B.Pm", "number of osteoclasts"):
        assert row[key] == pytest.approx(float(before[key]))
    assert study.store.folder.painted_classes(study.entry("a").marks.dabs) == {1, 2}

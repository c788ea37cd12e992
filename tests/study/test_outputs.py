import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scenes import read_table

import napari_hueseg as hs


def test_the_user_s_own_files_stay(tmp_path, recipe, slides):
    out = tmp_path / "out"
    (out / "masks").mkdir(parents=True)
    own = [
        out / name for name in ("recipe.json", "masks/a.ome.tif", "measurements.csv", "report.html")
    ]
    for file in own:
        file.write_text("mine")
    for _ in range(2):
        (row,) = hs.measure_slides(recipe, slides[0], out)
    assert [file.read_text() for file in own] == ["mine"] * 4
    assert (row["status"], row["mask"]) == ("ok", "masks/a-2.ome.tif")
    assert hs.Recipe.load(out / "recipe-2.json") == recipe
    assert len(read_table(out, "measurements-2.csv")) == 1


@pytest.mark.parametrize("value", [0, 1])
def test_an_edited_mask_is_noticed_and_never_overwritten(study, value):
    before = study.measure()[0]
    tifffile.imwrite(edited := study.folder / before["mask"], np.full((256, 256), value, np.uint8))
    for _ in range(2):
        row = study.measure()[0]
        assert (row["flags"], row["B.Ar"]) == ("mask-edited", before["B.Ar"])
        assert (tifffile.imread(edited) == value).all()
        np.testing.assert_array_equal(
            tifffile.imread(study.folder / row["mask"]), study.labels("a")
        )
    edited.unlink()
    assert study.measure()[0]["status"] == "ok"


def test_the_recipe_that_was_given_is_never_replaced(tmp_path, recipe, slides):
    recipe.save(tmp_path / "recipe.json")
    hs.measure_slides(tmp_path / "recipe.json", slides[0], tmp_path)
    hs.measure_slides(
        recipe.model_copy(update={"cleanup": hs.Cleanup(specks=0)}), slides[0], tmp_path
    )
    assert hs.Recipe.load(tmp_path / "recipe.json") == recipe


def test_an_emptied_mask_is_written_again(study):
    rows = study.measure()
    (mask := study.folder / rows[0]["mask"]).write_bytes(b"")
    assert study.measure() == rows
    np.testing.assert_array_equal(tifffile.imread(mask), study.labels("a"))


def test_an_edited_table_is_kept_beside_the_new_one(study):
    study.measure()
    (study.folder / "measurements.csv").write_text("my notes")
    study.measure()
    assert (study.folder / "measurements-edited.csv").read_text() == "my notes"
    assert len(read_table(study.folder)) == 3


def test_a_table_that_a_spreadsheet_holds_open(study, monkeypatch):
    study.measure()
    study.add(study.path("a"), animal="m1")
    replace = os.replace

    def as_windows_would(draft, final):
        if Path(final).name == "measurements.csv":
            raise PermissionError(13, "The file is being used by another process")
        return replace(draft, final)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", as_windows_would)
        with pytest.raises(hs.HuesegError, match=r"measurements\.csv.*safe in the study"):
            study.measure()
    assert read_table(study.folder, "animals.csv")[0]["animal"] == "m1"
    study.measure()
    assert read_table(study.folder)[0]["animal"] == "m1"
    assert not list(study.folder.glob("*-edited*"))

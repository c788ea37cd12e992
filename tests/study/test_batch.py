import json
import os
import sys

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image
from scenes import WHITE, corrupt_a_tile, mask_stamps, read_table, stripes, write_roi, write_slide
from shapely.geometry import mapping

import napari_hueseg as hs
from napari_hueseg.core.errors import Cancelled
from napari_hueseg.core.threads import watched


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_bad_file_gets_a_row_and_the_rest_go_on(tmp_path, out, recipe, slides):
    blank = write_slide(tmp_path / "blank.ome.tif", stripes([WHITE], [300])[0])
    cut = tmp_path / "cut.ome.tif"
    cut.write_bytes(slides[0].read_bytes()[:50_000])
    hs.measure_slides(recipe, [slides[0], blank, cut, slides[1]], out)
    rows = read_table(out)
    assert [row["status"] for row in rows] == ["ok", "check", "failed", "ok"]
    assert "truncated" in rows[2]["reason"]
    page = (out / "report.html").read_text("utf-8").partition("<h2>Slides")[2]
    assert page.index("cut.ome") < page.index("blank.ome") < page.index("a.ome")
    assert page.count("<img") == page.count('src="data:') == 9
    cut.write_bytes(slides[0].read_bytes())
    assert hs.measure_slides(recipe, cut, out)[0]["status"] == "ok"


def test_a_corrupt_tile_names_its_file(tmp_path, out, recipe, section):
    path = corrupt_a_tile(write_slide(tmp_path / "torn.ome.tif", section.image))
    assert "torn.ome.tif" in hs.measure_slides(recipe, path, out)[0]["reason"]


def test_it_resumes_and_redoes_what_changed(tmp_path, out, recipe, slides, sections):
    def stamps():
        pictures = out / "study-data" / "derived" / "pictures"
        slides = hs.Study.open(out).snapshot().slides
        return {s.name: (pictures / f"{s.result.key}.json").stat().st_mtime_ns for s in slides}

    def redone(recipe=recipe):
        before = stamps()
        hs.measure_slides(recipe, slides[:2], out, rois=tmp_path)
        return {name for name, stamp in stamps().items() if before[name] != stamp}

    write_roi(tmp_path / "a.geojson", 100)
    first = hs.measure_slides(recipe, slides[:2], out, rois=tmp_path)
    assert first[0]["T.Ar"] == 0.04
    assert "no b.geojson" in first[1]["reason"]
    assert redone() == set()
    write_roi(tmp_path / "a.geojson", 200)
    assert redone() == {"a"}
    write_slide(slides[1], sections[1].image[::-1])
    assert redone() == {"b"}
    (out / "masks" / "a.ome.tif").unlink()
    assert (redone(), len(mask_stamps(out))) == (set(), 2)
    assert redone(recipe.model_copy(update={"cleanup": hs.Cleanup(specks=0)})) == {"a", "b"}


def test_a_second_batch_or_a_mistyped_name_drops_no_row(out, recipe, slides):
    first = hs.measure_slides(recipe, slides[:2], out)
    later = hs.measure_slides(recipe, [slides[2], "mistyped.tif"], out)
    assert [row["status"] for row in later] == ["ok", "failed"]
    assert len(read_table(out)) == 4
    assert hs.Study.open(out).measure() == [*first, later[0]]


def test_a_folder_of_slides_with_the_study_inside_it(recipe, slides):
    for _ in range(2):
        rows = hs.measure_slides(recipe, slides[0].parent, slides[0].parent)
        assert [row["image"] for row in rows] == [slide.name for slide in slides]


def test_slides_that_have_moved_are_known_again(tmp_path, out, recipe, slides):
    rows = hs.measure_slides(recipe, slides, out)
    assert hs.measure_slides(recipe, slides[0].parent.rename(tmp_path / "moved"), out) == rows
    assert len(read_table(out)) == 3


def test_a_rerun_keeps_corrections_and_edited_rois(tmp_path, out, recipe, slides):
    write_roi(tmp_path / "a.geojson", 100)
    hs.measure_slides(recipe, slides[0], out, rois=tmp_path)
    study = hs.Study.open(out)
    study.correct("a", np.ones((256, 256), int))
    study.set_rois("a", shapely.box(0, 0, 50, 50))
    (row,) = hs.measure_slides(out / "recipe.json", slides[0], out, rois=tmp_path)
    assert (row["T.Ar"], row["B.Ar/T.Ar"]) == (0.01, 100)


def test_rois_that_cannot_be_used_fail_the_slide(tmp_path, out, recipe, slides):
    hs.measure_slides(recipe, slides[0], out)
    (tmp_path / "a.geojson").write_text(shapely.to_geojson(shapely.LineString([(0, 0), (9, 9)])))
    (row,) = hs.measure_slides(recipe, slides[0], out, rois=tmp_path)
    assert (row["status"], np.isnan(row["T.Ar"])) == ("failed", True)
    write_roi(tmp_path / "a.geojson", 200)
    assert hs.measure_slides(recipe, slides[0], out, rois=tmp_path)[0]["status"] == "ok"


@pytest.mark.parametrize(
    ("box", "flag"), [((200, 200, 5000, 5000), "roi-outside"), ((300, 300, 400, 400), "roi-empty")]
)
def test_a_roi_off_the_image_is_doubted(tmp_path, out, recipe, slides, box, flag):
    (tmp_path / "a.geojson").write_text(shapely.to_geojson(shapely.box(*box)))
    assert flag in hs.measure_slides(recipe, slides[0], out, rois=tmp_path)[0]["flags"]


def test_cancelling_keeps_the_finished_slides(out, recipe, slides):
    def cancel_at_the_end(share):
        if share == 1:
            raise Cancelled

    with pytest.raises(Cancelled), watched(cancel_at_the_end):
        hs.measure_slides(recipe, slides, out)
    before = mask_stamps(out)
    hs.measure_slides(recipe, slides, out)
    assert len(before) == 3
    assert mask_stamps(out) == before


def test_images_of_one_name_keep_their_own_masks(tmp_path, out, recipe, section):
    paths = [tmp_path / folder / "slide.png" for folder in "abc"]
    for side, path in enumerate(paths, 300):
        path.parent.mkdir()
        Image.fromarray(section.image[:side]).save(path)
    write_roi(tmp_path / "slide.geojson", 100)
    rows = hs.measure_slides(recipe, paths[:2], out, rois=tmp_path)
    rows += hs.measure_slides(recipe, paths[2:], out)
    assert [len(tifffile.imread(out / row["mask"])) for row in rows] == [300, 301, 302]
    assert rows[0]["image"] != rows[1]["image"]
    assert "roi-file-shared" in rows[0]["flags"]


def test_names_stay_text(tmp_path, out, recipe, section):
    image = write_slide(tmp_path / "=1+1.ome.tif", section.image)
    roi = {"geometry": mapping(shapely.box(0, 0, 99, 99)), "properties": {"name": "<i>"}}
    (tmp_path / "=1+1.geojson").write_text(json.dumps(roi))
    (tmp_path / "sheet.csv").write_text("slide,animal,group,=x\n=1+1,<u>,@g,+1")
    named = recipe.model_copy(update={"names": ("<b>", "=2+2", "other")})
    hs.measure_slides(named, [image], out, rois=tmp_path, sheet=tmp_path / "sheet.csv")
    assert read_table(out)[0]["image"] == "'=1+1.ome.tif"
    for name in ("measurements.csv", "animals.csv", "groups.csv"):
        (row,) = read_table(out, name)
        assert not any(text.startswith(("=", "+", "@")) for text in (*row, *row.values()))
    page = (out / "report.html").read_text("utf-8")
    assert "&lt;b&gt;" in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<u>"))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_file_name_that_is_not_utf8(out, recipe, slides):
    odd = slides[0].rename(slides[0].with_name(os.fsdecode(b"100% Kn\xf6chel.tif")))
    (broken := odd.with_name(os.fsdecode(b"\xe4.tif"))).write_bytes(b"no")
    rows = hs.measure_slides(recipe, [odd, broken, slides[1]], out)
    assert [row["status"] for row in rows] == ["ok", "failed", "ok"]
    assert hs.Study.open(out).path(rows[0]["slide"]) == odd


def test_an_input_is_never_overwritten(tmp_path, recipe, section):
    (tmp_path / "masks").mkdir()
    image = write_slide(tmp_path / "masks" / "a.ome.tif", section.image)
    with pytest.raises(hs.HuesegError, match="overwrite"):
        hs.measure_slides(recipe, [image], tmp_path)

import json
import ntpath
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
import tifffile
from scenes import as_saved, dabs, dice, mask_stamps, read_table, write_slide

import napari_hueseg as hs
from napari_hueseg.assays.strokes import SurfaceStroke
from napari_hueseg.measure.cells import CellClick
from napari_hueseg.samples import NAMES


def block(label, shape=(256, 256)):
    labels = np.zeros(shape, np.uint8)
    labels[20:120, 30:130] = label
    return labels


def test_the_study_the_csv_and_the_recipe_alone_agree(study, recipe, slides):
    rows = study.measure()
    found = recipe.apply(hs.open_image(slides[1]))
    assert found.measure().items() <= rows[1].items()
    assert rows == study.table() == hs.Study.open(study.folder).table()
    assert as_saved(rows) == read_table(study.folder)
    assert (study.folder / "measurements.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    np.testing.assert_array_equal(study.labels("b"), found.labels)
    np.testing.assert_array_equal(tifffile.imread(study.folder / rows[1]["mask"]), found.labels)
    assert hs.Recipe.load(study.folder / "recipe.json") == recipe


def test_corrections_and_rois_reach_the_table_and_outlast_teaching(study, sections):
    study.correct("a", block(1))
    study.set_rois(
        "a", [hs.Roi("tibia", shapely.box(30, 20, 130, 220))], [shapely.box(0, 120, 256, 256)]
    )
    study.mark("b", dabs(sections[1].truth), NAMES)
    row, other, _ = study.measure()
    assert (row["roi"], row["T.Ar"], row["B.Ar/T.Ar"]) == ("tibia", 0.04, 100)
    assert (row["corrected"], other["corrected"]) == (True, False)
    assert (tifffile.imread(study.folder / row["mask"])[block(1) > 0] == 1).all()


def test_thin_corrections_are_exact_at_any_working_resolution(tmp_path, slides, sections, recipe):
    study = hs.Study.open(tmp_path / "study")
    study.mark(name := study.add(slides[0]), dabs(sections[0].truth), NAMES)
    thin = np.eye(256, dtype=np.uint8) * 2
    study.correct(name, thin)
    first = study.labels(name)
    for downsample in (8, 1):
        study.configure(downsample=downsample)
        assert (study.labels(name)[thin > 0] == 2).all()
        assert study.measure()[0]["pixel size"] == 2 * downsample
    np.testing.assert_array_equal(study.labels(name), first)
    study.use_recipe(recipe)
    assert (study.labels(name)[thin > 0] == 2).all()


def test_teaching_on_one_slide_drops_no_class_of_another(tmp_path, slides, sections):
    study = hs.Study.open(tmp_path / "study")
    a, b, c = map(study.add, slides)
    study.mark(b, (dabs(sections[1].truth) == 1).astype(int))  # one class is not enough alone
    with pytest.raises(hs.HuesegError, match="Dab some"):
        study.measure()
    study.mark(a, dabs(sections[0].truth), NAMES)
    study.mark(c, np.uint8([0, 1, 0, 2])[dabs(sections[2].truth)])
    assert [tissue.name for tissue in study.classes] == ["bone", "other", "osteoid"]
    assert all("O.Ar" in row for row in study.measure())
    assert dice(study.labels(a) == 3, sections[0].truth == 2) > 0.7


def test_marks_add_up(study):
    study.mark("a", block(1))
    study.mark("a", block(2).T[::-1])
    assert study.store.folder.painted_classes(study.entry("a").marks.dabs) == {1, 3}


def test_an_accepted_slide_keeps_its_mask_until_it_is_reopened(study, sections):
    study.accept("a")
    kept, before = study.labels("a"), study.measure()
    study.mark("a", np.uint8([0, 3, 2, 1])[sections[0].truth], NAMES)
    study.configure(cleanup=hs.Cleanup(smoothing=12))
    after = study.measure()
    np.testing.assert_array_equal(study.labels("a"), kept)
    assert after[0] == before[0]
    assert (after[0]["accepted"], after[1]["accepted"]) == (True, False)
    assert after[1]["recipe"] != before[1]["recipe"]
    study.set_pixel_size("a", 4)
    assert study.measure()[0]["B.Ar"] == pytest.approx(4 * before[0]["B.Ar"])
    np.testing.assert_array_equal(study.labels("a"), kept)
    study.reopen("a")
    assert (study.labels("a") != kept).any()


def test_an_accepted_slide_whose_file_changes_is_flagged(study, slides, sections):
    study.accept("a")
    write_slide(slides[0], sections[1].image)
    assert "slide-changed" in study.measure()[0]["flags"]


def test_a_table_never_calls_stale_numbers_ok(study):
    assert {row["flags"] for row in study.table()} == {"not-measured"}
    study.measure()
    study.correct("b", block(1))
    assert [row["status"] for row in study.table()] == ["ok", "check", "ok"]
    study.mark("a", block(1))
    assert {row["flags"] for row in study.table()} == {"out-of-date"}


@pytest.mark.parametrize("with_slides", [True, False])
def test_moving_the_folder_redoes_nothing(tmp_path, study, slides, with_slides):
    study.correct("a", block(1))
    rows, there = study.measure(), tmp_path / "elsewhere" / "deep"
    shutil.copytree(study.folder, there / "renamed", copy_function=shutil.copy)
    if with_slides:
        shutil.copytree(slides[0].parent, there / "slides", copy_function=shutil.copy)
        shutil.rmtree(slides[0].parent)
    shutil.rmtree(study.folder)
    moved, stamps = hs.Study.open(there / "renamed"), mask_stamps(there / "renamed")
    labels = {
        f: f.stat().st_mtime_ns for f in (moved.folder / "study-data/derived/labels").iterdir()
    }
    assert moved.missing() == []
    assert moved.table() == moved.measure() == rows
    assert mask_stamps(moved.folder) == stamps
    assert labels == {file: file.stat().st_mtime_ns for file in labels}
    with pytest.raises(hs.HuesegError, match="no longer at"):
        study.accept("a")


def test_a_missing_slide_keeps_its_row_and_is_asked_for(tmp_path, study, slides):
    rows = study.measure()
    slides[0].parent.rename(tmp_path / "archive")
    assert study.missing() == ["a", "b", "c"]
    assert study.measure() == rows
    study.configure(cleanup=hs.Cleanup(specks=0))
    stale = study.measure()[0]
    assert (stale["flags"], stale["B.Ar"]) == ("out-of-date missing", rows[0]["B.Ar"])
    study.locate("b", tmp_path / "archive" / "b.ome.tif")
    assert [row["status"] for row in study.measure()] == ["ok"] * 3


def test_two_objects_for_one_folder_lose_nothing_of_each_other(study):
    other = hs.Study.open(study.folder)
    other.correct("a", block(1))
    study.describe({"a": {"animal": 7}})
    assert other.entry("a") == study.entry("a")
    assert (other.entry("a").animal, bool(study.entry("a").marks.corrections)) == ("7", True)


def test_names_never_make_marrow_bone(tmp_path, slides, sections):
    study = hs.Study.open(tmp_path / "study")
    examples = np.uint8([0, 2, 2, 1])[dabs(sections[0].truth)]
    study.mark(study.add(slides[0]), examples, ("marrow", "trabeculae"))
    (row,) = study.measure()
    assert (row["status"], np.isnan(row["B.Ar"])) == ("ok", True)
    study.set_class("trabeculae", role="bone")
    (row,) = study.measure()
    assert row["B.Ar/T.Ar"] == pytest.approx(100 * np.mean(sections[0].truth < 3), abs=3)


def test_bone_that_an_old_recipe_only_guessed_is_flagged_until_it_is_chosen(
    tmp_path, slides, sections
):
    fields = json.loads((Path(__file__).parent.parent / "data" / "recipe-v1.json").read_bytes())
    (tmp_path / "r.json").write_text(json.dumps(fields | {"names": ["green", "osteoid", "rest"]}))
    assert (
        "bone-guessed"
        in hs.measure_slides(tmp_path / "r.json", slides[0], tmp_path / "s")[0]["flags"]
    )
    study = hs.Study.open(tmp_path / "s")
    study.mark("a", dabs(sections[0].truth), ("green", "osteoid", "rest"))
    assert "bone-guessed" in study.measure()[0]["flags"]
    study.set_class("green", role="bone")
    assert study.measure()[0]["status"] == "ok"


def test_a_roi_answers_doubts_about_the_outline(tmp_path, study):
    name = study.add(write_slide(tmp_path / "blank.ome.tif", np.full((200, 200, 3), 240, np.uint8)))
    assert "no-section" in study.measure()[-1]["flags"]
    study.set_rois(name, shapely.box(0, 0, 99, 99))
    assert "no-section" not in study.measure()[-1]["flags"]


def test_a_roi_over_what_an_accepted_mask_left_out_is_flagged(tmp_path, study):
    image = np.pad(
        hs.samples.bone_slide(size=384, shift=0).image, ((0, 0), (0, 90), (0, 0)), "edge"
    )
    image[:, -40:] = 0
    study.accept(name := study.add(write_slide(tmp_path / "black.ome.tif", image)))
    study.set_rois(name, shapely.box(0, 0, 474, 384))
    assert "roi-unlabelled" not in study.measure()[-1]["flags"]
    study.set_marks(name, skip_artefacts=False)
    assert "roi-unlabelled" in study.measure()[-1]["flags"]


def test_a_slide_that_was_accepted_before_a_class_was_taught_is_flagged(study):
    study.accept("a")
    study.mark("b", block(1), ("cartilage",))
    assert ["class-missing" in row["flags"] for row in study.measure()] == [True, False, False]


def test_a_file_of_exclusions_alone(tmp_path, study):
    hs.save_rois(tmp_path / "a.geojson", [], [hs.Roi("fold", shapely.box(0, 0, 128, 256))])
    study.set_rois("a", hs.read_rois(tmp_path / "a.geojson"))
    row = study.measure()[0]
    assert (row["T.Ar"], row["status"]) == (pytest.approx(0.512 * 0.256), "ok")


def test_standard_rois_follow_the_study_s_numbers(study):
    study.configure(band=hs.Band(distance=40, length=200), box=hs.Box(width=100, height=60))
    plate = hs.Area.of("band", shapely.LineString([(20, 30), (220, 30)]), "band")
    study.set_rois("a", [plate, hs.Area.of("box", shapely.Point(100, 100), "box")])
    study.set_rois("b", [hs.Area.of("cortex", shapely.box(0, 0, 200, 200), "cortex")])
    rows = study.measure()
    assert [row["T.Ar"] for row in rows[:2]] == pytest.approx([0.4 * 0.2, 0.1 * 0.06])
    assert [np.isnan(row["Ct.Ar"]) for row in rows] == [True, True, False, True]
    study.configure(band=hs.Band(distance=40, length=100))
    assert study.measure()[0]["T.Ar"] == pytest.approx(0.4 * 0.1)


def test_exported_rois_read_back_as_what_was_measured(tmp_path, study):
    study.set_rois("a", [("tibia", shapely.box(0, 0, 200, 200))], [shapely.box(0, 0, 100, 100)])
    study.export_rois("a", tmp_path / "a.geojson")
    (roi,) = hs.read_rois(tmp_path / "a.geojson")
    assert (roi.name, roi.geometry.area / 250_000) == ("tibia", study.measure()[0]["T.Ar"])


def test_the_section_is_measured_and_its_pieces_apart(tmp_path, recipe):
    piece = hs.samples.bone_slide(size=384, shift=0)
    path = write_slide(tmp_path / "two.ome.tif", np.hstack([piece.image] * 2))
    study = hs.Study.open(tmp_path / "study")
    study.use_recipe(recipe)
    study.add(path)
    (row,) = study.measure()
    assert row["T.Ar"] == pytest.approx(2 * 4e-6 * np.count_nonzero(piece.truth), rel=0.05)
    study.configure(pieces=True)
    parts = study.measure()
    assert [part["roi"] for part in parts] == ["section 1", "section 2"]
    assert study.table("animal")[0]["B.Ar"] == pytest.approx(row["B.Ar"])
    study.configure(pieces=False, fields=True)
    assert study.measure()[0]["T.Ar"] == pytest.approx(2 * 4e-6 * piece.truth.size)


def test_thickness_objects_and_tracing(tmp_path, study, sections):
    for name, section in zip("abc", sections, strict=True):
        tifffile.imwrite(tmp_path / f"{name}.tif", (section.truth < 3) * np.uint8(255))
        study.set_tracing(name, tmp_path / f"{name}.tif")
    study.configure(thickness=[1])
    row, bone = study.measure()[0], study.labels("a") < 3
    assert row["Dice of bone"] == pytest.approx(dice(bone, sections[0].truth < 3))
    assert row["B.Ar less traced"] == pytest.approx(
        4e-6 * (bone.sum() - (sections[0].truth < 3).sum())
    )
    assert row["thickness of bone"] == pytest.approx(
        np.asarray(study.thickness("a"))[bone].mean(), rel=1e-3
    )
    assert sum(found["area"] for found in study.objects("a")) == pytest.approx(row["B.Ar"] * 1e6)
    assert "Limits of agreement" in (study.folder / "report.html").read_text("utf-8")


def test_each_scene_is_a_slide(tmp_path, study, sections):
    with tifffile.TiffWriter(tmp_path / "two.ome.tif", kind="ome") as file:
        for name, section in zip(("left", "right"), sections, strict=False):
            size = {"PhysicalSizeX": 2, "PhysicalSizeY": 2, "Name": name}
            file.write(section.image, photometric="rgb", metadata=size)
    assert study.add(tmp_path / "two.ome.tif") == study.add(tmp_path / "two.ome.tif") == "two-left"
    rows = study.measure()
    assert [row["image"] for row in rows[3:]] == ["two.ome.tif [left]", "two.ome.tif [right]"]
    assert rows[3]["B.Ar"] == pytest.approx(rows[0]["B.Ar"], rel=0.01)
    assert rows[3]["B.Pm"] != rows[4]["B.Pm"]


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda s: s.mark("a", np.ones((3, 3), int)), "shape"),
        (lambda s: s.mark("a", block(3)), "label 3"),
        (lambda s: s.mark("a", block(1), ("bone", "Bone")), "name of its own"),
        (lambda s: s.correct("z", block(1)), "no slide called"),
        (lambda s: s.add("nowhere.tif"), "no such file"),
        (lambda s: s.add(s.path("a"), pixel_size=-1), "pixel size"),
        (lambda s: s.set_rois("a", [shapely.Point(1, 1)]), "encloses no area"),
        (lambda s: s.set_rois("a", [np.ones((3, 3))]), "Shapely"),
        (lambda s: s.configure(obliquity=7), "obliquity"),
        (lambda s: s.configure(colour=1), "colour"),
        (lambda s: s.describe({"a": {"interval": -1}}), "interval"),
        (lambda s: s.table("cage"), "by must be"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(study, action, cause):
    before = study.store.header, dict(study.store.entries)
    with pytest.raises(hs.HuesegError, match=cause):
        action(study)
    again = hs.Study.open(study.folder).store
    assert (again.header, again.entries) == before


def test_the_order_of_teaching_does_not_matter(tmp_path, slides, sections):
    def taught(order):
        study = hs.Study.open(tmp_path / order)
        study.add_classes(NAMES)
        names = [study.add(slide) for slide in slides]
        for name in order:
            study.mark(name, dabs(sections[names.index(name)].truth), NAMES)
        return study.measure()

    assert taught("ab") == taught("ba")


def test_one_more_dab_reads_one_slide_also_after_reopening(tmp_path, slides, sections, monkeypatch):
    study = hs.Study.open(tmp_path / "study")
    for slide, section in zip(slides, sections, strict=True):
        study.mark(study.add(slide), dabs(section.truth), NAMES)
    study.measure()
    read = []
    for module in ("images", "stages.opened"):
        monkeypatch.setattr(
            f"napari_hueseg.study.{module}.open_image",
            lambda path, scene: read.append(path) or hs.open_image(path, scene),
        )
    again = hs.Study.open(study.folder)
    again.mark("a", dabs(sections[0].truth, seed=1), NAMES)
    again.labels("a")
    assert read == slides[:1]


def test_a_study_of_areas_needs_no_bone(tmp_path, slides, sections):
    study = hs.Study.open(tmp_path / "study")
    study.mark(
        study.add(slides[0]), dabs(sections[0].truth), ("collagen", "muscle fibres", "tumour")
    )
    (row,) = study.measure()
    assert (row["status"], {c.role for c in study.classes}) == ("ok", {"none"})
    assert row["share of collagen"] == pytest.approx(100 * np.mean(sections[0].truth == 1), abs=3)
    assert "Bone" not in (study.folder / "report.html").read_text("utf-8").partition("</h1>")[0]


def test_a_sheet_s_rows_apply_to_slides_that_are_added_later(tmp_path, slides):
    (tmp_path / "s.csv").write_text("slide,animal,Genotype,Sex\na,m1,WT,F\nb,m2,KO,M\n")
    study = hs.Study.open(tmp_path / "study")
    study.add(slides[0])
    study.read_sheet(tmp_path / "s.csv")
    entry = study.entry(hs.Study.open(study.folder).add(slides[1]))
    assert (entry.animal, entry.group, entry.factor) == ("m2", "KO", "M")


def test_a_slide_that_is_left_out_is_in_no_group(study):
    study.describe({name: {"animal": name, "group": "sham"} for name in "abc"})
    study.leave_out("b", "torn section")
    study.measure()
    assert study.table("group")[0]["n"] == 2
    assert "torn section" in (study.folder / "report.html").read_text("utf-8")


def test_clicks_and_strokes_alone_give_cell_and_surface_indices(study):
    (cells,) = study.add_classes(["osteoclasts"], ["cells"])
    clicks = [CellClick(x=40, y=50, label=cells), CellClick(x=90, y=50, label=cells)]
    stroke = SurfaceStroke(kind="eroded", points=((0, 128), (256, 128)), radius=60)
    study.set_marks("a", clicks=clicks, strokes=[stroke])
    study.set_marks("b", scored=["eroded", cells])
    a, b, c = study.measure()
    assert [(cell["x"], cell["class"]) for cell in study.cells("a")] == [
        (40, "osteoclasts"),
        (90, "osteoclasts"),
    ]
    assert 20 < a["E.Pm/B.Pm"] < 80
    assert (b["E.Pm/B.Pm"], b["N.Oc/B.Pm"]) == (0, 0)
    assert np.isnan([c["E.Pm/B.Pm"], c["N.Oc/B.Pm"]]).all()


@pytest.mark.parametrize("name", ["con", "NUL.old", "x" * 200])
def test_a_slide_s_name_suits_windows(tmp_path, study, slides, name):
    given = study.add(shutil.copy(slides[0], tmp_path / f"{name}.tif"))
    assert not ntpath.isreserved(f"{given}.json")
    assert len(given) <= 80

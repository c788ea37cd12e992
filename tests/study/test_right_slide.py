"""Every figure comes from the right slide and the right mask, whatever happens to the files."""

import os
import shutil

import numpy as np
import pytest
import shapely
import tifffile
from scenes import as_saved, dabs, read_table, write_slide

import napari_hueseg as hs
from napari_hueseg.samples import NAMES
from napari_hueseg.study.stages.sums import attempt

ALL_BONE = np.ones((256, 256), np.uint8)


def replace_keeping_size_and_date(path, image):
    before = path.stat()
    write_slide(path, image, levels=1, compression=None)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


@pytest.fixture
def slides(tmp_path, sections):
    """Uncompressed, so that all have one size in bytes."""
    (folder := tmp_path / "slides").mkdir()
    return [
        write_slide(folder / f"{name}.ome.tif", section.image, levels=1, compression=None)
        for name, section in zip("abc", sections, strict=True)
    ]


def test_accept_keeps_the_mask_that_was_seen_and_not_the_next(study, sections):
    seen, key = study.labels("a"), study.snapshot().slides[0].result.mask.key
    study.mark("a", np.uint8([0, 3, 2, 1])[sections[0].truth], NAMES)
    assert (study.labels("a") != seen).any()
    study.accept("a", key)
    np.testing.assert_array_equal(study.labels("a"), seen)
    with pytest.raises(hs.HuesegError, match="changed since it was drawn"):
        study.accept("b", key)


def test_an_older_job_that_ends_after_a_newer_one_is_dropped(study, sections):
    older = study.runner.taught_job("a")
    study.mark("b", dabs(sections[1].truth), NAMES)
    rows = study.measure()
    study.runner.record(older, attempt(older))
    assert study.table() == rows
    assert read_table(study.folder) == as_saved(rows)


MARKS = {
    "corrections": lambda study, _: study.correct("a", np.eye(256, dtype=int)),
    "rois": lambda study, _: study.set_rois("a", shapely.box(0, 0, 128, 128)),
    "dabs": lambda study, truth: study.mark("a", dabs(truth), NAMES),
}


@pytest.mark.parametrize("kind", MARKS)
def test_marks_are_not_applied_to_another_image(study, slides, sections, kind):
    MARKS[kind](study, sections[0].truth)
    before = study.measure()
    replace_keeping_size_and_date(slides[0], sections[2].image)
    changed, *others = study.measure()
    assert (changed["status"], changed["flags"]) == ("check", "slide-changed")
    assert (changed["B.Ar"], others) == (before[0]["B.Ar"], before[1:])
    with pytest.raises(hs.HuesegError, match="another image"):
        study.correct("a", ALL_BONE)
    study.drop_marks("a")
    a, _, c = study.measure()
    assert (a["status"], a["B.Ar"]) == ("ok", c["B.Ar"])


def test_marks_that_are_kept_cover_the_same_tissue_of_a_finer_scan(study, slides, sections):
    study.set_rois("a", shapely.box(0, 0, 128, 128))
    study.correct("a", ALL_BONE)
    before = study.measure()[0]
    write_slide(slides[0], sections[0].image.repeat(2, 0).repeat(2, 1), pixel_size=1)
    assert "slide-changed" in study.measure()[0]["flags"]
    study.keep_marks("a")
    after = study.measure()[0]
    assert (after["T.Ar"], after["B.Ar/T.Ar"], after["status"]) == (before["T.Ar"], 100, "ok")


def test_the_same_pixels_in_another_file_format_are_the_same_slide(study, slides, sections):
    study.correct("a", ALL_BONE)
    rows = study.measure()
    write_slide(slides[0], sections[0].image, compression="zstd")
    assert study.measure() == rows


@pytest.mark.parametrize("originals_stay", [True, False])
def test_another_batch_of_the_same_names_and_sizes_is_not_taken(
    tmp_path, study, slides, originals_stay
):
    rows, other = study.measure(), tmp_path / "other"
    (other / "slides").mkdir(parents=True)
    for source, name in zip(slides, "bca", strict=True):
        image = tifffile.imread(source)[::-1]
        write_slide(other / "slides" / f"{name}.ome.tif", image, levels=1, compression=None)
    if not originals_stay:
        shutil.rmtree(slides[0].parent)
    moved = hs.Study.open(shutil.move(study.folder, other))
    assert moved.search(other) == []
    assert moved.missing() == ([] if originals_stay else ["a", "b", "c"])
    assert [moved.path(name) for name in "abc"] == slides
    assert moved.measure() == rows


def test_a_renamed_file_is_one_slide(tmp_path, recipe, slides):
    hs.measure_slides(recipe, slides[0].parent, tmp_path / "out")
    renamed = slides[0].rename(slides[0].with_name("z.ome.tif"))
    rows = hs.measure_slides(recipe, renamed.parent, tmp_path / "out")
    assert [row["slide"] for row in rows] == ["b", "c", "a"]
    assert len(read_table(tmp_path / "out")) == 3
    renamed.rename(tmp_path / "y.ome.tif")
    assert hs.Study.open(tmp_path / "out").search(tmp_path) == ["a"]


def test_a_taught_slide_that_is_gone_still_teaches(tmp_path, slides, sections):
    def taught(folder, between):
        study = hs.Study.open(tmp_path / folder)
        study.add_all(slides)
        study.mark("a", dabs(sections[0].truth), NAMES)
        study.measure()
        between()
        (study := hs.Study.open(study.folder)).mark("b", dabs(sections[1].truth), NAMES)
        return study.measure()

    expected, rows = taught("whole", lambda: None), taught("gone", slides[0].unlink)
    assert rows[1:] == expected[1:]
    assert rows[0]["flags"] == "out-of-date missing"
    assert read_table(tmp_path / "gone") == as_saved(rows)


def test_dabs_that_were_never_learned_from_hold_up_no_other_slide(study, slides, sections):
    study.mark("a", dabs(sections[0].truth), NAMES)
    slides[0].unlink()
    assert [row["status"] for row in study.measure()] == ["failed", "ok", "ok"]


def test_a_sync_client_s_copy_is_ignored_and_no_correction_is_deleted(study):
    entry = study.folder / "study-data" / "slides" / "a.json"
    study.correct("a", np.eye(256, dtype=int))
    older = entry.read_bytes()
    study.correct("a", ALL_BONE)
    entry.with_name("a (conflicted copy).json").write_bytes(older)
    again = hs.Study.open(study.folder)
    assert again.measure()[0]["B.Ar/T.Ar"] == 100
    assert "a (conflicted copy).json" in again.snapshot().notices[0]
    assert len(list((study.folder / "study-data" / "marks").iterdir())) == 2


def test_the_csv_says_that_it_is_out_of_date_until_it_is_written_again(study):
    study.describe({"a": {"animal": "m1", "group": "sham"}})
    study.measure()
    study.correct("a", ALL_BONE)
    assert study.labels("a").max() == 1
    for file in ("measurements.csv", "animals.csv", "groups.csv"):
        row = read_table(study.folder, file)[0]
        assert (row["status"], "out-of-date" in row["flags"]) == ("check", True)
    assert as_saved(study.measure()) == read_table(study.folder)


@pytest.mark.parametrize("damage", [b"", b"{", None])
def test_whatever_is_derived_is_made_again(study, sections, damage):
    study.mark("a", dabs(sections[0].truth), NAMES)
    study.correct("a", np.eye(256, dtype=int))
    study.accept("b")
    rows, labels = study.measure(), study.labels("a")
    for kind in sorted((study.folder / "study-data" / "derived").iterdir()):
        for file in kind.iterdir():
            file.unlink() if damage is None else file.write_bytes(damage)
        again = hs.Study.open(study.folder)
        np.testing.assert_array_equal(again.labels("a"), labels)
        assert again.measure() == rows, kind.name
    assert not list(study.folder.glob("*-edited*"))


def test_names_that_differ_in_capitals_are_one_animal_and_one_group(tmp_path, study):
    study.describe({"a": {"animal": "M1", "group": "Sham"}, "b": {"animal": "m1", "group": "Sham"}})
    (tmp_path / "sheet.csv").write_text("slide,animal,group\nc,m2,sham\n")
    study.read_sheet(tmp_path / "sheet.csv")
    study.measure()
    assert (len(study.table("animal")), [row["n"] for row in study.table("group")]) == (2, [2])


def test_overlapping_rois_of_one_name_are_their_union(study):
    study.set_rois("a", [("tibia", shapely.box(0, 0, x, 100)) for x in (100, 150)])
    assert study.measure()[0]["T.Ar"] == pytest.approx(0.3 * 0.2)


def test_a_slide_of_another_size_does_not_inherit_a_pixel_size_unannounced(
    tmp_path, study, section
):
    study.set_pixel_size(None, 2.2)
    study.add(write_slide(tmp_path / "alike.ome.tif", section.image[:256, :256]))
    other = study.add(write_slide(tmp_path / "other.ome.tif", section.image, pixel_size=None))
    assert [row["flags"] for row in study.measure()[3:]] == ["", "pixel-size-assumed"]
    study.set_pixel_size(other, 2.2)
    assert study.measure()[-1]["status"] == "ok"


def test_a_painted_class_is_0_where_it_was_scored_and_flagged_where_not(study):
    study.describe({name: {"animal": name, "group": name} for name in "abc"})
    study.correct("a", np.tri(256, dtype=int), ["tumour"])
    study.set_marks("b", scored=[study.classes[-1].id])
    study.measure()
    for by, column in (("slide", ""), ("animal", ""), ("group", " mean")):
        if by == "group":
            study.configure(indices=["share of tumour"])
        a, b, c = study.table(by)
        assert a[f"share of tumour{column}"] == pytest.approx(50, abs=1)
        assert (b[f"share of tumour{column}"], b["flags"].count("scored")) == (0, 0)
        assert (np.isnan(c[f"share of tumour{column}"]), c["status"]) == (True, "check")

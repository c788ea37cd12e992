import statistics

import numpy as np
import pytest
import shapely
from PIL import Image
from scenes import dabs, write_slide

import napari_hueseg as hs


def describe(study, *pairs):
    study.describe({n: {"animal": a, "group": g} for n, (a, g) in zip("abc", pairs, strict=True)})


def test_an_animal_adds_areas_and_a_group_counts_animals(study):
    describe(study, ("m1", "sham"), ("m1", ""), ("m2", "sham"))
    study.set_rois("b", shapely.box(0, 0, 180, 256))
    a, b, c = study.measure()
    first, second = study.table("animal")
    total = {key: a[key] + b[key] for key in ("T.Ar", "B.Ar", "B.Pm")}
    assert first["B.Ar/T.Ar"] == pytest.approx(100 * total["B.Ar"] / total["T.Ar"])
    assert first["Tb.Wi"] == pytest.approx(2000 * total["B.Ar"] / total["B.Pm"])
    assert (first["slides"], first["group"], second["Tb.Wi"]) == (2, "sham", c["Tb.Wi"])
    (group,) = study.table("group")
    widths = [first["Tb.Wi"], second["Tb.Wi"]]
    assert (group["n"], group["status"]) == (2, "ok")
    assert [group["Tb.Wi mean"], group["Tb.Wi SD"]] == [
        statistics.fmean(widths),
        statistics.stdev(widths),
    ]
    page = (study.folder / "report.html").read_text("utf-8")
    assert f"m2: {c['Tb.Wi']:.4g}" in page
    assert "3 images" in page
    assert "at 2 µm per pixel" in page


def test_rois_of_different_names_are_never_pooled(study):
    describe(study, *[("m1", "sham")] * 3)
    for name in "abc":
        study.set_rois(name, [(part, shapely.box(0, 0, 99, 99)) for part in ("L3", "L4")])
    study.measure()
    assert [(row["roi"], row["slides"]) for row in study.table("animal")] == [("L3", 3), ("L4", 3)]


@pytest.mark.parametrize(
    ("pairs", "flag"),
    [
        ((("m1", "sham"), ("m1", "OVX"), ("m2", "OVX")), "two-groups"),
        ((("", "sham"), ("m1", "OVX"), ("m2", "OVX")), "unassigned"),
    ],
)
def test_a_doubtful_sheet_reaches_the_group(study, pairs, flag):
    describe(study, *pairs)
    study.measure()
    assert study.table("animal")[0]["flags"] == flag
    assert study.table("group")[0]["status"] == "check"


def test_a_failed_or_doubtful_slide_reaches_the_group(study, slides):
    describe(study, ("m1", "sham"), ("m2", "sham"), ("m3", "OVX"))
    slides[0].write_bytes(b"no")
    study.set_rois("c", shapely.box(200, 200, 900, 900))
    study.measure()
    assert [row["flags"] for row in study.table("animal")] == [
        "slides-left-out",
        "",
        "slides-to-check",
    ]
    assert [(row["n"], row["status"]) for row in study.table("group")] == [(1, "check")] * 2


def test_accepting_a_slide_settles_doubts_about_its_mask(study, slides):
    describe(study, *[("m1", "sham")] * 3)
    write_slide(slides[0], hs.samples.bone_section(size=256, bone_share=0).image)
    assert (study.measure()[0]["status"], study.table("animal")[0]["status"]) == ("check", "check")
    study.accept("a")
    assert (study.measure()[0]["status"], study.table("animal")[0]["status"]) == ("check", "ok")


def test_a_column_has_one_unit_and_one_place(tmp_path, sections):
    study = hs.Study.open(tmp_path / "study")
    for name, section in zip("abc", sections, strict=True):
        Image.fromarray(section.image).save(tmp_path / f"{name}.png")
        study.add(tmp_path / f"{name}.png")
    study.mark("a", dabs(np.where(sections[0].truth < 3, 1, 2)))
    plain = study.measure()
    assert (plain[0]["T.Ar"], plain[0]["status"]) == (256 * 256, "ok")
    study.set_pixel_size("b", 2)
    study.set_pixel_size("c", 8)
    a, b, c = study.measure()
    assert list(a) == list(b) == list(plain[0])
    assert a["units"] == b["units"]
    assert (np.isnan(a["T.Ar"]), a["B.Ar/T.Ar"]) == (True, plain[0]["B.Ar/T.Ar"])
    assert "no-pixel-size" in a["flags"]
    assert all("mixed-resolution" in row["flags"] for row in (b, c))
    study.set_pixel_size(None, 2)
    assert [row["status"] for row in study.measure()] == ["ok"] * 3

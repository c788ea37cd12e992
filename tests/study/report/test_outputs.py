import base64
import io
import re
import zipfile

import numpy as np
import pytest
import shapely
from PIL import Image
from python_calamine import CalamineWorkbook
from scenes import write_slide
from snapshots import CLASSES, MICE, bone, mice, roi, slide, study

import napari_hueseg as hs
from napari_hueseg.classify.cleanup import Cleanup
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.flags import Flag
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.slide import Slide
from napari_hueseg.study.model import TissueClass
from napari_hueseg.study.report import Overlay, Pictures, files, of_slide, save_overlay, save_plots
from napari_hueseg.study.tables import csv_files


def outputs(snapshot):
    """The report's text, and the cells of each of the workbook's sheets."""
    made = files(snapshot, lambda name: Pictures())
    book = CalamineWorkbook.from_filelike(io.BytesIO(made["results.xlsx"]))
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
        for name in book.sheet_names
    }
    return made["report.html"].decode(), sheets


def plots(page):
    return [base64.b64decode(svg).decode() for svg in re.findall(r'svg\+xml;base64,(.+?)"', page)]


@pytest.fixture
def overlay():
    labels = np.full((400, 800), 3, np.uint8)
    labels[100:200] = 1
    image = np.full((400, 800, 3), 180, np.uint8)
    return Overlay(Slide([image], 2.5), [labels], CLASSES, shapely.box(0, 0, 600, 400))


def test_two_factors_go_to_a_table_a_figure_and_prisms_grouped_table():
    page, sheets = outputs(mice(control="WT", obliquity=1.2))
    for text in ("<title>Bone", "OS/BS (%)", "Tb.Th (µm)", "7.3 (2.8 to 11.8)", "Welch"):
        assert text in page
    assert "separately for F and M" in page
    assert "p=0.009" in plots(page)[0]
    headings, females, males = sheets["BV\N{DIVISION SLASH}TV (%)"]
    assert headings == ["", "WT", "", "", "", "", "KO", "", "", "", ""]
    shares = {key: [share for share, _ in animals] for key, animals in MICE.items()}
    assert females == pytest.approx(["F", *shares["WT", "F"], "", *shares["KO", "F"]])
    assert males == pytest.approx(["M", *shares["WT", "M"], "", "", *shares["KO", "M"], "", "", ""])


def test_users_text_stays_text():
    groups = ["=1+1", "<b>$x^$", "=1+1"]
    odd = "[a]/'b'" * 6
    slides = [
        slide(f"s{i}", roi(bone(25), odd), roi(bone(), odd + "2"), animal=f"00{i}", group=group)
        for i, group in enumerate(groups)
    ]
    made = study(*slides, indices=("B.Ar/T.Ar",))
    page, sheets = outputs(made)
    assert "<b>" not in page
    assert "&lt;b&gt;$x^$" in plots(page)[0]
    assert list(sheets.values())[2] == [["=1+1", "<b>$x^$"], [25, 25], [25, ""]]
    assert sheets["Animals"][1][0] == "000"
    content = files(made, lambda name: Pictures())["results.xlsx"]
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        assert not any(b"<f>" in book.read(name) for name in book.namelist())


def test_nothing_shows_a_name_or_a_group_while_blinded(tmp_path):
    told = {
        "animal": "secret1",
        "group": "secret2",
        "factor": "secret3",
        "columns": {"a": "secret"},
    }
    made = study(
        slide("secret-a", bone(), scene="secret", **told),
        slide("secret-b", flags=[Flag("failed", "Cannot read secret-b.tif.")], **told),
        slide("secret-c", bone(), left_out="Torn", **told),
        control="secret2",
        blind=True,
    )
    page, sheets = outputs(made)
    assert "secret" not in f"{page}{sheets}{csv_files(made)}"
    assert [line[0] for line in sheets["Slides"][1:]] == list(made.codes.values())
    with pytest.raises(HuesegError, match="blinding"):
        save_plots(tmp_path / "plots.png", made)


def test_the_methods_say_what_was_done_in_order():
    mask = {"cleanup": Cleanup().in_pixels(3.0)}
    page, _ = outputs(
        study(
            slide("a", bone(), size=3.0, mask=mask, accepted="1", accepted_blind=True),
            slide("b", bone(), size=3.0, mask=mask, accepted="1"),
            slide("c", bone(), size=9.0, mask=mask, left_out="Torn in cutting"),
        )
    )
    assert re.search(
        "2 images.*at 3 µm per pixel.*left out 1 further image .Torn in cutting.*by their colour,"
        ".*radius 3 µm.*cracks up to 6 µm.*holes up to 243 µm².*accepted all of the masks"
        ".*1 was reviewed blind",
        page,
    )
    assert re.search(r"<td>c.tif</td>.*<td>Torn in cutting</td>", page)


def test_a_field_that_is_all_section_is_not_said_to_be_outlined(tmp_path, recipe, section):
    made = hs.Study.open(tmp_path / "study")
    made.use_recipe(recipe)
    on_glass = np.pad(section.image, ((150, 150), (150, 150), (0, 0)), constant_values=245)
    for name, image, expected in (
        ("field", section.image, "the whole image."),
        ("slide", on_glass, "the whole image (1 image) or the section as outlined automatically"),
    ):
        write_slide(file := tmp_path / f"{name}.ome.tif", image)
        made.add(file)
        made.measure()
        assert f"The tissue area was {expected}" in outputs(made.snapshot())[0]


def test_a_class_of_cells_reads_well_in_a_heading():
    sums = {"T.Ar": 2e6, "number of nuclei": 8, "all cells": 8}
    page, _ = outputs(study(slide("a", sums), indices=("number of nuclei", "density of nuclei")))
    assert "Number of nuclei" in page
    assert "Density of nuclei (1/mm²)" in page


def test_a_fluorescence_section_is_not_said_to_follow_a_recipe():
    page, _ = outputs(study(slide("a", bone(), mask={"fluorescence": True})))
    assert "fluorescence" in page
    assert "learned from" not in page


def test_a_study_without_bone_is_not_about_bone():
    classes = (TissueClass(id=1, name="collagen", role="none", colour=(0, 0, 255)),)
    page, _ = outputs(study(slide("a", {"T.Ar": 4e6, "area of collagen": 1e6}), classes=classes))
    assert "collagen" in page
    assert not re.search("bone|ASBMR", page, re.IGNORECASE)


@pytest.mark.parametrize("count", [2, 12])
def test_limits_of_agreement_need_enough_pairs(count):
    slides = [slide(f"s{i}", roi(bone(20 + i), traced=bone(19 + i + i % 3))) for i in range(count)]
    (plot,) = plots(outputs(study(*slides, indices=("B.Ar/T.Ar",)))[0])
    assert ("Bias" in plot, "95% limits" in plot) == (True, count > 2)


def test_too_many_groups_are_not_plotted(tmp_path):
    made = study(*(slide(f"s{i}", bone(), group=f"g{i}") for i in range(30)))
    assert "too many" in outputs(made)[0]
    with pytest.raises(HuesegError, match="too many"):
        save_plots(tmp_path / "plots.png", made)


def test_an_empty_study_has_a_report():
    assert "0 slides" in outputs(study())[0]


def test_the_reports_pictures_have_true_scale_bars(overlay):
    pictures = of_slide(overlay)
    page = files(study(slide("a", bone())), lambda name: pictures)["report.html"].decode()
    assert page.count('width: 25.0%">500 µm') == 2
    assert 'width: 14.29%">100 µm' in page


def test_a_saved_overlay_has_a_true_scale_bar(tmp_path, overlay):
    save_overlay(tmp_path / "a.png", overlay)
    with Image.open(tmp_path / "a.png") as picture:
        left = np.asarray(picture.convert("L"))[:, : picture.width // 2]
    tissue, bar = (left == 180).sum(axis=1).max(), (left < 40).sum(axis=1).max()
    assert bar / tissue == pytest.approx(500 / 2000, rel=0.02)


def test_the_legend_names_what_is_tinted_from_one_reading_of_the_labels(tmp_path, overlay):
    (labels,), read = overlay.labels, []
    labels[:, 700:] = 2  # outside of the ROI
    lazy = LazyArray(labels.shape, labels.dtype, lambda w: read.append(w) or cut(labels, w))
    save_overlay(file := tmp_path / "a.svg", overlay._replace(labels=[lazy]))
    assert sum(np.prod(window.shape) for window in read) == labels.size
    assert re.findall(">(bone|osteoid|marrow)<", file.read_text()) == ["bone"]


def test_fluorochrome_labels_stand_out_in_the_colours_of_the_legend(tmp_path):
    write_slide(file := tmp_path / "a.ome.tif", hs.samples.labelled_section().image, 1)
    (made := hs.Study.open(tmp_path / "study")).add(file)
    made.measure()
    tinted, labels = made.overlay("a").overview(2100)[1], made.labels("a")
    shown = {c.role: np.median(tinted[labels == c.id], axis=0) for c in made.classes}
    for tissue in made.classes[2:]:
        assert tuple(shown[tissue.role]) == tissue.colour
        assert np.linalg.norm(shown[tissue.role] - shown["bone"]) > 200


@pytest.mark.parametrize(
    ("ending", "start"), [(".PDF", b"%PDF"), (".tif", b"II*"), (".svg", b"<?")]
)
def test_plots_are_saved_as_their_ending_says(tmp_path, ending, start):
    save_plots(file := tmp_path / f"plots{ending}", mice(indices=("Tb.N",)))
    assert file.read_bytes().startswith(start)
    with pytest.raises(HuesegError, match=r"\.png"):
        save_plots(tmp_path / "plots.doc", mice())

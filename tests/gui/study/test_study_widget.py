import re
import subprocess
import sys
import threading
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QInputDialog,
    QLabel,
    QListWidget,
    QMessageBox,
    QTableView,
)
from scenes import as_saved, dice, read_table, write_slide
from user import PLAIN, SHIFT, User

import napari_hueseg as hs
from napari_hueseg.gui import reader
from napari_hueseg.gui.inputs import Choice
from napari_hueseg.gui.study.opening import open_study, start_study
from napari_hueseg.gui.study.sheet_dialog import SheetDialog
from napari_hueseg.study import drafts


@pytest.fixture
def slides(tmp_path, section):
    (folder := tmp_path / "slides").mkdir()
    images = section.image, section.image[::-1], section.image[:400], section.image[:, 100:]
    for number, image in enumerate(images, 1):
        write_slide(folder / f"rat{number}.ome.tif", image, levels=1)
    return folder


@pytest.fixture
def measured(recipe, slides, tmp_path):
    hs.measure_slides(recipe, slides, tmp_path / "study")
    return tmp_path / "study"


@pytest.fixture
def user(viewer, qtbot, monkeypatch):
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)
    return User(viewer, partial(qtbot.waitUntil, timeout=120_000), "Study", "Bone")


def opened(user, folder):
    user.listing.intake.open_folder(folder)
    user.wait()
    return user


def cells(table):
    model = getattr(table, "native", table).model()
    columns = range(model.columnCount())
    heads = [
        model.headerData(c, Qt.Orientation.Horizontal, Qt.ItemDataRole.DisplayRole) for c in columns
    ]
    return [heads, *([model.index(r, c).data() for c in columns] for r in range(model.rowCount()))]


def statuses(user):
    return {line[0]: line[1] for line in cells(user.listing.view)[1:]}


def all_text(user):
    """Every word in the window, also of hidden controls and in tooltips."""
    window, words = user.canvas.window(), user.layers
    for part in window.findChildren((QLabel, QAbstractButton)):
        words += [part.text(), part.toolTip()]
    for menu in window.findChildren(QComboBox):
        words += [menu.itemText(index) for index in range(menu.count())]
    for table in window.findChildren(QTableView):
        words += [str(cell) for line in cells(table) for cell in line] if table.model() else []
    listed = user.listing.listing
    words += [
        listed.index(r, 0).data(Qt.ItemDataRole.ToolTipRole) for r in range(listed.rowCount())
    ]
    return words


def test_the_review_loop(viewer, user, slides, section, tmp_path):
    opened(user, slides)
    assert (user.layers[0], tuple(viewer.layers[0].scale)) == ("rat1", (2, 2))
    user.dab(section.truth)
    user.listing.save_as(tmp_path / "study")
    user.wait()
    user.press("Measure all")
    assert user.listing.title.value == "study: 4 ok"
    QTest.keyPress(user.canvas, "y")
    user.wait()
    user.repeat("y")
    QTest.keyRelease(user.canvas, "y")
    user.wait()
    assert (user.layers[0], viewer.layers["dabs"].data.any()) == ("rat2", False)
    assert dice(viewer.layers["mask"].data == 1, section.truth[::-1] == 1) > 0.95
    user.key("q", SHIFT)
    user.click((20, 20), wait=False)
    user.key("n")
    assert (user.layers[0], viewer.layers["mask"].data.shape) == ("rat3", (400, 512))
    assert not (viewer.layers["corrections"].data.any() or user.control("Undo").isEnabled())
    for _ in range(3):
        user.key("y")
    assert "Every slide is accepted" in user.bone.message.value
    assert (user.layers[0], viewer.layers["corrections"].data[20, 20]) == ("rat2", 1)

    rows = hs.Study.open(tmp_path / "study").table()
    assert [(row["accepted"], row["corrected"]) for row in rows] == [(1, 0), (1, 1), (1, 0), (1, 0)]
    assert (user.row, read_table(tmp_path / "study")) == (rows[1], as_saved(rows))
    user.press("Reopen", "Close the study")
    assert user.layers == []
    assert not hs.Study.open(tmp_path / "study").measure()[1]["accepted"]


def test_a_dropped_study_says_that_it_is_loading_until_a_slide_is_shown(
    viewer, user, measured, monkeypatch
):
    may_read, layer_of = threading.Event(), reader.layer_of
    monkeypatch.setattr(reader, "layer_of", lambda *a: may_read.wait() and layer_of(*a))
    text = viewer.canvas.overlays.text
    try:
        viewer.open(measured, plugin="napari-hueseg")
        user.until(lambda: text.visible and text.text == "Loading rat1…")
        assert user.layers == []
    finally:
        may_read.set()
    user.wait()
    assert (user.layers, text.visible) == (["rat1", "mask", "outlines"], False)


def test_a_held_key_goes_one_slide_even_if_shift_is_let_go_first(user, measured):
    opened(user, measured).hold("n", PLAIN, PLAIN, PLAIN)
    assert user.shown.name == "rat2"
    user.hold("n", SHIFT, SHIFT, PLAIN)
    assert user.shown.name == "rat1"


@pytest.mark.parametrize("way", ["close", "recover", "classes", "folder", "save"])
def test_a_study_is_not_left_during_an_export(viewer, qtbot, measured, slides, tmp_path, way):
    (draft := drafts.new()).add_all([slides / "rat1.ome.tif"])
    draft.leave_out("rat1", "torn")
    user = opened(
        User(viewer, partial(qtbot.waitUntil, timeout=120_000), "Study", "Bone"), measured
    )
    image, labels = Choice((viewer.layers["rat1"],)), np.tri(512, dtype=np.uint8) + 1
    ways = {
        "close": partial(user.press, "Close the study", wait=False),
        "recover": partial(user.press, "Recover", wait=False),
        "classes": partial(start_study, viewer, image, labels, ["a", "b"], ["none"] * 2, None),
        "folder": partial(open_study, viewer, slides),
        "save": partial(user.listing.save_as, tmp_path / "kept"),
    }
    user.listing.exports.save_workbook(tmp_path / "b.xlsx")
    ways[way]()
    assert user.listing.message.value.startswith("Wait for the files")
    user.wait()
    assert (user.listing.message.value, user.session.study.folder) == ("Saved b.xlsx.", measured)


def test_save_dialogs_suggest_a_name_that_keeps_a_slide_blind(user, measured, monkeypatch):
    def note(dialog):
        names.extend(Path(file).name for file in dialog.selectedFiles())
        return False

    names = []
    monkeypatch.setattr(QFileDialog, "exec", note)
    opened(user, measured.rename(measured.with_name("dose 0.5")))
    user.press("Workbook…", "Plots…", "Save the recipe…", "Results", "Mask…", "Blind", "Table…")
    assert names == [
        *("dose 0_5 workbook.xlsx", "dose 0_5 plots.pdf", "recipe.json", "rat1 mask.ome.tif"),
        f"{user.shown.title} table.csv",
    ]
    assert "rat" not in names[-1]


def test_a_half_drawn_roi_stays_on_its_slide(user, measured):
    opened(user, measured).press("Outline", "ROI")
    user.click((50, 50), (250, 50), (250, 250))
    user.key("n")
    assert (user.shown.name, user.marks.rois) == ("rat2", ())
    (roi,) = user.session.study.entry("rat1").marks.rois
    assert roi.geometry.area == pytest.approx(20_000, rel=0.02)


def test_new_dabs_show_which_slides_they_moved(user, measured, section):
    opened(user, measured).key("y")
    user.session.study.mark("rat2", (section.truth[::-1] == 2).astype(np.uint8), ["other"])
    user.wait()
    moved = [name for name, status in statuses(user).items() if status.endswith("moved")]
    assert moved == ["rat3", "rat4"]
    assert user.listing.notices.value.startswith("New dabs moved rat3, rat4.")


def test_missing_and_changed_slides(viewer, user, measured, slides, section, tmp_path):
    study = hs.Study.open(measured)
    for name in ("rat1", "rat2"):
        study.correct(name, np.pad(np.ones((50, 50), np.uint8), (0, 462)))
    slides.rename(archive := tmp_path / "archive")
    opened(user, measured)
    assert (user.layers, "Locate" in user.bone.verdict.value) == ([], True)
    user.listing.intake.locate("rat1", archive / "rat1.ome.tif")
    user.wait()
    assert (user.layers[0], "missing" in statuses(user).values()) == ("rat1", False)
    for name in ("rat1", "rat2"):
        write_slide(archive / f"{name}.ome.tif", section.image[:, ::-1], levels=1)
    for choice, is_kept in (("Keep the marks", True), ("Drop the marks", False)):
        name = "rat1" if is_kept else "rat2"
        user.listing.view.clicked.emit(
            user.listing.listing.index(user.listing.listing.names.index(name), 0)
        )
        user.wait()
        assert (statuses(user)[name], "mask" in viewer.layers) == ("changed", False)
        user.press(choice)
        assert user.row["corrected"] == is_kept
        np.testing.assert_array_equal(viewer.layers[name].data, section.image[:, ::-1])


def test_from_a_workbook_through_blinding_to_a_table_and_figures(
    viewer, user, measured, slides, tmp_path, monkeypatch
):
    with xlsxwriter.Workbook(tmp_path / "mice.xlsx") as book:
        page = book.add_worksheet()
        page.write_row(0, 0, ["File", "Ear tag", "Cohort Z", "Cage"])
        for number in range(1, 5):
            row = [f"rat{number}", f"tag{number}", "knockout" if number > 2 else "wildtype", "A"]
            page.write_row(number, 0, row)

    def say_what_the_columns_mean(dialog):
        assert [line[0] for line in cells(dialog.table)[1:]] == [
            "File",
            "Ear tag",
            "Cohort Z",
            "Cage",
        ]
        for row, meaning in ((1, "animal"), (2, "group"), (3, "own")):
            menu = dialog.table.cellWidget(row, 2)
            menu.activated.emit(list(hs.io.sheets.MEANINGS).index(meaning))
        return dialog.ok.isEnabled()

    monkeypatch.setattr(SheetDialog, "exec", say_what_the_columns_mean)
    opened(user, measured).listing.intake.read_sheet(tmp_path / "mice.xlsx")
    user.wait()
    assert cells(user.listing.view)[3][3:] == ["tag3", "knockout", "A"]
    viewer.add_labels(np.zeros((9, 9), np.uint8), name="rat1 traced", scale=(2, 2), units="um")
    user.choose(user.listing.by, "Groups")
    user.choose(user.listing.pooled.control, "wildtype")

    user.press("Blind", "Review")
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("torn", True))
    user.press("Leave out…")
    user.key("n")
    words = all_text(user)
    assert [text for text in words if re.search(r"rat\d|tag\d|knockout|wildtype", text)] == []
    assert user.row["slide"] == user.shown.title == user.layers[0]
    assert not user.control("Report").isEnabled()
    user.press("Blind")
    assert (statuses(user)["rat1"], "rat1 traced" in user.layers) == ("left out", True)

    def tick_only_the_first(dialog):
        listed = dialog.findChild(QListWidget)
        for item in map(listed.item, range(listed.count())):
            is_wanted = item.text().startswith("BV/TV")
            item.setCheckState(Qt.CheckState.Checked if is_wanted else Qt.CheckState.Unchecked)
        return True

    monkeypatch.setattr(QDialog, "exec", tick_only_the_first)
    user.press("Indices…")
    heads, line = cells(user.listing.pooled.table)
    assert (line[0], line[1][-3:], line[2][-3:]) == ("BV/TV (%)", "(1)", "(2)")
    assert heads[1].startswith("wildtype")
    user.listing.native.parent().raise_()
    user.wait()
    table = user.listing.pooled.table.native
    bar = table.horizontalScrollBar()
    bar.setValue(bar.maximum())
    last = table.columnCount() - 1
    assert table.columnViewportPosition(last) + table.columnWidth(last) <= table.viewport().width()
    assert (bar.isVisible(), table.visibleRegion().boundingRect().width()) == (True, table.width())
    user.press("Copy")
    assert QApplication.clipboard().text().splitlines()[1].startswith("BV/TV (%)\t")
    user.choose(user.listing.pooled.factor, "Cage")
    assert {slide.factor for slide in user.session.screen.slides} == {"A"}

    for save, name in (
        ("save_workbook", "b.xlsx"),
        ("save_plots", "p.svg"),
        ("save_overlays", "o"),
    ):
        getattr(user.listing.exports, save)(tmp_path / name)
        user.wait()
    assert b"knockout" in zipfile.ZipFile(tmp_path / "b.xlsx").read("xl/sharedStrings.xml")
    assert "knockout" in (tmp_path / "p.svg").read_text()
    assert len(list((tmp_path / "o").glob("rat? overlay.png"))) == 4


def test_typing_in_the_list_outlasts_its_sorting(user, measured):
    view = opened(user, measured).listing.view
    view.setCurrentIndex(user.listing.listing.index(0, 3))
    user.session.study.accept("rat1")
    for animal in ("m1", "m2"):
        view.edit(view.currentIndex())
        (editor := view.indexWidget(view.currentIndex())).setText(animal)
        user.press("Measure all")
        QTest.keyClick(editor, Qt.Key.Key_Return)
        user.wait()
    assert [row["animal"] for row in read_table(measured)] == ["m1", "m2", "", ""]


def test_dabs_never_go_to_a_covered_slide(viewer, user, measured, section, monkeypatch):
    opened(user, measured).key("q")
    viewer.add_image(section.image, name="loose", scale=(2, 2), units="um")
    user.wait()
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.No)
    user.key("q")
    assert "close the study" in user.bone.message.value
    assert (len(user.session.study.slides), user.layers) == (4, ["rat1", "loose"])
    user.choose(user.bone.image, "rat1")
    user.key("q")
    assert user.layers == ["loose", "rat1", "mask", "outlines", "dabs"]


def test_one_pixel_size_for_the_whole_study(viewer, user, measured):
    opened(user, measured).bone.pixel_size.box.value = 2.2
    user.wait()
    user.press("All slides", "Measure all")
    assert [row["pixel size"] for row in read_table(measured)] == ["2.2"] * 4
    assert tuple(viewer.layers[0].scale) == tuple(viewer.layers["mask"].scale) == (2.2, 2.2)


def test_each_slide_replaces_the_last_and_fills_the_view(viewer, user, section, tmp_path):
    tiled, sides = np.tile(section.image, (3, 6, 1)), (2600, 300, 2100)
    for side in sides:
        levels, size = 1 + (side > 999), 2 if side > 999 else None
        write_slide(tmp_path / f"{side}.ome.tif", tiled[: side // 2, :side], size, levels)
    opened(user, tmp_path).press("Mark bone")
    for _ in range(4):
        assert user.layers[0] == user.shown.name
        lit = viewer.screenshot(flash=False)[..., :3].max(axis=2) > 40
        assert lit.any(axis=0).mean() == pytest.approx(0.95, abs=0.02)
        assert lit.any(axis=1).sum() / lit.any(axis=0).sum() == pytest.approx(0.5, abs=0.02)
        viewer.scene.camera.zoom *= 8
        user.key("n")


def test_a_segmentations_classes_start_a_study_of_a_folder(viewer, user, slides, section):
    image = viewer.add_image(section.image[::-1, ::-1], name="first", scale=(2, 2), units="um")
    user.wait()
    labels = np.where(section.truth[::-1, ::-1] == 1, 1, 2)
    start_study(
        viewer, Choice((image,)), labels, ["collagen", "rest"], ["none", "background"], slides
    )
    user.wait()
    heads, *lines = cells(user.listing.view)
    assert "collagen" in heads[2]
    assert [line[:2] for line in lines] == [
        [n, "ok"] for n in ("first", "rat1", "rat2", "rat3", "rat4")
    ]
    assert float(lines[1][2]) == pytest.approx(100 * (section.truth == 1).mean(), abs=1.5)


KILLED = """
import os, napari, napari_hueseg as hs
from user import User
def until(holds):
    while not holds(): pass
viewer = napari.Viewer()
viewer.add_image(hs.samples.bone_section(size=256).image, name="loose", scale=(2, 2), units="um")
user = User(viewer, until, "Bone")
user.press("Mark bone")
user.click((30, 20), wait=False)
os._exit(9)
"""


def test_work_on_a_loose_image_outlasts_a_kill(viewer, qtbot, tmp_path):
    tests = Path(__file__).parents[2]
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=tests).returncode == 9
    user = User(viewer, partial(qtbot.waitUntil, timeout=120_000), "Study", "Bone")
    assert "unsaved work on loose" in user.bone.message.value
    user.press("Recover")
    assert viewer.layers["dabs"].data[20, 30] == 1
    draft = user.session.study.folder
    user.listing.save_as(tmp_path / "kept")
    user.wait()
    assert (draft.exists(), viewer.layers["dabs"].data[20, 30]) == (False, 1)
    assert user.session.study.path("loose").is_relative_to(tmp_path / "kept")


def test_a_brush_is_put_down_with_its_study(user, measured, slides):
    opened(user, measured).press("Mark bone")
    opened(user, slides)
    assert not user.control("Mark bone").isChecked()
    user.press("Mark bone")
    user.click((100, 100))
    assert user.marks.dabs and "no name" not in user.bone.message.value

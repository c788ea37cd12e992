import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import napari
import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QMessageBox
from scenes import as_saved, dice, read_table, restained, write_slide

import napari_hueseg as hs
from napari_hueseg.gui import views


@pytest.fixture
def slides(tmp_path, section):
    (folder := tmp_path / "slides").mkdir()
    for name, image in zip(
        "abc", (section.image, section.image[::-1], section.image[:400]), strict=True
    ):
        write_slide(folder / f"{name}.ome.tif", restained(image, 3 * ord(name) % 10, 1), levels=1)
    return folder


@pytest.fixture
def widgets(dock):
    return dock("Study"), dock("Bone")


@pytest.fixture
def wait(widgets, settle):
    return partial(settle, *widgets)


@pytest.fixture
def key(viewer, qtbot, wait):
    def hit(letter, modifier=Qt.KeyboardModifier.NoModifier):
        qtbot.wait(350)  # a look at the mask
        qtbot.keyClick(viewer.window._qt_viewer.canvas.native, letter, modifier)
        return wait()

    return hit


def images(viewer):
    return [layer.name for layer in viewer.layers if isinstance(layer, napari.layers.Image)]


def test_the_review_loop(
    viewer, widgets, wait, key, dab, press, layer, slides, section, tmp_path, qtbot
):
    listing, bone = widgets
    listing.open_folder(slides)
    wait()
    assert (images(viewer), tuple(viewer.layers[0].scale)) == (["a"], (2, 2))
    dab(section.truth)
    listing.save_as(tmp_path / "study")
    (tmp_path / "sheet.csv").write_text("slide,animal,group\na,m1,sham\nb,m2,sham\n")
    listing.read_sheet(tmp_path / "sheet.csv")
    assert "no row for c" in wait()
    for column, text in ((3, "m3"), (4, "<b>OVX")):
        listing.listing.setData(listing.listing.index(2, column), text)
    assert press(listing, "Measure all").startswith("3 ok")

    qtbot.keyPress(canvas := viewer.window._qt_viewer.canvas.native, "h")
    assert not layer("mask").visible
    qtbot.keyRelease(canvas, "h")
    assert layer("mask").visible
    key("y")
    bone.layers.seen_since = None  # as before its mask has been drawn
    key("y")
    press(bone, "Update")
    assert (images(viewer), layer("examples").data.any()) == (["b"], False)
    assert dice(layer("mask").data == 1, section.truth[::-1] == 1) > 0.95
    key("q", Qt.KeyboardModifier.ShiftModifier)
    layer("corrections").paint_polygon([(0, 0), (0, 99), (99, 99), (99, 0)], 1)
    key("y")
    assert (images(viewer), layer("mask").data.shape) == (["c"], (400, 512))
    layer("corrections").undo()  # nothing of the last slide's can be undone here
    assert not layer("corrections").data.any()
    key("y")
    assert "Every slide is accepted" in bone.message.value
    listing.view.selectRow(1)
    wait()
    assert (layer("corrections").data[:100, :100] == 1).all()
    assert bone.verdict.value.startswith("Accepted")

    rows = hs.Study.open(tmp_path / "study").table()
    assert [(row["accepted"], row["corrected"]) for row in rows] == [(1, 0), (1, 1), (1, 0)]
    assert rows == listing.session.rows
    assert bone.rows == [rows[1]]
    assert read_table(tmp_path / "study") == as_saved(rows)
    assert hs.Recipe.load(tmp_path / "study" / "recipe.json") == listing.session.study.recipe
    listing.by.value = "group"
    wait()
    assert [listing.pooled.native.item(1, column).text() for column in range(3)] == ["n", "2", "1"]
    with pytest.raises(hs.HuesegError, match="in use"):
        hs.Study.open(tmp_path / "study").measure()
    press(bone, "Reopen")
    press(listing, "Close the study")
    assert len(viewer.layers) == 0
    assert not hs.Study.open(tmp_path / "study").measure()[1]["accepted"]


def test_doubtful_slides_come_first_and_a_missing_one_is_asked_for(
    viewer, widgets, wait, slides, recipe, tmp_path
):
    write_slide(slides / "z.ome.tif", np.full((300, 300, 3), 240, np.uint8))
    hs.measure_slides(recipe, slides, tmp_path / "study")
    slides.rename(tmp_path / "archive")
    listing, bone = widgets
    listing.open_folder(tmp_path / "study")
    assert "Locate" in wait()
    listing.locate("z", tmp_path / "archive" / "z.ome.tif")
    wait()
    assert [listing.listing.status(name) for name in listing.listing.names] == [
        "check",
        *["ok"] * 3,
    ]
    assert (images(viewer), bone.verdict.value[:6]) == (["z"], "Check.")


def test_typing_in_the_list_outlasts_its_sorting(widgets, wait, slides, recipe, tmp_path, qtbot):
    hs.measure_slides(recipe, slides, tmp_path / "study")
    listing, view = widgets[0], widgets[0].view
    listing.open_folder(tmp_path / "study")
    wait()
    view.setCurrentIndex(listing.listing.index(0, 3))
    for animal in ("m1", "m2"):
        view.edit(view.currentIndex())
        editor = view.indexWidget(view.currentIndex())
        qtbot.keyClicks(editor, animal)
        listing.session.order.reverse()
        listing.session.listed.emit()
        listing.session.order.reverse()
        qtbot.keyClick(editor, Qt.Key.Key_Return)
        wait()
    assert [row["animal"] for row in read_table(tmp_path / "study")] == ["m1", "m2", ""]


def test_dabs_never_go_to_a_covered_slide(
    viewer, widgets, wait, press, slides, recipe, section, tmp_path, monkeypatch
):
    hs.measure_slides(recipe, slides, tmp_path / "study")
    listing, bone = widgets
    listing.open_folder(tmp_path / "study")
    wait()
    slide = viewer.layers["a"]
    viewer.add_image(section.image, name="loose", scale=(2, 2), units="um")
    wait()
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.No)
    assert "close the study" in press(bone, "Mark bone")
    assert (listing.session.study.slides, "examples" in viewer.layers) == (["a", "b", "c"], False)
    bone.image.value = bone.image.choices[0]
    press(bone, "Mark bone")
    assert images(viewer) == ["loose", "a"]
    viewer.layers.remove("loose")
    viewer.layers.remove(slide)
    press(bone, "Update")
    assert (images(viewer), len(bone.rows)) == (["a"], 1)


def test_one_pixel_size_for_the_whole_study(viewer, widgets, wait, press, slides, recipe, tmp_path):
    hs.measure_slides(recipe, slides, tmp_path / "study")
    listing, bone = widgets
    listing.open_folder(tmp_path / "study")
    wait()
    bone.settings.pixel_size.value = 2.2
    wait()
    press(bone, "All slides")
    press(listing, "Measure all")
    wait()
    assert [row["pixel size"] for row in listing.session.rows] == [2.2] * 3
    assert {tuple(layer.scale) for layer in viewer.layers} == {(2.2, 2.2)}


@pytest.mark.parametrize("sides", [(300, 500, 400), (2600, 2100, 4200)])
def test_each_slide_replaces_the_last_and_is_drawn(
    viewer, widgets, wait, key, layer, recipe, section, tmp_path, monkeypatch, sides
):
    monkeypatch.setattr(views, "PAINTABLE_PIXELS", 10**6)
    tiled = np.tile(section.image, (9, 9, 1))
    files = [
        write_slide(tmp_path / f"{n}.ome.tif", tiled[: n // 2, :n], levels=1 + (n > 999))
        for n in sides
    ]
    hs.measure_slides(recipe, files, tmp_path / "study")
    widgets[0].open_folder(tmp_path / "study")
    wait()
    for side in (*sides, sides[0]):
        assert (images(viewer), layer("mask").data.shape) == ([str(side)], (side // 2, side))
        assert widgets[1].rows[0]["T.Ar"] == pytest.approx(side * (side // 2) * 4e-6)
        lit = viewer.screenshot(flash=False)[..., :3].max(axis=2) > 40
        assert lit.any(axis=0).mean() == pytest.approx(0.95, abs=0.02)
        assert lit.any(axis=1).sum() / lit.any(axis=0).sum() == pytest.approx(0.5, abs=0.02)
        viewer.scene.camera.center, viewer.scene.camera.zoom = (0, side * 0.9, side * 1.9), 3
        viewer.screenshot(flash=False)
        key("n")


def test_a_study_can_be_dropped_on_the_viewer(viewer, slides, recipe, tmp_path, qtbot):
    hs.measure_slides(recipe, slides, tmp_path / "study")
    viewer.open(tmp_path / "study", plugin="napari-hueseg")
    qtbot.waitUntil(lambda: "mask" in viewer.layers, timeout=60_000)
    assert images(viewer) == ["a"]


KILLED = """
import os, sys, napari, napari_hueseg as hs
from napari_hueseg.gui import views
viewer = napari.Viewer()
viewer.add_image(hs.samples.bone_section(size=256).image, name="loose", scale=(2, 2), units="um")
bone = viewer.window.add_plugin_dock_widget("napari-hueseg", "Bone")[1]
bone.marking.mark_role("bone")
brush = viewer.layers["examples"]
with brush.block_history(): brush.paint((20, 30), 1)
from qtpy.QtTest import QTest
while bone.busy: QTest.qWait(20)
with brush.block_history(): brush.paint((90, 99), 2)
os._exit(9)
"""


def test_work_on_a_loose_image_outlasts_a_kill(viewer, dock, settle, press, layer, tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED]).returncode == 9
    bone, listing = dock("Bone"), dock("Study")
    assert "unsaved work on loose" in bone.message.value
    press(listing, "Recover")
    settle(listing, bone)
    assert [layer("examples").data[place] for place in ((20, 30), (90, 99))] == [1, 2]
    draft = listing.session.study.folder
    listing.save_as(tmp_path / "kept")
    settle(listing, bone)
    assert not draft.exists()
    press(listing, "Close the study")
    study = hs.Study.open(shutil.move(tmp_path / "kept", tmp_path / "moved"))
    assert study.path("loose").parent == Path(tmp_path, "moved", "images")
    assert study.measure()[0]["pixel size"] == 2

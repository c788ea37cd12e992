import threading

import dask.array as da
import numpy as np
import pytest
from qtpy.QtCore import QThreadPool
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog
from scenes import corrupt_a_tile, dab_places, dice, read_table, restained, write_slide
from user import CONTROL, SHIFT

import napari_hueseg as hs
from napari_hueseg.gui.bone.layers import frame
from napari_hueseg.study import run, shown


def in_bone(truth, seed=0):
    return next((x + 0.5, y + 0.5) for label, (y, x), _ in dab_places(truth, seed) if label == 1)


def test_from_dabs_to_the_saved_table(viewer, user, section, tmp_path, monkeypatch):
    viewer.add_image(section.image, scale=(2, 2), units="um", name="=1+1")
    user.wait()
    user.dab(section.truth)
    mask = viewer.layers["mask"].data
    assert dice(mask == 1, section.truth == 1) > 0.96
    assert user.layers == ["=1+1", "mask", "outlines", "dabs"]
    assert user.bone.verdict.value.startswith("ok. BV/TV ")
    assert [user.control(f"Mark {name}").isChecked() for name in ("bone", "other")] == [False, True]
    user.press("Uncertainty")
    assert 0 < viewer.layers["uncertainty"].data.mean() < 0.1
    user.press("Uncertainty", "Next dab")
    assert viewer.scene.camera.center[:0:-1] == pytest.approx(
        2 * np.array(user.bone.canvas.pointer.geometry.coords[0]) - 1
    )

    user.press("Results")
    assert user.layers == ["=1+1", "mask", "outlines"]
    monkeypatch.setattr(QFileDialog, "exec", lambda dialog: True)
    monkeypatch.setattr(QFileDialog, "selectedFiles", lambda dialog: [str(tmp_path / "t.csv")])
    user.press("Table…", "Copy")
    (row,), expected = read_table(tmp_path, "t.csv"), hs.measure_bone(mask == 1, 2)
    assert {key: float(row[key]) for key in expected} == pytest.approx(expected)
    assert (row["slide"], row["status"]) == ("'=1+1", "ok")
    assert QApplication.clipboard().text().startswith("image\troi\t")
    cells = [user.bone.results.table.native.item(0, column).text() for column in range(3)]
    assert cells == ["BV/TV", "%", f"{expected['B.Ar/T.Ar']:.4g}"]


def test_one_click_on_a_new_image_gives_a_first_mask(viewer, user, section):
    viewer.add_image(section.image)
    user.wait()
    assert user.control("By colour").isChecked()
    assert (len(np.unique(viewer.layers["mask"].data)), user.session.review) == (4, None)
    user.click(in_bone(section.truth))
    assert dice(viewer.layers["mask"].data == 1, section.truth == 1) > 0.95
    assert user.control("Mark bone").isChecked()


def test_a_class_without_bone_is_ok(viewer, user, section):
    viewer.add_image(section.image, scale=(2, 2), units="um")
    user.wait()
    user.add_class("collagen")
    user.press("By colour")
    user.click(in_bone(section.truth))
    assert user.bone.header.roles == ("none", "background")
    assert user.row["status"] == "ok"
    assert user.row["share of collagen"] == pytest.approx(100 * (section.truth == 1).mean(), abs=2)
    assert "collagen" in user.bone.verdict.value


def test_a_click_deletes_a_dab_and_undo_brings_it_back(viewer, taught):
    taught.key("q")
    taught.drag((100, 100), (120, 110), (140, 100))
    one = viewer.layers["dabs"].data.copy()
    taught.click((300, 300))
    both = viewer.layers["dabs"].data.copy()
    taught.press("Delete dab")
    taught.click((20, 400), (139, 100))
    np.testing.assert_array_equal(viewer.layers["dabs"].data, both - one)
    for modifier, expected in ((CONTROL, both), (CONTROL, one), (CONTROL | SHIFT, both)):
        taught.key("z", modifier)
        np.testing.assert_array_equal(viewer.layers["dabs"].data, expected)
    assert "undo" not in vars(viewer.layers["dabs"])
    viewer.layers["dabs"].paint((9, 9), 9)
    taught.wait()
    assert "no name" in taught.bone.message.value
    np.testing.assert_array_equal(viewer.layers["dabs"].data, both)


def test_a_held_undo_takes_back_one_change(viewer, taught):
    taught.key("q")
    taught.click((100, 100))
    one = viewer.layers["dabs"].data.copy()
    taught.click((300, 300))
    taught.hold("z", CONTROL, CONTROL)
    np.testing.assert_array_equal(viewer.layers["dabs"].data, one)


def test_the_buttons_show_the_tool_and_all_brushes_have_one_size(viewer, taught):
    taught.key("w")
    taught.key("]")
    assert taught.bone.teach.brush.value == 10
    taught.press("Outline", "Review", "Correct")
    assert (viewer.layers["corrections"].brush_size, taught.control("Correct").isChecked()) == (
        10,
        True,
    )
    viewer.layers.selection.active = viewer.layers["a"]
    taught.wait()
    assert not taught.control("Correct").isChecked()
    viewer.layers.remove("outlines")
    viewer.layers.remove("corrections")
    taught.press("Correct")
    assert taught.layers == ["a", "mask", "outlines", "corrections"]


def test_the_mask_stays_hidden_while_h_repeats(viewer, taught):
    QTest.keyPress(taught.canvas, "h")
    taught.repeat("h")
    taught.key("w")
    taught.click((50, 50))
    taught.repeat("h")
    QTest.keyRelease(taught.canvas, "h")  # a repeat that Qt has not marked
    assert not viewer.layers["mask"].visible
    QTest.keyPress(taught.canvas, "h")
    taught.wait()
    assert not (viewer.layers["mask"].visible or viewer.layers["outlines"].visible)
    QTest.keyRelease(taught.canvas, "h")
    taught.wait()
    assert viewer.layers["mask"].visible and viewer.layers["outlines"].visible


def test_a_class_gets_a_colour_that_the_stain_lacks(viewer, user):
    image = np.full((200, 200, 3), (250, 220, 10), np.uint8)
    image[:, 100:] = (10, 220, 250)
    viewer.add_image(image)
    user.press("Mark bone")
    assert user.bone.header.classes[0].colour == (255, 110, 0)  # after yellow and cyan


def test_the_recipe_follows_to_the_next_image(viewer, taught, section):
    taught.key("q")
    taught.click(in_bone(section.truth))
    viewer.add_image(restained(section.image[::-1], 10, 1.2), scale=(2, 2), units="um", name="b")
    taught.wait()
    assert (taught.shown.name, "dabs" in viewer.layers) == ("b", False)
    assert dice(viewer.layers["mask"].data == 1, section.truth[::-1] == 1) > 0.95
    taught.choose(taught.bone.image, "a")
    assert viewer.layers["dabs"].data.any()
    assert taught.layers == ["b", "a", "mask", "outlines", "dabs"]
    viewer.layers["a"].data = section.image[:, ::-1]
    taught.wait()
    assert dice(viewer.layers["mask"].data == 1, section.truth[:, ::-1] == 1) > 0.95
    assert "dabs" not in viewer.layers


def test_the_view_of_a_large_slide_is_drawn_before_the_whole_is_measured(
    viewer, user, load, section, tmp_path, monkeypatch
):
    monkeypatch.setattr(frame, "WHOLE_PIXELS", 10**5)
    monkeypatch.setattr(shown, "PREVIEW_PIXELS", 10**5)
    user.bone.open(write_slide(tmp_path / "a.ome.tif", np.tile(section.image, (3, 3, 1))))
    user.wait()
    load()
    before, may_measure, measure = user.bone.canvas.seen.key, threading.Event(), run.Runner.measure
    monkeypatch.setattr(run.Runner, "measure", lambda *a: may_measure.wait() and measure(*a))
    x, y = np.add(in_bone(section.truth), 512)
    user.bone.canvas.frame.look_at(x, y, 300)
    try:
        user.press("Mark bone")
        user.click((x, y), wait=False)
        user.until(lambda: user.bone.canvas.seen.key != before)
        assert not user.shown.is_current
    finally:
        may_measure.set()
    mask = viewer.layers["mask"]
    top, left = (mask.translate / 2).astype(int)
    truth = np.tile(section.truth, (3, 3))[top:, left:][: len(mask.data), : mask.data.shape[1]]
    assert mask.data.size < 500**2
    assert dice(mask.data == 1, truth == 1) > 0.95
    viewer.reset_view()
    user.wait()
    assert viewer.layers["dabs"].data[int(y / 2), int(x / 2)] == 1
    user.bone.results.save_mask(tmp_path / "mask.ome.tif")
    user.wait()
    assert hs.open_image(tmp_path / "mask.ome.tif").shape == (1536, 1536)


def test_nothing_is_read_on_the_interface_thread(slow_image, user, load):
    load()
    assert user.row["B.Ar"] > 0
    assert threading.main_thread() not in slow_image[1]


@pytest.mark.parametrize("event", ["cancel", "delete", "close"])
def test_stopping_mid_run_adds_nothing(viewer, user, recipe, section, tmp_path, monkeypatch, event):
    started, may_go_on, measure = threading.Event(), threading.Event(), run.Runner.measure

    def held(*arguments):
        started.set()
        may_go_on.wait()
        return measure(*arguments)

    monkeypatch.setattr(run.Runner, "measure", held)
    recipe.save(tmp_path / "r.json")
    viewer.add_image(section.image, name="a")
    user.bone.teach.load(tmp_path / "r.json")
    user.until(lambda: started.is_set() and not user.bone.files.busy)
    if event == "cancel":
        user.bone.activity.cancel_button.native.click()
    elif event == "delete":
        viewer.layers.remove("a")
    may_go_on.set()
    if event == "close":
        session = user.session
        viewer.close()
        user.until(lambda: session.review is None)
        QThreadPool.globalInstance().waitForDone()
    else:
        user.wait()
    assert "mask" not in viewer.layers
    if event == "cancel":
        user.press("Try again")
        assert user.row["B.Ar"] > 0


def test_a_corrupt_tile_names_its_file_and_the_widget_works_again(
    viewer, user, load, section, tmp_path
):
    user.bone.open(corrupt_a_tile(write_slide(tmp_path / "torn.ome.tif", section.image, levels=1)))
    user.wait()
    assert "torn.ome.tif" in user.bone.message.value
    viewer.add_image(section.image)
    load()
    assert user.row["B.Ar"] > 0


def test_channels_with_one_time_point_and_slice_are_one_plane(viewer, user, load, section, recipe):
    channels = da.from_array(np.moveaxis(section.image, 2, 0)[None, :, None])
    viewer.add_image(channels, channel_axis=1, scale=(1, 1, 2, 2), units=("s", "um", "um", "um"))
    load()
    assert recipe.apply(section.image, 2.0).measure().items() <= user.row.items()

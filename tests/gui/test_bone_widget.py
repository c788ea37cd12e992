import csv
import json
import threading

import dask.array as da
import numpy as np
import pytest
import shapely
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QFileDialog, QMessageBox, QPushButton
from scenes import dab_places, dice, restained, write_slide
from shapely.geometry import mapping

import napari_hueseg as hs
from napari_hueseg.gui import bone_layers, views


@pytest.fixture
def widget(dock):
    return dock("Bone")


@pytest.fixture
def click(widget, settle, monkeypatch):
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)

    def press(text):
        (found,) = (b for b in widget.native.findChildren(QPushButton) if b.text() == text)
        found.click()
        return settle(widget)

    return press


@pytest.fixture
def dab(viewer, widget, click, settle):
    """Dab bone and the rest as the buttons lead a user to."""

    def paint(truth):
        for label, place, _ in dab_places(np.where(truth == 1, 1, 2)):
            if label != getattr(viewer.layers.selection.active, "selected_label", 0):
                click("Mark bone" if label == 1 else "Mark other")
            brush = viewer.layers.selection.active
            brush.paint(np.multiply(place, brush.data.shape[0] / len(truth)), brush.selected_label)
        return settle(widget)

    return paint


@pytest.fixture
def load(widget, settle, recipe, tmp_path):
    def run():
        recipe.save(tmp_path / "r.json")
        widget.load_recipe(tmp_path / "r.json")
        return settle(widget)

    return run


def test_from_dabs_to_the_saved_table(
    viewer, widget, click, dab, settle, layer, section, tmp_path, monkeypatch
):
    viewer.add_image(section.image, scale=(2, 2), units="um", name="=1+1")
    assert "stain is like" in dab(section.truth)
    assert dice(layer("mask").data == 1, section.truth == 1) > 0.97
    assert 0 < layer("uncertainty").data.mean() < 0.05

    for text, corners in (("ROI", [[0, 0], [400, 500]]), ("Exclusion", [[0, 0], [100, 100]])):
        click(text)
        viewer.layers.selection.active.add_rectangles([np.array(corners) - 0.5])
    settle(widget)
    area = np.pad(np.ones((400, 500), bool), ((0, 112), (0, 12)))
    area[:100, :100] = False
    expected = hs.measure_bone(layer("mask").data == 1, 2, area)

    monkeypatch.setattr(QFileDialog, "exec", lambda dialog: True)
    monkeypatch.setattr(QFileDialog, "selectedFiles", lambda dialog: [str(tmp_path / "t.csv")])
    assert click("Save table…") == "Saved t.csv."
    (row,) = csv.DictReader((tmp_path / "t.csv").read_text("utf-8").splitlines())
    assert {key: float(row[key]) for key in expected} == pytest.approx(expected)
    assert (row["image"], row["status"], row["T.Ar"]) == ("'=1+1", "ok", "0.76")
    assert widget.table.native.item(0, 2).text() == "0.76"
    click("Copy")
    assert QApplication.clipboard().text().startswith("image\troi\t")


def test_corrections_reach_the_table_and_survive_a_new_run(
    viewer, widget, click, dab, settle, layer, section
):
    viewer.add_image(section.image)
    dab(section.truth)
    before, place = widget.rows[0], next(p for k, p, _ in dab_places(section.truth, 5) if k == 1)
    click("Correct")
    layer("mask").paint(place, 0)
    assert widget.rows == []
    settle(widget)
    assert widget.rows[0]["B.Ar"] < before["B.Ar"]
    assert widget.rows[0]["T.Ar"] == before["T.Ar"]
    layer("mask").undo()
    settle(widget)
    assert widget.rows[0]["B.Ar"] == before["B.Ar"]
    layer("mask").redo()
    widget.settings.smoothing.value = 3
    settle(widget)
    assert widget.work.recipe.cleanup.smoothing == 3
    assert layer("mask").data[place] == 2
    widget.settings.downsample.value = 2
    settle(widget)
    assert layer("mask").data[place[0] // 2, place[1] // 2] == 2
    assert layer("mask").data_to_world((0, 0)) == (0.5, 0.5)
    click("Clear corrections")
    assert layer("mask").data[place[0] // 2, place[1] // 2] == 1


def test_clicking_a_class_teaches(viewer, widget, click, settle, layer, section, qtbot):
    viewer.add_image(section.image)
    assert "Click each class" in click("Click classes")
    viewer.scene.camera.center = (0, *next(dab_places(section.truth))[1])
    viewer.scene.camera.zoom = 8
    viewer.screenshot(flash=False)
    qtbot.mouseClick(viewer.window._qt_viewer.canvas.native, Qt.MouseButton.LeftButton)
    settle(widget)
    assert dice(layer("mask").data == 1, section.truth == 1) > 0.95


def test_the_pixel_size_comes_from_the_layer_or_is_typed(
    viewer, widget, click, load, settle, section
):
    viewer.add_image(section.image, scale=(500, 250), translate=(7000, 9000), units="nm")
    click("ROI")
    viewer.layers.selection.active.add_rectangles([np.array([[0, 0], [160, 320]]) - 0.5])
    load()
    assert widget.rows[0]["T.Ar"] * 1e6 == pytest.approx(160 * 320 / 8)
    widget.settings.pixel_size.value = 2
    settle(widget)
    assert widget.rows[0]["T.Ar"] * 1e6 == pytest.approx(160 * 320 * 4)


def test_the_recipe_follows_to_the_next_image_and_says_when_it_fails(
    viewer, widget, dab, settle, layer, section
):
    viewer.add_image(section.image)
    dab(section.truth)
    for image in (restained(section.image, 20, 1.3), section.image * 0 + 240):
        viewer.add_image(image)
        widget.image.value = widget.image.choices[-1]
        message = settle(widget)
        if image.std():
            assert dice(layer("mask").data == 1, section.truth == 1) > 0.95
    assert message.startswith("Check this slide. Little or no bone")


def test_a_loaded_recipe_wins_over_earlier_dabs(
    viewer, widget, dab, load, section, recipe, settle, tmp_path
):
    viewer.add_image(section.image, scale=(2, 2), units="um")
    dab(section.truth)
    load()
    assert "O.Ar" in widget.rows[0]
    widget.save_recipe(tmp_path / "again.json")
    settle(widget)
    assert hs.Recipe.load(tmp_path / "again.json") == recipe


def test_measuring_never_reads_on_the_interface_thread(slow_image, widget, load):
    load()
    assert widget.rows
    assert threading.main_thread() not in slow_image[1]


def test_a_slide_is_measured_as_in_a_batch_and_corrected_in_a_region(
    viewer, widget, click, dab, settle, layer, section, tmp_path, monkeypatch
):
    monkeypatch.setattr(views, "PAINTABLE_PIXELS", 10**6)
    monkeypatch.setattr(bone_layers, "_EXAMPLES_SIDE", 1024)
    path = write_slide(tmp_path / "a.ome.tif", np.tile(section.image, (4, 4, 1)))
    widget.open(path)
    settle(widget)
    dab(np.tile(section.truth, (4, 4)))
    assert layer("mask").multiscale
    ring = shapely.box(100, 200, 900, 800).difference(shapely.box(300, 300, 400, 400))
    area = ring.union(shapely.box(950, 200, 990, 300))
    (tmp_path / "a.geojson").write_text(
        json.dumps({"geometry": mapping(area), "properties": {"name": "tibia"}})
    )
    widget.import_rois(tmp_path / "a.geojson")
    settle(widget)

    widget.batch.slides.value, widget.batch.rois.value = (path,), tmp_path
    widget.batch.folder.value = tmp_path / "out"
    assert click("Measure slides").startswith("1 ok")
    (row,) = hs.measure_slides(widget.work.recipe, [path], tmp_path / "out", rois=tmp_path)
    assert widget.rows[0].items() <= row.items()

    layer("ROIs").selected_data = {0}
    widget.marking.current.value = "bone"
    click("Correct")
    region = layer("editable region")
    assert region.data.shape == (600, 890)
    assert region.data_to_world((0, 0)) == (400, 200)
    region.paint_polygon([(0, 0), (0, 99), (99, 99), (99, 0)], 1)
    settle(widget)
    assert widget.rows[0]["B.Ar"] > row["B.Ar"]
    widget.settings.specks.value = 0
    settle(widget)
    widget.save_mask(tmp_path / "mask.ome.tif")
    settle(widget)
    assert (tifffile.imread(tmp_path / "mask.ome.tif")[200:300, 100:200] == 1).all()


def test_closing_the_dock_stops_it_and_reopening_it_loses_nothing(
    viewer, dock, widget, click, dab, settle, layer, section
):
    viewer.add_image(section.image)
    dab(section.truth)
    click("ROI")
    layer("ROIs").add_rectangles([np.array([[0, 0], [300, 300]]) - 0.5])
    layer("mask").paint_polygon([(0, 0), (0, 99), (99, 99), (99, 0)], 1)
    settle(widget)
    rows, count = widget.rows, len(viewer.layers)
    viewer.window.remove_dock_widget(widget.native)
    layer("mask").refresh()
    assert not widget.busy
    again = dock("Bone")
    settle(again)
    assert (again.rows, len(viewer.layers)) == (rows, count)
    viewer.window.remove_dock_widget(again.native)
    viewer.layers.clear()
    viewer.add_image(section.image)
    settle(again)
    viewer.screenshot(flash=False)
    assert len(viewer.layers) == 1


def test_the_table_follows_a_new_scale_and_a_deleted_roi_layer(
    viewer, widget, click, load, settle, layer, section
):
    image = viewer.add_image(section.image, scale=(2, 2), units="um")
    click("ROI")
    layer("ROIs").add_rectangles([np.array([[0, 0], [100, 100]]) - 0.5])
    load()
    image.scale = (4, 4)
    settle(widget)
    assert widget.rows[0]["T.Ar"] == pytest.approx(0.16)
    assert tuple(layer("mask").scale) == (4, 4)
    viewer.layers.remove(layer("ROIs"))
    settle(widget)
    assert widget.rows[0]["T.Ar"] == pytest.approx(2.048**2)


def test_going_back_to_an_image_shows_it_and_keeps_the_latest_recipe(
    viewer, widget, dab, settle, section
):
    first = viewer.add_image(section.image, name="first")
    dab(section.truth)
    second = viewer.add_image(restained(section.image, 20, 1.3), name="second")
    widget.image.value = widget.image.choices[1]
    dab(section.truth)
    recipe = widget.work.recipe
    widget.image.native.setCurrentIndex(0)
    widget.image.native.activated.emit(0)
    settle(widget)
    assert widget.work.recipe == recipe
    assert widget.caption.value.endswith("taught on second.")
    assert viewer.layers.index(first) > viewer.layers.index(second)


def test_a_class_that_the_mask_lacks_cannot_be_painted(viewer, widget, click, dab, section):
    viewer.add_image(section.image)
    dab(section.truth)
    widget.marking.new_name.value = "osteoid"
    widget.marking.new_name.native.returnPressed.emit()
    click("Update")
    assert "no osteoid yet" in click("Correct")


def test_channels_with_one_time_point_and_slice_are_one_plane(
    viewer, widget, load, section, recipe
):
    channels = da.from_array(np.moveaxis(section.image, 2, 0)[None, :, None])
    viewer.add_image(channels, channel_axis=1, scale=(1, 1, 2, 2), units=("s", "um", "um", "um"))
    load()
    assert recipe.apply(section.image, 2.0).measure().items() <= widget.rows[0].items()

import json
import threading
from functools import partial

import dask.array as da
import numpy as np
import pytest
import shapely
import tifffile
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication, QFileDialog
from scenes import corrupt_a_tile, dab_places, dabs, dice, read_table, restained, write_slide
from shapely.geometry import mapping

import napari_hueseg as hs
from napari_hueseg.gui import views
from napari_hueseg.gui.bone import paint


@pytest.fixture
def widget(dock):
    return dock("Bone")


@pytest.fixture
def click(widget, press):
    return partial(press, widget)


@pytest.fixture
def load(widget, settle, recipe, tmp_path):
    def run():
        recipe.save(tmp_path / "r.json")
        widget.load_recipe(tmp_path / "r.json")
        return settle(widget)

    return run


def rectangle(layer, top, left, bottom, right):
    layer.add_rectangles([np.array([[top, left], [bottom, right]]) - 0.5])


def test_from_dabs_to_the_saved_table(
    viewer, widget, click, dab, settle, layer, section, tmp_path, monkeypatch
):
    viewer.add_image(section.image, scale=(2, 2), units="um", name="=1+1")
    dab(section.truth)
    assert dice(layer("mask").data == 1, section.truth == 1) > 0.97
    assert (widget.verdict.value, layer("mask").opacity, layer("mask").editable) == (
        "ok",
        0.18,
        False,
    )
    widget.doubt.value = True
    settle(widget)
    assert 0 < layer("uncertainty").data.mean() < 0.1

    for text, corners in (("ROI", (0, 0, 400, 500)), ("Exclusion", (0, 0, 100, 100))):
        click(text)
        rectangle(viewer.layers.selection.active, *corners)
    settle(widget)
    area = np.pad(np.ones((400, 500), bool), ((0, 112), (0, 12)))
    area[:100, :100] = False
    expected = hs.measure_bone(layer("mask").data == 1, 2, area)

    monkeypatch.setattr(QFileDialog, "exec", lambda dialog: True)
    monkeypatch.setattr(QFileDialog, "selectedFiles", lambda dialog: [str(tmp_path / "t.csv")])
    assert click("Table…") == "Saved t.csv."
    (row,) = read_table(tmp_path, "t.csv")
    assert {key: float(row[key]) for key in expected} == pytest.approx(expected)
    assert (row["image"], row["status"], row["T.Ar"]) == ("'=1+1.tif", "ok", "0.76")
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
    brush = layer("corrections")
    with brush.block_history():
        brush.paint(place, 2)
    assert widget.rows == []
    settle(widget)
    assert widget.rows[0]["B.Ar"] < before["B.Ar"]
    assert widget.rows[0]["corrected"]
    brush.visible = False
    brush.undo()
    settle(widget)
    assert widget.rows[0] == before
    brush.redo()
    painted = brush.data.copy()
    widget.settings.cleaning["smoothing"].value = 3
    settle(widget)
    assert widget.session.study.recipe.cleanup.smoothing == 3
    widget.settings.downsample.value = 2
    settle(widget)
    assert layer("mask").data[place[0] // 2, place[1] // 2] == 2
    assert layer("mask").data_to_world((0, 0)) == (0.5, 0.5)
    widget.settings.downsample.value = 1
    settle(widget)
    np.testing.assert_array_equal(brush.data, painted)
    assert (layer("mask").data[painted > 0] == 2).all()
    brush.paint((9, 9), 7)
    assert "no name" in settle(widget)
    click("Clear its corrections")
    assert (layer("mask").data[place], brush.data.any()) == (1, False)


def test_clicking_a_class_teaches(viewer, widget, click, settle, layer, section, qtbot):
    viewer.add_image(section.image)
    assert "Click each class" in click("Mark by clicking classes")
    viewer.scene.camera.center = (0, *next(dab_places(section.truth))[1])
    viewer.scene.camera.zoom = 8
    viewer.screenshot(flash=False)
    qtbot.mouseClick(viewer.window._qt_viewer.canvas.native, Qt.MouseButton.LeftButton)
    settle(widget)
    assert dice(layer("mask").data == 1, section.truth == 1) > 0.95


def test_the_pixel_size_comes_from_the_layer_or_is_typed_and_stays(
    viewer, widget, click, load, settle, layer, section
):
    image = viewer.add_image(section.image, scale=(500, 250), translate=(7000, 9000), units="nm")
    click("ROI")
    rectangle(layer("ROIs"), 0, 0, 160, 320)
    load()
    assert widget.rows[0]["T.Ar"] * 1e6 == pytest.approx(160 * 320 / 8)
    widget.settings.pixel_size.value = 2
    image.translate = (0, 0)
    viewer.add_image(section.image[::-1])
    for choice in widget.image.choices[::-1]:
        widget.image.value = choice
        settle(widget)
    assert widget.rows[0]["T.Ar"] * 1e6 == pytest.approx(160 * 320 * 4)
    assert tuple(layer("ROIs").translate) == (0, 0)


def test_the_recipe_follows_to_the_next_image_and_says_when_it_fails(
    viewer, widget, dab, settle, layer, section
):
    viewer.add_image(section.image)
    dab(section.truth)
    for image in (restained(section.image, 20, 1.3), section.image * 0 + 240):
        viewer.add_image(image)
        widget.image.value = widget.image.choices[-1]
        settle(widget)
        assert "examples" not in viewer.layers
        if image.std():
            assert dice(layer("mask").data == 1, section.truth == 1) > 0.95
    assert widget.verdict.value.startswith("Check.")
    widget.image.native.setCurrentIndex(0)
    widget.image.native.activated.emit(0)
    settle(widget)
    assert layer("examples").data.any()
    assert [shown.name for shown in viewer.layers][-4:] == [
        "Image",
        "mask",
        "mask outline",
        "examples",
    ]


def test_a_loaded_recipe_and_the_dabs_add_up(
    viewer, widget, dab, load, section, recipe, settle, tmp_path
):
    viewer.add_image(section.image, scale=(2, 2), units="um")
    dab(section.truth)
    load()
    assert "O.Ar" in widget.rows[0]
    widget.save_recipe(tmp_path / "again.json")
    settle(widget)
    assert hs.Recipe.load(tmp_path / "again.json") == widget.session.study.recipe != recipe


def test_measuring_never_reads_on_the_interface_thread(slow_image, widget, load):
    load()
    assert widget.rows
    assert threading.main_thread() not in slow_image[1]


@pytest.mark.parametrize("event", ["cancel", "delete", "close"])
def test_stopping_mid_run_adds_nothing(viewer, slow_image, widget, recipe, tmp_path, qtbot, event):
    recipe.save(tmp_path / "r.json")
    widget.load_recipe(tmp_path / "r.json")
    qtbot.waitUntil(lambda: bool(slow_image[1]), timeout=60_000)
    if event == "cancel":
        widget.runner.cancel_button.clicked.emit()
    else:
        viewer.close() if event == "close" else viewer.layers.remove(slow_image[0])
    qtbot.wait(1500)
    assert len(viewer.layers) == (event == "cancel")


def test_a_corrupt_tile_names_its_file_and_the_widget_works_again(
    viewer, widget, load, settle, section, tmp_path
):
    widget.open(corrupt_a_tile(write_slide(tmp_path / "torn.ome.tif", section.image, levels=1)))
    assert "torn.ome.tif" in settle(widget)
    viewer.add_image(section.image)
    load()
    assert widget.rows


def test_a_slide_is_measured_as_in_a_batch_and_painted_where_the_view_is(
    viewer, widget, click, dab, settle, layer, section, tmp_path, monkeypatch, qtbot
):
    monkeypatch.setattr(views, "PAINTABLE_PIXELS", 10**6)
    monkeypatch.setattr(paint, "WHOLE_PIXELS", 10**6)
    monkeypatch.setattr(paint, "_WINDOW_PIXELS", 1024**2)
    path = write_slide(tmp_path / "a.ome.tif", np.tile(section.image, (4, 4, 1)))
    widget.open(path)
    settle(widget)
    dab(np.tile(section.truth, (4, 4)))
    assert (layer("mask").multiscale, layer("examples").data.shape) == (True, (1024, 1024))
    ring = shapely.box(100, 200, 900, 800).difference(shapely.box(300, 300, 400, 400))
    area = ring.union(shapely.box(950, 200, 990, 300))
    (tmp_path / "a.geojson").write_text(
        json.dumps({"geometry": mapping(area), "properties": {"name": "tibia"}})
    )
    widget.outlining.import_rois(tmp_path / "a.geojson")
    settle(widget)
    (row,) = hs.measure_slides(widget.session.study.recipe, [path], tmp_path / "out", rois=tmp_path)
    assert widget.rows == [row]

    widget.marking.current.value = "bone"
    click("Correct")
    widget.layers.binding.look_at(viewer, 700, 600, 200)
    qtbot.waitUntil(lambda: tuple(layer("corrections").scale) == (2, 2), timeout=60_000)
    brush = layer("corrections")
    corner = brush.world_to_data((2 * 550, 2 * 650))
    brush.paint_polygon(corner + np.array([(0, 0), (0, 99), (99, 99), (99, 0)]), 1)
    viewer.reset_view()
    qtbot.waitUntil(lambda: tuple(layer("corrections").scale) == (4, 4), timeout=60_000)
    assert brush.data[300, 350] == 1
    settle(widget)
    assert widget.rows[0]["B.Ar"] > row["B.Ar"]
    widget.save_mask(tmp_path / "mask.ome.tif")
    settle(widget)
    assert (tifffile.imread(tmp_path / "mask.ome.tif")[550:650, 650:750] == 1).all()


def test_strokes_are_kept_while_the_dock_is_closed(
    viewer, dock, widget, click, dab, settle, layer, section
):
    viewer.add_image(section.image)
    dab(section.truth)
    click("Correct")
    viewer.window.remove_dock_widget(widget.native)
    layer("corrections").paint_polygon([(0, 0), (0, 99), (99, 99), (99, 0)], 1)
    assert not widget.busy
    count, again = len(viewer.layers), dock("Bone")
    settle(again)
    assert (again.rows[0]["corrected"], len(viewer.layers)) == (True, count)
    viewer.window.remove_dock_widget(again.native)
    viewer.layers.clear()
    viewer.add_image(section.image)
    settle(again)
    viewer.screenshot(flash=False)
    assert len(viewer.layers) == 1


def test_the_table_follows_the_layers(viewer, widget, click, load, settle, layer, section):
    image = viewer.add_image(section.image, scale=(2, 2), units="um")
    click("ROI")
    rectangle(layer("ROIs"), 0, 0, 200, 200)
    load()
    first = widget.rows[0]
    layer("ROIs").translate = (200, 200)
    settle(widget)
    assert widget.session.study.entry("Image").rois[0].geometry.bounds == (100, 100, 300, 300)
    assert widget.rows[0]["B.Ar"] != first["B.Ar"]
    second, image.data = widget.rows[0], section.image[::-1]
    settle(widget)
    assert widget.rows[0]["B.Ar"] != second["B.Ar"]
    image.scale = (4, 4)
    settle(widget)
    assert (widget.rows[0]["T.Ar"], tuple(layer("mask").scale)) == (0.64, (4, 4))
    viewer.layers.remove(layer("ROIs"))
    click("Update")
    assert (widget.rows[0]["T.Ar"], layer("ROIs").nshapes) == (0.64, 1)


def test_rois_keep_their_names_and_export(
    viewer, widget, click, load, settle, layer, section, tmp_path
):
    viewer.add_image(section.image)
    load()
    click("ROI")
    for left in (0, 100, 200):
        rectangle(layer("ROIs"), 0, left, 90, left + 90)
    layer("ROIs").selected_data = {2}
    widget.outlining.rename("<b>tibia")
    layer("ROIs").selected_data = {0}
    layer("ROIs").remove_selected()
    click("Undo")
    assert [row["roi"] for row in widget.rows] == ["ROI 1", "ROI 2", "<b>tibia"]
    layer("ROIs").selected_data = {0}
    layer("ROIs").remove_selected()
    click("Exclusion")
    rectangle(layer("exclusions"), 400, 400, 450, 450)
    widget.outlining.rename("vessel")
    assert widget.session.study.entry("Image").exclusions[0].name == "vessel"
    layer("ROIs").selected_data = {1}
    rectangle(layer("ROIs"), 200, 0, 300, 90)
    settle(widget)
    names = ["ROI 2", "<b>tibia", "ROI 3"]
    assert [row["roi"] for row in widget.rows] == list(layer("ROIs").text.values) == names
    widget.outlining.export_rois(tmp_path / "rois.geojson")
    settle(widget)
    found = hs.read_rois(tmp_path / "rois.geojson")
    assert [(roi.name, roi.geometry.area) for roi in found] == [
        (r["roi"], r["T.Ar"]) for r in widget.rows
    ]


def test_the_section_and_ink_can_be_edited_and_undone(viewer, widget, click, load, settle, layer):
    image = np.pad(
        hs.samples.bone_slide(size=512, shift=0).image, ((0, 0), (0, 90), (0, 0)), "edge"
    )
    image[:, -40:] = 0
    viewer.add_image(image, scale=(2, 2), units="um", name="Image")
    load()
    (found,), study = widget.rows, widget.session.study
    assert (found["roi"], list(layer("ROIs").text.values)) == ("section", ["section"])
    assert study.entry("Image").rois == ()
    click("Edit")
    assert (len(layer("ROIs").data[0]) < 40, study.entry("Image").rois) == (True, ())
    layer("ROIs").data = [layer("ROIs").data[0] / 2]
    settle(widget)
    assert (widget.rows[0]["roi"], len(study.entry("Image").rois)) == ("section", 1)
    assert widget.rows[0]["T.Ar"] == pytest.approx(found["T.Ar"] / 4, rel=0.02)
    click("Back to the section as found")
    assert widget.rows == [found]
    rectangle(layer("ROIs"), 0, 0, *image.shape[:2])
    settle(widget)
    (row,) = widget.rows
    assert row["T.Ar"] < 0.96 * image[..., 0].size * 4e-6
    layer("exclusions").selected_data = set(range(layer("exclusions").nshapes))
    layer("exclusions").remove_selected()
    settle(widget)
    assert widget.rows[0]["T.Ar"] == pytest.approx(image[..., 0].size * 4e-6)


def test_a_band_from_a_drawn_line(viewer, widget, load, settle, layer, section):
    viewer.add_image(section.image, scale=(2, 2), units="um")
    load()
    widget.outlining.use_rule("band", distance=100, length=400)
    layer("ROIs").add_paths([np.array([[50, 0], [50, 200], [50, 400]]) - 0.5])
    settle(widget)
    assert (widget.rows[0]["roi"], widget.rows[0]["T.Ar"]) == ("band", 0.32)
    assert layer("measured areas").data[0][:, 0].min() == 99.5


def test_thickness_objects_and_tracing(viewer, widget, click, load, settle, layer, section):
    viewer.add_image(section.image, scale=(2, 2), units="um")
    traced = viewer.add_labels(section.truth < 3, scale=(2, 2), units="um")
    widget.tracing.layer.value = traced
    click("Use")
    assert (
        widget.tracing.table.native.item(1, 2).text() == f"{(section.truth < 3).sum() * 4e-6:.4g}"
    )
    load()
    assert widget.rows[0]["Dice of bone"] > 0.97
    click("Show map")
    np.testing.assert_array_equal(
        layer("thickness").data, hs.local_thickness(layer("mask").data < 3, 2)
    )
    assert layer("thickness").colorbar.visible
    widget.thickness.in_tables.native.click()
    settle(widget)
    assert widget.rows[0]["thickness of bone"] > 20
    click("List")
    widget.objects.table.native.setCurrentCell(0, 0)
    first = widget.objects.rows[0]
    assert viewer.scene.camera.center[1:] == pytest.approx((2 * first["y"], 2 * first["x"]), abs=2)


def test_a_decimal_comma_and_a_passing_wheel(viewer, widget, load, settle, section, qtbot):
    viewer.add_image(section.image)
    load()
    box = widget.settings.pixel_size.native
    box.selectAll()
    qtbot.keyClicks(box, "1,5\r")
    at, none = QPointF(5, 5), (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(
        box,
        QWheelEvent(at, at, QPoint(), QPoint(0, 120), *none, Qt.ScrollPhase.NoScrollPhase, False),
    )
    settle(widget)
    assert widget.session.study.entry("Image").pixel_size == 1.5


def test_fat_cells_are_listed_and_outlined(viewer, widget, click, settle, layer):
    y, x = np.indices((300, 300))
    truth = np.where(x < 60, 1, np.where(np.hypot(y % 60 - 30, x % 60 - 30) < 20, 3, 2))
    image = np.uint8([(48, 140, 120), (214, 150, 130), (243, 241, 238)])[truth - 1]
    viewer.add_image(image, name="Image", scale=(2, 2), units="um")
    click("Update")
    widget.session.study.mark("Image", dabs(truth), ("bone", "other", "fat"))
    click("Update")
    widget.objects.chosen.value = "fat"
    widget.tabs.setCurrentIndex(2)
    settle(widget)
    assert len(widget.objects.rows) == widget.rows[0]["N.Ad"] == 20
    assert layer("fat cells").data[30, 90] == 1


def test_the_next_dab_is_pointed_out(viewer, widget, click, dab, layer, section):
    viewer.add_image(section.image)
    dab(section.truth)
    assert "Dab in the ring" in click("Next dab")
    assert viewer.scene.camera.center[1:] == pytest.approx(layer("look here").data[0])


def test_channels_with_one_time_point_and_slice_are_one_plane(
    viewer, widget, load, section, recipe
):
    channels = da.from_array(np.moveaxis(section.image, 2, 0)[None, :, None])
    viewer.add_image(channels, channel_axis=1, scale=(1, 1, 2, 2), units=("s", "um", "um", "um"))
    load()
    assert recipe.apply(section.image, 2.0).measure().items() <= widget.rows[0].items()

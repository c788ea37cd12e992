import csv
import gc
import threading
from importlib.metadata import version

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt, QThreadPool
from scenes import RED, WHITE, corrupt_a_tile, stripes, write_slide

import napari_hueseg as hs
from napari_hueseg.gui import views
from napari_hueseg.io.labels.masks import saved_labels
from napari_hueseg.methods.classes import Classes
from napari_hueseg.section.outline import find_section

STRIPES = stripes([(20, 20, 90), RED, (90, 220, 120), WHITE], [10, 20, 30, 40], 50, noise=0)[0]


@pytest.fixture
def widget(dock):
    return dock("Segment")


@pytest.fixture
def press(widget, settle):
    def run():
        widget.run_button.native.click()
        return settle(widget)

    return run


def cells(widget):
    table = widget.legend.table.native
    columns = range(table.columnCount())
    return [[table.item(y, x).text() for x in columns] for y in range(table.rowCount())]


def saved_rows(widget, settle, path):
    widget.save_table(path)
    settle(widget)
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_one_press_adds_classes_and_hidden_maps(viewer, widget, press, layer):
    assert "Open an image" in press()
    (image,) = viewer.open_sample("napari-hueseg", "ihc")
    expected = hs.segment(image.data)
    assert press() == expected.explanation
    np.testing.assert_array_equal(layer("classes").data, expected.labels)
    assert [a.visible for a in viewer.layers] == [True, True] + [False] * 3
    overlaid = viewer.screenshot(flash=False)
    widget.stepper.choose("image alone")
    assert (viewer.screenshot(flash=False) != overlaid).mean() > 0.2
    assert (
        widget.legend.table.native.item(0, 2).text() == f"{100 * np.mean(expected.labels == 1):.1f}"
    )
    assert widget.plot.upper.items
    np.testing.assert_array_equal(layer("I").data, expected.intensity)
    np.testing.assert_array_equal(layer("class 1 membership").data, expected.memberships[..., 0])


@pytest.mark.parametrize("name", ["hue-intensity", "low-frequency"])
def test_the_arrows_step_through_the_maps_one_at_a_time(viewer, widget, press, section, name):
    viewer.add_image(section.image[:128, :128])
    widget.method.value, widget.classes.value = name, 2
    press()
    seen = []
    for _ in range(widget.stepper.menu.count()):
        widget.stepper.on.native.click()
        shown = [a for a in viewer.layers[1:] if a.visible]
        seen += [(a.metadata["hueseg_result"], widget.stepper.key.visible) for a in shown]
        assert all(a.thumbnail[..., :3].any() for a in shown)
        assert len(viewer.layers) == 5
    with_keys = ["I", "H", "class 1 membership", "class 2 membership"]
    if name == "hue-intensity":
        with_keys, rest = [*with_keys, "I memberships", "H memberships"], ["classes"]
    else:
        rest = ["low-passed", "palette picture", "borders", "classes"]
    assert seen == [(role, role in with_keys) for role in with_keys + rest]


def test_live_updates_reuse_layers_and_follow_the_method(viewer, widget, settle, layer, section):
    viewer.add_image(section.image)
    widget.live.value = True
    settle(widget)
    classes = layer("classes")
    widget.method.value, widget.classes.value, widget.regions.value = "low-frequency", 5, True
    settle(widget)
    expected = hs.segment(section.image, hs.LowFrequency(5))
    assert layer("classes") is classes
    np.testing.assert_array_equal(classes.data, expected.labels)
    np.testing.assert_array_equal(layer("regions").data, expected.regions(0.2))
    np.testing.assert_array_equal(layer("class 1 membership").data, expected.memberships[..., 0])
    assert [a for a in viewer.layers[1:] if a.visible] == [layer("regions")]
    assert len(viewer.layers) == 6


def test_painting_is_saved_and_never_discarded(
    viewer, widget, press, settle, layer, section, tmp_path
):
    viewer.add_image(section.image)
    press()
    painted = layer("classes")
    painted.paint((99, 99), 9)
    widget.save_labels(tmp_path / "a.ome.tif")
    settle(widget)
    press()
    assert painted in viewer.layers
    assert painted.data[99, 99] == tifffile.imread(tmp_path / "a.ome.tif")[99, 99] == 9
    assert layer("classes").data.max() == 3


@pytest.mark.parametrize("form", ["channel first", "tiny", "three layers", "split channels"])
def test_other_arrangements_of_colour_give_the_same_labels(viewer, press, layer, section, form):
    image = section.image[:20, :20] if form == "tiny" else section.image
    if form == "three layers":
        for name, index in (("blue", 2), ("red", 0), ("green", 1)):
            viewer.add_image(image[..., index], colormap=name)
    elif form == "split channels":
        viewer.add_image(image, channel_axis=2)
    else:
        viewer.add_image(image if form == "tiny" else np.moveaxis(image, 2, 0), rgb=False)
    press()
    np.testing.assert_array_equal(layer("classes").data, hs.segment(image).labels)


def test_a_stack(viewer, press, layer, section):
    stack = np.stack([section.image, section.image[::-1] // 2])
    viewer.add_image(stack, scale=(5, 1, 1))
    press()
    np.testing.assert_array_equal(layer("classes").data, hs.segment(stack).labels)
    np.testing.assert_array_equal(layer("I").data[1], hs.segment(stack).intensity[1])


def test_results_inherit_the_geometry(viewer, press, section):
    place = {"scale": (0.5, 0.25), "translate": (7, 9), "rotate": 30, "shear": [0.2], "units": "um"}
    image = viewer.add_image(section.image, affine=np.diag([2.0, 3, 1]), axis_labels="yx", **place)
    for image.translate in ((7, 9), (1, 2)):
        press()
        for added in viewer.layers:
            assert added.data_to_world((50, 70)) == pytest.approx(image.data_to_world((50, 70)))
            assert (added.units, added.axis_labels) == (image.units, image.axis_labels)


@pytest.mark.parametrize("kind", ["shapes", "labels"])
def test_a_mask_is_taken_in_world_coordinates(viewer, widget, press, layer, section, kind):
    viewer.add_image(section.image, scale=(0.5, 0.5), translate=(0.25, 0.25))
    if kind == "shapes":
        widget.mask.value = viewer.add_shapes([np.array([[10, 20], [60, 120]])])
    else:
        widget.mask.value = viewer.add_labels(np.ones((50, 100), int), translate=(10.5, 20.5))
    widget.mask.value.name = "renamed"
    press()
    assert layer("classes").data[20:120, 40:240].all()
    assert np.count_nonzero(layer("classes").data) == 100 * 200


def test_slow_chunks_are_never_read_on_the_interface_thread(slow_image, press, layer):
    press()
    assert layer("classes").data.max() == 3
    assert slow_image[1]
    assert threading.main_thread() not in slow_image[1]


@pytest.mark.parametrize("event", ["cancel", "delete", "close"])
def test_stopping_mid_run_adds_nothing(viewer, widget, slow_image, qtbot, event):
    image, readers = slow_image
    widget.run()
    qtbot.waitUntil(lambda: bool(readers))
    if event == "cancel":
        widget.runner.cancel_button.native.click()
    elif event == "delete":
        viewer.layers.remove(image)
    else:
        viewer.close()
    assert QThreadPool.globalInstance().waitForDone(60_000)
    qtbot.wait(50)
    assert len(viewer.layers) == (event == "cancel")
    assert len(readers) <= 4  # the fit's read, and no second one for the labels


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.parametrize("plugin", ["napari-hueseg", "napari-tiff"])
def test_a_corrupt_tile_is_named_and_the_widget_works_again(
    viewer, widget, press, layer, section, tmp_path, plugin
):
    path = write_slide(tmp_path / "<b>bad.svs", np.tile(section.image, (4, 4, 1)))
    viewer.open(corrupt_a_tile(path), plugin=plugin, visible=False)
    assert "<b>bad.svs" in press()
    assert widget.message.native.textFormat().name == "PlainText"
    viewer.layers.clear()
    viewer.add_image(section.image)
    press()
    assert layer("classes").data.max() == 3
    gc.collect()  # napari-tiff leaves its file open


def test_a_pyramid_gets_lazy_layers_with_the_commands_labels(
    viewer, widget, press, settle, layer, section, tmp_path, monkeypatch
):
    monkeypatch.setattr(views, "PAINTABLE_PIXELS", 10**6)
    image = np.tile(section.image, (5, 3, 1))
    widget.open(write_slide(tmp_path / "a.ome.tif", image, levels=2))
    settle(widget)
    assert "too large to paint" in press()
    assert cells(widget)[0][2] == f"{100 * np.mean(hs.segment(image).labels == 1):.1f}"
    classes = layer("classes")
    assert classes.data.shapes == ((2560, 1536), (1280, 768), (640, 384))
    viewer.scene.camera.zoom = 2
    viewer.screenshot(flash=False)
    assert classes.data_level == 0
    widget.save_labels(tmp_path / "a.ome.tif")
    assert "overwrite" in settle(widget)
    widget.save_labels(tmp_path / "b.ome.tif")
    settle(widget)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.ome.tif"), hs.segment(image).labels)
    assert hs.open_image(tmp_path / "b.ome.tif").pixel_size == 2


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.parametrize(
    ("name", "plugin"), [("a.ome.tif", "napari-tiff"), ("a.ome.zarr", "napari-ome-zarr")]
)
@pytest.mark.filterwarnings("ignore:color_dict did not provide a default")
def test_other_readers_open_our_labels_in_place(viewer, section, tmp_path, name, plugin):
    labels = np.tile(section.truth, (3, 3))
    image = viewer.add_image(np.tile(section.image, (3, 3, 1)), scale=(0.5, 0.25), units="um")
    hs.save_labels(tmp_path / name, labels, hs.samples.NAMES, (0.5, 0.25))
    opened = viewer.open(tmp_path / name, plugin=plugin)[-1]
    np.testing.assert_array_equal(opened.data[0], labels)
    np.testing.assert_allclose(opened.extent.world, image.extent.world)
    assert opened.units == image.units


def test_within_the_section_glass_takes_no_class(viewer, widget, press, layer):
    slide = hs.samples.bone_slide(size=384)
    viewer.add_image(slide.image)
    widget.mask.value = "section"
    press()
    expected = hs.segment(slide.image, mask=find_section(slide.image)).labels
    np.testing.assert_array_equal(layer("classes").data, expected)
    assert np.mean((expected > 0) == (slide.truth > 0)) > 0.98


def test_the_table_has_the_areas_as_painted(
    viewer, widget, press, settle, layer, section, tmp_path
):
    viewer.add_image(section.image, scale=(2, 2), units="um", name="=1+1")
    press()
    labels = layer("classes").data
    assert float(widget.legend.table.native.item(0, 3).text()) == pytest.approx(
        4e-6 * (labels == 1).sum(), 1e-3
    )
    labels[:10, :10] = 9
    rows = saved_rows(widget, settle, tmp_path / "a.csv")
    assert [int(row["pixels"]) for row in rows] == [(labels == n).sum() for n in (1, 2, 3, 9)]
    assert (rows[3]["image"], rows[3]["class"], rows[3]["area mm2"]) == (
        "'=1+1",
        "class 9",
        "0.0004",
    )


def test_the_3d_view_gives_way(viewer, press, layer, section):
    viewer.add_image(section.image)
    viewer.dims.ndisplay = 3
    assert "agree" in press()
    assert layer("H").rgb


@pytest.mark.parametrize("how", ["typed", "Keep"])
def test_a_renamed_result_is_not_written_over(viewer, widget, press, layer, how):
    viewer.add_image(STRIPES)
    press()
    first = layer("classes")
    if how == "Keep":
        widget.keep_button.native.click()
    else:
        first.name = "Hue and intensity, 3 classes"
    widget.classes.value = 4
    press()
    assert (first in viewer.layers, first.name) == (True, "Hue and intensity, 3 classes")
    assert (first.data.max(), layer("classes").data.max()) == (3, 4)


def test_the_table_follows_painting_undo_the_chosen_image_and_deletion(
    viewer, widget, press, settle, layer
):
    def shares():
        settle(widget)
        return widget.legend.visible and [float(row[2]) for row in cells(widget)]

    viewer.add_image(STRIPES)
    widget.classes.value = 4
    press()
    labels = layer("classes")
    labels.fill((5, 5), 2)
    assert shares() == [0, 30, 30, 40]
    labels.undo()
    assert shares() == [10, 20, 30, 40]
    viewer.add_image(STRIPES[:, :50])
    first, widget.image.value = widget.image.choices
    assert (shares(), widget.message.value) == (False, "")
    press()
    assert shares() == [20, 40, 40]
    widget.image.value = first
    assert shares() == [10, 20, 30, 40]
    viewer.layers.remove(labels)
    assert (shares(), widget.save_row.enabled) == (False, False)


def test_classes_are_named_merged_and_marked_and_saved_so(
    viewer, widget, press, settle, layer, tmp_path
):
    viewer.add_image(STRIPES)
    widget.classes.value = 4
    press()
    table = widget.legend.table.native
    table.item(2, 0).setText("collagen")
    settle(widget)
    table.item(3, 1).setCheckState(Qt.CheckState.Checked)
    settle(widget)
    for row in (0, 2):
        table.item(row, 0).setSelected(True)
    widget.legend.merge_button.native.click()
    widget.pixel_size.box.value = 10
    press()  # the same classes again
    assert cells(widget) == [
        ["collagen", "", "66.7", "0.2"],
        ["class 2", "", "33.3", "0.1"],
        ["class 4", "", "–", "0.2"],
    ]
    colours = layer("classes").colormap.map(np.arange(1, 5, dtype=np.uint8)).tolist()
    assert (colours[0], colours[3][3]) == (colours[2], 0)
    assert layer("collagen membership").data[0, [5, 15, 45]].round().tolist() == [1, 0, 1]

    row, _, glass = saved_rows(widget, settle, tmp_path / "a.csv")
    assert (float(row["share %"]), glass["share %"]) == (pytest.approx(200 / 3), "")
    assert (row["method"], row["version"]) == ("hue-intensity", version("napari-hueseg"))
    assert all(part in row["settings"] for part in ("classes: 4", "background: class 4"))
    widget.save_labels(tmp_path / "a.ome.tif")
    settle(widget)
    layer("classes").save(str(tmp_path / "b.ome.tif"), plugin="napari-hueseg")
    for name in ("a.ome.tif", "b.ome.tif"):
        (labels,), legend = saved_labels(tmp_path / name)
        assert np.asarray(labels)[0, [5, 15, 45, 90]].tolist() == [1, 2, 1, 3]
        assert (legend.names, legend.pixel_size) == (("collagen", "class 2", "class 4"), 10)
        assert legend.made_by["settings"]["classes"] == 4
    widget.legend.split_button.native.click()
    assert [row[0] for row in cells(widget)] == ["collagen", "class 2", "class 3", "class 4"]


def test_a_tiff_stack_has_areas_for_each_roi_and_plane(viewer, widget, press, settle, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([STRIPES, STRIPES[:, ::-1]]), photometric="rgb")
    widget.open(tmp_path / "a.tif")
    settle(widget)
    boxes = np.array([[(0, 0), (50, 20)], [(0, 50), (50, 100)]]) - 0.5
    widget.mask.value = viewer.add_shapes(list(boxes), features={"name": ["edge", ""]})
    widget.classes.value = 4
    press()
    viewer.dims.set_current_step(0, 0)
    assert [row[2:] for row in cells(widget)][::3] == [["50.0", "0.0"], ["0.0", "80.0"]]
    viewer.dims.set_current_step(0, 1)
    assert [row[2:] for row in cells(widget)][::3] == [["0.0", "20.0"], ["100.0", "0.0"]]
    rows = saved_rows(widget, settle, tmp_path / "a.csv")
    assert [(row["roi"], row["plane"], row["pixels"]) for row in rows[::4]] == [
        ("edge", "0", "500"),
        ("ROI 2", "0", "0"),
        ("edge", "1", "0"),
        ("ROI 2", "1", "500"),
    ]


def test_added_regions_spare_nuclei(viewer, widget, press, layer):
    y, x = np.indices((400, 400)) % 40
    nuclei = np.hypot(y - 20, x - 20) < 7
    image = np.where(nuclei[..., None], (135, 85, 165), (215, 150, 195))
    noise = np.random.default_rng(0).normal(0, 4, image.shape)
    viewer.add_image((image + noise).astype(np.uint8))
    widget.classes.value, widget.regions.value = 2, True
    press()
    assert len(np.unique(layer("regions").data[20::40, 20::40])) == 100
    widget.coarseness.value = 1
    press()
    assert len(np.unique(layer("regions").data[20::40, 20::40])) < 50


def test_fluorescence_channels_are_refused_by_name(widget, press, settle, tmp_path):
    named = {"axes": "CYX", "Channel": {"Name": ["DAPI", "FITC"]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.moveaxis(STRIPES, 2, 0)[:2], metadata=named)
    widget.open(tmp_path / "a.ome.tif")
    settle(widget)
    assert "fluorescence channels (DAPI, FITC)" in press()


def test_one_step_measures_a_folder_with_the_named_classes(
    viewer, widget, press, settle, dock, layer, tmp_path
):
    shares = {}
    for name, blue in (("a", 60), ("b", 80), ("c", 100)):
        image = stripes([RED, (20, 40, 130), WHITE, RED], [60, blue, 40, 200 - blue], 240)[0]
        tifffile.imwrite(tmp_path / f"{name}.tif", image)
        shares[name] = 100 * blue / 260
    widget.open(tmp_path / "a.tif")
    settle(widget)
    press()
    widget.set_classes(Classes(("collagen", "cytoplasm", "glass"), "glass"))
    widget.measure_folder(tmp_path)
    study = dock("Study")
    settle(study)
    rows = study.session.study.table()
    found = {row["slide"]: row["foreground share of collagen"] for row in rows}
    assert found == pytest.approx(shares, abs=1.5)
    assert not layer("classes").visible

import numpy as np
import pytest
from PIL import Image
from scenes import dabs

import napari_hueseg as hs


def show_tab(user, index):
    user.bone.results.tabs.setCurrentIndex(index)
    user.wait()


def test_tracing_thickness_objects_and_the_overlay(viewer, user, load, section, tmp_path):
    viewer.add_image(section.image, scale=(2, 2), units="um")
    results = user.bone.results
    results.tracing.layer.value = viewer.add_labels(section.truth < 3, scale=(2, 2), units="um")
    user.press("Results")
    show_tab(user, 3)
    user.press("Use")
    assert (
        results.tracing.table.native.item(1, 2).text() == f"{(section.truth < 3).sum() * 4e-6:.4g}"
    )
    load()
    assert user.row["Dice of bone"] > 0.97
    assert results.tracing.table.native.item(0, 0).text() == "Dice of bone"
    show_tab(user, 1)
    expected = hs.local_thickness(viewer.layers["mask"].data < 3, 2)
    np.testing.assert_array_equal(viewer.layers["thickness"].data, expected)
    user.press("In tables")
    assert user.row["thickness of bone"] > 20
    show_tab(user, 2)
    assert "thickness" not in viewer.layers
    results.objects.table.native.setCurrentCell(0, 0)
    first = results.objects.rows[0]
    assert viewer.scene.camera.center[1:] == pytest.approx((2 * first["y"], 2 * first["x"]), abs=2)
    results.save_overlay(tmp_path / "overlay.png")
    user.wait()
    with Image.open(tmp_path / "overlay.png") as figure:
        assert figure.width > figure.height > 400


def test_the_fat_that_is_tinted_is_the_fat_that_is_counted(viewer, user):
    y, x = np.indices((300, 400))
    is_cell = (x >= 60) & (x < 300) & (np.hypot(y % 60 - 30, x % 60 - 30) < 20)
    is_tear = (abs(x - 350) < 4) & (abs(y - 150) < 120)
    truth = np.select([x < 60, is_cell | is_tear], [1, 3], 2)
    image = np.uint8([(48, 140, 120), (214, 150, 130), (243, 241, 238)])[truth - 1]
    viewer.add_image(image, name="a", scale=(2, 2), units="um")
    user.press("Mark bone")
    user.session.study.mark("a", dabs(truth), ("bone", "other", "fat"))
    user.press("Results")
    user.bone.results.objects.chosen.value = "fat"
    show_tab(user, 2)
    assert len(user.bone.results.objects.rows) == user.row["N.Ad"] == 20
    mask = viewer.layers["mask"].data
    assert (user.session.study.labels("a")[150, 350], mask[150, 350], mask[30, 90]) == (3, 0, 3)


def test_closing_the_dock_takes_its_layers_and_loses_nothing(viewer, taught, dock):
    taught.key("q")
    taught.click((100, 100), wait=False)
    viewer.window.remove_dock_widget(taught.bone.native)
    assert taught.layers == ["a"]
    taught.bone = taught.widgets["Bone"] = dock("Bone")
    taught.wait()
    assert viewer.layers["dabs"].data[100, 100] == 1
    viewer.layers.clear()
    taught.wait()
    assert taught.layers == []

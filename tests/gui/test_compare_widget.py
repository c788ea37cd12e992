import csv

import numpy as np
import pytest
from PIL import Image

import napari_hueseg as hs
from napari_hueseg.methods import compare


def test_compare_lays_out_a_grid_and_leaving_restores_the_view(viewer, dock, settle, layer):
    image, truth = viewer.open_sample("napari-hueseg", "hue_only")
    camera, grid, widget = viewer.scene.camera, viewer.canvas.grid, dock("Compare")
    camera.zoom, camera.center = 3, (0, 100, 200)
    widget.classes.value, widget.reference.value = 2, truth
    for _ in range(2):
        widget.run_button.native.click()
        settle(widget)
    assert grid.enabled
    shown = [a.metadata["hueseg_result"] for a in viewer.layers if a.visible]
    assert shown == ["original", "I", "H", "by both", "by intensity", "by hue", "disagreement"]
    differ = layer("by hue").data != layer("by intensity").data
    np.testing.assert_array_equal(layer("disagreement").data, differ)
    by_intensity, by_hue = (float(widget.dice.native.item(0, i).text()) for i in (1, 2))
    assert by_intensity < 0.6 < 0.97 < by_hue
    widget.leave_button.native.click()
    assert [a for a in viewer.layers if a.visible] == [image]
    assert (grid.enabled, grid.shape, camera.zoom, camera.center) == (
        False,
        (-1, -1),
        3,
        (0, 100, 200),
    )


def test_titles_are_short_only_in_the_grid(viewer, dock, settle, layer, section):
    widget = dock("Compare")
    viewer.add_image(section.image, name="mouse 17, left tibia")
    viewer.dims.ndisplay = 3
    for _ in range(2):
        widget.run()
        settle(widget)
    assert [a.name for a in viewer.layers if a.visible][:4] == [
        "original",
        "intensity",
        "hue",
        "by both",
    ]
    widget.leave()
    assert layer("by hue").name == "by hue [mouse 17, left tibia]"


@pytest.mark.parametrize("large", [False, True])
def test_the_figure_and_the_table_are_of_the_section(
    viewer, dock, settle, tmp_path, monkeypatch, large
):
    slide, widget = hs.samples.bone_slide(size=384), dock("Compare")
    image = viewer.add_image(slide.image)
    if large:
        monkeypatch.setattr(compare, "WHOLE_PIXELS", 1000)
    assert not widget.save_row.enabled
    widget.mask.value = "section"
    widget.run()
    settle(widget)
    image.scale, image.units = (2, 2), "um"
    for save, name in ((widget.save_table, "a.csv"), (widget.save_figure, "a.png")):
        save(tmp_path / name)
        assert settle(widget) == f"Saved {name}."
    *_, both = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    area = sum(float(both[f"class {n} mm2"]) for n in (1, 2, 3))
    assert area == pytest.approx(4e-6 * np.count_nonzero(slide.truth), rel=0.1)
    with Image.open(tmp_path / "a.png") as figure:
        assert figure.width > 2000
    other = viewer.add_image(slide.image[::2])
    widget.image.value = next(c for c in widget.image.choices if other in c.layers)
    widget.save_table(tmp_path / "b.csv")
    assert "Press Compare" in settle(widget)
    assert not widget.agreement.visible


def test_a_further_run_keeps_the_zoom_and_any_painting(viewer, dock, settle, layer, section):
    widget = dock("Compare")
    viewer.add_image(section.image[:200, :200], name="a")
    for widget.classes.value in (3, 2):
        viewer.scene.camera.zoom = 5
        widget.run()
        settle(widget)
    assert (viewer.scene.camera.zoom, layer("by both").data.max()) == (5, 2)
    painted = layer("by hue")
    painted.paint((9, 9), 7)
    widget.run()
    settle(widget)
    assert (painted.name, painted.visible) == ("by hue [a] (painted)", False)
    assert (layer("by hue").name, layer("by hue").visible) == ("by hue", True)

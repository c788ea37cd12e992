import csv

import numpy as np
import pytest
from PIL import Image
from scenes import GREEN, RED, WHITE, stripes

import napari_hueseg as hs
from napari_hueseg.methods import compare
from napari_hueseg.methods.classes import Classes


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
    assert shown == ["original", "intensity", "hue", "by both", "by intensity", "by hue"]
    assert widget.message.value.startswith("The classes follow hue")
    assert all(key.visible for key in widget.keys)
    by_intensity, by_hue = (float(widget.dice.native.item(0, i).text()) for i in (1, 2))
    assert by_intensity < 0.6 < 0.97 < by_hue
    widget.leave_button.native.click()
    assert [(a, a.visible) for a in viewer.layers] == [(image, True), (truth, False)]
    assert (grid.enabled, grid.shape, camera.zoom, camera.center) == (
        False,
        (-1, -1),
        3,
        (0, 100, 200),
    )


@pytest.mark.parametrize("large", [False, True])
def test_the_two_papers_side_by_side(viewer, dock, settle, layer, section, monkeypatch, large):
    if large:
        monkeypatch.setattr(compare, "WHOLE_PIXELS", 1000)
    widget = dock("Compare")
    viewer.add_image(section.image)
    viewer.dims.ndisplay = 3
    widget.what.value = "The two papers"
    widget.run()
    settle(widget)
    first, second = (np.asarray(a.data) for a in viewer.layers[-2:])
    np.testing.assert_array_equal(first, hs.segment(section.image).labels)
    np.testing.assert_array_equal(layer("differences").data, first != second)
    assert viewer.layers[-1].name == "by low frequency"
    assert f"agree on {np.mean(first == second):.0%}" in widget.message.value


def test_two_kept_runs_with_their_merges_and_settings(viewer, dock, settle, section, tmp_path):
    segment, widget = dock("Segment"), dock("Compare")
    viewer.add_image(section.image)
    for segment.classes.value in (2, 3):
        segment.run()
        settle(segment)
        segment.keep()
    widget.what.value = "Two kept runs"
    widget.run()
    assert "two different layers" in settle(widget)
    _, widget.first.value, widget.second.value = widget.first.choices
    segment.set_classes(Classes(("a", "a", "b")))
    widget.run()
    settle(widget)
    assert viewer.layers[-1].name == "by Hue and intensity, 3 classes"
    assert (viewer.layers[-1].data.max(), len(widget.first.choices)) == (2, 3)
    widget.save_table(tmp_path / "a.csv")
    settle(widget)
    two, three = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert ("classes: 2" in two["settings"], "a, a, b" in three["settings"]) == (True, True)
    widget.save_figure(tmp_path / "a.png")
    assert settle(widget) == "Saved a.png."


def test_the_figure_can_show_the_current_view_and_the_memberships(viewer, dock, settle, tmp_path):
    widget = dock("Compare")
    viewer.add_image(stripes([RED, GREEN, WHITE], [100, 100, 100], 300, noise=0)[0])
    widget.run()
    settle(widget)
    viewer.scene.camera.center, viewer.scene.camera.zoom = (0, 150, 150), 12
    viewer.screenshot(flash=False)

    def saved():
        widget.save_figure(tmp_path / "a.png")
        settle(widget)
        with Image.open(tmp_path / "a.png") as file:
            figure = np.array(file)
        return len(figure), *(
            (figure == colour).all(axis=2).sum() > 9999 for colour in (RED, GREEN)
        )

    height, *colours = saved()
    widget.memberships.value = True
    assert (colours, saved()[0] > height + 700) == ([True, True], True)
    widget.view_only.value = True
    assert saved()[1:] == (False, True)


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
    assert (painted.name, painted.visible) == ("by hue (painted)", False)
    assert (layer("by hue").name, layer("by hue").visible) == ("by hue", True)


@pytest.mark.parametrize("everything", [False, True])
def test_deleting_the_image_ends_the_comparison(viewer, dock, settle, section, everything):
    widget, image = dock("Compare"), viewer.add_image(section.image[:99, :99])
    widget.run()
    settle(widget)
    viewer.layers.clear() if everything else viewer.layers.remove(image)
    settle(widget)
    assert (list(viewer.layers), viewer.canvas.grid.enabled) == ([], False)

import threading

import numpy as np
import pytest
from qtpy.QtTest import QTest
from scenes import dab_places, dabs, dice
from user import SHIFT

import napari_hueseg as hs
from napari_hueseg.gui.bone.findings import SURFACE_COLOURS
from napari_hueseg.study import run


def drawn(viewer, colour):
    """How many pixels of the outlines have a colour."""
    return int((viewer.layers["outlines"].data == (*colour, 255)).all(axis=2).sum())


@pytest.fixture
def plate(viewer, user):
    """A user with a measured image whose left 100 pixels are bone."""
    truth = np.where(np.indices((300, 300))[1] < 100, 1, 2)
    noise = np.random.default_rng(0).integers(0, 6, (300, 300, 3), np.uint8)
    image = np.uint8([(48, 140, 120), (214, 150, 130)])[truth - 1] + noise
    viewer.add_image(image, scale=(2, 2), units="um", name="a")
    user.press("Mark bone")
    user.session.study.mark("a", dabs(truth))
    user.wait()
    return user


def test_corrections_reach_the_table_and_outlast_the_settings(viewer, taught, section):
    before, (y, x) = taught.row, next(p for k, p, _ in dab_places(section.truth, 5) if k == 1)
    taught.key("w", SHIFT)
    taught.click((x + 0.5, y + 0.5))
    assert (taught.row["B.Ar"] < before["B.Ar"], taught.row["corrected"]) == (True, True)
    painted = viewer.layers["corrections"].data.copy()
    taught.press("Results")
    taught.bone.results.settings.cleanup["smoothing"].value = 3
    taught.wait()
    assert taught.session.study.recipe.cleanup.smoothing == 3
    assert (viewer.layers["mask"].data[painted > 0] == 3).all()
    taught.press("Review", "Clear this slide's corrections")
    assert (viewer.layers["mask"].data[y, x], taught.row["corrected"]) == (1, False)


def test_accept_keeps_the_mask_that_is_on_screen(viewer, taught, section, monkeypatch):
    seen, area = viewer.layers["mask"].data.copy(), taught.row["B.Ar"]
    may_measure, measure = threading.Event(), run.Runner.measure
    monkeypatch.setattr(run.Runner, "measure", lambda *a: may_measure.wait() and measure(*a))
    try:
        taught.session.study.mark("a", (section.truth == 2).astype(np.uint8), ["bone"])
        taught.key("y", wait=False)
        taught.until(lambda: bool(taught.session.study.entry("a").accepted))
    finally:
        may_measure.set()
    taught.wait()
    np.testing.assert_array_equal(taught.session.study.labels("a"), seen)
    assert (taught.row["B.Ar"], taught.bone.verdict.value[:8]) == (area, "Accepted")
    taught.press("Review", "Reopen")
    assert dice(viewer.layers["mask"].data == 2, seen == 2) < 0.9


def test_dragging_along_the_outline_labels_that_stretch(viewer, plate):
    plate.press("Review", "Label surface")
    plate.bone.review.brush.value = 10
    plate.drag((101, 50), (101, 100), (101, 140))
    assert plate.row["E.Pm/B.Pm"] == pytest.approx(30, abs=1)
    assert drawn(viewer, SURFACE_COLOURS["eroded"]) > 400
    assert not (viewer.layers["surface"].data.any() or plate.marks.corrections)
    assert "Oc.Pm/B.Pm" not in plate.row
    plate.bone.review.list_scored()
    plate.press("osteoclast surface")
    assert plate.row["Oc.Pm/B.Pm"] == 0
    plate.choose(plate.bone.review.surface, "erase")
    plate.drag((101, 100), (101, 200))
    assert plate.row["E.Pm/B.Pm"] == pytest.approx(100 / 6, abs=1)


def test_a_click_adds_a_cell_and_another_removes_it(viewer, plate):
    plate.add_class("Osteoclasts")
    assert plate.bone.teach.role.value == "cells"
    plate.press("Review")
    plate.choose(plate.bone.review.tissue, "Osteoclasts")
    plate.click((104, 60), (104, 160), (104, 260))
    plate.drag((200, 200), (220, 220))  # moves the view
    assert plate.row["N.Oc/B.Pm"] == pytest.approx(3 / 0.6, rel=0.02)
    three = drawn(viewer, colour := plate.bone.header.classes[-1].colour)
    plate.click((105, 161))
    assert plate.row["N.Oc/B.Pm"] == pytest.approx(2 / 0.6, rel=0.02)
    assert drawn(viewer, colour) == pytest.approx(three * 2 / 3, rel=0.05)


def test_label_distances_are_drawn_and_the_interval_gives_the_rate(viewer, user):
    viewer.add_image(hs.samples.labelled_section().image, scale=(1, 1), units="um")
    user.wait()
    user.press("Review", "Correct")
    assert (viewer.layers["outlines"].data[..., :3].min(axis=2) > 150).sum() > 200
    box = user.bone.review.interval.native
    assert box.isVisible()
    box.selectAll()
    QTest.keyClicks(box, "2,5\r")
    user.wait()
    assert user.row["MAR"] == pytest.approx(user.row["Ir.L.Wi"] / 2.5)

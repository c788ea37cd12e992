"""Seeded runs of what users do, in no sensible order. Any traceback in Qt's loop fails a test."""

import gc
import tracemalloc

import numpy as np
import pytest
import tifffile
from napari.layers import Labels, Shapes
from qtpy.QtWidgets import QFileDialog, QInputDialog, QPushButton
from scenes import as_saved, read_table, write_slide

import napari_hueseg as hs

BONE = (
    *(
        "Mark bone",
        "Mark other",
        "Correct",
        "ROI",
        "Exclusion",
        "Cortex",
        "Edit",
        "Undo",
        "Next dab",
    ),
    *("Update", "◀", "▶", "Show map", "List", "Use", "Mark by clicking classes"),
    *("Clear its corrections", "Clear this slide's dabs", "Back to the section as found"),
)


@pytest.mark.parametrize("seed", range(3))
def test_no_traceback_and_no_stale_table(
    viewer, dock, settle, press, recipe, tmp_path, monkeypatch, seed
):
    monkeypatch.setattr(QFileDialog, "exec", lambda _: False)
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("tibia", True))
    rng = np.random.default_rng(seed)
    images = [hs.samples.bone_slide(size=160 + 32 * i, seed=i).image for i in range(3)]
    slides = [
        write_slide(tmp_path / f"{i}.ome.tif", image, levels=1) for i, image in enumerate(images)
    ]
    hs.measure_slides(recipe, slides, tmp_path / "study")
    segment, compare, bone, listing = widgets = [
        dock(n) for n in ("Segment", "Compare", "Bone", "Study")
    ]
    listing.open_folder(tmp_path / "study")
    settle(*widgets)

    def pick(items):
        return items[rng.integers(len(items))]

    def use_the_tool():
        active, corner = viewer.layers.selection.active, rng.integers(0, 100, 2)
        if isinstance(active, Labels) and active.editable:
            pick([active.undo, *[lambda: active.paint(corner, active.selected_label)] * 3])()
        elif isinstance(active, Shapes) and active.editable:
            active.add_rectangles([np.array([corner, corner + 60])])

    def choose(widget):
        if widget.image.choices:
            widget.image.value = pick(widget.image.choices)

    actions = [
        *[lambda: press(bone, pick(BONE), wait=False)] * 6,
        *[use_the_tool] * 6,
        bone.review.accept_button.native.click,
        lambda: press(bone, "Rename…", wait=False),
        lambda: press(listing, "Measure all", wait=False),
        lambda: listing.view.selectRow(rng.integers(3)),
        lambda: setattr(listing.by, "value", pick(listing.by.choices)),
        lambda: setattr(listing.fields, "value", not listing.fields.value),
        lambda: setattr(bone.doubt, "value", not bone.doubt.value),
        lambda: setattr(bone.settings.pixel_size, "value", pick([2, 2.2])),
        lambda: viewer.add_image(pick(images), scale=(2, 2), units="um"),
        lambda: viewer.layers and viewer.layers.remove(pick(viewer.layers)),
        lambda: choose(pick([segment, compare, bone])),
        pick([segment, compare]).run,
        compare.leave,
        lambda: [b.click() for b in bone.native.findChildren(QPushButton) if b.text() == "Cancel"],
    ]
    for step in range(60):
        pick(actions)()
        settle(*widgets)  # so that a seed gives the same run on any machine
        if step % 3 == 2:
            study = hs.Study.open(tmp_path / "study")
            rows = study.table()
            assert as_saved(rows) == read_table(study.folder)
            for shown in bone.rows:
                (row,) = (
                    r for r in rows if (r["slide"], r["roi"]) == (shown["slide"], shown["roi"])
                )
                assert "out-of-date" not in row["flags"]
                assert as_saved([{key: row[key] for key in shown}]) == as_saved([shown])


def test_memory_is_flat_over_many_dabs(viewer, dock, dab, settle, layer, section):
    viewer.add_image(section.image)
    dab(section.truth)
    bone, places = dock("Bone"), iter(np.argwhere(section.truth == 3)[::997])

    def held_after(count):
        for _ in range(count):
            layer("examples").paint(next(places), 2)
            settle(bone)
        gc.collect()
        tiles = tracemalloc.Filter(False, tifffile.tifffile.__file__)  # their cache has a limit
        return sum(
            trace.size for trace in tracemalloc.take_snapshot().filter_traces([tiles]).traces
        )

    tracemalloc.start()
    try:
        growth = -held_after(4) + held_after(8)
    finally:
        tracemalloc.stop()
    assert growth < 8 * section.truth.nbytes / 2

import numpy as np
import pytest
import shapely
from qtpy.QtWidgets import QInputDialog

import napari_hueseg as hs


def test_rois_and_exclusions_keep_their_names_and_export(viewer, taught, tmp_path, monkeypatch):
    taught.press("Outline", "ROI")
    for left in (0, 100, 200):
        taught.rectangle(left, 0, left + 90, 90)
    taught.press("Exclusion")
    taught.rectangle(200, 0, 290, 45)
    assert taught.layers == ["a", "mask", "outlines", "ROIs"]
    taught.press("Edit")
    shapes = viewer.layers["ROIs"]
    shapes.selected_data = {2}
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("<b>tibia", True))
    taught.press("Rename…")
    shapes.selected_data = {0}
    shapes.remove_selected()
    taught.wait()
    assert list(shapes.text.values) == ["ROI 2", "<b>tibia", "exclusion 1"]
    taught.press("Undo")
    areas = {row["roi"]: round(row["T.Ar"] / 4e-6) for row in taught.bone.results.rows}
    assert areas == {"ROI 1": 8100, "ROI 2": 8100, "<b>tibia": 4050}

    drawn = taught.marks
    taught.bone.outline.export_rois(tmp_path / "rois.geojson")
    taught.wait()
    taught.press("Back to the section as found")
    assert shapes.nshapes == 0
    taught.bone.outline.import_rois(tmp_path / "rois.geojson")
    taught.wait()
    assert [roi.name for roi in taught.marks.rois] == [roi.name for roi in drawn.rois]
    assert taught.marks.exclusions[0].geometry.equals(drawn.exclusions[0].geometry)


def test_the_section_and_the_fill_are_the_users_once_edited(viewer, user, load):
    image = np.pad(
        hs.samples.bone_slide(size=512, shift=0).image, ((0, 0), (0, 90), (0, 0)), "edge"
    )
    image[:, -40:] = 0
    viewer.add_image(image, scale=(2, 2), units="um")
    load()
    found = user.row
    user.press("Outline", "Edit")
    shapes = viewer.layers["ROIs"]
    assert (shapes.text.values[0], len(shapes.data[0]) < 40, user.marks.rois) == (
        "section",
        True,
        (),
    )
    corner = shapes.data[0][0][::-1] + 0.5
    user.click((256, 256))
    user.drag(corner, (corner + 256) / 2, (256, 256))
    assert (user.row["roi"], len(user.marks.rois), user.marks.skip_artefacts) == (
        "section",
        1,
        True,
    )
    assert 0.7 * found["T.Ar"] < user.row["T.Ar"] < 0.98 * found["T.Ar"]
    user.press("Back to the section as found", "ROI")
    assert user.row == found
    user.rectangle(0, 0, *image.shape[1::-1])
    assert user.row["T.Ar"] < 0.96 * image[..., 0].size * 4e-6
    user.press("Edit")
    shapes.selected_data = set(range(1, shapes.nshapes))
    shapes.remove_selected()
    user.wait()
    assert user.row["T.Ar"] == pytest.approx(image[..., 0].size * 4e-6)


def test_a_band_from_a_drawn_line(viewer, taught):
    taught.bone.outline.use_rule("band", distance=100, length=400)
    viewer.layers["ROIs"].add_paths([np.array([[50, 0], [50, 200], [50, 400]]) - 0.5])
    taught.wait()
    assert (taught.row["roi"], taught.row["T.Ar"]) == ("band", pytest.approx(0.32))
    picture = viewer.layers["outlines"]
    row, column = picture.world_to_data((199, 20)).round().astype(int)
    assert (picture.data[row - 1 : row + 2, column, 2] > 200).any()  # its upper edge, in blue


def test_the_figures_follow_the_layers_and_the_typed_pixel_size(viewer, taught, section):
    image = viewer.layers["a"]
    taught.press("Outline", "ROI")
    taught.rectangle(0, 0, 200, 200)
    viewer.layers["ROIs"].translate = (200, 200)
    taught.wait()
    assert taught.marks.rois[0].geometry.equals(shapely.box(100, 100, 300, 300))
    image.scale = (4, 4)
    taught.wait()
    assert (taught.row["T.Ar"], tuple(viewer.layers["mask"].scale)) == (pytest.approx(0.64), (4, 4))
    taught.bone.pixel_size.box.value = 1
    image.translate = (30, 0)
    viewer.add_image(section.image[::-1], scale=(4, 4), units="um")
    taught.wait()
    taught.choose(taught.bone.image, "a")
    assert (taught.row["T.Ar"], taught.bone.pixel_size.box.value) == (pytest.approx(0.04), 1)
    assert tuple(viewer.layers["ROIs"].translate) == (30, 0)

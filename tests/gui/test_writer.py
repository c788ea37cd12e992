import npe2
import numpy as np
import pytest
import shapely
from napari.components import ViewerModel
from scenes import write_slide

import napari_hueseg as hs
from napari_hueseg.gui import views
from napari_hueseg.gui.inputs import choices, levels_of
from napari_hueseg.image.windows import Window
from napari_hueseg.io.labels.masks import saved_labels

OURS = {"plugin": "napari-hueseg"}
NAMES = ("bone", "osteoid", "other")


@pytest.fixture(autouse=True, scope="module")
def plugins():
    """A viewer without a window does not look for them itself."""
    npe2.PluginManager.instance().discover()


def place_in(viewer):
    return choices(viewer.layers)[0][1].picture().placement


def add_labels(viewer, labels, place):
    return viewer.add_labels(labels, **place.properties, **views.class_looks(NAMES))


@pytest.mark.parametrize("name", ["labels.ome.tif", "labels.ome.zarr"])
@pytest.mark.parametrize("opened_by", ["napari-hueseg", "napari"])
def test_coarser_labels_open_again_where_they_were(tmp_path, viewer, section, name, opened_by):
    viewer.open(write_slide(tmp_path / "a.ome.tif", section.image, 0.5), plugin=opened_by)
    layer = add_labels(viewer, section.truth[::4, ::4], place_in(viewer).resampled((128, 128)))
    layer.save(str(tmp_path / name))
    assert saved_labels(tmp_path / name).legend[:3] == (NAMES, 2, (512, 512))
    (again,) = viewer.open(tmp_path / name, **OURS)
    np.testing.assert_array_equal(again.data, layer.data)
    np.testing.assert_allclose(again.extent.world, layer.extent.world)
    assert (again.units, list(again.features["class"][1:])) == (layer.units, list(NAMES))


@pytest.mark.parametrize("size", [0.5, None])
def test_labels_are_placed_alike_with_no_image_open(tmp_path, section, size):
    viewer = ViewerModel()
    viewer.open(write_slide(tmp_path / "a.ome.tif", section.image, size), **OURS)
    layer = add_labels(viewer, section.truth[::4, ::4], place_in(viewer).resampled((128, 128)))
    layer.save(str(tmp_path / "labels.ome.tif"))
    (again,) = ViewerModel().open(tmp_path / "labels.ome.tif", **OURS)
    np.testing.assert_allclose(again.extent.world, layer.extent.world)


def test_a_pyramid_of_labels_is_saved_at_full_resolution(tmp_path, viewer, monkeypatch, section):
    monkeypatch.setattr(views, "PAINTABLE_PIXELS", 1000)
    labels = np.tile(section.truth, (1, 5))
    viewer.add_labels([labels, labels[::2, ::2]]).save(str(tmp_path / "a.ome.tif"))
    (again,) = viewer.open(tmp_path / "a.ome.tif", **OURS)
    assert again.multiscale
    np.testing.assert_array_equal(again.data[0], labels)
    with pytest.raises(OSError, match="overwrite"):
        again.save(str(tmp_path / "a.ome.tif"))


def test_labels_of_a_region_are_saved_over_the_whole_image(tmp_path, viewer, section):
    viewer.add_image(section.image, scale=(0.5, 0.5), translate=(30, 40), units="µm")
    place = place_in(viewer).resampled((256, 256)).cropped(Window(10, 60, 100, 200))
    layer = add_labels(viewer, np.ones((50, 100), np.uint8), place)
    layer.save(str(tmp_path / "a.geojson"))
    (bone,) = hs.read_rois(tmp_path / "a.geojson")
    assert (bone.name, bone.geometry.bounds) == ("bone", (200, 20, 400, 120))


def test_a_stack_of_labels(tmp_path, section):
    labels = np.stack([section.truth, section.truth.T])
    ViewerModel().add_labels(labels).save(str(tmp_path / "a.ome.tif"))
    np.testing.assert_array_equal(
        ViewerModel().open(tmp_path / "a.ome.tif", **OURS)[0].data, labels
    )


def test_a_slide_is_saved_as_a_pyramid_but_not_over_itself(tmp_path, viewer, section):
    (layer,) = viewer.open(write_slide(tmp_path / "a.ome.tif", section.image, 0.5), **OURS)
    layer.save(str(tmp_path / "b.ome.tif"))
    (again,) = viewer.open(tmp_path / "b.ome.tif", **OURS)
    np.testing.assert_array_equal(levels_of(again)[0], section.image)
    np.testing.assert_allclose(again.extent.world, layer.extent.world)
    for saved in (layer, viewer.add_labels(section.truth)):
        with pytest.raises(OSError, match="overwrite"):
            saved.save(str(tmp_path / "a.ome.tif"))


def test_rois_and_exclusions_are_saved_in_the_image_s_pixels(tmp_path, viewer, section):
    viewer.add_image(section.image, scale=(0.5, 0.5))
    box = np.array([(9.75, 19.75), (59.75, 119.75)])
    drawn = [
        viewer.add_shapes([box], features={"name": ["tibia"]}),
        viewer.add_shapes([box / 2], name="exclusions"),
    ]
    viewer.layers.selection = drawn
    viewer.layers.save(str(tmp_path / "a.geojson"), selected=True)
    (roi,) = hs.read_rois(tmp_path / "a.geojson")
    expected = shapely.box(40, 20, 240, 120).difference(shapely.box(0, 0, 120.25, 60.25))
    assert roi.name == "tibia"
    assert roi.geometry.equals(expected)
    for before, after in zip(drawn, viewer.open(tmp_path / "a.geojson", **OURS), strict=True):
        np.testing.assert_allclose(after.extent.world, before.extent.world)


def test_objects_of_one_class_are_not_merged(viewer, tmp_path):
    objects = np.arange(400, dtype=np.uint16).reshape(20, 20)
    layer = viewer.add_labels(objects, features={"class": ["cell"] * 400})
    layer.save(str(tmp_path / "a.ome.tif"), plugin="napari-hueseg")
    np.testing.assert_array_equal(saved_labels(tmp_path / "a.ome.tif").levels[0], objects)

import gc
from pathlib import Path

import npe2
import numpy as np
import pytest
import shapely
import tifffile
from microscopes import czi_tiles, write_czi, write_dicom, write_lif
from napari._app_model import get_app_model
from napari.components import ViewerModel
from napari.layers import Labels
from PIL import Image
from scenes import write_slide

import napari_hueseg as hs
from napari_hueseg.gui import dropping, reader
from napari_hueseg.gui.areas import rois_of
from napari_hueseg.gui.inputs import choices, path_of, scene_of
from napari_hueseg.image.polygons import Roi
from napari_hueseg.io.rois.files import save_rois
from napari_hueseg.io.slides.formats import READERS

Y, X = np.indices((64, 96))
RGB = np.dstack([250 - Y, 20 + X, 40 + (Y + X) // 4]).astype(np.uint8)
PLANES = np.moveaxis(RGB, 2, 0)
HALF = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}


def turned(path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(RGB).save(path, exif=exif, dpi=(50800, 25400))


def planes(data, *names):
    known = {"axes": "CYX", "Channel": {"Name": names}} | HALF
    return lambda path: tifffile.imwrite(path, data, photometric="minisblack", metadata=known)


FILES = {
    "turned.jpg": turned,
    "UPPER.PNG": Image.fromarray(RGB).save,
    "cmyk.tif": lambda path: Image.fromarray(RGB).convert("CMYK").save(path, dpi=(50800, 50800)),
    "pyramid.ome.tif": lambda path: write_slide(path, RGB, 0.5),
    "print.tif": lambda path: tifffile.imwrite(path, RGB, resolution=(300, 300)),
    "print.ome.tif": lambda path: write_slide(path, RGB, 25400 / 300),
    "bgr.ome.tif": planes(PLANES[::-1], "Blue", "Green", "Red"),
    "a.czi": lambda path: write_czi(path, czi_tiles(RGB, 32)),
    "dicom": lambda path: write_dicom(path, RGB, ["1", "2"], 1),
}


@pytest.fixture(autouse=True, scope="module")
def plugins():
    """A viewer without a window does not look for them itself."""
    npe2.PluginManager.instance().discover()


def likeliest(viewer):
    return choices(viewer.layers)[0][1]


@pytest.mark.parametrize("name", FILES)
def test_a_dropped_file_is_what_the_command_reads(tmp_path, name):
    FILES[name](tmp_path / name)
    viewer, slide = ViewerModel(), hs.open_image(tmp_path / name)
    ((data, looks, _),) = dropping.get_reader(str(tmp_path / name))(str(tmp_path / name))
    layer = viewer.add_image(data, **looks)
    picture = likeliest(viewer).picture()
    np.testing.assert_array_equal(picture.levels[0], slide.levels[0])
    assert picture.placement.pixel_size == slide.pixel_size
    assert (path_of(layer), scene_of(layer)) == (str(tmp_path / name), None)
    assert likeliest(viewer).is_its_file


def test_napari_offers_this_reader_for_slides_and_has_one_reader_for_a_picture():
    pictures = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp"}
    for name in [f"a{kind}" for kind in READERS] + ["study.json", "a.labels.png", "a.ndpa"]:
        offered = npe2.PluginManager.instance().iter_compatible_readers([name])
        names = [each.plugin_name for each in offered]
        assert names == ["napari"] if name[1:] in pictures else "napari-hueseg" in names


@pytest.mark.parametrize("name", ["mask.tif", "own.ome.tif", "own.labels.png"])
@pytest.mark.parametrize("way", ["dropped", "Open"])
def test_masks_and_saved_labels_open_as_labels(tmp_path, viewer, dock, settle, name, way):
    mask, image = (X // 40).astype(np.uint8), viewer.add_image(RGB, translate=(5, 6))
    (tifffile.imwrite if name == "mask.tif" else hs.save_labels)(tmp_path / name, mask)
    if way == "dropped":
        viewer.open(tmp_path / name, plugin="napari-hueseg")
    else:
        widget = dock("Segment")
        widget.open(tmp_path / name)
        settle(widget)
        assert widget.chosen().layers == (image,)
    assert isinstance(viewer.layers[1], Labels)
    np.testing.assert_array_equal(viewer.layers[1].data, mask)
    np.testing.assert_array_equal(viewer.layers[1].translate, (5, 6))


@pytest.mark.filterwarnings("ignore:projection mode")
def test_a_grey_image_stays_grey_and_converts_to_labels(tmp_path, viewer):
    tifffile.imwrite(tmp_path / "a.tif", objects := (Y * 96 + X).astype(np.uint16))
    viewer.open(tmp_path / "a.tif", plugin="napari-hueseg")
    get_app_model().commands.execute_command("napari.layer.convert_to_labels").result()
    assert isinstance(viewer.layers[0], Labels)
    np.testing.assert_array_equal(viewer.layers[0].data, objects)


def test_other_folders_and_stacks_of_files_are_left_to_other_readers(tmp_path):
    FILES["UPPER.PNG"](tmp_path / "a.png")
    assert dropping.get_reader(str(tmp_path)) is None
    assert dropping.get_reader([str(tmp_path / "a.png")]) is None


def test_each_scene_that_opens_is_a_layer_and_the_rest_are_named(tmp_path, monkeypatch):
    told = []
    monkeypatch.setattr("napari.utils.notifications.show_warning", told.append)
    path = write_lif(tmp_path / "a.lif", {"femur": RGB, "bad": RGB, "tibia": RGB[::-1]})
    opened = reader.open_image

    def fail_on_one(file, scene):
        if scene == "bad":
            raise hs.HuesegError("It is damaged.")
        return opened(file, scene)

    monkeypatch.setattr(reader, "open_image", fail_on_one)
    femur, tibia = ViewerModel().open(path, plugin="napari-hueseg")
    assert [scene_of(femur), scene_of(tibia), tibia.name] == ["femur", "tibia", "a - tibia"]
    np.testing.assert_array_equal(tibia.data, RGB[::-1])
    assert "Scene bad" in told[0]


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # napari-tiff leaves its files open
@pytest.mark.parametrize("plugin", ["napari", "napari-tiff"])
@pytest.mark.parametrize("name", [name for name in FILES if name.endswith(".tif")])
def test_another_reader_s_layer_takes_what_it_lacks_from_its_file(tmp_path, plugin, name):
    FILES[name](tmp_path / name)
    viewer, slide = ViewerModel(), hs.open_image(tmp_path / name)
    layer = viewer.open(tmp_path / name, plugin=plugin)[0]
    picture = likeliest(viewer).picture()
    np.testing.assert_array_equal(picture.levels[0], slide.levels[0])
    assert picture.placement.pixel_size == slide.pixel_size
    np.testing.assert_array_equal(picture.placement.scale, layer.scale[-2:])
    assert picture.placement.resampled((32, 48)).pixel_size == (slide.pixel_size and 1.0)
    del viewer, layer, picture
    gc.collect()


def test_a_scale_that_the_user_has_set_stays(tmp_path):
    viewer = ViewerModel()
    (layer,) = viewer.open(FILES["pyramid.ome.tif"](tmp_path / "a.ome.tif"), plugin="napari")
    layer.scale, layer.units = (3, 3), "µm"
    assert likeliest(viewer).picture().placement.pixel_size == 3


def test_a_picture_that_another_reader_has_not_turned(tmp_path):
    turned(tmp_path / "a.jpg")
    viewer = ViewerModel()
    viewer.open(tmp_path / "a.jpg", plugin="napari")
    assert likeliest(viewer).picture().placement.pixel_size == (1, 0.5)
    assert hs.open_image(tmp_path / "a.jpg").pixel_size == (0.5, 1)
    assert not likeliest(viewer).is_its_file


def test_fluorescence_is_not_taken_for_colour(tmp_path):
    planes(PLANES, "DAPI", "FITC", "Cy5")(tmp_path / "a.ome.tif")
    viewer = ViewerModel()
    viewer.open(tmp_path / "a.ome.tif", plugin="napari")
    assert [choice.colour_axis for _, choice in choices(viewer.layers)] == [None]
    for names, count in ((["DAPI", "FITC", "Cy5"], 1), (["", "", ""], 3), ("slide", 3)):
        viewer = ViewerModel()
        viewer.add_image(PLANES, channel_axis=0, name=names)
        assert len(likeliest(viewer).layers) == count


@pytest.mark.parametrize("name", ["", "study.json"])
def test_a_dropped_study_opens_in_its_widget(tmp_path, viewer, qtbot, dock, settle, name):
    hs.Study.open(tmp_path / "study").add(write_slide(tmp_path / "a.ome.tif", RGB))
    assert viewer.open(tmp_path / "study" / name, plugin="napari-hueseg") == []
    qtbot.waitUntil(lambda: len(viewer.layers) > 0, timeout=120_000)
    settle(dock("Study"))
    assert Path(path_of(viewer.layers[0])).name == "a.ome.tif"


def test_dropped_rois_lie_on_the_image(tmp_path, viewer):
    viewer.add_image(RGB, scale=(0.5, 0.5), translate=(7, 9), units="µm")
    ring = shapely.box(10, 20, 50, 40).difference(shapely.box(20, 25, 30, 30))
    save_rois(tmp_path / "a.geojson", [Roi("tibia", ring)], [Roi("fold", shapely.box(0, 0, 5, 5))])
    rois, exclusions = viewer.open(tmp_path / "a.geojson", plugin="napari-hueseg")
    (found,) = rois_of(rois, likeliest(viewer).picture().placement)
    assert list(rois.features["name"]) == ["tibia"]
    assert found.geometry.symmetric_difference(ring).area < 1e-3
    assert exclusions.name.startswith("exclusions")

import errno
import json
import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest
import shapely
import tifffile
import zarr
from ome_zarr_models import v04
from ome_zarr_models.v05 import ImageLabel
from PIL import Image
from shapely.geometry import shape

import napari_hueseg as hs
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.io.labels import png
from napari_hueseg.io.labels.masks import read_mask, saved_labels
from napari_hueseg.io.labels.saving import save_image

VERSION = metadata.version("napari-hueseg")
MADE_BY = {"method": "hue and intensity", "settings": {"classes": 3, "größe": None}}
NAMES = ("<b>&amp;", "ostéoïde", "=1+1")


def test_ome_tiff_is_a_tiled_pyramid_with_scale_and_names(tmp_path, section):
    labels = np.tile(section.truth[:301], (1, 35))[:, :-3]
    hs.save_labels(tmp_path / "a.ome.tif", labels, NAMES, (0.5, 0.25))
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as file:
        levels, ome = file.series[0].levels, tifffile.xml2dict(file.ome_metadata)["OME"]
        assert len(levels) == 6
        assert file.pages[0].is_tiled
        for depth, level in enumerate(levels):
            np.testing.assert_array_equal(level.asarray(), labels[:: 2**depth, :: 2**depth])
    names = ome["StructuredAnnotations"]["MapAnnotation"]["Value"]["M"]
    assert tuple(entry["value"] for entry in names) == NAMES
    assert hs.open_image(tmp_path / "a.ome.tif").pixel_size == (0.5, 0.25)


def test_ome_zarr_has_labels_with_scale_and_names(tmp_path, section):
    labels = np.tile(section.truth[:301], (1, 35))[:, :-3]
    for _ in range(2):
        hs.save_labels(tmp_path / "a.ome.zarr", labels, NAMES, 0.5)
    group = zarr.open_group(tmp_path / "a.ome.zarr", mode="r")["labels/classes"]
    for depth in range(6):
        np.testing.assert_array_equal(group[str(depth)][:], labels[:: 2**depth, :: 2**depth])
    assert tuple(p["name"] for p in group.attrs["ome"]["image-label"]["properties"]) == NAMES
    assert ImageLabel.from_zarr(group).ome_attributes.version == "0.5"
    assert hs.open_image(tmp_path / "a.ome.zarr").pixel_size == 0.5


@pytest.mark.parametrize("factor", [1, 1000])
def test_png_holds_the_label_values(tmp_path, section, factor):
    labels = section.truth.astype(int) * factor
    hs.save_labels(tmp_path / "a.png", labels, NAMES, 0.5)
    with Image.open(tmp_path / "a.png") as picture:
        np.testing.assert_array_equal(picture, labels)
    assert hs.open_image(tmp_path / "a.png").pixel_size == pytest.approx(0.5)


def test_geojson_is_in_full_resolution_pixels_as_qupath_wants_it(tmp_path, section):
    hs.save_labels(tmp_path / "a.geojson", section.truth, NAMES, image_shape=(1537, 1537))
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    areas = [shapely.set_precision(shape(f["geometry"]), 0.01, "pointwise") for f in features]
    assert all(area.is_valid for area in areas)
    assert sum(area.area for area in areas) == pytest.approx(1537**2)
    assert VERSION in features[0]["properties"].pop("metadata")["hueseg"]
    assert features[0]["properties"] == {
        "objectType": "annotation",
        "classification": {"name": NAMES[0], "color": [255, 225, 0]},
    }


@pytest.mark.parametrize("name", ["a.ome.tif", "a.ome.zarr", "a.png", "a.geojson"])
def test_a_full_disk_leaves_the_earlier_file(tmp_path, name):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def compute(window):
        if window.left:
            raise OSError(errno.ENOSPC, "No space left on device")
        return np.ones(window.shape, np.uint8)

    hs.save_labels(tmp_path / name, np.ones((9, 9), np.uint8))
    before = contents()
    with pytest.raises(OSError, match="No space"):
        hs.save_labels(tmp_path / name, LazyArray((9, 9000), np.dtype(np.uint8), compute))
    assert contents() == before


def test_being_killed_leaves_nothing_under_the_final_name(tmp_path):
    code = (
        "import os, sys, numpy as np, napari_hueseg as hs;"
        "from napari_hueseg.image.lazy import LazyArray;"
        "compute = lambda w: os._exit(9) if w.left > 30000 else np.ones(w.shape, 'u1');"
        "hs.save_labels(sys.argv[1], LazyArray((9, 40000), np.dtype('u1'), compute))"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "a.ome.tif"]).returncode == 9
    assert not (tmp_path / "a.ome.tif").exists()


def test_a_folder_of_other_data_is_not_replaced(tmp_path):
    zarr.open_group(tmp_path / "slide.zarr", mode="w")
    with pytest.raises(hs.HuesegError, match="other data"):
        hs.save_labels(tmp_path / "slide.zarr", np.ones((9, 9), np.uint8))


def write_image_store(path, image, version, group=""):
    """An image of 0.5 µm pixels with another program's labels."""
    root = zarr.open_group(path, mode="w", zarr_format=version)
    holder = root.create_group(group) if group else root
    holder["0"] = np.moveaxis(image, 2, 0)
    axes = [{"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 500, 500]}]}
    listing = holder.create_group("labels")
    listing.create_group("nuclei")["0"] = image[..., 0]
    for node, known in (
        (holder, {"multiscales": [{"axes": axes, "datasets": [level]}]}),
        (listing, {"labels": ["nuclei"]}),
    ):
        node.update_attributes({"ome": {"version": "0.5", **known}} if version == 3 else known)
    return path


@pytest.mark.parametrize(("version", "group"), [(3, ""), (2, ""), (2, "0")])
def test_an_ome_zarr_keeps_its_image_and_other_labels(tmp_path, section, version, group):
    path = write_image_store(tmp_path / "a.ome.zarr", section.image, version, group)
    if version == 2:
        zarr.consolidate_metadata(path)
    hs.save_labels(path, section.truth, NAMES)
    hs.save_labels(path, section.truth[::2, ::2], NAMES, 1.0, image_shape=(512, 512))
    np.testing.assert_array_equal(hs.open_image(path).levels[0], section.image)
    np.testing.assert_array_equal(read_mask(path), section.truth[::2, ::2])
    listing = zarr.open_group(path, mode="r")[f"{group}/labels".lstrip("/")]
    np.testing.assert_array_equal(listing["nuclei/0"], section.image[..., 0])
    assert listing.attrs.get("ome", listing.attrs)["labels"] == ["nuclei", "classes"]
    model = (ImageLabel if version == 3 else v04.ImageLabel).from_zarr(listing["classes"])
    (multiscale,) = model.ome_attributes.multiscales
    assert multiscale.datasets[0].coordinateTransformations[0].scale == [1000, 1000]
    assert saved_labels(path) is None


@pytest.mark.parametrize("factors", [(1, 2, 4), (1, 4, 32), (1,)])
def test_labels_have_the_levels_and_the_place_of_their_image(tmp_path, factors):
    labels = np.random.default_rng(0).integers(0, 3, (130, 1100), np.uint8)
    root, levels = zarr.open_group(tmp_path / "a.zarr", mode="w"), []
    for factor in factors:
        root[f"s{factor}"] = labels[::factor, ::factor]
        scale = {"type": "scale", "scale": [factor / 2] * 2}
        moved = {"type": "translation", "translation": [120, 340]}
        levels.append({"path": f"s{factor}", "coordinateTransformations": [scale, moved]})
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    root.attrs["ome"] = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": levels}]}
    hs.save_labels(tmp_path / "a.zarr", labels)
    group = root["labels/classes"]
    written = group.attrs["ome"]["multiscales"][0]["datasets"]
    assert sorted(group) == [level["path"] for level in written]
    for ours, theirs in zip(written, levels, strict=True):
        assert ours["coordinateTransformations"] == theirs["coordinateTransformations"]
        np.testing.assert_array_equal(group[ours["path"]], root[theirs["path"]])


@pytest.mark.parametrize(("shape", "image_shape"), [((512, 300), None), ((64, 64), (128, 128))])
def test_labels_of_another_image_do_not_join_a_store(tmp_path, section, shape, image_shape):
    path = write_image_store(tmp_path / "a.zarr", section.image, 3)
    with pytest.raises(hs.HuesegError, match="another shape"):
        hs.save_labels(path, np.ones(shape, np.uint8), image_shape=image_shape)


@pytest.mark.parametrize("name", ["a.ome.tif", "a.ome.zarr", "a.png"])
def test_saved_labels_open_with_their_legend(tmp_path, section, name):
    hs.save_labels(tmp_path / name, np.ones((2000, 9), np.uint8))
    hs.save_labels(
        tmp_path / name,
        section.truth,
        NAMES,
        (32, 30.0),
        made_by=MADE_BY,
        image_shape=(1024, 1536, 3),
    )
    levels, legend = saved_labels(tmp_path / name)
    np.testing.assert_array_equal(levels, [section.truth])
    assert legend == (NAMES, (32, 30), (1024, 1536), MADE_BY | {"version": VERSION})


@pytest.mark.parametrize("name", ["a.ome.tif", "a.ome.zarr"])
@pytest.mark.parametrize("planes", [(3,), (2, 3)])
def test_a_stack_is_saved_with_its_pyramid(tmp_path, name, planes):
    labels = np.random.default_rng(0).integers(0, 9, (*planes, 9, 16500), np.uint8)
    hs.save_labels(tmp_path / name, labels, NAMES, 0.5)
    levels, legend = saved_labels(tmp_path / name)
    assert (len(levels), legend.pixel_size) == (6, 0.5)
    for depth, level in enumerate(levels):
        np.testing.assert_array_equal(level, labels[..., :: 2**depth, :: 2**depth])
    if name.endswith("tif"):
        np.testing.assert_array_equal(tifffile.imread(tmp_path / name), labels)


@pytest.mark.parametrize(
    ("name", "labels", "cause"),
    [
        ("a.png", np.ones((2, 9, 9), int), "one plane"),
        ("a.geojson", np.ones((2, 9, 9), int), "one plane"),
        ("a.ome.tif", np.ones((2, 2, 2, 9, 9), int), "two more axes"),
        ("a.ome.tif", np.ones((9, 9)), "integers"),
        ("a.ome.tif", np.full((9, 9), -1), "from 0"),
        ("a.png", np.full((9, 9), 2**16), "65,535"),
        ("a.png", np.ones((11, 10), int), "past the limit"),
        ("a.jpg", np.ones((9, 9), int), "End the name"),
    ],
)
def test_what_cannot_be_saved_leaves_nothing(tmp_path, monkeypatch, name, labels, cause):
    monkeypatch.setattr(png, "MAX_PIXELS", 100)
    with pytest.raises(hs.HuesegError, match=cause):
        hs.save_labels(tmp_path / name, labels)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("channels", [3, 4])
def test_an_image_is_saved_as_a_pyramid(tmp_path, channels):
    image = np.random.default_rng(0).integers(0, 4096, (9, 16500, channels), np.uint16)
    save_image(tmp_path / "a.ome.tif", image, 0.5, rgb=True)
    slide = hs.open_image(tmp_path / "a.ome.tif")
    assert (len(slide.levels), slide.pixel_size) == (6, 0.5)
    for depth, level in enumerate(slide.levels):
        np.testing.assert_array_equal(level, image[:: 2**depth, :: 2**depth])

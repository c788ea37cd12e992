import errno
import json
import subprocess
import sys

import numpy as np
import pytest
import shapely
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st
from ome_zarr_models.v05 import ImageLabel
from PIL import Image
from shapely.geometry import mapping, shape

import napari_hueseg as hs
from napari_hueseg.pixels import outlines as tracing
from napari_hueseg.pixels.lazy import LazyArray
from napari_hueseg.pixels.outlines import outlines
from napari_hueseg.pixels.polygons import Roi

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


def check_outlines(labels):
    traced = dict(outlines(labels, (1, 1)))
    assert list(traced) == [label for label in np.unique(labels) if label]
    for label, area in traced.items():
        assert area.is_valid, shapely.is_valid_reason(area)
        assert area.area == (labels == label).sum()
        np.testing.assert_array_equal(
            Roi("", area).mask(labels.shape, labels.shape), labels == label
        )
    return traced


@given(st.integers(0, 10**6), st.floats(0.1, 0.9), st.integers(1, 3))
def test_outlines_of_noise_are_valid_and_exact(seed, density, classes):
    rng = np.random.default_rng(seed)
    check_outlines(
        rng.integers(1, classes + 1, (30, 40), np.uint8) * (rng.random((30, 40)) < density)
    )


def test_outlines_of_a_checkerboard_a_pixel_and_an_island_in_a_ring():
    assert len(check_outlines((np.indices((6, 6)).sum(axis=0) % 2).astype(np.uint8))[1].geoms) == 18
    assert check_outlines(np.ones((1, 1), np.uint8))[1].bounds == (0, 0, 1, 1)
    assert check_outlines(np.zeros((3, 3), np.uint8)) == {}
    ring, island = check_outlines(np.pad(np.pad([[1]], 1), 1, constant_values=1).astype("u1"))[
        1
    ].geoms
    assert (len(ring.interiors), island.area) == (1, 1)


def test_a_disc_across_four_tiles_is_one_object(monkeypatch):
    disc = (np.hypot(*np.indices((64, 64)) - 32) < 20).astype(np.uint8)
    untiled = check_outlines(disc)[1]
    monkeypatch.setattr(tracing, "BLOCK", (64, 32))
    assert len(untiled.geoms) == 1
    assert check_outlines(disc)[1].equals_exact(untiled, 0)


def test_geojson_is_in_full_resolution_pixels_as_qupath_wants_it(tmp_path, section):
    hs.save_labels(tmp_path / "a.geojson", section.truth, NAMES, image_shape=(1537, 1537))
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    areas = [shapely.set_precision(shape(f["geometry"]), 0.01, "pointwise") for f in features]
    assert all(area.is_valid for area in areas)
    assert sum(area.area for area in areas) == pytest.approx(1537**2)
    assert features[0]["properties"] == {
        "objectType": "annotation",
        "classification": {"name": NAMES[0], "color": [255, 225, 0]},
    }


def feature(geometry, **properties):
    return {"type": "Feature", "geometry": mapping(geometry), "properties": properties}


SQUARE = feature(shapely.box(0, 0, 10, 10))


@pytest.mark.parametrize(
    "content",
    [{"type": "FeatureCollection", "features": [SQUARE]}, [SQUARE], SQUARE, SQUARE["geometry"]],
)
def test_every_form_of_qupath_export_is_read(tmp_path, content):
    (tmp_path / "a.geojson").write_text(json.dumps(content), "utf-8-sig")
    assert [roi.geometry.area for roi in hs.read_rois(tmp_path / "a.geojson")] == [100]


def test_exclusions_are_cut_out_and_points_and_detections_skipped(tmp_path):
    content = [
        feature(shapely.box(0, 0, 10, 10), name="tibia"),
        feature(shapely.Polygon([(20, 0), (30, 10), (30, 0), (20, 10)]), name="tibia"),
        feature(shapely.box(0, 0, 5, 5), classification={"name": "Ignore*"}),
        feature(shapely.box(0, 0, 2, 2), objectType="detection"),
        feature(shapely.Point(1, 1)),
    ]
    (tmp_path / "a.geojson").write_text(json.dumps(content))
    found = {roi.name: roi.geometry.area for roi in hs.read_rois(tmp_path / "a.geojson")}
    assert found == {"tibia": 75, "tibia (2)": 50}


@pytest.mark.parametrize(
    "text", ["", "[]", "7", '{"type": "Polygon"}', '{"type": "Blob", "coordinates": [1]}']
)
def test_bad_geojson_names_its_file(tmp_path, text):
    (tmp_path / "a.geojson").write_text(text)
    with pytest.raises(hs.HuesegError, match=r"a\.geojson"):
        hs.read_rois(tmp_path / "a.geojson")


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
        "from napari_hueseg.pixels.lazy import LazyArray;"
        "compute = lambda w: os._exit(9) if w.left > 30000 else np.ones(w.shape, 'u1');"
        "hs.save_labels(sys.argv[1], LazyArray((9, 40000), np.dtype('u1'), compute))"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "a.ome.tif"]).returncode == 9
    assert not (tmp_path / "a.ome.tif").exists()


def test_a_folder_of_other_data_is_not_replaced(tmp_path):
    zarr.open_group(tmp_path / "slide.zarr", mode="w")
    with pytest.raises(hs.HuesegError, match="other data"):
        hs.save_labels(tmp_path / "slide.zarr", np.ones((9, 9), np.uint8))

import gzip
import json
import math
import zipfile

import numpy as np
import pytest
import shapely
import tifffile
from microscopes import czi_tiles, write_czi, write_ndpi
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi, roiwrite
from shapely.geometry import mapping

import napari_hueseg as hs
from napari_hueseg.image.polygons import Roi
from napari_hueseg.io.rois import files as rois
from napari_hueseg.io.rois.files import find_roi_file, read_annotations, save_rois


def areas(path):
    return {roi.name: roi.geometry.area for roi in hs.read_rois(path)}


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


BIG, SMALL = shapely.box(0, 0, 20, 20), shapely.box(1, 1, 11, 11)
OPEN = shapely.LineString([(0, 0), (20, 0), (20, 20)])
IGNORED = feature(SMALL, classification={"name": "Ignore*"})
QUPATH = {
    "derived classes": (
        [
            feature(BIG, classification={"names": ["Bone", "Trabecular"]}),
            feature(SMALL, classification={"names": ["Fold*", "Thick"]}),
        ],
        {"Bone: Trabecular": 300},
    ),
    "derived class as one name": (
        [feature(BIG), feature(SMALL, classification={"name": "Bone: Ignore*"})],
        {"ROI": 300},
    ),
    "stars": (
        [feature(BIG, classification="Region*"), feature(SMALL, classification="Artefact*")],
        {"Region*": 300},
    ),
    "names": (
        [feature(BIG, name="excludens*"), feature(SMALL, name="Exclude 2")],
        {"excludens*": 300},
    ),
    "detections of 0.3": ([feature(BIG), feature(SMALL, object_type="cell")], {"ROI": 400}),
    "detections of 0.2": ([feature(BIG), feature(SMALL) | {"id": "PathTileObject"}], {"ROI": 400}),
    "stray spaces": ([feature(BIG, name=" left\ttibia\n\0")], {"left tibia": 400}),
    "nested": (feature(BIG, childObjects=[IGNORED]), {"ROI": 300}),
    "under the root": (
        {"type": "Feature", "properties": {"children": [feature(BIG, children=[IGNORED])]}},
        {"ROI": 300},
    ),
    "a ruler beside a ROI": ([feature(BIG), feature(OPEN)], {"ROI": 400}),
    "a line that is closed": ([feature(shapely.LineString(BIG.exterior))], {"ROI": 400}),
    "a name like a repeat": (
        [
            feature(shapely.box(x, 0, x + 20, 20), name=n)
            for x, n in ((0, "a"), (9, "a (2)"), (20, "a"))
        ],
        {"a": 400, "a (2)": 400, "a (3)": 400},
    ),
    "one inside another": (
        [feature(SMALL), feature(BIG, name="tibia"), feature(BIG)],
        {"ROI": 400, "tibia": 400},
    ),
    "a chain of overlaps": (
        [feature(shapely.box(x, 0, x + 9, 1), name=n) for x, n in ((0, "a"), (16, "A"), (8, "a"))],
        {"a": 25},
    ),
}


@pytest.mark.parametrize("case", QUPATH)
def test_qupath_objects(tmp_path, case):
    content, expected = QUPATH[case]
    (tmp_path / "a.geojson").write_text(json.dumps(content))
    assert areas(tmp_path / "a.geojson") == expected


def test_exclusions_alone_are_cut_out_of_the_whole_image(tmp_path):
    (tmp_path / "a.geojson").write_text(json.dumps(IGNORED))
    (roi,) = hs.read_rois(tmp_path / "a.geojson")
    assert roi.mask((20, 20), (20, 20))[...].sum() == 300


def with_corner(value):
    return {"type": "Polygon", "coordinates": [[[0, 0], [9, 0], [9, value], [0, 9], [0, 0]]]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([feature(OPEN), IGNORED], "no ROI that encloses"),
        ([feature(BIG, objectType="detection"), IGNORED], "no ROI that encloses"),
        ([feature(BIG), feature(OPEN, classification="Ignore*")], "open line"),
        ([feature(BIG), with_corner(math.nan)], "corner at nan"),
        (with_corner(1e19), "corner at 1e"),
        (with_corner(-math.inf), "corner at -inf"),
    ],
)
def test_rois_that_cannot_be_used_are_refused(tmp_path, content, cause):
    (tmp_path / "a.geojson").write_text(json.dumps(content))
    with pytest.raises(hs.HuesegError, match=f"a.geojson.*{cause}"):
        hs.read_rois(tmp_path / "a.geojson")


@pytest.mark.parametrize("use", [Roi.mask, Roi.window])
def test_a_far_corner_of_a_roi_made_in_python_is_refused(use):
    with pytest.raises(hs.HuesegError, match="corner"):
        use(Roi("", shapely.box(0, 0, 9, 1e19)), (9, 9), (9, 9))


def test_compressed_exports_and_their_limit(tmp_path, monkeypatch):
    text = json.dumps([feature(BIG), IGNORED]) + " " * 9000
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.geojson", text)
        archive.writestr("__MACOSX/._a.geojson", "a fork")
    for name in ("a.geojson.gz", "a.zip"):
        monkeypatch.setattr(rois, "MAX_FILE_BYTES", len(text))
        assert areas(tmp_path / name) == {"ROI": 300}
        monkeypatch.setattr(rois, "MAX_FILE_BYTES", len(text) - 1)
        with pytest.raises(hs.HuesegError, match="without the detections"):
            hs.read_rois(tmp_path / name)


def boxed(kind, name, side=100, **fields):
    return ImagejRoi(
        roitype=kind, name=name, left=10, top=20, right=10 + side, bottom=20 + side, **fields
    )


def drawn(points, kind, name, options=0):
    roi = ImagejRoi.frompoints(points, name=name)
    roi.roitype, roi.options = kind, roi.options | options
    return roi


def composite(path):
    return boxed(
        ROI_TYPE.RECT, "a", shape_roi_size=len(path), multi_coordinates=np.array(path, "f")
    )


CIRCLE = 60 + 50 * np.c_[np.cos(np.arange(8) * np.pi / 4), np.sin(np.arange(8) * np.pi / 4)]
TRIANGLE = [0, 0, 0, 1, 90, 0, 1, 0, 90, 4]
IMAGEJ = {
    "rectangle": (boxed(ROI_TYPE.RECT, "a"), 10000),
    "rounded": (boxed(ROI_TYPE.RECT, "a", rounded_rect_arc_size=40), 8400 + np.pi * 400),
    "oval": (boxed(ROI_TYPE.OVAL, "a"), np.pi * 2500),
    "polygon": (drawn([[0, 0], [90, 0], [0, 90]], ROI_TYPE.POLYGON, "a"), 4050),
    "far out": (drawn([[70000.5, 0], [70090.5, 0], [70000.5, 90]], ROI_TYPE.FREEHAND, "a"), 4050),
    "spline": (drawn(CIRCLE, ROI_TYPE.POLYGON, "a", ROI_OPTIONS.SPLINE_FIT), np.pi * 2500),
    "with a hole": (composite([*TRIANGLE, 0, 9, 9, 1, 19, 9, 1, 9, 19, 4]), 4000),
    "with a curve": (composite([0, 0, 0, 2, 45, 90, 90, 0, 4]), 2700),
}


@pytest.mark.parametrize("case", IMAGEJ)
def test_imagej_shapes(tmp_path, case):
    roi, area = IMAGEJ[case]
    roi.tofile(tmp_path / "a.roi")
    assert areas(tmp_path / "a.roi") == {"a": pytest.approx(area, rel=2e-3)}


def test_a_roi_set_with_an_exclusion_and_a_line(tmp_path):
    line = drawn([[0, 0], [90, 0], [0, 90]], ROI_TYPE.POLYLINE, "plate")
    shapes = [boxed(ROI_TYPE.RECT, "tibia"), boxed(ROI_TYPE.RECT, "exclude-1", 10), line]
    roiwrite(tmp_path / "RoiSet.zip", shapes)
    (roi,) = hs.read_rois(tmp_path / "RoiSet.zip")
    assert (roi.name, roi.geometry.area, roi.geometry.bounds) == ("tibia", 9900, (10, 20, 110, 120))
    line.tofile(tmp_path / "line.roi")
    with pytest.raises(hs.HuesegError, match="no ROI that encloses"):
        hs.read_rois(tmp_path / "line.roi")


def test_imagescope_regions(tmp_path):
    def region(attributes, *corners):
        vertices = "".join(f'<Vertex X="{x}" Y="{y}" Z="0"/>' for x, y in corners)
        return f"<Region {attributes}><Vertices>{vertices}</Vertices></Region>"

    pen = region('Type="0" Text="femur"', (0, 0), ("20,0", 0), (20, 20), (0, 20))
    others = (
        region('Type="1" NegativeROA="1"', (1, 1), (11, 11))
        + region('Type="2"', (100, 100), (120, 140))
        + region('Type="4"', (0, 0), (50, 0), (50, 50))
    )
    (tmp_path / "a.xml").write_text(
        f'<Annotations><Annotation Name="Tumour" Type="4"><Regions>{pen}{others}</Regions>'
        f'</Annotation><Annotation Type="3"><Regions>{pen}</Regions></Annotation></Annotations>'
    )
    assert areas(tmp_path / "a.xml") == {"femur": 300, "Tumour": pytest.approx(200 * np.pi, 1e-4)}


def square(low, high, point):
    return "".join(point.format(x, y) for x, y in shapely.box(low, low, high, high).exterior.coords)


@pytest.mark.parametrize(
    ("name", "kind", "tag"), [("a.xml", "0", "Vertex"), ("a.annotations", "Polygon", "V")]
)
def test_the_negative_pen_cuts_only_its_own_layer(tmp_path, name, kind, tag):
    def layer(title, *regions):
        listed = "".join(
            f'<Region Type="{kind}" NegativeROA="{negative}"><Vertices>'
            + square(low, high, f'<{tag} X="{{}}" Y="{{}}"/>')
            + "</Vertices></Region>"
            for low, high, negative in regions
        )
        return f'<Annotation Name="{title}"><Regions>{listed}</Regions></Annotation>'

    layers = layer("cortex", (0, 20, 0), (5, 15, 1), (8, 10, 0)) + layer("marrow", (4, 16, 0))
    (tmp_path / name).write_text(f"<Annotations>{layers}</Annotations>")
    assert areas(tmp_path / name) == {"cortex": 300, "cortex (2)": 4, "marrow": 144}
    (tmp_path / name).write_text(f"<Annotations>{layers}{layer('', (4, 5, 1))}</Annotations>")
    assert areas(tmp_path / name) == {"cortex": 299, "cortex (2)": 4, "marrow": 143}


def test_asap_annotations_are_named_by_their_group(tmp_path):
    shapes = "".join(
        f'<Annotation Name="Annotation {low}" Type="{kind}" PartOfGroup="{group}"><Coordinates>'
        + square(low, high, '<Coordinate X="{}" Y="{}"/>')
        + "</Coordinates></Annotation>"
        for kind, group, low, high in [
            ("Polygon", "tibia", 0, 20),
            ("Rectangle", "exclusion", 1, 11),
            ("Spline", "None", 30, 40),
            ("PointSet", "cells", 50, 60),
        ]
    )
    text = f"<ASAP_Annotations><Annotations>{shapes}</Annotations></ASAP_Annotations>"
    (tmp_path / "a.xml").write_text(text)
    assert areas(tmp_path / "a.xml") == {"tibia": 300, "ROI": 100}


def test_hamamatsu_rois_are_placed_by_their_slide(tmp_path):
    image = write_ndpi(tmp_path / "a.ndpi", np.zeros((64, 128, 3), np.uint8), at=(9000, -4000))
    points = square(-2000, 8000, "<point><x>{}</x><y>{}</y></point>")
    shapes = {
        "tibia": f'"freehand"><closed>1</closed><pointlist>{points}</pointlist>',
        "spot": '"circle"><x>9000</x><y>-4000</y><radius>1000</radius>',
        "pin": '"pin"><x>0</x><y>0</y>',
    }
    views = "".join(
        f"<ndpviewstate><title>{name}</title><annotation type={shape}</annotation></ndpviewstate>"
        for name, shape in shapes.items()
    )
    (file := tmp_path / "a.ndpi.ndpa").write_text(f"<annotations>{views}</annotations>")
    assert find_roi_file(tmp_path, image) == file
    bounds = {roi.name: roi.geometry.bounds for roi in hs.read_rois(file)}
    assert bounds == {"tibia": (42, 36, 62, 56), "spot": (62, 30, 66, 34)}
    image = image.rename(tmp_path / "b.ndpi")
    assert len(hs.read_rois(file, image)) == 2
    with pytest.raises(hs.HuesegError, match=r"its own \.ndpi"):
        hs.read_rois(file)


@pytest.mark.parametrize(
    "name", ["0100-0050", "00100-12050", "0001-0100-0050", "0100-0050-1", "M7"]
)
def test_a_name_that_imagej_has_given_is_no_name(tmp_path, name):
    tifffile.imwrite(tmp_path / "m7.tif", np.zeros((9, 9, 3), np.uint8))
    roiwrite(tmp_path / "a.zip", [boxed(ROI_TYPE.RECT, name)])
    assert [roi.name for roi in hs.read_rois(tmp_path / "a.zip", tmp_path / "m7.tif")] == ["ROI"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_imagej_roi_stays_on_its_pixels_in_a_turned_picture(tmp_path, orientation):
    pixels, roi = np.zeros((40, 60, 3), np.uint8), boxed(ROI_TYPE.RECT, "spot", 9)
    pixels[20:29, 10:19] = 1
    roi.tofile(tmp_path / "a.roi")
    image, tag = tmp_path / "a.tif", [(274, "H", 1, orientation)]
    tifffile.imwrite(
        image, pixels, kind="imagej", extratags=tag, metadata={"Overlays": [roi.tobytes()]}
    )
    shown = hs.open_image(image).levels[0][..., 0]
    for (found,) in (hs.read_rois(tmp_path / "a.roi", image), hs.read_rois(image)):
        np.testing.assert_array_equal(found.mask(shown.shape, shown.shape), shown)


@pytest.mark.parametrize("name", ["a.roi", "a.tif", "a.zip", "a.xml", "a.geojson.gz"])
def test_damaged_files_are_named(tmp_path, name):
    (tmp_path / name).write_text("<Settings/>")
    with pytest.raises(hs.HuesegError, match=name):
        hs.read_rois(tmp_path / name)


def test_saved_rois_read_back_the_same(tmp_path):
    ring = shapely.Point(50.123, 60).buffer(30).difference(shapely.Point(50, 60).buffer(9))
    saved = [Roi("exclusion zone", ring), Roi("kość: 1*", BIG)], [Roi("fold", SMALL)]
    save_rois(tmp_path / "a.geojson", *saved)
    for before, after in zip(saved, read_annotations(tmp_path / "a.geojson"), strict=True):
        assert [roi.name for roi in after] == [roi.name for roi in before]
        assert all(a.geometry.equals(b.geometry) for a, b in zip(before, after, strict=True))


@pytest.mark.parametrize(
    "name",
    [
        "é.geojson",
        "e\u0301.GeoJSON",
        "é.ome.tif.geojson.gz",
        "é.ome.tif - Image0.geojson",
        "é.roi",
        "é_RoiSet.zip",
        "é.xml",
    ],
)
def test_a_slide_s_roi_file_is_found_among_others(tmp_path, name):
    for other in ("é - copy.geojson", "é2.geojson", "RoiSet.zip", "é.txt"):
        (tmp_path / other).touch()
    assert find_roi_file(tmp_path, tmp_path / "é.ome.tif") is None
    (tmp_path / name).touch()
    assert find_roi_file(tmp_path, tmp_path / "é.ome.tif").samefile(tmp_path / name)


def test_a_scene_s_roi_file_must_name_it(tmp_path):
    pixels = np.zeros((9, 9, 3), np.uint8)
    tiles = [tile for scene in range(3) for tile in czi_tiles(pixels, 9, S=scene)]
    image = write_czi(tmp_path / "a.czi", tiles, scenes="xyz")
    names = ["a.czi - x.geojson", "a.czi - Scene #2.geojson"]
    for name in names:
        (tmp_path / name).touch()
    with pytest.raises(hs.HuesegError, match="both hold ROIs"):
        find_roi_file(tmp_path, image)
    (tmp_path / "a.geojson").touch()
    found = [find_roi_file(tmp_path, image, scene) for scene in "xyz"]
    assert found == [*(tmp_path / name for name in names), None]

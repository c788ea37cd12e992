import numpy as np
import pytest
import shapely
from scenes import RED, WHITE, stripes

import napari_hueseg as hs
from napari_hueseg.image.polygons import Roi
from napari_hueseg.methods.classes import Classes

IMAGE = stripes([(20, 20, 90), RED, (90, 220, 120), WHITE], [10, 20, 30, 40], 50, noise=0)[0]


def table(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def test_classes_of_one_name_are_merged_and_shares_leave_out_the_background():
    result = hs.segment(IMAGE, hs.HueIntensity(4))
    rows = result.areas(names=["a", "b", "a", "glass"], background="glass")
    assert table(rows, "class", "pixels") == [("a", 2000), ("b", 1000), ("glass", 2000)]
    assert [row["share %"] for row in rows] == pytest.approx(
        [200 / 3, 100 / 3, np.nan], nan_ok=True
    )
    with pytest.raises(hs.HuesegError, match="4 classes but 1 names"):
        result.areas(names=["a"])
    with pytest.raises(hs.HuesegError, match="background 'glass'"):
        result.areas(background="glass")


def test_each_roi_and_plane_has_its_rows_and_rois_of_one_name_are_one():
    result = hs.segment(np.stack([IMAGE, IMAGE[:, ::-1]]), hs.HueIntensity(4))
    boxes = {(0, 0, 15, 10): "left", (5, 0, 20, 10): "left", (200, 0, 300, 9): "outside"}
    rois = [Roi(name, shapely.box(*box)) for box, name in boxes.items()]
    rows = [row for row in result.areas(rois=rois, by_plane=True) if row["pixels"]]
    assert table(rows, "roi", "plane", "class", "pixels", "share %") == [
        ("left", "0", "class 1", 100, 50),
        ("left", "0", "class 2", 100, 50),
        ("left", "1", "class 4", 200, 100),
    ]
    assert [row["pixels"] for row in result.areas()] == [1000, 2000, 3000, 4000]


def test_renaming_joins_a_class_in_any_case_and_carries_the_background():
    classes = Classes(("Bone", "class 2", "glass"), "glass").renamed(["class 2"], " bone ")
    assert classes.renamed(["glass"], "void") == Classes(("Bone", "Bone", "void"), "void")
    assert classes.renamed(["glass"], " ") == classes
    assert classes.roles == ("bone", "background")
    assert classes.unmerged().names == ("Bone", "class 2", "glass")
    assert Classes(("collagen", "keratin")).roles == ("none", "none")

import pickle

import numpy as np
import pytest
import tifffile

import napari_hueseg as hs
from napari_hueseg.core.errors import SeveralScenes
from napari_hueseg.io.slides.opening import list_scenes


def write(path, *images):
    """Images are (name, height, width, pixel size). Each is filled with its index."""
    with tifffile.TiffWriter(path) as file:
        for index, (name, height, width, size) in enumerate(images):
            known = {"PhysicalSizeX": size, "PhysicalSizeY": size} if size else {}
            metadata = known | {"Name": name} if name else known
            pixels = np.full((height, width, 3), index, np.uint8)
            file.write(pixels, metadata=metadata if ".ome" in path.name else None)
    return path


SCAN = "scan", 100, 120, 0.5


@pytest.mark.parametrize(
    "preview",
    [
        ("macro image", 300, 700, None),
        ("a.vsi - overview", 300, 700, 3.0),
        ("Label", 100, 120, 0.5),
        ("SlidePreview", 20, 50, None),
        ("", 30, 70, None),
        ("", 20, 24, None),
        ("a.svs #2", 25, 30, 2.0),
    ],
)
def test_a_preview_is_never_taken_for_the_scan(tmp_path, preview):
    path = write(tmp_path / "a.ome.tif", preview, SCAN)
    slide = hs.open_image(path)
    assert (slide.levels[0][0, 0, 0], slide.pixel_size, list_scenes(path)) == (1, 0.5, [])


@pytest.mark.parametrize(
    "other",
    [
        ("double label", 50, 70, None),
        ("macrophages", 100, 120, 0.5),
        ("", 20, 24, 0.5),
        ("", 100, 120, None),
        ("biopsy", 20, 24, None),
        ("at 40x", 50, 60, 0.25),
        ("binned", 50, 60, 1.0),
    ],
)
def test_a_second_section_is_never_lost(tmp_path, other):
    path = write(tmp_path / "a.ome.tif", SCAN, other)
    with pytest.raises(SeveralScenes, match=r'a\.ome\.tif.*0 "scan"') as refusal:
        hs.open_image(path)
    assert pickle.loads(pickle.dumps(refusal.value)).scenes == list_scenes(path)
    second = hs.open_image(path, list_scenes(path)[1])
    assert (second.levels[0].shape[:2], second.pixel_size) == (other[1:3], other[3])


def test_pages_of_a_plain_tiff(tmp_path):
    assert list_scenes(write(tmp_path / "a.tif", SCAN, ("", 20, 24, None))) == []
    assert len(list_scenes(write(tmp_path / "c.tif", SCAN, ("", 60, 72, None)))) == 2
    assert list_scenes(write(tmp_path / "b.tif", SCAN, ("", 20, 50, None))) == [
        "scene (0)",
        "scene (1)",
    ]


def test_a_scene_is_chosen_by_name_and_else_by_number(tmp_path):
    path = write(tmp_path / "a.ome.tif", *((name, 9, 9, 0.5) for name in ("1", "x", "x")))
    assert list_scenes(path) == ["1", "x (1)", "x (2)"]
    chosen = [hs.open_image(path, scene).levels[0][0, 0, 0] for scene in ("1", 1, 0, "2", "x (1)")]
    assert chosen == [0, 1, 0, 2, 1]
    for scene in (3, -1, "y"):
        with pytest.raises(hs.HuesegError, match=r'no scene.*only 0 "1"'):
            hs.open_image(path, scene)


def test_a_file_of_previews_alone_is_refused_unless_it_is_one_picture(tmp_path):
    assert hs.open_image(write(tmp_path / "a.ome.tif", ("overview", 9, 9, 2))).pixel_size == 2
    with pytest.raises(hs.HuesegError, match="only pictures of the slide"):
        hs.open_image(write(tmp_path / "b.ome.tif", ("macro", 9, 9, 2), ("label", 9, 9, 2)))

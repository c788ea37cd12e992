import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from microscopes import (
    czi_tiles,
    write_czi,
    write_dicom,
    write_lif,
    write_nd2,
    write_ndpi,
    write_scn,
    write_vsi,
)

import napari_hueseg as hs
from napari_hueseg.io.slides import olympus_tiles
from napari_hueseg.io.slides.opening import list_scenes

Y, X = np.indices((150, 203))
#: No two corners or channels are alike, so any turn or swap shows.
RGB = np.dstack([250 - Y, 20 + X, 40 + (Y + X) // 4]).astype(np.uint8)
OTHER = np.ascontiguousarray(RGB[::-1, ::-1])
DYES = "".join(f'<Channel Name="{name}"/>' for name in ("DAPI", "EGFP", "Cy5"))


def planes(order, axis="C"):
    return [tile for i, c in enumerate(order) for tile in czi_tiles(RGB[..., c], 99, **{axis: i})]


FILES = {
    "zstd.czi": lambda p: write_czi(p, czi_tiles(RGB, 256), zstd=True),
    "deep zstd.czi": lambda p: write_czi(p, czi_tiles(RGB * np.uint16(256) + 99, 64), zstd=True),
    "tiles.czi": lambda p: write_czi(p, czi_tiles(RGB, 64, at=(-900, 70), overlap=6, T=3, Z=0)),
    "xr.czi": lambda p: write_czi(p, czi_tiles(RGB, 64, factors=(1, 2)), jpeg_xr=1),
    "deep.czi": lambda p: write_czi(p, czi_tiles(RGB * np.uint16(257), 64)),
    "bgr planes.czi": lambda p: write_czi(
        p,
        planes([2, 1, 0]),
        channels="".join(
            f"<Channel><Color>#FF{c}</Color></Channel>" for c in ("0000FF", "00FF00", "FF0000")
        ),
    ),
    "a.lif": lambda p: write_lif(p, {"Image001": RGB}),
    "deep.lif": lambda p: write_lif(p, {"Image001": RGB * np.uint16(257)}),
    "a.nd2": lambda p: write_nd2(p, {"": RGB}),
    "packed.nd2": lambda p: write_nd2(p, {"": RGB * np.uint16(257)}, packed=True),
    "a.vsi": lambda p: write_vsi(p, {"Overview": OTHER[:60], "20x_BF_01": RGB}),
    "raw.vsi": lambda p: write_vsi(p, {"scan": RGB}, raw="rgb"),
    "bgr.vsi": lambda p: write_vsi(p, {"scan": RGB}, raw="bgr"),
    "a.dcm": lambda p: write_dicom(p.parent, RGB, [p.name, "b.dcm"], 1),
    "a.scn": lambda p: write_scn(p, RGB),
}


def difference(level, expected):
    pixels = np.asarray(level)[..., :3]
    assert pixels.shape == expected.shape
    return np.abs(pixels / (np.iinfo(pixels.dtype).max / 255) - expected).mean()


@pytest.mark.parametrize("name", FILES)
def test_colours_windows_and_pixel_size(tmp_path, name):
    (folder := tmp_path / "Łódź 1").mkdir()
    FILES[name](folder / name)
    slide = pickle.loads(pickle.dumps(hs.open_image(folder / name)))
    assert difference(slide.levels[0], RGB) < 1
    assert difference(slide.levels[0][31:140, 70:199], RGB[31:140, 70:199]) < 1
    assert slide.pixel_size == 0.5
    assert list_scenes(folder / name) == []


SEVERAL = {
    "a.czi": lambda p: write_czi(  # the second lies over a corner of the first
        p, czi_tiles(RGB, 64) + czi_tiles(OTHER, 64, at=(99, 99), S=1), scenes=("femur", "tibia")
    ),
    "a.lif": lambda p: write_lif(p, {"femur": RGB, "Overview 1": RGB, "tibia": OTHER}),
    "a.nd2": lambda p: write_nd2(p, {"femur": RGB, "tibia": OTHER}),
    "a.vsi": lambda p: write_vsi(p, {"Overview": RGB[:60], "femur": RGB, "tibia": OTHER}),
}


@pytest.mark.parametrize("name", SEVERAL)
def test_each_scene_opens_by_itself(tmp_path, name):
    path = SEVERAL[name](tmp_path / name)
    assert list_scenes(path) == ["femur", "tibia"]
    assert difference(hs.open_image(path, "femur").levels[0], RGB) < 1
    assert difference(hs.open_image(path, 1).levels[0], OTHER) < 1


def test_a_small_nameless_czi_scene_is_a_section(tmp_path):
    tiles = czi_tiles(RGB[:128, :128], 64) + czi_tiles(OTHER[:32, :32], 64, at=(500, 0), S=1)
    assert len(list_scenes(write_czi(tmp_path / "a.czi", tiles))) == 2


def halved(write):
    def cut(path):
        path.write_bytes(write(path).read_bytes()[: path.stat().st_size // 2])

    return cut


def without_pixels(path):
    FILES["a.vsi"](path)
    path.with_name(f"_{path.stem}_").rename(path.with_name("elsewhere"))


PLANAR = np.moveaxis(RGB, 2, 0)
FLUORESCENCE = {
    "a.czi": (lambda p: write_czi(p, planes(range(3)), channels=DYES), ["DAPI", "EGFP", "Cy5"]),
    "a.lif": (lambda p: write_lif(p, {"a": PLANAR}), ["Blue", "Green", "Red"]),
    "a.nd2": (lambda p: write_nd2(p, {"": RGB}, dyes=("1", "2", "3")), ["1", "2", "3"]),
}


@pytest.mark.parametrize("name", FLUORESCENCE)
def test_fluorescence_has_named_channels(tmp_path, name):
    write, names = FLUORESCENCE[name]
    slide = pickle.loads(pickle.dumps(hs.open_image(write(tmp_path / name))))
    assert ([channel.name for channel in slide.channels], slide.pixel_size) == (names, 0.5)
    np.testing.assert_array_equal(
        [c.levels[0][9:, 20:] for c in slide.channels], PLANAR[:, 9:, 20:]
    )
    assert slide.levels[0][9:, 20:].shape == RGB[9:, 20:].shape


BAD = {
    "stack.ndpi": (lambda p: write_ndpi(p, RGB, depths=(-9, 0, 9)), "3 focal planes"),
    "dye.ndpi": (lambda p: write_ndpi(p, RGB, dye="FITC"), "fluorescence"),
    "stack.czi": (lambda p: write_czi(p, planes(range(3), "Z")), "3 focal planes"),
    "cut.czi": (halved(FILES["tiles.czi"]), "damaged"),
    "cut.lif": (halved(FILES["a.lif"]), "truncated"),
    "cut.nd2": (halved(FILES["a.nd2"]), ""),
    "alone.vsi": (without_pixels, "_alone_"),
}


@pytest.mark.parametrize("name", BAD)
def test_other_files_are_refused_with_the_cause(tmp_path, name):
    write, cause = BAD[name]
    write(tmp_path / name)
    with pytest.raises(hs.HuesegError, match=f"{name}.*{cause}"):
        hs.open_image(tmp_path / name)


def test_an_nd2_that_is_not_calibrated_has_no_pixel_size(tmp_path):
    assert hs.open_image(write_nd2(tmp_path / "a.nd2", {"": RGB}, size=None)).pixel_size is None


@pytest.mark.parametrize("factors", [(1, 2, 4), (1, 3, 9)])
def test_a_czi_pyramid_is_read_from_its_own_tiles(tmp_path, factors):
    tiles = czi_tiles(RGB, 32) + czi_tiles(OTHER, 32, factors=factors[1:])
    levels = hs.open_image(write_czi(tmp_path / "a.czi", tiles, jpeg_xr=1)).levels
    assert len(levels) == 3
    for level, factor in zip(levels[1:], factors[1:], strict=True):
        assert level.shape == (round(150 / factor), round(203 / factor), 3)
        assert difference(level, OTHER[::factor, ::factor][: len(level), : level.shape[1]]) < 1
        np.testing.assert_array_equal(level[5:, 7:], level[...][5:, 7:])


def test_a_czi_level_has_no_hole_where_rounding_makes_a_tile_coarser(tmp_path):
    flat = np.full((60, 60, 3), 200, np.uint8)
    coarse = [(0, 0, 2, flat[:30, :30], {}), (0, 60, 2.1, flat[:30, :30], {})]
    path = write_czi(tmp_path / "a.czi", [(0, 0, 1, np.tile(flat, (1, 2, 1)), {}), *coarse])
    _, level = hs.open_image(path).levels
    assert (level[...] == 200).all()


def test_a_vsi_has_its_pyramid(tmp_path):
    levels = hs.open_image(FILES["a.vsi"](tmp_path / "a.vsi")).levels
    assert difference(levels[1][:75, :101], RGB[::2, ::2][:75, :101]) < 1


def test_an_ndpi_opens(tmp_path):
    slide = hs.open_image(write_ndpi(tmp_path / "a.ndpi", RGB[:128, :192]))
    assert difference(slide.levels[0], RGB[:128, :192]) < 1
    assert slide.pixel_size == 0.5


@pytest.mark.parametrize("skipped", [[(0, 1), (2, 3)], [(1, 1)]])
def test_what_a_vsi_has_not_scanned_is_transparent(tmp_path, skipped):
    path = write_vsi(tmp_path / "a.vsi", {"femur": RGB, "tibia": OTHER}, skipped=skipped)
    full, half = hs.open_image(path, "tibia").levels
    scanned = np.logical_and.reduce([(y != Y // 64) | (x != X // 64) for y, x in skipped])
    np.testing.assert_array_equal(full[9:, 30:, 3] > 0, scanned[9:, 30:])
    np.testing.assert_array_equal(half[9:75, 30:101, 3] > 0, scanned[18:150:2, 60:202:2])
    assert difference(full[:64, :64], OTHER[:64, :64]) < 1


def test_a_damaged_vsi_tile_is_an_ordinary_error(tmp_path):
    path = FILES["a.vsi"](tmp_path / "a.vsi")
    for file in tmp_path.rglob("*.ets"):
        file.write_bytes(file.read_bytes().replace(b"\xff\xd8\xff", bytes(3), 1))
    with pytest.raises(hs.HuesegError, match=r"a\.vsi.*damaged"):
        np.asarray(hs.open_image(path).levels[0])


def test_slideio_reads_a_vsi_scene_whose_tiles_are_not_known(tmp_path, monkeypatch):
    monkeypatch.setattr(olympus_tiles.Tiles, "fit", lambda *_: False)
    slide = hs.open_image(FILES["a.vsi"](tmp_path / "a.vsi"))
    assert difference(slide.levels[0][31:140, 70:199], RGB[31:140, 70:199]) < 1


def test_what_a_czi_has_not_scanned_is_transparent(tmp_path):
    tiles = czi_tiles(RGB, 64, at=(500, -300), factors=(1, 2))
    del tiles[1]
    full, half = hs.open_image(write_czi(tmp_path / "a.czi", tiles)).levels
    expected = np.full(RGB.shape[:2], 255)
    expected[:64, 64:128] = 0
    np.testing.assert_array_equal(full[20:, 30:, 3], expected[20:, 30:])
    np.testing.assert_array_equal(half[:, :, 3], expected[::2, ::2])


def test_a_czi_tile_shows_only_its_valid_pixels(tmp_path):
    valid = np.ones(RGB.shape[:2], bool)
    valid[:, :30] = valid[100:, 150:] = False
    tiles = [(0, 0, 1, OTHER[:, :99], {}), (0, 0, 1, RGB, {}, valid)]
    (level,) = hs.open_image(write_czi(tmp_path / "a.czi", tiles)).levels
    np.testing.assert_array_equal(level[:, :30, :3], OTHER[:, :30])
    np.testing.assert_array_equal(level[:100, 30:, :3], RGB[:100, 30:])
    np.testing.assert_array_equal(level[:, :, 3] == 0, (Y >= 100) & (X >= 150))


def test_a_vsi_names_the_python_that_slideio_needs(tmp_path, monkeypatch):
    path = FILES["a.vsi"](tmp_path / "a.vsi")
    monkeypatch.setattr(sys, "version_info", (3, 15, 0))
    monkeypatch.setitem(sys.modules, "slideio", None)
    with pytest.raises(hs.HuesegError, match=r"a\.vsi.*slideio.*Python 3\.14"):
        hs.open_image(path)


def test_a_czi_of_ten_gigapixels_is_read_by_windows(tmp_path):
    tiles = czi_tiles(RGB, 256) + czi_tiles(OTHER, 256, at=(10**5, 10**5))
    path = write_czi(tmp_path / "a.czi", tiles, jpeg_xr=1)
    tracemalloc.start()
    corner = hs.open_image(path).levels[0][10**5 :, 10**5 :]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert difference(corner, OTHER) == 0
    assert peak < 50e6


def test_without_the_extra_each_format_names_it(tmp_path):
    names = ["a.czi", "a.dcm", "a.lif", "a.nd2", "a.ndpi", "a.vsi"]
    for name in names:
        (tmp_path / name).write_bytes(b"pixels")
    code = """
import sys
sys.modules |= dict.fromkeys(["liffile", "nd2", "openslide", "pydicom", "czifile", "slideio"])
import napari_hueseg as hs
from napari_hueseg.io.slides.opening import find_slides
for path in find_slides(sys.argv[1]):
    try:
        hs.open_image(path)
    except hs.HuesegError as error:
        print(error)
"""
    run = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True)
    for name, line in zip(names, run.stdout.splitlines(), strict=True):
        assert name in line
        assert "[slides] extra" in line

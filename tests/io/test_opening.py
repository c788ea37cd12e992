import pickle
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from scenes import GREEN, RED, WHITE, corrupt_a_tile, stripes, write_slide

import napari_hueseg as hs
from napari_hueseg.io import tiff, vendor

RGB = stripes([GREEN, RED, WHITE], [32, 48, 80], height=96, noise=0)[0]
RGB[:32, :32] = 0
DEEP, PLANAR = RGB.astype(np.uint16) * 257, np.moveaxis(RGB, 2, 0)
PICTURE = Image.fromarray(RGB)


def turned(path):
    exif = Image.Exif()
    exif[274] = 6
    PICTURE.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)


def write_zarr(path, data, axes, names=()):
    root = zarr.open_group(path, mode="w", zarr_format=2)
    root.attrs["bioformats2raw.layout"] = 3
    group = root.create_group("0")
    group.create_array("0", data=data)
    scale = [{"type": "scale", "scale": [500.0] * len(axes)}]
    group.attrs["omero"] = {"channels": [{"label": name} for name in names]}
    group.attrs["multiscales"] = [
        {
            "axes": [{"name": axis, "unit": "nanometer"} for axis in axes],
            "datasets": [{"path": "0", "coordinateTransformations": scale}],
        }
    ]


def tif(data, **options):
    return lambda path: tifffile.imwrite(path, data, **options)


def channels(data, *names):
    return tif(
        data,
        photometric="minisblack",
        ome=True,
        metadata={"axes": "CYX", "Channel": {"Name": names}},
    )


FILES = {
    "plain.png": PICTURE.save,
    "Fémur 1.PNG": PICTURE.save,
    "palette.png": PICTURE.quantize(4).save,
    "palette.gif": PICTURE.quantize(4).save,
    "palette.tif": PICTURE.quantize(4).save,
    "cmyk.jpg": PICTURE.convert("CMYK").save,
    "cmyk.tif": PICTURE.convert("CMYK").save,
    "ycbcr.tif": lambda path: PICTURE.convert("YCbCr").save(path, compression="tiff_lzw"),
    "jpeg tiles.tif": tif(RGB, compression="jpeg", tile=(32, 32)),
    "planar.tif": tif(PLANAR, photometric="rgb", planarconfig="separate"),
    "planar tiles.tif": tif(PLANAR, photometric="rgb", planarconfig="separate", tile=(64, 64)),
    "strips.tif": tif(RGB, compression="lzw", predictor=True, rowsperstrip=7),
    "deep.tif": tif(DEEP, byteorder=">"),
    "deep.png": lambda path: path.write_bytes(imagecodecs.png_encode(DEEP)),
    "premultiplied.tif": tif(np.dstack([DEEP // 2, DEEP[..., 0] * 0 + 32768]), extrasamples=[1]),
    "turned.jpg": turned,
    "turned.tif": turned,
    "bgr.ome.tif": channels(PLANAR[::-1], "Blue", "Green", "Red"),
    "composite.tif": tif(PLANAR, imagej=True, metadata={"axes": "CYX", "mode": "composite"}),
    "slide.ome.zarr": lambda path: write_zarr(path, PLANAR[None, :, None], "tczyx"),
}


@pytest.mark.parametrize("name", FILES)
def test_files_open_as_a_viewer_shows_them(tmp_path, name):
    FILES[name](tmp_path / name)
    pixels = np.asarray(hs.open_image(tmp_path / name).levels[0])[..., :3]
    assert pixels.shape == RGB.shape
    assert np.abs(pixels / (np.iinfo(pixels.dtype).max / 255) - RGB).mean() < 2


def test_twelve_bits_in_a_png_are_kept(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(DEEP >> 4))
    np.testing.assert_array_equal(hs.open_image(tmp_path / "a.png").levels[0], DEEP >> 4)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"resolution": (20000, 20000), "resolutionunit": "centimeter"}, 0.5),
        ({"resolution": (50800, 50800), "resolutionunit": "inch"}, 0.5),
        ({"resolution": (40000, 20000), "resolutionunit": "centimeter"}, (0.5, 0.25)),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
        ({"resolution": (20000, 20000), "resolutionunit": "none"}, None),
        ({"resolution": (2, 2), "imagej": True, "metadata": {"unit": "um"}}, 0.5),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}}, 0.5),
        ({"description": "Aperio Image Library v1\n160x96|MPP = 0.499", "metadata": None}, 0.499),
    ],
)
def test_pixel_size(tmp_path, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", RGB, **options)
    assert hs.open_image(tmp_path / "a.tif").pixel_size == expected


def test_pixel_size_of_ome_zarr(tmp_path):
    write_zarr(tmp_path / "a.zarr", PLANAR, "cyx")
    assert hs.open_image(tmp_path / "a.zarr").pixel_size == 0.5


@pytest.mark.parametrize(
    "options", [{"tile": (64, 32)}, {}, {"compression": "zlib", "rowsperstrip": 1}]
)
def test_a_large_tiff_is_read_by_windows(tmp_path, monkeypatch, section, options):
    monkeypatch.setattr(tiff, "EAGER_PIXELS", 5000)
    tifffile.imwrite(tmp_path / "a.tif", section.image, **options)
    level = pickle.loads(pickle.dumps(hs.open_image(tmp_path / "a.tif").levels[0]))
    assert not isinstance(level, np.ndarray)
    np.testing.assert_array_equal(level[33:301, 70:499], section.image[33:301, 70:499])


def test_openslide_and_tifffile_see_the_same_pyramid(tmp_path, section):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for step in (1, 2, 5):
            file.write(
                section.image[::step, ::step], tile=(64, 64), subfiletype=step > 1, metadata=None
            )
    ours = hs.open_image(tmp_path / "a.tif").levels
    theirs = vendor.scenes(tmp_path / "a.tif")[0].levels()
    np.testing.assert_array_equal(theirs[1][9:200, 31:][..., :3], ours[1][9:200, 31:])
    np.testing.assert_array_equal(theirs[2][9:50, 31:], theirs[2][...][9:50, 31:])


def test_tiles_that_were_not_scanned_are_transparent(tmp_path):
    tiles = iter([RGB[:32, 64:96], None])
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(32, 64, 3), dtype="u1", tile=(32, 32))
    assert hs.open_image(tmp_path / "a.tif").levels[0][0, [0, 40], 3].tolist() == [255, 0]


def huge_png(path):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 60000, 60000, 8, 2, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(9))))


def huge_tiff(side):
    def write(path):
        tifffile.imwrite(path, RGB, tile=(32, 32), metadata=None)
        with tifffile.TiffFile(path, mode="r+") as file:
            for tag in ("ImageWidth", "ImageLength"):
                file.pages[0].tags[tag].overwrite(side)

    return write


def truncated(write):
    def cut(path):
        write(path)
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])

    return cut


def two_scenes(path):
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(RGB)
        file.write(RGB[10:])


BAD = {
    "two.ome.tif": (channels(PLANAR[:2], "a", "b"), "2 separate channels"),
    "five.ome.tif": (channels(np.r_[PLANAR, PLANAR[:2]], *"vwxyz"), "5 separate channels"),
    "dapi.ome.tif": (channels(PLANAR, "DAPI", "FITC", "Cy5"), "DAPI.*fluorescence"),
    "dapi.zarr": (lambda path: write_zarr(path, PLANAR[:2], "cyx", ["DAPI", "GFP"]), "DAPI"),
    "stack.tif": (tif(np.stack([RGB] * 4), imagej=True, metadata={"axes": "ZYXS"}), "4 z slices"),
    "scenes.ome.tif": (two_scenes, "2 separate images"),
    "huge.png": (huge_png, "past the limit"),
    "huge.tif": (huge_tiff(10**6), "past the limit"),
    "hollow.tif": (huge_tiff(10**5), "truncated"),
    "cut.tif": (truncated(tif(RGB, tile=(32, 32))), "truncated"),
    "cut.png": (truncated(PICTURE.save), "truncated"),
    "empty.jpg": (lambda path: path.touch(), "empty"),
    "text.dcm": (lambda path: path.write_text("text"), "damaged"),
    "notes.txt": (lambda path: path.write_text("text"), "type is not one of"),
    "folder": (lambda path: path.mkdir(), "folder"),
    "missing.svs": (lambda path: None, "no such file"),
}


@pytest.mark.parametrize("name", BAD)
def test_other_files_get_a_message_that_names_file_and_cause(tmp_path, name):
    write, cause = BAD[name]
    write(tmp_path / name)
    with pytest.raises(hs.HuesegError, match=f"{name}.*{cause}"):
        hs.open_image(tmp_path / name)


def test_a_corrupt_tile_names_its_file(tmp_path, section):
    slide = hs.open_image(corrupt_a_tile(write_slide(tmp_path / "bad.ome.tif", section.image)))
    with pytest.raises(hs.HuesegError, match=r"bad\.ome\.tif"):
        hs.segment(slide.levels[0])

import os
import pickle
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image, ImageOps
from scenes import GREEN, RED, WHITE, corrupt_a_tile, stripes, write_slide

import napari_hueseg as hs
from napari_hueseg.io.slides import layout, tiff, vendor

RGB = stripes([GREEN, RED, WHITE], [32, 48, 80], height=96, noise=0)[0]
RGB[:32, :32] = 0
DEEP, PLANAR = RGB.astype(np.uint16) * 257, np.moveaxis(RGB, 2, 0)
PICTURE = Image.fromarray(RGB)
RAMP, BLUE_TO_RED = np.arange(256, dtype=np.uint8), np.eye(3, dtype=np.uint8)[::-1]
APERIO = {"description": "Aperio Image Library\n160x96|AppMag=20|MPP=0,5", "metadata": None}


def turned(path):
    exif = Image.Exif()
    exif[274] = 6
    PICTURE.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)


def write_zarr(path, data, axes, names=()):
    root = zarr.open_group(path, mode="w", zarr_format=2)
    root.attrs["bioformats2raw.layout"] = 3
    group = root.create_group("0")
    group["0"] = data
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


def channels(data, *names, **fields):
    described = {"axes": "CYX", "Channel": {"Name": names} | fields if names else fields}
    return tif(data, photometric="minisblack", kind="ome", metadata=described)


def imagej(data, **metadata):
    return tif(data, kind="imagej", metadata=metadata)


def with_second_page(subfiletype=0, **options):
    def write(path):
        with tifffile.TiffWriter(path) as file:
            file.write(RGB, **{"metadata": None} | options)
            file.write(RGB[:90, :70], subfiletype=subfiletype, metadata=None)

    return write


def akoya(pages, names=("",)):
    def write(path):
        options = {"software": "PerkinElmer-QPI", "metadata": None}
        with tifffile.TiffWriter(path) as file:
            for page, name in zip(pages, names, strict=True):
                text = f"<PerkinElmer-QPI-ImageDescription><Name>{name}</Name>"
                file.write(page, tile=(32, 32), description=text, **options)
            file.write(RGB[::4, ::4], **options)
            file.write(RGB[::-1, 9:], **options)

    return write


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
    "composite.tif": tif(PLANAR, kind="imagej", metadata={"axes": "CYX", "mode": "composite"}),
    "brightfield.ome.tif": channels(PLANAR, *["TL Brightfield"] * 3),
    "mislabelled.ome.tif": channels(PLANAR, *["BF"] * 3, IlluminationType=["Epifluorescence"] * 3),
    "reduced page.tif": with_second_page(subfiletype=1),
    "label page.svs": with_second_page(description="Aperio Image Library"),
    "numbered.ome.tif": channels(PLANAR, *(f"c:{i}/3 - gfp mouse 488.czi #1" for i in "123")),
    "colours.ome.tif": channels(PLANAR[[1, 2, 0]], Color=[0x00FF00FF, 0x0000FFFF, -16776961]),
    "rgba planes.ome.tif": channels(np.r_[PLANAR, PLANAR[:1]], "R", "G", "B", "Alpha"),
    "rgb stack.tif": imagej(PLANAR[::-1], axes="ZYX", Labels=["Blue", "Green", "Red"]),
    "luts.tif": imagej(PLANAR[::-1], axes="CYX", LUTs=[RAMP * c[:, None] for c in BLUE_TO_RED]),
    "bgr.zarr": lambda path: write_zarr(
        path, PLANAR[::-1], "cyx", ["HE blue", "HE green", "HE red"]
    ),
    "a.qptiff": akoya([RGB]),
    "ycbcr 2000.svs": tif(
        np.asarray(PICTURE.convert("YCbCr")),
        compression=33003,
        compressionargs={"mct": False},
        tile=(32, 32),
        **APERIO,
    ),
    "rgb 2000.svs": tif(RGB, compression=33005, tile=(32, 32), **APERIO),
    "progressive.jpg": lambda path: PICTURE.save(path, progressive=True),
    "padded.jpg": lambda path: path.write_bytes(imagecodecs.jpeg8_encode(RGB) + b"camera's notes"),
    "a.bmp": PICTURE.save,
    "really a png.tif": lambda path: PICTURE.save(path, "PNG"),
    "really a tiff.jpg": tif(DEEP),
    "spare sample.tif": tif(np.dstack([RGB, RGB[..., 0]]), photometric="rgb", extrasamples=[0]),
    "a.webp": lambda path: PICTURE.save(path, lossless=True),
    "a.jp2": PICTURE.save,
    "slide.ome.zarr": lambda path: write_zarr(path, PLANAR[None, :, None], "tczyx"),
}


@pytest.mark.parametrize("name", FILES)
def test_files_open_as_a_viewer_shows_them(tmp_path, name):
    FILES[name](tmp_path / name)
    pixels = np.asarray(hs.open_image(tmp_path / name).levels[0])[..., :3]
    assert pixels.shape == RGB.shape
    assert np.abs(pixels / (np.iinfo(pixels.dtype).max / 255) - RGB).mean() < 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_keeps_all_bits(tmp_path, monkeypatch, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    PICTURE.save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as picture:
        shown = np.asarray(ImageOps.exif_transpose(picture)) * np.uint16(16)
    tag = [(274, "H", 1, orientation)]
    size = {"resolution": (40000, 20000), "resolutionunit": "centimeter"}
    tifffile.imwrite(tmp_path / "a.tif", RGB * np.uint16(16), tile=(32, 32), extratags=tag, **size)
    np.testing.assert_array_equal(hs.open_image(tmp_path / "a.tif").levels[0], shown)
    monkeypatch.setattr(tiff, "EAGER_PIXELS", 5000)
    slide = pickle.loads(pickle.dumps(hs.open_image(tmp_path / "a.tif")))
    np.testing.assert_array_equal(slide.levels[0][3:70, 20:90], shown[3:70, 20:90])
    assert slide.pixel_size == ((0.25, 0.5) if orientation > 4 else (0.5, 0.25))


def test_twelve_bits_in_a_png_are_kept(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(DEEP >> 4))
    np.testing.assert_array_equal(hs.open_image(tmp_path / "a.png").levels[0], DEEP >> 4)


def in_imagej(unit, per_unit=2):
    text = f"ImageJ=1.54f\nunit={unit}\n".encode("latin-1")
    return {
        "resolution": (per_unit,) * 2,
        "resolutionunit": 1,
        "description": text,
        "metadata": None,
    }


IN_MICROMETRES_ACROSS = {"PhysicalSizeX": 0.5, "PhysicalSizeXUnit": "µm"}


def in_ome(size, unit="µm"):
    sizes = {f"PhysicalSize{axis}": size for axis in "XY"}
    return {"kind": "ome", "metadata": sizes | {f"{key}Unit": unit for key in sizes}}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"resolution": (20000, 20000), "resolutionunit": "centimeter"}, 0.5),
        ({"resolution": (50800, 50800), "resolutionunit": "inch"}, 0.5),
        ({"resolution": (40000, 20000), "resolutionunit": "centimeter"}, (0.5, 0.25)),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
        ({"resolution": (20000, 20000), "resolutionunit": "none"}, None),
        ({"resolution": (2, 2), "kind": "imagej", "metadata": {"unit": "um"}}, 0.5),
        ({"kind": "ome", "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}}, 0.5),
        ({"description": "Aperio Image Library v1\n160x96|MPP = 0.499", "metadata": None}, 0.499),
        (APERIO, 0.5),
        *((in_imagej(u), 0.5) for u in ("micrometers", "Microns", "micrometre", "µm", "\\u00B5m")),
        (in_imagej("mm", 2000), 0.5),
        (in_imagej("pixel"), None),
        (in_imagej("cm", 200), 50),
        (in_imagej("cm", 300 / 2.54), None),
        (in_imagej("inch", 96), None),
        (in_imagej("micron", 300 / 25400), None),
        (in_ome(500, "nm"), 0.5),
        (in_ome(50), 50),
        (in_ome(84.67), None),
        (in_ome(1 / 600, "in"), None),
        (in_ome(0.3528, "mm"), None),
        (in_ome(-1), None),
        ({"kind": "ome", "metadata": in_ome(500, "nm")["metadata"] | IN_MICROMETRES_ACROSS}, 0.5),
        ({"resolution": (500, 500), "resolutionunit": "inch"}, None),
    ],
)
def test_pixel_size(tmp_path, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", RGB, **options)
    assert hs.open_image(tmp_path / "a.tif").pixel_size == expected


def test_pixel_size_of_a_keyence_tiff(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB, resolution=(96, 96))
    bits = np.float64(377.44).view(np.int64)
    with (tmp_path / "a.tif").open("ab") as file:
        file.write(b'<Image><Calibration Type="System.Double">%d</Calibration></Image>' % bits)
    assert hs.open_image(tmp_path / "a.tif").pixel_size == 0.37744


@pytest.mark.parametrize(
    ("page", "metres", "expected"), [(0, 5e-7, 0.5), (1, 5e-7, 0.5), (0, 1.0, None)]
)
def test_an_olympus_camera_s_picture_with_its_thumbnail(tmp_path, page, metres, expected):
    path = tmp_path / "a.tif"
    with tifffile.TiffWriter(path) as file:
        for index, pixels in enumerate([RGB, RGB[::8, ::8]]):
            file.write(pixels, metadata=None, extratags=[(33560, "I", 1, 8)] * (index == page))
    start = path.stat().st_size
    header = struct.pack("<4s6xhhhhh6x32sh", b"SIS0", 0, 12, 1, 0, 120, b"field", 1)
    entry = struct.pack("<hhI", 1, 1, start + len(header) + 8)
    with path.open("ab") as file:
        file.write(header + entry + struct.pack("<10xhdd8xd68x", 0, metres, metres, 10))
    with tifffile.TiffFile(path) as file:
        place = file.pages[page].tags[33560].offset + 8
    with path.open("r+b") as file:
        file.seek(place)
        file.write(struct.pack("<I", start))
    slide = hs.open_image(path)
    assert (slide.levels[0].shape, slide.pixel_size) == (RGB.shape, expected)


@pytest.mark.parametrize("axes", ["cyx", "tczyx"])
@pytest.mark.parametrize("in_sequence", [False, True])
def test_ome_zarr_with_coordinate_systems(tmp_path, axes, in_sequence):
    root = zarr.open_group(tmp_path / "a.zarr", mode="w")
    root["0"] = PLANAR if axes == "cyx" else PLANAR[None, :, None]
    step = {"type": "scale", "scale": [0.5] * len(axes)}
    step = {"type": "sequence", "transformations": [step]} if in_sequence else step
    level = {"path": "0", "coordinateTransformations": [step | {"output": {"name": "stage"}}]}
    systems = [
        {"name": name, "axes": [{"name": axis, "unit": unit} for axis in axes]}
        for name, unit in (("atlas", "millimeter"), ("stage", "micrometer"))
    ]
    multiscale = {"coordinateSystems": systems, "datasets": [level]}
    root.attrs["ome"] = {"version": "0.6", "multiscales": [multiscale]}
    slide = hs.open_image(tmp_path / "a.zarr")
    np.testing.assert_array_equal(slide.levels[0], RGB)
    assert slide.pixel_size == 0.5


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


def sparse(stored, side=3, **options):
    """A TIFF of 512-pixel tiles, of which only some hold pixels."""
    packed = zlib.compress(np.resize(RGB, (512, 512, 3)).tobytes())
    tiles = (packed if index in stored else b"" for index in range(side**2))
    layout = {"shape": (512 * side, 512 * side, 3), "tile": (512, 512), "compression": "zlib"}
    return lambda path: tifffile.imwrite(path, tiles, dtype="u1", **layout, **options)


def test_a_sparse_tiff_starts_where_openslide_and_qupath_start_it(tmp_path):
    sparse([5, 7])(tmp_path / "a.tif")
    ours = hs.open_image(tmp_path / "a.tif").levels[0]
    np.testing.assert_array_equal(ours, vendor.scenes(tmp_path / "a.tif")[0].levels()[0])
    assert ours.shape == (1024, 1024, 4)
    sparse([5, 7], kind="ome")(tmp_path / "a.ome.tif")  # which QuPath reads with Bio-Formats
    assert hs.open_image(tmp_path / "a.ome.tif").levels[0].shape == (1536, 1536, 4)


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
    with tifffile.TiffWriter(path, kind="ome") as file:
        file.write(RGB)
        file.write(RGB[10:])


FLUORESCENCE = {
    "two.ome.tif": (channels(PLANAR[:2], "a", "b"), ["a", "b"]),
    "five.ome.tif": (channels(np.r_[PLANAR, PLANAR[:2]], *"vwxyz"), [*"vwxyz"]),
    "dapi.ome.tif": (channels(PLANAR, "DAPI", "FITC", "Cy5"), ["DAPI", "FITC", "Cy5"]),
    "dapi.zarr": (lambda p: write_zarr(p, PLANAR[:2], "cyx", ["DAPI", "GFP"]), ["DAPI", "GFP"]),
    "lasers.ome.tif": (channels(PLANAR, "405", "488", "561"), ["405", "488", "561"]),
    "dyes.ome.tif": (channels(PLANAR, "Texas Red", "GFP green", "blue"), None),
    "cycles.ome.tif": (channels(PLANAR, "DAPI 1", "DAPI 2", "DAPI 3"), None),
    "lit.ome.tif": (channels(PLANAR, IlluminationType=["Epifluorescence"] * 3), None),
    "cmy.ome.tif": (channels(PLANAR, Color=[0x00FFFFFF, -16711681, -65281]), None),
    "dapi.tif": (imagej(PLANAR, axes="CYX", Labels=["DAPI", "FITC", "Cy5"]), None),
    "nameless.tif": (imagej(PLANAR[:2], axes="CYX"), ["channel 1", "channel 2"]),
    "calcein.ome.tif": (channels(PLANAR[:1], "Calcein"), ["Calcein"]),
    "opal.qptiff": (akoya(PLANAR, ["Opal 1", "Opal 2", "Opal 3"]), None),
    "signed.ome.tif": (channels(PLANAR.astype("i2"), "", "", ""), None),
}


@pytest.mark.parametrize("name", FLUORESCENCE)
def test_fluorescence_opens_with_its_channels(tmp_path, name):
    write, names = FLUORESCENCE[name]
    write(tmp_path / name)
    slide = pickle.loads(pickle.dumps(hs.open_image(tmp_path / name)))
    assert slide.is_fluorescence
    assert names in (None, [channel.name for channel in slide.channels])
    for channel, plane in zip(slide.channels, PLANAR, strict=False):
        np.testing.assert_array_equal(channel.levels[0][5:, 9:], plane[5:, 9:])
    assert (slide.levels[0].shape, slide.levels[0].dtype) == (RGB.shape, np.uint8)
    with pytest.raises(hs.HuesegError, match="fluorescence channels"):
        slide.check_colour()


@pytest.mark.parametrize(
    ("names", "fields"), [(("Calcein", "Alizarin"), {}), ("ab", {"Color": [0x00FF00FF, -16776961]})]
)
def test_a_composite_shows_dim_channels_in_their_colours(tmp_path, names, fields):
    planes = np.zeros((2, 40, 60), np.uint16)
    planes[0, 10], planes[1, 20] = 900, 300
    channels(planes, *names, **fields)(tmp_path / "a.ome.tif")
    shown = hs.open_image(tmp_path / "a.ome.tif").levels[0][[0, 10, 20], 0]
    np.testing.assert_allclose(shown, [(0, 0, 0), (0, 255, 0), (255, 0, 0)], atol=1)


@pytest.mark.parametrize("eager", [5, 10**6])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None, "compression": "zlib"},
        {"kind": "imagej", "metadata": {"axes": "TZYXS"}},
        {"kind": "ome", "tile": (32, 32), "metadata": {"axes": "TZYXS"}},
    ],
)
def test_a_stack_of_colour_planes_opens(tmp_path, monkeypatch, options, eager):
    monkeypatch.setattr(tiff, "EAGER_PIXELS", eager)
    stack = np.stack([np.roll(RGB, 9 * step, 1) for step in range(6)]).reshape(2, 3, *RGB.shape)
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="rgb", **options)
    slide = hs.open_image(tmp_path / "a.tif")
    assert slide.shape == RGB.shape[:2]
    np.testing.assert_array_equal(np.reshape(slide.levels[0][...], stack.shape), stack)
    with pytest.raises(hs.HuesegError, match="stack of 6 planes"):
        slide.check_one_plane()


@pytest.mark.parametrize(("dtype", "bits"), [("u1", 8), ("u2", 16), ("u2", 12), ("?", 1)])
def test_a_tiff_in_which_white_is_zero(tmp_path, dtype, bits):
    stored = np.array([[0, 2**bits - 1]] * 8, dtype)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite", bitspersample=bits)
    slide = hs.open_image(tmp_path / "a.tif")
    assert slide.is_grey
    assert slide.levels[0][0].tolist() == [[max(2**bits - 1, 255)] * 3, [0] * 3]


BAD = {
    "one tag.tif": (
        tif(PLANAR, kind="imagej", truncate=True, metadata={"axes": "CYX"}),
        "first plane",
    ),
    "slices.tif": (imagej(PLANAR, axes="ZYX"), "3 focal planes"),
    "blank.tif": (sparse([]), "blank"),
    "nearly blank.tif": (sparse([0], side=390), "nearly blank"),
    "cut.jpg": (truncated(lambda path: PICTURE.save(path, quality=100)), "truncated"),
    "channel stack.tif": (imagej(np.stack([PLANAR[:2]] * 4), axes="ZCYX"), "4 focal planes"),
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


def test_an_image_that_is_decoded_whole_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "MAX_WHOLE_PIXELS", 96 * 160 - 1)
    monkeypatch.setattr(tiff, "EAGER_PIXELS", 5000)
    tifffile.imwrite(tmp_path / "one strip.tif", RGB, compression="zlib", rowsperstrip=96)
    for name in ("plain.png", "cmyk.tif"):
        FILES[name](tmp_path / name)
    for path in tmp_path.iterdir():
        with pytest.raises(hs.HuesegError, match="past the limit"):
            hs.open_image(path)


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps no time of a file's last change")
def test_a_file_that_is_overwritten_with_its_size_and_date_is_read_again(tmp_path):
    path, seen = tmp_path / "a.tif", []
    for value in (1, 2):
        changed = path.stat().st_ctime_ns if seen else 0
        tifffile.imwrite(path, np.full_like(RGB, value), tile=(32, 32))
        os.utime(path, (9, 9))
        while path.stat().st_ctime_ns == changed:  # a drive's clock moves in steps
            os.utime(path, (9, 9))
        seen.append(hs.open_image(path).levels[0][0, 0, 0])
    assert seen == [1, 2]


def test_a_corrupt_tile_names_its_file(tmp_path, section):
    slide = hs.open_image(corrupt_a_tile(write_slide(tmp_path / "bad.ome.tif", section.image)))
    with pytest.raises(hs.HuesegError, match=r"bad\.ome\.tif"):
        hs.segment(slide.levels[0])

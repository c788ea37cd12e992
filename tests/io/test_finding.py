import numpy as np
import pytest
import tifffile
from microscopes import write_dicom, write_vsi

import napari_hueseg as hs
from napari_hueseg.io.slides.opening import find_slides, list_scenes, one_per_slide, slide_files

IMAGE = np.random.default_rng(0).integers(0, 256, (70, 90, 3), np.uint8)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"\0\5\x16\7")


def found_in(folder):
    return [path.relative_to(folder).as_posix() for path in find_slides(folder)]


def test_each_slide_is_found_once_and_nothing_else(tmp_path):
    slides = ["B.TIF", "a.mrxs", "b.zarr", "c.vms", "d.vsi", "day 2/a.png", "dicom"]
    touch(tmp_path, "B.TIF", "a.mrxs", "a/preview.jpg", "b.zarr/0/a.png", "day 2/a.png", "c1.jpg")
    touch(tmp_path, "._B.TIF", ".hidden/a.png", "notes.txt", "README", "study-data/a.jpg")
    touch(tmp_path, "study/study.json", "study/a.png")
    touch(tmp_path, "old/measurements.csv", "old/records/a.json", "old/a.png")
    (tmp_path / "c.vms").write_text("[Virtual Microscope Specimen]\nImageFile=c1.jpg\n")
    write_vsi(tmp_path / "d.vsi", {"scan": IMAGE})
    touch(tmp_path, "_d_/preview.jpg")
    write_dicom(tmp_path / "dicom", IMAGE, ["1.dcm", "2.dcm"], 1)
    for name in ("labels.ome.tif", "labels.png", "labels.zarr"):
        hs.save_labels(tmp_path / name, IMAGE[..., 0])
    assert sorted(found_in(tmp_path)) == slides
    assert [file.name for file in slide_files(tmp_path / "a.mrxs")] == ["preview.jpg", "a.mrxs"]
    assert "frame_t.ets" in [file.name for file in slide_files(tmp_path / "d.vsi")]


def test_thumbnails_of_servers_and_programs_are_no_slides(tmp_path):
    slides = ["data/1/b.jpg", "leica/a.tif", "metadata/c.png", "qupath/data/day 1/d.tif"]
    touch(tmp_path, *slides, "@eaDir/a.tif/THUMB.jpg", "#recycle/a.tif", "$RECYCLE.BIN/a.tif")
    touch(tmp_path, "leica/MetaData/LeicaLogo.jpg", "leica/MetaData/a_Properties.xml")
    touch(tmp_path, "qupath/project.qpproj", "qupath/data/12/thumbnail.jpg")
    assert found_in(tmp_path) == slides


def write_set(folder, images, companion=None):
    """An OME-TIFF set. Each image has a file for each of red, green and blue, or one for all."""
    described, planes = "", {}
    for number, (name, files) in enumerate(images.items()):
        pixels = IMAGE + np.uint8(number)
        split = len(files) == 3
        planes |= dict(zip(files, np.moveaxis(pixels, 2, 0) if split else [pixels], strict=True))
        parts = [f'<Channel SamplesPerPixel="{3 // len(files)}"/>' for _ in files] + [
            f'<TiffData FirstC="{index}" IFD="0" PlaneCount="1">'
            f'<UUID FileName="{file}">urn:uuid:{file}</UUID></TiffData>'
            for index, file in enumerate(files)
        ]
        described += (
            f'<Image Name="{name}"><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="90" '
            'SizeY="70" SizeC="3" SizeZ="1" SizeT="1" PhysicalSizeX="2" PhysicalSizeY="2">'
            f"{''.join(parts)}</Pixels></Image>"
        )
    xml = (
        '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{}">{}</OME>'
    )
    if companion:
        (folder / companion).write_text(xml.format(companion, described))
        described = f'<BinaryOnly MetadataFile="{companion}" UUID="urn:uuid:{companion}"/>'
    for file, pixels in planes.items():
        tifffile.imwrite(
            folder / file, pixels, description=xml.format(file, described), metadata=None
        )


@pytest.mark.parametrize("companion", [None, "set.companion.ome"])
@pytest.mark.parametrize("parts", ["0", "012"])
def test_each_section_of_an_ome_tiff_set_is_found_once(tmp_path, parts, companion):
    images = {name: [f"{name}{part}.ome.tif" for part in parts] for name in "ab"}
    write_set(tmp_path, images, companion)
    assert found_in(tmp_path) == ["a0.ome.tif", "b0.ome.tif"]
    assert one_per_slide(sorted(tmp_path.glob("*.tif"))) == find_slides(tmp_path)
    for number, files in enumerate(images.values()):
        slide = hs.open_image(tmp_path / files[-1])
        np.testing.assert_array_equal(slide.levels[0], IMAGE + np.uint8(number))
        assert slide.pixel_size == 2
        named = [file.name for file in slide_files(tmp_path / files[0])]
        assert named == files + [companion] * bool(companion)


def test_a_set_with_a_missing_file(tmp_path):
    write_set(
        tmp_path, {"a": ["a.ome.tif"], "b": [f"{c}.ome.tif" for c in "bcd"], "e": ["e.ome.tif"]}
    )
    (tmp_path / "a.ome.tif").unlink()
    away = (tmp_path / "d.ome.tif").rename(tmp_path / "away")
    np.testing.assert_array_equal(hs.open_image(tmp_path / "e.ome.tif").levels[0], IMAGE + 2)
    with pytest.raises(hs.HuesegError, match="channel is missing"):
        hs.open_image(tmp_path / "b.ome.tif")
    away.rename(tmp_path / "d.ome.tif")
    np.testing.assert_array_equal(hs.open_image(tmp_path / "b.ome.tif").levels[0], IMAGE + 1)


def test_a_link_back_is_followed_once(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", IMAGE)
    try:
        (tmp_path / "again").symlink_to(tmp_path)
    except OSError:
        pytest.skip("this user cannot make links")
    assert found_in(tmp_path) == ["a.tif"]


@pytest.mark.parametrize("names", [["a.dcm", "b.DCM"], ["IM1", "IM2"], ["1.2.30", "1.2.31"]])
def test_a_dicom_slide_opens_from_its_folder_or_any_file(tmp_path, names):
    write_dicom(tmp_path, IMAGE, names, 1)
    touch(tmp_path, f"._{names[0]}", ".DS_Store")
    for path in (tmp_path, tmp_path / names[1]):
        np.testing.assert_array_equal(hs.open_image(path).levels[0][..., :3], IMAGE)
        assert [file.name for file in slide_files(path)] == names
    assert found_in(tmp_path) == names[:1]


def test_two_dicom_slides_in_a_folder(tmp_path):
    first = write_dicom(tmp_path / "scans", IMAGE, ["a.dcm", "c.dcm"], 1)
    second = write_dicom(tmp_path / "scans", IMAGE[::-1], ["b.dcm", "d.dcm"], 2)
    touch(first.parent, "._a.dcm")
    assert find_slides(tmp_path) == [first, second]
    assert one_per_slide([*sorted(first.parent.iterdir()), "x.tif", "./x.tif"])[:-1] == [
        first,
        second,
    ]
    assert [file.name for file in slide_files(second)] == ["b.dcm", "d.dcm"]
    assert list_scenes(first.parent) == ["a.dcm", "b.dcm"]
    pixels = hs.open_image(first.parent, "b.dcm").levels[0]
    np.testing.assert_array_equal(pixels[..., :3], IMAGE[::-1])


def test_labels_in_an_ome_zarr_are_not_among_its_pixels(tmp_path):
    touch(tmp_path, "a.zarr/0/0", "a.zarr/labels/classes/0")
    assert slide_files(tmp_path / "a.zarr") == [tmp_path / "a.zarr/0/0"]

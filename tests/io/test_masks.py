import numpy as np
import pytest
import tifffile
from PIL import Image

import napari_hueseg as hs
from napari_hueseg.io.labels.masks import read_if_mask, read_mask
from napari_hueseg.io.slides import tiff

LABELS = np.random.default_rng(0).integers(0, 4, (70, 90), np.uint8)
MASK = LABELS > 1


def with_palette(path):
    picture = Image.fromarray(LABELS)
    picture.putpalette([9, 9, 9, 255, 0, 0, 0, 255, 0, 0, 0, 255])
    picture.save(path)


def picture(values):
    return Image.fromarray(values).save


FILES = {
    "grey.png": (picture(LABELS), LABELS),
    "deep.png": (picture(LABELS * np.uint16(999)), LABELS * np.uint16(999)),
    "palette.png": (with_palette, LABELS),
    "palette.tif": (with_palette, LABELS),
    "bits.png": (picture(MASK), MASK),
    "bits.tif": (picture(MASK), MASK),
    "grey as colour.png": (picture(np.dstack([LABELS] * 3)), LABELS),
    "blue.png": (picture(MASK[..., None] * np.uint8([0, 0, 255])), 255 * MASK),
    "on glass.png": (picture(np.dstack([np.full_like(LABELS, 7), MASK])), 7 * MASK),
    "inverted table.tif": (lambda p: tifffile.imwrite(p, LABELS, photometric="miniswhite"), LABELS),
    "float.tif": (picture(LABELS.astype("f")), LABELS),
}


@pytest.mark.parametrize("name", FILES)
def test_values_are_as_stored(tmp_path, name):
    write, expected = FILES[name]
    write(tmp_path / name)
    mask = read_mask(tmp_path / name)
    assert mask.dtype.kind in "iu"
    np.testing.assert_array_equal(mask, expected)


def test_a_large_mask_is_lazy(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff, "EAGER_PIXELS", 5000)
    tifffile.imwrite(tmp_path / "a.tif", LABELS, tile=(32, 32))
    mask = read_mask(tmp_path / "a.tif")
    assert not isinstance(mask, np.ndarray)
    np.testing.assert_array_equal(mask[9:50, 20:], LABELS[9:50, 20:])


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.jpg", picture(LABELS), "PNG or a TIFF"),
        ("a.png", picture(np.dstack([LABELS, LABELS[::-1], LABELS])), "several colours"),
        ("a.tif", picture(LABELS / np.float32(3)), "fractions"),
        ("b.tif", lambda path: tifffile.imwrite(path, np.stack([LABELS] * 2)), "stack"),
    ],
)
def test_what_is_no_mask_is_refused(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(hs.HuesegError, match=f"{name}.*{cause}"):
        read_mask(tmp_path / name)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_mask_is_told_from_a_picture(tmp_path, name):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    for pixels, is_mask in ((ramp % 3, True), (ramp, False), (np.dstack([ramp % 3] * 3), False)):
        Image.fromarray(pixels).save(tmp_path / name)
        assert (read_if_mask(tmp_path / name) is not None) == is_mask
        assert hs.open_image(tmp_path / name).is_grey == (pixels.ndim == 2)
    hs.save_labels(tmp_path / name, ramp, ["bone"])
    levels, legend = read_if_mask(tmp_path / name)
    np.testing.assert_array_equal(levels[0], ramp)
    assert legend.names == ("bone",)

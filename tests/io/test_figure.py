import numpy as np
import pytest
from PIL import Image
from scenes import GREEN, RED, WHITE, stripes
from scipy import ndimage

import napari_hueseg as hs
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.io.figure import save_figure
from napari_hueseg.methods import compare

IMAGE = stripes([RED, GREEN, WHITE], [40, 60, 100], height=100)[0]


def boxes(figure, colour):
    """The (height, width) of each solid rectangle of a colour."""
    pieces = ndimage.label((figure == colour).all(axis=2))[0]
    found = (pieces[place] > 0 for place in ndimage.find_objects(pieces))
    return [part.shape for part in found if part.all() and min(part.shape) > 9]


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(
    ("size", "bar", "height"), [(None, 195, 390), ((8, 4), 195, 780), (10, 195, 390), (3, 260, 390)]
)
def test_panels_legend_and_scale_bar_are_to_scale(tmp_path, monkeypatch, size, bar, height, large):
    if large:
        monkeypatch.setattr(compare, "WHOLE_PIXELS", 1000)
    save_figure(tmp_path / "a.png", hs.compare(hs.Slide([IMAGE], size)))
    with Image.open(tmp_path / "a.png") as file:
        figure = np.array(file)
    assert boxes(figure, (0, 0, 0)) == [(12, bar)]
    panel, *_, swatch = boxes(figure, class_colours(3)[2])
    assert (panel, swatch) == ((height, 390), (33, 33))


@pytest.mark.parametrize("name", ["a.pdf", "a.tif", "a.JPG"])
@pytest.mark.parametrize("image", [np.stack([IMAGE, IMAGE]), IMAGE[:1, :1], IMAGE[..., 0] / 255])
def test_any_image_can_be_drawn_in_any_format(tmp_path, name, image):
    save_figure(tmp_path / name, hs.compare(image))
    assert (tmp_path / name).read_bytes()[:2] == {
        "a.pdf": b"%P",
        "a.tif": b"II",
        "a.JPG": b"\xff\xd8",
    }[name]

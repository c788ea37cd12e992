"""A border or fill takes no class, and what only looks like one keeps its own."""

import io

import dask.array as da
import numpy as np
import pytest
from PIL import Image
from scenes import GREEN, RED, WHITE, best_dice, stripes

import napari_hueseg as hs
from napari_hueseg.image import padding
from napari_hueseg.image.source import Source

FIELD, TRUTH = stripes([(90, 50, 130), GREEN, (230, 110, 120)], [70] * 3, height=200)
Y, X = np.indices(TRUTH.shape) - 100


def framed(image, level, widths=((30, 30), (30, 30))):
    return np.pad(image, (*widths, (0, 0)), constant_values=level)


def found(image):
    return padding.find_padding(Source.of(image))


def test_white_padding_does_not_take_a_class_from_the_tissue():
    tissue, truth = stripes([(190, 120, 170), (205, 150, 195)], [60, 60], noise=6)
    glass = stripes([(232, 230, 243)], [120], noise=1)[0]
    labels = hs.segment(np.hstack([tissue, glass, np.full((120, 300, 3), 255, np.uint8)])).labels
    assert np.mean(labels[:, :120] == truth + 1) > 0.97
    assert (labels[:, 122:] == 3).all()


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("widths", [((30, 30), (30, 30)), ((0, 0), (0, 300)), ((2, 0), (0, 0))])
def test_a_frame_changes_no_class_and_gets_label_0(method, level, widths):
    image = framed(FIELD, level, widths)
    result = hs.segment(image, method)
    np.testing.assert_array_equal(result.labels, np.pad(hs.segment(FIELD, method).labels, widths))
    np.testing.assert_array_equal(np.isnan(result.memberships[..., 0]), result.labels == 0)
    assert "left out" in result.notices[0]


def test_black_fill_may_have_any_outline(method):
    inside = np.hypot(Y, X) < 98
    labels = hs.segment(FIELD * inside[..., None], method).labels
    np.testing.assert_array_equal(labels > 0, inside)
    assert np.mean(labels[inside] == TRUTH[inside] + 1) > 0.99


def test_jpegs_ringing_goes_with_the_border():
    Image.fromarray(framed(FIELD, 0, ((61, 61), (61, 61)))).save(
        file := io.BytesIO(), "JPEG", quality=90
    )
    labels = hs.segment(np.array(Image.open(file))).labels
    assert np.mean(labels[61:-61, 61:-61] == TRUTH + 1) > 0.97
    assert np.mean(labels[:61] > 0) < 0.005


def test_dark_bone_beside_a_black_border_stays():
    image, truth = stripes([(25, 22, 20), RED, WHITE], [40] * 3)
    labels = hs.segment(framed(image, 0, ((200, 200), (200, 200)))).labels
    np.testing.assert_array_equal(labels, np.pad(truth + 1, 200))


@pytest.mark.parametrize(
    "image",
    [
        stripes([(0, 0, 0), RED, WHITE], [40] * 3)[0],
        np.where((np.hypot(Y, X) < 70)[..., None], FIELD, np.uint8(255)),
        framed(FIELD * (np.hypot(Y, X) > 20)[..., None], 0),
        framed(stripes([RED, GREEN], [40, 40], noise=0)[0], 0),
        np.hstack(
            [
                np.zeros((200, 3, 3), np.uint8),
                stripes([(0, 0, 0)], [99], 200, 1)[0].clip(0, 2),
                FIELD,
            ]
        ),
    ],
    ids=["noisy black", "even glass", "black inside too", "a drawing", "faintly noisy black"],
)
def test_what_is_not_padding(image):
    assert found(image) is None


def test_a_slide_is_judged_from_patches(monkeypatch):
    monkeypatch.setattr(padding, "_READ_WHOLE", 1000)
    image = np.tile(FIELD, (4, 4, 1))
    image[:300, :400] = image[512:768, 256:512] = 0
    assert found(da.from_array(image, 300)) == found(image) == (0, 40)
    image[600:640, 600:700] = 0
    assert found(image) is None
    bars = np.tile(FIELD, (4, 4, 1))
    bars[np.arange(800) % 100 < 30] = 0
    assert found(bars) is None


def test_the_published_steps_take_a_border_as_it_is():
    assert hs.segment(framed(FIELD, 0), hs.HueIntensity.as_published()).labels.all()


def test_white_fill_of_any_outline_counts_as_the_glass_beside_it(method):
    image, truth = stripes(
        [(190, 150, 180), (180, 135, 170), (222, 220, 224)], [50, 50, 110], 200, 1
    )
    image[np.hypot(Y, X) > 105] = 255
    labels = hs.segment(image, method).labels
    assert best_dice(labels, (truth == 2) | (image == 255).all(axis=2)) > 0.99


def test_white_with_no_glass_beside_it_is_a_class(method):
    image, truth = stripes([RED, (255, 255, 255), GREEN, (225, 225, 225)], [99, 40, 99, 9], noise=0)
    image = np.where(
        (truth == 1)[..., None],
        image,
        stripes([RED, RED, GREEN, (225,) * 3], [99, 40, 99, 9], noise=1)[0],
    )
    assert hs.segment(image, method).palette.max() > 245

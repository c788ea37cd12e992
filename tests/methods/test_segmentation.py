"""Whatever array a picture arrives in, it gets the same classes."""

import pickle
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from scenes import GREEN, RED, WHITE, best_dice, stripes

import napari_hueseg as hs
from napari_hueseg.core import threads
from napari_hueseg.image.source import Tile

COPIES = {
    "uint16": lambda a: a.astype(np.uint16) * 257,
    "12-bit": lambda a: a.astype(np.uint16) * 16,
    "big-endian": lambda a: (a.astype(np.uint16) * 257).astype(">u2"),
    "int64": lambda a: a.astype(np.int64),
    "float 0-1": lambda a: a / 255,
    "float 0-255": lambda a: a.astype(np.float32),
    "Fortran order": np.asfortranarray,
    "RGBA": lambda a: np.dstack([a, np.full(a.shape[:2], 255, np.uint8)]),
}


@pytest.mark.parametrize("copy", COPIES)
def test_number_types_give_the_same_labels(section, method, copy):
    expected = hs.segment(section.image, method).labels
    np.testing.assert_array_equal(hs.segment(COPIES[copy](section.image), method).labels, expected)


def test_the_range_is_decided_once_and_can_be_overridden():
    image, _ = stripes([(8, 10, 12), GREEN, WHITE], [60, 60, 60])
    deep = image.astype(np.uint16) * 16
    assert hs.segment(deep).palette.max() > 230
    assert hs.segment(deep, white=65535).palette.max() < 20


def test_a_transparent_border_is_left_out_and_black_bone_stays(method):
    image, truth = stripes([(0, 0, 0), RED, WHITE], [40, 40, 40])
    framed = np.pad(COPIES["RGBA"](image), ((30, 30), (30, 30), (0, 0)))
    result = hs.segment(framed, method)
    np.testing.assert_array_equal(result.labels > 0, framed[..., 3] > 0)
    assert best_dice(result.labels[30:-30, 30:-30], truth == 0) > 0.99
    np.testing.assert_allclose(result.model.shares, 1 / 3, atol=0.02)


def test_nan_does_not_spread(method):
    image = stripes([GREEN, RED, WHITE], [40, 40, 40])[0] / 255
    expected = hs.segment(image, method).labels
    image[50, 20, 1] = image[10:20, 60:65] = np.nan
    expected[np.isnan(image).any(axis=2)] = 0
    np.testing.assert_array_equal(hs.segment(image, method).labels, expected)


def test_a_mask_limits_both_fit_and_labels(method):
    image, truth = stripes([GREEN, RED, WHITE, (0, 0, 255)], [40] * 4)
    result = hs.segment(image, method, mask=truth < 3)
    np.testing.assert_array_equal(result.labels == 0, truth == 3)
    np.testing.assert_allclose(result.palette, [RED, GREEN, WHITE], atol=4)
    assert np.isnan(result.intensity[truth == 3]).all()


def test_a_masked_array_keeps_its_mask(section):
    hidden = np.broadcast_to(section.truth[..., None] == 1, section.image.shape)
    labels = hs.segment(np.ma.array(section.image, mask=hidden)).labels
    np.testing.assert_array_equal(labels == 0, section.truth == 1)


def test_grey_is_segmented_by_intensity(method):
    image, truth = stripes([(30,) * 3, (120,) * 3, (220,) * 3], [40] * 3)
    np.testing.assert_array_equal(hs.segment(image[..., 0], method).labels, truth + 1)


def test_a_stack_shares_one_model(method):
    first, second = stripes([GREEN, WHITE], [50, 50])[0], stripes([RED, WHITE], [50, 50])[0]
    labels = hs.segment(np.stack([first, second]), method).labels
    assert labels[:, 60, [10, 90]].tolist() == [[2, 3], [1, 3]]


@pytest.mark.parametrize("make", [hs.HueIntensity, hs.HueIntensity.as_published])
def test_hues_either_side_of_zero_are_one_class(make):
    image, _ = stripes([(220, 40, 43), (220, 43, 40), GREEN], [40] * 3, noise=0)
    row = hs.segment(image, make(2, "hue")).labels[60]
    assert row[20] == row[60] != row[100]


@pytest.mark.parametrize(
    "image",
    [
        np.full((9, 9, 3), 7, np.uint8),
        np.array([[RED]], np.uint8),
        stripes([RED, GREEN], [9, 9], noise=0)[0],
    ],
    ids=["one colour", "one pixel", "two colours"],
)
@pytest.mark.parametrize(
    "five", [hs.HueIntensity(5), hs.LowFrequency(5), hs.HueIntensity.as_published(5)]
)
def test_too_few_colours_give_fewer_classes_and_a_notice(image, five):
    result = hs.segment(image, five)
    assert (
        result.labels.max() == len(result.palette) == len(np.unique(image.reshape(-1, 3), axis=0))
    )
    assert "only" in result.notices[0]
    np.testing.assert_allclose(result.memberships.sum(axis=-1), 1, 1e-5)


def test_a_field_with_no_glass_has_no_background_class(method):
    image, truth = stripes([(60, 30, 120), GREEN, (230, 110, 120)], [40] * 3)
    np.testing.assert_array_equal(hs.segment(image, method).labels, truth + 1)


def test_a_thin_seam_keeps_its_class(method):
    image, truth = stripes([GREEN, RED, WHITE], [198, 4, 198], height=400)
    assert best_dice(hs.segment(image, method).labels, truth == 1) > 0.95


@pytest.mark.parametrize("chunks", [(100, 333, 3), (512, 3, 1), (512, 512, 3)])
def test_chunks_do_not_matter(section, method, chunks):
    image, mask = section.image[:300, :400], section.truth[:300, :400] != 2
    expected = hs.segment(image, method, mask)
    lazy = hs.segment(da.from_array(image, chunks), method, mask)
    np.testing.assert_array_equal(lazy.labels.compute(), expected.labels)
    np.testing.assert_array_equal(lazy.memberships.compute(), expected.memberships)


def test_threads_and_strips_do_not_matter(section, method, monkeypatch):
    image = np.tile(section.image, (3, 3, 1))
    result = hs.segment(image, method)
    untiled = result.model.labeller.function(Tile(image))
    monkeypatch.setattr(threads, "THREADS", 1)
    np.testing.assert_array_equal(hs.segment(image, method).labels, result.labels)
    np.testing.assert_array_equal(untiled, result.labels)


def test_a_model_is_small_and_survives_pickling(section, method):
    result = hs.segment(section.image, method)
    stored = pickle.dumps(result.model)
    assert len(stored) < 50_000
    np.testing.assert_array_equal(pickle.loads(stored).predict(section.image), result.labels)


def test_memberships_explain_the_labels(section, method):
    result = hs.segment(section.image, method)
    assert np.mean(result.memberships.argmax(axis=-1) + 1 == result.labels) > 0.85
    np.testing.assert_allclose(result.intensity, section.image.mean(axis=2) / 255, 1e-5)


def test_a_huge_lazy_array_is_never_read_whole(section):
    reads = []

    def chunk():
        reads.append(1)
        return section.image[:500, :500]

    chunks = ((500,) * 200, (500,) * 200, (3,))
    huge = da.map_blocks(chunk, chunks=chunks, meta=np.empty((0, 0, 0), np.uint8))
    labels = hs.segment(huge).labels
    assert labels.shape == (100_000, 100_000)
    assert set(np.unique(labels[50_000:50_300, :300].compute())) == {1, 2, 3}
    assert len(reads) < 1000


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: hs.segment(np.zeros((3, 40, 40))), "colour axis comes first"),
        (lambda: hs.segment(np.zeros((40, 40, 5))), "Fluorescence"),
        (lambda: hs.segment(np.zeros((0, 4, 3))), "empty"),
        (lambda: hs.segment("slide.svs"), "open_image"),
        (lambda: hs.segment(np.zeros((4, 4, 3)), mask=np.ones((5, 4))), "mask has shape"),
        (lambda: hs.segment(np.zeros((4, 4, 3)), mask=np.zeros((4, 4))), "No pixel is left"),
        (lambda: hs.segment(np.zeros((4, 4, 3)), hs.HueIntensity), "HueIntensity()"),
        (lambda: hs.segment(np.broadcast_to(np.uint8(0), (10**6, 10**6, 3))), "past the limit"),
        (lambda: hs.HueIntensity(0), "n_classes"),
        (lambda: hs.HueIntensity(channels="h"), "channels"),
        (lambda: hs.LowFrequency(2.5), "n_colors"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(hs.HuesegError, match=cause):
        call()


def test_the_library_imports_neither_qt_nor_napari():
    code = (
        "import sys, napari_hueseg as hs; [getattr(hs, name) for name in hs.__all__];"
        "assert not {'napari', 'qtpy', 'PyQt6', 'PySide6'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_model_keeps_its_white_for_a_dark_tile(method):
    deep = stripes([(8, 10, 9), GREEN, WHITE], [60, 60, 60], noise=1)[0].astype(np.uint16) * 16
    model, tile = method.fit(deep), deep[:, :50]
    assert tile.max() < 256  # so that alone it would pass for a bright 8-bit picture
    assert (model.predict(tile) == 1).all()
    assert (hs.segment(tile, model).labels == 1).all()
    assert (hs.segment(tile, model, white=255).labels > 1).all()
    np.testing.assert_array_equal(model.predict((deep // 16).astype(np.uint8)), model.predict(deep))


@pytest.mark.parametrize("lazy", [False, True])
def test_a_slide_gives_areas_in_square_millimetres(section, lazy):
    image = da.from_array(section.image, 200) if lazy else section.image
    result = hs.segment(hs.Slide([image, image[::2, ::2]], (2, 0.5)), mask=section.truth != 2)
    counts = np.bincount(np.asarray(result.labels).ravel())[1:]
    assert [row["pixels"] for row in result.areas()] == counts.tolist()
    assert [row["area mm2"] for row in result.areas()] == pytest.approx(counts / 1e6)
    assert [row["share %"] for row in result.areas(3)] == pytest.approx(100 * counts / counts.sum())
    assert result.areas(3)[0]["area mm2"] == pytest.approx(9e-6 * counts[0])
    assert np.isnan(hs.segment(image).areas()[0]["area mm2"])


@pytest.mark.parametrize("name", ["labels", "borders", "low_passed", "memberships"])
def test_each_map_states_its_halo(method, name):
    image = np.random.default_rng(0).normal(128, 30, (64, 64, 3)).clip(0, 255).astype(np.uint8)
    expected = hs.segment(image, method)
    tiled = hs.segment(da.from_array(image, (8, 8, 3)), expected.model)
    np.testing.assert_array_equal(getattr(tiled, name), getattr(expected, name))


def test_results_have_short_reprs(section, method):
    for result in (hs.segment(section.image, method), hs.compare(section.image)):
        assert len(repr(result)) < 300


def test_a_drawing_is_not_smoothed(method):
    image, truth = stripes([RED, GREEN, WHITE] * 9, [1, 1, 1] * 9, noise=0)
    np.testing.assert_array_equal(hs.segment(image, method).labels, truth % 3 + 1)

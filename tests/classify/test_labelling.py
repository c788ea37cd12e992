import dask.array as da
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scenes import dice
from scipy import ndimage

import napari_hueseg as hs
from napari_hueseg.classify import labelling, picking, planes, texture
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import Tile
from napari_hueseg.image.windows import Window, whole
from napari_hueseg.section.outline import Section


def jumble(field):
    """Many small pieces of each tissue, so that many pixels are close calls."""
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(800, 880)), 3)
    image = np.tile(field.image, (2, 2, 1))
    return np.where(noise[..., None] > 0, image, np.roll(image, (130, 210), (0, 1)))[:797, :875]


@pytest.mark.parametrize("pixel_size", [2.0, 1.0])
@pytest.mark.parametrize("counts", [(6, 5), (6, 5, 5)], ids=["colour", "context"])
def test_tiled_equals_untiled(field, counts, pixel_size, monkeypatch):
    recipe = hs.Recipe.from_examples(field.image, field.dabs(*counts), pixel_size=pixel_size)
    image, section = jumble(field), Section(shapely.Point(470, 420).buffer(415))
    untiled = recipe.apply(image, pixel_size, section=section)
    expected = untiled.labels, untiled.uncertainty
    monkeypatch.setattr(labelling, "BLOCK", (331, 250))
    monkeypatch.setattr(texture, "_STRIP_PIXELS", 1)
    monkeypatch.setattr(texture, "_LEAST_ROWS", 48)
    tiled = recipe.apply(da.from_array(image, (300, 277, 3)), pixel_size, section=section)
    np.testing.assert_array_equal(tiled.working_labels[...], expected[0])
    np.testing.assert_array_equal(tiled.lazy_uncertainty[...], expected[1])
    assert (tiled.working_labels == 1).sum() == (expected[0] == 1).sum()


@pytest.mark.parametrize("start", range(256, 288, 4))
def test_the_classifier_sees_no_further_than_its_halo(field, textured, start):
    classifier, image = textured.apply(field.image, 2.0).reading.classifier, jumble(field)
    inner = Window(start, start + 3, start, start + 200)
    outer = inner.grown(classifier.halo, image.shape[:2], classifier.align)
    part = Tile(image[outer.slices].copy())
    for answer in (classifier.labels, classifier.uncertainty):
        expected = answer(Tile(image.copy()), None, inner)
        np.testing.assert_array_equal(answer(part, None, inner.within(outer)), expected)


def test_glass_is_never_read_and_changes_nothing(field, textured):
    height, width = field.tissue.shape
    place, reads = Window(9003, 9003 + height, 5005, 5005 + width), []

    def compute(window):
        reads.append(window)
        out, part = np.full((*window.shape, 3), 243, np.uint8), place.clipped(window)
        if min(part.shape):
            out[part.within(window).slices] = field.image[part.within(place).slices]
        return out

    slide = LazyArray((12_000, 12_000), np.dtype(np.uint8), compute, (3,))
    section = Section(shapely.box(place.left, place.top, place.right, place.bottom))
    result = textured.apply(slide, 2.0, section=section)
    assert (result.working_labels[:5000] == 2).all()
    padded, plain = result.measure(), textured.apply(field.image, 2.0).measure()
    for key in ("B.Ar", "B.Ar/T.Ar"):
        assert padded[key] == pytest.approx(plain[key], rel=0.02)
    near = place.grown(320, slide.shape[:2])
    assert all(window.clipped(near) == window for window in reads)


def test_the_edge_of_the_tissue_is_read_with_its_surroundings(field, textured):
    image, section = jumble(field), Section(shapely.box(256, 256, 511.5, 511.5))
    lazy = textured.apply(da.from_array(image), 2.0, section=section).lazy_uncertainty[...]
    np.testing.assert_array_equal(lazy, textured.apply(image, 2.0, section=section).uncertainty)


def test_a_roi_changes_no_label_and_an_artefact_is_background(field, textured):
    frame, ink = shapely.box(0, 0, 440, 400), hs.Roi("ink", shapely.box(200, 0, 300, 400))
    plain = textured.apply(field.image, 2.0, section=Section(frame))
    roi = textured.apply(field.image, 2.0, section=Section(frame), within=shapely.box(9, 9, 99, 99))
    np.testing.assert_array_equal(roi.labels, plain.labels)
    assert roi.measure()["T.Ar"] == pytest.approx(0.18**2)
    inked = Section(frame, (ink,))
    assert (textured.apply(field.image, 2.0, section=inked).labels[:, 200:300] == 2).all()
    undone = textured.apply(field.image, 2.0, section=inked, within=frame)
    assert dice(undone.labels[:, 200:300] == 1, field.bone[:, 200:300]) > 0.97


@pytest.mark.parametrize("margin", [3, 45, 64])
@pytest.mark.parametrize("colour", [0, 243])
def test_what_lies_around_a_field_changes_next_to_nothing(field, textured, margin, colour):
    def placed(array, value):
        return np.pad(
            array, [(margin, 40)] * 2 + [(0, 0)] * (array.ndim - 2), constant_values=value
        )

    image, examples = placed(field.image, colour), placed(field.dabs(6, 5, 5), 0)
    section = Section(shapely.box(margin, margin, margin + 440, margin + 400))
    plain = textured.apply(field.image, 2.0).uncertainty
    found = textured.apply(image, 2.0, section=section).uncertainty[margin:-40, margin:-40]
    assert np.abs(found - plain)[100:-100, 100:-100].mean() < 0.003
    assert np.abs(found - plain)[4:12].mean() < 0.03
    taught_there = hs.Recipe.from_examples(image, examples, pixel_size=2.0, section=section)
    labels = taught_there.apply(image, 2.0, section=section).labels[margin:-40, margin:-40]
    assert dice(labels == 1, field.bone) > 0.97


@given(st.integers(1, 16), st.integers(1, 30), st.integers(1, 30))
def test_each_pixel_takes_the_best_of_its_shades_interpolated_scores(classes, height, width):
    rng = np.random.default_rng(classes)
    scores = rng.normal(size=(classes, 16, 4, 4)) + 3 * rng.normal(size=(classes, 16, 1, 1))
    scores, shades = scores.astype(np.float32), rng.integers(0, 16, (height, width), np.uint8)
    ys, xs = (planes.between(np.arange(side), 8, 4) for side in (height, width))
    found = np.empty((height, width), np.uint8)
    picking.pick_labels(scores, shades, 0, 0, *ys, *xs, found)
    fine = np.array([planes.enlarged(each, 8, range(height), range(width)) for each in scores])
    own = np.take_along_axis(fine, shades[None, None], axis=1)[:, 0]
    np.testing.assert_array_equal(found, np.vstack([own, 0 * own[:1]]).argmax(axis=0) + 1)


def test_a_preview_reads_a_coarse_level_only(field, textured):
    image, reads = np.tile(field.image, (4, 4, 1)), []
    fine = LazyArray(
        image.shape[:2], image.dtype, lambda w: reads.append(w) or image[w.slices], (3,)
    )
    coarse = image.reshape(400, 4, 440, 4, 3).mean((1, 3)).astype(np.uint8)
    result = textured.apply(Slide([fine, coarse], 2.0))
    reads.clear()
    preview = result.preview((400, 440))[...]
    assert not reads
    assert dice(preview == 1, np.tile(field.bone, (4, 4))[2::4, 2::4]) > 0.9


@pytest.mark.parametrize("shape", [(1, 2), (3, 70), (9, 9)])
def test_tiny_images_are_labelled(field, textured, shape):
    assert textured.apply(field.image[whole(shape).slices], 2.0).labels.shape == shape


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 19), st.integers(1, 3))
def test_arithmetic_on_planes_agrees_with_scipy(height, width, count, times):
    rng = np.random.default_rng(count)
    stack, matrix = rng.random((count, height, width), np.float32), rng.random((height, count))
    np.testing.assert_allclose(planes.mixed(matrix, stack), np.tensordot(matrix, stack, 1), 1e-5)
    expected = stack
    for _ in range(times):
        expected = ndimage.convolve(
            expected, np.outer([1, 2, 1], [1, 2, 1])[None] / 16, mode="constant"
        )
    np.testing.assert_allclose(planes.blurred(stack, times), expected, 1e-5)
    larger = planes.enlarged(stack, 2, range(2 * height), range(2 * width))
    expected = ndimage.zoom(stack, (1, 2, 2), order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(larger, expected, atol=1e-5)

import dask.array as da
import numpy as np
import pytest
import shapely
from scenes import dice
from scipy import ndimage

import napari_hueseg as hs
from napari_hueseg.classify import bands, extraction, labelling, sample
from napari_hueseg.classify.features import texture
from napari_hueseg.classify.patch import Patch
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
    monkeypatch.setattr(sample, "PATCHES", 1)
    untiled = recipe.apply(image, pixel_size, section=section)
    expected = untiled.labels, untiled.uncertainty
    monkeypatch.setattr(labelling, "BLOCK", (331, 250))
    monkeypatch.setattr(texture, "STRIP_ROWS", 48)
    monkeypatch.setattr(labelling, "PART", (50, 300))
    monkeypatch.setattr(bands, "ROWS", 1)
    np.testing.assert_array_equal(
        recipe.apply(image, pixel_size, section=section).labels, expected[0]
    )
    tiled = recipe.apply(da.from_array(image, (300, 277, 3)), pixel_size, section=section)
    np.testing.assert_array_equal(tiled.working_labels[...], expected[0])
    np.testing.assert_allclose(tiled.lazy_uncertainty[...], expected[1], atol=1e-4)
    assert (tiled.working_labels == 1).sum() == (expected[0] == 1).sum()


def scores_of(found, image, inner):
    patch = Patch.of(whole(image.shape[:2]), Tile(image.copy()), None)
    return found.scored(patch, patch.contexts(found.stain, found.scales), inner)[0]


@pytest.mark.parametrize("start", range(320, 384, 12))
def test_the_classifier_sees_no_further_than_its_halo(field, textured, start):
    found, image = textured.apply(field.image, 2.0).classifier, jumble(field)
    inner = Window(start, start + 3, start, start + 100)
    outer = inner.grown(found.scales.halo, image.shape[:2], found.scales.align)
    part = scores_of(found, image[outer.slices], inner.within(outer))
    np.testing.assert_allclose(part, scores_of(found, image, inner), atol=1e-5)


def test_the_compiled_scores_are_those_of_the_fit(field, textured):
    result = textured.apply(field.image[:128], 2.0, section=Section(shapely.box(0, 0, 440, 128)))
    (places, features, *_), found = result.specimen.sample, result.classifier
    quick = scores_of(found, field.image[:128], whole((128, 440)))[*places.T]
    assert np.abs(quick - found.scores(features)[0]).mean() < 0.02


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
    near = place.grown(512, slide.shape[:2])
    assert all(window.clipped(near) == window for window in reads)


def test_the_edge_of_the_tissue_is_read_with_its_surroundings(field, textured):
    image, section = jumble(field), Section(shapely.box(256, 256, 511.5, 511.5))
    lazy = textured.apply(da.from_array(image), 2.0, section=section).lazy_uncertainty[...]
    expected = textured.apply(image, 2.0, section=section).uncertainty
    np.testing.assert_allclose(lazy, expected, atol=1e-3)


def test_a_roi_changes_no_label_and_an_artefact_is_background(field, textured):
    frame, ink = shapely.box(0, 0, 440, 400), hs.Roi("ink", shapely.box(200, 0, 300, 400))
    plain = textured.apply(field.image, 2.0, section=Section(frame))
    roi = textured.apply(field.image, 2.0, section=Section(frame), within=shapely.box(9, 9, 99, 99))
    np.testing.assert_array_equal(roi.labels, plain.labels)
    assert roi.measure()["T.Ar"] == pytest.approx(0.18**2)
    inked = Section(frame, (ink,))
    assert (textured.apply(field.image, 2.0, section=inked).labels[:, 200:300] == 2).all()
    undone = textured.apply(field.image, 2.0, section=inked, within=frame)
    assert dice(undone.labels[:, 200:300] == 1, field.bone[:, 200:300]) > 0.99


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


def test_a_preview_reads_a_coarse_level_only(field, textured, monkeypatch):
    monkeypatch.setattr(extraction, "EXACT_PIXELS", 0)
    image, reads = np.tile(field.image, (4, 4, 1)), []
    fine = LazyArray(
        image.shape[:2], image.dtype, lambda w: reads.append(w) or image[w.slices], (3,)
    )
    coarse = image.reshape(400, 4, 440, 4, 3).mean((1, 3)).astype(np.uint8)
    result = textured.apply(Slide([fine, coarse], 2.0))
    assert result.status
    reads.clear()
    preview = result.preview((400, 440))[...]
    assert not reads
    assert dice(preview == 1, np.tile(field.bone, (4, 4))[2::4, 2::4]) > 0.9


@pytest.mark.parametrize("shape", [(1, 2), (3, 70), (9, 9)])
def test_tiny_images_are_labelled(field, textured, shape):
    assert textured.apply(field.image[whole(shape).slices], 2.0).labels.shape == shape

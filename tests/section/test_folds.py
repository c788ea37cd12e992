"""Folds."""

import numpy as np
import pytest
from section import spoiling as spoil
from section.test_artefacts import FIELDS, findings

from napari_hueseg.image.slide import Slide
from napari_hueseg.samples import bone_section
from napari_hueseg.section.outline import find_section, survey


@pytest.mark.parametrize("stain", ["he", "goldner"])
def test_a_fold_is_flagged(stain):
    band = spoil.stroke((384, 384), [(0, 0.3), (1, 0.6)], 28)
    (flag,) = survey(Slide([spoil.folded(FIELDS[stain], band)])).flags
    x, y = flag.places[0]
    assert (flag.code, band[int(y), int(x)]) == ("possible-fold", True)


@pytest.mark.parametrize("share", [1, 0.4])
def test_a_plain_fold_is_left_out(share):
    band = spoil.stroke((384, 384), [(0.2, 0), (0.7, 1)], 28)
    image = spoil.folded(bone_section("hue_only", 384, 0).image, band)
    scan, shown = spoil.on_glass(image, share)
    found = find_section(scan)[shown].reshape(band.shape)
    assert found[band].mean() < 0.05
    assert found[~band].mean() > 0.95


@pytest.mark.parametrize("power", [(5.5, 5.5, 5.5), (5, 1.2, 2)])
def test_a_grainy_band_of_another_depth_or_hue_is_no_fold(power):
    image = (bone_section("hue_only", 384, 0).image / 255) ** 0.6
    image[::24, ::24] = image[1::24, ::24] = image[::24, 1::24] = image[1::24, 1::24] = 1
    band = spoil.stroke((384, 384), [(0.2, 0), (0.7, 1)], 45)
    image[band] **= power
    assert "possible-fold" not in findings((255 * image).astype(np.uint8))[1]


def test_a_wide_fold_with_rough_edges_is_flagged():
    y, x = np.indices((384, 384))
    band = np.abs(x - 190 - 14 * np.sin(y / 9) * (y > 170)) < 46
    image = spoil.folded(bone_section("hue_only", 384, 0).image, band)
    assert findings(image) == ([], ["possible-fold"])


def test_a_short_fold_is_flagged_but_stays():
    band = spoil.stroke((384, 384), [(0.3, 0.25), (0.55, 0.7)], 28)
    image = spoil.folded(bone_section("hue_only", 384, 0).image, band)
    assert findings(image) == ([], ["possible-fold"])


def plain_tissue():
    return bone_section("hue_only", 384, 0).image


def test_a_curved_fold_is_left_out():
    arc = [(x, 0.3 + 0.6 * (x - 0.5) ** 2) for x in np.linspace(0, 1, 40)]
    band = spoil.stroke((384, 384), arc, 24)
    found = find_section(spoil.folded(plain_tissue(), band))
    assert found[band].mean() < 0.1
    assert found[~band].mean() > 0.95


def test_a_wide_fold_is_left_to_the_user():
    band = np.abs(np.indices((384, 384))[1] - 190) < 48
    assert findings(spoil.folded(plain_tissue(), band)) == ([], ["possible-fold"])


def test_a_fold_is_found_beside_a_plainer_trabecula():
    band = spoil.stroke((384, 384), [(0.6, 0.25), (0.8, 0.7)], 24)
    image = spoil.folded(plain_tissue(), band)
    image[:, 60:100] = (150, 50, 130)
    (flag,) = survey(Slide([image])).flags
    x, y = flag.places[0]
    assert (flag.code, band[int(y), int(x)]) == ("possible-fold", True)


def test_a_dense_block_is_no_fold():
    block = np.zeros((384, 384), bool)
    block[70:300, 140:240] = True
    assert findings(spoil.folded(plain_tissue(), block)) == ([], [])


def test_a_row_of_dense_blobs_is_no_fold():
    y, x = np.indices((384, 384))
    blobs = np.hypot(y % 96 - 48, x - 190) < 36
    assert findings(spoil.folded(plain_tissue(), blobs)) == ([], [])


def test_tissue_between_two_pale_clefts_is_no_fold():
    image, away = plain_tissue(), np.abs(np.indices((384, 384))[1] - 190)
    clefts = (away > 20) & (away < 36)
    image[clefts] = 255 * (image[clefts] / 255) ** 0.5
    assert findings(image) == ([], [])

import dask.array as da
import numpy as np
import pytest
from hypothesis import strategies as st
from scenes import best_dice, stripes

import napari_hueseg as hs
from napari_hueseg.image import patches, sampling
from napari_hueseg.methods import compare as comparing

seeds = st.integers(0, 10**6)


def test_compare_numbers_classes_alike_and_scores_them():
    image, truth, _ = hs.samples.bone_section("hue_only", 384)
    found = hs.compare(image, hs.HueIntensity(2), reference=truth)
    assert found.agreement["hue", "both"] == pytest.approx(
        np.mean(found.labels("hue") == found.labels("both"))
    )
    assert found.agreement["hue", "both"] > 0.97 > found.agreement["intensity", "hue"]
    assert found.dice["hue"][1] == pytest.approx(best_dice(found.labels("hue"), truth == 1))


def test_each_result_is_segments_own_under_other_numbers(section):
    found = hs.compare(section.image, hs.HueIntensity(4))
    for channels in comparing.CHANNELS:
        own = hs.segment(section.image, hs.HueIntensity(4, channels)).labels
        pairs = np.bincount((own * 8 + found.labels(channels)).ravel())
        assert np.sort(pairs)[-4:].sum() == own.size


def test_a_channel_with_fewer_classes_keeps_the_numbers_of_its_matches():
    image, truth = stripes([(30, 30, 30), (200, 40, 60), (40, 200, 60)], [9, 50, 50], noise=0)
    found = hs.compare(image)
    assert len(np.unique(found.labels("intensity"))) == 2
    np.testing.assert_array_equal(found.labels("intensity") == 1, truth == 0)
    assert found.agreement["intensity", "both"] == pytest.approx(59 / 109)


def test_the_table_has_the_areas_of_the_labels_inside_a_mask(section):
    mask = np.indices((512, 512))[1] < 300
    found = hs.compare(hs.Slide([section.image], (2, 3)), reference=section.truth, mask=mask)
    for row in found.table():
        labels = found.labels(row["result"])
        np.testing.assert_array_equal(labels > 0, mask)
        assert row["class 2 mm2"] == pytest.approx((labels == 2).sum() * 6e-6)
        assert row["class 2 %"] == pytest.approx(100 * np.mean(labels[mask] == 2))
        assert row["agrees with hue %"] == pytest.approx(
            100 * np.mean((labels == found.labels("hue"))[mask])
        )
        assert row["Dice of label 1"] == pytest.approx(
            best_dice(labels[mask], section.truth[mask] == 1)
        )


@pytest.mark.parametrize("masked", [False, True])
def test_a_large_images_figures_are_estimated_for_all_of_it(section, monkeypatch, masked):
    image, truth = np.tile(section.image, (3, 3, 1)), np.tile(section.truth, (3, 3))
    mask = np.tri(1536, dtype=bool) if masked else None
    counted = hs.compare(image, reference=truth, mask=mask).table()
    monkeypatch.setattr(comparing, "WHOLE_PIXELS", 10**6)
    for module in (patches, sampling):
        monkeypatch.setattr(module, "MAX_PATCHES", 15)
    slide = hs.Slide([da.from_array(image, 700)], 1000)
    row = hs.compare(slide, reference=truth, mask=mask).table()[2]
    assert (row["figures"], counted[2]["figures"]) == ("estimated", "counted")
    assert sum(row[f"class {n} mm2"] for n in (1, 2, 3)) == pytest.approx(
        truth.size if mask is None else mask.sum()
    )
    assert row["Dice of label 1"] == pytest.approx(counted[2]["Dice of label 1"], abs=0.02)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"reference": np.zeros((3, 3), int)}, "reference has shape"),
        ({"reference": np.full((512, 512), 300)}, "0 to 255"),
        ({"reference": np.full((512, 512), 0.5)}, "0 to 255"),
        ({"method": hs.LowFrequency()}, "HueIntensity"),
    ],
)
def test_bad_input_names_its_cause(section, options, cause):
    with pytest.raises(hs.HuesegError, match=cause):
        hs.compare(section.image, **options)


@pytest.mark.parametrize(
    ("stain", "leading"), [("hue_only", "hue"), ("intensity_only", "intensity")]
)
def test_the_verdict_names_the_channel_that_the_labels_follow(stain, leading):
    image, method = hs.samples.bone_section(stain, 256).image, hs.HueIntensity(2)
    found = hs.compare(image, method)
    assert found.leading == leading
    assert found.verdict.startswith(f"The classes follow {leading}")
    assert hs.segment(image, method).explanation == found.verdict


@pytest.mark.parametrize("seed", range(8))
def test_the_verdict_never_contradicts_the_panels(seed):
    colours = np.random.default_rng(seed).integers(20, 235, (5, 3))
    found = hs.compare(stripes(colours, [20, 30, 10, 25, 15])[0])
    hue, intensity = (
        np.mean(found.labels(c) == found.labels("both")) for c in ("hue", "intensity")
    )
    expected = "both" if abs(hue - intensity) < 0.05 else "hue" if hue > intensity else "intensity"
    assert found.leading == expected
    assert f"{hue:.0%} with hue alone" in found.verdict


@pytest.mark.parametrize("large", [False, True])
def test_any_runs_are_matched_class_by_class(section, monkeypatch, large):
    if large:
        monkeypatch.setattr(comparing, "WHOLE_PIXELS", 1000)
    labels = hs.segment(section.image).labels
    shuffled = np.array([0, 3, 1, 2])[labels]
    shuffled[:128] = 4
    runs = {"own": hs.HueIntensity(), "kept": shuffled, "palette": hs.LowFrequency(3)}
    found = comparing.compare_runs(section.image, runs)
    np.testing.assert_array_equal(np.asarray(found.labels("kept"))[128:], labels[128:])
    assert found.agreement["own", "kept"] == pytest.approx(0.75, abs=0.002)
    assert found.agreement["own", "palette"] > 0.9
    assert [row["class 4 %"] for row in found.table()] == [0, 25, 0]
    with pytest.raises(hs.HuesegError, match="leading channel"):
        _ = found.leading


def test_runs_of_another_shape_or_of_single_objects_are_refused(section):
    for run, cause in (
        (np.ones((3, 3), int), "'b' has shape"),
        (section.truth * 300.0, "0 to 255"),
    ):
        with pytest.raises(hs.HuesegError, match=cause):
            comparing.compare_runs(section.image, {"a": hs.HueIntensity(), "b": run})

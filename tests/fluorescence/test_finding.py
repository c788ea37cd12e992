from functools import cache

import numpy as np
import pytest

from napari_hueseg import HuesegError, samples
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import measure
from napari_hueseg.core.roles import Roles
from napari_hueseg.fluorescence import finding, planes
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.slide import FluorescenceChannel, Slide

NAMES, ROLES = zip(*finding.CLASSES, strict=True)
BONE, OTHER, FIRST, SECOND = 1, 2, 3, 4


@cache
def section(**options):
    return samples.labelled_section(7, 512, **{"distance": 15, "bone_share": 0.4} | options)


def find(image, pixel_size=1.0, dabs=None):
    slide = image if isinstance(image, Slide) else Slide([image], pixel_size)
    return finding.find(slide, Roles.of(ROLES), Marks() if dabs is None else Marks.of(dabs))


def codes(found):
    return [flag.code for flag in found.flags]


def assert_right(found, truth):
    given = AssayInput(found.labels[...], NAMES, ROLES, found.pixel_size, present=found.present)
    measured = measure(given)
    assert measured["Ir.L.Wi"] == pytest.approx(truth.distance, rel=0.05)
    assert measured["M.Pm/B.Pm"] == pytest.approx(truth.mineralising, rel=0.1)
    assert not found.flags


def channels(*light):
    noise = np.random.default_rng(0).normal(0, 30, np.shape(light))
    stored = (500 + np.array(light) + noise).astype(np.uint16)
    named = tuple(FluorescenceChannel(f"C{i}", (1, 1, 1), [p]) for i, p in enumerate(stored))
    return Slide([np.zeros((*stored.shape[1:], 3), np.uint8)], 1.0, named)


@pytest.mark.parametrize("colours", [1, 2])
def test_a_photograph_needs_no_dab(colours):
    truth = section(colours=colours)
    found = find(truth.image)
    assert found.present == (1, 2, 3, 4)[: 2 + colours]
    assert_right(found, truth)


def test_green_is_the_first_label():
    labels, (green, red, _) = find(section().image).labels[...], section().light
    assert np.median(green[labels == FIRST]) > 80 < np.median(red[labels == SECOND])


def test_a_grey_photograph():
    truth = section(colours=1)
    assert_right(find(Slide([truth.image[..., [1, 1, 1]]], 1.0, is_grey=True)), truth)


def test_bone_may_glow_in_a_channel_of_its_own_or_be_darker_than_the_marrow():
    first, second, tissue = 10 * section().light
    assert_right(find(channels(tissue, first, second + first / 8)), section())
    assert_right(find(channels(first, second, 900 - tissue)), section())


def test_marrow_may_outshine_bone_in_a_photograph():
    truth = section()
    assert_right(
        find((truth.image + 70 * ~truth.bone[..., None]).clip(0, 255).astype(np.uint8)), truth
    )


def test_fine_pixels_are_averaged():
    found = find(section().image.repeat(3, axis=0).repeat(3, axis=1), 1 / 3)
    assert found.labels.shape == (512, 512) and found.pixel_size == pytest.approx((1, 1))
    assert_right(found, section())


def test_fill_a_scale_bar_and_what_is_transparent_are_not_tissue():
    image = np.pad(
        section().image + np.uint8(20) * (section().image < 230), ((0, 300), (0, 0), (0, 0))
    )
    image[-60:-20, 20:160] = 255
    image[-35:-30, 30:150] = 200, 0, 0
    found = find(image)
    assert_right(found, section())
    assert not found.labels[520:].any()
    hidden = np.dstack([section().image, np.full((512, 512), 255, np.uint8)])
    hidden[:100] = 0
    labels = find(hidden).labels[...]
    assert not labels[:100].any() and labels[100:].all()


def test_a_ground_that_is_cut_off_at_black_is_no_fill():
    found = find((section().image.astype(int) - 14).clip(0).astype(np.uint8))
    assert found.labels[...].all()
    assert_right(found, section())


def test_no_label_is_invented():
    found = find(section(labelled=0).image)
    assert codes(found) == ["no-labels"] and found.labels[...].max() == OTHER


def test_labels_with_no_bone_to_be_seen_are_flagged():
    assert "bone-unclear" in codes(find(channels(*(10 * section().light[:2]))))


def test_dabs_that_mend_nothing_clear_no_flag():
    dabs = np.zeros((256, 512), np.uint8)
    dabs[128:132, 100:104], dabs[20:24, 100:104] = BONE, OTHER
    assert "bone-unclear" in codes(find(plate((130, 10, 200)), dabs=dabs))


def test_a_third_colour_is_left_out_and_flagged():
    truth = section(labelled=0)
    image, rows = truth.image.copy(), {20: (250, 60, 20), 50: (230, 250, 80), 80: (30, 250, 90)}
    for row, colour in rows.items():
        image[:120] = np.where((abs(np.arange(120) - row) < 2)[:, None, None], colour, image[:120])
    image[:120][image[:120].max(axis=2) < 200] = 33, 54, 52
    found = find(image)
    assert "third-label" in codes(found)
    assert found.labels[list(rows), [200] * 3].tolist() == [SECOND, BONE, FIRST]


def test_dabs_take_glowing_soft_tissue_off_the_bone():
    truth = section()
    y, x = np.indices(truth.bone.shape)
    muscle = ~truth.bone & (x > 256)
    image = (truth.image + muscle[..., None] * (40, 25, 15)).clip(0, 255).astype(np.uint8)
    spots = (y % 128 // 4 == 16) & (x % 128 // 4 == 16)
    dabs = (spots * np.where(truth.bone, BONE, OTHER)).astype(np.uint8)
    before, after = (
        np.mean((find(image, dabs=d).labels[...] != OTHER) != truth.bone) for d in (None, dabs)
    )
    assert before > 0.15 and after < before / 3


def test_dabs_say_which_colour_is_which_label():
    truth = section()
    green, red, _ = truth.light
    dabs = np.zeros(green.shape, np.uint8)
    dabs[(red > 200) & (green < 5)] = FIRST
    labels = find(truth.image, dabs=dabs).labels[...]
    assert np.median(red[labels == FIRST]) > 80 < np.median(green[labels == SECOND])
    dabs[::2] *= 0
    dabs[::2][(red > 200)[::2] & (green < 5)[::2]] = SECOND
    assert find(truth.image, dabs=dabs).present == (BONE, OTHER, FIRST)


def plate(*labels):
    """Bone below row 60, with green labels whose (rows, σ, height) may vary along the columns."""
    y = np.arange(256)[:, None]
    light = sum(height * np.exp(-0.5 * ((y - row) / sigma) ** 2) for row, sigma, height in labels)
    image = 12 + np.multiply.outer(light + np.zeros(512), (0.1, 1, 0.3))
    image[60:] += 25, 45, 42
    return np.random.default_rng(0).normal(image, 3).clip(0, 255).astype(np.uint8)


def lines_crossed(found):
    return (np.diff(1 * (found.labels[...] == FIRST), axis=0) == 1).sum(axis=0)


def test_labels_of_one_colour_stay_two_where_they_run_together():
    apart = np.interp(np.arange(512), [180, 230, 280, 330], [12, 3, 3, 12])
    assert (lines_crossed(find(plate((70, 1.7, 90), (70 + apart, 1.7, 90)))) == 2).all()


def test_a_label_that_broadens_with_no_fork_stays_one():
    sigma = np.interp(np.arange(512), [180, 230, 280, 330], [1.7, 3.5, 3.5, 1.7])
    assert (lines_crossed(find(plate((75, sigma, 150)))) == 1).all()


def test_a_faint_line_beside_a_bright_label_is_no_fork():
    x = np.arange(512)
    found = find(plate((80, 1.7, 150), (150, 2.2, 200), (158, 1.7, 50 * (abs(x - 256) < 20))))
    assert (lines_crossed(found)[abs(x - 256) > 30] == 2).all()


def test_labels_that_mostly_run_together_are_flagged():
    assert codes(find(section(colours=1, distance=4).image)) == ["labels-close"]


def test_a_broad_label_is_followed_through_its_broadest_part():
    sigma = np.interp(np.arange(512), [180, 230, 280, 330], [7, 16, 16, 7])
    assert lines_crossed(find(plate((130, sigma, 150 * 7 / sigma + 20)))).all()


def test_the_light_of_a_broad_label_is_not_taken_for_bone_unnoticed():
    found = find(plate((130, 5, 200)))
    assert (found.labels[65:] != OTHER).all() and not found.flags
    assert codes(find(plate((130, 10, 200)))) == ["bone-unclear"]


def test_a_label_is_followed_where_it_fades_but_a_faint_line_alone_is_none():
    height = np.interp(np.arange(512), [220, 235, 275, 290], [180, 40, 40, 180])
    assert (lines_crossed(find(plate((75, 1.7, height), (150, 1.7, 40)))) == 1).all()


def test_a_crack_is_no_surface_but_a_canal_is():
    image = plate((70, 1.7, 150))
    y, x = np.indices(image.shape[:2])
    crack, canal = (abs(x - 100) < 9) & (y > 110), np.hypot(y - 170, x - 350) < 18
    image[crack | canal] = 12
    labels = find(image).labels[...]
    assert (labels[crack] == BONE).all() and np.mean(labels[canal] == OTHER) > 0.8


@pytest.mark.parametrize("options", [{}, {"colours": 1, "distance": 7}, {"width": 4}])
def test_tiles_change_nothing(monkeypatch, options):
    dabs = np.zeros((512, 512), np.uint8)
    dabs[100:104, 100:104], dabs[300:304, 300:304] = BONE, OTHER
    whole = find(section(**options).image, dabs=dabs).labels[...]
    monkeypatch.setattr(finding, "BLOCK", (200, 290))
    assert np.array_equal(find(section(**options).image, dabs=dabs).labels[...], whole)


def test_a_whole_slide_is_only_sampled_until_its_labels_are_read(monkeypatch):
    monkeypatch.setattr(planes, "_WINDOWS", 2)
    read, image = [], section().image

    def compute(window):
        read.append(np.prod(window.shape))
        rows, columns = (np.arange(part.start, part.stop) % 512 for part in window.slices)
        return image[np.ix_(rows, columns)]

    found = find(LazyArray((60_000, 60_000), np.dtype(np.uint8), compute, (3,)))
    assert FIRST in found.labels[30_000:30_500, 30_000:30_500] and sum(read) < 10**7


@pytest.mark.parametrize("shape", [(1, 1), (2, 40), (40, 1), (30, 30)])
def test_a_blank_picture_is_flagged(shape):
    found = find(np.full((*shape, 3), 9, np.uint8))
    assert codes(found) == ["bone-unclear", "no-labels"] and (found.labels[...] == OTHER).all()


def test_a_missing_class_is_named():
    with pytest.raises(HuesegError, match="second label"):
        finding.find(Slide([section().image]), Roles.of(ROLES[:3]))

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import napari_hueseg as hs
from napari_hueseg.classify.cleanup import UNCALIBRATED, Cleanup, PixelCleanup
from napari_hueseg.core.roles import Roles

BONE, OSTEOID, OTHER = 1, 2, 3
ROLES, NO_OSTEOID = Roles(BONE, OSTEOID, OTHER), Roles(BONE, 0, OTHER)
Y, X = np.indices((300, 300)) + 0.5
DEFAULTS = [UNCALIBRATED.in_pixels(1), *(Cleanup().in_pixels(size) for size in (1, 2, 5))]
AT_2 = DEFAULTS[2]


def labelled(bone, osteoid=False):
    return np.where(osteoid, OSTEOID, np.where(bone, BONE, OTHER)).astype(np.uint8)


def cleaned(bone, osteoid=False, cleanup=AT_2):
    return cleanup(labelled(bone, osteoid), 3, ROLES)


def along(degrees):
    return (X - 150) * np.cos(np.radians(degrees)) + (Y - 150) * np.sin(np.radians(degrees))


def disc(y, x, radius):
    return np.hypot(Y - y, X - x) < radius


@given(st.sampled_from(DEFAULTS), st.floats(0, 180), st.floats(50, 130))
def test_a_crack_across_plates_adds_no_surface(cleanup, degrees, slant):
    plates, crack = along(degrees) % 100 > 50, np.abs(along(degrees + slant) - 0.2) < 1
    found = hs.measure_bone(cleaned(plates & ~crack, cleanup=cleanup) == BONE)
    assert found["B.Pm"] == pytest.approx(hs.measure_bone(plates)["B.Pm"], rel=0.015)


@pytest.mark.parametrize(("gap", "closed"), [(3, True), (4, True), (5, False)])
@pytest.mark.parametrize("cleanup", [UNCALIBRATED.in_pixels(1), AT_2])
def test_a_gap_wider_than_a_crack_keeps_trabeculae_apart(cleanup, gap, closed):
    plates = (np.abs(X - 150) < 50) & ~((X > 150) & (150 + gap > X))
    assert ndimage.label(cleaned(plates, cleanup=cleanup) == BONE)[1] == (1 if closed else 2)
    assert ndimage.label(cleaned(plates, cleanup=cleanup._replace(cracks=0)) == BONE)[1] == 2


@pytest.mark.parametrize(
    "bone",
    [
        ~disc(150, 150, 6),
        np.abs(along(30)) > 3.5,
        disc(150, 137, 12) | disc(150, 164, 12),
        X % 12 < 9,
        (X > 2) & (X < 100),
    ],
    ids=["round canal", "long canal", "neighbours", "thin struts", "beside the frame"],
)
def test_what_is_no_crack_stays_open(bone):
    np.testing.assert_array_equal(cleaned(bone), cleaned(bone, cleanup=AT_2._replace(cracks=0)))


def test_a_crack_is_filled_with_what_it_runs_through_unless_it_was_not_scanned():
    labels = labelled(np.abs(X - 150) < 50, np.abs(X - 190) < 10)
    labels[100:103], labels[200:203] = OTHER, 0
    found = AT_2(labels, 3, ROLES)
    assert found[101, [50, 150, 190]].tolist() == [OTHER, BONE, OSTEOID]
    assert not found[200:203].any()


SLAB = (X > 100) & (X < 200)


@given(st.sampled_from(DEFAULTS), st.floats(0, 180), st.floats(5, 15))
def test_a_true_seam_keeps_its_width(cleanup, degrees, width):
    across = along(degrees) - 0.2
    seam, roi = (across > 0) & (across < width), disc(150, 150, 120)
    found = cleaned(across <= 0, seam, cleanup)
    assert (found[roi] == OSTEOID).sum() == pytest.approx(seam[roi].sum(), rel=0.01)


def test_a_sliver_or_a_red_cell_on_the_surface_is_no_seam():
    rough = PixelCleanup(0, 0, 0, 0, 3, 50)
    sliver, cell = (X > 200) & (X < 202), disc(150, 97, 4)
    found = cleaned(SLAB, sliver | cell, rough)
    assert not (found == OSTEOID).any()
    assert (found[sliver] == BONE).all() and found[150, 94] == OTHER
    assert (cleaned(SLAB, sliver, rough._replace(seams=2))[sliver] == OSTEOID).all()


def test_osteoid_must_lie_on_bone():
    thick, stray = (X > 200) & (X < 290), disc(150, 50, 30)
    found = cleaned(SLAB | disc(150, 50, 2.5), (thick | stray) & ~disc(150, 50, 2.5))
    assert (found[stray] == OTHER).all()
    assert found[150, [205, 245, 260]].tolist() == [OSTEOID, OSTEOID, OTHER]
    assert cleaned(SLAB, stray, Cleanup(seams=0).in_pixels(2))[150, 50] == OSTEOID


def test_a_long_seam_stays_where_a_pale_band_parts_it_from_the_bone():
    seam, short = (X > 210) & (X < 220), (X > 210) & (X < 220) & (np.abs(Y - 150) < 10)
    assert (cleaned(SLAB, seam)[20:-20, 212:218] == OSTEOID).all()
    assert not (cleaned(SLAB, short) == OSTEOID).any()
    assert not (cleaned(SLAB, np.roll(seam, 40, 1)) == OSTEOID).any()


def test_spots_in_a_seam_are_osteoid_and_lacunae_in_bone_are_bone():
    labels = labelled(SLAB, (X > 200) & (X < 230))
    labels[disc(50, 215, 4.2)], labels[disc(100, 215, 4.2)] = BONE, OTHER
    labels[disc(150, 229, 3) & (X < 230)], labels[disc(50, 150, 4)] = BONE, OTHER
    found = AT_2._replace(radius=0)(labels, 3, ROLES)
    np.testing.assert_array_equal(found, labelled(SLAB, (X > 200) & (X < 230)))


@pytest.mark.parametrize("roles", [ROLES, NO_OSTEOID])
def test_only_small_compact_holes_and_specks_go(roles):
    small, large, long = disc(50, 50, 3.7), disc(100, 50, 5), (np.abs(Y - 200) < 20) & (X == 50.5)
    specks = small | large | long
    found = AT_2._replace(radius=0, cracks=0)(
        labelled(SLAB & ~np.roll(specks, 100, 1) | specks), 3, roles
    )
    assert found[[50, 100, 200], 50].tolist() == [OTHER, BONE, BONE]
    assert found[[50, 100, 200], 150].tolist() == [BONE, OTHER, OTHER]


def test_sizes_in_pixels():
    assert Cleanup().in_pixels(2) == (1, 62, 50, 4, 2, 50)
    assert Cleanup().in_pixels(20) == (1, 0, 0, 0, 2, 5)
    assert Cleanup().in_pixels(1e-3) == (32, 250_000, 250_000, 64, 32, 400)
    assert Cleanup(smoothing=0, lacunae=0, specks=0, cracks=0, seams=0).in_pixels(2).halo == 0


def tangle(seed, shape=(150, 150)):
    """Labels with structure at several scales, to give every step something to do."""
    rng = np.random.default_rng(seed)

    def field(scale):
        noise = ndimage.gaussian_filter(rng.normal(size=shape), scale)
        return noise / noise.std()

    bone = (field(8) > 0.2) & (np.abs(field(7)) > 0.12) & (field(1.5) > -1.8) | (field(1.5) > 1.8)
    return labelled(bone, ~bone & (field(3) > 0.3))


@pytest.mark.parametrize("roles", [ROLES, NO_OSTEOID, Roles(0, 0, OTHER)])
def test_steps_left_out_for_the_roles_would_have_done_nothing(roles):
    lean = Cleanup().in_pixels(2, roles)
    np.testing.assert_array_equal(lean(tangle(0), 3, roles), AT_2(tangle(0), 3, roles))
    assert (lean.halo < AT_2.halo) == (roles != ROLES)


def cut_out(cleanup, labels, halo, side=15):
    """Clean small tiles, each seeing only its halo."""
    out = np.empty_like(labels)
    for y, x in np.argwhere(np.ones(np.array(labels.shape) // side)) * side:
        top, left = max(y - halo, 0), max(x - halo, 0)
        tile = cleanup(labels[top : y + side + halo, left : x + side + halo].copy(), 3, ROLES)
        out[y : y + side, x : x + side] = tile[y - top :, x - left :][:side, :side]
    return out


STEPS = {
    "smoothing": PixelCleanup(2, 0, 0),
    "lacunae": PixelCleanup(0, 12, 0),
    "specks": PixelCleanup(0, 0, 12),
    "cracks": PixelCleanup(0, 0, 0, 2),
    "seams": PixelCleanup(0, 0, 0, 0, 2, 12),
    "all": PixelCleanup(1, 9, 9, 2, 2, 6),
}


@pytest.mark.parametrize("step", STEPS)
def test_the_halo_is_enough_and_is_needed(step):
    cleanup, spoilt = STEPS[step], False
    for seed in range(3):
        untiled = cleanup(tangle(seed), 3, ROLES)
        np.testing.assert_array_equal(cut_out(cleanup, tangle(seed), cleanup.halo), untiled)
        spoilt |= (cut_out(cleanup, tangle(seed), cleanup.halo // 6) != untiled).any()
    assert spoilt


def lines(*spans):
    """OTHER, with (label, top, bottom, left, right) painted in turn."""
    labels = np.full((40, 160), OTHER, np.uint8)
    for label, top, bottom, left, right in spans:
        labels[top:bottom, left:right] = label
    return labels


@pytest.mark.parametrize(
    ("cleanup", "labels", "least"),
    [
        (STEPS["lacunae"], lines((BONE, 0, 40, 0, 160), (OTHER, 9, 10, 50, 61)), 11),
        (STEPS["specks"], lines((BONE, 9, 10, 50, 61)), 11),
        (STEPS["seams"], lines((BONE, 0, 40, 0, 50), (OSTEOID, 9, 20, 50, 99)), 14),
        (
            STEPS["cracks"],
            lines((BONE, 9, 12, 50, 99), (BONE, 14, 17, 50, 99), (BONE, 3, 12, 50, 59)),
            11,
        ),
        (
            PixelCleanup(0, 0, 0, 0, 4, 2),
            lines((BONE, 0, 9, 0, 160), (OSTEOID, 9, 13, 60, 76)),
            16,
        ),
    ],
    ids=["lacunae", "specks", "seams", "cracks", "short seam"],
)
def test_the_halo_covers_the_worst_cases(cleanup, labels, least):
    untiled = cleanup(labels.copy(), 3, ROLES)

    def is_enough(halo):
        columns = (
            cleanup(labels[:, x - halo : x + halo + 1].copy(), 3, ROLES)[:, halo]
            for x in range(45, 105)
        )
        return np.array_equal(np.stack(list(columns), 1), untiled[:, 45:105])

    assert is_enough(cleanup.halo) and not is_enough(least - 1)

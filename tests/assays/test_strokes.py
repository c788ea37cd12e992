import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import measure, pooled, stretches
from napari_hueseg.assays.strokes import SurfaceStroke

CLASSES = ("bone", "other"), ("bone", "background")
DISC = (1 + (np.hypot(*np.ogrid[-149.5:150, -149.5:150]) > 100)).astype(np.uint8)


def arc(kind, start, stop, scale=1):
    """A shaky stroke along the disc's outline, between two fractions of a turn."""
    angles = 2 * np.pi * np.linspace(start, stop, 30)
    radii = 103 + 2 * np.sin(np.linspace(0, 3 * np.pi, 30)) ** 2
    points = scale * (150 + radii * np.array([np.cos(angles), np.sin(angles)])).T
    return SurfaceStroke(kind=kind, points=points.tolist(), radius=10 * scale)


def on_disc(*strokes, **options):
    return AssayInput(DISC, *CLASSES, 2, strokes=strokes, **options)


@given(st.floats(0, 1), st.floats(0.05, 0.9))
def test_a_stroke_labels_the_stretch_that_it_runs_along(start, share):
    found = measure(on_disc(arc("eroded", start, start + share)))
    assert found["E.Pm/B.Pm"] == pytest.approx(100 * share, abs=0.6)


def test_strokes_are_in_full_resolution_pixels_and_what_is_drawn_is_what_is_measured():
    scored = on_disc(arc("eroded", 0, 0.25, scale=4), base=(1200, 1200))
    assert measure(scored)["E.Pm/B.Pm"] == pytest.approx(25, abs=0.5)
    ((kind, lines),) = stretches(scored).items()
    points = np.vstack(lines) - 600
    assert kind == "eroded" and len(lines) <= 2 and points.min() > -8
    assert np.hypot(*points.T) == pytest.approx(400, abs=4) and points.max(axis=0).min() > 395


def test_later_strokes_erase_or_replace_and_other_kinds_overlap():
    found = measure(
        on_disc(
            *(arc("eroded", 0, 0.5), arc("osteoclast", 0.1, 0.3), arc("single label", 0.4, 0.8)),
            *(arc("double label", 0.7, 0.9), arc("erase", 0.25, 0.45)),
        )
    )
    expected = {"E.Pm/B.Pm": 30, "Oc.Pm/B.Pm": 15, "M.Pm/B.Pm": 20 + 25 / 2}
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=0.7)
    assert "labels-not-measured" in [flag.code for flag in found.flags]


def test_the_far_side_of_a_thin_trabecula_is_left_alone():
    labels = np.full((100, 200), 2, np.uint8)
    labels[50:54] = 1
    stroke = SurfaceStroke(kind="eroded", points=[(50, 48), (150, 48)], radius=15)
    assert measure(AssayInput(labels, *CLASSES, strokes=[stroke]))["E.Pm"] == pytest.approx(100)


def test_scored_with_none_found_is_zero_and_not_scored_is_absent():
    marked, none, unscored = map(
        measure, (on_disc(arc("eroded", 0, 0.5)), on_disc(scored=["eroded"]), on_disc())
    )
    assert none["E.Pm/B.Pm"] == 0 and "E.Pm/B.Pm" not in unscored and "Oc.Pm/B.Pm" not in none
    assert pooled([marked, none, unscored])["E.Pm/B.Pm"] == pytest.approx(25, abs=0.5)


def test_strokes_far_from_any_surface_and_clicks():
    away = SurfaceStroke(kind="eroded", points=[(150, 150), (160, 150)], radius=5)
    click = SurfaceStroke(kind="eroded", points=[(250, 150)], radius=5)
    assert measure(on_disc(away))["E.Pm"] == 0
    assert measure(on_disc(click))["E.Pm"] == pytest.approx(0.02, rel=0.1)
    empty = AssayInput(DISC * 0 + 2, *CLASSES, strokes=[click])
    assert measure(empty)["E.Pm"] == 0 and stretches(empty) == {"eroded": []}

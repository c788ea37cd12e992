import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from napari_hueseg.image.marks import Marks
from napari_hueseg.image.paint import Paint
from napari_hueseg.image.windows import Window, whole

SHAPE = (48, 64)


@given(st.integers(0, 10**6))
def test_strokes_on_any_grids_equal_painting_one_array(seed):
    rng, paint, expected = np.random.default_rng(seed), Paint(), np.zeros(SHAPE, np.uint8)
    for factor in rng.choice([1, 2, 4], 6):
        grid = (SHAPE[0] // factor, SHAPE[1] // factor)
        marked, labels = rng.random(grid) < 0.2, rng.integers(0, 3, grid, np.uint8)
        paint = paint.with_stroke(grid, Marks.where(marked, labels, whole(grid)))
        marked, labels = (a.repeat(factor, 0).repeat(factor, 1) for a in (marked, labels))
        expected[marked] = labels[marked]
    paint = Paint.from_bytes(paint.to_bytes())
    np.testing.assert_array_equal(paint.drawn(SHAPE, whole(SHAPE)), expected)
    window = Window(7, 30, 13, 51)
    np.testing.assert_array_equal(paint.drawn(SHAPE, window), expected[window.slices])
    rows, columns, labels = paint.points(SHAPE, SHAPE)
    np.testing.assert_array_equal(expected[rows, columns], labels)


def test_erasing_everything_leaves_no_paint():
    dot = Marks(np.array([3]), np.array([4]), np.uint8([1]))
    paint = Paint().with_stroke(SHAPE, dot)
    assert paint
    assert not paint.with_stroke((24, 32), Marks(np.array([1]), np.array([2]), np.uint8([0])))


def test_a_small_dab_stays_in_sight_on_a_coarse_grid():
    paint = Paint().with_stroke(SHAPE, Marks(np.array([0]), np.array([0]), np.uint8([1])))
    assert paint.drawn((6, 8), whole((6, 8)), keep_small=True).sum() == 1
    assert paint.drawn((6, 8), whole((6, 8))).sum() == 0


def test_paint_does_not_make_unscanned_pixels_tissue():
    paint = Paint().with_stroke((1, 2), Marks.of(np.uint8([[1, 1]])))
    assert paint.over(np.uint8([[0, 2]]))[...].tolist() == [[0, 1]]

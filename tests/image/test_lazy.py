"""A lazy array gives what NumPy would, and never holds more than a block."""

import dask.array as da
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis.extra.numpy import basic_indices

from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.windows import Window

VALUES = np.random.default_rng(0).integers(0, 4, (3, 11, 13, 2), np.uint8)
BLOCK = (4, 5)


def lazy(array, reads=None):
    def compute(window):
        if reads is not None:
            reads.append(window)
        return array[window.key]

    return LazyArray(array.shape[:3], array.dtype, compute, array.shape[3:], BLOCK)


@given(basic_indices(VALUES.shape, allow_newaxis=False))
def test_slices_equal_numpys(key):
    np.testing.assert_array_equal(lazy(VALUES)[key], VALUES[key], strict=True)


STAY_LAZY = {
    "equal": lambda a: a == 1,
    "reflected": lambda a: 3 - a,
    "two arrays": lambda a: (a > 0) & ~(a == 2),
    "with NumPy": lambda a: VALUES[::-1] * a,
    "with Dask": lambda a: a + da.from_array(VALUES, 3),
    "broadcast": lambda a: a * [0.5, 2],
    "ufunc": lambda a: np.sqrt(a, dtype=np.float32),
    "astype": lambda a: a.astype(bool),
    "where": lambda a: np.where(a == 1, a, 9),
    "isin": lambda a: np.isin(a, [1, 3]),
}


@pytest.mark.parametrize("name", STAY_LAZY)
def test_arithmetic_reads_nothing_until_it_is_sliced(name):
    reads = []
    found, expected = STAY_LAZY[name](lazy(VALUES, reads)), STAY_LAZY[name](VALUES)
    assert (type(found), found.dtype, reads) == (LazyArray, expected.dtype, [])
    np.testing.assert_array_equal(found[...], np.asarray(expected), strict=True)


BY_BLOCK = {
    "sum": lambda a: (a == 1).sum(),
    "np.sum": lambda a: np.sum(a * 80),
    "mean": lambda a: np.mean(a == 1),
    "extremes": lambda a: [a.min(), np.max(a), (a > 3).any(), np.all(a < 4), a.all()],
    "count": np.count_nonzero,
    "unique": np.unique,
    "unique counts": lambda a: np.unique(a, return_counts=True),
    "mask": lambda a: (a * 2)[a > 1],
    "mask of pixels": lambda a: a[VALUES[..., 0] == 1],
    "mask and channel": lambda a: a[VALUES[..., 0] == 1, 1],
    "points": lambda a: a[1, [0, -1, 5, 0], [12, 3, 3, 0]],
}


@pytest.mark.parametrize("name", BY_BLOCK)
def test_reductions_and_masks_go_block_by_block(name, monkeypatch):
    monkeypatch.delattr(LazyArray, "__array__")
    np.testing.assert_allclose(BY_BLOCK[name](lazy(VALUES)), BY_BLOCK[name](VALUES), strict=True)


@pytest.mark.parametrize(
    "use",
    [
        lambda a: a.sum(axis=(1, 2)),
        lambda a: a.std(),
        lambda a: a[None, :, [2, 1]],
        lambda a: a + np.ones((2, 1, 1, 1, 1)),
        lambda a: np.bincount(a.ravel()),
        lambda a: np.stack([a, a]).T,
        lambda a: np.argwhere(a == 1),
        lambda a: np.reshape(a, (-1, 2)),
        lambda a: VALUES[a == 1],
        np.add.reduce,
    ],
)
def test_the_rest_of_numpy_works(use):
    np.testing.assert_allclose(use(lazy(VALUES)), use(VALUES))


def test_mistakes_raise_as_with_numpy():
    array = lazy(VALUES)
    with pytest.raises(ValueError, match="ambiguous"):
        bool(array == 1)
    with pytest.raises(TypeError, match="in place"):
        array += 1
    with pytest.raises(IndexError):
        array[0, 0, 0, 0, 0]
    assert not np.shares_memory(array.copy(), VALUES)


def test_a_zarr_array_that_dask_wraps_is_read_without_dask(monkeypatch):
    stored = zarr.create_array({}, data=VALUES[0], chunks=(4, 4, 2))
    wrapped, window = da.from_zarr(stored), Window(1, 6, 2, 9)
    np.testing.assert_array_equal(cut(wrapped + 1, window), VALUES[0, 1:6, 2:9] + 1)
    monkeypatch.setattr(da.Array, "compute", None)
    np.testing.assert_array_equal(cut(wrapped, window), VALUES[0, 1:6, 2:9])


def test_handing_it_to_dask_reads_nothing():
    reads = []
    array = lazy(VALUES, reads).to_dask()
    assert reads == []
    np.testing.assert_array_equal(array[1, 2:4], VALUES[1, 2:4])
